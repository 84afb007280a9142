/*
 * A run, and the flow of each of its programs.
 *
 * A flow works as a processor does. Each step under way has a frame, in a ring. The frames pass the
 * actors in order; an actor may work on step s once the one before it has passed s. Effects are
 * only logged in the frame. Behind the last actor the retirer carries them out, step by step, then
 * commits the step's variables, settles what it took, and frees the frame for a later step.
 *
 *     retired <= last actor's passed <= ... <= first actor's passed <= retired + window
 *
 * A frame belongs to whoever these cursors say. Each is stored with release by the task that moves
 * it, and loaded with acquire by the next, which is all that orders the frame's contents.
 *
 * A step that fails, or finds an input ended, is marked so and lowers `end`. It still travels to
 * the retirer, which does the effects before that point and closes the flow (closing.c). Later
 * steps have had no effect, and their takes go back.
 */
#pragma once

#include "graph/plan.h"
#include "graph/scope.h"
#include "queues/queue.h"
#include "sched/sched.h"

typedef struct tq_flow tq_flow;
typedef struct tq_actor tq_actor;
typedef struct tq_lane tq_lane;

/* A program or a private queue, in the search for cycles. */
typedef struct tq_vertex {
    bool is_on_cycle;
    const struct tq_vertex *component;
    uint32_t order, lowest;
    struct tq_vertex *below;
} tq_vertex;

/* A queue, as the programs of a run share it. */
typedef struct tq_channel {
    const char *name;
    const tq_queue_declaration *declaration; /* NULL if the pipeline has none */
    tq_queue *queue;
    bool is_private;
    bool is_inner; /* private, and nobody outside the run can reach it */
    bool is_tap;
    bool is_state; /* its items carry no holds: see cycles.c */
    bool drains;   /* a stop brings it to its end, so its readers can wait for that */
    tq_vertex vertex;
    TQ_ARRAY(tq_flow *) readers, feeders;
    /* Under the run's lock. */
    size_t readers_left, ending_feeders;
    bool discards;
    struct tq_channel *next_to_discard;
    atomic_bool is_deserted; /* the run stops, and its readers have gone: a put gives up quietly */
} tq_channel;

/* The leases of one take. */
typedef struct tq_taking {
    struct tq_taking *next;
    struct tq_intake *intake;
    tq_hold *hold; /* stands for this and the step's earlier takings; may be NULL */
    size_t count;
    tq_size_class size_class;
    tq_lease leases[];
} tq_taking;

/* A program's handle on a channel, and if it reads, the take in progress. */
typedef struct tq_intake {
    _Alignas(TQ_APART) tq_queue *queue;
    tq_channel *channel;
    bool is_sole_reader; /* of an inner channel, so an item never needs to go back */
    tq_taking *taking;
    tq_gathering gathering;
    tq_timer timer;
    uint64_t last_step; /* that took something, plus one */
    tq_time poll_until;
    tq_time suspect_until; /* 0 unless it may hold an item that has failed before */
} tq_intake;

typedef struct tq_outlet {
    tq_queue *queue;
    tq_channel *channel;
} tq_outlet;

/* A frame's log is a node, then its inputs, then the next node. */
typedef union tq_word {
    const tq_node *node;
    tq_tensor *value;
} tq_word;

#define TQ_STEP_CUT_SHORT UINT32_MAX

typedef struct tq_frame {
    uint32_t next_node; /* or TQ_STEP_CUT_SHORT */
    uint32_t logged;    /* words */
    uint32_t draws;     /* of random numbers */
    bool has_input;
    bool has_drained;     /* it took from a channel that a stop brings to its end */
    _Atomic uint8_t loan; /* of the log: see loan.c */
    tq_lane *lender;
    tq_taking *takings; /* newest first */
    tq_tensor *slots[]; /* and then the log */
} tq_frame;

/* An entry in the list of those who wait for a step to retire. */
typedef struct tq_bystander {
    struct tq_bystander *next;
    atomic_bool is_listed;
    tq_waker *waker;
} tq_bystander;

/* A task that fires an actor's nodes for the steps from `next` up to `end`. */
struct tq_lane {
    _Alignas(TQ_APART) tq_task task;
    tq_actor *actor;
    uint64_t next, end;
    uint64_t retired; /* as last seen */
    uint32_t quota;   /* steps that take about one time slice */
    uint32_t period;  /* of the flow, when it last ran on its own */

    _Atomic size_t weight; /* its largest result lately, in bytes */

    _Atomic(tq_channel *) waits_for; /* the oldest step waits here with no time limit */
    atomic_bool has_left;            /* it has seen the flow closing */
    bool has_lent;                   /* the log of step `next` */
    bool misread;                    /* an item that it took did not fit the dequeue */
    tq_bystander bystander;
    /* With several lanes, under the actor's lock. */
    uint64_t unfinished;
    bool is_idle;
    tq_lane *next_idle;
};

