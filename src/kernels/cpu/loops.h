/* The innermost loops, built once for each instruction set. Data is aligned to its element only. */
#pragma once

#include "core/dtype.h"
#include "core/error.h"
#include "kernels/cpu/links.h"
#include "kernels/formulas.h"

/* Work that needs scratch memory goes a tile at a time, so that several fit in the L1 cache. */
#define TQ_TILE_BYTES 4096

/*
 * Makes `count` elements. `output` may be one of the inputs, but may not overlap one otherwise.
 * Bit i of `repeats` says that input i is a single element, used for all. If that is so of every
 * input, `count` must be 1.
 */
typedef void (*tq_loop)(void *output, const void *const *inputs, size_t count, unsigned repeats);

/* Folds each of `rows` rows, of `length` > 0, into one element, in an order set by `length`. */
typedef void (*tq_fold_loop)(void *output, const void *input, size_t rows, size_t length);

/* Copies `count` units that lie a fixed step apart, and need no alignment. */
typedef void (*tq_pick_loop)(void *output, const void *input, size_t count);

typedef struct tq_kernel {
    tq_loop loop; /* NULL if the formula does not take the dtype */
    tq_dtype result;
} tq_kernel;

typedef struct tq_loops {
    const char *name;
    tq_kernel formulas[TQ_FORMULA_COUNT][TQ_DTYPE_COUNT];
    tq_fold_loop folds[TQ_FORMULA_COUNT][TQ_DTYPE_COUNT];
    tq_loop casts[TQ_DTYPE_COUNT][TQ_DTYPE_COUNT]; /* from, to */
    tq_link_loop links[TQ_DTYPE_COUNT];            /* float32 and float64 */
    /* An int8 that is below, at or above 0 as an int64 is below, at or above a uint64. */
    tq_loop order_mixed;
    void (*fills[TQ_DTYPE_COUNT])(void *output, const void *element, size_t count);
    /* Where the largest or smallest `values` of rows, or of `width` columns, first stand. */
    void (*finds_in_rows[TQ_DTYPE_COUNT])(int64_t *places, const void *input, const void *values,
                                          size_t rows, size_t length);
    void (*finds_in_columns[TQ_DTYPE_COUNT])(int64_t *places, const void *input, const void *values,
                                             size_t length, size_t width, size_t stride);
    tq_pick_loop picks[4][6]; /* see tq_pick_for */
    /* Elements `first` onwards of the numbers in [0, 1) that `key` stands for. Floats only. */
    void (*uniforms[TQ_DTYPE_COUNT])(void *output, uint64_t key, size_t first, size_t count);
} tq_loops;

/* Instrumented loops are not vectorised, so a sanitizer's build has only the baseline. */
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define TQ_HAS_AVX_LOOPS 1
#else
#define TQ_HAS_AVX_LOOPS 0
#endif

extern const tq_loops tq_baseline_loops, tq_avx2_loops, tq_avx512_loops;

/* The best loops that this processor runs, up to the set called `ceiling` if that is not NULL. */
tq_status tq_loops_up_to(const char *ceiling, const tq_loops **loops);

/* The loops that new sites use: at first, those up to $TENQ_ISA. */
tq_status tq_loops_current(const tq_loops **loops);
void tq_loops_use(const tq_loops *loops);

/* For units of `size` bytes, `step` bytes apart: reversals, and channels of interleaved data. */
static inline tq_pick_loop tq_pick_for(const tq_loops *loops, size_t size, ptrdiff_t step) {
    ptrdiff_t units = step >> __builtin_ctzl(size);
    bool has_loop = size <= 8 && units >= -1 && units <= 4 && units * (ptrdiff_t)size == step;
    return has_loop ? loops->picks[__builtin_ctzl(size)][units + 1] : NULL;
}

static inline void tq_cast(const tq_loops *loops, tq_dtype from, const void *input, tq_dtype to,
                           void *output, size_t count) {
    loops->casts[from][to](output, &input, count, 0);
}

/* A formula of one or two operands. `repeats` is as in a tq_loop. */
static inline void tq_apply(const tq_loops *loops, tq_formula formula, tq_dtype dtype, void *output,
                            const void *a, const void *b, size_t count, unsigned repeats) {
    loops->formulas[formula][dtype].loop(output, (const void *[]){a, b}, count, repeats);
}
