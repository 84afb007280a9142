/* gather: slices along one axis, chosen by a tensor of indices. */
#include "kernels/axes.h"
#include "kernels/cpu/fold.h"
#include "kernels/output.h"
#include "kernels/table.h"
#include "sched/parallel.h"

#include <string.h>

static tq_status gathered_type(const tq_site *site, const tq_type *x, const tq_type *index,
                               int *axis, tq_type *result) {
    if (index->dtype != TQ_ANY_DTYPE && !tq_is_integer(index->dtype))
        return tq_fail(TQ_TYPE, "'index' must hold integers, not %s", tq_dtype_name(index->dtype));
    result->dtype = x->dtype;
    if (x->rank < 0 || index->rank < 0 || (index->rank == 2 && index->shape[1] < 0))
        return TQ_OK;
    int index_rank = index->rank == 2 && index->shape[1] == 1 ? 1 : index->rank;
    TQ_TRY(tq_find_axis(tq_param_or(site, 2, 0), x->rank, x, axis));
    TQ_TRY(tq_check_rank((size_t)(x->rank - 1 + index_rank)));
    result->rank = 0;
    for (int own = 0; own < x->rank; own++) {
        if (own != *axis)
            result->shape[result->rank++] = x->shape[own];
        for (int other = 0; own == *axis && other < index_rank; other++)
            result->shape[result->rank++] = index->shape[other];
    }
    return TQ_OK;
}

static tq_status infer_gather(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    return gathered_type(site, &inputs[0], &inputs[1], &(int){0}, &outputs[0]);
}

/* Sets `*counts_back` if one of them is negative. */
static tq_status check_indices(const tq_tensor *index, int axis, const tq_type *x,
                               bool *counts_back) {
    tq_folding job = {
        .from = index->dtype, .input = index->data, .outer = 1, .length = index->count, .inner = 1};
    job.dtype = index->dtype == TQ_UINT64 ? TQ_UINT64 : TQ_INT64;
    TQ_TRY(tq_loops_current(&job.loops));
    for (int end = 0; end < 2 && index->count > 0; end++) {
        int64_t extreme;
        job.formula = end ? TQ_FORMULA_minimum : TQ_FORMULA_maximum;
        tq_fold_axis(&job, &extreme);
        if (job.dtype == TQ_UINT64 && extreme < 0)
            extreme = INT64_MAX;
        if (extreme < -x->shape[axis] || extreme >= x->shape[axis])
            return tq_fail_index(extreme, axis, x);
        *counts_back = extreme < 0;
    }
    return TQ_OK;
}

/* The indices as int64, from the start of an axis of `length`. Leaves `*indices` to release. */
static tq_status count_forward(tq_tensor *index, bool counts_back, int64_t length,
                               tq_tensor **indices) {
    TQ_TRY(tq_tensor_as(index, TQ_INT64, indices));
    if (!counts_back)
        return TQ_OK;
    TQ_TRY(tq_tensor_unshare(indices));
    int64_t *each = (*indices)->data;
    for (size_t i = 0; i < index->count; i++)
        each[i] += each[i] < 0 ? length : 0;
    return TQ_OK;
}

/* The input is blocks of `length` slices of `bytes`, and the output blocks of `count`. */
typedef struct gathering {
    char *to;
    const char *from;
    const int64_t *indices;
    size_t count, length, bytes;
} gathering;

/* Inlined for the common sizes, so that its memcpy is one move. */
__attribute__((always_inline)) static inline void copy_slices(gathering job, size_t first,
                                                              size_t end, size_t bytes) {
    const char *block = job.from + first / job.count * job.length * bytes;
    char *to = job.to + first * bytes;
    for (size_t i = first % job.count; first < end; i = 0, block += job.length * bytes) {
        size_t stop = TQ_MIN(job.count, i + end - first);
        for (first += stop - i; i < stop; i++, to += bytes)
            memcpy(to, block + (size_t)job.indices[i] * bytes, bytes);
    }
}

static void gather_slices(void *context, size_t first, size_t end) {
    const gathering *job = context;
    if (job->bytes == 1)
        copy_slices(*job, first, end, 1);
    else if (job->bytes == 2)
        copy_slices(*job, first, end, 2);
    else if (job->bytes == 4)
        copy_slices(*job, first, end, 4);
    else if (job->bytes == 8)
        copy_slices(*job, first, end, 8);
    else
        copy_slices(*job, first, end, job->bytes);
}

static tq_status run_gather(tq_call *call) {
    tq_type x = tq_type_of(call->inputs[0]), index = tq_type_of(call->inputs[1]), result;
    int axis = 0;
    TQ_TRY(gathered_type(call->site, &x, &index, &axis, &result));
    bool counts_back = false;
    TQ_TRY(check_indices(call->inputs[1], axis, &x, &counts_back));
    TQ_TRY(tq_tensor_new(x.dtype, result.rank, result.shape, &call->outputs[0]));
    if (call->outputs[0]->count == 0)
        return TQ_OK;
    tq_tensor *indices = NULL;
    tq_status status = count_forward(call->inputs[1], counts_back, x.shape[axis], &indices);
    if (status != TQ_OK) {
        tq_tensor_release(indices);
        return status;
    }
    gathering job = {.to = call->outputs[0]->data,
                     .from = call->inputs[0]->data,
                     .indices = indices->data,
                     .count = indices->count,
                     .length = (size_t)x.shape[axis],
                     .bytes = tq_extent(x.shape, axis + 1, x.rank) * tq_dtypes[x.dtype].size};
    size_t slices = tq_extent(x.shape, 0, axis) * job.count;
    tq_parallel_for(slices, slices * (2 * job.bytes + sizeof *job.indices), gather_slices, &job);
    tq_drop(indices);
    return TQ_OK;
}

const tq_op tq_op_gather = {
    .name = "gather",
    .summary =
        "The slices of `x` at each `index` along `axis`, 0 by default, whose place the shape "
        "of `index` takes. A negative index counts from the end.",
    .params = {{"x", TQ_PARAM_TENSOR, false},
               {"index", TQ_PARAM_TENSOR, false},
               {"axis", TQ_PARAM_INT, true}},
    .outputs = 1,
    .infer = infer_gather,
    .run = run_gather,
};
