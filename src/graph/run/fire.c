/* Fires nodes: the inner loop of every run. A node that answers TQ_PENDING is fired again. */
#include "graph/checker.h"
#include "graph/run/run.h"
#include "kernels/random.h"

/* Turns of a loop between chances for other tasks to run. */
enum { TURNS_PER_RUN = 1024 };
/* Covers a miss to another core, at the pace of the cheapest steps. */
enum { FRAMES_AHEAD = 16 };
/* A result this much larger than any lately ends the lane's run, for the window to shrink. */
enum { SURPRISING_BYTES = 64 << 10 };

tq_status tq_fail_in_node(tq_status status, const tq_flow *flow, const tq_node *node) {
    if (!node->statement)
        return tq_fail_within(status, node->kind == TQ_NODE_PUT ? "fetch" : "feed");
    if (node->site)
        tq_fail_within(status, "%s", node->site->op->name);
    return tq_fail_at(status, flow->plan->program, node->statement->position);
}

__attribute__((cold)) static tq_status fail_input(const tq_flow *flow, const tq_node *node,
                                                  size_t index, const tq_tensor *value) {
    const tq_program *program = flow->plan->program;
    const char *name = node->site ? node->site->inputs[index]->as.text
                                  : program->variables.items[node->statement->variable].name;
    if (!value)
        return tq_fail(TQ_NOT_FOUND,
                       "'%s' has no value: no step has set it, nor is it in the scope", name);
    if (node->site && node->site->inputs[index]->kind != TQ_ARG_NAME)
        name = "input";
    return tq_fail(
        TQ_TYPE,
        "'%s' is an item of %zu leaves, not a tensor: pick its members with dequeue's fields", name,
        value->count);
}

static inline tq_status fetch_input(const tq_flow *flow, const tq_frame *frame, const tq_node *node,
                                    size_t index, tq_tensor **value) {
    *value = tq_value_of(flow, frame, node->operands[index]);
    if (TQ_UNLIKELY(!*value || ((*value)->kind == TQ_KIND_RECORD && !node->takes_items)))
        return fail_input(flow, node, index, *value);
    return TQ_OK;
}

static inline void drop_if_last(tq_frame *frame, const tq_node *node) {
    if (node->movable)
        tq_set_slot(frame, node->operands[0], NULL);
}

/* Inlined with constant counts for the common shapes of node, so that its loops vanish. */
__attribute__((always_inline)) static inline tq_status
call_with(tq_lane *lane, const tq_flow *flow, tq_frame *frame, const tq_node *node, tq_call *call,
          size_t input_count, size_t output_count) {
    tq_tensor *inputs[TQ_MAX_OPERANDS], **outputs = call->outputs;
    const tq_operand *operands = node->operands;
    for (size_t i = 0; i < input_count; i++)
        TQ_TRY(fetch_input(flow, frame, node, i, &inputs[i]));
    for (size_t i = 0; i < output_count; i++)
        outputs[i] = NULL;
    call->site = node->site;
    call->inputs = inputs;
    call->movable = node->movable;
    call->state = flow->op_states[node->target];
    if (TQ_UNLIKELY(node->site->op->random))
        call->random_key =
            tq_random_bits(tq_random_bits(flow->random_key, call->step), frame->draws++);
    tq_status status = node->run(call);
    if (TQ_UNLIKELY(status == TQ_PENDING))
        return status;
    for (size_t i = 0; i < input_count; i++) {
        if (node->movable >> i & 1) {
            frame->slots[operands[i]] = NULL;
            if (inputs[i])
                tq_drop(inputs[i]);
        }
    }
    for (size_t i = 0; i < output_count; i++) {
        if (TQ_LIKELY(status == TQ_OK))
            tq_lane_weigh(lane, outputs[i]);
        tq_set_slot(frame, operands[input_count + i], outputs[i]);
    }
    return status;
}

__attribute__((noinline)) static tq_status
call_op(tq_lane *lane, const tq_flow *flow, tq_frame *frame, const tq_node *node, tq_call *call) {
    if (node->output_count == 1 && node->input_count == 0)
        return call_with(lane, flow, frame, node, call, 0, 1);
    if (node->output_count == 1 && node->input_count == 2)
        return call_with(lane, flow, frame, node, call, 2, 1);
    return call_with(lane, flow, frame, node, call, node->input_count, node->output_count);
}

