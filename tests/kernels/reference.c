#include "kernels/reference.h"

#include "kernels/cpu/loops.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

tq_family family_of(tq_dtype dtype) {
    return tq_dtypes[dtype].family;
}

bool is_integer_dtype(tq_dtype dtype) {
    return family_of(dtype) == TQ_FAMILY_SIGNED || family_of(dtype) == TQ_FAMILY_UNSIGNED;
}

long double lowest_of(tq_dtype integer) {
    return family_of(integer) == TQ_FAMILY_SIGNED ? -ldexpl(1, 8 * tq_dtypes[integer].size - 1) : 0;
}

long double highest_of(tq_dtype integer) {
    return lowest_of(integer) + (ldexpl(1, 8 * tq_dtypes[integer].size) - 1);
}

exact wrapped(unsigned __int128 bits, tq_dtype integer) {
    int unused = 64 - 8 * tq_dtypes[integer].size;
    uint64_t top = (uint64_t)bits << unused;
    if (family_of(integer) == TQ_FAMILY_SIGNED)
        return (exact){(int64_t)top >> unused, 0};
    return (exact){top >> unused, 0};
}

/* ---- The 16-bit floats, from the definition of the format ---- */

static int fraction_bits(tq_dtype half) {
    return half == TQ_FLOAT16 ? 10 : 7;
}

static int bias_of(tq_dtype half) {
    return (1 << (14 - fraction_bits(half))) - 1;
}

static double decode_half(unsigned bits, tq_dtype half) {
    int places = fraction_bits(half), bias = bias_of(half);
    int exponent = (int)(bits & 0x7fff) >> places, fraction = (int)bits & ((1 << places) - 1);
    double size = exponent == 2 * bias + 1 ? (fraction ? NAN : INFINITY)
                  : exponent == 0          ? ldexp(fraction, 1 - bias - places)
                                  : ldexp(fraction + (1 << places), exponent - bias - places);
    return bits >> 15 ? -size : size;
}

static uint16_t encode_half(double value, tq_dtype half) {
    int places = fraction_bits(half), bias = bias_of(half), infinity = (2 * bias + 1) << places;
    int size = isnan(value) ? infinity + 1 : value == 0 ? 0 : infinity;
    if (isfinite(value) && value != 0) {
        int exponent = TQ_MAX(ilogb(value), 1 - bias);
        int units = (int)rint(ldexp(fabs(value), places - exponent));
        size = TQ_MIN(((exponent + bias - 1) << places) + units, infinity);
    }
    return (uint16_t)(size | (signbit(value) ? 0x8000 : 0));
}

/* ---- Elements ---- */

exact element_at(const tq_tensor *tensor, size_t index) {
    const void *data = tensor->data;
    size_t size = tq_dtypes[tensor->dtype].size;
    uint64_t bits = 0;
    memcpy(&bits, (const char *)data + index * size, TQ_MIN(size, sizeof bits));
    switch (tensor->dtype) {
    case TQ_BOOL:
        return (exact){bits != 0, 0};
    case TQ_FLOAT16:
    case TQ_BFLOAT16:
        return (exact){decode_half((unsigned)bits, tensor->dtype), 0};
    case TQ_FLOAT32:
        return (exact){((const float *)data)[index], 0};
    case TQ_FLOAT64:
        return (exact){((const double *)data)[index], 0};
    case TQ_COMPLEX64:
        return (exact){((const float *)data)[2 * index], ((const float *)data)[2 * index + 1]};
    case TQ_COMPLEX128:
        return (exact){((const double *)data)[2 * index], ((const double *)data)[2 * index + 1]};
    default:
        return wrapped(bits, tensor->dtype);
    }
}

void set_element(tq_tensor *tensor, size_t index, exact value) {
    tq_dtype dtype = tensor->dtype;
    union {
        uint64_t bits;
        float floats[2];
        double doubles[2];
    } element = {.doubles = {(double)value.re, (double)value.im}};
    if (dtype == TQ_FLOAT32 || dtype == TQ_COMPLEX64)
        element.floats[0] = (float)value.re, element.floats[1] = (float)value.im;
    else if (dtype == TQ_FLOAT16 || dtype == TQ_BFLOAT16)
        element.bits = encode_half((double)value.re, dtype);
    else if (family_of(dtype) < TQ_FAMILY_FLOAT)
        element.bits = (uint64_t)(__int128)value.re;
    memcpy((char *)tensor->data + index * tq_dtypes[dtype].size, &element, tq_dtypes[dtype].size);
}

