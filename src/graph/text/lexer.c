#include "graph/text/lexer.h"

#include "graph/text/syntax.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>

enum { LONGEST_NUMBER = 1024, LONGEST_QUOTE = 40 };

/* Includes the no-break and invisible spaces that come with text copied from a page. */
static bool is_space(uint32_t code) {
    return code == ' ' || code == '\t' || code == '\f' || code == 0xa0 ||
           (code >= 0x2000 && code <= 0x200b) || code == 0x202f || code == 0x3000 || code == 0xfeff;
}

static void skip_to(tq_lexer *lexer, const char *end) {
    uint32_t code;
    for (; lexer->rest < end; lexer->position.column++)
        lexer->rest += *lexer->rest & 0x80 ? tq_next_character(lexer->rest, &code) : 1;
}

static void skip_line_break(tq_lexer *lexer) {
    lexer->rest += tq_line_break(lexer->rest);
    lexer->position = (tq_position){lexer->position.line + 1, 1};
}

static void skip_blanks(tq_lexer *lexer) {
    for (;;) {
        uint32_t code;
        size_t length = tq_next_character(lexer->rest, &code);
        if (is_space(code))
            skip_to(lexer, lexer->rest + length);
        else if (code == '#')
            skip_to(lexer, lexer->rest + strcspn(lexer->rest, "\r\n"));
        else if (lexer->open_brackets && tq_line_break(lexer->rest))
            skip_line_break(lexer);
        else
            return;
    }
}

static const char *word_end(const char *text) {
    while (tq_is_word_character(*text))
        text++;
    return text;
}

static bool is_hexadecimal(const char *number) {
    return number[0] == '0' && (number[1] | 0x20) == 'x';
}

/* Takes in whatever clings to the number, so that `1.2.3` and `12ab` are refused whole. */
static const char *number_end(const char *start) {
    for (const char *end = word_end(start);; end = word_end(end + 1)) {
        bool sign = (*end == '+' || *end == '-') && (end[-1] | 0x20) == 'e';
        if (*end != '.' && (!sign || is_hexadecimal(start)))
            return end;
    }
}

/* NULL if the line ends first. */
static const char *quote_end(const char *start) {
    bool escaped = false;
    for (const char *at = start + 1; *at && !tq_line_break(at); at++) {
        if (*at == *start && !escaped)
            return at + 1;
        escaped = *at == '\\' && !escaped;
    }
    return NULL;
}

static const char *symbol_end(const char *start) {
    if (strchr("()[]{},;:?~", *start))
        return start + 1;
    if (strncmp(start, "...", 3) == 0)
        return start + 3;
    if (!strchr("+-*/%@&|^<>=", *start) && strncmp(start, "!=", 2) != 0)
        return NULL;
    const char *end = start + 1 + ((*start == '*' || *start == '/') && start[1] == *start);
    return end + (*end == '=');
}

static tq_token_kind scan(const char *start, const char **end) {
    if (tq_is_digit(start[start[0] == '.'])) {
        *end = number_end(start);
        return TQ_TOKEN_NUMBER;
    }
    if (tq_is_word_character(start[start[0] == '$'])) {
        *end = word_end(start + 1);
        return *start == '$' ? TQ_TOKEN_PARAMETER : TQ_TOKEN_WORD;
    }
    bool quote = strchr("\"'`", *start);
    *end = quote ? quote_end(start) : symbol_end(start);
    if (*end)
        return !quote ? TQ_TOKEN_SYMBOL : *start == '`' ? TQ_TOKEN_QUOTED_NAME : TQ_TOKEN_STRING;
    uint32_t code;
    *end = start + tq_next_character(start, &code);
    return quote ? TQ_TOKEN_OPEN_QUOTE : TQ_TOKEN_STRAY;
}

void tq_lexer_advance(tq_lexer *lexer) {
    skip_blanks(lexer);
    const char *start = lexer->rest, *end;
    lexer->token = (tq_token){TQ_TOKEN_END, start, 0, lexer->position};
    if (tq_line_break(start)) {
        lexer->token.kind = TQ_TOKEN_NEWLINE;
        skip_line_break(lexer);
    } else if (*start) {
        lexer->token.kind = scan(start, &end);
        lexer->token.length = (size_t)(end - start);
        skip_to(lexer, end);
        lexer->open_brackets += *start == '(' || *start == '[';
        lexer->open_brackets -= (*start == ')' || *start == ']') && lexer->open_brackets;
    }
}

tq_lexer tq_lexer_start(const char *text) {
    tq_lexer lexer = {.rest = text, .position = {1, 1}};
    tq_lexer_advance(&lexer);
    return lexer;
}

static int quoted_length(const tq_token *token) {
    return (int)TQ_MIN(token->length, LONGEST_QUOTE);
}

/* Returns the end of the part of `digits` that is a number, and leaves an overflow in errno. */
static char *convert_number(const char *digits, tq_arg *number) {
    char *end;
    errno = 0;
    if (is_hexadecimal(digits) || !strpbrk(digits, ".eEjJ")) {
        uint64_t natural = strtoull(digits, &end, is_hexadecimal(digits) ? 16 : 10);
        *number =
            (tq_arg){.kind = natural > INT64_MAX ? TQ_ARG_UINT : TQ_ARG_INT, .as.natural = natural};
        return end;
    }
    /* The "C" locale is a constant, so this neither allocates nor fails. */
    double real = strtod_l(digits, &end, newlocale(LC_ALL_MASK, "C", (locale_t)0));
    errno = isinf(real) ? ERANGE : 0;
    bool imaginary = (*end | 0x20) == 'j';
    *number =
        imaginary ? (tq_arg){.kind = TQ_ARG_COMPLEX, .as.parts = {0, real}} : (tq_arg)TQ_REAL(real);
    return end + imaginary;
}

