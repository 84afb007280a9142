/* Timers and I/O that hold no worker: a waker fires when each is done. Any thread may call. */
#pragma once

#include "sched/wait.h"

#include <sys/queue.h>
#include <sys/uio.h>

typedef struct tq_reactor tq_reactor;

/* One small allocation: the thread and the ring start at first use. */
tq_status tq_reactor_new(tq_reactor **reactor);
/* Joins the thread. No request may be in flight; timers that are still set never fire. */
void tq_reactor_free(tq_reactor *reactor);

/*
 * A reactor with no thread: its owner's one thread drives it, and so is handed nothing. Wakers fire
 * inside tq_reactor_turn and tq_io_cancel, which only that thread may call. It must block SIGPIPE.
 */
tq_status tq_reactor_new_driven(tq_reactor **reactor);
/* Serves what is due, waiting until `deadline` at most for something to be. It may return early. */
void tq_reactor_turn(tq_reactor *reactor, tq_time deadline);
/* Ends the wait of the current turn, or else of the next. Any thread may call, and any waker. */
void tq_reactor_rouse(tq_reactor *reactor);

/* Whether a reactor would get io_uring here. Without it, it uses poll and a few threads. */
bool tq_uring_is_usable(void);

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

typedef enum tq_io_action {
    TQ_IO_READ,  /* done once any bytes have come, or none at the end of the input */
    TQ_IO_WRITE, /* done once all are written; never raises SIGPIPE or SIGXFSZ */
    TQ_IO_CALL,  /* runs `call`, which may block on a disk, on a thread of the reactor */
    TQ_IO_POLL,  /* done once a stream has one of the `events`, an error or a hang-up */
} tq_io_action;

#define TQ_IO_HERE (-1) /* as an offset: the descriptor's own position */

/* A request. Zero it once. In flight, it and its buffers stay in place and are the reactor's. */
typedef struct tq_io {
    tq_io_action action;
    int fd;
    /* A pipe, a socket or a terminal. Open a terminal with O_NONBLOCK, or it may stall the rest. */
    bool stream;
    int64_t offset;      /* TQ_IO_HERE for a stream */
    struct iovec *parts; /* not all empty; a write uses them up, and advances `offset` */
    int part_count;
    short events;                   /* as for poll(2) */
    void (*call)(struct tq_io *io); /* a long one gives up once `cancelled` is set */
    /*
     * Optional: runs on a thread of the reactor when the action has ended, well or not. It may set
     * up another action of the same kind on the same descriptor, and return true to have it done.
     */
    bool (*then)(struct tq_io *io);

    /* The outcome of the last action. */
    size_t moved;
    int error; /* an errno value, or 0 */

    /* The reactor's. */
    atomic_bool in_flight, cancelled;
    bool polling;
    tq_waker *waker;
    TAILQ_ENTRY(tq_io) link;
} tq_io;

tq_status tq_io_start(tq_reactor *reactor, tq_io *io);

/*
 * True if the request is not in flight, and its waker is not running. Otherwise `waker` (if not
 * NULL) replaces any earlier one, and fires when it is done. The waker must not call the reactor.
 */
bool tq_io_is_done(tq_reactor *reactor, tq_io *io, tq_waker *waker);

/* Returns once the request is done, with ECANCELED if it was cut short. Only a disk delays that. */
void tq_io_cancel(tq_reactor *reactor, tq_io *io);

/*
 * Does a read on this thread if its bytes are at hand, which saves waking two. False if it would
 * wait or if the system cannot tell; nothing has changed then.
 */
bool tq_io_try_read(tq_io *io);
