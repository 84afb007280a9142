/* What a program is made of: assignments, calls, declarations and blocks. */
#include "graph/text/parser.h"

#include "core/suggest.h"

void tq_skip_separators(tq_parser *parser) {
    while (parser->lexer.token.kind == TQ_TOKEN_NEWLINE || tq_parser_sees(parser, ";"))
        tq_lexer_advance(&parser->lexer);
}

tq_status tq_expect_statement_end(tq_parser *parser) {
    tq_token_kind kind = parser->lexer.token.kind;
    if (kind == TQ_TOKEN_NEWLINE || kind == TQ_TOKEN_END || tq_parser_sees(parser, ";") ||
        tq_parser_sees(parser, "}"))
        return TQ_OK;
    return tq_parser_refuse(parser, "the end of the line");
}

/* The program, for a building call whose statement starts at `position`. */
static tq_program *program_at(tq_parser *parser, tq_position position) {
    tq_parser_at(parser, position);
    return parser->program;
}

/* ---- Assignments and calls ---- */

/* The operator of `+=` and its kin. */
static const tq_operator *update_operator(const tq_token *token) {
    if (token->length < 2 || token->start[token->length - 1] != '=')
        return NULL;
    const tq_operator *rule = tq_operator_spelt(token->start, token->length - 1, 2);
    return rule && rule->level > TQ_LEVEL_COMPARE ? rule : NULL;
}

static tq_status parse_right_side(tq_parser *parser, const char *const *outputs, size_t count) {
    tq_value value;
    TQ_TRY(tq_parser_expect(parser, "="));
    TQ_TRY(tq_parse_expression(parser, TQ_PARAM_TENSOR, &value));
    TQ_TRY(tq_expect_statement_end(parser));
    return tq_assign_value(parser, outputs, count, value);
}

static tq_status parse_assignment(tq_parser *parser) {
    tq_position position = parser->lexer.token.position;
    const char *outputs[TQ_MAX_OPERANDS];
    size_t count = 0;
    do {
        if (count == TQ_MAX_OPERANDS)
            return tq_fail(TQ_LIMIT, "an op sets at most %d variables", TQ_MAX_OPERANDS);
        TQ_TRY(tq_parser_name(parser, "a variable", &outputs[count++]));
    } while (tq_parser_accept(parser, ","));

    const tq_operator *update = update_operator(&parser->lexer.token);
    if (!update || count > 1)
        return parse_right_side(parser, outputs, count);
    tq_value value = {.position = position, .arg = TQ_NAME(outputs[0])};
    TQ_TRY(tq_parse_operation(parser, update, TQ_LEVEL_OR, &value));
    TQ_TRY(tq_expect_statement_end(parser));
    return tq_assign_value(parser, outputs, 1, value);
}

static tq_status parse_call(tq_parser *parser) {
    tq_value value;
    TQ_TRY(tq_parse_expression(parser, TQ_PARAM_TENSOR, &value));
    TQ_TRY(tq_expect_statement_end(parser));
    tq_parser_at(parser, value.position);
    if (value.form != TQ_FORM_CALL)
        return tq_fail(TQ_INVALID, "this value is not used; assign it, or print(...) it");
    const tq_op *op;
    TQ_TRY(tq_op_find(value.name, &op));
    const tq_arg *first = value.arg.as.list.items;
    bool updates = op->in_place && value.arg.as.list.count > 0 && first->kind == TQ_ARG_NAME &&
                   (!first->key || strcmp(first->key, op->params[0].name) == 0);
    return tq_assign_value(parser, updates ? &first->as.text : NULL, updates, value);
}

/* ---- Declarations ---- */

