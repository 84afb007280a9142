/*
 * Waiting on a private queue. An item or a place wakes one sleeper and one of the watchers that
 * take turns, and those owe the next wake-up. Each arms the bell again, and knocks if there is more
 * than it will use: a sleeper as it gets up, a watcher when its watch ends.
 *
 * So a knock must never reach a sleeper that leaves the item there. Whatever a reader may refuse (a
 * suspect, or all that goes through the lock) rings for everyone instead, and a reader whose stream
 * has ended sleeps as a picky one.
 */
#include "queues/private/private.h"

static void fire_locked(tq_watch_list *list, tq_side side, size_t most) {
    for (tq_private_handle *handle; most-- > 0 && (handle = LIST_FIRST(list));) {
        tq_unlist_locked(handle, side);
        tq_queue_fire(&handle->front, side);
    }
}

static void fire(tq_private_queue *queue, tq_side side, size_t turns) {
    pthread_mutex_lock(&queue->lock);
    fire_locked(&queue->waiters[side].watching, side, SIZE_MAX);
    fire_locked(&queue->waiters[side].in_turn, side, turns);
    pthread_mutex_unlock(&queue->lock);
}

void tq_private_ring_bell(tq_private_queue *queue, tq_side side) {
    if (tq_bell_ring(&queue->bells[side], TQ_THIS_PROCESS))
        fire(queue, side, SIZE_MAX);
}

/* A sleeper that is not counted yet finds its ticket stale. */
void tq_private_knock(tq_private_queue *queue, tq_side side) {
    uint32_t who = tq_bell_knock(&queue->bells[side]);
    if (who & TQ_BELL_PICKY) {
        tq_private_ring_bell(queue, side);
        return;
    }
    if (who && queue->waiters[side].asleep)
        tq_wake_one_sleeper(&queue->bells[side], TQ_THIS_PROCESS);
    if (who & TQ_BELL_WATCHERS)
        fire(queue, side, 1);
}

/* For a waiter that leaves others behind, and will itself use `own` items or places. */
static void pass_the_word(tq_private_queue *queue, tq_side side, uint64_t own) {
    tq_bell_arm(&queue->bells[side], 0);
    tq_ring_fence(&queue->ring);
    /* In the order that can only overstate what there is for this side. */
    uint64_t head = queue->ring.head.at, tail = tq_position_of(queue->ring.tail.at);
    bool more = side == TQ_READABLE ? tail > head + own
                                    : queue->ring.head.at + queue->options.capacity > tail + own;
    if (more && queue->express != TQ_NO_EXPRESS)
        tq_private_knock(queue, side);
}

/* The stream is read after the arming, so a close is seen here or else rings. */
uint32_t tq_private_arm(tq_queue *front, tq_side side) {
    tq_private_handle *handle = tq_private_handle_of(front);
    tq_bell *bell = &handle->queue->bells[side];
    uint32_t ticket = tq_bell_arm(bell, TQ_BELL_SLEEPERS);
    if (tq_stream_is_closed(handle))
        ticket = tq_bell_arm(bell, TQ_BELL_SLEEPERS | TQ_BELL_PICKY);
    tq_ring_fence(&handle->queue->ring);
    return ticket;
}

tq_status tq_private_sleep(tq_queue *front, tq_side side, uint32_t ticket, tq_time deadline) {
    tq_private_handle *handle = tq_private_handle_of(front);
    tq_private_queue *queue = handle->queue;
    queue->waiters[side].asleep++;
    tq_status status = tq_sleep_on(&queue->bells[side], ticket, deadline, TQ_THIS_PROCESS);
    if (--queue->waiters[side].asleep > 0 && !tq_stream_is_closed(handle))
        pass_the_word(queue, side, 1);
    return status;
}

/* Watches are too frequent to pay for a membarrier each, so the first ends the bias for good. */
tq_status tq_private_watch(tq_queue *front, tq_side side, bool in_turn) {
    tq_private_handle *handle = tq_private_handle_of(front);
    tq_private_queue *queue = handle->queue;
    if (queue->may_bias) {
        pthread_mutex_lock(&queue->lock);
        tq_end_bias_locked(queue);
        tq_private_unlock_and_notify(queue); /* a sleeper may have skipped its fence meanwhile */
    }
    pthread_mutex_lock(&queue->lock);
    tq_unlist_locked(handle, side);
    tq_watch_list *list = in_turn && !tq_stream_is_closed(handle) ? &queue->waiters[side].in_turn
                                                                  : &queue->waiters[side].watching;
    LIST_INSERT_HEAD(list, handle, watches[side].link);
    handle->watches[side].listed = true;
    pthread_mutex_unlock(&queue->lock);
    tq_bell_arm(&queue->bells[side], TQ_BELL_WATCHERS);
    return TQ_OK;
}

void tq_private_unwatch(tq_queue *front, tq_side side) {
    tq_private_handle *handle = tq_private_handle_of(front);
    tq_private_queue *queue = handle->queue;
    pthread_mutex_lock(&queue->lock);
    tq_unlist_locked(handle, side);
    bool others_wait = !LIST_EMPTY(&queue->waiters[side].in_turn);
    pthread_mutex_unlock(&queue->lock);
    if (others_wait)
        pass_the_word(queue, side, 0);
}
