#include "measure.h"

#include "tenq.h"

#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct stop_flag stop_flag;

void give_up(const char *condition, const char *file, int line) {
    warnx("%s:%d: expected %s. %s", file, line, condition, tq_last_error());
    _Exit(EXIT_FAILURE);
}

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

void sleep_for(double seconds) {
    nanosleep(&(struct timespec){(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)}, NULL);
}

double bench_seconds(void) {
    const char *stated = getenv("BENCH_SECONDS");
    return stated ? strtod(stated, NULL) : 1;
}

long number_argument(char **argv, const char *name) {
    size_t length = strlen(name);
    for (; *argv; argv++)
        if (strncmp(*argv, name, length) == 0 && (*argv)[length] == '=')
            return strtol(*argv + length + 1, NULL, 10);
    errx(2, "the argument %s=NUMBER is missing", name);
}

bool has_argument(char **argv, const char *word) {
    while (*argv && strcmp(*argv, word) != 0)
        argv++;
    return *argv;
}

static void *raise_flag_later(void *seconds) {
    sleep_for(*(double *)seconds);
    __atomic_store_n(&stop_flag.raised, true, __ATOMIC_RELAXED);
    return NULL;
}

static double rate_over(double seconds, uint64_t (*run)(char **argv), char **argv) {
    pthread_t timer;
    stop_flag.raised = false;
    REQUIRE(pthread_create(&timer, NULL, raise_flag_later, &seconds) == 0);
    double start = now();
    uint64_t items = run(argv);
    double elapsed = now() - start;
    REQUIRE(time_is_up());
    pthread_join(timer, NULL);
    return (double)items / elapsed;
}

double measure_rate(uint64_t (*run)(char **argv), char **argv) {
    rate_over(bench_seconds() / 5, run, argv);
    return rate_over(bench_seconds(), run, argv);
}
