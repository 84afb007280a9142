/* What a contender written in C or C++ needs: a clock, a timed run, and checks that end it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(#condition, __FILE__, __LINE__))
__attribute__((noreturn)) void give_up(const char *condition, const char *file, int line);

double now(void);
void sleep_for(double seconds);
/* How long the harness wants this measurement to take. */
double bench_seconds(void);

/* The VALUE of the argument `name=VALUE`, which must be there. */
long number_argument(char **argv, const char *name);
bool has_argument(char **argv, const char *word);

/* On cache lines of its own, so that polling it costs the same whatever is linked beside it. */
extern struct __attribute__((aligned(128))) stop_flag { bool raised; } stop_flag;

static inline bool time_is_up(void) {
    return __atomic_load_n(&stop_flag.raised, __ATOMIC_RELAXED);
}

/*
 * `run` works until time_is_up(), drains, checks its results and returns how many items it moved.
 * It is called once to warm up and once on the clock. Returns the items per second.
 */
double measure_rate(uint64_t (*run)(char **argv), char **argv);

#ifdef __cplusplus
}
#endif
