/* tenq ls */
#include "cli/command.h"
#include "cli/escape.h"

#include "core/array.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct row {
    const char *name;
    tq_queue_report *report;
} row;

typedef TQ_ARRAY(row) listing;

static const struct counter {
    const char *key, *heading;
    size_t offset;
} counters[] = {
    {"capacity", "CAPACITY", offsetof(tq_queue_stats, capacity)},
    {"waiting", "WAITING", offsetof(tq_queue_stats, waiting)},
    {"held", "HELD", offsetof(tq_queue_stats, held)},
    {"put", "PUT", offsetof(tq_queue_stats, put)},
    {"settled", "SETTLED", offsetof(tq_queue_stats, settled)},
    {"redelivered", "REDELIVERED", offsetof(tq_queue_stats, redelivered)},
    {"failed", "FAILED", offsetof(tq_queue_stats, failed)},
    {"dropped", "DROPPED", offsetof(tq_queue_stats, dropped)},
};

enum { COUNTERS = TQ_COUNT_OF(counters), OPTION_JSON = 0x100 };

static uint64_t count_of(const row *queue, int counter) {
    return *(const uint64_t *)((const char *)&queue->report->stats + counters[counter].offset);
}

static void print_table(const listing *queues) {
    int name_width = (int)strlen("NAME"), widths[COUNTERS];
    TQ_EACH (queue, *queues)
        name_width = TQ_MAX(name_width, tq_visible_width(queue->name));
    printf("%-*s", name_width, "NAME");
    for (int i = 0; i < COUNTERS; i++) {
        widths[i] = (int)strlen(counters[i].heading);
        TQ_EACH (queue, *queues)
            widths[i] = TQ_MAX(widths[i], snprintf(NULL, 0, "%" PRIu64, count_of(queue, i)));
        printf("  %*s", widths[i], counters[i].heading);
    }
    puts("  STATE");
    TQ_EACH (queue, *queues) {
        tq_write_visibly(stdout, queue->name);
        printf("%*s", name_width - tq_visible_width(queue->name), "");
        for (int i = 0; i < COUNTERS; i++)
            printf("  %*" PRIu64, widths[i], count_of(queue, i));
        puts(queue->report->stats.closed ? "  closed" : "  open");
    }
}

static const char *json_bool(bool value) {
    return value ? "true" : "false";
}

static void print_object(const row *queue) {
    const tq_queue_report *report = queue->report;
    fputs("{\"name\":", stdout);
    tq_write_json_string(stdout, queue->name);
    for (int i = 0; i < COUNTERS; i++)
        printf(",\"%s\":%" PRIu64, counters[i].key, count_of(queue, i));
    printf(",\"closed\":%s,\"stream\":%" PRIu64 ",\"processes\":%zu,\"memory\":%" PRIu64,
           json_bool(report->stats.closed), report->stats.stream, report->member_count,
           report->memory);
    printf(",\"bytes\":%zu,\"producers\":%u,\"finished\":%" PRIu64, report->settings.bytes,
           report->settings.producers, report->finished);
    printf(",\"max_deliveries\":%u,\"drop_oldest\":%s}", report->settings.max_deliveries,
           json_bool(report->settings.drop_oldest));
}

static void print_json(const listing *queues) {
    putchar('[');
    TQ_EACH (queue, *queues) {
        if (queue > queues->items)
            fputs(",\n ", stdout);
        print_object(queue);
    }
    puts("]");
}

/* A damaged queue is reported, and does not hide the others. One removed meanwhile is left out. */
static tq_status add_row(listing *queues, const char *name) {
    TQ_TRY(TQ_RESERVE(*queues, 1));
    tq_queue_report *report;
    tq_status status = tq_queue_inspect(name, &report);
    if (status == TQ_OK)
        queues->items[queues->count++] = (row){name, report};
    return status == TQ_NOT_FOUND || status == TQ_CLOSED ? TQ_OK : status;
}

static tq_exit list(char *const *names, bool as_json) {
    listing queues = {0};
    tq_exit result = TQ_EXIT_DONE;
    for (; *names; names++)
        if (tq_report(add_row(&queues, *names)) != TQ_EXIT_DONE)
            result = TQ_EXIT_FAILED;
    (as_json ? print_json : print_table)(&queues);
    TQ_EACH (queue, queues)
        free(queue->report);
    free(queues.items);
    if (fflush(stdout) != 0 || ferror(stdout))
        return tq_report(tq_fail_errno(errno, "standard output: cannot write to it"));
    return result;
}

static error_t parse_option(int key, char *arg, struct argp_state *state) {
    (void)arg;
    if (key != OPTION_JSON)
        return ARGP_ERR_UNKNOWN;
    *(bool *)state->input = true;
    return 0;
}

tq_exit tq_command_ls(int argc, char **argv) {
    static const struct argp_option options[] = {
        {"json", OPTION_JSON, NULL, 0, "Print an array with an object for each queue", 0},
        {0},
    };
    static const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .doc = "List this machine's queues and their counters.\vExample:\n  tenq ls --json",
    };
    bool as_json = false;
    tq_parse_line(&parser, argc, argv, &as_json);

    char **names;
    tq_status status = tq_queue_list(&names);
    if (status != TQ_OK)
        return tq_report(status);
    tq_exit result = list(names, as_json);
    free(names);
    return result;
}
