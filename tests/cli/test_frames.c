/* Raw frames through the command: on files, pipes and FIFOs. */
#include "cli/shell.h"
#include "io/folder.h"

#include <stdio.h>
#include <stdlib.h>

static const char copy[] = "param batch = 1\nparam append = false\n"
                           "program p {\n"
                           "    x = read($from, dtype=uint16, shape=[$width], batch=$batch)\n"
                           "    write($to, x, append=$append, dtype=uint16, shape=[$width])\n"
                           "}\n";

/* Elements of noise, in the file "in". */
static void save_input(size_t elements) {
    blob noise = npy_blob(1, "", 2 * elements);
    save_blob("in", (blob){noise.data + noise.size - 2 * elements, 2 * elements});
    free(noise.data);
    save_text("copy.tq", copy);
}

TEST(frames_of_any_size_pass_unchanged) {
    static const char *const settings[] = {"width=1 batch=1000",       "width=3",
                                           "width=3 batch=7",          "width=3000",
                                           "width=3000 batch=1048576", "width=30000 batch=4"};
    save_input(11 * 30000);
    for (size_t i = 0; i < TQ_COUNT_OF(settings); i++) {
        char line[256];
        snprintf(line, sizeof line,
                 "tenq run copy.tq from=in to=- %s | tenq run copy.tq from=- to=out %s --overwrite "
                 "&& cmp in out",
                 settings[i], settings[(i + 1) % TQ_COUNT_OF(settings)]);
        assert_outputs(line, "");
    }
}

TEST(a_last_batch_comes_short_and_bools_are_0_or_1) {
    save_text("p.tq",
              "program p { x = read(\"-\", dtype=bool, shape=2, batch=2); print(sum(x), x) }");
    assert_outputs("printf 'a\\0bcd\\0' | tenq run p.tq",
                   "[3,[[true,false],[true,true]]]\n[1,[[true,false]]]\n");
    assert_outputs("tenq run p.tq </dev/null", "");
}

TEST(a_torn_last_frame_is_an_error_after_the_whole_ones) {
    static const char *const lines[] = {
        "tenq run copy.tq from=in to=out width=3000 --overwrite",
        "tenq run copy.tq from=in to=out width=3000 batch=4 --overwrite",
        "cat in | tenq run copy.tq from=- to=out width=3000 batch=5 --overwrite",
        "cat in | tenq run copy.tq from=- to=out width=20 batch=7 --overwrite",
    };
    save_input(15010);
    for (size_t i = 0; i < TQ_COUNT_OF(lines); i++) {
        assert_exits(lines[i], 1, i < 3 ? "after 5 whole ones it has 20 of 6000 bytes" : "torn");
        assert_outputs("head -c 30000 in | cmp - out", "");
    }
}

TEST(a_fifo_waits_for_its_reader) {
    save_input(1000);
    assert_outputs("mkfifo fifo", "");
    pid_t writer = shell_beside("tenq run copy.tq from=in to=fifo width=10");
    assert_outputs("sleep 0.1; cmp fifo in", "");
    assert_int_equal(shell_finish(writer).status, 0);
}

TEST(a_reader_that_leaves_is_an_error) {
    save_input(0);
    assert_exits("tenq run copy.tq from=/dev/zero to=- width=999 | head -c 1 >/dev/null", 0,
                 "standard output: cannot write to it");
}

TEST(a_file_is_kept_replaced_or_appended_to) {
    save_input(6);
    assert_outputs("tenq run copy.tq from=in to=out width=3", "");
    assert_exits("tenq run copy.tq from=in to=out width=3", 1, "--overwrite");
    assert_exits("tenq run copy.tq from=in to=./in width=3 --overwrite", 1, "write it and read it");
    assert_exits("tenq run copy.tq from=in to=- width=3 >>in", 1, "write it and read it");
    assert_exits("tenq run copy.tq from=in to=out width=4 append=true", 1, "whole frames of 8");
    assert_outputs("tenq run copy.tq from=in to=out width=2 append=true; cat in in | cmp - out",
                   "");
    assert_outputs("tenq run copy.tq from=/dev/null to=out width=2 --overwrite; wc -c <out", "0\n");
}

TEST(mistakes_name_their_cause) {
    static const char *const cases[][2] = {
        {"write(\"-\", ones([2]))", "for raw frames, give a dtype"},
        {"write(\"-\", ones([2]), dtype=uint8)", "its frames are uint8, and this is float32"},
        {"write(\"-\", ones([2, 3]), dtype=float32, shape=[2])", "shape [2], and this has [2, 3]"},
        {"write(\"-\", 1, dtype=int64); print(1)", "would both print to it and write it"},
        {"write(\"o\", 1, dtype=int64); write(\"o\", 1)", "raw frames and another does not"},
        {"write(\"o\", 1, split=true)", "only a tensor with an axis"},
        {"x = read(\"a.npy\", dtype=uint8)", "states its own type"},
        {"x = read(\"-\", shape=[2])", "need a 'dtype' too"},
        {"x = read(\"-\", dtype=uint8, shape=[2, 0])", "must have an element"},
        {"x = read(\"-\", batch=0)", "'batch' must be from 1"},
    };
    for (size_t i = 0; i < TQ_COUNT_OF(cases); i++) {
        char text[256];
        snprintf(text, sizeof text, "program p { %s }", cases[i][0]);
        save_text("p.tq", text);
        assert_exits("tenq run p.tq </dev/null", 1, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(frames_of_any_size_pass_unchanged),
        IN_SCRATCH(a_last_batch_comes_short_and_bools_are_0_or_1),
        IN_SCRATCH(a_torn_last_frame_is_an_error_after_the_whole_ones),
        IN_SCRATCH(a_fifo_waits_for_its_reader),
        IN_SCRATCH(a_reader_that_leaves_is_an_error),
        IN_SCRATCH(a_file_is_kept_replaced_or_appended_to),
        IN_SCRATCH(mistakes_name_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
