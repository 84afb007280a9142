/* The functions that SQL can call. */
#include "server/session.h"

#include <inttypes.h>

static const char *text_argument(const tq_sql_call *call, size_t index) {
    return tq_text_of(&call->arguments[index]).start;
}

static tq_status answer(tq_sql_call *call, bool truth) {
    call->result = tq_integer_value(TQ_SQL_BOOL, truth);
    return TQ_OK;
}

/* ---- Putting ---- */

static tq_status attempt_put(tq_session *session, tq_attachment *attachment, void *tensor) {
    tq_status status = tq_queue_try_put(attachment->queue, tq_item_of(tq_keep(tensor)), NULL);
    if (status == TQ_OK)
        session->enqueued++;
    else
        tq_drop(tensor);
    return status;
}

static tq_status enqueue(tq_sql_call *call) {
    tq_queue_call putting = {text_argument(call, 0), TQ_WRITABLE, &call->arguments[2], attempt_put,
                             call->arguments[1].tensor};
    tq_status status = tq_call_queue(call->session, &putting);
    return status == TQ_OK || status == TQ_TIMEOUT ? answer(call, status == TQ_OK) : status;
}

/* ---- Taking ---- */

static tq_status attempt_take(tq_session *session, tq_attachment *attachment, void *context) {
    (void)context;
    tq_gathering one = {.leases = &session->taken.lease, .size = 1};
    TQ_TRY(tq_queue_gather(attachment->queue, &one, false));
    session->taken.attachment = attachment;
    return TQ_OK;
}

static tq_status dequeue(tq_sql_call *call) {
    TQ_TRY(tq_make_room_to_hold(call->session));
    tq_queue_call taking = {text_argument(call, 0), TQ_READABLE, &call->arguments[1], attempt_take,
                            NULL};
    tq_status status = tq_call_queue(call->session, &taking);
    if (status != TQ_OK)
        return status == TQ_TIMEOUT ? TQ_OK : status;
    tq_tensor *tensor = tq_header_of(call->session->taken.lease.item);
    bool as_file = call->result.type == TQ_SQL_NPY;
    if (tensor->kind > (as_file ? TQ_KIND_BYTES : TQ_KIND_SCALAR))
        return tq_sql_fail(TQ_SQL_WRONG_TYPE, "`tenq get` prints any item. It stays in the queue.",
                           "the next item of queue '%s' is not one tensor", taking.name);
    if (!as_file)
        return tq_array_from_tensor(tensor, call->result.type, &call->result);
    call->result = tq_tensor_value(TQ_SQL_NPY, tq_keep(tensor));
    return TQ_OK;
}

/* ---- Managing ---- */

static tq_status create_queue(tq_sql_call *call) {
    const tq_value *capacity = &call->arguments[1];
    if (capacity->present && (capacity->integer < 1 || capacity->integer > TQ_MAX_CAPACITY))
        return tq_fail(TQ_INVALID, "a capacity is from 1 to %d, not %" PRId64, TQ_MAX_CAPACITY,
                       capacity->integer);
    tq_queue_options options = {.capacity = capacity->present ? (size_t)capacity->integer : 0};
    tq_queue *queue;
    TQ_TRY(tq_queue_open(text_argument(call, 0), &options, &queue));
    tq_queue_release(queue);
    return answer(call, true);
}

static tq_status change_stream(tq_sql_call *call, tq_status (*change)(tq_queue *queue)) {
    tq_queue *queue;
    TQ_TRY(tq_queue_open_existing(text_argument(call, 0), NULL, &queue));
    tq_status status = change(queue);
    tq_queue_release(queue);
    return status == TQ_OK ? answer(call, true) : status;
}

static tq_status close_queue(tq_sql_call *call) {
    return change_stream(call, tq_queue_close);
}

static tq_status reopen_queue(tq_sql_call *call) {
    tq_detach(call->session, text_argument(call, 0));
    return change_stream(call, tq_queue_reopen);
}

