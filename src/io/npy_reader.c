#include "io/npy_reader.h"

#include "io/npy_fortran.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct tq_npy_reader {
    bool ready; /* the header has been read, and one of the next two is set up */
    tq_fortran *fortran;
    tq_frames frames;
    bool is_raw;
    size_t batch;
    uint64_t unframed, delivered; /* rows: still to be given to `frames`, and passed on */
    bool has_ended;               /* the input has, and its last rows have been passed on */
    tq_tensor *stack; /* a batch of rows in Fortran order, of which `stacked` are there */
    size_t stacked;
    tq_npy_header header;
    tq_input input;
    char prefix[TQ_NPY_PREFIX_BYTES], *header_text;
    size_t header_have;
    char name[];
};

/* An early end is left to the parser, which can say what is wrong. */
static tq_status fill_header(tq_npy_reader *reader, char *text, size_t size, tq_waker *waker) {
    tq_status status = tq_input_fill(&reader->input, text, size, &reader->header_have, waker);
    return status == TQ_END ? TQ_OK : status;
}

static tq_status read_header(tq_npy_reader *reader, tq_waker *waker) {
    size_t bytes;
    TQ_TRY(fill_header(reader, reader->prefix, sizeof reader->prefix, waker));
    TQ_TRY(tq_npy_header_measure(reader->prefix, reader->header_have, &bytes));
    if (!reader->header_text) {
        if (!(reader->header_text = malloc(bytes)))
            return tq_no_memory();
        memcpy(reader->header_text, reader->prefix, sizeof reader->prefix);
    }
    TQ_TRY(fill_header(reader, reader->header_text, bytes, waker));
    return tq_npy_header_parse(reader->header_text, reader->header_have, &reader->header);
}

static tq_status describe_raw(tq_npy_reader *reader, const tq_type *frame) {
    size_t elements;
    TQ_TRY(tq_shape_count(frame->dtype, frame->rank, frame->shape, &elements));
    reader->is_raw = true;
    reader->header = (tq_npy_header){.dtype = frame->dtype,
                                     .rank = frame->rank + 1,
                                     .rows = UINT64_MAX,
                                     .row_bytes = elements * tq_dtypes[frame->dtype].size};
    memcpy(reader->header.shape + 1, frame->shape, sizeof frame->shape);
    return TQ_OK;
}

/* That of a row, or if the reader batches, of `rows` stacked. */
static tq_status type_of(const tq_npy_reader *reader, uint64_t rows, tq_type *type) {
    *type = (tq_type){.dtype = reader->header.dtype, .rank = tq_npy_row_rank(&reader->header)};
    memcpy(type->shape, reader->header.shape + 1, sizeof type->shape);
    return reader->batch ? tq_type_batch(type, (int64_t)rows) : TQ_OK;
}

/* Sets `frames` to cut as many whole batches as there are, or else one short one. */
static tq_status frame_rows(tq_npy_reader *reader) {
    uint64_t each = TQ_MAX(1, TQ_MIN(reader->batch, reader->unframed));
    uint64_t count = reader->unframed / each;
    tq_type type;
    TQ_TRY(type_of(reader, each, &type));
    tq_frames_destroy(&reader->frames);
    TQ_TRY(tq_frames_init(&reader->frames, &reader->input, &type, count));
    reader->unframed -= count * each;
    return TQ_OK;
}

static tq_status get_ready(tq_npy_reader *reader, tq_waker *waker) {
    tq_npy_header *header = &reader->header;
    if (!reader->is_raw)
        TQ_TRY(read_header(reader, waker));
    if (header->fortran) {
        TQ_TRY(tq_fortran_new(&reader->input, header, TQ_FORTRAN_BLOCK_BYTES, &reader->fortran));
    } else {
        /* So neither a damaged header nor a huge batch asks for more memory than the file has. */
        uint64_t left = tq_input_left(&reader->input);
        reader->unframed = reader->is_raw ? header->rows : tq_npy_rows_within(header, left);
        if (reader->is_raw && left > 0 && left / header->row_bytes < reader->batch)
            reader->batch = left / header->row_bytes + 1;
        TQ_TRY(frame_rows(reader));
    }
    reader->ready = true;
    return TQ_OK;
}

