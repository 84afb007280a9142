/*
 * A persistent variable is an edge from one step to the next, so the statements between its first
 * use and its last write can run for only one step at a time. This finds the shortest such span.
 */
#pragma once

#include "graph/plan.h"

/* Statements of one block, outside any loop: load before `first` and store after `last`. */
typedef struct tq_span {
    uint32_t first, last;
} tq_span;

/* `spans` gets an entry for each variable, which is valid if that is persistent and written. */
tq_status tq_find_spans(const tq_plan *plan, tq_span *spans);
