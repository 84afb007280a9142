/* Fires nodes: the inner loop of every run. A node that answers TQ_PENDING is fired again. */
#include "graph/checker.h"
#include "graph/run/bundles.h"
#include "kernels/random.h"

enum {
    TURNS_PER_RUN = 1024, /* of loops, between chances for other tasks to run */

    /* A result this much larger than any lately ends the lane's run, for the window to shrink. */
    SURPRISING_BYTES = 64 << 10,
};

/* The node is done, but the step must wait before the next. */
#define PENDING_AFTER ((tq_status)29)

#define INLINE __attribute__((always_inline)) static inline

/* One run of a lane, on its stack. */
typedef struct firing {
    tq_call call;
    tq_lane *lane;
    tq_flow *flow;
    size_t heaviest;
    uint32_t turns_left;
    tq_time tick; /* for tq_has_ticked */
    tq_tensor *inputs[TQ_MAX_OPERANDS], *outputs[TQ_MAX_OPERANDS];
} firing;

tq_status tq_fail_in_node(tq_status status, const tq_flow *flow, const tq_node *node) {
    if (!node->statement)
        return tq_fail_within(status, node->kind == TQ_NODE_PUT ? "fetch" : "feed");
    if (node->site)
        tq_fail_within(status, "%s", node->site->op->name);
    return tq_fail_at(status, flow->plan->program, node->statement->position);
}

__attribute__((cold, noinline)) static tq_status
fail_input(const tq_flow *flow, const tq_node *node, size_t index, const tq_tensor *value) {
    const char *name = "an input";
    if (!node->site)
        name = flow->plan->program->variables.items[node->statement->variable].name;
    else if (node->site->inputs[index]->kind == TQ_ARG_NAME)
        name = node->site->inputs[index]->as.text;
    if (!value)
        return tq_fail(TQ_NOT_FOUND,
                       "'%s' has no value: no step has set it, nor is it in the scope", name);
    return tq_fail(
        TQ_TYPE,
        "'%s' is an item of %zu leaves, not a tensor: pick its members with dequeue's fields", name,
        value->count);
}

INLINE tq_operand input_of(const tq_node *node, size_t index) {
    return index == 0 ? node->first_input : node->operands[index];
}

INLINE tq_status fetch_input(const firing *now, const tq_frame *frame, const tq_node *node,
                             size_t index, tq_tensor **input) {
    tq_tensor *value = *input = tq_value_of(now->flow, frame, input_of(node, index));
    if (TQ_UNLIKELY(!value || (value->kind == TQ_KIND_RECORD && !node->takes_items)))
        return fail_input(now->flow, node, index, value);
    return TQ_OK;
}

INLINE void weigh(firing *now, tq_tensor *value) {
    size_t bytes = TQ_LIKELY(value->kind != TQ_KIND_RECORD) ? tq_bytes_of(value)
                                                            : tq_item_bytes(tq_item_of(value));
    if (bytes > now->heaviest)
        now->heaviest = bytes;
}

/* The next three are inlined with constant counts for common nodes, so that their loops vanish. */
INLINE tq_status start_call(firing *now, const tq_frame *frame, const tq_node *node,
                            size_t input_count, size_t output_count) {
    for (size_t i = 0; i < input_count; i++)
        TQ_TRY(fetch_input(now, frame, node, i, &now->inputs[i]));
    for (size_t i = 0; i < output_count; i++)
        now->outputs[i] = NULL;
    now->call.site = node->site;
    now->call.movable = node->movable;
    return TQ_OK;
}

INLINE void end_call(firing *now, tq_frame *frame, const tq_node *node, size_t input_count,
                     size_t output_count) {
    for (size_t i = 0; i < input_count; i++) {
        if (node->movable >> i & 1) {
            frame->slots[input_of(node, i)] = NULL;
            if (now->inputs[i])
                tq_drop(now->inputs[i]);
        }
    }
    for (size_t i = 0; i < output_count; i++) {
        if (TQ_LIKELY(now->outputs[i]))
            weigh(now, now->outputs[i]);
        tq_set_slot(frame, i == 0 ? node->first_output : node->operands[input_count + i],
                    now->outputs[i]);
    }
}

INLINE tq_status call_with(firing *now, tq_frame *frame, const tq_node *node, size_t input_count,
                           size_t output_count) {
    TQ_TRY(start_call(now, frame, node, input_count, output_count));
    if (node->target)
        now->call.state = now->flow->op_states[node->target];
    if (TQ_UNLIKELY(!node->user_run && node->site->op->random))
        now->call.random_key =
            tq_random_bits(tq_random_bits(now->flow->random_key, now->call.step), frame->draws++);
    tq_status status = tq_node_run(node, &now->call, output_count);
    if (TQ_LIKELY(status != TQ_PENDING))
        end_call(now, frame, node, input_count, output_count);
    return status;
}

