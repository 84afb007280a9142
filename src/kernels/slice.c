/* The ops that take evenly spaced elements along each axis: a view if they are one run. */
#include "kernels/axes.h"
#include "kernels/cpu/copy.h"
#include "kernels/number.h"
#include "kernels/shape_param.h"
#include "kernels/table.h"

#include <inttypes.h>

/* What is taken along each axis of `x`. A length is -1 if it is not yet known. */
typedef struct selection {
    tq_type x;
    int64_t starts[TQ_MAX_RANK], steps[TQ_MAX_RANK], lengths[TQ_MAX_RANK];
} selection;

static void select_all(selection *taken, tq_type x) {
    taken->x = x;
    for (int axis = 0; axis < x.rank; axis++) {
        taken->starts[axis] = 0;
        taken->steps[axis] = 1;
        taken->lengths[axis] = x.shape[axis];
    }
}

static int64_t clamp_bound(int64_t bound, int64_t size, bool goes_back) {
    bound += bound < 0 ? size : 0;
    return TQ_MAX(-goes_back, TQ_MIN(bound, size - goes_back));
}

/* Python's `start:stop:step`. */
static tq_status select_range(selection *taken, int axis, int64_t start, int64_t stop,
                              int64_t step) {
    int64_t size = taken->x.shape[axis];
    if (step == 0)
        return tq_fail(TQ_INVALID, "the step of a slice cannot be 0");
    if (size < 0)
        return TQ_OK;
    start = clamp_bound(start, size, step < 0);
    int64_t distance = clamp_bound(stop, size, step < 0) - start;
    bool is_empty = step < 0 ? distance >= 0 : distance <= 0;
    int64_t length = is_empty ? 0 : (distance + (step < 0 ? 1 : -1)) / step + 1;
    taken->starts[axis] = is_empty ? 0 : start;
    taken->steps[axis] = length > 1 ? step : 1;
    taken->lengths[axis] = length;
    return TQ_OK;
}

static tq_type type_selected(const selection *taken) {
    tq_type type = taken->x;
    for (int axis = 0; axis < type.rank; axis++)
        type.shape[axis] = taken->lengths[axis];
    return type;
}

static tq_status take(tq_tensor *x, const selection *taken, const tq_type *type, tq_tensor **part) {
    tq_copy copy = {.dtype = x->dtype, .rank = x->rank};
    tq_dense_steps(x->rank, x->shape, copy.from_steps);
    size_t offset = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        offset += (size_t)(taken->starts[axis] * copy.from_steps[axis]) * tq_dtypes[x->dtype].size;
        copy.from_steps[axis] *= taken->steps[axis];
        copy.shape[axis] = taken->lengths[axis];
    }
    if (tq_extent(copy.shape, 0, x->rank) == 0)
        return tq_tensor_new(x->dtype, type->rank, type->shape, part);
    if (tq_copy_is_dense(&copy))
        return tq_tensor_view(x, offset, x->dtype, type->rank, type->shape, part);
    copy.from = (char *)x->data + offset;
    return tq_copy_to_new(&copy, type, part);
}

/* ---- getitem ---- */

/* A walk along an index, in a run or, with no tensors, as the program is built. */
typedef struct index_walk {
    const tq_type *types;
    tq_tensor *const *tensors;
    size_t next_input;
    bool is_known; /* all that was read of the entry at hand */
} index_walk;

