/* Law 7, and holds that outlive a handle. */
#include "queues/conformance.h"

TEST(a_closed_queue_refuses_puts_and_drains) {
    tq_queue *queue = NEW_QUEUE(0);
    put_ids(queue, 0, 2);
    assert_ok(tq_queue_close(queue));
    assert_ok(tq_queue_fail(queue, "too late to matter"));
    assert_fails(put_item(queue, new_item(2, 1), TQ_FOREVER), TQ_CLOSED, "closed");
    expect_ids(queue, 0, 2);
    assert_status(get_and_release(queue, TQ_FOREVER), TQ_END);
    assert_status(get_and_release(queue, 0), TQ_END);
    tq_queue_release(queue);
}

TEST(readers_drain_and_then_get_the_cause_of_a_failure) {
    tq_queue *queue = NEW_QUEUE(0), *reader = dup_queue(queue);
    put_ids(queue, 0, 2);
    assert_ok(tq_queue_fail(queue, "frame 2 is 100%s broken"));
    tq_queue_release(queue);
    expect_ids(reader, 0, 2);
    assert_fails(get_and_release(reader, TQ_FOREVER), TQ_FAILED, "frame 2 is 100%s broken");
    tq_queue_release(reader);
}

TEST(the_last_live_producer_closes_the_queue) {
    tq_queue *first = NEW_QUEUE(0), *joined = dup_queue(first), *putting = dup_queue(first);
    assert_ok(tq_queue_join(joined));
    put_ids(putting, 0, 1);
    assert_ok(tq_queue_finish(first));
    assert_fails(put_item(first, new_item(1, 1), 0), TQ_CLOSED, "finished");
    assert_ok(tq_queue_finish(joined));
    assert_false(counters_of(first).closed);
    tq_queue_release(putting);
    assert_int_equal(counters_of(first).closed, !awaits_restarts(first));
    tq_queue *restarted = dup_queue(first);
    assert_ok(tq_queue_finish(restarted));
    assert_true(counters_of(first).closed);
    tq_queue_release(restarted);
    tq_queue_release(joined);
    tq_queue_release(first);
}

TEST(a_producer_counts_once_and_only_if_it_finishes) {
    tq_queue *queue = NEW_QUEUE(.producers = 2), *quitter = dup_queue(queue);
    put_ids(quitter, 0, 1);
    tq_queue_release(quitter);
    assert_ok(tq_queue_finish(queue));
    assert_ok(tq_queue_finish(queue));
    assert_false(counters_of(queue).closed);
    tq_queue *late = dup_queue(queue);
    assert_ok(tq_queue_finish(late));
    assert_true(counters_of(queue).closed);
    tq_queue_release(late);
    tq_queue_release(queue);
}

TEST(the_end_waits_for_items_that_could_come_back) {
    tq_queue *worker = NEW_QUEUE(0), *reader = dup_queue(worker);
    put_ids(worker, 0, 1);
    assert_ok(tq_queue_close(worker));
    tq_lease lease = take_id(worker, 0);
    assert_status(get_and_release(reader, 0), TQ_TIMEOUT);
    tq_queue_give_back(worker, &lease, 1, false);
    lease = take_id(reader, 0);
    assert_status(get_and_release(worker, 0), TQ_TIMEOUT);
    tq_queue_settle(reader, &lease, 1);
    assert_status(get_and_release(worker, 0), TQ_END);
    tq_queue_release(reader);
    tq_queue_release(worker);
}

TEST(readers_that_hold_items_and_ask_for_more_all_see_the_end) {
    tq_queue *one = NEW_QUEUE(0), *two = dup_queue(one);
    put_ids(one, 0, 2);
    assert_ok(tq_queue_close(one));
    tq_lease leases[] = {take_id(one, 0), take_id(two, 1)};
    assert_status(get_and_release(one, 0), TQ_TIMEOUT);
    assert_status(get_and_release(two, 0), TQ_END);
    assert_status(get_and_release(one, 0), TQ_END);
    tq_queue_settle(one, &leases[0], 1);
    tq_queue_settle(two, &leases[1], 1);
    tq_queue_release(two);
    tq_queue_release(one);
}

