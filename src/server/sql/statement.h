/*
 * A statement, parsed and typed. Its expressions are pure and are evaluated when it is bound, into
 * its *inputs*. What remains for its execution is to call a function for each column.
 */
#pragma once

#include "server/sql/lexer.h"

typedef struct tq_session tq_session;

#define TQ_MAX_ARGUMENTS 3

/* As an argument's type: any number, bool or array. With no type of its own it is a float4[]. */
#define TQ_SQL_TENSOR TQ_SQL_TYPE_COUNT

typedef struct tq_sql_call {
    tq_session *session;
    const tq_value *arguments; /* those left out are NULL */
    tq_value result;           /* starts as a NULL of the function's type */
} tq_sql_call;

typedef struct tq_sql_function {
    const char *name;
    tq_sql_type result, arguments[TQ_MAX_ARGUMENTS];
    uint8_t required; /* the arguments that must be there, and not NULL */
    bool on_queue;    /* a statement has one such call at most, and only it can wait */
    tq_status (*run)(tq_sql_call *call);
} tq_sql_function;

typedef struct tq_column {
    char name[TQ_NAME_SIZE];
    tq_sql_type type;
    uint8_t source;                  /* its first input, or its column in the table */
    const tq_sql_function *function; /* NULL if that input is the value */
} tq_column;

/* Gets each row of a table, with a value for each of its columns. */
typedef struct tq_row_sink {
    tq_status (*add)(struct tq_row_sink *sink, const tq_value *row);
} tq_row_sink;

typedef struct tq_sql_table {
    const tq_column *columns;
    size_t column_count;
    /* `name`, unless it is NULL, picks the row. */
    tq_status (*scan)(const char *name, tq_row_sink *sink);
} tq_sql_table;

typedef enum tq_term_kind {
    TQ_TERM_CONSTANT,
    TQ_TERM_NUMBER, /* this and a string become constants once their type is known */
    TQ_TERM_STRING,
    TQ_TERM_PARAMETER,
    TQ_TERM_CAST,
    TQ_TERM_NEGATION,
    TQ_TERM_CONCATENATION,
    TQ_TERM_ARRAY,
} tq_term_kind;

/* An index in the statement's terms, plus one. 0 is none. */
typedef uint32_t tq_term_id;

typedef struct tq_term {
    uint8_t kind;
    tq_sql_type type;
    bool is_fixed; /* no parameter is under it */
    tq_term_id first, next;
    union {
        tq_value constant;
        tq_slice token;
        uint32_t parameter; /* from 0 */
        uint32_t length;    /* of an array */
    };
} tq_term;

typedef enum tq_verb {
    TQ_VERB_EMPTY,
    TQ_VERB_SELECT,
    TQ_VERB_BEGIN,
    TQ_VERB_COMMIT,
    TQ_VERB_ROLLBACK,
    TQ_VERB_SET, /* `name`, to its input; to the default with none; all with no name */
    TQ_VERB_SET_LOCAL,
    TQ_VERB_DEALLOCATE, /* `name`, or all */
    TQ_VERB_CLOSE,
    TQ_VERB_DISCARD,
    TQ_VERB_IGNORED,
} tq_verb;

typedef struct tq_parameter {
    tq_sql_type type;
    uint32_t declared_oid; /* or 0 */
    uint32_t uses;
} tq_parameter;

#define TQ_MAX_INPUTS (TQ_MAX_COLUMNS * TQ_MAX_ARGUMENTS)

typedef struct tq_statement {
    size_t references;
    tq_verb verb;
    const char *tag;           /* of its CommandComplete, if it is no SELECT */
    const tq_sql_table *table; /* if it reads one; then an input picks the row */
    char name[TQ_NAME_SIZE];
    TQ_ARRAY(tq_term) terms;
    TQ_ARRAY(tq_parameter) parameters;
    TQ_ARRAY(tq_column) columns;
    size_t input_count;
    tq_term_id inputs[TQ_MAX_INPUTS]; /* 0 stands for NULL */
} tq_statement;

static inline tq_term *tq_term_at(const tq_statement *statement, tq_term_id id) {
    return &statement->terms.items[id - 1];
}

/* ---- parse.c ---- */

/*
 * Reads one statement and the semicolons after it. `oids` are the types of its parameters as a
 * Parse message declares them; with NULL it may have no parameter.
 */
tq_status tq_statement_parse(tq_sql_lexer *lexer, const tq_slice *oids, tq_statement **statement);
void tq_statement_release(tq_statement *statement);
/* About how much memory it takes. */
size_t tq_statement_bytes(const tq_statement *statement);

/* ---- expression.c ---- */

typedef struct tq_sql_parser {
    tq_sql_lexer lexer;
    tq_statement *statement;
    bool allows_parameters;
    int depth;
} tq_sql_parser;

tq_status tq_sql_parse_expression(tq_sql_parser *parser, tq_term_id *id);
tq_status tq_add_term(tq_statement *statement, tq_term term, tq_term_id *id);

/* ---- select.c ---- */

tq_status tq_sql_parse_select(tq_sql_parser *parser);
tq_status tq_add_column(tq_statement *statement, const tq_column *column);

/* ---- evaluate.c ---- */

/* Types the term, casts it to `wanted` unless that is unknown, and makes it the next input. */
tq_status tq_add_input(tq_statement *statement, tq_term_id id, tq_sql_type wanted);
/* Fills `inputs`, which are the caller's to clear after a success. */
tq_status tq_statement_bind(const tq_statement *statement, const tq_value *parameters,
                            tq_value *inputs);

/* ---- What statements can name: functions.c and tables.c, one folder up. ---- */

/* Ends with a row that has no name. */
extern const tq_sql_function tq_sql_functions[];
const tq_sql_function *tq_find_function(const char *name);

extern const tq_sql_table tq_queues_table, tq_array_types_table;
