/*
 * Work stealing. A task woken on a worker joins that worker's queue, and one woken elsewhere joins
 * the common queue. A worker with nothing to do searches all queues for a while, and then parks.
 *
 * A task's state has a WOKEN bit and a RUNNING bit. Whoever sets WOKEN while both are clear queues
 * the task; if it was running, its runner does. Every change is a read-modify-write, so each
 * wake's release reaches the acquire of the run that follows it.
 *
 * Parking: `crew` counts the workers that search, that are parked, and that are yet to start. After
 * queueing a task, its waker rouses a worker unless one is searching. So whoever stops searching,
 * to work or to park, first changes `crew` and then looks at the queues again. Both sides are
 * sequentially consistent, so one of the two sees the other and no task is left behind.
 *
 * A searcher that finds no task helps with a job on a board instead. That is a favour: the job's
 * owner does whatever nobody else has started.
 */
#include "sched/sched.h"

#include "sched/board.h"
#include "sched/spares.h"
#include "sched/thread.h"

#include <semaphore.h>
#include <stdlib.h>

enum { WOKEN = 1, RUNNING = 2, ONE_RUN = 4 };

/* The three counts of `crew`, 16 bits each. */
#define SEARCHING ((uint64_t)1)
#define PARKED ((uint64_t)1 << 16)
#define UNSTARTED ((uint64_t)1 << 32)
#define COUNT(crew, unit) ((crew) / (unit) % 0x10000)

/* About what a sleep and a wake cost, so a search at most doubles the price of an idle moment. */
#define SEARCH_TIME (20 * TQ_MICROSECOND)
/* Between looks at other workers' queues, which would otherwise lose their cache lines. */
enum { RELAXES_PER_LOOK = 16 };
/* How often a busy worker serves the common queue first. Odd, to fall out of step with cycles. */
enum { COMMON_TURN = 7 };

typedef struct worker {
    _Alignas(TQ_APART) tq_run_queue queue;
    _Alignas(TQ_APART) tq_board board;
    _Alignas(TQ_APART) tq_sched *sched;
    tq_task *handed; /* runs next */
    unsigned turn;
    pthread_t thread;
} worker;

struct tq_sched {
    _Alignas(TQ_APART) tq_run_queue common;
    _Alignas(TQ_APART) tq_board board;
    _Alignas(TQ_APART) _Atomic uint64_t crew;
    _Atomic uint32_t driver_asleep;
    sem_t rousals;

    _Alignas(TQ_APART) atomic_bool stopping;
    unsigned worker_count;
    unsigned job_threads;     /* see tq_sched_limit_jobs */
    _Atomic unsigned started; /* written under `start_lock` */
    pthread_mutex_t start_lock;
    tq_spares spares;
    worker workers[];
};

/* Set on a worker, and inside tq_sched_drive. */
static _Thread_local worker *this_worker;
/* Set on the threads of blocking tasks. */
static _Thread_local tq_sched *served_sched;

/* A task that forks leaves its scheduler behind. */
static void leave_sched(void) {
    this_worker = NULL;
    served_sched = NULL;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, leave_sched);
}

static worker *worker_here(const tq_sched *sched) {
    return this_worker && this_worker->sched == sched ? this_worker : NULL;
}

static void *work(void *argument);

static tq_status start_worker(tq_sched *sched) {
    tq_status status = TQ_OK;
    pthread_mutex_lock(&sched->start_lock);
    worker *fresh = &sched->workers[sched->started];
    if (!sched->stopping &&
        (status = tq_thread_start(&fresh->thread, "tenq-worker", work, fresh)) == TQ_OK)
        sched->started++;
    pthread_mutex_unlock(&sched->start_lock);
    return status;
}

void tq_sched_rouse(tq_sched *sched) {
    uint64_t crew = sched->crew;
    while (crew != 0 && COUNT(crew, SEARCHING) == 0) {
        uint64_t from = COUNT(crew, PARKED) ? PARKED : UNSTARTED;
        if (!atomic_compare_exchange_weak(&sched->crew, &crew, crew - from + SEARCHING))
            continue;
        if (from == PARKED) {
            sem_post(&sched->rousals);
            return;
        }
        if (start_worker(sched) == TQ_OK)
            return;
        /* The crew stays smaller. Others may have counted on this searcher, so try again. */
        crew = atomic_fetch_sub(&sched->crew, SEARCHING) - SEARCHING;
    }
}

