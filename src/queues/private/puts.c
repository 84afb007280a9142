/* Putting on a private queue. */
#include "queues/private/private.h"

/* Claims what fits after `tail`. Returns false if someone else moved the tail first. */
static ALWAYS_INLINE bool claim(tq_ring *ring, uint64_t tail, size_t count, size_t limit,
                                size_t *put) {
    *put = tq_ring_room(ring, tq_position_of(tail), count, limit);
    return *put == 0 || tq_ring_advance(ring, &ring->tail, tail, *put);
}

static ALWAYS_INLINE void publish(tq_private_queue *queue, uint64_t tail, tq_item *const *items,
                                  size_t count, tq_hold *hold) {
    uint64_t position = tq_position_of(tail);
    for (size_t i = 0; i < count; i++) {
        uintptr_t word = (uintptr_t)items[i];
        if (hold) {
            word |= tq_hold_is_suspect(hold) ? TQ_TAGS : TQ_HAS_HOLD;
            tq_ring_set_extra(&queue->ring, position + i, (uintptr_t)tq_hold_retain(hold));
        }
        tq_ring_fill(&queue->ring, position + i, word);
    }
}

static tq_status refuse_locked(const tq_private_handle *handle) {
    const char *cause = tq_stream_locked(handle)->cause;
    return cause ? tq_fail(TQ_CLOSED, "closed after a failure: %s", cause)
                 : tq_fail_static(TQ_CLOSED, "cannot put on a closed queue");
}

/* Returns the number put, which is 0 if the queue is full. Items that came back count too. */
static size_t push_locked(tq_private_queue *queue, tq_item *const *items, size_t count,
                          tq_hold *hold) {
    size_t capacity = queue->options.capacity, put;
    size_t limit = capacity - TQ_MIN(tq_returned_locked(queue), capacity);
    uint64_t tail;
    do
        tail = queue->ring.tail.at;
    while (!claim(&queue->ring, tail, count, limit, &put));
    publish(queue, tail, items, put, hold);
    return put;
}

/* A tap's: the item is NULL if the queue is no longer full, or its oldest is still being put. */
static tq_item *remove_oldest_locked(tq_private_queue *queue) {
    if (tq_returned_locked(queue) > 0) {
        tq_item *item = tq_line_remove_first(&queue->line).item;
        tq_update_express_locked(queue);
        return item;
    }
    tq_ring *ring = &queue->ring;
    uint64_t oldest = tq_position_of(ring->tail.at) - queue->options.capacity;
    uintptr_t word = tq_ring_peek(ring, oldest);
    return word && tq_ring_advance(ring, &ring->head, oldest, 1) ? (tq_item *)word : NULL;
}

static void turn_away_and_unlock(tq_private_queue *queue, tq_item *const *items, size_t count) {
    queue->turned_away += count;
    queue->dropped += count;
    pthread_mutex_unlock(&queue->lock);
    for (size_t i = 0; i < count; i++)
        tq_item_release(items[i]);
}

static NEVER_INLINE tq_status put_slowly(tq_private_handle *handle, tq_item *const *items,
                                         size_t count, size_t *put, tq_hold *hold) {
    tq_private_queue *queue = handle->queue;
    for (unsigned turns = 0;;) {
        pthread_mutex_lock(&queue->lock);
        if (tq_stream_is_closed(handle)) {
            tq_status status = refuse_locked(handle);
            pthread_mutex_unlock(&queue->lock);
            return status;
        }
        if (queue->discarding) {
            turn_away_and_unlock(queue, items, count);
            *put = count;
            return TQ_OK;
        }
        tq_item *oldest = NULL;
        *put = push_locked(queue, items, count, hold);
        if (*put == 0 && queue->options.drop_oldest && (oldest = remove_oldest_locked(queue))) {
            queue->dropped++;
            *put = push_locked(queue, items, count, hold);
        }
        pthread_mutex_unlock(&queue->lock);
        tq_item_release(oldest);
        if (*put > 0) {
            tq_private_notify(queue, TQ_READABLE);
            return TQ_OK;
        }
        if (!queue->options.drop_oldest)
            return TQ_PENDING;
        if (!oldest)
            tq_ring_yield(&turns);
    }
}

static ALWAYS_INLINE tq_status put_express(tq_private_handle *handle, tq_item *const *items,
                                           size_t count, size_t *put, tq_hold *hold) {
    tq_private_queue *queue = handle->queue;
    size_t capacity = queue->options.capacity, claimed;
    uint64_t tail;
    do {
        tail = queue->ring.tail.at;
        if (TQ_UNLIKELY(tq_is_barred(tail) || queue->express != handle->stream))
            return put_slowly(handle, items, count, put, hold);
    } while (!claim(&queue->ring, tail, count, capacity, &claimed));
    if (TQ_UNLIKELY(claimed == 0))
        return queue->options.drop_oldest ? put_slowly(handle, items, count, put, hold)
                                          : TQ_PENDING;
    publish(queue, tail, items, claimed, hold);
    tq_ring_prefetch_room(&queue->ring, tq_position_of(tail), capacity);
    *put = claimed;
    if (hold && tq_hold_is_suspect(hold))
        tq_private_notify(queue, TQ_READABLE);
    else
        tq_private_notify_one(queue, TQ_READABLE);
    return TQ_OK;
}

static NEVER_INLINE tq_status put_any(tq_private_handle *handle, tq_item *const *items,
                                      size_t count, size_t *put, tq_hold *hold) {
    return put_express(handle, items, count, put, hold);
}

tq_status tq_private_put(tq_queue *front, tq_item *const *items, size_t count, size_t *put,
                         tq_hold *hold, unsigned flags) {
    (void)flags;
    tq_private_handle *handle = tq_private_handle_of(front);
    return count == 1 && !hold ? put_express(handle, items, 1, put, NULL)
                               : put_any(handle, items, count, put, hold);
}
