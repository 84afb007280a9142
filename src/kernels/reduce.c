/* Reductions over some or all axes. Each run of neighbouring axes is one fold, innermost first. */
#include "kernels/reduce.h"

#include "kernels/axes.h"
#include "kernels/cpu/fold.h"
#include "kernels/cpu/pass.h"
#include "kernels/number.h"
#include "kernels/output.h"
#include "kernels/table.h"

#include <string.h>

enum { X, AXIS, KEEPDIM };
enum { SUM, MEAN, MAX, MIN, ANY, ALL };

static const tq_formula formulas[] = {
    [SUM] = TQ_FORMULA_add,     [MEAN] = TQ_FORMULA_add,    [MAX] = TQ_FORMULA_maximum,
    [MIN] = TQ_FORMULA_minimum, [ANY] = TQ_FORMULA_maximum, [ALL] = TQ_FORMULA_minimum,
};

static tq_dtype result_dtype(int kind, tq_dtype dtype) {
    if (kind == ANY || kind == ALL)
        return TQ_BOOL;
    if (dtype == TQ_ANY_DTYPE || kind == MAX || kind == MIN || tq_is_inexact(dtype))
        return dtype;
    if (kind == MEAN)
        return TQ_FLOAT64;
    return tq_dtypes[dtype].family == TQ_FAMILY_UNSIGNED ? TQ_UINT64 : TQ_INT64;
}

tq_status tq_reduced_shape(const tq_site *site, int keepdim, bool needs_elements, const tq_type *x,
                           unsigned *axes, tq_type *result) {
    bool keeps_axes = tq_param_or(site, keepdim, false);
    bool names_axes = site->params[AXIS] && tq_ints_count(site->params[AXIS]) > 0;
    result->rank = x->rank < 0 && (names_axes || keeps_axes) ? -1 : 0;
    *axes = (1u << TQ_MAX(x->rank, 0)) - 1;
    if (names_axes && x->rank >= 0)
        TQ_TRY(tq_find_axes(site->params[AXIS], x->rank, x, axes, NULL));
    for (int axis = 0; axis < x->rank; axis++) {
        if (!(*axes >> axis & 1))
            result->shape[result->rank++] = x->shape[axis];
        else if (needs_elements && x->shape[axis] == 0)
            return tq_fail(TQ_INVALID, "axis %d of shape %s has no elements", axis, TQ_SHAPE_OF(x));
        else if (keeps_axes)
            result->shape[result->rank++] = 1;
    }
    return TQ_OK;
}

static tq_status reduced_type(const tq_site *site, const tq_type *x, unsigned *axes,
                              tq_type *result) {
    int kind = site->op->variant;
    bool is_extreme = kind == MAX || kind == MIN;
    if (is_extreme)
        TQ_TRY(tq_check_ordered(x->dtype));
    result->dtype = result_dtype(kind, x->dtype);
    return tq_reduced_shape(site, KEEPDIM, is_extreme, x, axes, result);
}

static tq_status infer_reduction(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    return reduced_type(site, &inputs[0], &(unsigned){0}, &outputs[0]);
}

static tq_status store_source(tq_folding *job, const tq_tensor *x, tq_tensor **stored) {
    TQ_TRY(tq_tensor_new(x->dtype, x->rank, x->shape, stored));
    tq_sweep sweep = *job->source;
    job->input = sweep.memory[sweep.pass->count - 1] = (*stored)->data;
    job->source = NULL;
    tq_sweep_run(&sweep);
    return TQ_OK;
}

/* `x` and `total` are not empty. `job` comes with its loops, its formula and any source. */
static tq_status fold_axes(tq_folding *job, const tq_tensor *x, unsigned axes, tq_tensor *total) {
    job->from = x->dtype;
    job->dtype = total->dtype;
    job->input = x->data;
    job->inner = 1;
    tq_tensor *partial = NULL;
    int axis = x->rank - 1;
    do {
        for (; axis >= 0 && !(axes >> axis & 1); axis--)
            job->inner *= (size_t)x->shape[axis];
        for (job->length = 1; axis >= 0 && ((axes >> axis & 1) || x->shape[axis] == 1); axis--)
            job->length *= (size_t)x->shape[axis];
        job->outer = 1;
        for (int outside = axis; outside >= 0; outside--)
            job->outer *= (size_t)x->shape[outside];
        if (job->source && tq_fold_reads_scraps(job))
            TQ_TRY(store_source(job, x, &partial));

        int64_t left = (int64_t)(job->outer * job->inner);
        tq_tensor *next = NULL;
        tq_status status =
            (size_t)left == total->count ? TQ_OK : tq_tensor_new(job->dtype, 1, &left, &next);
        if (status == TQ_OK)
            tq_fold_axis(job, next ? next->data : total->data);
        if (partial)
            tq_drop(partial);
        TQ_TRY(status);
        partial = next;
        job->from = job->dtype;
        job->input = next ? next->data : NULL;
        job->source = NULL;
    } while (partial);
    return TQ_OK;
}

