#include "graph/text/constant.h"

#include "kernels/args.h"

#include <string.h>

static const tq_arg_kind kind_of_family[] = {
    [TQ_FAMILY_BOOL] = TQ_ARG_BOOL,       [TQ_FAMILY_SIGNED] = TQ_ARG_INT,
    [TQ_FAMILY_UNSIGNED] = TQ_ARG_UINT,   [TQ_FAMILY_FLOAT] = TQ_ARG_FLOAT,
    [TQ_FAMILY_COMPLEX] = TQ_ARG_COMPLEX,
};

static tq_status cast(tq_tensor *tensor, tq_dtype dtype, tq_tensor **result) {
    return tq_eval("cast", TQ_ARGS(TQ_TENSOR(tensor), TQ_DTYPE(dtype)), result, 1);
}

static bool holds(tq_dtype dtype, const tq_arg *number) {
    tq_family family = tq_dtypes[dtype].family;
    if (number->kind > TQ_MAX(kind_of_family[family], TQ_ARG_UINT))
        return false;
    if (family >= TQ_FAMILY_FLOAT)
        return true;
    uint64_t most = family == TQ_FAMILY_BOOL ? 1 : UINT64_MAX >> (64 - 8 * tq_dtypes[dtype].size);
    if (number->kind == TQ_ARG_INT && number->as.integer < 0)
        return family == TQ_FAMILY_SIGNED && ~number->as.natural <= most / 2;
    return number->as.natural <= (family == TQ_FAMILY_SIGNED ? most / 2 : most);
}

static tq_status check_held(tq_dtype dtype, const tq_arg *arg) {
    if (arg->kind == TQ_ARG_LIST) {
        for (size_t i = 0; i < arg->as.list.count; i++)
            TQ_TRY(check_held(dtype, &arg->as.list.items[i]));
        return TQ_OK;
    }
    if (arg->kind == TQ_ARG_NAME)
        return tq_fail(TQ_TYPE, "a constant holds numbers; to convert a value, use cast(x, %s)",
                       tq_dtype_name(dtype));
    if (!holds(dtype, arg))
        return tq_fail(TQ_TYPE, "%s cannot hold %s", tq_dtype_name(dtype),
                       arg->kind == TQ_ARG_INT ? "an integer of this size or sign"
                                               : tq_arg_kind_text(arg->kind));
    return TQ_OK;
}

/* Nested lists cannot spell a shape such as [0, 3]. */
static tq_status new_empty(tq_dtype dtype, const tq_arg *numbers, const tq_arg *shape,
                           tq_tensor **tensor) {
    TQ_TRY(tq_eval("zeros", TQ_ARGS(*shape, TQ_DTYPE(dtype, .key = "dtype")), tensor, 1));
    if (numbers->kind == TQ_ARG_LIST && numbers->as.list.count == 0 && (*tensor)->count == 0)
        return TQ_OK;
    tq_drop(*tensor);
    return tq_fail(TQ_INVALID, "only a constant with no elements takes 'shape'; nest its lists");
}

tq_status tq_constant_new(tq_dtype dtype, const tq_arg *numbers, const tq_arg *shape,
                          tq_tensor **tensor) {
    if (shape)
        return new_empty(dtype, numbers, shape, tensor);
    TQ_TRY(tq_args_measure(numbers, 1, &(size_t){0}));
    TQ_TRY(check_held(dtype, numbers));
    tq_tensor *wide;
    TQ_TRY(tq_literal_tensor(numbers, &wide));
    tq_status status = cast(wide, dtype, tensor);
    tq_drop(wide);
    return status;
}

tq_status tq_constant_widen(tq_tensor *tensor, tq_tensor **wide) {
    tq_arg number = {.kind = kind_of_family[tq_dtypes[tensor->dtype].family]};
    return cast(tensor, tq_number_dtype(&number), wide);
}

tq_arg tq_constant_element(const tq_tensor *wide, size_t index) {
    const tq_dtype_traits *traits = &tq_dtypes[wide->dtype];
    const char *element = (const char *)wide->data + index * traits->size;
    tq_arg number = {.kind = kind_of_family[traits->family]};
    if (number.kind == TQ_ARG_BOOL)
        number.as.integer = *element != 0;
    else
        memcpy(&number.as, element, traits->size);
    return number;
}
