/* The first pass of lowering: statements become nodes. */
#include "graph/lower/spans.h"
#include "kernels/user.h"

#include <stdlib.h>

#define NONE UINT32_MAX

/* What happens around one statement. Lists of cells and of merges end with NONE. */
typedef struct surroundings {
    uint32_t loads, stores; /* cells, linked through `cell_links` */
    uint32_t node;          /* a case's or a loop's route; a switch's merges, linked by `target` */
    uint32_t loop_start, outer_switch;
} surroundings;

typedef struct emitter {
    tq_plan *plan;
    const tq_program *program;
    surroundings *around;
    tq_span
        *cell_links;   /* by cell: the next to load, and the next to store, at the same statement */
    bool *lacks_feed;  /* by variable */
    tq_names ports[2]; /* inputs, outputs */
    uint32_t open_switch, depth;
} emitter;

static uint32_t here(const emitter *emit) {
    return (uint32_t)emit->plan->nodes.count;
}

static tq_status resolve(emitter *emit, const tq_node *node, size_t index, uint32_t variable) {
    tq_plan *plan = emit->plan;
    if (variable == TQ_NO_VARIABLE) {
        node->operands[index] = ~(tq_operand)plan->constants.count;
        return TQ_PUSH(plan->constants, node->site->inputs[index]->as.tensor);
    }
    if (index < node->input_count && emit->lacks_feed[variable]) {
        const tq_variable *unfed = &emit->program->variables.items[variable];
        tq_fail(TQ_INVALID, "'%s' needs a feed", unfed->name);
        return tq_fail_at(TQ_INVALID, emit->program, unfed->position);
    }
    emit->lacks_feed[variable] = false;
    node->operands[index] = plan->operand_of[variable];
    return TQ_OK;
}

static tq_status add(emitter *emit, tq_node node, const uint32_t *variables) {
    size_t count = (size_t)node.input_count + node.output_count;
    TQ_TRY(TQ_RESERVE(emit->plan->nodes, 1));
    if (count > 0 && !(node.operands = calloc(count, sizeof *node.operands)))
        return tq_no_memory();
    emit->plan->nodes.items[emit->plan->nodes.count++] = node;
    for (size_t i = 0; i < count; i++)
        TQ_TRY(resolve(emit, &node, i, variables[i]));
    return TQ_OK;
}

static tq_status find_port(emitter *emit, tq_port port, uint32_t *index) {
    tq_names *names = &emit->ports[port.is_output];
    if (port.queue && tq_names_find(names, port.queue, index))
        return TQ_OK;
    *index = (uint32_t)emit->plan->ports.count;
    TQ_TRY(TQ_PUSH(emit->plan->ports, port));
    return port.queue ? tq_names_add(names, port.queue, *index) : TQ_OK;
}

static tq_status name_fields(tq_node *node) {
    const tq_arg *fields =
        node->site->params[node->kind == TQ_NODE_PUT ? TQ_ENQUEUE_FIELDS : (int)TQ_DEQUEUE_FIELDS];
    if (!fields)
        return TQ_OK;
    if (!(node->fields = calloc(fields->as.list.count, sizeof *node->fields)))
        return tq_no_memory();
    for (size_t i = 0; i < fields->as.list.count; i++)
        node->fields[i] = fields->as.list.items[i].as.text;
    return TQ_OK;
}

static tq_status add_site(emitter *emit, const tq_site *site, const tq_statement *statement,
                          const uint32_t *variables) {
    static const tq_node_kind kinds[] = {
        [TQ_ROLE_PURE] = TQ_NODE_CALL,     [TQ_ROLE_ORDERED] = TQ_NODE_CALL,
        [TQ_ROLE_SOURCE] = TQ_NODE_SOURCE, [TQ_ROLE_EFFECT] = TQ_NODE_EFFECT,
        [TQ_ROLE_ENQUEUE] = TQ_NODE_PUT,   [TQ_ROLE_DEQUEUE] = TQ_NODE_TAKE,
    };
    tq_plan *plan = emit->plan;
    const tq_op *op = site->op;
    tq_node node = {.kind = (uint8_t)kinds[op->role],
                    .input_count = (uint8_t)site->input_count,
                    .output_count = (uint8_t)site->output_count,
                    .takes_items = op->items || op->role == TQ_ROLE_ENQUEUE,
                    .run = op->run,
                    .site = site,
                    .statement = statement};
    const tq_user_op *user = tq_user_op_of(op);
    node.user_run = user ? user->run : NULL;
    node.user_context = user ? user->context : NULL;
    if (op->blocking && node.kind != TQ_NODE_EFFECT)
        node.kind = TQ_NODE_BLOCKING;
    if (node.kind == TQ_NODE_PUT || node.kind == TQ_NODE_TAKE) {
        _Static_assert((int)TQ_ENQUEUE_QUEUE == (int)TQ_DEQUEUE_QUEUE, "one line reads both");
        const char *queue = statement ? site->params[TQ_ENQUEUE_QUEUE]->as.text : NULL;
        TQ_TRY(find_port(emit, (tq_port){queue, node.kind == TQ_NODE_PUT, .first_use = statement},
                         &node.target));
        plan->ports.items[node.target].is_used_each_step |= emit->depth == 0;
    } else if (op->open) {
        TQ_TRY(TQ_PUSH(plan->stateful, here(emit)));
        node.target = (uint32_t)plan->stateful.count;
    }
    plan->has_source |= op->role == TQ_ROLE_SOURCE;
    plan->has_input |= node.kind == TQ_NODE_TAKE || plan->has_source;
    plan->has_effect_op |= node.kind == TQ_NODE_EFFECT;
    plan->has_blocking_effect |= node.kind == TQ_NODE_EFFECT && op->blocking;
    TQ_TRY(add(emit, node, variables));

    return node.kind == TQ_NODE_PUT || node.kind == TQ_NODE_TAKE
               ? name_fields(&plan->nodes.items[here(emit) - 1])
               : TQ_OK;
}

