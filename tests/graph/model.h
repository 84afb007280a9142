/*
 * A random pipeline as a tree, and what running it one op after another gives. Nothing here calls
 * tenq: the tree is written out as text for it, and evaluated directly for comparison.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_PROGRAMS = 3, MAX_DEPTH = 4, MAX_ROWS = 5, MAX_TALLIES = 64, MAX_NODES = 4096 };

/* Every variable is int64: a scalar, or a vector of any length. */
enum {
    FIRST_SCALAR = 0,
    FIRST_KEPT = 5, /* scalars that persist */
    FED = FIRST_KEPT + 2,
    FIRST_VECTOR,
    FIRST_COUNTER = FIRST_VECTOR + 2, /* a loop's count and its limit, for each depth */
    VARIABLES = FIRST_COUNTER + 2 * MAX_DEPTH,
};

/* Of each queue from FIRST_LINK on, there is one per program. */
enum {
    INPUT_A,
    INPUT_B,
    FEED,
    FIRST_LINK,                                 /* from the program's parent to it */
    FIRST_LOOPBACK = FIRST_LINK + MAX_PROGRAMS, /* from the program to itself */
    FIRST_OUTPUT_A = FIRST_LOOPBACK + MAX_PROGRAMS,
    FIRST_OUTPUT_B = FIRST_OUTPUT_A + MAX_PROGRAMS,
    FETCH = FIRST_OUTPUT_B + MAX_PROGRAMS,
    FIRST_NOTES, /* no real queue: the calls of the effect `note` */
    QUEUES = FIRST_NOTES + MAX_PROGRAMS,
};

/* An item is a bare tensor, a tuple of two, or the fields "left" and "right". */
enum item_form { FORM_BARE, FORM_PAIR, FORM_FIELDS };

enum node_kind {
    /* Expressions */
    NODE_LITERAL,  /* number */
    NODE_CONSTANT, /* a tensor that holds number */
    NODE_VARIABLE, /* which */
    NODE_BINARY,   /* left, which, right */
    NODE_USER,     /* which(left, number), with workers */
    NODE_SUM,      /* of left */
    NODE_THREES,   /* the sum of as many threes as left says; fails if that is negative */
    /* Statements */
    NODE_ASSIGN,  /* which = left */
    NODE_EFFECT,  /* left */
    NODE_ENQUEUE, /* left and perhaps right, on queue which; split if number */
    NODE_DEQUEUE, /* into the variables left and perhaps right; batch=number */
    NODE_SWITCH,  /* body is a list of cases */
    NODE_CASE,    /* before, the condition left (none for the default), and body */
    NODE_LOOP,    /* before, the condition left, and body */
};

enum binary_op { ADD, SUBTRACT, MULTIPLY, MAXIMUM, MINIMUM, LESS, EQUAL, AND, OR };

/* Those up to USER_TRIP are stateless. A blocking one does what the one before it does. */
enum user_op {
    USER_MIX,
    USER_MIX_IN_PLACE,
    USER_MIX_BLOCKING,
    USER_BELOW,  /* a hash, below number */
    USER_CHANCE, /* a bool, true for number in 100 */
    USER_TRIP,   /* its input, but fails for one in number */
    USER_TALLY,  /* the running hash of what this use has seen; number says which use */
    USER_TALLY_BLOCKING,
    USER_TICKET, /* a source, with no inputs */
    USER_TICKET_BLOCKING,
    USER_NOTE, /* an effect; number is the program */
    USER_NOTE_BLOCKING,
    USER_VETO, /* an effect that fails as USER_TRIP does */
    USER_OPS,
};

typedef struct model_node {
    enum node_kind kind;
    int which, workers;
    int64_t number;
    bool swapped; /* a dequeue names the fields in the other order */
    struct model_node *left, *right, *before, *body, *next;
    int line; /* in the text, once written */
} model_node;

typedef struct model_program {
    model_node *body;
    int parent;    /* of all but the first */
    int64_t steps; /* -1 for no count */
} model_program;

typedef struct model {
    model_program programs[MAX_PROGRAMS];
    int program_count;
    int failing_program; /* the one with an op that may fail, or -1 */
    struct {
        enum item_form form;
        int capacity;
        int length; /* of an input */
    } queues[QUEUES];
    int tickets;
    bool has_ports, presets_kept;
    bool shares_queues; /* the scope's queues are shared ones */
    int fetched[2];
    model_node nodes[MAX_NODES];
    int node_count;
} model;

typedef struct model_value {
    int64_t rows; /* -1 for a scalar */
    int64_t at[MAX_ROWS];
} model_value;

typedef struct model_item {
    int64_t leaf_count;
    model_value leaves[2];
} model_item;

typedef struct model_entry {
    model_item item;
    int64_t put_in, taken_in; /* steps */
} model_entry;

typedef struct model_queue {
    model_entry *entries;
    size_t count, room;
    size_t taken, settled; /* with the step that broke off, and without it */
} model_queue;

/* What the user ops remember. */
typedef struct model_state {
    int64_t tallies[MAX_TALLIES];
    int tickets_left;
} model_state;

typedef struct model_outcome {
    model_queue queues[QUEUES];
    int64_t steps[MAX_PROGRAMS];
    int64_t kept[MAX_PROGRAMS][FED - FIRST_KEPT];
    const model_node *failed; /* the op that did */
} model_outcome;

#define PRESET_KEPT 1000 /* what the scope has for the first of them, with `presets_kept` */
#define INITIAL_KEPT 7

extern const char *const model_user_op_names[USER_OPS];

typedef struct model_recipe {
    int programs;
    bool may_fail;
    bool is_long; /* thousands of steps and no blocking op, so that the run gets to tune itself */
} model_recipe;

void model_generate(model *pipeline, uint64_t seed, model_recipe recipe);

/* Sets each node's line. Free the text with free(). */
char *model_write(model *pipeline);
typedef struct model_name {
    char text[16];
} model_name;
model_name model_variable_name(int program, int variable);
model_name model_queue_name(int queue);

/* `first_steps`, unless it is -1, replaces the count of the first program. */
void model_evaluate(const model *pipeline, int64_t first_steps, model_outcome *outcome);
void model_outcome_free(model_outcome *outcome);
void model_append(model_queue *queue, model_item item, int64_t step);
/* One element of a user op's result. False if it fails or, for a source, has ended. */
bool model_apply(enum user_op op, int64_t input, int64_t number, model_state *state,
                 int64_t *result);
/* What a note records: its value, and how many items the program's outputs have had. */
model_item model_note(int64_t value, uint64_t put_on_a, uint64_t put_on_b);
