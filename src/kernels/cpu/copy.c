/*
 * Axes that are dense together on both sides are merged. Two of those left make a plane: the last,
 * along which the destination is densest, and the one along which the source is. Planes are cut
 * into tiles that fit in the L1 cache, so that each line on either side is fetched once.
 */
#include "kernels/cpu/copy.h"

#include "kernels/axes.h"
#include "kernels/cpu/loops.h"
#include "sched/parallel.h"

#include <stdlib.h>
#include <string.h>

enum {
    TILE_BYTES = 16384,
    TRANSPOSED_ROWS = 64,  /* of a tile: a whole cache line of the source, even for bytes */
    SHORT_ROW = 8,         /* below this a tile goes by columns */
    PICKED_ROW_BYTES = 64, /* below this a loop of picks never reaches its vectors */
    VECTOR = 16,           /* bytes: every processor can shuffle these */
};

/* Steps are in bytes. */
typedef struct span {
    size_t length;
    ptrdiff_t to, from;
} span;

typedef struct tile {
    char *to;
    const char *from;
    span rows, columns;
} tile;

typedef struct layout {
    const tq_loops *loops;
    tq_dtype dtype;
    size_t size; /* of what moves as one: an element, or a few neighbours */
    tile plane;
    int outer_count;
    span outer[TQ_MAX_RANK];
    size_t tile_rows, tile_columns, tiles_down, tiles_across;
} layout;

/* ---- One tile. The inlined functions get a constant `size`. ---- */

#define FOR_EACH_SIZE __attribute__((always_inline)) static inline

static tile part_of(tile whole, size_t row, size_t rows, size_t column, size_t columns) {
    whole.to += (ptrdiff_t)row * whole.rows.to + (ptrdiff_t)column * whole.columns.to;
    whole.from += (ptrdiff_t)row * whole.rows.from + (ptrdiff_t)column * whole.columns.from;
    whole.rows.length = TQ_MIN(rows, whole.rows.length - row);
    whole.columns.length = TQ_MIN(columns, whole.columns.length - column);
    return whole;
}

FOR_EACH_SIZE void move_singly(tile part, size_t size) {
    bool by_rows = part.columns.length >= TQ_MIN(SHORT_ROW, part.rows.length);
    span outer = by_rows ? part.rows : part.columns, inner = by_rows ? part.columns : part.rows;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)outer.length; i++) {
        char *to = part.to + i * outer.to;
        const char *from = part.from + i * outer.from;
#pragma GCC unroll 4
        for (ptrdiff_t j = 0; j < (ptrdiff_t)inner.length; j++)
            memcpy(to + j * inner.to, from + j * inner.from, size);
    }
}

typedef char vector __attribute__((vector_size(VECTOR)));

/* Elements of `a` and `b` in turn, from their first halves or their second. */
#define BYTE(n, half, size) \
    ((n) / (size) % 2 * VECTOR + (half)*VECTOR / 2 + (n) / (size) / 2 * (size) + (n) % (size))
#define FOUR(n, ...)                                                          \
    BYTE(n, __VA_ARGS__), BYTE(n + 1, __VA_ARGS__), BYTE(n + 2, __VA_ARGS__), \
        BYTE(n + 3, __VA_ARGS__)
#define INTERLEAVE_AS(a, b, ...)                                              \
    __builtin_shufflevector(a, b, FOUR(0, __VA_ARGS__), FOUR(4, __VA_ARGS__), \
                            FOUR(8, __VA_ARGS__), FOUR(12, __VA_ARGS__))
#define INTERLEAVE(a, b, half, size)            \
    (size == 1   ? INTERLEAVE_AS(a, b, half, 1) \
     : size == 2 ? INTERLEAVE_AS(a, b, half, 2) \
     : size == 4 ? INTERLEAVE_AS(a, b, half, 4) \
                 : INTERLEAVE_AS(a, b, half, 8))
#define UNROLLED _Pragma("GCC unroll 16")

