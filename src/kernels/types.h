/* How dtypes and shapes combine: NumPy 2's promotion and broadcasting. */
#pragma once

#include "core/tensor.h"

static inline bool tq_is_integer(tq_dtype dtype) {
    return dtype >= TQ_INT8 && dtype <= TQ_UINT64;
}

static inline bool tq_is_inexact(tq_dtype dtype) {
    return tq_dtypes[dtype].family >= TQ_FAMILY_FLOAT;
}

/* The dtype that arithmetic on `dtype` is done in: float32 for the 16-bit floats. */
static inline tq_dtype tq_working_dtype(tq_dtype dtype) {
    return dtype == TQ_FLOAT16 || dtype == TQ_BFLOAT16 ? TQ_FLOAT32 : dtype;
}

/* The smallest dtype that holds the values of both, or float64 where no integer does. */
tq_dtype tq_promote(tq_dtype a, tq_dtype b);

/* The same for a number with no dtype, of which only the kind counts. */
tq_dtype tq_promote_weak(tq_dtype dtype, tq_arg_kind number);

/* Makes the shape of `type` that of its broadcast with `other`. Either may be partly unknown. */
tq_status tq_broadcast(tq_type *type, const tq_type *other);

static inline bool tq_has_shape(const tq_tensor *tensor, int rank, const int64_t *shape) {
    if (tensor->rank != rank)
        return false;
    for (int axis = 0; axis < rank; axis++)
        if (tensor->shape[axis] != shape[axis])
            return false;
    return true;
}
