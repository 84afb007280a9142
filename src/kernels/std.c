/* std, in two passes: the mean, and then the squares of the distances from it. */
#include "kernels/axes.h"
#include "kernels/cpu/pass.h"
#include "kernels/output.h"
#include "kernels/reduce.h"
#include "kernels/table.h"

enum { UNBIASED = 2, KEEPDIM };

static tq_status spread_type(const tq_site *site, const tq_type *x, unsigned *axes,
                             tq_type *result) {
    bool is_single = x->dtype == TQ_COMPLEX64;
    result->dtype = x->dtype == TQ_ANY_DTYPE || tq_dtypes[x->dtype].family == TQ_FAMILY_FLOAT
                        ? x->dtype
                    : is_single ? TQ_FLOAT32
                                : TQ_FLOAT64;
    return tq_reduced_shape(site, KEEPDIM, false, x, axes, result);
}

static tq_status infer_std(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    return spread_type(site, &inputs[0], &(unsigned){0}, &outputs[0]);
}

static void square_distances(const tq_loops *loops, const tq_tensor *x, const tq_tensor *mean,
                             tq_tensor *squares) {
    tq_pass pass;
    tq_pass_start(&pass, loops);
    tq_term pair[2];
    pair[0] =
        tq_pass_cast(&pass, tq_pass_leaf(&pass, x->dtype, x->rank, x->shape, x->data), mean->dtype);
    pair[1] = tq_pass_leaf(&pass, mean->dtype, mean->rank, mean->shape, mean->data);
    tq_term distance =
        tq_pass_apply(&pass, loops->formulas[TQ_FORMULA_subtract][mean->dtype], pair, 2);
    if (mean->dtype != squares->dtype)
        distance = tq_pass_apply(&pass, loops->formulas[TQ_FORMULA_abs][mean->dtype], &distance, 1);
    tq_pass_apply(&pass, loops->formulas[TQ_FORMULA_square][squares->dtype], &distance, 1);
    tq_pass_run(&pass, x->rank, x->shape, squares->data);
}

/* Leaves `*mean` and `*squares` to release. */
static tq_status sum_squares(const tq_loops *loops, const tq_tensor *x, unsigned axes,
                             tq_tensor **mean, tq_tensor **squares, tq_tensor *total) {
    int64_t shape[TQ_MAX_RANK];
    for (int axis = 0; axis < x->rank; axis++)
        shape[axis] = axes >> axis & 1 ? 1 : x->shape[axis];
    bool is_complex = tq_dtypes[x->dtype].family == TQ_FAMILY_COMPLEX;
    TQ_TRY(tq_tensor_new(is_complex ? x->dtype : total->dtype, x->rank, shape, mean));
    TQ_TRY(tq_reduce(loops, TQ_FORMULA_add, x, axes, *mean));
    tq_divide_by(loops, *mean, tq_count_folded(x, total));
    TQ_TRY(tq_tensor_new(total->dtype, x->rank, x->shape, squares));
    square_distances(loops, x, *mean, *squares);
    return tq_reduce(loops, TQ_FORMULA_add, *squares, axes, total);
}

static tq_status run_std(tq_call *call) {
    const tq_tensor *x = call->inputs[0];
    tq_type type = tq_type_of(x), result;
    unsigned axes;
    const tq_loops *loops;
    TQ_TRY(tq_loops_current(&loops));
    TQ_TRY(spread_type(call->site, &type, &axes, &result));
    TQ_TRY(tq_tensor_new(tq_working_dtype(result.dtype), result.rank, result.shape, call->outputs));

    tq_tensor *total = call->outputs[0], *mean = NULL, *squares = NULL;
    tq_status status = sum_squares(loops, x, axes, &mean, &squares, total);
    tq_tensor_release(mean);
    tq_tensor_release(squares);
    TQ_TRY(status);
    int64_t freedom = tq_count_folded(x, total) - tq_param_or(call->site, UNBIASED, true);
    tq_divide_by(loops, total, TQ_MAX(freedom, 0));
    tq_apply(loops, TQ_FORMULA_sqrt, total->dtype, total->data, total->data, NULL, total->count, 0);
    return tq_output_narrow(call, result.dtype);
}

const tq_op tq_op_std = {
    .name = "std",
    .summary = "The standard deviation. It divides by one less than the count, or with "
               "`unbiased=false` by the count, as NumPy does.",
    .params = {{"x", TQ_PARAM_TENSOR, false},
               {"axis", TQ_PARAM_INTS, true},
               {"unbiased", TQ_PARAM_BOOL, true},
               {"keepdim", TQ_PARAM_BOOL, true}},
    .outputs = 1,
    .infer = infer_std,
    .run = run_std,
};
