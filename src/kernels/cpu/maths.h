/* Vector versions of math.h's functions, from glibc's libmvec, which is loaded on first use. */
#pragma once

#include "core/error.h"
#include "kernels/formulas.h"

/* On other processors the loops call math.h itself. */
#if defined(__x86_64__)
#define TQ_HAS_VECTOR_MATHS 1
#else
#define TQ_HAS_VECTOR_MATHS 0
#endif

/* X(formula, the function that it calls, its operands, the formula on vectors `a` and `b`) */
#define TQ_VECTOR_MATHS(X)       \
    X(pow, pow, 2, call(a, b))   \
    X(exp, exp, 1, call(a, b))   \
    X(log, log, 1, call(a, b))   \
    X(sin, sin, 1, call(a, b))   \
    X(cos, cos, 1, call(a, b))   \
    X(tanh, tanh, 1, call(a, b)) \
    X(sigmoid, exp, 1, 1 / (1 + call(-a, b)))

/* By formula, by vectors of 16, 32 or 64 bytes, and for float32 or float64. */
extern void *tq_vector_functions[TQ_FORMULA_COUNT][3][2];

bool tq_needs_maths(tq_formula formula);

/* Must have succeeded before the loop of a formula that needs it is called. */
tq_status tq_maths_load(void);
