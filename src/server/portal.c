/* Running a bound statement, and writing its reply. */
#include "io/number_text.h"
#include "server/session.h"

#include <stdlib.h>

tq_status tq_portal_open(tq_portal *portal, tq_statement *statement, const tq_value *parameters) {
    TQ_TRY(tq_statement_bind(statement, parameters, portal->inputs));
    statement->references++;
    portal->statement = statement;
    portal->binary_columns = 0;
    portal->has_run = false;
    return TQ_OK;
}

void tq_portal_close(tq_portal *portal) {
    if (!portal->statement)
        return;
    tq_values_clear(portal->inputs, portal->statement->input_count);
    if (portal->statement->table) {
        free(portal->rows.items);
        portal->rows = (tq_buffer){0};
        portal->rows_sent = 0;
    }
    tq_statement_release(portal->statement);
    portal->statement = NULL;
}

void tq_describe_rows(tq_buffer *out, const tq_statement *statement, uint32_t binary_columns) {
    if (statement->verb != TQ_VERB_SELECT) {
        tq_write_message(out, 'n', "", 0);
        return;
    }
    size_t start = tq_begin_message(out, 'T');
    tq_write_number(out, statement->columns.count, 2);
    TQ_EACH (column, statement->columns) {
        int size = column->type & TQ_SQL_ARRAY ? -1 : tq_sql_types[column->type].size;
        char fields[18], *at = tq_store_big(fields, 0, 6); /* it is from no real table */
        at = tq_store_big(at, tq_oid_of(column->type), 4);
        at = tq_store_big(at, (uint64_t)size, 2);
        at = tq_store_big(at, UINT32_MAX, 4); /* and has no modifier */
        tq_store_big(at, binary_columns & 1, 2);
        tq_write_string(out, column->name);
        tq_write_bytes(out, fields, sizeof fields);
        binary_columns >>= 1;
    }
    tq_end_message(out, start);
}

/* `fields` has one for each column. A failure writes nothing. */
static tq_status write_row(tq_buffer *out, const tq_portal *portal, const tq_value *fields) {
    size_t before = out->count, start = tq_begin_message(out, 'D');
    size_t count = portal->statement->columns.count;
    tq_write_number(out, count, 2);
    for (size_t i = 0; i < count; i++) {
        tq_status status = tq_encode_field(out, &fields[i], portal->binary_columns >> i & 1);
        if (status == TQ_OK && out->count - before > TQ_MAX_REPLY)
            status = tq_fail(TQ_LIMIT, "a row has at most %d bytes", TQ_MAX_REPLY);
        if (status != TQ_OK) {
            out->count = before;
            return status;
        }
    }
    tq_end_message(out, start);
    return TQ_OK;
}

static void write_complete(tq_session *session, const char *tag, size_t rows) {
    char counted[sizeof "SELECT " + TQ_NUMBER_TEXT_BYTES] = "SELECT ";
    if (!tag)
        tq_put_unsigned(counted + strlen("SELECT "), rows);
    tag = tag ? tag : counted;
    tq_write_message(&session->out, 'C', tag, strlen(tag) + 1);
    session->has_unreleased_result = true;
}

/* ---- One row of calls and values ---- */

static tq_status compute(tq_session *session, const tq_column *column, const tq_value *inputs,
                         tq_value *field) {
    const tq_sql_function *function = column->function;
    if (!function) {
        *field = tq_value_copy(inputs);
        return TQ_OK;
    }
    for (int i = 0; i < function->required; i++)
        if (!inputs[i].present)
            return tq_sql_fail(TQ_SQL_NULL_NOT_ALLOWED, NULL, "argument %d of %s cannot be NULL",
                               i + 1, function->name);
    tq_sql_call call = {session, inputs, {.type = function->result}};
    TQ_TRY(function->run(&call));
    *field = call.result;
    return TQ_OK;
}

static tq_status select_row(tq_session *session, const tq_portal *portal) {
    const tq_statement *statement = portal->statement;
    tq_value fields[TQ_MAX_COLUMNS] = {0};
    tq_status status = TQ_OK;
    size_t count = 0;
    for (; count < statement->columns.count && status == TQ_OK; count += status == TQ_OK) {
        const tq_column *column = &statement->columns.items[count];
        status = compute(session, column, portal->inputs + column->source, &fields[count]);
    }
    if (status == TQ_OK)
        status = write_row(&session->out, portal, fields);
    if (status == TQ_OK)
        write_complete(session, statement->tag, 1);
    tq_values_clear(fields, count);
    tq_keep_taken(session, status == TQ_OK);
    return status;
}

/* ---- The rows of a table ---- */

typedef struct collector {
    tq_row_sink sink;
    tq_portal *portal;
} collector;

