/*
 * How a flow ends, on its retirer's task:
 *   1. Lanes are told to stop.
 *   2. The ops flush, and the completed steps' takes are settled.
 *   3. A failure is reported, and the outputs are finished or failed. This does not wait for the
 *      lanes: one may be inside a slow user function, for a step that will never complete.
 *   4. Once no lane is at work, the unfinished steps' takes go back and the variables are stored.
 */
#include "graph/run/run.h"

static void report_failure(tq_flow *flow, tq_status status, const char *message) {
    flow->retirer.has_failed = true;
    tq_run_fail(flow->run, status, message);
}

static void begin_closing(tq_flow *flow) {
    tq_run *run = flow->run;
    pthread_mutex_lock(&run->lock);
    flow->end = 0;
    flow->is_closing = true;
    /* A cut at a later step came from running ahead, and so never happened. */
    if (flow->cut.step == flow->retired && flow->cut.status != TQ_END) {
        flow->retirer.is_blamed = flow->cut.cause == TQ_STEP_FAULT;
        if (!flow->cut.message)
            report_failure(flow, TQ_NO_MEMORY, "out of memory");
        else if (flow->cut.cause == TQ_INPUT_ENDED)
            flow->retirer.has_report = true;
        else
            report_failure(flow, flow->cut.status, flow->cut.message);
    }
    pthread_mutex_unlock(&run->lock);
}

static void fail_late(tq_flow *flow, tq_status status) {
    if (status == TQ_OK)
        return;
    pthread_mutex_lock(&flow->run->lock);
    report_failure(flow, status, tq_last_error());
    pthread_mutex_unlock(&flow->run->lock);
}

/* False while a flush is under way. An abandoned flow does not wait for one. */
static bool flush_and_leave_outputs(tq_flow *flow) {
    tq_status status = tq_retire_flush(flow);
    if (status == TQ_PENDING && !flow->is_abandoned)
        return false;
    if (status == TQ_PENDING)
        tq_retire_unflushed(flow, TQ_ABANDONED);
    else
        fail_late(flow, status);
    fail_late(flow, tq_flow_leave_outputs(flow));
    return true;
}

/*
 * This stored `is_closing` and now reads whether a lane is running; a lane's run starts and then
 * reads `is_closing`. So a lane that is not running now will do no more work. One that is gets
 * woken, to see the flag and to wake the retirer in turn.
 */
static bool is_quiet(tq_flow *flow) {
    bool quiet = true;
    for (tq_lane *lane = flow->lanes; lane < flow->lanes + flow->lane_count; lane++) {
        if (tq_task_is_running(&lane->task) && !lane->has_left) {
            tq_task_wake(&lane->task);
            quiet = quiet && lane->has_left;
        }
    }
    return quiet;
}

/* A wake-up that has come to this flow may be one that another is waiting for. */
static void end_watches(tq_flow *flow) {
    for (size_t port = 0; port < flow->plan->ports.count; port++) {
        if (flow->intakes[port].queue)
            tq_queue_unwatch(flow->intakes[port].queue, TQ_READABLE);
        if (flow->outlets[port].queue)
            tq_queue_unwatch(flow->outlets[port].queue, TQ_WRITABLE);
    }
}

void tq_flow_close(tq_flow *flow) {
    tq_retirer *retirer = &flow->retirer;
    if (retirer->phase == TQ_RETIRING) {
        begin_closing(flow);
        retirer->phase = TQ_FLUSHING;
    }
    if (retirer->phase == TQ_FLUSHING && flush_and_leave_outputs(flow))
        retirer->phase = TQ_QUIETING;
    if (retirer->phase == TQ_QUIETING && is_quiet(flow)) {
        retirer->phase = TQ_CLOSED_DOWN;
        end_watches(flow);
        tq_run_flow_has_closed(flow);
    }
}
