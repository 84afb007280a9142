/* Runs a fusion on the processor, with the bits that its ops would give one by one. */
#pragma once

#include "kernels/fusion.h"

/* Not an error: nothing has changed, and the ops should run one by one. It has no message. */
#define TQ_DECLINED ((tq_status)28)

/* The routines made so far for one fusion. It starts zeroed, and any thread may use it. */
typedef struct tq_routines {
    struct tq_routine *_Atomic first;
    atomic_bool is_short; /* the newest is a few plain loops; a hint, with no ordering */
} tq_routines;

void tq_routines_free(tq_routines *routines);

/* Setting up a routine costs what three ops do, which a tiny first input cannot win back. */
static inline bool tq_fusing_is_slower(const tq_routines *routines, const tq_tensor *first) {
    return atomic_load_explicit(&routines->is_short, memory_order_relaxed) && first &&
           first->count < 512;
}

/*
 * `inputs` are borrowed, but a movable one may be taken, which leaves NULL in its place. Whatever
 * would make an elementwise member fail is declined, so an error is the reduction's: its output is
 * then NULL, and the others are set.
 */
tq_status tq_fused_run(const tq_fusion *fusion, tq_routines *routines, tq_tensor **inputs,
                       tq_tensor **outputs);
