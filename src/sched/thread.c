#include "sched/thread.h"

#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

tq_status tq_thread_start(pthread_t *thread, const char *name, void *(*body)(void *),
                          void *argument) {
    /* A fault must still reach its handler, on the thread that caused it. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < TQ_COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int code = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code != 0)
        return tq_fail_errno(code, "cannot start a thread");
    pthread_setname_np(*thread, name);
    return TQ_OK;
}

/* Reads up to two numbers. Those that are absent, or are "max", stay as they were. */
static void read_numbers(const char *folder, const char *name, double *first, double *second) {
    char path[PATH_MAX + 32], line[64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    if (fgets(line, sizeof line, file))
        sscanf(line, "%lf %lf", first, second);
    fclose(file);
}

static double quota_of_folder(const char *folder) {
    double quota = -1, period = -1, unused;
    read_numbers(folder, "cpu.max", &quota, &period);
    read_numbers(folder, "cpu.cfs_quota_us", &quota, &unused);
    read_numbers(folder, "cpu.cfs_period_us", &period, &unused);
    return quota > 0 && period > 0 ? quota / period : HUGE_VAL;
}

/* A group is limited by each of its ancestors too. */
static double quota_of_group(const char *root, const char *hierarchy, const char *group) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s%s/", root, hierarchy, group);
    size_t top = strlen(root) + strlen(hierarchy);
    double tightest = HUGE_VAL;
    for (char *slash; (slash = strrchr(folder, '/')) && slash >= folder + top;) {
        *slash = '\0';
        tightest = fmin(tightest, quota_of_folder(folder));
    }
    return tightest;
}

double tq_cgroup_quota(const char *membership, const char *cgroup_root) {
    FILE *file = fopen(membership, "re");
    if (!file)
        return HUGE_VAL;
    double tightest = HUGE_VAL;
    /* Lines are "id:controllers:/group". Version 2 has no controllers there. */
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        for (char *controller; group && (controller = strsep(&controllers, ","));)
            if (!*controller || strcmp(controller, "cpu") == 0)
                tightest =
                    fmin(tightest, quota_of_group(cgroup_root, *controller ? "/cpu" : "", group));
    }
    fclose(file);
    return tightest;
}

static double quota;

static void read_quota(void) {
    quota = tq_cgroup_quota("/proc/self/cgroup", "/sys/fs/cgroup");
}

unsigned tq_usable_cores(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_quota);
    cpu_set_t masks[8]; /* 8,192 cores, the most that Linux can be built for */
    int allowed =
        sched_getaffinity(0, sizeof masks, masks) == 0 ? CPU_COUNT_S(sizeof masks, masks) : 1;
    /* Rounded down: a worker beyond the quota gets the whole process throttled. */
    return (unsigned)fmax(1, fmin(allowed, floor(quota)));
}
