#include "core/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char formatted[TQ_MESSAGE_SIZE];
static _Thread_local const char *current = "";

const char *tq_last_error(void) {
    return current;
}

tq_status tq_fail_static(tq_status status, const char *message) {
    current = message;
    return status;
}

/* Works in a copy, since the arguments and `cause` may point into the current message. */
static void set_message(const char *format, va_list args, const char *cause) {
    char message[TQ_MESSAGE_SIZE];
    int length = vsnprintf(message, sizeof message, format, args);
    if (cause && length >= 0 && (size_t)length < sizeof message)
        snprintf(message + length, sizeof message - (size_t)length, ": %s", cause);
    current = memcpy(formatted, message, strlen(message) + 1);
}

tq_status tq_fail(tq_status status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    set_message(format, args, NULL);
    va_end(args);
    return status;
}

tq_status tq_fail_within(tq_status status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    set_message(format, args, current);
    va_end(args);
    return status;
}

tq_status tq_fail_errno(int code, const char *format, ...) {
    char text[128];
    va_list args;
    va_start(args, format);
    set_message(format, args, strerror_r(code, text, sizeof text));
    va_end(args);
    switch (code) {
    case ENOMEM:
        return TQ_NO_MEMORY;
    case ENOENT:
        return TQ_NOT_FOUND;
    case EEXIST:
        return TQ_EXISTS;
    default:
        return TQ_IO;
    }
}
