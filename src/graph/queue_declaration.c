/* The `queue` lines of a pipeline. */
#include "core/size.h"
#include "core/suggest.h"
#include "graph/program.h"

#include <stdlib.h>
#include <string.h>

enum { CAPACITY, BYTES, PRODUCERS, MAX_DELIVERIES, DROP_OLDEST, SHARED, CLOSE, URL, SETTINGS };

static const struct {
    const char *name;
    tq_arg_kind kind;
    int64_t most;
} known[SETTINGS] = {
    [CAPACITY] = {"capacity", TQ_ARG_INT, INT32_MAX},
    [BYTES] = {"bytes", TQ_ARG_INT, INT64_MAX},
    [PRODUCERS] = {"producers", TQ_ARG_INT, INT32_MAX},
    [MAX_DELIVERIES] = {"max_deliveries", TQ_ARG_INT, INT32_MAX},
    [DROP_OLDEST] = {"drop_oldest", TQ_ARG_BOOL},
    [SHARED] = {"shared", TQ_ARG_BOOL},
    [CLOSE] = {"close", TQ_ARG_BOOL},
    [URL] = {"url", TQ_ARG_TEXT},
};

/* `values` has TQ_ARG_NONE for each setting not yet read. */
static tq_status read_setting(tq_arg setting, tq_arg values[SETTINGS]) {
    if (!setting.key)
        return tq_fail(TQ_TYPE, "a queue's settings need their names, as in capacity=64");
    tq_suggestion suggestion = {.typed = setting.key};
    size_t which = 0;
    while (which < SETTINGS && strcmp(setting.key, known[which].name) != 0)
        tq_suggest(&suggestion, known[which++].name);
    if (which == SETTINGS)
        return tq_fail_unknown(TQ_TYPE, "queue setting", &suggestion);
    if (values[which].kind != TQ_ARG_NONE)
        return tq_fail(TQ_TYPE, "%s is given twice", setting.key);
    if (which == BYTES && setting.kind == TQ_ARG_TEXT) {
        size_t bytes;
        TQ_TRY(tq_size_parse(setting.as.text, &bytes));
        setting = (tq_arg)TQ_INT((int64_t)bytes, .key = setting.key);
    }
    if (setting.kind != known[which].kind)
        return tq_fail(TQ_TYPE, "%s must be %s", setting.key,
                       known[which].kind == TQ_ARG_INT    ? "an integer"
                       : known[which].kind == TQ_ARG_BOOL ? "true or false"
                                                          : "text");
    if (setting.kind == TQ_ARG_INT &&
        (setting.as.integer < 1 || setting.as.integer > known[which].most))
        return tq_fail(TQ_INVALID, "%s is %lld, expected to be from 1 to %lld", setting.key,
                       (long long)setting.as.integer, (long long)known[which].most);
    values[which] = setting;
    return TQ_OK;
}

static tq_status declare(tq_pipeline *pipeline, const char *name, const tq_arg values[SETTINGS],
                         tq_queue_declaration *queue) {
    TQ_TRY(tq_copy_name("queue", name, &queue->name));
    if (tq_pipeline_find_queue(pipeline, name))
        return tq_fail(TQ_EXISTS, "queue '%s' is declared twice", name);
    bool has_url = values[URL].kind != TQ_ARG_NONE, shared = values[SHARED].as.integer;
    if (has_url && values[SHARED].kind != TQ_ARG_NONE && !shared)
        return tq_fail(TQ_CONFLICT, "a queue with a url cannot have shared=false");
    if (!has_url && !shared && values[BYTES].kind != TQ_ARG_NONE)
        return tq_fail(TQ_INVALID, "bytes is a setting of shared queues: add shared=true");
    if ((has_url || shared) && !(queue->shared_name = strdup(has_url ? values[URL].as.text : name)))
        return tq_no_memory();
    queue->options =
        (tq_queue_options){.capacity = (size_t)values[CAPACITY].as.integer,
                           .bytes = (size_t)values[BYTES].as.integer,
                           .producers = (unsigned)values[PRODUCERS].as.integer,
                           .max_deliveries = (unsigned)values[MAX_DELIVERIES].as.integer,
                           .drop_oldest = values[DROP_OLDEST].as.integer};
    queue->stays_open = values[CLOSE].kind != TQ_ARG_NONE && !values[CLOSE].as.integer;
    TQ_TRY(TQ_RESERVE(pipeline->queues, 1));
    TQ_TRY(tq_names_add(&pipeline->queue_names, queue->name, (uint32_t)pipeline->queues.count));
    return TQ_PUSH(pipeline->queues, *queue);
}

tq_status tq_pipeline_queue(tq_pipeline *pipeline, const char *name, const tq_arg *settings,
                            size_t count) {
    if (pipeline->queues.count >= TQ_MAX_QUEUES)
        return tq_fail(TQ_LIMIT, "a pipeline may declare at most %d queues", TQ_MAX_QUEUES);
    tq_arg values[SETTINGS] = {0};
    for (size_t i = 0; i < count; i++)
        TQ_TRY(read_setting(settings[i], values));
    tq_queue_declaration queue = {.position = pipeline->position};
    tq_status status = declare(pipeline, name, values, &queue);
    if (status != TQ_OK) {
        free(queue.name);
        free(queue.shared_name);
    }
    return status;
}

const tq_queue_declaration *tq_pipeline_find_queue(const tq_pipeline *pipeline, const char *name) {
    uint32_t index;
    return tq_names_find(&pipeline->queue_names, name, &index) ? &pipeline->queues.items[index]
                                                               : NULL;
}