static const char *name_of(const char *path) {
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

static tq_npy_reader *new_reader(const char *path) {
    tq_npy_reader *fresh = calloc(1, sizeof *fresh + strlen(name_of(path)) + 1);
    if (fresh)
        stpcpy(fresh->name, name_of(path));
    return fresh;
}

tq_status tq_npy_reader_open_as(const char *path, tq_read_options options, tq_reactor *reactor,
                                tq_npy_reader **reader) {
    tq_npy_reader *fresh = new_reader(path);
    if (!fresh)
        return tq_no_memory();
    fresh->batch = options.batch;
    tq_status status = tq_input_open(&fresh->input, path, reactor);
    if (status == TQ_OK && options.raw)
        status = describe_raw(fresh, options.raw);
    if (status == TQ_OK && !fresh->input.io.stream)
        status = get_ready(fresh, NULL);
    if (status != TQ_OK) {
        tq_npy_reader_close(fresh);
        return tq_fail_within(status, "%s", name_of(path));
    }
    *reader = fresh;
    return TQ_OK;
}

void tq_npy_reader_close(tq_npy_reader *reader) {
    if (!reader)
        return;
    tq_fortran_free(reader->fortran);
    tq_input_close(&reader->input);
    tq_frames_destroy(&reader->frames);
    tq_tensor_release(reader->stack);
    free(reader->header_text);
    free(reader);
}

const struct stat *tq_npy_reader_file(const tq_npy_reader *reader) {
    return &reader->input.info;
}

/* ---- Rows ---- */

/* The whole rows among `bytes` at `rows`, as a last batch; TQ_END if there are none. */
static tq_status short_batch(tq_npy_reader *reader, const void *rows, size_t bytes,
                             tq_tensor **batch) {
    if (bytes == 0 || bytes < reader->header.row_bytes || reader->has_ended)
        return TQ_END;
    tq_type type;
    TQ_TRY(type_of(reader, bytes / reader->header.row_bytes, &type));
    TQ_TRY(tq_tensor_from(type.dtype, type.rank, type.shape, rows, batch));
    reader->has_ended = true;
    return TQ_OK;
}

static tq_status after_frames(tq_npy_reader *reader, tq_waker *waker, tq_tensor **rows) {
    size_t bytes;
    const void *rest = tq_frames_rest(&reader->frames, &bytes);
    /* An end of the input stays uncollected. */
    if (reader->input.requested || reader->unframed == 0)
        return short_batch(reader, rest, bytes, rows);
    TQ_TRY(frame_rows(reader));
    tq_status status = tq_frames_next(&reader->frames, waker, rows);
    return status == TQ_END ? after_frames(reader, waker, rows) : status;
}

static tq_status stack_fortran(tq_npy_reader *reader, tq_waker *waker, tq_tensor **batch) {
    size_t bytes = reader->header.row_bytes;
    if (!reader->stack) {
        tq_type type;
        TQ_TRY(
            type_of(reader, TQ_MIN(reader->batch, reader->header.rows - reader->delivered), &type));
        if (type.shape[0] == 0)
            return TQ_END;
        TQ_TRY(tq_tensor_new(type.dtype, type.rank, type.shape, &reader->stack));
        reader->stacked = 0;
    }
    while (reader->stacked < (size_t)reader->stack->shape[0]) {
        tq_tensor *row;
        tq_status status = tq_fortran_next(reader->fortran, waker, &row);
        if (status == TQ_END)
            return short_batch(reader, reader->stack->data, reader->stacked * bytes, batch);
        TQ_TRY(status);
        memcpy((char *)reader->stack->data + reader->stacked++ * bytes, row->data, bytes);
        tq_drop(row);
    }
    *batch = reader->stack;
    reader->stack = NULL;
    return TQ_OK;
}

static tq_status next_rows(tq_npy_reader *reader, tq_waker *waker, tq_tensor **rows) {
    if (TQ_UNLIKELY(reader->fortran))
        return reader->batch ? stack_fortran(reader, waker, rows)
                             : tq_fortran_next(reader->fortran, waker, rows);
    tq_status status = tq_frames_next(&reader->frames, waker, rows);
    return TQ_UNLIKELY(status == TQ_END) ? after_frames(reader, waker, rows) : status;
}

static tq_status check_end(tq_npy_reader *reader) {
    if (!reader->is_raw)
        return reader->delivered < reader->header.rows
                   ? tq_npy_fail_truncated(&reader->header, reader->delivered)
                   : TQ_END;
    size_t rest, whole = reader->header.row_bytes;
    tq_frames_rest(&reader->frames, &rest);
    if (rest % whole == 0)
        return TQ_END;
    return tq_fail(TQ_INVALID,
                   "the last frame is torn: after %" PRIu64 " whole ones it has %zu of %zu bytes; "
                   "are the dtype and the shape right?",
                   reader->delivered, rest % whole, whole);
}

static tq_status explain(tq_npy_reader *reader, tq_status status) {
    if (status == TQ_END && (status = check_end(reader)) == TQ_END)
        return tq_fail_static(TQ_END, "the file has no more rows");
    return status == TQ_PENDING ? status : tq_fail_within(status, "%s", reader->name);
}

tq_status tq_npy_read(tq_npy_reader *reader, tq_waker *waker, tq_tensor **row) {
    tq_status status = TQ_LIKELY(reader->ready) ? TQ_OK : get_ready(reader, waker);
    if (TQ_LIKELY(status == TQ_OK))
        status = next_rows(reader, waker, row);
    if (TQ_UNLIKELY(status != TQ_OK))
        return explain(reader, status);
    reader->delivered += reader->batch ? (uint64_t)(*row)->shape[0] : 1;
    if (tq_npy_needs_converting(&reader->header))
        tq_npy_convert(&reader->header, (*row)->data, tq_bytes_of(*row));
    return TQ_OK;
}

/* ---- A whole array ---- */

static tq_status fill_tensor(tq_npy_reader *reader, tq_tensor **tensor) {
    const tq_npy_header *header = &reader->header;
    size_t have = 0;
    TQ_TRY(tq_tensor_new(header->dtype, header->rank, header->shape, tensor));
    tq_status status =
        tq_input_fill(&reader->input, (*tensor)->data, tq_bytes_of(*tensor), &have, NULL);
    return status == TQ_END ? tq_npy_fail_truncated(header, have / header->row_bytes) : status;
}

/* Leaves both tensors to release. */
static tq_status load(tq_npy_reader *reader, tq_tensor **tensor, tq_tensor **tangled) {
    const tq_npy_header *header = &reader->header;
    if (reader->input.io.stream)
        return tq_fail(TQ_INVALID, "only a file can be loaded; use read for a pipe");
    TQ_TRY(read_header(reader, NULL));
    uint64_t rows = tq_npy_rows_within(header, tq_input_left(&reader->input));
    if (rows < header->rows)
        return tq_npy_fail_truncated(header, rows);
    TQ_TRY(fill_tensor(reader, header->fortran ? tangled : tensor));
    if (header->fortran) {
        TQ_TRY(tq_tensor_new(header->dtype, header->rank, header->shape, tensor));
        tq_npy_untangle(header, (*tangled)->data, rows, rows, (*tensor)->data);
    }
    tq_npy_convert(header, (*tensor)->data, tq_bytes_of(*tensor));
    return TQ_OK;
}

tq_status tq_npy_load(const char *path, tq_tensor **tensor) {
    tq_npy_reader *reader = new_reader(path);
    if (!reader)
        return tq_no_memory();
    tq_tensor *loaded = NULL, *tangled = NULL;
    tq_status status = tq_input_open(&reader->input, path, NULL);
    if (status == TQ_OK)
        status = load(reader, &loaded, &tangled);
    tq_npy_reader_close(reader);
    tq_tensor_release(tangled);
    if (status == TQ_OK) {
        *tensor = loaded;
        return TQ_OK;
    }
    tq_tensor_release(loaded);
    return tq_fail_within(status, "%s", name_of(path));
}
