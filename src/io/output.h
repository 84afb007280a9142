/*
 * Buffered writing through the reactor: one batch fills while the other is in flight. A batch is a
 * list of tensors, which are either the caller's own or pages that small writes are copied into.
 * The first error is final, and each later call gives it again.
 */
#pragma once

#include "core/tensor.h"
#include "sched/reactor.h"

#include <string.h>

#define TQ_BATCH_PARTS 64
#define TQ_RETAINED_BYTES (16 << 10) /* a smaller tensor is copied, since a batch has few parts */

typedef struct tq_batch {
    int count;
    size_t bytes;
    tq_tensor *tensors[TQ_BATCH_PARTS];
    struct iovec parts[TQ_BATCH_PARTS];
} tq_batch;

/* Zero it, and set all from `reactor` to `io`, which needs no action and no parts. */
typedef struct tq_output {
    char *cursor, *end; /* what is free of the open page */
    tq_reactor *reactor;
    const char *name; /* for errors */
    /* Called before each batch is sent, with none in flight. It may set `io.offset`, or refuse. */
    tq_status (*prepare)(struct tq_output *output, tq_waker *waker);
    tq_io io;

    unsigned filling;
    tq_batch batches[2];
} tq_output;

/* Cancels the write in flight and drops what has not been sent. The descriptor stays open. */
void tq_output_destroy(tq_output *output);

tq_status tq_output_open_page(tq_output *output, size_t bytes, tq_waker *waker);

/* Makes room for `bytes` at `cursor`, which the caller then moves past what it has written. */
static inline tq_status tq_output_reserve(tq_output *output, size_t bytes, tq_waker *waker) {
    if (TQ_LIKELY((uintptr_t)output->end - (uintptr_t)output->cursor >= bytes))
        return TQ_OK;
    return tq_output_open_page(output, bytes, waker);
}

/* Retains `tensor` until its bytes are written. */
tq_status tq_output_add(tq_output *output, tq_tensor *tensor, tq_waker *waker);

static inline tq_status tq_output_copy(tq_output *output, const tq_tensor *tensor,
                                       tq_waker *waker) {
    size_t bytes = tq_bytes_of(tensor);
    TQ_TRY(tq_output_reserve(output, bytes, waker));
    output->cursor = mempcpy(output->cursor, tensor->data, bytes);
    return TQ_OK;
}

/* Whichever of the two suits the tensor, which is not empty. */
static inline tq_status tq_output_put(tq_output *output, tq_tensor *tensor, tq_waker *waker) {
    return tq_bytes_of(tensor) >= TQ_RETAINED_BYTES ? tq_output_add(output, tensor, waker)
                                                    : tq_output_copy(output, tensor, waker);
}

/* TQ_OK once the system has all the bytes. */
tq_status tq_output_flush(tq_output *output, tq_waker *waker);