__attribute__((noinline)) static tq_status call_op(firing *now, tq_frame *frame,
                                                   const tq_node *node) {
    if (node->output_count == 1 && node->input_count == 1)
        return call_with(now, frame, node, 1, 1);
    if (node->output_count == 1 && node->input_count == 2)
        return call_with(now, frame, node, 2, 1);
    return call_with(now, frame, node, node->input_count, node->output_count);
}

/* Fires `*at`, and the maps that it relays to. Their value never has to rest in a slot. */
__attribute__((noinline)) static tq_status map(firing *now, tq_frame *frame, const tq_node **at,
                                               const tq_node *beyond) {
    const tq_node *node = *at;
    tq_tensor *value = frame->slots[node->first_input];
    if (TQ_UNLIKELY(!value || value->kind == TQ_KIND_RECORD))
        return call_op(now, frame, node);
    frame->slots[node->first_input] = NULL;
    now->call.movable = 1;
    tq_status status;
    for (;; node++) {
        now->inputs[0] = value;
        now->outputs[0] = NULL;
        now->call.site = node->site;
        status = tq_node_run(node, &now->call, 1);
        if (TQ_UNLIKELY(now->outputs[0] != value || now->inputs[0] || status != TQ_OK)) {
            if (now->inputs[0])
                tq_drop(now->inputs[0]);
            value = now->outputs[0];
            if (status != TQ_OK)
                break;
            weigh(now, value);
            if (value->kind == TQ_KIND_RECORD)
                break;
        }
        if (TQ_UNLIKELY(!node->relays || node + 1 == beyond))
            break;
    }
    tq_set_slot(frame, node->first_output, value);
    *at = node;
    return status;
}

/* Fires the chain that starts at `*at` and moves that to its last node, or else fires one node. */
static tq_status call_chain(firing *now, tq_frame *frame, const tq_node **at, tq_bundle *chain) {
    tq_status status = chain ? tq_fire_chain(now->flow, frame, chain, &now->heaviest) : TQ_DECLINED;
    if (TQ_UNLIKELY(status == TQ_DECLINED))
        return call_op(now, frame, *at);
    *at += chain->length - 1;
    return status;
}

static tq_status compute_constants(firing *now, tq_frame *frame, const tq_node **at) {
    const tq_node *head = *at;
    TQ_TRY(call_chain(now, frame, at, head->bundle->fused));
    while (*at + 1 < head + head->bundle->length) {
        const tq_node *node = ++*at;
        TQ_TRY(call_chain(now, frame, at, node->bundle));
    }
    tq_keep_constants(now->flow, frame, head->bundle);
    return TQ_OK;
}

__attribute__((noinline)) static tq_status call_bundle(firing *now, tq_frame *frame,
                                                       const tq_node **at) {
    const tq_node *head = *at;
    if (head->bundle->fusion) {
        const tq_tensor *first = tq_value_of(now->flow, frame, head->first_input);
        return tq_fusing_is_slower(&head->bundle->routines, first)
                   ? call_op(now, frame, head)
                   : call_chain(now, frame, at, head->bundle);
    }
    tq_status status = tq_recall_constants(now->flow, frame, head->bundle);
    if (TQ_UNLIKELY(status == TQ_DECLINED)) {
        pthread_mutex_lock(&now->flow->memo_lock);
        if ((status = tq_recall_constants(now->flow, frame, head->bundle)) == TQ_DECLINED)
            status = compute_constants(now, frame, at);
        pthread_mutex_unlock(&now->flow->memo_lock);
    }
    if (TQ_LIKELY(status == TQ_OK))
        *at = head + head->bundle->length - 1;
    return status;
}

/* The function may be waiting for an effect that came before it, so those go out meanwhile. */
static tq_status call_blocking(firing *now, tq_frame *frame, const tq_node *node) {
    frame->has_input |= node->site->op->role == TQ_ROLE_SOURCE;
    if (!frame->logged)
        return call_op(now, frame, node);
    if (!now->lane->task.blocking)
        return tq_lane_lend(now->lane);
    tq_lend_log(now->lane, frame);
    tq_status status = call_op(now, frame, node);
    return status != TQ_OK || tq_reclaim_log(now->lane, frame) ? status : PENDING_AFTER;
}

