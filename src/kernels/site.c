/* Binds arguments to an op's parameters, by position and key as Python does. */
#include "kernels/args.h"
#include "kernels/literal.h"
#include "kernels/user.h"

#include "core/suggest.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A site is one block: this, its bound arguments, its inputs, then the arguments as given. */
typedef struct site_block {
    tq_site site;
    tq_arg variadic; /* the list that a TQ_PARAM_TENSORS stands for */
    const tq_arg **inputs;
    tq_arg bound[]; /* each argument, converted to what its parameter takes */
} site_block;

static int param_count(const tq_op *op) {
    int count = 0;
    while (count < TQ_MAX_PARAMS && op->params[count].name)
        count++;
    return count;
}

static tq_status check_outputs(const tq_op *op, size_t count) {
    if (count > TQ_MAX_OPERANDS)
        return tq_fail(TQ_LIMIT, "an op sets at most %d variables", TQ_MAX_OPERANDS);
    if (op->outputs == TQ_ANY_OUTPUTS ? count > 0 : count == (size_t)op->outputs)
        return TQ_OK;
    if (op->outputs == 0)
        return tq_fail(TQ_INVALID, "gives no value");
    if (count == 0)
        return tq_fail(TQ_INVALID, "its result must be assigned to a variable");
    return tq_fail(TQ_INVALID, "gives %d value%s, not %zu", op->outputs,
                   op->outputs == 1 ? "" : "s", count);
}

/* ---- Which argument goes with which parameter ---- */

static tq_status match_positions(site_block *block, size_t count, tq_arg **matched) {
    const tq_op *op = block->site.op;
    int most = param_count(op);
    for (int position = 0; (size_t)position < count; position++) {
        if (position == most)
            return tq_fail(TQ_TYPE, "takes at most %d argument%s, not %zu", most,
                           most == 1 ? "" : "s", count);
        matched[position] = &block->bound[position];
        if (op->params[position].kind == TQ_PARAM_TENSORS) {
            block->variadic = (tq_arg){.kind = TQ_ARG_LIST,
                                       .as.list = {matched[position], count - (size_t)position}};
            matched[position] = &block->variadic;
            break;
        }
    }
    return TQ_OK;
}

static tq_status match_key(const tq_op *op, tq_arg *arg, tq_arg **matched) {
    if (!arg->key)
        return tq_fail(TQ_TYPE, "an argument with no key follows one with a key");
    int count = param_count(op);
    for (int position = 0; position < count; position++) {
        const tq_param *param = &op->params[position];
        if (strcmp(param->name, arg->key) != 0)
            continue;
        if (param->kind == TQ_PARAM_TENSORS)
            return tq_fail(TQ_TYPE, "'%s' are given by position, with no key", arg->key);
        if (matched[position])
            return tq_fail(TQ_TYPE, "argument '%s' is given twice", arg->key);
        matched[position] = arg;
        return TQ_OK;
    }
    tq_suggestion suggestion = {.typed = arg->key};
    for (int position = 0; position < count; position++)
        tq_suggest(&suggestion, op->params[position].name);
    return tq_fail_unknown(TQ_TYPE, "argument", &suggestion);
}

/* ---- What each kind of parameter takes ---- */

static tq_status wrong_kind(const tq_param *param, const char *wanted, const tq_arg *arg) {
    if (arg->kind == TQ_ARG_NAME)
        return tq_fail(TQ_TYPE, "'%s' must be %s, not the name '%s'", param->name, wanted,
                       arg->as.text);
    return tq_fail(TQ_TYPE, "'%s' must be %s, not %s", param->name, wanted,
                   tq_arg_kind_text(arg->kind));
}

static tq_status require(const tq_param *param, tq_arg_kind kind, const tq_arg *arg) {
    return arg->kind == kind ? TQ_OK : wrong_kind(param, tq_arg_kind_text(kind), arg);
}

