/*
 * The owner of a board writes a job on it, and publishes that by storing `unclaimed`. Anyone claims
 * a share by shrinking that range, and reads the job only afterwards: the owner leaves it alone
 * until every claimed share is done, so a claim is always on the job that is there. The owner
 * claims from the front and helpers from the back, which keeps a tensor's halves in the same caches
 * from one op to the next.
 *
 * Boards belong to a scheduler, and so outlive whoever looks at them. Everything here is
 * sequentially consistent. A helper's addition to `helped` carries its results to the owner.
 */
#include "sched/board.h"
#include "sched/thread.h"

enum {
    MOST_SHARES = 256, /* enough to keep any crew even; more would only cut up the streams */
    FRONT = 1,         /* the units of `unclaimed` */
    BACK = 1 << 16,
    OWNER_SLEEPS = 1, /* and of `helped` */
    ONE_HELPED = 2,
};

/* A share of a large job takes about this long, unless its helper has lost its core. */
#define SPIN_TIME (50 * TQ_MICROSECOND)

/* ---- Boards ---- */

static bool do_share(tq_board *board, bool is_owner) {
    uint32_t unclaimed = board->unclaimed;
    do {
        if (unclaimed % BACK >= unclaimed / BACK)
            return false;
    } while (!atomic_compare_exchange_weak(&board->unclaimed, &unclaimed,
                                           is_owner ? unclaimed + FRONT : unclaimed - BACK));
    size_t share = is_owner ? unclaimed % BACK : unclaimed / BACK - 1;
    size_t each = board->count / board->shares, longer = board->count % board->shares;
    size_t first = share * each + TQ_MIN(share, longer);
    if (!is_owner)
        fesetmode(&board->mode);
    board->job(board->context, first, first + each + (share < longer));
    return true;
}

bool tq_board_help(tq_board *board) {
    femode_t own;
    fegetmode(&own);
    if (!do_share(board, false))
        return false;
    fesetmode(&own);
    if (atomic_fetch_add(&board->helped, ONE_HELPED) & OWNER_SLEEPS)
        tq_wake_sleepers(&board->helped, TQ_THIS_PROCESS);
    return true;
}

static void await_helpers(tq_board *board, size_t shares) {
    tq_time give_up = 0;
    for (uint32_t helped; (helped = board->helped) / ONE_HELPED < shares;) {
        give_up = give_up ? give_up : tq_now() + SPIN_TIME;
        if (tq_now() < give_up)
            tq_relax();
        else if (atomic_compare_exchange_weak(&board->helped, &helped, helped | OWNER_SLEEPS))
            tq_nap_on(&board->helped, helped | OWNER_SLEEPS, TQ_NEVER, TQ_THIS_PROCESS);
    }
}

/* ---- The pool, for threads outside any run ---- */

static struct {
    atomic_bool is_tried;
    tq_sched *_Atomic sched; /* NULL on one core, or if it could not be started */
} pool;

/* The workers did not come along. What they used is left alone, since they may have held locks. */
static void forget_pool(void) {
    static tq_sched *volatile parents;
    parents = pool.sched ? pool.sched : parents;
    pool.sched = NULL;
    pool.is_tried = false;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_pool);
}

static tq_sched *process_pool(void) {
    if (!pool.is_tried && !atomic_exchange(&pool.is_tried, true)) {
        unsigned helpers = TQ_MIN(tq_usable_cores(), MOST_SHARES) - 1;
        tq_sched *sched;
        if (helpers > 0 && tq_sched_new(helpers, &sched) == TQ_OK)
            pool.sched = sched;
    }
    return pool.sched;
}

void tq_parallel_split(size_t count, size_t shares, tq_range_job job, void *context) {
    unsigned most_threads;
    tq_sched *sched = tq_sched_here(&most_threads);
    shares = TQ_MIN(shares, most_threads ? TQ_MIN(most_threads, MOST_SHARES) : MOST_SHARES);
    if (!sched && shares > 1)
        sched = process_pool();
    tq_board *board = sched && shares > 1 ? tq_sched_board(sched) : NULL;
    if (!board || atomic_exchange(&board->is_owned, true)) {
        job(context, 0, count);
        return;
    }
    board->job = job;
    board->context = context;
    board->count = count;
    board->shares = shares;
    fegetmode(&board->mode);
    board->helped = 0;
    board->unclaimed = (uint32_t)shares * BACK;
    tq_sched_rouse(sched);
    while (do_share(board, true))
        shares--;
    await_helpers(board, shares);
    board->is_owned = false;
}
