#include "io/npy_fortran.h"

#include <stdlib.h>
#include <string.h>

enum {
    RUN_BYTES = 16000,      /* of a column in a block: hides a read, and is no power of two */
    GAP_BYTES = 4 << 10,    /* reading over a gap this small costs less than another system call */
    SPAN_BYTES = 256 << 10, /* one read over such gaps */
    TILE_BYTES = 32 << 10,  /* stays in the L1 cache */
    FEW_ROWS = 16,          /* with fewer, most of each page or cache line would go to waste */
    MAX_HELD_BYTES = 1 << 30,
};

struct tq_fortran {
    tq_input *input;
    const tq_npy_header *header;
    uint64_t rows; /* that are whole */
    uint64_t next;

    char *block; /* in Fortran order, `stride` rows to a column */
    size_t stride;
    uint64_t block_first, block_end;
    char *tile; /* in C order */
    size_t tile_room;
    uint64_t tile_first, tile_end;
    tq_size_class size_class; /* one allocation holds both */

    size_t piped; /* bytes so far, if the input is a stream */
    tq_io job;    /* gathers the block that starts at `next`, if it is a file */
    bool gathering, cut_short;
    char span[SPAN_BYTES];
};

/* `rows`, but FEW_ROWS where they fit in `most_bytes`, and within 1 to those of the file. */
static size_t enough_rows(const tq_npy_header *header, size_t rows, size_t most_bytes) {
    size_t few = TQ_MIN(FEW_ROWS, most_bytes / header->row_bytes);
    return TQ_MIN(TQ_MAX(TQ_MAX(rows, few), 1), header->rows);
}

static bool read_at(tq_fortran *fortran, char *out, size_t bytes, int64_t offset) {
    size_t have;
    fortran->job.error = tq_read_fully(fortran->input->io.fd, out, bytes, offset, &have);
    fortran->cut_short = have < bytes;
    return !fortran->cut_short && !fortran->job.cancelled;
}

static uint64_t rows_in_next_block(const tq_fortran *fortran) {
    return TQ_MIN(fortran->stride, fortran->rows - fortran->next);
}

static void gather(tq_io *job) {
    tq_fortran *fortran = TQ_CONTAINER_OF(job, tq_fortran, job);
    size_t size = tq_dtypes[fortran->header->dtype].size;
    size_t columns = fortran->header->row_bytes / size, pitch = fortran->header->rows * size;
    size_t run = rows_in_next_block(fortran) * size;
    size_t per_read = pitch - run <= GAP_BYTES ? TQ_MAX(SPAN_BYTES / pitch, 1) : 1;
    int64_t start = fortran->input->io.offset + (int64_t)(fortran->next * size);
    for (size_t column = 0; column < columns; column += per_read) {
        size_t count = TQ_MIN(per_read, columns - column);
        char *out = fortran->block + column * fortran->stride * size;
        if (!read_at(fortran, count == 1 ? out : fortran->span, (count - 1) * pitch + run,
                     start + (int64_t)(column * pitch)))
            return;
        for (size_t i = 0; count > 1 && i < count; i++)
            memcpy(out + i * fortran->stride * size, fortran->span + i * pitch, run);
    }
}

tq_status tq_fortran_new(tq_input *input, const tq_npy_header *header, size_t block_bytes,
                         tq_fortran **fortran) {
    size_t stride = header->rows, row_bytes = header->row_bytes;
    if (!input->io.stream)
        stride = enough_rows(
            header, TQ_MIN(block_bytes / row_bytes, RUN_BYTES / tq_dtypes[header->dtype].size),
            MAX_HELD_BYTES);
    else if (stride * row_bytes > MAX_HELD_BYTES)
        return tq_fail(TQ_LIMIT, "an array in Fortran order must be held whole to be read from a "
                                 "pipe, and this one is over 1 GiB; read it from a file");
    tq_fortran *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return tq_no_memory();
    fresh->input = input;
    fresh->header = header;
    fresh->rows = tq_npy_rows_within(header, tq_input_left(input));
    fresh->stride = stride;
    fresh->tile_room = enough_rows(header, TILE_BYTES / row_bytes, block_bytes);
    fresh->job = (tq_io){.action = TQ_IO_CALL, .call = gather};
    size_t held = fresh->rows > 0 ? row_bytes : 0;
    fresh->block = tq_pool_alloc((stride + fresh->tile_room) * held, &fresh->size_class);
    if (!fresh->block) {
        free(fresh);
        return tq_no_memory();
    }
    fresh->tile = fresh->block + stride * held;
    *fortran = fresh;
    return TQ_OK;
}

void tq_fortran_free(tq_fortran *fortran) {
    if (!fortran)
        return;
    tq_io_cancel(fortran->input->reactor, &fortran->job);
    tq_io_cancel(fortran->input->reactor, &fortran->input->io);
    tq_pool_free(fortran->block, fortran->size_class);
    free(fortran);
}

static tq_status load_from_stream(tq_fortran *fortran, tq_waker *waker) {
    const tq_npy_header *header = fortran->header;
    tq_status status = tq_input_fill(fortran->input, fortran->block,
                                     header->rows * header->row_bytes, &fortran->piped, waker);
    if (status != TQ_OK && status != TQ_END)
        return status;
    fortran->rows = fortran->block_end = tq_npy_rows_within(header, fortran->piped);
    return fortran->rows > 0 ? TQ_OK : TQ_END;
}

static tq_status load_from_file(tq_fortran *fortran, tq_waker *waker) {
    if (!fortran->gathering)
        TQ_TRY(tq_io_start(fortran->input->reactor, &fortran->job));
    fortran->gathering = true;
    if (!tq_io_is_done(fortran->input->reactor, &fortran->job, waker))
        return TQ_PENDING;
    if (fortran->job.error)
        return tq_fail_errno(fortran->job.error, "cannot read it");
    if (fortran->cut_short)
        return TQ_END;
    fortran->gathering = false;
    fortran->block_first = fortran->next;
    fortran->block_end = fortran->next + rows_in_next_block(fortran);
    return TQ_OK;
}

static tq_status fill_tile(tq_fortran *fortran, tq_waker *waker) {
    if (fortran->next == fortran->rows)
        return TQ_END;
    if (fortran->next == fortran->block_end)
        TQ_TRY((fortran->input->io.stream ? load_from_stream : load_from_file)(fortran, waker));
    const tq_npy_header *header = fortran->header;
    size_t count = TQ_MIN(fortran->tile_room, fortran->block_end - fortran->next);
    size_t skipped = (fortran->next - fortran->block_first) * tq_dtypes[header->dtype].size;
    tq_npy_untangle(header, fortran->block + skipped, fortran->stride, count, fortran->tile);
    fortran->tile_first = fortran->next;
    fortran->tile_end = fortran->next + count;
    return TQ_OK;
}

tq_status tq_fortran_next(tq_fortran *fortran, tq_waker *waker, tq_tensor **row) {
    if (fortran->next == fortran->tile_end)
        TQ_TRY(fill_tile(fortran, waker));
    const tq_npy_header *header = fortran->header;
    const char *elements =
        fortran->tile + (fortran->next - fortran->tile_first) * header->row_bytes;
    TQ_TRY(tq_tensor_from(header->dtype, header->rank - 1, header->shape + 1, elements, row));
    fortran->next++;
    return TQ_OK;
}
