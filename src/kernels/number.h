/* Numbers as arguments, which have no dtype yet, and their way into elements that have one. */
#pragma once

#include "kernels/cpu/loops.h"
#include "kernels/literal.h"
#include "kernels/types.h"

/* Room for one element of any dtype. */
typedef union tq_element {
    double parts[2];
    char bytes[2 * sizeof(double)];
} tq_element;

/* Whether storing would lose nothing but a fraction, or what a float loses to rounding. */
bool tq_number_fits(const tq_arg *number, tq_dtype dtype);
tq_status tq_fail_to_fit(const tq_arg *number, tq_dtype dtype);

void tq_number_store(const tq_loops *loops, const tq_arg *number, tq_dtype dtype,
                     tq_element *element);
tq_arg tq_number_load(const tq_loops *loops, tq_dtype dtype, const void *element);

/* A real number that fits in `dtype`, keeping every digit that the dtype can hold. */
tq_status tq_number_parse(const char *text, tq_dtype dtype, tq_arg *number);
