/* Puts, gets, leases and reservations, on one thread. */
#include "queues/conformance.h"
#include "support/allocations.h"

TEST(capacity_is_exact_on_every_lap) {
    static const int64_t capacities[] = {1, 2, 3, 7, 8, 100};
    for (size_t i = 0; i < TQ_COUNT_OF(capacities); i++) {
        int64_t capacity = capacities[i];
        tq_queue *queue = NEW_QUEUE(.capacity = capacity);
        for (int64_t first = 0; first < 5 * capacity; first += capacity) {
            put_ids(queue, first, first + capacity);
            assert_fails(put_item(queue, new_item(-1, 1), 0), TQ_TIMEOUT, "room");
            assert_int_equal(counters_of(queue).waiting, capacity);
            expect_ids(queue, first, first + capacity);
            assert_fails(get_and_release(queue, 0), TQ_TIMEOUT, "an item");
        }
        tq_queue_release(queue);
    }
}

TEST(the_default_capacity_is_64) {
    tq_queue *queue = NEW_QUEUE(0);
    put_ids(queue, 0, 64);
    assert_status(put_item(queue, new_item(64, 1), 0), TQ_TIMEOUT);
    assert_int_equal(counters_of(queue).capacity, 64);
    tq_queue_release(queue);
}

TEST(bad_arguments_are_refused_and_lose_nothing) {
    tq_queue *queue;
    assert_fails(make_queue(&(tq_queue_options){.capacity = SIZE_MAX}, &queue), TQ_LIMIT,
                 "capacity");
    queue = NEW_QUEUE(0);
    assert_ok(tq_queue_set_label(queue, "frames"));
    put_ids(queue, 0, 1);
    tq_item *items[] = {NULL};
    size_t count;
    tq_reservation room;
    assert_fails(tq_queue_put(queue, NULL, 0), TQ_INVALID, "queue 'frames'");
    assert_fails(tq_queue_put_many(queue, items, 1, &count, 0), TQ_INVALID, "NULL");
    assert_status(tq_queue_get_many(queue, items, 0, &count, 0), TQ_INVALID);
    assert_status(tq_queue_get_batch(queue, 0, 0, items, 0), TQ_INVALID);
    assert_status(tq_queue_get_batch(queue, SIZE_MAX, 0, items, 0), TQ_LIMIT);
    assert_status(tq_leases_stack(NULL, 0, items), TQ_INVALID);
    assert_status(tq_queue_reserve(queue, TQ_INT8, 1, (int64_t[]){-1}, &room, 0), TQ_INVALID);
    expect_ids(queue, 0, 1);
    assert_status(get_and_release(queue, -1), TQ_TIMEOUT);
    assert_status(get_and_release(queue, NAN), TQ_TIMEOUT);
    tq_queue *other = dup_queue(queue);
    assert_fails(get_and_release(other, 0), TQ_TIMEOUT, "queue 'frames'");
    tq_queue_release(other);
    tq_queue_release(queue);
}

TEST(items_keep_their_own_shapes_and_fields) {
    static const int64_t lengths[] = {1 << 17, 0, 3, 1 << 12};
    tq_queue *queue = NEW_QUEUE(.capacity = 1);
    for (size_t i = 0; i < TQ_COUNT_OF(lengths); i++) {
        tq_item *fields[] = {new_item(i, 1), new_item(7, lengths[i])}, *record;
        assert_ok(tq_item_pack(fields, (const char *[]){"id", "samples"}, 2, &record));
        assert_ok(tq_queue_put(queue, record, 0));
        assert_ok(tq_queue_get(queue, &record, 0));
        tq_leaf samples = tq_item_leaf(record, 1);
        assert_string_equal(samples.path, "samples");
        assert_int_equal(samples.tensor->shape[0], lengths[i]);
        assert_memory_equal(samples.tensor->data, tq_header_of(fields[1])->data, lengths[i] * 8);
        assert_int_equal(consume_id(record), i);
        tq_item_release(fields[0]);
        tq_item_release(fields[1]);
    }
    tq_queue_release(queue);
}

TEST(items_outlive_their_sender_and_the_queue) {
    tq_queue *sender = NEW_QUEUE(.capacity = 100), *reader = dup_queue(sender);
    put_ids(sender, 0, 100);
    tq_queue_release(sender);
    tq_lease lease = take_id(reader, 0);
    tq_item *kept = tq_item_retain(lease.item), *got;
    tq_queue_settle(reader, &lease, 1);
    assert_ok(tq_queue_get(reader, &got, 0));
    expect_ids(reader, 2, 100);
    put_ids(reader, 100, 200);
    tq_queue_release(reader);
    assert_int_equal(consume_id(kept), 0);
    assert_int_equal(consume_id(got), 1);
}

