/* Reductions over some or all axes. Each run of neighbouring axes is one fold, innermost first. */
#include "kernels/cpu/fold.h"
#include "kernels/number.h"
#include "kernels/table.h"

#include <inttypes.h>
#include <string.h>

enum { X, AXIS, KEEPDIM };
enum { SUM, MEAN };

static tq_dtype result_dtype(const tq_site *site, tq_dtype dtype) {
    if (tq_is_inexact(dtype))
        return dtype;
    if (site->op->variant == MEAN)
        return TQ_FLOAT64;
    return tq_dtypes[dtype].family == TQ_FAMILY_UNSIGNED ? TQ_UINT64 : TQ_INT64;
}

static bool keeps_axes(const tq_site *site) {
    return site->params[KEEPDIM] && site->params[KEEPDIM]->as.integer;
}

/* A bit for each axis that is reduced. */
static tq_status find_axes(const tq_site *site, int rank, const int64_t *shape, unsigned *axes) {
    const tq_arg *given = site->params[AXIS];
    *axes = given ? 0 : (1u << rank) - 1;
    if (!given)
        return TQ_OK;
    bool is_list = given->kind == TQ_ARG_LIST;
    for (size_t i = 0; i < (is_list ? given->as.list.count : 1); i++) {
        int64_t axis = (is_list ? &given->as.list.items[i] : given)->as.integer;
        if (axis < -rank || axis >= rank)
            return tq_fail(TQ_RANGE, "axis %" PRId64 " is out of range for shape %s", axis,
                           tq_shape_text(rank, shape, true).text);
        axis += axis < 0 ? rank : 0;
        if (*axes >> axis & 1)
            return tq_fail(TQ_INVALID, "axis %" PRId64 " is named twice", axis);
        *axes |= 1u << axis;
    }
    return TQ_OK;
}

/* Returns the rank. */
static int reduced_shape(const tq_site *site, int rank, const int64_t *shape, unsigned axes,
                         int64_t *reduced) {
    int kept = 0;
    for (int axis = 0; axis < rank; axis++) {
        if (!(axes >> axis & 1))
            reduced[kept++] = shape[axis];
        else if (keeps_axes(site))
            reduced[kept++] = 1;
    }
    return kept;
}

static tq_status infer_reduction(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    const tq_type *x = &inputs[0];
    if (x->dtype != TQ_ANY_DTYPE)
        outputs[0].dtype = result_dtype(site, x->dtype);
    if (x->rank < 0) {
        outputs[0].rank = site->params[AXIS] || keeps_axes(site) ? -1 : 0;
        return TQ_OK;
    }
    unsigned axes;
    TQ_TRY(find_axes(site, x->rank, x->shape, &axes));
    outputs[0].rank = reduced_shape(site, x->rank, x->shape, axes, outputs[0].shape);
    return TQ_OK;
}

/* `x` and `total` are not empty. `job` comes with its loops and formula. */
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
    } while (partial);
    return TQ_OK;
}

static void divide_by(const tq_loops *loops, tq_tensor *total, int64_t count) {
    tq_element divisor;
    tq_cast(loops, TQ_INT64, &count, total->dtype, &divisor, 1);
    const void *operands[] = {total->data, &divisor};
    loops->formulas[TQ_FORMULA_divide][total->dtype].loop(total->data, operands, total->count, 2);
}

static tq_status narrow_output(tq_call *call, const tq_loops *loops, tq_dtype dtype) {
    tq_tensor *wide = call->outputs[0], *narrow;
    TQ_TRY(tq_tensor_new(dtype, wide->rank, wide->shape, &narrow));
    tq_cast(loops, wide->dtype, wide->data, dtype, narrow->data, wide->count);
    tq_drop(wide);
    call->outputs[0] = narrow;
    return TQ_OK;
}

__attribute__((noinline)) static tq_status reduce_axes(tq_call *call, const tq_loops *loops) {
    const tq_site *site = call->site;
    const tq_tensor *x = call->inputs[0];
    unsigned axes;
    TQ_TRY(find_axes(site, x->rank, x->shape, &axes));
    int64_t shape[TQ_MAX_RANK];
    int rank = reduced_shape(site, x->rank, x->shape, axes, shape);
    tq_dtype dtype = result_dtype(site, x->dtype);
    TQ_TRY(tq_tensor_new(tq_working_dtype(dtype), rank, shape, &call->outputs[0]));

    tq_tensor *total = call->outputs[0];
    if (x->count > 0)
        TQ_TRY(fold_axes(&(tq_folding){.loops = loops, .formula = TQ_FORMULA_add}, x, axes, total));
    else
        memset(total->data, 0, tq_bytes_of(total));
    if (site->op->variant == MEAN)
        divide_by(loops, total, (int64_t)(total->count > 1 ? x->count / total->count : x->count));
    return dtype == total->dtype ? TQ_OK : narrow_output(call, loops, dtype);
}

/* The whole of a tensor that fits in a tile and needs no cast is one call of a loop. */
static tq_status run_reduction(tq_call *call) {
    const tq_site *site = call->site;
    const tq_tensor *x = call->inputs[0];
    const tq_loops *loops;
    TQ_TRY(tq_loops_current(&loops));
    tq_fold_loop fold = loops->folds[TQ_FORMULA_add][x->dtype];
    if (!fold || site->params[AXIS] || keeps_axes(site) || x->count == 0 ||
        tq_bytes_of(x) > TQ_TILE_BYTES || result_dtype(site, x->dtype) != x->dtype)
        return reduce_axes(call, loops);
    TQ_TRY(tq_tensor_new(x->dtype, 0, NULL, &call->outputs[0]));
    fold(call->outputs[0]->data, x->data, 1, x->count);
    if (site->op->variant == MEAN)
        divide_by(loops, call->outputs[0], (int64_t)x->count);
    return TQ_OK;
}

#define REDUCES                                   \
    .params = {{"x", TQ_PARAM_TENSOR, false},     \
               {"axis", TQ_PARAM_INTS, true},     \
               {"keepdim", TQ_PARAM_BOOL, true}}, \
    .outputs = 1, .infer = infer_reduction, .run = run_reduction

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
