#include "kernels/cpu/draw.h"

#include "kernels/number.h"
#include "kernels/random.h"
#include "sched/parallel.h"

#include <stdalign.h>

enum { COST = 8 }; /* of a random byte, in bytes copied */

typedef struct drawing {
    const tq_loops *loops;
    uint64_t key;
    tq_tensor *tensor;
} drawing;

static void *element_at(const drawing *job, size_t index) {
    return (char *)job->tensor->data + index * tq_dtypes[job->tensor->dtype].size;
}

static void draw_uniform(void *context, size_t first, size_t end) {
    const drawing *job = context;
    job->loops->uniforms[job->tensor->dtype](element_at(job, first), job->key, first, end - first);
}

/* Box and Muller's sqrt(-2 log(1 - u)) cos(2 pi v), of two uniform numbers at the same position. */
static void draw_normal(void *context, size_t first, size_t end) {
    const drawing *job = context;
    const tq_loops *loops = job->loops;
    tq_dtype dtype = tq_working_dtype(job->tensor->dtype);
    tq_element one, minus_two, turn;
    tq_cast(loops, TQ_FLOAT64, &(double){1}, dtype, &one, 1);
    tq_cast(loops, TQ_FLOAT64, &(double){-2}, dtype, &minus_two, 1);
    tq_cast(loops, TQ_FLOAT64, &(double){2 * M_PI}, dtype, &turn, 1);
    alignas(TQ_CACHE_LINE) char radius[TQ_TILE_BYTES], angle[TQ_TILE_BYTES];
    for (size_t count; first < end; first += count) {
        count = TQ_MIN(end - first, TQ_TILE_BYTES / tq_dtypes[dtype].size);
        loops->uniforms[dtype](radius, job->key, first, count);
        tq_apply(loops, TQ_FORMULA_subtract, dtype, radius, &one, radius, count, 1);
        tq_apply(loops, TQ_FORMULA_log, dtype, radius, radius, NULL, count, 0);
        tq_apply(loops, TQ_FORMULA_multiply, dtype, radius, radius, &minus_two, count, 2);
        tq_apply(loops, TQ_FORMULA_sqrt, dtype, radius, radius, NULL, count, 0);
        loops->uniforms[dtype](angle, tq_random_bits(job->key, UINT64_MAX), first, count);
        tq_apply(loops, TQ_FORMULA_multiply, dtype, angle, angle, &turn, count, 2);
        tq_apply(loops, TQ_FORMULA_cos, dtype, angle, angle, NULL, count, 0);
        tq_apply(loops, TQ_FORMULA_multiply, dtype, radius, radius, angle, count, 0);
        tq_cast(loops, dtype, radius, job->tensor->dtype, element_at(job, first), count);
    }
}

void tq_draw(const tq_loops *loops, tq_distribution distribution, uint64_t key, tq_tensor *tensor) {
    tq_parallel_for(tensor->count, COST * tq_bytes_of(tensor),
                    distribution == TQ_NORMAL ? draw_normal : draw_uniform,
                    &(drawing){loops, key, tensor});
}
