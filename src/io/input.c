#include "io/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

tq_status tq_input_open(tq_input *input, const char *path, tq_reactor *reactor) {
    *input = (tq_input){.reactor = reactor, .io.action = TQ_IO_READ};
    /* Opening /dev/stdin anew fails for a socket, and for a pipe that another user made. */
    bool standard = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0;
    int fd = standard ? tq_descriptor_standard(STDIN_FILENO, &input->info)
                      : tq_descriptor_open(path, O_RDONLY, &input->info);
    input->io.fd = fd;
    if (fd < 0)
        return tq_fail_errno(errno, "cannot open it");
    tq_descriptor_widen(fd, &input->info);
    input->io.stream = tq_is_stream(&input->info);
    input->io.offset = input->io.stream ? TQ_IO_HERE : lseek(fd, 0, SEEK_CUR);
    return TQ_OK;
}

void tq_input_close(tq_input *input) {
    tq_io_cancel(input->reactor, &input->io);
    if (input->io.fd >= 0)
        close(input->io.fd);
}

uint64_t tq_input_left(tq_input *input) {
    if (fstat(input->io.fd, &input->info) != 0 || !S_ISREG(input->info.st_mode))
        return UINT64_MAX;
    return (uint64_t)TQ_MAX(input->info.st_size - input->io.offset, 0);
}

tq_status tq_input_request(tq_input *input, struct iovec *parts, int count) {
    input->io.parts = parts;
    input->io.part_count = count;
    input->slow = !tq_io_try_read(&input->io);
    if (input->slow)
        TQ_TRY(tq_io_start(input->reactor, &input->io));
    input->requested = true;
    return TQ_OK;
}

/* An end or an error stays uncollected, so that each later call meets it again. */
tq_status tq_input_collect(tq_input *input, tq_waker *waker, size_t *bytes) {
    tq_io *io = &input->io;
    *bytes = 0;
    if (!tq_io_is_done(input->reactor, io, waker))
        return TQ_PENDING;
    if (io->error)
        return tq_fail_errno(io->error, "cannot read it");
    if (io->moved == 0)
        return TQ_END;
    input->requested = false;
    io->offset += io->stream ? 0 : (int64_t)io->moved;
    *bytes = io->moved;
    return TQ_OK;
}

tq_status tq_input_fill(tq_input *input, void *buffer, size_t size, size_t *have, tq_waker *waker) {
    for (size_t got; *have < size; *have += got) {
        char *rest = (char *)buffer + *have;
        if (!waker) {
            int code = tq_read_fully(input->io.fd, rest, size - *have, input->io.offset, &got);
            if (code != 0 || got == 0)
                return code ? tq_fail_errno(code, "cannot read it") : TQ_END;
            input->io.offset += (int64_t)got;
            continue;
        }
        if (!input->requested) {
            input->part = (struct iovec){rest, size - *have};
            TQ_TRY(tq_input_request(input, &input->part, 1));
        }
        TQ_TRY(tq_input_collect(input, waker, &got));
    }
    return TQ_OK;
}
