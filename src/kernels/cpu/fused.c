/*
 * A fusion's routines are a list that only grows, at its head, with a release that pairs with the
 * acquire of each search. Two threads may make the same routine, and then both are kept.
 */
#include "kernels/cpu/fused.h"

#include "kernels/cpu/routine.h"

#include <stdlib.h>

enum {
    MOST_ROUTINES = 32, /* of one fusion, to bound memory and searches; other forms are declined */
    /* A value of up to this size stays in the cache, and is quicker to reduce when it is stored. */
    STORED_BYTES = 16 << 10,
};

/* One run of a fusion. */
typedef struct work {
    const tq_fusion *fusion;
    const tq_routine *routine;
    tq_tensor **inputs;
    int64_t shape[TQ_MAX_RANK]; /* the broadcast of all inputs, with 1 for each missing axis */
    tq_tensor *values[TQ_FUSED_VALUES];
} work;

void tq_routines_free(tq_routines *routines) {
    for (tq_routine *routine = routines->first, *next; routine; routine = next) {
        next = routine->next;
        free(routine);
    }
}

/* Whether it has few members, each a single loop, and its first input is as large as any. */
static bool is_short(const tq_fusion *fusion, const tq_routine *routine) {
    const tq_pass *pass = &routine->passes[0].pass;
    return routine->pass_count == 1 && fusion->member_count <= 3 && pass->is_flat &&
           pass->step_count == fusion->member_count - tq_fusion_reduces(fusion) &&
           routine->forms[0].varying == pass->varying;
}

__attribute__((noinline)) static const tq_routine *
add_routine(const tq_fusion *fusion, tq_routines *routines, const tq_form *forms) {
    tq_routine *routine = tq_routine_new(fusion, forms);
    while (routine && !atomic_compare_exchange_weak(&routines->first, &routine->next, routine))
        continue;
    if (routine)
        atomic_store_explicit(&routines->is_short, is_short(fusion, routine), memory_order_relaxed);
    return routine;
}

static const tq_routine *find_routine(const tq_fusion *fusion, tq_routines *routines,
                                      const tq_form *forms) {
    size_t known = 0;
    for (const tq_routine *routine = routines->first; routine; routine = routine->next, known++) {
        size_t alike = 0;
        while (alike < fusion->input_count &&
               memcmp(&routine->forms[alike], &forms[alike], sizeof *forms) == 0)
            alike++;
        if (alike == fusion->input_count)
            return routine;
    }
    return known < MOST_ROUTINES ? add_routine(fusion, routines, forms) : NULL;
}

/* False if there is no common shape, or it is empty. */
static bool examine_inputs(work *job, tq_form *forms) {
    for (int axis = 0; axis < TQ_MAX_RANK; axis++)
        job->shape[axis] = 1;
    for (size_t i = 0; i < job->fusion->input_count; i++) {
        tq_tensor *input = job->values[i] = job->inputs[i];
        if (TQ_UNLIKELY(!input || input->kind == TQ_KIND_RECORD || input->count == 0))
            return false;
        forms[i] = tq_form_of(input);
        int64_t *common = job->shape + TQ_MAX_RANK - input->rank;
        for (int axis = 0; axis < input->rank; axis++) {
            if (common[axis] == 1)
                common[axis] = input->shape[axis];
            else if (common[axis] != input->shape[axis] && input->shape[axis] != 1)
                return false;
        }
    }
    return true;
}

static void find_shape(const work *job, tq_form form, int64_t *shape) {
    for (int back = 0; back < form.rank; back++)
        shape[form.rank - 1 - back] =
            form.varying >> back & 1 ? job->shape[TQ_MAX_RANK - 1 - back] : 1;
}

/* `*taken` gets a bit for each input that is to be written over. */
static tq_status find_room(work *job, const tq_store *store, uint32_t *taken) {
    for (uint32_t donors = store->donors & ~*taken; donors; donors &= donors - 1) {
        tq_tensor *input = job->inputs[__builtin_ctz(donors)];
        if (tq_is_writable(input)) {
            *taken |= donors & -donors;
            job->values[store->value] = input;
            return TQ_OK;
        }
    }
    tq_form form = job->routine->forms[store->value];
    int64_t shape[TQ_MAX_RANK];
    find_shape(job, form, shape);
    return tq_tensor_new(form.dtype, form.rank, shape, &job->values[store->value]);
}

__attribute__((cold)) static void give_up_room(work *job, const tq_store *end) {
    for (const tq_store *store = job->routine->stores; store < end; store++) {
        size_t input = 0;
        while (input < job->fusion->input_count && job->inputs[input] != job->values[store->value])
            input++;
        if (input == job->fusion->input_count)
            tq_drop(job->values[store->value]);
    }
}

