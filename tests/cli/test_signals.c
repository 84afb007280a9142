/* Ctrl-C drains, and a second one abandons. */
#include "cli/shell.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void assert_drains_on(int number) {
    save_text("p.tq", "queue q\n"
                      "program count(steps=inf) {\n"
                      "    var n = zeros([1]); write('sent.npy', n); enqueue(q, n); n += 1\n"
                      "    switch { case n == 100 { print('going') } }\n"
                      "}\n"
                      "program keep { write('kept.npy', dequeue(q)) }");
    pid_t process = shell_start("exec tenq run p.tq");
    await_text("stdout", "going");
    kill(process, number);
    assert_int_equal(shell_finish(process).status, 130);

    float *sent, *kept;
    size_t rows = load_rows("sent.npy", 1, &sent);
    assert_true(rows >= 100);
    assert_int_equal(load_rows("kept.npy", 1, &kept), rows);
    assert_memory_equal(sent, kept, rows * sizeof(float));
    free(sent);
    free(kept);
}

TEST(ctrl_c_drains) {
    assert_drains_on(SIGINT);
}

TEST(sigterm_drains) {
    assert_drains_on(SIGTERM);
}

static pid_t interrupt_held_step(void) {
    save_text("p.tq", "program p { print(hold(7)) }");
    pid_t process = shell_start("exec tenq run p.tq --plugin \"$TENQ_BUILD/tests/cli/plugin.so\"");
    await_text("stderr", "holding");
    kill(process, SIGINT);
    await_text("stderr", "interrupt again");
    return process;
}

TEST(the_step_under_way_is_finished) {
    pid_t process = interrupt_held_step();
    save_text("go", "");
    outcome result = shell_finish(process);
    assert_int_equal(result.status, 130);
    assert_string_equal(result.out, "7\n");
}

TEST(a_second_ctrl_c_exits_though_a_user_function_is_stuck) {
    pid_t process = interrupt_held_step();
    usleep(20000); /* past the time in which a signal counts as an echo of the first */
    kill(process, SIGINT);
    outcome result = shell_finish(process);
    assert_int_equal(result.status, 130);
    assert_string_equal(result.out, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(ctrl_c_drains),
        IN_SCRATCH(sigterm_drains),
        IN_SCRATCH(the_step_under_way_is_finished),
        IN_SCRATCH(a_second_ctrl_c_exits_though_a_user_function_is_stuck),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