static tq_status collect(tq_row_sink *sink, const tq_value *row) {
    tq_portal *portal = TQ_CONTAINER_OF(sink, collector, sink)->portal;
    tq_value fields[TQ_MAX_COLUMNS];
    for (size_t i = 0; i < portal->statement->columns.count; i++)
        fields[i] = row[portal->statement->columns.items[i].source];
    TQ_TRY(write_row(&portal->rows, portal, fields));
    return portal->rows.broken ? tq_no_memory() : TQ_OK;
}

static tq_status scan(tq_portal *portal) {
    bool picks = portal->statement->input_count > 0;
    if (picks && !portal->inputs[0].present)
        return TQ_OK;
    const char *name = picks ? tq_text_of(&portal->inputs[0]).start : NULL;
    tq_status status = portal->statement->table->scan(name, &(collector){{collect}, portal}.sink);
    if (status != TQ_OK)
        portal->rows.count = 0;
    return status;
}

static void send_rows(tq_session *session, tq_portal *portal, uint32_t most_rows) {
    size_t count = 0;
    for (; portal->rows_sent < portal->rows.count; count++) {
        if (most_rows > 0 && count == most_rows) {
            tq_write_message(&session->out, 's', "", 0);
            return;
        }
        const char *row = portal->rows.items + portal->rows_sent;
        size_t size = 1 + tq_load_big(row + 1, 4);
        tq_write_bytes(&session->out, row, size);
        portal->rows_sent += size;
    }
    write_complete(session, NULL, count);
}

/* ---- Commands ---- */

static tq_status discard_all(tq_session *session, const tq_portal *running) {
    if (session->transaction != 'I')
        return tq_sql_fail("25001", NULL, "DISCARD ALL cannot run inside a transaction");
    tq_remove_named(session, 'S', tq_slice_of(""), NULL);
    tq_remove_named(session, 'P', tq_slice_of(""), running);
    tq_detach(session, NULL);
    return tq_change_setting(session, "", NULL, false);
}

static tq_status perform(tq_session *session, const tq_portal *portal) {
    const tq_statement *statement = portal->statement;
    tq_slice name = tq_slice_of(statement->name);
    switch (statement->verb) {
    case TQ_VERB_BEGIN:
        tq_begin(session);
        return TQ_OK;
    case TQ_VERB_COMMIT:
        tq_commit(session);
        return TQ_OK;
    case TQ_VERB_ROLLBACK:
        tq_roll_back(session);
        return TQ_OK;
    case TQ_VERB_SET:
    case TQ_VERB_SET_LOCAL:
        return tq_change_setting(session, name.start,
                                 statement->input_count ? tq_text_of(portal->inputs).start : NULL,
                                 statement->verb == TQ_VERB_SET_LOCAL);
    case TQ_VERB_DEALLOCATE:
        if (name.length > 0 && !tq_find_named(session, 'S', name))
            return tq_fail_no_statement(name);
        tq_remove_named(session, 'S', name, NULL);
        return TQ_OK;
    case TQ_VERB_CLOSE:
        tq_remove_named(session, 'P', name, portal);
        return TQ_OK;
    case TQ_VERB_DISCARD:
        return discard_all(session, portal);
    default:
        return TQ_OK;
    }
}

static tq_status run_once(tq_session *session, tq_portal *portal) {
    const tq_statement *statement = portal->statement;
    if (session->transaction == 'E') {
        if (statement->verb != TQ_VERB_COMMIT && statement->verb != TQ_VERB_ROLLBACK)
            return tq_sql_fail(TQ_SQL_FAILED_TRANSACTION, "Its dequeued items have gone back.",
                               "current transaction is aborted, commands ignored until end of "
                               "transaction block");
        tq_roll_back(session);
        write_complete(session, "ROLLBACK", 0);
        return TQ_OK;
    }
    if (statement->verb == TQ_VERB_SELECT)
        return statement->table ? scan(portal) : select_row(session, portal);
    TQ_TRY(perform(session, portal));
    write_complete(session, statement->tag, 0);
    return TQ_OK;
}

tq_status tq_portal_run(tq_session *session, tq_portal *portal, uint32_t most_rows) {
    if (portal->statement->verb == TQ_VERB_EMPTY) {
        tq_write_message(&session->out, 'I', "", 0);
        return TQ_OK;
    }
    bool had_run = portal->has_run;
    if (!had_run) {
        tq_status status = run_once(session, portal);
        portal->has_run = status != TQ_PENDING;
        TQ_TRY(status);
    }
    if (portal->statement->table)
        send_rows(session, portal, most_rows);
    else if (had_run)
        write_complete(session, portal->statement->tag, 0);
    return TQ_OK;
}
