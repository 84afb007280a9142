/* Serves streams where io_uring is refused: poll, then a call that does not wait. */
#include "sched/reactor_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A descriptor that other processes share cannot be given O_NONBLOCK. */
static ssize_t transfer_when_ready(const tq_io *io) {
    if (io->action == TQ_IO_POLL)
        return 0;
    ssize_t result = tq_io_transfer(io, io->stream ? RWF_NOWAIT : 0);
    if (result != -EOPNOTSUPP)
        return result;
    if (io->action == TQ_IO_READ || fcntl(io->fd, F_GETFL) & O_NONBLOCK)
        return tq_io_transfer(io, 0);
    /* A pipe that polls as writable has room for this much. */
    struct iovec part = *io->parts;
    for (int i = 1; part.iov_len == 0; i++)
        part = io->parts[i];
    ssize_t written = write(io->fd, part.iov_base, TQ_MIN(part.iov_len, PIPE_BUF));
    return written < 0 ? -errno : written;
}

/* Lists the active requests in order, and leaves a place after them for the doorbell. */
static void list_descriptors(tq_reactor *reactor) {
    reactor->watched.count = 0;
    for (tq_io *io = TAILQ_FIRST(&reactor->active), *next; io; io = next) {
        next = TAILQ_NEXT(io, link);
        if (io->cancelled || TQ_RESERVE(reactor->watched, 2) != TQ_OK)
            tq_io_abort(reactor, io);
        else
            reactor->watched.items[reactor->watched.count++] =
                (struct pollfd){.fd = io->fd, .events = tq_io_events(io)};
    }
}

void tq_poll_wait(tq_reactor *reactor, tq_time deadline) {
    list_descriptors(reactor);
    size_t count = reactor->watched.count;
    struct pollfd alone, *watched = count > 0 ? reactor->watched.items : &alone;
    watched[count] = (struct pollfd){.fd = reactor->doorbell, .events = POLLIN};
    struct timespec limit = tq_time_until(deadline);
    if (ppoll(watched, count + 1, deadline == TQ_NEVER ? NULL : &limit, NULL) <= 0)
        return;
    eventfd_t rings;
    if (watched[count].revents)
        eventfd_read(reactor->doorbell, &rings);
    for (tq_io *io = TAILQ_FIRST(&reactor->active), *next; io; io = next, watched++) {
        next = TAILQ_NEXT(io, link);
        if (watched->revents && !tq_io_advance(io, transfer_when_ready(io)))
            tq_io_retire(reactor, io);
    }
}
