/* The retirer: completes steps in order, which is what gives a run its serial meaning (law 1). */
#include "graph/run/run.h"

#include <stdlib.h>
#include <string.h>

/* Output waits at most this long in a buffer, and a busy stream flushes no more often. */
#define FLUSH_INTERVAL (2 * TQ_MILLISECOND)

static void cut(tq_flow *flow, uint64_t step, tq_status status, tq_cause cause, bool overrides) {
    pthread_mutex_lock(&flow->run->lock);
    if (step < flow->cut.step || overrides) {
        free(flow->cut.message);
        flow->cut =
            (tq_cut){step, status, cause, status == TQ_END ? NULL : strdup(tq_last_error())};
    }
    if (step < flow->end)
        flow->end = step + 1;
    pthread_mutex_unlock(&flow->run->lock);
}

void tq_flow_cut(tq_flow *flow, uint64_t step, tq_status status, tq_cause cause) {
    cut(flow, step, status, cause, false);
}

void tq_flow_abandon(tq_flow *flow) {
    flow->is_abandoned = true;
    flow->end = 0;
    tq_task_wake(&flow->retirer.task);
}

static tq_status hand_back_fetches(tq_flow *flow, const tq_frame *frame) {
    const tq_plan *plan = flow->plan;
    for (size_t i = 0; i < plan->fetches.count; i++) {
        tq_operand operand = plan->operand_of[plan->fetches.items[i]];
        tq_item *value = tq_item_of(tq_tensor_retain(tq_value_of(flow, frame, operand)));
        tq_status status = value ? tq_item_detach(&value) : TQ_OK;
        flow->run->fetched[i] = tq_header_of(value);
        TQ_TRY(status);
    }
    return TQ_OK;
}

static inline void complete(tq_flow *flow, tq_frame *frame) {
    const tq_plan *plan = flow->plan;
    tq_retirer *retirer = &flow->retirer;
    for (size_t i = 0; i < plan->cells.count; i++) {
        tq_operand slot = plan->cells.items[i].operand;
        if (slot >= 0 && frame->slots[slot]) {
            tq_tensor *newer = frame->slots[slot];
            frame->slots[slot] = flow->variables[i].committed;
            flow->variables[i].committed = newer;
        }
    }
    for (uint32_t slot = 0; slot < plan->slot_count; slot++)
        if (frame->slots[slot])
            tq_set_slot(frame, (tq_operand)slot, NULL);
    if (frame->takings) {
        *retirer->unflushed_end = tq_frame_takings(frame);
        for (tq_taking *taking; (taking = *retirer->unflushed_end);) {
            /* Nothing more is taken until an item that has failed before is settled. */
            if (TQ_UNLIKELY(taking->leases[0].failures))
                retirer->flush_due = 0;
            retirer->unflushed_end = &taking->next;
        }
        if (!retirer->is_dirty)
            tq_retire_unflushed(flow, TQ_SETTLED);
    }
    frame->next_node = frame->draws = 0;
    /* A program that reads only in some steps might never get to the end of what it was sent. */
    if (TQ_UNLIKELY(TQ_LOAD_RELAXED(flow->run->is_stopping)) && !frame->has_drained)
        flow->is_halted = true;
    frame->has_input = frame->has_drained = false;
}

/* TQ_OK or TQ_PENDING while the flow goes on. TQ_END if its last step has come. */
static tq_status retire_steps(tq_flow *flow, uint64_t *step) {
    const tq_actor *last = &flow->actors[flow->plan->stages.count - 1];
    uint64_t passed = atomic_load_explicit(&last->passed, memory_order_acquire);
    /* Effects may be slow, and the actors should not sit idle until all of these are done. */
    uint64_t limit = TQ_MIN(passed, *step + TQ_MAX(1, tq_flow_window(flow) / 4));
    for (tq_time tick = 0; *step < limit; ++*step) {
        tq_frame *frame = tq_frame_of(flow, *step);
        if (*step % TQ_STEPS_PER_GLANCE == 0 && tq_has_ticked(&tick))
            limit = *step + 1;
        if (*step + TQ_FRAMES_AHEAD < limit)
            tq_fetch_frames(flow, *step);
        if (TQ_UNLIKELY(TQ_LOAD_RELAXED(flow->is_abandoned)))
            return TQ_END;
        if (frame->logged)
            TQ_TRY(tq_retire_log(flow, frame, *step));
        if (TQ_UNLIKELY(frame->next_node == TQ_STEP_CUT_SHORT))
            return TQ_END;
        if (TQ_UNLIKELY(flow->plan->single_step))
            TQ_TRY(hand_back_fetches(flow, frame));
        complete(flow, frame);
    }
    if (*step >= flow->end)
        return TQ_END;
    if (limit == passed)
        return tq_retire_lent_log(flow, *step);
    tq_task_wake(&flow->retirer.task);
    return TQ_OK;
}

static tq_status flush_if_due(tq_flow *flow) {
    tq_retirer *retirer = &flow->retirer;
    if (!retirer->is_flushing) {
        tq_time now = tq_now();
        if (now < retirer->flush_due)
            return tq_timer_set(flow->run->op_context.reactor, &retirer->flush_timer,
                                retirer->flush_due);
        retirer->flush_due = now + FLUSH_INTERVAL;
    }
    tq_status status = tq_retire_flush(flow);
    retirer->is_flushing = status == TQ_PENDING;
    return status;
}

static bool is_error(tq_status status) {
    return status != TQ_OK && status != TQ_PENDING && status != TQ_END;
}

/* False once the flow must close. */
static bool keep_retiring(tq_flow *flow) {
    tq_retirer *retirer = &flow->retirer;
    uint64_t first = TQ_LOAD_RELAXED(flow->retired), step = first;
    TQ_STORE_RELAXED(retirer->waits_for, NULL);
    tq_status status = retirer->is_flushing ? flush_if_due(flow) : TQ_OK;
    bool blames = false;
    if (status == TQ_OK) {
        status = retire_steps(flow, &step);
        /* A closed queue, a full disk or Ctrl-C is no fault of the step's items. */
        blames = status != TQ_CLOSED && status != TQ_IO && status != TQ_INTERRUPTED;
        if ((status == TQ_OK || status == TQ_PENDING) && retirer->is_dirty) {
            status = flush_if_due(flow);
            blames = false;
        }
    }

    /* An effect that ends the step comes before whatever else cut it short. */
    if (is_error(status) || (status == TQ_END && retirer->outgoing))
        cut(flow, step, status,
            status == TQ_END ? TQ_INPUT_ENDED
            : blames         ? TQ_STEP_FAULT
                             : TQ_OUTSIDE_FAULT,
            true);
    if (step > first)
        tq_flow_note_retired(flow, step);
    return (status == TQ_OK || status == TQ_PENDING) && !flow->is_abandoned;
}

static void run_retirer(tq_task *task) {
    tq_flow *flow = TQ_CONTAINER_OF(task, tq_flow, retirer.task);
    if (flow->retirer.phase != TQ_RETIRING || !keep_retiring(flow))
        tq_flow_close(flow);
}

void tq_retirer_init(tq_flow *flow) {
    tq_retirer *retirer = &flow->retirer;
    tq_task_init(&retirer->task, flow->run->sched, run_retirer, flow->plan->has_blocking_effect);
    retirer->flush_timer.waker = &retirer->task.waker;
    retirer->unflushed_end = &retirer->unflushed;
}
