/*
 * Each batch of rows is written behind those that the header counts, and then the header is written
 * again. NumPy ignores bytes past the last counted row, so the file loads at every moment.
 */
#include "io/npy_writer.h"

#include "io/output.h"

#include <stdlib.h>
#include <string.h>

struct tq_npy_writer {
    tq_output output;
    bool typed;         /* the header has the dtype and shape of the rows */
    uint64_t spare;     /* rows that the header still has digits for */
    uint64_t uncounted; /* rows of no bytes since the last flush */
    tq_npy_target target;

    /* `header.rows` and all after it are the reactor's while a batch is in flight. */
    tq_npy_header header;
    bool writing_header;
    int rows_error;
    struct iovec header_part;
    char header_text[TQ_NPY_REWRITABLE_BYTES];
    char path[];
};

static tq_status place_batch(tq_output *output, tq_waker *waker) {
    (void)waker;
    const tq_npy_header *header = &TQ_CONTAINER_OF(output, tq_npy_writer, output)->header;
    /* With rows of no bytes, a batch is the header itself. */
    output->io.offset =
        header->row_bytes ? (int64_t)(header->bytes + header->rows * header->row_bytes) : 0;
    return TQ_OK;
}

/* Even after an error, such as a full disk, the rows that were written whole are counted. */
static bool count_written_rows(tq_io *io) {
    tq_npy_writer *writer = TQ_CONTAINER_OF(io, tq_npy_writer, output.io);
    tq_npy_header *header = &writer->header;
    if (writer->writing_header) {
        writer->writing_header = false;
        io->error = io->error ? io->error : writer->rows_error;
        return false;
    }
    if (header->row_bytes == 0 || io->moved < header->row_bytes)
        return false;
    header->rows += io->moved / header->row_bytes;
    tq_npy_header_format(header, writer->header_text);
    writer->writing_header = true;
    writer->rows_error = io->error;
    writer->header_part = (struct iovec){writer->header_text, header->bytes};
    io->parts = &writer->header_part;
    io->part_count = 1;
    io->offset = 0;
    return true;
}

static tq_status named(const tq_npy_writer *writer, tq_status status) {
    return status == TQ_OK ? TQ_OK : tq_fail_within(status, "%s", writer->path);
}

/* Only a header from an old NumPy, which left no room to grow, sets a limit within reach. */
static uint64_t spare_rows(const tq_npy_header *header) {
    tq_npy_header grown = *header;
    grown.rows = UINT64_C(9999999999999999999);
    while (grown.rows > header->rows && !tq_npy_header_format(&grown, NULL))
        grown.rows /= 10;
    return grown.rows > header->rows ? grown.rows - header->rows : 0;
}

tq_status tq_npy_writer_open(const char *path, tq_write_mode mode, tq_reactor *reactor,
                             tq_npy_writer **writer) {
    tq_npy_writer *fresh = calloc(1, sizeof *fresh + strlen(path) + 1);
    if (!fresh)
        return tq_no_memory();
    stpcpy(fresh->path, path);
    fresh->output.reactor = reactor;
    fresh->output.name = fresh->path;
    fresh->output.prepare = place_batch;
    fresh->output.io.then = count_written_rows;
    tq_status status =
        named(fresh, tq_npy_target_open(&fresh->target, fresh->path, mode, &fresh->header));
    if (status != TQ_OK) {
        tq_npy_writer_close(fresh);
        return status;
    }
    fresh->typed = !tq_npy_is_blank(&fresh->header);
    fresh->spare = spare_rows(&fresh->header);
    *writer = fresh;
    return TQ_OK;
}

tq_status tq_npy_writer_create(tq_npy_writer *writer) {
    return named(writer, tq_npy_target_create(&writer->target));
}

tq_status tq_npy_writer_begin(tq_npy_writer *writer) {
    TQ_TRY(named(writer, tq_npy_target_begin(&writer->target, &writer->header)));
    writer->output.io.fd = writer->target.fd;
    return TQ_OK;
}

void tq_npy_writer_close(tq_npy_writer *writer) {
    if (!writer)
        return;
    tq_output_destroy(&writer->output);
    if (writer->output.io.error)
        tq_npy_target_trim(&writer->target, &writer->header);
    tq_npy_target_close(&writer->target);
    free(writer);
}

/* A tensor seen as `count` rows of a shape. */
typedef struct row_block {
    tq_tensor *tensor;
    uint64_t count;
    int rank;
    const int64_t *shape;
} row_block;

