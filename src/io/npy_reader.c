#include "io/npy_reader.h"

#include "io/frames.h"
#include "io/npy_fortran.h"

#include <stdlib.h>
#include <string.h>

struct tq_npy_reader {
    bool ready; /* the header has been read, and one of the next two is set up */
    tq_fortran *fortran;
    tq_frames frames;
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

static tq_status get_ready(tq_npy_reader *reader, tq_waker *waker) {
    tq_npy_header *header = &reader->header;
    TQ_TRY(read_header(reader, waker));
    if (header->fortran) {
        TQ_TRY(tq_fortran_new(&reader->input, header, TQ_FORTRAN_BLOCK_BYTES, &reader->fortran));
    } else {
        tq_type row = {.dtype = header->dtype, .rank = tq_npy_row_rank(header)};
        memcpy(row.shape, header->shape + 1, sizeof row.shape);
        /* So a damaged header cannot ask for more memory than the file has bytes. */
        uint64_t rows = tq_npy_rows_within(header, tq_input_left(&reader->input));
        TQ_TRY(tq_frames_init(&reader->frames, &reader->input, &row, rows));
    }
    reader->ready = true;
    return TQ_OK;
}

tq_status tq_npy_reader_open(const char *path, tq_reactor *reactor, tq_npy_reader **reader) {
    const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
    tq_npy_reader *fresh = calloc(1, sizeof *fresh + strlen(name) + 1);
    if (!fresh)
        return tq_no_memory();
    stpcpy(fresh->name, name);
    tq_status status = tq_input_open(&fresh->input, path, reactor);
    if (status == TQ_OK && !fresh->input.io.stream)
        status = get_ready(fresh, NULL);
    if (status != TQ_OK) {
        tq_npy_reader_close(fresh);
        return tq_fail_within(status, "%s", name);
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
    free(reader->header_text);
    free(reader);
}

const struct stat *tq_npy_reader_file(const tq_npy_reader *reader) {
    return &reader->input.info;
}

static tq_status explain(const tq_npy_reader *reader, tq_status status) {
    uint64_t delivered =
        reader->fortran ? tq_fortran_delivered(reader->fortran) : reader->frames.delivered;
    if (status == TQ_END && delivered < reader->header.rows)
        status = tq_npy_fail_truncated(&reader->header, delivered);
    if (status == TQ_END)
        return tq_fail_static(TQ_END, "the file has no more rows");
    return status == TQ_PENDING ? status : tq_fail_within(status, "%s", reader->name);
}

tq_status tq_npy_read(tq_npy_reader *reader, tq_waker *waker, tq_tensor **row) {
    tq_status status = TQ_LIKELY(reader->ready) ? TQ_OK : get_ready(reader, waker);
    if (TQ_LIKELY(status == TQ_OK))
        status = reader->fortran ? tq_fortran_next(reader->fortran, waker, row)
                                 : tq_frames_next(&reader->frames, waker, row);
    if (TQ_UNLIKELY(status != TQ_OK))
        return explain(reader, status);
    if (tq_npy_needs_converting(&reader->header))
        tq_npy_convert(&reader->header, (*row)->data, reader->header.row_bytes);
    return TQ_OK;
}
