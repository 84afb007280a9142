/* Axes as arguments, and as ways to cut a shape. A negative axis counts from the end. */
#pragma once

#include "kernels/op.h"

/* A TQ_PARAM_INTS is one integer or a list of them. */
static inline size_t tq_ints_count(const tq_arg *ints) {
    return ints->kind == TQ_ARG_LIST ? ints->as.list.count : 1;
}

static inline int64_t tq_ints_at(const tq_arg *ints, size_t index) {
    return (ints->kind == TQ_ARG_LIST ? &ints->as.list.items[index] : ints)->as.integer;
}

/* An integer or bool parameter, or `otherwise` if it was left out. */
static inline int64_t tq_param_or(const tq_site *site, int param, int64_t otherwise) {
    return site->params[param] ? site->params[param]->as.integer : otherwise;
}

/* `given` as one of `rank` axes. The message shows the shape of `x`. */
tq_status tq_find_axis(int64_t given, int rank, const tq_type *x, int *axis);

/* The same for each of `ints`, none twice: a bit for each, and their list if `list` is not NULL. */
tq_status tq_find_axes(const tq_arg *ints, int rank, const tq_type *x, unsigned *bits, int *list);

tq_status tq_fail_index(int64_t index, int axis, const tq_type *x);

/* The product of the dimensions from `first` up to but not including `end`. */
static inline size_t tq_extent(const int64_t *shape, int first, int end) {
    size_t extent = 1;
    for (int axis = first; axis < end; axis++)
        extent *= (size_t)shape[axis];
    return extent;
}

/* How many parts of `size` it takes to cover `count`. */
static inline size_t tq_parts_of(size_t count, size_t size) {
    return (count + size - 1) / size;
}

/* Whether the rank and all dimensions are known. */
bool tq_is_shaped(const tq_type *type);

/* Fails if a result would have more than TQ_MAX_RANK axes. */
tq_status tq_check_rank(size_t rank);

#define TQ_SHAPE_OF(type) tq_shape_text((type)->rank, (type)->shape, true).text
