/* The ops that keep every element and change the shape, and the op that tells it. */
#include "kernels/axes.h"
#include "kernels/cpu/copy.h"
#include "kernels/output.h"
#include "kernels/shape_param.h"
#include "kernels/table.h"

#include <string.h>

static tq_status infer_shape(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    (void)site;
    outputs[0] = (tq_type){TQ_INT64, 1, {inputs[0].rank}};
    return TQ_OK;
}

static tq_status run_shape(tq_call *call) {
    const tq_tensor *x = call->inputs[0];
    return tq_tensor_from(TQ_INT64, 1, &(int64_t){x->rank}, x->shape, &call->outputs[0]);
}

const tq_op tq_op_shape = {
    .name = "shape",
    .summary = "The dimensions of `x`, as int64.",
    .params = {{"x", TQ_PARAM_TENSOR, false}},
    .outputs = 1,
    .infer = infer_shape,
    .run = run_shape,
};

/* ---- reshape ---- */

/* Replaces the -1 and each 0 that stands for a dimension of `x`, or makes them unknown. */
static tq_status complete_shape(const tq_type *x, tq_type *result) {
    const tq_type asked = *result;
    bool is_known = tq_is_shaped(x), fits = true;
    size_t count = is_known ? tq_extent(x->shape, 0, x->rank) : 1, others = 1;
    int open = -1;
    for (int axis = 0; axis < result->rank; axis++) {
        int64_t *dimension = &result->shape[axis];
        if (*dimension < -1 || (*dimension == -1 && open >= 0))
            return tq_fail(TQ_INVALID, "shape %s may have one -1, and nothing else below 0",
                           tq_shape_text(asked.rank, asked.shape, false).text);
        if (*dimension == -1)
            open = axis;
        else if (*dimension == 0 && !is_known)
            *dimension = -1;
        else if (*dimension == 0 && count > 0 && axis < x->rank)
            *dimension = x->shape[axis];
        if (axis != open)
            fits &= !__builtin_mul_overflow(others, *dimension, &others);
    }
    if (!is_known)
        return TQ_OK;
    if (!fits || (open < 0 ? others != count : others == 0 || count % others != 0))
        return tq_fail(TQ_INVALID, "the %zu elements of shape %s do not make shape %s", count,
                       TQ_SHAPE_OF(x), tq_shape_text(asked.rank, asked.shape, false).text);
    if (open >= 0)
        result->shape[open] = (int64_t)(count / others);
    return TQ_OK;
}

static tq_status infer_reshape(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    outputs[0].dtype = inputs[0].dtype;
    TQ_TRY(tq_shape_param_infer(site, 1, inputs, &outputs[0]));
    if (site->input_count == 1)
        return complete_shape(&inputs[0], &outputs[0]);
    for (int axis = 0; axis < outputs[0].rank; axis++)
        if (outputs[0].shape[axis] <= 0)
            outputs[0].shape[axis] = -1;
    return TQ_OK;
}

static tq_status run_reshape(tq_call *call) {
    tq_type x = tq_type_of(call->inputs[0]), result;
    TQ_TRY(tq_shape_param_read(call->site, 1, call->inputs, &result));
    TQ_TRY(complete_shape(&x, &result));
    return tq_output_reshaped(call, result.rank, result.shape);
}

const tq_op tq_op_reshape = {
    .name = "reshape",
    .summary =
        "The elements of `x` in another shape. A -1 stands for what is left over, and if `x` "
        "is not empty a 0 for its dimension in that place.",
    .params = {{"x", TQ_PARAM_TENSOR, false}, {"shape", TQ_PARAM_SHAPE, false}},
    .outputs = 1,
    .infer = infer_reshape,
    .run = run_reshape,
};

/* ---- squeeze and unsqueeze ---- */

static tq_status infer_squeeze(const tq_site *site, const tq_type *x, tq_type *result) {
    const tq_arg *given = site->params[1];
    if (given && tq_ints_count(given) == 0)
        given = NULL;
    result->dtype = x->dtype;
    if (given ? x->rank < 0 : !tq_is_shaped(x))
        return TQ_OK;
    unsigned named = 0;
    if (given)
        TQ_TRY(tq_find_axes(given, x->rank, x, &named, NULL));
    result->rank = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        if (given ? !(named >> axis & 1) : x->shape[axis] != 1)
            result->shape[result->rank++] = x->shape[axis];
        else if (x->shape[axis] >= 0 && x->shape[axis] != 1)
            return tq_fail(TQ_INVALID, "axis %d of shape %s is not of length 1", axis,
                           TQ_SHAPE_OF(x));
    }
    return TQ_OK;
}

