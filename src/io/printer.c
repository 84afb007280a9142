/*
 * A batch is whole lines, but may take many writes. So the printers of a process take turns: one
 * holds the turn from sending a batch until the reactor has finished with it. Those who wait for
 * it are all woken then, and ask again. `turn.lock` guards the holder and the waiting list.
 */
#include "io/printer.h"

#include "io/descriptor.h"
#include "io/json.h"
#include "io/output.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct tq_printer {
    tq_output output;
    tq_waker *waker; /* not NULL while it is in `turn.waiting` */
    LIST_ENTRY(tq_printer) link;
};

static struct {
    pthread_mutex_t lock;
    const tq_printer *holder;
    LIST_HEAD(, tq_printer) waiting;
} turn = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* The parent's printers do not run in a child, so none would give up the turn. */
static void reset_turn(void) {
    turn = (__typeof__(turn)){.lock = PTHREAD_MUTEX_INITIALIZER};
}

__attribute__((constructor)) static void reset_turn_at_fork(void) {
    pthread_atfork(NULL, NULL, reset_turn);
}

static tq_status take_turn(tq_output *output, tq_waker *waker) {
    tq_printer *printer = TQ_CONTAINER_OF(output, tq_printer, output);
    pthread_mutex_lock(&turn.lock);
    bool taken = !turn.holder || turn.holder == printer;
    if (taken) {
        turn.holder = printer;
    } else if (waker) {
        if (!printer->waker)
            LIST_INSERT_HEAD(&turn.waiting, printer, link);
        printer->waker = waker;
    }
    pthread_mutex_unlock(&turn.lock);
    return taken ? TQ_OK : TQ_PENDING;
}

static void stop_waiting_locked(tq_printer *printer) {
    LIST_REMOVE(printer, link);
    printer->waker = NULL;
}

static bool give_up_turn(tq_io *io) {
    tq_printer *printer = TQ_CONTAINER_OF(io, tq_printer, output.io);
    pthread_mutex_lock(&turn.lock);
    if (printer->waker)
        stop_waiting_locked(printer);
    if (turn.holder == printer)
        turn.holder = NULL;
    for (tq_printer *next; !turn.holder && (next = LIST_FIRST(&turn.waiting));) {
        tq_wake(next->waker);
        stop_waiting_locked(next);
    }
    pthread_mutex_unlock(&turn.lock);
    return false;
}

tq_status tq_printer_open(tq_reactor *reactor, tq_printer **printer) {
    tq_printer *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return tq_no_memory();
    struct stat info;
    int fd = tq_descriptor_standard(STDOUT_FILENO, &info);
    if (fd < 0) {
        tq_status status = tq_fail_errno(errno, "standard output: cannot open it");
        free(fresh);
        return status;
    }
    fresh->output = (tq_output){
        .reactor = reactor,
        .name = "standard output",
        .prepare = take_turn,
        .io = {.fd = fd, .stream = tq_is_stream(&info), .offset = TQ_IO_HERE, .then = give_up_turn},
    };
    *printer = fresh;
    return TQ_OK;
}

void tq_printer_close(tq_printer *printer) {
    if (!printer)
        return;
    tq_output_destroy(&printer->output);
    give_up_turn(&printer->output.io);
    close(printer->output.io.fd);
    free(printer);
}

tq_status tq_print(tq_printer *printer, tq_item *const *values, size_t count, tq_waker *waker) {
    size_t bytes = sizeof "[]\n";
    for (size_t i = 0, bound; i < count; i++) {
        TQ_TRY(tq_json_bound(values[i], &bound));
        bytes += bound + 1;
    }
    TQ_TRY(tq_output_reserve(&printer->output, bytes, waker));
    char *out = printer->output.cursor;
    if (count != 1)
        *out++ = '[';
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            *out++ = ',';
        out = tq_json_put(out, values[i]);
    }
    if (count != 1)
        *out++ = ']';
    *out++ = '\n';
    printer->output.cursor = out;
    return TQ_OK;
}

tq_status tq_print_flush(tq_printer *printer, tq_waker *waker) {
    return tq_output_flush(&printer->output, waker);
}
