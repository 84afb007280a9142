/* What only private queues do: move references, carry holds, and discard. */
#include "queues/conformance.h"
#include "support/allocations.h"

/* One step of a program: takes `id` from `source`, and returns a hold on it. */
static tq_hold *hold_id(tq_queue *source, int64_t id) {
    tq_lease lease = take_id(source, id);
    tq_hold *hold;
    assert_ok(tq_hold_new(1, &hold));
    tq_hold_add_lease(hold, source, &lease);
    if (lease.failures)
        tq_hold_mark_suspect(hold);
    return hold;
}

static void forward(tq_queue *source, tq_queue *target, int64_t first, int64_t end) {
    for (int64_t id = first; id < end; id++) {
        tq_hold *hold = hold_id(source, id);
        assert_ok(tq_queue_try_put(target, new_item(id, 1), hold));
        tq_hold_release(hold, TQ_SETTLED);
    }
}

static tq_queue *new_source(int64_t count) {
    tq_queue *source = NEW_QUEUE(0);
    put_ids(source, 0, count);
    return source;
}

static void expect_failures(tq_queue *queue, int64_t id, uint32_t failures) {
    tq_lease lease = take_id(queue, id);
    assert_int_equal(lease.failures, failures);
    tq_queue_settle(queue, &lease, 1);
}

TEST(the_reference_itself_goes_through) {
    tq_queue *queue = NEW_QUEUE(0), *other = dup_queue(queue);
    assert_non_null(tq_queue_traits_of(queue).identity);
    assert_ptr_equal(tq_queue_traits_of(queue).identity, tq_queue_traits_of(other).identity);
    tq_item *sent = new_item(0, 1), *got;
    assert_ok(tq_queue_put(queue, sent, 0));
    assert_ok(tq_queue_get(other, &got, 0));
    assert_ptr_equal(got, sent);
    assert_true(tq_is_writable(tq_item_tensor(got)));
    tq_item_release(got);
    tq_queue_release(other);
    tq_queue_release(queue);
}

TEST(an_input_is_settled_with_the_item_made_from_it) {
    tq_queue *source = new_source(2), *middle = NEW_QUEUE(0);
    forward(source, middle, 0, 2);
    tq_lease lease = take_id(middle, 0);
    assert_non_null(tq_lease_hold(middle, &lease));
    tq_queue_give_back(middle, &lease, 1, true);
    assert_int_equal(counters_of(source).held, 2);
    expect_failures(middle, 0, 1);
    assert_int_equal(counters_of(source).settled, 1);
    expect_ids(middle, 1, 2);
    assert_int_equal(counters_of(source).settled, 2);
    tq_queue_release(middle);
    tq_queue_release(source);
}

TEST(a_tap_and_a_failed_put_keep_no_hold) {
    tq_queue *source = new_source(2), *tap = NEW_QUEUE(.drop_oldest = true);
    forward(source, tap, 0, 1);
    tq_queue *full = NEW_QUEUE(.capacity = 1);
    put_ids(full, 0, 1);
    tq_hold *hold = hold_id(source, 1);
    tq_item *item = new_item(1, 1);
    assert_status(tq_queue_try_put(full, item, hold), TQ_PENDING);
    tq_item_release(item);
    tq_hold_release(hold, TQ_SETTLED);
    assert_int_equal(counters_of(source).settled, 2);
    tq_queue_release(full);
    tq_queue_release(tap);
    tq_queue_release(source);
}

TEST(a_queue_that_is_destroyed_gives_its_inputs_back) {
    tq_queue *source = new_source(3), *middle = NEW_QUEUE(0);
    forward(source, middle, 0, 3);
    tq_hold *outlives_the_handle = hold_id(middle, 0);
    tq_lease lease = take_id(middle, 1);
    tq_queue_give_back(middle, &lease, 1, true);
    tq_queue_release(middle);
    assert_int_equal(counters_of(source).waiting, 2);
    tq_hold_release(outlives_the_handle, TQ_ABANDONED);
    expect_failures(source, 0, 0);
    expect_failures(source, 1, 1);
    expect_failures(source, 2, 0);
    tq_queue_release(source);
}

TEST(setting_an_item_aside_blames_its_input) {
    tq_queue *source = new_source(1), *middle = NEW_QUEUE(.max_deliveries = 1);
    forward(source, middle, 0, 1);
    tq_lease lease = take_id(middle, 0);
    tq_queue_give_back(middle, &lease, 1, true);
    assert_int_equal(counters_of(middle).failed, 1);
    expect_failures(source, 0, 1);
    tq_queue_release(middle);
    tq_queue_release(source);
}

