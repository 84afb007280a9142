/* What sched.h promises of tasks. Their plain fields let ThreadSanitizer check the orderings. */
#include "sched/sched.h"
#include "support/test.h"

#include <pthread.h>

/* It only turns a lost wake-up into a failure. */
#define PATIENCE (30 * TQ_SECOND)

typedef struct probe {
    tq_task task;
    struct probe *partner;
    uint64_t seed;
    uint32_t runs; /* plain: only one run at a time may touch it */
    atomic_bool is_inside, has_overlapped;
    _Atomic uint32_t asked, answered;
} probe;

enum { PROBES = 8 };

static tq_sched *sched;
static unsigned workers;
static probe probes[PROBES];
static _Atomic uint32_t done;

static int set_up(void **state __attribute__((unused))) {
    memset(probes, 0, sizeof probes);
    done = 0;
    return tq_sched_new(workers, &sched);
}

static void publish(_Atomic uint32_t *word, uint32_t value) {
    *word = value;
    tq_wake_sleepers(word, TQ_THIS_PROCESS);
}

static int tear_down(void **state __attribute__((unused))) {
    publish(&done, 1);
    tq_sched_stop(sched);
    tq_sched_free(sched);
    return 0;
}

static probe *probe_of(tq_task *task) {
    return TQ_CONTAINER_OF(task, probe, task);
}

static tq_task *new_task(size_t index, void (*run)(tq_task *task), bool blocking) {
    probes[index].seed = index;
    tq_task_init(&probes[index].task, sched, run, blocking);
    return &probes[index].task;
}

static bool reaches(_Atomic uint32_t *word, uint32_t value) {
    tq_time deadline = tq_now() + PATIENCE;
    for (uint32_t seen; (seen = *word) < value;)
        if (tq_sleep_on(word, seen, deadline, TQ_THIS_PROCESS) != TQ_OK)
            return false;
    return true;
}

/* Up to twice as long as a worker searches, so that wakes meet every stage of its parking. */
static void dawdle(uint64_t *seed) {
    tq_time until = tq_now() + (tq_time)(next_random(seed) % 40) * TQ_MICROSECOND;
    while (tq_now() < until)
        tq_relax();
}

static void answer(tq_task *task) {
    probe *self = probe_of(task);
    if (atomic_exchange_explicit(&self->is_inside, true, memory_order_relaxed))
        self->has_overlapped = true;
    self->runs++;
    /* Relaxed, so that only the wake orders it after the question. */
    publish(&self->answered, atomic_load_explicit(&self->asked, memory_order_relaxed));
    if (next_random(&self->seed) % 8 == 0)
        dawdle(&self->seed);
    atomic_store_explicit(&self->is_inside, false, memory_order_relaxed);
}

static uint32_t ask(probe *asked) {
    uint32_t question = atomic_fetch_add_explicit(&asked->asked, 1, memory_order_relaxed) + 1;
    tq_task_wake(&asked->task);
    return question;
}

TEST(each_wake_is_followed_by_a_run) {
    for (size_t i = 0; i < PROBES; i++)
        new_task(i, answer, i % 4 == 0);
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        probe *asked = &probes[next_random(&seed) % PROBES];
        assert_true(reaches(&asked->answered, ask(asked)));
        dawdle(&seed);
    }
}

enum { ASKERS = 3, QUESTIONS = 20000 };

static void *ask_all(void *unused) {
    for (int round = 0; round < QUESTIONS; round++)
        for (size_t i = 0; i < PROBES; i++)
            ask(&probes[i]);
    return unused;
}

TEST(a_task_never_overlaps_itself) {
    for (size_t i = 0; i < PROBES; i++)
        new_task(i, answer, i % 4 == 0);
    pthread_t askers[ASKERS];
    for (int i = 0; i < ASKERS; i++)
        assert_int_equal(pthread_create(&askers[i], NULL, ask_all, NULL), 0);
    for (int i = 0; i < ASKERS; i++)
        pthread_join(askers[i], NULL);
    for (size_t i = 0; i < PROBES; i++) {
        assert_true(reaches(&probes[i].answered, ASKERS * QUESTIONS));
        assert_false(probes[i].has_overlapped);
    }
}

static void wait_until_done(tq_task *task) {
    publish(&probe_of(task)->answered, 1);
    reaches(&done, 1);
}

TEST(blocking_tasks_starve_neither_workers_nor_each_other) {
    for (size_t i = 1; i < PROBES; i++)
        tq_task_wake(new_task(i, wait_until_done, true));
    for (size_t i = 1; i < PROBES; i++)
        assert_true(reaches(&probes[i].answered, 1));
    new_task(0, answer, false);
    assert_true(reaches(&probes->answered, ask(probes)));
}

