#include "kernels/table.h"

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
