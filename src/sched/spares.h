/* Threads for blocking tasks: one for each that is running, so that none waits for another. */
#pragma once

#include "core/array.h"
#include "sched/run_queue.h"

typedef struct tq_spares {
    void (*run)(tq_task *task);
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t work;
    tq_run_queue waiting;
    size_t idle;
    bool stopping;
    TQ_ARRAY(pthread_t) threads;
} tq_spares;

void tq_spares_init(tq_spares *spares, void (*run)(tq_task *task));
/* False if it needed a new thread and the system refused one. */
bool tq_spares_submit(tq_spares *spares, tq_task *task);
/* Joins the threads. Tasks submitted from now on are dropped. */
void tq_spares_stop(tq_spares *spares);
