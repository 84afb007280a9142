/* The clock, and the one place where a thread goes to sleep on a word. */
#pragma once

#include "core/error.h"

#include <stdatomic.h>
#include <time.h>

/* Nanoseconds of CLOCK_MONOTONIC. */
typedef int64_t tq_time;

#define TQ_NEVER INT64_MAX
#define TQ_MICROSECOND ((tq_time)1000)
#define TQ_MILLISECOND (1000 * TQ_MICROSECOND)
#define TQ_SECOND (1000 * TQ_MILLISECOND)

static inline tq_time tq_read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * TQ_SECOND + now.tv_nsec;
}

tq_time tq_now(void);

/* Moves only every few milliseconds, and costs a few nanoseconds to read. */
static inline tq_time tq_coarse_now(void) {
    return tq_read_clock(CLOCK_MONOTONIC_COARSE);
}

/* Whether the coarse clock has moved since the last call with this `*tick`, which starts as 0. */
bool tq_has_ticked(tq_time *tick);

/* `timeout` seconds from now. Zero, a negative timeout or NaN gives a time that has passed. */
tq_time tq_deadline(double timeout);

typedef enum tq_reach { TQ_THIS_PROCESS, TQ_ALL_PROCESSES } tq_reach;

/*
 * Sleeps if `*word` is still `expected`. TQ_OK may be spurious, so recheck. Otherwise TQ_TIMEOUT,
 * or TQ_INTERRUPTED if the thread's tq_on_wait check says so; both set a plain message.
 */
tq_status tq_sleep_on(_Atomic uint32_t *word, uint32_t expected, tq_time deadline, tq_reach reach);

/* The same with no tq_on_wait check, for brief waits that nothing may cut short. Gives errno. */
int tq_nap_on(_Atomic uint32_t *word, uint32_t expected, tq_time deadline, tq_reach reach);

/* The failures of tq_sleep_on, for a wait that is kept too busy to sleep. */
tq_status tq_check_wait(tq_time deadline);

/* Wakes every thread that sleeps on `word`. */
void tq_wake_sleepers(_Atomic uint32_t *word, tq_reach reach);
/* Wakes the one that has slept longest. */
void tq_wake_one_sleeper(_Atomic uint32_t *word, tq_reach reach);

/* One turn of a spin loop. */
static inline void tq_relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}
