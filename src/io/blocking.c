#include "io/blocking.h"

static void wake(tq_waker *waker) {
    tq_blocker *blocker = TQ_CONTAINER_OF(waker, tq_blocker, waker);
    blocker->woken = true;
    tq_wake_sleepers(&blocker->woken, TQ_THIS_PROCESS);
}

tq_status tq_blocker_init(tq_blocker *blocker) {
    *blocker = (tq_blocker){.waker = {wake}};
    return tq_reactor_new(&blocker->reactor);
}

void tq_blocker_destroy(tq_blocker *blocker) {
    tq_reactor_free(blocker->reactor);
}

tq_status tq_blocker_sleep(tq_blocker *blocker) {
    while (!atomic_exchange(&blocker->woken, false))
        TQ_TRY(tq_sleep_on(&blocker->woken, false, TQ_NEVER, TQ_THIS_PROCESS));
    return TQ_OK;
}

#define RETURN_WHEN_DONE(blocker, call)     \
    tq_status status;                       \
    while ((status = (call)) == TQ_PENDING) \
        TQ_TRY(tq_blocker_sleep(blocker));  \
    return status

tq_status tq_blocking_read(tq_blocker *blocker, tq_npy_reader *reader, tq_tensor **row) {
    RETURN_WHEN_DONE(blocker, tq_npy_read(reader, &blocker->waker, row));
}

tq_status tq_blocking_write(tq_blocker *blocker, tq_npy_writer *writer, tq_tensor *row) {
    RETURN_WHEN_DONE(blocker, tq_npy_write(writer, row, &blocker->waker));
}

tq_status tq_blocking_write_flush(tq_blocker *blocker, tq_npy_writer *writer) {
    RETURN_WHEN_DONE(blocker, tq_npy_flush(writer, &blocker->waker));
}

tq_status tq_blocking_print(tq_blocker *blocker, tq_printer *printer, tq_item *item) {
    RETURN_WHEN_DONE(blocker, tq_print(printer, &item, 1, &blocker->waker));
}

tq_status tq_blocking_print_flush(tq_blocker *blocker, tq_printer *printer) {
    RETURN_WHEN_DONE(blocker, tq_print_flush(printer, &blocker->waker));
}
