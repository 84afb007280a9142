/* Values from their text, as PostgreSQL's input functions read it. */
#include "server/sql/value.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>

/* The exact decimal form of any double is shorter. */
enum { LONGEST_NUMBER = 1100 };

static tq_status bad_text(tq_slice text, tq_sql_type type) {
    return tq_sql_fail(TQ_SQL_BAD_TEXT, NULL, "invalid input for %s%s: \"%.*s\"",
                       TQ_TYPE_NAME(type), TQ_EXCERPT(text));
}

static tq_status too_large(tq_slice text, tq_sql_type type) {
    return tq_sql_fail(TQ_SQL_OUT_OF_RANGE, NULL, "%.*s is out of range for %s%s", TQ_EXCERPT(text),
                       TQ_TYPE_NAME(type));
}

static tq_slice trim(tq_slice text) {
    while (text.length > 0 && tq_is_space(*text.start))
        text = (tq_slice){text.start + 1, text.length - 1};
    while (text.length > 0 && tq_is_space(text.start[text.length - 1]))
        text.length--;
    return text;
}

/* ---- Numbers. Their text is trimmed, and not empty. ---- */

static tq_status decode_bool(tq_slice text, tq_value *value) {
    static const char *const words[] = {"f", "t", "false", "true", "0",   "1",
                                        "n", "y", "no",    "yes",  "off", "on"};
    for (size_t i = 0; i < TQ_COUNT_OF(words); i++) {
        if (tq_slice_is(text, words[i])) {
            *value = tq_integer_value(TQ_SQL_BOOL, i % 2);
            return TQ_OK;
        }
    }
    return bad_text(text, TQ_SQL_BOOL);
}

static tq_status decode_integer(tq_slice text, tq_sql_type type, tq_value *value) {
    bool negative = *text.start == '-', overflow = false;
    size_t at = negative || *text.start == '+';
    if (at == text.length)
        return bad_text(text, type);
    int64_t integer = 0;
    for (; at < text.length; at++) {
        if (!tq_is_decimal(text.start[at]))
            return bad_text(text, type);
        int digit = text.start[at] - '0';
        overflow |= __builtin_mul_overflow(integer, 10, &integer);
        overflow |= __builtin_add_overflow(integer, negative ? -digit : digit, &integer);
    }
    if (overflow)
        return too_large(text, type);
    *value = tq_integer_value(TQ_SQL_INT8, integer);
    return tq_value_cast(value, type);
}

/* Most numbers are digits and a power of ten that a double holds, so one division rounds right. */
static bool decode_plain_real(tq_slice text, bool narrow, double *real) {
    static const double tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                                  1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};
    bool negative = *text.start == '-';
    if (text.length - negative >= TQ_COUNT_OF(tens))
        return false;
    uint64_t digits = 0, bits;
    size_t point = 0; /* the position after it */
    for (size_t at = negative; at < text.length; at++) {
        if (tq_is_decimal(text.start[at]))
            digits = digits * 10 + (uint64_t)(text.start[at] - '0');
        else if (text.start[at] == '.' && !point)
            point = at + 1;
        else
            return false;
    }
    if (text.length == (size_t)negative + (point > 0) || (digits >> 53 && !narrow))
        return false;
    double magnitude = (double)digits / tens[point ? text.length - point : 0];
    /* Rounding again, to a float, can go wrong only within a few bits of a tie. */
    memcpy(&bits, &magnitude, sizeof bits);
    if (narrow && ((bits + 4) & 0x1ffffff8) == 0x10000000)
        return false;
    magnitude = narrow ? (float)magnitude : magnitude;
    *real = negative ? -magnitude : magnitude;
    return true;
}

static tq_status decode_real(tq_slice text, tq_sql_type type, tq_value *value) {
    *value = (tq_value){.type = type, .present = true};
    if (TQ_LIKELY(decode_plain_real(text, type == TQ_SQL_FLOAT4, &value->real)))
        return TQ_OK;
    char copy[LONGEST_NUMBER + 1], *end;
    if (text.length > LONGEST_NUMBER)
        return bad_text(text, type);
    *(char *)mempcpy(copy, text.start, text.length) = 0;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return tq_no_memory();
    errno = 0;
    value->real = type == TQ_SQL_FLOAT4 ? strtof_l(copy, &end, plain) : strtod_l(copy, &end, plain);
    bool overflow = errno == ERANGE && isinf(value->real);
    freelocale(plain);
    if (end != copy + text.length)
        return bad_text(text, type);
    return overflow ? too_large(text, type) : TQ_OK;
}

static tq_status decode_number(tq_slice text, tq_sql_type type, tq_value *value) {
    text = trim(text);
    if (text.length == 0)
        return bad_text(text, type);
    return tq_type_is_real(type) ? decode_real(text, type, value)
           : type == TQ_SQL_BOOL ? decode_bool(text, value)
                                 : decode_integer(text, type, value);
}

/* ---- Arrays ---- */

typedef struct array_reader {
    const char *at, *end;
    tq_sql_type type; /* of an element */
    int rank;
    int64_t shape[TQ_SQL_MAX_RANK]; /* 0 until an axis's first list has ended */
    tq_buffer elements;
} array_reader;

static char peek(array_reader *reader) {
    while (reader->at < reader->end && tq_is_space(*reader->at))
        reader->at++;
    return reader->at < reader->end ? *reader->at : 0;
}

static bool accept(array_reader *reader, char mark) {
    bool found = peek(reader) == mark;
    reader->at += found;
    return found;
}

static tq_status malformed(const array_reader *reader, const char *problem) {
    tq_slice rest = {reader->at, (size_t)(reader->end - reader->at)};
    return tq_sql_fail(TQ_SQL_BAD_TEXT, "An array is written like '{{1,2},{3,4}}' or ARRAY[1,2].",
                       "malformed array: %s at \"%.*s\"", problem, TQ_EXCERPT(rest));
}

