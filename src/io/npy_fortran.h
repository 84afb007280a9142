/*
 * The rows of a .npy array in Fortran order, where each row has one element in every column of the
 * file. A block of rows is gathered from all columns, and then put in C order a tile at a time.
 */
#pragma once

#include "io/input.h"
#include "io/npy_format.h"

/* The memory for a block. A larger one means fewer passes over the file. */
#define TQ_FORTRAN_BLOCK_BYTES ((size_t)64 << 20)

typedef struct tq_fortran tq_fortran;

/* `input` stands at the first element. It and `header` are borrowed until the end. */
tq_status tq_fortran_new(tq_input *input, const tq_npy_header *header, size_t block_bytes,
                         tq_fortran **fortran);
void tq_fortran_free(tq_fortran *fortran);

/* TQ_END after the last whole row. The row still needs tq_npy_convert. */
tq_status tq_fortran_next(tq_fortran *fortran, tq_waker *waker, tq_tensor **row);
