/* Tasks, and the threads that run them. A task never waits: it returns, and is woken again. */
#pragma once

#include "sched/wait.h"

typedef struct tq_sched tq_sched;

/*
 * Each wake is followed by a run that starts after it and sees what was written before it. Wakes
 * that come close together share one run, and a task runs on one thread at a time.
 */
typedef struct tq_task {
    tq_waker waker; /* any thread may wake it */
    _Atomic uint32_t state;
    bool blocking; /* its run may wait after all, so it is kept off the workers */
    void (*run)(struct tq_task *task);
    tq_sched *sched;
    struct tq_task *next;
} tq_task;

/* Workers start as work appears. With none at all, tasks run only inside tq_sched_drive. */
tq_status tq_sched_new(unsigned workers, tq_sched **sched);
/* Waits for the tasks that are running, and forgets the rest. Wakes do nothing from now on. */
void tq_sched_stop(tq_sched *sched);
/* After tq_sched_stop, and once nothing can wake a task. */
void tq_sched_free(tq_sched *sched);

/* With no workers: runs tasks on this thread until one sets `*done`, or as tq_sleep_on fails. */
tq_status tq_sched_drive(tq_sched *sched, const _Atomic uint32_t *done, tq_time deadline);

/* With no workers: how many threads may share a task's tq_parallel_for. At first 0, for any. */
void tq_sched_limit_jobs(tq_sched *sched, unsigned threads);

void tq_task_init(tq_task *task, tq_sched *sched, void (*run)(tq_task *task), bool blocking);
void tq_task_wake(tq_task *task);

/*
 * A wake from a task that is about to return. `task` runs next on the same core, where its input is
 * in the cache, and no other worker can take it. A chain of these must come to an end.
 */
void tq_task_hand_over(tq_task *task);

/* Whether a run is under way. Sequentially consistent with that run's start. */
bool tq_task_is_running(const tq_task *task);

/* False if the task is woken or running. Otherwise adds its count of runs to `*runs`. */
bool tq_task_is_idle(const tq_task *task, uint64_t *runs);
