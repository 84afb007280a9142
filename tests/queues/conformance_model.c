/* Seeded random calls on a few handles, compared with a plain model of the laws after each one. */
#include "queues/conformance.h"

enum { HANDLES = 3, STEPS = 250, BATCH = 4, NOWHERE = -1, WAITING = HANDLES };

/* Its id is its index. `place` is one of the above, or the handle that holds it. */
typedef struct model_item {
    int place;
    uint64_t stream;
    int64_t length;
    tq_lease lease;
    uint32_t failures;
} model_item;

typedef struct model_handle {
    tq_queue *real;
    uint64_t stream;
    bool live, finished, idle;
    bool watching[2];
    doorbell bells[2];
} model_handle;

typedef struct model {
    uint64_t seed;
    tq_queue_options options;
    tq_queue_stats stats;
    model_item items[STEPS];
    model_handle handles[HANDLES];
    struct {
        unsigned finished;
        bool spoilt;
    } streams[STEPS];
} model;

static unsigned roll(model *m, unsigned sides) {
    return next_random(&m->seed) % sides;
}

static bool is_open(const model *m, const model_handle *handle) {
    return handle->stream == m->stats.stream && !m->stats.closed;
}

static model_item *find_item(model *m, int place, uint64_t last_stream) {
    for (model_item *item = m->items; item < m->items + m->stats.put; item++)
        if (item->place == place && item->stream <= last_stream)
            return item;
    return NULL;
}

static void move_item(model *m, model_item *item, int place) {
    m->stats.waiting += (place == WAITING) - (item->place == WAITING);
    m->stats.held += (place >= 0 && place < HANDLES) - (item->place >= 0 && item->place < HANDLES);
    item->place = place;
}

/* A watch that was set when a call had to wait has fired by the time the answer is another. */
static void check_watch(model_handle *handle, tq_side side, tq_status status) {
    if (handle->watching[side] && status != TQ_TIMEOUT) {
        assert_true(await_ring(&handle->bells[side]));
        assert_int_equal(handle->bells[side].rings, 1);
    }
    handle->watching[side] = status == TQ_TIMEOUT;
    if (status == TQ_TIMEOUT)
        watch_with(handle->real, side, &handle->bells[side]);
}

static void put(model *m, model_handle *handle) {
    model_item *item = &m->items[m->stats.put];
    *item = (model_item){.place = NOWHERE, .stream = handle->stream, .length = 1 + !roll(m, 5)};
    handle->live = !handle->finished;
    tq_status expected = handle->finished || !is_open(m, handle) ? TQ_CLOSED : TQ_OK;
    while (expected == TQ_OK && m->stats.waiting >= m->options.capacity) {
        if (!m->options.drop_oldest) {
            expected = TQ_TIMEOUT;
        } else {
            move_item(m, find_item(m, WAITING, UINT64_MAX), NOWHERE);
            m->stats.dropped++;
        }
    }
    assert_status(put_item(handle->real, new_item(m->stats.put, item->length), 0), expected);
    check_watch(handle, TQ_WRITABLE, expected);
    if (expected == TQ_OK) {
        move_item(m, item, WAITING);
        m->stats.put++;
    }
}

static tq_status expect_read(model *m, model_handle *handle) {
    if (find_item(m, WAITING, handle->stream)) {
        handle->idle = false;
        return TQ_OK;
    }
    if (is_open(m, handle))
        return TQ_TIMEOUT;
    handle->idle = true;
    for (int i = 0; i < HANDLES; i++)
        if (!m->handles[i].idle && m->handles[i].stream <= handle->stream &&
            find_item(m, i, UINT64_MAX))
            return TQ_TIMEOUT;
    return m->streams[handle->stream].spoilt ? TQ_FAILED : TQ_END;
}

static void get(model *m, model_handle *handle) {
    tq_status expected = expect_read(m, handle);
    tq_item *got;
    assert_status(tq_queue_get(handle->real, &got, 0), expected);
    check_watch(handle, TQ_READABLE, expected);
    if (expected != TQ_OK)
        return;
    model_item *item = find_item(m, WAITING, handle->stream);
    assert_int_equal(consume_id(got), item - m->items);
    move_item(m, item, NOWHERE);
    m->stats.settled++;
}

static void take(model *m, model_handle *handle) {
    tq_status expected = expect_read(m, handle);
    tq_lease leases[BATCH];
    size_t size = 1 + roll(m, BATCH), count, served = 0;
    assert_status(tq_queue_take_batch(handle->real, size, 0, leases, &count, 0), expected);
    check_watch(handle, TQ_READABLE, expected);
    const model_item *first = find_item(m, WAITING, handle->stream);
    for (model_item *item; served < size && (item = find_item(m, WAITING, handle->stream));) {
        if (item != first && (first->failures || item->failures || item->length != first->length))
            break;
        assert_true(served < count);
        item->lease = leases[served++];
        assert_int_equal(id_of(item->lease.item), item - m->items);
        assert_int_equal(item->lease.failures, item->failures);
        move_item(m, item, (int)(handle - m->handles));
    }
    assert_int_equal(count, served);
}

