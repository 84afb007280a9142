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
#include "kernels/user.h"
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

static inline tq_frame *tq_frame_of(const tq_flow *flow, uint64_t step) {
    return (tq_frame *)(flow->frames + (step & flow->frame_mask) * flow->frame_size);
}

static inline tq_word *tq_log_of(const tq_flow *flow, tq_frame *frame) {
    return (tq_word *)(frame->slots + flow->slot_count);
}

/* Between looks at the clock, in case steps have turned slow and hold back those before them. */
#define TQ_STEPS_PER_GLANCE 16

/* Covers two misses to another core, at the pace of the cheapest steps. */
#define TQ_FRAMES_AHEAD 16

/* Fetches a later frame, and a likely value of a nearer one. The caller must own both. */
static inline void tq_fetch_frames(const tq_flow *flow, uint64_t step) {
    tq_fetch_to_write(tq_frame_of(flow, step + TQ_FRAMES_AHEAD));
    tq_frame *nearer = tq_frame_of(flow, step + TQ_FRAMES_AHEAD / 2);
    const tq_tensor *value = nearer->logged > 1 ? tq_log_of(flow, nearer)[1].value : NULL;
    for (uint32_t slot = 0; !value && slot < TQ_MIN(flow->slot_count, 2); slot++)
        value = nearer->slots[slot];
    if (value)
        tq_fetch_to_write(value);
}

static inline tq_tensor *tq_value_of(const tq_flow *flow, const tq_frame *frame,
                                     tq_operand operand) {
    return TQ_LIKELY(operand >= 0) ? frame->slots[operand] : flow->constants[~operand];
}

static inline tq_status tq_node_run(const tq_node *node, tq_call *call, size_t output_count) {
    if (TQ_UNLIKELY(!node->user_run))
        return node->run(call);
    tq_status status = node->user_run(call, node->user_context);
    bool plainly_well =
        status == TQ_OK && (output_count == 0 || (output_count == 1 && call->outputs[0]));
    return TQ_LIKELY(plainly_well) ? TQ_OK : tq_user_result(call, status);
}

/*
 * A watch on another process's queue costs two thread wake-ups. So for a few microseconds a task
 * just goes to the back of its queue and tries again. True if it has; zero `*until` after a
 * success.
 */
static inline bool tq_polls(const tq_channel *channel, tq_task *task, tq_time *until) {
    if (channel->is_private)
        return false;
    tq_time now = tq_now();
    *until = *until ? *until : now + 10 * TQ_MICROSECOND;
    if (now < *until)
        tq_task_wake(task);
    return now < *until;
}

/* Takes `value`. */
static inline void tq_set_slot(tq_frame *frame, tq_operand slot, tq_tensor *value) {
    tq_tensor *old = frame->slots[slot];
    frame->slots[slot] = value;
    if (old)
        tq_drop(old);
}

#define TQ_LOAD(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)
#define TQ_STORE(atomic, value) atomic_store_explicit(&(atomic), value, memory_order_relaxed)

/* ---- flow.c: setting up and taking down ---- */

/* Makes the frames and the actors. */
tq_status tq_flow_build(tq_flow *flow, tq_run *run, const tq_plan *plan);
/* Opens and begins the ops that have state. */
tq_status tq_flow_open_ops(tq_flow *flow);
tq_status tq_flow_begin_ops(tq_flow *flow);
/* Lets go of all that the flow holds outside itself. No lane may be at work. */
void tq_flow_let_go(tq_flow *flow);
void tq_flow_free(tq_flow *flow);

/* ---- prelude.c: what a program does before its first step ---- */

tq_status tq_flow_claim_variables(tq_flow *flow);
tq_status tq_flow_make_queues(tq_flow *flow);

/* ---- channels.c, cycles.c and ends.c: the run's queues, and how ends travel along them ---- */

tq_status tq_channels_open(tq_run *run, const tq_run_options *options);
void tq_channels_close(tq_run *run);
void tq_channels_free(tq_run *run);
/* Whether another program of the run feeds this one. */
bool tq_flow_is_fed(const tq_flow *flow);

