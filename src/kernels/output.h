/* Where a kernel writes. */
#pragma once

#include "kernels/op.h"
#include "kernels/types.h"

/*
 * Sets the call's first output, for a kernel that reads no element after writing at its position.
 * It is an input of the same shape and element size if law 2 allows, and that input is then gone:
 * so call this last, when nothing can fail and only the inputs' data is still needed.
 */
static inline tq_status tq_output_over_input(tq_call *call, tq_dtype dtype, int rank,
                                             const int64_t *shape) {
    for (size_t index = 0; index < call->site->input_count; index++) {
        tq_tensor *input = call->inputs[index];
        if ((call->movable >> index & 1) && tq_is_writable(input) &&
            (input->dtype == dtype || tq_dtypes[input->dtype].size == tq_dtypes[dtype].size) &&
            (input->shape == shape || tq_has_shape(input, rank, shape))) {
            call->inputs[index] = NULL;
            call->outputs[0] = input;
            input->dtype = (uint8_t)dtype;
            return TQ_OK;
        }
    }
    return tq_tensor_new(dtype, rank, shape, &call->outputs[0]);
}

/* Makes the first output the first input in another shape: a view, unless it can be relabelled. */
static inline tq_status tq_output_reshaped(tq_call *call, int rank, const int64_t *shape) {
    tq_tensor *x = call->inputs[0];
    bool has_room = x->count > 0 && (char *)x->shape + rank * sizeof *shape <= (char *)x->data;
    if (!(call->movable & 1) || !tq_is_writable(x) || !has_room)
        return tq_tensor_view(x, 0, x->dtype, rank, shape, &call->outputs[0]);
    x->rank = (uint8_t)rank;
    for (int axis = 0; axis < rank; axis++)
        x->shape[axis] = shape[axis];
    call->outputs[0] = tq_call_take(call, 0);
    return TQ_OK;
}

/* A new reference to `x` if it has that dtype, or else a cast of it. */
tq_status tq_tensor_as(tq_tensor *x, tq_dtype dtype, tq_tensor **result);

/* Casts the first output, which was computed in a wider dtype, unless it has `dtype` already. */
tq_status tq_output_narrow(tq_call *call, tq_dtype dtype);
