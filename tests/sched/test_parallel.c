#include "sched/board.h"
#include "sched/sched.h"
#include "sched/thread.h"
#include "support/test.h"

#include <fenv.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 1000, WORKERS = 3 };
#define LARGE (COUNT * TQ_SHARE_BYTES)

typedef struct tally {
    int visits[COUNT]; /* not atomic: ThreadSanitizer checks that the caller is ordered after */
    pthread_t caller;
    atomic_bool was_helped;
    bool awaits_help, nests;
    int rounding;
} tally;

static bool covers_once(tally *job, size_t count, size_t bytes);

static void visit(void *context, size_t first, size_t end) {
    tally *job = context;
    if (!pthread_equal(pthread_self(), job->caller))
        job->was_helped = true;
    while (job->awaits_help && !job->was_helped)
        sched_yield();
    bool is_right = !job->nests || covers_once(&(tally){0}, 10, LARGE);
    is_right &= fegetround() == job->rounding;
    while (first < end)
        job->visits[first++] += is_right;
}

static bool covers_once(tally *job, size_t count, size_t bytes) {
    job->caller = pthread_self();
    job->rounding = fegetround();
    tq_parallel_for(count, bytes, visit, job);
    for (size_t i = 0; i < COUNT; i++)
        if (job->visits[i] != (i < count))
            return false;
    return true;
}

typedef struct caller {
    tq_task task;
    tally job;
    bool is_right;
    _Atomic uint32_t done;
} caller;

static void call(tq_task *task) {
    caller *self = TQ_CONTAINER_OF(task, caller, task);
    self->is_right = covers_once(&self->job, COUNT, LARGE);
    self->done = true;
}

static void run_callers(unsigned workers, unsigned limit, caller *callers, size_t count) {
    tq_sched *sched;
    assert_ok(tq_sched_new(workers, &sched));
    tq_sched_limit_jobs(sched, limit);
    for (size_t i = 0; i < count; i++) {
        tq_task_init(&callers[i].task, sched, call, false);
        tq_task_wake(&callers[i].task);
    }
    for (size_t i = 0; i < count; i++) {
        if (workers == 0)
            assert_ok(tq_sched_drive(sched, &callers[i].done, TQ_NEVER));
        while (!callers[i].done)
            sched_yield();
        assert_true(callers[i].is_right);
    }
    tq_sched_stop(sched);
    tq_sched_free(sched);
}

TEST(every_index_is_visited_once) {
    for (size_t count = 0; count <= COUNT; count += 1 + count / 8)
        for (size_t bytes = 0; bytes <= LARGE; bytes = 3 * bytes + TQ_SHARE_BYTES)
            assert_true(covers_once(&(tally){0}, count, bytes));
}

TEST(idle_workers_help) {
    run_callers(WORKERS, 0, &(caller){.job.awaits_help = true}, 1);
}

TEST(busy_workers_split_their_own_jobs_and_may_nest) {
    static caller callers[4 * WORKERS];
    for (size_t i = 0; i < TQ_COUNT_OF(callers); i++)
        callers[i].job.nests = i % 2;
    run_callers(WORKERS, 0, callers, TQ_COUNT_OF(callers));
}

TEST(one_thread_means_no_helper) {
    for (unsigned workers = 0; workers < 2; workers++) {
        caller alone = {0};
        run_callers(workers, 1, &alone, 1);
        assert_false(alone.job.was_helped);
    }
}

TEST(the_pool_helps_outside_a_run_and_after_a_fork) {
    bool has_helpers = tq_usable_cores() > 1;
    assert_true(covers_once(&(tally){.awaits_help = has_helpers}, COUNT, LARGE));
#ifndef __SANITIZE_THREAD__ /* which starts no thread in the child of a process that has some */
    pid_t child = fork();
    if (child == 0)
        _exit(!covers_once(&(tally){.awaits_help = has_helpers}, COUNT, LARGE));
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
#endif
}

/* The same register says whether denormals are flushed, which some libraries turn on. */
TEST(helpers_round_as_the_caller_does) {
    for (int turn = 0; turn < 3; turn++) {
        fesetround(turn == 1 ? FE_UPWARD : FE_TONEAREST);
        bool is_right = covers_once(&(tally){.awaits_help = tq_usable_cores() > 1}, COUNT, LARGE);
        fesetround(FE_TONEAREST);
        assert_true(is_right);
    }
}

static void fork_and_look(tq_task *task) {
    caller *self = TQ_CONTAINER_OF(task, caller, task);
    pid_t child = fork();
    if (child == 0)
        _exit(tq_sched_here(&(unsigned){0}) != NULL);
    int status;
    self->is_right = waitpid(child, &status, 0) == child && status == 0;
    self->done = true;
}

/* Its jobs would get no help from the parent's scheduler, and could wait for one of its locks. */
TEST(the_child_of_a_task_is_outside_its_run) {
    for (int blocking = 0; blocking < 2; blocking++) {
        tq_sched *sched;
        caller forker = {0};
        assert_ok(tq_sched_new(WORKERS, &sched));
        tq_task_init(&forker.task, sched, fork_and_look, blocking);
        tq_task_wake(&forker.task);
        while (!forker.done)
            sched_yield();
        tq_sched_stop(sched);
        tq_sched_free(sched);
        assert_true(forker.is_right);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_index_is_visited_once),
        cmocka_unit_test(idle_workers_help),
        cmocka_unit_test(busy_workers_split_their_own_jobs_and_may_nest),
        cmocka_unit_test(one_thread_means_no_helper),
        cmocka_unit_test(the_pool_helps_outside_a_run_and_after_a_fork),
        cmocka_unit_test(helpers_round_as_the_caller_does),
        cmocka_unit_test(the_child_of_a_task_is_outside_its_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
