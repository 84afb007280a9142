/* Timers and file I/O that hold no worker: a waker fires when each is done. Any thread may call. */
#pragma once

#include "sched/wait.h"

typedef struct tq_reactor tq_reactor;

/* One small allocation: the thread and the ring start at first use. */
tq_status tq_reactor_new(tq_reactor **reactor);
/* Joins the thread. No request may be in flight; timers that are still set never fire. */
void tq_reactor_free(tq_reactor *reactor);

/* Zero it and set `waker`. It must stay in place until it has fired or been cancelled. */
typedef struct tq_timer {
    tq_waker *waker;
    tq_time deadline;
    size_t position; /* the reactor's */
} tq_timer;

/* Sets the timer, or moves it. */
tq_status tq_timer_set(tq_reactor *reactor, tq_timer *timer, tq_time deadline);
/* Once this returns, the waker is not running and will not. */
void tq_timer_cancel(tq_reactor *reactor, tq_timer *timer);
