/* Products of two matrices, on the calling thread. */
#pragma once

#include "core/error.h"

/* Steps are in elements, and one of them is 1. */
typedef struct tq_matrix {
    const char *data;
    size_t row_step, column_step;
} tq_matrix;

/* `output`, of `rows` by `columns`, is `a` times `b`. No size is 0, nor above INT_MAX. */
typedef struct tq_product {
    tq_dtype dtype; /* int64, float32, float64 or complex */
    size_t rows, depth, columns;
    tq_matrix a, b;
    char *output;
    size_t output_row_step;
} tq_product;

/* Must have succeeded before a product of anything but integers. */
tq_status tq_blas_load(void);

/* Such products go between these two, which do not nest. A fork waits for them meanwhile. */
void tq_blas_enter(void);
void tq_blas_leave(void);

void tq_multiply_matrices(const tq_product *product);
