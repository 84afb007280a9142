#include "cli/command.h"

#include "cli/escape.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void tq_parse_line(const struct argp *parser, int argc, char **argv, void *input) {
    if (argp_parse(parser, argc, argv, 0, NULL, input) != 0)
        exit(tq_report(tq_no_memory()));
}

tq_exit tq_report(tq_status status) {
    if (status == TQ_OK)
        return TQ_EXIT_DONE;
    if (status == TQ_INTERRUPTED)
        return TQ_EXIT_INTERRUPTED;
    tq_write_visibly(stderr, tq_last_error());
    fputc('\n', stderr);
    return status == TQ_TIMEOUT ? TQ_EXIT_TIMED_OUT : TQ_EXIT_FAILED;
}

uint64_t tq_option_count(const struct argp_state *state, const char *option, const char *text,
                         uint64_t least, uint64_t most) {
    char *end;
    errno = 0;
    uint64_t count = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || errno || count < least || count > most)
        argp_error(state, "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                   option, least, most, text);
    return count;
}
