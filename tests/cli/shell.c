#include "cli/shell.h"

#include "core/base.h"

#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char home[PATH_MAX], scratch[PATH_MAX];
static char *latest_out, *latest_err;

/* The lines that are running. The first place is that of shell_start. */
static pid_t running[8];

static void set_path(const char *name, const char *start, const char *rest) {
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s%s", start, rest);
    setenv(name, path, true);
}

int enter_scratch(void **state) {
    (void)state;
    assert_non_null(getenv("TENQ_BUILD"));
    assert_non_null(getcwd(home, sizeof home));
    snprintf(scratch, sizeof scratch, "%s/tests/cli/scratch-XXXXXX", getenv("TENQ_BUILD"));
    assert_non_null(mkdtemp(scratch));
    set_path("EXAMPLES", home, "/examples");
    set_path("TENQ_DIR", scratch, "/queues");
    return chdir(scratch);
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
    (void)info, (void)type, (void)walk;
    return remove(path);
}

int leave_scratch(void **state) {
    (void)state;
    for (size_t place = 0; place < TQ_COUNT_OF(running); place++) {
        if (running[place]) {
            kill(-running[place], SIGKILL);
            shell_finish(running[place]);
        }
    }
    return chdir(home) || nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* The contents, and a NUL. A missing file is empty. */
static char *load_file(const char *path, size_t *length) {
    char *contents, block[4096];
    FILE *file = fopen(path, "re"), *copy = open_memstream(&contents, length);
    for (size_t got; file && (got = fread(block, 1, sizeof block, file)) > 0;)
        fwrite(block, 1, got, copy);
    if (file)
        fclose(file);
    fclose(copy);
    return contents;
}

typedef struct log_names {
    char out[32], err[32];
} log_names;

/* A precision of zero prints no digit for the first place. */
static log_names logs_at(size_t place) {
    log_names names;
    snprintf(names.out, sizeof names.out, "stdout%.0zu", place);
    snprintf(names.err, sizeof names.err, "stderr%.0zu", place);
    return names;
}

/* Each line is a process group, so that a test that fails leaves nothing running. */
static pid_t start_at(size_t place, const char *line) {
    assert_true(place < TQ_COUNT_OF(running) && !running[place]);
    log_names logs = logs_at(place);
    char script[4096];
    snprintf(script, sizeof script, "PATH=$TENQ_BUILD:$PATH; exec >%s 2>%s; %s", logs.out, logs.err,
             line);
    unlink(logs.out);
    unlink(logs.err);
    char *words[] = {"sh", "-c", script, NULL};
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    assert_int_equal(posix_spawnp(&running[place], "sh", NULL, &attributes, words, environ), 0);
    posix_spawnattr_destroy(&attributes);
    return running[place];
}

static size_t place_of(pid_t process, size_t from) {
    while (from < TQ_COUNT_OF(running) && running[from] != process)
        from++;
    return from;
}

pid_t shell_start(const char *line) {
    return start_at(0, line);
}

pid_t shell_beside(const char *line) {
    return start_at(place_of(0, 1), line);
}

outcome shell_finish(pid_t process) {
    int status;
    assert_int_equal(waitpid(process, &status, 0), process);
    size_t place = place_of(process, 0);
    running[place] = 0;
    free(latest_out);
    free(latest_err);
    latest_out = load_file(logs_at(place).out, &(size_t){0});
    latest_err = load_file(logs_at(place).err, &(size_t){0});
    /* A sanitizer's report exits with 1, as an expected error does. */
    if (strstr(latest_err, "Sanitizer") || strstr(latest_err, "runtime error"))
        fail_msg("%s", latest_err);
    return (outcome){WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), latest_out,
                     latest_err};
}

outcome shell(const char *line) {
    return shell_finish(shell_start(line));
}

outcome assert_exits(const char *line, int status, const char *part) {
    outcome result = shell(line);
    if (result.status != status || !strstr(result.err, part))
        fail_msg("%s\nexpected %d and \"%s\", got %d and:\n%s", line, status, part, result.status,
                 result.err);
    return result;
}

void assert_outputs(const char *line, const char *out) {
    outcome result = assert_exits(line, 0, "");
    assert_string_equal(result.err, "");
    assert_string_equal(result.out, out);
}

void save_text(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

void await_text(const char *path, const char *part) {
    /* The limit only turns a hang into a failure. */
    for (int turns = 0; turns < 30000; turns++) {
        size_t length;
        char *contents = load_file(path, &length);
        bool found = memmem(contents, length, part, strlen(part));
        free(contents);
        if (found)
            return;
        usleep(2000);
    }
    fail_msg("%s never had \"%s\"", path, part);
}

static const char *listing_of(const char *name) {
    char line[256];
    snprintf(line, sizeof line, "tenq ls --json | grep -F '{\"name\":\"%s\"'", name);
    return shell_finish(shell_beside(line)).out;
}

void assert_listed(const char *name, const char *part) {
    const char *listing = listing_of(name);
    if (!strstr(listing, part))
        fail_msg("expected %s in %s", part, listing);
}

void await_listed(const char *name, const char *part) {
    /* The limit only turns a hang into a failure. */
    for (time_t limit = time(NULL) + 60; time(NULL) < limit; usleep(2000))
        if (strstr(listing_of(name), part))
            return;
    assert_listed(name, part);
}

enum { NPY_PREFIX = 10, NPY_HEADER = 118 };

void save_rows(const char *path, const float *elements, size_t rows, size_t width) {
    char header[NPY_HEADER];
    snprintf(header, sizeof header,
             "{'descr': '<f4', 'fortran_order': False, 'shape': (%zu, %zu), }", rows, width);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fprintf(file, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, NPY_HEADER, 0, NPY_HEADER - 1, header);
    fwrite(elements, sizeof(float), rows * width, file);
    assert_int_equal(fclose(file), 0);
}

size_t load_rows(const char *path, size_t width, float **elements) {
    size_t length;
    char *contents = load_file(path, &length);
    assert_true(length > NPY_PREFIX);
    size_t start = NPY_PREFIX + (uint8_t)contents[8] + 256 * (uint8_t)contents[9];
    const char *shape = strchr(contents + NPY_PREFIX, '(');
    assert_non_null(shape);
    size_t rows = strtoull(shape + 1, NULL, 10), bytes = rows * width * sizeof(float);
    assert_true(start + bytes <= length);
    *elements = memmove(contents, contents + start, bytes);
    return rows;
}
