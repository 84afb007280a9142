/* What `tenq put` reads: the rows of a .npy file, or lines of JSON on standard input. */
#pragma once

#include "cli/lines.h"

/* It must stay in place. */
typedef struct tq_put_input {
    const char *path; /* NULL for lines */
    tq_dtype dtype;
    uint64_t passed; /* rows or lines that have been read well */
    tq_blocker blocker;
    tq_npy_reader *rows;
    tq_lines lines;
} tq_put_input;

/* `dtype` is that of the tensors to come, or TQ_ANY_DTYPE for the input's own. */
tq_status tq_put_input_open(tq_put_input *input, const char *path, tq_dtype dtype);
void tq_put_input_close(tq_put_input *input);

/* Passes over `count` rows or lines, whatever they hold. It is an error if there are fewer. */
tq_status tq_put_input_skip(tq_put_input *input, uint64_t count);
/* The next row or line: NULL if it is blank, and TQ_END after the last. An error says where. */
tq_status tq_put_input_next(tq_put_input *input, tq_tensor **tensor);
