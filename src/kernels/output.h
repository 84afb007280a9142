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
