/* The shape that a TQ_PARAM_SHAPE gives: a tensor, or a list of integers and tensors. */
#pragma once

#include "kernels/op.h"

/* Each sets the rank and shape of `type`. `inputs` are all of the site's. */
tq_status tq_shape_param_infer(const tq_site *site, int param, const tq_type *inputs,
                               tq_type *type);
/* The dimensions are as given, so they may be negative. */
tq_status tq_shape_param_read(const tq_site *site, int param, tq_tensor *const *inputs,
                              tq_type *type);

/* Whether `type` may hold just one element. */
bool tq_may_be_single(const tq_type *type);