static bool is_like(const tq_npy_header *header, row_block rows) {
    bool alike = rows.tensor->dtype == header->dtype && rows.rank == header->rank - 1;
    for (int axis = 0; alike && axis < rows.rank; axis++)
        alike = rows.shape[axis] == header->shape[axis + 1];
    return alike && rows.tensor->kind != TQ_KIND_RECORD;
}

static tq_status take_type_of(tq_npy_writer *writer, row_block rows) {
    tq_npy_header header = {.dtype = rows.tensor->dtype, .rank = rows.rank + 1};
    size_t elements;
    TQ_TRY(tq_shape_count(header.dtype, rows.rank, rows.shape, &elements));
    header.row_bytes = elements * tq_dtypes[header.dtype].size;
    memcpy(header.shape + 1, rows.shape, (size_t)rows.rank * sizeof *rows.shape);
    /* Rows must not land on the header that is in the file now. */
    header.bytes = TQ_MAX(TQ_NPY_HEADER_BYTES, writer->header.bytes);
    writer->header = header;
    writer->spare = spare_rows(&header);
    writer->typed = true;
    return TQ_OK;
}

/* The first rows, or some that are to be refused. */
static tq_status admit(tq_npy_writer *writer, row_block rows) {
    const tq_npy_header *header = &writer->header;
    tq_dtype dtype = rows.tensor->dtype;
    if (rows.tensor->kind == TQ_KIND_RECORD)
        return tq_fail(TQ_TYPE, "a row is one tensor, and this item has fields or members");
    TQ_TRY(tq_npy_check_dtype(dtype));
    if (!writer->typed)
        TQ_TRY(take_type_of(writer, rows));
    if (!is_like(header, rows))
        return tq_fail(dtype == header->dtype ? TQ_INVALID : TQ_TYPE,
                       "its rows are %s %s, and this one is %s %s", tq_dtype_name(header->dtype),
                       tq_shape_text(header->rank - 1, header->shape + 1, false).text,
                       tq_dtype_name(dtype), tq_shape_text(rows.rank, rows.shape, false).text);
    if (writer->spare < rows.count)
        return tq_fail(TQ_LIMIT, "its header has no room to count more rows; save it again with a "
                                 "newer NumPy");
    return TQ_OK;
}

static inline tq_status write_block(tq_npy_writer *writer, row_block rows, tq_waker *waker) {
    const tq_npy_header *header = &writer->header;
    tq_output *output = &writer->output;
    if (TQ_UNLIKELY(!writer->typed || !is_like(header, rows) || writer->spare < rows.count))
        TQ_TRY(named(writer, admit(writer, rows)));
    size_t bytes = tq_bytes_of(rows.tensor);
    if (bytes == 0) {
        writer->uncounted += rows.count;
    } else if (!header->swapped) {
        TQ_TRY(tq_output_put(output, rows.tensor, waker));
    } else {
        TQ_TRY(tq_output_copy(output, rows.tensor, waker));
        tq_npy_convert(header, output->cursor - bytes, bytes);
    }
    writer->spare -= rows.count;
    return TQ_OK;
}

tq_status tq_npy_write(tq_npy_writer *writer, tq_tensor *row, tq_waker *waker) {
    return write_block(writer, (row_block){row, 1, row->rank, row->shape}, waker);
}

tq_status tq_npy_write_rows(tq_npy_writer *writer, tq_tensor *rows, tq_waker *waker) {
    if (rows->kind == TQ_KIND_RECORD || rows->rank == 0)
        return named(writer, tq_fail(TQ_INVALID, "only a tensor with an axis splits into rows"));
    return write_block(writer,
                       (row_block){rows, (uint64_t)rows->shape[0], rows->rank - 1, rows->shape + 1},
                       waker);
}

tq_status tq_npy_flush(tq_npy_writer *writer, tq_waker *waker) {
    tq_output *output = &writer->output;
    TQ_TRY(tq_output_flush(output, waker));
    if (writer->uncounted == 0)
        return TQ_OK;
    TQ_TRY(tq_output_reserve(output, writer->header.bytes, waker));
    writer->header.rows += writer->uncounted;
    writer->uncounted = 0;
    tq_npy_header_format(&writer->header, output->cursor);
    output->cursor += writer->header.bytes;
    return tq_output_flush(output, waker);
}
