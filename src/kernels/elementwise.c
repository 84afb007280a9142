/* The ops of formulas.h, and increment: their rows, their type rule, and how they run. */
#include "kernels/cpu/pass.h"
#include "kernels/output.h"
#include "kernels/recipe.h"
#include "kernels/table.h"

#include <stdlib.h>
#include <string.h>

/* A recipe that is one loop, with no cast and no check, for inputs that all have one dtype. */
typedef struct shortcut {
    tq_loop loop; /* NULL if there is none */
    tq_dtype result;
    tq_element constant;
} shortcut;

typedef struct attributes {
    const tq_loops *loops;
    tq_elementwise op;
    unsigned number_bits; /* bit i: operand i is a number */
    shortcut shortcuts[TQ_DTYPE_COUNT];
} attributes;

/* ---- Running ---- */

static bool has_zero(const tq_loops *loops, const tq_tensor *tensor) {
    char truths[TQ_TILE_BYTES];
    for (size_t done = 0, count; done < tensor->count; done += count) {
        count = TQ_MIN(tensor->count - done, sizeof truths);
        const char *elements = (char *)tensor->data + done * tq_dtypes[tensor->dtype].size;
        tq_cast(loops, tensor->dtype, elements, TQ_BOOL, truths, count);
        if (memchr(truths, 0, count))
            return true;
    }
    return false;
}

/* Replaces a signed and an unsigned operand by two that compare the same way. */
static void order_operands(tq_pass *pass, tq_term *operands) {
    static const int8_t zero;
    int signed_side = pass->terms[operands[0]].dtype == TQ_UINT64;
    tq_term pair[] = {tq_pass_cast(pass, operands[signed_side], TQ_INT64), operands[!signed_side]};
    tq_kernel order = {pass->loops->order_mixed, TQ_INT8};
    operands[signed_side] = tq_pass_apply(pass, order, pair, 2);
    operands[!signed_side] = tq_pass_leaf(pass, TQ_INT8, 0, NULL, &zero);
}

/* Adds the op to a pass, given a term for each of its inputs. */
static tq_term add_to_pass(tq_pass *pass, const tq_elementwise *op, const tq_recipe *recipe,
                           const tq_term *inputs) {
    tq_term operands[TQ_MAX_ARITY] = {0};
    for (int i = 0; i < op->arity; i++)
        operands[i] = op->numbers[i]
                          ? tq_pass_leaf(pass, recipe->working, 0, NULL, &recipe->constant)
                          : *inputs++;
    if (recipe->has_mixed_signs)
        order_operands(pass, operands);
    for (int i = 0; i < op->arity; i++)
        operands[i] = tq_pass_cast(pass, operands[i], recipe->working);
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
    int rank = call->inputs[0]->rank;
    const int64_t *shape = call->inputs[0]->shape;
    tq_type both;
    if (!tq_has_shape(call->inputs[count - 1], rank, shape)) {
        both = tq_type_of(call->inputs[0]);
        tq_type other = tq_type_of(call->inputs[1]);
        TQ_TRY(tq_broadcast(&both, &other));
        rank = both.rank;
        shape = both.shape;
    }
    tq_recipe recipe;
    TQ_TRY(tq_recipe_make(own->loops, &own->op, dtypes, &recipe));
    if (recipe.checks_divisor && call->inputs[0]->count > 0 &&
        has_zero(own->loops, call->inputs[count - 1]))
        return tq_fail_zero_divisor();
    add_to_pass(&pass, &own->op, &recipe, terms);
    TQ_TRY(tq_output_over_input(call, recipe.result, rank, shape));
    tq_pass_run(&pass, rank, shape, call->outputs[0]->data, 0, 1);
    return TQ_OK;
}

static bool spreads_over(const tq_tensor *single, const tq_tensor *other) {
    return single->count == 1 && single->rank <= other->rank;
}