/* A square of n vectors is transposed by log n perfect shuffles. */
FOR_EACH_SIZE void transpose_square(tile part, size_t size) {
    const ptrdiff_t side = VECTOR / (ptrdiff_t)size;
    vector held[VECTOR], next[VECTOR];
    UNROLLED for (ptrdiff_t i = 0; i < side; i++)
        memcpy(&held[i], part.from + i * part.columns.from, VECTOR);
    UNROLLED for (int round = 0; round < __builtin_ctzl((size_t)side); round++) {
        UNROLLED for (ptrdiff_t i = 0; i < side / 2; i++) {
            next[2 * i] = INTERLEAVE(held[i], held[i + side / 2], 0, size);
            next[2 * i + 1] = INTERLEAVE(held[i], held[i + side / 2], 1, size);
        }
        UNROLLED for (ptrdiff_t i = 0; i < side; i++) held[i] = next[i];
    }
    UNROLLED for (ptrdiff_t i = 0; i < side; i++)
        memcpy(part.to + i * part.rows.to, &held[i], VECTOR);
}

FOR_EACH_SIZE void move_sized(tile part, size_t size) {
    size_t side = VECTOR / size, rows = part.rows.length, columns = part.columns.length;
    if (side == 1 || part.rows.from != (ptrdiff_t)size || part.columns.to != (ptrdiff_t)size ||
        rows < side || columns < side) {
        move_singly(part, size);
        return;
    }
    /* The last squares overlap their neighbours, rather than leave an edge. */
    for (size_t row = 0; row < rows; row += side)
        for (size_t column = 0; column < columns; column += side)
            transpose_square(
                part_of(part, TQ_MIN(row, rows - side), side, TQ_MIN(column, columns - side), side),
                size);
}

/* False unless each row is long enough for a call, and there is a vector loop for its steps. */
static bool move_by_rows(const layout *plan, tile part) {
    ptrdiff_t size = (ptrdiff_t)plan->size, step = part.columns.from;
    size_t count = part.columns.length;
    if (part.columns.to != size || count < SHORT_ROW)
        return false;
    tq_pick_loop pick = tq_pick_for(plan->loops, plan->size, step);
    bool fills = step == 0 && size == tq_dtypes[plan->dtype].size;
    if (step != size && !fills && (!pick || count * plan->size < PICKED_ROW_BYTES))
        return false;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)part.rows.length; row++) {
        char *to = part.to + row * part.rows.to;
        const char *from = part.from + row * part.rows.from;
        if (step == size)
            memcpy(to, from, count * plan->size);
        else
            (fills ? plan->loops->fills[plan->dtype] : pick)(to, from, count);
    }
    return true;
}

static void move_tile(const layout *plan, tile part) {
    if (move_by_rows(plan, part))
        return;
    if (plan->size == 1)
        move_sized(part, 1);
    else if (plan->size == 2)
        move_sized(part, 2);
    else if (plan->size == 4)
        move_sized(part, 4);
    else if (plan->size == 8)
        move_sized(part, 8);
    else
        move_sized(part, 16);
}

static void move_tiles(void *context, size_t first, size_t end) {
    const layout *plan = context;
    for (size_t index = first; index < end; index++) {
        size_t across = index % plan->tiles_across, rest = index / plan->tiles_across;
        tile part = part_of(plan->plane, rest % plan->tiles_down * plan->tile_rows, plan->tile_rows,
                            across * plan->tile_columns, plan->tile_columns);
        rest /= plan->tiles_down;
        for (int axis = plan->outer_count - 1; axis >= 0; rest /= plan->outer[axis--].length) {
            ptrdiff_t place = (ptrdiff_t)(rest % plan->outer[axis].length);
            part.to += place * plan->outer[axis].to;
            part.from += place * plan->outer[axis].from;
        }
        move_tile(plan, part);
    }
}

/* ---- The layout ---- */

