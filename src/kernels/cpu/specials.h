/* Part of template.h: loops that take the place of what a formula would compile to. */
#include "kernels/cpu/maths.h"

/* ---- Library functions ---- */

/*
 * Every element goes through the vector function, the tail padded with ones, since math.h's would
 * round differently. A function of one vector ignores the register that holds the second.
 */
#define DEFINE_VECTOR_LOOP(name, type, arity, expression)                                     \
    TARGET static void vector_##name##_##type(void *output, const void *const *inputs,        \
                                              size_t count, unsigned repeats) {               \
        typedef tq_##type Vector                                                              \
            __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));                \
        enum { LANES = VECTOR_BYTES / sizeof(tq_##type) };                                    \
        Vector (*call)(Vector, Vector) =                                                      \
            tq_vector_functions[TQ_FORMULA_##name][VECTOR_BYTES / 32][sizeof(tq_##type) / 8]; \
        tq_##type *out = output;                                                              \
        OPERAND(tq_##type, x, 0, arity)                                                       \
        OPERAND(tq_##type, y, 1, arity)                                                       \
        for (; count >= LANES; count -= LANES) {                                              \
            Vector a = *(const Vector *)x, b = (arity) == 2 ? *(const Vector *)y : a;         \
            *(Vector *)out = expression;                                                      \
            out += LANES, x += x_step * LANES, y += y_step * LANES;                           \
        }                                                                                     \
        if (count == 0)                                                                       \
            return;                                                                           \
        Vector a = (Vector){0} + 1, b = a;                                                    \
        for (size_t lane = 0; lane < count; lane++)                                           \
            a[lane] = x[lane * x_step], b[lane] = y[lane * y_step];                           \
        a = expression;                                                                       \
        memcpy(out, &a, count * sizeof *out);                                                 \
    }
#define DEFINE_VECTOR_LOOPS(name, function, ...) \
    DEFINE_VECTOR_LOOP(name, f32, __VA_ARGS__) DEFINE_VECTOR_LOOP(name, f64, __VA_ARGS__)
#define SPECIAL_ENTRY(type, dtype, form, prefix, name) \
    [TQ_FORMULA_##name][dtype] = {prefix##_##name##_##type, dtype},

#if TQ_HAS_VECTOR_MATHS
TQ_VECTOR_MATHS(DEFINE_VECTOR_LOOPS)
#define VECTOR_ENTRIES(name, ...) TQ_FLOATS(SPECIAL_ENTRY, vector, name)
#else
#define VECTOR_ENTRIES(...)
#endif

/* ---- Integer division by one number ---- */

enum { DIVISIONS_TO_PAY_OFF = 32 }; /* the wide division that finds the multiplier */

/*
 * A multiplication and two shifts divide any unsigned number exactly (Granlund and Montgomery,
 * 1994). For a negative dividend, complementing it and then the quotient rounds down.
 */
#define DEFINE_QUICK_DIVISION(type, Unsigned, Wide)                                             \
    TARGET static void quick_floor_divide_##type(void *output, const void *const *inputs,       \
                                                 size_t count, unsigned repeats) {              \
        enum { LANES = BLOCK_BYTES / sizeof(Unsigned), BITS = 8 * sizeof(Unsigned) };           \
        tq_##type *out = output, by = count ? *(const tq_##type *)inputs[1] : 0;                \
        const tq_##type *a = inputs[0];                                                         \
        Unsigned flip = by > 0 ? 0 : (Unsigned)-1,                                              \
                 size = (Unsigned)(((Unsigned)by ^ flip) - flip);                               \
        if (repeats == 2 && count >= DIVISIONS_TO_PAY_OFF && size > 1) {                        \
            int shift = (63 - __builtin_clzll((uint64_t)size - 1)) & (BITS - 1);                \
            Unsigned multiplier = (Unsigned)(((((Wide)2 << shift) - size) << BITS) / size + 1); \
            uint16_t inverse =                                                                  \
                (uint16_t)(UINT16_MAX / size + 1); /* enough on its own for bytes */            \
            for (; count >= LANES; count -= LANES, out += LANES, a += LANES) {                  \
                EACH_LANE(LANES) {                                                              \
                    Unsigned n = (Unsigned)a[lane], sign = 0;                                   \
                    if (TQ_IS_SIGNED(type)) {                                                   \
                        n = (Unsigned)((n ^ flip) - flip);                                      \
                        sign = (Unsigned)((tq_##type)(n & (a[lane] ^ flip)) >> (BITS - 1));     \
                        n ^= sign;                                                              \
                    }                                                                           \
                    Unsigned high = BITS == 64 ? (Unsigned)high_half(n, multiplier)             \
                                               : (Unsigned)((Wide)n * multiplier >> BITS);      \
                    Unsigned scaled = (Unsigned)(high + ((Unsigned)(n - high) >> 1));           \
                    Unsigned quotient = BITS == 8                                               \
                                            ? (Unsigned)((uint32_t)(uint16_t)n * inverse >> 16) \
                                            : (Unsigned)(scaled >> shift);                      \
                    out[lane] = (tq_##type)(quotient ^ sign);                                   \
                }                                                                               \
            }                                                                                   \
        }                                                                                       \
        floor_divide_##type##_loop(out, (const void *[]){a, inputs[1]}, count, repeats);        \
    }                                                                                           \
    TARGET static void quick_remainder_##type(void *output, const void *const *inputs,          \
                                              size_t count, unsigned repeats) {                 \
        tq_##type *out = output, products[TQ_TILE_BYTES / sizeof *out];                         \
        const tq_##type *a = inputs[0];                                                         \
        for (size_t part; repeats == 2 && count >= DIVISIONS_TO_PAY_OFF;                        \
             count -= part, out += part, a += part) {                                           \
            part = TQ_MIN(count, TQ_COUNT_OF(products));                                        \
            quick_floor_divide_##type(products, (const void *[]){a, inputs[1]}, part, 2);       \
            multiply_##type##_loop(products, (const void *[]){products, inputs[1]}, part, 2);   \
            subtract_##type##_loop(out, (const void *[]){a, products}, part, 0);                \
        }                                                                                       \
        remainder_##type##_loop(out, (const void *[]){a, inputs[1]}, count, repeats);           \
    }

/* Of a 128-bit product. No vector has such a multiplication, so wide ones put it together. */
TQ_ELEMENTAL uint64_t high_half(uint64_t a, uint64_t b) {
    if (VECTOR_BYTES < 64)
        return (uint64_t)((unsigned __int128)a * b >> 64);
    uint64_t a_low = a & UINT32_MAX, b_low = b & UINT32_MAX, a_high = a >> 32, b_high = b >> 32;
    uint64_t first = a_high * b_low + (a_low * b_low >> 32);
    uint64_t second = a_low * b_high + (first & UINT32_MAX);
    return a_high * b_high + (first >> 32) + (second >> 32);
}

/* ---- Integer powers: a block goes on squaring for as long as any of its exponents has bits. ----
 */

#define DEFINE_QUICK_POWER(type)                                                               \
    TARGET static void quick_pow_##type(void *output, const void *const *inputs, size_t count, \
                                        unsigned repeats) {                                    \
        enum { LANES = BLOCK_BYTES / sizeof(tq_##type) };                                      \
        tq_##type *out = output, bases[LANES], bits[LANES];                                    \
        OPERAND(tq_##type, a, 0, 2)                                                            \
        OPERAND(tq_##type, b, 1, 2)                                                            \
        for (; count >= LANES; count -= LANES) {                                               \
            tq_##type left = 0;                                                                \
            _Pragma("omp simd reduction(|:left)") for (size_t lane = 0; lane < LANES; lane++)  \
                left |= bits[lane] = b[lane],                                                  \
                        bases[lane] = a[lane], out[lane] = 1;                                  \
            for (; left > 0; left >>= 1) {                                                     \
                EACH_LANE(LANES) {                                                             \
                    tq_##type factor =                                                         \
                        (tq_##type)(((bases[lane] - 1u) & (0u - (bits[lane] & 1u))) + 1u);     \
                    out[lane] = (tq_##type)(1u * out[lane] * factor);                          \
                    bases[lane] = (tq_##type)(1u * bases[lane] * bases[lane]);                 \
                    bits[lane] >>= 1;                                                          \
                }                                                                              \
            }                                                                                  \
            out += LANES, a += a_step * LANES, b += b_step * LANES;                            \
        }                                                                                      \
        pow_##type##_loop(out, (const void *[]){a, b}, count, repeats);                        \
    }

#define DEFINE_QUICK(bits, Wide)                     \
    DEFINE_QUICK_DIVISION(i##bits, tq_u##bits, Wide) \
    DEFINE_QUICK_DIVISION(u##bits, tq_u##bits, Wide) DEFINE_QUICK_POWER(u##bits)
DEFINE_QUICK(8, uint16_t)
DEFINE_QUICK(16, uint32_t)
DEFINE_QUICK(32, uint64_t)
DEFINE_QUICK(64, unsigned __int128)

#define POWER_ENTRIES(bits)                                             \
    [TQ_FORMULA_pow][TQ_INT##bits] = {quick_pow_u##bits, TQ_INT##bits}, \
    [TQ_FORMULA_pow][TQ_UINT##bits] = {quick_pow_u##bits, TQ_UINT##bits},
/* ---- Two NaNs ---- */

/*
 * The processor keeps the first of two NaNs, and the compiler may swap operands in a loop's body
 * and not in its tail. Fusing moves the tails, so here the first one meets only itself.
 */
#define DEFINE_STEADY(type, dtype, form, name)                                             \
    TQ_ELEMENTAL tq_##type steady_##name##_##type(tq_##type a, tq_##type b, tq_##type c) { \
        return name##_##type(a, isnan(a) ? a : b, c);                                      \
    }                                                                                      \
    DEFINE_LOOP(steady_##name##_##type, tq_##type, tq_##type, tq_##type, 2)
TQ_FLOATS(DEFINE_STEADY, add)
TQ_FLOATS(DEFINE_STEADY, multiply)
#define DEFINE_STEADY_PAIR(type, part)                                                \
    TQ_ELEMENTAL tq_##type steady_add_##type(tq_##type a, tq_##type b, tq_##type c) { \
        return tq_make_##type(steady_add_##part(a.re, b.re, c.re),                    \
                              steady_add_##part(a.im, b.im, c.im));                   \
    }                                                                                 \
    DEFINE_LOOP(steady_add_##type, tq_##type, tq_##type, tq_##type, 2)
DEFINE_STEADY_PAIR(c64, f32)
DEFINE_STEADY_PAIR(c128, f64)
#define STEADY_ENTRY(type, dtype, form, name) \
    [TQ_FORMULA_##name][dtype] = {steady_##name##_##type##_loop, dtype},

/* clang-format off */
#define SPECIAL_ENTRIES                                          \
    TQ_FLOATS(STEADY_ENTRY, add) TQ_COMPLEXES(STEADY_ENTRY, add) \
    TQ_FLOATS(STEADY_ENTRY, multiply)                            \
    TQ_VECTOR_MATHS(VECTOR_ENTRIES)                              \
    TQ_INTEGERS(SPECIAL_ENTRY, quick, floor_divide)              \
    TQ_INTEGERS(SPECIAL_ENTRY, quick, remainder)                 \
    POWER_ENTRIES(8) POWER_ENTRIES(16) POWER_ENTRIES(32) POWER_ENTRIES(64)
/* clang-format on */

/* ---- The largest and smallest of floats ---- */

/*
 * Comparing floats and then choosing takes many cycles, where an integer maximum takes one. As
 * signed integers the positive floats are in order, with their NaNs on top; as unsigned ones the
 * negative floats are in reverse above them. Three extremes of the bits thus tell all.
 */
#define DEFINE_QUICK_EXTREMES(type, Signed, Unsigned)                                            \
    TARGET static void extremes_##type(tq_##type *out, const void *input, size_t rows,           \
                                       size_t length, bool wants_largest) {                      \
        typedef Signed Bits __attribute__((may_alias));                                          \
        enum { LANES = BLOCK_BYTES / sizeof(Bits) };                                             \
        const Unsigned infinity = tq_bits_of_##type(INFINITY),                                   \
                       minus_infinity = tq_bits_of_##type(-INFINITY);                            \
        for (const Bits *a = input; rows > 0; rows--, a += length) {                             \
            Signed mosts[LANES], leasts[LANES], most = a[0], least = a[0];                       \
            Unsigned negatives[LANES], most_negative = (Unsigned)a[0];                           \
            if (length >= LANES) {                                                               \
                const Bits *last = a + length - LANES;                                           \
                EACH_LANE(LANES)                                                                 \
                negatives[lane] = (Unsigned)(mosts[lane] = leasts[lane] = last[lane]);           \
                for (const Bits *block = a; block < last; block += LANES)                        \
                    EACH_LANE(LANES)                                                             \
                TAKE_EXTREMES(mosts[lane], leasts[lane], negatives[lane], block[lane],           \
                              block[lane], (Unsigned)block[lane]);                               \
                _Pragma("GCC unroll 4") for (size_t half = LANES / 2; half > 0; half /= 2)       \
                    EACH_LANE(half) TAKE_EXTREMES(mosts[lane], leasts[lane], negatives[lane],    \
                                                  mosts[lane + half], leasts[lane + half],       \
                                                  negatives[lane + half]);                       \
                most = mosts[0], least = leasts[0], most_negative = negatives[0];                \
            }                                                                                    \
            for (size_t i = 1; length < LANES && i < length; i++)                                \
                TAKE_EXTREMES(most, least, most_negative, a[i], a[i], (Unsigned)a[i]);           \
            Signed bits = wants_largest ? (most < 0 ? least : most)                              \
                          : least < 0   ? (Signed)most_negative                                  \
                                        : least;                                                   \
            bool has_nan = (most > (Signed)infinity) | (most_negative > minus_infinity);         \
            *out++ = has_nan ? NAN : tq_##type##_of_bits((Unsigned)bits);                        \
        }                                                                                        \
    }                                                                                            \
    static void quick_maximum_##type(void *out, const void *input, size_t rows, size_t length) { \
        extremes_##type(out, input, rows, length, true);                                         \
    }                                                                                            \
    static void quick_minimum_##type(void *out, const void *input, size_t rows, size_t length) { \
        extremes_##type(out, input, rows, length, false);                                        \
    }
#define TAKE_EXTREMES(most, least, negative, a, b, c) \
    most = TQ_MAX(most, a), least = TQ_MIN(least, b), negative = TQ_MAX(negative, c)
#define EXTREME_ENTRIES(type, dtype)                    \
    [TQ_FORMULA_maximum][dtype] = quick_maximum_##type, \
    [TQ_FORMULA_minimum][dtype] = quick_minimum_##type,

/* Only where there is an integer maximum of that width. */
#if VECTOR_BYTES == 64
DEFINE_QUICK_EXTREMES(f32, int32_t, uint32_t)
DEFINE_QUICK_EXTREMES(f64, int64_t, uint64_t)
#define SPECIAL_FOLDS EXTREME_ENTRIES(f32, TQ_FLOAT32) EXTREME_ENTRIES(f64, TQ_FLOAT64)
#elif VECTOR_BYTES == 32
DEFINE_QUICK_EXTREMES(f32, int32_t, uint32_t)
#define SPECIAL_FOLDS EXTREME_ENTRIES(f32, TQ_FLOAT32)
#else
#define SPECIAL_FOLDS
#endif

/* ---- Casts ---- */

/* A loop that reads only every other number is not vectorised, so the real parts are picked first.
 */
static void cast_real_parts(tq_dtype part, tq_dtype to, char *out, const char *in, size_t count) {
    _Alignas(BLOCK_BYTES) char reals[TQ_TILE_BYTES];
    size_t size = tq_dtypes[part].size;
    for (size_t done = 0, some; done < count; done += some) {
        some = TQ_MIN(count - done, sizeof reals / size);
        tq_pick_for(&LOOPS, size, 2 * (ptrdiff_t)size)(reals, in + 2 * done * size, some);
        tq_cast(&LOOPS, part, reals, to, out + done * tq_dtypes[to].size, some);
    }
}

#define DEFINE_REAL_CAST(to, to_dtype, form, from, from_dtype)                               \
    static void real_##from##_to_##to(void *output, const void *const *inputs, size_t count, \
                                      unsigned repeats) {                                    \
        (void)repeats;                                                                       \
        cast_real_parts(PART_DTYPE(from_dtype), to_dtype, output, inputs[0], count);         \
    }
#define REAL_CAST_ENTRY(to, to_dtype, form, from, from_dtype) \
    [from_dtype][to_dtype] = real_##from##_to_##to,
#define EACH_REAL_CAST(X) TQ_INTEGERS(X, c64, TQ_COMPLEX64) TQ_INTEGERS(X, c128, TQ_COMPLEX128)
EACH_REAL_CAST(DEFINE_REAL_CAST)

/* The processor's own conversions of float16. The tail goes through them too, for its NaN's sake.
 */
#if VECTOR_BYTES > 16
typedef short halves __attribute__((vector_size(16), aligned(1), may_alias));
typedef float singles __attribute__((vector_size(32), aligned(1), may_alias));

#define DEFINE_CONVERSION(name, Out, In, expression)                               \
    TARGET static void name(void *output, const void *const *inputs, size_t count, \
                            unsigned repeats) {                                    \
        (void)repeats;                                                             \
        Out *out = output;                                                         \
        const In *in = inputs[0];                                                  \
        _Pragma("GCC unroll 4") for (; count >= 8; count -= 8) {                   \
            In a = *in++;                                                          \
            *out++ = expression;                                                   \
        }                                                                          \
        In a = {0};                                                                \
        for (size_t lane = 0; lane < count; lane++)                                \
            a[lane] = ((const __typeof__(a[0]) *)in)[lane];                        \
        Out last = expression;                                                     \
        for (size_t lane = 0; lane < count; lane++)                                \
            ((__typeof__(last[0]) *)out)[lane] = last[lane];                       \
    }
DEFINE_CONVERSION(widen_halves, singles, halves, __builtin_ia32_vcvtph2ps256(a))
DEFINE_CONVERSION(narrow_singles, halves, singles, __builtin_ia32_vcvtps2ph256(a, 0))
#define HALF_CASTS \
    [TQ_FLOAT16][TQ_FLOAT32] = widen_halves, [TQ_FLOAT32][TQ_FLOAT16] = narrow_singles,
#else
#define HALF_CASTS
#endif

#define SPECIAL_CASTS EACH_REAL_CAST(REAL_CAST_ENTRY) HALF_CASTS
