/* The ops of formulas.h, and increment: their rows, their type rule, and how they run. */
#include "kernels/elementwise.h"

#include "kernels/cpu/maths.h"
#include "kernels/output.h"
#include "kernels/table.h"
#include "sched/parallel.h"

#include <stdlib.h>

/* A recipe that is one loop, with no cast and no check, for the dtype of the last input. */
typedef struct shortcut {
    tq_loop loop; /* NULL if there is none */
    tq_dtype result;
    uint8_t dtypes[TQ_MAX_ARITY]; /* that the operands must have */
    tq_element constants[TQ_MAX_ARITY];
} shortcut;

typedef struct attributes {
    const tq_loops *loops;
    tq_elementwise op;
    unsigned number_bits; /* bit i: operand i is a number */
    shortcut shortcuts[TQ_DTYPE_COUNT];
} attributes;

/* ---- Running ---- */

/* Replaces a signed and an unsigned operand by two that compare the same way. */
static void order_operands(tq_pass *pass, tq_term *operands) {
    static const int8_t zero;
    int signed_side = pass->terms[operands[0]].dtype == TQ_UINT64;
    tq_term pair[] = {tq_pass_cast(pass, operands[signed_side], TQ_INT64), operands[!signed_side]};
    tq_kernel order = {pass->loops->order_mixed, TQ_INT8};
    operands[signed_side] = tq_pass_apply(pass, order, pair, 2);
    operands[!signed_side] = tq_pass_leaf(pass, TQ_INT8, 0, NULL, &zero);
}

const tq_elementwise *tq_elementwise_of(const tq_site *site) {
    return &((const attributes *)site->attributes)->op;
}

tq_term tq_pass_add_op(tq_pass *pass, const tq_elementwise *op, const tq_recipe *recipe,
                       const tq_term *inputs) {
    tq_term operands[TQ_MAX_ARITY] = {0};
    for (int i = 0; i < op->arity; i++)
        operands[i] = op->numbers[i]
                          ? tq_pass_leaf(pass, recipe->working, 0, NULL, &recipe->constants[i])
                          : *inputs++;
    if (recipe->has_mixed_signs)
        order_operands(pass, operands);
    for (int i = 0; i < op->arity; i++)
        operands[i] = tq_pass_cast(pass, operands[i], tq_operand_dtype(op, recipe, i));
    return tq_pass_cast(pass, tq_pass_apply(pass, recipe->kernel, operands, op->arity),
                        recipe->result);
}

__attribute__((noinline)) static tq_status run_as_pass(tq_call *call) {
    const attributes *own = call->site->attributes;
    size_t count = call->site->input_count;
    tq_pass pass;
    tq_pass_start(&pass, own->loops);
    tq_dtype dtypes[TQ_MAX_ARITY] = {0};
    tq_term terms[TQ_MAX_ARITY] = {0};
    for (size_t i = 0; i < count; i++) {
        const tq_tensor *input = call->inputs[i];
        dtypes[i] = input->dtype;
        terms[i] = tq_pass_leaf(&pass, input->dtype, input->rank, input->shape, input->data);
    }
    tq_type all = tq_type_of(call->inputs[0]);
    for (size_t i = 1; i < count; i++) {
        if (tq_has_shape(call->inputs[i], all.rank, all.shape))
            continue;
        tq_type other = tq_type_of(call->inputs[i]);
        TQ_TRY(tq_broadcast(&all, &other));
    }
    tq_recipe recipe;
    TQ_TRY(tq_recipe_make(own->loops, &own->op, dtypes, &recipe));
    if (recipe.risk && call->inputs[0]->count > 0)
        TQ_TRY(tq_recipe_check(own->loops, &recipe, call->inputs[count - 1]));
    tq_pass_add_op(&pass, &own->op, &recipe, terms);
    TQ_TRY(tq_output_over_input(call, recipe.result, all.rank, all.shape));
    tq_pass_run(&pass, all.rank, all.shape, call->outputs[0]->data);
    return TQ_OK;
}

static bool spreads_over(const tq_tensor *single, const tq_tensor *other) {
    return single->count == 1 && single->rank <= other->rank;
}

static tq_status run_elementwise(tq_call *call) {
    const attributes *own = call->site->attributes;
    tq_tensor *const *input = call->inputs;
    const tq_tensor *full = *input;
    const shortcut *way = &own->shortcuts[input[call->site->input_count - 1]->dtype];
    if (TQ_UNLIKELY(!way->loop))
        return run_as_pass(call);

    unsigned repeats = own->number_bits;
    const void *operands[TQ_MAX_ARITY];
    for (int i = 0; i < TQ_MAX_ARITY && i < own->op.arity; i++) {
        operands[i] = &way->constants[i];
        if (repeats >> i & 1)
            continue;
        const tq_tensor *x = *input++;
        operands[i] = x->data;
        if (x->dtype != way->dtypes[i])
            return run_as_pass(call);
        if (x == full)
            continue;
        if (spreads_over(x, full))
            repeats |= 1u << i;
        else if (spreads_over(full, x))
            repeats |= (1u << i) - 1, full = x;
        else if (!tq_has_shape(x, full->rank, full->shape))
            return run_as_pass(call);
    }
    if (TQ_UNLIKELY(tq_is_worth_sharing(2 * tq_bytes_of(full))))
        return run_as_pass(call);
    TQ_TRY(tq_output_over_input(call, way->result, full->rank, full->shape));
    way->loop(call->outputs[0]->data, operands, full->count, repeats);
    return TQ_OK;
}

/* ---- Building ---- */

