#include "graph/rig.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_OWNED = 16 };

struct test_rig rig;
static unsigned threads;
static struct {
    tq_queue *queues[MAX_OWNED];
    const char *queue_names[MAX_OWNED], *ops[MAX_OWNED];
    int queue_count, op_count;
} owned;

/* ---- Numbers ---- */

tq_tensor *new_number(int64_t number) {
    tq_tensor *tensor;
    assert_ok(tq_tensor_from(TQ_INT64, 0, NULL, &number, &tensor));
    return tensor;
}

int64_t number_in(const tq_tensor *tensor) {
    return *(int64_t *)tq_tensor_data(tensor);
}

tq_status set_number(tq_call *call, int64_t number) {
    tq_tensor *tensor;
    tq_status status = tq_tensor_from(TQ_INT64, 0, NULL, &number, &tensor);
    if (status == TQ_OK)
        tq_call_set_output(call, 0, tensor);
    return status;
}

/* Takes `tensor`. */
static int64_t only_number(tq_tensor *tensor) {
    assert_non_null(tensor);
    assert_int_equal(tq_tensor_dtype(tensor), TQ_INT64);
    assert_int_equal(tq_tensor_rank(tensor), 0);
    int64_t number = number_in(tensor);
    tq_tensor_release(tensor);
    return number;
}

int64_t stored_number(const char *name) {
    tq_tensor *value;
    assert_ok(tq_scope_get(rig.options.scope, name, &value));
    return only_number(value);
}

/* ---- Queues ---- */

tq_queue_stats stats_of(tq_queue *queue) {
    tq_queue_stats stats;
    assert_ok(tq_queue_get_stats(queue, &stats));
    return stats;
}

void put_range(tq_queue *queue, int64_t first, int64_t end) {
    for (int64_t number = first; number < end; number++)
        assert_ok(tq_queue_put(queue, tq_item_of(new_number(number)), PATIENCE));
}

int64_t get_number(tq_queue *queue) {
    tq_item *item;
    assert_ok(tq_queue_get(queue, &item, PATIENCE));
    return only_number(tq_item_tensor(item));
}

void assert_gets_range(tq_queue *queue, int64_t first, int64_t end) {
    for (int64_t number = first; number < end; number++)
        assert_int_equal(get_number(queue), number);
}

void assert_gets_rows(tq_queue *queue, int64_t first, int64_t end) {
    tq_item *item;
    assert_ok(tq_queue_get(queue, &item, PATIENCE));
    tq_tensor *rows = tq_item_tensor(item);
    assert_int_equal(tq_tensor_rank(rows), 1);
    assert_int_equal(tq_tensor_count(rows), end - first);
    for (int64_t row = 0; row < end - first; row++)
        assert_int_equal(((int64_t *)tq_tensor_data(rows))[row], first + row);
    tq_item_release(item);
}

void assert_takes(tq_queue *queue, int64_t number, uint32_t failures) {
    tq_lease lease;
    assert_ok(tq_queue_take(queue, &lease, PATIENCE));
    assert_int_equal(number_in(tq_item_tensor(lease.item)), number);
    assert_int_equal(lease.failures, failures);
    tq_queue_settle(queue, &lease, 1);
}

tq_status end_of(tq_queue *queue) {
    tq_item *item;
    tq_status status = tq_queue_get(queue, &item, 0);
    assert_int_not_equal(status, TQ_OK);
    return status;
}

/* ---- Waiting ---- */

void nap(int *naps) {
    assert_true(++*naps < PATIENCE * 1000);
    usleep(1000);
}

void let_it_run(void) {
    usleep(20000);
}

/* ---- The ops that every test has ---- */

static int64_t input(const tq_call *call, size_t index) {
    return number_in(tq_call_input(call, index));
}

static tq_status next(tq_call *call, void *context __attribute__((unused))) {
    return set_number(call, rig.next_calls++);
}

static tq_status gate(tq_call *call, void *context __attribute__((unused))) {
    if (input(call, 0) >= input(call, 1)) {
        rig.at_gate++;
        while (!rig.gate_is_open)
            usleep(200);
    }
    return set_number(call, input(call, 0));
}

