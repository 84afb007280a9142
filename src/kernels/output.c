#include "kernels/output.h"

#include "kernels/cpu/loops.h"

tq_status tq_tensor_as(tq_tensor *x, tq_dtype dtype, tq_tensor **result) {
    if (x->dtype == dtype) {
        *result = tq_keep(x);
        return TQ_OK;
    }
    const tq_loops *loops;
    TQ_TRY(tq_loops_current(&loops));
    TQ_TRY(tq_tensor_new(dtype, x->rank, x->shape, result));
    tq_cast(loops, x->dtype, x->data, dtype, (*result)->data, x->count);
    return TQ_OK;
}

tq_status tq_output_narrow(tq_call *call, tq_dtype dtype) {
    tq_tensor *wide = call->outputs[0], *narrow;
    if (wide->dtype == dtype)
        return TQ_OK;
    TQ_TRY(tq_tensor_as(wide, dtype, &narrow));
    tq_drop(wide);
    call->outputs[0] = narrow;
    return TQ_OK;
}