/* Leaves all axes in `outer`. */
static void merge_axes(const tq_copy *copy, layout *plan) {
    ptrdiff_t size = tq_dtypes[copy->dtype].size;
    int count = 0;
    for (int axis = 0; axis < copy->rank; axis++) {
        ptrdiff_t length = copy->shape[axis];
        if (length == 1)
            continue;
        span next = {(size_t)length, copy->to_steps[axis] * size, copy->from_steps[axis] * size};
        if (count > 0 && plan->outer[count - 1].to == next.to * length &&
            plan->outer[count - 1].from == next.from * length)
            next.length *= plan->outer[--count].length;
        plan->outer[count++] = next;
    }
    plan->size = (size_t)size;
    if (count > 0 && plan->outer[count - 1].to == size && plan->outer[count - 1].from == size) {
        size_t bytes = plan->outer[count - 1].length * plan->size;
        if (bytes <= VECTOR && (bytes & (bytes - 1)) == 0)
            plan->size = bytes, count--;
    }
    plan->outer_count = count;
}

static span remove_axis(layout *plan, int axis) {
    if (axis < 0)
        return (span){.length = 1};
    span removed = plan->outer[axis];
    for (plan->outer_count--; axis < plan->outer_count; axis++)
        plan->outer[axis] = plan->outer[axis + 1];
    return removed;
}

/* Returns whether the plane is transposed. */
static bool choose_plane(layout *plan) {
    span columns = plan->plane.columns = remove_axis(plan, plan->outer_count - 1);
    int chosen = plan->outer_count - 1;
    ptrdiff_t least = labs(columns.from);
    for (int axis = 0; axis < plan->outer_count; axis++) {
        if (plan->outer[axis].from != 0 && labs(plan->outer[axis].from) < least)
            least = labs(plan->outer[chosen = axis].from);
    }
    plan->plane.rows = remove_axis(plan, chosen);
    return least < labs(columns.from);
}

tq_status tq_copy_run(const tq_copy *copy) {
    size_t bytes = tq_dtypes[copy->dtype].size;
    for (int axis = 0; axis < copy->rank; axis++)
        bytes *= (size_t)copy->shape[axis];
    if (bytes == 0)
        return TQ_OK;
    layout plan;
    TQ_TRY(tq_loops_current(&plan.loops));
    plan.dtype = copy->dtype;
    plan.plane.to = copy->to;
    plan.plane.from = copy->from;
    merge_axes(copy, &plan);
    size_t least_rows = choose_plane(&plan) ? TRANSPOSED_ROWS : 1;
    if (plan.outer_count == 0 && bytes <= TILE_BYTES) {
        move_tile(&plan, plan.plane);
        return TQ_OK;
    }
    size_t area = TILE_BYTES / plan.size;
    size_t rows = plan.plane.rows.length, columns = plan.plane.columns.length;
    plan.tile_columns = TQ_MIN(columns, area / TQ_MIN(rows, least_rows));
    plan.tile_rows = TQ_MIN(rows, area / plan.tile_columns);
    plan.tiles_down = tq_parts_of(rows, plan.tile_rows);
    plan.tiles_across = tq_parts_of(columns, plan.tile_columns);
    size_t tiles = bytes / plan.size / rows / columns * plan.tiles_down * plan.tiles_across;
    tq_parallel_for(tiles, 2 * bytes, move_tiles, &plan);
    return TQ_OK;
}

bool tq_copy_is_dense(const tq_copy *copy) {
    for (int64_t axis = copy->rank - 1, step = 1; axis >= 0; step *= copy->shape[axis--])
        if (copy->shape[axis] != 1 && copy->from_steps[axis] != step)
            return false;
    return true;
}

tq_status tq_copy_to_new(tq_copy *copy, const tq_type *type, tq_tensor **tensor) {
    TQ_TRY(tq_tensor_new(copy->dtype, type->rank, type->shape, tensor));
    copy->to = (*tensor)->data;
    tq_dense_steps(copy->rank, copy->shape, copy->to_steps);
    return tq_copy_run(copy);
}
