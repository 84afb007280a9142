/*
 * One element of each dtype, and arithmetic on it. Up to its last section this file needs no vector
 * types and nothing else of tenq, so that every back end can compile the same text. Helpers avoid
 * branches that cannot become selections, which would stop a loop from being vectorised.
 */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#define TQ_ELEMENTAL static inline __attribute__((always_inline, unused))

typedef uint8_t tq_b8; /* any byte but 0 is true */
typedef int8_t tq_i8;
typedef int16_t tq_i16;
typedef int32_t tq_i32;
typedef int64_t tq_i64;
typedef uint8_t tq_u8;
typedef uint16_t tq_u16;
typedef uint32_t tq_u32;
typedef uint64_t tq_u64;
typedef uint16_t tq_f16;
typedef uint16_t tq_bf16;
typedef float tq_f32;
typedef double tq_f64;
typedef struct {
    float re, im;
} tq_c64;
typedef struct {
    double re, im;
} tq_c128;

/* Groups of dtypes. Each calls X(type, dtype, form, ...) for its members. */
/* clang-format off */
#define TQ_BOOLS(X, ...) X(b8, TQ_BOOL, TRUTH, __VA_ARGS__)
#define TQ_SIGNED(X, ...)                                                                   \
    X(i8, TQ_INT8, INTEGER, __VA_ARGS__) X(i16, TQ_INT16, INTEGER, __VA_ARGS__)             \
    X(i32, TQ_INT32, INTEGER, __VA_ARGS__) X(i64, TQ_INT64, INTEGER, __VA_ARGS__)
#define TQ_UNSIGNED(X, ...)                                                                 \
    X(u8, TQ_UINT8, INTEGER, __VA_ARGS__) X(u16, TQ_UINT16, INTEGER, __VA_ARGS__)           \
    X(u32, TQ_UINT32, INTEGER, __VA_ARGS__) X(u64, TQ_UINT64, INTEGER, __VA_ARGS__)
#define TQ_HALVES(X, ...)                                                                   \
    X(f16, TQ_FLOAT16, HALF, __VA_ARGS__) X(bf16, TQ_BFLOAT16, HALF, __VA_ARGS__)
#define TQ_FLOATS(X, ...)                                                                   \
    X(f32, TQ_FLOAT32, FLOAT, __VA_ARGS__) X(f64, TQ_FLOAT64, FLOAT, __VA_ARGS__)
#define TQ_COMPLEXES(X, ...)                                                                \
    X(c64, TQ_COMPLEX64, PAIR, __VA_ARGS__) X(c128, TQ_COMPLEX128, PAIR, __VA_ARGS__)
#define TQ_INTEGERS(...) TQ_SIGNED(__VA_ARGS__) TQ_UNSIGNED(__VA_ARGS__)
#define TQ_BITS(...) TQ_BOOLS(__VA_ARGS__) TQ_INTEGERS(__VA_ARGS__)
#define TQ_ORDERED(...) TQ_BITS(__VA_ARGS__) TQ_FLOATS(__VA_ARGS__)
#define TQ_ALL_DTYPES(...) TQ_ORDERED(__VA_ARGS__) TQ_HALVES(__VA_ARGS__) TQ_COMPLEXES(__VA_ARGS__)
/* clang-format on */

/* 0 or 1. As a minimum it vectorises, where a comparison's mask would not. */
TQ_ELEMENTAL tq_b8 tq_truth(tq_b8 byte) {
    return byte > 1 ? 1 : byte;
}

#define TQ_FLOAT_BITS(type, Bits, suffix)                   \
    TQ_ELEMENTAL Bits tq_bits_of_##type(tq_##type value) {  \
        Bits bits;                                          \
        memcpy(&bits, &value, sizeof bits);                 \
        return bits;                                        \
    }                                                       \
    TQ_ELEMENTAL tq_##type tq_##type##_of_bits(Bits bits) { \
        tq_##type value;                                    \
        memcpy(&value, &bits, sizeof value);                \
        return value;                                       \
    }                                                       \
    TQ_ELEMENTAL tq_##type tq_abs_##type(tq_##type value) { \
        return fabs##suffix(value);                         \
    }
