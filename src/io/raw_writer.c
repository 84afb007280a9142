#include "io/raw_writer.h"

#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Nothing signals that a FIFO has got a reader. This is short beside starting a process. */
#define RETRY_TIME (10 * TQ_MILLISECOND)

struct tq_raw_writer {
    tq_output output;
    bool is_file; /* `target` has it; otherwise the descriptor is the output's own, or still -1 */
    bool has_begun;
    tq_npy_target target;
    tq_npy_header contents;
    tq_timer retry;
    char path[];
};

bool tq_names_standard_output(const char *path) {
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

static tq_status named(const tq_raw_writer *writer, tq_status status) {
    return status == TQ_OK ? TQ_OK : tq_fail_within(status, "%s", writer->output.name);
}

static tq_status adopt(tq_raw_writer *writer, int fd, const struct stat *info) {
    if ((writer->output.io.fd = fd) < 0)
        return tq_fail_errno(errno, "cannot open it");
    if (isatty(fd))
        return tq_fail(TQ_INVALID, "raw frames cannot go to a terminal; pipe or redirect them");
    writer->output.io.stream = tq_is_stream(info);
    tq_descriptor_widen(fd, info);
    return TQ_OK;
}

/* Leaves the descriptor at -1 while there is no reader. */
static tq_status try_fifo(tq_raw_writer *writer) {
    struct stat info;
    int fd = tq_descriptor_open(writer->path, O_WRONLY, &info);
    return fd < 0 && errno == ENXIO ? TQ_OK : named(writer, adopt(writer, fd, &info));
}

static tq_status await_reader(tq_output *output, tq_waker *waker) {
    tq_raw_writer *writer = TQ_CONTAINER_OF(output, tq_raw_writer, output);
    if (TQ_UNLIKELY(output->io.fd < 0))
        TQ_TRY(try_fifo(writer));
    if (TQ_LIKELY(output->io.fd >= 0))
        return TQ_OK;
    if (waker) {
        tq_timer_cancel(output->reactor, &writer->retry);
        writer->retry.waker = waker;
        TQ_TRY(tq_timer_set(output->reactor, &writer->retry, tq_now() + RETRY_TIME));
    }
    return TQ_PENDING;
}

static tq_status open_path(tq_raw_writer *writer, tq_write_mode mode, size_t frame_bytes) {
    struct stat info;
    if (tq_names_standard_output(writer->path)) {
        writer->output.name = "standard output";
        return adopt(writer, tq_descriptor_standard(STDOUT_FILENO, &info), &info);
    }
    /* Its reader would see an end if it were opened for a run that then cannot start. */
    if (stat(writer->path, &info) == 0 && S_ISFIFO(info.st_mode))
        return access(writer->path, W_OK) == 0 ? TQ_OK : tq_fail_errno(errno, "cannot open it");
    writer->is_file = true;
    return tq_npy_target_open_raw(&writer->target, writer->path, mode, frame_bytes,
                                  &writer->contents);
}

tq_status tq_raw_writer_open(const char *path, tq_write_mode mode, size_t frame_bytes,
                             tq_reactor *reactor, tq_raw_writer **writer) {
    tq_raw_writer *fresh = calloc(1, sizeof *fresh + strlen(path) + 1);
    if (!fresh)
        return tq_no_memory();
    stpcpy(fresh->path, path);
    fresh->output = (tq_output){.reactor = reactor,
                                .name = fresh->path,
                                .prepare = await_reader,
                                .io = {.fd = -1, .offset = TQ_IO_HERE}};
    tq_status status = named(fresh, open_path(fresh, mode, frame_bytes));
    if (status == TQ_OK)
        *writer = fresh;
    else
        tq_raw_writer_close(fresh);
    return status;
}

tq_status tq_raw_writer_create(tq_raw_writer *writer) {
    return writer->is_file ? named(writer, tq_npy_target_create(&writer->target)) : TQ_OK;
}

tq_status tq_raw_writer_begin(tq_raw_writer *writer) {
    writer->has_begun = true;
    if (!writer->is_file)
        return writer->output.io.fd < 0 ? try_fifo(writer) : TQ_OK;
    TQ_TRY(named(writer, tq_npy_target_begin(&writer->target, &writer->contents)));
    writer->output.io.fd = writer->target.fd;
    writer->output.io.offset = (int64_t)(writer->contents.rows * writer->contents.row_bytes);
    return TQ_OK;
}

void tq_raw_writer_close(tq_raw_writer *writer) {
    if (!writer)
        return;
    tq_timer_cancel(writer->output.reactor, &writer->retry);
    tq_output_destroy(&writer->output);
    /* A reader that came while there was nothing to send is owed the end. */
    if (!writer->is_file && writer->output.io.fd < 0 && writer->has_begun)
        writer->output.io.fd = tq_descriptor_open(writer->path, O_WRONLY, &(struct stat){0});
    if (writer->is_file)
        tq_npy_target_close(&writer->target);
    else if (writer->output.io.fd >= 0)
        close(writer->output.io.fd);
    free(writer);
}

tq_status tq_raw_write(tq_raw_writer *writer, tq_tensor *frames, tq_waker *waker) {
    return frames->count > 0 ? tq_output_put(&writer->output, frames, waker) : TQ_OK;
}

tq_status tq_raw_flush(tq_raw_writer *writer, tq_waker *waker) {
    return tq_output_flush(&writer->output, waker);
}
