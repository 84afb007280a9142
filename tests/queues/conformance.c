#include "queues/conformance.h"

#include <sched.h>
#include <unistd.h>

queue_maker *make_queue;

int run_conformance(queue_maker *make, bool crowds) {
    make_queue = make;
    return run_flow_tests() + run_batch_tests() + run_end_tests() + run_model_tests() +
           run_wait_tests() + (crowds ? run_crowd_tests() : 0);
}

tq_queue *new_queue(const tq_queue_options *options) {
    tq_queue *queue;
    assert_ok(make_queue(options, &queue));
    return queue;
}

tq_queue *dup_queue(tq_queue *queue) {
    tq_queue *other;
    assert_ok(tq_queue_dup(queue, &other));
    return other;
}

bool awaits_restarts(const tq_queue *queue) {
    return tq_queue_traits_of(queue).identity == NULL;
}

tq_item *new_item(int64_t id, int64_t length) {
    tq_tensor *tensor;
    if (tq_tensor_new(TQ_INT64, 1, &length, &tensor) != TQ_OK)
        return NULL;
    for (int64_t i = 0; i < length; i++)
        ((int64_t *)tensor->data)[i] = id;
    return tq_item_of(tensor);
}

int64_t id_of(const tq_item *item) {
    return *(const int64_t *)tq_item_leaf(item, 0).tensor->data;
}

int64_t consume_id(tq_item *item) {
    int64_t id = id_of(item);
    tq_item_release(item);
    return id;
}

tq_status put_item(tq_queue *queue, tq_item *item, double timeout) {
    tq_status status = item ? tq_queue_put(queue, item, timeout) : TQ_NO_MEMORY;
    if (status != TQ_OK)
        tq_item_release(item);
    return status;
}

void put_ids(tq_queue *queue, int64_t first, int64_t end) {
    for (int64_t id = first; id < end; id++)
        assert_ok(put_item(queue, new_item(id, 1), 0));
}

void expect_ids(tq_queue *queue, int64_t first, int64_t end) {
    for (int64_t id = first; id < end; id++) {
        tq_item *item;
        assert_ok(tq_queue_get(queue, &item, 0));
        assert_int_equal(consume_id(item), id);
    }
}

tq_lease take_id(tq_queue *queue, int64_t id) {
    tq_lease lease;
    assert_ok(tq_queue_take(queue, &lease, 0));
    assert_int_equal(id_of(lease.item), id);
    return lease;
}

tq_status get_and_release(tq_queue *queue, double timeout) {
    tq_item *item;
    TQ_TRY(tq_queue_get(queue, &item, timeout));
    tq_item_release(item);
    return TQ_OK;
}

tq_queue_stats counters_of(tq_queue *queue) {
    tq_queue_stats stats;
    assert_ok(tq_queue_get_stats(queue, &stats));
    return stats;
}

static void ring(tq_waker *waker) {
    TQ_CONTAINER_OF(waker, doorbell, waker)->rings++;
}

void watch_with(tq_queue *queue, tq_side side, doorbell *bell) {
    tq_queue_unwatch(queue, side);
    *bell = (doorbell){.waker = {ring}};
    assert_ok(tq_queue_watch(queue, side, &bell->waker));
}

bool await_ring(doorbell *bell) {
    tq_time start = tq_now();
    for (tq_time waited = 0; !bell->rings && waited < 30 * TQ_SECOND; waited = tq_now() - start)
        if (waited > 20 * TQ_MICROSECOND)
            sched_yield();
    return bell->rings;
}

static void *run_call(void *argument) {
    call *running = argument;
    running->status = running->function(running->queue);
    running->returned = true;
    return NULL;
}

void start_call(call *running, tq_status (*function)(tq_queue *queue), tq_queue *queue) {
    *running = (call){.function = function, .queue = queue};
    assert_int_equal(pthread_create(&running->thread, NULL, run_call, running), 0);
}

void start_blocked_call(call *running, tq_status (*function)(tq_queue *queue), tq_queue *queue) {
    start_call(running, function, queue);
    usleep(5000);
    assert_false(running->returned);
}

tq_status join_call(call *running) {
    pthread_join(running->thread, NULL);
    return running->status;
}
