/* The work of `tenq get`: writes items out in batches, and settles each batch once it is out. */
#pragma once

#include "io/blocking.h"

typedef struct tq_drain {
    tq_blocker blocker;
    tq_npy_writer *writer; /* one of these two is set */
    tq_printer *printer;
    uint64_t left;  /* items that may still be taken */
    double timeout; /* for each */
} tq_drain;

/* TQ_OK at the end of the stream, or when none is `left`. What was not written out goes back. */
tq_status tq_drain_queue(tq_drain *drain, tq_queue *queue);