tq_status tq_reduce(const tq_loops *loops, tq_formula formula, const tq_tensor *x, unsigned axes,
                    tq_tensor *total) {
    if (x->count > 0)
        return fold_axes(&(tq_folding){.loops = loops, .formula = formula}, x, axes, total);
    memset(total->data, 0, tq_bytes_of(total));
    return TQ_OK;
}

void tq_divide_by(const tq_loops *loops, tq_tensor *total, int64_t count) {
    tq_element divisor;
    tq_cast(loops, TQ_INT64, &count, total->dtype, &divisor, 1);
    const void *operands[] = {total->data, &divisor};
    loops->formulas[TQ_FORMULA_divide][total->dtype].loop(total->data, operands, total->count, 2);
}

__attribute__((noinline)) static tq_status reduce_axes(tq_call *call, const tq_loops *loops) {
    int kind = call->site->op->variant;
    const tq_tensor *x = call->inputs[0];
    tq_type type = tq_type_of(x), result;
    unsigned axes;
    TQ_TRY(reduced_type(call->site, &type, &axes, &result));
    TQ_TRY(tq_tensor_new(tq_working_dtype(result.dtype), result.rank, result.shape, call->outputs));

    tq_tensor *total = call->outputs[0];
    tq_folding job = {.loops = loops, .formula = formulas[kind], .source = call->source};
    TQ_TRY(job.source ? fold_axes(&job, x, axes, total)
                      : tq_reduce(loops, job.formula, x, axes, total));
    if (kind == ALL && x->count == 0)
        memset(total->data, true, total->count);
    if (kind == MEAN)
        tq_divide_by(loops, total, tq_count_folded(x, total));
    return tq_output_narrow(call, result.dtype);
}

/* The whole of a tensor that fits in a tile and needs no cast is one call of a loop. */
static tq_status run_reduction(tq_call *call) {
    const tq_site *site = call->site;
    int kind = site->op->variant;
    const tq_tensor *x = call->inputs[0];
    const tq_loops *loops;
    TQ_TRY(tq_loops_current(&loops));
    tq_fold_loop fold = loops->folds[formulas[kind]][x->dtype];
    if (!fold || call->source || site->params[AXIS] || site->params[KEEPDIM] || x->count == 0 ||
        tq_bytes_of(x) > TQ_TILE_BYTES || result_dtype(kind, x->dtype) != x->dtype)
        return reduce_axes(call, loops);
    TQ_TRY(tq_tensor_new(x->dtype, 0, NULL, &call->outputs[0]));
    fold(call->outputs[0]->data, x->data, 1, x->count);
    if (kind == MEAN)
        tq_divide_by(loops, call->outputs[0], (int64_t)x->count);
    return TQ_OK;
}

#define REDUCES                                   \
    .params = {{"x", TQ_PARAM_TENSOR, false},     \
               {"axis", TQ_PARAM_INTS, true},     \
               {"keepdim", TQ_PARAM_BOOL, true}}, \
    .outputs = 1, .reduces = true, .infer = infer_reduction, .run = run_reduction

const tq_op tq_op_sum = {
    .name = "sum",
    .summary = "The sum along one axis, a list of them, or all. Bools and signed integers give "
               "int64, and unsigned ones uint64.",
    .variant = SUM,
    REDUCES,
};

const tq_op tq_op_mean = {
    .name = "mean",
    .summary = "The mean, likewise. Bools and integers give float64, and no elements give NaN.",
    .variant = MEAN,
    REDUCES,
};

const tq_op tq_op_max = {
    .name = "max",
    .summary = "The largest element, or NaN if there is one.",
    .variant = MAX,
    REDUCES,
};

const tq_op tq_op_min = {
    .name = "min",
    .summary = "The smallest element, or NaN if there is one.",
    .variant = MIN,
    REDUCES,
};

const tq_op tq_op_any = {
    .name = "any",
    .summary = "Whether some element is non-zero.",
    .variant = ANY,
    REDUCES,
};

const tq_op tq_op_all = {
    .name = "all",
    .summary = "Whether every element is non-zero.",
    .variant = ALL,
    REDUCES,
};
