#include "graph/text/parser.h"

#include <stdio.h>
#include <stdlib.h>

tq_token tq_parser_peek(const tq_parser *parser) {
    tq_lexer ahead = parser->lexer;
    tq_lexer_advance(&ahead);
    return ahead.token;
}

bool tq_parser_accept(tq_parser *parser, const char *spelling) {
    if (!tq_parser_sees(parser, spelling))
        return false;
    tq_lexer_advance(&parser->lexer);
    return true;
}

tq_status tq_parser_expect(tq_parser *parser, const char *symbol) {
    if (tq_parser_accept(parser, symbol))
        return TQ_OK;
    char quoted[16];
    snprintf(quoted, sizeof quoted, "'%s'", symbol);
    return tq_parser_refuse(parser, quoted);
}

tq_status tq_parser_refuse(tq_parser *parser, const char *expected) {
    tq_parser_at(parser, parser->lexer.token.position);
    return tq_token_refuse(&parser->lexer.token, expected);
}

tq_status tq_parser_text(tq_parser *parser, const char **text) {
    void *block;
    tq_parser_at(parser, parser->lexer.token.position);
    TQ_TRY(tq_parser_allocate(parser, parser->lexer.token.length + 1, &block));
    TQ_TRY(tq_token_text(&parser->lexer.token, block));
    tq_lexer_advance(&parser->lexer);
    *text = block;
    return TQ_OK;
}

tq_status tq_parser_name(tq_parser *parser, const char *expected, const char **name) {
    if (!tq_parser_sees_name(parser))
        return tq_parser_refuse(parser, expected);
    bool quoted = parser->lexer.token.kind == TQ_TOKEN_QUOTED_NAME;
    TQ_TRY(tq_parser_text(parser, name));
    if (!quoted && !tq_is_plain_name(*name))
        return tq_fail(TQ_INVALID, "'%s' is a reserved word; choose another name, or write `%s`",
                       *name, *name);
    return TQ_OK;
}

static bool is_before(tq_position a, tq_position b) {
    return a.line < b.line || (a.line == b.line && a.column < b.column);
}

tq_status tq_parser_blame_argument(tq_parser *parser, tq_status status) {
    if (status == TQ_OK)
        return status;
    char word[TQ_MAX_NAME + 1] = "";
    const char *quote = strchr(tq_last_error(), '\'');
    bool named = quote ? sscanf(quote, "'%255[^']", word) == 1
                       : sscanf(tq_last_error(), "%255[a-z_]%1[ ]", word, (char[2]){0}) == 2;
    if (!named)
        return status;

    tq_lexer lexer = tq_lexer_start(parser->text);
    while (lexer.token.kind != TQ_TOKEN_END &&
           !is_before(parser->pipeline->position, lexer.token.position))
        tq_lexer_advance(&lexer);
    if (!tq_token_is(&lexer.token, "("))
        return status;
    size_t inside = lexer.open_brackets;
    while (lexer.token.kind != TQ_TOKEN_END && lexer.open_brackets >= inside) {
        if (lexer.open_brackets == inside && tq_token_is(&lexer.token, word)) {
            tq_parser_at(parser, lexer.token.position);
            break;
        }
        tq_lexer_advance(&lexer);
    }
    return status;
}

tq_status tq_parser_allocate(tq_parser *parser, size_t bytes, void **block) {
    TQ_TRY(TQ_RESERVE(parser->blocks, 1));
    *block = malloc(TQ_MAX(bytes, 1));
    if (!*block)
        return tq_no_memory();
    parser->blocks.items[parser->blocks.count++] = *block;
    return TQ_OK;
}

void tq_parser_forget(tq_parser *parser, size_t block_count) {
    while (parser->blocks.count > block_count)
        free(parser->blocks.items[--parser->blocks.count]);
}
