/* Laws 4 and 6. */
#include "queues/conformance.h"

static void expect_batch(tq_queue *queue, size_t size, double linger, double timeout, int64_t first,
                         int64_t end) {
    tq_item *item;
    assert_ok(tq_queue_get_batch(queue, size, linger, &item, timeout));
    const tq_tensor *batch = tq_item_tensor(item);
    assert_int_equal(batch->rank, 2);
    assert_int_equal(batch->shape[0], end - first);
    for (int64_t row = 0; row < end - first; row++)
        assert_int_equal(((int64_t *)batch->data)[row * batch->shape[1]], first + row);
    tq_item_release(item);
}

static void make_suspect(tq_queue *queue, tq_lease lease) {
    tq_queue_give_back(queue, &lease, 1, true);
}

TEST(the_last_batch_comes_short_at_once) {
    tq_queue *one = NEW_QUEUE(.capacity = 16, .producers = 2), *two = dup_queue(one);
    put_ids(one, 0, 5);
    assert_ok(tq_queue_finish(one));
    put_ids(two, 5, 10);
    assert_ok(tq_queue_finish(two));
    expect_batch(one, 4, TQ_FOREVER, TQ_FOREVER, 0, 4);
    tq_lease busy = take_id(two, 4);
    expect_batch(one, 4, TQ_FOREVER, TQ_FOREVER, 5, 9);
    expect_batch(one, 4, TQ_FOREVER, TQ_FOREVER, 9, 10);
    tq_queue_settle(two, &busy, 1);
    tq_item *batch;
    assert_status(tq_queue_get_batch(one, 4, TQ_FOREVER, &batch, TQ_FOREVER), TQ_END);
    tq_queue_release(two);
    tq_queue_release(one);
}

TEST(linger_or_the_timeout_cuts_a_batch_short) {
    static const double limits[][2] = {
        {0, TQ_FOREVER}, {0.003, TQ_FOREVER}, {TQ_FOREVER, 0}, {TQ_FOREVER, 0.003}, {1e-6, 1e6}};
    tq_queue *queue = NEW_QUEUE(0);
    for (size_t i = 0; i < TQ_COUNT_OF(limits); i++) {
        put_ids(queue, 0, 3);
        tq_time earliest = tq_deadline(fmin(limits[i][0], limits[i][1]));
        expect_batch(queue, 8, limits[i][0], limits[i][1], 0, 3);
        assert_true(tq_now() >= earliest);
    }
    tq_item *batch;
    assert_status(tq_queue_get_batch(queue, 8, 0, &batch, 0.002), TQ_TIMEOUT);
    tq_queue_release(queue);
}

TEST(a_misfit_ends_a_batch_and_stays_first_in_line) {
    tq_queue *queue = NEW_QUEUE(0);
    for (int64_t id = 0; id < 16; id++)
        assert_ok(put_item(queue, new_item(id, id == 5 ? 2 : 1), 0));
    expect_batch(queue, 10, TQ_FOREVER, TQ_FOREVER, 0, 5);
    assert_int_equal(counters_of(queue).waiting, 11);
    expect_batch(queue, 10, TQ_FOREVER, TQ_FOREVER, 5, 6);
    expect_batch(queue, 10, TQ_FOREVER, TQ_FOREVER, 6, 16);
    assert_int_equal(counters_of(queue).redelivered, 0);
    tq_queue_release(queue);
}

TEST(an_item_that_has_failed_is_served_alone) {
    tq_queue *queue = NEW_QUEUE(0);
    put_ids(queue, 0, 6);
    tq_lease leases[4];
    size_t count;
    assert_ok(tq_queue_take_batch(queue, 4, TQ_FOREVER, leases, &count, 0));
    tq_queue_give_back(queue, leases, 2, false);
    tq_queue_give_back(queue, leases + 2, 2, true);
    expect_batch(queue, 4, TQ_FOREVER, TQ_FOREVER, 0, 2);
    expect_batch(queue, 4, TQ_FOREVER, TQ_FOREVER, 2, 3);
    tq_item *items[4];
    assert_ok(tq_queue_get_many(queue, items, 4, &count, 0));
    assert_int_equal(count, 1);
    assert_int_equal(consume_id(items[0]), 3);
    expect_batch(queue, 2, TQ_FOREVER, TQ_FOREVER, 4, 6);
    tq_queue_release(queue);
}