tq_status tq_token_number(const tq_token *token, tq_arg *number) {
    if (token->length > LONGEST_NUMBER)
        return tq_fail(TQ_LIMIT, "a number has at most %d characters", LONGEST_NUMBER);
    char digits[LONGEST_NUMBER + 1], *end = digits;
    for (size_t i = 0; i < token->length; i++) {
        if (token->start[i] != '_')
            *end++ = token->start[i];
    }
    *end = '\0';
    const char *rest = convert_number(digits, number);
    if (*rest)
        return tq_fail(TQ_INVALID, "'%.*s' is not a number%s", quoted_length(token), token->start,
                       strchr("kKMGT", *rest) ? "; a size goes in quotes, as in \"1G\"" : "");
    if (errno == ERANGE)
        return tq_fail(TQ_INVALID, "%.*s overflows 64 bits", quoted_length(token), token->start);
    return TQ_OK;
}

/* Reads the escape whose backslash is at `*at`, and leaves `*at` on its last character. */
static tq_status unescape(const char **at, char *byte) {
    static const char letters[] = "nrt\\\"'`", meanings[] = "\n\r\t\\\"'`";
    static const char hexadecimal[] = "0123456789abcdefABCDEF";
    const char *escape = ++*at, *letter = strchr(letters, *escape);
    if (letter) {
        *byte = meanings[letter - letters];
        return TQ_OK;
    }
    if (*escape != 'x' || !strchr(hexadecimal, escape[1]) || !strchr(hexadecimal, escape[2]))
        return tq_fail(TQ_INVALID, "unknown escape '\\%c'; write a backslash as \\\\", *escape);
    *byte = (char)strtol((char[]){escape[1], escape[2], '\0'}, NULL, 16);
    *at += 2;
    return *byte ? TQ_OK : tq_fail(TQ_INVALID, "text cannot hold a NUL");
}

tq_status tq_token_text(const tq_token *token, char *text) {
    bool quoted = token->kind == TQ_TOKEN_STRING || token->kind == TQ_TOKEN_QUOTED_NAME;
    const char *end = token->start + token->length - quoted;
    for (const char *at = token->start + (token->kind != TQ_TOKEN_WORD); at < end; at++, text++) {
        *text = *at;
        if (*at == '\\')
            TQ_TRY(unescape(&at, text));
    }
    *text = '\0';
    return TQ_OK;
}

static tq_status refuse_stray(const tq_token *token) {
    static const struct {
        uint32_t first, last;
        const char *advice;
    } kinds[] = {
        {'!', '!', "write 'not'"},
        {'$', '$', "a parameter is written $name"},
        {'.', '.',
         "a path goes in \"quotes\", a name with a dot in `backquotes`, and x.f() is f(x)"},
        {'\\', '\\', "to go on to the next line, use round brackets"},
        {0xd7, 0xd7, "write '*'"},
        {0x2010, 0x2015, "it is a dash; write '-'"},
        {0x2212, 0x2212, "write '-'"},
        {0x2018, 0x201f, "it is a curly quote; write a straight one (\")"},
        {0xa1, 0x10ffff, "a name that is not ASCII goes in `backquotes`"},
    };
    uint32_t code;
    tq_next_character(token->start, &code);
    if (code == TQ_BAD_CHARACTER)
        return tq_fail(TQ_INVALID, "byte 0x%02X is not UTF-8; save the file as UTF-8",
                       (unsigned char)*token->start);
    for (size_t i = 0; i < TQ_COUNT_OF(kinds); i++) {
        if (code >= kinds[i].first && code <= kinds[i].last)
            return tq_fail(TQ_INVALID, "unexpected '%.*s': %s", quoted_length(token), token->start,
                           kinds[i].advice);
    }
    return tq_fail(TQ_INVALID, "unexpected control character U+%04X", code);
}

/* For symbols that are out of place by a habit from another language. */
static const char *habit_advice(const tq_token *token) {
    if (strncmp(token->start, "//", 2) == 0 || strncmp(token->start, "/*", 2) == 0)
        return "; a comment starts with #";
    if (*token->start == '/')
        return "; a path goes in quotes";
    return *token->start == '&' || *token->start == '|' ? "; && is 'and', and || is 'or'" : "";
}

tq_status tq_token_refuse(const tq_token *token, const char *expected) {
    switch (token->kind) {
    case TQ_TOKEN_STRAY:
        return refuse_stray(token);
    case TQ_TOKEN_OPEN_QUOTE:
        return tq_fail(TQ_INVALID, "this %c is not closed on its line", *token->start);
    case TQ_TOKEN_END:
    case TQ_TOKEN_NEWLINE:
        return tq_fail(TQ_INVALID, "expected %s, found the end of the %s", expected,
                       token->kind == TQ_TOKEN_END ? "file" : "line");
    default:
        return tq_fail(TQ_INVALID, "expected %s, found '%.*s'%s", expected, quoted_length(token),
                       token->start, habit_advice(token));
    }
}
