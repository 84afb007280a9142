/*
 * tenq: tensors through pipelines. This header is the whole public API.
 *
 * Rules that hold for every call:
 * - A call that can fail returns a tq_status, and tq_last_error() then has the message. A call that
 *   fails changes nothing and keeps no argument, unless it says otherwise.
 * - Pointers are borrowed for the length of the call, unless it says "takes". What comes back
 *   through an out parameter is the caller's to release, unless it says "borrowed".
 * - Releasing or freeing NULL does nothing.
 * - A timeout is in seconds: 0 tries once, and TQ_FOREVER has no limit.
 * - Each section states its thread safety.
 */
#ifndef TENQ_H
#define TENQ_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define TQ_VERSION "0.1.0"
#define TQ_FOREVER HUGE_VAL

/* ---- Errors and waits. Their state belongs to the calling thread. ---- */

typedef enum tq_status {
    TQ_OK,
    TQ_END,         /* the stream is over: nothing more to read */
    TQ_TIMEOUT,     /* also a try that found the queue full or empty */
    TQ_INTERRUPTED, /* see tq_on_wait and tq_run_stop */
    TQ_CLOSED,      /* a put on a closed queue, or any call on a removed one */
    TQ_FAILED,      /* a user op or a producer failed, or items were set aside */
    TQ_INVALID,     /* a wrong value, shape or program text */
    TQ_TYPE,        /* a wrong dtype or kind of argument */
    TQ_RANGE,       /* an index out of range */
    TQ_NOT_FOUND,
    TQ_EXISTS,
    TQ_CONFLICT, /* settings that disagree, or two programs that would race */
    TQ_DEADLOCK,
    TQ_LIMIT, /* past a documented limit */
    TQ_NO_MEMORY,
    TQ_IO,
    TQ_CORRUPT, /* a damaged or foreign file, segment or item */
} tq_status;

/* The message of this thread's latest failure; borrowed until its next one. */
const char *tq_last_error(void);