TEST(a_batch_that_cannot_be_stacked_loses_nothing) {
    tq_queue *queue = NEW_QUEUE(0);
    tq_tensor *deepest;
    int64_t id = 7, ones[TQ_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    assert_ok(tq_tensor_from(TQ_INT64, TQ_MAX_RANK, ones, &id, &deepest));
    assert_ok(tq_queue_put(queue, tq_item_of(deepest), 0));
    tq_item *batch;
    assert_int_not_equal(tq_queue_get_batch(queue, 1, 0, &batch, 0), TQ_OK);
    expect_ids(queue, 7, 8);
    tq_queue_release(queue);
}

TEST(a_batch_is_gathered_through_a_queue_of_one) {
    tq_queue *queue = NEW_QUEUE(.capacity = 1);
    tq_lease leases[32];
    tq_gathering batch = {.leases = leases, .size = 32, .linger = 1000};
    assert_status(tq_queue_gather(queue, &batch, false), TQ_PENDING);
    tq_time earliest = tq_deadline(1000);
    for (size_t count = 1; count <= 32; count++) {
        tq_item *item = new_item(count, 1);
        assert_ok(tq_queue_try_put(queue, item, NULL));
        item = new_item(-1, 1);
        assert_status(tq_queue_try_put(queue, item, NULL), TQ_PENDING);
        tq_item_release(item);
        assert_status(tq_queue_gather(queue, &batch, true), count < 32 ? TQ_PENDING : TQ_OK);
        assert_int_equal(batch.count, count);
        assert_int_equal(id_of(leases[count - 1].item), count);
    }
    assert_in_range(batch.due, earliest, tq_deadline(1000));
    tq_queue_settle(queue, leases, 32);
    tq_queue_release(queue);
}

TEST(nobody_reads_ahead_into_an_item_that_has_failed) {
    tq_queue *queue = NEW_QUEUE(0), *other = dup_queue(queue);
    put_ids(queue, 0, 2);
    make_suspect(queue, take_id(queue, 0));
    tq_lease lease;
    tq_gathering one = {.leases = &lease, .size = 1};
    assert_status(tq_queue_gather(queue, &one, true), TQ_PENDING);
    assert_int_equal(counters_of(queue).waiting, 2);

    doorbell way_is_free, suspect_is_gone;
    watch_with(queue, TQ_READABLE, &way_is_free);
    assert_ok(tq_queue_gather(other, &one, false));
    assert_int_equal(lease.failures, 1);
    assert_true(await_ring(&way_is_free));
    watch_with(other, TQ_READABLE, &suspect_is_gone);
    assert_true(tq_queue_holds_suspect(other));
    tq_queue_settle(other, &lease, 1);
    assert_true(await_ring(&suspect_is_gone));
    assert_false(tq_queue_holds_suspect(other));
    tq_queue_release(other);
    tq_queue_release(queue);
}

static bool interrupt(void *unused) {
    (void)unused;
    return true;
}

TEST(an_interrupted_batch_changes_nothing) {
    tq_queue *queue = NEW_QUEUE(0);
    put_ids(queue, 0, 3);
    tq_item *batch;
    tq_on_wait(interrupt, NULL);
    tq_status status = tq_queue_get_batch(queue, 8, TQ_FOREVER, &batch, TQ_FOREVER);
    tq_on_wait(NULL, NULL);
    assert_status(status, TQ_INTERRUPTED);
    tq_queue_stats stats = counters_of(queue);
    assert_int_equal(stats.held + stats.settled + stats.redelivered, 0);
    expect_batch(queue, 3, TQ_FOREVER, 0, 0, 3);
    tq_queue_release(queue);
}

int run_batch_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_batch_comes_short_at_once),
        cmocka_unit_test(linger_or_the_timeout_cuts_a_batch_short),
        cmocka_unit_test(a_misfit_ends_a_batch_and_stays_first_in_line),
        cmocka_unit_test(an_item_that_has_failed_is_served_alone),
        cmocka_unit_test(a_batch_that_cannot_be_stacked_loses_nothing),
        cmocka_unit_test(a_batch_is_gathered_through_a_queue_of_one),
        cmocka_unit_test(nobody_reads_ahead_into_an_item_that_has_failed),
        cmocka_unit_test(an_interrupted_batch_changes_nothing),
    };
    return cmocka_run_group_tests_name("batches", tests, NULL, NULL);
}
