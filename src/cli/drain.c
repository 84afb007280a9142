#include "cli/drain.h"

#include "cli/interrupt.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

/* Either is enough to hide the cost of a flush, and other consumers are kept from no more. */
enum { BATCH_ITEMS = 8192, BATCH_BYTES = 2 << 20 };
/* Seconds. Longer than a producer takes to wake and refill the queue, and too short to notice. */
#define LINGER 200e-6
/* A trickle that never pauses for so long is still written this often. */
#define LONGEST_BATCH (2 * TQ_MILLISECOND)

typedef struct batch {
    size_t count;
    tq_lease leases[BATCH_ITEMS];
} batch;

static bool has_lost_reader(const tq_drain *drain) {
    return drain->printer && poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, 0) > 0;
}

static bool should_stop_taking(void *drain) {
    return tq_interrupt_count() > 0 || has_lost_reader(drain);
}

/* The first interrupt lets the batch go out, so that no item is both written and given back. */
static bool should_stop_writing(void *unused) {
    (void)unused;
    return tq_interrupt_count() > 1;
}

/* Whatever the result, `held` may have items. One that has failed before ends its batch (law 4). */
static tq_status take_some(tq_drain *drain, tq_queue *queue, batch *held) {
    tq_on_wait(should_stop_taking, drain);
    held->count = 0;
    if (tq_interrupt_count() > 0)
        return TQ_INTERRUPTED;
    TQ_TRY(tq_queue_take(queue, held->leases, drain->timeout));
    size_t most = TQ_MIN(drain->left, BATCH_ITEMS), bytes = 0;
    tq_time due = tq_now() + LONGEST_BATCH;
    for (held->count = 1; held->count < most; held->count++) {
        const tq_lease *last = &held->leases[held->count - 1];
        bytes += tq_item_bytes(last->item);
        if (last->failures || bytes >= BATCH_BYTES || (held->count % 16 == 0 && tq_now() >= due))
            break;
        tq_status status = tq_queue_take(queue, &held->leases[held->count], LINGER);
        if (status != TQ_OK)
            return status == TQ_TIMEOUT ? TQ_OK : status;
    }
    return TQ_OK;
}

static tq_status write_item(tq_drain *drain, tq_item *item) {
    return drain->printer ? tq_blocking_print(&drain->blocker, drain->printer, item)
                          : tq_blocking_write(&drain->blocker, drain->writer, tq_header_of(item));
}

static tq_status flush(tq_drain *drain) {
    return drain->printer ? tq_blocking_print_flush(&drain->blocker, drain->printer)
                          : tq_blocking_write_flush(&drain->blocker, drain->writer);
}

/* An item that the output refuses, and those after it, go back; those before it still go out. */
static tq_status write_out(tq_drain *drain, tq_queue *queue, const batch *held) {
    tq_on_wait(should_stop_writing, NULL);
    tq_status accepted = TQ_OK;
    size_t written = 0;
    while (written < held->count &&
           (accepted = write_item(drain, held->leases[written].item)) == TQ_OK)
        written++;
    tq_status flushed = accepted == TQ_INTERRUPTED ? accepted : flush(drain);
    size_t done = flushed == TQ_OK ? written : 0;
    tq_queue_settle(queue, held->leases, done);
    tq_queue_give_back(queue, held->leases + done, held->count - done, false);
    drain->left -= done;
    TQ_TRY(flushed);
    return accepted == TQ_OK
               ? TQ_OK
               : tq_fail(accepted, "%s; it stays first in the queue", tq_last_error());
}

tq_status tq_drain_queue(tq_drain *drain, tq_queue *queue) {
    static batch held;
    tq_status status = TQ_OK;
    while (status == TQ_OK && drain->left > 0) {
        status = take_some(drain, queue, &held);
        TQ_TRY(write_out(drain, queue, &held));
    }
    if (status == TQ_INTERRUPTED && tq_interrupt_count() == 0)
        return tq_fail_errno(EPIPE, "standard output: cannot write to it");
    return status == TQ_END ? TQ_OK : status;
}
