#include "kernels/shape_param.h"

#include "kernels/cpu/loops.h"
#include "kernels/types.h"

#include <inttypes.h>

bool tq_may_be_single(const tq_type *type) {
    for (int axis = 0; axis < type->rank; axis++)
        if (type->shape[axis] >= 0 && type->shape[axis] != 1)
            return false;
    return true;
}

static tq_status check_integers(const tq_type *type) {
    if (type->dtype == TQ_ANY_DTYPE || tq_is_integer(type->dtype))
        return TQ_OK;
    return tq_fail(TQ_TYPE, "a shape is made of integers, not %s", tq_dtype_name(type->dtype));
}

static tq_status check_whole_shape(const tq_type *type) {
    TQ_TRY(check_integers(type));
    if (type->rank >= 0 && type->rank != 1)
        return tq_fail(TQ_INVALID, "a tensor that gives a shape has rank 1, not shape %s",
                       tq_shape_text(type->rank, type->shape, true).text);
    if (type->rank == 1 && type->shape[0] > TQ_MAX_RANK)
        return tq_fail(TQ_LIMIT, "the shape has %" PRId64 " dimensions, and the limit is %d",
                       type->shape[0], TQ_MAX_RANK);
    return TQ_OK;
}

static tq_status check_dimension(const tq_type *type) {
    TQ_TRY(check_integers(type));
    if (tq_may_be_single(type))
        return TQ_OK;
    return tq_fail(TQ_INVALID, "a tensor that gives a dimension has one element, not shape %s",
                   tq_shape_text(type->rank, type->shape, true).text);
}

tq_status tq_shape_param_infer(const tq_site *site, int param, const tq_type *inputs,
                               tq_type *type) {
    const tq_arg *arg = site->params[param];
    size_t next = site->first_input[param];
    if (tq_is_input(arg)) {
        TQ_TRY(check_whole_shape(&inputs[next]));
        type->rank = inputs[next].rank < 0 ? -1 : (int)inputs[next].shape[0];
        for (int axis = 0; axis < type->rank; axis++)
            type->shape[axis] = -1;
        return TQ_OK;
    }
    type->rank = (int)arg->as.list.count;
    for (int axis = 0; axis < type->rank; axis++) {
        const tq_arg *dimension = &arg->as.list.items[axis];
        type->shape[axis] = tq_is_input(dimension) ? -1 : dimension->as.integer;
        if (tq_is_input(dimension))
            TQ_TRY(check_dimension(&inputs[next++]));
    }
    return TQ_OK;
}

static tq_status read_dimensions(const tq_tensor *tensor, tq_status (*check)(const tq_type *),
                                 int64_t *dimensions) {
    tq_type type = tq_type_of(tensor);
    TQ_TRY(check(&type));
    tq_cast(&tq_baseline_loops, tensor->dtype, tensor->data, TQ_INT64, dimensions, tensor->count);
    for (size_t i = 0; i < tensor->count; i++)
        if (tensor->dtype == TQ_UINT64 && dimensions[i] < 0)
            return tq_fail(TQ_INVALID, "dimension %" PRIu64 " overflows", (uint64_t)dimensions[i]);
    return TQ_OK;
}

tq_status tq_shape_param_read(const tq_site *site, int param, tq_tensor *const *inputs,
                              tq_type *type) {
    const tq_arg *arg = site->params[param];
    size_t next = site->first_input[param];
    if (tq_is_input(arg)) {
        type->rank = (int)inputs[next]->count;
        return read_dimensions(inputs[next], check_whole_shape, type->shape);
    }
    type->rank = (int)arg->as.list.count;
    for (int axis = 0; axis < type->rank; axis++) {
        const tq_arg *dimension = &arg->as.list.items[axis];
        if (tq_is_input(dimension))
            TQ_TRY(read_dimensions(inputs[next++], check_dimension, &type->shape[axis]));
        else
            type->shape[axis] = dimension->as.integer;
    }
    return TQ_OK;
}
