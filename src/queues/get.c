/* The consumer's calls, apart from batches. */
#include "queues/front.h"

#include <inttypes.h>

tq_status tq_queue_reach_end(tq_queue *queue, bool *is_whole) {
    tq_ending ending = {0};
    tq_status status = queue->backend->reach_end(queue, &ending);
    if (status != TQ_END)
        return status;
    *is_whole = !ending.failed;
    if (ending.set_aside == 0)
        return ending.failed ? tq_fail(TQ_FAILED, "%s", ending.cause)
                             : tq_fail_static(TQ_END, "the stream has ended");
    return tq_fail(TQ_FAILED, "%s%s%" PRIu64 " %s set aside after failing at every delivery",
                   ending.cause, ending.failed ? "; " : "", ending.set_aside,
                   ending.set_aside == 1 ? "item was" : "items were");
}

static inline tq_status or_the_end(tq_queue *queue, tq_status status) {
    return TQ_UNLIKELY(status == TQ_END) ? tq_queue_reach_end(queue, &(bool){false}) : status;
}

void tq_queue_end_leases(tq_queue *queue, const tq_lease *leases, size_t count,
                         tq_verdict verdict) {
    if (count == 0)
        return;
    size_t suspects = 0;
    for (size_t i = 0; i < count; i++)
        suspects += leases[i].failures > 0;
    queue->backend->end_leases(queue, leases, count, verdict);
    if (TQ_UNLIKELY(suspects)) {
        /* Sequentially consistent, as is a watch and then tq_queue_holds_suspect. */
        atomic_fetch_sub(&queue->suspects, suspects);
        tq_queue_fire(queue, TQ_READABLE);
    }
}

void tq_queue_settle(tq_queue *queue, const tq_lease *leases, size_t count) {
    tq_queue_end_leases(queue, leases, count, TQ_SETTLE);
}

void tq_queue_give_back(tq_queue *queue, const tq_lease *leases, size_t count, bool failed) {
    tq_queue_end_leases(queue, leases, count, failed ? TQ_BLAME : TQ_GIVE_BACK);
}

void tq_queue_untake(tq_queue *queue, const tq_lease *leases, size_t count) {
    tq_queue_end_leases(queue, leases, count, TQ_UNTAKE);
}

bool tq_queue_holds_suspect(const tq_queue *queue) {
    return queue->suspects > 0;
}

tq_hold *tq_lease_hold(const tq_queue *queue, const tq_lease *lease) {
    return queue->backend->carries_holds ? tq_hold_in(lease) : NULL;
}

tq_status tq_queue_take(tq_queue *queue, tq_lease *lease, double timeout) {
    tq_patience patience = tq_patience_for(timeout);
    tq_status status;
    size_t count;
    do
        status = or_the_end(queue, tq_queue_lease(queue, lease, 1, &count, patience.flags));
    while (tq_queue_retry(queue, TQ_READABLE, &patience, &status));
    return tq_queue_result(queue, status);
}

static tq_status get_by_lease(tq_queue *queue, tq_item **item, bool *suspect, unsigned flags) {
    tq_lease lease;
    size_t count;
    TQ_TRY(tq_queue_lease(queue, &lease, 1, &count, flags));
    tq_item *own = tq_item_retain(lease.item);
    tq_status status = tq_item_detach(&own);
    if (status == TQ_OK)
        *item = own;
    else
        tq_item_release(own);
    *suspect = lease.failures > 0;
    tq_queue_end_leases(queue, &lease, 1, status == TQ_OK ? TQ_SETTLE : TQ_UNTAKE);
    return status;
}

tq_status tq_queue_get_by_leases(tq_queue *queue, tq_item **items, size_t most, size_t *count,
                                 unsigned flags) {
    bool alone;
    TQ_TRY(get_by_lease(queue, items, &alone, flags));
    for (*count = 1; *count < most && !alone; ++*count)
        if (get_by_lease(queue, items + *count, &alone, flags | TQ_NO_SUSPECT) != TQ_OK)
            break;
    return TQ_OK;
}

static inline tq_status get_some(tq_queue *queue, tq_item **items, size_t most, size_t *count,
                                 double timeout) {
    __auto_type get = queue->backend->get ? queue->backend->get : tq_queue_get_by_leases;
    tq_patience patience = tq_patience_for(timeout);
    tq_status status;
    do
        status = or_the_end(queue, get(queue, items, most, count, patience.flags));
    while (tq_queue_retry(queue, TQ_READABLE, &patience, &status));
    return tq_queue_result(queue, status);
}

tq_status tq_queue_get(tq_queue *queue, tq_item **item, double timeout) {
    size_t count;
    return get_some(queue, item, 1, &count, timeout);
}

tq_status tq_queue_get_many(tq_queue *queue, tq_item **items, size_t most, size_t *count,
                            double timeout) {
    *count = 0;
    if (most == 0)
        return tq_queue_explain(queue, tq_fail_static(TQ_INVALID, "cannot get at most 0 items"));
    return get_some(queue, items, most, count, timeout);
}
