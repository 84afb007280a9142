/* read, load, write and print. The state of each is a tq_file_use. */
#include "kernels/axes.h"
#include "kernels/table.h"

#include "io/files.h"

#include <stdlib.h>
#include <string.h>

enum { PATH };
enum { READ_BATCH = 1, READ_DTYPE, READ_SHAPE };
enum { WRITE_APPEND = 2, WRITE_SPLIT, WRITE_DTYPE, WRITE_SHAPE };

static const char *path_of(const tq_site *site) {
    return site->params[PATH]->as.text;
}

/* ---- Raw frames. A site that has them keeps their type as its attributes. ---- */

static tq_status read_frame_shape(const tq_arg *shape, tq_type *frame) {
    bool is_list = shape->kind == TQ_ARG_LIST;
    if (is_list && shape->as.list.count > TQ_MAX_RANK)
        return tq_fail(TQ_LIMIT, "'shape' has %zu dimensions, and the limit is %d",
                       shape->as.list.count, TQ_MAX_RANK);
    frame->rank = is_list ? (int)shape->as.list.count : 1;
    for (int axis = 0; axis < frame->rank; axis++)
        frame->shape[axis] = (is_list ? &shape->as.list.items[axis] : shape)->as.integer;
    size_t count;
    TQ_TRY(tq_shape_count(frame->dtype, frame->rank, frame->shape, &count));
    return count > 0 ? TQ_OK : tq_fail(TQ_INVALID, "a raw frame must have an element");
}

static tq_status prepare_frames(tq_site *site, const tq_arg *dtype, const tq_arg *shape) {
    if (!dtype)
        return shape ? tq_fail(TQ_TYPE, "'shape' is for raw frames, which need a 'dtype' too")
                     : TQ_OK;
    const char *suffix = strrchr(path_of(site), '.');
    if (suffix && strcasecmp(suffix, ".npy") == 0)
        return tq_fail(TQ_INVALID, "%s: a .npy file states its own type; 'dtype' is for raw frames",
                       path_of(site));
    tq_type *frame = site->attributes = malloc(sizeof *frame);
    if (!frame)
        return tq_no_memory();
    *frame = (tq_type){.dtype = (tq_dtype)dtype->as.integer};
    return shape ? read_frame_shape(shape, frame) : TQ_OK;
}

/* Fails unless `x`, as far as it is known, is a frame or a batch of them. */
static tq_status check_frames(const tq_type *frame, const tq_type *x) {
    if (x->dtype != TQ_ANY_DTYPE && x->dtype != frame->dtype)
        return tq_fail(TQ_TYPE, "its frames are %s, and this is %s: cast it",
                       tq_dtype_name(frame->dtype), tq_dtype_name(x->dtype));
    bool fits = x->rank < 0 || x->rank >= frame->rank;
    for (int back = 1; fits && x->rank >= 0 && back <= frame->rank; back++)
        fits = x->shape[x->rank - back] < 0 ||
               x->shape[x->rank - back] == frame->shape[frame->rank - back];
    return fits ? TQ_OK
                : tq_fail(TQ_INVALID, "its frames have shape %s, and this has %s",
                          TQ_SHAPE_OF(frame), TQ_SHAPE_OF(x));
}

/* ---- read and load ---- */

static tq_read_options read_options_of(const tq_site *site) {
    return (tq_read_options){site->attributes, (size_t)tq_param_or(site, READ_BATCH, 0)};
}

static tq_status prepare_read(tq_site *site) {
    TQ_TRY(tq_check_count(site, READ_BATCH, TQ_MAX_BATCH));
    return prepare_frames(site, site->params[READ_DTYPE], site->params[READ_SHAPE]);
}

static tq_status infer_read(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    (void)inputs;
    tq_read_options options = read_options_of(site);
    if (options.raw)
        outputs[0] = *options.raw;
    return options.raw && options.batch ? tq_type_batch(&outputs[0], -1) : TQ_OK;
}

static tq_status open_read(const tq_site *site, tq_op_context *context, void **state) {
    tq_file_use *use;
    TQ_TRY(tq_files_read(&context->files, context->reactor, path_of(site), read_options_of(site),
                         &use));
    *state = use;
    return TQ_OK;
}

