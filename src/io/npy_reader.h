/* The rows of a .npy file or stream, in constant memory. One thread at a time may call. */
#pragma once

#include "io/descriptor.h"

typedef struct tq_npy_reader tq_npy_reader;

/* "-" is standard input. A file's header is checked now, and a stream's at the first read. */
tq_status tq_npy_reader_open(const char *path, tq_reactor *reactor, tq_npy_reader **reader);
/* Cancels what is in flight. No waker fires afterwards. */
void tq_npy_reader_close(tq_npy_reader *reader);

const struct stat *tq_npy_reader_file(const tq_npy_reader *reader);

/* The next row, TQ_END, TQ_PENDING, or an error that names the file. */
tq_status tq_npy_read(tq_npy_reader *reader, tq_waker *waker, tq_tensor **row);
