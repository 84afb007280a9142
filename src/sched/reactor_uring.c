/* Serves requests with io_uring. Only the reactor's thread touches the ring. */
#include "sched/reactor_internal.h"

#include <errno.h>
#include <liburing.h>
#include <stdlib.h>
#include <sys/eventfd.h>

/* How many requests one system call submits. Any number may be in flight. */
enum { ENTRIES = 64 };

/* No completion is dropped, and a wait takes its timeout directly: Linux 5.11. */
#define NEEDED_FEATURES (IORING_FEAT_NODROP | IORING_FEAT_EXT_ARG)

/* An entry's user data is its request, this struct for the doorbell, or NULL for a cancellation. */
struct tq_ring {
    struct io_uring uring;
    bool doorbell_watched;
};

/*
 * From Linux 6.1, a completion can wait until the ring's thread asks for it. Otherwise whoever
 * causes one must interrupt that thread's core, which costs microseconds on a virtual machine.
 */
#define UNHURRIED \
    (IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_TASKRUN_FLAG)

struct tq_ring *tq_ring_new(void) {
    struct tq_ring *ring = calloc(1, sizeof *ring);
    if (ring && (io_uring_queue_init(ENTRIES, &ring->uring, UNHURRIED) == 0 ||
                 io_uring_queue_init(ENTRIES, &ring->uring, 0) == 0)) {
        if ((ring->uring.features & NEEDED_FEATURES) == NEEDED_FEATURES)
            return ring;
        io_uring_queue_exit(&ring->uring);
    }
    free(ring);
    return NULL;
}

void tq_ring_free(struct tq_ring *ring) {
    if (ring)
        io_uring_queue_exit(&ring->uring);
    free(ring);
}

bool tq_uring_is_usable(void) {
    struct tq_ring *ring = tq_ring_new();
    bool usable = ring != NULL;
    tq_ring_free(ring);
    return usable;
}

/* NULL only if the kernel is out of memory. */
static struct io_uring_sqe *next_entry(struct tq_ring *ring) {
    if (io_uring_sq_space_left(&ring->uring) == 0)
        io_uring_submit(&ring->uring);
    return io_uring_get_sqe(&ring->uring);
}

void tq_ring_submit(tq_reactor *reactor, tq_io *io) {
    struct io_uring_sqe *entry = io->cancelled ? NULL : next_entry(reactor->ring);
    if (!entry) {
        tq_io_abort(reactor, io);
        return;
    }
    unsigned count = (unsigned)io->part_count;
    if (io->polling)
        io_uring_prep_poll_add(entry, io->fd, (unsigned)tq_io_events(io));
    else if (io->action == TQ_IO_READ)
        io_uring_prep_readv(entry, io->fd, io->parts, count, (uint64_t)io->offset);
    else
        io_uring_prep_writev(entry, io->fd, io->parts, count, (uint64_t)io->offset);
    io_uring_sqe_set_data(entry, io);
}

bool tq_ring_cancel(tq_reactor *reactor, tq_io *io) {
    struct io_uring_sqe *entry = next_entry(reactor->ring);
    if (entry) {
        io_uring_prep_cancel(entry, io, 0);
        io_uring_sqe_set_data(entry, NULL);
    }
    return entry != NULL;
}

static void complete(tq_reactor *reactor, tq_io *io, int result) {
    bool became_ready = io->polling && result >= 0 && io->action != TQ_IO_POLL;
    io->polling = result == -EAGAIN && io->stream;
    if (became_ready || tq_io_advance(io, result))
        tq_ring_submit(reactor, io);
    else
        tq_io_retire(reactor, io);
}

static void watch_doorbell(tq_reactor *reactor) {
    struct io_uring_sqe *entry = next_entry(reactor->ring);
    if (entry) {
        io_uring_prep_poll_add(entry, reactor->doorbell, POLLIN);
        io_uring_sqe_set_data(entry, reactor->ring);
        reactor->ring->doorbell_watched = true;
    }
}

/* With nothing to submit or collect, a deadline of 0 makes no system call. */
static void submit_and_wait(struct io_uring *uring, tq_time deadline) {
    if (deadline == 0) {
        io_uring_submit(uring);
        return;
    }
    struct timespec left = tq_time_until(deadline);
    struct __kernel_timespec limit = {left.tv_sec, left.tv_nsec};
    struct io_uring_cqe *first;
    io_uring_submit_and_wait_timeout(uring, &first, 1, deadline == TQ_NEVER ? NULL : &limit, NULL);
}

void tq_ring_wait(tq_reactor *reactor, tq_time deadline) {
    struct tq_ring *ring = reactor->ring;
    if (!ring->doorbell_watched)
        watch_doorbell(reactor);
    submit_and_wait(&ring->uring, ring->doorbell_watched ? deadline : 0);
    struct io_uring_cqe *completion;
    while (io_uring_peek_cqe(&ring->uring, &completion) == 0) {
        void *owner = io_uring_cqe_get_data(completion);
        int result = completion->res;
        io_uring_cqe_seen(&ring->uring, completion);
        if (owner == ring) {
            eventfd_t rings;
            eventfd_read(reactor->doorbell, &rings);
            ring->doorbell_watched = false;
        } else if (owner) {
            complete(reactor, owner, result);
        }
    }
}
