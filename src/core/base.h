/* Small definitions that every folder uses. */
#pragma once

#include "tenq.h"

#define TQ_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define TQ_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define TQ_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define TQ_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TQ_MAX(a, b) ((a) > (b) ? (a) : (b))
#define TQ_CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define TQ_CACHE_LINE 64
/* Words that different cores write sit two lines apart, because lines are prefetched in pairs. */
#define TQ_APART 128

static inline size_t tq_round_up(size_t size, size_t power_of_two) {
    return (size + power_of_two - 1) & ~(power_of_two - 1);
}

/* Starts to bring a line here, to be written. The compiler's own hint would ask only to read it. */
static inline void tq_fetch_to_write(const void *address) {
#if defined(__x86_64__)
    __asm__("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* Whoever must wait leaves a waker. `wake` runs on any thread, never blocks, and may be spurious.
 */
typedef struct tq_waker {
    void (*wake)(struct tq_waker *waker);
} tq_waker;

static inline void tq_wake(tq_waker *waker) {
    waker->wake(waker);
}
