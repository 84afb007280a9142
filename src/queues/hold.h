/*
 * Law 3: a hold keeps a step's leases open while items made from them wait on private queues. Each
 * such item has a reference. The last release ends the leases, and releases the parent holds, with
 * the worst outcome that any release reported. Only a hold's maker adds to it, before its release.
 */
#pragma once

#include "core/error.h"

typedef struct tq_hold tq_hold;

/* From best to worst. */
typedef enum tq_outcome { TQ_SETTLED, TQ_ABANDONED, TQ_BLAMED } tq_outcome;

/* With room for `room` leases and parents in all. Pooled. */
tq_status tq_hold_new(size_t room, tq_hold **hold);

/* Takes the lease. It keeps what it needs of the handle alive, even past tq_queue_release. */
void tq_hold_add_lease(tq_hold *hold, tq_queue *queue, const tq_lease *lease);

/* Retains `parent`. */
void tq_hold_add_parent(tq_hold *hold, tq_hold *parent);

/* Items put with this hold from now on are served alone, as if they had failed before (law 4). */
void tq_hold_mark_suspect(tq_hold *hold);
bool tq_hold_is_suspect(const tq_hold *hold);

tq_hold *tq_hold_retain(tq_hold *hold);

/* Any thread. It uses no stack per ancestor, however long the line of parents. */
void tq_hold_release(tq_hold *hold, tq_outcome outcome);