static tq_status add_input(site_block *block, const tq_arg *arg) {
    if (block->site.input_count == TQ_MAX_OPERANDS)
        return tq_fail(TQ_LIMIT, "an op reads at most %d values", TQ_MAX_OPERANDS);
    if (arg->kind == TQ_ARG_TENSOR && arg->as.tensor->kind == TQ_KIND_RECORD &&
        !block->site.op->items)
        return tq_fail(TQ_TYPE, "takes tensors, not an item with fields");
    block->inputs[block->site.input_count++] = arg;
    return TQ_OK;
}

/* A number has no dtype only beside something that has, so an op of numbers alone gets a tensor. */
static bool keeps_number(const tq_site *site, const tq_param *param) {
    const tq_op *op = site->op;
    bool is_last = param == &op->params[param_count(op) - 1];
    return (op->keeps_numbers >> (param - op->params) & 1) &&
           !(op->elementwise && is_last && site->input_count == 0);
}

static tq_status bind_tensor(site_block *block, const tq_param *param, tq_arg *arg) {
    const tq_op *op = block->site.op;
    if (tq_is_input(arg))
        return add_input(block, arg);
    if (tq_is_number(arg) && keeps_number(&block->site, param))
        return TQ_OK;
    if (!tq_is_number(arg) && arg->kind != TQ_ARG_LIST && !(arg->kind == TQ_ARG_TEXT && op->items))
        return wrong_kind(param, "a tensor or a number", arg);
    tq_tensor *tensor;
    TQ_TRY(tq_literal_tensor(arg, &tensor));
    *arg = (tq_arg)TQ_TENSOR(tensor, .key = arg->key);
    return add_input(block, arg);
}

static tq_status bind_shape(site_block *block, const tq_param *param, const tq_arg *arg) {
    if (tq_is_input(arg))
        return add_input(block, arg);
    if (arg->kind != TQ_ARG_LIST)
        return wrong_kind(param, "a list or a tensor", arg);
    if (arg->as.list.count > TQ_MAX_RANK)
        return tq_fail(TQ_LIMIT, "'%s' has %zu dimensions, and the limit is %d", param->name,
                       arg->as.list.count, TQ_MAX_RANK);
    for (size_t axis = 0; axis < arg->as.list.count; axis++) {
        const tq_arg *dimension = &arg->as.list.items[axis];
        if (tq_is_input(dimension))
            TQ_TRY(add_input(block, dimension));
        else if (dimension->kind != TQ_ARG_INT)
            return wrong_kind(param, "made of integers", dimension);
    }
    return TQ_OK;
}

static tq_status bind_tensors(site_block *block, const tq_param *param, const tq_arg *list) {
    for (size_t i = 0; i < list->as.list.count; i++)
        TQ_TRY(bind_tensor(block, param, (tq_arg *)&list->as.list.items[i]));
    return TQ_OK;
}

static tq_status bind_bound(site_block *block, const tq_param *param, const tq_arg *arg) {
    if (arg->kind == TQ_ARG_INT || arg->kind == TQ_ARG_NONE)
        return TQ_OK;
    return tq_is_input(arg) ? add_input(block, arg) : wrong_kind(param, "made of integers", arg);
}

static tq_status bind_index(site_block *block, const tq_param *param, const tq_arg *index) {
    TQ_TRY(require(param, TQ_ARG_LIST, index));
    for (size_t i = 0, ellipses = 0; i < index->as.list.count; i++) {
        const tq_arg *entry = &index->as.list.items[i];
        if (entry->kind == TQ_ARG_TEXT && strcmp(entry->as.text, "...") == 0) {
            if (ellipses++ > 0)
                return tq_fail(TQ_INVALID, "an index has at most one '...'");
        } else if (entry->kind == TQ_ARG_LIST && entry->as.list.count == 3) {
            for (size_t part = 0; part < 3; part++)
                TQ_TRY(bind_bound(block, param, &entry->as.list.items[part]));
        } else {
            TQ_TRY(bind_bound(block, param, entry));
        }
    }
    return TQ_OK;
}