static tq_status add_end(emitter *emit, const tq_statement *end) {
    const tq_statement *opener = &emit->program->statements.items[end->partner];
    surroundings *block = &emit->around[end->partner];
    tq_plan *plan = emit->plan;
    switch (opener->kind) {
    case TQ_STATEMENT_CASE: {
        surroundings *choice = &emit->around[emit->open_switch];
        TQ_TRY(add(emit, (tq_node){TQ_NODE_MERGE, .target = choice->node, .statement = end}, NULL));
        choice->node = here(emit) - 1;
        plan->nodes.items[block->node].target = here(emit);
        break;
    }
    case TQ_STATEMENT_SWITCH:
        while (block->node != NONE) {
            tq_node *merge = &plan->nodes.items[block->node];
            block->node = merge->target;
            merge->target = here(emit);
        }
        emit->open_switch = block->outer_switch;
        emit->depth--;
        break;
    case TQ_STATEMENT_LOOP:
        emit->depth--;
        TQ_TRY(add(emit, (tq_node){TQ_NODE_REPEAT, .target = block->loop_start, .statement = end},
                   NULL));
        plan->nodes.items[block->node].target = here(emit);
        break;
    default:
        break;
    }
    return TQ_OK;
}

static tq_status add_statement(emitter *emit, uint32_t index) {
    const tq_statement *statement = &emit->program->statements.items[index];
    surroundings *around = &emit->around[index];
    switch (statement->kind) {
    case TQ_STATEMENT_OP:
        if (statement->site->op->role == TQ_ROLE_MAKE_QUEUES)
            return TQ_PUSH(emit->plan->preludes, index);
        if (statement->site->op->role == TQ_ROLE_SEED) {
            emit->plan->seed = statement->site;
            return TQ_OK;
        }
        return add_site(emit, statement->site, statement, statement->operands);
    case TQ_STATEMENT_INIT:
        return TQ_PUSH(emit->plan->preludes, index);
    case TQ_STATEMENT_SWITCH:
        around->outer_switch = emit->open_switch;
        emit->open_switch = index;
        emit->depth++;
        return TQ_OK;
    case TQ_STATEMENT_LOOP:
        around->loop_start = here(emit);
        emit->depth++;
        return TQ_OK;
    case TQ_STATEMENT_CASE:
    case TQ_STATEMENT_WHILE:
        emit->around[statement->kind == TQ_STATEMENT_CASE ? index : statement->partner].node =
            here(emit);
        return add(emit, (tq_node){TQ_NODE_ROUTE, .input_count = 1, .statement = statement},
                   &statement->variable);
    case TQ_STATEMENT_END:
        return add_end(emit, statement);
    default:
        return TQ_OK;
    }
}

static tq_status add_transfers(emitter *emit, tq_node_kind kind, uint32_t index) {
    const surroundings *around = &emit->around[index];
    bool loads = kind == TQ_NODE_LOAD;
    for (uint32_t cell = loads ? around->loads : around->stores; cell != NONE;
         cell = loads ? emit->cell_links[cell].first : emit->cell_links[cell].last) {
        uint32_t variable =
            (uint32_t)(emit->plan->cells.items[cell].variable - emit->program->variables.items);
        TQ_TRY(add(emit,
                   (tq_node){(uint8_t)kind, .input_count = !loads, .output_count = loads,
                             .target = cell, .statement = &emit->program->statements.items[index]},
                   &variable));
    }
    return TQ_OK;
}