/* Finds a tensor for each store before `end`, or else changes nothing. */
static bool make_stores(work *job, const tq_store *end) {
    uint32_t taken = 0;
    for (const tq_store *store = job->routine->stores; store < end; store++) {
        if (TQ_UNLIKELY(find_room(job, store, &taken) != TQ_OK)) {
            give_up_room(job, store);
            return false;
        }
    }
    for (; taken; taken &= taken - 1)
        job->inputs[__builtin_ctz(taken)] = NULL;
    return true;
}

/* A streamed pass leaves out its last binding, which is its store. */
static void start_sweep(const work *job, const tq_bound_pass *bound, bool streams,
                        tq_sweep *sweep) {
    tq_sweep_start(sweep, &bound->pass, job->shape + TQ_MAX_RANK);
    for (int i = 0; i < bound->binding_count - streams; i++)
        sweep->memory[bound->bindings[i].term] = job->values[bound->bindings[i].value]->data;
}

/* ---- The reduction ---- */

/* A tensor with a shape and no elements. */
typedef union outline {
    tq_tensor tensor;
    char room[sizeof(tq_tensor) + TQ_MAX_RANK * sizeof(int64_t)];
} outline;

static bool should_stream(const work *job, outline *reduced) {
    tq_form form = job->routine->forms[job->routine->reduced];
    tq_tensor *tensor = &reduced->tensor;
    *tensor = (tq_tensor){.count = 1, .references = 1, .dtype = form.dtype, .rank = form.rank};
    find_shape(job, form, tensor->shape);
    size_t bytes = tq_dtypes[form.dtype].size;
    for (int axis = 0; axis < form.rank; axis++)
        if (__builtin_mul_overflow(bytes, tensor->shape[axis], &bytes))
            return false;
    tensor->count = bytes >> __builtin_ctz(tq_dtypes[form.dtype].size);
    return bytes > STORED_BYTES && bytes <= PTRDIFF_MAX;
}

static tq_status reduce(work *job, tq_tensor *input, const tq_sweep *source) {
    const tq_site *site = job->fusion->members[job->fusion->member_count - 1].site;
    tq_tensor **result = &job->values[TQ_FUSED_INPUTS + job->fusion->member_count - 1];
    *result = NULL;
    tq_status status = site->op->run(
        &(tq_call){.site = site, .inputs = &input, .outputs = result, .source = source});
    if (TQ_UNLIKELY(status != TQ_OK)) {
        tq_tensor_release(*result);
        *result = NULL;
    }
    return status;
}

/* ---- Running ---- */

static void hand_out(work *job, const tq_store *stores_end, tq_tensor **outputs) {
    const tq_routine *routine = job->routine;
    uint64_t unowned = ((uint64_t)1 << TQ_FUSED_INPUTS) - 1;
    for (size_t i = 0; i < job->fusion->output_count; i++) {
        tq_value value = routine->origins[job->fusion->outputs[i]];
        outputs[i] = unowned >> value & 1 ? tq_keep(job->values[value]) : job->values[value];
        unowned |= (uint64_t)1 << value;
    }
    for (const tq_store *store = routine->stores; store < stores_end; store++)
        if (!(unowned >> store->value & 1))
            tq_drop(job->values[store->value]);
}

tq_status tq_fused_run(const tq_fusion *fusion, tq_routines *routines, tq_tensor **inputs,
                       tq_tensor **outputs) {
    work job;
    job.fusion = fusion;
    job.inputs = inputs;
    tq_form forms[TQ_FUSED_INPUTS];
    if (!examine_inputs(&job, forms))
        return TQ_DECLINED;
    const tq_routine *routine = job.routine = find_routine(fusion, routines, forms);
    if (TQ_UNLIKELY(!routine || routine->is_declined))
        return TQ_DECLINED;
    outline reduced;
    bool streams = routine->may_stream && should_stream(&job, &reduced);
    const tq_store *stores_end = routine->stores + routine->store_count - streams;
    if (!make_stores(&job, stores_end))
        return TQ_DECLINED;
    for (const tq_store *store = routine->stores; store < stores_end; store++)
        job.values[store->value]->dtype = routine->forms[store->value].dtype;

    tq_sweep sweep;
    for (int number = 0; number < routine->pass_count - streams; number++) {
        start_sweep(&job, &routine->passes[number], false, &sweep);
        tq_sweep_run(&sweep);
    }
    tq_status status = TQ_OK;
    if (streams) {
        start_sweep(&job, &routine->passes[routine->pass_count - 1], true, &sweep);
        status = reduce(&job, &reduced.tensor, &sweep);
    } else if (tq_fusion_reduces(fusion)) {
        status = reduce(&job, job.values[routine->reduced], NULL);
    }
    hand_out(&job, stores_end, outputs);
    return status;
}
