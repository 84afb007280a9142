/* The framing of PostgreSQL's protocol: big-endian fields, strings that end in NUL, and messages.
 */
#pragma once

#include "core/array.h"
#include "server/sqlstate.h"

#include <endian.h>
#include <string.h>

typedef struct tq_slice {
    const char *start;
    size_t length;
} tq_slice;

static inline tq_slice tq_slice_of(const char *text) {
    return (tq_slice){text, strlen(text)};
}

/* For "%.*s" in a message, which quotes only the start of a long text. */
#define TQ_EXCERPT(slice) (int)TQ_MIN((slice).length, 60), (slice).start

/* Whether it is `word`, in either case. `word` is in lower case. */
static inline bool tq_slice_is(tq_slice slice, const char *word) {
    for (size_t i = 0; i < slice.length; i++, word++) {
        char letter = slice.start[i];
        if (!*word || (letter >= 'A' && letter <= 'Z' ? letter | 0x20 : letter) != *word)
            return false;
    }
    return !*word;
}

static inline bool tq_is_space(char letter) {
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

static inline bool tq_is_decimal(char letter) {
    return letter >= '0' && letter <= '9';
}

static inline uint64_t tq_load_big(const void *at, size_t size) {
    uint64_t word = 0;
    memcpy(&word, at, size);
    return be64toh(word) >> (64 - 8 * size);
}

static inline char *tq_store_big(char *at, uint64_t value, size_t size) {
    uint64_t word = htobe64(value << (64 - 8 * size));
    return (char *)memcpy(at, &word, size) + size;
}

/* ---- Reading. A read past the end gives zeros and sets `overrun`, so check once, at the end. */

typedef struct tq_reader {
    const char *at, *end;
    bool overrun;
} tq_reader;

static inline tq_slice tq_read_bytes(tq_reader *reader, size_t length) {
    if (TQ_UNLIKELY(length > (size_t)(reader->end - reader->at))) {
        *reader = (tq_reader){reader->end, reader->end, true};
        return (tq_slice){"", 0};
    }
    reader->at += length;
    return (tq_slice){reader->at - length, length};
}

static inline uint32_t tq_read_number(tq_reader *reader, size_t size) {
    tq_slice bytes = tq_read_bytes(reader, size);
    return bytes.length == size ? (uint32_t)tq_load_big(bytes.start, size) : 0;
}

/* A NUL follows the slice. */
static inline tq_slice tq_read_string(tq_reader *reader) {
    size_t left = (size_t)(reader->end - reader->at);
    size_t length = left > 0 && *reader->at ? strnlen(reader->at, left) : 0;
    tq_slice bytes = tq_read_bytes(reader, length + 1);
    return (tq_slice){bytes.start, bytes.length ? length : 0};
}

static inline tq_status tq_read_end(const tq_reader *reader) {
    if (TQ_LIKELY(!reader->overrun && reader->at == reader->end))
        return TQ_OK;
    return tq_sql_fail(TQ_SQL_PROTOCOL_VIOLATION, NULL, "a message's fields do not fit its length");
}

/* ---- Writing. Running out of memory sets `broken`, after which the contents are of no use. */

typedef struct tq_buffer {
    char *items;
    size_t count, room;
    bool broken;
} tq_buffer;

static inline void tq_write_bytes(tq_buffer *out, const void *bytes, size_t length) {
    if (TQ_UNLIKELY(TQ_RESERVE(*out, length) != TQ_OK)) {
        out->broken = true;
    } else if (length > 0) {
        memcpy(out->items + out->count, bytes, length);
        out->count += length;
    }
}

static inline void tq_write_number(tq_buffer *out, uint64_t value, size_t size) {
    char bytes[sizeof value];
    tq_store_big(bytes, value, size);
    tq_write_bytes(out, bytes, size);
}

static inline void tq_write_string(tq_buffer *out, const char *text) {
    tq_write_bytes(out, text, strlen(text) + 1);
}

/* Returns what tq_end_message needs to fill in the length. */
static inline size_t tq_begin_message(tq_buffer *out, char type) {
    tq_write_bytes(out, (char[]){type, 0, 0, 0, 0}, 5);
    return out->count - 4;
}

static inline void tq_end_message(tq_buffer *out, size_t start) {
    if (!out->broken)
        tq_store_big(out->items + start, out->count - start, 4);
}

static inline void tq_write_message(tq_buffer *out, char type, const void *body, size_t length) {
    size_t start = tq_begin_message(out, type);
    tq_write_bytes(out, body, length);
    tq_end_message(out, start);
}

/* `severity` is "ERROR" or "FATAL". The text is this thread's latest message. */
void tq_write_error(tq_buffer *out, const char *severity, tq_status status);
/* `severity` is "WARNING" or "NOTICE". */
void tq_write_notice(tq_buffer *out, const char *severity, const char *state, const char *text);
/* Puts '?' for each byte that is not UTF-8, which a driver could not decode. Writes no NUL. */
void tq_write_text(tq_buffer *out, const char *text);
