/*
 * A routine is a fusion made ready for inputs of certain forms. Members whose results vary along
 * the same axes share a pass, so a small operand is worked out once and not for each row that it
 * meets.
 */
#pragma once

#include "kernels/cpu/pass.h"
#include "kernels/fusion.h"
#include "kernels/recipe.h"

/* What a routine knows of a value: all but the lengths other than 1. */
typedef struct tq_form {
    uint8_t dtype, rank;
    tq_varying varying;
    uint8_t kind;
} tq_form;

static inline tq_form tq_form_of(const tq_tensor *tensor) {
    return (tq_form){tensor->dtype, tensor->rank, tq_varying_of(tensor->rank, tensor->shape),
                     tensor->kind};
}

/* A term that is read from a value's tensor, or stored in it. */
typedef struct tq_binding {
    tq_term term;
    tq_value value;
} tq_binding;

typedef struct tq_bound_pass {
    uint8_t binding_count;
    tq_binding bindings[TQ_FUSED_VALUES];
    tq_pass pass;
} tq_bound_pass;

/* A value that needs a tensor. */
typedef struct tq_store {
    tq_value value;
    uint8_t uses;    /* as an output */
    uint32_t donors; /* a bit for each movable input that it may be written over */
} tq_store;

typedef struct tq_routine {
    struct tq_routine *next;
    bool is_declined;
    /* The last pass gives only what is reduced, so it need not be stored. That is the last store.
     */
    bool may_stream;
    uint8_t store_count, pass_count;
    tq_value reduced;
    tq_form forms[TQ_FUSED_VALUES];
    tq_value origins[TQ_FUSED_VALUES]; /* itself, unless it is a cast that changes nothing */
    tq_store stores[TQ_FUSED_OPS];
    tq_recipe recipes[TQ_FUSED_OPS]; /* the passes point at their constants */
    tq_bound_pass passes[];
} tq_routine;

/* `inputs` has a form for each. NULL if there is no memory; otherwise free it with free. */
tq_routine *tq_routine_new(const tq_fusion *fusion, const tq_form *inputs);
