/* What a back end needs to make an elementwise op part of a longer computation. */
#pragma once

#include "kernels/cpu/pass.h"
#include "kernels/op.h"
#include "kernels/recipe.h"

/* The most terms that an op adds to a pass: a number and a cast for each operand, and its own two.
 */
#define TQ_OP_TERMS (2 * TQ_MAX_ARITY + 2)

/* For any elementwise op but cast. */
const tq_elementwise *tq_elementwise_of(const tq_site *site);

static inline tq_dtype tq_cast_target(const tq_site *site) {
    return (tq_dtype)site->params[1]->as.integer;
}

/* Adds the op to a pass, given a term for each of its inputs. The recipe must outlive the pass. */
tq_term tq_pass_add_op(tq_pass *pass, const tq_elementwise *op, const tq_recipe *recipe,
                       const tq_term *inputs);
