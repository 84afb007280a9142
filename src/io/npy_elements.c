/* From the elements of a .npy file to those of a tensor. */
#include "io/npy_format.h"

#include <inttypes.h>
#include <string.h>

/* Enough rows at a time to use a fair part of each cache line that is read. */
enum { UNTANGLE_ROWS = 16 };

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

/* Inlined once for each element size, so that each copy is one move. */
__attribute__((always_inline)) static inline void untangle_rows(const tq_npy_header *header,
                                                                const char *in, size_t stride,
                                                                size_t count, char *out,
                                                                size_t size) {
    size_t row_bytes = header->row_bytes, steps[TQ_MAX_RANK + 1];
    int64_t index[TQ_MAX_RANK + 1] = {0};
    steps[1] = stride * size;
    for (int axis = 2; axis < header->rank; axis++)
        steps[axis] = steps[axis - 1] * (size_t)header->shape[axis - 1];
    size_t column = 0;
    for (size_t at = 0; at < row_bytes; at += size) {
        for (size_t row = 0; row < count; row++)
            memcpy(out + row * row_bytes + at, in + column + row * size, size);
        for (int axis = header->rank - 1; axis > 0; axis--) {
            column += steps[axis];
            if (++index[axis] < header->shape[axis])
                break;
            column -= steps[axis] * (size_t)index[axis];
            index[axis] = 0;
        }
    }
}

void tq_npy_untangle(const tq_npy_header *header, const void *in, size_t stride, size_t count,
                     void *out) {
    size_t size = tq_dtypes[header->dtype].size;
    for (size_t first = 0; first < count; first += UNTANGLE_ROWS) {
        const char *from = (const char *)in + first * size;
        char *to = (char *)out + first * header->row_bytes;
        size_t rows = TQ_MIN(count - first, UNTANGLE_ROWS);
        if (size == 1)
            untangle_rows(header, from, stride, rows, to, 1);
        else if (size == 2)
            untangle_rows(header, from, stride, rows, to, 2);
        else if (size == 4)
            untangle_rows(header, from, stride, rows, to, 4);
        else if (size == 8)
            untangle_rows(header, from, stride, rows, to, 8);
        else
            untangle_rows(header, from, stride, rows, to, 16);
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
