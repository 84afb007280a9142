#include "cli/shell.h"

#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static char home[PATH_MAX], scratch[PATH_MAX];
static char *latest_out, *latest_err;
static pid_t running;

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
    if (running) {
        kill(running, SIGKILL);
        shell_finish(running);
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

pid_t shell_start(const char *line) {
    char script[4096];
    snprintf(script, sizeof script, "PATH=$TENQ_BUILD:$PATH; exec >stdout 2>stderr; %s", line);
    unlink("stdout");
    unlink("stderr");
    char *words[] = {"sh", "-c", script, NULL};
    assert_int_equal(posix_spawnp(&running, "sh", NULL, NULL, words, environ), 0);
    return running;
}

outcome shell_finish(pid_t process) {
    int status;
    assert_int_equal(waitpid(process, &status, 0), process);
    running = 0;
    free(latest_out);
    free(latest_err);
    latest_out = load_file("stdout", &(size_t){0});
    latest_err = load_file("stderr", &(size_t){0});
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
