/*
 * Runs the built command as a user would. Each test has an empty folder of its own as its working
 * directory, and its lines of shell have `tenq` on the path, and $TENQ_BUILD and $EXAMPLES set.
 */
#pragma once

#include "support/test.h"

#include <sys/types.h>

#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)
int enter_scratch(void **state);
int leave_scratch(void **state);

/* The output is borrowed until the next command ends. */
typedef struct outcome {
    int status; /* minus the signal's number, if one killed it */
    const char *out, *err;
} outcome;

/* One at a time. Standard output and error go to the files "stdout" and "stderr". */
pid_t shell_start(const char *line);
/* A few more may run beside it. Their files are "stdout1", "stdout2" and so on. */
pid_t shell_beside(const char *line);
outcome shell_finish(pid_t process);
outcome shell(const char *line);

/* The line exits with 0, having printed exactly `out` and no error. */
void assert_outputs(const char *line, const char *out);
/* The line exits with `status`, and its standard error contains `part`. */
outcome assert_exits(const char *line, int status, const char *part);

void save_text(const char *path, const char *text);
/* Waits until the file contains `part`. */
void await_text(const char *path, const char *part);

/* The queue's object in `tenq ls --json` contains `part`: now, or sooner or later. */
void assert_listed(const char *name, const char *part);
void await_listed(const char *name, const char *part);

/* .npy files of float32, with `width` in a row. */
void save_rows(const char *path, const float *elements, size_t rows, size_t width);
/* Checks that the file has the rows its header states, and counts them. Free the elements. */
size_t load_rows(const char *path, size_t width, float **elements);
