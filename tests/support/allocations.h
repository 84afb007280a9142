/* The linker sends tenq's calls of malloc and its kin here, to be counted or made to fail. */
#pragma once

#include "tenq.h"

/* How many allocations all threads have asked for. */
size_t allocation_count(void);

/*
 * Runs `scenario` with its first allocation failing, then its second, and so on until it succeeds
 * with none failing. Each run must give TQ_OK or TQ_NO_MEMORY; the leak checker sees to the rest.
 */
void fail_each_allocation(tq_status (*scenario)(void *context), void *context);
