/* What a program does before its first step: find its variables, and make its queues. */
#include "graph/run/run.h"
#include "kernels/random.h"

#include <stdlib.h>

static tq_status fail_in_statement(tq_status status, const tq_flow *flow,
                                   const tq_statement *statement) {
    return tq_fail_in_node(status, flow,
                           &(tq_node){.site = statement->site, .statement = statement});
}

/* `values` is by variable. */
static tq_status evaluate(const tq_statement *statement, uint64_t random_key, tq_tensor **values) {
    const tq_site *site = statement->site;
    tq_tensor *inputs[TQ_MAX_OPERANDS], *outputs[TQ_MAX_OPERANDS] = {0};
    for (size_t i = 0; i < site->input_count; i++) {
        uint32_t variable = statement->operands[i];
        inputs[i] = variable == TQ_NO_VARIABLE ? site->inputs[i]->as.tensor : values[variable];
        if (!inputs[i] || (inputs[i]->kind == TQ_KIND_RECORD && !site->op->items))
            return tq_fail(TQ_NOT_FOUND, "'%s' holds no tensor", site->inputs[i]->as.text);
    }
    tq_call call = {.site = site, .inputs = inputs, .outputs = outputs, .random_key = random_key};
    tq_status status = site->op->run(&call);
    for (size_t i = 0; i < site->output_count; i++) {
        tq_tensor **value = &values[statement->operands[site->input_count + i]];
        tq_tensor_release(*value);
        *value = outputs[i];
    }
    return status;
}

/* Gives first values to the variables that the scope lacks. */
static tq_status initialise(tq_flow *flow, tq_tensor **values) {
    const tq_plan *plan = flow->plan;
    const tq_variable *variables = plan->program->variables.items;
    const tq_statement *statements = plan->program->statements.items;
    for (size_t i = 0; i < plan->cells.count; i++)
        values[plan->cells.items[i].variable - variables] =
            tq_tensor_retain(flow->variables[i].committed);
    TQ_EACH (index, plan->preludes) {
        const tq_statement *init = &statements[*index];
        if (init->kind != TQ_STATEMENT_INIT || values[init->variable])
            continue;
        for (uint32_t at = *index + 1; at < init->partner; at++) {
            /* Steps count up from 0, so they never draw these keys. */
            tq_status status = evaluate(&statements[at],
                                        tq_random_bits(flow->random_key, UINT64_MAX - at), values);
            if (status != TQ_OK)
                return fail_in_statement(status, flow, &statements[at]);
        }
    }
    for (size_t i = 0; i < plan->cells.count; i++) {
        tq_variable_state *state = &flow->variables[i];
        if (!state->committed && (state->committed = tq_tensor_retain(
                                      values[plan->cells.items[i].variable - variables])))
            tq_scope_initialise(flow->run->scope, state->claim, &state->committed);
    }
    return TQ_OK;
}

static tq_status initialise_in_scratch(tq_flow *flow) {
    size_t count = flow->plan->program->variables.count;
    tq_tensor **values = calloc(count, sizeof *values);
    if (!values)
        return tq_no_memory();
    tq_status status = initialise(flow, values);
    for (size_t i = 0; i < count; i++)
        tq_tensor_release(values[i]);
    free(values);
    return status;
}

tq_status tq_flow_claim_variables(tq_flow *flow) {
    const tq_plan *plan = flow->plan;
    if (plan->seed)
        flow->random_key = tq_random_bits(tq_seed_of(plan->seed), UINT64_MAX);
    else if (plan->is_random)
        flow->random_key = tq_scope_next_random_key(flow->run->scope);
    bool lacks_values = false;
    for (; flow->claimed_count < plan->cells.count; flow->claimed_count++) {
        const tq_variable *variable = plan->cells.items[flow->claimed_count].variable;
        tq_variable_state *state = &flow->variables[flow->claimed_count];
        tq_status status = tq_scope_claim(flow->run->scope, variable->name, variable->is_written,
                                          &state->claim, &state->committed);
        if (status != TQ_OK)
            return tq_fail_at(status, plan->program, variable->position);
        lacks_values |= !state->committed && variable->has_init;
    }
    if (lacks_values)
        TQ_TRY(initialise_in_scratch(flow));
    for (size_t i = 0; i < plan->cells.count; i++) {
        tq_operand operand = plan->cells.items[i].operand;
        if (operand < 0)
            flow->constants[~operand] = flow->variables[i].committed;
        else
            flow->variables[i].ahead = tq_tensor_retain(flow->variables[i].committed);
    }
    return TQ_OK;
}

tq_status tq_flow_make_queues(tq_flow *flow) {
    TQ_EACH (index, flow->plan->preludes) {
        const tq_statement *statement = &flow->plan->program->statements.items[*index];
        if (statement->kind != TQ_STATEMENT_OP)
            continue;
        const tq_arg *names = statement->site->params[TQ_MAKE_QUEUES_NAMES];
        const tq_arg *capacity = statement->site->params[TQ_MAKE_QUEUES_CAPACITY];
        for (size_t i = 0; i < names->as.list.count; i++) {
            tq_status status =
                tq_scope_make_queue(flow->run->scope, names->as.list.items[i].as.text,
                                    capacity ? (size_t)capacity->as.integer : 1);
            if (status != TQ_OK)
                return fail_in_statement(status, flow, statement);
        }
    }
    return TQ_OK;
}
