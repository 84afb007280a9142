#include "cli/named_queue.h"

#include "cli/escape.h"

#include <stdlib.h>

error_t tq_parse_queue_name(int key, const char *arg, const struct argp_state *state,
                            const char **name) {
    if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "a queue's name is needed");
    if (key != ARGP_KEY_ARG || *name)
        return ARGP_ERR_UNKNOWN;
    *name = arg;
    return 0;
}

static error_t parse_name_alone(int key, char *arg, struct argp_state *state) {
    return tq_parse_queue_name(key, arg, state, state->input);
}

tq_exit tq_act_on_queue(int argc, char **argv, const char *doc,
                        tq_status (*action)(tq_queue *queue, const char *name)) {
    const char *name = NULL;
    tq_parse_line(&(struct argp){.parser = parse_name_alone, .args_doc = "NAME", .doc = doc}, argc,
                  argv, &name);
    tq_queue *queue;
    tq_status status = tq_queue_open_existing(name, NULL, &queue);
    if (status == TQ_OK) {
        status = action(queue, name);
        tq_queue_release(queue);
    }
    return tq_report(status);
}

bool tq_is_closed(tq_queue *queue) {
    tq_queue_stats stats;
    return tq_queue_get_stats(queue, &stats) == TQ_OK && stats.closed;
}

bool tq_is_drained(tq_queue *queue) {
    tq_queue_stats stats;
    return tq_queue_get_stats(queue, &stats) == TQ_OK && stats.closed &&
           stats.waiting + stats.held == 0;
}

void tq_say_ended(const char *name) {
    fputs("queue '", stderr);
    tq_write_visibly(stderr, name);
    fputs("' has already ended; to start another stream: tenq reopen ", stderr);
    tq_write_operand(stderr, name);
    fputc('\n', stderr);
}

void tq_say_set_aside(const char *name) {
    tq_queue_report *report = NULL;
    if (tq_queue_inspect(name, &report) == TQ_OK && report->stats.failed > 0) {
        fputs("to get what was set aside: tenq get --failed ", stderr);
        tq_write_operand(stderr, name);
        fputc('\n', stderr);
    }
    free(report);
}