/* Each is woken from the worker that the one before it keeps for good. */
static void wake_partner_and_stay(tq_task *task) {
    if (probe_of(task)->partner)
        tq_task_wake(&probe_of(task)->partner->task);
    wait_until_done(task);
}

TEST(every_worker_joins_in_when_the_others_are_busy) {
    for (size_t i = 0; i < workers; i++) {
        new_task(i, wake_partner_and_stay, false);
        probes[i].partner = i + 1 < workers ? &probes[i + 1] : NULL;
    }
    tq_task_wake(&probes->task);
    assert_true(reaches(&probes[workers - 1].answered, 1));
}

static void wake_itself(tq_task *task) {
    tq_task_wake(task);
}

TEST(tasks_that_keep_waking_themselves_let_others_run) {
    for (size_t i = 1; i < PROBES; i++)
        tq_task_wake(new_task(i, wake_itself, false));
    new_task(0, answer, false);
    for (int round = 0; round < 20; round++)
        assert_true(reaches(&probes->answered, ask(probes)));
}

enum { STROKES = 1000 };

static void return_the_ball(tq_task *task) {
    probe *self = probe_of(task);
    if (self == probes && self->runs == STROKES) {
        publish(&done, 1);
        return;
    }
    self->runs++;
    uint64_t style = next_random(&self->seed);
    if (style & 1)
        dawdle(&self->seed);
    (style & 2 ? tq_task_wake : tq_task_hand_over)(&self->partner->task);
    if (style & 4)
        dawdle(&self->seed);
}

/* One ball goes round, so a single lost wake-up ends the game. */
static void serve(size_t players) {
    for (size_t i = 0; i < players; i++) {
        new_task(i, return_the_ball, i == 2);
        probes[i].partner = &probes[(i + 1) % players];
    }
    tq_task_wake(&probes->task);
}

TEST(a_jittered_ping_pong_loses_no_wake) {
    serve(2);
    assert_true(reaches(&done, 1));
    assert_int_equal(probes[1].runs, STROKES);
}

TEST(nor_does_one_that_passes_through_a_blocking_task) {
    serve(4);
    assert_true(reaches(&done, 1));
    assert_int_equal(probes[3].runs, STROKES);
}

/* ---- With no workers ---- */

static void *ask_in_turn(void *unused) {
    uint64_t seed = 1;
    for (int round = 0; round < STROKES && reaches(&probes->answered, ask(probes)); round++)
        dawdle(&seed);
    done = 1;
    ask(probes);
    return unused;
}

TEST(a_driver_is_woken_from_other_threads) {
    new_task(0, answer, false);
    pthread_t asker;
    assert_int_equal(pthread_create(&asker, NULL, ask_in_turn, NULL), 0);
    tq_status status = tq_sched_drive(sched, &done, tq_now() + 2 * PATIENCE);
    pthread_join(asker, NULL);
    assert_ok(status);
    assert_true(probes->answered >= STROKES);
}

TEST(a_busy_driver_times_out_and_keeps_its_tasks) {
    tq_task *restless = new_task(7, wake_itself, false);
    tq_task_wake(restless);
    assert_status(tq_sched_drive(sched, &done, tq_now() + TQ_MILLISECOND), TQ_TIMEOUT);
    uint64_t before = 0, after = 0;
    assert_false(tq_task_is_idle(restless, &before));
    serve(4);
    assert_ok(tq_sched_drive(sched, &done, tq_now() + PATIENCE));
    assert_false(tq_task_is_idle(restless, &after));
    assert_true(after > before);
}

#define SCHED_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest driven[] = {
        SCHED_TEST(a_driver_is_woken_from_other_threads),
        SCHED_TEST(a_busy_driver_times_out_and_keeps_its_tasks),
    };
    const struct CMUnitTest tests[] = {
        SCHED_TEST(each_wake_is_followed_by_a_run),
        SCHED_TEST(a_task_never_overlaps_itself),
        SCHED_TEST(blocking_tasks_starve_neither_workers_nor_each_other),
        SCHED_TEST(every_worker_joins_in_when_the_others_are_busy),
        SCHED_TEST(tasks_that_keep_waking_themselves_let_others_run),
        SCHED_TEST(a_jittered_ping_pong_loses_no_wake),
        SCHED_TEST(nor_does_one_that_passes_through_a_blocking_task),
    };
    int failed = cmocka_run_group_tests_name("no workers", driven, NULL, NULL);
    workers = 1;
    failed += cmocka_run_group_tests_name("1 worker", tests, NULL, NULL);
    workers = 4;
    return failed + cmocka_run_group_tests_name("4 workers", tests, NULL, NULL);
}
