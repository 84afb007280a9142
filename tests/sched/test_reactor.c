#include "sched/no_uring.h"
#include "sched/reactor.h"
#include "support/allocations.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <pty.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum { BIG = 1 << 20 };

static tq_reactor *reactor;
static _Atomic uint32_t wakes;
static char sent[BIG], received[BIG];

static void count_wake(tq_waker *waker) {
    (void)waker;
    wakes++;
    tq_wake_sleepers(&wakes, TQ_THIS_PROCESS);
}

static tq_waker waker = {count_wake};

static void await_wakes(uint32_t count) {
    for (uint32_t seen; (seen = wakes) < count;)
        tq_sleep_on(&wakes, seen, TQ_NEVER, TQ_THIS_PROCESS);
}

static void await(tq_io *io) {
    for (uint32_t seen = wakes; !tq_io_is_done(reactor, io, &waker); seen = wakes)
        await_wakes(seen + 1);
}

static int set_up(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (size_t i = 0; i < BIG; i++)
        sent[i] = (char)next_random(&seed);
    return tq_reactor_new(&reactor);
}

static int tear_down(void **state) {
    (void)state;
    tq_reactor_free(reactor);
    return 0;
}

typedef struct request {
    tq_io io;
    struct iovec parts[3];
} request;

/* In three parts, the middle one empty. A stream is told by its offset. */
static void prepare(request *out, tq_io_action action, int fd, int64_t offset, char *bytes,
                    size_t size) {
    size_t half = size / 2;
    *out = (request){{.action = action,
                      .fd = fd,
                      .stream = lseek(fd, 0, SEEK_CUR) < 0,
                      .offset = offset,
                      .parts = out->parts,
                      .part_count = 3},
                     {{bytes, half}, {bytes, 0}, {bytes + half, size - half}}};
}

static void start(request *out, tq_io_action action, int fd, int64_t offset, char *bytes,
                  size_t size) {
    prepare(out, action, fd, offset, bytes, size);
    assert_ok(tq_io_start(reactor, &out->io));
}

static void assert_outcome(request *started, size_t moved, int error) {
    await(&started->io);
    assert_int_equal(started->io.error, error);
    assert_int_equal(started->io.moved, moved);
}

typedef struct alarm_clock {
    tq_waker waker;
    tq_timer timer;
    tq_time rang_at;
    uint32_t order;
} alarm_clock;

static void ring(tq_waker *rung) {
    alarm_clock *clock = TQ_CONTAINER_OF(rung, alarm_clock, waker);
    clock->rang_at = tq_now();
    clock->order = wakes;
    count_wake(NULL);
}

TEST(timers_fire_in_order_and_never_early) {
    enum { COUNT = 300 };
    static alarm_clock clocks[COUNT];
    uint64_t seed = 2;
    tq_time soon = tq_now() + 20 * TQ_MILLISECOND, far = soon + 3600 * TQ_SECOND;
    wakes = 0;
    for (alarm_clock *clock = clocks; clock < clocks + COUNT; clock++) {
        *clock = (alarm_clock){.waker = {ring}, .timer.waker = &clock->waker};
        assert_ok(tq_timer_set(reactor, &clock->timer, far + next_random(&seed) % 1000));
    }
    /* Each is moved before all that are set later, so a stalled test cannot upset the order. */
    for (int i = 0; i < COUNT; i++)
        if (i % 3 == 0)
            tq_timer_cancel(reactor, &clocks[i].timer);
        else
            assert_ok(tq_timer_set(reactor, &clocks[i].timer, soon + i * TQ_MICROSECOND));
    await_wakes(COUNT / 3 * 2);
    for (uint32_t i = 0, order = 0; i < COUNT; i++) {
        tq_timer_cancel(reactor, &clocks[i].timer);
        assert_true(i % 3 ? clocks[i].rang_at >= soon + i * TQ_MICROSECOND : !clocks[i].rang_at);
        assert_int_equal(clocks[i].order, i % 3 ? order++ : 0);
    }
}

TEST(a_cancelled_timer_may_be_freed_at_once) {
    for (int round = 0; round < 2000; round++) {
        alarm_clock *clock = malloc(sizeof *clock);
        *clock = (alarm_clock){.waker = {ring}, .timer.waker = &clock->waker};
        assert_ok(tq_timer_set(reactor, &clock->timer, 0));
        for (int spin = 0; spin < round; spin++)
            tq_relax();
        tq_timer_cancel(reactor, &clock->timer);
        assert_int_equal(clock->timer.position, 0);
        free(clock);
    }
}

