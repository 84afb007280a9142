/* The .npy format: its header, and how its elements may differ from a tensor's. */
#pragma once

#include "core/tensor.h"

/* Enough of a file to tell how long its header is. */
#define TQ_NPY_PREFIX_BYTES 12
/* Of a new header: it has room for the shape of any tensor, and for any number of rows. */
#define TQ_NPY_HEADER_BYTES 128

typedef struct tq_npy_header {
    tq_dtype dtype;
    bool swapped; /* the other byte order */
    bool fortran; /* only where the order makes a difference */
    int rank;     /* one more than a tensor's at most, since a row is the tensor */
    int64_t shape[TQ_MAX_RANK + 1];
    size_t bytes; /* of the header, so where the elements start */
    /* A 0-d array is one row. */
    uint64_t rows;
    size_t row_bytes;
} tq_npy_header;

static inline int tq_npy_row_rank(const tq_npy_header *header) {
    return header->rank > 0 ? header->rank - 1 : 0;
}

/* The length of the header, from the `have` bytes that start a file: all, if it is very short. */
tq_status tq_npy_header_measure(const void *start, size_t have, size_t *bytes);
tq_status tq_npy_header_parse(const void *start, size_t have, tq_npy_header *header);

/* TQ_TYPE if NumPy has no such dtype. */
tq_status tq_npy_check_dtype(tq_dtype dtype);
/* Writes `header->bytes` bytes, in C order; false if it does not fit. `out` may be NULL. */
bool tq_npy_header_format(const tq_npy_header *header, char *out);

/* How many whole rows there are in a file that has this many bytes after its header. */
uint64_t tq_npy_rows_within(const tq_npy_header *header, uint64_t element_bytes);
tq_status tq_npy_fail_truncated(const tq_npy_header *header, uint64_t whole_rows);

/* Whether tq_npy_convert changes anything. */
static inline bool tq_npy_needs_converting(const tq_npy_header *header) {
    return header->swapped || header->dtype == TQ_BOOL;
}

/* Turns the file's elements into a tensor's, or back: swaps bytes, and makes each bool 0 or 1. */
void tq_npy_convert(const tq_npy_header *header, void *elements, size_t bytes);

/* Puts `count` rows in C order. They start at `in`, inside a Fortran array of `stride` rows. */
void tq_npy_untangle(const tq_npy_header *header, const void *in, size_t stride, size_t count,
                     void *out);

/* A whole array as a tensor. */
tq_status tq_npy_decode(const void *bytes, size_t length, tq_tensor **tensor);
/* The header that, followed by the tensor's bytes, makes a .npy file. */
tq_status tq_npy_encode_header(const tq_tensor *tensor, char out[TQ_NPY_HEADER_BYTES]);