INLINE tq_status call_source(firing *now, tq_frame *frame, const tq_node *node) {
    tq_status status = node->input_count == 0 && node->output_count == 1
                           ? call_with(now, frame, node, 0, 1)
                           : call_op(now, frame, node);
    if (TQ_LIKELY(status != TQ_PENDING)) {
        frame->has_input = true;
        return status;
    }
    if (!frame->has_input && TQ_LOAD_RELAXED(now->flow->run->is_stopping))
        return TQ_END;
    return frame->logged ? tq_lane_lend(now->lane) : TQ_PENDING;
}

static tq_status take(firing *now, tq_frame *frame, const tq_node *node) {
    now->lane->next = now->call.step;
    TQ_TRY(tq_lane_take(now->lane, frame, node));
    for (size_t i = 0; i < node->output_count; i++)
        weigh(now, frame->slots[node->operands[i]]);
    return TQ_OK;
}

INLINE tq_status log_with(firing *now, tq_frame *frame, const tq_node *node, size_t count) {
    if (TQ_UNLIKELY(frame->logged + 1 + count > now->flow->log_room))
        return tq_lane_lend(now->lane);
    tq_word *entry = tq_log_of(now->flow, frame) + frame->logged;
    for (size_t i = 0; i < count; i++)
        TQ_TRY(fetch_input(now, frame, node, i, &now->inputs[i]));
    for (size_t i = 0; i < count; i++) {
        if (node->movable >> i & 1)
            frame->slots[input_of(node, i)] = NULL;
        else
            tq_keep(now->inputs[i]);
        entry[1 + i].value = now->inputs[i];
    }
    entry->node = node;
    frame->logged += 1 + (uint32_t)count;
    return TQ_OK;
}

INLINE tq_status route(const firing *now, tq_frame *frame, const tq_node *node, bool *jumps) {
    tq_tensor *condition;
    TQ_TRY(fetch_input(now, frame, node, 0, &condition));
    if (TQ_UNLIKELY(condition->dtype != TQ_BOOL || condition->count != 1)) {
        tq_type type = tq_type_of(condition);
        return tq_check_condition(&type);
    }
    *jumps = !*(const uint8_t *)condition->data;
    if (node->movable)
        tq_set_slot(frame, node->first_input, NULL);
    return TQ_OK;
}

/* A loop may be long or endless, so between turns it lets effects, other tasks and stops through.
 */
static tq_status repeat(firing *now, const tq_frame *frame) {
    uint64_t step = now->call.step;
    if (step >= TQ_LOAD_RELAXED(now->flow->end))
        return TQ_END;
    /* A turn may take any time, so a count alone would not do. */
    if (!tq_has_ticked(&now->tick) && now->turns_left-- > 0)
        return TQ_OK;
    if (frame->logged && step == now->flow->retired)
        return tq_lane_lend(now->lane);
    tq_task_wake(&now->lane->task);
    return TQ_PENDING;
}

static tq_status store(const tq_flow *flow, tq_frame *frame, const tq_node *node) {
    tq_tensor **slot = &frame->slots[node->first_input];
    tq_item *value = tq_item_of(*slot);
    if (value)
        TQ_TRY(tq_item_detach(&value));
    *slot = tq_header_of(value);
    flow->variables[node->target].ahead = tq_tensor_retain(*slot);
    return TQ_OK;
}

static tq_status check_fed(const tq_flow *flow, const tq_frame *frame, const tq_node *node) {
    const tq_variable *variable = &flow->plan->program->variables.items[node->target];
    return tq_check_fed(variable->name, &variable->declared, frame->slots[node->first_input]);
}

/* Sets `*jumps` if the node's `target` comes next. */
INLINE tq_status fire_node(firing *now, tq_frame *frame, const tq_node *node, bool *jumps) {

    switch ((tq_node_kind)node->kind) {
    case TQ_NODE_CALL:
        return call_op(now, frame, node);
    case TQ_NODE_BLOCKING:
        return call_blocking(now, frame, node);
    case TQ_NODE_SOURCE:
        return call_source(now, frame, node);
    case TQ_NODE_TAKE:
        return take(now, frame, node);
    case TQ_NODE_EFFECT:
    case TQ_NODE_PUT:
        return node->input_count == 1 ? log_with(now, frame, node, 1)
                                      : log_with(now, frame, node, node->input_count);
    case TQ_NODE_ROUTE:
        return route(now, frame, node, jumps);
    case TQ_NODE_REPEAT:
        *jumps = true;
        return repeat(now, frame);
    case TQ_NODE_LOAD:
        tq_set_slot(frame, node->first_output, now->flow->variables[node->target].ahead);
        now->flow->variables[node->target].ahead = NULL;
        return TQ_OK;
    case TQ_NODE_STORE:
        return store(now->flow, frame, node);
    case TQ_NODE_FED:
        return check_fed(now->flow, frame, node);
    default:
        *jumps = true;
        return TQ_OK;
    }
}

