/*
 * Neighbouring axes along which the same leaves vary are merged first, and the last one left is a
 * row. Long rows are cut into tiles, within which each leaf is dense or one element, and so is read
 * in place. Short rows go several to a tile, and a leaf that is neither is gathered.
 */
#include "kernels/cpu/pass.h"

#include "sched/parallel.h"

#include <stdalign.h>
#include <string.h>

enum {
    LONG_ROW_BYTES = 1024, /* from here on, a turn per row costs less than gathering */
    COPIED_ROW_BYTES = 64, /* from here on, a call per row costs less than moving each element */
    ROUND_ROWS = 64,       /* a multiple of this many rows leaves no loop a tail */
};

/* Axes go from the innermost outwards. */
typedef struct layout {
    int rank;
    size_t count, lengths[TQ_MAX_RANK];
    unsigned varying[TQ_MAX_RANK]; /* a bit for each leaf that varies along the axis */
    unsigned gathered;             /* likewise */
    size_t tile;                   /* in elements */
} layout;

typedef struct tile_buffer {
    alignas(TQ_CACHE_LINE) char bytes[TQ_TILE_BYTES];
} tile_buffer;

static size_t size_of(const tq_pass_term *term) {
    return tq_dtypes[term->dtype].size;
}

static void merge_axes(const tq_pass *pass, int rank, const int64_t *shape, layout *plan) {
    plan->rank = 0;
    plan->count = plan->lengths[0] = 1;
    plan->varying[0] = 0;
    for (int back = 1; back <= rank; back++) {
        size_t length = (size_t)shape[rank - back];
        if (length == 1)
            continue;
        unsigned varying = 0;
        for (tq_term t = 0; t < pass->count; t++) {
            const tq_pass_term *term = &pass->terms[t];
            varying |= (unsigned)(back <= term->rank && term->shape[term->rank - back] != 1) << t;
        }
        plan->count *= length;
        if (plan->rank > 0 && plan->varying[plan->rank - 1] == varying) {
            plan->lengths[plan->rank - 1] *= length;
        } else {
            plan->lengths[plan->rank] = length;
            plan->varying[plan->rank++] = varying;
        }
    }
}

static void choose_tiles(const tq_pass *pass, layout *plan) {
    size_t widest = 1;
    for (tq_term t = 0; t < pass->count; t++)
        widest = TQ_MAX(widest, size_of(&pass->terms[t]));
    plan->tile = (size_t)TQ_TILE_BYTES >> __builtin_ctzl(widest);
    plan->gathered = 0;
    if (plan->rank < 2 || plan->lengths[0] * widest >= LONG_ROW_BYTES)
        return;
    for (int axis = 1; axis < plan->rank; axis++)
        plan->gathered |= plan->varying[axis] ^ plan->varying[0];
    size_t rows = plan->tile / plan->lengths[0];
    plan->tile = (rows < ROUND_ROWS ? rows : rows - rows % ROUND_ROWS) * plan->lengths[0];
}

/* Which of a leaf's elements stands at `position` of the output. */
static size_t locate(const layout *plan, tq_term leaf, size_t position) {
    size_t index = 0, stride = 1;
    int axis = 0;
    for (; axis < plan->rank - 1; position /= plan->lengths[axis++]) {
        if (plan->varying[axis] >> leaf & 1) {
            index += position % plan->lengths[axis] * stride;
            stride *= plan->lengths[axis];
        }
    }
    return index + (plan->varying[axis] >> leaf & 1) * position * stride;
}

/* Rows of a leaf that follow one another along the second axis. Steps are in bytes. */
typedef struct row_run {
    const char *from;
    size_t rows, length, row_step, element_step;
} row_run;

/* Inlined for each size, so that its memcpy is one move. */
__attribute__((always_inline)) static inline void move_elements(char *to, row_run run,
                                                                size_t size) {
    for (size_t column = 0; column < run.length; column++) {
        const char *from = run.from + column * run.element_step;
        for (size_t row = 0; row < run.rows; row++)
            memcpy(to + (row * run.length + column) * size, from + row * run.row_step, size);
    }
}

static void copy_rows(const tq_loops *loops, tq_dtype dtype, char *to, row_run run) {
    size_t size = tq_dtypes[dtype].size, row_bytes = run.length * size;
    if (row_bytes >= COPIED_ROW_BYTES || size > 8) {
        for (size_t row = 0; row < run.rows; row++, to += row_bytes, run.from += run.row_step) {
            if (run.element_step)
                memcpy(to, run.from, row_bytes);
            else
                loops->fills[dtype](to, run.from, run.length);
        }
    } else if (size == 1) {
        move_elements(to, run, 1);
    } else if (size == 2) {
        move_elements(to, run, 2);
    } else if (size == 4) {
        move_elements(to, run, 4);
    } else {
        move_elements(to, run, 8);
    }
}