TEST(a_file_is_written_and_read_at_offsets) {
    int fd = memfd_create("file", MFD_CLOEXEC);
    request io;
    start(&io, TQ_IO_WRITE, fd, 100, sent, BIG);
    assert_outcome(&io, BIG, 0);
    start(&io, TQ_IO_WRITE, fd, TQ_IO_HERE, sent, 100);
    assert_outcome(&io, 100, 0);
    assert_int_equal(lseek(fd, 0, SEEK_CUR), 100);
    start(&io, TQ_IO_READ, fd, 200, received, BIG);
    assert_outcome(&io, BIG - 100, 0);
    assert_memory_equal(received, sent + 100, BIG - 100);
    start(&io, TQ_IO_READ, fd, BIG + 100, received, BIG);
    assert_outcome(&io, 0, 0);
    close(fd);
}

static void pass_through(int reading, int writing, size_t size) {
    request in, out;
    start(&out, TQ_IO_WRITE, writing, TQ_IO_HERE, sent, size);
    for (size_t have = 0; have < size; have += in.io.moved) {
        start(&in, TQ_IO_READ, reading, TQ_IO_HERE, received + have, size - have);
        await(&in.io);
        assert_true(in.io.moved > 0);
    }
    assert_outcome(&out, size, 0);
    assert_memory_equal(received, sent, size);

    /* Neither end has anything to do now, and both can be cancelled. */
    start(&in, TQ_IO_READ, reading, TQ_IO_HERE, received, 1);
    assert_false(tq_io_is_done(reactor, &in.io, &waker));
    tq_io_cancel(reactor, &in.io);
    assert_outcome(&in, 0, ECANCELED);
    start(&out, TQ_IO_WRITE, writing, TQ_IO_HERE, sent, BIG);
    start(&in, TQ_IO_READ, reading, TQ_IO_HERE, received, 1);
    assert_outcome(&in, 1, 0);
    tq_io_cancel(reactor, &out.io);
    assert_int_equal(out.io.error, ECANCELED);
    close(reading);
    close(writing);
}

TEST(streams_pass_more_than_they_hold_and_can_be_cancelled) {
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    pass_through(ends[0], ends[1], BIG);
    assert_int_equal(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);
    pass_through(ends[0], ends[1], BIG);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){BIG / 16}, sizeof(int));
    pass_through(ends[0], ends[1], BIG);
}

TEST(so_does_a_terminal) {
    struct termios raw = {0};
    cfmakeraw(&raw);
    int ends[2];
    if (openpty(&ends[0], &ends[1], NULL, &raw, NULL) != 0)
        skip();
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    pass_through(ends[0], ends[1], BIG / 8);
}

TEST(a_closed_pipe_is_an_end_or_an_error_and_no_signal) {
    for (int closed = 0; closed < 2; closed++) {
        int ends[2];
        assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
        request io;
        start(&io, closed ? TQ_IO_READ : TQ_IO_WRITE, ends[!closed], TQ_IO_HERE, received, BIG);
        close(ends[closed]);
        await(&io.io);
        assert_int_equal(io.io.error, closed ? 0 : EPIPE);
        close(ends[!closed]);
    }
}

TEST(many_requests_wait_at_once_and_cost_nothing) {
    enum { COUNT = 200 };
    static request requests[COUNT];
    int ends[COUNT][2];
    for (int i = 0; i < COUNT; i++) {
        assert_int_equal(pipe2(ends[i], O_CLOEXEC), 0);
        start(&requests[i], TQ_IO_READ, ends[i][0], TQ_IO_HERE, &received[i], 1);
    }
    /* A thread that polled would go to sleep again and again. */
    struct rusage before, after;
    usleep(20000);
    getrusage(RUSAGE_SELF, &before);
    usleep(100000);
    getrusage(RUSAGE_SELF, &after);
    assert_in_range(after.ru_nvcsw - before.ru_nvcsw, 0, 20);
    for (int i = COUNT; i-- > 0;) {
        assert_int_equal(write(ends[i][1], &sent[i], 1), 1);
        assert_outcome(&requests[i], 1, 0);
        close(ends[i][0]);
        close(ends[i][1]);
    }
    assert_memory_equal(received, sent, COUNT);
}

static bool then_write_at_the_start(tq_io *io) {
    static struct iovec part;
    if (io->offset != 20)
        return false;
    part = (struct iovec){sent + 10, 10};
    io->parts = &part;
    io->part_count = 1;
    io->offset = 0;
    return true;
}

