/* Law 8, with one thread on each side. Waits have no timeout, which would hide a lost wake-up. */
#include "queues/conformance.h"

#include <signal.h>
#include <time.h>

/* Races run for a time, not for a count, so that a loaded machine only makes them less thorough. */
#define RACE_SECONDS 0.15

static tq_status get_one(tq_queue *queue) {
    return get_and_release(queue, TQ_FOREVER);
}

static tq_status put_one(tq_queue *queue) {
    return put_item(queue, new_item(1, 1), TQ_FOREVER);
}

TEST(a_sleeping_reader_wakes_for_whatever_ends_its_wait) {
    tq_queue *queue = NEW_QUEUE(0), *reader = dup_queue(queue);
    call getting;
    start_blocked_call(&getting, get_one, reader);
    put_ids(queue, 0, 4);
    assert_ok(join_call(&getting));

    tq_lease leases[] = {take_id(queue, 1), take_id(queue, 2), take_id(queue, 3)};
    start_blocked_call(&getting, get_one, reader);
    tq_queue_give_back(queue, leases, 1, false);
    assert_ok(join_call(&getting));

    assert_ok(tq_queue_close(queue));
    start_blocked_call(&getting, get_one, reader);
    tq_queue_settle(queue, leases + 1, 2);
    assert_status(join_call(&getting), TQ_END);

    assert_ok(tq_queue_reopen(queue));
    assert_ok(tq_queue_reopen(reader));
    start_blocked_call(&getting, get_one, reader);
    assert_ok(tq_queue_fail(queue, "no camera"));
    assert_status(join_call(&getting), TQ_FAILED);
    tq_queue_release(reader);
    tq_queue_release(queue);
}

TEST(a_sleeping_producer_outlasts_a_reader_and_wakes_for_room_or_a_close) {
    tq_queue *queue = NEW_QUEUE(.capacity = 1), *reader = dup_queue(queue);
    put_ids(queue, 0, 1);
    call putting;
    start_blocked_call(&putting, put_one, queue);
    tq_queue_release(reader);
    reader = dup_queue(queue);
    expect_ids(reader, 0, 1);
    assert_ok(join_call(&putting));
    start_blocked_call(&putting, put_one, queue);
    assert_ok(tq_queue_close(reader));
    assert_status(join_call(&putting), TQ_CLOSED);
    expect_ids(reader, 1, 2);
    tq_queue_release(reader);
    tq_queue_release(queue);
}

static tq_time cpu_time(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * TQ_SECOND + used.tv_nsec;
}

TEST(a_timeout_is_slept_through_in_full) {
    tq_queue *queue = NEW_QUEUE(.capacity = 1);
    tq_time earliest = tq_deadline(0.1), used = cpu_time();
    assert_status(get_and_release(queue, 0.05), TQ_TIMEOUT);
    put_ids(queue, 0, 1);
    assert_status(put_item(queue, new_item(1, 1), 0.05), TQ_TIMEOUT);
    assert_true(tq_now() >= earliest);
    assert_true(cpu_time() - used < 50 * TQ_MILLISECOND);
    assert_status(put_item(queue, new_item(1, 1), 1e-9), TQ_TIMEOUT);
    assert_int_equal(counters_of(queue).put, 1);
    tq_queue_release(queue);
}

static _Atomic bool signalled;

static void note_signal(int number) {
    (void)number;
    signalled = true;
}

static bool was_signalled(void *unused) {
    (void)unused;
    return signalled;
}

static tq_status put_until_signalled(tq_queue *queue) {
    tq_on_wait(was_signalled, NULL);
    return put_one(queue);
}

TEST(a_signal_interrupts_a_wait_which_changes_nothing) {
    struct sigaction before;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_signal}, &before);
    signalled = false;
    tq_queue *queue = NEW_QUEUE(.capacity = 1);
    put_ids(queue, 0, 1);
    call putting;
    start_blocked_call(&putting, put_until_signalled, queue);
    pthread_kill(putting.thread, SIGUSR1);
    assert_status(join_call(&putting), TQ_INTERRUPTED);
    sigaction(SIGUSR1, &before, NULL);
    expect_ids(queue, 0, 1);
    assert_status(get_and_release(queue, 0), TQ_TIMEOUT);
    tq_queue_release(queue);
}

TEST(a_watch_fires_once_unless_it_is_replaced_or_removed) {
    tq_queue *queue = NEW_QUEUE(0);
    doorbell replaced, kept, removed;
    watch_with(queue, TQ_READABLE, &removed);
    tq_queue_unwatch(queue, TQ_READABLE);
    unsigned spurious = removed.rings;
    put_ids(queue, 0, 1);
    expect_ids(queue, 0, 1);
    watch_with(queue, TQ_READABLE, &replaced);
    kept = (doorbell){.waker = replaced.waker};
    assert_ok(tq_queue_watch(queue, TQ_READABLE, &kept.waker));
    put_ids(queue, 1, 5);
    assert_true(await_ring(&kept));
    tq_queue_release(queue);
    assert_int_equal(kept.rings, 1);
    assert_int_equal(removed.rings, spurious);
}

static void dawdle(uint64_t *seed, tq_time longest) {
    for (tq_time until = tq_now() + next_random(seed) % longest; tq_now() < until;)
        continue;
}

/* Stores that miss every cache hold back those behind them, which widens a missing fence's gap. */
static tq_status put_behind_slow_stores(tq_queue *queue, tq_item *item, uint64_t *seed) {
    static _Atomic char cold[16 << 20];
    for (int i = 0; i < 8; i++)
        atomic_store_explicit(&cold[next_random(seed) % sizeof cold], 1, memory_order_relaxed);
    return put_item(queue, item, TQ_FOREVER);
}

