/* argmax and argmin: a fold finds the extremes, and a search of what is still cached their places.
 */
#include "kernels/axes.h"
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
    if (row.dtype == TQ_BOOL && row.formula == TQ_FORMULA_minimum) {
        const char *zero = memchr(row.input, 0, row.length);
        return zero ? zero - row.input : 0;
    }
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

static void search_each_row(void *context, size_t first, size_t end) {
    const search *job = context;
    tq_folding rows = job->fold;
    size_t row_bytes = rows.length * size_of(&rows);
    size_t most = TQ_MAX(1, TQ_MIN(MOST_VALUES, CACHED_BYTES / row_bytes));
    for (; first < end; first += rows.outer) {
        rows.input = job->fold.input + first * row_bytes;
        rows.outer = TQ_MIN(most, end - first);
        if (row_bytes > CACHED_BYTES)
            job->places[first] = search_long_row(rows);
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
    if (job->fold.inner == 1) {
        tq_parallel_for(job->fold.outer, bytes, search_each_row, job);
        return TQ_OK;
    }
    tq_tensor *extremes;
    int64_t count = (int64_t)(job->fold.outer * job->fold.inner);
    TQ_TRY(tq_tensor_new(job->fold.dtype, 1, &count, &extremes));
    tq_fold_axis(&job->fold, job->extremes = extremes->data);
    tq_parallel_for(extremes->count, bytes, search_columns, job);
    tq_drop(extremes);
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
