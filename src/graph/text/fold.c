#include "graph/text/fold.h"

#include <complex.h>
#include <string.h>

typedef __int128 wide;

static bool is(const tq_operator *rule, const char *symbol) {
    return strcmp(rule->symbol, symbol) == 0;
}

static wide integer_of(const tq_arg *number) {
    return number->kind == TQ_ARG_UINT ? (wide)number->as.natural : number->as.integer;
}

/* Wide enough to compare an integer with a float exactly. */
static long double exact_real(const tq_arg *number) {
    return number->kind == TQ_ARG_FLOAT ? number->as.real : (long double)integer_of(number);
}

static double complex complex_of(const tq_arg *number) {
    return number->kind == TQ_ARG_COMPLEX
               ? __builtin_complex(number->as.parts[0], number->as.parts[1])
               : tq_number_real(number);
}

static bool fits(wide value) {
    return value >= INT64_MIN && value <= UINT64_MAX;
}

static tq_status set_integer(tq_arg *result, wide value) {
    if (!fits(value))
        return tq_fail(TQ_INVALID, "the result overflows 64 bits");
    *result = (tq_arg){.kind = value > INT64_MAX ? TQ_ARG_UINT : TQ_ARG_INT,
                       .as.natural = (uint64_t)value};
    return TQ_OK;
}

static tq_arg complex_arg(double complex value) {
    return (tq_arg){.kind = TQ_ARG_COMPLEX, .as.parts = {creal(value), cimag(value)}};
}

/* An overflow gives some number that does not fit, as in `power`. */
static wide product(wide a, wide b) {
    wide result;
    return __builtin_mul_overflow(a, b, &result) ? (wide)1 << 64 : result;
}

static wide power(wide base, wide exponent) {
    /* Only 0, 1 and -1 survive more than 64 rounds, and then the parity decides. */
    wide result = 1, rounds = exponent > 64 ? 66 + exponent % 2 : exponent;
    for (; rounds > 0 && fits(result); rounds--)
        result = product(result, base);
    return result;
}

static wide on_integers(const tq_operator *rule, wide a, wide b) {
    switch (rule->symbol[0]) {
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '&':
        return a & b;
    case '|':
        return a | b;
    case '^':
        return a ^ b;
    case '*':
        return is(rule, "*") ? product(a, b) : power(a, b);
    default: {
        wide floored = a / b - (a % b != 0 && (a < 0) != (b < 0));
        return is(rule, "//") ? floored : a - floored * b;
    }
    }
}

static double on_reals(const tq_operator *rule, double a, double b) {
    if (is(rule, "//") || is(rule, "%")) {
        double left = fmod(a, b);
        bool borrows = left != 0 && (left < 0) != (b < 0);
        if (is(rule, "//"))
            return copysign(round((a - left) / b - borrows), a / b);
        return copysign(borrows ? left + b : left, b);
    }
    if (rule->level == TQ_LEVEL_SUM)
        return is(rule, "+") ? a + b : a - b;
    return is(rule, "*") ? a * b : is(rule, "/") ? a / b : pow(a, b);
}

static double complex on_complexes(const tq_operator *rule, double complex a, double complex b) {
    if (rule->level == TQ_LEVEL_SUM)
        return is(rule, "+") ? a + b : a - b;
    if (rule->level == TQ_LEVEL_PRODUCT)
        return is(rule, "*") ? a * b : a / b;
    /* Small whole powers are multiplied out, so that 1j ** 2 is exactly -1. */
    if (cimag(b) != 0 || creal(b) != floor(creal(b)) || fabs(creal(b)) > 100)
        return cpow(a, b);
    double complex result = 1;
    for (int rounds = (int)fabs(creal(b)); rounds > 0; rounds--)
        result *= a;
    return creal(b) < 0 ? 1 / result : result;
}

static bool compare(const tq_operator *rule, long double a, long double b) {
    if (is(rule, "!="))
        return a != b;
    return (rule->symbol[0] == '<' && a < b) || (rule->symbol[0] == '>' && a > b) ||
           (rule->symbol[1] == '=' && a == b);
}

static tq_status fold_unary(const tq_operator *rule, tq_arg *a) {
    if (is(rule, "not"))
        *a = (tq_arg)TQ_FLAG(complex_of(a) == 0);
    else if (a->kind == TQ_ARG_COMPLEX)
        *a = complex_arg(-complex_of(a));
    else if (a->kind == TQ_ARG_FLOAT)
        a->as.real = -a->as.real;
    else
        return set_integer(a, is(rule, "~") ? ~integer_of(a) : -integer_of(a));
    return TQ_OK;
}

static tq_status fold_arithmetic(const tq_operator *rule, tq_arg_kind kind, tq_arg *a,
                                 const tq_arg *b) {
    double complex x = complex_of(a), y = complex_of(b);
    bool inverts = is(rule, "**") && creal(y) < 0;
    if ((strchr("/%", rule->symbol[0]) && y == 0) || (inverts && x == 0))
        return tq_fail(TQ_INVALID, "division by zero");
    if (kind == TQ_ARG_COMPLEX || (is(rule, "**") && creal(x) < 0 && floor(creal(y)) < creal(y)))
        *a = complex_arg(on_complexes(rule, x, y));
    else if (kind == TQ_ARG_FLOAT || inverts || is(rule, "/"))
        *a = (tq_arg)TQ_REAL(on_reals(rule, creal(x), creal(y)));
    else if (kind == TQ_ARG_BOOL && rule->level < TQ_LEVEL_SUM)
        a->as.integer = (int64_t)on_integers(rule, a->as.integer, b->as.integer);
    else
        return set_integer(a, on_integers(rule, integer_of(a), integer_of(b)));
    return TQ_OK;
}

/* What is not folded is left to the op, which has NumPy's answer or its own error. */
static bool folds(const tq_operator *rule, tq_arg_kind kind) {
    if (is(rule, "~"))
        return kind == TQ_ARG_INT || kind == TQ_ARG_UINT;
    if (rule->level <= TQ_LEVEL_AND)
        return kind == TQ_ARG_BOOL;
    if (rule->level >= TQ_LEVEL_BIT_OR && rule->level <= TQ_LEVEL_BIT_AND)
        return kind < TQ_ARG_FLOAT;
    if (rule->level == TQ_LEVEL_COMPARE || is(rule, "//") || is(rule, "%"))
        return kind < TQ_ARG_COMPLEX;
    return !is(rule, "@");
}

tq_status tq_fold(const tq_operator *rule, tq_arg *operands, bool *folded) {
    tq_arg *a = operands;
    const tq_arg *b = &operands[rule->operands - 1];
    tq_arg_kind kind = TQ_MAX(a->kind, b->kind);
    *folded = tq_is_number(a) && tq_is_number(b) && folds(rule, kind);
    if (!*folded)
        return TQ_OK;
    if (rule->operands == 1)
        return fold_unary(rule, a);
    if (rule->level > TQ_LEVEL_COMPARE)
        return fold_arithmetic(rule, kind, a, b);
    if (rule->level == TQ_LEVEL_COMPARE)
        *a = (tq_arg)TQ_FLAG(compare(rule, exact_real(a), exact_real(b)));
    else
        *a = (a->as.integer != 0) == is(rule, "and") ? *b : *a;
    return TQ_OK;
}
