/*
 * Bundles chains: neighbouring elementwise nodes that pass values to one another, and a reduction
 * of one of those values if it comes next. Constants that lie between them become inputs.
 */
#include "graph/lower/bundle.h"

#include <stdlib.h>

typedef struct fuser {
    tq_plan *plan;
    bool *entries;
    tq_slot_trace trace;
    /* The chain so far. */
    tq_fusion fusion;
    tq_bundle bundle;
    uint32_t ends[TQ_FUSED_OPS]; /* by member: the node after it */
} fuser;

static bool is_member(tq_value value) {
    return value >= TQ_FUSED_INPUTS;
}

static tq_value add_input(fuser *chain, tq_operand source, bool is_memo) {
    for (tq_value i = 0; i < chain->fusion.input_count; i++)
        if (chain->bundle.inputs[i] == source && (chain->bundle.remembered >> i & 1) == is_memo)
            return i;
    chain->bundle.remembered |= (uint32_t)is_memo << chain->fusion.input_count;
    chain->bundle.inputs[chain->fusion.input_count] = source;
    return chain->fusion.input_count++;
}

static uint8_t contents_of(const fuser *chain, tq_operand operand) {
    return operand < 0 ? TQ_SLOT_UNTOUCHED : chain->trace.contents[operand];
}

static bool may_join(const fuser *chain, const tq_node *node) {
    if (!tq_node_is_pure(node) || chain->fusion.member_count == TQ_FUSED_OPS ||
        chain->fusion.input_count + node->input_count > TQ_FUSED_INPUTS)
        return false;
    return node->site->op->elementwise ||
           (node->site->op->reduces &&
            contents_of(chain, node->first_input) >= TQ_SLOT_VALUE + TQ_FUSED_INPUTS);
}

static tq_status add_member(fuser *chain, uint32_t at) {
    const tq_node *node = &chain->plan->nodes.items[at];
    uint8_t number = chain->fusion.member_count++;
    tq_fused_op *member = &chain->fusion.members[number];
    member->site = node->site;
    for (size_t i = 0; i < node->input_count; i++) {
        uint8_t contents = contents_of(chain, node->operands[i]);
        member->operands[i] = contents == TQ_SLOT_UNTOUCHED
                                  ? add_input(chain, node->operands[i], false)
                                  : contents - TQ_SLOT_VALUE;
    }
    chain->ends[number] = at + 1;
    return tq_trace_node(&chain->trace, node, TQ_SLOT_VALUE + TQ_FUSED_INPUTS + number);
}

static tq_status add_constants(fuser *chain, const tq_bundle *constants) {
    TQ_EACH (slot, constants->ended)
        TQ_TRY(tq_trace_set(&chain->trace, *slot, TQ_SLOT_EMPTY));
    for (uint32_t i = 0; i < constants->set.count; i++) {
        tq_value input = add_input(chain, (tq_operand)(constants->first_memo + i), true);
        TQ_TRY(tq_trace_set(&chain->trace, constants->set.items[i], TQ_SLOT_VALUE + input));
    }
    return TQ_OK;
}

/* Follows the nodes from `first` for as long as they may be one chain, but not to `limit`. */
static tq_status follow(fuser *chain, uint32_t first, uint32_t limit) {
    tq_trace_clear(&chain->trace);
    chain->fusion.input_count = chain->fusion.member_count = 0;
    chain->bundle.remembered = 0;
    for (uint32_t at = first; at < limit && (at == first || !chain->entries[at]);) {
        const tq_node *node = &chain->plan->nodes.items[at];
        if (at > first && node->bundle) {
            if (chain->fusion.input_count + node->bundle->set.count > TQ_FUSED_INPUTS)
                break;
            TQ_TRY(add_constants(chain, node->bundle));
            at += node->bundle->length;
            continue;
        }
        if (!may_join(chain, node))
            break;
        TQ_TRY(add_member(chain, at++));
        if (node->site->op->reduces)
            break;
    }
    return TQ_OK;
}

/* The members before the first place that no value crosses. Those after it may differ in shape. */
static size_t count_connected(const tq_fusion *fusion) {
    size_t connected = fusion->member_count, earliest = SIZE_MAX;
    for (size_t number = connected; number-- > 1;) {
        const tq_fused_op *member = &fusion->members[number];
        for (size_t i = 0; i < member->site->input_count; i++)
            if (is_member(member->operands[i]))
                earliest = TQ_MIN(earliest, (size_t)member->operands[i] - TQ_FUSED_INPUTS);
        connected = earliest >= number ? number : connected;
    }
    return connected;
}

static tq_status add_bundle(fuser *chain, uint32_t first, uint32_t end) {
    tq_bundle *bundle = malloc(sizeof *bundle);
    if (!bundle)
        return tq_no_memory();
    *bundle = chain->bundle;
    bundle->length = end - first;
    tq_bundle_attach(chain->plan, &chain->plan->nodes.items[first], bundle);
    tq_fusion *fusion = bundle->fusion = malloc(sizeof *fusion);
    if (!fusion)
        return tq_no_memory();
    *fusion = chain->fusion;
    TQ_TRY(tq_trace_finish(&chain->trace, bundle));
    TQ_EACH (slot, bundle->set)
        fusion->outputs[fusion->output_count++] = chain->trace.contents[*slot] - TQ_SLOT_VALUE;
    for (size_t i = 0; i < fusion->input_count; i++)
        if (!(bundle->remembered >> i & 1) &&
            contents_of(chain, bundle->inputs[i]) != TQ_SLOT_UNTOUCHED)
            fusion->movable |= 1u << i;
    return TQ_OK;
}

static tq_status add_bundles(fuser *chain) {
    uint32_t count = (uint32_t)chain->plan->nodes.count, constants_end = 0;
    for (uint32_t first = 0, end; first < count; first = end) {
        const tq_bundle *constants = chain->plan->nodes.items[first].bundle;
        constants_end = constants ? first + constants->length : constants_end;
        /* A chain that starts among constants stays among them. */
        TQ_TRY(follow(chain, first, first < constants_end ? constants_end : count));
        size_t members = count_connected(&chain->fusion);
        end = members > 1 ? chain->ends[members - 1] : first + 1;
        if (members > 1) {
            TQ_TRY(follow(chain, first, end));
            TQ_TRY(add_bundle(chain, first, end));
        }
    }
    return TQ_OK;
}

tq_status tq_plan_fuse(tq_plan *plan) {
    fuser chain = {.plan = plan,
                   .entries = tq_find_entries(plan),
                   .trace.contents = calloc(plan->slot_count + 1, sizeof(uint8_t))};
    tq_status status = chain.entries && chain.trace.contents ? add_bundles(&chain) : tq_no_memory();
    free(chain.entries);
    free(chain.trace.contents);
    free(chain.trace.touched.items);
    return status;
}
