/* Opens what the reactor is to read or write. */
#pragma once

#include "sched/reactor.h"

#include <sys/stat.h>

/* Opens `path` without waiting for a FIFO's other end. Returns -1 and sets errno on failure. */
int tq_descriptor_open(const char *path, int flags, struct stat *info);

/* A descriptor of our own for standard input or output, likewise. */
int tq_descriptor_standard(int standard, struct stat *info);

/* If it is a pipe, gives it as much room as a user may ask for by default. */
void tq_descriptor_widen(int fd, const struct stat *info);

static inline bool tq_is_stream(const struct stat *info) {
    return !S_ISREG(info->st_mode) && !S_ISBLK(info->st_mode);
}

/* Blocking calls, for start-up and for the reactor's disk threads. They give an errno value or 0.
 */
int tq_read_fully(int fd, void *bytes, size_t size, int64_t offset, size_t *have);
int tq_write_fully(int fd, const void *bytes, size_t size, int64_t offset);
