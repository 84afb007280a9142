/* Batches, by laws 4 and 6. */
#include "queues/front.h"

/* Accepts `fresh` new leases, up to the first that does not stack. Returns whether all did. */
static bool accept_stacking(tq_queue *queue, tq_gathering *batch, size_t fresh) {
    const tq_item *first = batch->leases[0].item;
    size_t end = batch->count + fresh;
    while (batch->count < end && tq_items_stack(first, batch->leases[batch->count].item))
        batch->count++;
    tq_queue_end_leases(queue, batch->leases + batch->count, end - batch->count, TQ_UNTAKE);
    return batch->count == end;
}

static tq_status abandon(tq_queue *queue, tq_gathering *batch, tq_status status) {
    tq_queue_end_leases(queue, batch->leases, batch->count, TQ_UNTAKE);
    batch->count = 0;
    return status;
}

/* What becomes of a part of a batch when a take answers `status`. */
static tq_status stall(tq_queue *queue, tq_gathering *batch, tq_status status, unsigned flags) {
    if (status == TQ_END || status == TQ_SUSPECT_NEXT)
        return TQ_OK;
    if (status != TQ_PENDING)
        return abandon(queue, batch, status);
    if (flags & TQ_GLANCE)
        return TQ_PENDING;
    if (batch->due != TQ_NEVER && tq_now() >= batch->due)
        return TQ_OK;
    if (queue->backend->check_batch)
        status = queue->backend->check_batch(queue, batch);
    return status == TQ_OK || status == TQ_PENDING ? status : abandon(queue, batch, status);
}

static tq_status gather_rest(tq_queue *queue, tq_gathering *batch, unsigned flags) {
    while (batch->count < batch->size) {
        /* Doubling: what is taken in vain, past a misfit, never exceeds what is delivered. */
        size_t most = TQ_MIN(batch->count, batch->size - batch->count), fresh;
        tq_status status = tq_queue_lease(queue, batch->leases + batch->count, most, &fresh,
                                          flags | TQ_NO_SUSPECT);
        if (status != TQ_OK)
            return stall(queue, batch, status, flags);
        if (!accept_stacking(queue, batch, fresh))
            break;
    }
    return TQ_OK;
}

static inline tq_status gather(tq_queue *queue, tq_gathering *batch, unsigned flags) {
    if (batch->count == 0) {
        batch->due = TQ_NEVER;
        batch->note = 0;
        tq_status status = tq_queue_lease(queue, batch->leases, 1, &batch->count, flags);
        if (TQ_UNLIKELY(status != TQ_OK)) {
            batch->count = 0;
            if (status == TQ_END && !(flags & TQ_NO_SUSPECT))
                return tq_queue_reach_end(queue, &batch->is_whole_stream);
            return status == TQ_END || status == TQ_SUSPECT_NEXT ? TQ_PENDING : status;
        }
        if (batch->size == 1 || batch->leases[0].failures)
            return TQ_OK;
        batch->due = tq_deadline(batch->linger);
    }
    return gather_rest(queue, batch, flags);
}

tq_status tq_queue_gather(tq_queue *queue, tq_gathering *gathering, bool ahead) {
    return tq_queue_answer(queue, TQ_READABLE, gather(queue, gathering, ahead ? TQ_NO_SUSPECT : 0));
}

static tq_status check_size(const tq_queue *queue, size_t size) {
    if (size > 0 && size <= TQ_MAX_CAPACITY)
        return TQ_OK;
    return tq_queue_explain(queue,
                            tq_fail(size ? TQ_LIMIT : TQ_INVALID,
                                    "a batch has 1 to %d items, not %zu", TQ_MAX_CAPACITY, size));
}

static tq_status await_batch(tq_queue *queue, tq_gathering *batch, double timeout) {
    for (tq_patience patience = tq_patience_for(timeout);;) {
        size_t before = batch->count;
        tq_status status = gather(queue, batch, patience.flags);
        if (status != TQ_PENDING)
            return status;
        if (batch->count > before)
            tq_patience_renew(&patience);
        status = tq_queue_wait(queue, TQ_READABLE, &patience, batch->due);
        if (status == TQ_TIMEOUT && batch->count > 0)
            return TQ_OK;
        if (status != TQ_OK)
            return abandon(queue, batch, status);
    }
}

tq_status tq_queue_take_batch(tq_queue *queue, size_t size, double linger, tq_lease *leases,
                              size_t *count, double timeout) {
    *count = 0;
    TQ_TRY(check_size(queue, size));
    tq_gathering batch = {.leases = leases, .size = size, .linger = linger};
    tq_status status = await_batch(queue, &batch, timeout);
    *count = batch.count;
    return tq_queue_result(queue, status);
}

tq_status tq_leases_stack(const tq_lease *leases, size_t count, tq_item **batch) {
    if (count == 0)
        return tq_fail_static(TQ_INVALID, "cannot stack 0 items");
    return tq_item_stack(&leases->item, count, sizeof *leases, batch);
}

tq_status tq_queue_get_batch(tq_queue *queue, size_t size, double linger, tq_item **batch,
                             double timeout) {
    TQ_TRY(check_size(queue, size));
    tq_size_class size_class;
    tq_lease *leases = tq_pool_alloc(size * sizeof *leases, &size_class);
    if (!leases)
        return tq_no_memory();
    size_t count;
    tq_status status = tq_queue_take_batch(queue, size, linger, leases, &count, timeout);
    if (status == TQ_OK) {
        status = tq_queue_result(queue, tq_leases_stack(leases, count, batch));
        tq_queue_end_leases(queue, leases, count, status == TQ_OK ? TQ_SETTLE : TQ_UNTAKE);
    }
    tq_pool_free(leases, size_class);
    return status;
}
