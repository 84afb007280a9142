/* What an elementwise op does with operands of given dtypes, whichever back end runs it. */
#pragma once

#include "kernels/number.h"

/* How the dtype that the operands are brought to follows from their promoted one. */
typedef enum tq_rule {
    TQ_RULE_PROMOTE,  /* it is the same */
    TQ_RULE_COMPARE,  /* likewise, but integers compare exactly, whatever their range */
    TQ_RULE_PROPERTY, /* it is the same, and the result is a bool */
    TQ_RULE_BOUNDS,   /* it is the same, and a bound may lie beyond its range */
    TQ_RULE_CHOICE,   /* it is the same, leaving out the first operand, which becomes a bool */
    TQ_RULE_FRACTION, /* bools and integers become float64 */
    TQ_RULE_INEXACT,  /* they become the narrowest float that holds them */
    TQ_RULE_DIVISION, /* bools become int8, and an integer divisor may not be 0 */
    TQ_RULE_POWER,    /* bools become int8, and an integer exponent may not be negative */
    TQ_RULE_LOGIC,    /* all become bool */
    TQ_RULE_FIRST,    /* the first operand's, into which the second must go whole */
} tq_rule;

typedef struct tq_elementwise {
    tq_formula formula;
    tq_rule rule;
    int arity;
    const tq_arg *numbers[TQ_MAX_ARITY]; /* NULL for an operand that is an input */
} tq_elementwise;

typedef enum tq_refusal {
    TQ_ACCEPTED,
    TQ_REFUSED_DTYPE,
    TQ_REFUSED_NUMBER,
    TQ_REFUSED_FRACTION,
    TQ_REFUSED_ZERO,
    TQ_REFUSED_NEGATIVE,
} tq_refusal;

/* Cast the operands to `working`, apply `kernel`, and cast what it gives to `result`. */
typedef struct tq_recipe {
    tq_dtype promoted, working, result;
    tq_formula formula; /* the kernel's; `x ** 2` is a square, which ignores the second operand */
    tq_kernel kernel;
    tq_element constants[TQ_MAX_ARITY]; /* the operands that are numbers, in the working dtype */
    tq_refusal risk;      /* what an element of the last input may yet be refused for */
    bool has_mixed_signs; /* a signed integer meets a uint64: compare their order with 0 instead */
} tq_recipe;

/* What operand number `operand` is cast to. */
static inline tq_dtype tq_operand_dtype(const tq_elementwise *op, const tq_recipe *recipe,
                                        int operand) {
    return op->rule == TQ_RULE_CHOICE && operand == 0 ? TQ_BOOL : recipe->working;
}

/* `dtypes` has one for each input, of which there is at least one. It sets no message. */
tq_refusal tq_recipe_find(const tq_loops *loops, const tq_elementwise *op, const tq_dtype *dtypes,
                          tq_recipe *recipe);

/* The same, with a refusal as an error. */
tq_status tq_recipe_make(const tq_loops *loops, const tq_elementwise *op, const tq_dtype *dtypes,
                         tq_recipe *recipe);

/* Fails if an element of `last`, the last input, runs the recipe's risk. */
tq_status tq_recipe_check(const tq_loops *loops, const tq_recipe *recipe, const tq_tensor *last);
