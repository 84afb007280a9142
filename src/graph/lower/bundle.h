/*
 * A bundle is a run of pure nodes whose work can be had more cheaply than by firing each: a chain
 * that is fused, or constants that were computed before. Its first node becomes a TQ_NODE_BUNDLE,
 * which leaves the frame just as all of them would have, and goes on behind the last. When that
 * cannot be done the nodes fire one by one, and so every error is raised by its own node.
 */
#pragma once

#include "graph/plan.h"
#include "kernels/cpu/fused.h"

typedef struct tq_bundle {
    uint32_t length;            /* in nodes */
    TQ_ARRAY(tq_operand) ended; /* slots whose values, from before the bundle, it uses up */
    TQ_ARRAY(tq_operand) set;   /* slots that it leaves a value in */

    /* Of constants: their values are kept in memos, from this one on and in the order of `set`. */
    uint32_t first_memo;
    struct tq_bundle *fused; /* a chain that starts at the same node */

    /* Of a chain, whose outputs are in the order of `set`. Constants may lie between its members.
     */
    tq_fusion *fusion;
    tq_routines routines;
    uint32_t remembered; /* bit i: input i is the memo of that number, and not an operand */
    tq_operand inputs[TQ_FUSED_INPUTS];
} tq_bundle;

void tq_bundle_free(tq_bundle *bundle);

/* ---- For the two passes that make them ---- */

/* The nodes that a jump lands on or a stage starts at, where no bundle may go on. Free it. */
bool *tq_find_entries(const tq_plan *plan);

/* Makes `node` the head of a bundle. */
void tq_bundle_attach(tq_plan *plan, tq_node *node, tq_bundle *bundle);

enum { TQ_SLOT_UNTOUCHED, TQ_SLOT_EMPTY, TQ_SLOT_VALUE };

/* Follows what some nodes do to the slots. It starts with `contents` zeroed. */
typedef struct tq_slot_trace {
    uint8_t *contents; /* by slot: one of the above, the last of which may have a tq_value added */
    TQ_ARRAY(tq_operand) touched;
} tq_slot_trace;

tq_status tq_trace_set(tq_slot_trace *trace, tq_operand slot, uint8_t contents);
/* The node's last uses empty their slots, and its outputs get `contents`. */
tq_status tq_trace_node(tq_slot_trace *trace, const tq_node *node, uint8_t contents);
/* Fills in `ended` and `set`. */
tq_status tq_trace_finish(const tq_slot_trace *trace, tq_bundle *bundle);
void tq_trace_clear(tq_slot_trace *trace);
