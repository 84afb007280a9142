/* A pipeline with a scope around it, for tests that move int64 scalars through runs. */
#pragma once

#include "support/test.h"

#include <stdatomic.h>

/* Seconds. It only turns a hang into a failure. */
#define PATIENCE 30

/* Each test starts with an empty scope and the queues "input" and "output", of capacity 4096. */
extern struct test_rig {
    tq_run_options options;
    tq_pipeline *pipeline;
    tq_run *run;
    tq_queue *input, *output;

    /* `next()` counts from 0 without end. */
    atomic_long next_calls;
    /* `gate(x, n)` blocks and gives x. From x = n on, it waits for `gate_is_open`. */
    atomic_bool gate_is_open;
    atomic_long at_gate;
    /* `reject(x, n)` gives x, but fails with "cannot stand N" if x is n. */
    /* `bump(x)` adds 1 in place. */
    /* `swallow(x)` is an effect. */
    atomic_long swallowed;
} rig;

int rig_setup(void **state);
int rig_teardown(void **state);
#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, rig_setup, rig_teardown)
/* Runs the tests on 1 thread, and again on 4. */
#define rig_run_tests(tests) rig_run_each(tests, sizeof tests / sizeof tests[0])
int rig_run_each(const struct CMUnitTest *tests, size_t count);

/* Makes a queue of the scope, in place of any of that name. It lasts as long as the test. */
tq_queue *rig_queue(const char *name, tq_queue_options options);
/* Registers an op for this test. */
void rig_op(tq_user_op op);
/*
 * Each of these three frees the last run, and replaces the pipeline unless `text` is NULL. The
 * rig's queues that the text does not declare are declared for it, with close=false.
 */
void rig_parse(const char *text);
void rig_start(const char *text);
tq_status rig_run(const char *text);
tq_status rig_wait(void);

tq_tensor *new_number(int64_t number);
int64_t number_in(const tq_tensor *tensor);
tq_status set_number(tq_call *call, int64_t number);
/* The scope's value of a variable. */
int64_t stored_number(const char *name);
tq_queue_stats stats_of(tq_queue *queue);

/* From `first` up to, but not including, `end`. */
void put_range(tq_queue *queue, int64_t first, int64_t end);
void assert_gets_range(tq_queue *queue, int64_t first, int64_t end);
int64_t get_number(tq_queue *queue);
/* The next item is this vector. */
void assert_gets_rows(tq_queue *queue, int64_t first, int64_t end);
/* Takes and settles the next item. */
void assert_takes(tq_queue *queue, int64_t number, uint32_t failures);
/* A get that does not wait, and must not find an item: TQ_TIMEOUT if the queue is still open. */
tq_status end_of(tq_queue *queue);

/* Sleeps for a millisecond; `*naps` counts them, and the test fails when it runs out of patience.
 */
void nap(int *naps);
#define WAIT_UNTIL(condition)         \
    for (int naps = 0; !(condition);) \
    nap(&naps)
/* Gives the run time to do what it should not. A slow machine can only hide a fault. */
void let_it_run(void);
