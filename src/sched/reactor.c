/*
 * One thread serves timers and requests, with io_uring or else with poll. What neither can wait
 * for goes to the disk threads. All of them block signals, so a write's SIGPIPE goes nowhere.
 * In a driven reactor, "the thread" is its owner's, for as long as that is inside a turn.
 *
 * `lock` guards what the threads share. Before it sleeps, the thread notes until when; whoever
 * needs it sooner rings the doorbell, so a busy or an idle reactor costs no system call.
 *
 * A request is in one place at a time: `submitted`, `active`, the disk queue or a disk thread.
 * Whoever holds it checks `cancelled` before each system call, and finishes it: under the lock, it
 * fires the waker and only then clears `in_flight`, after which the owner may free both.
 */
#include "sched/reactor_internal.h"
#include "sched/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

tq_status tq_reactor_new(tq_reactor **reactor) {
    tq_reactor *fresh = malloc(sizeof *fresh);
    if (!fresh)
        return tq_no_memory();
    *fresh = (tq_reactor){.lock = PTHREAD_MUTEX_INITIALIZER,
                          .progress = PTHREAD_COND_INITIALIZER,
                          .disk.work = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&fresh->submitted);
    TAILQ_INIT(&fresh->active);
    TAILQ_INIT(&fresh->disk.queue);
    *reactor = fresh;
    return TQ_OK;
}

void tq_reactor_free(tq_reactor *reactor) {
    if (!reactor)
        return;
    pthread_mutex_lock(&reactor->lock);
    reactor->stopping = true;
    pthread_mutex_unlock(&reactor->lock);
    if (reactor->started) {
        tq_reactor_rouse(reactor);
        if (reactor->driven)
            tq_ring_free(reactor->ring);
        else
            pthread_join(reactor->thread, NULL);
        close(reactor->doorbell);
    }
    tq_disk_join(reactor);
    pthread_mutex_destroy(&reactor->lock);
    free(reactor->timers.items);
    free(reactor->watched.items);
    free(reactor);
}

/* io_uring would pass a file's write to a thread of its own, after two more wake-ups. */
static bool needs_disk_thread(const tq_reactor *reactor, const tq_io *io) {
    return io->action == TQ_IO_CALL ||
           (!io->stream && (io->action == TQ_IO_WRITE || reactor->ring_refused));
}

void tq_io_finish_locked(tq_reactor *reactor, tq_io *io) {
    if (io->waker)
        tq_wake(io->waker);
    if (io->cancelled)
        pthread_cond_broadcast(&reactor->progress);
    /* Release, for the acquire in tq_io_is_done: the outcome and the bytes are in place. */
    atomic_store_explicit(&io->in_flight, false, memory_order_release);
}

void tq_io_retire(tq_reactor *reactor, tq_io *io) {
    TAILQ_REMOVE(&reactor->active, io, link);
    pthread_mutex_lock(&reactor->lock);
    tq_io_finish_locked(reactor, io);
    pthread_mutex_unlock(&reactor->lock);
}

static void use_up_parts(tq_io *io, size_t bytes) {
    if (io->offset != TQ_IO_HERE)
        io->offset += (int64_t)bytes;
    for (; io->part_count > 0 && bytes >= io->parts->iov_len; io->parts++, io->part_count--)
        bytes -= io->parts->iov_len;
    if (bytes > 0)
        *io->parts =
            (struct iovec){(char *)io->parts->iov_base + bytes, io->parts->iov_len - bytes};
}

static bool action_goes_on(tq_io *io, ssize_t result) {
    if (result == -EINTR || (result == -EAGAIN && io->stream))
        return true;
    if (result < 0) {
        io->error = (int)-result;
        return false;
    }
    io->moved += (size_t)result;
    if (io->action != TQ_IO_WRITE)
        return false;
    use_up_parts(io, (size_t)result);
    if (result == 0 && io->part_count > 0)
        io->error = EIO;
    return result > 0 && io->part_count > 0;
}

