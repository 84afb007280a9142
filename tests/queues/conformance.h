/* The suite that every kind of queue passes, and what its parts and a kind's own tests share. */
#pragma once

#include "queues/queue.h"
#include "support/test.h"

#include <pthread.h>

/* Makes a fresh, empty queue of the kind under test. `options` is never NULL. */
typedef tq_status queue_maker(const tq_queue_options *options, tq_queue **queue);

/* Returns the number of failures. `crowds` is false if a side may have only one thread at a time.
 */
int run_conformance(queue_maker *make, bool crowds);

/* Its parts. */
int run_flow_tests(void);
int run_batch_tests(void);
int run_end_tests(void);
int run_model_tests(void);
int run_wait_tests(void);
int run_crowd_tests(void);

/* What NEW_QUEUE uses. run_conformance sets it. */
extern queue_maker *make_queue;

/* NEW_QUEUE(.capacity = 2), or NEW_QUEUE(0) for the defaults. */
#define NEW_QUEUE(...) new_queue(&(tq_queue_options){__VA_ARGS__})
tq_queue *new_queue(const tq_queue_options *options);
tq_queue *dup_queue(tq_queue *queue);
/* Whether it stays open, for a restart, when its last live producer leaves unfinished (law 7). */
bool awaits_restarts(const tq_queue *queue);

/* An int64 item of `length` > 0 elements that all equal `id`. NULL if there is no memory. */
tq_item *new_item(int64_t id, int64_t length);
int64_t id_of(const tq_item *item);
/* Releases the item. */
int64_t consume_id(tq_item *item);

/* Releases the item if the put fails. */
tq_status put_item(tq_queue *queue, tq_item *item, double timeout);
/* Puts the ids from `first` up to but not including `end`, with no wait. */
void put_ids(tq_queue *queue, int64_t first, int64_t end);
/* Gets those ids, with no wait. */
void expect_ids(tq_queue *queue, int64_t first, int64_t end);
tq_lease take_id(tq_queue *queue, int64_t id);
/* A get whose item, if any, is released. */
tq_status get_and_release(tq_queue *queue, double timeout);
tq_queue_stats counters_of(tq_queue *queue);

/* A waker that counts. */
typedef struct doorbell {
    tq_waker waker;
    _Atomic unsigned rings;
} doorbell;

void watch_with(tq_queue *queue, tq_side side, doorbell *bell);
/* Waits, without sleeping, for a ring since the watch. False after half a minute. */
bool await_ring(doorbell *bell);

/* A call on a thread of its own. */
typedef struct call {
    tq_status (*function)(tq_queue *queue);
    tq_queue *queue;
    pthread_t thread;
    tq_status status;
    _Atomic bool returned;
} call;

void start_call(call *running, tq_status (*function)(tq_queue *queue), tq_queue *queue);
/* The same, and then checks that it is still waiting when it has had time to fall asleep. */
void start_blocked_call(call *running, tq_status (*function)(tq_queue *queue), tq_queue *queue);
tq_status join_call(call *running);
