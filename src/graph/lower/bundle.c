#include "graph/lower/bundle.h"

#include <stdlib.h>

void tq_bundle_free(tq_bundle *bundle) {
    for (tq_bundle *next; bundle; bundle = next) {
        next = bundle->fused;
        tq_routines_free(&bundle->routines);
        free(bundle->fusion);
        free(bundle->ended.items);
        free(bundle->set.items);
        free(bundle);
    }
}

bool *tq_find_entries(const tq_plan *plan) {
    bool *entries = calloc(plan->nodes.count + 1, sizeof *entries);
    if (!entries)
        return NULL;
    TQ_EACH (node, plan->nodes)
        if (tq_node_jumps(node))
            entries[node->target] = true;
    TQ_EACH (stage, plan->stages)
        entries[stage->first] = true;
    entries[plan->nodes.count] = true;
    return entries;
}

void tq_bundle_attach(tq_plan *plan, tq_node *node, tq_bundle *bundle) {
    *(node->bundle ? &node->bundle->fused : &node->bundle) = bundle;
    node->kind = TQ_NODE_BUNDLE;
    if (node > plan->nodes.items)
        node[-1].relays = false;
}

tq_status tq_trace_set(tq_slot_trace *trace, tq_operand slot, uint8_t contents) {
    if (trace->contents[slot] == TQ_SLOT_UNTOUCHED)
        TQ_TRY(TQ_PUSH(trace->touched, slot));
    trace->contents[slot] = contents;
    return TQ_OK;
}

tq_status tq_trace_node(tq_slot_trace *trace, const tq_node *node, uint8_t contents) {
    for (size_t i = 0; i < node->input_count; i++)
        if (node->movable >> i & 1)
            TQ_TRY(tq_trace_set(trace, node->operands[i], TQ_SLOT_EMPTY));
    for (size_t i = 0; i < node->output_count; i++)
        TQ_TRY(tq_trace_set(trace, node->operands[node->input_count + i], contents));
    return TQ_OK;
}

tq_status tq_trace_finish(const tq_slot_trace *trace, tq_bundle *bundle) {
    TQ_EACH (slot, trace->touched)
        TQ_TRY(trace->contents[*slot] == TQ_SLOT_EMPTY ? TQ_PUSH(bundle->ended, *slot)
                                                       : TQ_PUSH(bundle->set, *slot));
    return TQ_OK;
}

void tq_trace_clear(tq_slot_trace *trace) {
    while (trace->touched.count > 0)
        trace->contents[trace->touched.items[--trace->touched.count]] = TQ_SLOT_UNTOUCHED;
}
