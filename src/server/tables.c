/* What can be read as a table. */
#include "server/sql/statement.h"

#include <stdlib.h>

/* ---- queues ---- */

#define COUNTERS(X) \
    X(capacity) X(waiting) X(held) X(put) X(settled) X(redelivered) X(failed) X(dropped) X(stream)
#define AS_COLUMN(counter) {#counter, .type = TQ_SQL_INT8},
#define AS_VALUE(counter) tq_integer_value(TQ_SQL_INT8, (int64_t)report->stats.counter),

static const tq_column queue_columns[] = {
    {"name", .type = TQ_SQL_TEXT},
    COUNTERS(AS_COLUMN){"closed", .type = TQ_SQL_BOOL},
    {"memory", .type = TQ_SQL_INT8},
};

/* A queue that has just gone has no row, and a damaged one has only its name. */
static tq_status add_queue(const char *name, tq_row_sink *sink) {
    tq_queue_report *report = NULL;
    tq_status status = tq_queue_inspect(name, &report);
    if (status == TQ_NOT_FOUND || status == TQ_CLOSED || status == TQ_INVALID)
        return TQ_OK;
    if (status == TQ_NO_MEMORY)
        return status;
    tq_value row[TQ_COUNT_OF(queue_columns)] = {0};
    if (status == TQ_OK) {
        tq_value counters[] = {COUNTERS(AS_VALUE)
                                   tq_integer_value(TQ_SQL_BOOL, report->stats.closed),
                               tq_integer_value(TQ_SQL_INT8, (int64_t)report->memory)};
        memcpy(row + 1, counters, sizeof counters);
        free(report);
    }
    TQ_TRY(tq_text_value(tq_slice_of(name), &row[0]));
    status = sink->add(sink, row);
    tq_value_clear(&row[0]);
    return status;
}

static tq_status scan_queues(const char *name, tq_row_sink *sink) {
    if (name)
        return add_queue(name, sink);
    char **names;
    TQ_TRY(tq_queue_list(&names));
    tq_status status = TQ_OK;
    for (char **each = names; *each && status == TQ_OK; each++)
        status = add_queue(*each, sink);
    free(names);
    return status;
}

const tq_sql_table tq_queues_table = {queue_columns, TQ_COUNT_OF(queue_columns), scan_queues};

/* ---- The answer to asyncpg's question about array types: all of them, whichever it asks for. */

enum { OID, SCHEMA, NAME, KIND, ELEMENT = 5, DELIMITER, DEPTH = 10, ELEMENT_NAME = 12 };

static const tq_column type_columns[] = {
    [OID] = {"oid", .type = TQ_SQL_OID},
    [SCHEMA] = {"ns", .type = TQ_SQL_TEXT},
    [NAME] = {"name", .type = TQ_SQL_TEXT},
    [KIND] = {"kind", .type = TQ_SQL_CHAR},
    {"basetype", .type = TQ_SQL_OID},
    [ELEMENT] = {"elemtype", .type = TQ_SQL_OID},
    [DELIMITER] = {"elemdelim", .type = TQ_SQL_CHAR},
    {"range_subtype", .type = TQ_SQL_OID},
    {"attrtypoids", .type = TQ_SQL_OID | TQ_SQL_ARRAY},
    {"attrnames", .type = TQ_SQL_TEXT | TQ_SQL_ARRAY},
    [DEPTH] = {"depth", .type = TQ_SQL_INT4},
    {"basetype_name", .type = TQ_SQL_TEXT},
    [ELEMENT_NAME] = {"elemtype_name", .type = TQ_SQL_TEXT},
    {"range_subtype_name", .type = TQ_SQL_TEXT},
};

static tq_status add_array_type(const tq_sql_traits *element, tq_value *row, tq_row_sink *sink) {
    char name[TQ_NAME_SIZE] = "_";
    stpcpy(name + 1, element->name);
    row[OID] = tq_integer_value(TQ_SQL_OID, element->array_oid);
    row[KIND] = tq_integer_value(TQ_SQL_CHAR, 'b');
    row[ELEMENT] = tq_integer_value(TQ_SQL_OID, element->oid);
    row[DELIMITER] = tq_integer_value(TQ_SQL_CHAR, ',');
    row[DEPTH] = tq_integer_value(TQ_SQL_INT4, 0);
    TQ_TRY(tq_text_value(tq_slice_of("pg_catalog"), &row[SCHEMA]));
    TQ_TRY(tq_text_value(tq_slice_of(name), &row[NAME]));
    TQ_TRY(tq_text_value(tq_slice_of(element->name), &row[ELEMENT_NAME]));
    return sink->add(sink, row);
}

static tq_status scan_array_types(const char *name, tq_row_sink *sink) {
    (void)name;
    for (tq_sql_type type = TQ_SQL_BOOL; tq_type_is_tensor(type); type++) {
        tq_value row[TQ_COUNT_OF(type_columns)] = {0};
        tq_status status = add_array_type(&tq_sql_types[type], row, sink);
        tq_values_clear(row, TQ_COUNT_OF(row));
        TQ_TRY(status);
    }
    return TQ_OK;
}

const tq_sql_table tq_array_types_table = {type_columns, TQ_COUNT_OF(type_columns),
                                           scan_array_types};
