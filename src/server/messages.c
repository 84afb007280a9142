/*
 * The messages of a client that has logged in: the simple and the extended query protocol.
 *
 * As in PostgreSQL, replies are released only by a Sync, a Flush, an error or the end of a Query,
 * or when there are many. A client that has read one result may block for the next, and so stall
 * the producer that a later call is waiting for.
 */
#include "server/session.h"

#include <stdlib.h>

void tq_write_ready(tq_session *session) {
    if (session->transaction == 'I') {
        tq_portal_close(&session->unnamed_portal);
        if (session->named_portals > 0)
            tq_remove_named(session, 'P', tq_slice_of(""), NULL);
    }
    tq_write_message(&session->out, 'Z', &session->transaction, 1);
    tq_release_output(session);
}

static void report(tq_session *session, tq_status status) {
    tq_write_error(&session->out, "ERROR", status);
    tq_abort(session);
    tq_release_output(session);
}

/* ---- Query ---- */

static tq_status check_syntax(tq_sql_lexer rest) {
    while (rest.kind != TQ_AT_END) {
        tq_statement *statement;
        TQ_TRY(tq_statement_parse(&rest, NULL, &statement));
        tq_statement_release(statement);
    }
    return TQ_OK;
}

static tq_status open_next_statement(tq_session *session) {
    tq_statement *statement;
    tq_portal_close(&session->unnamed_portal);
    TQ_TRY(tq_statement_parse(&session->query, NULL, &statement));
    /* Nothing runs unless all of it parses. */
    tq_status status = session->is_in_query ? TQ_OK : check_syntax(session->query);
    session->is_in_query = true;
    if (status == TQ_OK)
        status = tq_portal_open(&session->unnamed_portal, statement, NULL);
    if (status == TQ_OK && statement->verb == TQ_VERB_SELECT)
        tq_describe_rows(&session->out, statement, 0);
    tq_statement_release(statement);
    return status;
}

/* One statement at a time, so that a long list of them waits for its replies to be read. */
static tq_status run_next_statement(tq_session *session, tq_reader *body) {
    if (!session->is_in_query) {
        tq_slice sql = tq_read_string(body);
        TQ_TRY(tq_read_end(body));
        session->query = tq_sql_lex(sql);
    }
    if (!session->wait.attachment)
        TQ_TRY(open_next_statement(session));
    TQ_TRY(tq_portal_run(session, &session->unnamed_portal, 0));
    return session->query.kind == TQ_AT_END ? TQ_OK : TQ_PENDING;
}

static tq_status query(tq_session *session, tq_reader *body) {
    tq_status status = run_next_statement(session, body);
    if (status == TQ_PENDING)
        return status;
    if (status != TQ_OK)
        report(session, status);
    session->is_in_query = false;
    tq_portal_close(&session->unnamed_portal);
    tq_write_ready(session);
    return TQ_OK;
}

/* ---- Parse, Describe, Execute and Close ---- */

static tq_status find_statement(tq_session *session, tq_slice name, tq_statement **statement) {
    *statement = name.length ? tq_find_named(session, 'S', name) : session->unnamed_statement;
    return *statement ? TQ_OK : tq_fail_no_statement(name);
}

static tq_status find_portal(tq_session *session, tq_slice name, tq_portal **portal) {
    *portal = name.length ? tq_find_named(session, 'P', name) : &session->unnamed_portal;
    if (*portal && (*portal)->statement)
        return TQ_OK;
    return tq_sql_fail(TQ_SQL_NO_PORTAL, NULL, "portal \"%.*s\" does not exist", TQ_EXCERPT(name));
}

static void close_object(tq_session *session, char kind, tq_slice name) {
    if (name.length > 0) {
        tq_remove_named(session, kind, name, NULL);
    } else if (kind == 'P') {
        tq_portal_close(&session->unnamed_portal);
    } else {
        tq_statement_release(session->unnamed_statement);
        session->unnamed_statement = NULL;
    }
}