/* Leaves `*value` as it is for `none`. */
static tq_status read_integer(index_walk *walk, const tq_arg *arg, int64_t *value) {
    if (!tq_is_input(arg)) {
        *value = arg->kind == TQ_ARG_INT ? arg->as.integer : *value;
        return TQ_OK;
    }
    size_t input = walk->next_input++;
    const tq_tensor *tensor = walk->tensors ? walk->tensors[input] : NULL;
    tq_type type = tensor ? tq_type_of(tensor) : walk->types[input];
    if (type.dtype != TQ_ANY_DTYPE && !tq_is_integer(type.dtype))
        return tq_fail(TQ_TYPE, "an index is an integer, not %s", tq_dtype_name(type.dtype));
    if (type.rank > 0)
        return tq_fail(TQ_INVALID, "an index has shape [], not %s; use gather for several",
                       TQ_SHAPE_OF(&type));
    walk->is_known &= tensor != NULL;
    if (tensor)
        tq_cast(&tq_baseline_loops, tensor->dtype, tensor->data, TQ_INT64, value, 1);
    if (type.dtype == TQ_UINT64 && *value < 0)
        *value = INT64_MAX;
    return TQ_OK;
}

static tq_status read_slice(index_walk *walk, const tq_arg *parts, int axis, selection *taken) {
    int64_t start = 0, stop = 0, step = 1;
    TQ_TRY(read_integer(walk, &parts[0], &start));
    TQ_TRY(read_integer(walk, &parts[1], &stop));
    TQ_TRY(read_integer(walk, &parts[2], &step));
    if (parts[0].kind == TQ_ARG_NONE && step < 0)
        start = INT64_MAX;
    if (parts[1].kind == TQ_ARG_NONE)
        stop = step < 0 ? INT64_MIN : INT64_MAX;
    taken->lengths[axis] = -1;
    return walk->is_known ? select_range(taken, axis, start, stop, step) : TQ_OK;
}

static tq_status read_single(index_walk *walk, const tq_arg *arg, int axis, selection *taken) {
    int64_t index = 0, size = taken->x.shape[axis];
    TQ_TRY(read_integer(walk, arg, &index));
    if (walk->is_known && size >= 0 && (index < -size || index >= size))
        return tq_fail_index(index, axis, &taken->x);
    taken->starts[axis] = index < 0 && size >= 0 ? index + size : index;
    taken->lengths[axis] = 1;
    return TQ_OK;
}

/* How many axes the index leaves to its `...`, which is at the end unless it is written. */
static tq_status count_skipped(const tq_arg *index, const tq_type *x, int *skipped) {
    size_t used = 0, added = 0, dropped = 0;
    for (size_t i = 0; i < index->as.list.count; i++) {
        const tq_arg *entry = &index->as.list.items[i];
        added += entry->kind == TQ_ARG_NONE;
        dropped += entry->kind == TQ_ARG_INT || tq_is_input(entry);
        used += entry->kind != TQ_ARG_NONE && entry->kind != TQ_ARG_TEXT;
    }
    if (used > (size_t)x->rank)
        return tq_fail(TQ_RANGE, "%zu indices are too many for shape %s", used, TQ_SHAPE_OF(x));
    *skipped = x->rank - (int)used;
    return tq_check_rank((size_t)x->rank + added - dropped);
}

static tq_status read_index(const tq_arg *index, index_walk walk, selection *taken,
                            tq_type *result) {
    int axis = 0, skipped = 0;
    TQ_TRY(count_skipped(index, &taken->x, &skipped));
    result->rank = 0;
    for (size_t i = 0; i < index->as.list.count; i++) {
        const tq_arg *entry = &index->as.list.items[i];
        walk.is_known = true;
        if (entry->kind == TQ_ARG_NONE) {
            result->shape[result->rank++] = 1;
        } else if (entry->kind == TQ_ARG_TEXT) {
            for (; skipped > 0; skipped--)
                result->shape[result->rank++] = taken->lengths[axis++];
        } else if (entry->kind == TQ_ARG_LIST) {
            TQ_TRY(read_slice(&walk, entry->as.list.items, axis, taken));
            result->shape[result->rank++] = taken->lengths[axis++];
        } else {
            TQ_TRY(read_single(&walk, entry, axis++, taken));
        }
    }
    while (axis < taken->x.rank)
        result->shape[result->rank++] = taken->lengths[axis++];
    return TQ_OK;
}