/* Before the launch. */
void tq_channels_plan_ends(tq_run *run);
void tq_channels_find_cycles(tq_run *run);
tq_status tq_flow_leave_outputs(tq_flow *flow);
/* These two under the run's lock. */
void tq_flow_leave_inputs(tq_flow *flow);
void tq_halt_inputs(tq_run *run);

/* ---- actor.c: which steps a lane works on, and when ---- */

void tq_actor_init(tq_actor *actor, tq_flow *flow, size_t index, tq_lane *lanes,
                   unsigned lane_count);
void tq_actor_offer(tq_actor *actor, void (*wake)(tq_task *task));

/* ---- window.c: how far steps may run ahead ---- */

uint64_t tq_flow_window(const tq_flow *flow);
/* The most steps that a lane should take on at once. */
uint64_t tq_flow_stride(const tq_flow *flow, uint64_t window);
void tq_lane_note_time(tq_lane *lane, uint64_t steps, tq_time elapsed);
void tq_lane_note_weight(tq_lane *lane, size_t heaviest);
void tq_flow_note_retired(tq_flow *flow, uint64_t retired);
/* Fires the bystander's waker once more than `retired` steps have retired. */
void tq_await_retirement(tq_flow *flow, tq_bystander *bystander, uint64_t retired);

/* ---- groups.c: which actors are fired as one ---- */

void tq_actor_note_cost(tq_actor *actor, uint64_t steps, tq_time elapsed);
void tq_flow_regroup(tq_flow *flow);

/* ---- fire.c: the nodes ---- */

/* Fires steps up to `limit`, each up to node `end`. False if `lane->next` waits for a waker. */
bool tq_lane_fire(tq_lane *lane, uint64_t limit, uint32_t end);
/* Puts the node's op and position before the current message. */
tq_status tq_fail_in_node(tq_status status, const tq_flow *flow, const tq_node *node);

/* ---- loan.c: the effects of an unfinished step ---- */

/* A node returns this to have the step's effects so far carried out, and then be fired again. */
static inline tq_status tq_lane_lend(tq_lane *lane) {
    lane->has_lent = true;
    return TQ_PENDING;
}

void tq_lend_log(tq_lane *lane, tq_frame *frame);
/* If either is false, the lane is woken when it has the log again. */
bool tq_has_log_back(tq_lane *lane, const tq_frame *frame);
bool tq_reclaim_log(tq_lane *lane, tq_frame *frame);
/* The retirer's side. */
tq_status tq_retire_lent_log(tq_flow *flow, uint64_t step);

/* ---- take.c: dequeue, and what becomes of its leases (laws 3 and 4) ---- */

tq_status tq_lane_take(tq_lane *lane, tq_frame *frame, const tq_node *node);
/* Ends a list of takings, oldest first. */
void tq_takings_end(tq_taking *takings, tq_outcome outcome);
/* Removes the frame's takings, and returns them oldest first. */
tq_taking *tq_frame_takings(tq_frame *frame);

/* ---- effects.c ---- */

/* Carries out the oldest step's log, and empties it. After TQ_PENDING it goes on where it was. */
tq_status tq_retire_log(tq_flow *flow, tq_frame *frame, uint64_t step);
/* TQ_OK once the ops have flushed, and the takes that waited for that are settled. */
tq_status tq_retire_flush(tq_flow *flow);
void tq_retire_unflushed(tq_flow *flow, tq_outcome outcome);

/* ---- retire.c and closing.c ---- */

void tq_retirer_init(tq_flow *flow);
/* Marks a step as the last, with the current message unless `status` is TQ_END. Any thread. */
void tq_flow_cut(tq_flow *flow, uint64_t step, tq_status status, tq_cause cause);
/* Under the run's lock: ends the flow now, and drops the steps under way. */
void tq_flow_abandon(tq_flow *flow);
/* Takes the closing as far as it can go for now. */
void tq_flow_close(tq_flow *flow);

/* ---- run.c and watchdog.c ---- */

/* Under the run's lock: keeps the first failure, and halts the inputs. */
void tq_run_fail(tq_run *run, tq_status status, const char *message);
void tq_run_flow_has_closed(tq_flow *flow);
void tq_watchdog_init(tq_run *run);
/* Call before waiting for an inner channel. */
tq_status tq_watchdog_start(tq_run *run);
