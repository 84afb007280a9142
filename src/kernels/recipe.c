#include "kernels/recipe.h"

#include <string.h>

/* The dtypes and numbers that promote together. */
typedef struct operands {
    int input_count;
    const tq_dtype *inputs;
    const tq_arg *number; /* of the widest kind; NULL if there is none */
} operands;

static operands operands_of(const tq_elementwise *op, const tq_dtype *dtypes) {
    int first = op->rule == TQ_RULE_CHOICE;
    operands found = {.inputs = dtypes + first};
    for (int i = first; i < op->arity; i++) {
        if (!op->numbers[i])
            found.input_count++;
        else if (!found.number || op->numbers[i]->kind > found.number->kind)
            found.number = op->numbers[i];
    }
    return found;
}

static tq_dtype common_dtype(operands all) {
    if (all.input_count == 0)
        return tq_number_dtype(all.number);
    tq_dtype dtype = all.inputs[0];
    for (int i = 1; i < all.input_count; i++)
        dtype = tq_promote(dtype, all.inputs[i]);
    return all.number ? tq_promote_weak(dtype, all.number->kind) : dtype;
}

static tq_dtype promoted_dtype(const tq_elementwise *op, const tq_dtype *dtypes) {
    tq_dtype dtype = common_dtype(operands_of(op, dtypes));
    switch (op->rule) {
    case TQ_RULE_FRACTION:
        return tq_is_inexact(dtype) ? dtype : TQ_FLOAT64;
    case TQ_RULE_INEXACT:
        return tq_is_inexact(dtype) ? dtype : tq_promote(dtype, TQ_FLOAT16);
    case TQ_RULE_DIVISION:
    case TQ_RULE_POWER:
        return dtype == TQ_BOOL ? TQ_INT8 : dtype;
    case TQ_RULE_LOGIC:
        return TQ_BOOL;
    case TQ_RULE_FIRST:
        return dtypes[0];
    default:
        return dtype;
    }
}

static tq_refusal risk_of(const tq_elementwise *op, tq_dtype promoted) {
    if (op->rule == TQ_RULE_DIVISION && tq_is_integer(promoted))
        return TQ_REFUSED_ZERO;
    bool is_signed = tq_dtypes[promoted].family == TQ_FAMILY_SIGNED;
    return op->formula == TQ_FORMULA_pow && is_signed ? TQ_REFUSED_NEGATIVE : TQ_ACCEPTED;
}

/* Whether a number lies beyond the integers on the side where, as a bound, it changes nothing. */
static bool is_idle_bound(const tq_elementwise *op, int operand, double real) {
    bool is_lower = operand == 1 && op->formula != TQ_FORMULA_minimum;
    return op->rule == TQ_RULE_BOUNDS && is_lower == (real < 0);
}

static tq_refusal settle_number(const tq_loops *loops, const tq_elementwise *op, int operand,
                                tq_recipe *recipe) {
    const tq_arg *number = op->numbers[operand];
    tq_element *constant = &recipe->constants[operand];
    double real = tq_number_real(number);
    if (!tq_number_fits(number, recipe->promoted)) {
        /* It lies beyond every element, and so compares as an infinity does. */
        double beyond = copysign(INFINITY, real);
        if (op->rule == TQ_RULE_COMPARE)
            recipe->working = TQ_FLOAT64;
        else if (!is_idle_bound(op, operand, real))
            return TQ_REFUSED_NUMBER;
        tq_cast(loops, TQ_FLOAT64, &beyond, recipe->working, constant, 1);
        return TQ_ACCEPTED;
    }
    if (tq_is_integer(recipe->promoted) && real != trunc(real))
        return TQ_REFUSED_FRACTION;
    if (recipe->risk && operand == 1) {
        if (recipe->risk == TQ_REFUSED_ZERO ? real == 0 : real < 0)
            return recipe->risk;
        recipe->risk = TQ_ACCEPTED;
    }
    tq_number_store(loops, number, recipe->promoted, constant);
    if (recipe->working != recipe->promoted) {
        tq_element rounded = *constant;
        tq_cast(loops, recipe->promoted, &rounded, recipe->working, constant, 1);
    }
    return TQ_ACCEPTED;
}

/* Only a written exponent counts, so that the bits never depend on how a tensor broadcasts. */
static tq_formula simplest_formula(const tq_elementwise *op) {
    const tq_arg *exponent = op->formula == TQ_FORMULA_pow ? op->numbers[1] : NULL;
    if (!exponent || exponent->kind == TQ_ARG_COMPLEX)
        return op->formula;
    double real = tq_number_real(exponent);
    return real == 2 ? TQ_FORMULA_square : real == 0.5 ? TQ_FORMULA_sqrt : op->formula;
}

