/* The text of a .tq file: its characters and lines, and how a mistake in it is shown. */
#pragma once

#include "graph/program.h"

#define TQ_MAX_SOURCE_BYTES (64 << 20)

/* Stands for a byte that is not UTF-8. */
#define TQ_BAD_CHARACTER 0xfffd

/* Reads the character at `text`, and returns how many bytes it takes. */
size_t tq_next_character(const char *text, uint32_t *character);

/* The bytes of the line break at `text`: LF, CR LF or CR. 0 if there is none. */
static inline size_t tq_line_break(const char *text) {
    return *text == '\r' ? 1 + (text[1] == '\n') : *text == '\n';
}

/* The whole file, with a NUL after it. Free it with free(). */
tq_status tq_source_read(const char *path, char **text);

/* Follows the current message with the line of `text` at `position`, and a caret. */
tq_status tq_fail_showing(tq_status status, const char *text, tq_position position);
