/*
 * What firing a bundle does to a frame. A memo is set once, with a release that pairs with the
 * acquire of each look at it, and holds its reference until its run or its plan ends.
 */
#pragma once

#include "graph/lower/bundle.h"
#include "graph/run/run.h"

/* `*heaviest` is raised to the bytes of the largest output. */
tq_status tq_fire_chain(const tq_flow *flow, tq_frame *frame, tq_bundle *chain, size_t *heaviest);

/* Gives the frame the constants, or TQ_DECLINED if they have not been computed. */
tq_status tq_recall_constants(const tq_flow *flow, tq_frame *frame, const tq_bundle *constants);
/* Keeps those that the bundle's nodes have just left in the frame. */
void tq_keep_constants(const tq_flow *flow, const tq_frame *frame, const tq_bundle *constants);