static tq_cause cause_of(const firing *now, const tq_node *node, tq_status status) {
    if (status == TQ_END)
        return TQ_INPUT_ENDED;
    if (status == TQ_INTERRUPTED)
        return TQ_OUTSIDE_FAULT;
    if (node->kind != TQ_NODE_TAKE)
        return node->site && node->site->op->role == TQ_ROLE_SOURCE ? TQ_OUTSIDE_FAULT
                                                                    : TQ_STEP_FAULT;
    if (now->lane->misread)
        return TQ_STEP_FAULT;
    return now->flow->intakes[node->target].gathering.is_whole_stream ? TQ_INPUT_ENDED
                                                                      : TQ_OUTSIDE_FAULT;
}

/* Cuts the step short at `node`, or leaves it waiting there and returns false. */
__attribute__((noinline)) static bool interrupt(const firing *now, tq_frame *frame,
                                                const tq_node *node, tq_status status) {
    tq_flow *flow = now->flow;
    if (status == TQ_PENDING || status == PENDING_AFTER) {
        frame->next_node = (uint32_t)(node - flow->plan->nodes.items) + (status == PENDING_AFTER);
        if (status == TQ_PENDING && now->lane->has_lent)
            tq_lend_log(now->lane, frame);
        return false;
    }
    if (status != TQ_END)
        tq_fail_in_node(status, flow, node);
    tq_flow_cut(flow, now->call.step, status, cause_of(now, node, status));
    frame->next_node = TQ_STEP_CUT_SHORT;
    return true;
}

INLINE bool fire_step(firing *now, tq_frame *frame, const tq_node *nodes, uint32_t end) {
    if (frame->next_node >= end)
        return true;
    const tq_node *node = nodes + frame->next_node, *beyond = nodes + end;
    do {
        bool jumps = false;
        const tq_node *last = node;
        tq_status status = node->kind == TQ_NODE_MAP      ? map(now, frame, &last, beyond)
                           : node->kind == TQ_NODE_BUNDLE ? call_bundle(now, frame, &last)
                                                          : fire_node(now, frame, node, &jumps);
        if (TQ_UNLIKELY(status != TQ_OK))
            return interrupt(now, frame, last, status);
        node = jumps ? nodes + last->target : last + 1;
    } while (node < beyond);
    frame->next_node = (uint32_t)(node - nodes);
    return true;
}

bool tq_lane_fire(tq_lane *lane, uint64_t limit, uint32_t end) {
    tq_flow *flow = lane->actor->flow;
    if (TQ_UNLIKELY(lane->has_lent) && !tq_has_log_back(lane, tq_frame_of(flow, lane->next)))
        return false;
    firing now;
    now.call = (tq_call){.inputs = now.inputs, .outputs = now.outputs, .waker = &lane->task.waker};
    now.lane = lane;
    now.flow = flow;
    now.heaviest = 0;
    now.tick = 0;
    now.turns_left = lane->task.blocking ? 1 : TURNS_PER_RUN;
    const tq_node *nodes = flow->plan->nodes.items;
    const size_t expected = 2 * TQ_LOAD_RELAXED(flow->weight) + SURPRISING_BYTES;
    const bool admits = !lane->actor->before;
    bool goes_on = true;
    tq_time tick = 0;
    uint64_t step = lane->next;
    for (; step < limit && step < TQ_LOAD_RELAXED(flow->end) && now.heaviest <= expected; step++) {
        tq_frame *frame = tq_frame_of(flow, step);
        if (step + TQ_FRAMES_AHEAD < limit)
            tq_fetch_frames(flow, step);
        if (step % TQ_STEPS_PER_GLANCE == 0 && step > lane->next && tq_has_ticked(&tick))
            break;
        now.call.step = step;
        if (TQ_UNLIKELY(TQ_LOAD_RELAXED(flow->is_halted)) && admits && frame->next_node == 0 &&
            !frame->has_input)
            interrupt(&now, frame, nodes, TQ_END);
        if (!(goes_on = fire_step(&now, frame, nodes, end)))
            break;
    }
    lane->next = step;
    tq_lane_note_weight(lane, now.heaviest);
    return goes_on;
}
