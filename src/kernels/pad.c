/* pad: `x` is copied to the middle of the result, which then grows an axis at a time. */
#include "kernels/axes.h"
#include "kernels/cpu/copy.h"
#include "kernels/number.h"
#include "kernels/table.h"

#include <stdlib.h>
#include <string.h>

enum { PAD = 1, MODE, VALUE };
enum { BEFORE, AFTER };
typedef enum mode { CONSTANT, REFLECT, REPLICATE, CIRCULAR } mode;

typedef struct attributes {
    mode mode;
    const tq_arg *value;
} attributes;

static tq_status prepare_pad(tq_site *site) {
    static const char *const modes[] = {"constant", "reflect", "replicate", "circular"};
    static const tq_arg zero = TQ_INT(0);
    const tq_arg *pad = site->params[PAD],
                 *value = site->params[VALUE] ? site->params[VALUE] : &zero;
    if (tq_ints_count(pad) % 2 != 0)
        return tq_fail(TQ_INVALID, "'pad' must list pairs: before an axis, and after it");
    for (size_t i = 0; i < tq_ints_count(pad); i++)
        if (tq_ints_at(pad, i) < 0)
            return tq_fail(TQ_INVALID, "'pad' cannot be negative; take a slice instead");
    if (tq_is_input(value))
        return tq_fail(TQ_TYPE, "'value' must be a number");
    const char *name = site->params[MODE] ? site->params[MODE]->as.text : modes[CONSTANT];
    for (mode each = 0; each < TQ_COUNT_OF(modes); each++) {
        if (strcmp(name, modes[each]) != 0)
            continue;
        attributes *own = site->attributes = malloc(sizeof *own);
        if (!own)
            return tq_no_memory();
        *own = (attributes){each, value};
        return TQ_OK;
    }
    return tq_fail(TQ_INVALID,
                   "'mode' is \"%s\", but must be constant, reflect, replicate or circular", name);
}

static int64_t width_of(const tq_site *site, int rank, int axis, int side) {
    size_t pairs = tq_ints_count(site->params[PAD]) / 2;
    size_t pair = (size_t)(pairs == (size_t)rank ? axis : rank - 1 - axis);
    return pair < pairs ? tq_ints_at(site->params[PAD], 2 * pair + (size_t)side) : 0;
}

static tq_status infer_pad(const tq_site *site, const tq_type *x, tq_type *result) {
    const attributes *own = site->attributes;
    *result = *x;
    if (x->dtype != TQ_ANY_DTYPE && !tq_number_fits(own->value, x->dtype))
        return tq_fail_to_fit(own->value, x->dtype);
    if (x->rank >= 0 && tq_ints_count(site->params[PAD]) > 2 * (size_t)x->rank)
        return tq_fail(TQ_INVALID, "'pad' has more pairs than shape %s has axes", TQ_SHAPE_OF(x));
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t *length = &result->shape[axis];
        for (int side = BEFORE; side <= AFTER && *length >= 0; side++)
            *length += TQ_MIN(width_of(site, x->rank, axis, side), INT64_MAX - *length);
        if (own->mode != CONSTANT && x->shape[axis] == 0 && *length > 0)
            return tq_fail(TQ_INVALID, "axis %d of shape %s has no elements to pad with", axis,
                           TQ_SHAPE_OF(x));
    }
    return TQ_OK;
}

/* The part of the result that has been written: `block.to` and `block.shape`. */
typedef struct growth {
    tq_copy block;
    mode mode;
    tq_element value;
} growth;

/* Adds `count` slices on one side of an axis, from the slice `from` onwards, going by `stride`. */
static tq_status extend(growth *done, int axis, int side, int64_t count, int64_t from, int stride) {
    tq_copy *block = &done->block, border = *block;
    int64_t step = block->to_steps[axis] * tq_dtypes[block->dtype].size;
    bool is_constant = done->mode == CONSTANT;
    border.shape[axis] = count;
    border.to = (char *)block->to + (side == AFTER ? block->shape[axis] : -count) * step;
    border.from = is_constant ? (char *)&done->value : (char *)block->to + from * step;
    for (int each = 0; each < block->rank; each++)
        border.from_steps[each] = is_constant ? 0 : block->to_steps[each];
    border.from_steps[axis] *= stride;
    block->shape[axis] += count;
    block->to = side == AFTER ? block->to : border.to;
    return tq_copy_run(&border);
}

/* Adds `width` slices on one side of an axis, along which `x` has `length`. */
static tq_status grow(growth *done, int axis, int side, int64_t width, int64_t length) {
    bool mirrors = done->mode == REFLECT;
    int64_t period = mirrors ? 2 * (length - 1) : length;
    for (int64_t count; width > 0; width -= count, mirrors = false) {
        int64_t written = done->block.shape[axis], edge = side == AFTER ? written - 1 : 0;
        if (done->mode == CONSTANT || done->mode == REPLICATE || length == 1)
            return extend(done, axis, side, width, edge, 0);
        /* After one reflection the pattern only repeats, so what is written doubles each time. */
        int64_t reach = mirrors ? length - 1 : written - written % period;
        count = TQ_MIN(width, reach);
        if (mirrors)
            TQ_TRY(extend(done, axis, side, count, side == AFTER ? edge - 1 : count, -1));
        else
            TQ_TRY(extend(done, axis, side, count, side == AFTER ? written - reach : reach - count,
                          1));
    }
    return TQ_OK;
}

static tq_status run_pad(tq_call *call) {
    const tq_site *site = call->site;
    const attributes *own = site->attributes;
    const tq_tensor *x = call->inputs[0];
    tq_type type = tq_type_of(x), result;
    TQ_TRY(infer_pad(site, &type, &result));
    TQ_TRY(tq_tensor_new(x->dtype, result.rank, result.shape, &call->outputs[0]));
    if (call->outputs[0]->count == 0)
        return TQ_OK;

    growth done = {.block = {.dtype = x->dtype, .rank = x->rank, .from = x->data},
                   .mode = own->mode};
    tq_number_store(&tq_baseline_loops, own->value, x->dtype, &done.value);
    tq_dense_steps(x->rank, x->shape, done.block.from_steps);
    tq_dense_steps(x->rank, result.shape, done.block.to_steps);
    int64_t offset = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        done.block.shape[axis] = x->shape[axis];
        offset += width_of(site, x->rank, axis, BEFORE) * done.block.to_steps[axis];
    }
    done.block.to = (char *)call->outputs[0]->data + offset * tq_dtypes[x->dtype].size;
    TQ_TRY(tq_copy_run(&done.block));
    for (int axis = x->rank - 1; axis >= 0; axis--)
        for (int side = BEFORE; side <= AFTER; side++)
            TQ_TRY(grow(&done, axis, side, width_of(site, x->rank, axis, side), x->shape[axis]));
    return TQ_OK;
}

const tq_op tq_op_pad = {
    .name = "pad",
    .summary =
        "`x` with a border. `pad` lists the widths before and after each axis, from the first; "
        "or for only some axes, from the last backwards. `mode` is \"constant\" (`value`, 0 by "
        "default), \"reflect\", \"replicate\" or \"circular\".",
    .params = {{"x", TQ_PARAM_TENSOR, false},
               {"pad", TQ_PARAM_INTS, false},
               {"mode", TQ_PARAM_TEXT, true},
               {"value", TQ_PARAM_TENSOR, true}},
    .outputs = 1,
    .keeps_numbers = 1 << VALUE,
    .prepare = prepare_pad,
    .infer = infer_pad,
    .run = run_pad,
};