bool tq_io_advance(tq_io *io, ssize_t result) {
    if (action_goes_on(io, result)) {
        if (!io->cancelled)
            return true;
        io->error = ECANCELED;
    }
    if (!io->then || !io->then(io))
        return false;
    io->moved = 0;
    io->error = io->cancelled ? ECANCELED : 0;
    return io->error == 0;
}

void tq_io_abort(tq_reactor *reactor, tq_io *io) {
    while (tq_io_advance(io, io->cancelled ? -ECANCELED : -ENOMEM)) {
    }
    tq_io_retire(reactor, io);
    /* This comes before the turn's wait, and the waker may have left work for this very thread. */
    if (reactor->driven)
        tq_reactor_rouse(reactor);
}

ssize_t tq_io_transfer(const tq_io *io, int flags) {
    ssize_t result = io->action == TQ_IO_READ
                         ? preadv2(io->fd, io->parts, io->part_count, io->offset, flags)
                         : pwritev2(io->fd, io->parts, io->part_count, io->offset, flags);
    return result < 0 ? -errno : result;
}

static void take_on(tq_reactor *reactor, tq_io *io) {
    /* Only a request submitted before the ring was refused can be in the wrong place. */
    if (needs_disk_thread(reactor, io)) {
        pthread_mutex_lock(&reactor->lock);
        tq_status status = tq_disk_submit_locked(reactor, io);
        pthread_mutex_unlock(&reactor->lock);
        if (status == TQ_OK)
            return;
    }
    TAILQ_INSERT_TAIL(&reactor->active, io, link);
    /* A FIFO that has had no writer yet reads as ended, but does not poll so. */
    io->polling = io->stream && io->action != TQ_IO_WRITE;
    if (reactor->ring)
        tq_ring_submit(reactor, io);
}

/* False if it must be called again. Without a ring, tq_poll_wait sees to cancelled requests. */
static bool pass_on_cancellations(tq_reactor *reactor) {
    bool all = true;
    for (tq_io *io = TAILQ_FIRST(&reactor->active); io && reactor->ring; io = TAILQ_NEXT(io, link))
        if (io->cancelled)
            all &= tq_ring_cancel(reactor, io);
    return all;
}

/* Unlocks while it waits. */
static void turn_locked(tq_reactor *reactor, tq_time deadline) {
    /* Made here because closing a ring interrupts the system calls of the thread that made it. */
    if (!reactor->ring && !reactor->ring_refused) {
        reactor->ring = tq_ring_new();
        reactor->ring_refused = !reactor->ring;
    }
    tq_io_list fresh = TAILQ_HEAD_INITIALIZER(fresh);
    TAILQ_CONCAT(&fresh, &reactor->submitted, link);
    bool cancelling = reactor->cancelling;
    reactor->cancelling = false;
    reactor->asleep_until = deadline;
    pthread_mutex_unlock(&reactor->lock);

    for (tq_io *io; (io = TAILQ_FIRST(&fresh));) {
        TAILQ_REMOVE(&fresh, io, link);
        take_on(reactor, io);
    }
    cancelling = cancelling && !pass_on_cancellations(reactor);
    (reactor->ring ? tq_ring_wait : tq_poll_wait)(reactor, cancelling ? 0 : deadline);

    pthread_mutex_lock(&reactor->lock);
    reactor->cancelling |= cancelling;
    reactor->asleep_until = 0;
}

static void *serve(void *argument) {
    tq_reactor *reactor = argument;
    pthread_mutex_lock(&reactor->lock);
    for (tq_time deadline; deadline = tq_timers_fire_locked(reactor), !reactor->stopping;)
        turn_locked(reactor, deadline);
    pthread_mutex_unlock(&reactor->lock);
    tq_ring_free(reactor->ring);
    return NULL;
}

