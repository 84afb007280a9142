/* The ops that keep a value's shape and elements: assign and cast. */
#include "kernels/elementwise.h"
#include "kernels/output.h"
#include "kernels/table.h"
#include "sched/parallel.h"

static tq_status infer_assign(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    (void)site;
    outputs[0] = inputs[0];
    return TQ_OK;
}

static tq_status run_assign(tq_call *call) {
    call->outputs[0] = tq_call_take(call, 0);
    return TQ_OK;
}

const tq_op tq_op_assign = {
    .name = "assign",
    .summary = "The value of `x`, which may be a whole item. Nothing is copied.",
    .params = {{"x", TQ_PARAM_TENSOR, false}},
    .outputs = 1,
    .items = true,
    .infer = infer_assign,
    .run = run_assign,
};

static tq_status infer_cast(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    outputs[0] = inputs[0];
    outputs[0].dtype = tq_cast_target(site);
    return TQ_OK;
}

__attribute__((noinline)) static void cast_in_shares(const tq_loops *loops, tq_dtype from,
                                                     const tq_tensor *x, tq_tensor *result) {
    tq_pass pass;
    tq_pass_start(&pass, loops);
    tq_term leaf = tq_pass_leaf(&pass, from, x->rank, x->shape, x->data);
    tq_pass_apply(&pass, (tq_kernel){loops->casts[from][result->dtype], result->dtype}, &leaf, 1);
    tq_pass_run(&pass, x->rank, x->shape, result->data);
}

static tq_status run_cast(tq_call *call) {
    const tq_tensor *x = call->inputs[0];
    tq_dtype from = x->dtype, to = tq_cast_target(call->site);
    if (from == to && x->kind == TQ_KIND_TENSOR)
        return run_assign(call);
    const tq_loops *loops;
    TQ_TRY(tq_loops_current(&loops));
    TQ_TRY(tq_output_over_input(call, to, x->rank, x->shape));
    if (tq_is_worth_sharing(x->count * (tq_dtypes[from].size + tq_dtypes[to].size)))
        cast_in_shares(loops, from, x, call->outputs[0]);
    else
        tq_cast(loops, from, x->data, to, call->outputs[0]->data, x->count);
    return TQ_OK;
}

const tq_op tq_op_cast = {
    .name = "cast",
    .summary = "The elements of `x` as `dtype`.",
    .params = {{"x", TQ_PARAM_TENSOR, false}, {"dtype", TQ_PARAM_DTYPE, false}},
    .outputs = 1,
    .elementwise = true,
    .infer = infer_cast,
    .run = run_cast,
};