static tq_status parse(tq_session *session, tq_reader *body) {
    tq_slice name = tq_read_string(body), sql = tq_read_string(body);
    tq_slice oids = tq_read_bytes(body, 4 * (size_t)tq_read_number(body, 2));
    TQ_TRY(tq_read_end(body));
    if (name.length == 0)
        close_object(session, 'S', name);
    tq_sql_lexer lexer = tq_sql_lex(sql);
    tq_statement *statement;
    TQ_TRY(tq_statement_parse(&lexer, &oids, &statement));
    tq_status status = TQ_OK;
    if (lexer.kind != TQ_AT_END)
        status = tq_sql_fail(TQ_SQL_SYNTAX, "Send them one by one, or in a pipeline.",
                             "cannot insert multiple commands into a prepared statement");
    else if (name.length > 0)
        status = tq_add_named(session, 'S', name, statement, tq_statement_bytes(statement));
    else
        session->unnamed_statement = statement;
    if (status == TQ_OK)
        tq_write_message(&session->out, '1', "", 0);
    else
        tq_statement_release(statement);
    return status;
}

static tq_status read_object(tq_reader *body, char *kind, tq_slice *name) {
    *kind = (char)tq_read_number(body, 1);
    *name = tq_read_string(body);
    body->overrun |= *kind != 'S' && *kind != 'P';
    return tq_read_end(body);
}

static tq_status describe(tq_session *session, tq_reader *body) {
    char kind;
    tq_slice name;
    TQ_TRY(read_object(body, &kind, &name));
    if (kind == 'P') {
        tq_portal *portal;
        TQ_TRY(find_portal(session, name, &portal));
        tq_describe_rows(&session->out, portal->statement, portal->binary_columns);
        return TQ_OK;
    }
    tq_statement *statement;
    TQ_TRY(find_statement(session, name, &statement));
    size_t start = tq_begin_message(&session->out, 't');
    tq_write_number(&session->out, statement->parameters.count, 2);
    TQ_EACH (parameter, statement->parameters) {
        uint32_t oid = parameter->declared_oid;
        tq_write_number(&session->out, oid ? oid : tq_oid_of(parameter->type), 4);
    }
    tq_end_message(&session->out, start);
    tq_describe_rows(&session->out, statement, 0);
    return TQ_OK;
}

static tq_status execute(tq_session *session, tq_reader *body) {
    tq_slice name = tq_read_string(body);
    uint32_t most_rows = tq_read_number(body, 4);
    TQ_TRY(tq_read_end(body));
    tq_portal *portal;
    TQ_TRY(find_portal(session, name, &portal));
    return tq_portal_run(session, portal, most_rows);
}

static tq_status close_message(tq_session *session, tq_reader *body) {
    char kind;
    tq_slice name;
    TQ_TRY(read_object(body, &kind, &name));
    close_object(session, kind, name);
    tq_write_message(&session->out, '3', "", 0);
    return TQ_OK;
}

/* ---- Bind ---- */

/* There is no code if all is text, one for all, or one for each. */
static tq_slice read_formats(tq_reader *body) {
    return tq_read_bytes(body, 2 * (size_t)tq_read_number(body, 2));
}

static tq_status check_formats(tq_slice formats, size_t count) {
    bool valid = formats.length <= 2 || formats.length == 2 * count;
    for (size_t at = 0; at < formats.length; at += 2)
        valid &= tq_load_big(formats.start + at, 2) <= 1;
    return valid ? TQ_OK
                 : tq_sql_fail(TQ_SQL_PROTOCOL_VIOLATION, NULL,
                               "a Bind message's format codes do not fit its %zu values", count);
}

static bool is_binary(tq_slice formats, size_t index) {
    return formats.length > 0 && formats.start[formats.length == 2 ? 1 : 2 * index + 1];
}

