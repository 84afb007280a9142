#include "kernels/number.h"

#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

/* A long double holds every 64-bit integer and every double exactly. */
static long double exact_real(const tq_arg *number) {
    if (number->kind == TQ_ARG_UINT)
        return number->as.natural;
    return number->kind < TQ_ARG_UINT ? (long double)number->as.integer : number->as.real;
}

/* Whether `real` is in range once it has lost its fraction. */
static bool truncates_into(long double real, tq_dtype dtype) {
    uint64_t highest = UINT64_MAX >> (64 - 8 * tq_dtypes[dtype].size);
    if (tq_dtypes[dtype].family == TQ_FAMILY_UNSIGNED)
        return real > -1 && real < highest + 1.0L;
    highest /= 2;
    return real > -2.0L - highest && real < highest + 1.0L;
}

bool tq_number_fits(const tq_arg *number, tq_dtype dtype) {
    if (number->kind == TQ_ARG_COMPLEX && number->as.parts[1] != 0)
        return dtype == TQ_BOOL || tq_dtypes[dtype].family == TQ_FAMILY_COMPLEX;
    return !tq_is_integer(dtype) || truncates_into(exact_real(number), dtype);
}

tq_status tq_fail_to_fit(const tq_arg *number, tq_dtype dtype) {
    const char *name = tq_dtype_name(dtype);
    if (number->kind == TQ_ARG_COMPLEX && number->as.parts[1] != 0)
        return tq_fail(TQ_TYPE, "a number with an imaginary part does not fit in %s", name);
    if (number->kind == TQ_ARG_INT)
        return tq_fail(TQ_INVALID, "%" PRId64 " does not fit in %s", number->as.integer, name);
    if (number->kind == TQ_ARG_UINT)
        return tq_fail(TQ_INVALID, "%" PRIu64 " does not fit in %s", number->as.natural, name);
    if (isnan(number->as.real))
        return tq_fail(TQ_INVALID, "nan does not fit in %s", name);
    /* With no fraction there is no decimal point for a locale to change. */
    return tq_fail(TQ_INVALID, "%.0f does not fit in %s", trunc(number->as.real), name);
}

void tq_number_store(const tq_loops *loops, const tq_arg *number, tq_dtype dtype,
                     tq_element *element) {
    tq_dtype stored = number->kind == TQ_ARG_BOOL ? TQ_INT64 : tq_number_dtype(number);
    tq_cast(loops, stored, &number->as, dtype, element, 1);
}

tq_arg tq_number_load(const tq_loops *loops, tq_dtype dtype, const void *element) {
    static const tq_arg_kind kinds[] = {
        [TQ_FAMILY_BOOL] = TQ_ARG_INT,        [TQ_FAMILY_SIGNED] = TQ_ARG_INT,
        [TQ_FAMILY_UNSIGNED] = TQ_ARG_UINT,   [TQ_FAMILY_FLOAT] = TQ_ARG_FLOAT,
        [TQ_FAMILY_COMPLEX] = TQ_ARG_COMPLEX,
    };
    tq_arg number = {.kind = kinds[tq_dtypes[dtype].family]};
    tq_cast(loops, dtype, element, tq_number_dtype(&number), &number.as, 1);
    return number;
}

tq_status tq_number_parse(const char *text, tq_dtype dtype, tq_arg *number) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return tq_no_memory();
    char *end;
    long double exact = strtold_l(text, NULL, plain);
    *number = (tq_arg)TQ_REAL(strtod_l(text, &end, plain));
    freelocale(plain);
    if (end == text || end[strspn(end, " \t\r\n")] != '\0')
        return tq_fail(TQ_INVALID, "'%s' is not a number", text);
    if (!tq_is_integer(dtype))
        return TQ_OK;
    if (!truncates_into(exact, dtype))
        return tq_fail(TQ_INVALID, "%s does not fit in %s", text, tq_dtype_name(dtype));
    *number = exact < 0 ? (tq_arg)TQ_INT((int64_t)exact)
                        : (tq_arg){.kind = TQ_ARG_UINT, .as.natural = (uint64_t)exact};
    return TQ_OK;
}