static tq_status bind_dtype(const tq_param *param, tq_arg *arg) {
    /* A name here is most likely a misspelt dtype, and parsing it gives the suggestion. */
    if (arg->kind != TQ_ARG_TEXT && arg->kind != TQ_ARG_NAME)
        return require(param, TQ_ARG_DTYPE, arg);
    tq_dtype dtype;
    TQ_TRY(tq_dtype_parse(arg->as.text, &dtype));
    *arg = (tq_arg)TQ_DTYPE(dtype, .key = arg->key);
    return TQ_OK;
}

static tq_status bind_list(const tq_param *param, tq_arg_kind kind, const char *wanted,
                           const tq_arg *arg) {
    TQ_TRY(require(param, TQ_ARG_LIST, arg));
    for (size_t i = 0; i < arg->as.list.count; i++)
        if (arg->as.list.items[i].kind != kind)
            return wrong_kind(param, wanted, &arg->as.list.items[i]);
    return TQ_OK;
}

static tq_status bind_param(site_block *block, const tq_param *param, tq_arg *arg) {
    switch (param->kind) {
    case TQ_PARAM_TENSOR:
        return bind_tensor(block, param, arg);
    case TQ_PARAM_TENSORS:
        return bind_tensors(block, param, arg);
    case TQ_PARAM_TENSOR_LIST:
        TQ_TRY(require(param, TQ_ARG_LIST, arg));
        return arg->as.list.count > 0 ? bind_tensors(block, param, arg)
                                      : tq_fail(TQ_INVALID, "'%s' is an empty list", param->name);
    case TQ_PARAM_INDEX:
        return bind_index(block, param, arg);
    case TQ_PARAM_SHAPE:
        return bind_shape(block, param, arg);
    case TQ_PARAM_DTYPE:
        return bind_dtype(param, arg);
    case TQ_PARAM_BOOL:
        return require(param, TQ_ARG_BOOL, arg);
    case TQ_PARAM_INT:
        return require(param, TQ_ARG_INT, arg);
    case TQ_PARAM_INTS:
        if (arg->kind == TQ_ARG_LIST)
            return bind_list(param, TQ_ARG_INT, "made of integers", arg);
        return arg->kind == TQ_ARG_INT ? TQ_OK : wrong_kind(param, "an integer or a list", arg);
    case TQ_PARAM_FLOAT:
        if (arg->kind == TQ_ARG_INT || arg->kind == TQ_ARG_UINT)
            *arg = (tq_arg)TQ_REAL(tq_number_real(arg), .key = arg->key);
        return arg->kind == TQ_ARG_FLOAT ? TQ_OK : wrong_kind(param, "a number", arg);
    case TQ_PARAM_TEXT:
        return require(param, TQ_ARG_TEXT, arg);
    case TQ_PARAM_TEXTS:
        return bind_list(param, TQ_ARG_TEXT, "made of quoted text", arg);
    case TQ_PARAM_QUEUE:
        if (arg->kind == TQ_ARG_TEXT)
            arg->kind = TQ_ARG_NAME;
        return arg->kind == TQ_ARG_NAME ? TQ_OK : wrong_kind(param, "a queue's name", arg);
    }
    __builtin_unreachable();
}

static tq_status bind_all(site_block *block) {
    tq_site *site = &block->site;
    const tq_op *op = site->op;
    tq_arg *matched[TQ_MAX_PARAMS] = {0};
    size_t unkeyed = 0;
    while (unkeyed < site->arg_count && !site->args[unkeyed].key)
        unkeyed++;
    TQ_TRY(match_positions(block, unkeyed, matched));
    for (size_t i = unkeyed; i < site->arg_count; i++)
        TQ_TRY(match_key(op, &block->bound[i], matched));

    for (int position = 0, count = param_count(op); position < count; position++) {
        const tq_param *param = &op->params[position];
        tq_arg *arg = matched[position];
        site->first_input[position] = (uint8_t)site->input_count;
        if (arg && arg->kind != TQ_ARG_NONE) {
            TQ_TRY(bind_param(block, param, arg));
            site->params[position] = arg;
        } else if (!param->optional) {
            return tq_fail(TQ_TYPE, "argument '%s' is missing", param->name);
        }
    }
    return op->prepare ? op->prepare(site) : TQ_OK;
}

