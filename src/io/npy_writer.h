/* Adds rows to a .npy file that stays loadable throughout. One thread at a time may call. */
#pragma once

#include "io/npy_target.h"

typedef struct tq_npy_writer tq_npy_writer;

/* Locks the file and checks it, but changes nothing. Errors here and below name the file. */
tq_status tq_npy_writer_open(const char *path, tq_write_mode mode, tq_reactor *reactor,
                             tq_npy_writer **writer);
/* Optional: the part of beginning that destroys nothing. Closing before the rest undoes it. */
tq_status tq_npy_writer_create(tq_npy_writer *writer);
/* Creates or replaces the file. Call it once, before the first row. */
tq_status tq_npy_writer_begin(tq_npy_writer *writer);
/* Cancels what is in flight, and drops the rows not yet flushed. No waker fires afterwards. */
void tq_npy_writer_close(tq_npy_writer *writer);

/* Accepts the row, unless TQ_PENDING or an error. A large one is retained, not copied. */
tq_status tq_npy_write(tq_npy_writer *writer, tq_tensor *row, tq_waker *waker);
/* The same for all the rows of a tensor at once. */
tq_status tq_npy_write_rows(tq_npy_writer *writer, tq_tensor *rows, tq_waker *waker);
/* TQ_OK once the file's header counts every accepted row. */
tq_status tq_npy_flush(tq_npy_writer *writer, tq_waker *waker);