TEST(one_action_can_lead_to_another) {
    int fd = memfd_create("file", MFD_CLOEXEC);
    request io;
    prepare(&io, TQ_IO_WRITE, fd, 10, sent + 20, 10);
    io.io.then = then_write_at_the_start;
    assert_ok(tq_io_start(reactor, &io.io));
    assert_outcome(&io, 10, 0);
    assert_int_equal(pread(fd, received, BIG, 0), 20);
    assert_memory_equal(received, sent + 10, 20);
    close(fd);
}

static void work_until_cancelled(tq_io *io) {
    count_wake(NULL);
    while (!io->cancelled)
        usleep(100);
}

TEST(a_long_call_delays_no_timer) {
    tq_io call = {.action = TQ_IO_CALL, .call = work_until_cancelled};
    tq_timer timer = {.waker = &waker};
    wakes = 0;
    assert_ok(tq_io_start(reactor, &call));
    await_wakes(1);
    assert_ok(tq_timer_set(reactor, &timer, 0));
    await_wakes(2);
    assert_false(tq_io_is_done(reactor, &call, &waker));
    tq_io_cancel(reactor, &call);
    tq_timer_cancel(reactor, &timer);
    assert_int_equal(wakes, 2);
}

static tq_status start_and_stop(void *context) {
    int fd = *(int *)context;
    tq_reactor *shared = reactor;
    tq_status status = tq_reactor_new(&reactor);
    if (status == TQ_OK) {
        request io;
        tq_timer timer = {.waker = &waker};
        start(&io, TQ_IO_WRITE, fd, TQ_IO_HERE, sent, 1);
        await(&io.io);
        status = io.io.error ? tq_fail_errno(io.io.error, "write")
                             : tq_timer_set(reactor, &timer, TQ_NEVER);
        tq_reactor_free(reactor);
    }
    reactor = shared;
    return status;
}

TEST(any_allocation_may_fail) {
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    fail_each_allocation(start_and_stop, &ends[1]);
    close(ends[0]);
    close(ends[1]);
}

static void *rouse(void *driven) {
    tq_reactor_rouse(driven);
    return NULL;
}

static void *drive(void *outcomes) {
    int ends[2], *outcome = outcomes;
    tq_reactor *driven;
    if (pipe(ends) != 0 || tq_reactor_new_driven(&driven) != TQ_OK)
        return NULL;
    tq_io io = {.action = TQ_IO_POLL, .fd = ends[0], .stream = true, .events = POLLIN};
    tq_io_start(driven, &io);
    tq_reactor_turn(driven, 0);
    tq_io_cancel(driven, &io);
    *outcome++ = io.error;

    /* Each of these three ends a wait that has no deadline. */
    pthread_t other;
    pthread_create(&other, NULL, rouse, driven);
    tq_reactor_turn(driven, TQ_NEVER);
    pthread_join(other, NULL);
    uint32_t before = wakes;
    tq_timer timer = {.waker = &waker};
    tq_timer_set(driven, &timer, tq_now() + TQ_MILLISECOND);
    while (wakes == before)
        tq_reactor_turn(driven, TQ_NEVER);
    tq_io_start(driven, &io);
    for (write(ends[1], "x", 1); !tq_io_is_done(driven, &io, &waker);)
        tq_reactor_turn(driven, TQ_NEVER);
    *outcome++ = io.error;
    *outcome++ = (int)(wakes - before);
    *outcome = (int)read(ends[0], received, 2);
    tq_reactor_free(driven);
    close(ends[0]);
    close(ends[1]);
    return NULL;
}

/* On a thread of its own, which the ring's closing may interrupt. */
TEST(a_driven_reactor_polls_and_reads_nothing) {
    int outcomes[4] = {0};
    pthread_t driver;
    assert_int_equal(pthread_create(&driver, NULL, drive, outcomes), 0);
    pthread_join(driver, NULL);
    assert_memory_equal(outcomes, ((int[]){ECANCELED, 0, 2, 1}), sizeof outcomes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timers_fire_in_order_and_never_early),
        cmocka_unit_test(a_cancelled_timer_may_be_freed_at_once),
        cmocka_unit_test(a_file_is_written_and_read_at_offsets),
        cmocka_unit_test(streams_pass_more_than_they_hold_and_can_be_cancelled),
        cmocka_unit_test(so_does_a_terminal),
        cmocka_unit_test(a_closed_pipe_is_an_end_or_an_error_and_no_signal),
        cmocka_unit_test(many_requests_wait_at_once_and_cost_nothing),
        cmocka_unit_test(one_action_can_lead_to_another),
        cmocka_unit_test(a_long_call_delays_no_timer),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(a_driven_reactor_polls_and_reads_nothing),
    };
    return run_with_and_without_uring(tests, set_up, tear_down) ||
           (refuse_uring(ENOSYS) && cmocka_run_group_tests(tests, set_up, tear_down));
}
