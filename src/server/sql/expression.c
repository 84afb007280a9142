/*
 *   expression = signed { "||" signed }
 *   signed     = ("-" | "+") signed | primary { "::" type }
 *   primary    = number | string | $n | NULL | TRUE | FALSE | "(" expression ")"
 *              | CAST "(" expression AS type ")" | ARRAY list
 *   list       = "[" [ element { "," element } ] "]"
 *   element    = list | expression
 */
#include "server/sql/statement.h"

#include <stdlib.h>

tq_status tq_add_term(tq_statement *statement, tq_term term, tq_term_id *id) {
    enum { USUAL_TERMS = 16 };
    if (statement->terms.count == TQ_MAX_TERMS)
        return tq_sql_fail(TQ_SQL_LIMIT, "Pass a large array as a parameter, or in quotes.",
                           "a statement has at most %d terms", TQ_MAX_TERMS);
    TQ_TRY(TQ_RESERVE(statement->terms, statement->terms.room ? 1U : USUAL_TERMS));
    statement->terms.items[statement->terms.count++] = term;
    *id = (tq_term_id)statement->terms.count;
    return TQ_OK;
}

/* Each term around another counts, since typing and evaluation recurse into it. */
static tq_status go_deeper(tq_sql_parser *parser) {
    if (++parser->depth <= TQ_MAX_NESTING)
        return TQ_OK;
    return tq_sql_fail(TQ_SQL_LIMIT, NULL, "an expression nests at most %d deep", TQ_MAX_NESTING);
}

static tq_status wrap(tq_sql_parser *parser, tq_term_kind kind, tq_sql_type type, tq_term_id *id) {
    TQ_TRY(go_deeper(parser));
    return tq_add_term(parser->statement, (tq_term){.kind = kind, .type = type, .first = *id}, id);
}

static tq_status parse_type(tq_sql_lexer *lexer, tq_sql_type *type) {
    static const struct {
        const char *name;
        tq_sql_type type;
    } names[] = {
        {"float4", TQ_SQL_FLOAT4}, {"real", TQ_SQL_FLOAT4},     {"float8", TQ_SQL_FLOAT8},
        {"float", TQ_SQL_FLOAT8},  {"double", TQ_SQL_FLOAT8},   {"int2", TQ_SQL_INT2},
        {"smallint", TQ_SQL_INT2}, {"int4", TQ_SQL_INT4},       {"int", TQ_SQL_INT4},
        {"integer", TQ_SQL_INT4},  {"int8", TQ_SQL_INT8},       {"bigint", TQ_SQL_INT8},
        {"bool", TQ_SQL_BOOL},     {"boolean", TQ_SQL_BOOL},    {"numeric", TQ_SQL_NUMERIC},
        {"text", TQ_SQL_TEXT},     {"decimal", TQ_SQL_NUMERIC}, {"varchar", TQ_SQL_TEXT},
        {"bytea", TQ_SQL_BYTEA},
    };
    char name[TQ_NAME_SIZE];
    TQ_TRY(tq_sql_read_name(lexer, name));
    if (strcmp(name, "double") == 0)
        TQ_TRY(tq_sql_expect(lexer, "precision"));
    *type = TQ_SQL_UNKNOWN;
    for (size_t i = 0; i < TQ_COUNT_OF(names) && !*type; i++)
        *type = strcmp(name, names[i].name) == 0 ? names[i].type : TQ_SQL_UNKNOWN;
    while (tq_sql_accept(lexer, "[")) {
        if (lexer->kind == TQ_AT_NUMBER)
            tq_sql_advance(lexer);
        TQ_TRY(tq_sql_expect(lexer, "]"));
        *type |= TQ_SQL_ARRAY;
    }
    if (tq_type_is_tensor(*type) || *type == TQ_SQL_TEXT || *type == TQ_SQL_BYTEA)
        return TQ_OK;
    return tq_sql_fail(TQ_SQL_NO_OBJECT,
                       "The types are float4, float8, int2, int4, int8, bool, arrays of those, "
                       "text and bytea.",
                       "tenq has no type %s%s", name, *type & TQ_SQL_ARRAY ? "[]" : "");
}

static tq_status parse_cast_type(tq_sql_parser *parser, tq_term_id *id) {
    tq_sql_type type;
    TQ_TRY(parse_type(&parser->lexer, &type));
    return wrap(parser, TQ_TERM_CAST, type, id);
}

static tq_status parse_list(tq_sql_parser *parser, tq_term_id *id) {
    tq_sql_lexer *lexer = &parser->lexer;
    TQ_TRY(tq_sql_expect(lexer, "["));
    *id = 0;
    TQ_TRY(wrap(parser, TQ_TERM_ARRAY, TQ_SQL_UNKNOWN, id));
    tq_term_at(parser->statement, *id)->length = 0;
    int depth = parser->depth, deepest = depth;
    for (tq_term_id last = 0, element; !tq_sql_accept(lexer, "]"); last = element) {
        if (last)
            TQ_TRY(tq_sql_expect(lexer, ","));
        parser->depth = depth;
        TQ_TRY((tq_sql_is_at(lexer, "[") ? parse_list : tq_sql_parse_expression)(parser, &element));
        deepest = TQ_MAX(deepest, parser->depth);
        tq_term *array = tq_term_at(parser->statement, *id);
        *(last ? &tq_term_at(parser->statement, last)->next : &array->first) = element;
        array->length++;
    }
    parser->depth = deepest;
    return TQ_OK;
}

