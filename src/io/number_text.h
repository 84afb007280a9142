/* Numbers as text, whatever the locale. Each call returns the end of what it wrote. */
#pragma once

#include "core/dtype.h"

/* The most that one call writes: "-2.2250738585072014e-308". */
#define TQ_NUMBER_TEXT_BYTES 24

typedef struct tq_float_format {
    int fraction_bits, exponent_bits;
} tq_float_format;

/* That of a float dtype, or of each part of a complex one. */
static inline tq_float_format tq_float_format_of(tq_dtype dtype) {
    switch (dtype) {
    case TQ_FLOAT16:
        return (tq_float_format){10, 5};
    case TQ_BFLOAT16:
        return (tq_float_format){7, 8};
    case TQ_FLOAT32:
    case TQ_COMPLEX64:
        return (tq_float_format){23, 8};
    default:
        return (tq_float_format){52, 11};
    }
}

char *tq_put_unsigned(char *out, uint64_t value);
char *tq_put_signed(char *out, int64_t value);

/* The fewest digits that read back as these bits, laid out as Python's json module does. */
char *tq_put_float(char *out, tq_float_format format, uint64_t bits);
