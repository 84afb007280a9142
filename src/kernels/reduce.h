/* What the reductions share. `axes` has a bit for each axis that goes. */
#pragma once

#include "kernels/cpu/loops.h"
#include "kernels/op.h"

/*
 * The shape of a reduction of `x`, whose rank may be unknown, by the site's `axis`, parameter 1,
 * and its `keepdim`. If `needs_elements`, an axis that goes may not be empty. It leaves the dtype
 * alone.
 */
tq_status tq_reduced_shape(const tq_site *site, int keepdim, bool needs_elements, const tq_type *x,
                           unsigned *axes, tq_type *result);

/* Folds in the dtype of `total`, which has an element for each that is left. No elements give 0. */
tq_status tq_reduce(const tq_loops *loops, tq_formula formula, const tq_tensor *x, unsigned axes,
                    tq_tensor *total);

void tq_divide_by(const tq_loops *loops, tq_tensor *total, int64_t count);

/* How many elements of `x` went into each of `total`. */
static inline int64_t tq_count_folded(const tq_tensor *x, const tq_tensor *total) {
    return (int64_t)(total->count > 1 ? x->count / total->count : x->count);
}

static inline tq_status tq_check_ordered(tq_dtype dtype) {
    if (dtype == TQ_ANY_DTYPE || tq_dtypes[dtype].family != TQ_FAMILY_COMPLEX)
        return TQ_OK;
    return tq_fail(TQ_TYPE, "does not take %s", tq_dtype_name(dtype));
}
