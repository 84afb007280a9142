/* Several threads on each side, making seeded random calls. */
#include "queues/conformance.h"

#include <sched.h>

enum { THREADS = 4, EACH = 1500, BATCH = 6 };

/* What the threads of one round do, and what they saw. */
static struct {
    bool gives_back;
    _Atomic unsigned producers, consumers;
    _Atomic unsigned deliveries[THREADS * EACH];
    _Atomic bool out_of_order;
} crowd;

static tq_status produce(tq_queue *queue) {
    uint64_t seed = crowd.producers++;
    for (int64_t id = seed * EACH, end = id + EACH; id < end;) {
        tq_item *items[BATCH];
        size_t count = 1 + next_random(&seed) % BATCH, put;
        count = TQ_MIN(count, (size_t)(end - id));
        for (size_t i = 0; i < count; i++)
            items[i] = new_item(id++, 1);
        TQ_TRY(count == 1 ? tq_queue_put(queue, items[0], TQ_FOREVER)
                          : tq_queue_put_many(queue, items, count, &put, TQ_FOREVER));
    }
    return TQ_OK;
}

static tq_status produce_and_finish(tq_queue *queue) {
    TQ_TRY(produce(queue));
    return tq_queue_finish(queue);
}

/* `next` has, for each producer, the lowest number that this consumer may still see. */
static void note(int64_t *next, int64_t id) {
    crowd.deliveries[id]++;
    if (!crowd.gives_back && id % EACH < next[id / EACH])
        crowd.out_of_order = true;
    next[id / EACH] = id % EACH + 1;
}

static tq_status get_some(tq_queue *queue, size_t most, int64_t *next) {
    tq_item *items[BATCH];
    size_t count;
    TQ_TRY(tq_queue_get_many(queue, items, most, &count, TQ_FOREVER));
    for (size_t i = 0; i < count; i++)
        note(next, consume_id(items[i]));
    return TQ_OK;
}

static tq_status take_some(tq_queue *queue, size_t size, int64_t *next, uint64_t dice) {
    tq_lease leases[BATCH];
    size_t count;
    TQ_TRY(tq_queue_take_batch(queue, size, dice & 1 ? 0 : TQ_FOREVER, leases, &count, TQ_FOREVER));
    if (crowd.gives_back && dice & 2) {
        tq_queue_give_back(queue, leases, count, dice & 4);
        return TQ_OK;
    }
    for (size_t i = 0; i < count; i++)
        note(next, id_of(leases[i].item));
    tq_queue_settle(queue, leases, count);
    return TQ_OK;
}

static tq_status consume(tq_queue *queue) {
    uint64_t seed = 100 + crowd.consumers++;
    for (int64_t next[THREADS] = {0};;) {
        size_t size = 1 + next_random(&seed) % BATCH;
        uint64_t dice = next_random(&seed);
        TQ_TRY(dice & 8 ? get_some(queue, size, next) : take_some(queue, size, next, dice));
    }
}

/* With `one_handle` all threads share it, and otherwise each has its own. */
static void run_crowd(tq_queue_options options, bool gives_back, bool one_handle) {
    memset(&crowd, 0, sizeof crowd);
    crowd.gives_back = gives_back;
    options.producers = THREADS;
    options.max_deliveries = 1000;
    tq_queue *queue = new_queue(&options);
    call calls[2 * THREADS];
    for (int i = 0; i < 2 * THREADS; i++)
        start_call(&calls[i],
                   i >= THREADS ? consume
                   : one_handle ? produce
                                : produce_and_finish,
                   one_handle ? queue : dup_queue(queue));
    for (int i = 0; i < 2 * THREADS; i++) {
        if (i == THREADS && one_handle)
            assert_ok(tq_queue_close(queue));
        assert_status(join_call(&calls[i]), i < THREADS ? TQ_OK : TQ_END);
        if (!one_handle)
            tq_queue_release(calls[i].queue);
    }
    uint64_t delivered = 0;
    for (size_t id = 0; id < THREADS * EACH; id++) {
        assert_in_range(crowd.deliveries[id], !options.drop_oldest, 1);
        delivered += crowd.deliveries[id];
    }
    assert_false(crowd.out_of_order);
    tq_queue_stats stats = counters_of(queue);
    assert_int_equal(stats.put, THREADS * EACH);
    assert_int_equal(stats.settled, delivered);
    assert_int_equal(stats.dropped, THREADS * EACH - delivered);
    assert_int_equal(stats.waiting + stats.held, 0);
    tq_queue_release(queue);
}

TEST(each_item_arrives_once_and_in_its_producers_order) {
    run_crowd((tq_queue_options){.capacity = 1}, false, false);
    run_crowd((tq_queue_options){.capacity = 100}, false, false);
}

TEST(items_that_are_given_back_are_settled_once) {
    run_crowd((tq_queue_options){.capacity = 3}, true, false);
    run_crowd((tq_queue_options){.capacity = 256}, true, false);
}

TEST(threads_may_share_a_handle) {
    run_crowd((tq_queue_options){.capacity = 16}, true, true);
}

