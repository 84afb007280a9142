/* Fires the one op of a .tq program over and over, as its steps would. sweep.py loads this. */
#include "graph/program.h"

#pragma GCC visibility push(default)
tq_status sweep_fire(const tq_pipeline *pipeline, tq_scope *values, size_t times);
#pragma GCC visibility pop

static tq_status fire_once(const tq_site *site, tq_tensor **inputs, uint64_t step) {
    tq_tensor *outputs[2] = {0};
    tq_call call = {.site = site, .inputs = inputs, .outputs = outputs, .random_key = step};
    tq_status status = site->op->run(&call);
    tq_tensor_release(outputs[0]);
    tq_tensor_release(outputs[1]);
    return status;
}

tq_status sweep_fire(const tq_pipeline *pipeline, tq_scope *values, size_t times) {
    const tq_site *site = pipeline->programs.items[0]->statements.items[0].site;
    tq_tensor *inputs[TQ_MAX_OPERANDS];
    for (size_t i = 0; i < site->input_count; i++) {
        TQ_TRY(tq_scope_get(values, site->inputs[i]->as.text, &inputs[i]));
        tq_drop(inputs[i]); /* the scope keeps it */
    }
    for (size_t step = 0; step < times; step++)
        TQ_TRY(fire_once(site, inputs, step));
    return TQ_OK;
}