static tq_status read_element(array_reader *reader) {
    bool quoted = accept(reader, '"');
    const char *start = reader->at, *end = start;
    while (end < reader->end && (quoted ? *end != '"' : *end != ',' && *end != '}'))
        end++;
    if (end == reader->end)
        return malformed(reader, "it ends early");
    reader->at = end + quoted;
    tq_slice text = {start, (size_t)(end - start)};
    tq_value element;
    tq_status status = decode_number(text, reader->type, &element);
    if (TQ_UNLIKELY(status != TQ_OK))
        return tq_slice_is(trim(text), "null") ? tq_fail_null_element() : status;
    size_t size = tq_dtypes[tq_sql_types[reader->type].dtype].size;
    TQ_TRY(TQ_RESERVE(reader->elements, size));
    tq_store_element(&element, reader->elements.items + reader->elements.count, 0);
    reader->elements.count += size;
    return TQ_OK;
}

/* The first element tells the rank. */
static tq_status read_list(array_reader *reader, int axis) {
    if (!accept(reader, '{'))
        return malformed(reader, "expected '{'");
    if (axis == TQ_SQL_MAX_RANK)
        return tq_fail_rank();
    if (reader->rank == 0 && peek(reader) != '{')
        reader->rank = axis + 1;
    if (axis == 0 && accept(reader, '}'))
        return TQ_OK;
    int64_t length = 0;
    do {
        TQ_TRY(axis + 1 == reader->rank ? read_element(reader) : read_list(reader, axis + 1));
        length++;
    } while (accept(reader, ','));
    if (reader->shape[axis] != 0 && reader->shape[axis] != length)
        return malformed(reader, "its rows differ in length");
    reader->shape[axis] = length;
    return accept(reader, '}') ? TQ_OK : malformed(reader, "expected ',' or '}'");
}

static tq_status decode_array(tq_slice text, tq_sql_type type, tq_value *value) {
    array_reader reader = {text.start, text.start + text.length, .type = tq_element_type(type)};
    /* Bounds such as [0:1]= mean nothing to a tensor. */
    const char *equals = peek(&reader) == '[' ? memchr(text.start, '=', text.length) : NULL;
    reader.at = equals ? equals + 1 : reader.at;
    tq_status status = TQ_RESERVE(reader.elements, TQ_CACHE_LINE);
    if (status == TQ_OK)
        status = read_list(&reader, 0);
    if (status == TQ_OK && (peek(&reader), reader.at != reader.end))
        status = malformed(&reader, "more follows its end");
    tq_tensor *tensor;
    if (status == TQ_OK)
        status = tq_tensor_from(tq_sql_types[reader.type].dtype, reader.rank, reader.shape,
                                reader.elements.items, &tensor);
    if (status == TQ_OK)
        *value = tq_tensor_value(type, tensor);
    free(reader.elements.items);
    return status;
}

/* ---- Bytes ---- */

/* Above 15 if it is no hex digit. */
static unsigned hex_digit(char letter) {
    /* One more than each value. A table, since a test for digit or letter cannot be predicted. */
    static const uint8_t values[256] = {
        ['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
        12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16};
    return values[(uint8_t)letter] - 1U;
}

/* These two return the end of what they wrote, or NULL if the text is bad. */
static uint8_t *unhex(const char *at, const char *end, uint8_t *out) {
    while (at < end) {
        unsigned high = hex_digit(*at++);
        if (high > 15 && tq_is_space(at[-1]))
            continue;
        unsigned low = at < end ? hex_digit(*at++) : 16;
        if ((high | low) > 15)
            return NULL;
        *out++ = (uint8_t)(high << 4 | low);
    }
    return out;
}

static uint8_t *unescape(const char *at, const char *end, uint8_t *out) {
    while (at < end) {
        if (*at != '\\' || (end - at > 1 && at[1] == '\\')) {
            *out++ = (uint8_t)*at;
            at += 1 + (*at == '\\');
        } else if (end - at > 3 && hex_digit(at[1]) < 4 &&
                   (hex_digit(at[2]) | hex_digit(at[3])) < 8) {
            *out++ = (uint8_t)(hex_digit(at[1]) << 6 | hex_digit(at[2]) << 3 | hex_digit(at[3]));
            at += 4;
        } else {
            return NULL;
        }
    }
    return out;
}

static tq_status decode_bytea(tq_slice text, tq_value *value) {
    bool hex = text.length >= 2 && memcmp(text.start, "\\x", 2) == 0;
    tq_tensor *bytes;
    TQ_TRY(tq_tensor_new(TQ_UINT8, 1, (int64_t[]){(int64_t)text.length >> hex}, &bytes));
    const char *end = text.start + text.length;
    uint8_t *last =
        hex ? unhex(text.start + 2, end, bytes->data) : unescape(text.start, end, bytes->data);
    if (!last) {
        tq_drop(bytes);
        return bad_text(text, TQ_SQL_BYTEA);
    }
    bytes->shape[0] = last - (uint8_t *)bytes->data;
    bytes->count = (size_t)bytes->shape[0];
    *value = tq_tensor_value(TQ_SQL_BYTEA, bytes);
    return TQ_OK;
}

tq_status tq_decode_text(tq_slice text, tq_sql_type type, tq_value *value) {
    return type & TQ_SQL_ARRAY    ? decode_array(text, type, value)
           : type == TQ_SQL_TEXT  ? tq_text_value(text, value)
           : type == TQ_SQL_BYTEA ? decode_bytea(text, value)
                                  : decode_number(text, type, value);
}