static void gather(const tq_pass *pass, const layout *plan, tq_term leaf, size_t position,
                   size_t count, char *to) {
    const tq_pass_term *term = &pass->terms[leaf];
    size_t size = size_of(term);
    row_run run = {.length = plan->lengths[0],
                   .element_step = (plan->varying[0] >> leaf & 1) * size};
    if (plan->varying[1] >> leaf & 1)
        run.row_step = run.element_step ? run.length * size : size;
    for (size_t row = position / run.length, end = row + count / run.length; row < end;) {
        run.from = term->data + locate(plan, leaf, row * run.length) * size;
        run.rows = TQ_MIN(end - row, plan->lengths[1] - row % plan->lengths[1]);
        copy_rows(pass->loops, term->dtype, to, run);
        to += run.rows * run.length * size;
        row += run.rows;
    }
}

/* Where a tile starts, at or before `position`. */
static size_t tile_start(const layout *plan, size_t position) {
    bool spans_rows = plan->gathered || plan->rank < 2;
    return position - (spans_rows ? position : position % plan->lengths[0]) % plan->tile;
}

/* A run's place in its pass. */
typedef struct sweep {
    size_t position, count; /* of the tile at hand */
    const void *data[TQ_PASS_TERMS];
    unsigned repeated; /* a bit for each term that is one element in this tile */
    unsigned kept;     /* a bit for each leaf whose gathered tile serves for all the rest */
    tile_buffer buffers[TQ_PASS_TERMS];
} sweep;

static void read_leaf(const tq_pass *pass, const layout *plan, tq_term leaf, sweep *at) {
    const tq_pass_term *term = &pass->terms[leaf];
    unsigned bit = 1u << leaf;
    if (!(plan->gathered & bit)) {
        at->data[leaf] = term->data + locate(plan, leaf, at->position) * size_of(term);
        at->repeated |= bit & ~plan->varying[0];
    } else if (!(at->kept & bit)) {
        gather(pass, plan, leaf, at->position, at->count, at->buffers[leaf].bytes);
        at->data[leaf] = at->buffers[leaf].bytes;
        if (plan->rank == 2)
            at->kept |= bit & plan->varying[0];
    }
}

static void compute(const tq_pass_term *term, tq_term number, void *output, sweep *at) {
    const void *inputs[TQ_MAX_ARITY];
    unsigned repeats = 0;
    for (int i = 0; i < term->arity; i++) {
        inputs[i] = at->data[term->operands[i]];
        repeats |= (at->repeated >> term->operands[i] & 1) << i;
    }
    bool is_repeated = repeats == (1u << term->arity) - 1;
    term->loop(output, inputs, is_repeated ? 1 : at->count, repeats);
    at->data[number] = output;
    at->repeated |= (unsigned)is_repeated << number;
}

typedef struct pass_job {
    const tq_pass *pass;
    layout plan;
    char *output;
} pass_job;

static void run_share(void *context, size_t first, size_t end) {
    const pass_job *job = context;
    const tq_pass *pass = job->pass;
    const layout *plan = &job->plan;
    tq_term last = pass->count - 1;
    sweep at;
    at.kept = 0;
    at.position = first ? tile_start(plan, first) : 0;
    for (end = end < plan->count ? tile_start(plan, end) : end; at.position < end;) {
        at.count = TQ_MIN(plan->tile, end - at.position);
        if (!plan->gathered && plan->rank > 1)
            at.count = TQ_MIN(at.count, plan->lengths[0] - at.position % plan->lengths[0]);
        at.repeated = 0;
        for (tq_term t = 0; t < last; t++) {
            if (pass->terms[t].loop)
                compute(&pass->terms[t], t, at.buffers[t].bytes, &at);
            else
                read_leaf(pass, plan, t, &at);
        }
        const tq_pass_term *result = &pass->terms[last];
        compute(result, last, job->output + at.position * size_of(result), &at);
        at.position += at.count;
    }
}

void tq_pass_run(const tq_pass *pass, int rank, const int64_t *shape, void *output) {
    pass_job job = {.pass = pass, .output = output};
    merge_axes(pass, rank, shape, &job.plan);
    if (job.plan.count == 0)
        return;
    choose_tiles(pass, &job.plan);
    size_t bytes = 2 * job.plan.count * size_of(&pass->terms[pass->count - 1]);
    tq_parallel_for(job.plan.count, bytes, run_share, &job);
}
