/* Ended leases in the order of their positions: a binary heap that is given its room beforehand. */
#pragma once

#include "core/array.h"

typedef TQ_ARRAY(tq_lease) tq_line;

static inline uint64_t tq_lease_position(const tq_lease *lease) {
    return lease->internal[0];
}

/* The line must have room. The first in line is always items[0]. */
void tq_line_insert(tq_line *line, tq_lease lease);
tq_lease tq_line_remove_first(tq_line *line);
