/* concat and stack. A stack is a concat of its inputs with an axis of length 1 put in. */
#include "kernels/axes.h"
#include "kernels/cpu/copy.h"
#include "kernels/output.h"
#include "kernels/table.h"

enum { CONCAT, STACK };

/* Takes `next` into `joined`, which has the shape of the inputs so far. */
static bool join_shape(tq_type *joined, const tq_type *next, int along) {
    if (next->rank >= 0 && next->rank != joined->rank)
        return false;
    for (int axis = 0; axis < joined->rank; axis++) {
        int64_t *so_far = &joined->shape[axis], length = next->rank < 0 ? -1 : next->shape[axis];
        if (axis == along)
            *so_far =
                *so_far < 0 || length < 0 ? -1 : *so_far + TQ_MIN(length, INT64_MAX - *so_far);
        else if (*so_far < 0)
            *so_far = length;
        else if (length >= 0 && length != *so_far)
            return false;
    }
    return true;
}

static tq_status join_types(const tq_site *site, const tq_type *inputs, int *axis,
                            tq_type *result) {
    const tq_type *model = &inputs[0]; /* one whose rank is known, if any is */
    tq_dtype dtype = model->dtype;
    for (const tq_type *next = inputs + 1; next < inputs + site->input_count; next++) {
        bool is_known = dtype != TQ_ANY_DTYPE && next->dtype != TQ_ANY_DTYPE;
        dtype = is_known ? tq_promote(dtype, next->dtype) : TQ_ANY_DTYPE;
        model = model->rank < 0 ? next : model;
    }
    *result = *model;
    result->dtype = dtype;
    if (model->rank < 0)
        return TQ_OK;
    bool stacks = site->op->variant == STACK;
    TQ_TRY(tq_check_rank((size_t)model->rank + stacks));
    TQ_TRY(tq_find_axis(tq_param_or(site, 1, 0), model->rank + stacks, model, axis));
    for (const tq_type *next = inputs; next < inputs + site->input_count; next++) {
        if (next == model || join_shape(result, next, stacks ? -1 : *axis))
            continue;
        return stacks ? tq_fail(TQ_INVALID, "shapes %s and %s differ", TQ_SHAPE_OF(model),
                                TQ_SHAPE_OF(next))
                      : tq_fail(TQ_INVALID, "shapes %s and %s may differ only in axis %d",
                                TQ_SHAPE_OF(model), TQ_SHAPE_OF(next), *axis);
    }
    if (stacks) {
        for (int later = result->rank++; later > *axis; later--)
            result->shape[later] = result->shape[later - 1];
        result->shape[*axis] = (int64_t)site->input_count;
    }
    return TQ_OK;
}

static tq_status infer_join(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    return join_types(site, inputs, &(int){0}, &outputs[0]);
}

static tq_status run_join(tq_call *call) {
    const tq_site *site = call->site;
    tq_type types[TQ_MAX_OPERANDS], result;
    types[0] = tq_type_of(call->inputs[0]);
    for (size_t i = 1; i < site->input_count; i++)
        types[i] = tq_type_of(call->inputs[i]);
    int axis = 0;
    TQ_TRY(join_types(site, types, &axis, &result));
    TQ_TRY(tq_tensor_new(result.dtype, result.rank, result.shape, &call->outputs[0]));
    if (call->outputs[0]->count == 0)
        return TQ_OK;

    /* Each input is some columns of a matrix. */
    tq_copy copy = {.dtype = result.dtype,
                    .rank = 2,
                    .shape = {(int64_t)tq_extent(result.shape, 0, axis)},
                    .to = call->outputs[0]->data,
                    .to_steps = {(int64_t)tq_extent(result.shape, axis, result.rank), 1},
                    .from_steps = {0, 1}};
    for (size_t i = 0; i < site->input_count; i++) {
        tq_tensor *part;
        TQ_TRY(tq_tensor_as(call->inputs[i], result.dtype, &part));
        copy.from = part->data;
        copy.shape[1] = copy.from_steps[0] = (int64_t)tq_extent(part->shape, axis, part->rank);
        tq_status status = tq_copy_run(&copy);
        tq_drop(part);
        TQ_TRY(status);
        copy.to = (char *)copy.to + copy.shape[1] * tq_dtypes[result.dtype].size;
    }
    return TQ_OK;
}

#define JOINS                                                                                   \
    .params = {{"x", TQ_PARAM_TENSOR_LIST, false}, {"axis", TQ_PARAM_INT, true}}, .outputs = 1, \
    .infer = infer_join, .run = run_join

const tq_op tq_op_concat = {
    .name = "concat",
    .summary = "The tensors of the list `x` end to end along `axis`, 0 by default.",
    .variant = CONCAT,
    JOINS,
};

const tq_op tq_op_stack = {
    .name = "stack",
    .summary = "The tensors of the list `x` side by side along a new `axis`, 0 by default.",
    .variant = STACK,
    JOINS,
};
