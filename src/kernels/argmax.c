/* argmax and argmin: a fold finds the extremes, and a search of what is still cached their places.
 */
#include "kernels/axes.h"
#include "kernels/cpu/copy.h"
#include "kernels/cpu/fold.h"
#include "kernels/number.h"
#include "kernels/output.h"
#include "kernels/reduce.h"
#include "kernels/table.h"
#include "sched/parallel.h"

#include <stdalign.h>
#include <string.h>

enum {
    CACHED_BYTES = 16384, /* of input, between its fold and its search */
    NARROW_BYTES = 64,    /* rows or columns that do not fill a vector are turned into the other */
    MOST_VALUES = TQ_TILE_BYTES / sizeof(double),
};

typedef struct search {
    tq_folding fold;
    int64_t *places;
    char *extremes; /* of columns: one for each place */
} search;

static size_t size_of(const tq_folding *fold) {
    return tq_dtypes[fold->dtype].size;
}

/* Up to MOST_VALUES rows. */
static void search_rows(const tq_folding *rows, int64_t *places) {
    alignas(TQ_CACHE_LINE) char extremes[TQ_TILE_BYTES];
    tq_fold_axis(rows, extremes);
    rows->loops->finds_in_rows[rows->dtype](places, rows->input, extremes, rows->outer,
                                            rows->length);
}

/* Narrows one long row down to the piece that has the first extreme, until that is short. */
static int64_t search_long_row(tq_folding row) {
    size_t skipped = 0, size = size_of(&row);
    int64_t place;
    while (row.length * size > CACHED_BYTES) {
        alignas(TQ_CACHE_LINE) char extremes[TQ_TILE_BYTES];
        tq_folding pieces = row, rest = row, winners = row;
        pieces.length = tq_round_up(tq_parts_of(row.length, MOST_VALUES - 1), TQ_TILE_BYTES / size);
        pieces.outer = (row.length - 1) / pieces.length;
        tq_fold_axis(&pieces, extremes);
        rest.input += pieces.outer * pieces.length * size;
        rest.length -= pieces.outer * pieces.length;
        tq_fold_axis(&rest, extremes + pieces.outer * size);
        winners.input = extremes;
        winners.length = pieces.outer + 1;
        search_rows(&winners, &place);
        skipped += (size_t)place * pieces.length;
        row.input += (size_t)place * pieces.length * size;
        row.length = (size_t)place == pieces.outer ? rest.length : pieces.length;
    }
    search_rows(&row, &place);
    return (int64_t)skipped + place;
}

/* Swaps the last two axes. It cannot fail, since the loops have been chosen. */
static void turn(tq_dtype dtype, size_t outer, size_t rows, size_t columns, const void *from,
                 void *to) {
    int64_t down = (int64_t)rows, across = (int64_t)columns;
    (void)tq_copy_run(&(tq_copy){dtype,
                                 3,
                                 {(int64_t)outer, across, down},
                                 to,
                                 from,
                                 {down * across, down, 1},
                                 {down * across, 1, across}});
}

static void search_narrow_rows(const tq_folding *rows, int64_t *places) {
    alignas(TQ_CACHE_LINE) char turned[CACHED_BYTES], extremes[TQ_TILE_BYTES];
    turn(rows->dtype, 1, rows->outer, rows->length, rows->input, turned);
    tq_folding columns = *rows;
    columns.input = turned;
    columns.outer = 1;
    columns.inner = rows->outer;
    tq_fold_axis(&columns, extremes);
    rows->loops->finds_in_columns[rows->dtype](places, turned, extremes, rows->length, rows->outer,
                                               rows->outer);
}

/* The first byte that is not 0, or `length`. */
static size_t find_true(const char *row, size_t length) {
    static const char falses[256];
    size_t at = 0;
    while (length - at > sizeof falses && memcmp(row + at, falses, sizeof falses) == 0)
        at += sizeof falses;
    for (uint64_t word; length - at >= sizeof word; at += sizeof word) {
        memcpy(&word, row + at, sizeof word);
        if (word)
            return at + (size_t)__builtin_ctzll(word) / 8;
    }
    while (at < length && !row[at])
        at++;
    return at;
}

/* Among bools the search can stop at the first that is as `wanted`, which is often near. */
static size_t search_bools(const char *row, size_t length, bool wanted) {
    const uint64_t ones = UINT64_MAX / 255;
    uint64_t word;
    if (length >= sizeof word) {
        memcpy(&word, row, sizeof word);
        word = wanted ? word : (word - ones) & ~word & ones << 7;
        if (word)
            return (size_t)__builtin_ctzll(word) / 8;
    }
    size_t at = wanted ? find_true(row, length) : strnlen(row, length);
    return at < length ? at : 0;
}

