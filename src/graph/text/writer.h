/* Names and literals as .tq text. After a failure the writer keeps its status and writes no more.
 */
#pragma once

#include "core/array.h"

typedef struct tq_writer {
    TQ_ARRAY(char) text; /* always followed by a NUL, once anything is written */
    tq_status status;
} tq_writer;

void tq_write(tq_writer *writer, const char *text);
void tq_write_count(tq_writer *writer, uint64_t count);
/* In backquotes if it needs them. */
void tq_write_name(tq_writer *writer, const char *name);
void tq_write_string(tq_writer *writer, const char *text);
/* `[2, ?]` */
void tq_write_shape(tq_writer *writer, int rank, const int64_t *shape);
/* Any argument but a list. Its key is left out. */
void tq_write_literal(tq_writer *writer, const tq_arg *literal);

/* Whether a number is written with a minus sign first, and so binds as one. */
bool tq_is_written_negative(const tq_arg *literal);
