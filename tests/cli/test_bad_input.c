/* Each kind of bad input is one clear error and exit 1, with earlier steps' output kept. */
#include "cli/shell.h"

#include <stdlib.h>

static void assert_run_fails(const char *text, const char *part, const char *kept) {
    save_text("p.tq", text);
    outcome result = assert_exits("tenq run p.tq", 1, part);
    assert_string_equal(result.out, kept);
    assert_null(strstr(strstr(result.err, part) + 1, part));
}

TEST(a_mistake_shows_its_place_and_a_suggestion) {
    save_text("größe.tq", "\xef\xbb\xbf# größe\r\nprogram p {\r\n\tprint(maen([1.0]))\r\n}");
    const char *message = "größe.tq:3:8: unknown op 'maen'; did you mean 'mean'?\n"
                          "\tprint(maen([1.0]))\n"
                          "\t      ^\n";
    assert_string_equal(assert_exits("tenq run größe.tq", 1, "").err, message);
    assert_string_equal(assert_exits("tenq check größe.tq", 1, "").err, message);
}

TEST(a_file_saved_on_windows_with_foreign_paths_runs) {
    save_rows("音 1.npy", (float[]){1, 2}, 2, 1);
    save_text("p.tq", "\xef\xbb\xbfprogram p { # é\r\n\tprint(sum(read(\"音 1.npy\")) > 1)\r\n}");
    assert_outputs("tenq run p.tq", "false\ntrue\n");
}

TEST(a_file_that_is_no_program_is_named_for_what_it_is) {
    save_rows("a.npy", (float[]){1}, 1, 1);
    assert_exits("tenq run absent.tq", 1, "cannot open absent.tq: No such file");
    assert_exits("tenq run .", 1, "Is a directory");
    assert_exits("tenq run a.npy", 1, "this is a .npy file");
    assert_exits("printf '\\377\\376p\\0r\\0' >p.tq; tenq run p.tq", 1, "UTF-16; save it as UTF-8");
    assert_exits("printf 'program p {}\\0' >p.tq; tenq run p.tq", 1, "byte 13 is NUL");
    assert_exits("echo '# nothing' >p.tq; tenq run p.tq", 1, "has no program");
    assert_exits("yes | tenq check /dev/stdin", 1, "at most 64 MiB");
}

TEST(a_condition_must_be_one_bool) {
    assert_run_fails("program p { switch { case 1.5 { } } }", "p.tq:1:27: ", "");
    assert_run_fails("queue q\n"
                     "program a { enqueue(q, false); enqueue(q, [true, true]) }\n"
                     "program b { c = dequeue(q); switch { case c { } }; print(1) }",
                     "p.tq:3:", "1\n");
}

TEST(a_negative_dimension_is_named) {
    const char *message = "is -1, expected to be no less than 0";
    assert_run_fails("program p { print(zeros([2, -1])) }", message, "");
    assert_run_fails("program p(steps=9) { var n = 1; print(sum(ones([n], int8))); n -= 1 }",
                     message, "1\n0\n");
}

TEST(a_size_that_overflows_is_refused) {
    assert_run_fails("program p { print(sum(zeros([2 ** 40, 2 ** 40]))) }", "overflows", "");
    assert_run_fails(
        "program p(steps=2) { var n = 1; print(sum(ones([n, n], int8))); n += 2 ** 40 }",
        "overflows", "1\n");
}

TEST(an_undeclared_queue_is_refused) {
    assert_run_fails("program p { print(1); enqueue(q, 1) }", "p.tq:1:31: undeclared queue 'q'",
                     "");
}

TEST(a_truncated_file_is_refused) {
    save_rows("in.npy", (float[]){1, 2, 3, 4}, 2, 2);
    save_text("p.tq", "program p { print(sum(read('in.npy')) == 3) }");
    outcome result = assert_exits("truncate -s -1 in.npy; tenq run p.tq", 1, "truncated");
    assert_non_null(strstr(result.err, "in.npy"));
    assert_string_equal(result.out, "true\n");
}

/* A limit on the file's size fails a write as a full disk does. */
TEST(a_full_disk_keeps_the_rows_that_fitted) {
    save_text("p.tq", "program p(steps=inf) { var x = zeros([100]); write('out.npy', x); x += 1 }");
    assert_exits("ulimit -f 200; tenq run p.tq", 1, "out.npy");
    float *elements;
    size_t rows = load_rows("out.npy", 100, &elements);
    assert_true(rows > 0);
    for (size_t row = 0; row < rows; row++)
        assert_true(elements[row * 100 + 99] == (float)row);
    free(elements);
}

TEST(a_closed_pipe_ends_the_run) {
    save_text("p.tq", "program p(steps=inf) { print(1) }");
    assert_string_equal(shell("tenq run p.tq | head -n 2").out, "1\n1\n");
}

TEST(a_deadlock_says_who_waits_for_what) {
    save_text("p.tq", "queue east; queue west\n"
                      "program ping { enqueue(east, dequeue(west)) }\n"
                      "program pong { enqueue(west, dequeue(east)) }");
    const char *message = assert_exits("tenq run p.tq", 1, "wait").err;
    assert_true(strstr(message, "ping") && strstr(message, "west"));
    assert_true(strstr(message, "pong") && strstr(message, "east"));
}

TEST(nesting_has_a_stated_limit) {
    assert_exits("(echo 'program p {'; yes 'while true {' | head -n 999) >p.tq; tenq run p.tq", 1,
                 "at most 256 deep");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(a_mistake_shows_its_place_and_a_suggestion),
        IN_SCRATCH(a_file_saved_on_windows_with_foreign_paths_runs),
        IN_SCRATCH(a_file_that_is_no_program_is_named_for_what_it_is),
        IN_SCRATCH(a_condition_must_be_one_bool),
        IN_SCRATCH(a_negative_dimension_is_named),
        IN_SCRATCH(a_size_that_overflows_is_refused),
        IN_SCRATCH(an_undeclared_queue_is_refused),
        IN_SCRATCH(a_truncated_file_is_refused),
        IN_SCRATCH(a_full_disk_keeps_the_rows_that_fitted),
        IN_SCRATCH(a_closed_pipe_ends_the_run),
        IN_SCRATCH(a_deadlock_says_who_waits_for_what),
        IN_SCRATCH(nesting_has_a_stated_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