TQ_FLOAT_BITS(f32, uint32_t, f)
TQ_FLOAT_BITS(f64, uint64_t, )

/* NaN if either is. They choose by a mask: GCC makes branches of one choice inside another. */
#define TQ_EXTREMES(type, Bits)                                                    \
    TQ_ELEMENTAL tq_##type tq_choose_##type(int first, tq_##type a, tq_##type b) { \
        Bits mask = first ? (Bits)-1 : 0;                                          \
        return tq_##type##_of_bits((tq_bits_of_##type(a) & mask) |                 \
                                   (tq_bits_of_##type(b) & ~mask));                \
    }                                                                              \
    TQ_ELEMENTAL tq_##type tq_larger_##type(tq_##type a, tq_##type b) {            \
        return tq_choose_##type((a > b) | isunordered(a, a), a, b);                \
    }                                                                              \
    TQ_ELEMENTAL tq_##type tq_smaller_##type(tq_##type a, tq_##type b) {           \
        return tq_choose_##type((a < b) | isunordered(a, a), a, b);                \
    }
TQ_EXTREMES(f32, uint32_t)
TQ_EXTREMES(f64, uint64_t)

/*
 * Which of two NaNs a sum or a product gives goes by their order, which a compiler chooses anew for
 * each vector and for the tail. So what comes of several, if NaN, is the plain one (law 1).
 */
#define TQ_ONE_NAN(type, ...)                                   \
    TQ_ELEMENTAL tq_##type tq_one_nan_##type(tq_##type value) { \
        return isnan(value) ? NAN : value;                      \
    }
TQ_FLOATS(TQ_ONE_NAN, )

/* Its low bits are right for any integer dtype. */
TQ_ELEMENTAL uint64_t tq_power(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent > 0; exponent >>= 1, base *= base)
        result *= exponent & 1 ? base : 1;
    return result;
}

/* ---- The 16-bit floats ---- */

TQ_ELEMENTAL float tq_widen_bf16(tq_bf16 half) {
    return tq_f32_of_bits((uint32_t)half << 16);
}