static void enqueue(tq_task *task) {
    tq_sched *sched = task->sched;
    if (task->blocking && tq_spares_submit(&sched->spares, task))
        return;
    worker *self = worker_here(sched);
    tq_run_queue_push(self ? &self->queue : &sched->common, task);
    tq_sched_rouse(sched);
    /* Pairs with the store and the look at the queue in await_task. */
    if (sched->worker_count == 0 && sched->driver_asleep &&
        atomic_exchange(&sched->driver_asleep, 0))
        tq_wake_sleepers(&sched->driver_asleep, TQ_THIS_PROCESS);
}

/* True if the caller must see to it that the task runs. */
static bool mark_woken(tq_task *task) {
    return (atomic_fetch_or(&task->state, WOKEN) & (WOKEN | RUNNING)) == 0;
}

void tq_task_wake(tq_task *task) {
    if (mark_woken(task))
        enqueue(task);
}

void tq_task_hand_over(tq_task *task) {
    if (!mark_woken(task))
        return;
    worker *self = worker_here(task->sched);
    if (self && !self->handed && !task->blocking)
        self->handed = task;
    else
        enqueue(task);
}

static void wake_task(tq_waker *waker) {
    tq_task_wake(TQ_CONTAINER_OF(waker, tq_task, waker));
}

void tq_task_init(tq_task *task, tq_sched *sched, void (*run)(tq_task *task), bool blocking) {
    *task = (tq_task){
        {wake_task}, .blocking = blocking && sched->worker_count > 0, .run = run, .sched = sched};
}

bool tq_task_is_running(const tq_task *task) {
    return task->state & RUNNING;
}

bool tq_task_is_idle(const tq_task *task, uint64_t *runs) {
    uint32_t state = task->state;
    *runs += state / ONE_RUN;
    return (state & (WOKEN | RUNNING)) == 0;
}

/* True if the task was woken meanwhile, and the caller must see to it that it runs again. */
static bool run_once(tq_task *task) {
    atomic_fetch_add(&task->state, ONE_RUN + RUNNING - WOKEN);
    task->run(task);
    return atomic_fetch_sub(&task->state, RUNNING) & WOKEN;
}

static void run_blocking(tq_task *task) {
    served_sched = task->sched;
    while (run_once(task) && !task->sched->stopping)
        continue;
}

/* Runs the task, and those that it hands over to. */
static void run_chain(worker *self, tq_task *task) {
    do {
        self->handed = NULL;
        if (!run_once(task))
            continue;
        /* With nothing else to do here, rousing a worker for this task would only move it. */
        if (self->handed || tq_run_queue_length(&self->queue) > 0 || task->blocking)
            enqueue(task);
        else
            tq_run_queue_push(&self->queue, task);
    } while ((task = self->handed));
}

static tq_task *next_own_task(worker *self) {
    tq_run_queue *common = &self->sched->common;
    tq_task *task = ++self->turn % COMMON_TURN == 0 ? tq_run_queue_pop(common) : NULL;
    task = task ? task : tq_run_queue_pop(&self->queue);
    return task ? task : tq_run_queue_pop(common);
}

/* A queue that has a task, looking from this worker's onwards so that thieves spread out. */
static tq_run_queue *find_work(worker *self) {
    tq_sched *sched = self->sched;
    if (tq_run_queue_length(&sched->common) > 0)
        return &sched->common;
    size_t index = (size_t)(self - sched->workers);
    for (unsigned looked = 0; looked < sched->worker_count; looked++) {
        if (tq_run_queue_length(&sched->workers[index].queue) > 0)
            return &sched->workers[index].queue;
        index = index + 1 < sched->worker_count ? index + 1 : 0;
    }
    return NULL;
}

static tq_board *find_job(tq_sched *sched) {
    for (unsigned i = 0; i < sched->worker_count; i++)
        if (tq_board_has_shares(&sched->workers[i].board))
            return &sched->workers[i].board;
    return tq_board_has_shares(&sched->board) ? &sched->board : NULL;
}

static void relax_between_looks(void) {
    for (int i = 0; i < RELAXES_PER_LOOK; i++)
        tq_relax();
}

static void stop_searching(worker *self, uint64_t new_role) {
    self->sched->crew += new_role - SEARCHING;
    if (find_work(self) || find_job(self->sched))
        tq_sched_rouse(self->sched);
}

/* Called as one of the searchers. Tasks come first, so it leaves off when one appears. */
static bool help_with_job(worker *self) {
    tq_board *board = find_job(self->sched);
    if (!board)
        return false;
    stop_searching(self, 0);
    while (tq_board_help(board) && !find_work(self))
        continue;
    self->sched->crew += SEARCHING;
    return true;
}