static tq_queue *answers;

/* The pauses straddle the end of the spin, so that puts land just as the reader falls asleep. */
#define SPIN_AND_MORE (12 * TQ_MICROSECOND)

static tq_status echo(tq_queue *questions) {
    uint64_t seed = 1;
    for (tq_item *item;;) {
        TQ_TRY(tq_queue_get(questions, &item, TQ_FOREVER));
        dawdle(&seed, SPIN_AND_MORE);
        TQ_TRY(put_behind_slow_stores(answers, item, &seed));
    }
}

TEST(a_jittered_ping_pong_loses_no_wake_up) {
    tq_queue *questions = NEW_QUEUE(.capacity = 1);
    answers = NEW_QUEUE(.capacity = 1);
    call echoing;
    start_call(&echoing, echo, questions);
    uint64_t seed = 2;
    tq_time end = tq_deadline(RACE_SECONDS);
    for (int64_t id = 0; tq_now() < end; id++) {
        dawdle(&seed, SPIN_AND_MORE);
        put_ids(questions, id, id + 1);
        tq_item *item;
        assert_ok(tq_queue_get(answers, &item, TQ_FOREVER));
        assert_int_equal(consume_id(item), id);
    }
    assert_ok(tq_queue_close(questions));
    assert_status(join_call(&echoing), TQ_END);
    tq_queue_release(questions);
    tq_queue_release(answers);
}

static tq_status put_until_closed(tq_queue *queue) {
    uint64_t seed = 3;
    for (int64_t id = 0;; id++) {
        dawdle(&seed, 300);
        TQ_TRY(put_behind_slow_stores(queue, new_item(id, 1), &seed));
    }
}

/* With no system call to act as a fence, a missing one shows. */
TEST(a_watch_set_during_a_put_is_not_lost) {
    tq_queue *queue = NEW_QUEUE(.capacity = 1), *reader = dup_queue(queue);
    call putting;
    start_call(&putting, put_until_closed, queue);
    doorbell bell;
    uint64_t seed = 4;
    tq_time end = tq_deadline(RACE_SECONDS);
    for (int64_t id = 0; tq_now() < end;) {
        dawdle(&seed, 1000);
        watch_with(reader, TQ_READABLE, &bell);
        tq_lease lease;
        tq_status status =
            tq_queue_gather(reader, &(tq_gathering){.leases = &lease, .size = 1}, false);
        if (status == TQ_PENDING) {
            assert_true(await_ring(&bell));
            continue;
        }
        assert_ok(status);
        assert_int_equal(id_of(lease.item), id++);
        tq_queue_settle(reader, &lease, 1);
    }
    assert_ok(tq_queue_close(reader));
    assert_status(join_call(&putting), TQ_CLOSED);
    tq_queue_release(reader);
    tq_queue_release(queue);
}

static _Atomic int64_t last_epoch;

/* Each item's id is its epoch. */
static tq_status put_epochs(tq_queue *queue) {
    for (int64_t epoch = 0; epoch <= last_epoch; epoch++) {
        tq_status status;
        while ((status = put_item(queue, new_item(epoch, 1), TQ_FOREVER)) == TQ_OK)
            continue;
        if (status != TQ_CLOSED)
            return status;
        TQ_TRY(tq_queue_reopen(queue));
    }
    return TQ_OK;
}

TEST(a_put_that_races_a_close_fails_or_is_delivered_in_its_stream) {
    tq_queue *queue = NEW_QUEUE(.capacity = 50), *reader = dup_queue(queue);
    last_epoch = INT64_MAX;
    call putting;
    start_call(&putting, put_epochs, queue);
    uint64_t seed = 5, got = 0;
    tq_time end = tq_deadline(RACE_SECONDS);
    for (int64_t epoch = 0; epoch <= last_epoch; epoch++) {
        tq_item *item;
        tq_status status;
        for (int left = next_random(&seed) % 80;
             (status = tq_queue_get(reader, &item, TQ_FOREVER)) == TQ_OK; got++) {
            assert_int_equal(consume_id(item), epoch);
            if (left-- > 0)
                continue;
            if (left == -1 && tq_now() >= end)
                last_epoch = epoch;
            assert_ok(tq_queue_close(reader));
        }
        assert_status(status, TQ_END);
        assert_ok(tq_queue_reopen(reader));
    }
    assert_ok(join_call(&putting));
    assert_int_equal(counters_of(queue).put, got);
    tq_queue_release(reader);
    tq_queue_release(queue);
}

int run_wait_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sleeping_reader_wakes_for_whatever_ends_its_wait),
        cmocka_unit_test(a_sleeping_producer_outlasts_a_reader_and_wakes_for_room_or_a_close),
        cmocka_unit_test(a_timeout_is_slept_through_in_full),
        cmocka_unit_test(a_signal_interrupts_a_wait_which_changes_nothing),
        cmocka_unit_test(a_watch_fires_once_unless_it_is_replaced_or_removed),
        cmocka_unit_test(a_jittered_ping_pong_loses_no_wake_up),
        cmocka_unit_test(a_watch_set_during_a_put_is_not_lost),
        cmocka_unit_test(a_put_that_races_a_close_fails_or_is_delivered_in_its_stream),
    };
    return cmocka_run_group_tests_name("waits", tests, NULL, NULL);
}
