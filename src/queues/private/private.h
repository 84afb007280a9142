/*
 * The private queue: a ring for the usual case, and a lock for all the rest.
 *
 * `express` is the number of the newest stream while the ring alone is the queue. Handles of that
 * stream then put and take with no lock. Otherwise items have come back, or the queue discards, and
 * calls go through the lock; so do those of older streams. A put reads `express` after the tail,
 * and a take after the stamp, so neither can cross into a stream that is not its own.
 *
 * Items that come back wait in a line beside the ring. A handle owns places in it, and claims one
 * before it advances the head. So giving back needs no memory, and a reader that has seen the head
 * at the end of its stream also sees every item that others hold.
 *
 * Bells are rung, and items and holds released, only outside the lock.
 */
#pragma once

#include "queues/backend.h"
#include "queues/bell.h"
#include "queues/private/line.h"
#include "queues/private/ring.h"

#include <sys/queue.h>

/* A fast path is written for any count, and compiled a second time for one item. */
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))

#define TQ_NO_EXPRESS UINT64_MAX

/* A word of the ring is an item's address and these tags. With a hold, the extra word is that. */
enum { TQ_HAS_HOLD = 1, TQ_PUT_AS_SUSPECT = 2, TQ_TAGS = 3 };

typedef struct tq_stream {
    uint64_t end; /* the position after its last item; UINT64_MAX while it is open */
    uint64_t set_aside;
    unsigned finished;
    bool failed;
    char *cause;
} tq_stream;

typedef struct tq_private_handle tq_private_handle;
typedef LIST_HEAD(tq_watch_list, tq_private_handle) tq_watch_list;

typedef struct tq_private_queue {
    /* Read by every call, and seldom written. */
    _Atomic uint64_t express;
    _Atomic uint64_t closed_streams;
    tq_bell bells[2];
    tq_queue_options options;

    tq_ring ring;

    _Alignas(TQ_APART) pthread_mutex_t lock; /* for all below */
    tq_private_handle *handles;
    size_t users;                /* handles that have not been released */
    TQ_ARRAY(tq_stream) streams; /* from the oldest that has a handle */
    uint64_t first_stream;
    tq_line line;  /* items that were set aside stay here too, behind all others */
    size_t places; /* of all handles: the line has room for this many more */
    uint64_t set_aside, redelivered, dropped, turned_away;
    bool discarding;
    _Atomic bool may_bias;
    struct {
        tq_watch_list watching, in_turn; /* the latest first, whose cache is warmest */
        _Atomic uint32_t asleep;         /* needs no lock */
    } waiters[2];
} tq_private_queue;

struct tq_private_handle {
    tq_queue front;
    tq_private_queue *queue;
    _Atomic uint64_t stream;
    /* Under the lock. */
    tq_private_handle *next, **link_here;
    bool live, busy;
    int64_t places;
    struct {
        LIST_ENTRY(tq_private_handle) link;
        bool listed;
    } watches[2];
    _Alignas(TQ_APART) _Atomic int64_t spare_places; /* the others are for the items it holds */
};

static inline tq_private_handle *tq_private_handle_of(const tq_queue *front) {
    return (tq_private_handle *)front;
}

static inline tq_stream *tq_stream_locked(const tq_private_handle *handle) {
    return &handle->queue->streams.items[handle->stream - handle->queue->first_stream];
}

static inline uint64_t tq_newest_stream_locked(const tq_private_queue *queue) {
    return queue->first_stream + queue->streams.count - 1;
}

static inline bool tq_stream_is_closed(const tq_private_handle *handle) {
    return handle->stream < handle->queue->closed_streams;
}

static inline size_t tq_returned_locked(const tq_private_queue *queue) {
    return queue->line.count - queue->set_aside;
}

static inline void tq_update_express_locked(tq_private_queue *queue) {
    bool usual = tq_returned_locked(queue) == 0 && !queue->discarding;
    queue->express = usual ? tq_newest_stream_locked(queue) : TQ_NO_EXPRESS;
}

static inline void tq_unlist_locked(tq_private_handle *handle, tq_side side) {
    if (handle->watches[side].listed)
        LIST_REMOVE(handle, watches[side].link);
    handle->watches[side].listed = false;
}

static inline void tq_end_bias_locked(tq_private_queue *queue) {
    tq_ring_unbias(&queue->ring);
    queue->may_bias = false;
}

void tq_private_ring_bell(tq_private_queue *queue, tq_side side);
void tq_private_knock(tq_private_queue *queue, tq_side side);

/* After items, or places for them, that any waiter on that side would use. See waits.c. */
static inline void tq_private_notify_one(tq_private_queue *queue, tq_side side) {
    if (TQ_UNLIKELY(tq_bell_is_unanswered(&queue->bells[side])))
        tq_private_knock(queue, side);
}

/* After any other change that could end a wait on that side. */
static inline void tq_private_notify(tq_private_queue *queue, tq_side side) {
    if (TQ_UNLIKELY(tq_bell_is_armed(&queue->bells[side])))
        tq_private_ring_bell(queue, side);
}

/* Unlocks after a change that could end any wait. */
static inline void tq_private_unlock_and_notify(tq_private_queue *queue) {
    pthread_mutex_unlock(&queue->lock);
    tq_private_notify(queue, TQ_READABLE);
    tq_private_notify(queue, TQ_WRITABLE);
}

/* The backend's operations. */
tq_status tq_private_put(tq_queue *front, tq_item *const *items, size_t count, size_t *put,
                         tq_hold *hold, unsigned flags);
tq_status tq_private_take(tq_queue *front, tq_lease *leases, size_t most, size_t *count,
                          unsigned flags);
tq_status tq_private_get(tq_queue *front, tq_item **items, size_t most, size_t *count,
                         unsigned flags);
void tq_private_end_leases(tq_queue *front, const tq_lease *leases, size_t count,
                           tq_verdict verdict);
tq_status tq_private_join(tq_queue *front);
tq_status tq_private_finish(tq_queue *front);
tq_status tq_private_close(tq_queue *front, const char *cause);
tq_status tq_private_reopen(tq_queue *front, bool *moved);
tq_status tq_private_reach_end(tq_queue *front, tq_ending *ending);
uint32_t tq_private_arm(tq_queue *front, tq_side side);
tq_status tq_private_sleep(tq_queue *front, tq_side side, uint32_t ticket, tq_time deadline);
tq_status tq_private_watch(tq_queue *front, tq_side side, bool in_turn);
void tq_private_unwatch(tq_queue *front, tq_side side);

/* Closes the newest stream if its producers are done (law 7). */
void tq_close_if_finished_locked(tq_private_queue *queue);

/* Removes all that waits, in a queue that discards or has no users left. */
void tq_private_purge(tq_private_queue *queue);