static void search_each_row(void *context, size_t first, size_t end) {
    const search *job = context;
    tq_folding rows = job->fold;
    size_t row_bytes = rows.length * size_of(&rows);
    for (; rows.dtype == TQ_BOOL && first < end; first++)
        job->places[first] = (int64_t)search_bools(rows.input + first * row_bytes, row_bytes,
                                                   rows.formula == TQ_FORMULA_maximum);
    size_t most = TQ_MAX(1, TQ_MIN(MOST_VALUES, CACHED_BYTES / row_bytes));
    for (; first < end; first += rows.outer) {
        rows.input = job->fold.input + first * row_bytes;
        rows.outer = TQ_MIN(most, end - first);
        if (row_bytes > CACHED_BYTES)
            job->places[first] = search_long_row(rows);
        else if (row_bytes <= 2 * NARROW_BYTES && rows.outer >= NARROW_BYTES / 2)
            search_narrow_rows(&rows, job->places + first);
        else
            search_rows(&rows, job->places + first);
    }
}

/* A unit is a column. */
static void search_columns(void *context, size_t first, size_t end) {
    const search *job = context;
    const tq_folding *fold = &job->fold;
    size_t size = size_of(fold), inner = fold->inner;
    for (size_t width; first < end; first += width) {
        size_t block = first / inner, column = first % inner;
        width = TQ_MIN(TQ_MIN(end - first, inner - column), MOST_VALUES);
        fold->loops->finds_in_columns[fold->dtype](
            job->places + first, fold->input + (block * fold->length * inner + column) * size,
            job->extremes + first * size, fold->length, width, inner);
    }
}

static tq_status search_all(search *job, size_t bytes) {
    tq_folding *fold = &job->fold;
    size_t places = fold->outer * fold->inner;
    if (fold->inner == 1) {
        tq_parallel_for(places, bytes, search_each_row, job);
        return TQ_OK;
    }
    bool turns = fold->inner * size_of(fold) < NARROW_BYTES && fold->length > fold->inner;
    tq_tensor *scratch;
    TQ_TRY(tq_tensor_new(fold->dtype, 1,
                         &(int64_t){(int64_t)(turns ? places * fold->length : places)}, &scratch));
    if (turns) {
        turn(fold->dtype, fold->outer, fold->length, fold->inner, fold->input, scratch->data);
        fold->input = scratch->data;
        fold->outer = places;
        fold->inner = 1;
    } else {
        tq_fold_axis(fold, job->extremes = scratch->data);
    }
    tq_parallel_for(places, bytes, turns ? search_each_row : search_columns, job);
    tq_drop(scratch);
    return TQ_OK;
}

static tq_status place_type(const tq_site *site, const tq_type *x, unsigned *axes,
                            tq_type *result) {
    TQ_TRY(tq_check_ordered(x->dtype));
    result->dtype = TQ_INT64;
    return tq_reduced_shape(site, 2, true, x, axes, result);
}

static tq_status infer_argmax(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    return place_type(site, &inputs[0], &(unsigned){0}, &outputs[0]);
}

static tq_status run_argmax(tq_call *call) {
    tq_type type = tq_type_of(call->inputs[0]), result;
    unsigned axes;
    TQ_TRY(place_type(call->site, &type, &axes, &result));
    search job = {.fold = {.formula = call->site->op->variant, .outer = 1, .inner = 1}};
    TQ_TRY(tq_loops_current(&job.fold.loops));
    TQ_TRY(tq_tensor_new(TQ_INT64, result.rank, result.shape, &call->outputs[0]));
    if (call->outputs[0]->count == 0)
        return TQ_OK;

    tq_tensor *x;
    TQ_TRY(tq_tensor_as(call->inputs[0], tq_working_dtype(type.dtype), &x));
    job.places = call->outputs[0]->data;
    job.fold.from = job.fold.dtype = x->dtype;
    job.fold.input = x->data;
    job.fold.length = x->count;
    if (call->site->params[1])
        tq_fold_around(&job.fold, x, __builtin_ctz(axes));
    tq_status status = search_all(&job, tq_bytes_of(x));
    tq_drop(x);
    return status;
}

#define SEARCHES                                  \
    .params = {{"x", TQ_PARAM_TENSOR, false},     \
               {"axis", TQ_PARAM_INT, true},      \
               {"keepdim", TQ_PARAM_BOOL, true}}, \
    .outputs = 1, .infer = infer_argmax, .run = run_argmax

const tq_op tq_op_argmax = {
    .name = "argmax",
    .summary =
        "The index of the first largest element, or of the first NaN, along `axis` or among all.",
    .variant = TQ_FORMULA_maximum,
    SEARCHES,
};

const tq_op tq_op_argmin = {
    .name = "argmin",
    .summary = "The same for the smallest.",
    .variant = TQ_FORMULA_minimum,
    SEARCHES,
};