tq_refusal tq_recipe_find(const tq_loops *loops, const tq_elementwise *op, const tq_dtype *dtypes,
                          tq_recipe *recipe) {
    tq_formula formula = simplest_formula(op);
    const tq_kernel *kernels = loops->formulas[formula];
    tq_dtype promoted = promoted_dtype(op, dtypes);
    *recipe = (tq_recipe){
        .promoted = promoted,
        .working = kernels[promoted].loop ? promoted : tq_working_dtype(promoted),
        .formula = formula,
        .risk = risk_of(op, promoted),
    };
    if (!kernels[recipe->working].loop || (op->rule == TQ_RULE_FIRST && promoted == TQ_BOOL))
        return TQ_REFUSED_DTYPE;
    bool has_number = false;
    for (int i = 0; i < op->arity; i++) {
        has_number |= op->numbers[i] != NULL;
        tq_refusal refusal = op->numbers[i] ? settle_number(loops, op, i, recipe) : TQ_ACCEPTED;
        if (refusal != TQ_ACCEPTED)
            return refusal;
    }
    if (!has_number && op->rule == TQ_RULE_COMPARE && tq_is_inexact(promoted) &&
        tq_is_integer(dtypes[0]) && tq_is_integer(dtypes[1])) {
        recipe->has_mixed_signs = true;
        recipe->working = TQ_INT8;
    }
    recipe->kernel = kernels[recipe->working];
    recipe->result = recipe->kernel.result == recipe->working ? promoted : recipe->kernel.result;
    return TQ_ACCEPTED;
}

/* ---- Errors ---- */

static tq_status fail_risk(tq_refusal risk) {
    return tq_fail_static(TQ_INVALID, risk == TQ_REFUSED_ZERO
                                          ? "integer division by zero"
                                          : "an integer cannot be raised to a negative integer");
}

static tq_status fail_dtype(operands all, tq_dtype promoted) {
    const char *name = tq_dtype_name(promoted);
    int other = 1;
    while (other < all.input_count && all.inputs[other] == all.inputs[0])
        other++;
    if (other >= all.input_count && (!all.number || all.inputs[0] == promoted))
        return tq_fail(TQ_TYPE, "does not take %s", name);
    return tq_fail(TQ_TYPE, "does not take %s, to which %s and %s promote", name,
                   tq_dtype_name(all.inputs[0]),
                   other < all.input_count ? tq_dtype_name(all.inputs[other]) : "the number");
}

static tq_status fail_number(const tq_loops *loops, const tq_elementwise *op, tq_recipe *recipe) {
    int operand = 0;
    while (!op->numbers[operand] || settle_number(loops, op, operand, recipe) == TQ_ACCEPTED)
        operand++;
    return tq_fail_to_fit(op->numbers[operand], recipe->promoted);
}

tq_status tq_recipe_make(const tq_loops *loops, const tq_elementwise *op, const tq_dtype *dtypes,
                         tq_recipe *recipe) {
    tq_refusal refusal = tq_recipe_find(loops, op, dtypes, recipe);
    switch (refusal) {
    case TQ_ACCEPTED:
        return TQ_OK;
    case TQ_REFUSED_DTYPE:
        return fail_dtype(operands_of(op, dtypes), recipe->promoted);
    case TQ_REFUSED_NUMBER:
        return fail_number(loops, op, recipe);
    case TQ_REFUSED_FRACTION:
        return tq_fail(TQ_INVALID, "a number with a fraction does not fit in %s",
                       tq_dtype_name(recipe->promoted));
    default:
        return fail_risk(refusal);
    }
}

tq_status tq_recipe_check(const tq_loops *loops, const tq_recipe *recipe, const tq_tensor *last) {
    static const tq_element zero;
    tq_formula test = recipe->risk == TQ_REFUSED_ZERO ? TQ_FORMULA_equal : TQ_FORMULA_less_than;
    char truths[TQ_TILE_BYTES];
    for (size_t done = 0, count; done < last->count; done += count) {
        count = TQ_MIN(last->count - done, sizeof truths);
        const void *pair[] = {(char *)last->data + done * tq_dtypes[last->dtype].size, &zero};
        loops->formulas[test][last->dtype].loop(truths, pair, count, 2);
        if (memchr(truths, 1, count))
            return fail_risk(recipe->risk);
    }
    return TQ_OK;
}