/* Adding just under half a unit, and the unit's low bit, rounds to the nearest even. */
TQ_ELEMENTAL tq_bf16 tq_narrow_bf16(float value) {
    uint32_t bits = tq_bits_of_f32(value);
    return (tq_bf16)((isnan(value) ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

TQ_ELEMENTAL float tq_widen_f16(tq_f16 half) {
    uint32_t size = half & 0x7fffu, sign = (half & 0x8000u) << 16;
    uint32_t exponent_shift = size >= 0x7c00 ? 255 - 31 : 127 - 15;
    uint32_t normal = (size << 13) + (exponent_shift << 23);
    uint32_t subnormal = tq_bits_of_f32((float)(int32_t)size * 0x1p-24f);
    return tq_f32_of_bits(sign | (size < 0x400 ? subnormal : normal));
}

TQ_ELEMENTAL tq_f16 tq_narrow_f16(float value) {
    uint32_t bits = tq_bits_of_f32(value), size = bits & 0x7fffffff;
    uint32_t normal = (size - ((127 - 15) << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    /* The last place of 0.5 is worth 2^-24, so this sum rounds to a whole subnormal. */
    uint32_t subnormal = tq_bits_of_f32(tq_f32_of_bits(size) + 0.5f) - tq_bits_of_f32(0.5f);
    uint32_t rounded = size < tq_bits_of_f32(0x1p-14f) ? subnormal : normal;
    uint32_t capped = rounded < 0x7c00 ? rounded : 0x7c00;
    uint32_t quiet_nan = (0x7f800000 - size) >> 31 << 9;
    return (tq_f16)((bits >> 16 & 0x8000) | capped | quiet_nan);
}

/* Truncates, and marks inexactness in the last bit, so that narrowing further rounds only once. */
TQ_ELEMENTAL float tq_round_to_odd(double value) {
    float nearest = (float)value;
    uint32_t bits = tq_bits_of_f32(nearest) - (fabs((double)nearest) > fabs(value));
    return tq_f32_of_bits(bits | ((double)nearest != value));
}

/* ---- Casts: an element is read as a real and an imaginary part, and written from them. ---- */

#define TQ_REAL_TRUTH(type, a) tq_truth(a)
#define TQ_REAL_INTEGER(type, a) (a)
#define TQ_REAL_HALF(type, a) tq_widen_##type(a)
#define TQ_REAL_FLOAT(type, a) (a)
#define TQ_REAL_PAIR(type, a) (a).re

#define TQ_IMAGINARY_TRUTH(a) 0
#define TQ_IMAGINARY_INTEGER(a) 0
#define TQ_IMAGINARY_HALF(a) 0
#define TQ_IMAGINARY_FLOAT(a) 0
#define TQ_IMAGINARY_PAIR(a) (a).im

#define TQ_IS_FLOAT(value) ((__typeof__(value))0.5 > 0)
#define TQ_IS_SIGNED(type) ((tq_##type) - 1 < 1)
#define TQ_HIGHEST(type) \
    ((tq_##type)(UINT64_MAX >> (64 - 8 * sizeof(tq_##type) + TQ_IS_SIGNED(type))))
#define TQ_LOWEST(type) ((tq_##type) ~TQ_HIGHEST(type))

/*
 * NaN gives 0. The size is clamped as an integer, which costs fewer instructions. The highest
 * integer as wide as the float rounds up in it, so that one needs a test as well.
 */
#define TQ_SATURATION(type, dtype, form, from, Bits)                                               \
    TQ_ELEMENTAL tq_##type tq_saturate_##from##_##type(tq_##from value) {                          \
        const tq_##from highest = (tq_##from)TQ_HIGHEST(type);                                     \
        Bits bits = (Bits)tq_bits_of_##from(value),                                                \
             size = (Bits)tq_bits_of_##from(tq_abs_##from(value));                                 \
        Bits limit = (Bits)tq_bits_of_##from(bits < 0 ? 0 - (tq_##from)TQ_LOWEST(type) : highest); \
        Bits clamped = (size < limit ? size : limit) & -(Bits)!isnan(value);                       \
        value = tq_##from##_of_bits(clamped | (bits ^ size));                                      \
        return sizeof(tq_##type) < sizeof value || value < highest ? (tq_##type)value              \
                                                                   : TQ_HIGHEST(type);             \
    }
TQ_INTEGERS(TQ_SATURATION, f32, int32_t)
TQ_INTEGERS(TQ_SATURATION, f64, int64_t)

#define TQ_FITS_F32(re) (sizeof(re) <= (TQ_IS_FLOAT(re) ? 4 : 2))

#define TQ_WRITE_TRUTH(type, re, im) (((re) != 0) | ((im) != 0))
#define TQ_WRITE_INTEGER(type, re, im)                       \
    (!TQ_IS_FLOAT(re)  ? (tq_##type)(re)                     \
     : sizeof(re) == 4 ? tq_saturate_f32_##type((float)(re)) \
                       : tq_saturate_f64_##type((double)(re)))
#define TQ_WRITE_HALF(type, re, im) \
    tq_narrow_##type(TQ_FITS_F32(re) ? (float)(re) : tq_round_to_odd((double)(re)))
#define TQ_WRITE_FLOAT(type, re, im) (tq_##type)(re)
#define TQ_WRITE_PAIR(type, re, im) tq_make_##type(re, im)

/* ---- Division that rounds down, as Python's does. No input traps. ---- */

/* Up to 32 bits, a float quotient truncates to the integer one, and unlike it can be vectorised. */
#define TQ_QUOTIENT(type, a, b)                                \
    (sizeof(a) <= 2   ? (tq_##type)(int32_t)((float)(a) / (b)) \
     : sizeof(a) == 4 ? (tq_##type)((double)(a) / (b))         \
                      : (tq_##type)((a) / (b)))

#define TQ_INTEGER_HELPERS(type, ...)                                                        \
    TQ_ELEMENTAL tq_##type tq_floor_divide_##type(tq_##type a, tq_##type b) {                \
        int negates = TQ_IS_SIGNED(type) & (b == (tq_##type) - 1);                           \
        tq_##type divisor = negates | (b == 0) ? 1 : b;                                      \
        tq_##type quotient = TQ_QUOTIENT(type, a, divisor);                                  \
        tq_##type rest = (tq_##type)(a - (uint64_t)quotient * divisor);                      \
        int was_rounded_up = TQ_IS_SIGNED(type) & (rest != 0) & ((rest > 0) != (b > 0));     \
        return (tq_##type)(negates ? 0 - (uint64_t)a : (uint64_t)quotient - was_rounded_up); \
    }
TQ_INTEGERS(TQ_INTEGER_HELPERS, )

/*
 * `suffix` picks the float or the double version of a function of math.h. tq_rest is fmod, but for
 * the sign of a zero: while the quotient has few enough digits, one exact fma is many times faster.
 */
#define TQ_FLOAT_HELPERS(type, suffix, digits)                                            \
    TQ_ELEMENTAL tq_##type tq_rest_##type(tq_##type a, tq_##type b) {                     \
        tq_##type quotient = a / b;                                                       \
        if (!(fabs##suffix(quotient) < (int64_t)1 << (digits)) || isinf(b))               \
            return fmod##suffix(a, b);                                                    \
        tq_##type rest = fma##suffix(-(tq_##type)(int64_t)quotient, b, a);                \
        return rest != 0 && (rest < 0) != (a < 0) ? rest + copysign##suffix(b, a) : rest; \
    }                                                                                     \
    TQ_ELEMENTAL tq_##type tq_remainder_##type(tq_##type a, tq_##type b) {                \
        tq_##type rest = tq_rest_##type(a, b);                                            \
        if (rest == 0)                                                                    \
            return copysign##suffix(0, b);                                                \
        return (rest < 0) != (b < 0) ? rest + b : rest;                                   \
    }                                                                                     \
    TQ_ELEMENTAL tq_##type tq_floor_divide_##type(tq_##type a, tq_##type b) {             \
        if (b == 0)                                                                       \
            return a / b;                                                                 \
        tq_##type rest = tq_rest_##type(a, b);                                            \
        tq_##type near = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));           \
        if (near == 0)                                                                    \
            return copysign##suffix(0, a / b);                                            \
        tq_##type whole = floor##suffix(near);                                            \
        return near - whole > 0.5f ? whole + 1 : whole;                                   \
    }
TQ_FLOAT_HELPERS(f32, f, 24)
TQ_FLOAT_HELPERS(f64, , 53)

/* ---- Complex numbers ---- */

/*
 * tq_minus is x - y. Where a difference and a sum of products stand side by side, GCC 12 fuses them
 * even with contraction off, and flipping the sign as an integer hides that from it. Magnitudes and
 * quotients are scaled by the larger part, so that no square overflows.
 */
#define TQ_COMPLEX_HELPERS(type, part, suffix)                                             \
    TQ_ELEMENTAL tq_##type tq_make_##type(tq_##part re, tq_##part im) {                    \
        tq_##type pair = {re, im};                                                         \
        return pair;                                                                       \
    }                                                                                      \
    TQ_ELEMENTAL tq_##type tq_result_##type(tq_##part re, tq_##part im) {                  \
        return tq_make_##type(tq_one_nan_##part(re), tq_one_nan_##part(im));               \
    }                                                                                      \
    TQ_ELEMENTAL tq_##part tq_minus_##type(tq_##part x, tq_##part y) {                     \
        return x + tq_##part##_of_bits(tq_bits_of_##part(y) ^ tq_bits_of_##part(-0.0f));   \
    }                                                                                      \
    TQ_ELEMENTAL tq_##type tq_multiply_##type(tq_##type a, tq_##type b) {                  \
        return tq_result_##type(tq_minus_##type(a.re * b.re, a.im * b.im),                 \
                                a.re * b.im + a.im * b.re);                                \
    }                                                                                      \
    TQ_ELEMENTAL tq_##part tq_abs_##type(tq_##type a) {                                    \
        tq_##part re = fabs##suffix(a.re), im = fabs##suffix(a.im);                        \
        tq_##part larger = re > im ? re : im, smaller = re > im ? im : re;                 \
        tq_##part ratio = smaller / (larger == 0 ? 1 : larger);                            \
        tq_##part length = larger * sqrt##suffix(1 + ratio * ratio);                       \
        return (re == INFINITY) | (im == INFINITY) ? INFINITY : tq_one_nan_##part(length); \
    }                                                                                      \
    TQ_ELEMENTAL tq_##type tq_divide_##type(tq_##type a, tq_##type b) {                    \
        int is_wide = fabs##suffix(b.re) >= fabs##suffix(b.im);                            \
        tq_##part larger = is_wide ? b.re : b.im, smaller = is_wide ? b.im : b.re;         \
        tq_##part ratio = smaller / larger, scale = 1 / (larger + smaller * ratio);        \
        tq_##part re = is_wide ? a.re + a.im * ratio : a.re * ratio + a.im;                \
        tq_##part im =                                                                     \
            tq_minus_##type(is_wide ? a.im : a.im * ratio, is_wide ? a.re * ratio : a.re); \
        int by_zero = (b.re == 0) & (b.im == 0);                                           \
        return tq_result_##type(by_zero ? a.re * INFINITY : re * scale,                    \
                                by_zero ? a.im * INFINITY : im * scale);                   \
    }
TQ_COMPLEX_HELPERS(c64, f32, f)
TQ_COMPLEX_HELPERS(c128, f64, )

/* ---- The helpers as formulas call them: the type of the formula's `a` picks the version. ---- */

/* The functions of complex.h, which only the host has. */
#define TQ_COMPLEX_CALL(type, suffix, name, ...)                 \
    __auto_type result = __builtin_c##name##suffix(__VA_ARGS__); \
    return tq_make_##type(__real__ result, __imag__ result);
#define TQ_COMPLEX_FUNCTION(type, suffix, name)                            \
    TQ_ELEMENTAL tq_##type tq_##name##_##type(tq_##type a) {               \
        TQ_COMPLEX_CALL(type, suffix, name, __builtin_complex(a.re, a.im)) \
    }
#define TQ_COMPLEX_FUNCTIONS(type, suffix)                                \
    TQ_COMPLEX_FUNCTION(type, suffix, sqrt)                               \
    TQ_COMPLEX_FUNCTION(type, suffix, exp)                                \
    TQ_COMPLEX_FUNCTION(type, suffix, log)                                \
    TQ_COMPLEX_FUNCTION(type, suffix, sin)                                \
    TQ_COMPLEX_FUNCTION(type, suffix, cos)                                \
    TQ_COMPLEX_FUNCTION(type, suffix, tanh)                               \
    TQ_ELEMENTAL tq_##type tq_pow_##type(tq_##type a, tq_##type b) {      \
        if (b.re == 0 && b.im == 0)                                       \
            return tq_make_##type(1, 0);                                  \
        TQ_COMPLEX_CALL(type, suffix, pow, __builtin_complex(a.re, a.im), \
                        __builtin_complex(b.re, b.im))                    \
    }
TQ_COMPLEX_FUNCTIONS(c64, f)
TQ_COMPLEX_FUNCTIONS(c128, )

#define TQ_VERSION_OF(type, dtype, form, helper) , tq_##type : tq_##helper##_##type
#define tq_real(name) _Generic(a, tq_f32 : name##f, tq_f64 : name)
#define tq_complex(name) _Generic(a TQ_COMPLEXES(TQ_VERSION_OF, name))
#define tq_larger _Generic(a TQ_FLOATS(TQ_VERSION_OF, larger))
#define tq_smaller _Generic(a TQ_FLOATS(TQ_VERSION_OF, smaller))
#define tq_make _Generic(a TQ_COMPLEXES(TQ_VERSION_OF, make))
#define tq_multiply _Generic(a TQ_COMPLEXES(TQ_VERSION_OF, multiply))
#define tq_divide _Generic(a TQ_COMPLEXES(TQ_VERSION_OF, divide))
#define tq_remainder _Generic(a TQ_FLOATS(TQ_VERSION_OF, remainder))
#define tq_abs _Generic(a TQ_FLOATS(TQ_VERSION_OF, abs) TQ_COMPLEXES(TQ_VERSION_OF, abs))
#define tq_floor_divide \
    _Generic(a TQ_INTEGERS(TQ_VERSION_OF, floor_divide) TQ_FLOATS(TQ_VERSION_OF, floor_divide))