static tq_status run_elementwise(tq_call *call) {
    const attributes *own = call->site->attributes;
    const tq_tensor *x = call->inputs[0], *full = x;
    const shortcut *way = &own->shortcuts[x->dtype];
    if (TQ_UNLIKELY(!way->loop))
        return run_as_pass(call);

    unsigned repeats = own->number_bits;
    const void *operands[TQ_MAX_ARITY] = {x->data, &way->constant};
    if (repeats == 1) {
        operands[0] = &way->constant;
        operands[1] = x->data;
    } else if (call->site->input_count == 2) {
        const tq_tensor *y = call->inputs[1];
        operands[1] = y->data;
        if (y->dtype != x->dtype)
            return run_as_pass(call);
        if (spreads_over(y, x))
            repeats = 2;
        else if (spreads_over(x, y))
            repeats = 1, full = y;
        else if (!tq_has_shape(y, x->rank, x->shape))
            return run_as_pass(call);
    }
    TQ_TRY(tq_output_over_input(call, way->result, full->rank, full->shape));
    way->loop(call->outputs[0]->data, operands, full->count, repeats);
    return TQ_OK;
}

/* ---- Building ---- */

static tq_status infer_elementwise(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    const attributes *own = site->attributes;
    const tq_type *last = &inputs[site->input_count - 1];
    outputs[0] = inputs[0];
    TQ_TRY(tq_broadcast(&outputs[0], last));
    if (inputs[0].dtype == TQ_ANY_DTYPE || last->dtype == TQ_ANY_DTYPE) {
        bool is_test = own->op.rule == TQ_RULE_COMPARE || own->op.rule == TQ_RULE_LOGIC;
        outputs[0].dtype = is_test ? TQ_BOOL : TQ_ANY_DTYPE;
        return TQ_OK;
    }
    tq_recipe recipe;
    TQ_TRY(
        tq_recipe_make(own->loops, &own->op, (tq_dtype[]){inputs[0].dtype, last->dtype}, &recipe));
    outputs[0].dtype = recipe.result;
    return TQ_OK;
}

static void find_shortcut(attributes *own, tq_dtype dtype) {
    tq_recipe recipe;
    if (tq_recipe_find(own->loops, &own->op, (tq_dtype[]){dtype, dtype}, &recipe) == TQ_ACCEPTED &&
        recipe.working == dtype && !recipe.checks_divisor)
        own->shortcuts[dtype] = (shortcut){recipe.kernel.loop, recipe.result, recipe.constant};
}

static tq_status prepare_as(tq_site *site, tq_elementwise op) {
    attributes *own = site->attributes = malloc(sizeof *own);
    if (!own)
        return tq_no_memory();
    TQ_TRY(tq_loops_current(&own->loops));
    own->op = op;
    own->number_bits = (op.numbers[0] ? 1u : 0) | (op.numbers[1] ? 2u : 0);
    /* A variable may bring any dtype, but a tensor, as in tq_eval, only its own. */
    const tq_arg *first = site->inputs[0];
    for (tq_dtype dtype = 0; dtype < TQ_DTYPE_COUNT; dtype++) {
        own->shortcuts[dtype].loop = NULL;
        if (first->kind == TQ_ARG_NAME || first->as.tensor->dtype == dtype)
            find_shortcut(own, dtype);
    }
    return TQ_OK;
}

static tq_status prepare_formula(tq_site *site) {
#define DESCRIBE(name, arity, rule, summary) {TQ_FORMULA_##name, TQ_RULE_##rule, arity, {NULL}},
    static const tq_elementwise formulas[] = {TQ_FORMULAS(DESCRIBE, TQ_SKIP)};
    tq_elementwise op = formulas[site->op->variant];
    for (int i = 0; i < op.arity; i++)
        op.numbers[i] = tq_is_input(site->params[i]) ? NULL : site->params[i];
    return prepare_as(site, op);
}

static tq_status prepare_increment(tq_site *site) {
    static const tq_arg one = TQ_INT(1);
    const tq_arg *value = site->params[1] ? site->params[1] : &one;
    if (tq_is_input(value))
        return tq_fail(TQ_TYPE, "'value' must be a number; use add for a tensor");
    return prepare_as(site, (tq_elementwise){TQ_FORMULA_add, TQ_RULE_FIRST, 2, {NULL, value}});
}

#define PARAMS_1 \
    { "x", TQ_PARAM_TENSOR, false }
#define PARAMS_2                    \
    PARAMS_1, {                     \
        "y", TQ_PARAM_TENSOR, false \
    }
#define DEFINE_ROW(op_name, arity, rule, op_summary) \
    const tq_op tq_op_##op_name = {                  \
        .name = #op_name,                            \
        .summary = op_summary,                       \
        .params = {PARAMS_##arity},                  \
        .outputs = 1,                                \
        .elementwise = true,                         \
        .keeps_numbers = (1 << (arity)) - 1,         \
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
