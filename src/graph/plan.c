/* Makes plans and keeps them, so that a program is lowered once however often it is stepped. */
#include "graph/plan.h"

#include "core/suggest.h"
#include "graph/lower/bundle.h"

#include <stdlib.h>
#include <string.h>

static void free_plan(tq_plan *plan) {
    TQ_EACH (node, plan->nodes) {
        free(node->operands);
        free(node->fields);
        tq_bundle_free(node->bundle);
    }
    for (size_t i = 0; plan->memos && i < plan->memo_count; i++)
        tq_tensor_release(plan->memos[i]);
    if (plan->feed_site)
        tq_site_free(plan->feed_site);
    if (plan->fetch_site)
        tq_site_free(plan->fetch_site);
    void *arrays[] = {plan->feeds.items,    plan->fetches.items,  plan->nodes.items,
                      plan->stages.items,   plan->cells.items,    plan->ports.items,
                      plan->stateful.items, plan->preludes.items, plan->constants.items,
                      plan->operand_of,     (void *)plan->memos};
    for (size_t i = 0; i < TQ_COUNT_OF(arrays); i++)
        free(arrays[i]);
    free(plan);
}

void tq_plans_forget(tq_program *program) {
    while (program->plans) {
        tq_plan *plan = program->plans;
        program->plans = plan->next;
        free_plan(plan);
    }
}

static bool names_match(const tq_program *program, const uint32_t *variables,
                        const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(program->variables.items[variables[i]].name, names[i]) != 0)
            return false;
    return true;
}

static bool fits(const tq_plan *plan, const tq_ports *ports, bool single_step) {
    return plan->single_step == single_step && plan->feeds.count == ports->feed_count &&
           plan->fetches.count == ports->fetch_count &&
           names_match(plan->program, plan->feeds.items, ports->feeds, ports->feed_count) &&
           names_match(plan->program, plan->fetches.items, ports->fetches, ports->fetch_count);
}

static tq_status find_port_variable(const tq_program *program, const char *name, bool fed,
                                    uint32_t *index) {
    if (tq_names_find(&program->variable_names, name, index) &&
        (!fed || program->variables.items[*index].storage == TQ_STORAGE_FED))
        return TQ_OK;
    tq_suggestion suggestion = {.typed = name};
    TQ_EACH (variable, program->variables)
        if (fed ? variable->storage == TQ_STORAGE_FED : variable->name[0] != '%')
            tq_suggest(&suggestion, variable->name);
    return tq_fail_unknown(TQ_NOT_FOUND, fed ? "feed" : "variable", &suggestion);
}

/* Effects in a loop may log without end; with this much spare room they retire a few dozen at a
 * time. */
enum { LOOP_LOG_ROOM = 128 };

/* A step's log needs room for the effects on its longest path: a word for each, and its inputs. */
static tq_status measure_log(tq_plan *plan) {
    uint32_t *needed = calloc(plan->nodes.count + 1, sizeof *needed);
    if (!needed)
        return tq_no_memory();
    size_t loop_start = SIZE_MAX;

    for (size_t i = plan->nodes.count; i-- > 0;) {
        const tq_node *node = &plan->nodes.items[i];
        needed[i] = needed[node->kind == TQ_NODE_MERGE ? node->target : i + 1];
        if (node->kind == TQ_NODE_ROUTE)
            needed[i] = TQ_MAX(needed[i], needed[node->target]);
        if (node->kind == TQ_NODE_REPEAT)
            loop_start = TQ_MIN(loop_start, node->target);
        if (node->kind == TQ_NODE_EFFECT || node->kind == TQ_NODE_PUT) {
            needed[i] += 1u + node->input_count;
            plan->logs_in_loop |= i >= loop_start;
        }
    }
    plan->log_room = needed[0] + (plan->logs_in_loop ? LOOP_LOG_ROOM : 0);
    free(needed);
    return TQ_OK;
}

static tq_status lower(tq_plan *plan, const tq_ports *ports) {
    uint32_t variable;
    for (size_t i = 0; i < ports->feed_count; i++) {
        TQ_TRY(find_port_variable(plan->program, ports->feeds[i], true, &variable));
        TQ_EACH (earlier, plan->feeds)
            if (*earlier == variable)
                return tq_fail(TQ_INVALID, "'%s' is fed twice", ports->feeds[i]);
        TQ_TRY(TQ_PUSH(plan->feeds, variable));
    }
    for (size_t i = 0; i < ports->fetch_count; i++) {
        TQ_TRY(find_port_variable(plan->program, ports->fetches[i], false, &variable));
        TQ_TRY(TQ_PUSH(plan->fetches, variable));
    }
    TQ_TRY(tq_plan_emit_nodes(plan));
    TQ_TRY(tq_plan_assign_slots(plan));
    TQ_TRY(measure_log(plan));
    TQ_TRY(tq_plan_cut_stages(plan));
    TQ_TRY(tq_plan_find_constants(plan));
    return tq_plan_fuse(plan);
}

/*
 * While a program runs its list of plans only grows, at the head, so it needs no lock that a fork
 * could catch. Two threads may lower the same plan, and then both are kept.
 */
tq_status tq_plan_for(tq_program *program, const tq_ports *ports, bool single_step,
                      const tq_plan **found) {
    for (*found = program->plans; *found; *found = (*found)->next)
        if (fits(*found, ports, single_step))
            return TQ_OK;
    tq_plan *plan = malloc(sizeof *plan);
    if (!plan)
        return tq_no_memory();
    *plan = (tq_plan){.next = program->plans, .program = program, .single_step = single_step};
    tq_status status = lower(plan, ports);
    if (status != TQ_OK) {
        free_plan(plan);
        return status;
    }
    while (!atomic_compare_exchange_weak(&program->plans, &plan->next, plan)) {
    }
    *found = plan;
    return TQ_OK;
}
