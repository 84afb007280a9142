/* `FILE [name=value...]` and `--plugin`, for the subcommands that read a .tq file. */
#pragma once

#include "cli/command.h"

typedef struct tq_program_file {
    const char *path;
    const char *const *params;
    bool is_optional; /* set before parsing; `path` may then stay NULL */
} tq_program_file;

/* A child parser, whose input is a tq_program_file. It loads each plug-in as it meets it. */
extern const struct argp_child tq_program_file_parser[];

/* With `only_checking`, parameters that stand for text may be missing. */
tq_status tq_program_file_load(const tq_program_file *file, bool only_checking,
                               tq_pipeline **pipeline);
