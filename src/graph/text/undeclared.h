/* The queues that a pipeline uses, and neither declares nor makes with queue_generator. */
#pragma once

#include "graph/program.h"

typedef struct tq_queue_use {
    const char *name; /* borrowed from the pipeline */
    tq_position position;
} tq_queue_use;

typedef TQ_ARRAY(tq_queue_use) tq_queue_uses;

/* The first use of each such queue, in order. The caller frees the array, even after a failure. */
tq_status tq_find_undeclared(const tq_pipeline *pipeline, tq_queue_uses *found);
