#include "cli/command.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

tq_exit tq_report(tq_status status) {
    if (status == TQ_OK)
        return TQ_EXIT_DONE;
    if (status == TQ_INTERRUPTED)
        return TQ_EXIT_INTERRUPTED;
    fprintf(stderr, "%s\n", tq_last_error());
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
