/* Expressions, by precedence climbing. Ops are appended left to right, as Python would run them. */
#include "graph/text/constant.h"
#include "graph/text/fold.h"
#include "graph/text/parser.h"

#include "core/suggest.h"

#include <stdio.h>

/* ---- From values to arguments and statements ---- */

static tq_status new_temporary(tq_parser *parser, const char **name) {
    char number[24];
    size_t marks = parser->temporary_marks;
    size_t digits = (size_t)snprintf(number, sizeof number, "%zu", ++parser->temporaries);
    void *block;
    TQ_TRY(tq_parser_allocate(parser, marks + digits + 1, &block));
    memcpy((char *)memset(block, '%', marks) + marks, number, digits + 1);
    *name = block;
    return TQ_OK;
}

/* Checks a name here, so that the caret is under it and not under its op. */
static tq_status check_name(const tq_parser *parser, const char *name, tq_param_kind kind) {
    if (kind == TQ_PARAM_QUEUE)
        return TQ_OK;
    if (kind == TQ_PARAM_DTYPE)
        return tq_dtype_parse(name, &(tq_dtype){0});
    if (kind == TQ_PARAM_TEXT || kind == TQ_PARAM_TEXTS)
        return tq_fail(TQ_TYPE, "text is needed here: write \"%s\", or $%s for a parameter", name,
                       name);
    bool takes_variable = parser->program && tq_takes_variables(kind);
    tq_status status =
        takes_variable
            ? tq_program_find(parser->program, name, &(uint32_t){0})
            : tq_fail(TQ_NOT_FOUND, "a constant is needed here, not the name '%s'", name);
    if (status != TQ_NOT_FOUND)
        return status;
    TQ_EACH (parameter, parser->parameters) {
        if (strcmp(parameter->name, name) == 0)
            return tq_fail(status, "'%s' is a parameter; write $%s", name, name);
    }
    tq_suggestion suggestion = {.typed = name};
    tq_suggest(&suggestion, "true");
    tq_suggest(&suggestion, "false");
    return suggestion.best && suggestion.distance <= 1
               ? tq_fail_unknown(status, "name", &suggestion)
               : status;
}

static tq_status to_argument(tq_parser *parser, tq_value value, tq_param_kind kind, tq_arg *arg) {
    tq_parser_at(parser, value.position);
    if (value.form == TQ_FORM_PARAMETER)
        return tq_read_parameter(parser, value.name, kind, arg);
    if (value.form == TQ_FORM_CALL) {
        *arg = (tq_arg){.kind = TQ_ARG_NAME};
        return tq_name_value(parser, value, &arg->as.text);
    }
    *arg = value.arg;
    return arg->kind == TQ_ARG_NAME ? check_name(parser, arg->as.text, kind) : TQ_OK;
}

tq_status tq_assign_value(tq_parser *parser, const char *const *outputs, size_t count,
                          tq_value value) {
    tq_arg source;
    if (value.form != TQ_FORM_CALL) {
        TQ_TRY(to_argument(parser, value, TQ_PARAM_TENSOR, &source));
        value.name = "assign";
        value.arg = (tq_arg){.kind = TQ_ARG_LIST, .as.list = {&source, 1}};
    }
    tq_parser_at(parser, value.position);
    if (!parser->program)
        return tq_fail(TQ_INVALID, "only constants can be used outside a program");
    return tq_parser_blame_argument(parser, tq_program_op(parser->program, outputs, count,
                                                          value.name, value.arg.as.list.items,
                                                          value.arg.as.list.count));
}

tq_status tq_name_value(tq_parser *parser, tq_value value, const char **name) {
    if (value.form == TQ_FORM_ARGUMENT && value.arg.kind == TQ_ARG_NAME) {
        *name = value.arg.as.text;
        return to_argument(parser, value, TQ_PARAM_TENSOR, &(tq_arg){0});
    }
    TQ_TRY(new_temporary(parser, name));
    return tq_assign_value(parser, name, 1, value);
}

static tq_status keep_list(tq_parser *parser, const tq_arg *items, size_t count, tq_arg *list) {
    void *block;
    TQ_TRY(tq_parser_allocate(parser, count * sizeof *items, &block));
    if (count > 0)
        memcpy(block, items, count * sizeof *items);
    *list = (tq_arg){.kind = TQ_ARG_LIST, .as.list = {block, count}};
    return TQ_OK;
}