/* `[2, ?]`, after the bracket. */
static tq_status parse_dimensions(tq_parser *parser, tq_type *type) {
    for (type->rank = 0; !tq_parser_sees(parser, "]");) {
        tq_position position = parser->lexer.token.position;
        tq_arg dimension = TQ_INT(-1);
        bool known = !tq_parser_accept(parser, "?");
        if (known)
            TQ_TRY(tq_parse_argument(parser, TQ_PARAM_INT, &dimension));
        tq_parser_at(parser, position);
        if (type->rank == TQ_MAX_RANK)
            return tq_fail(TQ_LIMIT, "a shape has at most %d dimensions", TQ_MAX_RANK);
        if (dimension.kind != TQ_ARG_INT || (known && dimension.as.integer < 0))
            return tq_fail(TQ_INVALID,
                           "dimension %d is expected to be no less than 0, and whole; or write ?",
                           type->rank);
        type->shape[type->rank++] = dimension.as.integer;
        if (!tq_parser_accept(parser, ","))
            break;
    }
    return tq_parser_expect(parser, "]");
}

/* `NAME`, `NAME: float32` or `NAME: any[2, ?]`. */
static tq_status parse_declaration(tq_parser *parser, const char **name,
                                   tq_status (*declare)(tq_program *, const char *,
                                                        const tq_type *)) {
    tq_position position = parser->lexer.token.position;
    TQ_TRY(tq_parser_name(parser, "a variable", name));
    tq_type type = {.dtype = TQ_ANY_DTYPE, .rank = -1};
    bool typed = tq_parser_accept(parser, ":");
    if (typed && !tq_parser_accept(parser, "any")) {
        if (parser->lexer.token.kind != TQ_TOKEN_WORD)
            return tq_parser_refuse(parser, "a dtype");
        const char *dtype;
        TQ_TRY(tq_parser_text(parser, &dtype));
        TQ_TRY(tq_dtype_parse(dtype, &type.dtype));
    }
    if (typed && tq_parser_accept(parser, "["))
        TQ_TRY(parse_dimensions(parser, &type));
    tq_program *program = program_at(parser, position);
    if (program->open_blocks.count > 0)
        return tq_fail(TQ_INVALID, "declare '%s' outside any switch or loop", *name);
    return declare(program, *name, typed ? &type : NULL);
}

static tq_status parse_data(tq_parser *parser, tq_position position) {
    (void)position;
    TQ_TRY(parse_declaration(parser, &(const char *){0}, tq_program_data));
    return tq_expect_statement_end(parser);
}

static tq_status parse_var(tq_parser *parser, tq_position position) {
    const char *name;
    TQ_TRY(parse_declaration(parser, &name, tq_program_var));
    if (!tq_parser_sees(parser, "="))
        return tq_expect_statement_end(parser);
    TQ_TRY(tq_program_init(program_at(parser, position), name));
    TQ_TRY(parse_right_side(parser, &name, 1));
    return tq_program_end(program_at(parser, position));
}

/* ---- Blocks ---- */

/* The block of the statement at `position`, which has been opened. */
static tq_status parse_body(tq_parser *parser, tq_position position) {
    TQ_TRY(tq_parse_block(parser));
    return tq_program_end(program_at(parser, position));
}

static tq_status parse_condition(tq_parser *parser, tq_status (*test)(tq_program *, const char *)) {
    tq_position position = parser->lexer.token.position;
    tq_value value;
    const char *name;
    TQ_TRY(tq_parse_expression(parser, TQ_PARAM_TENSOR, &value));
    if (tq_parser_sees(parser, "="))
        return tq_parser_refuse(parser, "'{', or '==' to compare");
    TQ_TRY(tq_name_value(parser, value, &name));
    return test(program_at(parser, position), name);
}

static tq_status parse_init(tq_parser *parser, tq_position position) {
    const char *name;
    TQ_TRY(tq_parser_name(parser, "a variable", &name));
    TQ_TRY(tq_program_init(parser->program, name));
    return parse_body(parser, position);
}

static tq_status parse_switch(tq_parser *parser, tq_position position) {
    TQ_TRY(tq_program_switch(program_at(parser, position)));
    return parse_body(parser, position);
}

static tq_status parse_case(tq_parser *parser, tq_position position) {
    TQ_TRY(parse_condition(parser, tq_program_case));
    return parse_body(parser, position);
}

static tq_status parse_default(tq_parser *parser, tq_position position) {
    TQ_TRY(tq_program_default(program_at(parser, position)));
    return parse_body(parser, position);
}

static tq_status parse_while(tq_parser *parser, tq_position position) {
    TQ_TRY(tq_program_loop(program_at(parser, position)));
    TQ_TRY(parse_condition(parser, tq_program_while));
    return parse_body(parser, position);
}

