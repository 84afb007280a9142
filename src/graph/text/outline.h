/*
 * How a program's flat statements nest when printed. A temporary that is set once and read once is
 * written inside its reader, provided that parsing the result appends the ops in the same order.
 */
#pragma once

#include "graph/program.h"

#define TQ_NO_STATEMENT UINT32_MAX

typedef struct tq_nesting {
    bool inlined;
    uint32_t first_child, next_sibling; /* the statements inlined in this one, left to right */
} tq_nesting;

typedef struct tq_usage {
    uint32_t reads, writes;
    uint32_t first; /* the first statement that mentions the variable */
} tq_usage;

typedef struct tq_outline {
    const tq_program *program;
    tq_nesting *statements;
    tq_usage *variables;
} tq_outline;

/* Free it even after a failure. */
tq_status tq_outline_make(const tq_program *program, tq_outline *outline);
void tq_outline_free(tq_outline *outline);

/* The name of an op's output. */
static inline const char *tq_output_name(const tq_program *program, uint32_t statement, size_t n) {
    const tq_statement *op = &program->statements.items[statement];
    return program->variables.items[op->operands[op->site->input_count + n]].name;
}
