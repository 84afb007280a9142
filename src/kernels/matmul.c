/* matmul: a stack of products, each cut into tiles of the result by its shape alone. */
#include "kernels/axes.h"
#include "kernels/cpu/blas.h"
#include "kernels/cpu/fold.h"
#include "kernels/cpu/pass.h"
#include "kernels/output.h"
#include "kernels/table.h"
#include "sched/parallel.h"

#include <limits.h>
#include <string.h>

enum { TRANSPOSE_X = 2 };

/* A tile packs its share of both factors anew, so there are only as many as workers can use. */
enum {
    SMALL_PRODUCT = 1 << 21, /* multiplications: about 30 microseconds, not worth cutting */
    LONG_SIDE = 512,         /* packing is then under a twentieth of the work */
    LEAST_TILES = 2,
    ROUND_SIDE = 16,       /* of a tile: whole vectors */
    PRODUCTS_PER_BYTE = 2, /* in the time of copying it */
    VECTOR_WEIGHT = 8,     /* how many times slower each is where a factor is read only once */
};

/* A factor as a stack of matrices. A vector is a row on the left and a column on the right. */
typedef struct factor {
    tq_type stack;
    int64_t outer, depth; /* the side that stays, and the one that is summed over */
    bool depth_is_last;
} factor;

static factor factor_of(const tq_site *site, const tq_type *types, int side) {
    const tq_type *type = &types[side];
    factor found = {.stack = *type, .outer = 1, .depth_is_last = true};
    found.stack.rank = TQ_MAX(type->rank - 2, 0);
    if (type->rank > 1) {
        found.depth_is_last = tq_param_or(site, TRANSPOSE_X + side, false) == side;
        found.outer = type->shape[type->rank - 1 - found.depth_is_last];
    }
    found.depth = type->shape[type->rank - 2 + found.depth_is_last];
    return found;
}

static tq_status product_type(const tq_site *site, const tq_type *types, factor *factors,
                              tq_type *result) {
    const tq_type *x = &types[0], *y = &types[1];
    bool is_known = x->dtype != TQ_ANY_DTYPE && y->dtype != TQ_ANY_DTYPE;
    result->dtype = is_known ? tq_promote(x->dtype, y->dtype) : TQ_ANY_DTYPE;
    if (x->rank == 0 || y->rank == 0)
        return tq_fail(TQ_INVALID, "takes vectors and matrices, not shape []; use multiply");
    if (x->rank < 0 || y->rank < 0)
        return TQ_OK;
    const factor a = factors[0] = factor_of(site, types, 0),
                 b = factors[1] = factor_of(site, types, 1);
    tq_type stack = a.stack;
    if ((a.depth != b.depth && a.depth >= 0 && b.depth >= 0) ||
        tq_broadcast(&stack, &b.stack) != TQ_OK)
        return tq_fail(TQ_INVALID, "shapes %s and %s do not multiply", TQ_SHAPE_OF(x),
                       TQ_SHAPE_OF(y));
    stack.dtype = result->dtype;
    *result = stack;
    if (x->rank > 1)
        result->shape[result->rank++] = a.outer;
    if (y->rank > 1)
        result->shape[result->rank++] = b.outer;
    return TQ_OK;
}

static tq_status infer_matmul(const tq_site *site, const tq_type *inputs, tq_type *outputs) {
    factor factors[2];
    return product_type(site, inputs, factors, &outputs[0]);
}

typedef struct products {
    tq_product first;
    const factor *factors;
    int stack_rank;
    const int64_t *stack; /* the result's */
    size_t tile_rows, tile_columns, tiles_down, tiles_across;
} products;

/* Where the matrix of a factor that goes into product number `index` starts, in elements. */
static size_t matrix_start(const products *job, const factor *own, size_t index) {
    size_t start = 0, step = (size_t)(own->outer * own->depth);
    for (int back = 1; back <= own->stack.rank && index > 0; back++) {
        size_t length = (size_t)job->stack[job->stack_rank - back];
        if (own->stack.shape[own->stack.rank - back] != 1) {
            start += index % length * step;
            step *= length;
        }
        index /= length;
    }
    return start;
}

static void multiply_tiles(void *context, size_t first, size_t end) {
    const products *job = context;
    size_t size = tq_dtypes[job->first.dtype].size;
    bool uses_blas = job->first.dtype != TQ_INT64;
    if (uses_blas)
        tq_blas_enter();
    for (size_t unit = first; unit < end; unit++) {
        size_t column = unit % job->tiles_across * job->tile_columns,
               rest = unit / job->tiles_across;
        size_t row = rest % job->tiles_down * job->tile_rows, index = rest / job->tiles_down;
        tq_product tile = job->first;
        tile.a.data += (matrix_start(job, &job->factors[0], index) + row * tile.a.row_step) * size;
        tile.b.data +=
            (matrix_start(job, &job->factors[1], index) + column * tile.b.column_step) * size;
        tile.output += ((index * tile.rows + row) * tile.columns + column) * size;
        tile.rows = TQ_MIN(job->tile_rows, tile.rows - row);
        tile.columns = TQ_MIN(job->tile_columns, tile.columns - column);
        tq_multiply_matrices(&tile);
    }
    if (uses_blas)
        tq_blas_leave();
}

/* In multiplications. It is a float since it may pass 2^64. */
static double work_of(size_t rows, size_t depth, size_t columns) {
    double sides = (double)rows * (double)columns;
    return (double)depth * TQ_MAX(sides, VECTOR_WEIGHT * (double)TQ_MAX(rows, columns));
}

