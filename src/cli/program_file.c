#include "cli/program_file.h"

#include "graph/program.h"
#include "graph/text/parse.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OPTION_PLUGIN = 0x100 };

/* The library stays loaded, since its ops stay registered. */
static tq_status load_plugin(const char *path) {
    /* Without a slash, dlopen would search the system's folders and not this one. */
    char located[PATH_MAX + 2];
    snprintf(located, sizeof located, "%s%s", strchr(path, '/') ? "" : "./", path);
    void *library = dlopen(located, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return tq_fail(TQ_IO, "cannot load the plug-in: %s", dlerror());
    __typeof__(tq_plugin_init) *init = dlsym(library, "tq_plugin_init");
    if (!init)
        return tq_fail(TQ_INVALID, "%s is not a plug-in: it does not define tq_plugin_init", path);
    tq_fail_static(TQ_FAILED, "tq_plugin_init failed");
    return init() == TQ_OK ? TQ_OK : tq_fail_within(TQ_FAILED, "%s", path);
}

static void read_operands(struct argp_state *state, tq_program_file *file) {
    char **operands = state->argv + state->next;
    file->path = operands[0];
    file->params = (const char *const *)operands + 1;
    for (const char *const *param = file->params; *param; param++) {
        if (!strchr(*param, '=') || **param == '=')
            argp_error(state, "'%s' is not name=value; write parameters with no spaces", *param);
    }
}

static error_t parse_option(int key, char *arg, struct argp_state *state) {
    switch (key) {
    case OPTION_PLUGIN:
        if (tq_report(load_plugin(arg)) != TQ_EXIT_DONE)
            exit(TQ_EXIT_FAILED);
        return 0;
    case ARGP_KEY_ARGS:
        read_operands(state, state->input);
        return 0;
    case ARGP_KEY_NO_ARGS:
        if (!((tq_program_file *)state->input)->is_optional)
            argp_error(state, "a .tq file is needed");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option options[] = {
    {"plugin", OPTION_PLUGIN, "LIB", 0, "Load user ops from a shared library; may be repeated", 0},
    {0},
};

static const struct argp parser = {
    .options = options, .parser = parse_option, .args_doc = "FILE [name=value...]"};

const struct argp_child tq_program_file_parser[] = {{.argp = &parser}, {0}};

tq_status tq_program_file_load(const tq_program_file *file, bool only_checking,
                               tq_pipeline **pipeline) {
    TQ_TRY((only_checking ? tq_pipeline_load_to_check : tq_pipeline_load)(file->path, file->params,
                                                                          pipeline));
    if ((*pipeline)->programs.count > 0)
        return TQ_OK;
    tq_pipeline_free(*pipeline);
    return tq_fail(TQ_INVALID, "%s: the file has no program; write program NAME { ... }",
                   file->path);
}
