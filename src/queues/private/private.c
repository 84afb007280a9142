/* The life of a private queue and of its handles, and its table of operations. */
#include "queues/private/private.h"

#include <stdlib.h>

static const tq_backend backend;

static tq_private_queue *queue_of(const tq_queue *front) {
    return tq_private_handle_of(front)->queue;
}

/* On the stream of `sibling`, if there is one. */
static tq_status add_handle(tq_private_queue *queue, const tq_private_handle *sibling,
                            tq_queue **front) {
    tq_private_handle *handle = aligned_alloc(_Alignof(tq_private_handle), sizeof *handle);
    if (!handle)
        return tq_no_memory();
    *handle = (tq_private_handle){.queue = queue, .busy = true, .link_here = &queue->handles};
    tq_queue_init(&handle->front, &backend, queue->options.capacity,
                  (tq_queue_traits){.identity = queue, .is_tap = queue->options.drop_oldest});
    pthread_mutex_lock(&queue->lock);
    handle->stream = sibling ? sibling->stream : 0;
    handle->next = queue->handles;
    if (handle->next)
        handle->next->link_here = &handle->next;
    queue->handles = handle;
    queue->users++;
    pthread_mutex_unlock(&queue->lock);
    *front = &handle->front;
    return TQ_OK;
}

static void free_queue(tq_private_queue *queue) {
    TQ_EACH (lease, queue->line)
        tq_item_release(lease->item);
    TQ_EACH (stream, queue->streams)
        free(stream->cause);
    free(queue->line.items);
    free(queue->streams.items);
    tq_ring_deinit(&queue->ring);
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}

static tq_queue_options with_defaults(const tq_queue_options *stated) {
    tq_queue_options options = stated ? *stated : (tq_queue_options){0};
    if (!options.capacity)
        options.capacity = TQ_DEFAULT_CAPACITY;
    if (!options.producers)
        options.producers = TQ_DEFAULT_PRODUCERS;
    if (!options.max_deliveries)
        options.max_deliveries = TQ_DEFAULT_MAX_DELIVERIES;
    return options;
}

static tq_status set_up(tq_private_queue *queue, tq_queue **front) {
    TQ_TRY(tq_ring_init(&queue->ring, queue->options.capacity));
    TQ_TRY(TQ_PUSH(queue->streams, (tq_stream){.end = UINT64_MAX}));
    /* A tap's producer takes too. */
    queue->may_bias = queue->options.one_to_one && !queue->options.drop_oldest;
    if (queue->may_bias)
        tq_ring_bias(&queue->ring);
    return add_handle(queue, NULL, front);
}

tq_status tq_queue_new(const tq_queue_options *options, tq_queue **queue) {
    if (options && options->capacity > TQ_MAX_CAPACITY)
        return tq_fail(TQ_LIMIT, "a queue's capacity is at most %d, not %zu", TQ_MAX_CAPACITY,
                       options->capacity);
    tq_private_queue *fresh = aligned_alloc(_Alignof(tq_private_queue), sizeof *fresh);
    if (!fresh)
        return tq_no_memory();
    *fresh =
        (tq_private_queue){.options = with_defaults(options), .lock = PTHREAD_MUTEX_INITIALIZER};
    tq_status status = set_up(fresh, queue);
    if (status != TQ_OK)
        free_queue(fresh);
    return status;
}

static tq_status dup_handle(tq_queue *front, tq_queue **other) {
    return add_handle(queue_of(front), tq_private_handle_of(front), other);
}

/* The last user empties the queue, for its items may carry holds that keep its own handles. */
static void leave(tq_queue *front) {
    tq_private_handle *handle = tq_private_handle_of(front);
    tq_private_queue *queue = handle->queue;
    pthread_mutex_lock(&queue->lock);
    handle->live = handle->busy = false;
    tq_unlist_locked(handle, TQ_READABLE);
    tq_unlist_locked(handle, TQ_WRITABLE);
    bool last = --queue->users == 0;
    tq_close_if_finished_locked(queue);
    tq_private_unlock_and_notify(queue);
    if (last)
        tq_private_purge(queue);
}

static void destroy(tq_queue *front) {
    tq_private_handle *handle = tq_private_handle_of(front);
    tq_private_queue *queue = handle->queue;
    pthread_mutex_lock(&queue->lock);
    *handle->link_here = handle->next;
    if (handle->next)
        handle->next->link_here = handle->link_here;
    queue->places -= handle->places;
    bool last = !queue->handles;
    pthread_mutex_unlock(&queue->lock);
    tq_queue_deinit(front);
    free(handle);
    if (last)
        free_queue(queue);
}

static uint64_t progress(const tq_queue *front, tq_side side) {
    const tq_ring *ring = &queue_of(front)->ring;
    return side == TQ_READABLE ? ring->head.at : ring->tail.at;
}

static uint64_t less(uint64_t total, uint64_t part) {
    return total - TQ_MIN(part, total);
}

static uint64_t own_stream(const tq_queue *front) {
    return ((const tq_private_handle *)front)->stream;
}

/* The fast paths count nothing: the figures follow from the cursors and the places. */
static tq_status get_stats(tq_queue *front, tq_queue_stats *stats) {
    tq_private_queue *queue = queue_of(front);
    pthread_mutex_lock(&queue->lock);
    uint64_t head = queue->ring.head.at, held = 0;
    for (const tq_private_handle *handle = queue->handles; handle; handle = handle->next)
        held += handle->places - handle->spare_places;
    uint64_t tail = tq_position_of(queue->ring.tail.at), newest = tq_newest_stream_locked(queue);
    *stats = (tq_queue_stats){
        .capacity = queue->options.capacity,
        .waiting = TQ_MIN(tail - head, queue->options.capacity) + tq_returned_locked(queue),
        .held = held,
        .put = tail + queue->turned_away,
        .settled = less(head + queue->turned_away, queue->line.count + held + queue->dropped),
        .redelivered = queue->redelivered,
        .failed = queue->set_aside,
        .dropped = queue->dropped,
        .stream = newest,
        .closed = newest < queue->closed_streams,
    };
    pthread_mutex_unlock(&queue->lock);
    return TQ_OK;
}

static void discard(tq_queue *front) {
    tq_private_queue *queue = queue_of(front);
    pthread_mutex_lock(&queue->lock);
    queue->discarding = true;
    tq_end_bias_locked(queue);
    tq_update_express_locked(queue);
    tq_ring_set_barred(&queue->ring, true);
    pthread_mutex_unlock(&queue->lock);
    tq_private_purge(queue);
}

static const tq_backend backend = {
    .carries_holds = true,
    .dup = dup_handle,
    .join = tq_private_join,
    .finish = tq_private_finish,
    .reopen = tq_private_reopen,
    .leave = leave,
    .destroy = destroy,
    .put = tq_private_put,
    .close = tq_private_close,
    .take = tq_private_take,
    .get = tq_private_get,
    .end_leases = tq_private_end_leases,
    .reach_end = tq_private_reach_end,
    .arm = tq_private_arm,
    .sleep = tq_private_sleep,
    .watch = tq_private_watch,
    .unwatch = tq_private_unwatch,
    .progress = progress,
    .item_time = 4,
    .stream = own_stream,
    .stats = get_stats,
    .discard = discard,
};
