/* What the files of the front end share. */
#pragma once

#include "queues/backend.h"

/* Adds the queue's label to the message of a failure, and returns `status`. */
tq_status tq_queue_explain(const tq_queue *queue, tq_status status);

static inline tq_status tq_queue_result(const tq_queue *queue, tq_status status) {
    return TQ_LIKELY(status == TQ_OK) ? TQ_OK : tq_queue_explain(queue, status);
}

/* The same for a call that never waits. An answer ends the watch that was set to wait for it. */
static inline tq_status tq_queue_answer(tq_queue *queue, tq_side side, tq_status status) {
    if (TQ_UNLIKELY(queue->sides[side].watched) && status != TQ_PENDING)
        tq_queue_unwatch(queue, side);
    return tq_queue_result(queue, status);
}

/* References that keep a handle's memory, and its `end_leases`, past tq_queue_release. */
void tq_queue_keep(tq_queue *queue);
void tq_queue_drop(tq_queue *queue);

/* The backend's `take` and `end_leases`, keeping the handle's count of suspects. */
static inline tq_status tq_queue_lease(tq_queue *queue, tq_lease *leases, size_t most,
                                       size_t *count, unsigned flags) {
    TQ_TRY(queue->backend->take(queue, leases, most, count, flags));
    if (TQ_UNLIKELY(leases[0].failures))
        atomic_fetch_add(&queue->suspects, 1);
    return TQ_OK;
}
void tq_queue_end_leases(tq_queue *queue, const tq_lease *leases, size_t count, tq_verdict verdict);

/* For a reader that has drained its closed stream: TQ_END, TQ_FAILED, or not yet TQ_PENDING. */
tq_status tq_queue_reach_end(tq_queue *queue, bool *is_whole);

/* One blocking call's way from spinning to sleeping. */
typedef struct tq_patience {
    double timeout;
    unsigned flags; /* for the next attempt */
    enum { TQ_NOT_WAITING, TQ_SPINNING, TQ_ARMED, TQ_LAST_TRY } phase;
    uint32_t ticket;
    uint64_t misses;
    tq_time deadline; /* 0 until the first wait */
    tq_time spin_end;
} tq_patience;

static inline tq_patience tq_patience_for(double timeout) {
    return (tq_patience){.timeout = timeout,
                         .flags = timeout > 0 ? TQ_GLANCE : 0,
                         .phase = timeout > 0 ? TQ_NOT_WAITING : TQ_LAST_TRY};
}

/* After an attempt that did part of the call's work: spin afresh, up to the same deadline. */
static inline void tq_patience_renew(tq_patience *patience) {
    if (patience->phase != TQ_LAST_TRY) {
        patience->phase = TQ_NOT_WAITING;
        patience->flags = TQ_GLANCE;
    }
}

/* After TQ_PENDING. TQ_OK when it is time for another attempt, which is at `due` at the latest. */
tq_status tq_queue_wait(tq_queue *queue, tq_side side, tq_patience *patience, tq_time due);

/* `do status = attempt; while (tq_queue_retry(..., &status));` leaves the call's result. */
static inline bool tq_queue_retry(tq_queue *queue, tq_side side, tq_patience *patience,
                                  tq_status *status) {
    return TQ_UNLIKELY(*status == TQ_PENDING) &&
           (*status = tq_queue_wait(queue, side, patience, TQ_NEVER)) == TQ_OK;
}
