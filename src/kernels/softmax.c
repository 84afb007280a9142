/* softmax, a few blocks of its axis at a time, so that they stay in the cache for all four sweeps.
 */
#include "kernels/axes.h"
#include "kernels/cpu/fold.h"
#include "kernels/cpu/maths.h"
#include "kernels/cpu/pass.h"
#include "kernels/output.h"
#include "kernels/reduce.h"
#include "kernels/table.h"
#include "sched/parallel.h"

enum { CACHED_BYTES = 16384, COST = 8 /* of a byte, in bytes copied */ };

typedef struct blocks {
    tq_folding fold; /* of the input */
    char *output, *totals;
} blocks;

/* Writes `formula(the fold's input, totals)` to the output, and then its exp if `raises`. */
static void scale(const blocks *part, tq_formula formula, bool raises) {
    const tq_folding *fold = &part->fold;
    const int64_t shape[] = {(int64_t)fold->outer, (int64_t)fold->length, (int64_t)fold->inner};
    const int64_t folded[] = {shape[0], 1, shape[2]};
    tq_pass pass;
    tq_pass_start(&pass, fold->loops);
    tq_term pair[2];
    pair[0] =
        tq_pass_cast(&pass, tq_pass_leaf(&pass, fold->from, 3, shape, fold->input), fold->dtype);
    pair[1] = tq_pass_leaf(&pass, fold->dtype, 3, folded, part->totals);
    tq_term scaled = tq_pass_apply(&pass, fold->loops->formulas[formula][fold->dtype], pair, 2);
    if (raises)
        tq_pass_apply(&pass, fold->loops->formulas[TQ_FORMULA_exp][fold->dtype], &scaled, 1);
    tq_pass_run(&pass, 3, shape, part->output);
}

static void normalise(blocks part) {
    part.fold.formula = TQ_FORMULA_maximum;
    tq_fold_axis(&part.fold, part.totals);
    scale(&part, TQ_FORMULA_subtract, true);
    part.fold.formula = TQ_FORMULA_add;
    part.fold.from = part.fold.dtype;
    part.fold.input = part.output;
    tq_fold_axis(&part.fold, part.totals);
    scale(&part, TQ_FORMULA_divide, false);
}

static void normalise_blocks(void *context, size_t first, size_t end) {
    const blocks *all = context;
    size_t size = tq_dtypes[all->fold.dtype].size, block = all->fold.length * all->fold.inner;
    for (size_t most = TQ_MAX(1, CACHED_BYTES / (block * size)); first < end; first += most) {
        blocks part = *all;
        part.fold.outer = TQ_MIN(most, end - first);
        part.fold.input += first * block * tq_dtypes[all->fold.from].size;
        part.output += first * block * size;
        part.totals += first * all->fold.inner * size;
        normalise(part);
    }
}

static tq_status softmax_type(const tq_site *site, const tq_type *x, int *axis, tq_type *result) {
    TQ_TRY(tq_check_ordered(x->dtype));
    *result = *x;
    if (x->dtype != TQ_ANY_DTYPE && !tq_is_inexact(x->dtype))
        result->dtype = TQ_FLOAT64;
    /* A tensor of rank 0 counts as a row of one. */
    return x->rank < 0 ? TQ_OK
                       : tq_find_axis(tq_param_or(site, 1, -1), TQ_MAX(x->rank, 1), x, axis);
}

static tq_status infer_softmax(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    return softmax_type(site, &inputs[0], &(int){0}, &outputs[0]);
}

static tq_status run_softmax(tq_call *call) {
    const tq_tensor *x = call->inputs[0];
    tq_type type = tq_type_of(x), result;
    int axis = 0;
    TQ_TRY(softmax_type(call->site, &type, &axis, &result));
    if (x->count == 0)
        return tq_tensor_new(result.dtype, x->rank, x->shape, &call->outputs[0]);
    blocks all = {.fold = {.from = x->dtype,
                           .dtype = tq_working_dtype(result.dtype),
                           .input = x->data,
                           .outer = 1,
                           .length = 1,
                           .inner = 1}};
    if (x->rank > 0)
        tq_fold_around(&all.fold, x, axis);
    TQ_TRY(tq_loops_current(&all.fold.loops));
    TQ_TRY(tq_maths_load());
    TQ_TRY(tq_tensor_new(all.fold.dtype, x->rank, x->shape, &call->outputs[0]));
    tq_tensor *totals;
    TQ_TRY(tq_tensor_new(all.fold.dtype, 1, &(int64_t){(int64_t)(x->count / all.fold.length)},
                         &totals));
    all.output = call->outputs[0]->data;
    all.totals = totals->data;
    tq_parallel_for(all.fold.outer, COST * tq_bytes_of(call->outputs[0]), normalise_blocks, &all);
    tq_drop(totals);
    return tq_output_narrow(call, result.dtype);
}

const tq_op tq_op_softmax = {
    .name = "softmax",
    .summary =
        "`exp(x)` over its sum along `axis`, the last by default. Bools and integers give float64.",
    .params = {{"x", TQ_PARAM_TENSOR, false}, {"axis", TQ_PARAM_INT, true}},
    .outputs = 1,
    .infer = infer_softmax,
    .run = run_softmax,
};