/* Sets this thread's message and returns `status`. User ops report errors with it. */
tq_status tq_fail(tq_status status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/*
 * While this thread sleeps inside tenq, it calls `interrupted` after each signal and at least every
 * 50 ms. If that returns true, the wait ends with TQ_INTERRUPTED. NULL removes the check.
 */
void tq_on_wait(bool (*interrupted)(void *context), void *context);

/* ---- Tensors. Any thread may read, retain or release one; write only as its sole owner. ---- */

#define TQ_MAX_RANK 8

/* Stored items hold these numbers, so they never change. */
typedef enum tq_dtype {
    TQ_BOOL,
    TQ_INT8,
    TQ_INT16,
    TQ_INT32,
    TQ_INT64,
    TQ_UINT8,
    TQ_UINT16,
    TQ_UINT32,
    TQ_UINT64,
    TQ_FLOAT16,
    TQ_BFLOAT16,
    TQ_FLOAT32,
    TQ_FLOAT64,
    TQ_COMPLEX64,
    TQ_COMPLEX128,
    TQ_ANY_DTYPE, /* in a tq_type: known only at run time */
} tq_dtype;

const char *tq_dtype_name(tq_dtype dtype);
size_t tq_dtype_size(tq_dtype dtype);
tq_status tq_dtype_parse(const char *name, tq_dtype *dtype);

/* Dense, in C order, and reference-counted. */
typedef struct tq_tensor tq_tensor;

/* The elements start undefined. */
tq_status tq_tensor_new(tq_dtype dtype, int rank, const int64_t *shape, tq_tensor **tensor);
tq_status tq_tensor_from(tq_dtype dtype, int rank, const int64_t *shape, const void *elements,
                         tq_tensor **tensor);
/* No copy: tenq only reads `elements`, and calls `release` (if any) on whichever thread is last. */
tq_status tq_tensor_wrap(tq_dtype dtype, int rank, const int64_t *shape, const void *elements,
                         void (*release)(void *context), void *context, tq_tensor **tensor);
/* Makes `*tensor` safe to write: if anyone else can see its bytes, swaps it for a copy. */
tq_status tq_tensor_unshare(tq_tensor **tensor);
tq_tensor *tq_tensor_retain(tq_tensor *tensor);
void tq_tensor_release(tq_tensor *tensor);

tq_dtype tq_tensor_dtype(const tq_tensor *tensor);
int tq_tensor_rank(const tq_tensor *tensor);
const int64_t *tq_tensor_shape(const tq_tensor *tensor);
size_t tq_tensor_count(const tq_tensor *tensor);
size_t tq_tensor_bytes(const tq_tensor *tensor);
void *tq_tensor_data(const tq_tensor *tensor);

/* Returns the pooled buffers of this thread, and those that no thread holds, to the allocator. */
void tq_trim(void);

/* ---- Items: what a queue carries. Immutable, so any thread may use one. ---- */

#define TQ_MAX_LEAVES 65536
#define TQ_MAX_PATH 1024

/* What a leaf's tensor stands for. Stored items hold these numbers, so they never change. */
typedef enum tq_kind {
    TQ_KIND_TENSOR,
    TQ_KIND_SCALAR, /* a plain number or bool: rank 0 */
    TQ_KIND_TEXT,   /* UTF-8: uint8, rank 1 */
    TQ_KIND_BYTES,  /* uint8, rank 1 */
    TQ_KIND_NONE,   /* this kind and those below: uint8, shape [0] */
    TQ_KIND_EMPTY_LIST,
    TQ_KIND_EMPTY_TUPLE,
    TQ_KIND_EMPTY_DICT,
} tq_kind;

/*
 * A path places a leaf in a nested value: `image`, `meta.size`, `boxes[2]` in a list, `(0)` in a
 * tuple, and "" for a value on its own. docs/items.md has the grammar.
 */
typedef struct tq_leaf {
    const char *path;
    tq_kind kind;
    tq_tensor *tensor;
} tq_leaf;

typedef struct tq_item tq_item;

/* A tensor is an item of one leaf as it stands: the same object, and the same reference. */
static inline tq_item *tq_item_of(tq_tensor *tensor) {
    return (tq_item *)tensor;
}
/* The reverse, again with the same reference; NULL if the item's leaves have paths. */
tq_tensor *tq_item_tensor(tq_item *item);

/* The leaves come in depth-first order. Copies the paths and retains the tensors. */
tq_status tq_item_new(const tq_leaf *leaves, size_t count, tq_item **item);
tq_item *tq_item_retain(tq_item *item);
void tq_item_release(tq_item *item);
size_t tq_item_leaf_count(const tq_item *item);
/* The path and the tensor are borrowed from the item. Past the last leaf, both are NULL. */
tq_leaf tq_item_leaf(const tq_item *item, size_t index);

/*
 * ---- Queues ----
 * A tq_queue is a handle, and any number of threads may call on one at once. Each handle counts as
 * one producer and one consumer, so give a thread its own if it finishes or holds items on its own.
 */

typedef struct tq_queue tq_queue;

#define TQ_MAX_CAPACITY (1 << 24) /* also the most items in a batch */

/* A zero leaves the setting unstated. */
typedef struct tq_queue_options {
    size_t capacity;         /* waiting items; 64 */
    size_t bytes;            /* a shared queue's cap on memory; 1 GiB */
    unsigned producers;      /* how many must finish before the queue closes; 1 */
    unsigned max_deliveries; /* failures before an item is set aside; 5 */
    bool drop_oldest;        /* a put on a full queue drops the oldest item, and never waits */
    bool one_to_one;         /* private: a promise that puts never overlap, nor do takes and gets */
} tq_queue_options;

/* A private queue, which lives as long as its handles. `options` may be NULL. */
tq_status tq_queue_new(const tq_queue_options *options, tq_queue **queue);
/* This machine's queue `name`, created if missing. With NULL it lives as long as its handles. */
tq_status tq_queue_open(const char *name, const tq_queue_options *options, tq_queue **queue);
/* Another handle on the same queue and stream. */
tq_status tq_queue_dup(tq_queue *queue, tq_queue **other);
/* Call it last: after every other call on the handle has returned and every lease has ended. */
void tq_queue_release(tq_queue *queue);

/* Takes `item` on success. */
tq_status tq_queue_put(tq_queue *queue, tq_item *item, double timeout);
/* Takes the first `*put` items, which is all of them on success. */
tq_status tq_queue_put_many(tq_queue *queue, tq_item *const *items, size_t count, size_t *put,
                            double timeout);

/* A take and a settle at once. At the end: TQ_END, or TQ_FAILED with the cause. */
tq_status tq_queue_get(tq_queue *queue, tq_item **item, double timeout);
/* Waits for one item, and gets up to `most` of those that wait. */
tq_status tq_queue_get_many(tq_queue *queue, tq_item **items, size_t most, size_t *count,
                            double timeout);
/* Up to `size` items stacked into one. `linger` limits the wait after the first. */
tq_status tq_queue_get_batch(tq_queue *queue, size_t size, double linger, tq_item **batch,
                             double timeout);

/* An item that a consumer holds. It ends with one settle or give-back, on the same handle. */
typedef struct tq_lease {
    tq_item *item;     /* borrowed and read-only; retain it to keep it past the lease */
    uint32_t failures; /* of earlier deliveries */
    uint64_t internal[2];
} tq_lease;

tq_status tq_queue_take(tq_queue *queue, tq_lease *lease, double timeout);
/* The items that tq_queue_get_batch would stack, as `*count` leases. */
tq_status tq_queue_take_batch(tq_queue *queue, size_t size, double linger, tq_lease *leases,
                              size_t *count, double timeout);
/* Stacks leased items leaf by leaf, into a copy. */
tq_status tq_leases_stack(const tq_lease *leases, size_t count, tq_item **batch);
void tq_queue_settle(tq_queue *queue, const tq_lease *leases, size_t count);
/* The items are served first. With `failed`, each is a step nearer to being set aside. */
void tq_queue_give_back(tq_queue *queue, const tq_lease *leases, size_t count, bool failed);

/* Room for one tensor in the queue's own memory. It ends with one commit or cancel. */
typedef struct tq_reservation {
    tq_tensor *tensor; /* borrowed: fill it, and do not write to it after the commit */
    uint64_t internal[2];
} tq_reservation;

tq_status tq_queue_reserve(tq_queue *queue, tq_dtype dtype, int rank, const int64_t *shape,
                           tq_reservation *reservation, double timeout);
/* Ends the reservation on success; after a failure, commit again or cancel. */
tq_status tq_queue_commit(tq_queue *queue, tq_reservation *reservation, double timeout);
void tq_queue_cancel(tq_queue *queue, tq_reservation *reservation);

/* This producer is done, and its puts now fail. The last one to finish closes the queue. */
tq_status tq_queue_finish(tq_queue *queue);
/* Ends the stream for everyone: puts fail, and readers drain it and then see the end. */
tq_status tq_queue_close(tq_queue *queue);
/* Closes it, and readers get TQ_FAILED with `cause` where they would see the end. */
tq_status tq_queue_fail(tq_queue *queue, const char *cause);
/* If its stream is closed, moves this handle to the next, and starts that unless another has. */
tq_status tq_queue_reopen(tq_queue *queue);
/* The number of this handle's stream. That in tq_queue_stats is the newest. */
uint64_t tq_queue_stream(const tq_queue *queue);

typedef struct tq_queue_stats {
    uint64_t capacity, waiting, held;
    uint64_t put, settled, redelivered, failed, dropped; /* `failed` counts items set aside */
    uint64_t stream;
    bool closed;
} tq_queue_stats;

tq_status tq_queue_get_stats(tq_queue *queue, tq_queue_stats *stats);

/*
 * ---- Shared queues. Any thread may call. ----
 * They live in $TENQ_DIR. A name has no slash or control character, and does not start with a dot.
 * In a forked child a handle goes on working, as a new producer and consumer. The leases and
 * reservations that it inherits stay the parent's: ending one there has no effect on it. The views
 * that it inherits become its own copies.
 */

#define TQ_MAX_QUEUE_NAME 200 /* bytes */
#define TQ_MAX_QUEUE_BYTES ((uint64_t)1 << 37)
#define TQ_MAX_PROCESSES 1024  /* on one queue at a time */
#define TQ_MAX_CONSUMERS 16384 /* handles of one queue that have taken, in all processes */

/* As tq_queue_open, but TQ_NOT_FOUND if there is no such queue. */
tq_status tq_queue_open_existing(const char *name, const tq_queue_options *options,
                                 tq_queue **queue);
/*
 * A handle that is served the items that `queue` has set aside, oldest first, and then TQ_END.
 * Settling one deletes it, and giving it back sets it aside again.
 */
tq_status tq_queue_open_set_aside(tq_queue *queue, tq_queue **reader);

/* The queue's file, to pass to another process; borrowed from the handle. -1 if it is not shared.
 */
int tq_queue_descriptor(const tq_queue *queue);
/* A handle on the current stream of the queue in that file. The descriptor stays the caller's. */
tq_status tq_queue_open_descriptor(int descriptor, tq_queue **queue);
/* Another handle, on a stream that has begun: say, that of the process which passed the queue. */
tq_status tq_queue_open_stream(tq_queue *queue, uint64_t stream, tq_queue **other);

/*
 * Deletes a queue, and its handles get TQ_CLOSED. Without `force`, TQ_CONFLICT if it has items, be
 * they waiting, held or set aside, and TQ_CORRUPT if it is damaged.
 */
tq_status tq_queue_remove(const char *name, bool force);

/* The names of this machine's queues in byte order, and then NULL. One free() frees them all. */
tq_status tq_queue_list(char ***names);

/* A process that has handles on a queue. */
typedef struct tq_queue_member {
    int pid;          /* as that process sees it */
    char command[16]; /* its short name, which may hold any byte but zero */
    uint32_t handles, producers, held;
    bool waits_to_put, waits_to_take; /* it is asleep on a full or an empty queue */
} tq_queue_member;

typedef struct tq_queue_report {
    tq_queue_stats stats;
    tq_queue_options settings;  /* in force, be they stated or defaults */
    uint64_t memory;            /* bytes that are backed now */
    uint64_t finished;          /* producers of the current stream */
    double put_wait, take_wait; /* seconds that all processes together have slept so far */
    size_t member_count;
    tq_queue_member *members;
} tq_queue_report;

/* Looks at a queue as neither producer nor consumer. One free() frees the report. */
tq_status tq_queue_inspect(const char *name, tq_queue_report **report);

/* ---- Ops. Any thread may evaluate or register one. ---- */

#define TQ_MAX_OPERANDS 64 /* variables that one op reads, and that it sets */

typedef enum tq_arg_kind {
    TQ_ARG_NONE,
    TQ_ARG_BOOL, /* in `integer` */
    TQ_ARG_INT,
    TQ_ARG_UINT, /* above INT64_MAX */
    TQ_ARG_FLOAT,
    TQ_ARG_COMPLEX,
    TQ_ARG_TEXT,
    TQ_ARG_DTYPE, /* in `integer` */
    TQ_ARG_NAME,  /* a variable or a queue, in `text` */
    TQ_ARG_LIST,
    TQ_ARG_TENSOR,
} tq_arg_kind;

/* One argument of an op. Those with a `key` follow those without, as in a .tq file. */
typedef struct tq_arg {
    const char *key;
    tq_arg_kind kind;
    union {
        int64_t integer;
        uint64_t natural;
        double real;
        double parts[2];
        const char *text;
        tq_tensor *tensor;
        struct {
            const struct tq_arg *items;
            size_t count;
        } list;
    } as;
} tq_arg;

/* Initialisers for C. A key goes after the value: TQ_INT(32, .key = "batch"). */
/* clang-format off */
#define TQ_FLAG(...) {.kind = TQ_ARG_BOOL, .as.integer = __VA_ARGS__}
#define TQ_INT(...) {.kind = TQ_ARG_INT, .as.integer = __VA_ARGS__}
#define TQ_REAL(...) {.kind = TQ_ARG_FLOAT, .as.real = __VA_ARGS__}
#define TQ_TEXT(...) {.kind = TQ_ARG_TEXT, .as.text = __VA_ARGS__}
#define TQ_DTYPE(...) {.kind = TQ_ARG_DTYPE, .as.integer = __VA_ARGS__}
#define TQ_NAME(...) {.kind = TQ_ARG_NAME, .as.text = __VA_ARGS__}
#define TQ_TENSOR(...) {.kind = TQ_ARG_TENSOR, .as.tensor = __VA_ARGS__}
#define TQ_LIST(...) {.kind = TQ_ARG_LIST, .as.list = {TQ_ARGS(__VA_ARGS__)}}
/* clang-format on */
/* These two stand for an array and its length. */
#define TQ_ARGS(...) \
    (const tq_arg[]){__VA_ARGS__}, sizeof((const tq_arg[]){__VA_ARGS__}) / sizeof(tq_arg)
#define TQ_NAMES(...) \
    (const char *const[]){__VA_ARGS__}, sizeof((const char *const[]){__VA_ARGS__}) / sizeof(char *)

/* Runs a pure op at once, on tensors and literals. An in-place op such as full_ keeps law 2. */
tq_status tq_eval(const char *op, const tq_arg *args, size_t arg_count, tq_tensor **outputs,
                  size_t output_count);
/* Restarts the random numbers that tq_eval draws, for the whole process. It starts with seed 0. */
void tq_eval_seed(uint64_t seed);

#define TQ_MAX_PARAMS 10
#define TQ_ANY_OUTPUTS (-1) /* one or more */

/* What a binding needs to offer a built-in op. Its text is never freed. */
typedef struct tq_op_info {
    const char *name, *summary;
    int outputs;
    bool pure;     /* tq_eval can run it */
    bool in_place; /* as a statement, it sets its first argument */
    size_t param_count;
    struct {
        const char *name;
        bool optional;
        bool tensor;   /* it takes variables and tensors of any dtype */
        bool variadic; /* it takes all the remaining arguments that have no key */
    } params[TQ_MAX_PARAMS];
} tq_op_info;

/* Describes the built-in op number `index`; false past the last. */
bool tq_op_describe(size_t index, tq_op_info *info);

/* One firing of a user op; valid until its function returns. */
typedef struct tq_call tq_call;

/* Borrowed and read-only. */
tq_tensor *tq_call_input(const tq_call *call, size_t index);
/* Takes `tensor`. */
void tq_call_set_output(tq_call *call, size_t index, tq_tensor *tensor);
/*
 * Makes input `index` the output `index` and returns it, borrowed, to be written in place. It is a
 * copy if anyone else can see the input, and NULL if there is no memory for that.
 */
tq_tensor *tq_call_update(tq_call *call, size_t index);
uint64_t tq_call_step(const tq_call *call);

/*
 * Each use of an op in a program is called for one step at a time, in step order, unless it says
 * `workers=N`. Different uses may run at once. An op with outputs may run ahead, for steps that
 * never complete. An op with none is an effect: it runs once all before it has succeeded. An op
 * with outputs and no inputs is a source, and returns TQ_END when it has no more.
 */
typedef struct tq_user_op {
    const char *name;
    size_t inputs, outputs;
    tq_status (*run)(tq_call *call, void *context);
    void *context;
    bool blocking; /* it may sleep or wait, so it gets a thread of its own */
    bool items;    /* its inputs may be whole items: see tq_item_of and tq_item_tensor */
    void (*release)(void *context); /* optional: called once unregistered and unused */
} tq_user_op;

tq_status tq_op_register(const tq_user_op *op);
/* Frees the name. Programs that already use the op keep it. */
tq_status tq_op_unregister(const char *name);

/* A library given to `tenq run --plugin` defines this, and registers its ops in it. */
tq_status tq_plugin_init(void);

/*
 * ---- Programs ----
 * A pipeline is what a .tq file holds: queue declarations, and programs that run together. One
 * thread at a time may build it, and not while it runs. Any number may run it at once.
 */

typedef struct tq_pipeline tq_pipeline;
typedef struct tq_program tq_program;

#define TQ_ENDLESS UINT64_MAX

/* What is known of a value before the run. -1 stands for an unknown rank or dimension. */
typedef struct tq_type {
    tq_dtype dtype;
    int rank;
    int64_t shape[TQ_MAX_RANK];
} tq_type;

tq_status tq_pipeline_new(tq_pipeline **pipeline);
/* `params` is NULL, or "name=value" strings that end with a NULL. */
tq_status tq_pipeline_parse(const char *text, const char *const *params, tq_pipeline **pipeline);
tq_status tq_pipeline_load(const char *path, const char *const *params, tq_pipeline **pipeline);
/* The .tq text of the pipeline. Free it with free(). */
tq_status tq_pipeline_print(const tq_pipeline *pipeline, char **text);
void tq_pipeline_free(tq_pipeline *pipeline);

/*
 * Declares a queue, with the settings of a .tq `queue` line as keyed arguments. It is the scope's
 * queue of that name if there is one. Queues that are not declared must be in the scope.
 */
tq_status tq_pipeline_queue(tq_pipeline *pipeline, const char *name, const tq_arg *settings,
                            size_t count);
/* Adds a program, borrowed from the pipeline. It has no step count until one is set. */
tq_status tq_pipeline_program(tq_pipeline *pipeline, const char *name, tq_program **program);
/* The pipeline's program number `index`, borrowed; NULL past the last. */
tq_program *tq_pipeline_program_at(const tq_pipeline *pipeline, size_t index);
void tq_program_set_steps(tq_program *program, uint64_t steps);

/* Appends `outputs = op(args)`, and checks it. */
tq_status tq_program_op(tq_program *program, const char *const *outputs, size_t output_count,
                        const char *op, const tq_arg *args, size_t arg_count);
/* Declares a variable that is fed to each step. `type` may be NULL. */
tq_status tq_program_data(tq_program *program, const char *name, const tq_type *type);
/* Declares a persistent variable, kept in the scope. `type` may be NULL. */
tq_status tq_program_var(tq_program *program, const char *name, const tq_type *type);
tq_status tq_program_type(const tq_program *program, const char *name, tq_type *type);

typedef struct tq_variable_info {
    const char *name; /* borrowed from the program */
    bool fed, persistent;
    tq_type declared; /* if it is either */
} tq_variable_info;

/* Describes the program's variable number `index`; false past the last. */
bool tq_program_describe(const tq_program *program, size_t index, tq_variable_info *info);

/*
 * Blocks. Each call but tq_program_while opens one, and tq_program_end closes the innermost.
 *   init(v) OPS end                    OPS set v, at the start of a run whose scope lacks it
 *   switch [OPS case(c) OPS end]... [default OPS end] end
 *   loop OPS while(c) OPS end
 * The ops before a case run only if no earlier case was taken.
 */
tq_status tq_program_init(tq_program *program, const char *var);
tq_status tq_program_switch(tq_program *program);
tq_status tq_program_case(tq_program *program, const char *condition);
tq_status tq_program_default(tq_program *program);
tq_status tq_program_loop(tq_program *program);
tq_status tq_program_while(tq_program *program, const char *condition);
tq_status tq_program_end(tq_program *program);

/*
 * ---- Scopes: persistent variables and queues, by name. Any thread may call. ----
 * A forked child has the values that finished runs left, and must not touch its parent's runs.
 */

typedef struct tq_scope tq_scope;

tq_status tq_scope_new(tq_scope **scope);
/* Runs that use the scope keep it alive. */
void tq_scope_release(tq_scope *scope);
/* Retains `value`; NULL unsets. TQ_CONFLICT while a running program uses the variable. */
tq_status tq_scope_set(tq_scope *scope, const char *name, tq_tensor *value);
/* The value as the last finished run left it. */
tq_status tq_scope_get(tq_scope *scope, const char *name, tq_tensor **value);
/* Keeps a handle of its own on `queue`; NULL unsets. */
tq_status tq_scope_set_queue(tq_scope *scope, const char *name, tq_queue *queue);
tq_status tq_scope_get_queue(tq_scope *scope, const char *name, tq_queue **queue);
/* The scope's name number `index`, borrowed from it; NULL past the last. It may be unset by now. */
const char *tq_scope_name(tq_scope *scope, size_t index);
/* Restarts the random numbers of the runs in this scope. A new scope has seed 0. */
void tq_scope_seed(tq_scope *scope, uint64_t seed);

/* ---- Runs. Any thread may stop a run or read its counters; one waits for it and frees it. ---- */

typedef struct tq_run tq_run;

/* The variables that go into and come out of each step of a pipeline's only program. */
typedef struct tq_ports {
    const char *const *feeds;
    size_t feed_count;
    const char *const *fetches;
    size_t fetch_count;
} tq_ports;

/* A zero gives the default. */
typedef struct tq_run_options {
    tq_scope *scope;  /* an empty one */
    unsigned threads; /* as many as the affinity mask and the cgroup quota allow */
    uint64_t steps;   /* replaces the count of each program that no other program feeds */
    bool overwrite;   /* `write` may replace a file */
    tq_ports ports;
    tq_queue *feed;  /* an item per step, with a leaf per feed; its end ends the run */
    tq_queue *fetch; /* gets an item per step, with a leaf per fetch, and is closed at the end */
} tq_run_options;

/* The pipeline must outlive the run. `options` may be NULL. */
tq_status tq_run_start(tq_pipeline *pipeline, const tq_run_options *options, tq_run **run);
/* The run's result once it is over, or TQ_TIMEOUT or TQ_INTERRUPTED while it goes on. */
tq_status tq_run_wait(tq_run *run, double timeout);
bool tq_run_is_over(const tq_run *run);
/*
 * The first stop halts the inputs and drains the steps under way, and the result is TQ_OK. The
 * second abandons them, and the result is TQ_INTERRUPTED.
 */
void tq_run_stop(tq_run *run);
/* The steps that the pipeline's program number `index` has completed. */
uint64_t tq_run_steps(const tq_run *run, size_t index);
/* Abandons the run if it is not over, and waits for user functions to return. */
void tq_run_free(tq_run *run);

/* Start, wait and free. */
tq_status tq_pipeline_run(tq_pipeline *pipeline, const tq_run_options *options);

/*
 * Runs one step on the calling thread, with a tensor in `fed` for each of the ports' feeds, and
 * leaves one in `fetched` for each fetch (NULL if it has no value). TQ_END if an input had ended.
 */
tq_status tq_pipeline_step(tq_pipeline *pipeline, const tq_run_options *options,
                           tq_tensor *const *fed, tq_tensor **fetched, double timeout);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