static tq_status drop_queue(tq_sql_call *call) {
    const char *name = text_argument(call, 0);
    tq_status status =
        tq_queue_remove(name, call->arguments[1].present && call->arguments[1].integer);
    if (status == TQ_CONFLICT)
        return tq_sql_fail(TQ_SQL_IN_USE, "So does drop_queue(name, true).", "%s", tq_last_error());
    TQ_TRY(status);
    /* A handle keeps the queue's memory. One that is parked has been told, and goes by itself. */
    tq_session *each;
    LIST_FOREACH (each, &call->session->service->sessions, link) {
        if (!each->wait.attachment)
            tq_detach(each, name);
    }
    return answer(call, true);
}

/* ---- What drivers call ---- */

static tq_status version(tq_sql_call *call) {
    return tq_text_value(tq_slice_of("PostgreSQL 15.0 protocol, served by tenq " TQ_VERSION),
                         &call->result);
}

static tq_status backend_number(tq_sql_call *call) {
    call->result = tq_integer_value(TQ_SQL_INT4, call->session->number);
    return TQ_OK;
}

static tq_status nothing(tq_sql_call *call) {
    (void)call;
    return TQ_OK;
}

static tq_status current_setting(tq_sql_call *call) {
    return tq_show(&call->session->settings, text_argument(call, 0), &call->result);
}

static tq_status set_config(tq_sql_call *call) {
    TQ_TRY(tq_change_setting(call->session, text_argument(call, 0), text_argument(call, 1),
                             call->arguments[2].integer));
    return current_setting(call);
}

#define DEQUEUE(name, type) \
    { name, type, {TQ_SQL_TEXT, TQ_SQL_INT8}, 1, true, dequeue }

const tq_sql_function tq_sql_functions[] = {
    {"enqueue", TQ_SQL_BOOL, {TQ_SQL_TEXT, TQ_SQL_TENSOR, TQ_SQL_INT8}, 2, true, enqueue},
    DEQUEUE("dequeue", TQ_SQL_FLOAT4 | TQ_SQL_ARRAY),
    DEQUEUE("dequeue_float4", TQ_SQL_FLOAT4 | TQ_SQL_ARRAY),
    DEQUEUE("dequeue_float8", TQ_SQL_FLOAT8 | TQ_SQL_ARRAY),
    DEQUEUE("dequeue_int4", TQ_SQL_INT4 | TQ_SQL_ARRAY),
    DEQUEUE("dequeue_int8", TQ_SQL_INT8 | TQ_SQL_ARRAY),
    DEQUEUE("dequeue_bool", TQ_SQL_BOOL | TQ_SQL_ARRAY),
    DEQUEUE("dequeue_npy", TQ_SQL_NPY),
    {"enqueue_npy", TQ_SQL_BOOL, {TQ_SQL_TEXT, TQ_SQL_NPY, TQ_SQL_INT8}, 2, true, enqueue},
    {"create_queue", TQ_SQL_BOOL, {TQ_SQL_TEXT, TQ_SQL_INT8}, 1, true, create_queue},
    {"close_queue", TQ_SQL_BOOL, {TQ_SQL_TEXT}, 1, true, close_queue},
    {"reopen_queue", TQ_SQL_BOOL, {TQ_SQL_TEXT}, 1, true, reopen_queue},
    {"drop_queue", TQ_SQL_BOOL, {TQ_SQL_TEXT, TQ_SQL_BOOL}, 1, true, drop_queue},
    {"version", TQ_SQL_TEXT, {0}, 0, false, version},
    {"pg_backend_pid", TQ_SQL_INT4, {0}, 0, false, backend_number},
    {"pg_advisory_unlock_all", TQ_SQL_TEXT, {0}, 0, false, nothing},
    {"current_setting", TQ_SQL_TEXT, {TQ_SQL_TEXT}, 1, false, current_setting},
    {"set_config", TQ_SQL_TEXT, {TQ_SQL_TEXT, TQ_SQL_TEXT, TQ_SQL_BOOL}, 3, false, set_config},
    {0},
};

const tq_sql_function *tq_find_function(const char *name) {
    for (const tq_sql_function *function = tq_sql_functions; function->name; function++)
        if (strcmp(function->name, name) == 0)
            return function;
    return NULL;
}
