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

static void close_file(tq_file_use *use) {
    tq_npy_reader_close(use->reader);
    tq_npy_writer_close(use->writer);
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
                   other->use.reader   ? "read"
                   : other->use.writer ? "write"
                                       : "print to");
}

tq_status tq_files_read(tq_files **files, tq_reactor *reactor, const char *path,
                        tq_file_use **use) {
    entry opened = {0};
    TQ_TRY(tq_npy_reader_open(path, reactor, &opened.use.reader));
    const struct stat *info = tq_npy_reader_file(opened.use.reader);
    opened.file = identify_open(info);
    const entry *other = find(*files, &opened.file);
    if (!other || (other->use.reader && !tq_is_stream(info)))
        return add(files, &opened, use);
    close_file(&opened.use);
    if (!other->use.reader)
        return fail_conflict(path, "read", other);
    return tq_fail(TQ_CONFLICT, "%s: a pipe can be read only once, and this run reads it twice",
                   path);
}

tq_status tq_files_write(tq_files **files, tq_reactor *reactor, size_t program, const char *path,
                         tq_write_mode mode, tq_file_use **use) {
    entry opened = {.file = identify(path), .program = program, .mode = mode};
    entry *other = find(*files, &opened.file);
    if (!other) {
        TQ_TRY(tq_npy_writer_open(path, mode, reactor, &opened.use.writer));
        return add(files, &opened, use);
    }
    if (!other->use.writer)
        return fail_conflict(path, "write", other);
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
    entry opened = {.program = program};
    TQ_TRY(tq_printer_open(reactor, &opened.use.printer));
    struct stat info;
    if (fstat(STDOUT_FILENO, &info) == 0 && !tq_is_stream(&info))
        opened.file = identify_open(&info);
    const entry *other = find(*files, &opened.file);
    if (!other || other->use.printer)
        return add(files, &opened, use);
    close_file(&opened.use);
    return fail_conflict("standard output", "print to", other);
}

static tq_status each_writer(const tq_files *files, tq_status (*action)(tq_npy_writer *writer)) {
    for (const entry *each = files->entries; each; each = each->next)
        if (each->use.writer)
            TQ_TRY(action(each->use.writer));
    return TQ_OK;
}

tq_status tq_files_begin(tq_files *files) {
    if (files->begun)
        return TQ_OK;
    files->begun = true;
    TQ_TRY(each_writer(files, tq_npy_writer_create));
    return each_writer(files, tq_npy_writer_begin);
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
