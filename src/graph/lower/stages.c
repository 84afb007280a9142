/*
 * The third pass: the nodes are cut into stages. Pure ops next to each other share one, which all
 * workers may run at once on different steps. Whatever has state or may wait gets its own, so that
 * it overlaps with the rest.
 */
#include "graph/plan.h"

#include <stdlib.h>

/* A loop, a variable's span, and all the takes from one queue must each lie within one stage. */
static tq_status find_ties(const tq_plan *plan, uint32_t *tied_until) {
    uint32_t *first_seen = calloc(plan->cells.count + plan->ports.count + 1, sizeof *first_seen);
    if (!first_seen)
        return tq_no_memory();
    for (uint32_t i = 0; i < plan->nodes.count; i++) {
        const tq_node *node = &plan->nodes.items[i];
        tied_until[i] = i;
        if (node->kind == TQ_NODE_REPEAT) {
            tied_until[node->target] = i;
        } else if (node->kind == TQ_NODE_LOAD || node->kind == TQ_NODE_STORE ||
                   node->kind == TQ_NODE_TAKE) {
            /* Counting from 1, so that 0 is "not yet". */
            uint32_t *first =
                &first_seen[node->target + (node->kind == TQ_NODE_TAKE ? plan->cells.count : 0)];
            *first = *first ? *first : i + 1;
            tied_until[*first - 1] = i;
        }
    }
    free(first_seen);
    return TQ_OK;
}

static bool is_call(const tq_node *node) {
    return node->site && node->site->output_count > 0 && node->kind != TQ_NODE_TAKE;
}

/* How many steps may be inside the node at once; 0 for any number. */
static unsigned lanes_of(const tq_node *node) {
    if (node->kind == TQ_NODE_LOAD || node->kind == TQ_NODE_TAKE)
        return 1;
    if (!is_call(node) || node->site->op->role == TQ_ROLE_PURE)
        return 0;
    return node->site->op->role == TQ_ROLE_SOURCE ? 1 : TQ_MAX(node->site->workers, 1);
}

/* The shortest stage that can start at `first`. `computes` tells it from mere routing and logging.
 */
static tq_stage unit_at(const tq_plan *plan, const uint32_t *tied_until, uint32_t first,
                        bool *computes) {
    tq_stage unit = {.first = first, .end = first + 1};
    *computes = false;
    for (uint32_t i = first; i < unit.end; i++) {
        const tq_node *node = &plan->nodes.items[i];
        unsigned lanes = lanes_of(node);

        unit.end = TQ_MAX(unit.end, tied_until[i] + 1);
        if (lanes && (!unit.lanes || lanes < unit.lanes))
            unit.lanes = lanes;
        unit.blocking |= node->kind == TQ_NODE_BLOCKING;
        *computes |= is_call(node) || lanes || node->kind == TQ_NODE_REPEAT;
    }
    return unit;
}

static tq_status add_stage(tq_plan *plan, tq_stage stage) {
    stage.may_follow = !stage.blocking && stage.lanes <= 1;
    for (uint32_t i = stage.first; i < stage.end; i++) {
        tq_node_kind kind = plan->nodes.items[i].kind;
        if (kind == TQ_NODE_SOURCE || kind == TQ_NODE_TAKE || kind == TQ_NODE_REPEAT ||
            (plan->logs_in_loop && (kind == TQ_NODE_EFFECT || kind == TQ_NODE_PUT)))
            stage.may_follow = false;
    }
    return TQ_PUSH(plan->stages, stage);
}

static tq_status cut(tq_plan *plan, uint32_t *tied_until) {
    TQ_TRY(find_ties(plan, tied_until));
    tq_stage stage = {.lanes = 1};
    bool stage_computes = false, computes;
    while (stage.end < plan->nodes.count) {
        tq_stage unit = unit_at(plan, tied_until, stage.end, &computes);
        if (stage_computes && computes && (stage.lanes || unit.lanes)) {
            TQ_TRY(add_stage(plan, stage));
            stage = unit;
        } else if (computes) {
            stage = (tq_stage){stage.first, .lanes = unit.lanes, .blocking = unit.blocking};
        }
        stage.end = unit.end;
        stage_computes |= computes;
    }
    return add_stage(plan, stage);
}

tq_status tq_plan_cut_stages(tq_plan *plan) {
    /* One step has nothing to overlap with. */
    if (plan->single_step)
        return TQ_PUSH(plan->stages, (tq_stage){.end = (uint32_t)plan->nodes.count, .lanes = 1});
    uint32_t *tied_until = calloc(plan->nodes.count + 1, sizeof *tied_until);
    tq_status status = tied_until ? cut(plan, tied_until) : tq_no_memory();
    free(tied_until);
    return status;
}