static tq_status run_read(tq_call *call) {
    const tq_file_use *use = call->state;
    return tq_npy_read(use->reader, call->waker, &call->outputs[0]);
}

/* It only keeps the run from writing the file, which no step has yet asked for. */
static tq_status open_load(const tq_site *site, tq_op_context *context, void **state) {
    tq_file_use *use;
    TQ_TRY(tq_files_load(&context->files, path_of(site), &use));
    *state = use;
    return TQ_OK;
}

static tq_status run_load(tq_call *call) {
    return tq_npy_load(path_of(call->site), &call->outputs[0]);
}

/* ---- write ---- */

static tq_status prepare_write(tq_site *site) {
    return prepare_frames(site, site->params[WRITE_DTYPE], site->params[WRITE_SHAPE]);
}

static tq_status infer_write(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    (void)outputs;
    return site->attributes ? check_frames(site->attributes, inputs)
                            : tq_npy_check_dtype(inputs[0].dtype);
}

static tq_status open_write(const tq_site *site, tq_op_context *context, void **state) {
    tq_write_mode mode = tq_param_or(site, WRITE_APPEND, false) ? TQ_WRITE_APPEND
                         : context->overwrite                   ? TQ_WRITE_OVERWRITE
                                                                : TQ_WRITE_NEW;
    const tq_type *frame = site->attributes;
    size_t frame_bytes =
        frame ? tq_extent(frame->shape, 0, frame->rank) * tq_dtypes[frame->dtype].size : 0;
    tq_file_use *use;
    TQ_TRY(tq_files_write(&context->files, context->reactor, context->program, path_of(site), mode,
                          frame_bytes, &use));
    *state = use;
    return TQ_OK;
}

static tq_status begin_write(void *state) {
    const tq_file_use *use = state;
    return tq_files_begin(use->files);
}

static tq_status run_write(tq_call *call) {
    const tq_file_use *use = call->state;
    tq_tensor *x = call->inputs[0];
    if (use->writer)
        return tq_param_or(call->site, WRITE_SPLIT, false)
                   ? tq_npy_write_rows(use->writer, x, call->waker)
                   : tq_npy_write(use->writer, x, call->waker);
    if (x->kind == TQ_KIND_RECORD)
        return tq_fail(TQ_TYPE, "a frame is one tensor, and this item has fields or members");
    tq_type type = tq_type_of(x);
    TQ_TRY(check_frames(call->site->attributes, &type));
    return tq_raw_write(use->raw_writer, x, call->waker);
}

static tq_status flush_write(void *state, tq_waker *waker) {
    const tq_file_use *use = state;
    return use->writer ? tq_npy_flush(use->writer, waker) : tq_raw_flush(use->raw_writer, waker);
}

/* ---- print ---- */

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
    .summary =
        "Gives the next row of a .npy file or pipe at each step, or the next `batch` stacked. "
        "With a `dtype`, the rows are raw frames of `shape`.",
    .params = {{"path", TQ_PARAM_TEXT, false},
               {"batch", TQ_PARAM_INT, true},
               {"dtype", TQ_PARAM_DTYPE, true},
               {"shape", TQ_PARAM_INTS, true}},
    .outputs = 1,
    .role = TQ_ROLE_SOURCE,
    .prepare = prepare_read,
    .infer = infer_read,
    .open = open_read,
    .run = run_read,
    .close = end_use,
};

const tq_op tq_op_load = {
    .name = "load",
    .summary = "The whole array of a .npy file, which is read once however many steps use it.",
    .params = {{"path", TQ_PARAM_TEXT, false}},
    .outputs = 1,
    .open = open_load,
    .run = run_load,
    .close = end_use,
};

const tq_op tq_op_write = {
    .name = "write",
    .summary = "Adds a row to a .npy file, or with `split` each row of `x`; with `append`, behind "
               "those that it has. With a `dtype`, it writes raw frames to a file or pipe.",
    .params = {{"path", TQ_PARAM_TEXT, false},
               {"x", TQ_PARAM_TENSOR, false},
               {"append", TQ_PARAM_BOOL, true},
               {"split", TQ_PARAM_BOOL, true},
               {"dtype", TQ_PARAM_DTYPE, true},
               {"shape", TQ_PARAM_INTS, true}},
    .role = TQ_ROLE_EFFECT,
    .items = true,
    .prepare = prepare_write,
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
