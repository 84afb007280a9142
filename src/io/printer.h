/* Lines of JSON on standard output. One thread at a time may call on each printer. */
#pragma once

#include "core/item.h"
#include "sched/reactor.h"

typedef struct tq_printer tq_printer;

tq_status tq_printer_open(tq_reactor *reactor, tq_printer **printer);
/* Cancels what is in flight, and drops the lines not yet flushed. No waker fires afterwards. */
void tq_printer_close(tq_printer *printer);

/* Accepts one line, unless TQ_PENDING or an error: the value, or an array if there is not one. */
tq_status tq_print(tq_printer *printer, tq_item *const *values, size_t count, tq_waker *waker);
/* TQ_OK once every accepted line has been written. A broken pipe is TQ_IO. */
tq_status tq_print_flush(tq_printer *printer, tq_waker *waker);
