/* `$name`. What was given for it is only ever text or a literal: it cannot name or call anything.
 */
#include "graph/text/parser.h"

#include "core/suggest.h"
#include "kernels/args.h"

static tq_parameter *find(const tq_parser *parser, const char *name) {
    TQ_EACH (parameter, parser->parameters) {
        if (strcmp(parameter->name, name) == 0)
            return parameter;
    }
    return NULL;
}

static tq_status find_or_add(tq_parser *parser, const char *name, size_t length,
                             tq_parameter **parameter) {
    if (length > TQ_MAX_NAME)
        return tq_fail(TQ_LIMIT, "a name has at most %d bytes", TQ_MAX_NAME);
    tq_parameter added = {0};
    memcpy(added.name, name, length);
    *parameter = find(parser, added.name);
    if (*parameter)
        return TQ_OK;
    if (parser->parameters.count == TQ_MAX_PARAMETERS)
        return tq_fail(TQ_LIMIT, "there may be at most %d parameters", TQ_MAX_PARAMETERS);
    TQ_TRY(TQ_PUSH(parser->parameters, added));
    *parameter = &parser->parameters.items[parser->parameters.count - 1];
    return TQ_OK;
}

tq_status tq_give_parameters(tq_parser *parser, const char *const *params) {
    for (; params && *params; params++) {
        const char *equals = strchr(*params, '=');
        if (!equals || equals == *params)
            return tq_fail(TQ_INVALID, "the parameter '%s' must be written name=value", *params);
        tq_parameter *parameter;
        TQ_TRY(find_or_add(parser, *params, (size_t)(equals - *params), &parameter));
        if (parameter->given)
            return tq_fail(TQ_INVALID, "the parameter '%s' is given twice", parameter->name);
        parameter->given = equals + 1;
    }
    return TQ_OK;
}

tq_status tq_parse_parameter(tq_parser *parser) {
    if (parser->lexer.token.kind != TQ_TOKEN_WORD)
        return tq_parser_refuse(parser, "the parameter's name, with no $");
    const char *name;
    TQ_TRY(tq_parser_text(parser, &name));
    const tq_parameter *earlier = find(parser, name);
    if (earlier && (earlier->declared || earlier->used))
        return tq_fail(TQ_INVALID, "the parameter '%s' is already %s above", name,
                       earlier->declared ? "declared" : "used");
    tq_arg fallback;
    TQ_TRY(tq_parser_expect(parser, "="));
    TQ_TRY(tq_parse_argument(parser, TQ_PARAM_TENSOR, &fallback));

    tq_parameter *parameter;
    TQ_TRY(find_or_add(parser, name, strlen(name), &parameter));
    parameter->declared = true;
    parameter->fallback = fallback;
    return TQ_OK;
}

/* Whether it is only numbers, constant words, strings and lists: `2024-01-02` is no subtraction. */
static bool is_literal(const char *text) {
    bool after_number = false, is_complex = strchr(text, 'j');
    for (tq_lexer lexer = tq_lexer_start(text); lexer.token.kind; tq_lexer_advance(&lexer)) {
        const tq_token *token = &lexer.token;
        const char *symbols = after_number && !is_complex ? "]," : "[],+-";
        char word[8] = "";
        if (token->kind == TQ_TOKEN_WORD && token->length < sizeof word)
            tq_token_text(token, word);
        after_number = token->kind == TQ_TOKEN_NUMBER || tq_word_value(word, &(tq_arg){0});
        if (!after_number && token->kind != TQ_TOKEN_STRING &&
            !(token->length == 1 && strchr(symbols, *token->start)))
            return false;
    }
    return !strchr(text, '#');
}

