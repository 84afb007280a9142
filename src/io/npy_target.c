#include "io/npy_target.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static const tq_npy_header blank = {
    .dtype = TQ_FLOAT64, .rank = 1, .bytes = TQ_NPY_HEADER_BYTES, .row_bytes = 8};

bool tq_npy_is_blank(const tq_npy_header *header) {
    return header->dtype == blank.dtype && header->rank == blank.rank && header->rows == 0;
}

static tq_status write_blank(const tq_npy_target *target) {
    if (target->raw)
        return TQ_OK;
    char text[TQ_NPY_HEADER_BYTES];
    tq_npy_header_format(&blank, text);
    int code = tq_write_fully(target->fd, text, blank.bytes, 0);
    return code ? tq_fail_errno(code, "cannot write to it") : TQ_OK;
}

static tq_status fail_in_use(void) {
    return tq_fail(TQ_CONFLICT, "another run or process is writing to it");
}

/* A file system that has no locks is written to without one. */
static tq_status lock(const tq_npy_target *target) {
    return flock(target->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK ? fail_in_use()
                                                                             : TQ_OK;
}

static tq_status fail_unseekable(const tq_npy_target *target) {
    if (target->raw)
        return tq_fail(TQ_INVALID, "raw frames cannot go to a terminal or a socket");
    return tq_fail(TQ_INVALID, "a .npy file cannot go to a pipe or a terminal, since its header "
                               "counts the rows that follow; for raw frames, give a dtype");
}

/* Builds the file with no name where the file system can, which also proves that we may. */
static tq_status open_missing(tq_npy_target *target) {
    char folder[PATH_MAX];
    struct stat info;
    size_t length = (size_t)snprintf(folder, sizeof folder, "%s", target->path);
    if (length == 0 || target->path[length - 1] == '/')
        return tq_fail_errno(ENOENT, "cannot create it");
    if (lstat(target->path, &info) == 0 && S_ISLNK(info.st_mode))
        return tq_fail(TQ_NOT_FOUND, "it is a link to a file that does not exist");
    target->missing = true;
    target->fd = tq_descriptor_open(dirname(folder), O_RDWR | O_TMPFILE, &info);
    if (target->fd < 0)
        return errno == EOPNOTSUPP ? TQ_OK : tq_fail_errno(errno, "cannot create it");
    TQ_TRY(lock(target));
    return write_blank(target);
}

/* numpy.save can put a second array behind the first, where new rows would destroy it. */
static bool has_array_at(const tq_npy_target *target, uint64_t offset) {
    char prefix[TQ_NPY_PREFIX_BYTES];
    size_t have, bytes;
    return tq_read_fully(target->fd, prefix, sizeof prefix, (int64_t)offset, &have) == 0 &&
           have > 0 && tq_npy_header_measure(prefix, have, &bytes) == TQ_OK;
}

static tq_status check_appendable(const tq_npy_target *target, uint64_t size,
                                  tq_npy_header *header) {
    char text[TQ_NPY_REWRITABLE_BYTES];
    size_t have, bytes;
    int code = tq_read_fully(target->fd, text, sizeof text, 0, &have);
    if (code != 0)
        return tq_fail_errno(code, "cannot read it");
    TQ_TRY(tq_npy_header_measure(text, have, &bytes));
    if (bytes > sizeof text)
        return tq_fail(TQ_LIMIT, "its header is longer than %zu bytes", sizeof text);
    TQ_TRY(tq_npy_header_parse(text, have, header));
    if (header->rank == 0)
        return tq_fail(TQ_INVALID, "the array has no dimensions, so it has no rows");
    if (header->fortran)
        return tq_fail(TQ_INVALID, "the array is in Fortran order, where a row has no place at the "
                                   "end; save it with numpy.ascontiguousarray");
    uint64_t rows = tq_npy_rows_within(header, size - bytes);
    if (rows < header->rows)
        return tq_npy_fail_truncated(header, rows);
    if (has_array_at(target, bytes + rows * header->row_bytes))
        return tq_fail(TQ_INVALID, "a second array follows the first");
    return TQ_OK;
}

static tq_status count_frames(uint64_t size, tq_npy_header *header) {
    header->rows = size / header->row_bytes;
    if (size % header->row_bytes == 0)
        return TQ_OK;
    return tq_fail(TQ_INVALID, "it does not hold whole frames of %zu bytes", header->row_bytes);
}

static tq_status open_existing(tq_npy_target *target, struct stat *info, tq_write_mode mode,
                               tq_npy_header *header) {
    target->device = S_ISCHR(info->st_mode);
    if (target->device)
        return lseek(target->fd, 0, SEEK_CUR) < 0 ? fail_unseekable(target) : TQ_OK;
    if (!S_ISREG(info->st_mode))
        return tq_fail(TQ_INVALID, "it is not a regular file");
    TQ_TRY(lock(target));
    if (mode == TQ_WRITE_NEW)
        return tq_fail(TQ_EXISTS, "it exists; use --overwrite to replace it");
    /* Its last writer may have added to it between our opening and our locking. */
    if (fstat(target->fd, info) != 0)
        return tq_fail_errno(errno, "cannot open it");
    target->blank = mode == TQ_WRITE_OVERWRITE || info->st_size == 0;
    uint64_t size = (uint64_t)info->st_size;
    tq_status status = target->blank ? TQ_OK
                       : target->raw ? count_frames(size, header)
                                     : check_appendable(target, size, header);
    return status == TQ_OK ? TQ_OK : tq_fail_within(status, "cannot append to it");
}

static tq_status open_path(tq_npy_target *target, tq_write_mode mode, tq_npy_header *header) {
    const char *path = target->path;
    struct stat info;
    /* Even opening a FIFO would show: its reader would see the end. */
    if (strcmp(path, "-") == 0 ||
        (stat(path, &info) == 0 && (S_ISFIFO(info.st_mode) || S_ISSOCK(info.st_mode))))
        return fail_unseekable(target);
    target->fd = tq_descriptor_open(path, O_RDWR, &info);
    if (target->fd >= 0)
        return open_existing(target, &info, mode, header);
    return errno == ENOENT ? open_missing(target) : tq_fail_errno(errno, "cannot open it");
}

tq_status tq_npy_target_open(tq_npy_target *target, const char *path, tq_write_mode mode,
                             tq_npy_header *header) {
    *target = (tq_npy_target){.path = path, .fd = -1};
    *header = blank;
    return open_path(target, mode, header);
}

tq_status tq_npy_target_open_raw(tq_npy_target *target, const char *path, tq_write_mode mode,
                                 size_t frame_bytes, tq_npy_header *header) {
    *target = (tq_npy_target){.path = path, .fd = -1, .raw = true};
    *header = (tq_npy_header){.row_bytes = frame_bytes};
    return open_path(target, mode, header);
}

static bool link_nameless(const tq_npy_target *target) {
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", target->fd);
    return target->fd >= 0 &&
           linkat(AT_FDCWD, link, AT_FDCWD, target->path, AT_SYMLINK_FOLLOW) == 0;
}

tq_status tq_npy_target_create(tq_npy_target *target) {
    if (!target->missing)
        return TQ_OK;
    bool linked = link_nameless(target);
    if (!linked) {
        if (target->fd >= 0)
            close(target->fd);
        struct stat info;
        target->fd = tq_descriptor_open(target->path, O_RDWR | O_CREAT | O_EXCL, &info);
        if (target->fd < 0)
            return errno == EEXIST ? fail_in_use() : tq_fail_errno(errno, "cannot create it");
        TQ_TRY(lock(target));
    }
    target->missing = false;
    target->created = true;
    return linked ? TQ_OK : write_blank(target);
}

tq_status tq_npy_target_trim(const tq_npy_target *target, const tq_npy_header *header) {
    off_t size = (off_t)(header->bytes + header->rows * header->row_bytes);
    if (target->device || lseek(target->fd, 0, SEEK_END) <= size ||
        ftruncate(target->fd, size) == 0)
        return TQ_OK;
    return tq_fail_errno(errno, "cannot shorten it");
}

tq_status tq_npy_target_begin(tq_npy_target *target, const tq_npy_header *header) {
    TQ_TRY(tq_npy_target_create(target));
    /* The header goes first: with the old one, a shortened file would not load. */
    if (target->blank)
        TQ_TRY(write_blank(target));
    target->blank = target->created = false;
    return tq_npy_target_trim(target, header);
}

void tq_npy_target_close(tq_npy_target *target) {
    if (target->created)
        unlink(target->path);
    if (target->fd >= 0) {
        /* A forked child may still have the descriptor, and closing would leave it the lock. */
        flock(target->fd, LOCK_UN);
        close(target->fd);
    }
}
