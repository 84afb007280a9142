/*
 * An event count: one word, which may lie in shared memory, that says who waits for a change.
 *
 * A waiter arms the bell, looks at the state once more, and sleeps on the word with the ticket. A
 * changer writes the state and then rings. Both the write and the last look must be sequentially
 * consistent, or made under one lock: then the waiter sees the change, or the changer sees the bit.
 * A ring clears the bits and wakes everyone, so a burst of changes makes one system call.
 *
 * An item, or a place for one, only knocks. That wakes one waiter, and no knock wakes another until
 * that one is up and has armed the bell again. So a crowd of waiters costs no more than one does.
 */
#pragma once

#include "sched/wait.h"

typedef _Atomic uint32_t tq_bell;

/* The bits above these count the rings and knocks. */
enum {
    TQ_BELL_SLEEPERS = 1,
    TQ_BELL_WATCHERS = 2,
    TQ_BELL_UNANSWERED = 4, /* no waiter is already on its way */
    TQ_BELL_PICKY = 8,      /* a waiter might not want what comes, so a knock must ring */
    TQ_BELL_ARMED = 15,
};

/* Returns the ticket for tq_sleep_on. */
static inline uint32_t tq_bell_arm(tq_bell *bell, uint32_t who) {
    return atomic_fetch_or(bell, who | TQ_BELL_UNANSWERED) | who | TQ_BELL_UNANSWERED;
}

static inline bool tq_bell_is_armed(const tq_bell *bell) {
    return atomic_load(bell) & TQ_BELL_ARMED;
}

static inline bool tq_bell_is_unanswered(const tq_bell *bell) {
    return atomic_load(bell) & TQ_BELL_UNANSWERED;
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

/* Returns the bits that say whom the caller must wake: none, if someone is on the way. */
static inline uint32_t tq_bell_knock(tq_bell *bell) {
    for (uint32_t word = atomic_load(bell); word & TQ_BELL_UNANSWERED;)
        if (atomic_compare_exchange_weak(bell, &word,
                                         word - TQ_BELL_UNANSWERED + TQ_BELL_ARMED + 1))
            return word & TQ_BELL_ARMED;
    return 0;
}