TEST(what_a_tap_is_sent_is_received_or_counted_as_dropped) {
    run_crowd((tq_queue_options){.capacity = 1, .drop_oldest = true}, false, false);
    run_crowd((tq_queue_options){.capacity = 5, .drop_oldest = true}, true, false);
}

static tq_status get_one(tq_queue *queue) {
    return get_and_release(queue, TQ_FOREVER);
}

static tq_status put_one(tq_queue *queue) {
    return put_item(queue, new_item(1, 1), TQ_FOREVER);
}

TEST(one_call_wakes_as_many_sleepers_as_it_can_serve) {
    tq_queue *queue = NEW_QUEUE(.capacity = BATCH);
    call calls[BATCH];
    tq_item *items[BATCH];
    size_t count;
    for (int i = 0; i < BATCH; i++) {
        start_blocked_call(&calls[i], get_one, queue);
        items[i] = new_item(i, 1);
    }
    assert_ok(tq_queue_put_many(queue, items, BATCH, &count, 0));
    for (int i = 0; i < BATCH; i++)
        assert_ok(join_call(&calls[i]));

    put_ids(queue, 0, BATCH);
    for (int i = 0; i < BATCH; i++)
        start_blocked_call(&calls[i], put_one, queue);
    assert_ok(tq_queue_get_many(queue, items, BATCH, &count, 0));
    assert_int_equal(count, BATCH);
    for (int i = 0; i < BATCH; i++) {
        assert_ok(join_call(&calls[i]));
        tq_item_release(items[i]);
    }
    tq_queue_release(queue);
}

TEST(a_sleeper_on_an_earlier_stream_does_not_use_up_a_wake_up) {
    tq_queue *queue = NEW_QUEUE(0), *holder = dup_queue(queue), *behind = dup_queue(queue);
    put_ids(queue, 0, 1);
    tq_lease lease = take_id(holder, 0);
    assert_ok(tq_queue_close(queue));
    assert_ok(tq_queue_reopen(queue));
    call earlier, later;
    start_blocked_call(&earlier, get_one, behind);
    start_blocked_call(&later, get_one, queue);
    put_ids(queue, 1, 2);
    assert_ok(join_call(&later));
    tq_queue_settle(holder, &lease, 1);
    assert_status(join_call(&earlier), TQ_END);
    tq_queue_release(behind), tq_queue_release(holder), tq_queue_release(queue);
}

/* Returns how many have been woken, once that is at least `least`. */
static unsigned await_rings(doorbell *bells, unsigned least) {
    unsigned rings = 0;
    for (tq_time limit = tq_deadline(30); rings < least && tq_now() < limit; sched_yield()) {
        rings = 0;
        for (int i = 0; i < BATCH; i++)
            rings += bells[i].rings;
    }
    return rings;
}

TEST(a_watcher_whose_turn_it_is_hands_on_what_it_leaves) {
    tq_queue *queue = NEW_QUEUE(0), *readers[BATCH];
    doorbell bells[BATCH];
    for (int i = 0; i < BATCH; i++) {
        watch_with(readers[i] = dup_queue(queue), TQ_READABLE, &bells[i]);
        assert_ok(tq_queue_watch_in_turn(readers[i], TQ_READABLE, &bells[i].waker));
    }
    put_ids(queue, 0, 2);
    bool is_private = tq_queue_traits_of(queue).identity;
    assert_in_range(await_rings(bells, 1), 1, is_private ? 1 : BATCH);
    tq_queue_unwatch(readers[BATCH - 1], TQ_READABLE);
    for (int turn = 2; turn <= 3; turn++) {
        assert_in_range(await_rings(bells, turn), turn, is_private ? turn : BATCH);
        tq_lease lease;
        tq_queue *reader = readers[BATCH - turn];
        assert_ok(tq_queue_gather(reader, &(tq_gathering){.leases = &lease, .size = 1}, false));
        tq_queue_settle(reader, &lease, 1);
    }
    assert_in_range(await_rings(bells, 3), 3, is_private ? 3 : BATCH);
    assert_ok(tq_queue_close(queue));
    for (int i = 0; i < BATCH; i++) {
        assert_true(i >= BATCH - 3 || await_ring(&bells[i]));
        tq_queue_release(readers[i]);
    }
    tq_queue_release(queue);
}

int run_crowd_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_item_arrives_once_and_in_its_producers_order),
        cmocka_unit_test(items_that_are_given_back_are_settled_once),
        cmocka_unit_test(threads_may_share_a_handle),
        cmocka_unit_test(what_a_tap_is_sent_is_received_or_counted_as_dropped),
        cmocka_unit_test(one_call_wakes_as_many_sleepers_as_it_can_serve),
        cmocka_unit_test(a_sleeper_on_an_earlier_stream_does_not_use_up_a_wake_up),
        cmocka_unit_test(a_watcher_whose_turn_it_is_hands_on_what_it_leaves),
    };
    return cmocka_run_group_tests_name("crowds", tests, NULL, NULL);
}
