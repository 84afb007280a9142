/* Text into tokens. Advancing never fails: a mistake is a token that the parser never expects. */
#pragma once

#include "graph/text/source.h"

#include <string.h>

typedef enum tq_token_kind {
    TQ_TOKEN_END,
    TQ_TOKEN_NEWLINE, /* outside round and square brackets */
    TQ_TOKEN_WORD,
    TQ_TOKEN_QUOTED_NAME,
    TQ_TOKEN_PARAMETER,
    TQ_TOKEN_NUMBER,
    TQ_TOKEN_STRING,
    TQ_TOKEN_SYMBOL,
    TQ_TOKEN_OPEN_QUOTE, /* with no partner on its line */
    TQ_TOKEN_STRAY,      /* a character that the language has no use for */
} tq_token_kind;

typedef struct tq_token {
    tq_token_kind kind;
    const char *start;
    size_t length;
    tq_position position;
} tq_token;

/* A copy of a lexer looks ahead. */
typedef struct tq_lexer {
    tq_token token;
    const char *rest;
    tq_position position; /* of `rest` */
    size_t open_brackets;
} tq_lexer;

/* A lexer at the first token of `text`. */
tq_lexer tq_lexer_start(const char *text);
void tq_lexer_advance(tq_lexer *lexer);

/* Whether the token is this word or symbol. */
static inline bool tq_token_is(const tq_token *token, const char *spelling) {
    return token->length == strlen(spelling) && memcmp(token->start, spelling, token->length) == 0;
}

tq_status tq_token_number(const tq_token *token, tq_arg *number);
/* What a word, a parameter, a string or a quoted name spells. `text` has length + 1 bytes. */
tq_status tq_token_text(const tq_token *token, char *text);

/* Fails with "expected EXPECTED, found ...", or with what is wrong with the token itself. */
tq_status tq_token_refuse(const tq_token *token, const char *expected);