static tq_status infer_unsqueeze(const tq_site *site, const tq_type *x, tq_type *result) {
    result->dtype = x->dtype;
    if (x->rank < 0)
        return TQ_OK;
    const tq_arg *places = site->params[1];
    TQ_TRY(tq_check_rank((size_t)x->rank + tq_ints_count(places)));
    result->rank = x->rank;
    memcpy(result->shape, x->shape, (size_t)x->rank * sizeof *x->shape);
    for (size_t i = 0; i < tq_ints_count(places); i++) {
        int place;
        TQ_TRY(tq_find_axis(tq_ints_at(places, i), result->rank + 1, result, &place));
        for (int axis = result->rank++; axis > place; axis--)
            result->shape[axis] = result->shape[axis - 1];
        result->shape[place] = 1;
    }
    return TQ_OK;
}

static tq_status run_as_inferred(tq_call *call) {
    tq_type x = tq_type_of(call->inputs[0]), result;
    TQ_TRY(call->site->op->infer(call->site, &x, &result));
    return tq_output_reshaped(call, result.rank, result.shape);
}

const tq_op tq_op_squeeze = {
    .name = "squeeze",
    .summary = "`x` without the named axes of length 1, or without all such.",
    .params = {{"x", TQ_PARAM_TENSOR, false}, {"axis", TQ_PARAM_INTS, true}},
    .outputs = 1,
    .infer = infer_squeeze,
    .run = run_as_inferred,
};

const tq_op tq_op_unsqueeze = {
    .name = "unsqueeze",
    .summary = "`x` with an axis of length 1 put in at each named place in turn.",
    .params = {{"x", TQ_PARAM_TENSOR, false}, {"axis", TQ_PARAM_INTS, false}},
    .outputs = 1,
    .infer = infer_unsqueeze,
    .run = run_as_inferred,
};

/* ---- transpose ---- */

static tq_status permute(const tq_site *site, const tq_type *x, int *order, tq_type *result) {
    const tq_arg *perm = site->params[1];
    result->dtype = x->dtype;
    result->rank = x->rank;
    if (x->rank < 0)
        return TQ_OK;
    if (perm && tq_ints_count(perm) != (size_t)x->rank)
        return tq_fail(TQ_INVALID, "'perm' has %zu axes, but shape %s has %d", tq_ints_count(perm),
                       TQ_SHAPE_OF(x), x->rank);
    if (perm)
        TQ_TRY(tq_find_axes(perm, x->rank, x, &(unsigned){0}, order));
    for (int axis = 0; axis < x->rank; axis++) {
        if (!perm)
            order[axis] = x->rank - 1 - axis;
        result->shape[axis] = x->shape[order[axis]];
    }
    return TQ_OK;
}

static tq_status infer_transpose(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    return permute(site, &inputs[0], (int[TQ_MAX_RANK]){0}, &outputs[0]);
}

static tq_status run_transpose(tq_call *call) {
    tq_type x = tq_type_of(call->inputs[0]), result;
    int order[TQ_MAX_RANK];
    TQ_TRY(permute(call->site, &x, order, &result));
    int64_t steps[TQ_MAX_RANK];
    tq_dense_steps(x.rank, x.shape, steps);
    tq_copy copy = {.dtype = x.dtype, .rank = x.rank, .from = call->inputs[0]->data};
    for (int axis = 0; axis < x.rank; axis++) {
        copy.shape[axis] = result.shape[axis];
        copy.from_steps[axis] = steps[order[axis]];
    }
    return tq_copy_is_dense(&copy) ? tq_output_reshaped(call, result.rank, result.shape)
                                   : tq_copy_to_new(&copy, &result, &call->outputs[0]);
}

const tq_op tq_op_transpose = {
    .name = "transpose",
    .summary = "`x` with its axes in the order of `perm`, or reversed.",
    .params = {{"x", TQ_PARAM_TENSOR, false}, {"perm", TQ_PARAM_INTS, true}},
    .outputs = 1,
    .infer = infer_transpose,
    .run = run_transpose,
};
