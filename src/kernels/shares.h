/* How a large kernel hands out its work. What a unit computes never depends on who else works. */
#pragma once

#include "core/base.h"

/* How many parts of `size` it takes to cover `count`. */
static inline size_t tq_parts_of(size_t count, size_t size) {
    return (count + size - 1) / size;
}

/* Does the units from `first` up to but not including `end`. */
typedef void (*tq_share)(const void *context, size_t first, size_t end);

/* Does `units` independent units, which together cost about as much as copying `bytes`. */
static inline void tq_share_out(size_t units, size_t bytes, tq_share share, const void *context) {
    (void)bytes;
    share(context, 0, units);
}
