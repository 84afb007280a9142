/*
 * Neighbouring axes along which the same leaves vary are merged first, and the last one left is a
 * row. Long rows are cut into tiles, within which each leaf is dense or one element, and so is read
 * in place. Short rows go several to a tile, and a leaf that is neither is gathered.
 */
#include "kernels/cpu/pass.h"

#include "sched/parallel.h"

#include <stdalign.h>

enum {
    SHORT_ROWS = 4,        /* with this few to a tile, a turn per row costs less than gathering */
    COPIED_ROW_BYTES = 64, /* from here on, a call per row costs less than moving each element */
    ROUND_ROWS = 64,       /* a multiple of this many rows leaves no loop a tail */
    FEWEST_LINKED = 128,   /* elements; fewer may not fill a link loop's block */
    UNCACHED_BYTES = 16 << 20, /* a result this large has left the cache before it is read */
};

typedef struct scratch {
    alignas(TQ_CACHE_LINE) char bytes[TQ_SCRATCH_BYTES];
} scratch;

static size_t size_of(const tq_pass_term *term) {
    return tq_dtypes[term->dtype].size;
}

/* ---- Layouts ---- */

/* Axes go from the innermost outwards. */
typedef struct layout {
    int rank;
    size_t lengths[TQ_MAX_RANK];
    tq_varying axes[TQ_MAX_RANK]; /* one of those that were merged */
    bool gathers;
    size_t tile; /* in elements */
} layout;

static bool vary_alike(const tq_pass *pass, tq_varying axis, tq_varying other) {
    for (const tq_pass_term *term = pass->terms; term < pass->terms + pass->count; term++)
        if (!(term->varying & axis) != !(term->varying & other))
            return false;
    return true;
}

static void lay_out(const tq_sweep *sweep, layout *plan) {
    const tq_pass *pass = sweep->pass;
    plan->gathers = false;
    plan->tile = pass->tile;
    plan->rank = pass->is_flat;
    plan->lengths[0] = sweep->count;
    plan->axes[0] = UINT8_MAX;
    if (pass->is_flat)
        return;
    for (unsigned left = pass->varying; left; left &= left - 1) {
        tq_varying axis = (tq_varying)(left & -left);
        size_t length = (size_t)sweep->shape_end[-1 - __builtin_ctz(left)];
        if (plan->rank > 0 && vary_alike(pass, plan->axes[plan->rank - 1], axis)) {
            plan->lengths[plan->rank - 1] *= length;
        } else {
            plan->lengths[plan->rank] = length;
            plan->axes[plan->rank++] = axis;
        }
    }
    plan->gathers = plan->lengths[0] * SHORT_ROWS < plan->tile;
    if (plan->gathers) {
        size_t rows = plan->tile / plan->lengths[0];
        plan->tile = (rows < ROUND_ROWS ? rows : rows - rows % ROUND_ROWS) * plan->lengths[0];
    }
}

/* Which of a leaf's elements stands at `position` of the output. */
static size_t locate(const layout *plan, tq_varying varying, size_t position) {
    size_t index = 0, stride = 1;
    int axis = 0;
    for (; axis < plan->rank - 1; position /= plan->lengths[axis++]) {
        if (varying & plan->axes[axis]) {
            index += position % plan->lengths[axis] * stride;
            stride *= plan->lengths[axis];
        }
    }
    return varying & plan->axes[axis] ? index + position * stride : index;
}

/* Where a tile starts, at or before `position`. */
static size_t tile_start(const layout *plan, size_t position) {
    return position - (plan->gathers ? position : position % plan->lengths[0]) % plan->tile;
}

/* ---- Gathering ---- */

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

