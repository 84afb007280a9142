#include "server/sqlstate.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local tq_sql_cause latest;

tq_status tq_sql_fail(const char *state, const char *hint, const char *format, ...) {
    char message[TQ_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    latest = (tq_sql_cause){state, hint};
    tq_fail(TQ_FAILED, "%s", message);
    return TQ_SQL_ERROR;
}

tq_sql_cause tq_sql_cause_of(tq_status status) {
    static const tq_sql_cause causes[] = {
        [TQ_END] = {"P0002", "The queue is closed, and nothing more waits in it."},
        [TQ_INTERRUPTED] = {"55P03", "A process has been stopped inside a call on the queue."},
        [TQ_CLOSED] = {"55000", NULL},
        [TQ_FAILED] = {"P0001", NULL},
        [TQ_INVALID] = {TQ_SQL_BAD_ARGUMENT, NULL},
        [TQ_TYPE] = {TQ_SQL_WRONG_TYPE, NULL},
        [TQ_RANGE] = {TQ_SQL_OUT_OF_RANGE, NULL},
        [TQ_NOT_FOUND] = {TQ_SQL_NO_OBJECT, "SELECT * FROM queues lists them."},
        [TQ_CONFLICT] = {"42710", NULL},
        [TQ_LIMIT] = {TQ_SQL_LIMIT, NULL},
        [TQ_NO_MEMORY] = {"53200", NULL},
        [TQ_IO] = {"58030", NULL},
        [TQ_CORRUPT] = {"XX001", NULL},
    };
    if (status == TQ_SQL_ERROR)
        return latest;
    bool listed = status < TQ_COUNT_OF(causes) && causes[status].state;
    return listed ? causes[status] : (tq_sql_cause){"XX000", NULL};
}