static tq_status infer_getitem(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    outputs[0].dtype = inputs[0].dtype;
    if (inputs[0].rank < 0)
        return TQ_OK;
    selection taken;
    select_all(&taken, inputs[0]);
    return read_index(site->params[1], (index_walk){.types = inputs, .next_input = 1}, &taken,
                      outputs);
}

static tq_status run_getitem(tq_call *call) {
    selection taken;
    select_all(&taken, tq_type_of(call->inputs[0]));
    tq_type result;
    index_walk walk = {.tensors = call->inputs, .next_input = 1};
    TQ_TRY(read_index(call->site->params[1], walk, &taken, &result));
    return take(call->inputs[0], &taken, &result, &call->outputs[0]);
}

const tq_op tq_op_getitem = {
    .name = "getitem",
    .summary =
        "`x[...]`. The list `index` holds integers, `[start, stop, step]` for slices, `none` "
        "for new axes, and at most one `\"...\"`.",
    .params = {{"x", TQ_PARAM_TENSOR, false}, {"index", TQ_PARAM_INDEX, false}},
    .outputs = 1,
    .infer = infer_getitem,
    .run = run_getitem,
};

/* ---- slice and strided_slice ---- */

enum { AXES = 1, STARTS, ENDS, STRIDES };

/* `tensors` is NULL as the program is built. */
static tq_status read_ranges(const tq_site *site, tq_tensor *const *tensors, selection *taken) {
    int axes[TQ_MAX_RANK], count = (int)tq_ints_count(site->params[AXES]);
    TQ_TRY(tq_find_axes(site->params[AXES], taken->x.rank, &taken->x, &(unsigned){0}, axes));
    for (int i = 0; i < count; i++)
        taken->lengths[axes[i]] = -1;
    if (!tensors && site->input_count > 1)
        return TQ_OK;
    tq_type lists[STRIDES + 1];
    for (int param = STARTS; param <= STRIDES && site->params[param]; param++) {
        TQ_TRY(tq_shape_param_read(site, param, tensors, &lists[param]));
        if (lists[param].rank != count)
            return tq_fail(TQ_INVALID, "'axes' has %d entries, but '%s' has %d", count,
                           site->op->params[param].name, lists[param].rank);
    }
    for (int i = 0; i < count; i++)
        TQ_TRY(select_range(taken, axes[i], lists[STARTS].shape[i], lists[ENDS].shape[i],
                            site->params[STRIDES] ? lists[STRIDES].shape[i] : 1));
    return TQ_OK;
}

static tq_status infer_slice(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    selection taken;
    select_all(&taken, inputs[0]);
    if (inputs[0].rank >= 0)
        TQ_TRY(read_ranges(site, NULL, &taken));
    outputs[0] = type_selected(&taken);
    return TQ_OK;
}

static tq_status run_slice(tq_call *call) {
    selection taken;
    select_all(&taken, tq_type_of(call->inputs[0]));
    TQ_TRY(read_ranges(call->site, call->inputs, &taken));
    tq_type result = type_selected(&taken);
    return take(call->inputs[0], &taken, &result, &call->outputs[0]);
}

/* clang-format off */
#define RANGES {"axes", TQ_PARAM_INTS, false}, {"starts", TQ_PARAM_SHAPE, false}, \
               {"ends", TQ_PARAM_SHAPE, false}
/* clang-format on */

const tq_op tq_op_slice = {
    .name = "slice",
    .summary = "The slice `start:end` along each of `axes`.",
    .params = {{"input", TQ_PARAM_TENSOR, false}, RANGES},
    .outputs = 1,
    .infer = infer_slice,
    .run = run_slice,
};

const tq_op tq_op_strided_slice = {
    .name = "strided_slice",
    .summary = "The slice `start:end:stride` along each of `axes`.",
    .params = {{"x", TQ_PARAM_TENSOR, false}, RANGES, {"strides", TQ_PARAM_SHAPE, false}},
    .outputs = 1,
    .infer = infer_slice,
    .run = run_slice,
};

