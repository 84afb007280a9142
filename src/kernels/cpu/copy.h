/* Copies a block of elements between any two layouts: what slices, transposes and joins come to. */
#pragma once

#include "core/tensor.h"

/* Steps are in elements, by axis. Those of the source may be 0 or negative. */
typedef struct tq_copy {
    tq_dtype dtype;
    int rank;
    int64_t shape[TQ_MAX_RANK];
    void *to;
    const void *from;
    int64_t to_steps[TQ_MAX_RANK], from_steps[TQ_MAX_RANK];
} tq_copy;

/* The steps of a dense tensor. */
static inline void tq_dense_steps(int rank, const int64_t *shape, int64_t *steps) {
    for (int64_t axis = rank - 1, step = 1; axis >= 0; step *= shape[axis--])
        steps[axis] = step;
}

/* No element that is written may also be read. */
tq_status tq_copy_run(const tq_copy *copy);

/* These two need only the source's side. The first says whether it is one run, in order. */
bool tq_copy_is_dense(const tq_copy *copy);
/* `type` has the same elements in the same order. On failure `*tensor` may be left to release. */
tq_status tq_copy_to_new(tq_copy *copy, const tq_type *type, tq_tensor **tensor);