TEST(what_is_made_from_a_suspect_is_served_alone_but_not_blamed) {
    tq_queue *source = new_source(3), *middle = NEW_QUEUE(.max_deliveries = 2);
    forward(source, middle, 0, 1);
    tq_lease leases[3] = {take_id(source, 1)};
    tq_queue_give_back(source, leases, 1, true);
    forward(source, middle, 1, 3);

    tq_gathering batch = {.leases = leases, .size = 3, .linger = TQ_FOREVER};
    assert_ok(tq_queue_gather(middle, &batch, false));
    assert_int_equal(batch.count, 1);
    tq_queue_settle(middle, leases, 1);
    batch.count = 0;
    assert_status(tq_queue_gather(middle, &batch, true), TQ_PENDING);
    assert_ok(tq_queue_gather(middle, &batch, false));
    assert_int_equal(batch.count, 1);
    assert_true(tq_queue_holds_suspect(middle));
    tq_queue_give_back(middle, leases, 1, false);
    tq_queue_release(middle);
    expect_failures(source, 1, 1);
    tq_queue_release(source);
}

TEST(a_queue_that_discards_drops_counts_and_settles) {
    tq_queue *source = new_source(4), *middle = NEW_QUEUE(.capacity = 2);
    forward(source, middle, 0, 2);
    tq_lease lease = take_id(middle, 0);
    forward(source, middle, 2, 3);
    doorbell room;
    watch_with(middle, TQ_WRITABLE, &room);
    tq_queue_discard(middle);
    assert_true(await_ring(&room));
    forward(source, middle, 3, 4);
    put_ids(middle, 4, 10);
    tq_queue_give_back(middle, &lease, 1, false);
    assert_int_equal(counters_of(source).settled, 4);
    tq_queue_stats stats = counters_of(middle);
    assert_int_equal(stats.put, 10);
    assert_int_equal(stats.dropped, 10);
    assert_int_equal(stats.waiting + stats.settled, 0);
    tq_queue_release(middle);
    tq_queue_release(source);
}

enum { GENERATIONS = 50000 };

static void *run_release(void *queue) {
    tq_queue_release(queue);
    return NULL;
}

/* Each item of a feedback loop holds the one before it, half by a lease and half as a parent. */
TEST(a_long_line_of_holds_ends_on_a_small_stack) {
    tq_queue *source = new_source(1), *loop = NEW_QUEUE(0);
    forward(source, loop, 0, 1);
    for (int generation = 0; generation < GENERATIONS; generation++) {
        tq_hold *parent = hold_id(loop, 0), *child;
        assert_ok(tq_hold_new(1, &child));
        tq_hold_add_parent(child, parent);
        tq_hold_release(parent, TQ_SETTLED);
        assert_ok(tq_queue_try_put(loop, new_item(0, 1), child));
        tq_hold_release(child, TQ_SETTLED);
    }
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, &small, run_release, loop), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&small);
    expect_failures(source, 0, 0);
    tq_queue_release(source);
}

static tq_status make_hold(void *unused) {
    (void)unused;
    tq_hold *hold;
    TQ_TRY(tq_hold_new(3, &hold));
    tq_hold_release(hold, TQ_SETTLED);
    return TQ_OK;
}

TEST(a_hold_may_find_no_memory) {
    tq_hold *hold;
    assert_status(tq_hold_new(SIZE_MAX, &hold), TQ_NO_MEMORY);
    fail_each_allocation(make_hold, NULL);
}

int main(void) {
    make_queue = tq_queue_new;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reference_itself_goes_through),
        cmocka_unit_test(an_input_is_settled_with_the_item_made_from_it),
        cmocka_unit_test(a_tap_and_a_failed_put_keep_no_hold),
        cmocka_unit_test(a_queue_that_is_destroyed_gives_its_inputs_back),
        cmocka_unit_test(setting_an_item_aside_blames_its_input),
        cmocka_unit_test(what_is_made_from_a_suspect_is_served_alone_but_not_blamed),
        cmocka_unit_test(a_queue_that_discards_drops_counts_and_settles),
        cmocka_unit_test(a_long_line_of_holds_ends_on_a_small_stack),
        cmocka_unit_test(a_hold_may_find_no_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