static tq_status infer_elementwise(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    const attributes *own = site->attributes;
    tq_dtype dtypes[TQ_MAX_ARITY] = {0};
    bool is_known = true;
    outputs[0] = inputs[0];
    for (size_t i = 0; i < site->input_count; i++) {
        TQ_TRY(tq_broadcast(&outputs[0], &inputs[i]));
        dtypes[i] = inputs[i].dtype;
        is_known &= dtypes[i] != TQ_ANY_DTYPE;
    }
    if (!is_known) {
        tq_rule rule = own->op.rule;
        bool is_test = rule == TQ_RULE_COMPARE || rule == TQ_RULE_PROPERTY || rule == TQ_RULE_LOGIC;
        outputs[0].dtype = is_test ? TQ_BOOL : TQ_ANY_DTYPE;
        return TQ_OK;
    }
    tq_recipe recipe;
    TQ_TRY(tq_recipe_make(own->loops, &own->op, dtypes, &recipe));
    outputs[0].dtype = recipe.result;
    return TQ_OK;
}

static void find_shortcut(attributes *own, tq_dtype dtype) {
    tq_dtype dtypes[TQ_MAX_ARITY] = {dtype, dtype, dtype};
    tq_recipe recipe;
    if (tq_recipe_find(own->loops, &own->op, dtypes, &recipe) != TQ_ACCEPTED ||
        recipe.working != dtype || recipe.risk)
        return;
    shortcut *way = &own->shortcuts[dtype];
    way->loop = recipe.kernel.loop;
    way->result = recipe.result;
    for (int i = 0; i < TQ_MAX_ARITY; i++) {
        way->dtypes[i] = (uint8_t)tq_operand_dtype(&own->op, &recipe, i);
        way->constants[i] = recipe.constants[i];
    }
}

static tq_status prepare_as(tq_site *site, tq_elementwise op) {
    attributes *own = site->attributes = malloc(sizeof *own);
    if (!own)
        return tq_no_memory();
    TQ_TRY(tq_loops_current(&own->loops));
    own->op = op;
    own->number_bits = 0;
    for (int i = 0; i < op.arity; i++)
        own->number_bits |= (unsigned)(op.numbers[i] != NULL) << i;
    if (tq_needs_maths(op.formula))
        TQ_TRY(tq_maths_load());
    /* A variable may bring any dtype, but a tensor, as in tq_eval, only its own. */
    const tq_arg *last = site->inputs[site->input_count - 1];
    for (tq_dtype dtype = 0; dtype < TQ_DTYPE_COUNT; dtype++) {
        own->shortcuts[dtype].loop = NULL;
        if (last->kind == TQ_ARG_NAME || last->as.tensor->dtype == dtype)
            find_shortcut(own, dtype);
    }
    return TQ_OK;
}

static tq_status prepare_formula(tq_site *site) {
#define DESCRIBE(name, arity, rule, summary) {TQ_FORMULA_##name, TQ_RULE_##rule, arity, {NULL}},
    static const tq_elementwise formulas[] = {TQ_FORMULAS(DESCRIBE, TQ_SKIP)};
    tq_elementwise op = formulas[site->op->variant];
    int given = 0;
    for (int i = 0; i < op.arity; i++) {
        if (site->params[i])
            op.numbers[given++] = tq_is_input(site->params[i]) ? NULL : site->params[i];
    }
    if (given < op.arity) { /* a clip with a bound left out */
        if (given == 1)
            return tq_fail(TQ_TYPE, "needs 'min' or 'max'");
        op.formula = site->params[1] ? TQ_FORMULA_maximum : TQ_FORMULA_minimum;
        op.arity = given;
    }
    return prepare_as(site, op);
}

static tq_status prepare_increment(tq_site *site) {
    static const tq_arg one = TQ_INT(1);
    const tq_arg *value = site->params[1] ? site->params[1] : &one;
    if (tq_is_input(value))
        return tq_fail(TQ_TYPE, "'value' must be a number; use add for a tensor");
    return prepare_as(site, (tq_elementwise){TQ_FORMULA_add, TQ_RULE_FIRST, 2, {NULL, value}});
}

/* clang-format off */
#define TENSOR(name) {name, TQ_PARAM_TENSOR, false}
#define OPERANDS_1(rule) .params = {TENSOR("x")}, .keeps_numbers = 1
#define OPERANDS_2(rule) .params = {TENSOR("x"), TENSOR("y")}, .keeps_numbers = 3
#define OPERANDS_3(rule) .params = {rule##_PARAMS}, .keeps_numbers = 6
#define BOUNDS_PARAMS TENSOR("x"), {"min", TQ_PARAM_TENSOR, true}, {"max", TQ_PARAM_TENSOR, true}
#define CHOICE_PARAMS TENSOR("condition"), TENSOR("x"), TENSOR("y")
/* clang-format on */
#define DEFINE_ROW(op_name, arity, rule, op_summary) \
    const tq_op tq_op_##op_name = {                  \
        .name = #op_name,                            \
        .summary = op_summary,                       \
        OPERANDS_##arity(rule),                      \
        .outputs = 1,                                \
        .elementwise = true,                         \
        .variant = TQ_FORMULA_##op_name,             \
        .prepare = prepare_formula,                  \
        .infer = infer_elementwise,                  \
        .run = run_elementwise,                      \
    };
TQ_FORMULAS(DEFINE_ROW, TQ_SKIP)

const tq_op tq_op_increment = {
    .name = "increment",
    .summary = "Adds the number `value`, 1 by default, to `x`, which keeps its dtype.",
    .params = {{"x", TQ_PARAM_TENSOR, false}, {"value", TQ_PARAM_TENSOR, true}},
    .outputs = 1,
    .elementwise = true,
    .in_place = true,
    .keeps_numbers = 1 << 1,
    .prepare = prepare_increment,
    .infer = infer_elementwise,
    .run = run_elementwise,
};
