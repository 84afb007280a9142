/* The public life of a run: start, stop, wait, free. A single step is a run with no workers. */
#include "graph/run/run.h"

#include "sched/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ABANDONED "the run was abandoned"

static const tq_run_options no_options;

static void halt(tq_run *run) {
    if (run->is_stopping || run->flows_left == 0)
        return;
    run->is_stopping = true;
    tq_halt_inputs(run);

    /* Those that wait for an input should now give up. The wake orders the flags before their run.
     */
    for (tq_flow *flow = run->flows; flow < run->flows + run->flow_count; flow++)
        for (size_t i = 0; !flow->is_closing && i < flow->plan->stages.count; i++)
            if (flow->actors[i].lane_count == 1)
                tq_task_wake(&flow->actors[i].lanes->task);
}

void tq_run_fail(tq_run *run, tq_status status, const char *message) {
    if (run->status == TQ_OK) {
        run->status = status;
        snprintf(run->message, sizeof run->message, "%s", message);
    }
    halt(run);
}

static void abandon(tq_run *run, tq_status status, const char *message) {
    tq_run_fail(run, status, message);
    for (size_t i = 0; i < run->flow_count; i++)
        tq_flow_abandon(&run->flows[i]);
}

void tq_run_stop(tq_run *run) {
    pthread_mutex_lock(&run->lock);
    if (run->flows_left > 0 && run->stops++ == 0)
        halt(run);
    else if (run->flows_left > 0)
        abandon(run, TQ_INTERRUPTED, ABANDONED);
    pthread_mutex_unlock(&run->lock);
}

void tq_run_flow_has_closed(tq_flow *flow) {
    tq_run *run = flow->run;
    tq_flow_let_go(flow);
    pthread_mutex_lock(&run->lock);
    tq_flow_leave_inputs(flow);
    flow->has_closed = true;
    bool is_last = --run->flows_left == 0;
    for (tq_flow *each = run->flows; is_last && each < run->flows + run->flow_count; each++)
        if (each->retirer.has_report)
            tq_run_fail(run, each->cut.status, each->cut.message);
    pthread_mutex_unlock(&run->lock);
    if (!is_last)
        return;
    tq_channels_close(run);
    run->is_over = true;
    if (run->workers > 0)
        tq_wake_sleepers(&run->is_over, TQ_THIS_PROCESS);
}

static void destroy(tq_run *run) {
    /* The watchdog's task and its timer may still be setting each other off. */
    tq_sched_stop(run->sched);
    tq_reactor_free(run->op_context.reactor);
    tq_sched_free(run->sched);
    for (size_t i = 0; i < run->flow_count; i++)
        tq_flow_free(&run->flows[i]);
    tq_channels_free(run);

    tq_pool_free(run->block, run->block_class);
}

static tq_status check_options(const tq_pipeline *pipeline, const tq_run_options *options) {
    if (options->threads > TQ_MAX_WORKERS)
        return tq_fail(TQ_LIMIT, "a run may have at most %d threads", TQ_MAX_WORKERS);
    if ((options->ports.feed_count || options->ports.fetch_count) && pipeline->programs.count != 1)
        return tq_fail(TQ_INVALID, "feeds and fetches need a pipeline of one program, not %zu",
                       pipeline->programs.count);
    return tq_pipeline_check(pipeline);
}

static uint64_t steps_of(const tq_flow *flow, const tq_run_options *options) {
    const tq_program *program = flow->plan->program;
    if (flow->plan->single_step)
        return 1;
    if (options->steps > 0 && !tq_flow_is_fed(flow))
        return options->steps;
    return program->has_steps ? program->steps : flow->plan->has_input ? TQ_ENDLESS : 1;
}

static tq_status for_each_flow(tq_run *run, tq_status (*action)(tq_flow *flow)) {
    for (size_t i = 0; i < run->flow_count; i++)
        TQ_TRY(action(&run->flows[i]));
    return TQ_OK;
}

/* What can be refused comes before what leaves a trace: files are replaced last of all. */
static tq_status set_up(tq_run *run, const tq_run_options *options) {
    run->owns_scope = !options->scope;
    if (options->scope)
        run->scope = tq_scope_retain(options->scope);
    else
        TQ_TRY(tq_scope_new(&run->scope));
    TQ_TRY(tq_reactor_new(&run->op_context.reactor));
    TQ_TRY(tq_sched_new(run->workers, &run->sched));
    tq_sched_limit_jobs(run->sched, options->threads);
    tq_watchdog_init(run);
    TQ_EACH (program, run->pipeline->programs) {
        const tq_plan *plan;
        TQ_TRY(tq_plan_for(*program, &options->ports, run->workers == 0, &plan));
        TQ_TRY(tq_flow_build(&run->flows[run->flow_count], run, plan));
        run->flow_count++;
    }
    TQ_TRY(for_each_flow(run, tq_flow_open_ops));
    TQ_TRY(for_each_flow(run, tq_flow_claim_variables));
    TQ_TRY(for_each_flow(run, tq_flow_make_queues));
    TQ_TRY(tq_channels_open(run, options));
    for (size_t i = 0; i < run->flow_count; i++)
        run->flows[i].end = steps_of(&run->flows[i], options);
    tq_channels_plan_ends(run);
    return for_each_flow(run, tq_flow_begin_ops);
}

