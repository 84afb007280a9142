/*
 * How a blocking call waits: it spins on cheap attempts, arms the queue, makes a sure attempt, and
 * sleeps. It gives up only right after a sure attempt.
 */
#include "queues/front.h"

#include <sys/sysinfo.h>

/* About what it costs to sleep and be woken. */
#define SPIN_TIME (7 * TQ_MICROSECOND)

/*
 * Two threads that answer each other can get stuck in turns of sleep, each giving up before the
 * other is awake. So after a few brief sleeps, one spin outlasts a slow wake-up. Only one, since it
 * is wasted if they share a core.
 */
#define LONG_SPIN_TIME (50 * TQ_MICROSECOND)
#define BRIEF_SLEEPS_PER_LONG_SPIN 8

/*
 * A thread that polls right behind a stream takes each cache line from the other side while that
 * still writes to it. So it first stands back, for less time than the other side needs to fill or
 * empty the queue. One that waited for its previous item too has no stream, and polls at once.
 */
#define STAND_BACK_PER_SLOT 4
#define LONGEST_STAND_BACK (2 * TQ_MICROSECOND)

/* The machine's cores, not the thread's: one that is pinned has its partner on another. */
static bool can_spin(void) {
    static _Atomic int cores;
    if (cores == 0)
        cores = get_nprocs();
    return cores > 1;
}

static bool follows_stream(tq_queue *queue, tq_side side) {
    if (!queue->backend->progress)
        return false;
    _Atomic uint64_t *noted = &queue->sides[side].progress;
    uint64_t before = atomic_load_explicit(noted, memory_order_relaxed);
    uint64_t progress = queue->backend->progress(queue, side);
    atomic_store_explicit(noted, progress, memory_order_relaxed);
    return side == TQ_WRITABLE || progress - before > 1;
}

static tq_time choose_spin_time(tq_queue *queue, tq_side side) {
    if (queue->sides[side].brief_sleeps < BRIEF_SLEEPS_PER_LONG_SPIN)
        return SPIN_TIME;
    queue->sides[side].brief_sleeps = 0;
    return LONG_SPIN_TIME;
}

static void start_spinning(tq_patience *patience, tq_time now, tq_time spin_time) {
    patience->phase = TQ_SPINNING;
    patience->flags = TQ_GLANCE;
    patience->spin_end = can_spin() ? now + spin_time : now;
}

static void stand_back(const tq_queue *queue, tq_time now, tq_time limit) {
    tq_time pause = TQ_MIN((tq_time)queue->capacity * STAND_BACK_PER_SLOT, LONGEST_STAND_BACK);
    for (tq_time until = TQ_MIN(now + pause, limit); now < until; now = tq_now())
        tq_relax();
}

static void start_waiting(tq_queue *queue, tq_side side, tq_patience *patience, tq_time due) {
    tq_time now = tq_now();
    if (patience->deadline == 0)
        patience->deadline =
            patience->timeout == TQ_FOREVER ? TQ_NEVER : tq_deadline(patience->timeout);
    start_spinning(patience, now, choose_spin_time(queue, side));
    if (follows_stream(queue, side))
        stand_back(queue, now, TQ_MIN(patience->spin_end, due));
}

static void spin_or_arm(tq_queue *queue, tq_side side, tq_patience *patience, tq_time due) {
    tq_time now = tq_now();
    if (now >= patience->deadline) {
        patience->phase = TQ_LAST_TRY;
        patience->flags = 0;
    } else if (now >= due) {
        patience->flags = 0;
    } else if (now >= patience->spin_end) {
        patience->phase = TQ_ARMED;
        patience->flags = 0;
        patience->ticket = queue->backend->arm(queue, side);
    }
}

static tq_status sleep_once(tq_queue *queue, tq_side side, tq_patience *patience, tq_time due) {
    tq_time until = TQ_MIN(patience->deadline, due);
    tq_status status = queue->backend->sleep(queue, side, patience->ticket, until);
    tq_time now = tq_now();
    if (now - patience->spin_end < LONG_SPIN_TIME)
        queue->sides[side].brief_sleeps++;
    start_spinning(patience, now, SPIN_TIME);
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
