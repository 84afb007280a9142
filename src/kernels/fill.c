/*
 * The ops that make a tensor from a shape, a dtype and a value, or random numbers. What a row does
 * not take as a parameter comes from its first input, if it has one, or is the default.
 */
#include "kernels/cpu/draw.h"
#include "kernels/cpu/maths.h"
#include "kernels/number.h"
#include "kernels/output.h"
#include "kernels/random.h"
#include "kernels/shape_param.h"
#include "kernels/table.h"
#include "sched/parallel.h"

#include <stdlib.h>

enum { ABSENT = -1 };

typedef struct attributes {
    const tq_loops *loops;
    int shape_param; /* ABSENT: the first input's shape */
    tq_dtype dtype;  /* TQ_ANY_DTYPE: the first input's */
    int value_input; /* ABSENT: `number` */
    tq_arg number;
    bool is_stored; /* `element` has the value: its dtype is known, or it is 0 in any */
    tq_element element;
} attributes;

/* ---- Running ---- */

static tq_status check_value(const tq_type *type) {
    if (tq_may_be_single(type))
        return TQ_OK;
    return tq_fail(TQ_INVALID, "a tensor that gives the value has one element, not shape %s",
                   tq_shape_text(type->rank, type->shape, true).text);
}

static tq_status store(const tq_loops *loops, const tq_arg *number, tq_dtype dtype,
                       tq_element *element) {
    if (!tq_number_fits(number, dtype))
        return tq_fail_to_fit(number, dtype);
    tq_number_store(loops, number, dtype, element);
    return TQ_OK;
}

static tq_status read_value(const tq_call *call, tq_dtype dtype, tq_element *element) {
    const attributes *own = call->site->attributes;
    if (own->value_input == ABSENT)
        return store(own->loops, &own->number, dtype, element);
    const tq_tensor *value = call->inputs[own->value_input];
    tq_type type = tq_type_of(value);
    TQ_TRY(check_value(&type));
    tq_arg number = tq_number_load(own->loops, value->dtype, value->data);
    return store(own->loops, &number, dtype, element);
}

static tq_status make_output(tq_call *call, tq_dtype dtype) {
    const attributes *own = call->site->attributes;
    if (own->shape_param == ABSENT)
        return tq_output_over_input(call, dtype, call->inputs[0]->rank, call->inputs[0]->shape);
    tq_type type;
    TQ_TRY(tq_shape_param_read(call->site, own->shape_param, call->inputs, &type));
    return tq_output_over_input(call, dtype, type.rank, type.shape);
}

typedef struct filling {
    const tq_loops *loops;
    tq_tensor *output;
    const tq_element *element;
} filling;

/* Shares meet between cache lines, which keeps the stores aligned. */
static void fill_share(void *context, size_t first, size_t end) {
    const filling *job = context;
    tq_dtype dtype = job->output->dtype;
    first -= first % TQ_CACHE_LINE;
    end -= end < job->output->count ? end % TQ_CACHE_LINE : 0;
    job->loops->fills[dtype]((char *)job->output->data + first * tq_dtypes[dtype].size,
                             job->element, end - first);
}

static tq_status run_fill(tq_call *call) {
    const attributes *own = call->site->attributes;
    tq_dtype dtype = own->dtype == TQ_ANY_DTYPE ? call->inputs[0]->dtype : own->dtype;
    tq_element element = own->element;
    if (!own->is_stored)
        TQ_TRY(read_value(call, dtype, &element));
    TQ_TRY(make_output(call, dtype));
    tq_tensor *output = call->outputs[0];
    tq_parallel_for(output->count, tq_bytes_of(output), fill_share,
                    &(filling){own->loops, output, &element});
    return TQ_OK;
}

static tq_status run_rand(tq_call *call) {
    const attributes *own = call->site->attributes;
    TQ_TRY(make_output(call, own->dtype));
    /* Scrambled, since the sequences of two keys a fixed distance apart could overlap. */
    uint64_t key = tq_random_bits(call->random_key, 0);
    tq_draw(own->loops, (tq_distribution)call->site->op->variant, key, call->outputs[0]);
    return TQ_OK;
}

/* ---- Building ---- */

static tq_status infer_fill(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    const attributes *own = site->attributes;
    if (own->shape_param == ABSENT)
        outputs[0] = inputs[0];
    else
        TQ_TRY(tq_shape_param_infer(site, own->shape_param, inputs, &outputs[0]));
    tq_dtype dtype = outputs[0].dtype = own->dtype == TQ_ANY_DTYPE ? inputs[0].dtype : own->dtype;
    if (own->value_input != ABSENT)
        return check_value(&inputs[own->value_input]);
    if (dtype != TQ_ANY_DTYPE && !tq_number_fits(&own->number, dtype))
        return tq_fail_to_fit(&own->number, dtype);
    return TQ_OK;
}

/* Checks the integers of a shape, with 1 in the place of each tensor. */
static tq_status check_written_shape(const tq_arg *shape, tq_dtype dtype) {
    if (tq_is_input(shape))
        return TQ_OK;
    int64_t dimensions[TQ_MAX_RANK];
    for (size_t axis = 0; axis < shape->as.list.count; axis++) {
        const tq_arg *dimension = &shape->as.list.items[axis];
        dimensions[axis] = tq_is_input(dimension) ? 1 : dimension->as.integer;
    }
    size_t count;
    return tq_shape_count(dtype == TQ_ANY_DTYPE ? TQ_UINT8 : dtype, (int)shape->as.list.count,
                          dimensions, &count);
}

