/*
 * The rows of a .npy file or stream, in constant memory. Raw frames are read as the rows of an
 * array with no header and no known end. One thread at a time may call.
 */
#pragma once

#include "io/descriptor.h"
#include "io/frames.h"

typedef struct tq_npy_reader tq_npy_reader;

typedef struct tq_read_options {
    const tq_type *raw; /* of a frame, which is not empty; NULL for .npy */
    size_t batch;       /* if not 0, rows come this many stacked, and the last may be fewer */
} tq_read_options;

/* "-" is standard input. A file's header is checked now, and a stream's at the first read. */
tq_status tq_npy_reader_open_as(const char *path, tq_read_options options, tq_reactor *reactor,
                                tq_npy_reader **reader);

static inline tq_status tq_npy_reader_open(const char *path, tq_reactor *reactor,
                                           tq_npy_reader **reader) {
    return tq_npy_reader_open_as(path, (tq_read_options){0}, reactor, reader);
}

/* Cancels what is in flight. No waker fires afterwards. */
void tq_npy_reader_close(tq_npy_reader *reader);

const struct stat *tq_npy_reader_file(const tq_npy_reader *reader);

/* The next row, TQ_END, TQ_PENDING, or an error that names the file. */
tq_status tq_npy_read(tq_npy_reader *reader, tq_waker *waker, tq_tensor **row);

/* The whole array of a regular file. It blocks. */
tq_status tq_npy_load(const char *path, tq_tensor **tensor);
