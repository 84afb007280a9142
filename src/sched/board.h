/* Where a thread offers the shares of a job to idle workers. parallel.c has the protocol. */
#pragma once

#include "sched/parallel.h"
#include "sched/sched.h"

#include <fenv.h>

typedef struct tq_board {
    _Atomic uint32_t unclaimed; /* the first such share in the low half, their end in the high */
    _Atomic uint32_t helped; /* twice the shares that helpers finished, + 1 if the owner sleeps */
    atomic_bool is_owned;
    tq_range_job job;
    void *context;
    size_t count, shares;
    femode_t mode; /* how the owner rounds and treats denormals; helpers must do the same (law 1) */
} tq_board;

static inline bool tq_board_has_shares(const tq_board *board) {
    uint32_t unclaimed = board->unclaimed;
    return (uint16_t)unclaimed < unclaimed >> 16;
}

/* Does one share. False if none was left. */
bool tq_board_help(tq_board *board);

/* The rest is in sched.c. */

/* The scheduler whose workers serve this thread, or NULL; and the most threads for a job, or 0. */
tq_sched *tq_sched_here(unsigned *most_threads);
/* This thread's own board if it is one of the workers, and otherwise one that such threads share.
 */
tq_board *tq_sched_board(tq_sched *sched);
/* Sets one more worker searching, unless one is. */
void tq_sched_rouse(tq_sched *sched);
