/* What the files of the reactor share. reactor.c has the protocol. */
#pragma once

#include "core/array.h"
#include "sched/reactor.h"

#include <poll.h>
#include <pthread.h>

/* Enough that one slow disk does not hold up the others. */
#define TQ_DISK_THREADS 4

typedef TAILQ_HEAD(tq_io_list, tq_io) tq_io_list;

struct tq_reactor {
    pthread_mutex_t lock;
    pthread_cond_t progress; /* a cancelled request is done, or a timer's waker has returned */
    bool started, stopping;
    bool driven; /* its owner's thread stands in for its own */
    bool ring_refused;
    bool cancelling;             /* some request in `active` may be newly cancelled */
    tq_time asleep_until;        /* 0 while the thread is awake, or has been rung */
    tq_io_list submitted;        /* for the thread to pick up */
    TQ_ARRAY(tq_timer *) timers; /* a heap, earliest first */
    const tq_timer *firing;

    struct {
        pthread_cond_t work;
        tq_io_list queue;
        unsigned count, requests; /* threads; requests queued or being served */
        pthread_t threads[TQ_DISK_THREADS];
    } disk;

    pthread_t thread;
    int doorbell; /* an eventfd */

    /* Only the reactor's thread touches these. */
    tq_io_list active;
    struct tq_ring *ring; /* NULL where io_uring is refused */
    TQ_ARRAY(struct pollfd) watched;
};

/* Starts the thread if need be, and has it look at the shared state by `deadline`. */
tq_status tq_reactor_alert_locked(tq_reactor *reactor, tq_time deadline);

tq_time tq_timers_next_locked(const tq_reactor *reactor);
/* Fires the timers that are due, unlocking around each, and returns the next deadline. */
tq_time tq_timers_fire_locked(tq_reactor *reactor);

/* Accounts for one system call's count or negated errno. True if the request needs another. */
bool tq_io_advance(tq_io *io, ssize_t result);
void tq_io_finish_locked(tq_reactor *reactor, tq_io *io);
/* Takes a request out of `active`, and finishes it. */
void tq_io_retire(tq_reactor *reactor, tq_io *io);
/* Retires an active request that is cancelled, or for which there is no memory. */
void tq_io_abort(tq_reactor *reactor, tq_io *io);
/* One preadv2 or pwritev2: a count, or a negated errno. */
ssize_t tq_io_transfer(const tq_io *io, int flags);

tq_status tq_disk_submit_locked(tq_reactor *reactor, tq_io *io);
void tq_disk_join(tq_reactor *reactor);

/* The two ways to serve `active`. A wait ends at the doorbell, at `deadline` or after progress. */
struct tq_ring *tq_ring_new(void);
void tq_ring_free(struct tq_ring *ring);
void tq_ring_submit(tq_reactor *reactor, tq_io *io);
/* False if there was no room to ask: call it again. */
bool tq_ring_cancel(tq_reactor *reactor, tq_io *io);
void tq_ring_wait(tq_reactor *reactor, tq_time deadline);

void tq_poll_wait(tq_reactor *reactor, tq_time deadline);

static inline short tq_io_events(const tq_io *io) {
    if (io->action == TQ_IO_POLL)
        return io->events;
    return io->action == TQ_IO_READ ? POLLIN : POLLOUT;
}

static inline struct timespec tq_time_until(tq_time deadline) {
    tq_time now = tq_now(), left = deadline > now ? deadline - now : 0;
    return (struct timespec){left / TQ_SECOND, left % TQ_SECOND};
}
