/*
 *   SELECT column { "," column }
 *   SELECT * FROM call
 *   SELECT (* | name { "," name }) FROM queues [WHERE name = expression] [ORDER BY name]
 *   column = (call | expression) [AS name]
 */
#include "core/suggest.h"
#include "server/sql/statement.h"

tq_status tq_add_column(tq_statement *statement, const tq_column *column) {
    if (statement->columns.count == TQ_MAX_COLUMNS)
        return tq_sql_fail(TQ_SQL_LIMIT, NULL, "a row has at most %d columns", TQ_MAX_COLUMNS);
    return TQ_PUSH(statement->columns, *column);
}

/* Any function or table may be in either schema that a driver would name. */
static void skip_schema(tq_sql_lexer *lexer) {
    tq_sql_lexer after = *lexer;
    if ((tq_sql_accept(&after, "pg_catalog") || tq_sql_accept(&after, "public")) &&
        tq_sql_accept(&after, "."))
        *lexer = after;
}

static bool is_at_call(tq_sql_lexer lexer) {
    if ((lexer.kind != TQ_AT_WORD && lexer.kind != TQ_AT_QUOTED_NAME) ||
        tq_sql_is_at(&lexer, "cast"))
        return false;
    tq_sql_advance(&lexer);
    return tq_sql_is_at(&lexer, "(");
}

static tq_status no_such_function(const char *name) {
    tq_suggestion suggestion = {.typed = name};
    for (const tq_sql_function *known = tq_sql_functions; known->name; known++)
        tq_suggest(&suggestion, known->name);
    tq_fail_unknown(TQ_INVALID, "function", &suggestion);
    return tq_sql_fail(TQ_SQL_NO_FUNCTION, TQ_SQL_GRAMMAR_HINT, "%s", tq_last_error());
}

static tq_status parse_arguments(tq_sql_parser *parser, const tq_sql_function *function) {
    size_t count = 0, most = strnlen((const char *)function->arguments, TQ_MAX_ARGUMENTS);
    for (; count <= most && !tq_sql_accept(&parser->lexer, ")"); count++) {
        tq_term_id id;
        if (count > 0)
            TQ_TRY(tq_sql_expect(&parser->lexer, ","));
        parser->depth = 0;
        TQ_TRY(tq_sql_parse_expression(parser, &id));
        if (count < most)
            TQ_TRY(tq_add_input(parser->statement, id, function->arguments[count]));
    }
    if (count < function->required || count > most)
        return tq_sql_fail(TQ_SQL_NO_FUNCTION, TQ_SQL_GRAMMAR_HINT, "%s takes at %s %zu arguments",
                           function->name, count > most ? "most" : "least",
                           count > most ? most : function->required);
    parser->statement->input_count += most - count;
    return TQ_OK;
}

static tq_status parse_call(tq_sql_parser *parser, tq_column *column) {
    TQ_TRY(tq_sql_read_name(&parser->lexer, column->name));
    if (!(column->function = tq_find_function(column->name)))
        return no_such_function(column->name);
    TQ_EACH (other, parser->statement->columns) {
        if (other->function && other->function->on_queue && column->function->on_queue)
            return tq_sql_fail(TQ_SQL_UNSUPPORTED, "Send them as separate statements.",
                               "a statement has one call on a queue at most");
    }
    column->type = column->function->result;
    tq_sql_advance(&parser->lexer);
    return parse_arguments(parser, column->function);
}

static tq_status parse_value(tq_sql_parser *parser, tq_column *column) {
    tq_term_id id;
    parser->depth = 0;
    TQ_TRY(tq_sql_parse_expression(parser, &id));
    tq_statement *statement = parser->statement;
    /* A numeric has no binary form here, so it is returned as the double that it is kept as. */
    const tq_term *term = tq_term_at(statement, id);
    tq_term_id typed;
    TQ_TRY(tq_add_input(statement, id, TQ_SQL_UNKNOWN));
    column->type = term->type;
    if (tq_element_type(column->type) == TQ_SQL_NUMERIC) {
        column->type = TQ_SQL_FLOAT8 | (column->type & TQ_SQL_ARRAY);
        TQ_TRY(tq_add_term(statement, (tq_term){TQ_TERM_CAST, column->type, .first = id}, &typed));
        statement->inputs[column->source] = typed;
    }
    return TQ_OK;
}