static void end_lease(model *m, model_handle *handle, model_item *item) {
    if (!roll(m, 3)) {
        tq_queue_settle(handle->real, &item->lease, 1);
        move_item(m, item, NOWHERE);
        m->stats.settled++;
        return;
    }
    bool failed = roll(m, 2);
    tq_queue_give_back(handle->real, &item->lease, 1, failed);
    item->failures += failed;
    bool set_aside = item->failures == m->options.max_deliveries;
    move_item(m, item, set_aside ? NOWHERE : WAITING);
    m->stats.failed += set_aside;
    m->stats.redelivered += !set_aside;
    m->streams[handle->stream].spoilt |= set_aside;
}

/* Ends each lease of the handle with a chance of one in `odds`. */
static void end_leases(model *m, model_handle *handle, unsigned odds) {
    for (model_item *item = m->items; item < m->items + m->stats.put; item++)
        if (item->place == handle - m->handles && !roll(m, odds))
            end_lease(m, handle, item);
}

static void end_some_leases(model *m, model_handle *handle) {
    end_leases(m, handle, 2);
}

static void close_if_finished(model *m) {
    bool done = m->streams[m->stats.stream].finished >= m->options.producers;
    for (int i = 0; i < HANDLES; i++)
        done &= !(m->handles[i].live && is_open(m, &m->handles[i]));
    m->stats.closed |= done;
}

static void finish(model *m, model_handle *handle) {
    assert_ok(tq_queue_finish(handle->real));
    if (handle->finished)
        return;
    m->streams[handle->stream].finished++;
    handle->finished = true;
    handle->live = handle->watching[TQ_WRITABLE] = false;
    if (is_open(m, handle))
        close_if_finished(m);
}

static void close_or_fail(model *m, model_handle *handle) {
    bool failed = !roll(m, 3);
    assert_ok(failed ? tq_queue_fail(handle->real, "by chance") : tq_queue_close(handle->real));
    if (is_open(m, handle)) {
        m->stats.closed = true;
        m->streams[handle->stream].spoilt |= failed;
    }
}

static void reopen(model *m, model_handle *handle) {
    assert_ok(tq_queue_reopen(handle->real));
    if (is_open(m, handle))
        return;
    if (handle->stream++ == m->stats.stream) {
        m->stats.stream++;
        m->stats.closed = false;
    }
    handle->live = handle->finished = handle->idle = false;
}

static void replace(model *m, model_handle *handle) {
    const model_handle *source = &m->handles[roll(m, HANDLES)];
    tq_queue *fresh = dup_queue(source->real);
    end_leases(m, handle, 1);
    tq_queue_release(handle->real);
    *handle = (model_handle){.real = fresh, .stream = source->stream};
    if (!awaits_restarts(fresh))
        close_if_finished(m);
}

static void step(model *m) {
    static const struct {
        unsigned weight;
        void (*act)(model *m, model_handle *handle);
    } actions[] = {{30, put},   {10, get},          {20, take},   {20, end_some_leases},
                   {3, finish}, {2, close_or_fail}, {12, reopen}, {3, replace}};
    size_t chosen = 0;
    for (unsigned dice = roll(m, 100); dice >= actions[chosen].weight; chosen++)
        dice -= actions[chosen].weight;
    model_handle *handle = &m->handles[roll(m, HANDLES)];
    actions[chosen].act(m, handle);
    tq_queue_stats stats = counters_of(handle->real);
    assert_memory_equal(&stats, &m->stats, offsetof(tq_queue_stats, closed) + sizeof stats.closed);
}

TEST(random_calls_agree_with_the_model) {
    static model m;
    for (uint64_t seed = 0; seed < 100; seed++) {
        m = (model){.seed = seed};
        m.options.capacity = m.stats.capacity = 1 + roll(&m, 6);
        m.options.producers = 1 + roll(&m, 2);
        m.options.max_deliveries = 1 + roll(&m, 3);
        m.options.drop_oldest = !roll(&m, 5);
        for (int i = 0; i < HANDLES; i++)
            m.handles[i].real = i == 0 ? new_queue(&m.options) : dup_queue(m.handles[0].real);
        for (int i = 0; i < STEPS - 1; i++)
            step(&m);
        for (int i = 0; i < HANDLES; i++) {
            end_leases(&m, &m.handles[i], 1);
            tq_queue_release(m.handles[i].real);
        }
    }
}

int run_model_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_calls_agree_with_the_model),
    };
    return cmocka_run_group_tests_name("model", tests, NULL, NULL);
}