static tq_status parse_parameter(tq_sql_parser *parser, tq_term *term) {
    tq_slice token = parser->lexer.text;
    unsigned long number = strtoul(token.start + 1, NULL, 10);
    if (!parser->allows_parameters || number < 1 || number > TQ_MAX_PARAMETERS)
        return tq_sql_fail(TQ_SQL_NO_PARAMETER, NULL, "there is no parameter %.*s",
                           TQ_EXCERPT(token));
    while (parser->statement->parameters.count < number)
        TQ_TRY(TQ_PUSH(parser->statement->parameters, (tq_parameter){0}));
    *term = (tq_term){.kind = TQ_TERM_PARAMETER, .parameter = (uint32_t)number - 1};
    return TQ_OK;
}

static tq_status refuse_name(tq_sql_lexer *lexer) {
    tq_sql_lexer name = *lexer;
    if (lexer->kind != TQ_AT_WORD && lexer->kind != TQ_AT_QUOTED_NAME)
        return tq_sql_unexpected(lexer);
    tq_sql_advance(lexer);
    if (tq_sql_is_at(lexer, "(") || tq_sql_is_at(&name, "select"))
        return tq_sql_fail(TQ_SQL_UNSUPPORTED, "Send one call in each statement.",
                           "tenq cannot run %.*s inside an expression", TQ_EXCERPT(name.text));
    return tq_sql_fail(TQ_SQL_NO_COLUMN, "A queue's name goes in single quotes.",
                       "column %.*s does not exist", TQ_EXCERPT(name.text));
}

static tq_status parse_atom(tq_sql_parser *parser, tq_term_id *id) {
    tq_sql_lexer *lexer = &parser->lexer;
    tq_term term = {.kind = TQ_TERM_CONSTANT};
    if (lexer->kind == TQ_AT_NUMBER || lexer->kind == TQ_AT_STRING) {
        term.kind = lexer->kind == TQ_AT_NUMBER ? TQ_TERM_NUMBER : TQ_TERM_STRING;
        term.token = lexer->text;
    } else if (lexer->kind == TQ_AT_PARAMETER) {
        TQ_TRY(parse_parameter(parser, &term));
    } else if (tq_sql_is_at(lexer, "true") || tq_sql_is_at(lexer, "false")) {
        term.constant = tq_integer_value(term.type = TQ_SQL_BOOL, tq_sql_is_at(lexer, "true"));
    } else if (!tq_sql_is_at(lexer, "null")) {
        return refuse_name(lexer);
    }
    tq_sql_advance(lexer);
    return tq_add_term(parser->statement, term, id);
}

static tq_status parse_primary(tq_sql_parser *parser, tq_term_id *id) {
    tq_sql_lexer *lexer = &parser->lexer;
    if (tq_sql_accept(lexer, "array"))
        return parse_list(parser, id);
    bool is_cast = tq_sql_accept(lexer, "cast");
    if (!is_cast && !tq_sql_is_at(lexer, "("))
        return parse_atom(parser, id);
    TQ_TRY(tq_sql_expect(lexer, "("));
    TQ_TRY(go_deeper(parser));
    TQ_TRY(tq_sql_parse_expression(parser, id));
    if (is_cast) {
        TQ_TRY(tq_sql_expect(lexer, "as"));
        TQ_TRY(parse_cast_type(parser, id));
    }
    return tq_sql_expect(lexer, ")");
}

static tq_status parse_signed(tq_sql_parser *parser, tq_term_id *id) {
    tq_sql_lexer *lexer = &parser->lexer;
    bool negative = false;
    for (bool minus; (minus = tq_sql_accept(lexer, "-")) || tq_sql_accept(lexer, "+");)
        negative ^= minus;
    TQ_TRY(parse_primary(parser, id));
    /* The lowest integer has no positive twin, so a number keeps a sign that touches it. */
    tq_term *term = tq_term_at(parser->statement, *id);
    if (negative && term->kind == TQ_TERM_NUMBER && term->token.start[-1] == '-' &&
        *term->token.start != '-') {
        term->token = (tq_slice){term->token.start - 1, term->token.length + 1};
        negative = false;
    }
    while (tq_sql_accept(lexer, "::"))
        TQ_TRY(parse_cast_type(parser, id));
    return negative ? wrap(parser, TQ_TERM_NEGATION, TQ_SQL_UNKNOWN, id) : TQ_OK;
}

tq_status tq_sql_parse_expression(tq_sql_parser *parser, tq_term_id *id) {
    TQ_TRY(parse_signed(parser, id));
    while (tq_sql_accept(&parser->lexer, "||")) {
        tq_term_id right;
        TQ_TRY(parse_signed(parser, &right));
        tq_term_at(parser->statement, *id)->next = right;
        TQ_TRY(wrap(parser, TQ_TERM_CONCATENATION, TQ_SQL_TEXT, id));
    }
    return TQ_OK;
}
