/* Errors are a status and a per-thread message. Reporting one never allocates. */
#pragma once

#include "core/base.h"

#define TQ_MESSAGE_SIZE 2048

/* Not an error, and never seen by users: try again after the waker fires. It has no message. */
#define TQ_PENDING ((tq_status)31)

/* Returns from the calling function if `call` fails. */
#define TQ_TRY(call)                      \
    do {                                  \
        tq_status tried_ = (call);        \
        if (TQ_UNLIKELY(tried_ != TQ_OK)) \
            return tried_;                \
    } while (0)

/* As tq_fail, for a message that needs no formatting. `message` must be static. */
tq_status tq_fail_static(tq_status status, const char *message);

/* Puts "CONTEXT: " before the current message. */
tq_status tq_fail_within(tq_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* "CONTEXT: " and the text of the errno value `code`, as TQ_IO or a closer status. */
tq_status tq_fail_errno(int code, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline tq_status tq_no_memory(void) {
    tq_fail_static(TQ_NO_MEMORY, "out of memory");
    return TQ_NO_MEMORY;
}
