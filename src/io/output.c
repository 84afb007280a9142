#include "io/output.h"

enum {
    PAGE_BYTES = 64 << 10,
    SEND_BYTES = 256 << 10, /* worth waking the reactor for */
    FULL_BYTES = 2 << 20,   /* what may pile up behind a write in flight */
};

static void empty(tq_batch *batch) {
    while (batch->count > 0)
        tq_drop(batch->tensors[--batch->count]);
    batch->bytes = 0;
}

void tq_output_destroy(tq_output *output) {
    tq_io_cancel(output->reactor, &output->io);
    empty(&output->batches[0]);
    empty(&output->batches[1]);
}

static void push(tq_batch *batch, tq_tensor *tensor, size_t bytes) {
    batch->tensors[batch->count] = tensor;
    batch->parts[batch->count++] = (struct iovec){tensor->data, bytes};
    batch->bytes += bytes;
}

static void close_page(tq_output *output) {
    if (!output->cursor)
        return;
    tq_batch *batch = &output->batches[output->filling];
    struct iovec *page = &batch->parts[batch->count - 1];
    page->iov_len = (size_t)(output->cursor - (char *)page->iov_base);
    batch->bytes += page->iov_len;
    output->cursor = output->end = NULL;
}

static tq_status collect(tq_output *output, tq_waker *waker) {
    if (!tq_io_is_done(output->reactor, &output->io, waker))
        return TQ_PENDING;
    empty(&output->batches[!output->filling]);
    return output->io.error
               ? tq_fail_errno(output->io.error, "%s: cannot write to it", output->name)
               : TQ_OK;
}

static tq_status send(tq_output *output, tq_waker *waker) {
    tq_batch *batch = &output->batches[output->filling];
    TQ_TRY(collect(output, waker));
    TQ_TRY(output->prepare(output, waker));
    output->io.action = TQ_IO_WRITE;
    output->io.parts = batch->parts;
    output->io.part_count = batch->count;
    TQ_TRY(tq_io_start(output->reactor, &output->io));
    output->filling = !output->filling;
    return TQ_OK;
}

/* Leaves room for one more part, and sends the batch if that is needed or is free of waiting. */
static tq_status make_way(tq_output *output, tq_waker *waker) {
    close_page(output);
    const tq_batch *batch = &output->batches[output->filling];
    if (batch->count == TQ_BATCH_PARTS || batch->bytes >= FULL_BYTES)
        return send(output, waker);
    tq_status status = batch->bytes >= SEND_BYTES ? send(output, NULL) : collect(output, NULL);
    return status == TQ_PENDING ? TQ_OK : status;
}

tq_status tq_output_open_page(tq_output *output, size_t bytes, tq_waker *waker) {
    TQ_TRY(make_way(output, waker));
    int64_t size = (int64_t)TQ_MAX(bytes, PAGE_BYTES - TQ_CACHE_LINE);
    tq_tensor *page;
    TQ_TRY(tq_tensor_new(TQ_UINT8, 1, &size, &page));
    push(&output->batches[output->filling], page, 0);
    output->cursor = page->data;
    output->end = output->cursor + size;
    return TQ_OK;
}

tq_status tq_output_add(tq_output *output, tq_tensor *tensor, tq_waker *waker) {
    TQ_TRY(make_way(output, waker));
    push(&output->batches[output->filling], tq_keep(tensor), tq_bytes_of(tensor));
    return TQ_OK;
}

tq_status tq_output_flush(tq_output *output, tq_waker *waker) {
    close_page(output);
    if (output->batches[output->filling].bytes > 0)
        TQ_TRY(send(output, waker));
    return collect(output, waker);
}
