/* The retirer's side of enqueue and of the ops that are effects. */
#include "graph/run/run.h"

static tq_status put(tq_flow *flow, const tq_outlet *outlet, tq_item *item, tq_hold *hold) {
    tq_status status = tq_queue_try_put(outlet->queue, item, hold);
    if (TQ_LIKELY(status != TQ_PENDING)) {
        flow->retirer.poll_until = 0;
        return status;
    }
    if (tq_polls(outlet->channel, &flow->retirer.task, &flow->retirer.poll_until))
        return TQ_PENDING;
    /* A flush could keep it from coming back for the place that wakes it. */
    bool in_turn = outlet->channel->is_inner && !flow->retirer.is_dirty;
    TQ_TRY((in_turn ? tq_queue_watch_in_turn : tq_queue_watch)(outlet->queue, TQ_WRITABLE,
                                                               &flow->retirer.task.waker));
    status = tq_queue_try_put(outlet->queue, item, hold);
    if (status == TQ_PENDING && outlet->channel->is_inner) {
        TQ_TRY(tq_watchdog_start(flow->run));
        TQ_STORE_RELAXED(flow->retirer.waits_for, outlet->channel);
    }
    return status;
}

static tq_status put_rows(tq_flow *flow, const tq_outlet *outlet, tq_hold *hold) {
    tq_retirer *retirer = &flow->retirer;
    size_t rows;
    TQ_TRY(tq_item_row_count(retirer->outgoing, &rows));
    for (; retirer->rows_sent < rows; retirer->rows_sent++) {
        tq_item *row;
        TQ_TRY(tq_item_row(retirer->outgoing, retirer->rows_sent, &row));
        tq_status status = put(flow, outlet, row, hold);
        if (status != TQ_OK) {
            tq_item_release(row);
            return status;
        }
    }
    tq_item_release(retirer->outgoing);
    retirer->rows_sent = 0;
    return TQ_OK;
}

/* Moves the logged values into one item, so that the consumer may get the sole reference. */
static tq_status pack(const tq_node *node, tq_word *values, tq_item **item) {
    if (node->input_count == 1 && !node->fields) {
        *item = tq_item_of(values[0].value);
        values[0].value = NULL;
        return TQ_OK;
    }
    tq_item *members[TQ_MAX_OPERANDS];
    for (size_t i = 0; i < node->input_count; i++)
        members[i] = tq_item_of(values[i].value);
    TQ_TRY(tq_item_pack(members, node->fields, node->input_count, item));
    for (size_t i = 0; i < node->input_count; i++) {
        tq_drop(values[i].value);
        values[i].value = NULL;
    }
    return TQ_OK;
}

static tq_status enqueue(tq_flow *flow, const tq_frame *frame, const tq_node *node,
                         tq_word *values) {
    tq_retirer *retirer = &flow->retirer;
    const tq_outlet *outlet = &flow->outlets[node->target];
    if (!retirer->outgoing)
        TQ_TRY(pack(node, values, &retirer->outgoing));
    /* Law 2: what leaves the run must not pin another queue's bytes. A shared queue copies anyway.
     */
    if (outlet->channel->is_private && (!outlet->channel->is_inner || outlet->channel->is_tap))
        TQ_TRY(tq_item_detach(&retirer->outgoing));
    tq_hold *hold = frame->takings && !outlet->channel->is_state ? frame->takings->hold : NULL;
    const tq_arg *split = node->site->params[TQ_ENQUEUE_SPLIT];
    tq_status status = split && split->as.integer ? put_rows(flow, outlet, hold)
                                                  : put(flow, outlet, retirer->outgoing, hold);
    if (status == TQ_OK)
        retirer->outgoing = NULL;
    bool gives_up = (status == TQ_CLOSED || status == TQ_PENDING) && outlet->channel->is_deserted;
    return gives_up ? TQ_END : status;
}

static tq_status call_effect(tq_flow *flow, uint64_t step, const tq_node *node, tq_word *values) {
    _Static_assert(sizeof(tq_word) == sizeof(tq_tensor *), "the log serves as the inputs");
    tq_call call = {.site = node->site,
                    .state = flow->op_states[node->target],
                    .inputs = (tq_tensor **)values,
                    .step = step,
                    .waker = &flow->retirer.task.waker};
    if (node->site->op->flush)
        flow->retirer.is_dirty = true;
    return tq_node_run(node, &call, 0);
}

tq_status tq_retire_log(tq_flow *flow, tq_frame *frame, uint64_t step) {
    tq_retirer *retirer = &flow->retirer;
    tq_word *log = tq_log_of(flow, frame);
    while (retirer->log_done < frame->logged) {
        const tq_node *node = log[retirer->log_done].node;
        tq_word *values = &log[retirer->log_done + 1];
        tq_status status = node->kind == TQ_NODE_PUT ? enqueue(flow, frame, node, values)
                                                     : call_effect(flow, step, node, values);
        if (TQ_UNLIKELY(status != TQ_OK))
            return status == TQ_PENDING || status == TQ_END ? status
                                                            : tq_fail_in_node(status, flow, node);
        for (size_t i = 0; i < node->input_count; i++)
            if (values[i].value)
                tq_drop(values[i].value);
        retirer->log_done += 1u + node->input_count;
    }
    retirer->log_done = frame->logged = 0;
    return TQ_OK;
}

tq_status tq_retire_flush(tq_flow *flow) {
    tq_retirer *retirer = &flow->retirer;
    const tq_plan *plan = flow->plan;
    tq_status result = TQ_OK;
    const tq_node *failed = NULL;
    bool pending = false;
    for (size_t i = 0; retirer->is_dirty && i < plan->stateful.count; i++) {
        const tq_node *node = &plan->nodes.items[plan->stateful.items[i]];
        const tq_op *op = node->site->op;
        tq_status status =
            op->flush ? op->flush(flow->op_states[node->target], &retirer->task.waker) : TQ_OK;
        /* The others still flush: a full pipe or disk must not cost another file its rows. */
        pending |= status == TQ_PENDING;
        if (status != TQ_OK && status != TQ_PENDING) {
            result = status;
            failed = node;
        }
    }
    if (pending)
        return TQ_PENDING;
    retirer->is_dirty = false;
    tq_retire_unflushed(flow, failed ? TQ_ABANDONED : TQ_SETTLED);
    return failed ? tq_fail_in_node(result, flow, failed) : TQ_OK;
}

void tq_retire_unflushed(tq_flow *flow, tq_outcome outcome) {
    tq_retirer *retirer = &flow->retirer;
    tq_takings_end(retirer->unflushed, outcome);
    retirer->unflushed = NULL;
    retirer->unflushed_end = &retirer->unflushed;
}
