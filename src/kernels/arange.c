/* arange: evenly spaced numbers. Integers are counted exactly, and anything else in float64. */
#include "kernels/axes.h"
#include "kernels/number.h"
#include "kernels/shape_param.h"
#include "kernels/table.h"
#include "sched/parallel.h"

enum { START, END, STEP, DTYPE };
enum { TILE = TQ_TILE_BYTES / sizeof(int64_t) };

typedef struct range {
    const tq_loops *loops;
    tq_dtype working;
    tq_element start, step;
    int64_t count;
    tq_tensor *output;
} range;

static __int128 integer_of(const tq_arg *number) {
    return number->kind == TQ_ARG_UINT ? (__int128)number->as.natural : number->as.integer;
}

static tq_arg integer_arg(__int128 value) {
    return (tq_arg){.kind = value > INT64_MAX ? TQ_ARG_UINT : TQ_ARG_INT,
                    .as.natural = (uint64_t)value};
}

/* Sets `*last` too, unless there are no numbers. */
static tq_status count_range(const tq_arg *bounds, range *job, tq_arg *last) {
    double start = tq_number_real(&bounds[START]), step = tq_number_real(&bounds[STEP]);
    if (step == 0)
        return tq_fail(TQ_INVALID, "'step' cannot be 0");
    double count = ceil((tq_number_real(&bounds[END]) - start) / step);
    if (!(count < 0x1p62) || !isfinite(start) || !isfinite(step))
        return tq_fail(TQ_INVALID, "the range is not finite, or its length overflows");
    job->count = count > 0 ? (int64_t)count : 0;
    *last = (tq_arg)TQ_REAL(start + (count - 1) * step);
    if (job->working == TQ_INT64) {
        __int128 first = integer_of(&bounds[START]), stride = integer_of(&bounds[STEP]);
        __int128 exact =
            (integer_of(&bounds[END]) - first + stride - (stride > 0 ? 1 : -1)) / stride;
        job->count = (int64_t)TQ_MAX(exact, 0);
        *last = integer_arg(first + (job->count - 1) * stride);
    }
    return TQ_OK;
}

/* The result's dtype, and the working one. `types` are the inputs'. */
static tq_status find_dtypes(const tq_site *site, const tq_type *types, tq_dtype *result,
                             tq_dtype *working) {
    *working = TQ_INT64;
    for (int param = START; param <= STEP; param++) {
        const tq_arg *arg = site->params[param];
        if (!arg)
            continue;
        const tq_type *type = tq_is_input(arg) ? &types[site->first_input[param]] : NULL;
        tq_dtype dtype = type ? type->dtype : tq_number_dtype(arg);
        if ((type && !tq_may_be_single(type)) || dtype == TQ_COMPLEX64 || dtype == TQ_COMPLEX128)
            return tq_fail(TQ_TYPE, "'%s' must be one real number", site->op->params[param].name);
        if (dtype == TQ_ANY_DTYPE || tq_is_inexact(dtype))
            *working = TQ_MAX(*working, TQ_MAX(dtype, TQ_FLOAT64));
    }
    *result = (tq_dtype)tq_param_or(site, DTYPE, *working == TQ_FLOAT64 ? TQ_FLOAT32 : *working);
    return TQ_OK;
}

static tq_status plan_range(const tq_site *site, tq_tensor *const *inputs, tq_dtype dtype,
                            range *job) {
    TQ_TRY(tq_loops_current(&job->loops));
    tq_arg bounds[] = {TQ_INT(0), TQ_INT(0), TQ_INT(1)}, last;
    for (int param = START; param <= STEP; param++) {
        const tq_arg *arg = site->params[param];
        const tq_tensor *input = arg && tq_is_input(arg) ? inputs[site->first_input[param]] : NULL;
        if (arg)
            bounds[param == START && !site->params[END] ? END : param] =
                input ? tq_number_load(job->loops, input->dtype, input->data) : *arg;
    }
    TQ_TRY(count_range(bounds, job, &last));
    if (job->count > 0 && !tq_number_fits(&bounds[START], dtype))
        return tq_fail_to_fit(&bounds[START], dtype);
    if (job->count > 0 && !tq_number_fits(&last, dtype))
        return tq_fail_to_fit(&last, dtype);
    if (!tq_is_integer(dtype) && (bounds[START].kind == TQ_ARG_UINT || last.kind == TQ_ARG_UINT))
        job->working = TQ_FLOAT64;
    tq_number_store(job->loops, &bounds[START], job->working, &job->start);
    tq_number_store(job->loops, &bounds[STEP], job->working, &job->step);
    return TQ_OK;
}

static tq_status infer_arange(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    range job = {.count = -1};
    TQ_TRY(find_dtypes(site, inputs, &outputs[0].dtype, &job.working));
    if (site->input_count == 0)
        TQ_TRY(plan_range(site, NULL, outputs[0].dtype, &job));
    outputs[0].rank = 1;
    outputs[0].shape[0] = job.count;
    return TQ_OK;
}

static void write_range(void *context, size_t first, size_t end) {
    const range *job = context;
    const tq_loops *loops = job->loops;
    tq_dtype working = job->working, dtype = job->output->dtype;
    int64_t places[TILE], numbers[TILE];
    size_t most = TQ_MIN(TILE, end - first);
    for (size_t i = 0; i < most; i++)
        numbers[i] = (int64_t)(first + i);
    tq_cast(loops, TQ_INT64, numbers, working, places, most);
    tq_element stride;
    tq_number_store(loops, &(tq_arg)TQ_INT(TILE), working, &stride);
    for (size_t count; first < end; first += count) {
        count = TQ_MIN(most, end - first);
        tq_apply(loops, TQ_FORMULA_multiply, working, numbers, places, &job->step, count, 2);
        tq_apply(loops, TQ_FORMULA_add, working, numbers, numbers, &job->start, count, 2);
        tq_cast(loops, working, numbers, dtype,
                (char *)job->output->data + first * tq_dtypes[dtype].size, count);
        tq_apply(loops, TQ_FORMULA_add, working, places, places, &stride, count, 2);
    }
}

static tq_status run_arange(tq_call *call) {
    tq_type types[STEP + 1];
    for (size_t i = 0; i < call->site->input_count; i++)
        types[i] = tq_type_of(call->inputs[i]);
    range job;
    tq_dtype dtype = TQ_ANY_DTYPE;
    TQ_TRY(find_dtypes(call->site, types, &dtype, &job.working));
    TQ_TRY(plan_range(call->site, call->inputs, dtype, &job));
    TQ_TRY(tq_tensor_new(dtype, 1, &job.count, &call->outputs[0]));
    job.output = call->outputs[0];
    tq_parallel_for(job.output->count, job.output->count * sizeof(int64_t), write_range, &job);
    return TQ_OK;
}

const tq_op tq_op_arange = {
    .name = "arange",
    .summary =
        "`start`, `start + step` and so on, short of `end`; with no `end`, from 0 to `start`. "
        "By default int64, or float32 if one of the three is a float.",
    .params = {{"start", TQ_PARAM_TENSOR, true},
               {"end", TQ_PARAM_TENSOR, true},
               {"step", TQ_PARAM_TENSOR, true},
               {"dtype", TQ_PARAM_DTYPE, true}},
    .outputs = 1,
    .keeps_numbers = 1 << START | 1 << END | 1 << STEP,
    .infer = infer_arange,
    .run = run_arange,
};
