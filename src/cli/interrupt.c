#include "cli/interrupt.h"

#include "cli/command.h"
#include "sched/wait.h"

#include <signal.h>
#include <unistd.h>

/* timeout(1) and its like signal the process and then its group. That is one request, not two. */
#define ECHO_WINDOW (10 * TQ_MILLISECOND)
/* Time enough for an abandoned run to give its items back, unless a user function is stuck. */
#define GRACE_SECONDS 1

static atomic_int received;
static _Atomic tq_time first_at;

static void exit_now(int number) {
    (void)number;
    _exit(TQ_EXIT_INTERRUPTED);
}

static void note_interrupt(int number) {
    (void)number;
    if (received == 0)
        first_at = tq_now();
    else if (tq_now() - first_at < ECHO_WINDOW)
        return;
    if (++received == 2) {
        signal(SIGALRM, exit_now);
        alarm(GRACE_SECONDS);
    }
}

static bool is_interrupted(void *context) {
    int *answered = context;
    if (*answered == received)
        return false;
    ++*answered;
    return true;
}

void tq_catch_interrupts(void) {
    static int answered;
    tq_on_wait(is_interrupted, &answered);
    struct sigaction action = {.sa_handler = note_interrupt};
    sigfillset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

int tq_interrupt_count(void) {
    return received;
}
