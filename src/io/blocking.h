/*
 * The readers, writers and printers of this folder for a plain thread, which sleeps where an op
 * would return TQ_PENDING. A sleep can end with TQ_INTERRUPTED (see tq_on_wait); the call may then
 * be made again.
 */
#pragma once

#include "io/npy_reader.h"
#include "io/npy_writer.h"
#include "io/printer.h"

/* Open files on its `reactor`, and close them before it is destroyed. It must stay in place. */
typedef struct tq_blocker {
    tq_reactor *reactor;
    tq_waker waker;
    _Atomic uint32_t woken;
} tq_blocker;

tq_status tq_blocker_init(tq_blocker *blocker);
void tq_blocker_destroy(tq_blocker *blocker);

/* Sleeps until `waker` has fired since the last sleep. */
tq_status tq_blocker_sleep(tq_blocker *blocker);

tq_status tq_blocking_read(tq_blocker *blocker, tq_npy_reader *reader, tq_tensor **row);
tq_status tq_blocking_write(tq_blocker *blocker, tq_npy_writer *writer, tq_tensor *row);
tq_status tq_blocking_write_flush(tq_blocker *blocker, tq_npy_writer *writer);
tq_status tq_blocking_print(tq_blocker *blocker, tq_printer *printer, tq_item *item);
tq_status tq_blocking_print_flush(tq_blocker *blocker, tq_printer *printer);
