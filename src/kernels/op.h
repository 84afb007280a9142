/*
 * The op table. An op is one row; a site is one use of it, with its arguments bound and checked; a
 * call is one firing of a site.
 */
#pragma once

#include "core/item.h"
#include "sched/reactor.h"

#define TQ_MAX_WORKERS 1024
#define TQ_MAX_LIST_DEPTH TQ_MAX_RANK
#define TQ_MAX_BATCH (1 << 20)
#define TQ_MAX_PREFETCH (1 << 16)
#define TQ_MAX_QUEUE_NAMES 4096 /* in one queue_generator */

typedef enum tq_param_kind {
    TQ_PARAM_TENSOR,  /* a variable, a tensor, a number, or nested lists of numbers */
    TQ_PARAM_TENSORS, /* all the remaining arguments that have no key, bound as a list */
    TQ_PARAM_SHAPE,   /* a variable, or a list of integers and variables */
    TQ_PARAM_DTYPE,
    TQ_PARAM_BOOL,
    TQ_PARAM_INT,
    TQ_PARAM_INTS,  /* one integer, or a list of them */
    TQ_PARAM_FLOAT, /* an integer is bound as a float */
    TQ_PARAM_TEXT,
    TQ_PARAM_TEXTS,       /* a list */
    TQ_PARAM_QUEUE,       /* a name */
    TQ_PARAM_TENSOR_LIST, /* a list of one or more */
    TQ_PARAM_INDEX, /* a list of integers, variables, lists of three such or none, none and "..." */
} tq_param_kind;

static inline bool tq_takes_variables(tq_param_kind kind) {
    return kind == TQ_PARAM_TENSOR || kind == TQ_PARAM_TENSORS || kind == TQ_PARAM_SHAPE ||
           kind == TQ_PARAM_TENSOR_LIST || kind == TQ_PARAM_INDEX;
}

typedef struct tq_param {
    const char *name;
    tq_param_kind kind;
    bool optional;
} tq_param;

typedef enum tq_role {
    TQ_ROLE_PURE,    /* no state: any thread may fire it for any step, and several at once */
    TQ_ROLE_ORDERED, /* fired in step order, ahead of the effects */
    TQ_ROLE_SOURCE,  /* ordered, and an input: TQ_END ends the run */
    TQ_ROLE_EFFECT,  /* no outputs; fired when its turn comes by law 1 */
    /* The run itself carries out these, from the site's parameters. */
    TQ_ROLE_ENQUEUE,
    TQ_ROLE_DEQUEUE,
    TQ_ROLE_MAKE_QUEUES,
    TQ_ROLE_SEED,
} tq_role;

/* Positions in `params`. */
enum { TQ_ENQUEUE_QUEUE, TQ_ENQUEUE_VALUES, TQ_ENQUEUE_SPLIT, TQ_ENQUEUE_FIELDS };
enum {
    TQ_DEQUEUE_QUEUE,
    TQ_DEQUEUE_BATCH,
    TQ_DEQUEUE_LINGER,
    TQ_DEQUEUE_FIELDS,
    TQ_DEQUEUE_PREFETCH
};
enum { TQ_MAKE_QUEUES_NAMES, TQ_MAKE_QUEUES_CAPACITY };

typedef struct tq_site tq_site;

/* What the ops of one run share. */
typedef struct tq_op_context {
    tq_reactor *reactor;
    bool overwrite;
    size_t program;         /* the number of the program whose site is being opened */
    struct tq_files *files; /* made by the first op that needs it, freed by the last one's close */
} tq_op_context;

struct tq_call {
    const tq_site *site;
    void *state;         /* from `open` */
    tq_tensor **inputs;  /* borrowed */
    tq_tensor **outputs; /* start NULL; the caller owns whatever is left here, even on failure */
    /* Bit i: the caller is done with input i, so the op may take it and leave NULL in its place. */
    uint64_t movable;
    uint64_t step;
    uint64_t random_key; /* for a `random` op: differs by seed, run, program, step and draw */
    tq_waker *waker;     /* for TQ_PENDING, which leaves inputs and outputs as they were */
    /* If set, the input of an op that `reduces` has elements but no data: this computes them.
     */
    const struct tq_sweep *source;
};