static tq_status make(tq_pipeline *pipeline, const tq_run_options *options, unsigned workers,
                      tq_run **made) {
    TQ_TRY(check_options(pipeline, options));
    tq_size_class block_class;
    void *block = tq_pool_alloc(
        sizeof(tq_run) + pipeline->programs.count * sizeof(tq_flow) + TQ_APART, &block_class);
    if (!block)
        return tq_no_memory();
    tq_run *run = *made =
        memset((void *)tq_round_up((uintptr_t)block, TQ_APART), 0, offsetof(tq_run, message));
    run->block = block;
    run->block_class = block_class;
    run->pipeline = pipeline;
    run->workers = workers;
    run->op_context.overwrite = options->overwrite;
    pthread_mutex_init(&run->lock, NULL);
    tq_status status = set_up(run, options);
    if (status != TQ_OK) {
        for (size_t i = 0; i < run->flow_count; i++)
            tq_flow_let_go(&run->flows[i]);
        tq_channels_close(run);
        destroy(run);
    }
    return status;
}

static void launch(tq_run *run) {
    run->flows_left = run->flow_count;
    if (run->flow_count == 0) {
        tq_channels_close(run);
        run->is_over = true;
    }
    for (tq_flow *flow = run->flows; flow < run->flows + run->flow_count; flow++) {
        if (flow->end > 0)
            tq_actor_offer(flow->actors, tq_task_wake);
        else
            tq_task_wake(&flow->retirer.task);
    }
}

tq_status tq_run_start(tq_pipeline *pipeline, const tq_run_options *options, tq_run **run) {
    options = options ? options : &no_options;
    tq_run *made;
    TQ_TRY(make(pipeline, options,
                options->threads ? options->threads : TQ_MIN(tq_usable_cores(), TQ_MAX_WORKERS),
                &made));
    launch(*run = made);
    return TQ_OK;
}

static tq_status result_of(const tq_run *run) {
    return run->status == TQ_OK ? TQ_OK : tq_fail(run->status, "%s", run->message);
}

tq_status tq_run_wait(tq_run *run, double timeout) {
    tq_time deadline = tq_deadline(timeout);
    while (!run->is_over)
        TQ_TRY(tq_sleep_on(&run->is_over, false, deadline, TQ_THIS_PROCESS));
    return result_of(run);
}

bool tq_run_is_over(const tq_run *run) {
    return run->is_over;
}

uint64_t tq_run_steps(const tq_run *run, size_t index) {
    return index < run->flow_count ? run->flows[index].retired : 0;
}

/* Brings the run to its end now, whatever the thread's tq_on_wait says.
 */
static void give_up(tq_run *run, tq_status status) {
    pthread_mutex_lock(&run->lock);
    if (run->flows_left > 0)
        abandon(run, status, status == TQ_TIMEOUT ? "timed out" : ABANDONED);
    pthread_mutex_unlock(&run->lock);
    while (!run->is_over) {
        if (run->workers == 0)
            tq_sched_drive(run->sched, &run->is_over, TQ_NEVER);
        else
            tq_nap_on(&run->is_over, false, TQ_NEVER, TQ_THIS_PROCESS);
    }
}

void tq_run_free(tq_run *run) {
    if (!run)
        return;
    give_up(run, TQ_INTERRUPTED);
    destroy(run);
}

tq_status tq_pipeline_run(tq_pipeline *pipeline, const tq_run_options *options) {
    tq_run *run;
    TQ_TRY(tq_run_start(pipeline, options, &run));
    tq_status status = tq_run_wait(run, TQ_FOREVER);
    tq_run_free(run);
    return status;
}

static tq_status drive(tq_run *run, double timeout) {
    launch(run);
    tq_status status = tq_sched_drive(run->sched, &run->is_over, tq_deadline(timeout));
    if (status != TQ_OK)
        give_up(run, status);
    bool complete = true;
    for (size_t i = 0; i < run->flow_count; i++)
        complete &= run->flows[i].retired == 1;
    /* A step that completed just as the wait ended has had its effects, and must not seem lost. */
    if (complete && run->status == status && !run->flows[0].retirer.has_failed)
        return TQ_OK;
    TQ_TRY(result_of(run));
    return tq_fail_static(TQ_END, "an input has ended");
}

tq_status tq_pipeline_step(tq_pipeline *pipeline, const tq_run_options *options,
                           tq_tensor *const *fed, tq_tensor **fetched, double timeout) {
    options = options ? options : &no_options;
    const tq_ports *ports = &options->ports;
    for (size_t i = 0; i < ports->feed_count; i++)
        if (!fed[i])
            return tq_fail(TQ_INVALID, "the feed for '%s' is NULL", ports->feeds[i]);
    if (pipeline->programs.count == 0 && ports->feed_count + ports->fetch_count == 0)
        return TQ_OK;
    tq_run *run;
    TQ_TRY(make(pipeline, options, 0, &run));
    const tq_plan *plan = run->flows[0].plan;
    for (size_t i = 0; i < ports->feed_count; i++)
        tq_frame_of(run->flows, 0)->slots[plan->operand_of[plan->feeds.items[i]]] = tq_keep(fed[i]);
    for (size_t i = 0; i < ports->fetch_count; i++)
        fetched[i] = NULL;
    run->fetched = fetched;
    tq_status status = drive(run, timeout);
    for (size_t i = 0; status != TQ_OK && i < ports->fetch_count; i++) {
        tq_tensor_release(fetched[i]);
        fetched[i] = NULL;
    }
    destroy(run);
    return status;
}