struct tq_actor {
    _Alignas(TQ_APART) _Atomic uint64_t passed;
    /* With several lanes. */
    uint64_t claimed;
    tq_lane *idle;
    pthread_mutex_t lock;

    _Alignas(TQ_APART) tq_flow *flow;
    tq_stage stage;
    tq_actor *before, *after; /* NULL at either end */
    tq_lane *lanes;
    unsigned lane_count;
    _Atomic uint32_t followers; /* the actors after it that it should fire too */
    _Atomic uint64_t cost;      /* of a step; 0 until it is known */
    tq_waker waker;             /* offers work to an idle lane */
    tq_bystander bystander;
};

typedef struct tq_variable_state {
    tq_claim claim;
    tq_tensor *committed;                     /* the retirer's: as of the last complete step */
    _Alignas(TQ_CACHE_LINE) tq_tensor *ahead; /* its actor's: as of the last step to pass */
} tq_variable_state;

typedef enum tq_phase { TQ_RETIRING, TQ_FLUSHING, TQ_QUIETING, TQ_CLOSED_DOWN } tq_phase;

typedef struct tq_retirer {
    tq_task task;
    tq_phase phase;
    uint32_t log_done; /* words of the oldest step's log */
    tq_item *outgoing; /* what the put at `log_done` is sending */
    tq_time poll_until;
    size_t rows_sent; /* of it, with split=true */
    _Atomic(tq_channel *) waits_for;
    /* Ops that buffer: what they have accepted since the last flush keeps its takes open. */
    bool is_dirty, is_flushing;
    tq_time flush_due;
    tq_timer flush_timer;
    tq_taking *unflushed, **unflushed_end;
    uint64_t period_start_step;
    tq_time period_start, review_due, review_interval;
    /* Why the flow closes. */
    bool has_failed, is_blamed, has_report;
} tq_retirer;

typedef enum tq_cause {
    TQ_INPUT_ENDED,   /* a natural end, even if there are set-aside items to report (law 4) */
    TQ_OUTSIDE_FAULT, /* such as a failed input, a closed queue or a full disk */
    TQ_STEP_FAULT,    /* the step's items may be to blame */
} tq_cause;

/* The earliest step that was cut short, and why. */
typedef struct tq_cut {
    uint64_t step;
    tq_status status;
    tq_cause cause;
    char *message;
} tq_cut;

struct tq_flow {
    /* Fixed once the run starts. */
    tq_run *run;
    const tq_plan *plan;
    void *block; /* that the arrays below lie in */
    tq_size_class block_class;
    char *frames;
    size_t frame_size;
    uint64_t frame_mask;
    uint32_t slot_count, log_room; /* the plan's, a load nearer */
    tq_tensor **constants;
    tq_memo *memos;
    tq_variable_state *variables; /* by cell */
    size_t claimed_count;
    void **op_states; /* by tq_node.target, from 1 */
    size_t opened_count;
    tq_intake *intakes; /* both by port */
    tq_outlet *outlets;
    tq_actor *actors;
    tq_lane *lanes;
    size_t lane_count;
    uint64_t random_key;
    uint32_t overlap;  /* steps that it takes to keep every lane busy */
    bool passes_holds; /* it feeds a private queue */

    /* Seldom written. */
    _Alignas(TQ_APART) _Atomic uint64_t end; /* the first step that will not run */
    _Atomic size_t weight;                   /* the largest result lately, in bytes */
    _Atomic uint32_t pace;                   /* steps that retire in a few milliseconds */
    _Atomic uint32_t period;                 /* counts the regroupings */
    atomic_bool is_halted;                   /* by a stop: it starts no more steps */
    atomic_bool is_abandoned, is_closing, has_closed;

    _Alignas(TQ_APART) _Atomic uint64_t retired;
    _Atomic(tq_bystander *) bystanders;

    _Alignas(TQ_APART) tq_retirer retirer;
    pthread_mutex_t memo_lock; /* held while constants are computed, so that they are only once */
    /* Under the run's lock. */
    tq_cut cut;
    size_t outputs_left; /* that still have a reader */
    bool will_end;       /* after a stop */
    tq_flow *next_to_visit;
    tq_vertex vertex;
};

struct tq_run {
    void *block; /* that the run lies in */
    tq_size_class block_class;
    tq_pipeline *pipeline;
    tq_scope *scope;
    tq_sched *sched;
    bool owns_scope;
    unsigned workers; /* 0 for a single step */
    tq_op_context op_context;
    tq_channel *channels;
    size_t channel_count, flow_count;
    tq_tensor **fetched; /* a single step's */
    atomic_bool is_stopping;
    _Atomic uint32_t is_over; /* sleepers wait on it */

    tq_task watchdog;
    tq_timer watchdog_timer;
    atomic_bool is_watched;

    pthread_mutex_t lock; /* guards the next four, and what is marked so above */
    size_t flows_left;
    unsigned stops;
    tq_status status;
    char message[TQ_MESSAGE_SIZE]; /* this and the flows are not zeroed */
    tq_flow flows[];
};
