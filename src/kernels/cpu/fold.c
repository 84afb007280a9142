#include "kernels/cpu/fold.h"

#include "kernels/cpu/pass.h"
#include "kernels/number.h"
#include "sched/parallel.h"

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

__attribute__((noinline)) static void compute_input(const tq_folding *job, size_t position,
                                                    size_t count, char *output) {
    if (job->from == job->dtype) {
        tq_sweep_read(job->source, position, count, output);
        return;
    }
    alignas(TQ_CACHE_LINE) char uncast[TQ_TILE_BYTES];
    for (size_t done = 0, part; done < count; done += part) {
        part = TQ_MIN(count - done, sizeof uncast / tq_dtypes[job->from].size);
        tq_sweep_read(job->source, position + done, part, uncast);
        tq_cast(job->loops, job->from, uncast, job->dtype, output + done * size_of(job), part);
    }
}

/* Elements of the input in the job's dtype: where they lie, or else up to a tile in `buffer`. */
static const void *read_input(const tq_folding *job, size_t position, size_t count, void *buffer) {
    if (job->source) {
        compute_input(job, position, count, buffer);
        return buffer;
    }
    const char *elements = job->input + position * tq_dtypes[job->from].size;
    if (job->from == job->dtype)
        return elements;
    tq_cast(job->loops, job->from, elements, job->dtype, buffer, count);
    return buffer;
}

static void combine(const tq_folding *job, void *output, const void *a, const void *b,
                    size_t count) {
    tq_apply(job->loops, job->formula, job->dtype, output, a, b, count, 0);
}

/* About half of `count`, which is above the power of two `unit`, in whole units. */
static size_t left_half(size_t count, size_t unit) {
    return tq_round_up(count / 2, unit);
}

static size_t power_of_two_within(size_t count) {
    return (size_t)1 << (63 - __builtin_clzl(count));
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
    if (job->dtype == TQ_BOOL && (*(char *)output != 0) == (job->formula == TQ_FORMULA_maximum))
        return; /* nothing can change it now */
    fold_long_row(job, position + half, length - half, &right);
    combine(job, output, output, &right, 1);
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

/* ---- Sharing one tree ---- */

/* The subtrees at one depth are folded at once, and then joined as the recursion would have. */
typedef struct canopy {
    const tq_folding *job;
    strip whole; /* a row is a strip of stride 1 */
    size_t unit; /* of the rows in a left half */
    size_t branches, branch_bytes;
    alignas(TQ_CACHE_LINE) char results[8 * TQ_TILE_BYTES];
} canopy;

static void fold_tree(const tq_folding *job, strip part, void *output) {
    if (part.stride == 1)
        fold_long_row(job, part.position, part.rows, output);
    else
        fold_strip(job, part, output);
}

static void fold_branches(void *context, size_t first, size_t end) {
    canopy *tree = context;
    for (size_t branch = first; branch < end; branch++) {
        strip part = tree->whole;
        for (size_t turn = tree->branches / 2; turn > 0; turn /= 2) {
            size_t left = left_half(part.rows, tree->unit);
            part.position += branch & turn ? left * part.stride : 0;
            part.rows = branch & turn ? part.rows - left : left;
        }
        fold_tree(tree->job, part, tree->results + branch * tree->branch_bytes);
    }
}

__attribute__((noinline)) static void fold_shared(const tq_folding *job, strip whole, size_t bytes,
                                                  void *output) {
    canopy tree;
    tree.job = job;
    tree.whole = whole;
    tree.unit = whole.stride == 1 ? tile_of(job) : LEAF_ROWS;
    tree.branch_bytes = tq_round_up(whole.width * size_of(job), TQ_CACHE_LINE);
    /* Rounding takes under two units from a branch, so each one above these is still split. */
    size_t most = TQ_MIN(whole.rows / (2 * tree.unit), sizeof tree.results / tree.branch_bytes);
    tree.branches = power_of_two_within(TQ_MAX(1, TQ_MIN(most, bytes / TQ_SHARE_BYTES)));
    tq_parallel_for(tree.branches, bytes, fold_branches, &tree);
    for (size_t apart = 1; apart < tree.branches; apart *= 2) {
        for (size_t branch = 0; branch < tree.branches; branch += 2 * apart) {
            char *left = tree.results + branch * tree.branch_bytes;
            combine(job, left, left, left + apart * tree.branch_bytes, whole.width);
        }
    }
    memcpy(output, tree.results, whole.width * size_of(job));
}

static void fold_whole(const tq_folding *job, strip whole, void *output) {
    size_t bytes = whole.rows * whole.width * tq_dtypes[job->from].size;
    bool may_end_early = job->dtype == TQ_BOOL && whole.stride == 1;
    if (bytes < TQ_FEWEST_SHARES * TQ_SHARE_BYTES || may_end_early)
        fold_tree(job, whole, output);
    else
        fold_shared(job, whole, bytes, output);
}

/* ---- The whole job ---- */

/* Narrow rows would leave the vectors idle, so `abreast`, a power of two, go as one. */
static void fold_narrow(const tq_folding *job, size_t position, size_t abreast, void *output) {
    alignas(TQ_CACHE_LINE) char held[TQ_TILE_BYTES], buffer[TQ_TILE_BYTES];
    size_t width = abreast * job->inner, row_bytes = job->inner * size_of(job);
    strip whole = {position, job->length / abreast, width, width};
    fold_whole(job, whole, held);
    size_t rest = job->length % abreast * job->inner;
    combine(job, held, held, read_input(job, position + whole.rows * width, rest, buffer), rest);
    for (size_t half = abreast / 2; half > 0; half /= 2)
        combine(job, half == 1 ? output : held, held, held + half * row_bytes, half * job->inner);
}

typedef struct errand {
    const tq_folding *job;
    char *output;
} errand;

static void fold_rows(void *context, size_t first, size_t end) {
    const tq_folding *job = ((errand *)context)->job;
    char *output = ((errand *)context)->output;
    size_t length = job->length, tile = tile_of(job);
    if (length > tile) {
        for (size_t row = first; row < end; row++)
            fold_whole(job, (strip){row * length, length, 1, 1}, output + row * size_of(job));
        return;
    }
    for (size_t row = first, most = tile / length; row < end; row += most)
        fold_short_rows(job, row * length, TQ_MIN(most, end - row), length,
                        output + row * size_of(job));
}

/* A unit is one strip of one block. */
static void fold_columns(void *context, size_t first, size_t end) {
    const tq_folding *job = ((errand *)context)->job;
    size_t inner = job->inner, tile = tile_of(job), strips = tq_parts_of(inner, tile);
    size_t abreast = TQ_MIN(tile / inner, job->length / 4);
    for (size_t unit = first; unit < end; unit++) {
        size_t block = unit / strips, column = unit % strips * tile;
        size_t position = block * job->length * inner + column;
        char *output = ((errand *)context)->output + (block * inner + column) * size_of(job);
        if (abreast >= 2)
            fold_narrow(job, position, power_of_two_within(abreast), output);
        else
            fold_whole(job, (strip){position, job->length, TQ_MIN(tile, inner - column), inner},
                       output);
    }
}

void tq_fold_axis(const tq_folding *job, void *output) {
    size_t bytes = job->outer * job->length * job->inner * tq_dtypes[job->from].size;
    errand work = {job, output};
    if (job->inner == 1)
        tq_parallel_for(job->outer, bytes, fold_rows, &work);
    else
        tq_parallel_for(job->outer * tq_parts_of(job->inner, tile_of(job)), bytes, fold_columns,
                        &work);
}
