/* SQL text as tokens. */
#pragma once

#include "server/limits.h"
#include "server/sql/value.h"

typedef enum tq_sql_token {
    TQ_AT_END,
    TQ_AT_WORD,
    TQ_AT_QUOTED_NAME,
    TQ_AT_STRING,
    TQ_AT_NUMBER,
    TQ_AT_PARAMETER,
    TQ_AT_MARK,     /* punctuation, or any other byte */
    TQ_AT_UNCLOSED, /* a quote or a comment that never ends */
} tq_sql_token;

/* It stands at one token. A copy remembers a place. */
typedef struct tq_sql_lexer {
    tq_sql_token kind;
    tq_slice text; /* as written, quotes and all */
    const char *end;
} tq_sql_lexer;

/* A NUL follows `sql`. */
tq_sql_lexer tq_sql_lex(tq_slice sql);
void tq_sql_advance(tq_sql_lexer *lexer);

/* `text` is a mark, or a keyword in lower case. */
static inline bool tq_sql_is_at(const tq_sql_lexer *lexer, const char *text) {
    return tq_slice_is(lexer->text, text);
}

static inline bool tq_sql_accept(tq_sql_lexer *lexer, const char *text) {
    bool found = tq_sql_is_at(lexer, text);
    if (found)
        tq_sql_advance(lexer);
    return found;
}

static inline bool tq_sql_statement_has_ended(const tq_sql_lexer *lexer) {
    return lexer->kind == TQ_AT_END || tq_sql_is_at(lexer, ";");
}

tq_status tq_sql_expect(tq_sql_lexer *lexer, const char *text);
/* A syntax error at this token. */
tq_status tq_sql_unexpected(const tq_sql_lexer *lexer);

/* Reads an identifier, in lower case unless it is quoted. */
tq_status tq_sql_read_name(tq_sql_lexer *lexer, char name[TQ_NAME_SIZE]);
/* What a TQ_AT_STRING token stands for, as a value of `type`. */
tq_status tq_sql_decode_string(tq_slice token, tq_sql_type type, tq_value *value);

#define TQ_SQL_GRAMMAR_HINT                                                                     \
    "tenq serves calls such as SELECT enqueue('q', ARRAY[1,2]::float4[]), SELECT dequeue('q') " \
    "and SELECT * FROM queues."
