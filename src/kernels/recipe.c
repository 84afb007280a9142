#include "kernels/recipe.h"

/* NULL if all operands are inputs. */
static const tq_arg *number_of(const tq_elementwise *op) {
    return op->numbers[0] ? op->numbers[0] : op->numbers[1];
}

static tq_dtype promoted_dtype(const tq_elementwise *op, const tq_dtype *dtypes) {
    const tq_arg *number = number_of(op);
    tq_dtype dtype = number ? tq_promote_weak(dtypes[0], number->kind)
                            : tq_promote(dtypes[0], dtypes[op->arity - 1]);
    switch (op->rule) {
    case TQ_RULE_FRACTION:
        return tq_is_inexact(dtype) ? dtype : TQ_FLOAT64;
    case TQ_RULE_DIVISION:
        return dtype == TQ_BOOL ? TQ_INT8 : dtype;
    case TQ_RULE_LOGIC:
        return TQ_BOOL;
    case TQ_RULE_FIRST:
        return dtypes[0];
    default:
        return dtype;
    }
}

static tq_refusal settle_number(const tq_loops *loops, const tq_elementwise *op,
                                tq_recipe *recipe) {
    const tq_arg *number = number_of(op);
    double real = tq_number_real(number);
    if (!tq_number_fits(number, recipe->promoted)) {
        if (op->rule != TQ_RULE_COMPARE)
            return TQ_REFUSED_NUMBER;
        /* It lies beyond every element, and so compares as an infinity does. */
        recipe->working = TQ_FLOAT64;
        recipe->constant.parts[0] = copysign(INFINITY, real);
        return TQ_ACCEPTED;
    }
    if (tq_is_integer(recipe->promoted) && real != trunc(real))
        return TQ_REFUSED_FRACTION;
    if (recipe->checks_divisor && op->numbers[1]) {
        recipe->checks_divisor = false;
        if (real == 0)
            return TQ_REFUSED_ZERO;
    }
    tq_number_store(loops, number, recipe->promoted, &recipe->constant);
    if (recipe->working != recipe->promoted) {
        tq_element rounded = recipe->constant;
        tq_cast(loops, recipe->promoted, &rounded, recipe->working, &recipe->constant, 1);
    }
    return TQ_ACCEPTED;
}

tq_refusal tq_recipe_find(const tq_loops *loops, const tq_elementwise *op, const tq_dtype *dtypes,
                          tq_recipe *recipe) {
    const tq_kernel *kernels = loops->formulas[op->formula];
    tq_dtype promoted = promoted_dtype(op, dtypes);
    *recipe = (tq_recipe){
        .promoted = promoted,
        .working = kernels[promoted].loop ? promoted : tq_working_dtype(promoted),
        .checks_divisor = op->rule == TQ_RULE_DIVISION && tq_is_integer(promoted),
    };
    if (!kernels[recipe->working].loop || (op->rule == TQ_RULE_FIRST && promoted == TQ_BOOL))
        return TQ_REFUSED_DTYPE;
    if (number_of(op)) {
        tq_refusal refusal = settle_number(loops, op, recipe);
        if (refusal != TQ_ACCEPTED)
            return refusal;
    } else if (op->rule == TQ_RULE_COMPARE && tq_is_inexact(promoted) && tq_is_integer(dtypes[0]) &&
               tq_is_integer(dtypes[1])) {
        recipe->has_mixed_signs = true;
        recipe->working = TQ_INT8;
    }
    recipe->kernel = kernels[recipe->working];
    recipe->result = recipe->kernel.result == recipe->working ? promoted : recipe->kernel.result;
    return TQ_ACCEPTED;
}

tq_status tq_fail_zero_divisor(void) {
    return tq_fail_static(TQ_INVALID, "integer division by zero");
}

static tq_status fail_dtype(const tq_elementwise *op, const tq_dtype *dtypes, tq_dtype promoted) {
    const char *name = tq_dtype_name(promoted), *first = tq_dtype_name(dtypes[0]);
    if (number_of(op) ? dtypes[0] == promoted : dtypes[0] == dtypes[op->arity - 1])
        return tq_fail(TQ_TYPE, "does not take %s", name);
    return tq_fail(TQ_TYPE, "does not take %s, to which %s and %s promote", name, first,
                   number_of(op) ? "the number" : tq_dtype_name(dtypes[1]));
}

tq_status tq_recipe_make(const tq_loops *loops, const tq_elementwise *op, const tq_dtype *dtypes,
                         tq_recipe *recipe) {
    switch (tq_recipe_find(loops, op, dtypes, recipe)) {
    case TQ_REFUSED_DTYPE:
        return fail_dtype(op, dtypes, recipe->promoted);
    case TQ_REFUSED_NUMBER:
        return tq_fail_to_fit(number_of(op), recipe->promoted);
    case TQ_REFUSED_FRACTION:
        return tq_fail(TQ_INVALID, "a number with a fraction does not fit in %s",
                       tq_dtype_name(recipe->promoted));
    case TQ_REFUSED_ZERO:
        return tq_fail_zero_divisor();
    default:
        return TQ_OK;
    }
}
