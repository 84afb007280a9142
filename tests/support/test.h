/* cmocka, and assertions on a tq_status. Call them only on the test's own thread. */
#pragma once

#include "tenq.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* Defines a test with no fixture. */
#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_status(call, expected) check_status(call, expected, "", __FILE__, __LINE__)
#define assert_ok(call) assert_status(call, TQ_OK)
/* The call fails with `expected`, and its message contains `part`. */
#define assert_fails(call, expected, part) check_status(call, expected, part, __FILE__, __LINE__)

static inline void check_status(tq_status got, tq_status expected, const char *part,
                                const char *file, int line) {
    if (got == expected && strstr(tq_last_error(), part))
        return;
    print_error("expected status %d \"%s\", got %d \"%s\"\n", expected, part, got,
                got == TQ_OK ? "" : tq_last_error());
    _fail(file, line);
}

/* The next number of a seeded sequence (SplitMix64). */
static inline uint64_t next_random(uint64_t *seed) {
    uint64_t mixed = *seed += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}
