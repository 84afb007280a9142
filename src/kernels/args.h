/* Deep copies of arguments, in memory that the caller provides. */
#pragma once

#include "kernels/op.h"

/* Checks that the arguments are well formed, and adds the size of their copy to `*bytes`. */
tq_status tq_args_measure(const tq_arg *args, size_t count, size_t *bytes);

/* `memory` has the measured size. The copy retains its tensors until it is released. */
tq_arg *tq_args_copy(const tq_arg *args, size_t count, void *memory);
void tq_args_release(const tq_arg *args, size_t count);