/* `cell_links` comes in holding each variable's span; a cell's number is never above its
 * variable's. */
static tq_status add_cells(emitter *emit) {
    tq_plan *plan = emit->plan;
    for (uint32_t i = 0; i < emit->program->variables.count; i++) {
        const tq_variable *variable = &emit->program->variables.items[i];
        plan->operand_of[i] = (tq_operand)i;
        emit->lacks_feed[i] = variable->storage == TQ_STORAGE_FED;
        if (variable->storage != TQ_STORAGE_PERSISTENT)
            continue;
        uint32_t cell = (uint32_t)plan->cells.count;
        if (variable->is_written) {
            surroundings *first = &emit->around[emit->cell_links[i].first];
            surroundings *last = &emit->around[emit->cell_links[i].last];
            emit->cell_links[cell] = (tq_span){first->loads, last->stores};
            first->loads = last->stores = cell;
        } else {
            plan->operand_of[i] = ~(tq_operand)plan->constants.count;
            TQ_TRY(TQ_PUSH(plan->constants, NULL));
        }
        TQ_TRY(TQ_PUSH(plan->cells, (tq_cell){variable, plan->operand_of[i]}));
    }
    return TQ_OK;
}

/* A stream's feeds are a dequeue from the run's feed queue. */
static tq_status add_feeds(emitter *emit) {
    tq_plan *plan = emit->plan;
    if (!plan->single_step && plan->feeds.count > 0) {
        TQ_TRY(
            tq_site_new("dequeue", TQ_ARGS(TQ_NAME("feed")), plan->feeds.count, &plan->feed_site));
        TQ_TRY(add_site(emit, plan->feed_site, NULL, plan->feeds.items));
    }
    TQ_EACH (fed, plan->feeds) {
        emit->lacks_feed[*fed] = false;
        TQ_TRY(add(emit, (tq_node){TQ_NODE_FED, .input_count = 1, .target = *fed}, fed));
    }
    return TQ_OK;
}

/* And its fetches are an enqueue on the fetch queue. */
static tq_status add_fetches(emitter *emit) {
    tq_plan *plan = emit->plan;
    if (plan->single_step || plan->fetches.count == 0)
        return TQ_OK;
    if (plan->fetches.count > TQ_MAX_OPERANDS)
        return tq_fail(TQ_LIMIT, "a stream may fetch at most %d variables", TQ_MAX_OPERANDS);
    tq_arg args[1 + TQ_MAX_OPERANDS] = {TQ_NAME("fetch")};
    for (size_t i = 0; i < plan->fetches.count; i++)
        args[1 + i] = (tq_arg)TQ_NAME(emit->program->variables.items[plan->fetches.items[i]].name);
    TQ_TRY(tq_site_new("enqueue", args, 1 + plan->fetches.count, 0, &plan->fetch_site));
    return add_site(emit, plan->fetch_site, NULL, plan->fetches.items);
}

static tq_status add_all(emitter *emit) {
    const tq_program *program = emit->program;
    for (size_t i = 0; i < program->statements.count; i++) {
        const tq_site *site = program->statements.items[i].site;
        emit->around[i] = (surroundings){.loads = NONE, .stores = NONE, .node = NONE};
        emit->plan->is_random |= site && site->op->random;
    }
    TQ_TRY(tq_find_spans(emit->plan, emit->cell_links));
    TQ_TRY(add_cells(emit));
    TQ_TRY(add_feeds(emit));
    for (uint32_t i = 0; i < program->statements.count; i++) {
        TQ_TRY(add_transfers(emit, TQ_NODE_LOAD, i));
        TQ_TRY(add_statement(emit, i));
        TQ_TRY(add_transfers(emit, TQ_NODE_STORE, i));
        if (program->statements.items[i].kind == TQ_STATEMENT_INIT)
            i = program->statements.items[i].partner;
    }
    return add_fetches(emit);
}

tq_status tq_plan_emit_nodes(tq_plan *plan) {
    size_t variables = plan->program->variables.count + 1;
    emitter emit = {.plan = plan,
                    .program = plan->program,
                    .around = calloc(plan->program->statements.count + 1, sizeof(surroundings)),
                    .cell_links = calloc(variables, sizeof(tq_span)),
                    .lacks_feed = calloc(variables, sizeof(bool))};
    plan->operand_of = calloc(variables, sizeof(tq_operand));
    tq_status status = emit.around && emit.cell_links && emit.lacks_feed && plan->operand_of
                           ? add_all(&emit)
                           : tq_no_memory();
    free(emit.around);
    free(emit.cell_links);
    free(emit.lacks_feed);
    tq_names_clear(&emit.ports[0]);
    tq_names_clear(&emit.ports[1]);
    return status;
}
