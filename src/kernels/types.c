#include "kernels/types.h"

/* The bytes of the narrowest float that is taken to hold `dtype`, or each of its parts. */
static unsigned float_bytes(tq_dtype dtype) {
    unsigned size = tq_dtypes[dtype].size;
    if (!tq_is_inexact(dtype))
        return TQ_MIN(2 * size, sizeof(double));
    return tq_dtypes[dtype].family == TQ_FAMILY_COMPLEX ? size / 2 : size;
}

tq_dtype tq_promote(tq_dtype a, tq_dtype b) {
    /* Dtypes are numbered by family, and within a family by size. */
    tq_dtype low = TQ_MIN(a, b), high = TQ_MAX(a, b);
    if (low == high || low == TQ_BOOL)
        return high;
    if (tq_is_inexact(high)) {
        unsigned bytes = TQ_MAX(float_bytes(low), float_bytes(high));
        if (tq_dtypes[high].family == TQ_FAMILY_COMPLEX)
            return bytes == 8 ? TQ_COMPLEX128 : TQ_COMPLEX64;
        if (bytes == 2 && low != TQ_FLOAT16)
            return high;
        return bytes == 8 ? TQ_FLOAT64 : TQ_FLOAT32;
    }
    if (tq_dtypes[low].family == tq_dtypes[high].family)
        return high;
    if (high == TQ_UINT64)
        return TQ_FLOAT64;
    tq_dtype holds_unsigned = high - TQ_UINT8 + TQ_INT16;
    return TQ_MAX(low, holds_unsigned);
}

tq_dtype tq_promote_weak(tq_dtype dtype, tq_arg_kind number) {
    switch (number) {
    case TQ_ARG_BOOL:
        return dtype;
    case TQ_ARG_FLOAT:
        return tq_is_inexact(dtype) ? dtype : TQ_FLOAT64;
    case TQ_ARG_COMPLEX:
        return tq_is_inexact(dtype) ? tq_promote(dtype, TQ_COMPLEX64) : TQ_COMPLEX128;
    default:
        return dtype == TQ_BOOL ? TQ_INT64 : dtype;
    }
}

static int64_t dimension_from_end(const tq_type *type, int back) {
    return back <= type->rank ? type->shape[type->rank - back] : 1;
}

tq_status tq_broadcast(tq_type *type, const tq_type *other) {
    if (type->rank < 0 || other->rank < 0) {
        type->rank = -1;
        return TQ_OK;
    }
    tq_type both = {.dtype = type->dtype, .rank = TQ_MAX(type->rank, other->rank)};
    for (int back = 1; back <= both.rank; back++) {
        int64_t a = dimension_from_end(type, back), b = dimension_from_end(other, back);
        if (a != b && a != 1 && b != 1 && a >= 0 && b >= 0)
            return tq_fail(TQ_INVALID, "shapes %s and %s do not broadcast",
                           tq_shape_text(type->rank, type->shape, true).text,
                           tq_shape_text(other->rank, other->shape, true).text);
        both.shape[both.rank - back] = a == 1 || (a < 0 && b != 1) ? b : a;
    }
    *type = both;
    return TQ_OK;
}
