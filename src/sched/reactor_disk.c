/* Threads for the requests that can only be done by blocking. They start as they are needed. */
#include "sched/reactor_internal.h"
#include "sched/thread.h"

#include <errno.h>

static ssize_t perform(tq_io *io) {
    if (io->cancelled)
        return -ECANCELED;
    if (io->action != TQ_IO_CALL)
        return tq_io_transfer(io, 0);
    io->call(io);
    return 0;
}

static void *serve(void *argument) {
    tq_reactor *reactor = argument;
    pthread_mutex_lock(&reactor->lock);
    while (!reactor->stopping) {
        tq_io *io = TAILQ_FIRST(&reactor->disk.queue);
        if (!io) {
            pthread_cond_wait(&reactor->disk.work, &reactor->lock);
            continue;
        }
        TAILQ_REMOVE(&reactor->disk.queue, io, link);
        pthread_mutex_unlock(&reactor->lock);
        while (tq_io_advance(io, perform(io))) {
        }
        pthread_mutex_lock(&reactor->lock);
        reactor->disk.requests--;
        tq_io_finish_locked(reactor, io);
    }
    pthread_mutex_unlock(&reactor->lock);
    return NULL;
}

tq_status tq_disk_submit_locked(tq_reactor *reactor, tq_io *io) {
    unsigned count = reactor->disk.count;
    if (reactor->disk.requests >= count && count < TQ_DISK_THREADS) {
        tq_status status =
            tq_thread_start(&reactor->disk.threads[count], "tenq-disk", serve, reactor);
        if (status != TQ_OK && count == 0)
            return status;
        reactor->disk.count += status == TQ_OK;
    }
    reactor->disk.requests++;
    TAILQ_INSERT_TAIL(&reactor->disk.queue, io, link);
    pthread_cond_signal(&reactor->disk.work);
    return TQ_OK;
}

void tq_disk_join(tq_reactor *reactor) {
    pthread_cond_broadcast(&reactor->disk.work);
    for (unsigned i = 0; i < reactor->disk.count; i++)
        pthread_join(reactor->disk.threads[i], NULL);
}
