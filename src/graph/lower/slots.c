/*
 * The second pass: variables get slots in the frame, and each input learns whether it is the last
 * use of its value. A last use moves the reference, which lets the op write in place.
 */
#include "graph/plan.h"

#include <stdlib.h>

#define NONE UINT32_MAX

/* Liveness is followed through branches for as many slots as a word has bits. */
enum { TRACKED_SLOTS = 64 };

/* The nodes between which a variable may hold a value that someone wants. */
typedef struct lifetime {
    uint32_t first, last;
    bool is_whole; /* the run sets or reads it outside the nodes, so it shares its slot with none */
    bool has_slot;
} lifetime;

typedef struct allocator {
    tq_plan *plan;
    lifetime *lifetimes;  /* by variable */
    uint32_t *loop_end;   /* by node: the REPEAT of the outermost loop around it */
    uint32_t *loop_start; /* by node: where the innermost loop around it starts */
    uint64_t *live;       /* by node: the tracked slots that it or a later node reads */
    TQ_ARRAY(tq_operand) spare;
} allocator;

static size_t operand_count(const tq_node *node) {
    return (size_t)node->input_count + node->output_count;
}

static void find_loops(allocator *slots) {
    const tq_node *nodes = slots->plan->nodes.items;
    uint32_t open[TQ_MAX_NESTING], depth = 0;
    for (uint32_t i = (uint32_t)slots->plan->nodes.count; i-- > 0;) {
        while (depth > 0 && nodes[open[depth - 1]].target > i)
            depth--;
        if (nodes[i].kind == TQ_NODE_REPEAT)
            open[depth++] = i;
        slots->loop_end[i] = depth ? open[0] : i;
        slots->loop_start[i] = depth ? nodes[open[depth - 1]].target : 0;
    }
}

static void find_lifetimes(allocator *slots) {
    const tq_plan *plan = slots->plan;
    for (size_t i = 0; i < plan->program->variables.count; i++) {
        tq_storage storage = plan->program->variables.items[i].storage;
        slots->lifetimes[i] = (lifetime){.first = NONE, .is_whole = storage != TQ_STORAGE_STEP};
    }
    TQ_EACH (fetched, plan->fetches)
        slots->lifetimes[*fetched].is_whole = true;
    for (uint32_t i = 0; i < plan->nodes.count; i++) {
        const tq_node *node = &plan->nodes.items[i];
        for (size_t k = 0; k < operand_count(node); k++) {
            if (node->operands[k] < 0)
                continue;
            lifetime *life = &slots->lifetimes[node->operands[k]];
            life->first = TQ_MIN(life->first, i);
            /* A value from before a loop is wanted again on its next turn. */
            uint32_t last = life->first < slots->loop_start[i] ? slots->loop_end[i] : i;
            life->last = TQ_MAX(life->last, last);
        }
    }
}

static bool sets(const tq_node *node, tq_operand variable) {
    for (size_t k = node->input_count; k < operand_count(node); k++)
        if (node->operands[k] == variable)
            return true;
    return false;
}

/* Without following any branch: the node replaces the value, or no later node names it. */
static bool is_plainly_last(const allocator *slots, uint32_t at, tq_operand variable) {
    const lifetime *life = &slots->lifetimes[variable];
    return sets(&slots->plan->nodes.items[at], variable) || (!life->is_whole && life->last == at);
}

static tq_status give_up_slot(allocator *slots, uint32_t at, tq_operand variable) {
    lifetime *life = &slots->lifetimes[variable];
    if (life->is_whole || life->last != at || !life->has_slot)
        return TQ_OK;
    life->has_slot = false;
    return TQ_PUSH(slots->spare, slots->plan->operand_of[variable]);
}

static tq_status share_slots(allocator *slots) {
    tq_plan *plan = slots->plan;
    for (uint32_t i = 0; i < plan->nodes.count; i++) {
        tq_node *node = &plan->nodes.items[i];
        for (size_t k = 0; k < node->input_count; k++) {
            if (node->operands[k] < 0)
                continue;
            node->movable |= (uint64_t)is_plainly_last(slots, i, node->operands[k]) << k;
            if (!sets(node, node->operands[k]))
                TQ_TRY(give_up_slot(slots, i, node->operands[k]));
        }
        for (size_t k = node->input_count; k < operand_count(node); k++) {
            lifetime *life = &slots->lifetimes[node->operands[k]];
            if (life->is_whole || life->first != i)
                continue;
            life->has_slot = true;
            plan->operand_of[node->operands[k]] = slots->spare.count
                                                      ? slots->spare.items[--slots->spare.count]
                                                      : (tq_operand)plan->slot_count++;
        }
        for (size_t k = node->input_count; k < operand_count(node); k++)
            TQ_TRY(give_up_slot(slots, i, node->operands[k]));
    }
    return TQ_OK;
}