/* The rows from `row` on that hold `count` elements. */
static void gather(const tq_sweep *sweep, const layout *plan, tq_term leaf, size_t row,
                   size_t count, char *to) {
    const tq_pass_term *term = &sweep->pass->terms[leaf];
    size_t size = size_of(term);
    row_run run = {.length = plan->lengths[0],
                   .element_step = term->varying & plan->axes[0] ? size : 0};
    if (term->varying & plan->axes[1])
        run.row_step = run.element_step ? run.length * size : size;
    for (size_t end = row + (count + run.length - 1) / run.length; row < end; row += run.rows) {
        run.from =
            (char *)sweep->memory[leaf] + locate(plan, term->varying, row * run.length) * size;
        run.rows = TQ_MIN(end - row, plan->lengths[1] - row % plan->lengths[1]);
        copy_rows(sweep->pass->loops, term->dtype, to, run);
        to += run.rows * run.length * size;
    }
}

/* ---- Sweeping ---- */

static char *buffer_of(const tq_pass *pass, const tq_pass_term *term, scratch *room) {
    return room->bytes + (size_t)term->buffer * pass->buffer_bytes;
}

/* A tile. `at` says where the leaves and the stored terms lie. Only along `axes` does it extend. */
typedef struct tile {
    const tq_pass *pass;
    void **at;
    size_t count;
    tq_varying axes;
    scratch *room;
    bool bypasses_cache; /* for the last term */
} tile;

static void *place_term(tile part, tq_term t) {
    const tq_pass_term *term = &part.pass->terms[t];
    return term->is_stored ? part.at[t] : (part.at[t] = buffer_of(part.pass, term, part.room));
}

/* Leaves out the first `skipped` elements. */
__attribute__((always_inline)) static inline void compute_step(tile part, tq_term t,
                                                               size_t skipped) {
    const tq_pass_term *terms = part.pass->terms, *term = &terms[t];
    unsigned repeats =
        part.axes == UINT8_MAX ? term->repeats : tq_repeats_of(part.pass, term, part.axes);
    const void *inputs[TQ_MAX_ARITY];
    for (int i = 0; i < TQ_MAX_ARITY; i++) {
        tq_term operand = term->operands[i];
        inputs[i] = (char *)part.at[operand] +
                    (terms[operand].varying & part.axes ? skipped * size_of(&terms[operand]) : 0);
    }
    term->loop((char *)place_term(part, t) + skipped * size_of(term), inputs,
               term->varying & part.axes ? part.count - skipped : 1, repeats);
}

/* The steps themselves do what the link loop leaves. */
static void compute_links(tile part, const tq_term *steps, size_t count) {
    const tq_pass_term *terms = part.pass->terms, *head = &terms[*steps];
    bool head_loads = head->link == TQ_LINK_load;
    tq_link links[1 + TQ_MOST_LINKS], *end = links;
    *end++ = (tq_link){head_loads, part.at[head->carried]};
    for (size_t i = head_loads; i < count; i++) {
        const tq_pass_term *term = &terms[steps[i]];
        const tq_pass_term *other = &terms[term->other];
        /* What a unary link ignores may be the bytes of a load, which are too few for whole
         * vectors. */
        bool is_single = !(other->varying & part.axes) || other->dtype != term->dtype;
        *end++ = (tq_link){2u * term->link + is_single, part.at[term->other]};
    }
    tq_term last = steps[count - 1];
    size_t done =
        part.pass->loops->links[head->dtype](place_term(part, last), links, end, part.count,
                                             part.bypasses_cache && last == part.pass->count - 1);
    for (size_t i = 0; done < part.count && i < count; i++)
        compute_step(part, steps[i], done);
}

__attribute__((always_inline)) static inline void compute_tile(tile part) {
    const tq_term *step = part.pass->steps, *end = step + part.pass->step_count;
    bool may_link = part.count >= FEWEST_LINKED;
    while (step < end) {
        size_t links = may_link ? part.pass->terms[*step].link_count : 0;
        if (links > 1)
            compute_links(part, step, links);
        else
            compute_step(part, *step, 0);
        step += TQ_MAX(links, 1);
    }
}

/* How far a thread has come in its range of positions. */
typedef struct progress {
    size_t first, position;
    size_t skew, count; /* how far into a short row the tile at hand starts, and its elements */
    bool goes_on;       /* it follows a whole tile of the same long row */
    void *at[TQ_PASS_TERMS];
    scratch room;
} progress;

