/*
 * How a blocking call waits: it spins on cheap attempts, arms the queue, makes a sure attempt, and
 * sleeps. It gives up only right after a sure attempt. What a handle remembers of earlier waits is
 * only a hint, so threads that share it may overwrite each other's.
 */
#include "queues/front.h"

/* About what it costs to sleep and be woken. */
#define SPIN_TIME (7 * TQ_MICROSECOND)

/*
 * When spins keep failing by a little, either two threads are stuck in turns of sleep, each giving
 * up before the other is awake, or they share a core. One spin that outlasts a slow wake-up cures
 * the first. If that fails too, spinning stops, but for such a probe now and then.
 */
#define PROBE_TIME (50 * TQ_MICROSECOND)
#define MISSES_BEFORE_PROBE 3
#define MISSES_PER_PROBE 128
#define LONG_SLEEP (4 * PROBE_TIME) /* the other side had nothing to give, which proves neither */

/*
 * A thread that polls right behind a stream takes each cache line from the other side while that
 * still writes to it. So it first stands back, for less time than the other side needs to fill or
 * empty the queue. One that waited for its previous item too has no stream, and polls at once.
 */
#define LONGEST_STAND_BACK (2 * TQ_MICROSECOND)

static uint64_t recall(const _Atomic uint64_t *hint) {
    return atomic_load_explicit(hint, memory_order_relaxed);
}

/* Returns the old value. */
static uint64_t remember(_Atomic uint64_t *hint, uint64_t value) {
    uint64_t old = recall(hint);
    atomic_store_explicit(hint, value, memory_order_relaxed);
    return old;
}

static bool follows_stream(tq_queue *queue, tq_side side) {
    if (side == TQ_WRITABLE)
        return true;
    uint64_t taken = queue->backend->progress ? queue->backend->progress(queue, side) : 0;
    return taken - remember(&queue->sides[side].progress, taken) > 1;
}

static void start_spinning(tq_patience *patience, tq_time now) {
    uint64_t misses = patience->misses;
    patience->phase = TQ_SPINNING;
    patience->flags = TQ_GLANCE;
    patience->spin_end = now + (misses < MISSES_BEFORE_PROBE                       ? SPIN_TIME
                                : misses % MISSES_PER_PROBE == MISSES_BEFORE_PROBE ? PROBE_TIME
                                                                                   : 0);
}

static void stand_back(const tq_queue *queue, tq_time now, tq_time limit) {
    tq_time pause =
        TQ_MIN((tq_time)queue->capacity * queue->backend->item_time, LONGEST_STAND_BACK);
    for (tq_time until = TQ_MIN(now + pause, limit); now < until; now = tq_now())
        tq_relax();
}

static void start_waiting(tq_queue *queue, tq_side side, tq_patience *patience, tq_time due) {
    tq_time now = tq_now();
    if (patience->deadline == 0)
        patience->deadline = tq_deadline(patience->timeout);
    /* The count of misses ends here, unless this spin fails too. */
    patience->misses = remember(&queue->sides[side].misses, 0);
    start_spinning(patience, now);
    if (follows_stream(queue, side))
        stand_back(queue, now, TQ_MIN(patience->deadline, due));
}

static void spin_or_arm(tq_queue *queue, tq_side side, tq_patience *patience, tq_time due) {
    tq_time now = tq_now();
    if (now >= patience->deadline) {
        patience->phase = TQ_LAST_TRY;
        patience->flags = 0;
    } else if (now >= due) {
        patience->flags = 0;
    } else if (now >= patience->spin_end) {
        remember(&queue->sides[side].misses, ++patience->misses);
        patience->phase = TQ_ARMED;
        patience->flags = 0;
        patience->ticket = queue->backend->arm(queue, side);
    }
}

static tq_status sleep_once(tq_queue *queue, tq_side side, tq_patience *patience, tq_time due) {
    tq_time until = TQ_MIN(patience->deadline, due);
    tq_status status = queue->backend->sleep(queue, side, patience->ticket, until);
    tq_time now = tq_now();
    if (now - patience->spin_end >= LONG_SLEEP) {
        patience->misses = 0;
        remember(&queue->sides[side].misses, 0);
    }
    start_spinning(patience, now);
    return status == TQ_TIMEOUT ? TQ_OK : status;
}

tq_status tq_queue_wait(tq_queue *queue, tq_side side, tq_patience *patience, tq_time due) {
    switch (patience->phase) {
    case TQ_NOT_WAITING:
        start_waiting(queue, side, patience, due);
        return TQ_OK;
    case TQ_SPINNING:
        spin_or_arm(queue, side, patience, due);
        return TQ_OK;
    case TQ_ARMED:
        return sleep_once(queue, side, patience, due);
    default:
        return tq_fail_static(TQ_TIMEOUT, side == TQ_READABLE ? "timed out waiting for an item"
                                                              : "timed out waiting for room");
    }
}