/* ---- Sites ---- */

/* Takes `op` on success. */
static tq_status new_block(const tq_op *op, const tq_arg *args, size_t arg_count,
                           size_t output_count, site_block **made) {
    TQ_TRY(check_outputs(op, output_count));
    size_t copy_bytes = 0;
    TQ_TRY(tq_args_measure(args, arg_count, &copy_bytes));
    size_t most_inputs = TQ_MIN(copy_bytes / sizeof(tq_arg), TQ_MAX_OPERANDS);
    site_block *block = malloc(sizeof *block + arg_count * sizeof(tq_arg) +
                               most_inputs * sizeof(tq_arg *) + copy_bytes);
    if (!block)
        return tq_no_memory();
    block->inputs = (const tq_arg **)(block->bound + arg_count);
    block->site = (tq_site){
        .op = op,
        .args = tq_args_copy(args, arg_count, block->inputs + most_inputs),
        .arg_count = arg_count,
        .inputs = block->inputs,
        .output_count = output_count,
    };
    memcpy(block->bound, block->site.args, arg_count * sizeof(tq_arg));
    *made = block;
    return TQ_OK;
}

tq_status tq_site_new(const char *name, const tq_arg *args, size_t arg_count, size_t output_count,
                      tq_site **site) {
    const tq_op *op;
    TQ_TRY(tq_op_acquire(name, &op));
    site_block *block;
    tq_status status = new_block(op, args, arg_count, output_count, &block);
    if (status != TQ_OK) {
        tq_op_release(op);
        return status;
    }
    status = bind_all(block);
    if (status == TQ_OK)
        *site = &block->site;
    else
        tq_site_free(&block->site);
    return status;
}

void tq_site_free(tq_site *site) {
    if (!site)
        return;
    site_block *block = TQ_CONTAINER_OF(site, site_block, site);
    for (size_t i = 0; i < site->arg_count; i++)
        if (block->bound[i].kind == TQ_ARG_TENSOR && site->args[i].kind != TQ_ARG_TENSOR)
            tq_drop(block->bound[i].as.tensor);
    tq_args_release(site->args, site->arg_count);
    free(site->attributes);
    tq_op_release(site->op);
    free(block);
}

tq_status tq_site_infer(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    for (size_t i = 0; i < site->output_count; i++)
        outputs[i] = (tq_type){.dtype = TQ_ANY_DTYPE, .rank = -1};
    return site->op->infer ? site->op->infer(site, inputs, outputs) : TQ_OK;
}

tq_type tq_type_of(const tq_tensor *tensor) {
    if (tensor->kind == TQ_KIND_RECORD)
        return (tq_type){.dtype = TQ_ANY_DTYPE, .rank = -1};
    tq_type type = {.dtype = tensor->dtype, .rank = tensor->rank};
    for (int axis = 0; axis < TQ_MAX_RANK && axis < type.rank; axis++)
        type.shape[axis] = tensor->shape[axis];
    return type;
}

tq_status tq_check_count(const tq_site *site, int param, int64_t most) {
    const tq_arg *count = site->params[param];
    if (!count || (count->as.integer >= 1 && count->as.integer <= most))
        return TQ_OK;
    return tq_fail(count->as.integer < 1 ? TQ_INVALID : TQ_LIMIT,
                   "'%s' must be from 1 to %" PRId64 ", not %" PRId64, site->op->params[param].name,
                   most, count->as.integer);
}