TEST(each_handle_sees_the_end_of_its_own_stream) {
    tq_queue *producer = NEW_QUEUE(0), *reader = dup_queue(producer);
    for (int64_t epoch = 0; epoch < 20; epoch++) {
        put_ids(producer, 3 * epoch, 3 * epoch + 3);
        assert_ok(tq_queue_finish(producer));
        assert_ok(tq_queue_reopen(producer));
    }
    assert_ok(tq_queue_reopen(producer));
    assert_ok(tq_queue_close(reader));
    assert_int_equal(counters_of(producer).stream, 20);
    assert_false(counters_of(producer).closed);
    for (int64_t epoch = 0; epoch < 20; epoch++) {
        assert_status(put_item(reader, new_item(-1, 1), 0), TQ_CLOSED);
        expect_ids(reader, 3 * epoch, 3 * epoch + 3);
        assert_status(get_and_release(reader, 0), TQ_END);
        assert_ok(tq_queue_reopen(reader));
    }
    assert_status(get_and_release(reader, 0), TQ_TIMEOUT);
    tq_queue_release(reader);
    tq_queue_release(producer);
}

TEST(a_reopen_keeps_what_waits_and_forgets_the_failure) {
    tq_queue *queue = NEW_QUEUE(0);
    put_ids(queue, 0, 2);
    assert_ok(tq_queue_fail(queue, "the first epoch failed"));
    assert_ok(tq_queue_reopen(queue));
    put_ids(queue, 2, 4);
    assert_ok(tq_queue_finish(queue));
    expect_ids(queue, 0, 4);
    assert_status(get_and_release(queue, 0), TQ_END);
    tq_queue_release(queue);
}

TEST(a_hold_ends_its_leases_with_the_worst_outcome) {
    for (tq_outcome outcome = TQ_SETTLED; outcome <= TQ_BLAMED; outcome++) {
        tq_queue *queue = NEW_QUEUE(0), *worker = dup_queue(queue);
        put_ids(queue, 0, 2);
        assert_ok(tq_queue_close(queue));
        tq_hold *hold;
        assert_ok(tq_hold_new(2, &hold));
        for (int64_t id = 0; id < 2; id++) {
            tq_lease lease = take_id(worker, id);
            tq_hold_add_lease(hold, worker, &lease);
        }
        tq_queue_release(worker);
        assert_status(get_and_release(queue, 0), TQ_END);
        tq_hold_release(tq_hold_retain(hold), outcome);
        assert_int_equal(counters_of(queue).held, 2);
        tq_hold_release(hold, TQ_SETTLED);
        assert_int_equal(counters_of(queue).settled, outcome == TQ_SETTLED ? 2 : 0);
        if (outcome != TQ_SETTLED) {
            tq_lease lease = take_id(queue, 0);
            assert_int_equal(lease.failures, outcome == TQ_BLAMED);
            tq_queue_settle(queue, &lease, 1);
        }
        tq_queue_release(queue);
    }
}

int run_end_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_closed_queue_refuses_puts_and_drains),
        cmocka_unit_test(readers_drain_and_then_get_the_cause_of_a_failure),
        cmocka_unit_test(the_last_live_producer_closes_the_queue),
        cmocka_unit_test(a_producer_counts_once_and_only_if_it_finishes),
        cmocka_unit_test(the_end_waits_for_items_that_could_come_back),
        cmocka_unit_test(readers_that_hold_items_and_ask_for_more_all_see_the_end),
        cmocka_unit_test(each_handle_sees_the_end_of_its_own_stream),
        cmocka_unit_test(a_reopen_keeps_what_waits_and_forgets_the_failure),
        cmocka_unit_test(a_hold_ends_its_leases_with_the_worst_outcome),
    };
    return cmocka_run_group_tests_name("ends", tests, NULL, NULL);
}
