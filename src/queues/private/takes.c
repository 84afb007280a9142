/*
 * Taking from a private queue, and ending leases. A lease has the item's position in internal[0]
 * and its hold in internal[1]. The lowest bit of that marks an item that was put as a suspect: it
 * shows one failure more than it has had.
 */
#include "queues/private/private.h"

/* Added to the position of an item that is set aside, so that it never comes first. */
#define SET_ASIDE ((uint64_t)1 << 63)

/* Places that a handle gets beyond its need, so that few takes have to ask. */
#define EXTRA_PLACES 64

static uint32_t real_failures(const tq_lease *lease) {
    return lease->failures - (lease->internal[1] & 1);
}

static inline tq_lease lease_at(const tq_ring *ring, uint64_t position, uintptr_t word) {
    bool suspect = word & TQ_PUT_AS_SUSPECT;
    uint64_t hold = word & TQ_HAS_HOLD ? tq_ring_extra(ring, position) | suspect : 0;
    return (tq_lease){(tq_item *)(word & ~(uintptr_t)TQ_TAGS), suspect, {position, hold}};
}

static tq_status add_places_locked(tq_private_handle *handle) {
    tq_private_queue *queue = handle->queue;
    int64_t spare = handle->spare_places;
    if (spare >= 0)
        return TQ_OK;
    int64_t more = EXTRA_PLACES - spare;
    TQ_TRY(TQ_RESERVE(queue->line, queue->places + more));
    queue->places += more;
    handle->places += more;
    handle->spare_places += more;
    return TQ_OK;
}

/* A reader at the end may be waiting for just these. */
static inline void free_places(tq_private_handle *handle, size_t count) {
    handle->spare_places += count;
    if (TQ_UNLIKELY(tq_stream_is_closed(handle)))
        tq_private_notify(handle->queue, TQ_READABLE);
}

static inline tq_status claim_places(tq_private_handle *handle, size_t count) {
    if (TQ_LIKELY(atomic_fetch_sub(&handle->spare_places, count) >= (int64_t)count))
        return TQ_OK;
    pthread_mutex_lock(&handle->queue->lock);
    tq_status status = add_places_locked(handle);
    pthread_mutex_unlock(&handle->queue->lock);
    if (status != TQ_OK) {
        free_places(handle, count);
        tq_private_notify(handle->queue, TQ_READABLE); /* it may have been woken for these items */
    }
    return status;
}

/* Removes the first item that waits, if it lies before `end`. Returns TQ_PENDING if none does. */
static tq_status remove_first_locked(tq_private_queue *queue, uint64_t end, unsigned flags,
                                     tq_lease *lease) {
    if (tq_returned_locked(queue) > 0 && tq_lease_position(queue->line.items) < end) {
        if (flags & TQ_NO_SUSPECT && queue->line.items[0].failures)
            return TQ_SUSPECT_NEXT;
        *lease = tq_line_remove_first(&queue->line);
        tq_update_express_locked(queue);
        return TQ_OK;
    }
    tq_ring *ring = &queue->ring;
    for (unsigned turns = 0;; tq_ring_yield(&turns)) {
        uint64_t head = ring->head.at;
        if (head >= end || head == tq_position_of(ring->tail.at))
            return TQ_PENDING;
        uintptr_t word = tq_ring_peek(ring, head);
        if (flags & TQ_NO_SUSPECT && word & TQ_PUT_AS_SUSPECT && ring->head.at == head)
            return TQ_SUSPECT_NEXT;
        tq_lease first = lease_at(ring, head, word);
        if (word && tq_ring_advance(ring, &ring->head, head, 1)) {
            *lease = first;
            return TQ_OK;
        }
    }
}

/* The place is claimed under the lock, where no reader at the end can see a claim that is undone.
 */
static NEVER_INLINE tq_status take_slowly(tq_private_handle *handle, tq_lease *lease, size_t *count,
                                          unsigned flags) {
    tq_private_queue *queue = handle->queue;
    pthread_mutex_lock(&queue->lock);
    handle->spare_places--;
    tq_status status = add_places_locked(handle);
    if (status == TQ_OK)
        status = remove_first_locked(queue, tq_stream_locked(handle)->end, flags, lease);
    if (status == TQ_OK) {
        handle->busy = true;
        *count = 1;
        tq_private_unlock_and_notify(queue);
        return TQ_OK;
    }
    handle->spare_places++;
    if (status == TQ_PENDING && tq_stream_is_closed(handle))
        status = TQ_END;
    pthread_mutex_unlock(&queue->lock);
    return status;
}

/*
 * When the slot at `head` had no stamp: why there is nothing, or TQ_OK to look again. A put that
 * has claimed the slot is waited for. It may have missed the bell, and later puts may have
 * returned.
 */
static inline tq_status explain_gap(tq_private_handle *handle, uint64_t head, unsigned flags,
                                    unsigned *turns) {
    bool closed = tq_stream_is_closed(handle);
    if (flags & TQ_GLANCE && !closed)
        return TQ_PENDING;
    if (tq_position_of(handle->queue->ring.tail.at) == head)
        return closed ? TQ_END : TQ_PENDING;
    tq_ring_yield(turns);
    return TQ_OK;
}

/* Moves the head past `found` items that were read at `head`, unless they were stale. */
static ALWAYS_INLINE bool pass(tq_private_queue *queue, uint64_t head, size_t found,
                               size_t *count) {
    if (TQ_UNLIKELY(!tq_ring_advance(&queue->ring, &queue->ring.head, head, found)))
        return false;
    tq_ring_prefetch_words(&queue->ring, head);
    *count = found;
    tq_private_notify_one(queue, TQ_WRITABLE);
    return true;
}

