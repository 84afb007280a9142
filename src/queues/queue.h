/* What a run needs of a queue beyond tenq.h: calls that never wait, and wakers in place of sleep.
 */
#pragma once

#include "core/item.h"
#include "queues/hold.h"
#include "sched/wait.h"

typedef struct tq_queue_traits {
    const void *identity; /* equal for the handles of one private queue; NULL for other kinds */
    bool is_tap;          /* drop_oldest */
} tq_queue_traits;

tq_queue_traits tq_queue_traits_of(const tq_queue *queue);

/* Names the queue in this handle's messages. */
tq_status tq_queue_set_label(tq_queue *queue, const char *label);

/* Counts this handle as a live producer from now, as its first put would. */
tq_status tq_queue_join(tq_queue *queue);

/*
 * A put, or TQ_PENDING if the queue is full. On a private queue that is not a tap, the item then
 * carries a reference to `hold`, which may be NULL. Others ignore it.
 */
tq_status tq_queue_try_put(tq_queue *queue, tq_item *item, tq_hold *hold);

/* A batch being gathered. The caller sets the first three fields and zeroes the rest. */
typedef struct tq_gathering {
    tq_lease *leases; /* room for `size` */
    size_t size;
    double linger;
    size_t count;
    tq_time due;          /* when the linger ends, or TQ_NEVER; set with the first item */
    uint64_t note;        /* the backend's */
    bool is_whole_stream; /* at the end: no producer failed, so a TQ_FAILED only tells of items set
                             aside */
} tq_gathering;

/*
 * Takes what it can. TQ_OK once the batch is whole or, by laws 4 and 6, short; TQ_PENDING until
 * then, with `count` items held; at the end of the stream, what tq_queue_take returns. With `ahead`
 * the caller has earlier steps under way, so an item that has failed before stays in the queue, and
 * the end is TQ_PENDING: reaching it would let other readers leave while those items may come back.
 */
tq_status tq_queue_gather(tq_queue *queue, tq_gathering *gathering, bool ahead);

/* Gives back items that nobody has seen, so no counter changes. */
void tq_queue_untake(tq_queue *queue, const tq_lease *leases, size_t count);

/* Whether this handle holds an item that has failed before. Its end fires a TQ_READABLE watch. */
bool tq_queue_holds_suspect(const tq_queue *queue);

/* The hold that a leased item carries, borrowed from the lease; usually NULL. */
tq_hold *tq_lease_hold(const tq_queue *queue, const tq_lease *lease);

typedef enum tq_side { TQ_READABLE, TQ_WRITABLE } tq_side;

/*
 * After TQ_PENDING, watch and then try again: the waker fires, once, for whatever happens after the
 * watch that could change the answer. A handle has one watch per side; a second replaces the first.
 * It ends when tq_queue_gather or tq_queue_try_put on this handle answers other than TQ_PENDING.
 */
tq_status tq_queue_watch(tq_queue *queue, tq_side side, tq_waker *waker);
/*
 * The same, but an item or a place may wake only one such watcher, and the others then wait for it.
 * So it must take whatever comes, and once woken must soon make one of those calls, or unwatch.
 */
tq_status tq_queue_watch_in_turn(tq_queue *queue, tq_side side, tq_waker *waker);
/* Once this returns, the waker is not running and will not. */
void tq_queue_unwatch(tq_queue *queue, tq_side side);

/* A private queue that has lost its readers drops, counts and settles all it has and is sent. */
void tq_queue_discard(tq_queue *queue);
