/* Runs a fusion on the processor, with the bits that its ops would give one by one. */
#pragma once

#include "kernels/fusion.h"

/* Not an error: nothing has changed, and the ops should run one by one. It has no message. */
#define TQ_DECLINED ((tq_status)28)

/* The routines made so far for one fusion. It starts zeroed, and any thread may use it. */
typedef struct tq_routines {
    struct tq_routine *_Atomic first;
} tq_routines;

void tq_routines_free(tq_routines *routines);

/*
 * `inputs` are borrowed, but a movable one may be taken, which leaves NULL in its place. Whatever
 * would make an elementwise member fail is declined, so an error is the reduction's: its output is
 * then NULL, and the others are set.
 */
tq_status tq_fused_run(const tq_fusion *fusion, tq_routines *routines, tq_tensor **inputs,
                       tq_tensor **outputs);