TEST(many_are_put_and_got_as_far_as_they_go) {
    tq_queue *queue = NEW_QUEUE(.capacity = 5);
    tq_item *items[7];
    for (int i = 0; i < 7; i++)
        items[i] = new_item(i, 1);
    size_t count;
    assert_status(tq_queue_put_many(queue, items, 7, &count, 0.001), TQ_TIMEOUT);
    assert_int_equal(count, 5);
    assert_ok(tq_queue_get_many(queue, items, 3, &count, 0));
    assert_int_equal(count, 3);
    assert_ok(tq_queue_put_many(queue, items + 5, 2, &count, 0));
    assert_ok(tq_queue_put_many(queue, NULL, 0, &count, 0));
    assert_ok(tq_queue_get_many(queue, items + 3, 100, &count, TQ_FOREVER));
    assert_int_equal(count, 4);
    for (int i = 0; i < 7; i++)
        assert_int_equal(consume_id(items[i]), i);
    tq_queue_release(queue);
}

TEST(a_held_item_takes_no_room_and_lets_others_pass) {
    tq_queue *queue = NEW_QUEUE(.capacity = 1);
    put_ids(queue, -1, 0);
    tq_lease lease = take_id(queue, -1);
    for (int64_t id = 0; id < 1000; id++) {
        put_ids(queue, id, id + 1);
        expect_ids(queue, id, id + 1);
    }
    assert_int_equal(id_of(lease.item), -1);
    assert_int_equal(counters_of(queue).held, 1);
    tq_queue_settle(queue, &lease, 1);
    assert_int_equal(counters_of(queue).settled, 1001);
    tq_queue_release(queue);
}

TEST(given_back_items_come_first_in_order_even_past_capacity) {
    enum { HELD = 300 };
    tq_queue *queue = NEW_QUEUE(.capacity = 2);
    tq_lease leases[HELD];
    for (int64_t id = 0; id < HELD; id++) {
        put_ids(queue, id, id + 1);
        leases[id] = take_id(queue, id);
    }
    put_ids(queue, HELD, HELD + 1);
    size_t allocations = allocation_count();
    for (size_t i = 0; i < HELD; i++)
        tq_queue_give_back(queue, &leases[i * 7 % HELD], 1, false);
    assert_int_equal(allocation_count(), allocations);
    assert_int_equal(counters_of(queue).waiting, HELD + 1);
    assert_int_equal(counters_of(queue).redelivered, HELD);
    expect_ids(queue, 0, HELD - 1);
    assert_status(put_item(queue, new_item(-1, 1), 0), TQ_TIMEOUT);
    expect_ids(queue, HELD - 1, HELD + 1);
    tq_queue_release(queue);
}

TEST(an_item_that_keeps_failing_is_set_aside_and_reported_to_all) {
    tq_queue *queue = NEW_QUEUE(0), *other = dup_queue(queue);
    put_ids(queue, 0, 2);
    assert_ok(tq_queue_close(queue));
    for (uint32_t failures = 0; failures < 5; failures++) {
        tq_lease lease = take_id(queue, 0);
        assert_int_equal(lease.failures, failures);
        assert_int_equal(tq_queue_holds_suspect(queue), failures > 0);
        tq_queue_give_back(queue, &lease, 1, true);
    }
    assert_false(tq_queue_holds_suspect(queue));
    expect_ids(queue, 1, 2);
    assert_fails(get_and_release(queue, 0), TQ_FAILED, "1 item was set aside");
    assert_fails(get_and_release(other, 0), TQ_FAILED, "1 item was set aside");
    assert_int_equal(counters_of(queue).failed, 1);
    tq_queue_release(other);
    tq_queue_release(queue);
}

TEST(a_tap_keeps_the_latest_and_counts_the_rest) {
    tq_queue *queue = NEW_QUEUE(.capacity = 3, .drop_oldest = true);
    assert_true(tq_queue_traits_of(queue).is_tap);
    put_ids(queue, 0, 1000);
    tq_lease lease = take_id(queue, 997);
    tq_queue_give_back(queue, &lease, 1, false);
    put_ids(queue, 1000, 1001);
    expect_ids(queue, 998, 1001);
    tq_queue_stats stats = counters_of(queue);
    assert_int_equal(stats.put, 1001);
    assert_int_equal(stats.dropped, 998);
    assert_int_equal(stats.settled, 3);
    tq_queue_release(queue);
}

static tq_reservation reserve_id(tq_queue *queue, int64_t id) {
    tq_reservation room;
    assert_ok(tq_queue_reserve(queue, TQ_INT64, 2, (int64_t[]){2, 3}, &room, 0));
    for (size_t i = 0; i < 6; i++)
        ((int64_t *)tq_tensor_data(room.tensor))[i] = id;
    return room;
}

