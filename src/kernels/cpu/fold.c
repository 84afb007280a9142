#include "kernels/cpu/fold.h"

#include "kernels/number.h"

#include <stdalign.h>
#include <string.h>

/* This many rows are combined in turn, as in a lane of a tq_fold_loop; more are split in two. */
enum { LEAF_ROWS = 16 };

static size_t size_of(const tq_folding *job) {
    return tq_dtypes[job->dtype].size;
}

static size_t tile_of(const tq_folding *job) {
    return (size_t)TQ_TILE_BYTES >> __builtin_ctzl(size_of(job));
}

/* Elements of the input in the job's dtype: where they lie, or else up to a tile in `buffer`. */
static const void *read_input(const tq_folding *job, size_t position, size_t count, void *buffer) {
    const char *elements = job->input + position * tq_dtypes[job->from].size;
    if (job->from == job->dtype)
        return elements;
    tq_cast(job->loops, job->from, elements, job->dtype, buffer, count);
    return buffer;
}

static void combine(const tq_folding *job, void *output, const void *a, const void *b,
                    size_t count) {
    job->loops->formulas[job->formula][job->dtype].loop(output, (const void *[]){a, b}, count, 0);
}

/* About half of `count`, which is above the power of two `unit`, in whole units. */
static size_t left_half(size_t count, size_t unit) {
    return tq_round_up(count / 2, unit);
}

/* ---- The last axis ---- */

__attribute__((noinline)) static void fold_short_rows(const tq_folding *job, size_t position,
                                                      size_t rows, size_t length, void *output) {
    alignas(TQ_CACHE_LINE) char buffer[TQ_TILE_BYTES];
    const void *elements = read_input(job, position, rows * length, buffer);
    job->loops->folds[job->formula][job->dtype](output, elements, rows, length);
}

static void fold_long_row(const tq_folding *job, size_t position, size_t length, void *output) {
    if (length <= tile_of(job)) {
        fold_short_rows(job, position, 1, length, output);
        return;
    }
    size_t half = left_half(length, tile_of(job));
    tq_element right;
    fold_long_row(job, position, half, output);
    fold_long_row(job, position + half, length - half, &right);
    combine(job, output, output, &right, 1);
}

static void fold_rows(const tq_folding *job, char *output) {
    size_t length = job->length, tile = tile_of(job);
    if (length > tile || job->outer == 1) {
        for (size_t row = 0; row < job->outer; row++)
            fold_long_row(job, row * length, length, output + row * size_of(job));
        return;
    }
    for (size_t row = 0, most = tile / length; row < job->outer; row += most)
        fold_short_rows(job, row * length, TQ_MIN(most, job->outer - row), length,
                        output + row * size_of(job));
}

/* ---- Another axis ---- */

/* Rows of `width` elements, at most a tile, that start `stride` apart. */
typedef struct strip {
    size_t position, rows, width, stride;
} strip;

static void fold_strip(const tq_folding *job, strip part, void *output) {
    alignas(TQ_CACHE_LINE) char buffer[TQ_TILE_BYTES];
    if (part.rows > LEAF_ROWS) {
        strip left = part, right = part;
        left.rows = left_half(part.rows, LEAF_ROWS);
        right.rows -= left.rows;
        right.position += left.rows * part.stride;
        fold_strip(job, left, output);
        fold_strip(job, right, buffer);
        combine(job, output, output, buffer, part.width);
        return;
    }
    const void *so_far = read_input(job, part.position, part.width, output);
    for (size_t row = 1; row < part.rows; row++, so_far = output)
        combine(job, output, so_far,
                read_input(job, part.position + row * part.stride, part.width, buffer), part.width);
    if (so_far != output)
        memcpy(output, so_far, part.width * size_of(job));
}

/* Narrow rows would leave the vectors idle, so `abreast`, a power of two, go as one. */
static void fold_narrow(const tq_folding *job, size_t position, size_t abreast, void *output) {
    alignas(TQ_CACHE_LINE) char held[TQ_TILE_BYTES], buffer[TQ_TILE_BYTES];
    size_t width = abreast * job->inner, row_bytes = job->inner * size_of(job);
    strip whole = {position, job->length / abreast, width, width};
    fold_strip(job, whole, held);
    size_t rest = job->length % abreast * job->inner;
    combine(job, held, held, read_input(job, position + whole.rows * width, rest, buffer), rest);
    for (size_t half = abreast / 2; half > 0; half /= 2)
        combine(job, half == 1 ? output : held, held, held + half * row_bytes, half * job->inner);
}

static void fold_columns(const tq_folding *job, char *output) {
    size_t inner = job->inner, tile = tile_of(job);
    size_t abreast = TQ_MIN(tile / inner, job->length / 4);
    for (size_t block = 0; block < job->outer; block++, output += inner * size_of(job)) {
        size_t position = block * job->length * inner;
        if (abreast >= 2) {
            fold_narrow(job, position, (size_t)1 << (63 - __builtin_clzl(abreast)), output);
            continue;
        }
        for (size_t column = 0; column < inner; column += tile) {
            strip part = {position + column, job->length, TQ_MIN(tile, inner - column), inner};
            fold_strip(job, part, output + column * size_of(job));
        }
    }
}

void tq_fold_axis(const tq_folding *job, void *output) {
    if (job->inner == 1)
        fold_rows(job, output);
    else
        fold_columns(job, output);
}
