/* tenq create */
#include "cli/named_queue.h"

#include "core/size.h"

typedef struct request {
    const char *name;
    tq_queue_options settings;
} request;

enum {
    OPTION_CAPACITY = 0x100,
    OPTION_BYTES,
    OPTION_PRODUCERS,
    OPTION_MAX_DELIVERIES,
    OPTION_DROP_OLDEST,
};

static error_t parse_option(int key, char *arg, struct argp_state *state) {
    request *asked = state->input;
    tq_queue_options *settings = &asked->settings;
    switch (key) {
    case OPTION_CAPACITY:
        settings->capacity = tq_option_count(state, "--capacity", arg, 1, TQ_MAX_CAPACITY);
        return 0;
    case OPTION_BYTES:
        if (tq_size_parse(arg, &settings->bytes) != TQ_OK)
            argp_error(state, "--bytes: %s", tq_last_error());
        return 0;
    case OPTION_PRODUCERS:
        settings->producers = tq_option_count(state, "--producers", arg, 1, INT32_MAX);
        return 0;
    case OPTION_MAX_DELIVERIES:
        settings->max_deliveries = tq_option_count(state, "--max-deliveries", arg, 1, INT32_MAX);
        return 0;
    case OPTION_DROP_OLDEST:
        settings->drop_oldest = true;
        return 0;
    default:
        return tq_parse_queue_name(key, arg, state, &asked->name);
    }
}

tq_exit tq_command_create(int argc, char **argv) {
    static const struct argp_option options[] = {
        {"capacity", OPTION_CAPACITY, "N", 0, "A put waits while N items wait (default: 64)", 0},
        {"bytes", OPTION_BYTES, "SIZE", 0, "The cap on its memory (default: 1G)", 0},
        {"producers", OPTION_PRODUCERS, "N", 0, "It closes once N have finished (default: 1)", 0},
        {"max-deliveries", OPTION_MAX_DELIVERIES, "N", 0,
         "Set an item aside after N failures (default: 5)", 0},
        {"drop-oldest", OPTION_DROP_OLDEST, NULL, 0,
         "When it is full, a put drops the oldest item and does not wait", 0},
        {0},
    };
    static const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .args_doc = "NAME",
        .doc = "Make a queue that this machine's processes share.\v"
               "If it exists, it keeps its items, and these settings replace its defaults. One "
               "that disagrees with a setting stated earlier is an error.\n\n"
               "Example:\n  tenq create frames --capacity 1024 --bytes 256M",
    };
    request asked = {0};
    tq_parse_line(&parser, argc, argv, &asked);

    tq_queue *queue;
    tq_status status = tq_queue_open(asked.name, &asked.settings, &queue);
    if (status == TQ_OK) {
        if (tq_is_closed(queue))
            tq_say_ended(asked.name);
        tq_queue_release(queue);
    }
    return tq_report(status);
}