TEST(reservations_are_served_in_order_of_commit) {
    tq_queue *queue = NEW_QUEUE(.capacity = 2);
    tq_reservation late = reserve_id(queue, 2), unwanted = reserve_id(queue, -1);
    tq_queue_cancel(queue, &unwanted);
    tq_reservation early = reserve_id(queue, 0);
    assert_status(get_and_release(queue, 0), TQ_TIMEOUT);
    assert_ok(tq_queue_commit(queue, &early, 0));
    assert_fails(tq_queue_commit(queue, &early, 0), TQ_INVALID, "ended");
    put_ids(queue, 1, 2);
    assert_status(tq_queue_commit(queue, &late, 0), TQ_TIMEOUT);
    expect_ids(queue, 0, 2);
    assert_ok(tq_queue_commit(queue, &late, 0));
    expect_ids(queue, 2, 3);
    tq_reservation too_late = reserve_id(queue, 3);
    assert_ok(tq_queue_close(queue));
    assert_status(tq_queue_commit(queue, &too_late, 0), TQ_CLOSED);
    tq_queue_cancel(queue, &too_late);
    tq_queue_release(queue);
}

static void stream_in_every_way(tq_queue *queue) {
    for (int round = 0; round < 300; round++) {
        put_ids(queue, 0, 6);
        tq_lease lease = take_id(queue, 0);
        tq_queue_give_back(queue, &lease, 1, false);
        lease = take_id(queue, 0);
        tq_queue_settle(queue, &lease, 1);
        expect_ids(queue, 1, 2);
        tq_item *batch;
        assert_ok(tq_queue_get_batch(queue, 4, 0, &batch, 0));
        tq_item_release(batch);
    }
}

TEST(a_steady_stream_allocates_nothing) {
    tq_queue *queue = NEW_QUEUE(0);
    stream_in_every_way(queue);
    size_t allocations = allocation_count();
    stream_in_every_way(queue);
    assert_int_equal(allocation_count(), allocations);
    tq_queue_release(queue);
}

/* A call that ran out of memory has changed nothing, so it works when it is made again. */
#define TWICE(call) assert_ok((status = (call)) == TQ_NO_MEMORY ? (call) : status)

static tq_status use_despite_failures(void *unused) {
    (void)unused;
    tq_status status;
    tq_queue *queue, *other;
    TWICE(make_queue(&(tq_queue_options){0}, &queue));
    TWICE(tq_queue_set_label(queue, "frames"));
    TWICE(tq_queue_dup(queue, &other));
    for (int64_t id = 0; id < 5; id++)
        TWICE(put_item(queue, new_item(id, 1), 0));
    tq_lease lease;
    TWICE(tq_queue_take(other, &lease, 0));
    tq_queue_give_back(other, &lease, 1, false);
    tq_item *item;
    TWICE(tq_queue_get(queue, &item, 0));
    assert_int_equal(consume_id(item), 0);
    TWICE(tq_queue_get_batch(other, 4, 0, &item, 0));
    assert_memory_equal(tq_header_of(item)->data, ((int64_t[]){1, 2, 3, 4}), 32);
    tq_item_release(item);
    assert_ok(tq_queue_fail(queue, "the camera is gone"));
    assert_status(get_and_release(other, 0), TQ_FAILED);
    for (int stream = 0; stream < 20; stream++) {
        TWICE(tq_queue_reopen(queue));
        assert_ok(tq_queue_close(queue));
    }
    tq_queue_release(other);
    tq_queue_release(queue);
    return TQ_OK;
}

TEST(any_allocation_may_fail) {
    fail_each_allocation(use_despite_failures, NULL);
}

int run_flow_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(capacity_is_exact_on_every_lap),
        cmocka_unit_test(the_default_capacity_is_64),
        cmocka_unit_test(bad_arguments_are_refused_and_lose_nothing),
        cmocka_unit_test(items_keep_their_own_shapes_and_fields),
        cmocka_unit_test(items_outlive_their_sender_and_the_queue),
        cmocka_unit_test(many_are_put_and_got_as_far_as_they_go),
        cmocka_unit_test(a_held_item_takes_no_room_and_lets_others_pass),
        cmocka_unit_test(given_back_items_come_first_in_order_even_past_capacity),
        cmocka_unit_test(an_item_that_keeps_failing_is_set_aside_and_reported_to_all),
        cmocka_unit_test(a_tap_keeps_the_latest_and_counts_the_rest),
        cmocka_unit_test(reservations_are_served_in_order_of_commit),
        cmocka_unit_test(a_steady_stream_allocates_nothing),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests_name("flow", tests, NULL, NULL);
}
