/*
 * What a kind of queue implements: operations that never wait for room or items, and a way to sleep
 * until they are worth trying again. The front end builds tenq.h and queue.h on them, so argument
 * checks, timeouts, spinning, linger, batches, end-of-stream messages and holds are written once.
 *
 * An operation returns TQ_PENDING, with no message and no effect, if it would have to wait. Any
 * other failure sets a plain message, to which the front end adds the queue's label.
 *
 * Streams: an item belongs to the stream of the handle that put it. A handle is served the items of
 * its own stream and of earlier ones, never of later ones. It can put on and close only its own.
 */
#pragma once

#include "queues/queue.h"

#include <pthread.h>

#define TQ_DEFAULT_CAPACITY 64
#define TQ_DEFAULT_PRODUCERS 1
#define TQ_DEFAULT_MAX_DELIVERIES 5

/* From a take or a get, with no message: the next item has failed before, and was left in place. */
#define TQ_SUSPECT_NEXT ((tq_status)30)

/* Flags of one attempt. */
enum {
    /*
     * The caller is spinning, and makes an attempt without this flag before it sleeps or gives up.
     * So TQ_PENDING may be wrong, and should be cheap: no lock, no clock, no look for dead peers.
     */
    TQ_GLANCE = 1,
    TQ_NO_SUSPECT = 2, /* answer TQ_SUSPECT_NEXT rather than serve an item that has failed before */
};

/* How leases end. All but the first put the items first in line, in their original order. */
typedef enum tq_verdict {
    TQ_SETTLE,
    TQ_UNTAKE,    /* the user never saw them, so no counter changes */
    TQ_GIVE_BACK, /* counted as redelivered */
    TQ_BLAME,     /* the same with one more failure, or set aside if that makes max_deliveries */
} tq_verdict;

/* Why a stream's end is not a clean one. */
typedef struct tq_ending {
    uint64_t set_aside;
    bool failed;
    char cause[TQ_MESSAGE_SIZE]; /* if `failed` */
} tq_ending;

typedef struct tq_backend {
    /* Its items keep the holds that they were put with: see tq_hold_in. */
    bool carries_holds;

    /* -- Handles. Calls in this group never overlap on one handle, `dup` excepted. -- */

    /* A handle on the same stream, neither live nor busy, that tq_queue_init has set up. */
    tq_status (*dup)(tq_queue *queue, tq_queue **other);
    /* Makes it a live producer of its stream. Called once per stream, before its first put. */
    tq_status (*join)(tq_queue *queue);
    /* After `join`: no longer live, and counted as finished. May close the stream (law 7). */
    tq_status (*finish)(tq_queue *queue);
    /* If its stream is open, nothing. Else on to the next, opening it if need be; sets `*moved`. */
    tq_status (*reopen)(tq_queue *queue, bool *moved);
    /*
     * The user has released the handle: it is no longer live or busy, and has no watch. Holds may
     * still have leases of it, so `end_leases` can follow, on any thread.
     */
    void (*leave)(tq_queue *queue);
    /* After `leave`, once no lease remains. Calls tq_queue_deinit and frees the handle. */
    void (*destroy)(tq_queue *queue);

    /* -- Producing -- */

    /*
     * Puts the first `*put` > 0 of `count` > 0 items, and takes their references: a kind that
     * copies them releases them. `hold` is NULL unless it `carries_holds` and is not a tap.
     */
    tq_status (*put)(tq_queue *queue, tq_item *const *items, size_t count, size_t *put,
                     tq_hold *hold, unsigned flags);
    /* All three or none; with none, a reservation is a new tensor. The shape has been checked. */
    tq_status (*reserve)(tq_queue *queue, tq_dtype dtype, int rank, const int64_t *shape,
                         tq_reservation *reservation, unsigned flags);
    tq_status (*commit)(tq_queue *queue, tq_reservation *reservation, unsigned flags);
    void (*cancel)(tq_queue *queue, tq_reservation *reservation);
    /* Ends this handle's stream, unless it has ended. `cause` is NULL for a clean end. */
    tq_status (*close)(tq_queue *queue, const char *cause);

    /* -- Consuming -- */

    /*
     * Leases the next `*count` > 0 items, up to `most`, and makes this consumer busy. An item with
     * failures comes alone. TQ_END, with no message and no effect, if this handle's stream is
     * closed and nothing waits for it. A lease owns a reference to its item, which may be a view.
     */
    tq_status (*take)(tq_queue *queue, tq_lease *leases, size_t most, size_t *count,
                      unsigned flags);
    /* The same for items that cannot come back. Optional: else take, tq_item_detach and settle. */
    tq_status (*get)(tq_queue *queue, tq_item **items, size_t most, size_t *count, unsigned flags);
    /* Ends `count` > 0 leases, and releases their items. It cannot fail. */
    void (*end_leases)(tq_queue *queue, const tq_lease *leases, size_t count, tq_verdict verdict);
    /*
     * After TQ_END from a take or get: this consumer is not busy until it is next served. TQ_END,
     * with `ending` filled, if still nothing waits and no other consumer of this stream or an
     * earlier one is busy holding items. Otherwise TQ_PENDING.
     */
    tq_status (*reach_end)(tq_queue *queue, tq_ending *ending);
    /*
     * Optional, for a part of a batch that would wait: TQ_PENDING if the rest can come, TQ_OK if
     * it must go short so that there is room for more, and an error if it can never fit.
     */
    tq_status (*check_batch)(tq_queue *queue, tq_gathering *batch);

    /* -- Waiting. A "change" is whatever could end a TQ_PENDING on that side. -- */

    /* The front end arms, makes one more attempt, and sleeps with the ticket. See bell.h. */
    uint32_t (*arm)(tq_queue *queue, tq_side side);
    /* As tq_sleep_on, until a change after `arm`. It may return TQ_OK early, say to reap peers. */
    tq_status (*sleep)(tq_queue *queue, tq_side side, uint32_t ticket, tq_time deadline);
    /*
     * Asks for a call of tq_queue_fire, from any thread, at the next change or sooner. A kind may
     * ignore `in_turn`: see tq_queue_watch_in_turn.
     */
    tq_status (*watch)(tq_queue *queue, tq_side side, bool in_turn);
    /* Optional: the watch has ended, whether or not it fired. */
    void (*unwatch)(tq_queue *queue, tq_side side);
    /* Optional, cheap and rough: items taken (TQ_READABLE) or put so far. It paces the spinning. */
    uint64_t (*progress)(const tq_queue *queue, tq_side side);
    /* So does this: nanoseconds, fewer than either side ever needs for one item. */
    tq_time item_time;

    /* -- The rest -- */

    uint64_t (*stream)(const tq_queue *queue);
    tq_status (*stats)(tq_queue *queue, tq_queue_stats *stats);
    /* Optional: see tq_queue_discard. */
    void (*discard)(tq_queue *queue);
} tq_backend;

