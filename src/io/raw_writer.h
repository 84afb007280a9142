/* Writes the bytes of tensors, with no header, to a file or a pipe. One thread at a time may call.
 */
#pragma once

#include "io/npy_target.h"

typedef struct tq_raw_writer tq_raw_writer;

/* Whether `path` stands for standard output. */
bool tq_names_standard_output(const char *path);

/*
 * Each does what its namesake in npy_writer.h does. A file to append to must hold whole frames of
 * `frame_bytes`. A FIFO that has no reader yet is waited for when there is something to send.
 */
tq_status tq_raw_writer_open(const char *path, tq_write_mode mode, size_t frame_bytes,
                             tq_reactor *reactor, tq_raw_writer **writer);
tq_status tq_raw_writer_create(tq_raw_writer *writer);
tq_status tq_raw_writer_begin(tq_raw_writer *writer);
void tq_raw_writer_close(tq_raw_writer *writer);

tq_status tq_raw_write(tq_raw_writer *writer, tq_tensor *frames, tq_waker *waker);
tq_status tq_raw_flush(tq_raw_writer *writer, tq_waker *waker);
