/*
 * A pass computes an expression of loops over broadcast tensors in one sweep, a tile at a time,
 * with no temporaries but its tiles. One op with its casts is a short pass; a chain of ops is a
 * longer one. A pass knows along which axes its leaves vary but not how far, so one serves for
 * tensors of any size. Where the tiles fall depends on the shapes and dtypes alone.
 */
#pragma once

#include "kernels/cpu/loops.h"

#include <string.h>

#define TQ_PASS_TERMS 252  /* a tq_term holds their count, and they are copied in fours */
#define TQ_PASS_BUFFERS 64 /* terms that may be needed at once */

#define TQ_MOST_LINKS 32
/* For all the buffers. It fits the L1 cache, and a pass that needs more cuts its tiles. */
#define TQ_SCRATCH_BYTES (8 * TQ_TILE_BYTES)

/* A term's number in its pass. */
typedef uint8_t tq_term;

/* Bit i: the i-th axis from the last is there, and its length is not 1. */
typedef uint8_t tq_varying;

typedef struct tq_pass_term {
    tq_loop loop; /* NULL for a leaf, which is read from memory */
    uint8_t dtype, arity;
    tq_term operands[TQ_MAX_ARITY];
    tq_varying varying;
    bool is_stored;   /* it goes to memory, and so must vary along every axis of the pass */
    tq_term last_use; /* this and the next two come from sealing */
    uint8_t buffer;
    uint8_t repeats; /* for its loop, where only what varies along no axis is one element */
    /* From linking. */
    uint8_t link;           /* a tq_link_kind */
    tq_term carried, other; /* its operands as a link */
    uint8_t link_count;     /* if above 1, so many steps from this one on are links in a row */
} tq_pass_term;

typedef struct tq_pass {
    const tq_loops *loops;
    tq_term count;
    /* From sealing. */
    tq_term step_count;
    tq_varying varying;
    bool is_flat; /* each leaf is whole, or one element */
    uint16_t buffer_bytes, tile, cost;
    tq_term steps[TQ_PASS_TERMS]; /* the terms that are no leaves */

    tq_pass_term terms[TQ_PASS_TERMS];
    void *memory[TQ_PASS_TERMS]; /* of the leaves that were given theirs */
} tq_pass;

static inline tq_varying tq_varying_of(int rank, const int64_t *shape) {
    unsigned varying = 0;
    for (int axis = 0; axis < rank; axis++)
        varying = varying << 1 | (shape[axis] != 1);
    return (tq_varying)varying;
}

static inline void tq_pass_start(tq_pass *pass, const tq_loops *loops) {
    pass->loops = loops;
    pass->count = 0;
}

/* `data` must outlive the pass. If it is NULL, each sweep says where the leaf lies. */
static inline tq_term tq_pass_input(tq_pass *pass, tq_dtype dtype, tq_varying varying,
                                    const void *data) {
    pass->terms[pass->count] = (tq_pass_term){.dtype = (uint8_t)dtype, .varying = varying};
    pass->memory[pass->count] = (void *)data;
    return pass->count++;
}

static inline tq_term tq_pass_leaf(tq_pass *pass, tq_dtype dtype, int rank, const int64_t *shape,
                                   const void *data) {
    return tq_pass_input(pass, dtype, tq_varying_of(rank, shape), data);
}

static inline tq_term tq_pass_apply(tq_pass *pass, tq_kernel kernel, const tq_term *operands,
                                    int arity) {
    tq_pass_term *term = &pass->terms[pass->count];
    *term = (tq_pass_term){kernel.loop, .dtype = (uint8_t)kernel.result, .arity = (uint8_t)arity};
    for (int i = 0; i < TQ_MAX_ARITY; i++) {
        term->operands[i] = operands[i < arity ? i : 0];
        term->varying |= pass->terms[term->operands[i]].varying;
    }
    pass->memory[pass->count] = NULL;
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
void tq_pass_run(tq_pass *pass, int rank, const int64_t *shape, void *output);

/* ---- A pass that is kept, and swept many times and by several threads ---- */

/* A bit for each operand that varies along none of `axes`. */
static inline uint8_t tq_repeats_of(const tq_pass *pass, const tq_pass_term *term,
                                    tq_varying axes) {
    unsigned repeats = 0;
    for (int i = 0; i < term->arity; i++)
        repeats |= (unsigned)!(pass->terms[term->operands[i]].varying & axes) << i;
    return (uint8_t)repeats;
}

/* Ends the building. The last term is stored, and so are those that have been marked. */
void tq_pass_seal(tq_pass *pass);
/* Optional, after sealing: finds the steps that may keep their values in registers. */
void tq_pass_link(tq_pass *pass);

typedef struct tq_sweep {
    const tq_pass *pass;
    const int64_t *shape_end; /* the shape of any broadcast of the leaves ends here */
    size_t count;             /* along the axes of the pass; not 0 */
    /* By term. A stored one may lie over a whole leaf of its element size that no later one uses.
     */
    void *memory[TQ_PASS_TERMS];
} tq_sweep;

/* Then set `memory` for the stored terms, and for the leaves that have none. */
static inline void tq_sweep_start(tq_sweep *sweep, const tq_pass *pass, const int64_t *shape_end) {
    sweep->pass = pass;
    sweep->shape_end = shape_end;
    sweep->count = 1;
    for (unsigned axes = pass->varying; axes; axes &= axes - 1)
        sweep->count *= (size_t)shape_end[-1 - __builtin_ctz(axes)];
    for (size_t t = 0; t < pass->count; t += 4)
        memcpy(sweep->memory + t, pass->memory + t, 4 * sizeof(void *));
}

/* Uses the sweep up. Idle workers share a large one. */
void tq_sweep_run(tq_sweep *sweep);

/* Computes `count` elements of the last term, from `first` on. No other term may be stored. */
void tq_sweep_read(const tq_sweep *sweep, size_t first, size_t count, void *output);
