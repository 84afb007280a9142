/* How the streams of a private queue end and begin (law 7). */
#include "queues/private/private.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void close_newest_locked(tq_private_queue *queue) {
    queue->streams.items[queue->streams.count - 1].end = tq_ring_set_barred(&queue->ring, true);
    queue->closed_streams++;
}

void tq_close_if_finished_locked(tq_private_queue *queue) {
    uint64_t newest = tq_newest_stream_locked(queue);
    if (newest < queue->closed_streams ||
        queue->streams.items[queue->streams.count - 1].finished < queue->options.producers)
        return;
    for (const tq_private_handle *handle = queue->handles; handle; handle = handle->next)
        if (handle->live && handle->stream == newest)
            return;
    close_newest_locked(queue);
}

tq_status tq_private_join(tq_queue *front) {
    tq_private_handle *handle = tq_private_handle_of(front);
    pthread_mutex_lock(&handle->queue->lock);
    handle->live = true;
    pthread_mutex_unlock(&handle->queue->lock);
    return TQ_OK;
}

tq_status tq_private_finish(tq_queue *front) {
    tq_private_handle *handle = tq_private_handle_of(front);
    pthread_mutex_lock(&handle->queue->lock);
    handle->live = false;
    tq_stream_locked(handle)->finished++;
    tq_close_if_finished_locked(handle->queue);
    tq_private_unlock_and_notify(handle->queue);
    return TQ_OK;
}

/* With no memory for the cause the stream still fails: its readers must not be left waiting. */
tq_status tq_private_close(tq_queue *front, const char *cause) {
    tq_private_handle *handle = tq_private_handle_of(front);
    pthread_mutex_lock(&handle->queue->lock);
    if (!tq_stream_is_closed(handle)) {
        tq_stream *stream = tq_stream_locked(handle);
        stream->failed = cause != NULL;
        stream->cause = cause ? strndup(cause, TQ_MESSAGE_SIZE - 1) : NULL;
        close_newest_locked(handle->queue);
    }
    tq_private_unlock_and_notify(handle->queue);
    return TQ_OK;
}

static tq_status open_stream_locked(tq_private_queue *queue) {
    TQ_TRY(TQ_PUSH(queue->streams, (tq_stream){.end = UINT64_MAX}));
    /* Before the gate opens, so that an old handle that passes it sees the new number. */
    tq_update_express_locked(queue);
    tq_ring_set_barred(&queue->ring, queue->discarding);
    if (queue->may_bias)
        tq_ring_bias(&queue->ring);
    return TQ_OK;
}

static void forget_deserted_streams_locked(tq_private_queue *queue) {
    uint64_t oldest = UINT64_MAX;
    for (const tq_private_handle *handle = queue->handles; handle; handle = handle->next)
        oldest = TQ_MIN(oldest, handle->stream);
    size_t deserted = oldest - queue->first_stream;
    if (deserted == 0)
        return;
    tq_stream *streams = queue->streams.items;
    for (size_t i = 0; i < deserted; i++)
        free(streams[i].cause);
    queue->streams.count -= deserted;
    memmove(streams, streams + deserted, queue->streams.count * sizeof *streams);
    queue->first_stream = oldest;
}

static tq_status reopen_locked(tq_private_handle *handle, bool *moved) {
    tq_private_queue *queue = handle->queue;
    if (!tq_stream_is_closed(handle))
        return TQ_OK;
    if (handle->stream == tq_newest_stream_locked(queue))
        TQ_TRY(open_stream_locked(queue));
    handle->live = false;
    handle->busy = true;
    handle->stream++;
    forget_deserted_streams_locked(queue);
    *moved = true;
    return TQ_OK;
}

tq_status tq_private_reopen(tq_queue *front, bool *moved) {
    tq_private_handle *handle = tq_private_handle_of(front);
    pthread_mutex_lock(&handle->queue->lock);
    tq_status status = reopen_locked(handle, moved);
    tq_private_unlock_and_notify(handle->queue);
    return status;
}

static bool is_drained_locked(const tq_private_handle *reader) {
    const tq_private_queue *queue = reader->queue;
    uint64_t end = tq_stream_locked(reader)->end;
    return queue->ring.head.at >= end &&
           (tq_returned_locked(queue) == 0 || tq_lease_position(queue->line.items) >= end);
}

static bool may_come_back_locked(const tq_private_handle *reader) {
    for (const tq_private_handle *other = reader->queue->handles; other; other = other->next)
        if (other->busy && other->stream <= reader->stream && other->spare_places < other->places)
            return true;
    return false;
}

tq_status tq_private_reach_end(tq_queue *front, tq_ending *ending) {
    tq_private_handle *handle = tq_private_handle_of(front);
    tq_private_queue *queue = handle->queue;
    pthread_mutex_lock(&queue->lock);
    bool drained = is_drained_locked(handle), was_busy = handle->busy;
    if (drained)
        handle->busy = false;
    bool ended = drained && !may_come_back_locked(handle);
    if (ended) {
        const tq_stream *stream = tq_stream_locked(handle);
        ending->set_aside = stream->set_aside;
        ending->failed = stream->failed;
        if (stream->failed)
            snprintf(ending->cause, sizeof ending->cause, "%s",
                     stream->cause ? stream->cause : "a producer failed, out of memory");
    }
    pthread_mutex_unlock(&queue->lock);
    if (drained && was_busy)
        tq_private_notify(queue, TQ_READABLE);
    return ended ? TQ_END : TQ_PENDING;
}