static ALWAYS_INLINE tq_status take_express(tq_private_handle *handle, tq_lease *leases,
                                            size_t most, size_t *count, unsigned flags) {
    tq_private_queue *queue = handle->queue;
    for (unsigned turns = 0;;) {
        uint64_t head = queue->ring.head.at;
        uintptr_t word = 0;
        size_t found = 0;
        for (; found < most; found++) {
            word = tq_ring_peek(&queue->ring, head + found);
            if (!word || word & TQ_PUT_AS_SUSPECT)
                break;
            leases[found] = lease_at(&queue->ring, head + found, word);
        }
        if (TQ_UNLIKELY(queue->express != handle->stream || (found == 0 && word)))
            return take_slowly(handle, leases, count, flags);
        if (TQ_UNLIKELY(found == 0)) {
            TQ_TRY(explain_gap(handle, head, flags, &turns));
            continue;
        }
        TQ_TRY(claim_places(handle, found));
        if (pass(queue, head, found, count))
            return TQ_OK;
        free_places(handle, found);
    }
}

tq_status tq_private_take(tq_queue *front, tq_lease *leases, size_t most, size_t *count,
                          unsigned flags) {
    tq_private_handle *handle = tq_private_handle_of(front);
    return most == 1 ? take_express(handle, leases, 1, count, flags)
                     : take_express(handle, leases, most, count, flags);
}

static ALWAYS_INLINE tq_status get_express(tq_private_handle *handle, tq_item **items, size_t most,
                                           size_t *count, unsigned flags) {
    tq_private_queue *queue = handle->queue;
    for (unsigned turns = 0;;) {
        uint64_t head = queue->ring.head.at;
        uintptr_t first = tq_ring_peek(&queue->ring, head);
        size_t found = 1;
        for (; first && found < most; found++) {
            uintptr_t word = tq_ring_peek(&queue->ring, head + found);
            if (!word || word & TQ_TAGS)
                break;
            items[found] = (tq_item *)word;
        }
        if (TQ_UNLIKELY(queue->express != handle->stream || first & TQ_TAGS))
            return tq_queue_get_by_leases(&handle->front, items, most, count, flags);
        if (TQ_UNLIKELY(!first)) {
            TQ_TRY(explain_gap(handle, head, flags, &turns));
        } else if (pass(queue, head, found, count)) {
            items[0] = (tq_item *)first;
            return TQ_OK;
        }
    }
}

tq_status tq_private_get(tq_queue *front, tq_item **items, size_t most, size_t *count,
                         unsigned flags) {
    tq_private_handle *handle = tq_private_handle_of(front);
    return most == 1 ? get_express(handle, items, 1, count, flags)
                     : get_express(handle, items, most, count, flags);
}

static bool is_last_failure(const tq_private_queue *queue, const tq_lease *lease,
                            tq_verdict verdict) {
    return verdict == TQ_BLAME && real_failures(lease) + 1 >= queue->options.max_deliveries;
}

static void return_locked(tq_private_handle *handle, tq_lease lease, tq_verdict verdict) {
    tq_private_queue *queue = handle->queue;
    if (is_last_failure(queue, &lease, verdict)) {
        lease.internal[0] += SET_ASIDE;
        queue->set_aside++;
        tq_stream_locked(handle)->set_aside++;
    } else if (verdict != TQ_UNTAKE) {
        lease.failures += verdict == TQ_BLAME;
        queue->redelivered++;
    }
    tq_line_insert(&queue->line, lease);
    handle->places--;
    queue->places--;
}

static NEVER_INLINE void return_leases(tq_private_handle *handle, const tq_lease *leases,
                                       size_t count, tq_verdict verdict) {
    tq_private_queue *queue = handle->queue;
    /* First, so that a reader who is told of the loss finds the blame laid upstream. */
    for (size_t i = 0; i < count; i++)
        if (is_last_failure(queue, &leases[i], verdict))
            tq_hold_release(tq_hold_in(&leases[i]), TQ_BLAMED);
    pthread_mutex_lock(&queue->lock);
    for (size_t i = 0; i < count; i++)
        return_locked(handle, leases[i], verdict);
    tq_update_express_locked(queue);
    bool unread = queue->discarding || queue->users == 0;
    tq_private_unlock_and_notify(queue);
    if (unread)
        tq_private_purge(queue);
}

static inline void let_go(const tq_lease *lease, tq_outcome outcome) {
    tq_drop(tq_header_of(lease->item));
    if (lease->internal[1])
        tq_hold_release(tq_hold_in(lease), outcome);
}

void tq_private_end_leases(tq_queue *front, const tq_lease *leases, size_t count,
                           tq_verdict verdict) {
    tq_private_handle *handle = tq_private_handle_of(front);
    if (TQ_UNLIKELY(verdict != TQ_SETTLE)) {
        return_leases(handle, leases, count, verdict);
        return;
    }
    for (size_t i = 0; i < count; i++)
        let_go(&leases[i], TQ_SETTLED);
    free_places(handle, count);
}

void tq_private_purge(tq_private_queue *queue) {
    for (;;) {
        tq_lease lease;
        pthread_mutex_lock(&queue->lock);
        if (remove_first_locked(queue, UINT64_MAX, 0, &lease) != TQ_OK)
            break;
        bool wanted = !queue->discarding;
        queue->dropped++;
        pthread_mutex_unlock(&queue->lock);
        let_go(&lease, !wanted ? TQ_SETTLED : real_failures(&lease) ? TQ_BLAMED : TQ_ABANDONED);
    }
    tq_private_unlock_and_notify(queue);
}