/* ---- Brackets ---- */

tq_status tq_parse_argument(tq_parser *parser, tq_param_kind kind, tq_arg *arg) {
    tq_value value;
    TQ_TRY(tq_parse_expression(parser, kind, &value));
    if (tq_parser_sees(parser, "."))
        return tq_parser_refuse(parser, "the end of the value");
    return to_argument(parser, value, kind, arg);
}

static tq_status close_bracket(tq_parser *parser, const tq_token *opener) {
    const char *closer = *opener->start == '(' ? ")" : "]";
    if (tq_parser_accept(parser, closer))
        return TQ_OK;
    char expected[64];
    snprintf(expected, sizeof expected, "'%s' to close the '%c' at %u:%u", closer, *opener->start,
             opener->position.line, opener->position.column);
    tq_status status = tq_parser_refuse(parser, expected);
    /* A bracket left open is noticed on some later line, which is not the one to fix. */
    if (parser->lexer.token.position.line > opener->position.line &&
        parser->lexer.token.kind < TQ_TOKEN_OPEN_QUOTE)
        tq_parser_at(parser, opener->position);
    return status;
}

/* Makes a list of the open items from `first` on. */
static tq_status close_list(tq_parser *parser, const tq_token *opener, size_t first, tq_arg *list) {
    TQ_TRY(close_bracket(parser, opener));
    size_t count = parser->open_items.count - first;
    parser->open_items.count = first;
    return keep_list(parser, count ? parser->open_items.items + first : NULL, count, list);
}

/* The arguments of `op`, or if it is NULL the items of a list of `kind`. */
static tq_status parse_items(tq_parser *parser, const tq_op *op, tq_param_kind kind, tq_arg *list) {
    tq_token opener = parser->lexer.token;
    TQ_TRY(tq_parser_expect(parser, op ? "(" : "["));
    size_t first = parser->open_items.count, count = 0;
    while (!tq_parser_sees(parser, op ? ")" : "]")) {
        const char *key = NULL;
        if (op && parser->lexer.token.kind == TQ_TOKEN_WORD) {
            tq_token next = tq_parser_peek(parser);
            if (tq_token_is(&next, "=")) {
                TQ_TRY(tq_parser_text(parser, &key));
                tq_lexer_advance(&parser->lexer);
            }
        }
        tq_arg item;
        TQ_TRY(tq_parse_argument(parser, op ? tq_kind_taken(op, key, count) : kind, &item));
        item.key = key;
        TQ_TRY(TQ_PUSH(parser->open_items, item));
        count++;
        if (!tq_parser_accept(parser, ","))
            break;
    }
    return close_list(parser, &opener, first, list);
}

tq_status tq_parse_arguments(tq_parser *parser, const tq_op *op, tq_arg *list) {
    return parse_items(parser, op, TQ_PARAM_TENSOR, list);
}

/* An integer, `none`, `...`, or `start:stop:step` as a list of three. */
static tq_status parse_index_entry(tq_parser *parser, tq_arg *entry) {
    if (tq_parser_accept(parser, "...")) {
        *entry = (tq_arg)TQ_TEXT("...");
        return TQ_OK;
    }
    tq_arg parts[3] = {0};
    size_t count = 0;
    do {
        tq_position position = parser->lexer.token.position;
        bool ends = count > 0 && (tq_parser_sees(parser, ",") || tq_parser_sees(parser, "]"));
        if (!ends && !tq_parser_sees(parser, ":"))
            TQ_TRY(tq_parse_argument(parser, TQ_PARAM_INDEX, &parts[count]));
        tq_parser_at(parser, position);
        if (parts[count].kind == TQ_ARG_LIST)
            return tq_fail(TQ_TYPE, "an index is an integer or a slice; use gather for a list");
    } while (++count < TQ_COUNT_OF(parts) && tq_parser_accept(parser, ":"));
    *entry = parts[0];
    return count == 1 ? TQ_OK : keep_list(parser, parts, TQ_COUNT_OF(parts), entry);
}