static void rewrite_operands(allocator *slots) {
    tq_plan *plan = slots->plan;
    for (size_t i = 0; i < plan->program->variables.count; i++)
        if (slots->lifetimes[i].is_whole && plan->operand_of[i] >= 0)
            plan->operand_of[i] = (tq_operand)plan->slot_count++;
    TQ_EACH (node, plan->nodes) {
        for (size_t k = 0; k < operand_count(node); k++)
            if (node->operands[k] >= 0)
                node->operands[k] = plan->operand_of[node->operands[k]];
        node->first_input = node->input_count ? node->operands[0] : 0;
        node->first_output = node->output_count ? node->operands[node->input_count] : 0;
    }
    TQ_EACH (cell, plan->cells)
        cell->operand = plan->operand_of[cell->variable - plan->program->variables.items];
}

static uint64_t bit_of(tq_operand slot) {
    return slot >= 0 && slot < TRACKED_SLOTS ? (uint64_t)1 << slot : 0;
}

/* The tracked slots whose present values are wanted after the node. */
static uint64_t wanted_after(const allocator *slots, size_t at) {
    const tq_node *node = &slots->plan->nodes.items[at];
    uint64_t wanted = tq_node_jumps(node) ? slots->live[node->target] : 0;
    if (node->kind != TQ_NODE_MERGE && node->kind != TQ_NODE_REPEAT)
        wanted |= slots->live[at + 1];
    for (size_t k = node->input_count; k < operand_count(node); k++)
        wanted &= ~bit_of(node->operands[k]);
    return wanted;
}

static void find_live_slots(allocator *slots) {
    const tq_plan *plan = slots->plan;
    TQ_EACH (cell, plan->cells)
        slots->live[plan->nodes.count] |= bit_of(cell->operand);
    TQ_EACH (fetched, plan->fetches)
        slots->live[plan->nodes.count] |= bit_of(plan->operand_of[*fetched]);
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = plan->nodes.count; i-- > 0;) {
            uint64_t live = wanted_after(slots, i);
            for (size_t k = 0; k < plan->nodes.items[i].input_count; k++)
                live |= bit_of(plan->nodes.items[i].operands[k]);
            changed |= live != slots->live[i];
            slots->live[i] = live;
        }
    }
}

/* An op that takes or overwrites one input must not find another changed by it. */
static bool may_move(const tq_node *node, size_t index) {
    bool elementwise = node->site && node->site->op->elementwise;
    for (size_t k = elementwise ? index + 1 : 0; k < node->input_count; k++)
        if (k != index && node->operands[k] == node->operands[index])
            return false;
    return true;
}

static void mark_last_uses(allocator *slots) {
    for (size_t i = 0; i < slots->plan->nodes.count; i++) {
        tq_node *node = &slots->plan->nodes.items[i];
        uint64_t unwanted = ~wanted_after(slots, i);
        for (size_t k = 0; k < node->input_count; k++) {
            if (bit_of(node->operands[k]) & unwanted)
                node->movable |= (uint64_t)1 << k;
            if (!may_move(node, k))
                node->movable &= ~((uint64_t)1 << k);
        }
    }
}

static void find_maps(tq_plan *plan) {
    TQ_EACH (node, plan->nodes) {
        if (node->kind != TQ_NODE_CALL || node->input_count != 1 || node->output_count != 1 ||
            !node->movable || node->site->op->open || node->site->op->random)
            continue;
        node->kind = TQ_NODE_MAP;
        if (node > plan->nodes.items && node[-1].kind == TQ_NODE_MAP)
            node[-1].relays = node[-1].first_output == node->first_input;
    }
}

static tq_status assign(allocator *slots) {
    find_loops(slots);
    find_lifetimes(slots);
    TQ_TRY(share_slots(slots));
    rewrite_operands(slots);
    find_live_slots(slots);
    mark_last_uses(slots);
    find_maps(slots->plan);
    return TQ_OK;
}

tq_status tq_plan_assign_slots(tq_plan *plan) {
    size_t nodes = plan->nodes.count + 1;
    allocator slots = {.plan = plan,
                       .lifetimes = calloc(plan->program->variables.count + 1, sizeof(lifetime)),
                       .loop_end = calloc(nodes, sizeof(uint32_t)),
                       .loop_start = calloc(nodes, sizeof(uint32_t)),
                       .live = calloc(nodes, sizeof(uint64_t))};
    tq_status status = slots.lifetimes && slots.loop_end && slots.loop_start && slots.live
                           ? assign(&slots)
                           : tq_no_memory();
    free(slots.lifetimes);
    free(slots.loop_end);
    free(slots.loop_start);
    free(slots.live);
    free(slots.spare.items);
    return status;
}