static tq_status reject(tq_call *call, void *context __attribute__((unused))) {
    if (input(call, 0) == input(call, 1))
        return tq_fail(TQ_FAILED, "cannot stand %" PRId64, input(call, 0));
    return set_number(call, input(call, 0));
}

static tq_status bump(tq_call *call, void *context __attribute__((unused))) {
    tq_tensor *value = tq_call_update(call, 0);
    if (!value)
        return TQ_NO_MEMORY;
    ++*(int64_t *)tq_tensor_data(value);
    return TQ_OK;
}

static tq_status swallow(tq_call *call __attribute__((unused)),
                         void *context __attribute__((unused))) {
    rig.swallowed++;
    return TQ_OK;
}

/* ---- The rig ---- */

tq_queue *rig_queue(const char *name, tq_queue_options options) {
    assert_true(owned.queue_count < MAX_OWNED);
    owned.queue_names[owned.queue_count] = name;
    tq_queue **queue = &owned.queues[owned.queue_count++];
    assert_ok(tq_queue_new(&options, queue));
    assert_ok(tq_scope_set_queue(rig.options.scope, name, *queue));
    return *queue;
}

void rig_op(tq_user_op op) {
    assert_true(owned.op_count < MAX_OWNED);
    assert_ok(tq_op_register(&op));
    owned.ops[owned.op_count++] = op.name;
}

void rig_parse(const char *text) {
    tq_run_free(rig.run);
    rig.run = NULL;
    if (!text)
        return;
    tq_pipeline_free(rig.pipeline);
    rig.pipeline = NULL;
    char whole[4096], declaration[64];
    snprintf(whole, sizeof whole, "%s\n", text);
    for (int i = 0; i < owned.queue_count; i++) {
        snprintf(declaration, sizeof declaration, "queue %s(", owned.queue_names[i]);
        if (!strstr(whole, declaration))
            snprintf(strchr(whole, 0), sizeof whole - strlen(whole), "%sclose=false)\n",
                     declaration);
    }
    assert_ok(tq_pipeline_parse(whole, NULL, &rig.pipeline));
}

void rig_start(const char *text) {
    rig_parse(text);
    assert_ok(tq_run_start(rig.pipeline, &rig.options, &rig.run));
}

tq_status rig_wait(void) {
    return tq_run_wait(rig.run, PATIENCE);
}

tq_status rig_run(const char *text) {
    rig_parse(text);
    tq_status status = tq_run_start(rig.pipeline, &rig.options, &rig.run);
    return status == TQ_OK ? rig_wait() : status;
}

int rig_setup(void **state __attribute__((unused))) {
    rig = (struct test_rig){.options.threads = threads};
    memset(&owned, 0, sizeof owned);
    assert_ok(tq_scope_new(&rig.options.scope));
    rig.input = rig_queue("input", (tq_queue_options){.capacity = 4096});
    rig.output = rig_queue("output", (tq_queue_options){.capacity = 4096});
    rig_op((tq_user_op){"next", 0, 1, .run = next});
    rig_op((tq_user_op){"gate", 2, 1, .run = gate, .blocking = true});
    rig_op((tq_user_op){"reject", 2, 1, .run = reject});
    rig_op((tq_user_op){"bump", 1, 1, .run = bump});
    rig_op((tq_user_op){"swallow", 1, 0, .run = swallow});
    return 0;
}

int rig_teardown(void **state __attribute__((unused))) {
    rig.gate_is_open = true;
    tq_run_free(rig.run);
    tq_pipeline_free(rig.pipeline);
    tq_scope_release(rig.options.scope);
    for (int i = 0; i < owned.queue_count; i++)
        tq_queue_release(owned.queues[i]);
    for (int i = 0; i < owned.op_count; i++)
        assert_ok(tq_op_unregister(owned.ops[i]));
    return 0;
}

int rig_run_each(const struct CMUnitTest *tests, size_t count) {
    threads = 1;
    int failed = _cmocka_run_group_tests("1 thread", tests, count, NULL, NULL);
    threads = 4;
    return failed + _cmocka_run_group_tests("4 threads", tests, count, NULL, NULL);
}
