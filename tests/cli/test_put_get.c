/* tenq put and tenq get. */
#include "cli/shell.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void save_counting_rows(const char *path, size_t rows, size_t width) {
    float *elements = malloc(rows * width * sizeof *elements);
    for (size_t i = 0; i < rows * width; i++)
        elements[i] = (float)i;
    save_rows(path, elements, rows, width);
    free(elements);
}

TEST(lines_come_out_as_they_went_in) {
    assert_outputs(
        "printf '\\357\\273\\2771\\r\\n\\r\\n [1.5, 2] \\n\\t\\n[[true],[false]]\\n[]' | "
        "tenq put q --close && tenq get q",
        "1\n[1.5,2.0]\n[[true],[false]]\n[]\n");
    assert_outputs("seq 50000 >in; tenq put r --close <in & tenq get r | cmp - in; wait $!", "");
    assert_outputs("echo [$(seq -s , 99999)] >in; tenq put s --close <in; tenq get s | cmp - in",
                   "");
}

TEST(rows_come_out_as_they_went_in) {
    static const size_t shapes[][2] = {{20000, 3}, {40, 50000}};
    for (int i = 0; i < 2; i++) {
        save_counting_rows("in.npy", shapes[i][0], shapes[i][1]);
        assert_outputs("tenq create q --bytes 1M; cat in.npy | tenq put q - --close & "
                       "tenq get q -o out.npy --overwrite && wait $! && tenq rm q",
                       "");
        float *elements;
        assert_int_equal(load_rows("out.npy", shapes[i][1], &elements), shapes[i][0]);
        for (size_t at = 0; at < shapes[i][0] * shapes[i][1]; at++)
            assert_true(elements[at] == (float)at);
        free(elements);
    }
}

TEST(a_dtype_converts_but_loses_no_value) {
    save_rows("in.npy", (float[]){1, 2, 3, 70000, 0.5F, 0}, 3, 2);
    assert_exits("tenq put q in.npy --dtype int32", 1, "in.npy[2]: element 0 cannot be held in");
    assert_exits("tenq put q in.npy --dtype float16", 1, "in.npy[1]: element 1 cannot be held in");
    assert_exits("printf '255\\n256' | tenq put q --dtype uint8", 1, "line 2: 256 cannot be held");
    assert_outputs("tenq close q; tenq get q", "[1,2]\n[3,70000]\n[1.0,2.0]\n255\n");
}

TEST(a_lone_line_goes_straight_through) {
    assert_int_equal(mkfifo("pipe", 0600), 0);
    pid_t process = shell_start("tenq put q --close <pipe & tenq get q; wait $!");
    int pipe = open("pipe", O_WRONLY | O_CLOEXEC);
    assert_int_equal(write(pipe, "7\n8", 3), 3);
    await_text("stdout", "7\n");
    assert_int_equal(write(pipe, "9\n", 2), 2);
    close(pipe);
    assert_string_equal(shell_finish(process).out, "7\n89\n");
}

TEST(a_bad_line_is_named_and_those_before_it_are_delivered) {
    save_text("in", "1\n\n2\n3,4\n5\n");
    outcome result = assert_exits("tenq put q --close <in", 1, "standard input, line 4: not JSON");
    assert_non_null(strstr(result.err, "2 items were put; to resume, use --skip 3\n"));
    assert_exits("tenq put q --close --skip 6 <in", 1, "the input has 5 lines");
    assert_outputs("tenq put q --close --skip 4 <in && tenq get q", "1\n2\n5\n");
}

TEST(input_of_the_wrong_kind_is_named_for_what_it_is) {
    save_counting_rows("in.npy", 3, 1);
    assert_exits("tenq put q <in.npy", 1, "this is a .npy file");
    assert_exits("seq 99 >in; tenq put q in", 1, "tenq put NAME < FILE");
    assert_exits("printf '\\377\\3761\\0\\n\\0' | tenq put q", 1, "UTF-16");
    assert_exits("printf '1\\r2\\r' | tenq put q", 1, "carriage return");
    assert_exits("echo '{\"a\": 1}' | tenq put q", 1, "line 1: expected a number");
    assert_exits("printf '\\033[2J' | tenq put q", 1, "\\x1b[2J");
    assert_listed("q", "\"put\":0");
    assert_exits("truncate -s -1 in.npy; tenq put q in.npy --close", 1, "--skip 2\n");
    assert_listed("q", "\"closed\":false");
}

TEST(an_item_larger_than_the_queue_fails_at_once) {
    save_counting_rows("in.npy", 1, 50000);
    assert_exits("tenq create q --bytes 64K; tenq put q in.npy", 1, "larger than its bytes=65536");
}

TEST(an_interrupted_put_says_how_to_resume) {
    save_counting_rows("in.npy", 6, 1);
    pid_t process =
        shell_start("tenq create q --capacity 3; exec tenq put q in.npy --skip 1 --close");
    await_listed("q", "\"waiting\":3");
    kill(process, SIGINT);
    outcome result = shell_finish(process);
    assert_int_equal(result.status, 130);
    assert_string_equal(result.err, "3 items were put; to resume, use --skip 4\n");
    assert_outputs("tenq put q in.npy --skip 4 --close & tenq get q; wait $!",
                   "[1.0]\n[2.0]\n[3.0]\n[4.0]\n[5.0]\n");
}

