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
            for (; count >= LANES; count -= LANES, out += LANES, a += LANES) {                  \
                EACH_LANE(LANES) {                                                              \
                    Unsigned n = (Unsigned)a[lane], sign = 0;                                   \
                    if (TQ_IS_SIGNED(type)) {                                                   \
                        n = (Unsigned)((n ^ flip) - flip);                                      \
                        sign = (Unsigned)((tq_##type)(n & (a[lane] ^ flip)) >> (BITS - 1));     \
                        n ^= sign;                                                              \
                    }                                                                           \
                    Unsigned high = (Unsigned)((Wide)n * multiplier >> BITS);                   \
                    Unsigned scaled = (Unsigned)(high + ((Unsigned)(n - high) >> 1));           \
                    out[lane] = (tq_##type)((Unsigned)(scaled >> shift) ^ sign);                \
                }                                                                               \
            }                                                                                   \
        }                                                                                       \
        floor_divide_##type##_loop(out, (const void *[]){a, inputs[1]}, count, repeats);        \
    }
#define DEFINE_QUICK_DIVISIONS(bits, Wide)           \
    DEFINE_QUICK_DIVISION(i##bits, tq_u##bits, Wide) \
    DEFINE_QUICK_DIVISION(u##bits, tq_u##bits, Wide)
DEFINE_QUICK_DIVISIONS(8, uint16_t)
DEFINE_QUICK_DIVISIONS(16, uint32_t)
DEFINE_QUICK_DIVISIONS(32, uint64_t)
DEFINE_QUICK_DIVISIONS(64, unsigned __int128)

#define SPECIAL_ENTRIES \
    TQ_VECTOR_MATHS(VECTOR_ENTRIES) TQ_INTEGERS(SPECIAL_ENTRY, quick, floor_divide)
