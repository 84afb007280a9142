/* What the subcommands share. Each has a file of its own, and a row in main.c. */
#pragma once

#include "core/error.h"

#include <argp.h>

typedef enum tq_exit {
    TQ_EXIT_DONE,
    TQ_EXIT_FAILED,
    TQ_EXIT_USAGE,
    TQ_EXIT_TIMED_OUT,
    TQ_EXIT_INTERRUPTED = 130,
} tq_exit;

/* `argv[0]` is "tenq NAME". */
tq_exit tq_command_run(int argc, char **argv);
tq_exit tq_command_check(int argc, char **argv);
tq_exit tq_command_create(int argc, char **argv);
tq_exit tq_command_put(int argc, char **argv);
tq_exit tq_command_get(int argc, char **argv);
tq_exit tq_command_close(int argc, char **argv);
tq_exit tq_command_reopen(int argc, char **argv);
tq_exit tq_command_rm(int argc, char **argv);
tq_exit tq_command_ls(int argc, char **argv);
tq_exit tq_command_serve(int argc, char **argv);

/* Exits on wrong usage, and after --help. */
void tq_parse_line(const struct argp *parser, int argc, char **argv, void *input);

/* The exit status for `status`. If that is a failure, its message goes to standard error. */
tq_exit tq_report(tq_status status);

/* The value of a numeric option. Anything but a whole number in range is a usage error. */
uint64_t tq_option_count(const struct argp_state *state, const char *option, const char *text,
                         uint64_t least, uint64_t most);
