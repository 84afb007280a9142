/*
 * Bundles the nodes that give the same values at every step. They stay where they are, and the
 * first step to reach them computes them: so a branch that is never taken costs and raises nothing.
 */
#include "graph/lower/bundle.h"

#include <stdlib.h>

#define ALWAYS UINT32_MAX

typedef struct finder {
    tq_plan *plan;
    bool *entries;
    uint8_t *writers; /* by variable: 0, 1, or 2 for several */
    /* By variable: the stretch between two jump targets within which it is constant, or ALWAYS. */
    uint32_t *constant_in;
    uint32_t stretch;
    tq_slot_trace trace;
} finder;

static const uint32_t *results_of(const tq_node *node) {
    return node->statement->operands + node->input_count;
}

static bool writes_variables(const tq_node *node) {
    return node->site && node->statement;
}

static void count_writers(finder *find) {
    TQ_EACH (node, find->plan->nodes)
        for (size_t i = 0; writes_variables(node) && i < node->output_count; i++)
            find->writers[results_of(node)[i]] += find->writers[results_of(node)[i]] < 2;
}

static bool is_constant(const finder *find, const tq_node *node) {
    if (!tq_node_is_pure(node) || node->site->op->random)
        return false;
    for (size_t i = 0; i < node->input_count; i++) {
        uint32_t variable = node->statement->operands[i];
        if (variable == TQ_NO_VARIABLE)
            continue;
        /* A var that no step writes holds for a run, but the memos of single steps outlast that. */
        if (node->operands[i] < 0 ? find->plan->single_step
                                  : find->constant_in[variable] < find->stretch)
            return false;
    }
    return true;
}

static void note_results(finder *find, const tq_node *node, bool are_constant) {
    for (size_t i = 0; writes_variables(node) && i < node->output_count; i++) {
        uint32_t variable = results_of(node)[i];
        if (!are_constant ||
            find->plan->program->variables.items[variable].storage != TQ_STORAGE_STEP)
            find->constant_in[variable] = 0;
        else
            find->constant_in[variable] = find->writers[variable] == 1 ? ALWAYS : find->stretch;
    }
}

static tq_status add_bundle(finder *find, uint32_t first, uint32_t end) {
    tq_plan *plan = find->plan;
    tq_bundle *bundle = calloc(1, sizeof *bundle);
    if (!bundle)
        return tq_no_memory();
    bundle->length = end - first;
    bundle->first_memo = plan->memo_count;
    tq_bundle_attach(plan, &plan->nodes.items[first], bundle);
    for (uint32_t i = first; i < end; i++)
        TQ_TRY(tq_trace_node(&find->trace, &plan->nodes.items[i], TQ_SLOT_VALUE));
    TQ_TRY(tq_trace_finish(&find->trace, bundle));
    tq_trace_clear(&find->trace);
    plan->memo_count += (uint32_t)bundle->set.count;
    return TQ_OK;
}

static tq_status add_bundles(finder *find) {
    tq_plan *plan = find->plan;
    count_writers(find);
    uint32_t first = 0; /* of the constant nodes just before the one at hand */
    for (uint32_t i = 0; i <= plan->nodes.count; i++) {
        find->stretch += find->entries[i];
        bool is_node = i < plan->nodes.count;
        bool constant = is_node && is_constant(find, &plan->nodes.items[i]);
        if (is_node)
            note_results(find, &plan->nodes.items[i], constant);
        if (constant && !find->entries[i])
            continue;
        if (first < i)
            TQ_TRY(add_bundle(find, first, i));
        first = constant ? i : i + 1;
    }
    if (plan->single_step && !(plan->memos = calloc(plan->memo_count + 1, sizeof *plan->memos)))
        return tq_no_memory();
    return TQ_OK;
}

tq_status tq_plan_find_constants(tq_plan *plan) {
    size_t variables = plan->program->variables.count + 1;
    finder find = {.plan = plan,
                   .entries = tq_find_entries(plan),
                   .writers = calloc(variables, sizeof(uint8_t)),
                   .constant_in = calloc(variables, sizeof(uint32_t)),
                   .stretch = 1,
                   .trace.contents = calloc(plan->slot_count + 1, sizeof(uint8_t))};
    tq_status status = find.entries && find.writers && find.constant_in && find.trace.contents
                           ? add_bundles(&find)
                           : tq_no_memory();
    free(find.entries);
    free(find.writers);
    free(find.constant_in);
    free(find.trace.contents);
    free(find.trace.touched.items);
    return status;
}