/* `[i, a:b]` after `value`, which becomes a call of getitem. */
static tq_status parse_subscript(tq_parser *parser, tq_value *value) {
    tq_arg operands[2];
    TQ_TRY(to_argument(parser, *value, TQ_PARAM_TENSOR, &operands[0]));
    tq_token opener = parser->lexer.token;
    tq_lexer_advance(&parser->lexer);
    size_t first = parser->open_items.count;
    do {
        tq_arg entry;
        TQ_TRY(parse_index_entry(parser, &entry));
        TQ_TRY(TQ_PUSH(parser->open_items, entry));
    } while (tq_parser_accept(parser, ",") && !tq_parser_sees(parser, "]"));
    TQ_TRY(close_list(parser, &opener, first, &operands[1]));
    tq_parser_at(parser, opener.position);
    if (tq_parser_sees(parser, "="))
        return tq_fail(TQ_INVALID, "a part of a tensor cannot be set; use where or concat");
    *value = (tq_value){.form = TQ_FORM_CALL, .position = opener.position, .name = "getitem"};
    return keep_list(parser, operands, TQ_COUNT_OF(operands), &value->arg);
}

/* ---- Atoms ---- */

/* `float32([1, 2])`, after the dtype. */
static tq_status parse_constant(tq_parser *parser, tq_value *value) {
    static const tq_op signature = {.params = {{"numbers", TQ_PARAM_TENSOR, false}}};
    tq_arg list;
    TQ_TRY(tq_parse_arguments(parser, &signature, &list));
    tq_parser_at(parser, value->position);
    const tq_arg *args = list.as.list.items;
    bool shaped = list.as.list.count == 2 && args[1].key && strcmp(args[1].key, "shape") == 0;
    if (list.as.list.count != 1U + shaped || args[0].key)
        return tq_fail(TQ_INVALID, "a constant takes one number or one list, as in int8([1, 2])");

    tq_tensor *tensor;
    TQ_TRY(TQ_RESERVE(parser->tensors, 1));
    TQ_TRY(tq_constant_new(value->arg.as.integer, args, shaped ? &args[1] : NULL, &tensor));
    parser->tensors.items[parser->tensors.count++] = tensor;
    value->arg = (tq_arg)TQ_TENSOR(tensor);
    return TQ_OK;
}

/* `complex(re, im)`, after the word. Unlike `re + imj` it keeps infinities and signed zeros. */
static tq_status parse_complex(tq_parser *parser, tq_value *value) {
    static const tq_op signature = {.name = "complex"};
    tq_arg list;
    TQ_TRY(tq_parse_arguments(parser, &signature, &list));
    tq_parser_at(parser, value->position);
    value->arg = (tq_arg){.kind = TQ_ARG_COMPLEX};
    for (size_t i = 0; i < 2; i++) {
        const tq_arg *part = list.as.list.count == 2 ? &list.as.list.items[i] : NULL;
        if (!part || part->key || !tq_is_number(part) || part->kind == TQ_ARG_COMPLEX)
            return tq_fail(TQ_TYPE, "complex takes two real numbers");
        value->arg.as.parts[i] = tq_number_real(part);
    }
    return TQ_OK;
}

static tq_status parse_named(tq_parser *parser, tq_value *value) {
    bool bare = parser->lexer.token.kind == TQ_TOKEN_WORD;
    tq_token token = parser->lexer.token;
    const char *name;
    TQ_TRY(tq_parser_text(parser, &name));
    bool called = tq_parser_sees(parser, "(");
    if (bare && tq_word_value(name, &value->arg))
        return called && value->arg.kind == TQ_ARG_DTYPE ? parse_constant(parser, value) : TQ_OK;
    if (bare && strcmp(name, "complex") == 0)
        return parse_complex(parser, value);
    if (bare && !tq_is_plain_name(name))
        return tq_token_refuse(&token, "a value");
    if (!called) {
        value->arg = (tq_arg)TQ_NAME(name);
        return TQ_OK;
    }
    const tq_op *op;
    TQ_TRY(tq_op_find(name, &op));
    value->form = TQ_FORM_CALL;
    value->name = name;
    return tq_parse_arguments(parser, op, &value->arg);
}

