/* Ops that users register, which live as long as their name or any site. */
#pragma once

#include "kernels/op.h"

/* As tq_op_find, but the op lives until it is released. */
tq_status tq_op_acquire(const char *name, const tq_op **op);
void tq_op_release(const tq_op *op);
