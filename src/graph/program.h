/* A pipeline as it was built: what the printer writes and what lowering reads. */
#pragma once

#include "core/array.h"
#include "core/names.h"
#include "kernels/op.h"

#include <pthread.h>

#define TQ_MAX_NESTING 256
#define TQ_MAX_STATEMENTS 1000000 /* in a program */
#define TQ_MAX_PROGRAMS 4096
#define TQ_MAX_QUEUES 4096
#define TQ_MAX_NAME 255

/* Both count from 1; 0 where there is no source text. */
typedef struct tq_position {
    uint32_t line, column;
} tq_position;

typedef enum tq_storage { TQ_STORAGE_STEP, TQ_STORAGE_FED, TQ_STORAGE_PERSISTENT } tq_storage;

typedef struct tq_variable {
    char *name; /* one that starts with '%' is a temporary, and is never suggested */
    tq_storage storage;
    tq_type declared; /* of a fed or persistent variable */
    bool is_written;  /* by a step */
    bool has_init;
    tq_position position;
} tq_variable;

/* Statements lie in one flat list, a statement for each building call of tenq.h. */
typedef enum tq_statement_kind {
    TQ_STATEMENT_OP,
    TQ_STATEMENT_INIT,
    TQ_STATEMENT_SWITCH,
    TQ_STATEMENT_CASE,
    TQ_STATEMENT_DEFAULT,
    TQ_STATEMENT_LOOP,
    TQ_STATEMENT_WHILE,
    TQ_STATEMENT_END,
} tq_statement_kind;

#define TQ_NO_VARIABLE UINT32_MAX

typedef struct tq_statement {
    tq_statement_kind kind;
    tq_position position;
    uint32_t partner;  /* an opener's END, an END's opener, and a WHILE's LOOP */
    uint32_t variable; /* of INIT, CASE and WHILE */
    tq_site *site;
    /* A variable for each of the site's inputs (TQ_NO_VARIABLE for a tensor), then its outputs. */
    uint32_t *operands;
} tq_statement;

typedef struct tq_queue_declaration {
    char *name;
    char *shared_name; /* what tq_queue_open gets; NULL for a private queue */
    tq_queue_options options;
    bool stays_open; /* close=false */
    tq_position position;
} tq_queue_declaration;

struct tq_program {
    tq_pipeline *pipeline;
    char *name;
    tq_position position;
    bool has_steps;
    uint64_t steps;
    TQ_ARRAY(tq_variable) variables;
    tq_names variable_names;
    TQ_ARRAY(tq_statement) statements;
    TQ_ARRAY(uint32_t) open_blocks; /* their openers, outermost first */
    struct tq_checker *checker;     /* what is set, and its type, after the last statement */
    struct tq_plan *_Atomic plans;  /* lowered forms, kept for later runs */
};

struct tq_pipeline {
    char *path; /* of its source, for messages; may be NULL; freed with the pipeline */
    /* The parser moves this, and whatever is added takes its position from here. */
    tq_position position;
    TQ_ARRAY(tq_queue_declaration) queues;
    TQ_ARRAY(tq_program *) programs;
    tq_names queue_names, program_names;
};

/*
 * Building calls report a bare message, such as "add: shapes [2] and [3] do not broadcast", and
 * leave the position to the parser. This one fails as they would if `name` cannot be read here.
 */
tq_status tq_program_find(const tq_program *program, const char *name, uint32_t *variable);

/* NULL if there is none. */
const tq_queue_declaration *tq_pipeline_find_queue(const tq_pipeline *pipeline, const char *name);

/* Finds what only the whole shows: an open block, or two programs that would race on a variable. */
tq_status tq_pipeline_check(const tq_pipeline *pipeline);

/* Puts "file:line:column: " before the current message, or the program's name if it has no source.
 */
tq_status tq_fail_at(tq_status status, const tq_program *program, tq_position position);

/* Copies the name of a new `what`, if it is a valid one. */
tq_status tq_copy_name(const char *what, const char *name, char **copy);

void tq_program_free(tq_program *program);
