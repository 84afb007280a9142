#include "kernels/literal.h"

#include <string.h>

const char *tq_arg_kind_text(tq_arg_kind kind) {
    static const char *const texts[] = {
        [TQ_ARG_NONE] = "none",       [TQ_ARG_BOOL] = "a bool",
        [TQ_ARG_INT] = "an integer",  [TQ_ARG_UINT] = "an integer beyond int64",
        [TQ_ARG_FLOAT] = "a float",   [TQ_ARG_COMPLEX] = "a complex number",
        [TQ_ARG_TEXT] = "text",       [TQ_ARG_DTYPE] = "a dtype",
        [TQ_ARG_NAME] = "a variable", [TQ_ARG_LIST] = "a list",
        [TQ_ARG_TENSOR] = "a tensor",
    };
    return texts[kind];
}

tq_dtype tq_number_dtype(const tq_arg *number) {
    static const tq_dtype dtypes[] = {
        [TQ_ARG_BOOL] = TQ_BOOL,     [TQ_ARG_INT] = TQ_INT64,          [TQ_ARG_UINT] = TQ_UINT64,
        [TQ_ARG_FLOAT] = TQ_FLOAT64, [TQ_ARG_COMPLEX] = TQ_COMPLEX128,
    };
    return dtypes[number->kind];
}

double tq_number_real(const tq_arg *number) {
    if (number->kind == TQ_ARG_UINT)
        return (double)number->as.natural;
    return number->kind < TQ_ARG_UINT ? (double)number->as.integer : number->as.real;
}

/* What a walk over nested lists has found. */
typedef struct survey {
    int rank;
    int64_t shape[TQ_MAX_RANK];
    tq_arg widest; /* only its kind */
    bool has_negative;
} survey;

static tq_status survey_numbers(const tq_arg *arg, int depth, survey *found) {
    bool is_list = arg->kind == TQ_ARG_LIST;
    if (!is_list && !tq_is_number(arg))
        return tq_fail(TQ_TYPE, "a list that stands for a tensor holds only numbers, not %s",
                       tq_arg_kind_text(arg->kind));
    if (is_list != (depth < found->rank) ||
        (is_list && (int64_t)arg->as.list.count != found->shape[depth]))
        return tq_fail(TQ_INVALID, "the rows of a nested list differ in length or depth");
    if (!is_list) {
        found->widest.kind = TQ_MAX(found->widest.kind, arg->kind);
        found->has_negative |= arg->kind == TQ_ARG_INT && arg->as.integer < 0;
        return TQ_OK;
    }
    for (size_t i = 0; i < arg->as.list.count; i++)
        TQ_TRY(survey_numbers(&arg->as.list.items[i], depth + 1, found));
    return TQ_OK;
}

/* Returns the end of what it wrote. */
static char *store_numbers(const tq_arg *arg, tq_dtype dtype, char *element) {
    if (arg->kind == TQ_ARG_LIST) {
        for (size_t i = 0; i < arg->as.list.count; i++)
            element = store_numbers(&arg->as.list.items[i], dtype, element);
        return element;
    }
    double parts[] = {tq_number_real(arg), arg->kind == TQ_ARG_COMPLEX ? arg->as.parts[1] : 0};
    if (dtype == TQ_BOOL)
        *element = (char)arg->as.integer;
    else if (dtype == TQ_INT64 || dtype == TQ_UINT64)
        memcpy(element, &arg->as.integer, sizeof(int64_t));
    else
        memcpy(element, parts, tq_dtypes[dtype].size);
    return element + tq_dtypes[dtype].size;
}

tq_status tq_literal_tensor(const tq_arg *literal, tq_tensor **tensor) {
    if (literal->kind == TQ_ARG_TEXT) {
        int64_t length = (int64_t)strlen(literal->as.text);
        TQ_TRY(tq_tensor_from(TQ_UINT8, 1, &length, literal->as.text, tensor));
        (*tensor)->kind = TQ_KIND_TEXT;
        return TQ_OK;
    }
    survey found = {0};
    for (const tq_arg *first = literal; first->kind == TQ_ARG_LIST; first = first->as.list.items) {
        found.shape[found.rank++] = (int64_t)first->as.list.count;
        if (first->as.list.count == 0)
            break;
    }
    TQ_TRY(survey_numbers(literal, 0, &found));
    if (found.widest.kind == TQ_ARG_NONE ||
        (found.widest.kind == TQ_ARG_UINT && found.has_negative))
        found.widest.kind = TQ_ARG_FLOAT;
    tq_dtype dtype = tq_number_dtype(&found.widest);
    TQ_TRY(tq_tensor_new(dtype, found.rank, found.shape, tensor));
    store_numbers(literal, dtype, (*tensor)->data);
    return TQ_OK;
}
