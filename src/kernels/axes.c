#include "kernels/axes.h"

#include <inttypes.h>

tq_status tq_find_axis(int64_t given, int rank, const tq_type *x, int *axis) {
    *axis = 0;
    if (given < -rank || given >= rank)
        return tq_fail(TQ_RANGE, "axis %" PRId64 " is out of range for shape %s", given,
                       TQ_SHAPE_OF(x));
    *axis = (int)(given < 0 ? given + rank : given);
    return TQ_OK;
}

tq_status tq_find_axes(const tq_arg *ints, int rank, const tq_type *x, unsigned *bits, int *list) {
    *bits = 0;
    for (size_t i = 0; i < tq_ints_count(ints); i++) {
        int axis;
        TQ_TRY(tq_find_axis(tq_ints_at(ints, i), rank, x, &axis));
        if (*bits >> axis & 1)
            return tq_fail(TQ_INVALID, "axis %d is named twice", axis);
        *bits |= 1u << axis;
        if (list)
            list[i] = axis;
    }
    return TQ_OK;
}

tq_status tq_fail_index(int64_t index, int axis, const tq_type *x) {
    return tq_fail(TQ_RANGE, "index %" PRId64 " is out of range for axis %d of shape %s", index,
                   axis, TQ_SHAPE_OF(x));
}

bool tq_is_shaped(const tq_type *type) {
    for (int axis = 0; axis < type->rank; axis++)
        if (type->shape[axis] < 0)
            return false;
    return type->rank >= 0;
}

tq_status tq_check_rank(size_t rank) {
    if (rank <= TQ_MAX_RANK)
        return TQ_OK;
    return tq_fail(TQ_LIMIT, "the result has %zu dimensions, and the limit is %d", rank,
                   TQ_MAX_RANK);
}
