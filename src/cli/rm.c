/* tenq rm */
#include "cli/named_queue.h"

typedef struct request {
    const char *name;
    bool force;
} request;

static error_t parse_option(int key, char *arg, struct argp_state *state) {
    request *asked = state->input;
    if (key != 'f')
        return tq_parse_queue_name(key, arg, state, &asked->name);
    asked->force = true;
    return 0;
}

tq_exit tq_command_rm(int argc, char **argv) {
    static const struct argp_option options[] = {
        {"force", 'f', NULL, 0, "Delete it even if it has items, or is damaged", 0},
        {0},
    };
    static const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .args_doc = "NAME",
        .doc = "Delete a queue. Processes that are using it get an error.\v"
               "Example:\n  tenq rm frames",
    };
    request asked = {0};
    tq_parse_line(&parser, argc, argv, &asked);
    return tq_report(tq_queue_remove(asked.name, asked.force));
}