typedef enum tq_role { TQ_BYSTANDER, TQ_LIVE_PRODUCER, TQ_FINISHED_PRODUCER } tq_role;

/* The first member of a kind's handle, which needs this alignment. Only the front end writes it. */
struct tq_queue {
    const tq_backend *backend;
    tq_queue_traits traits;
    size_t capacity;
    char *label;
    _Atomic(tq_role) role;     /* in its stream; `leave` and `reopen` may read it */
    pthread_mutex_t role_lock; /* around the calls of the "Handles" group */

    struct {
        _Alignas(TQ_APART) _Atomic(tq_waker *) waker;
        _Atomic bool watched;      /* from a watch until its end, also once it has fired */
        _Atomic uint64_t progress; /* at the start of the latest wait */
        _Atomic uint64_t misses;   /* spins in a row that failed */
    } sides[2];

    _Alignas(TQ_APART) _Atomic size_t references; /* the user's, and those of holds */
    _Atomic size_t suspects;                      /* leases of items that have failed before */
    pthread_mutex_t watch_lock;                   /* held while a waker runs */
};

/* Sets up the front end's part of a new handle. Name it with tq_queue_set_label. */
void tq_queue_init(tq_queue *queue, const tq_backend *backend, size_t capacity,
                   tq_queue_traits traits);
void tq_queue_deinit(tq_queue *queue);
/* In a forked child: the handle is no producer, has no watch, and no thread is inside it. */
void tq_queue_start_afresh(tq_queue *queue);

/* The `get` of a kind that has none, and the fallback of one that has only a fast path. */
tq_status tq_queue_get_by_leases(tq_queue *queue, tq_item **items, size_t most, size_t *count,
                                 unsigned flags);

/* For a kind that `carries_holds`. */
static inline tq_hold *tq_hold_in(const tq_lease *lease) {
    return (tq_hold *)(uintptr_t)(lease->internal[1] & ~(uint64_t)1);
}

/* Fires the handle's watch on that side, if it has one. The waker does not call into the queue. */
void tq_queue_fire(tq_queue *queue, tq_side side);
