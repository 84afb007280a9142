/* read, write and print inside runs. */
#include "io/folder.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Standard output goes to the file "stdout". */
static tq_status run(const char *text, bool overwrite) {
    tq_pipeline *pipeline;
    TQ_TRY(tq_pipeline_parse(text, NULL, &pipeline));
    redirect_stdout(open("stdout", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    tq_status status = tq_pipeline_run(pipeline, &(tq_run_options){.overwrite = overwrite});
    restore_stdout();
    tq_pipeline_free(pipeline);
    return status;
}

static void assert_rows(const char *expected) {
    assert_ok(run("program p { print(read(\"out.npy\")) }", false));
    blob lines = load_blob("stdout");
    assert_string_equal(lines.data, expected);
    free(lines.data);
}

TEST(a_copy_is_the_same_file) {
    blob arrays[] = {npy_array("<f4", false, "30000, 6", 720000),
                     npy_array("<i2", false, "100, 20000", 4000000)};
    for (size_t i = 0; i < TQ_COUNT_OF(arrays); i++) {
        save_blob("in.npy", arrays[i]);
        assert_ok(run("program p { write(\"out.npy\", read(\"in.npy\")) }", true));
        assert_file_is("out.npy", arrays[i]);
        free(arrays[i].data);
    }
}

TEST(writes_to_one_file_keep_the_order_of_the_program) {
    assert_ok(
        run("program p(steps=2) {\n write(\"out.npy\", 1)\n write(\"./out.npy\", 2)\n}", true));
    assert_ok(run("program p { write(\"out.npy\", 3, append=true) }", false));
    assert_rows("1\n2\n1\n2\n3\n");
    assert_ok(run("program p(steps=0) { write(\"out.npy\", 1) }", true));
    assert_rows("");
}

TEST(a_failure_keeps_the_rows_before_it) {
    assert_fails(run("program p {\n write(\"out.npy\", 1)\n write(\"out.npy\", [1])\n}", true),
                 TQ_INVALID, "its rows are int64 [], and this one is int64 [1]");
    assert_rows("1\n");
}

TEST(a_run_that_cannot_start_leaves_its_output_alone) {
    assert_ok(run("program p { write(\"out.npy\", 7) }", true));
    assert_fails(run("program p { write(\"out.npy\", 1) }", false), TQ_EXISTS, "--overwrite");
    assert_fails(run("program p { write(\"out.npy\", read(\"./out.npy\")) }", true), TQ_CONFLICT,
                 "write it and read it");
    assert_fails(run("program p {\n write(\"out.npy\", 1)\n x = read(\"none.npy\")\n}", true),
                 TQ_NOT_FOUND, "none.npy");
    assert_fails(
        run("program p { write(\"out.npy\", 1) }\nprogram q { write(\"out.npy\", 2) }", true),
        TQ_CONFLICT, "two programs");
    assert_fails(run("program p {\n write(\"stdout\", 1)\n print(1)\n}", true), TQ_CONFLICT,
                 "print to it and write it");
    assert_fails(run("program p { write(\"out.npy\", zeros([2], bfloat16)) }", true), TQ_TYPE,
                 "no bfloat16");
    assert_rows("7\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_is_the_same_file),
        cmocka_unit_test(writes_to_one_file_keep_the_order_of_the_program),
        cmocka_unit_test(a_failure_keeps_the_rows_before_it),
        cmocka_unit_test(a_run_that_cannot_start_leaves_its_output_alone),
    };
    return run_with_and_without_uring(tests, enter_folder, leave_folder);
}
