/* The ops that the run carries out itself. Here their arguments are checked. */
#include "kernels/table.h"

#include <string.h>

static tq_status check_distinct(const tq_arg *list, const char *what) {
    const tq_arg *texts = list->as.list.items;
    for (size_t i = 0; i < list->as.list.count; i++)
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(texts[i].as.text, texts[earlier].as.text) == 0)
                return tq_fail(TQ_INVALID, "%s '%s' is named twice", what, texts[i].as.text);
    return TQ_OK;
}

static tq_status check_fields(const tq_arg *fields, size_t value_count) {
    if (!fields)
        return TQ_OK;
    size_t count = fields->as.list.count;
    if (count != value_count)
        return tq_fail(TQ_INVALID, "'fields' has %zu name%s for %zu value%s", count,
                       count == 1 ? "" : "s", value_count, value_count == 1 ? "" : "s");
    return check_distinct(fields, "field");
}

static tq_status prepare_enqueue(tq_site *site) {
    return check_fields(site->params[TQ_ENQUEUE_FIELDS], site->input_count);
}

static tq_status infer_enqueue(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    (void)outputs;
    const tq_arg *split = site->params[TQ_ENQUEUE_SPLIT];
    if (!split || !split->as.integer)
        return TQ_OK;
    const tq_type *known = NULL;
    for (const tq_type *input = inputs; input < inputs + site->input_count; input++) {
        if (input->rank == 0)
            return tq_fail(TQ_INVALID, "cannot split a value of rank 0 into rows");
        if (input->rank < 0 || input->shape[0] < 0)
            continue;
        if (known && known->shape[0] != input->shape[0])
            return tq_fail(TQ_INVALID, "cannot split shapes %s and %s, whose rows differ in number",
                           tq_shape_text(known->rank, known->shape, true).text,
                           tq_shape_text(input->rank, input->shape, true).text);
        known = input;
    }
    return TQ_OK;
}

static tq_status prepare_dequeue(tq_site *site) {
    TQ_TRY(tq_check_count(site, TQ_DEQUEUE_BATCH, TQ_MAX_BATCH));
    TQ_TRY(tq_check_count(site, TQ_DEQUEUE_PREFETCH, TQ_MAX_PREFETCH));
    const tq_arg *linger = site->params[TQ_DEQUEUE_LINGER];
    if (linger && !(linger->as.real >= 0))
        return tq_fail(TQ_INVALID, "'linger' must be 0 seconds or more");
    return check_fields(site->params[TQ_DEQUEUE_FIELDS], site->output_count);
}

static tq_status prepare_generator(tq_site *site) {
    const tq_arg *names = site->params[TQ_MAKE_QUEUES_NAMES];
    size_t count = names->as.list.count;
    if (count == 0 || count > TQ_MAX_QUEUE_NAMES)
        return tq_fail(count == 0 ? TQ_INVALID : TQ_LIMIT,
                       "'names' must list from 1 to %d queues, not %zu", TQ_MAX_QUEUE_NAMES, count);
    TQ_TRY(check_distinct(names, "queue"));
    return tq_check_count(site, TQ_MAKE_QUEUES_CAPACITY, TQ_MAX_CAPACITY);
}

const tq_op tq_op_queue_generator = {
    .name = "queue_generator",
    .summary = "Makes a private queue in the scope for each name.",
    .params = {{"names", TQ_PARAM_TEXTS, false}, {"capacity", TQ_PARAM_INT, true}},
    .role = TQ_ROLE_MAKE_QUEUES,
    .prepare = prepare_generator,
};

const tq_op tq_op_enqueue = {
    .name = "enqueue",
    .summary = "Puts the values on the queue as one item, or with `split` as an item per row. "
               "`fields` names them.",
    .params = {{"queue", TQ_PARAM_QUEUE, false},
               {"values", TQ_PARAM_TENSORS, false},
               {"split", TQ_PARAM_BOOL, true},
               {"fields", TQ_PARAM_TEXTS, true}},
    .role = TQ_ROLE_ENQUEUE,
    .items = true,
    .prepare = prepare_enqueue,
    .infer = infer_enqueue,
};

const tq_op tq_op_dequeue = {
    .name = "dequeue",
    .summary = "Takes the next item, or up to `batch` stacked, waiting at most `linger` seconds "
               "after the first. `fields` picks members by name; `prefetch` limits reading ahead.",
    .params = {{"queue", TQ_PARAM_QUEUE, false},
               {"batch", TQ_PARAM_INT, true},
               {"linger", TQ_PARAM_FLOAT, true},
               {"fields", TQ_PARAM_TEXTS, true},
               {"prefetch", TQ_PARAM_INT, true}},
    .outputs = TQ_ANY_OUTPUTS,
    .role = TQ_ROLE_DEQUEUE,
    .prepare = prepare_dequeue,
};
