/* Splits one large job across the workers that have nothing else to do. */
#pragma once

#include "core/base.h"

/* A share moves about this much memory: a few microseconds, beside which claiming it is free. */
#define TQ_SHARE_BYTES ((size_t)128 << 10)
/* A job of fewer is over before a sleeping worker could join it. */
#define TQ_FEWEST_SHARES 4

typedef void (*tq_range_job)(void *context, size_t first, size_t end);

static inline bool tq_is_worth_sharing(size_t bytes) {
    return bytes >= TQ_FEWEST_SHARES * TQ_SHARE_BYTES;
}

/* The slow path of tq_parallel_for. */
void tq_parallel_split(size_t count, size_t shares, tq_range_job job, void *context);

/*
 * Calls `job` on ranges that cover 0 to `count` once, perhaps several at a time, and returns when
 * all are done. Where they are cut varies, so no result may depend on it. `bytes` is the memory
 * that the whole job reads and writes, or what could be moved in the time that it computes.
 *
 * The caller works too, and waits only for shares under way. Its helpers are the idle workers of
 * the run that it belongs to, and otherwise a pool that the process starts on first need.
 */
static inline void tq_parallel_for(size_t count, size_t bytes, tq_range_job job, void *context) {
    size_t shares = TQ_MIN(count, bytes / TQ_SHARE_BYTES);
    if (TQ_LIKELY(!tq_is_worth_sharing(bytes)) || shares < 2)
        job(context, 0, count);
    else
        tq_parallel_split(count, shares, job, context);
}
