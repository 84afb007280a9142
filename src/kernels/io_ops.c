/* read, write and print. The state of each is a tq_file_use. */
#include "kernels/table.h"

#include "io/files.h"

enum { PATH, ROW, APPEND };

static tq_status open_read(const tq_site *site, tq_op_context *context, void **state) {
    tq_file_use *use;
    TQ_TRY(tq_files_read(&context->files, context->reactor, site->params[PATH]->as.text, &use));
    *state = use;
    return TQ_OK;
}

static tq_status run_read(tq_call *call) {
    const tq_file_use *use = call->state;
    return tq_npy_read(use->reader, call->waker, &call->outputs[0]);
}

static tq_status infer_write(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    (void)site;
    (void)outputs;
    return tq_npy_check_dtype(inputs[0].dtype);
}

static tq_status open_write(const tq_site *site, tq_op_context *context, void **state) {
    const tq_arg *append = site->params[APPEND];
    tq_write_mode mode = append && append->as.integer ? TQ_WRITE_APPEND
                         : context->overwrite         ? TQ_WRITE_OVERWRITE
                                                      : TQ_WRITE_NEW;
    tq_file_use *use;
    TQ_TRY(tq_files_write(&context->files, context->reactor, context->program,
                          site->params[PATH]->as.text, mode, &use));
    *state = use;
    return TQ_OK;
}

static tq_status begin_write(void *state) {
    const tq_file_use *use = state;
    return tq_files_begin(use->files);
}

static tq_status run_write(tq_call *call) {
    const tq_file_use *use = call->state;
    return tq_npy_write(use->writer, call->inputs[0], call->waker);
}

static tq_status flush_write(void *state, tq_waker *waker) {
    const tq_file_use *use = state;
    return tq_npy_flush(use->writer, waker);
}

static tq_status open_print(const tq_site *site, tq_op_context *context, void **state) {
    (void)site;
    tq_file_use *use;
    TQ_TRY(tq_files_print(&context->files, context->reactor, context->program, &use));
    *state = use;
    return TQ_OK;
}

static tq_status run_print(tq_call *call) {
    const tq_file_use *use = call->state;
    tq_item *values[TQ_MAX_OPERANDS];
    size_t count = call->site->input_count;
    for (size_t i = 0; i < count; i++)
        values[i] = tq_item_of(call->inputs[i]);
    return tq_print(use->printer, values, count, call->waker);
}

static tq_status flush_print(void *state, tq_waker *waker) {
    const tq_file_use *use = state;
    return tq_print_flush(use->printer, waker);
}

static void end_use(void *state) {
    tq_files_end_use(state);
}

const tq_op tq_op_read = {
    .name = "read",
    .summary = "Gives the next row of a .npy file or pipe at each step.",
    .params = {{"path", TQ_PARAM_TEXT, false}},
    .outputs = 1,
    .role = TQ_ROLE_SOURCE,
    .open = open_read,
    .run = run_read,
    .close = end_use,
};

const tq_op tq_op_write = {
    .name = "write",
    .summary = "Adds a row to a .npy file; with `append`, behind the rows that it already has.",
    .params = {{"path", TQ_PARAM_TEXT, false},
               {"x", TQ_PARAM_TENSOR, false},
               {"append", TQ_PARAM_BOOL, true}},
    .role = TQ_ROLE_EFFECT,
    .items = true,
    .infer = infer_write,
    .open = open_write,
    .begin = begin_write,
    .run = run_write,
    .flush = flush_write,
    .close = end_use,
};

const tq_op tq_op_print = {
    .name = "print",
    .summary = "Writes a line of JSON to standard output: the value, or an array of several.",
    .params = {{"values", TQ_PARAM_TENSORS, false}},
    .role = TQ_ROLE_EFFECT,
    .items = true,
    .open = open_print,
    .run = run_print,
    .flush = flush_print,
    .close = end_use,
};