TEST(an_end_of_input_that_ctrl_c_caused_is_no_end) {
    assert_int_equal(mkfifo("pipe", 0600), 0);
    pid_t process = shell_start("exec tenq put q --close <pipe");
    int pipe = open("pipe", O_WRONLY | O_CLOEXEC);
    assert_int_equal(write(pipe, "10\n2", 4), 4);
    await_listed("q", "\"waiting\":1");
    kill(process, SIGINT);
    close(pipe);
    assert_non_null(strstr(shell_finish(process).err, "--skip 1\n"));
    assert_listed("q", "\"closed\":false");
}

TEST(the_last_producer_to_finish_closes) {
    assert_exits("tenq create q --producers 2; echo 1 | tenq put q --close; tenq get q --timeout 0",
                 3, "timed out");
    assert_outputs("echo 2 | tenq put q --close; tenq get q", "2\n");
}

TEST(get_takes_no_more_than_it_is_told) {
    assert_outputs("seq 9 | tenq put q --close; tenq get q -n 0; tenq get q -n 2", "1\n2\n");
    assert_listed("q", "\"waiting\":7,\"held\":0,\"put\":9,\"settled\":2,\"redelivered\":0");
    assert_outputs("tenq get q -n 100 | wc -l", "7\n");
}

TEST(what_cannot_be_written_stays) {
    assert_exits("seq 3 | tenq put q; tenq get q >/dev/full", 1, "No space left");
    assert_exits("mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; tenq get q >&4", 1, "Broken pipe");
    assert_exits("echo 4.5 | tenq put q --close; tenq get q -o out.npy", 1, "stays first");
    assert_outputs("tenq get q; tenq put r out.npy --close; tenq get r", "4.5\n1\n2\n3\n");
}

TEST(an_idle_get_notices_that_its_reader_has_gone) {
    assert_string_equal(
        assert_exits("echo 1 | tenq put q; tenq get q | head -n 1", 0, "Broken pipe").out, "1\n");
}

TEST(a_full_disk_loses_nothing) {
    save_counting_rows("in.npy", 60, 10000);
    assert_exits("tenq put q in.npy --close; ulimit -f 200; tenq get q -o out.npy", 1, "out.npy");
    assert_listed("q", "\"waiting\":60");
}

TEST(a_file_is_added_to_or_replaced_only_when_asked) {
    assert_outputs("seq 4 | tenq put q --close; tenq get q -n 1 -o a.npy", "");
    assert_exits("tenq get q -o a.npy", 1, "--append");
    assert_outputs("tenq get q -n 1 -o a.npy --overwrite; tenq get q -o a.npy --append; "
                   "tenq put r a.npy --close; tenq get r",
                   "2\n3\n4\n");
}

/* The item is larger than a pipe's buffer, so it is held for as long as nobody reads. */
static pid_t start_stuck_get(int *pipe) {
    save_counting_rows("in.npy", 1, 200000);
    assert_int_equal(mkfifo("pipe", 0600), 0);
    pid_t process = shell_start("tenq put q in.npy; exec tenq get q >pipe");
    *pipe = open("pipe", O_RDONLY | O_CLOEXEC);
    await_listed("q", "\"held\":1");
    return process;
}

TEST(a_killed_get_loses_nothing) {
    int pipe;
    pid_t process = start_stuck_get(&pipe);
    kill(process, SIGKILL);
    shell_finish(process);
    close(pipe);
    assert_outputs("tenq get q -n 1 | tail -c 10", "199999.0]\n");
}

TEST(an_interrupted_get_writes_out_what_it_holds) {
    int pipe;
    pid_t process = start_stuck_get(&pipe);
    kill(process, SIGINT);
    pid_t reader = shell_beside("tail -c 10 pipe");
    assert_int_equal(shell_finish(process).status, 130);
    close(pipe);
    assert_listed("q", "\"settled\":1");
    assert_string_equal(shell_finish(reader).out, "199999.0]\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(lines_come_out_as_they_went_in),
        IN_SCRATCH(rows_come_out_as_they_went_in),
        IN_SCRATCH(a_dtype_converts_but_loses_no_value),
        IN_SCRATCH(a_lone_line_goes_straight_through),
        IN_SCRATCH(a_bad_line_is_named_and_those_before_it_are_delivered),
        IN_SCRATCH(input_of_the_wrong_kind_is_named_for_what_it_is),
        IN_SCRATCH(an_item_larger_than_the_queue_fails_at_once),
        IN_SCRATCH(an_interrupted_put_says_how_to_resume),
        IN_SCRATCH(an_end_of_input_that_ctrl_c_caused_is_no_end),
        IN_SCRATCH(the_last_producer_to_finish_closes),
        IN_SCRATCH(get_takes_no_more_than_it_is_told),
        IN_SCRATCH(what_cannot_be_written_stays),
        IN_SCRATCH(an_idle_get_notices_that_its_reader_has_gone),
        IN_SCRATCH(a_full_disk_loses_nothing),
        IN_SCRATCH(a_file_is_added_to_or_replaced_only_when_asked),
        IN_SCRATCH(a_killed_get_loses_nothing),
        IN_SCRATCH(an_interrupted_get_writes_out_what_it_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
