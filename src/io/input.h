/* Reads a file or a stream from start to end, one request at a time. Errors do not name it. */
#pragma once

#include "io/descriptor.h"

typedef struct tq_input {
    tq_reactor *reactor;
    tq_io io;
    struct stat info;
    struct iovec part;
    bool requested; /* a request has not been collected */
    bool slow;      /* the last one had to go to the reactor, so reading ahead pays */
} tq_input;

/* "-" is standard input. */
tq_status tq_input_open(tq_input *input, const char *path, tq_reactor *reactor);
/* Cancels the request in flight. */
void tq_input_close(tq_input *input);

/* The bytes that a regular file has left; UINT64_MAX for anything else. */
uint64_t tq_input_left(tq_input *input);

/* Asks for the next bytes. The parts stay in place until they are collected. */
tq_status tq_input_request(tq_input *input, struct iovec *parts, int count);
/* How many came: at least one, or else TQ_END, TQ_PENDING or an error. */
tq_status tq_input_collect(tq_input *input, tq_waker *waker, size_t *bytes);

/*
 * Reads until `*have` of the buffer's bytes is `size`; TQ_END if the input is shorter. With no
 * waker it blocks, which only a file can do.
 */
tq_status tq_input_fill(tq_input *input, void *buffer, size_t size, size_t *have, tq_waker *waker);
