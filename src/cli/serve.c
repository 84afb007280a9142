/* tenq serve */
#include "cli/interrupt.h"
#include "cli/program_file.h"

#include "sched/wait.h"
#include "server/server.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { USUAL_PORT = 5432, LONGEST_PASSWORD = 1024 };
/* With the clients gone, an output queue may stay full. The steps' items then go back. */
#define DRAIN_SECONDS 2.0

typedef struct request {
    tq_program_file file;
    tq_server_options options;
    const char *password_path;
    char password[LONGEST_PASSWORD + 1];
} request;

enum {
    OPTION_SOCKET_DIR = 0x200,
    OPTION_PORT,
    OPTION_LISTEN,
    OPTION_PASSWORD_FILE,
    OPTION_CERTIFICATE,
    OPTION_KEY,
    OPTION_MAX_CONNECTIONS,
};

static void check_options(const struct argp_state *state, const request *asked) {
    const tq_server_options *options = &asked->options;
    if (!options->certificate != !options->key)
        argp_error(state, "--tls-cert and --tls-key go together");
    if (!options->listen && (options->certificate || asked->password_path || options->port == 0))
        argp_error(state, "a password, TLS and --port 0 are for TCP, which needs --listen");
}

static error_t parse_option(int key, char *arg, struct argp_state *state) {
    request *asked = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &asked->file;
        return 0;
    case OPTION_SOCKET_DIR:
        asked->options.socket_folder = arg;
        return 0;
    case OPTION_PORT:
        asked->options.port = tq_option_count(state, "--port", arg, 0, UINT16_MAX);
        return 0;
    case OPTION_LISTEN:
        asked->options.listen = arg;
        return 0;
    case OPTION_PASSWORD_FILE:
        asked->password_path = arg;
        return 0;
    case OPTION_CERTIFICATE:
        asked->options.certificate = arg;
        return 0;
    case OPTION_KEY:
        asked->options.key = arg;
        return 0;
    case OPTION_MAX_CONNECTIONS:
        asked->options.max_connections =
            tq_option_count(state, "--max-connections", arg, 1, TQ_MAX_CONSUMERS);
        return 0;
    case ARGP_KEY_END:
        check_options(state, asked);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* The file's one line, without a byte order mark or a line break. It may be a pipe. */
static tq_status read_password(request *asked) {
    const char *path = asked->password_path;
    FILE *file = fopen(path, "re");
    size_t length = file ? fread(asked->password, 1, sizeof asked->password, file) : 0;
    int code = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (code != 0)
        return tq_fail_errno(code, "cannot read the password in %s", path);
    if (length > LONGEST_PASSWORD)
        return tq_fail(TQ_LIMIT, "%s: a password has at most %d bytes", path, LONGEST_PASSWORD);
    char *start = asked->password + (strncmp(asked->password, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    char *end = start + strcspn(start, "\r\n");
    if (end == start || end + strspn(end, "\r\n") != asked->password + length)
        return tq_fail(TQ_INVALID, "%s must hold the password as one line of UTF-8", path);
    *end = 0;
    asked->options.password = start;
    return TQ_OK;
}

static void print_quoted(const char *word) {
    const char *plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-:";
    bool bare = !word[strspn(word, plain)];
    fputs(bare ? "" : "'", stdout);
    for (; *word; word++)
        *word == '\'' ? fputs("'\\''", stdout) : putchar(*word);
    fputs(bare ? "" : "'", stdout);
}

static void print_line(const char *start, const tq_server *server) {
    printf("  %s -h ", start);
    print_quoted(tq_server_socket_folder(server));
    printf(" -p %u\n", tq_server_port(server));
}

static void announce(const tq_server *server, const tq_server_options *options) {
    puts("tenq: serving this machine's queues. To connect, and to measure:");
    print_line("psql", server);
    print_line("echo \"SELECT enqueue('bench', ARRAY[1,2]::float4[]); SELECT dequeue('bench');\" | "
               "pgbench -n -f - -M prepared -c 16 -T 5",
               server);
    if (options->listen)
        printf("tenq: also on %s, port %u, with the password%s\n", options->listen,
               tq_server_port(server), options->certificate ? " and TLS" : "");
    puts("tenq: ready");
    fflush(stdout);
}

/* Until a signal, or a failure of the run. After a natural end, clients still read the outputs. */
static void await_stop(tq_run *run) {
    tq_status status = run ? tq_run_wait(run, TQ_FOREVER) : TQ_OK;
    _Atomic uint32_t nothing = 0;
    while (status == TQ_OK && tq_interrupt_count() == 0)
        status = tq_sleep_on(&nothing, 0, TQ_NEVER, TQ_THIS_PROCESS);
}

static tq_status end_run(tq_run *run) {
    tq_run_stop(run);
    tq_run_wait(run, DRAIN_SECONDS);
    if (!tq_run_is_over(run))
        tq_run_stop(run);
    tq_on_wait(NULL, NULL);
    tq_status status = tq_run_wait(run, TQ_FOREVER);
    tq_run_free(run);
    return status == TQ_INTERRUPTED ? TQ_OK : status;
}

static tq_status serve(const tq_server_options *options, tq_pipeline *pipeline) {
    /* The usual soft limit is 1,024 descriptors, for the sake of select(). */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    tq_catch_interrupts();
    tq_server *server;
    tq_run *run = NULL;
    TQ_TRY(tq_server_start(options, &server));
    tq_status status = pipeline ? tq_run_start(pipeline, NULL, &run) : TQ_OK;
    if (status == TQ_OK) {
        announce(server, options);
        await_stop(run);
    }
    tq_server_stop(server);
    return run ? end_run(run) : status;
}

tq_exit tq_command_serve(int argc, char **argv) {
    static const struct argp_option options[] = {
        {"socket-dir", OPTION_SOCKET_DIR, "DIR", 0,
         "Put the Unix socket in DIR (default: the queues' folder)", 0},
        {"port", OPTION_PORT, "N", 0, "The port, which also names the socket (default: 5432)", 0},
        {"listen", OPTION_LISTEN, "ADDR", 0,
         "Also serve TCP on ADDR, or '*' for all. It needs a password, and beyond loopback TLS", 0},
        {"password-file", OPTION_PASSWORD_FILE, "FILE", 0,
         "Read the password from FILE (default: $TENQ_PASSWORD)", 0},
        {"tls-cert", OPTION_CERTIFICATE, "FILE", 0, "The server's certificate chain, as PEM", 0},
        {"tls-key", OPTION_KEY, "FILE", 0, "Its private key, as PEM", 0},
        {"max-connections", OPTION_MAX_CONNECTIONS, "N", 0, "Admit N clients (default: 4096)", 0},
        {0},
    };
    static const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .children = tq_program_file_parser,
        .doc = "Serve this machine's shared queues over the PostgreSQL protocol. FILE is optional: "
               "its programs run meanwhile, and the server exits if one fails.\v"
               "By default only this user can connect, over a Unix socket. Ctrl-C or SIGTERM shuts "
               "it down.\n\n"
               "Example:\n  tenq serve --socket-dir /tmp/tenq\n"
               "  psql -h /tmp/tenq -c \"SELECT enqueue('q', ARRAY[1,2]::float4[])\"",
    };
    request asked = {.file.is_optional = true,
                     .options = {.port = USUAL_PORT, .password = getenv("TENQ_PASSWORD")}};
    tq_parse_line(&parser, argc, argv, &asked);

    tq_pipeline *pipeline = NULL;
    tq_status status = asked.password_path ? read_password(&asked) : TQ_OK;
    if (status == TQ_OK && asked.file.path)
        status = tq_program_file_load(&asked.file, false, &pipeline);
    if (status != TQ_OK)
        return tq_report(status);
    tq_exit result = tq_report(serve(&asked.options, pipeline));
    tq_pipeline_free(pipeline);
    return result;
}
