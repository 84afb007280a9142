/* What the files of a run call in each other. state.h has the protocol. */
#pragma once

#include "graph/run/state.h"
#include "kernels/user.h"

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

#define TQ_LOAD_RELAXED(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)
#define TQ_STORE_RELAXED(atomic, value) \
    atomic_store_explicit(&(atomic), value, memory_order_relaxed)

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
