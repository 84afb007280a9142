#include "server/sql/lexer.h"

#include <stdlib.h>

static bool starts_word(char letter) {
    return ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z') || letter == '_' || letter & 0x80;
}

static const char *skip_digits(const char *at) {
    while (tq_is_decimal(*at))
        at++;
    return at;
}

/* Each of these returns the end of what starts at `at`, or NULL if it is not closed. */

static const char *skip_comment(const char *at) {
    for (size_t depth = 0; *at; at++) {
        if (at[0] == '/' && at[1] == '*')
            depth++, at++;
        else if (at[0] == '*' && at[1] == '/' && (at++, --depth == 0))
            return at + 1;
    }
    return NULL;
}

static const char *skip_quoted(const char *at, bool backslashes) {
    const char stops[] = {*at, backslashes ? '\\' : 0, 0};
    for (at++; *(at += strcspn(at, stops)); at += 2) {
        if (*at != '\\' && at[1] != *at)
            return at + 1;
        if (!at[1])
            break;
    }
    return NULL;
}

static const char *skip_number(const char *at) {
    at = skip_digits(at);
    if (*at == '.')
        at = skip_digits(at + 1);
    if ((*at | 0x20) != 'e')
        return at;
    const char *exponent = at + 1 + (at[1] == '-' || at[1] == '+');
    return tq_is_decimal(*exponent) ? skip_digits(exponent) : at;
}

static const char *skip_token(const char *at, tq_sql_token *kind) {
    bool escaped = (*at | 0x20) == 'e' && at[1] == '\'';
    if (tq_is_decimal(*at) || (*at == '.' && tq_is_decimal(at[1]))) {
        *kind = TQ_AT_NUMBER;
        return skip_number(at);
    }
    if (escaped || *at == '\'' || *at == '"') {
        *kind = *at == '"' ? TQ_AT_QUOTED_NAME : TQ_AT_STRING;
        return skip_quoted(at + escaped, escaped);
    }
    if (starts_word(*at)) {
        *kind = TQ_AT_WORD;
        while (starts_word(*at) || tq_is_decimal(*at) || *at == '$')
            at++;
        return at;
    }
    if (*at == '$' && tq_is_decimal(at[1])) {
        *kind = TQ_AT_PARAMETER;
        return skip_digits(at + 1);
    }
    *kind = *at ? TQ_AT_MARK : TQ_AT_END;
    if (*at == '/' && at[1] == '*')
        return NULL;
    return at + (*at != 0) + ((*at == ':' || *at == '|') && at[1] == *at);
}

void tq_sql_advance(tq_sql_lexer *lexer) {
    const char *at = lexer->text.start + lexer->text.length, *after;
    for (;;) {
        if (tq_is_space(*at))
            at++;
        else if (at[0] == '-' && at[1] == '-')
            at += strcspn(at, "\r\n");
        else if (at[0] == '/' && at[1] == '*' && (after = skip_comment(at)))
            at = after;
        else
            break;
    }
    if (!(after = skip_token(at, &lexer->kind))) {
        lexer->kind = TQ_AT_UNCLOSED;
        after = lexer->end;
    }
    lexer->text = (tq_slice){at, (size_t)(after - at)};
}

tq_sql_lexer tq_sql_lex(tq_slice sql) {
    /* A script that an editor saved with a byte order mark. */
    size_t mark = strncmp(sql.start, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    tq_sql_lexer lexer = {.text = {sql.start, mark}, .end = sql.start + sql.length};
    tq_sql_advance(&lexer);
    return lexer;
}

tq_status tq_sql_unexpected(const tq_sql_lexer *lexer) {
    if (lexer->kind == TQ_AT_END)
        return tq_sql_fail(TQ_SQL_SYNTAX, TQ_SQL_GRAMMAR_HINT, "syntax error at end of input");
    return tq_sql_fail(TQ_SQL_SYNTAX, TQ_SQL_GRAMMAR_HINT, "%s at or near \"%.*s\"",
                       lexer->kind == TQ_AT_UNCLOSED ? "unclosed quote or comment" : "syntax error",
                       TQ_EXCERPT(lexer->text));
}

tq_status tq_sql_expect(tq_sql_lexer *lexer, const char *text) {
    return tq_sql_accept(lexer, text) ? TQ_OK : tq_sql_unexpected(lexer);
}

tq_status tq_sql_read_name(tq_sql_lexer *lexer, char name[TQ_NAME_SIZE]) {
    bool quoted = lexer->kind == TQ_AT_QUOTED_NAME;
    if (!quoted && lexer->kind != TQ_AT_WORD)
        return tq_sql_unexpected(lexer);
    const char *at = lexer->text.start + quoted, *end = at + lexer->text.length - 2 * quoted;
    size_t length = 0;
    for (; at < end && length < TQ_NAME_SIZE - 1; at += 1 + (*at == '"'))
        name[length++] = (char)(!quoted && *at >= 'A' && *at <= 'Z' ? *at | 0x20 : *at);
    name[length] = 0;
    tq_sql_advance(lexer);
    return TQ_OK;
}

/* Drivers write E'' only to double a backslash, so the escapes for codes are refused. */
static tq_status unquote(tq_slice inside, bool backslashes, char *out, size_t *length) {
    static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
    for (const char *at = inside.start; at < inside.start + inside.length; at++) {
        bool escape = backslashes && *at == '\\';
        at += escape || *at == '\'';
        if (escape && strchr("01234567xuU", *at))
            return tq_sql_fail(TQ_SQL_UNSUPPORTED, "Write a bytea as '\\x0102', with no E.",
                               "tenq does not read the escape \\%c", *at);
        const char *letter = escape ? strchr(letters, *at) : NULL;
        out[(*length)++] = *(letter ? controls + (letter - letters) : at);
    }
    return TQ_OK;
}

tq_status tq_sql_decode_string(tq_slice token, tq_sql_type type, tq_value *value) {
    bool backslashes = *token.start != '\'';
    tq_slice inside = {token.start + 1 + backslashes, token.length - 2 - backslashes};
    if (!backslashes && !memchr(inside.start, '\'', inside.length))
        return tq_decode_text(inside, type, value);
    char *plain = malloc(token.length);
    if (!plain)
        return tq_no_memory();
    size_t length = 0;
    tq_status status = unquote(inside, backslashes, plain, &length);
    if (status == TQ_OK)
        status = tq_decode_text((tq_slice){plain, length}, type, value);
    free(plain);
    return status;
}
