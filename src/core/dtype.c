#include "core/dtype.h"

#include "core/suggest.h"

#include <string.h>

const tq_dtype_traits tq_dtypes[TQ_DTYPE_COUNT] = {
    [TQ_BOOL] = {"bool", 1, TQ_FAMILY_BOOL},
    [TQ_INT8] = {"int8", 1, TQ_FAMILY_SIGNED},
    [TQ_INT16] = {"int16", 2, TQ_FAMILY_SIGNED},
    [TQ_INT32] = {"int32", 4, TQ_FAMILY_SIGNED},
    [TQ_INT64] = {"int64", 8, TQ_FAMILY_SIGNED},
    [TQ_UINT8] = {"uint8", 1, TQ_FAMILY_UNSIGNED},
    [TQ_UINT16] = {"uint16", 2, TQ_FAMILY_UNSIGNED},
    [TQ_UINT32] = {"uint32", 4, TQ_FAMILY_UNSIGNED},
    [TQ_UINT64] = {"uint64", 8, TQ_FAMILY_UNSIGNED},
    [TQ_FLOAT16] = {"float16", 2, TQ_FAMILY_FLOAT},
    [TQ_BFLOAT16] = {"bfloat16", 2, TQ_FAMILY_FLOAT},
    [TQ_FLOAT32] = {"float32", 4, TQ_FAMILY_FLOAT},
    [TQ_FLOAT64] = {"float64", 8, TQ_FAMILY_FLOAT},
    [TQ_COMPLEX64] = {"complex64", 8, TQ_FAMILY_COMPLEX},
    [TQ_COMPLEX128] = {"complex128", 16, TQ_FAMILY_COMPLEX},
};

const char *tq_dtype_name(tq_dtype dtype) {
    return (unsigned)dtype < TQ_DTYPE_COUNT ? tq_dtypes[dtype].name : "any";
}

size_t tq_dtype_size(tq_dtype dtype) {
    return (unsigned)dtype < TQ_DTYPE_COUNT ? tq_dtypes[dtype].size : 0;
}

tq_status tq_dtype_parse(const char *name, tq_dtype *dtype) {
    for (tq_dtype each = 0; each < TQ_DTYPE_COUNT; each++) {
        if (strcmp(name, tq_dtypes[each].name) == 0) {
            *dtype = each;
            return TQ_OK;
        }
    }
    tq_suggestion suggestion = {.typed = name};
    for (tq_dtype each = 0; each < TQ_DTYPE_COUNT; each++)
        tq_suggest(&suggestion, tq_dtypes[each].name);
    return tq_fail_unknown(TQ_TYPE, "dtype", &suggestion);
}