/* Timers fire after the wait, so that the driver sees what their wakers did before it sleeps. */
void tq_reactor_turn(tq_reactor *reactor, tq_time deadline) {
    pthread_mutex_lock(&reactor->lock);
    turn_locked(reactor, TQ_MIN(deadline, tq_timers_next_locked(reactor)));
    tq_timers_fire_locked(reactor);
    pthread_mutex_unlock(&reactor->lock);
}

void tq_reactor_rouse(tq_reactor *reactor) {
    eventfd_write(reactor->doorbell, 1);
}

static tq_status start_locked(tq_reactor *reactor) {
    reactor->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (reactor->doorbell < 0)
        return tq_fail_errno(errno, "cannot start the reactor");
    tq_status status =
        reactor->driven ? TQ_OK : tq_thread_start(&reactor->thread, "tenq-reactor", serve, reactor);
    reactor->started = status == TQ_OK;
    if (!reactor->started)
        close(reactor->doorbell);
    return status;
}

tq_status tq_reactor_new_driven(tq_reactor **reactor) {
    tq_reactor *fresh;
    TQ_TRY(tq_reactor_new(&fresh));
    fresh->driven = true;
    tq_status status = start_locked(fresh);
    if (status == TQ_OK)
        *reactor = fresh;
    else
        tq_reactor_free(fresh);
    return status;
}

tq_status tq_reactor_alert_locked(tq_reactor *reactor, tq_time deadline) {
    if (!reactor->started)
        return start_locked(reactor);
    if (reactor->asleep_until != 0 && deadline < reactor->asleep_until) {
        reactor->asleep_until = 0;
        tq_reactor_rouse(reactor);
    }
    return TQ_OK;
}

tq_status tq_io_start(tq_reactor *reactor, tq_io *io) {
    io->moved = 0;
    io->error = 0;
    io->waker = NULL;
    atomic_store_explicit(&io->cancelled, false, memory_order_relaxed);
    pthread_mutex_lock(&reactor->lock);
    tq_status status;
    if (needs_disk_thread(reactor, io))
        status = tq_disk_submit_locked(reactor, io);
    else if ((status = tq_reactor_alert_locked(reactor, 0)) == TQ_OK)
        TAILQ_INSERT_TAIL(&reactor->submitted, io, link);
    atomic_store_explicit(&io->in_flight, status == TQ_OK, memory_order_relaxed);
    pthread_mutex_unlock(&reactor->lock);
    return status;
}

bool tq_io_is_done(tq_reactor *reactor, tq_io *io, tq_waker *waker) {
    /* Acquire, for the release in tq_io_finish_locked. */
    bool done = !atomic_load_explicit(&io->in_flight, memory_order_acquire);
    if (done || !waker)
        return done;
    pthread_mutex_lock(&reactor->lock);
    io->waker = waker;
    done = !io->in_flight;
    pthread_mutex_unlock(&reactor->lock);
    return done;
}

void tq_io_cancel(tq_reactor *reactor, tq_io *io) {
    if (tq_io_is_done(reactor, io, NULL))
        return;
    pthread_mutex_lock(&reactor->lock);
    io->waker = NULL;
    io->cancelled = true;
    reactor->cancelling = true;
    if (reactor->started)
        tq_reactor_alert_locked(reactor, 0);
    while (io->in_flight) {
        if (reactor->driven && !needs_disk_thread(reactor, io))
            turn_locked(reactor, 0);
        else
            pthread_cond_wait(&reactor->progress, &reactor->lock);
    }
    pthread_mutex_unlock(&reactor->lock);
}

bool tq_io_try_read(tq_io *io) {
    /* An end or an error is left to a real request: some kernels report a false end here. */
    ssize_t result = tq_io_transfer(io, RWF_NOWAIT);
    if (result <= 0)
        return false;
    io->moved = (size_t)result;
    io->error = 0;
    return true;
}
