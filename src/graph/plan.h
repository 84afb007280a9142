/*
 * A plan is a program lowered for running: a list of nodes, cut into stages that become actors.
 *
 * Each step under way has a frame, whose slots are the edges: a node reads tokens from slots and
 * leaves its results in others. A route node sends the step on to one branch, and a merge node
 * brings it to where the branches meet. Frames pass the actors in step order, and an actor fires
 * only for the steps routed into it, so order holds across a switch with nothing to sort.
 */
#pragma once

#include "graph/program.h"

typedef enum tq_node_kind {
    TQ_NODE_CALL,     /* a pure op or a user function */
    TQ_NODE_MAP,      /* the commonest call: it uses up one value and makes one, with no state */
    TQ_NODE_BUNDLE,   /* a pure call that may stand in for those after it: see lower/bundle.h */
    TQ_NODE_SOURCE,   /* a call that is an input */
    TQ_NODE_BLOCKING, /* a call of either kind, to a user function that may wait */
    TQ_NODE_TAKE,     /* dequeue */
    TQ_NODE_EFFECT,   /* logs its inputs, for the op to run when the step retires */
    TQ_NODE_PUT,      /* likewise, for enqueue */
    TQ_NODE_ROUTE,    /* on to the next node if its input is true, else to `target` */
    TQ_NODE_MERGE,    /* the end of a branch: on to `target` */
    TQ_NODE_REPEAT,   /* the end of a loop's body: back to `target` */
    TQ_NODE_LOAD,     /* a persistent variable arrives from the step before */
    TQ_NODE_STORE,    /* and leaves for the step after */
    TQ_NODE_FED,      /* checks a fed value against its declared type */
} tq_node_kind;

/* A slot of the frame; if negative, ~operand indexes the constants, which no step changes. */
typedef int32_t tq_operand;

typedef struct tq_node {
    uint8_t kind, input_count, output_count;
    bool takes_items;
    bool relays; /* a map whose result goes only to the next node, which is a map too */
    /* A node for ROUTE, MERGE and REPEAT; a port for TAKE and PUT; a cell for LOAD and STORE; a
     * variable for FED; otherwise which of the plan's `stateful` nodes this is, counting from 1. */
    uint32_t target;
    uint64_t movable;     /* bit i: no later node needs input i */
    tq_operand *operands; /* inputs, then outputs */
    /* Copies of what firing needs, each a load or two nearer. */
    tq_operand first_input, first_output;
    tq_status (*run)(tq_call *call);
    tq_status (*user_run)(tq_call *call, void *context); /* NULL unless it is a user op */
    void *user_context;
    const tq_site *site;
    const char **fields;           /* of TAKE and PUT, if they name any */
    const tq_statement *statement; /* NULL for the nodes of feeds and fetches */
    struct tq_bundle *bundle;
} tq_node;

/* A run of nodes that one actor fires. */
typedef struct tq_stage {
    uint32_t first, end;
    unsigned lanes; /* steps it may work on at once; 0 for as many as there are workers */
    bool blocking;
    bool may_follow; /* no node of it ever waits, so the stage before may fire it too */
} tq_stage;

/* A persistent variable. One that no step writes is a constant. */
typedef struct tq_cell {
    const tq_variable *variable;
    tq_operand operand;
} tq_cell;

/* One direction of one queue, as a program uses it. */
typedef struct tq_port {
    const char *queue; /* NULL for the run's feed or fetch queue */
    bool is_output;
    const tq_statement *first_use;
    bool is_used_each_step; /* somewhere outside any switch or loop */
} tq_port;

/* The value of a node that is the same at every step; NULL until a step has computed it. */
typedef tq_tensor *_Atomic tq_memo;

typedef struct tq_plan {
    struct tq_plan *next;
    const tq_program *program;
    /* What it was lowered for. A single step's feeds and fetches are slots; a stream's are ports.
     */
    bool single_step;
    TQ_ARRAY(uint32_t) feeds, fetches; /* variables */

    TQ_ARRAY(tq_node) nodes;
    TQ_ARRAY(tq_stage) stages;
    TQ_ARRAY(tq_cell) cells;
    TQ_ARRAY(tq_port) ports;
    TQ_ARRAY(uint32_t) stateful;     /* nodes whose op has `open` */
    TQ_ARRAY(uint32_t) preludes;     /* statements for a run's start: inits and queue_generator */
    TQ_ARRAY(tq_tensor *) constants; /* NULL for those that a cell fills */
    tq_operand *operand_of;          /* by variable */
    tq_site *feed_site, *fetch_site;
    tq_memo *memos; /* that single steps share; a run has its own */
    uint32_t memo_count, slot_count, log_room;
    bool logs_in_loop;   /* so a step's log may fill up */
    const tq_site *seed; /* NULL if the scope gives the random key */
    bool has_input, has_source, has_effect_op, has_blocking_effect, is_random;
} tq_plan;

/* The plan for these ports, borrowed from the program until that changes. Any thread may call. */
tq_status tq_plan_for(tq_program *program, const tq_ports *ports, bool single_step,
                      const tq_plan **found);
void tq_plans_forget(tq_program *program);

/* The passes of lowering, in order. Until slots are assigned, an operand >= 0 is a variable. */
tq_status tq_plan_emit_nodes(tq_plan *plan);
tq_status tq_plan_assign_slots(tq_plan *plan);
tq_status tq_plan_cut_stages(tq_plan *plan);
tq_status tq_plan_find_constants(tq_plan *plan);
tq_status tq_plan_fuse(tq_plan *plan);

static inline bool tq_node_is_pure(const tq_node *node) {
    return node->site && node->site->op->role == TQ_ROLE_PURE;
}

static inline bool tq_node_jumps(const tq_node *node) {
    return node->kind == TQ_NODE_ROUTE || node->kind == TQ_NODE_MERGE ||
           node->kind == TQ_NODE_REPEAT;
}
