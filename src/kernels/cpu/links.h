/*
 * Links are the float ops that are cheaper than a load and a store. Several in a row, each taking
 * the result of the last, are applied to a block while it stays in registers.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * X(link, formula, which operand is the value so far, the formula on that as vector `a` and on the
 * other as `b`). Each gives the bits of its formula, or else some NaN, and keeps a NaN one.
 */
#define TQ_LINKS(X)                                           \
    X(add, add, 0, a + b)                                     \
    X(add_to, add, 1, a + b)                                  \
    X(subtract, subtract, 0, a - b)                           \
    X(subtract_from, subtract, 1, b - a)                      \
    X(multiply, multiply, 0, a *b)                            \
    X(multiply_into, multiply, 1, a *b)                       \
    X(divide, divide, 0, a / b)                               \
    X(divide_into, divide, 1, b / a)                          \
    X(maximum, maximum, 0, PICK((a > b) | (a != a), a, b))    \
    X(minimum, minimum, 0, PICK((a < b) | (a != a), a, b))    \
    X(relu, relu, 0, PICK(a <= 0, (Vector){0}, a))            \
    X(abs, abs, 0, (Vector)((Mask)a & ~(Mask)(-(Vector){0}))) \
    X(neg, neg, 0, -a)                                        \
    X(square, square, 0, a *a)

#define TQ_NUMBER_LINK(link, ...) TQ_LINK_##link,
typedef enum tq_link_kind { TQ_LINK_load, TQ_LINKS(TQ_NUMBER_LINK) } tq_link_kind;

typedef struct tq_link {
    unsigned
        code; /* twice its kind, + 1 if the operand is a single element, or for a load, uint8 */
    const void *operand;
} tq_link;

/*
 * Applies the links before `end`, of which the first is the load, in whole blocks, and returns how
 * many elements that made. It stops at a block with a NaN, since which NaN an op gives is up to its
 * own loop. If it bypasses the cache, call tq_end_bypass before another thread may read the output.
 */
typedef size_t (*tq_link_loop)(void *output, const tq_link *links, const tq_link *end, size_t count,
                               bool bypasses_cache);

static inline void tq_end_bypass(void) {
#if defined(__x86_64__)
    __builtin_ia32_sfence();
#endif
}