static void *read_partial_leaf(const tq_sweep *sweep, const layout *plan, tq_term leaf,
                               progress *now) {
    const tq_pass_term *term = &sweep->pass->terms[leaf];
    if (now->goes_on)
        return (char *)now->at[leaf] +
               (term->varying & plan->axes[0] ? plan->tile * size_of(term) : 0);
    if (!plan->gathers)
        return (char *)sweep->memory[leaf] +
               locate(plan, term->varying, now->position) * size_of(term);
    char *buffer = buffer_of(sweep->pass, term, &now->room);
    bool is_one_row = plan->rank == 2 && (term->varying & plan->axes[0]);
    if (!is_one_row || now->position == now->first)
        gather(sweep, plan, leaf, now->position / plan->lengths[0], now->skew + now->count, buffer);
    return buffer + now->skew * size_of(term);
}

/* With an `output`, the last term goes there and not to its memory. */
static void sweep_range(const tq_sweep *sweep, const layout *plan, size_t first, size_t end,
                        char *output) {
    const tq_pass *pass = sweep->pass;
    tq_term last = pass->count - 1, moving[TQ_PASS_TERMS], moving_count = 0;
    progress now;
    now.first = first;
    bool bypasses_cache = !output && sweep->count * size_of(&pass->terms[last]) >= UNCACHED_BYTES;
    for (tq_term t = 0; t <= last; t++) {
        const tq_pass_term *term = &pass->terms[t];
        now.at[t] = sweep->memory[t];
        if (term->loop ? term->is_stored && !(output && t == last) : term->varying != 0)
            moving[moving_count++] = t;
    }
    for (now.position = first; now.position < end; now.position += now.count) {
        size_t column = pass->is_flat ? now.position : now.position % plan->lengths[0];
        now.skew = plan->gathers ? column : 0;
        now.goes_on = !plan->gathers && column > 0 && now.position > first;
        now.count = TQ_MIN(plan->tile - now.skew, end - now.position);
        if (!plan->gathers)
            now.count = TQ_MIN(now.count, plan->lengths[0] - column);
        for (const tq_term *t = moving; t < moving + moving_count; t++)
            now.at[*t] = pass->terms[*t].varying == pass->varying
                             ? (char *)sweep->memory[*t] + now.position * size_of(&pass->terms[*t])
                             : read_partial_leaf(sweep, plan, *t, &now);
        if (output)
            now.at[last] = output + (now.position - first) * size_of(&pass->terms[last]);
        compute_tile((tile){pass, now.at, now.count, plan->gathers ? UINT8_MAX : plan->axes[0],
                            &now.room, bypasses_cache});
    }
    if (bypasses_cache)
        tq_end_bypass();
}

static void sweep_share(void *context, size_t first, size_t end) {
    const tq_sweep *sweep = context;
    layout plan;
    lay_out(sweep, &plan);
    sweep_range(sweep, &plan, first ? tile_start(&plan, first) : 0,
                end < sweep->count ? tile_start(&plan, end) : end, NULL);
}

__attribute__((noinline)) static void sweep_one_tile(tq_sweep *sweep) {
    scratch room;
    compute_tile((tile){sweep->pass, sweep->memory, sweep->count, UINT8_MAX, &room, false});
}

void tq_sweep_run(tq_sweep *sweep) {
    if (sweep->pass->is_flat && sweep->count <= sweep->pass->tile)
        sweep_one_tile(sweep);
    else
        tq_parallel_for(sweep->count, sweep->count * sweep->pass->cost, sweep_share, sweep);
}

void tq_sweep_read(const tq_sweep *sweep, size_t first, size_t count, void *output) {
    layout plan;
    lay_out(sweep, &plan);
    sweep_range(sweep, &plan, first, first + count, output);
}

void tq_pass_run(tq_pass *pass, int rank, const int64_t *shape, void *output) {
    tq_pass_seal(pass);
    tq_sweep sweep;
    tq_sweep_start(&sweep, pass, rank ? shape + rank : NULL);
    sweep.memory[pass->count - 1] = output;
    if (sweep.count > 0)
        tq_sweep_run(&sweep);
}
