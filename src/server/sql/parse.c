/* Statements: a SELECT, or one of those that drivers send around it. */
#include "server/sql/statement.h"

#include <stdlib.h>

static tq_status unsupported(const char *what) {
    return tq_sql_fail(TQ_SQL_UNSUPPORTED, TQ_SQL_GRAMMAR_HINT, "tenq does not run %s", what);
}

static tq_status skip_rest(tq_sql_parser *parser) {
    while (!tq_sql_statement_has_ended(&parser->lexer) && parser->lexer.kind != TQ_AT_UNCLOSED)
        tq_sql_advance(&parser->lexer);
    return TQ_OK;
}

static tq_status parse_start(tq_sql_parser *parser) {
    TQ_TRY(tq_sql_expect(&parser->lexer, "transaction"));
    return skip_rest(parser);
}

static tq_status parse_ending(tq_sql_parser *parser) {
    if (!tq_sql_accept(&parser->lexer, "work"))
        tq_sql_accept(&parser->lexer, "transaction");
    return tq_sql_is_at(&parser->lexer, "to") ? unsupported("savepoints") : TQ_OK;
}

static tq_status parse_name_or_all(tq_sql_parser *parser) {
    if (tq_sql_accept(&parser->lexer, "all"))
        return TQ_OK;
    return tq_sql_read_name(&parser->lexer, parser->statement->name);
}

static tq_status parse_deallocate(tq_sql_parser *parser) {
    tq_sql_accept(&parser->lexer, "prepare");
    if (tq_sql_is_at(&parser->lexer, "all"))
        parser->statement->tag = "DEALLOCATE ALL";
    return parse_name_or_all(parser);
}

static tq_status parse_discard(tq_sql_parser *parser) {
    return tq_sql_expect(&parser->lexer, "all");
}

/* With no -n, pgbench empties its own table first. */
static tq_status parse_truncate(tq_sql_parser *parser) {
    return tq_sql_accept(&parser->lexer, "pgbench_history") ? TQ_OK : unsupported("TRUNCATE");
}

static tq_status add_text_input(tq_statement *statement, tq_slice text) {
    tq_term_id id;
    TQ_TRY(tq_add_term(statement, (tq_term){TQ_TERM_CONSTANT, .type = TQ_SQL_TEXT}, &id));
    TQ_TRY(tq_text_value(text, &tq_term_at(statement, id)->constant));
    return tq_add_input(statement, id, TQ_SQL_UNKNOWN);
}

static tq_status parse_setting_name(tq_sql_parser *parser) {
    tq_sql_lexer *lexer = &parser->lexer;
    if (tq_sql_accept(lexer, "time")) {
        strcpy(parser->statement->name, "timezone");
        return tq_sql_expect(lexer, "zone");
    }
    if (tq_sql_accept(lexer, "transaction")) {
        strcpy(parser->statement->name, "transaction_isolation");
        return skip_rest(parser);
    }
    return tq_sql_read_name(lexer, parser->statement->name);
}

/* A value is one string, or else its words as they stand. */
static tq_status parse_setting_value(tq_sql_parser *parser) {
    tq_sql_lexer *lexer = &parser->lexer, first = *lexer;
    if (tq_sql_accept(lexer, "default"))
        return TQ_OK;
    if (tq_sql_statement_has_ended(lexer))
        return tq_sql_unexpected(lexer);
    skip_rest(parser);
    if (first.kind != TQ_AT_STRING)
        return add_text_input(parser->statement,
                              (tq_slice){first.text.start, lexer->text.start - first.text.start});
    tq_term_id id;
    TQ_TRY(tq_add_term(parser->statement, (tq_term){TQ_TERM_STRING, .token = first.text}, &id));
    return tq_add_input(parser->statement, id, TQ_SQL_UNKNOWN);
}

static tq_status parse_set(tq_sql_parser *parser) {
    tq_sql_lexer *lexer = &parser->lexer;
    if (!tq_sql_accept(lexer, "session") && tq_sql_accept(lexer, "local"))
        parser->statement->verb = TQ_VERB_SET_LOCAL;
    if (tq_sql_accept(lexer, "transaction") || tq_sql_accept(lexer, "characteristics")) {
        parser->statement->verb = TQ_VERB_IGNORED;
        return skip_rest(parser);
    }
    TQ_TRY(parse_setting_name(parser));
    if (!tq_sql_accept(lexer, "="))
        tq_sql_accept(lexer, "to");
    return parse_setting_value(parser);
}

static tq_status parse_show(tq_sql_parser *parser) {
    tq_statement *statement = parser->statement;
    TQ_TRY(parse_setting_name(parser));
    tq_column column = {.type = TQ_SQL_TEXT, .function = tq_find_function("current_setting")};
    memcpy(column.name, statement->name, TQ_NAME_SIZE);
    TQ_TRY(tq_add_column(statement, &column));
    return add_text_input(statement, tq_slice_of(statement->name));
}

/* asyncpg asks the catalog about array types with one long query, which is known by its start. */
static tq_status parse_with(tq_sql_parser *parser) {
    tq_statement *statement = parser->statement;
    if (!tq_sql_accept(&parser->lexer, "recursive") ||
        !tq_sql_accept(&parser->lexer, "typeinfo_tree"))
        return unsupported("WITH");
    statement->table = &tq_array_types_table;
    for (size_t i = 0; i < statement->table->column_count; i++) {
        TQ_TRY(tq_add_column(statement, &statement->table->columns[i]));
        statement->columns.items[i].source = (uint8_t)i;
    }
    if (parser->allows_parameters && statement->parameters.count == 0)
        TQ_TRY(TQ_PUSH(statement->parameters, (tq_parameter){.type = TQ_SQL_OID | TQ_SQL_ARRAY}));
    return skip_rest(parser);
}

