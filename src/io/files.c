#include "io/files.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A file's inode or, for one still to be created, its folder's and its name there. */
typedef struct identity {
    bool known;
    dev_t device;
    ino_t inode;
    char name[NAME_MAX + 1];
} identity;

typedef struct entry {
    tq_file_use use;
    identity file;
    size_t program;
    tq_write_mode mode;
    bool is_standard_output;
    struct entry *next;
} entry;

struct tq_files {
    tq_files **home;
    entry *entries;
    atomic_size_t users; /* programs may end on different threads */
    bool begun;
};

static identity identify_open(const struct stat *info) {
    /* Any number may read or write a device such as /dev/null. */
    return (identity){
        .known = !S_ISCHR(info->st_mode), .device = info->st_dev, .inode = info->st_ino};
}

static identity identify(const char *path) {
    struct stat info;
    if (stat(path, &info) == 0)
        return identify_open(&info);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    if (stat(dirname(folder), &info) != 0)
        return (identity){0};
    identity file = identify_open(&info);
    const char *slash = strrchr(path, '/');
    snprintf(file.name, sizeof file.name, "%s", slash ? slash + 1 : path);
    return file;
}

static entry *find(const tq_files *files, const identity *file) {
    for (entry *each = files && file->known ? files->entries : NULL; each; each = each->next)
        if (each->file.known && each->file.device == file->device &&
            each->file.inode == file->inode && strcmp(each->file.name, file->name) == 0)
            return each;
    return NULL;
}

/* One that is a socket or a terminal may well be read too. */
static identity identify_standard_output(void) {
    struct stat info;
    bool is_file = fstat(STDOUT_FILENO, &info) == 0 && !tq_is_stream(&info);
    return is_file ? identify_open(&info) : (identity){0};
}

/* A use of the same file, or of standard output if `opened` is one. */
static entry *find_rival(const tq_files *files, const entry *opened) {
    for (entry *each = files && opened->is_standard_output ? files->entries : NULL; each;
         each = each->next)
        if (each->is_standard_output)
            return each;
    return find(files, &opened->file);
}

static bool writes(const entry *use) {
    return use->use.writer || use->use.raw_writer;
}

static bool reads(const entry *use) {
    return !writes(use) && !use->use.printer;
}

static void close_file(tq_file_use *use) {
    tq_npy_reader_close(use->reader);
    tq_npy_writer_close(use->writer);
    tq_raw_writer_close(use->raw_writer);
    tq_printer_close(use->printer);
    *use = (tq_file_use){.files = use->files};
}

static tq_status share(entry *found, tq_file_use **use) {
    found->use.files->users++;
    *use = &found->use;
    return TQ_OK;
}

/* Closes the file if it cannot be added. */
static tq_status add(tq_files **files, entry *opened, tq_file_use **use) {
    entry *fresh = malloc(sizeof *fresh);
    if (!fresh || (!*files && !(*files = calloc(1, sizeof **files)))) {
        free(fresh);
        close_file(&opened->use);
        return tq_no_memory();
    }
    *fresh = *opened;
    fresh->use.files = *files;
    fresh->next = (*files)->entries;
    (*files)->entries = fresh;
    (*files)->home = files;
    return share(fresh, use);
}

static tq_status fail_conflict(const char *path, const char *action, const entry *other) {
    return tq_fail(TQ_CONFLICT, "%s: this run would both %s it and %s it", path, action,
                   reads(other)    ? "read"
                   : writes(other) ? "write"
                                   : "print to");
}

tq_status tq_files_read(tq_files **files, tq_reactor *reactor, const char *path,
                        tq_read_options options, tq_file_use **use) {
    entry opened = {0};
    TQ_TRY(tq_npy_reader_open_as(path, options, reactor, &opened.use.reader));
    const struct stat *info = tq_npy_reader_file(opened.use.reader);
    opened.file = identify_open(info);
    const entry *other = find(*files, &opened.file);
    if (!other || (reads(other) && !tq_is_stream(info)))
        return add(files, &opened, use);
    close_file(&opened.use);
    if (!reads(other))
        return fail_conflict(path, "read", other);
    return tq_fail(TQ_CONFLICT, "%s: a pipe can be read only once, and this run reads it twice",
                   path);
}

tq_status tq_files_load(tq_files **files, const char *path, tq_file_use **use) {
    entry opened = {.file = identify(path)};
    const entry *other = find(*files, &opened.file);
    return !other || reads(other) ? add(files, &opened, use) : fail_conflict(path, "read", other);
}

tq_status tq_files_write(tq_files **files, tq_reactor *reactor, size_t program, const char *path,
                         tq_write_mode mode, size_t frame_bytes, tq_file_use **use) {
    bool is_standard = frame_bytes > 0 && tq_names_standard_output(path);
    entry opened = {.file = is_standard ? identify_standard_output() : identify(path),
                    .program = program,
                    .mode = mode,
                    .is_standard_output = is_standard};
    entry *other = find_rival(*files, &opened);
    if (!other) {
        TQ_TRY(frame_bytes > 0
                   ? tq_raw_writer_open(path, mode, frame_bytes, reactor, &opened.use.raw_writer)
                   : tq_npy_writer_open(path, mode, reactor, &opened.use.writer));
        return add(files, &opened, use);
    }
    path = is_standard ? "standard output" : path;
    if (!writes(other))
        return fail_conflict(path, "write", other);
    if (!other->use.raw_writer != !frame_bytes)
        return tq_fail(TQ_CONFLICT, "%s: one write gives it raw frames and another does not", path);
    if (other->program != program)
        return tq_fail(TQ_CONFLICT,
                       "%s: two programs write it; have both enqueue to one that writes", path);
    if (other->mode != mode)
        return tq_fail(TQ_CONFLICT, "%s: one write appends to it and another does not", path);
    return share(other, use);
}

tq_status tq_files_print(tq_files **files, tq_reactor *reactor, size_t program, tq_file_use **use) {
    for (entry *each = *files ? (*files)->entries : NULL; each; each = each->next)
        if (each->use.printer && each->program == program)
            return share(each, use);
    entry opened = {
        .file = identify_standard_output(), .program = program, .is_standard_output = true};
    TQ_TRY(tq_printer_open(reactor, &opened.use.printer));
    const entry *other = find_rival(*files, &opened);
    if (!other || other->use.printer)
        return add(files, &opened, use);
    close_file(&opened.use);
    return fail_conflict("standard output", "print to", other);
}

static tq_status each_writer(const tq_files *files, tq_status (*action)(tq_npy_writer *writer),
                             tq_status (*raw_action)(tq_raw_writer *writer)) {
    for (const entry *each = files->entries; each; each = each->next)
        if (writes(each))
            TQ_TRY(each->use.writer ? action(each->use.writer) : raw_action(each->use.raw_writer));
    return TQ_OK;
}

tq_status tq_files_begin(tq_files *files) {
    if (files->begun)
        return TQ_OK;
    files->begun = true;
    TQ_TRY(each_writer(files, tq_npy_writer_create, tq_raw_writer_create));
    return each_writer(files, tq_npy_writer_begin, tq_raw_writer_begin);
}

void tq_files_end_use(tq_file_use *use) {
    tq_files *files = use->files;
    close_file(use);
    if (--files->users > 0)
        return;
    *files->home = NULL;
    for (entry *each = files->entries, *next; each; each = next) {
        next = each->next;
        free(each);
    }
    free(files);
}