/* ---- split ---- */

static tq_status prepare_split(tq_site *site) {
    const tq_arg *sections = site->params[1];
    bool is_list = sections->kind == TQ_ARG_LIST;
    int64_t parts = is_list ? (int64_t)sections->as.list.count : sections->as.integer;
    if (parts != (int64_t)site->output_count)
        return tq_fail(TQ_INVALID, "gives %" PRId64 " values, not %zu", parts, site->output_count);
    for (size_t i = 0, open = 0; is_list && i < site->output_count; i++) {
        open += tq_ints_at(sections, i) == -1;
        if (tq_ints_at(sections, i) < -1 || open > 1)
            return tq_fail(TQ_INVALID, "the sections may have one -1, and nothing else below 0");
    }
    return TQ_OK;
}

/* Finds the axis, and `*rest`: the length of each part whose length is not written. */
static tq_status plan_split(const tq_site *site, const tq_type *x, int *axis, int64_t *rest) {
    const tq_arg *sections = site->params[1];
    TQ_TRY(tq_find_axis(tq_param_or(site, 2, 0), x->rank, x, axis));
    int64_t open = (int64_t)site->output_count, left = *rest = x->shape[*axis];
    if (left < 0)
        return TQ_OK;
    for (size_t i = 0; sections->kind == TQ_ARG_LIST && i < site->output_count && left >= 0; i++) {
        if (tq_ints_at(sections, i) >= 0)
            left -= tq_ints_at(sections, i), open--;
    }
    if (left < 0 || (open > 0 ? left % open : left) != 0)
        return tq_fail(TQ_INVALID, "axis %d of shape %s does not split into %zu %s", *axis,
                       TQ_SHAPE_OF(x), site->output_count,
                       sections->kind == TQ_ARG_LIST ? "parts of those lengths" : "equal parts");
    *rest = open > 0 ? left / open : 0;
    return TQ_OK;
}

static int64_t section_length(const tq_site *site, size_t part, int64_t rest) {
    const tq_arg *sections = site->params[1];
    bool is_written = sections->kind == TQ_ARG_LIST && tq_ints_at(sections, part) >= 0;
    return is_written ? tq_ints_at(sections, part) : rest;
}

static tq_status infer_split(const tq_site *site, const tq_type *x, tq_type *outputs) {
    int axis = 0;
    int64_t rest = -1;
    if (x->rank >= 0)
        TQ_TRY(plan_split(site, x, &axis, &rest));
    for (size_t part = 0; part < site->output_count; part++) {
        outputs[part] = *x;
        outputs[part].shape[axis] = section_length(site, part, rest);
    }
    return TQ_OK;
}

static tq_status run_split(tq_call *call) {
    selection taken;
    select_all(&taken, tq_type_of(call->inputs[0]));
    int axis;
    int64_t rest;
    TQ_TRY(plan_split(call->site, &taken.x, &axis, &rest));
    for (size_t part = 0; part < call->site->output_count; part++) {
        taken.lengths[axis] = section_length(call->site, part, rest);
        tq_type type = type_selected(&taken);
        TQ_TRY(take(call->inputs[0], &taken, &type, &call->outputs[part]));
        taken.starts[axis] += taken.lengths[axis];
    }
    return TQ_OK;
}

const tq_op tq_op_split = {
    .name = "split",
    .summary =
        "`x` cut along `axis`, 0 by default, into that many equal parts, or into parts of the "
        "listed lengths, one of which may be -1 for the rest.",
    .params = {{"x", TQ_PARAM_TENSOR, false},
               {"num_or_sections", TQ_PARAM_INTS, false},
               {"axis", TQ_PARAM_INT, true}},
    .outputs = TQ_ANY_OUTPUTS,
    .prepare = prepare_split,
    .infer = infer_split,
    .run = run_split,
};