static const struct form {
    const char *keyword;
    tq_verb verb;
    const char *tag;
    tq_status (*parse_rest)(tq_sql_parser *parser);
} forms[] = {
    {"select", TQ_VERB_SELECT, NULL, tq_sql_parse_select},
    {"begin", TQ_VERB_BEGIN, "BEGIN", skip_rest},
    {"start", TQ_VERB_BEGIN, "START TRANSACTION", parse_start},
    {"commit", TQ_VERB_COMMIT, "COMMIT", parse_ending},
    {"end", TQ_VERB_COMMIT, "COMMIT", parse_ending},
    {"rollback", TQ_VERB_ROLLBACK, "ROLLBACK", parse_ending},
    {"abort", TQ_VERB_ROLLBACK, "ROLLBACK", parse_ending},
    {"set", TQ_VERB_SET, "SET", parse_set},
    {"reset", TQ_VERB_SET, "RESET", parse_name_or_all},
    {"show", TQ_VERB_SELECT, "SHOW", parse_show},
    {"deallocate", TQ_VERB_DEALLOCATE, "DEALLOCATE", parse_deallocate},
    {"close", TQ_VERB_CLOSE, "CLOSE CURSOR", parse_name_or_all},
    {"discard", TQ_VERB_DISCARD, "DISCARD ALL", parse_discard},
    {"unlisten", TQ_VERB_IGNORED, "UNLISTEN", skip_rest},
    {"vacuum", TQ_VERB_IGNORED, "VACUUM", skip_rest},
    {"truncate", TQ_VERB_IGNORED, "TRUNCATE TABLE", parse_truncate},
    {"with", TQ_VERB_SELECT, NULL, parse_with},
};

/* Real SQL is unsupported, and anything else is a syntax error. */
static tq_status refuse(const tq_sql_lexer *lexer) {
    static const char *const verbs[] = {
        "alter",   "analyze", "call",   "checkpoint", "comment", "copy",    "create",
        "declare", "delete",  "do",     "drop",       "execute", "explain", "fetch",
        "grant",   "insert",  "listen", "lock",       "merge",   "notify",  "prepare",
        "release", "revoke",  "table",  "savepoint",  "update",  "values"};
    for (size_t i = 0; i < TQ_COUNT_OF(verbs); i++)
        if (tq_sql_is_at(lexer, verbs[i]))
            return tq_sql_fail(TQ_SQL_UNSUPPORTED, TQ_SQL_GRAMMAR_HINT, "tenq does not run %.*s",
                               TQ_EXCERPT(lexer->text));
    return tq_sql_unexpected(lexer);
}

static void skip_semicolons(tq_sql_lexer *lexer) {
    while (tq_sql_accept(lexer, ";"))
        continue;
}

static tq_status parse_statement(tq_sql_parser *parser) {
    tq_sql_lexer *lexer = &parser->lexer;
    skip_semicolons(lexer);
    if (lexer->kind == TQ_AT_END)
        return TQ_OK;
    const struct form *form = forms;
    while (!tq_sql_accept(lexer, form->keyword))
        if (++form == forms + TQ_COUNT_OF(forms))
            return refuse(lexer);
    parser->statement->verb = form->verb;
    parser->statement->tag = form->tag;
    TQ_TRY(form->parse_rest(parser));
    if (!tq_sql_statement_has_ended(lexer))
        return tq_sql_unexpected(lexer);
    skip_semicolons(lexer);
    return TQ_OK;
}

static tq_status declare_parameters(tq_statement *statement, tq_slice oids) {
    for (size_t at = 0; at < oids.length; at += 4) {
        tq_parameter parameter = {.declared_oid = (uint32_t)tq_load_big(oids.start + at, 4)};
        TQ_TRY(tq_type_of_oid(parameter.declared_oid, &parameter.type));
        parameter.declared_oid = parameter.type ? parameter.declared_oid : 0;
        TQ_TRY(TQ_PUSH(statement->parameters, parameter));
    }
    return TQ_OK;
}

tq_status tq_statement_parse(tq_sql_lexer *lexer, const tq_slice *oids, tq_statement **statement) {
    tq_statement *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return tq_no_memory();
    fresh->references = 1;
    tq_sql_parser parser = {*lexer, fresh, .allows_parameters = oids != NULL};
    tq_status status = oids ? declare_parameters(fresh, *oids) : TQ_OK;
    if (status == TQ_OK)
        status = parse_statement(&parser);
    if (status != TQ_OK) {
        tq_statement_release(fresh);
        return status;
    }
    TQ_EACH (unused, fresh->parameters) {
        unused->type = unused->type ? unused->type : TQ_SQL_TEXT;
    }
    *lexer = parser.lexer;
    *statement = fresh;
    return TQ_OK;
}

void tq_statement_release(tq_statement *statement) {
    if (!statement || --statement->references > 0)
        return;
    TQ_EACH (term, statement->terms) {
        if (term->kind == TQ_TERM_CONSTANT)
            tq_value_clear(&term->constant);
    }
    free(statement->terms.items);
    free(statement->parameters.items);
    free(statement->columns.items);
    free(statement);
}

size_t tq_statement_bytes(const tq_statement *statement) {
    size_t bytes = sizeof *statement + statement->terms.room * sizeof(tq_term) +
                   statement->parameters.room * sizeof(tq_parameter);
    TQ_EACH (term, statement->terms) {
        if (term->kind == TQ_TERM_CONSTANT)
            bytes += tq_value_bytes(&term->constant);
    }
    return bytes;
}