/* `do { before each test } while CONDITION { after it }`; the second block may be left out. */
static tq_status parse_do(tq_parser *parser, tq_position position) {
    TQ_TRY(tq_program_loop(program_at(parser, position)));
    TQ_TRY(tq_parse_block(parser));
    tq_skip_separators(parser);
    TQ_TRY(tq_parser_expect(parser, "while"));
    TQ_TRY(parse_condition(parser, tq_program_while));
    if (parser->lexer.token.kind != TQ_TOKEN_NEWLINE && tq_expect_statement_end(parser) != TQ_OK)
        return parse_body(parser, position);
    tq_skip_separators(parser);
    return tq_parser_sees(parser, "{") ? parse_body(parser, position)
                                       : tq_program_end(program_at(parser, position));
}

/* ---- Statements ---- */

static const struct {
    const char *word;
    tq_status (*parse)(tq_parser *parser, tq_position position);
} keywords[] = {
    {"var", parse_var},       {"data", parse_data}, {"init", parse_init},
    {"switch", parse_switch}, {"case", parse_case}, {"default", parse_default},
    {"while", parse_while},   {"do", parse_do},
};

static tq_status refuse_keyword(tq_parser *parser) {
    const char *word;
    TQ_TRY(tq_parser_text(parser, &word));
    if (strcmp(word, "if") == 0 || strcmp(word, "else") == 0 || strcmp(word, "elif") == 0)
        return tq_fail(TQ_INVALID, "there is no '%s'; write switch { case CONDITION { ... } }",
                       word);
    if (strcmp(word, "program") == 0 || strcmp(word, "queue") == 0 || strcmp(word, "param") == 0)
        return tq_fail(TQ_INVALID, "'%s' goes outside any program; is a '}' missing above?", word);
    const tq_op *op;
    if (tq_op_find(word, &op) == TQ_OK)
        return tq_fail(TQ_INVALID, "arguments go in round brackets: %s(...)", word);
    tq_suggestion suggestion = {.typed = word};
    for (size_t i = 0; i < TQ_COUNT_OF(keywords); i++)
        tq_suggest(&suggestion, keywords[i].word);
    return tq_fail_unknown(TQ_INVALID, "keyword", &suggestion);
}

static tq_status parse_statement(tq_parser *parser) {
    tq_token first = parser->lexer.token, next = tq_parser_peek(parser);
    if (tq_parser_sees_name(parser) &&
        (tq_token_is(&next, "=") || tq_token_is(&next, ",") || update_operator(&next)))
        return parse_assignment(parser);

    bool takes_condition = tq_token_is(&first, "case") || tq_token_is(&first, "while");
    if (first.kind != TQ_TOKEN_WORD || (tq_token_is(&next, "(") && !takes_condition))
        return parse_call(parser);
    for (size_t i = 0; i < TQ_COUNT_OF(keywords); i++) {
        if (tq_parser_accept(parser, keywords[i].word))
            return keywords[i].parse(parser, first.position);
    }
    bool is_keyword_like =
        (next.kind >= TQ_TOKEN_WORD && next.kind <= TQ_TOKEN_STRING) || tq_token_is(&next, "{");
    return is_keyword_like ? refuse_keyword(parser) : parse_call(parser);
}

tq_status tq_parse_block(tq_parser *parser) {
    while (parser->lexer.token.kind == TQ_TOKEN_NEWLINE)
        tq_lexer_advance(&parser->lexer);
    tq_position opener = parser->lexer.token.position;
    TQ_TRY(tq_parser_expect(parser, "{"));
    size_t block_count = parser->blocks.count;
    for (tq_skip_separators(parser); !tq_parser_accept(parser, "}"); tq_skip_separators(parser)) {
        if (parser->lexer.token.kind == TQ_TOKEN_END) {
            tq_parser_at(parser, opener);
            return tq_fail(TQ_INVALID, "this '{' is never closed");
        }
        TQ_TRY(parse_statement(parser));
        tq_parser_forget(parser, block_count);
    }
    return TQ_OK;
}
