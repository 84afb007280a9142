/*
 * The one definition of every elementwise op. Its row in the op table, its type rule and its loops
 * for each instruction set all follow from here.
 *
 *   OP(name, operands, rule, summary)
 *   ON(name, group, result, expression)
 *
 * The rule picks the dtype that the operands are brought to (see recipe.c). An ON line gives one
 * element of the result from `a`, `b` and `c`, for a group of dtypes in elements.h; a dtype with no
 * line is refused, but for float16 and bfloat16, which then use that of float32. A bool arrives as
 * 0 or 1. The result has the SAME dtype, is a TEST's bool, is one PART of a complex number, or is a
 * CHOICE by the bool `a`. Helpers come from elements.h. Arithmetic in uint64_t wraps, where signed
 * overflow is undefined.
 */
#pragma once

/* clang-format off */
#define TQ_FORMULAS(OP, ON)                                                                        \
    OP(add, 2, PROMOTE, "`x + y`. For bools, or.")                                                 \
    ON(add, BOOLS, SAME, a | b)                                                                    \
    ON(add, INTEGERS, SAME, (uint64_t)a + b)                                                       \
    ON(add, FLOATS, SAME, a + b)                                                                   \
    ON(add, COMPLEXES, SAME, tq_make(a.re + b.re, a.im + b.im))                                    \
                                                                                                   \
    OP(subtract, 2, PROMOTE, "`x - y`.")                                                           \
    ON(subtract, INTEGERS, SAME, (uint64_t)a - b)                                                  \
    ON(subtract, FLOATS, SAME, a - b)                                                              \
    ON(subtract, COMPLEXES, SAME, tq_make(a.re - b.re, a.im - b.im))                               \
                                                                                                   \
    OP(multiply, 2, PROMOTE, "`x * y`.")                                                           \
    ON(multiply, BITS, SAME, (uint64_t)a * b)                                                      \
    ON(multiply, FLOATS, SAME, a * b)                                                              \
    ON(multiply, COMPLEXES, SAME, tq_multiply(a, b))                                               \
                                                                                                   \
    OP(divide, 2, FRACTION, "`x / y`. Integers give float64.")                                     \
    ON(divide, FLOATS, SAME, a / b)                                                                \
    ON(divide, COMPLEXES, SAME, tq_divide(a, b))                                                   \
                                                                                                   \
    OP(floor_divide, 2, DIVISION, "`x // y`: the quotient, rounded down.")                         \
    ON(floor_divide, INTEGERS, SAME, tq_floor_divide(a, b))                                        \
    ON(floor_divide, FLOATS, SAME, tq_floor_divide(a, b))                                          \
                                                                                                   \
    OP(remainder, 2, DIVISION, "`x % y`, which has the sign of `y`.")                              \
    ON(remainder, INTEGERS, SAME, a - (uint64_t)tq_floor_divide(a, b) * b)                         \
    ON(remainder, FLOATS, SAME, tq_remainder(a, b))                                                \
                                                                                                   \
    OP(pow, 2, POWER, "`x ** y`.")                                                                 \
    ON(pow, INTEGERS, SAME, tq_power(a, b))                                                        \
    ON(pow, FLOATS, SAME, tq_real(pow)(a, b))                                                      \
    ON(pow, COMPLEXES, SAME, tq_complex(pow)(a, b))                                                \
                                                                                                   \
    OP(square, 1, POWER, "`x * x`.")                                                               \
    ON(square, INTEGERS, SAME, (uint64_t)a * a)                                                    \
    ON(square, FLOATS, SAME, a * a)                                                                \
    ON(square, COMPLEXES, SAME, tq_multiply(a, a))                                                 \
                                                                                                   \
    OP(neg, 1, PROMOTE, "`-x`.")                                                                   \
    ON(neg, INTEGERS, SAME, 0 - (uint64_t)a)                                                       \
    ON(neg, HALVES, SAME, a ^ 0x8000)                                                              \
    ON(neg, FLOATS, SAME, -a)                                                                      \
    ON(neg, COMPLEXES, SAME, tq_make(-a.re, -a.im))                                                \
                                                                                                   \
    OP(abs, 1, PROMOTE, "The magnitude of `x`, which is real for a complex `x`.")                  \
    ON(abs, BITS, SAME, a > 0 ? (uint64_t)a : 0 - (uint64_t)a)                                     \
    ON(abs, HALVES, SAME, a & 0x7fff)                                                              \
    ON(abs, FLOATS, SAME, tq_abs(a))                                                               \
    ON(abs, COMPLEXES, PART, tq_abs(a))                                                            \
                                                                                                   \
    OP(sqrt, 1, INEXACT, "The square root of `x`.")                                                \
    ON(sqrt, FLOATS, SAME, tq_real(sqrt)(a))                                                       \
    ON(sqrt, COMPLEXES, SAME, tq_complex(sqrt)(a))                                                 \
                                                                                                   \
    OP(exp, 1, INEXACT, "e to the power of `x`.")                                                  \
    ON(exp, FLOATS, SAME, tq_real(exp)(a))                                                         \
    ON(exp, COMPLEXES, SAME, tq_complex(exp)(a))                                                   \
                                                                                                   \
    OP(log, 1, INEXACT, "The natural logarithm of `x`.")                                           \
    ON(log, FLOATS, SAME, tq_real(log)(a))                                                         \
    ON(log, COMPLEXES, SAME, tq_complex(log)(a))                                                   \
                                                                                                   \
    OP(sin, 1, INEXACT, "The sine of `x`, in radians.")                                            \
    ON(sin, FLOATS, SAME, tq_real(sin)(a))                                                         \
    ON(sin, COMPLEXES, SAME, tq_complex(sin)(a))                                                   \
                                                                                                   \
    OP(cos, 1, INEXACT, "The cosine of `x`, in radians.")                                          \
    ON(cos, FLOATS, SAME, tq_real(cos)(a))                                                         \
    ON(cos, COMPLEXES, SAME, tq_complex(cos)(a))                                                   \
                                                                                                   \
    OP(tanh, 1, INEXACT, "The hyperbolic tangent of `x`.")                                         \
    ON(tanh, FLOATS, SAME, tq_real(tanh)(a))                                                       \
    ON(tanh, COMPLEXES, SAME, tq_complex(tanh)(a))                                                 \
                                                                                                   \
    OP(sigmoid, 1, INEXACT, "`1 / (1 + exp(-x))`.")                                                \
    ON(sigmoid, FLOATS, SAME, 1 / (1 + tq_real(exp)(-a)))                                          \
                                                                                                   \
    OP(relu, 1, PROMOTE, "`x`, with 0 in the place of what is negative.")                          \
    ON(relu, ORDERED, SAME, a <= 0 ? 0 : a)                                                        \
                                                                                                   \
    OP(clip, 3, BOUNDS, "`minimum(maximum(x, min), max)`. One of the bounds may be left out.")     \
    ON(clip, BITS, SAME, (a > b ? a : b) < c ? (a > b ? a : b) : c)                                \
    ON(clip, FLOATS, SAME, tq_smaller(tq_larger(a, b), c))                                         \
                                                                                                   \
    OP(floor, 1, PROMOTE, "`x`, rounded down.")                                                    \
    ON(floor, BITS, SAME, a)                                                                       \
    ON(floor, FLOATS, SAME, tq_real(floor)(a))                                                     \
                                                                                                   \
    OP(ceil, 1, PROMOTE, "`x`, rounded up.")                                                       \
    ON(ceil, BITS, SAME, a)                                                                        \
    ON(ceil, FLOATS, SAME, tq_real(ceil)(a))                                                       \
                                                                                                   \
    OP(round, 1, PROMOTE, "The whole number nearest to `x`; of two, the even one.")                \
    ON(round, BITS, SAME, a)                                                                       \
    ON(round, FLOATS, SAME, tq_real(rint)(a))                                                      \
                                                                                                   \
    OP(isnan, 1, PROPERTY, "Whether `x`, or either of its parts, is NaN.")                         \
    ON(isnan, BITS, TEST, 0)                                                                       \
    ON(isnan, FLOATS, TEST, isnan(a) != 0)                                                         \
    ON(isnan, COMPLEXES, TEST, isunordered(a.re, a.im))                                            \
                                                                                                   \
    OP(isfinite, 1, PROPERTY, "Whether `x` is neither infinite nor NaN.")                          \
    ON(isfinite, BITS, TEST, 1)                                                                    \
    ON(isfinite, FLOATS, TEST, tq_real(fabs)(a) < INFINITY)                                        \
    ON(isfinite, COMPLEXES, TEST, (isfinite(a.re) != 0) & (isfinite(a.im) != 0))                   \
                                                                                                   \
    OP(where, 3, CHOICE, "`x` where `condition` is non-zero, and `y` elsewhere.")                  \
    ON(where, ALL_DTYPES, CHOICE, a ? b : c)                                                       \
                                                                                                   \
    OP(maximum, 2, PROMOTE, "The larger of `x` and `y`, or NaN if either is.")                     \
    ON(maximum, BITS, SAME, a > b ? a : b)                                                         \
    ON(maximum, FLOATS, SAME, tq_larger(a, b))                                                     \
                                                                                                   \
    OP(minimum, 2, PROMOTE, "The smaller of `x` and `y`, or NaN if either is.")                    \
    ON(minimum, BITS, SAME, a < b ? a : b)                                                         \
    ON(minimum, FLOATS, SAME, tq_smaller(a, b))                                                    \
                                                                                                   \
    OP(equal, 2, COMPARE, "`x == y`.")                                                             \
    ON(equal, ORDERED, TEST, a == b)                                                               \
    ON(equal, COMPLEXES, TEST, (a.re == b.re) & (a.im == b.im))                                    \
                                                                                                   \
    OP(not_equal, 2, COMPARE, "`x != y`.")                                                         \
    ON(not_equal, ORDERED, TEST, a != b)                                                           \
    ON(not_equal, COMPLEXES, TEST, (a.re != b.re) | (a.im != b.im))                                \
                                                                                                   \
    OP(less_than, 2, COMPARE, "`x < y`.")                                                          \
    ON(less_than, ORDERED, TEST, a < b)                                                            \
                                                                                                   \
    OP(less_equal, 2, COMPARE, "`x <= y`.")                                                        \
    ON(less_equal, ORDERED, TEST, a <= b)                                                          \
                                                                                                   \
    OP(greater_than, 2, COMPARE, "`x > y`.")                                                       \
    ON(greater_than, ORDERED, TEST, a > b)                                                         \
                                                                                                   \
    OP(greater_equal, 2, COMPARE, "`x >= y`.")                                                     \
    ON(greater_equal, ORDERED, TEST, a >= b)                                                       \
                                                                                                   \
    OP(logical_and, 2, LOGIC, "Whether both `x` and `y` are non-zero.")                            \
    ON(logical_and, BOOLS, TEST, a & b)                                                            \
                                                                                                   \
    OP(logical_or, 2, LOGIC, "Whether `x` or `y` is non-zero.")                                    \
    ON(logical_or, BOOLS, TEST, a | b)                                                             \
                                                                                                   \
    OP(logical_xor, 2, LOGIC, "Whether just one of `x` and `y` is non-zero.")                      \
    ON(logical_xor, BOOLS, TEST, a ^ b)                                                            \
                                                                                                   \
    OP(logical_not, 1, LOGIC, "Whether `x` is zero.")                                              \
    ON(logical_not, BOOLS, TEST, a ^ 1)                                                            \
                                                                                                   \
    OP(bitwise_and, 2, PROMOTE, "`x & y`, for integers and bools.")                                \
    ON(bitwise_and, BITS, SAME, a & b)                                                             \
                                                                                                   \
    OP(bitwise_or, 2, PROMOTE, "`x | y`, for integers and bools.")                                 \
    ON(bitwise_or, BITS, SAME, a | b)                                                              \
                                                                                                   \
    OP(bitwise_xor, 2, PROMOTE, "`x ^ y`, for integers and bools.")                                \
    ON(bitwise_xor, BITS, SAME, a ^ b)                                                             \
                                                                                                   \
    OP(bitwise_not, 1, PROMOTE, "`~x`, for integers and bools.")                                   \
    ON(bitwise_not, BOOLS, SAME, a ^ 1)                                                            \
    ON(bitwise_not, INTEGERS, SAME, ~a)

/* The formulas that reductions fold with, on each type that they accumulate in. */
#define TQ_FOLDS(FOLD)                                                                             \
    FOLD(i64, TQ_INT64, INTEGER, add) FOLD(u64, TQ_UINT64, INTEGER, add)                           \
    TQ_FLOATS(FOLD, add) TQ_COMPLEXES(FOLD, add)                                                   \
    TQ_ORDERED(FOLD, maximum) TQ_ORDERED(FOLD, minimum)
/* clang-format on */

/* For the half of TQ_FORMULAS that a reader does not want. */
#define TQ_SKIP(...)

#define TQ_MAX_ARITY 3

#define TQ_NUMBER_FORMULA(name, ...) TQ_FORMULA_##name,
typedef enum tq_formula { TQ_FORMULAS(TQ_NUMBER_FORMULA, TQ_SKIP) TQ_FORMULA_COUNT } tq_formula;
