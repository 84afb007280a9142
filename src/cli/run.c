/* tenq run */
#include "cli/interrupt.h"
#include "cli/named_queue.h"
#include "cli/program_file.h"

#include "graph/plan.h"
#include "kernels/op.h"

#include <stdio.h>
#include <string.h>

typedef struct request {
    tq_program_file file;
    tq_run_options options;
} request;

enum { OPTION_THREADS = 0x200, OPTION_STEPS, OPTION_OVERWRITE };

static error_t parse_option(int key, char *arg, struct argp_state *state) {
    request *asked = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &asked->file;
        return 0;
    case OPTION_THREADS:
        asked->options.threads = tq_option_count(state, "--threads", arg, 1, TQ_MAX_WORKERS);
        return 0;
    case OPTION_STEPS:
        asked->options.steps = strcmp(arg, "inf") == 0
                                   ? TQ_ENDLESS
                                   : tq_option_count(state, "--steps", arg, 1, INT64_MAX);
        return 0;
    case OPTION_OVERWRITE:
        asked->options.overwrite = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static bool has_ended_for(tq_pipeline *pipeline, const char *name, tq_queue *queue) {
    if (!tq_is_closed(queue))
        return false;
    TQ_EACH (program, pipeline->programs) {
        const tq_plan *plan;
        if (tq_plan_for(*program, &(tq_ports){0}, false, &plan) != TQ_OK)
            continue; /* the run will say why */
        TQ_EACH (port, plan->ports)
            if (strcmp(port->queue, name) == 0 && (port->is_output || tq_is_drained(queue)))
                return true;
    }
    return false;
}

/* This is no error: a worker that comes late finds the work done. */
static void say_which_queues_ended(tq_pipeline *pipeline) {
    TQ_EACH (declared, pipeline->queues) {
        tq_queue *queue = NULL;
        if (declared->shared_name &&
            tq_queue_open_existing(declared->shared_name, NULL, &queue) == TQ_OK &&
            has_ended_for(pipeline, declared->name, queue))
            tq_say_ended(declared->shared_name);
        tq_queue_release(queue);
    }
}

static tq_status run_until_over(tq_pipeline *pipeline, const tq_run_options *options) {
    tq_run *run;
    tq_catch_interrupts();
    TQ_TRY(tq_run_start(pipeline, options, &run));
    for (int stops = 0; tq_run_wait(run, TQ_FOREVER) == TQ_INTERRUPTED && !tq_run_is_over(run);) {
        tq_run_stop(run);
        if (++stops == 1)
            fputs("tenq: finishing the steps under way; interrupt again to abandon them\n", stderr);
    }
    /* The run may have ended just as a wait was interrupted, so ask for its own result. */
    tq_on_wait(NULL, NULL);
    tq_status status = tq_run_wait(run, TQ_FOREVER);
    tq_run_free(run);
    return status == TQ_OK && tq_interrupt_count() > 0 ? TQ_INTERRUPTED : status;
}

tq_exit tq_command_run(int argc, char **argv) {
    static const struct argp_option options[] = {
        {"threads", OPTION_THREADS, "N", 0, "Use N workers (default: one for each usable core)", 0},
        {"steps", OPTION_STEPS, "N", 0,
         "Run N steps, or inf, of each program that no other program feeds", 0},
        {"overwrite", OPTION_OVERWRITE, NULL, 0, "Let write replace a file that exists", 0},
        {0},
    };
    static const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .children = tq_program_file_parser,
        .doc = "Run the programs of a .tq file together. Each name=value sets the file's $name.\v"
               "Ctrl-C or SIGTERM stops the inputs and finishes the steps under way. A second one "
               "abandons them.\n\n"
               "Example:\n  tenq run sort.tq input=in.npy output=out.npy",
    };
    request asked = {0};
    tq_parse_line(&parser, argc, argv, &asked);

    tq_pipeline *pipeline;
    tq_status status = tq_program_file_load(&asked.file, false, &pipeline);
    if (status != TQ_OK)
        return tq_report(status);
    say_which_queues_ended(pipeline);
    status = run_until_over(pipeline, &asked.options);
    tq_exit result = tq_report(status);
    TQ_EACH (declared, pipeline->queues)
        if (status == TQ_FAILED && declared->shared_name)
            tq_say_set_aside(declared->shared_name);
    tq_pipeline_free(pipeline);
    return result;
}