/* The op works on the slot itself, and a value that it updates in place is not weighed again. */
static inline tq_status map(tq_lane *lane, const tq_flow *flow, tq_frame *frame,
                            const tq_node *node, tq_call *call) {
    tq_tensor **slot = &frame->slots[node->operands[0]], *input = *slot;
    if (TQ_UNLIKELY(!input || input->kind == TQ_KIND_RECORD))
        return call_op(lane, flow, frame, node, call);
    call->site = node->site;
    call->inputs = slot;
    call->movable = node->movable;
    call->outputs[0] = NULL;
    tq_status status = node->run(call);
    tq_tensor *output = call->outputs[0];
    if (*slot)
        drop_if_last(frame, node);
    if (output != input && output)
        tq_lane_weigh(lane, output);
    tq_set_slot(frame, node->operands[1], output);
    return status;
}

static tq_status call_source(tq_lane *lane, const tq_flow *flow, tq_frame *frame,
                             const tq_node *node, tq_call *call) {
    tq_status status = call_op(lane, flow, frame, node, call);
    if (TQ_LIKELY(status != TQ_PENDING)) {
        frame->has_input = true;
        return status;
    }
    if (!frame->has_input && TQ_LOAD(flow->run->is_stopping))
        return TQ_END;
    return frame->logged ? tq_lane_lend(lane) : TQ_PENDING;
}

static inline tq_status log_effect(tq_lane *lane, const tq_flow *flow, tq_frame *frame,
                                   const tq_node *node) {
    if (TQ_UNLIKELY(frame->logged + 1 + node->input_count > flow->plan->log_room))
        return tq_lane_lend(lane);
    tq_word *entry = tq_log_of(flow, frame) + frame->logged;
    entry->node = node;
    for (size_t i = 0; i < node->input_count; i++)
        TQ_TRY(fetch_input(flow, frame, node, i, &entry[1 + i].value));
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->movable >> i & 1)
            frame->slots[node->operands[i]] = NULL;
        else
            tq_keep(entry[1 + i].value);
    }
    frame->logged += 1u + node->input_count;
    return TQ_OK;
}

static inline tq_status route(const tq_flow *flow, tq_frame *frame, const tq_node *node,
                              uint32_t *next) {
    tq_tensor *condition;
    TQ_TRY(fetch_input(flow, frame, node, 0, &condition));
    if (TQ_UNLIKELY(condition->dtype != TQ_BOOL || condition->count != 1)) {
        tq_type type = tq_type_of(condition);
        return tq_check_condition(&type);
    }
    if (!*(const uint8_t *)condition->data)
        *next = node->target;
    drop_if_last(frame, node);
    return TQ_OK;
}

/* A loop may be long or endless, so between turns it lets effects, other tasks and stops through.
 */
static tq_status repeat(tq_lane *lane, const tq_flow *flow, tq_frame *frame) {
    if (lane->next >= TQ_LOAD(flow->end))
        return TQ_END;
    if (lane->turns-- > 0)
        return TQ_OK;
    if (frame->logged && lane->next == flow->retired)
        return tq_lane_lend(lane);
    tq_task_wake(&lane->task);
    return TQ_PENDING;
}

static tq_status store(const tq_flow *flow, tq_frame *frame, const tq_node *node) {
    tq_tensor **slot = &frame->slots[node->operands[0]];
    tq_item *value = tq_item_of(*slot);
    if (value)
        TQ_TRY(tq_item_detach(&value));
    *slot = tq_header_of(value);
    flow->variables[node->target].ahead = tq_tensor_retain(*slot);
    return TQ_OK;
}

static tq_status check_fed(const tq_flow *flow, const tq_frame *frame, const tq_node *node) {
    const tq_variable *variable = &flow->plan->program->variables.items[node->target];
    return tq_check_fed(variable->name, &variable->declared, frame->slots[node->operands[0]]);
}

