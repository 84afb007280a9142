/*
 * Finds programs that all wait for each other.
 *
 * A flow whose oldest step waits on an inner channel, with no time limit, says so in a `waits_for`.
 * Only a task of this run can end such a wait. The watchdog looks at every task twice, and reads
 * the waits in between. If all were idle both times and none has run, there was a moment when all
 * those waits held and no wake was on its way.
 */
#include "graph/run/run.h"

#include <stdio.h>

/* Soon enough for a person, and rare enough to cost nothing. */
#define INTERVAL (100 * TQ_MILLISECOND)

static bool all_idle(const tq_run *run, uint64_t *runs) {
    for (const tq_flow *flow = run->flows; flow < run->flows + run->flow_count; flow++) {
        if (!tq_task_is_idle(&flow->retirer.task, runs))
            return false;
        for (size_t i = 0; i < flow->lane_count; i++)
            if (!tq_task_is_idle(&flow->lanes[i].task, runs))
                return false;
    }
    return true;
}

static bool describe_wait(const tq_flow *flow, char *text, size_t room) {
    const char *name = flow->plan->program->name;
    const tq_channel *channel = flow->retirer.waits_for;
    if (channel) {
        snprintf(text, room, "%s waits for room in '%s'", name, channel->name);
        return true;
    }
    for (size_t i = 0; !channel && i < flow->lane_count; i++)
        channel = flow->lanes[i].waits_for;
    if (channel)
        snprintf(text, room, "%s waits for an item from '%s'%s", name, channel->name,
                 channel->feeders.count == 0 ? ", which no program feeds"
                 : channel->declaration && channel->declaration->stays_open
                     ? ", which has close=false"
                     : "");
    return channel;
}

/* Leaves who waits for what in the current message. */
static bool is_deadlocked(const tq_run *run) {
    uint64_t runs_before = 0, runs_after = 0;
    size_t waiting = 0;
    if (!all_idle(run, &runs_before))
        return false;
    tq_fail_static(TQ_DEADLOCK, "deadlock:");
    for (const tq_flow *flow = run->flows; flow < run->flows + run->flow_count; flow++) {
        char wait[2 * TQ_MAX_NAME + 64];
        if (flow->has_closed)
            continue;
        if (flow->is_closing || !describe_wait(flow, wait, sizeof wait))
            return false;
        tq_fail(TQ_DEADLOCK, "%s%s program %s", tq_last_error(), waiting++ ? ";" : "", wait);
    }
    return waiting > 0 && all_idle(run, &runs_after) && runs_before == runs_after;
}

static tq_status set_timer(tq_run *run) {
    return tq_timer_set(run->op_context.reactor, &run->watchdog_timer, tq_now() + INTERVAL);
}

static void look(tq_task *task) {
    tq_run *run = TQ_CONTAINER_OF(task, tq_run, watchdog);
    if (run->is_over)
        return;
    tq_status status = is_deadlocked(run) ? TQ_DEADLOCK : set_timer(run);
    if (status == TQ_OK)
        return;
    pthread_mutex_lock(&run->lock);
    /* A stop may leave steps that wait for what a halted program would have sent. They go back. */
    if (!run->is_stopping && run->flows_left > 0)
        tq_run_fail(run, status, tq_last_error());
    for (size_t i = 0; i < run->flow_count; i++)
        tq_flow_abandon(&run->flows[i]);
    pthread_mutex_unlock(&run->lock);
}

void tq_watchdog_init(tq_run *run) {
    tq_task_init(&run->watchdog, run->sched, look, false);
    run->watchdog_timer.waker = &run->watchdog.waker;
}

tq_status tq_watchdog_start(tq_run *run) {
    if (TQ_LOAD_RELAXED(run->is_watched) || atomic_exchange(&run->is_watched, true))
        return TQ_OK;
    tq_status status = set_timer(run);
    run->is_watched = status == TQ_OK;
    return status;
}
