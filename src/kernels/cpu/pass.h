/*
 * A pass computes an expression of loops over broadcast tensors in one sweep, a tile at a time,
 * with no temporaries but its tiles. One op with its casts is a short pass; a chain of ops is a
 * longer one. Where the tiles fall depends on the shapes and dtypes alone.
 */
#pragma once

#include "kernels/cpu/loops.h"

#define TQ_PASS_TERMS 8 /* each takes a tile of the stack */

/* A term's number in its pass. */
typedef uint8_t tq_term;

typedef struct tq_pass_term {
    tq_dtype dtype;
    tq_loop loop; /* NULL for a leaf, which is read from memory */
    int arity;
    tq_term operands[TQ_MAX_ARITY];
    const char *data;
    int rank;
    const int64_t *shape;
} tq_pass_term;

typedef struct tq_pass {
    const tq_loops *loops;
    tq_term count;
    tq_pass_term terms[TQ_PASS_TERMS];
} tq_pass;

static inline void tq_pass_start(tq_pass *pass, const tq_loops *loops) {
    pass->loops = loops;
    pass->count = 0;
}

/* `shape` and `data` must outlive the pass. */
static inline tq_term tq_pass_leaf(tq_pass *pass, tq_dtype dtype, int rank, const int64_t *shape,
                                   const void *data) {
    pass->terms[pass->count] =
        (tq_pass_term){.dtype = dtype, .data = data, .rank = rank, .shape = shape};
    return pass->count++;
}

static inline tq_term tq_pass_apply(tq_pass *pass, tq_kernel kernel, const tq_term *operands,
                                    int arity) {
    tq_pass_term *term = &pass->terms[pass->count];
    *term = (tq_pass_term){.dtype = kernel.result, .loop = kernel.loop, .arity = arity};
    for (int i = 0; i < TQ_MAX_ARITY && i < arity; i++)
        term->operands[i] = operands[i];
    return pass->count++;
}

static inline tq_term tq_pass_cast(tq_pass *pass, tq_term term, tq_dtype dtype) {
    tq_dtype from = pass->terms[term].dtype;
    if (from == dtype)
        return term;
    return tq_pass_apply(pass, (tq_kernel){pass->loops->casts[from][dtype], dtype}, &term, 1);
}

/*
 * Writes the last term, which is no leaf and depends on all of them, to `output`, whose shape is
 * their broadcast. It may be a leaf's own data. Idle workers share a large one.
 */
void tq_pass_run(const tq_pass *pass, int rank, const int64_t *shape, void *output);
