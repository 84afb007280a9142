/* Tensor constants, written `float32([1, 2])`. Their elements pass through text exactly. */
#pragma once

#include "kernels/literal.h"

/* A tensor of `dtype` from numbers in nested lists. `shape` is a list of integers, or NULL. */
tq_status tq_constant_new(tq_dtype dtype, const tq_arg *numbers, const tq_arg *shape,
                          tq_tensor **tensor);

/* The same values as bool, int64, uint64, float64 or complex128. */
tq_status tq_constant_widen(tq_tensor *tensor, tq_tensor **wide);
/* One element of a widened tensor. */
tq_arg tq_constant_element(const tq_tensor *wide, size_t index);
