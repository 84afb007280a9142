/*
 * Folds one axis of a dense tensor with a formula. Elements combine pairwise, so that rounding
 * errors grow with the logarithm of the length, in a tree that depends on the shape and dtype
 * alone.
 */
#pragma once

#include "kernels/cpu/loops.h"

typedef struct tq_folding {
    const tq_loops *loops;
    tq_formula formula;
    tq_dtype from, dtype; /* of the input, and of the arithmetic and the output */
    const char *input;
    size_t outer, length, inner; /* the input's shape, none of them 0; the middle axis goes */
} tq_folding;

void tq_fold_axis(const tq_folding *job, void *output);
