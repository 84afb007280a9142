#include "io/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static int examine(int fd, struct stat *info) {
    if (fd < 0)
        return -1;
    int code = fstat(fd, info) != 0 ? errno : S_ISDIR(info->st_mode) ? EISDIR : 0;
    if (code == 0)
        return fd;
    close(fd);
    errno = code;
    return -1;
}

int tq_descriptor_open(const char *path, int flags, struct stat *info) {
    int fd = examine(open(path, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666), info);
    /* With O_NONBLOCK, io_uring would not wait for the disk. */
    if (fd >= 0 && !tq_is_stream(info))
        fcntl(fd, F_SETFL, 0);
    return fd;
}

int tq_descriptor_standard(int standard, struct stat *info) {
    bool input = standard == STDIN_FILENO;
    /* Opening a terminal anew gives O_NONBLOCK without forcing it on the shell. */
    int fd = isatty(standard) ? tq_descriptor_open(input ? "/proc/self/fd/0" : "/proc/self/fd/1",
                                                   input ? O_RDONLY : O_WRONLY, info)
                              : -1;
    if (fd >= 0)
        return fd;
    /* What was inherited is not close-on-exec: this one was closed, and its number reused. */
    if (fcntl(standard, F_GETFD) != 0) {
        errno = EBADF;
        return -1;
    }
    return examine(fcntl(standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), info);
}

void tq_descriptor_widen(int fd, const struct stat *info) {
    enum { PIPE_BYTES = 1 << 20 }; /* the usual 64 KiB means a wake-up for each */
    if (S_ISFIFO(info->st_mode) && fcntl(fd, F_GETPIPE_SZ) < PIPE_BYTES)
        fcntl(fd, F_SETPIPE_SZ, PIPE_BYTES);
}

int tq_read_fully(int fd, void *bytes, size_t size, int64_t offset, size_t *have) {
    for (*have = 0; *have < size;) {
        ssize_t got = pread(fd, (char *)bytes + *have, size - *have, offset + (int64_t)*have);
        if (got > 0)
            *have += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return got == 0 ? 0 : errno;
    }
    return 0;
}

int tq_write_fully(int fd, const void *bytes, size_t size, int64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t put = pwrite(fd, (const char *)bytes + done, size - done, offset + (int64_t)done);
        if (put > 0)
            done += (size_t)put;
        else if (put == 0 || errno != EINTR)
            return put == 0 ? EIO : errno;
    }
    return 0;
}
