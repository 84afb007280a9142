#include "io/folder.h"
#include "kernels/op.h"
#include "support/allocations.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static tq_printer *printer_to(int fd, tq_reactor *reactor) {
    tq_printer *printer;
    redirect_stdout(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    tq_status status = tq_printer_open(reactor, &printer);
    restore_stdout();
    assert_ok(status);
    return printer;
}

/* It prints as "[D,D,...,D]". */
static tq_item *digits(int digit, int64_t count) {
    tq_tensor *tensor;
    assert_ok(tq_tensor_new(TQ_UINT8, 1, &count, &tensor));
    memset(tensor->data, digit, tensor->count);
    return tq_item_of(tensor);
}

TEST(a_full_pipe_makes_a_printer_wait_and_a_broken_one_fail) {
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    tq_printer *stuck = printer_to(ends[1], blocker.reactor);
    tq_printer *next = printer_to(ends[1], blocker.reactor);
    tq_item *line = digits(1, 1000);
    size_t accepted = 0;
    while (tq_print(stuck, &line, 1, &blocker.waker) == TQ_OK)
        assert_in_range(++accepted, 1, 5000);
    assert_status(tq_print_flush(stuck, &blocker.waker), TQ_PENDING);
    assert_ok(tq_print(next, &line, 1, &blocker.waker));
    assert_status(tq_print_flush(next, &blocker.waker), TQ_PENDING);
    tq_printer_close(stuck);
    close(ends[0]);
    assert_fails(tq_blocking_print_flush(&blocker, next), TQ_IO, "standard output");
    assert_fails(tq_blocking_print(&blocker, next, line), TQ_IO, "Broken pipe");
    tq_printer_close(next);
    tq_item_release(line);
    close(ends[1]);
}

enum { SPEAKERS = 3, LINES = 40, LINE_DIGITS = 20000 };

typedef struct speaker {
    pthread_t thread;
    tq_blocker blocker;
    tq_printer *printer;
    tq_item *line;
    tq_status status;
} speaker;

static void *speak(void *context) {
    speaker *self = context;
    for (int i = 1; i <= LINES && self->status == TQ_OK; i++) {
        self->status = tq_blocking_print(&self->blocker, self->printer, self->line);
        if (self->status == TQ_OK && i % 10 == 0)
            self->status = tq_blocking_print_flush(&self->blocker, self->printer);
    }
    tq_printer_close(self->printer);
    return NULL;
}

TEST(lines_of_different_runs_never_interleave) {
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    speaker speakers[SPEAKERS] = {0};
    for (speaker *each = speakers; each < speakers + SPEAKERS; each++) {
        assert_ok(tq_blocker_init(&each->blocker));
        each->printer = printer_to(ends[1], each->blocker.reactor);
        each->line = digits((int)(each - speakers), LINE_DIGITS);
        assert_int_equal(pthread_create(&each->thread, NULL, speak, each), 0);
    }
    close(ends[1]);
    FILE *stream = fdopen(ends[0], "r");
    int counts[SPEAKERS] = {0};
    for (char line[2 * LINE_DIGITS + 3]; fgets(line, sizeof line, stream);) {
        assert_int_equal(strspn(line + 1, (char[]){line[1], ',', '\0'}), 2 * LINE_DIGITS - 1);
        counts[line[1] - '0']++;
    }
    fclose(stream);
    for (int i = 0; i < SPEAKERS; i++) {
        pthread_join(speakers[i].thread, NULL);
        assert_ok(speakers[i].status);
        assert_int_equal(counts[i], LINES);
        tq_item_release(speakers[i].line);
        tq_blocker_destroy(&speakers[i].blocker);
    }
}

/* Fires print("x"), print(1, [2.5], "y") and print("x") in one program, as a run would. */
static tq_status print_through_ops(void *context) {
    tq_site **sites = context;
    tq_op_context shared = {.reactor = blocker.reactor};
    const tq_op *op = sites[0]->op;
    void *states[2];
    size_t opened = 0;
    tq_status status = TQ_OK;
    redirect_stdout(open("lines", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    while (opened < 2 && (status = op->open(sites[opened], &shared, &states[opened])) == TQ_OK)
        opened++;
    restore_stdout();
    for (size_t i = 0; i < 3 && status == TQ_OK; i++) {
        tq_tensor *inputs[3];
        tq_call call = {sites[i % 2], states[i % 2], inputs, .waker = &blocker.waker};
        for (size_t j = 0; j < call.site->input_count; j++)
            inputs[j] = call.site->inputs[j]->as.tensor;
        status = op->run(&call);
    }
    while (status == TQ_OK && (status = op->flush(states[1], &blocker.waker)) == TQ_PENDING)
        status = tq_blocker_sleep(&blocker);
    while (opened > 0)
        op->close(states[--opened]);
    assert_null(shared.files);
    return status;
}

TEST(the_prints_of_a_program_keep_their_order_and_any_allocation_may_fail) {
    tq_site *sites[2];
    assert_ok(tq_site_new("print", TQ_ARGS(TQ_TEXT("x")), 0, &sites[0]));
    assert_ok(tq_site_new("print", TQ_ARGS(TQ_INT(1), TQ_LIST(TQ_REAL(2.5)), TQ_TEXT("y")), 0,
                          &sites[1]));
    fail_each_allocation(print_through_ops, sites);
    blob lines = load_blob("lines");
    assert_string_equal(lines.data, "\"x\"\n[1,[2.5],\"y\"]\n\"x\"\n");
    free(lines.data);
    tq_site_free(sites[0]);
    tq_site_free(sites[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_pipe_makes_a_printer_wait_and_a_broken_one_fail),
        cmocka_unit_test(lines_of_different_runs_never_interleave),
        cmocka_unit_test(the_prints_of_a_program_keep_their_order_and_any_allocation_may_fail),
    };
    return run_with_and_without_uring(tests, enter_folder, leave_folder);
}
