#include "cli/lines.h"

#include <stdlib.h>
#include <string.h>

enum {
    READ_BYTES = 256 << 10, /* hides the system call, and still fits in the L2 cache */
    MAX_LINE_MIB = 256,     /* ten times the JSON of a 1080p colour image */
};

tq_status tq_lines_open(tq_lines *lines, tq_blocker *blocker) {
    *lines = (tq_lines){.blocker = blocker};
    TQ_TRY(tq_input_open(&lines->input, "-", blocker->reactor));
    return TQ_RESERVE(lines->buffer, READ_BYTES);
}

void tq_lines_close(tq_lines *lines) {
    tq_input_close(&lines->input);
    free(lines->buffer.items);
}

/* Moves the unfinished line to the front, and asks for what follows it. */
static tq_status request(tq_lines *lines) {
    lines->searched = lines->buffer.count -= lines->start;
    if (lines->start > 0)
        memmove(lines->buffer.items, lines->buffer.items + lines->start, lines->buffer.count);
    lines->start = 0;
    if (lines->buffer.count > (size_t)MAX_LINE_MIB << 20)
        return tq_fail(TQ_LIMIT, "a line may have at most %d MiB; put a .npy file instead",
                       MAX_LINE_MIB);
    TQ_TRY(TQ_RESERVE(lines->buffer, READ_BYTES));
    lines->input.part = (struct iovec){lines->buffer.items + lines->buffer.count, READ_BYTES};
    return tq_input_request(&lines->input, &lines->input.part, 1);
}

static tq_status receive(tq_lines *lines) {
    if (!lines->input.requested)
        TQ_TRY(request(lines));
    size_t arrived;
    tq_status status;
    while ((status = tq_input_collect(&lines->input, &lines->blocker->waker, &arrived)) ==
           TQ_PENDING)
        TQ_TRY(tq_blocker_sleep(lines->blocker));
    lines->buffer.count += arrived;
    if (status != TQ_END || lines->start == lines->buffer.count)
        return status;
    /* The last line needs no newline of its own. */
    lines->buffer.items[lines->buffer.count++] = '\n';
    return TQ_OK;
}

tq_status tq_lines_next(tq_lines *lines, char **line, size_t *length) {
    char *end;
    while (!(end = memchr(lines->buffer.items + lines->searched, '\n',
                          lines->buffer.count - lines->searched)))
        TQ_TRY(receive(lines));
    *end = '\0';
    *line = lines->buffer.items + lines->start;
    *length = (size_t)(end - *line);
    lines->searched = lines->start += *length + 1;
    return TQ_OK;
}
