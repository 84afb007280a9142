/*
 * An event count: one word, which may lie in shared memory, that says who waits for a change.
 *
 * A waiter arms the bell, looks at the state once more, and sleeps on the word with the ticket. A
 * changer writes the state and then rings. Both the write and the last look must be sequentially
 * consistent, or made under one lock: then the waiter sees the change, or the changer sees the bit.
 * A ring clears the bits and wakes everyone, so a burst of changes makes one system call.
 */
#pragma once

#include "sched/wait.h"

typedef _Atomic uint32_t tq_bell;

/* The bits above these count the rings. */
enum { TQ_BELL_SLEEPERS = 1, TQ_BELL_WATCHERS = 2, TQ_BELL_ARMED = 3 };

/* Returns the ticket for tq_sleep_on. */
static inline uint32_t tq_bell_arm(tq_bell *bell, uint32_t who) {
    return atomic_fetch_or(bell, who) | who;
}

static inline bool tq_bell_is_armed(const tq_bell *bell) {
    return atomic_load(bell) & TQ_BELL_ARMED;
}

/* Wakes the sleepers. Returns whether there were watchers, whom the caller must then tell. */
static inline bool tq_bell_ring(tq_bell *bell, tq_reach reach) {
    uint32_t word = atomic_load(bell);
    do {
        if (!(word & TQ_BELL_ARMED))
            return false;
    } while (!atomic_compare_exchange_weak(bell, &word, (word | TQ_BELL_ARMED) + 1));
    if (word & TQ_BELL_SLEEPERS)
        tq_wake_sleepers(bell, reach);
    return word & TQ_BELL_WATCHERS;
}
