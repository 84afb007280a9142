/* Under the one lock, there are always at least as many idle threads as waiting tasks. */
#include "sched/spares.h"

#include "sched/thread.h"

#include <stdlib.h>

void tq_spares_init(tq_spares *spares, void (*run)(tq_task *task)) {
    *spares = (tq_spares){run, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                          .waiting = TQ_RUN_QUEUE_EMPTY};
}

static void *serve(void *argument) {
    tq_spares *spares = argument;
    pthread_mutex_lock(&spares->lock);
    while (!spares->stopping) {
        tq_task *task = tq_run_queue_pop(&spares->waiting);
        if (!task) {
            pthread_cond_wait(&spares->work, &spares->lock);
            continue;
        }
        spares->idle--;
        pthread_mutex_unlock(&spares->lock);
        spares->run(task);
        pthread_mutex_lock(&spares->lock);
        spares->idle++;
    }
    pthread_mutex_unlock(&spares->lock);
    return NULL;
}

static tq_status add_thread(tq_spares *spares) {
    TQ_TRY(TQ_RESERVE(spares->threads, 1));
    TQ_TRY(tq_thread_start(&spares->threads.items[spares->threads.count], "tenq-blocking", serve,
                           spares));
    spares->threads.count++;
    spares->idle++;
    return TQ_OK;
}

bool tq_spares_submit(tq_spares *spares, tq_task *task) {
    pthread_mutex_lock(&spares->lock);
    bool accepted = spares->stopping || spares->idle > tq_run_queue_length(&spares->waiting) ||
                    add_thread(spares) == TQ_OK;
    if (accepted)
        tq_run_queue_push(&spares->waiting, task);
    pthread_mutex_unlock(&spares->lock);
    pthread_cond_signal(&spares->work);
    return accepted;
}

void tq_spares_stop(tq_spares *spares) {
    pthread_mutex_lock(&spares->lock);
    spares->stopping = true;
    pthread_mutex_unlock(&spares->lock);
    pthread_cond_broadcast(&spares->work);
    TQ_EACH (thread, spares->threads)
        pthread_join(*thread, NULL);
    free(spares->threads.items);
}
