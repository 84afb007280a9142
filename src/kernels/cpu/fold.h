/*
 * Folds one axis of a dense tensor with a formula. Elements combine pairwise, so that rounding
 * errors grow with the logarithm of the length, in a tree that depends on the shape and dtype
 * alone. Idle workers share a large fold.
 */
#pragma once

#include "kernels/axes.h"
#include "kernels/cpu/loops.h"

typedef struct tq_folding {
    const tq_loops *loops;
    tq_formula formula;
    tq_dtype from, dtype; /* of the input, and of the arithmetic and the output */
    const char *input;
    const struct tq_sweep *source; /* if set, it computes the input as that is read */
    size_t outer, length, inner;   /* the input's shape, none of them 0; the middle axis goes */
} tq_folding;

void tq_fold_axis(const tq_folding *job, void *output);

/* Whether the fold reads its input in pieces so short that a source would be slow to give them. */
static inline bool tq_fold_reads_scraps(const tq_folding *job) {
    return job->inner > 1 && job->inner * TQ_MAX(job->length / 8, 1) < 128;
}

/* Sets the job's shape to that of `x`, with `axis` in the middle. */
static inline void tq_fold_around(tq_folding *job, const tq_tensor *x, int axis) {
    job->outer = tq_extent(x->shape, 0, axis);
    job->length = (size_t)x->shape[axis];
    job->inner = tq_extent(x->shape, axis + 1, x->rank);
}
