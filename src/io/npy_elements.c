/* From the elements of a .npy file to those of a tensor. */
#include "io/npy_format.h"

#include <inttypes.h>
#include <string.h>

/*
 * Elements are turned in patches, through a buffer on the stack. Each cache line is then read or
 * written in one go, so strides that are powers of two cause no conflicts in the cache.
 */
enum { PATCH_ROWS = 16, PATCH_COLUMNS = 32, LARGEST_ELEMENT = 16 };

uint64_t tq_npy_rows_within(const tq_npy_header *header, uint64_t element_bytes) {
    if (element_bytes >= header->rows * header->row_bytes)
        return header->rows;
    if (!header->fortran)
        return element_bytes / header->row_bytes;
    /* A row is whole if the last column reaches it. */
    size_t size = tq_dtypes[header->dtype].size;
    uint64_t last_column = header->rows * (header->row_bytes - size);
    return element_bytes > last_column ? (element_bytes - last_column) / size : 0;
}

tq_status tq_npy_fail_truncated(const tq_npy_header *header, uint64_t whole_rows) {
    return tq_fail(TQ_CORRUPT,
                   "truncated: it has %" PRIu64 " whole rows of the %" PRIu64
                   " that its header promises",
                   whole_rows, header->rows);
}

#define SWAP_EACH(bits, elements, bytes)                              \
    for (size_t at = 0; at < (bytes); at += sizeof(uint##bits##_t)) { \
        uint##bits##_t word;                                          \
        memcpy(&word, (elements) + at, sizeof word);                  \
        word = __builtin_bswap##bits(word);                           \
        memcpy((elements) + at, &word, sizeof word);                  \
    }

static void make_bools(uint8_t *elements, size_t count) {
    /* Nearly every file has only 0 and 1, which eight at a time is quick to see. */
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= count; at += sizeof word) {
        memcpy(&word, elements + at, sizeof word);
        if (word & ~UINT64_C(0x0101010101010101))
            break;
    }
    for (; at < count; at++)
        elements[at] = elements[at] != 0;
}

void tq_npy_convert(const tq_npy_header *header, void *elements, size_t bytes) {
    const tq_dtype_traits *traits = &tq_dtypes[header->dtype];
    size_t width = traits->family == TQ_FAMILY_COMPLEX ? traits->size / 2 : traits->size;
    uint8_t *first = elements;
    if (header->dtype == TQ_BOOL) {
        make_bools(first, bytes);
    } else if (header->swapped && width == 2) {
        SWAP_EACH(16, first, bytes)
    } else if (header->swapped && width == 4) {
        SWAP_EACH(32, first, bytes)
    } else if (header->swapped) {
        SWAP_EACH(64, first, bytes)
    }
}

/* Walks the columns of a Fortran array in the order that a C row has them. */
typedef struct column_walk {
    size_t offset, steps[TQ_MAX_RANK + 1];
    int64_t index[TQ_MAX_RANK + 1];
} column_walk;

static inline size_t next_column(column_walk *walk, const tq_npy_header *header) {
    size_t offset = walk->offset;
    for (int axis = header->rank - 1; axis > 0; axis--) {
        walk->offset += walk->steps[axis];
        if (++walk->index[axis] < header->shape[axis])
            break;
        walk->offset -= walk->steps[axis] * (size_t)walk->index[axis];
        walk->index[axis] = 0;
    }
    return offset;
}

/* Inlined once for each element size, so that each copy is a few moves. */
__attribute__((always_inline)) static inline void untangle_rows(const tq_npy_header *header,
                                                                const char *in, size_t stride,
                                                                size_t rows, char *out,
                                                                size_t size) {
    column_walk walk = {.steps[1] = stride * size};
    for (int axis = 2; axis < header->rank; axis++)
        walk.steps[axis] = walk.steps[axis - 1] * (size_t)header->shape[axis - 1];
    char patch[PATCH_COLUMNS * PATCH_ROWS * LARGEST_ELEMENT];
    size_t row_bytes = header->row_bytes, run = PATCH_ROWS * size;
    for (size_t at = 0; at < row_bytes; at += PATCH_COLUMNS * size) {
        size_t columns = TQ_MIN((row_bytes - at) / size, PATCH_COLUMNS);
        for (size_t column = 0; column < columns; column++) {
            const char *from = in + next_column(&walk, header);
            if (rows == PATCH_ROWS)
                memcpy(patch + column * run, from, run);
            else
                memmove(patch + column * run, from, rows * size);
        }
        for (size_t row = 0; row < rows; row++)
#pragma GCC unroll 8
            for (size_t column = 0; column < columns; column++)
                memcpy(out + row * row_bytes + at + column * size,
                       patch + column * run + row * size, size);
    }
}

void tq_npy_untangle(const tq_npy_header *header, const void *in, size_t stride, size_t count,
                     void *out) {
    size_t size = tq_dtypes[header->dtype].size;
    for (size_t first = 0; first < count; first += PATCH_ROWS) {
        const char *from = (const char *)in + first * size;
        char *to = (char *)out + first * header->row_bytes;
        size_t rows = TQ_MIN(count - first, PATCH_ROWS);
        if (size == 1)
            untangle_rows(header, from, stride, rows, to, 1);
        else if (size == 2)
            untangle_rows(header, from, stride, rows, to, 2);
        else if (size == 4)
            untangle_rows(header, from, stride, rows, to, 4);
        else if (size == 8)
            untangle_rows(header, from, stride, rows, to, 8);
        else
            untangle_rows(header, from, stride, rows, to, LARGEST_ELEMENT);
    }
}

tq_status tq_npy_decode(const void *bytes, size_t length, tq_tensor **tensor) {
    tq_npy_header header;
    TQ_TRY(tq_npy_header_parse(bytes, length, &header));
    uint64_t rows = tq_npy_rows_within(&header, length - header.bytes);
    if (rows < header.rows)
        return tq_npy_fail_truncated(&header, rows);
    const char *elements = (const char *)bytes + header.bytes;
    if (header.fortran) {
        TQ_TRY(tq_tensor_new(header.dtype, header.rank, header.shape, tensor));
        tq_npy_untangle(&header, elements, rows, rows, (*tensor)->data);
    } else {
        TQ_TRY(tq_tensor_from(header.dtype, header.rank, header.shape, elements, tensor));
    }
    tq_npy_convert(&header, (*tensor)->data, tq_bytes_of(*tensor));
    return TQ_OK;
}