static tq_status parse_column(tq_sql_parser *parser) {
    tq_sql_lexer *lexer = &parser->lexer;
    tq_statement *statement = parser->statement;
    TQ_TRY(tq_add_column(statement, &(tq_column){0}));
    tq_column column = {"?column?", .source = (uint8_t)statement->input_count};
    skip_schema(lexer);
    TQ_TRY(is_at_call(*lexer) ? parse_call(parser, &column) : parse_value(parser, &column));
    if (tq_sql_accept(lexer, "as"))
        TQ_TRY(tq_sql_read_name(lexer, column.name));
    statement->columns.items[statement->columns.count - 1] = column;
    return TQ_OK;
}

/* ---- FROM ---- */

static tq_status parse_table_column(tq_sql_parser *parser) {
    const tq_sql_table *table = parser->statement->table;
    bool all = tq_sql_accept(&parser->lexer, "*"), found = false;
    char name[TQ_NAME_SIZE] = "";
    if (!all)
        TQ_TRY(tq_sql_read_name(&parser->lexer, name));
    for (size_t i = 0; i < table->column_count; i++) {
        tq_column column = table->columns[i];
        if (!all && strcmp(name, column.name) != 0)
            continue;
        found = true;
        column.source = (uint8_t)i;
        if (!all && tq_sql_accept(&parser->lexer, "as"))
            TQ_TRY(tq_sql_read_name(&parser->lexer, column.name));
        TQ_TRY(tq_add_column(parser->statement, &column));
    }
    return found ? TQ_OK
                 : tq_sql_fail(TQ_SQL_NO_COLUMN, "SELECT * FROM queues shows the columns.",
                               "queues has no column %s", name);
}

static tq_status parse_row_choice(tq_sql_parser *parser) {
    tq_sql_lexer *lexer = &parser->lexer;
    bool plain = true;
    if (tq_sql_accept(lexer, "where") &&
        (plain = tq_sql_accept(lexer, "name") && tq_sql_accept(lexer, "="))) {
        tq_term_id id;
        TQ_TRY(tq_sql_parse_expression(parser, &id));
        TQ_TRY(tq_add_input(parser->statement, id, TQ_SQL_TEXT));
    }
    if (plain && tq_sql_accept(lexer, "order"))
        plain = tq_sql_accept(lexer, "by") && tq_sql_accept(lexer, "name");
    if (plain && tq_sql_statement_has_ended(lexer))
        return TQ_OK;
    return tq_sql_fail(TQ_SQL_UNSUPPORTED, TQ_SQL_GRAMMAR_HINT,
                       "only WHERE name = '...' and ORDER BY name can follow FROM queues");
}

/* `source` stands after the FROM. */
static tq_status parse_from(tq_sql_parser *parser, tq_sql_lexer source) {
    skip_schema(&source);
    if (is_at_call(source)) {
        TQ_TRY(tq_sql_expect(&parser->lexer, "*"));
        TQ_TRY(tq_sql_expect(&parser->lexer, "from"));
        return parse_column(parser);
    }
    char name[TQ_NAME_SIZE];
    TQ_TRY(tq_sql_read_name(&source, name));
    if (strcmp(name, "queues") != 0)
        return tq_sql_fail(TQ_SQL_NO_TABLE, TQ_SQL_GRAMMAR_HINT, "relation \"%s\" does not exist",
                           name);
    parser->statement->table = &tq_queues_table;
    do
        TQ_TRY(parse_table_column(parser));
    while (tq_sql_accept(&parser->lexer, ","));
    TQ_TRY(tq_sql_expect(&parser->lexer, "from"));
    parser->lexer = source;
    return parse_row_choice(parser);
}

static bool find_from(tq_sql_lexer *lexer) {
    for (; !tq_sql_statement_has_ended(lexer); tq_sql_advance(lexer))
        if (tq_sql_accept(lexer, "from"))
            return true;
    return false;
}

/* A list of calls is the usual case, so a FROM is looked for only once that reading has failed. */
tq_status tq_sql_parse_select(tq_sql_parser *parser) {
    tq_sql_lexer start = parser->lexer, source = start;
    tq_status status;
    do
        status = parse_column(parser);
    while (status == TQ_OK && tq_sql_accept(&parser->lexer, ","));
    if ((status == TQ_OK && tq_sql_statement_has_ended(&parser->lexer)) || !find_from(&source))
        return status;
    parser->statement->columns.count = parser->statement->input_count = 0;
    memset(parser->statement->inputs, 0, sizeof parser->statement->inputs);
    parser->lexer = start;
    return parse_from(parser, source);
}
