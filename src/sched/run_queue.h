/* A FIFO of tasks. They link to each other, so a wake allocates nothing and cannot fail. */
#pragma once

#include "sched/sched.h"

#include <pthread.h>

typedef struct tq_run_queue {
    _Atomic size_t length; /* written under the lock; read without it, as a hint */
    tq_task *first, *last;
    pthread_mutex_t lock;
} tq_run_queue;

#define TQ_RUN_QUEUE_EMPTY ((tq_run_queue){.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP})

static inline size_t tq_run_queue_length(const tq_run_queue *queue) {
    return atomic_load(&queue->length);
}

static inline void tq_run_queue_push(tq_run_queue *queue, tq_task *task) {
    task->next = NULL;
    pthread_mutex_lock(&queue->lock);
    *(queue->first ? &queue->last->next : &queue->first) = task;
    queue->last = task;
    /* Sequentially consistent: see the parking protocol in sched.c. */
    atomic_fetch_add(&queue->length, 1);
    pthread_mutex_unlock(&queue->lock);
}

static inline tq_task *tq_run_queue_pop(tq_run_queue *queue) {
    if (tq_run_queue_length(queue) == 0)
        return NULL;
    pthread_mutex_lock(&queue->lock);
    tq_task *task = queue->first;
    if (task) {
        queue->first = task->next;
        atomic_store_explicit(&queue->length, tq_run_queue_length(queue) - 1, memory_order_relaxed);
    }
    pthread_mutex_unlock(&queue->lock);
    return task;
}