static void choose_tiles(products *job) {
    size_t rows = job->first.rows, columns = job->first.columns;
    for (size_t tiles = 1; work_of(rows, job->first.depth, columns) > SMALL_PRODUCT; tiles *= 2) {
        size_t *longer = rows >= columns ? &rows : &columns;
        if (*longer <= (tiles < LEAST_TILES ? ROUND_SIDE : LONG_SIDE))
            break;
        *longer = tq_round_up(tq_parts_of(*longer, 2), ROUND_SIDE);
    }
    job->tile_rows = rows;
    job->tile_columns = columns;
    job->tiles_down = tq_parts_of(job->first.rows, rows);
    job->tiles_across = tq_parts_of(job->first.columns, columns);
}

static tq_matrix matrix_of(const factor *own, int side, const tq_tensor *tensor) {
    size_t outer_step = own->depth_is_last ? (size_t)own->depth : 1;
    size_t depth_step = own->depth_is_last ? 1 : (size_t)own->outer;
    return side == 0 ? (tq_matrix){tensor->data, outer_step, depth_step}
                     : (tq_matrix){tensor->data, depth_step, outer_step};
}

/* A result of one element has no tiles to share, but the sum of its products has branches. */
static void multiply_vectors(const tq_loops *loops, const tq_tensor *x, const tq_tensor *y,
                             void *output) {
    int64_t length = (int64_t)x->count;
    tq_pass pass;
    tq_pass_start(&pass, loops);
    tq_term pair[2];
    pair[0] = tq_pass_leaf(&pass, x->dtype, 1, &length, x->data);
    pair[1] = tq_pass_leaf(&pass, x->dtype, 1, &length, y->data);
    tq_pass_apply(&pass, loops->formulas[TQ_FORMULA_multiply][x->dtype], pair, 2);
    tq_pass_seal(&pass);
    tq_sweep sweep;
    tq_sweep_start(&sweep, &pass, &length + 1);
    tq_fold_axis(&(tq_folding){loops, TQ_FORMULA_add, x->dtype, x->dtype, .source = &sweep,
                               .outer = 1, .length = x->count, .inner = 1},
                 output);
}

/* All three have one dtype, and none is empty. */
static void multiply(const tq_loops *loops, const factor *factors, const tq_tensor *x,
                     const tq_tensor *y, tq_tensor *result) {
    if (result->count == 1 && tq_bytes_of(x) >= TQ_FEWEST_SHARES * TQ_SHARE_BYTES) {
        multiply_vectors(loops, x, y, result->data);
        return;
    }
    products job = {
        .first = {.dtype = result->dtype,
                  .rows = (size_t)factors[0].outer,
                  .depth = (size_t)factors[0].depth,
                  .columns = (size_t)factors[1].outer,
                  .a = matrix_of(&factors[0], 0, x),
                  .b = matrix_of(&factors[1], 1, y),
                  .output = result->data,
                  .output_row_step = (size_t)factors[1].outer},
        .factors = factors,
        .stack_rank = TQ_MAX(factors[0].stack.rank, factors[1].stack.rank),
        .stack = result->shape,
    };
    size_t count = tq_extent(result->shape, 0, job.stack_rank);
    /* A stack times one matrix is a single taller product. */
    if (y->rank <= 2 && factors[0].depth_is_last && count * job.first.rows <= INT_MAX) {
        job.first.rows *= count;
        count = 1;
    }
    choose_tiles(&job);
    double work = (double)count * work_of(job.first.rows, job.first.depth, job.first.columns);
    tq_parallel_for(count * job.tiles_down * job.tiles_across,
                    (size_t)TQ_MIN(work / PRODUCTS_PER_BYTE, 0x1p60), multiply_tiles, &job);
}

static tq_status run_matmul(tq_call *call) {
    tq_type types[] = {tq_type_of(call->inputs[0]), tq_type_of(call->inputs[1])}, result;
    factor factors[2];
    TQ_TRY(product_type(call->site, types, factors, &result));
    tq_dtype dtype = tq_is_inexact(result.dtype) ? tq_working_dtype(result.dtype) : TQ_INT64;
    TQ_TRY(tq_tensor_new(dtype, result.rank, result.shape, &call->outputs[0]));
    if (call->inputs[0]->count == 0 || call->inputs[1]->count == 0) {
        memset(call->outputs[0]->data, 0, tq_bytes_of(call->outputs[0]));
        return tq_output_narrow(call, result.dtype);
    }
    if (TQ_MAX(factors[0].depth, TQ_MAX(factors[0].outer, factors[1].outer)) > INT_MAX)
        return tq_fail(TQ_LIMIT, "a side of a matrix is at most %d long", INT_MAX);
    if (dtype != TQ_INT64)
        TQ_TRY(tq_blas_load());
    const tq_loops *loops;
    TQ_TRY(tq_loops_current(&loops));
    tq_tensor *x, *y;
    TQ_TRY(tq_tensor_as(call->inputs[0], dtype, &x));
    tq_status status = tq_tensor_as(call->inputs[1], dtype, &y);
    if (status == TQ_OK) {
        multiply(loops, factors, x, y, call->outputs[0]);
        tq_drop(y);
    }
    tq_drop(x);
    return status == TQ_OK ? tq_output_narrow(call, result.dtype) : status;
}

const tq_op tq_op_matmul = {
    .name = "matmul",
    .summary = "`x @ y`: the products of the last two axes, which a flag may swap first. The other "
               "axes broadcast, and a vector is a row on the left and a column on the right.",
    .params = {{"x", TQ_PARAM_TENSOR, false},
               {"y", TQ_PARAM_TENSOR, false},
               {"transpose_x", TQ_PARAM_BOOL, true},
               {"transpose_y", TQ_PARAM_BOOL, true}},
    .outputs = 1,
    .infer = infer_matmul,
    .run = run_matmul,
};
