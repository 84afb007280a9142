/* The one table of dtypes. */
#pragma once

#include "core/base.h"

#define TQ_DTYPE_COUNT TQ_ANY_DTYPE

typedef enum tq_family {
    TQ_FAMILY_BOOL,
    TQ_FAMILY_SIGNED,
    TQ_FAMILY_UNSIGNED,
    TQ_FAMILY_FLOAT,
    TQ_FAMILY_COMPLEX,
} tq_family;

typedef struct tq_dtype_traits {
    const char *name;
    uint8_t size;
    tq_family family;
} tq_dtype_traits;

extern const tq_dtype_traits tq_dtypes[TQ_DTYPE_COUNT];
