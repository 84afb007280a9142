/* The tenq command: finds the subcommand, and hands it the rest of the line. */
#include "cli/command.h"

#include "core/suggest.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct command {
    const char *name, *summary;
    tq_exit (*main)(int argc, char **argv);
} commands[] = {
    {"run", "Run the programs of a .tq file", tq_command_run},
    {"check", "Find the errors in a .tq file without running it", tq_command_check},
    {"create", "Make a shared queue", tq_command_create},
    {"put", "Put rows of a .npy file, or lines of JSON", tq_command_put},
    {"get", "Get items as lines of JSON, or as a .npy file", tq_command_get},
    {"close", "End a queue's stream", tq_command_close},
    {"reopen", "Start another stream on a closed queue", tq_command_reopen},
    {"rm", "Delete a queue", tq_command_rm},
    {"ls", "List the queues and their counters", tq_command_ls},
    {"serve", "Serve the queues over the PostgreSQL protocol", tq_command_serve},
};

enum { COMMAND_COUNT = TQ_COUNT_OF(commands) };

static const struct command *find_command(const struct argp_state *state, const char *name) {
    tq_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < COMMAND_COUNT; i++) {
        if (strcmp(name, commands[i].name) == 0)
            return &commands[i];
        tq_suggest(&suggestion, commands[i].name);
    }
    const char *extension = strrchr(name, '.');
    if (extension && strcmp(extension, ".tq") == 0)
        tq_fail(TQ_INVALID, "a command comes first, as in: tenq run %s", name);
    else
        tq_fail_unknown(TQ_INVALID, "command", &suggestion);
    argp_error(state, "%s", tq_last_error());
    return NULL;
}

static error_t dispatch(int key, char *arg, struct argp_state *state) {
    (void)arg;
    if (key == ARGP_KEY_NO_ARGS)
        argp_state_help(state, stderr,
                        (ARGP_HELP_STD_HELP & ~ARGP_HELP_EXIT_OK) | ARGP_HELP_EXIT_ERR);
    if (key != ARGP_KEY_ARGS)
        return ARGP_ERR_UNKNOWN;
    char **rest = state->argv + state->next, title[32];
    const struct command *command = find_command(state, rest[0]);
    snprintf(title, sizeof title, "tenq %s", command->name);
    rest[0] = title;
    *(tq_exit *)state->input = command->main(state->argc - state->next, rest);
    return 0;
}

static void print_version(FILE *stream, struct argp_state *state) {
    (void)state;
    fputs("tenq " TQ_VERSION "\n", stream);
}

/* Were a queue's file to get the number of a closed stream, a message would be written into it. */
static void plug_closed_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
}

int main(int argc, char **argv) {
    plug_closed_streams();
    /* Whole lines, since many commands may share a terminal or a log. */
    setvbuf(stderr, NULL, _IOLBF, 0);
    /* A closed pipe or a size limit is an error to report, once files and queues are in order. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    argp_err_exit_status = TQ_EXIT_USAGE;
    argp_program_version_hook = print_version;

    struct argp_option listing[COMMAND_COUNT + 3] = {{.doc = "Commands:"}};
    for (int i = 0; i < COMMAND_COUNT; i++)
        listing[i + 1] = (struct argp_option){.name = commands[i].name,
                                              .flags = OPTION_DOC | OPTION_NO_USAGE,
                                              .doc = commands[i].summary};
    listing[COMMAND_COUNT + 1] = (struct argp_option){.doc = "Options:", .group = -1};
    const struct argp parser = {
        .options = listing,
        .parser = dispatch,
        .args_doc = "COMMAND [ARGUMENT...]",
        .doc = "Move tensors through pipelines.\v"
               "Example:\n  tenq run sort.tq input=in.npy output=out.npy\n\n"
               "'tenq COMMAND --help' describes a command. Exit status: 0 done, 1 failed, "
               "2 wrong usage, 3 timed out, 130 interrupted.",
    };
    tq_exit result = TQ_EXIT_FAILED;
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &result);
    return result;
}