static tq_status read_literal(tq_parser *parser, const tq_parameter *parameter, tq_param_kind kind,
                              tq_arg *arg) {
    tq_parser outer = *parser;
    tq_position use = parser->pipeline->position;
    parser->lexer = tq_lexer_start(parameter->given);
    parser->program = NULL;
    tq_status status =
        is_literal(parameter->given) ? tq_parse_argument(parser, kind, arg) : TQ_INVALID;
    bool whole = parser->lexer.token.kind == TQ_TOKEN_END;
    parser->lexer = outer.lexer;
    parser->program = outer.program;
    tq_parser_at(parser, use);
    if (status == TQ_NO_MEMORY || (status == TQ_OK && whole))
        return status;
    return tq_fail(TQ_INVALID, "%s=%.200s was given, but $%s must be %s here", parameter->name,
                   parameter->given, parameter->name,
                   kind == TQ_PARAM_BOOL    ? "true or false"
                   : kind == TQ_PARAM_TEXTS ? "a list of quoted text"
                                            : "a number such as 0.5, or a list such as [2,3]");
}

static tq_status refuse_missing(const tq_parser *parser, const char *name) {
    tq_suggestion suggestion = {.typed = name};
    TQ_EACH (parameter, parser->parameters) {
        if (parameter->declared || (parameter->given && !parameter->used))
            tq_suggest(&suggestion, parameter->name);
    }
    if (suggestion.best)
        return tq_fail(TQ_NOT_FOUND,
                       "$%s has no value, but '%s' has; is one misspelt? If not, give %s=VALUE",
                       name, suggestion.best, name);
    return tq_fail(TQ_NOT_FOUND,
                   "$%s has no value; give %s=VALUE, or a default above: param %s = VALUE", name,
                   name, name);
}

static tq_status read_value(tq_parser *parser, const char *name, tq_param_kind kind, tq_arg *arg) {
    tq_parameter *parameter;
    TQ_TRY(find_or_add(parser, name, strlen(name), &parameter));
    parameter->used = true;
    const char *given = parameter->given;
    if (!given && parameter->declared) {
        *arg = parameter->fallback;
        return TQ_OK;
    }
    bool is_text = kind == TQ_PARAM_TEXT || kind == TQ_PARAM_QUEUE || kind == TQ_PARAM_DTYPE ||
                   (kind == TQ_PARAM_TEXTS && !(given && *given == '[')) ||
                   parameter->fallback.kind == TQ_ARG_TEXT;
    if (!given && !(parser->only_checking && kind == TQ_PARAM_TEXT))
        return refuse_missing(parser, name);
    if (!is_text)
        return read_literal(parser, parameter, kind, arg);
    *arg = (tq_arg)TQ_TEXT(given ? given : name);
    return TQ_OK;
}

/* Defaults may be made of one another, so a short file could otherwise stand for a vast one. */
tq_status tq_read_parameter(tq_parser *parser, const char *name, tq_param_kind kind, tq_arg *arg) {
    TQ_TRY(read_value(parser, name, kind, arg));
    TQ_TRY(tq_args_measure(arg, 1, &parser->substituted_bytes));
    if (parser->substituted_bytes > TQ_MAX_SOURCE_BYTES)
        return tq_fail(TQ_LIMIT, "all uses of parameters may add up to at most %d MiB",
                       TQ_MAX_SOURCE_BYTES >> 20);
    return TQ_OK;
}

tq_status tq_check_parameters_used(const tq_parser *parser) {
    TQ_EACH (parameter, parser->parameters) {
        if (parameter->used || parameter->declared)
            continue;
        tq_suggestion suggestion = {.typed = parameter->name};
        TQ_EACH (known, parser->parameters) {
            if (known->used || known->declared)
                tq_suggest(&suggestion, known->name);
        }
        if (suggestion.best)
            return tq_fail_unknown(TQ_NOT_FOUND, "parameter", &suggestion);
        return tq_fail(
            TQ_NOT_FOUND,
            "unknown parameter '%s': leave it out, or use $%s in the file, outside any quotes",
            parameter->name, parameter->name);
    }
    return TQ_OK;
}
