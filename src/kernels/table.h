/* The list of built-in ops. Each is defined, as tq_op_NAME, beside its kernel. */
#pragma once

#include "core/suggest.h"
#include "kernels/formulas.h"
#include "kernels/op.h"

/* In the order of docs/ops.md. */
/* clang-format off */
#define TQ_BUILT_IN_OPS(OP)                     \
    OP(queue_generator) OP(enqueue) OP(dequeue) \
    OP(read) OP(load) OP(write) OP(print) \
    OP(assign) OP(cast) OP(increment) \
    OP(fill_constant) OP(full) OP(full_) OP(full_like) \
    OP(zeros) OP(zeros_like) OP(ones) OP(ones_like) OP(arange) \
    OP(rand) OP(randn) OP(seed) \
    TQ_FORMULAS(OP, TQ_SKIP) \
    OP(sum) OP(mean) OP(max) OP(min) OP(any) OP(all) OP(argmax) OP(argmin) OP(std) \
    OP(softmax) OP(matmul) \
    OP(shape) OP(reshape) OP(transpose) OP(squeeze) OP(unsqueeze) OP(concat) OP(stack) OP(split) \
    OP(getitem) OP(slice) OP(strided_slice) OP(gather) OP(pad)
/* clang-format on */

#define TQ_DECLARE_OP(name, ...) extern const tq_op tq_op_##name;
TQ_BUILT_IN_OPS(TQ_DECLARE_OP)

/* Ends with NULL. */
extern const tq_op *const tq_built_in_ops[];

/* NULL if there is none. */
const tq_op *tq_built_in_find(const char *name);
void tq_built_in_suggest(tq_suggestion *suggestion);
