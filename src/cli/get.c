/* tenq get */
#include "cli/drain.h"
#include "cli/interrupt.h"
#include "cli/named_queue.h"

#include <stdlib.h>

typedef struct request {
    const char *name, *path;
    tq_write_mode mode;
    uint64_t most;
    double timeout;
    bool set_aside;
} request;

enum { OPTION_TIMEOUT = 0x100, OPTION_FAILED, OPTION_APPEND, OPTION_OVERWRITE };

static double option_seconds(const struct argp_state *state, const char *text) {
    char *end;
    double seconds = strtod(text, &end);
    if (end == text || *end || !(seconds >= 0))
        argp_error(state, "--timeout takes seconds, such as 10 or 0.5, not '%s'", text);
    return seconds;
}

static void set_mode(const struct argp_state *state, request *asked, tq_write_mode mode) {
    if (asked->mode != TQ_WRITE_NEW && asked->mode != mode)
        argp_error(state, "give --append or --overwrite, not both");
    asked->mode = mode;
}

static error_t parse_option(int key, char *arg, struct argp_state *state) {
    request *asked = state->input;
    switch (key) {
    case 'n':
        asked->most = tq_option_count(state, "-n", arg, 0, INT64_MAX);
        return 0;
    case 'o':
        asked->path = arg;
        return 0;
    case OPTION_TIMEOUT:
        asked->timeout = option_seconds(state, arg);
        return 0;
    case OPTION_FAILED:
        asked->set_aside = true;
        return 0;
    case OPTION_APPEND:
    case OPTION_OVERWRITE:
        set_mode(state, asked, key == OPTION_APPEND ? TQ_WRITE_APPEND : TQ_WRITE_OVERWRITE);
        return 0;
    case ARGP_KEY_END:
        if (asked->mode != TQ_WRITE_NEW && !asked->path)
            argp_error(state, "--append and --overwrite need -o FILE");
        return 0;
    default:
        return tq_parse_queue_name(key, arg, state, &asked->name);
    }
}

static tq_status open_output(const request *asked, tq_drain *drain) {
    if (!asked->path)
        return tq_printer_open(drain->blocker.reactor, &drain->printer);
    tq_status status =
        tq_npy_writer_open(asked->path, asked->mode, drain->blocker.reactor, &drain->writer);
    return status == TQ_EXISTS ? tq_fail(status, "%s, or --append to add to it", tq_last_error())
                               : status;
}

static tq_status open_queue(const request *asked, tq_queue **queue) {
    if (!asked->set_aside) {
        TQ_TRY(tq_queue_open(asked->name, NULL, queue));
        if (tq_is_drained(*queue))
            tq_say_ended(asked->name);
        return TQ_OK;
    }
    tq_queue *whole;
    TQ_TRY(tq_queue_open_existing(asked->name, NULL, &whole));
    tq_status status = tq_queue_open_set_aside(whole, queue);
    tq_queue_release(whole);
    return status;
}

/* What can be refused comes before what leaves a trace: a file is replaced last of all. */
static tq_status get(const request *asked, tq_drain *drain, tq_queue **queue) {
    TQ_TRY(open_output(asked, drain));
    TQ_TRY(open_queue(asked, queue));
    if (drain->writer)
        TQ_TRY(tq_npy_writer_begin(drain->writer));
    return tq_drain_queue(drain, *queue);
}

tq_exit tq_command_get(int argc, char **argv) {
    static const struct argp_option options[] = {
        {NULL, 'n', "N", 0, "Stop after N items", 0},
        {"timeout", OPTION_TIMEOUT, "SECONDS", 0, "Exit with 3 if no item comes for so long", 0},
        {"failed", OPTION_FAILED, NULL, 0, "Get the items that were set aside instead", 0},
        {"output", 'o', "FILE", 0, "Write the items as the rows of a .npy file", 0},
        {"append", OPTION_APPEND, NULL, 0, "Add to FILE if it exists", 0},
        {"overwrite", OPTION_OVERWRITE, NULL, 0, "Replace FILE if it exists", 0},
        {0},
    };
    static const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .args_doc = "NAME",
        .doc = "Print a queue's items, each as a line of JSON, until its stream ends.\v"
               "It creates the queue if need be, and waits while that is empty. An item leaves the "
               "queue only once it has been written out.\n\n"
               "Examples:\n  tenq get frames -n 10\n  tenq get frames -o out.npy",
    };
    request asked = {.most = TQ_ENDLESS, .timeout = TQ_FOREVER};
    tq_parse_line(&parser, argc, argv, &asked);
    tq_catch_interrupts();

    tq_drain drain = {.left = asked.most, .timeout = asked.timeout};
    tq_status status = tq_blocker_init(&drain.blocker);
    if (status != TQ_OK)
        return tq_report(status);
    tq_queue *queue = NULL;
    status = get(&asked, &drain, &queue);
    tq_exit result = tq_report(status);
    if (status == TQ_FAILED)
        tq_say_set_aside(asked.name);
    tq_npy_writer_close(drain.writer);
    tq_printer_close(drain.printer);
    tq_queue_release(queue);
    tq_blocker_destroy(&drain.blocker);
    return result;
}
