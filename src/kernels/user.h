/* Ops that users register, which live as long as their name or any site. */
#pragma once

#include "kernels/op.h"

/* As tq_op_find, but the op lives until it is released. */
tq_status tq_op_acquire(const char *name, const tq_op **op);
void tq_op_release(const tq_op *op);

/* NULL for a built-in op. A caller in a hurry may call its function, and not the op's `run`. */
const tq_user_op *tq_user_op_of(const tq_op *op);
/* What such a call comes to. It can be skipped if `status` is TQ_OK and every output is set. */
tq_status tq_user_result(const tq_call *call, tq_status status);