/* Finds each parameter by its kind. The value is the tensor parameter that may be a number. */
static const char *read_params(const tq_site *site, attributes *own) {
    const char *text = "";
    for (int position = 0; position < TQ_MAX_PARAMS; position++) {
        const tq_arg *arg = site->params[position];
        tq_param_kind kind = site->op->params[position].kind;
        if (!arg)
            continue;
        if (kind == TQ_PARAM_SHAPE)
            own->shape_param = position;
        else if (kind == TQ_PARAM_DTYPE)
            own->dtype = (tq_dtype)arg->as.integer;
        else if (kind == TQ_PARAM_TEXT)
            text = arg->as.text;
        else if (tq_is_number(arg))
            own->number = *arg;
        else if (site->op->keeps_numbers >> position & 1)
            own->value_input = site->first_input[position];
    }
    return text;
}

static tq_status prepare_fill(tq_site *site) {
    attributes *own = site->attributes = malloc(sizeof *own);
    if (!own)
        return tq_no_memory();
    *own = (attributes){
        .shape_param = ABSENT,
        .dtype = site->op->params[0].kind == TQ_PARAM_SHAPE ? TQ_FLOAT32 : TQ_ANY_DTYPE,
        .value_input = ABSENT,
        .number = TQ_INT(site->op->variant),
    };
    TQ_TRY(tq_loops_current(&own->loops));
    const char *text = read_params(site, own);
    if (own->shape_param != ABSENT)
        TQ_TRY(check_written_shape(site->params[own->shape_param], own->dtype));
    if (own->value_input != ABSENT)
        return TQ_OK;
    if (*text)
        TQ_TRY(tq_number_parse(text, own->dtype, &own->number));
    if (own->dtype != TQ_ANY_DTYPE) {
        own->is_stored = true;
        return store(own->loops, &own->number, own->dtype, &own->element);
    }
    own->is_stored = own->number.kind == TQ_ARG_INT && own->number.as.integer == 0;
    return TQ_OK;
}

static tq_status prepare_rand(tq_site *site) {
    TQ_TRY(prepare_fill(site));
    const attributes *own = site->attributes;
    if (!own->loops->uniforms[own->dtype])
        return tq_fail(TQ_TYPE, "makes only floats, not %s", tq_dtype_name(own->dtype));
    return site->op->variant == TQ_NORMAL ? tq_maths_load() : TQ_OK;
}

/* clang-format off */
#define LIKE {"x", TQ_PARAM_TENSOR, false}
#define SHAPE {"shape", TQ_PARAM_SHAPE, false}
#define DTYPE {"dtype", TQ_PARAM_DTYPE, true}
#define FILL_VALUE {"fill_value", TQ_PARAM_TENSOR, false}
/* clang-format on */
/* A row's variant is its value when none is given. */
#define FILLS .outputs = 1, .prepare = prepare_fill, .infer = infer_fill, .run = run_fill

const tq_op tq_op_fill_constant = {
    .name = "fill_constant",
    .summary = "A tensor of one value: `value` if that is a tensor, else the number written in "
               "`str_value`, else `value`, else 0.",
    .params = {SHAPE,
               {"dtype", TQ_PARAM_DTYPE, false},
               {"value", TQ_PARAM_TENSOR, true},
               {"str_value", TQ_PARAM_TEXT, true}},
    .keeps_numbers = 1 << 2,
    FILLS,
};

const tq_op tq_op_full = {
    .name = "full",
    .summary = "A tensor of `fill_value`, float32 by default.",
    .params = {SHAPE, FILL_VALUE, DTYPE},
    .keeps_numbers = 1 << 1,
    FILLS,
};

const tq_op tq_op_full_ = {
    .name = "full_",
    .summary = "Fills `x` with `value`, and gives it another shape or dtype if one is named.",
    .params = {LIKE, {"value", TQ_PARAM_TENSOR, false}, {"shape", TQ_PARAM_SHAPE, true}, DTYPE},
    .in_place = true,
    .keeps_numbers = 1 << 1,
    FILLS,
};

const tq_op tq_op_full_like = {
    .name = "full_like",
    .summary = "A tensor of `fill_value`, with the shape of `x` and by default its dtype.",
    .params = {LIKE, FILL_VALUE, DTYPE},
    .keeps_numbers = 1 << 1,
    FILLS,
};

const tq_op tq_op_zeros = {
    .name = "zeros",
    .summary = "`full` with 0.",
    .params = {SHAPE, DTYPE},
    FILLS,
};

const tq_op tq_op_zeros_like = {
    .name = "zeros_like",
    .summary = "`full_like` with 0.",
    .params = {LIKE, DTYPE},
    FILLS,
};

const tq_op tq_op_ones = {
    .name = "ones",
    .summary = "`full` with 1.",
    .params = {SHAPE, DTYPE},
    .variant = 1,
    FILLS,
};

const tq_op tq_op_ones_like = {
    .name = "ones_like",
    .summary = "`full_like` with 1.",
    .params = {LIKE, DTYPE},
    .variant = 1,
    FILLS,
};

#define DRAWS                                                                        \
    .params = {SHAPE, DTYPE}, .outputs = 1, .random = true, .prepare = prepare_rand, \
    .infer = infer_fill, .run = run_rand

const tq_op tq_op_rand = {
    .name = "rand",
    .summary = "Uniform random floats from 0 up to but not including 1, float32 by default.",
    .variant = TQ_UNIFORM,
    DRAWS,
};

const tq_op tq_op_randn = {
    .name = "randn",
    .summary = "Normal random floats with mean 0 and variance 1, float32 by default.",
    .variant = TQ_NORMAL,
    DRAWS,
};
