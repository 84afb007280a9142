/*
 * What the parts of the parser share. It makes one pass and builds no tree: it drives the building
 * calls of tenq.h as it reads. After a failure, `pipeline->position` is where the caret goes.
 */
#pragma once

#include "graph/text/lexer.h"
#include "graph/text/syntax.h"

#define TQ_MAX_PARAMETERS 1024

typedef enum tq_form {
    TQ_FORM_ARGUMENT,  /* a literal or a name, in `arg` */
    TQ_FORM_PARAMETER, /* `$name`, whose use will decide how it is read */
    TQ_FORM_CALL,      /* an op that is not yet appended, since its outputs are not yet known */
} tq_form;

typedef struct tq_value {
    tq_form form;
    tq_position position;
    tq_arg arg;       /* of a call: the list of its arguments */
    const char *name; /* of the op or the parameter */
} tq_value;

typedef struct tq_parameter {
    char name[TQ_MAX_NAME + 1];
    const char *given; /* NULL if it was not */
    bool declared, used;
    tq_arg fallback; /* if declared */
} tq_parameter;

typedef struct tq_parser {
    const char *text;
    tq_lexer lexer;
    tq_pipeline *pipeline;
    tq_program *program;    /* NULL between programs */
    bool only_checking;     /* see tq_pipeline_load_to_check */
    int depth;              /* of the expression being read */
    size_t temporary_marks; /* how many '%' start the name of a temporary */
    size_t temporaries;
    size_t substituted_bytes; /* for parameters so far */
    TQ_ARRAY(tq_parameter) parameters;
    TQ_ARRAY(tq_arg) open_items; /* of the lists and calls being read, innermost last */
    TQ_ARRAY(void *) blocks;     /* see tq_parser_allocate */
    TQ_ARRAY(tq_tensor *) tensors;
} tq_parser;

/* ---- parser.c: tokens and memory ---- */

static inline bool tq_parser_sees(const tq_parser *parser, const char *spelling) {
    return tq_token_is(&parser->lexer.token, spelling);
}

static inline bool tq_parser_sees_name(const tq_parser *parser) {
    tq_token_kind kind = parser->lexer.token.kind;
    return kind == TQ_TOKEN_WORD || kind == TQ_TOKEN_QUOTED_NAME;
}

/* Moves the position that errors and new statements get. Returns the pipeline. */
static inline tq_pipeline *tq_parser_at(tq_parser *parser, tq_position position) {
    parser->pipeline->position = position;
    return parser->pipeline;
}

/* The token after the current one. */
tq_token tq_parser_peek(const tq_parser *parser);
bool tq_parser_accept(tq_parser *parser, const char *spelling);
tq_status tq_parser_expect(tq_parser *parser, const char *symbol);
tq_status tq_parser_refuse(tq_parser *parser, const char *expected);
/* Consumes a word, a quoted name, a parameter or a string. */
tq_status tq_parser_text(tq_parser *parser, const char **text);
/* Consumes a name that is being declared or set. */
tq_status tq_parser_name(tq_parser *parser, const char *expected, const char **name);
/* After a failed call: moves the position to the argument that the message names, if any. */
tq_status tq_parser_blame_argument(tq_parser *parser, tq_status status);

/* Memory that lasts until tq_parser_forget is given an earlier `blocks.count`. */
tq_status tq_parser_allocate(tq_parser *parser, size_t bytes, void **block);
void tq_parser_forget(tq_parser *parser, size_t block_count);

/* ---- expression.c ---- */

/* `kind` is what the value is for: it decides how parameters and names inside lists are read. */
tq_status tq_parse_expression(tq_parser *parser, tq_param_kind kind, tq_value *value);
/* An expression as an argument: a call in it is appended, with a temporary for its result. */
tq_status tq_parse_argument(tq_parser *parser, tq_param_kind kind, tq_arg *arg);
/* `(a, key=b)`, as a list. */
tq_status tq_parse_arguments(tq_parser *parser, const tq_op *op, tq_arg *list);
/* Reads the right operand, and makes `*left` the result. */
tq_status tq_parse_operation(tq_parser *parser, const tq_operator *rule, tq_level least,
                             tq_value *left);

/* Appends `outputs = value`. */
tq_status tq_assign_value(tq_parser *parser, const char *const *outputs, size_t count,
                          tq_value value);
/* The variable that holds the value: a new temporary, unless it is a name. */
tq_status tq_name_value(tq_parser *parser, tq_value value, const char **name);

/* ---- parameter.c ---- */

tq_status tq_give_parameters(tq_parser *parser, const char *const *params);
/* What follows the word `param`. */
tq_status tq_parse_parameter(tq_parser *parser);
tq_status tq_read_parameter(tq_parser *parser, const char *name, tq_param_kind kind, tq_arg *arg);
tq_status tq_check_parameters_used(const tq_parser *parser);

/* ---- statement.c ---- */

/* Skips line ends and semicolons. */
void tq_skip_separators(tq_parser *parser);
tq_status tq_expect_statement_end(tq_parser *parser);
/* `{ statements }` */
tq_status tq_parse_block(tq_parser *parser);
