#include "sched/wait.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define CHECK_INTERVAL (50 * TQ_MILLISECOND)

static _Thread_local struct {
    bool (*interrupted)(void *context);
    void *context;
    tq_time due; /* kept across sleeps, so that a stream of short ones is checked too */
} check;

void tq_on_wait(bool (*interrupted)(void *context), void *context) {
    check.interrupted = interrupted;
    check.context = context;
}

tq_time tq_now(void) {
    return tq_read_clock(CLOCK_MONOTONIC);
}

bool tq_has_ticked(tq_time *tick) {
    tq_time before = *tick;
    *tick = tq_coarse_now();
    return before != 0 && before != *tick;
}

tq_time tq_deadline(double timeout) {
    if (!(timeout > 0))
        return 0;
    return timeout > 1e9 ? TQ_NEVER : tq_now() + (tq_time)(timeout * 1e9);
}

static tq_status check_if_due(tq_time now) {
    if (!check.interrupted || now < check.due)
        return TQ_OK;
    check.due = now + CHECK_INTERVAL;
    return check.interrupted(check.context) ? tq_fail_static(TQ_INTERRUPTED, "interrupted") : TQ_OK;
}

tq_status tq_check_wait(tq_time deadline) {
    tq_time now = tq_now();
    return now >= deadline ? tq_fail_static(TQ_TIMEOUT, "timed out") : check_if_due(now);
}

static int futex_op(int op, tq_reach reach) {
    return reach == TQ_THIS_PROCESS ? op | FUTEX_PRIVATE_FLAG : op;
}

int tq_nap_on(_Atomic uint32_t *word, uint32_t expected, tq_time deadline, tq_reach reach) {
    struct timespec limit = {deadline / TQ_SECOND, deadline % TQ_SECOND};
    long result = syscall(SYS_futex, word, futex_op(FUTEX_WAIT_BITSET, reach), expected,
                          deadline == TQ_NEVER ? NULL : &limit, NULL, FUTEX_BITSET_MATCH_ANY);
    return result == 0 ? 0 : errno;
}

tq_status tq_sleep_on(_Atomic uint32_t *word, uint32_t expected, tq_time deadline, tq_reach reach) {
    tq_time until = deadline;
    if (check.interrupted) {
        TQ_TRY(check_if_due(tq_now()));
        until = TQ_MIN(deadline, check.due);
    }
    int code = tq_nap_on(word, expected, until, reach);
    if (code == EINTR)
        check.due = 0;
    if (code == ETIMEDOUT && until == deadline)
        return tq_fail_static(TQ_TIMEOUT, "timed out");
    return TQ_OK;
}

void tq_wake_sleepers(_Atomic uint32_t *word, tq_reach reach) {
    syscall(SYS_futex, word, futex_op(FUTEX_WAKE, reach), INT_MAX);
}

void tq_wake_one_sleeper(_Atomic uint32_t *word, tq_reach reach) {
    syscall(SYS_futex, word, futex_op(FUTEX_WAKE, reach), 1);
}
