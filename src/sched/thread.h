/* Threads that tenq starts, and how many are worth having. */
#pragma once

#include "core/error.h"

#include <pthread.h>

/* A joinable thread that blocks asynchronous signals, so that they reach the user's threads. */
tq_status tq_thread_start(pthread_t *thread, const char *name, void *(*body)(void *),
                          void *argument);

/* What the affinity mask and the cgroup quota allow; at least 1. */
unsigned tq_usable_cores(void);

/* The tightest CPU quota, in cores, of the cgroups that `membership` lists; HUGE_VAL if none. */
double tq_cgroup_quota(const char *membership, const char *cgroup_root);
