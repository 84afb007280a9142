/*
 * A fusion describes ops that may run as one: a graph of elementwise ops, and perhaps a reduction
 * at its end. It holds no dtypes or shapes, which come with each step, and nothing of a back end.
 */
#pragma once

#include "kernels/formulas.h"
#include "kernels/op.h"

/* At this length the memory traffic left to save is a few percent, so a longer chain is cut. */
#define TQ_FUSED_OPS 24
#define TQ_FUSED_INPUTS 24
#define TQ_FUSED_VALUES (TQ_FUSED_INPUTS + TQ_FUSED_OPS)

/* An input's number, or TQ_FUSED_INPUTS + that of the member which gives it. */
typedef uint8_t tq_value;

typedef struct tq_fused_op {
    const tq_site *site;
    tq_value operands[TQ_MAX_ARITY]; /* one for each of the site's inputs */
} tq_fused_op;

typedef struct tq_fusion {
    uint8_t input_count, member_count, output_count;
    tq_fused_op members[TQ_FUSED_OPS]; /* in program order */
    tq_value outputs[TQ_FUSED_VALUES]; /* what is wanted afterwards; it may name a value twice */
    uint32_t movable;                  /* bit i: input i is not */
} tq_fusion;

static inline bool tq_fusion_reduces(const tq_fusion *fusion) {
    return fusion->members[fusion->member_count - 1].site->op->reduces;
}
