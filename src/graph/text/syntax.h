/* The words and operators of a .tq file, which the parser and the printer must agree on. */
#pragma once

#include "kernels/literal.h"
#include "kernels/op.h"

/* Python's levels of precedence, loosest first. */
typedef enum tq_level {
    TQ_LEVEL_OR,
    TQ_LEVEL_AND,
    TQ_LEVEL_NOT,
    TQ_LEVEL_COMPARE,
    TQ_LEVEL_BIT_OR,
    TQ_LEVEL_BIT_XOR,
    TQ_LEVEL_BIT_AND,
    TQ_LEVEL_SUM,
    TQ_LEVEL_PRODUCT,
    TQ_LEVEL_SIGN,
    TQ_LEVEL_POWER,
    TQ_LEVEL_ATOM,
} tq_level;

typedef struct tq_operator {
    const char *symbol, *op;
    tq_level level;
    size_t operands;
} tq_operator;

/* These two give NULL if there is none. */
const tq_operator *tq_operator_spelt(const char *symbol, size_t length, size_t operands);
const tq_operator *tq_operator_for(const char *op);

/* The value of a word such as `true`, `inf` or `float32`; false for any other word. */
bool tq_word_value(const char *word, tq_arg *value);

/* Whether a name can be written without backquotes. */
bool tq_is_plain_name(const char *name);

static inline bool tq_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool tq_is_word_character(char c) {
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || tq_is_digit(c);
}

/* What `op` takes under `key`, or without one at `index`; a tensor if it has no such parameter. */
tq_param_kind tq_kind_taken(const tq_op *op, const char *key, size_t index);
