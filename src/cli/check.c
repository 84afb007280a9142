/* tenq check */
#include "cli/program_file.h"

#include <stdio.h>

tq_exit tq_command_check(int argc, char **argv) {
    static const struct argp parser = {
        .children = tq_program_file_parser,
        .doc = "Find the errors in a .tq file without running it. It opens no data file and no "
               "queue, so parameters that are paths may be left out.\v"
               "Example:\n  tenq check sort.tq",
    };
    tq_program_file file = {0};
    tq_parse_line(&parser, argc, argv, &file);

    tq_pipeline *pipeline;
    tq_status status = tq_program_file_load(&file, true, &pipeline);
    if (status == TQ_OK) {
        printf("%s: ok\n", file.path);
        tq_pipeline_free(pipeline);
    }
    return tq_report(status);
}
