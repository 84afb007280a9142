/*
 * What one run reads and writes. It shares a writer or a printer among the ops of one program, and
 * refuses uses of a file that would harm it. Opening and beginning are for one thread at a time.
 */
#pragma once

#include "io/npy_reader.h"
#include "io/npy_writer.h"
#include "io/printer.h"
#include "io/raw_writer.h"

typedef struct tq_files tq_files;

/* One of the first four is set, but none for a load. */
typedef struct tq_file_use {
    tq_npy_reader *reader;
    tq_npy_writer *writer;
    tq_raw_writer *raw_writer;
    tq_printer *printer;
    tq_files *files;
} tq_file_use;

/* `*files` starts NULL. The first use makes it, and the end of the last leaves NULL there again. */
tq_status tq_files_read(tq_files **files, tq_reactor *reactor, const char *path,
                        tq_read_options options, tq_file_use **use);
tq_status tq_files_load(tq_files **files, const char *path, tq_file_use **use);
/* `frame_bytes` is that of a raw frame, or 0 for .npy. */
tq_status tq_files_write(tq_files **files, tq_reactor *reactor, size_t program, const char *path,
                         tq_write_mode mode, size_t frame_bytes, tq_file_use **use);
tq_status tq_files_print(tq_files **files, tq_reactor *reactor, size_t program, tq_file_use **use);

/* Begins all writers, once. No file is replaced until every new one has been created. */
tq_status tq_files_begin(tq_files *files);

/* Closes the file at once, so the ops that share it may only end their use too. */
void tq_files_end_use(tq_file_use *use);
