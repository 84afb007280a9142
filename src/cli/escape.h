/* Text that came from elsewhere, such as a queue's name, made safe to show. */
#pragma once

#include <stdio.h>

/* Writes \xNN for what a terminal would obey or garble, but for tabs and newlines. */
void tq_write_visibly(FILE *stream, const char *text);
/* The columns that this takes. */
int tq_visible_width(const char *text);

/* A JSON string. A byte that is not UTF-8 becomes \udcNN, as in Python's file names. */
void tq_write_json_string(FILE *stream, const char *text);

/* An operand that can be pasted into a shell. */
void tq_write_operand(FILE *stream, const char *text);
