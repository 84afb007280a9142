/* Several threads on each side, making seeded random calls. */
#include "queues/conformance.h"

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

int run_crowd_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_item_arrives_once_and_in_its_producers_order),
        cmocka_unit_test(items_that_are_given_back_are_settled_once),
        cmocka_unit_test(threads_may_share_a_handle),
        cmocka_unit_test(what_a_tap_is_sent_is_received_or_counted_as_dropped),
    };
    return cmocka_run_group_tests_name("crowds", tests, NULL, NULL);
}
