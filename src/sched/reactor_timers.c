/* A binary heap of timers, under the reactor's lock. `position` is 1 for the first, 0 if unset. */
#include "sched/reactor_internal.h"

static tq_timer *timer_at(const tq_reactor *reactor, size_t position) {
    return reactor->timers.items[position - 1];
}

static void place(tq_reactor *reactor, tq_timer *timer, size_t position) {
    reactor->timers.items[position - 1] = timer;
    timer->position = position;
}

/* Fills the hole at `position` with `timer`, moving it up or down to where it belongs. */
static void sift(tq_reactor *reactor, tq_timer *timer, size_t position) {
    for (; position > 1 && timer->deadline < timer_at(reactor, position / 2)->deadline;
         position /= 2)
        place(reactor, timer_at(reactor, position / 2), position);
    for (size_t child; (child = 2 * position) <= reactor->timers.count; position = child) {
        child += child < reactor->timers.count &&
                 timer_at(reactor, child + 1)->deadline < timer_at(reactor, child)->deadline;
        if (timer->deadline <= timer_at(reactor, child)->deadline)
            break;
        place(reactor, timer_at(reactor, child), position);
    }
    place(reactor, timer, position);
}

static void unset(tq_reactor *reactor, tq_timer *timer) {
    tq_timer *last = reactor->timers.items[--reactor->timers.count];
    if (last != timer)
        sift(reactor, last, timer->position);
    timer->position = 0;
}

static tq_status set_locked(tq_reactor *reactor, tq_timer *timer, tq_time deadline) {
    TQ_TRY(tq_reactor_alert_locked(reactor, deadline));
    if (timer->position == 0) {
        TQ_TRY(TQ_RESERVE(reactor->timers, 1));
        timer->position = ++reactor->timers.count;
    }
    timer->deadline = deadline;
    sift(reactor, timer, timer->position);
    return TQ_OK;
}

tq_status tq_timer_set(tq_reactor *reactor, tq_timer *timer, tq_time deadline) {
    pthread_mutex_lock(&reactor->lock);
    tq_status status = set_locked(reactor, timer, deadline);
    pthread_mutex_unlock(&reactor->lock);
    return status;
}

void tq_timer_cancel(tq_reactor *reactor, tq_timer *timer) {
    pthread_mutex_lock(&reactor->lock);
    /* The wait comes first, since the waker may set its timer again. */
    while (reactor->firing == timer)
        pthread_cond_wait(&reactor->progress, &reactor->lock);
    if (timer->position != 0)
        unset(reactor, timer);
    pthread_mutex_unlock(&reactor->lock);
}

tq_time tq_timers_next_locked(const tq_reactor *reactor) {
    return reactor->timers.count > 0 ? timer_at(reactor, 1)->deadline : TQ_NEVER;
}

tq_time tq_timers_fire_locked(tq_reactor *reactor) {
    /* One reading of the clock, so that a timer which keeps setting itself cannot starve I/O. */
    tq_time now = reactor->timers.count > 0 ? tq_now() : 0;
    while (reactor->timers.count > 0 && !reactor->stopping) {
        tq_timer *first = timer_at(reactor, 1);
        if (first->deadline > now)
            return first->deadline;
        tq_waker *waker = first->waker;
        unset(reactor, first);
        reactor->firing = first;
        pthread_mutex_unlock(&reactor->lock);
        tq_wake(waker);
        pthread_mutex_lock(&reactor->lock);
        reactor->firing = NULL;
        pthread_cond_broadcast(&reactor->progress);
    }
    return TQ_NEVER;
}