/* Leaves in `*next` the node that comes after. */
__attribute__((always_inline)) static inline tq_status fire_node(tq_lane *lane, const tq_flow *flow,
                                                                 tq_frame *frame,
                                                                 const tq_node *node, tq_call *call,
                                                                 uint32_t *next) {
    if (TQ_LIKELY(node->kind == TQ_NODE_MAP))
        return map(lane, flow, frame, node, call);
    switch ((tq_node_kind)node->kind) {
    case TQ_NODE_CALL:
        return call_op(lane, flow, frame, node, call);
    case TQ_NODE_SOURCE:
        return call_source(lane, flow, frame, node, call);
    case TQ_NODE_TAKE:
        return tq_lane_take(lane, frame, node);
    case TQ_NODE_EFFECT:
    case TQ_NODE_PUT:
        return log_effect(lane, flow, frame, node);
    case TQ_NODE_ROUTE:
        return route(flow, frame, node, next);
    case TQ_NODE_REPEAT:
        *next = node->target;
        return repeat(lane, flow, frame);
    case TQ_NODE_LOAD:
        tq_set_slot(frame, node->operands[0], flow->variables[node->target].ahead);
        flow->variables[node->target].ahead = NULL;
        return TQ_OK;
    case TQ_NODE_STORE:
        return store(flow, frame, node);
    case TQ_NODE_FED:
        return check_fed(flow, frame, node);
    default:
        *next = node->target;
        return TQ_OK;
    }
}

static void cut_short(tq_lane *lane, tq_frame *frame, const tq_node *node, tq_status status) {
    tq_flow *flow = lane->actor->flow;
    if (status != TQ_END)
        tq_fail_in_node(status, flow, node);
    bool input_failed =
        node->kind == TQ_NODE_SOURCE || (node->kind == TQ_NODE_TAKE && !lane->misread);
    tq_flow_cut(flow, lane->next, status, status != TQ_END && !input_failed);
    frame->next_node = TQ_STEP_CUT_SHORT;
}

/* False if the step waits. */
__attribute__((noinline)) static bool interrupt(tq_lane *lane, tq_frame *frame, uint32_t at,
                                                tq_status status) {
    tq_flow *flow = lane->actor->flow;
    if (status != TQ_PENDING) {
        cut_short(lane, frame, &flow->plan->nodes.items[at], status);
        return true;
    }
    frame->next_node = at;
    if (lane->has_lent) {
        /* Pairs with the acquire in retire.c. From here the frame is not this lane's. */
        atomic_store_explicit(&frame->lender, lane, memory_order_release);
        tq_task_wake(&flow->retirer.task);
    }
    return false;
}

__attribute__((always_inline)) static inline bool
fire_step(tq_lane *lane, const tq_flow *flow, tq_frame *frame, uint32_t end, tq_call *call) {
    const tq_node *nodes = flow->plan->nodes.items;
    uint32_t at = frame->next_node;
    while (at < end) {
        uint32_t next = at + 1;
        tq_status status = fire_node(lane, flow, frame, &nodes[at], call, &next);
        if (TQ_UNLIKELY(status != TQ_OK))
            return interrupt(lane, frame, at, status);
        at = next;
    }
    frame->next_node = at;
    return true;
}

bool tq_lane_fire(tq_lane *lane, uint64_t limit, uint32_t end) {
    tq_flow *flow = lane->actor->flow;
    if (TQ_UNLIKELY(lane->has_lent)) {
        /* Pairs with the release in retire.c, which has emptied the log. */
        if (atomic_load_explicit(&tq_frame_of(flow, lane->next)->lender, memory_order_acquire))
            return false;
        lane->has_lent = false;
    }
    tq_tensor *outputs[TQ_MAX_OPERANDS];
    tq_call call = {.outputs = outputs, .waker = &lane->task.waker};
    const size_t expected = 2 * TQ_LOAD(flow->weight) + SURPRISING_BYTES;

    const bool admits = !lane->actor->before;
    lane->heaviest = 0;
    lane->turns = lane->task.blocking ? 1 : TURNS_PER_RUN;
    bool goes_on = true;
    for (uint64_t step = lane->next; step < limit && step < TQ_LOAD(flow->end);
         lane->next = ++step) {
        tq_frame *frame = tq_frame_of(flow, step);
        /* Another core may have had these frames last. */
        __builtin_prefetch(tq_frame_of(flow, TQ_MIN(step + FRAMES_AHEAD, limit - 1)), 1);
        call.step = step;
        if (TQ_UNLIKELY(lane->heaviest > expected))
            break;
        if (admits && TQ_UNLIKELY(TQ_LOAD(flow->is_halted)) && frame->next_node == 0 &&
            !frame->has_input) {
            tq_flow_cut(flow, step, TQ_END, false);
            frame->next_node = TQ_STEP_CUT_SHORT;
        }
        if (!(goes_on = fire_step(lane, flow, frame, end, &call)))
            break;
    }
    tq_lane_note_weight(lane);
    return goes_on;
}