static tq_status parse_atom(tq_parser *parser, tq_param_kind kind, tq_value *value) {
    tq_token token = parser->lexer.token;
    *value = (tq_value){.position = token.position};
    tq_parser_at(parser, token.position);
    switch (token.kind) {
    case TQ_TOKEN_NUMBER:
        tq_lexer_advance(&parser->lexer);
        return tq_token_number(&token, &value->arg);
    case TQ_TOKEN_STRING:
        value->arg.kind = TQ_ARG_TEXT;
        return tq_parser_text(parser, &value->arg.as.text);
    case TQ_TOKEN_PARAMETER:
        value->form = TQ_FORM_PARAMETER;
        return tq_parser_text(parser, &value->name);
    case TQ_TOKEN_WORD:
    case TQ_TOKEN_QUOTED_NAME:
        return parse_named(parser, value);
    default:
        break;
    }
    if (tq_parser_sees(parser, "["))
        return parse_items(parser, NULL, kind, &value->arg);
    if (!tq_parser_accept(parser, "("))
        return tq_parser_refuse(parser, "a value");
    TQ_TRY(tq_parse_expression(parser, kind, value));
    if (tq_parser_sees(parser, ","))
        return tq_parser_refuse(parser, "')' (a list or a shape goes in square brackets)");
    return close_bracket(parser, &token);
}

/* ---- Operators ---- */

static tq_status parse_level(tq_parser *parser, tq_level least, tq_param_kind kind,
                             tq_value *value);

static const tq_operator *operator_here(const tq_parser *parser, size_t operands) {
    return tq_operator_spelt(parser->lexer.token.start, parser->lexer.token.length, operands);
}

/* A prefix operator has no left operand, and only writes to `left`. */
tq_status tq_parse_operation(tq_parser *parser, const tq_operator *rule, tq_level least,
                             tq_value *left) {
    tq_position position = parser->lexer.token.position;
    tq_arg operands[2];
    if (rule->operands == 2)
        TQ_TRY(to_argument(parser, *left, TQ_PARAM_TENSOR, &operands[0]));
    tq_lexer_advance(&parser->lexer);
    tq_value right;
    TQ_TRY(parse_level(parser, least, TQ_PARAM_TENSOR, &right));
    TQ_TRY(to_argument(parser, right, TQ_PARAM_TENSOR, &operands[rule->operands - 1]));

    bool folded;
    tq_parser_at(parser, position);
    TQ_TRY(tq_fold(rule, operands, &folded));
    *left = (tq_value){folded ? TQ_FORM_ARGUMENT : TQ_FORM_CALL, position, operands[0], rule->op};
    return folded ? TQ_OK : keep_list(parser, operands, rule->operands, &left->arg);
}

static tq_status parse_operands(tq_parser *parser, tq_level least, tq_param_kind kind,
                                tq_value *value) {
    tq_parser_accept(parser, "+");
    const tq_operator *rule = operator_here(parser, 1);
    if (rule && rule->level >= least)
        TQ_TRY(tq_parse_operation(parser, rule, rule->level, value));
    else
        TQ_TRY(parse_atom(parser, kind, value));
    while (tq_parser_sees(parser, "["))
        TQ_TRY(parse_subscript(parser, value));

    while ((rule = operator_here(parser, 2)) && rule->level >= least) {
        tq_level right = rule->level == TQ_LEVEL_POWER ? TQ_LEVEL_SIGN : rule->level + 1;
        TQ_TRY(tq_parse_operation(parser, rule, right, value));
        const tq_operator *next = operator_here(parser, 2);
        if (rule->level == TQ_LEVEL_COMPARE && next && next->level == TQ_LEVEL_COMPARE) {
            tq_parser_at(parser, parser->lexer.token.position);
            return tq_fail(TQ_INVALID, "comparisons do not chain; write a %s b and b %s c",
                           rule->symbol, next->symbol);
        }
    }
    return TQ_OK;
}

/* Reads an expression whose operators bind at least as tightly as `least`. */
static tq_status parse_level(tq_parser *parser, tq_level least, tq_param_kind kind,
                             tq_value *value) {
    if (parser->depth > TQ_MAX_NESTING) {
        tq_parser_at(parser, parser->lexer.token.position);
        return tq_fail(TQ_LIMIT, "expressions nest at most %d deep", TQ_MAX_NESTING);
    }
    parser->depth++;
    tq_status status = parse_operands(parser, least, kind, value);
    parser->depth--;
    return status;
}

tq_status tq_parse_expression(tq_parser *parser, tq_param_kind kind, tq_value *value) {
    return parse_level(parser, TQ_LEVEL_OR, kind, value);
}
