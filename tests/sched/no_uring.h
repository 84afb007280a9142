/* Runs tests with io_uring, and again as in a container that refuses it. */
#pragma once

#include "support/test.h"

#include <errno.h>

/* Makes io_uring_setup fail with `code` in this process from now on; false if it cannot. */
bool refuse_uring(int code);

#define run_with_and_without_uring(tests, setup, teardown)              \
    (cmocka_run_group_tests_name("io_uring", tests, setup, teardown) || \
     (refuse_uring(EPERM) && cmocka_run_group_tests_name("poll", tests, setup, teardown)))
