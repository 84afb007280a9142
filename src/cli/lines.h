/* The lines of standard input, each as soon as it has arrived. */
#pragma once

#include "core/array.h"
#include "io/blocking.h"
#include "io/input.h"

typedef struct tq_lines {
    tq_blocker *blocker;
    tq_input input;
    TQ_ARRAY(char) buffer;
    size_t start;    /* of the next line */
    size_t searched; /* there is no newline from `start` up to here */
} tq_lines;

/* Close it even if this fails. */
tq_status tq_lines_open(tq_lines *lines, tq_blocker *blocker);
void tq_lines_close(tq_lines *lines);

/* The line has a NUL in place of its newline, and is borrowed until the next. TQ_END after all. */
tq_status tq_lines_next(tq_lines *lines, char **line, size_t *length);