/* Called as one of the searchers. NULL when the scheduler stops. */
static tq_task *search(worker *self) {
    tq_sched *sched = self->sched;
    tq_time give_up = tq_now() + SEARCH_TIME;
    while (!sched->stopping) {
        tq_run_queue *queue = find_work(self);
        tq_task *task = queue ? tq_run_queue_pop(queue) : NULL;
        if (task) {
            stop_searching(self, 0);
            return task;
        }
        if (help_with_job(self))
            give_up = tq_now() + SEARCH_TIME;
        relax_between_looks();
        if (tq_now() < give_up)
            continue;
        stop_searching(self, PARKED);
        while (sem_wait(&sched->rousals) != 0)
            continue;
        give_up = tq_now() + SEARCH_TIME;
    }
    return NULL;
}

static void *work(void *argument) {
    worker *self = this_worker = argument;
    for (tq_task *task; (task = search(self)); self->sched->crew += SEARCHING) {
        do
            run_chain(self, task);
        while (!self->sched->stopping && (task = next_own_task(self)));
    }
    return NULL;
}

static tq_status await_task(tq_sched *sched, tq_time deadline) {
    tq_time give_up = tq_now() + SEARCH_TIME;
    while (tq_run_queue_length(&sched->common) == 0 && tq_now() < TQ_MIN(give_up, deadline))
        tq_relax();
    sched->driver_asleep = 1;
    tq_status status = tq_run_queue_length(&sched->common) > 0
                           ? TQ_OK
                           : tq_sleep_on(&sched->driver_asleep, 1, deadline, TQ_THIS_PROCESS);
    sched->driver_asleep = 0;
    return status;
}

tq_status tq_sched_drive(tq_sched *sched, const _Atomic uint32_t *done, tq_time deadline) {
    /*
     * A task that keeps waking itself never lets this thread sleep, so it looks up between tasks:
     * for an interruption after each, and at the deadline only after enough for a fair try.
     */
    enum { TASKS_PER_CHECK = 16 };
    worker self = {.queue = TQ_RUN_QUEUE_EMPTY, .sched = sched}, *outer = this_worker;
    this_worker = &self;
    tq_status status = TQ_OK;
    while (status == TQ_OK && !*done) {
        tq_task *task = next_own_task(&self);
        if (!task)
            status = await_task(sched, deadline);
        else
            run_chain(&self, task);
        if (task && !*done)
            status = tq_check_wait(self.turn % TASKS_PER_CHECK == 0 ? deadline : TQ_NEVER);
    }
    for (tq_task *left; (left = tq_run_queue_pop(&self.queue));)
        tq_run_queue_push(&sched->common, left);
    this_worker = outer;
    return status;
}

tq_status tq_sched_new(unsigned workers, tq_sched **result) {
    tq_sched *sched = aligned_alloc(TQ_APART, sizeof *sched + workers * sizeof(worker));
    if (!sched)
        return tq_no_memory();
    *sched = (tq_sched){.common = TQ_RUN_QUEUE_EMPTY,
                        .crew = workers ? SEARCHING + (workers - 1) * UNSTARTED : 0,
                        .worker_count = workers,
                        .start_lock = PTHREAD_MUTEX_INITIALIZER};
    sem_init(&sched->rousals, 0, 0);
    tq_spares_init(&sched->spares, run_blocking);
    for (unsigned i = 0; i < workers; i++)
        sched->workers[i] = (worker){.queue = TQ_RUN_QUEUE_EMPTY, .sched = sched};
    tq_status status = workers ? start_worker(sched) : TQ_OK;
    if (status == TQ_OK)
        *result = sched;
    else
        free(sched);
    return status;
}

void tq_sched_limit_jobs(tq_sched *sched, unsigned threads) {
    sched->job_threads = threads;
}

tq_sched *tq_sched_here(unsigned *most_threads) {
    tq_sched *sched = this_worker ? this_worker->sched : served_sched;
    bool has_workers = sched && sched->worker_count > 0;
    *most_threads = has_workers ? sched->worker_count == 1 : sched ? sched->job_threads : 0;
    return has_workers ? sched : NULL;
}

tq_board *tq_sched_board(tq_sched *sched) {
    return worker_here(sched) ? &this_worker->board : &sched->board;
}

void tq_sched_stop(tq_sched *sched) {
    if (!sched || sched->worker_count == 0)
        return;
    pthread_mutex_lock(&sched->start_lock);
    sched->stopping = true;
    pthread_mutex_unlock(&sched->start_lock);
    for (unsigned i = 0; i < sched->started; i++)
        sem_post(&sched->rousals);
    for (unsigned i = 0; i < sched->started; i++)
        pthread_join(sched->workers[i].thread, NULL);
    tq_spares_stop(&sched->spares);
}

void tq_sched_free(tq_sched *sched) {
    if (sched)
        sem_destroy(&sched->rousals);
    free(sched);
}