typedef struct tq_op {
    const char *name;
    const char *summary;
    tq_param params[TQ_MAX_PARAMS]; /* up to the first with no name */
    int outputs;
    tq_role role;
    bool elementwise; /* may write over an input that it is also given as another */
    bool reduces;     /* its one input may come as a tq_call's `source` */
    bool random;
    bool blocking;
    bool items;             /* inputs may be records */
    bool in_place;          /* written as a statement, it sets its first input */
    unsigned keeps_numbers; /* bit i: a number given for parameter i does not become a tensor */
    int variant;            /* tells apart rows that share their functions */

    /* Optional: checks the bound parameters, and may set `site->attributes` (freed with free). */
    tq_status (*prepare)(tq_site *site);
    /* Optional: the type and shape rule. Outputs start unknown. It fails only on what is known. */
    tq_status (*infer)(const tq_site *site, const tq_type *inputs, tq_type *outputs);
    tq_status (*run)(tq_call *call);

    /* Optional, for ops with state. Opening changes nothing outside the process. */
    tq_status (*open)(const tq_site *site, tq_op_context *context, void **state);
    /* Called once every site of the run has opened: the time to create or replace a file. */
    tq_status (*begin)(void *state);
    /* TQ_OK once all that `run` accepted would outlive the process; TQ_PENDING until then. */
    tq_status (*flush)(void *state, tq_waker *waker);
    /* Cancels what is in flight and frees the state. No waker fires afterwards. */
    void (*close)(void *state);
} tq_op;

struct tq_site {
    const tq_op *op;
    const tq_arg *args; /* a deep copy, as they were given */
    size_t arg_count;
    const tq_arg *params[TQ_MAX_PARAMS]; /* by position; NULL if left out or none */
    /*
     * A call's inputs, in the order of the parameters: each is a TQ_ARG_NAME, or a TQ_ARG_TENSOR
     * that the caller passes as it stands. Every literal in a tensor parameter has become such a
     * tensor, but for the numbers that the op keeps to itself.
     */
    const tq_arg *const *inputs;
    size_t input_count, output_count;
    uint8_t first_input[TQ_MAX_PARAMS]; /* where each parameter's inputs start */
    unsigned workers;                   /* a user op's `workers=N`; otherwise 0 */
    void *attributes;
};

/* Errors from these and from the ops' own functions leave it to the caller to name the op. */
tq_status tq_site_new(const char *op, const tq_arg *args, size_t arg_count, size_t output_count,
                      tq_site **site);
void tq_site_free(tq_site *site);
/* `inputs` has a type for each of the site's inputs. */
tq_status tq_site_infer(const tq_site *site, const tq_type *inputs, tq_type *outputs);

/* A built-in or registered op, borrowed until it is unregistered; the error has a suggestion. */
tq_status tq_op_find(const char *name, const tq_op **op);

/* For `prepare`: fails unless the integer parameter `param` is left out or from 1 to `most`. */
tq_status tq_check_count(const tq_site *site, int param, int64_t most);

/* What is known of `tensor` once it exists. Nothing is known of a record. */
tq_type tq_type_of(const tq_tensor *tensor);

/* Whether a bound argument is one of the call's inputs. */
static inline bool tq_is_input(const tq_arg *arg) {
    return arg->kind == TQ_ARG_NAME || arg->kind == TQ_ARG_TENSOR;
}

/* A reference to input `index`: the caller's own if it is movable. */
static inline tq_tensor *tq_call_take(tq_call *call, size_t index) {
    tq_tensor *input = call->inputs[index];
    if (!(call->movable >> index & 1))
        return tq_keep(input);
    call->inputs[index] = NULL;
    return input;
}