static tq_status read_parameters(tq_session *session, const tq_statement *statement,
                                 tq_reader *body) {
    tq_slice formats = read_formats(body);
    size_t count = tq_read_number(body, 2);
    if (count != statement->parameters.count)
        return tq_sql_fail(TQ_SQL_PROTOCOL_VIOLATION,
                           "pgbench cannot put a variable inside quotes: write ARRAY[:a, :b].",
                           "bind message supplies %zu parameters, but the statement has %zu", count,
                           statement->parameters.count);
    TQ_TRY(check_formats(formats, count));
    TQ_TRY(TQ_RESERVE(session->parameters, count));
    for (size_t i = 0; i < count; i++, session->parameters.count++) {
        tq_value *value = &session->parameters.items[i];
        *value = (tq_value){.type = statement->parameters.items[i].type};
        uint32_t length = tq_read_number(body, 4);
        if (length == UINT32_MAX)
            continue;
        tq_slice bytes = tq_read_bytes(body, length);
        if (body->overrun)
            return tq_read_end(body);
        TQ_TRY(
            (is_binary(formats, i) ? tq_decode_binary : tq_decode_text)(bytes, value->type, value));
    }
    return TQ_OK;
}

static tq_status fill_portal(tq_session *session, tq_statement *statement, tq_reader *body,
                             tq_portal *portal) {
    TQ_TRY(read_parameters(session, statement, body));
    tq_slice formats = read_formats(body);
    TQ_TRY(tq_read_end(body));
    TQ_TRY(check_formats(formats, statement->columns.count));
    TQ_TRY(tq_portal_open(portal, statement, session->parameters.items));
    for (size_t i = 0; i < statement->columns.count; i++)
        portal->binary_columns |= (uint32_t)is_binary(formats, i) << i;
    return TQ_OK;
}

static tq_status fill_named_portal(tq_session *session, tq_statement *statement, tq_reader *body,
                                   tq_slice name) {
    tq_portal *portal = calloc(1, sizeof *portal);
    if (!portal)
        return tq_no_memory();
    tq_status status = fill_portal(session, statement, body, portal);
    /* It may outlive its statement's name. */
    size_t bytes = sizeof *portal + tq_statement_bytes(statement);
    for (size_t i = 0; status == TQ_OK && i < statement->input_count; i++)
        bytes += tq_value_bytes(&portal->inputs[i]);
    if (status == TQ_OK)
        status = tq_add_named(session, 'P', name, portal, bytes);
    if (status != TQ_OK) {
        tq_portal_close(portal);
        free(portal);
    }
    return status;
}

static tq_status bind(tq_session *session, tq_reader *body) {
    tq_slice name = tq_read_string(body);
    tq_statement *statement;
    TQ_TRY(find_statement(session, tq_read_string(body), &statement));
    if (name.length == 0)
        close_object(session, 'P', name);
    tq_status status = name.length
                           ? fill_named_portal(session, statement, body, name)
                           : fill_portal(session, statement, body, &session->unnamed_portal);
    tq_values_clear(session->parameters.items, session->parameters.count);
    session->parameters.count = 0;
    if (status == TQ_OK)
        tq_write_message(&session->out, '2', "", 0);
    return status;
}

/* ---- All of them ---- */

static tq_status unless_skipping(tq_session *session, tq_reader *body,
                                 tq_status (*handle)(tq_session *session, tq_reader *body)) {
    tq_status status = session->skips_to_sync ? TQ_OK : handle(session, body);
    if (status == TQ_OK || status == TQ_PENDING)
        return status;
    report(session, status);
    session->skips_to_sync = true;
    return TQ_OK;
}

tq_status tq_handle_message(tq_session *session, char type, tq_reader body) {
    switch (type) {
    case 'Q':
        return unless_skipping(session, &body, query);
    case 'P':
        return unless_skipping(session, &body, parse);
    case 'B':
        return unless_skipping(session, &body, bind);
    case 'D':
        return unless_skipping(session, &body, describe);
    case 'E':
        return unless_skipping(session, &body, execute);
    case 'C':
        return unless_skipping(session, &body, close_message);
    case 'S':
        session->skips_to_sync = false;
        tq_write_ready(session);
        return TQ_OK;
    case 'H':
        tq_release_output(session);
        return TQ_OK;
    case 'X':
        session->phase = TQ_OVER;
        return TQ_OK;
    default:
        return tq_sql_fail(TQ_SQL_PROTOCOL_VIOLATION, NULL, "invalid frontend message type %d",
                           (uint8_t)type);
    }
}