exact as_dtype(exact value, tq_dtype dtype, bool from_float) {
    switch (dtype) {
    case TQ_BOOL:
        return (exact){value.re != 0 || value.im != 0, 0};
    case TQ_FLOAT16:
    case TQ_BFLOAT16:
        return (exact){decode_half(encode_half((double)value.re, dtype), dtype), 0};
    case TQ_FLOAT32:
    case TQ_COMPLEX64:
        return (exact){(float)value.re, dtype == TQ_FLOAT32 ? 0 : (float)value.im};
    case TQ_FLOAT64:
    case TQ_COMPLEX128:
        return (exact){(double)value.re, dtype == TQ_FLOAT64 ? 0 : (double)value.im};
    default:
        if (isnan(value.re))
            value.re = 0;
        if (from_float)
            value.re = TQ_MAX(lowest_of(dtype), TQ_MIN(value.re, highest_of(dtype)));
        return wrapped((unsigned __int128)(__int128)value.re, dtype);
    }
}

static bool same_part(long double a, long double b) {
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

bool same_exact(exact a, exact b) {
    return same_part(a.re, b.re) && same_part(a.im, b.im);
}

/* ---- Random tensors ---- */

static double random_real(uint64_t *seed) {
    static const double notable[] = {0,      1,      2,       0.5,     3,     INFINITY, NAN,
                                     127,    128,    255.5,   256,     65504, 65520,    0x1p-24,
                                     0x1p31, 0x1p32, 0x1p63,  0x1p64,  1e-40, FLT_MAX,  DBL_MAX,
                                     1e-310, 0.1,    32767.5, 0x1p-25, 0x1p53};
    uint64_t bits = next_random(seed);
    double size = bits % 4 == 0 ? notable[bits / 8 % TQ_COUNT_OF(notable)]
                                : ldexp((double)(bits >> 11), (int)(bits / 8 % 32) - 63);
    return bits & 4 ? -size : size;
}

static uint64_t random_integer(uint64_t *seed, size_t size) {
    uint64_t choice = next_random(seed), near = choice / 4 % 7 - 3;
    if (choice % 4 == 0)
        return near;
    return choice % 4 == 1 ? ((uint64_t)1 << (8 * size - 1)) + near
                           : next_random(seed) >> (choice / 4 % 64);
}

tq_tensor *random_elements(uint64_t *seed, tq_dtype dtype, int rank, const int64_t *shape) {
    tq_tensor *tensor;
    assert_ok(tq_tensor_new(dtype, rank, shape, &tensor));
    size_t size = tq_dtypes[dtype].size, count = tensor->count;
    if (next_random(seed) % 2) {
        size_t skew = family_of(dtype) == TQ_FAMILY_COMPLEX ? size / 2 : size;
        char *memory = malloc(skew + count * size);
        tq_tensor_release(tensor);
        assert_ok(tq_tensor_wrap(dtype, rank, shape, memory + skew, free, memory, &tensor));
    }
    for (size_t i = 0; i < count; i++) {
        if (family_of(dtype) >= TQ_FAMILY_FLOAT) {
            double re = random_real(seed);
            set_element(tensor, i, (exact){re, random_real(seed)});
        } else {
            uint64_t bits =
                dtype == TQ_BOOL && next_random(seed) % 2 ? 0 : random_integer(seed, size);
            memcpy((char *)tensor->data + i * size, &bits, size);
        }
    }
    return tensor;
}

/* ---- Running ops ---- */

void under_each_instruction_set(void (*check)(void)) {
    static const char *const names[] = {"baseline", "avx2", "avx512"};
    for (size_t i = 0; i < TQ_COUNT_OF(names); i++) {
        const tq_loops *loops;
        assert_ok(tq_loops_up_to(names[i], &loops));
        if (strcmp(loops->name, names[i]) == 0) {
            tq_loops_use(loops);
            check();
        }
    }
}

tq_tensor *eval_or_fail(const char *op, const tq_arg *args, size_t count) {
    tq_tensor *result = NULL;
    assert_ok(tq_eval(op, args, count, &result, 1));
    return result;
}

tq_status eval_and_discard(const char *op, const tq_arg *args, size_t count) {
    tq_tensor *result = NULL;
    tq_status status = tq_eval(op, args, count, &result, 1);
    assert_true((status == TQ_OK) == (result != NULL));
    tq_tensor_release(result);
    return status;
}

tq_status infer_one(const char *op, const tq_arg *args, size_t count, const tq_type *inputs,
                    tq_type *output) {
    tq_site *site;
    TQ_TRY(tq_site_new(op, args, count, 1, &site));
    tq_status status = tq_site_infer(site, inputs, output);
    tq_site_free(site);
    return status;
}

void assert_type(tq_type type, const char *expected) {
    char text[256];
    snprintf(text, sizeof text, "%s%s", tq_dtype_name(type.dtype),
             type.rank < 0 ? "[...]" : tq_shape_text(type.rank, type.shape, true).text);
    assert_string_equal(text, expected);
}

void expect_filled(tq_tensor *tensor, const char *type, long double value) {
    assert_type(tq_type_of(tensor), type);
    for (size_t i = 0; i < tensor->count; i++)
        if (!same_exact(element_at(tensor, i), (exact){value, 0}))
            fail_msg("element %zu is %.21Lg, not %.21Lg", i, element_at(tensor, i).re, value);
    tq_tensor_release(tensor);
}
