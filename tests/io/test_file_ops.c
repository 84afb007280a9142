/* read, load, write and print inside runs. */
#include "io/folder.h"
#include "support/allocations.h"

#include <fcntl.h>
#include <stdio.h>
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

/* The files "a.npy" and "b.npy" hold the same. */
static void assert_same_files(void) {
    blob first = load_blob("a.npy");
    assert_file_is("b.npy", first);
    free(first.data);
}

TEST(batches_and_a_whole_array_have_the_same_rows_as_single_reads) {
    blob arrays[] = {
        npy_array("<f4", false, "1001, 6", 24024), npy_array(">i2", false, "7, 20000", 280000),
        npy_array("|b1", false, "1001,", 1001), npy_array(">f8", true, "301, 3, 2", 14448),
        npy_array("<f4", false, "5, 0", 0)};
    static const char *const readings[] = {"read(\"in.npy\", batch=3)",
                                           "read(\"in.npy\", batch=1000000)", "load(\"in.npy\")"};
    for (size_t i = 0; i < TQ_COUNT_OF(arrays); i++) {
        save_blob("in.npy", arrays[i]);
        assert_ok(run("program p { write(\"a.npy\", read(\"in.npy\")) }", true));
        for (size_t k = 0; k < TQ_COUNT_OF(readings); k++) {
            char text[128];
            snprintf(text, sizeof text, "program p { write(\"b.npy\", %s, split=true) }",
                     readings[k]);
            assert_ok(run(text, true));
            assert_same_files();
        }
        free(arrays[i].data);
    }
}

TEST(a_truncated_file_gives_a_short_batch_and_then_an_error) {
    for (int fortran = 0; fortran < 2; fortran++) {
        blob array = npy_array("<i2", fortran, "9, 2", fortran ? 29 : 21);
        save_blob("in.npy", array);
        free(array.data);
        assert_fails(
            run("program p { write(\"out.npy\", shape(read(\"in.npy\", batch=3))) }", true),
            TQ_CORRUPT, "5 whole rows of the 9");
        assert_rows("[3,2]\n[2,2]\n");
        assert_fails(run("program p { print(load(\"in.npy\")) }", false), TQ_CORRUPT,
                     "load: in.npy: truncated");
    }
}

static tq_status remove_weights(tq_call *call, void *context) {
    (void)context;
    unlink("w.npy");
    tq_call_set_output(call, 0, tq_tensor_retain(tq_call_input(call, 0)));
    return TQ_OK;
}

TEST(a_load_reads_its_file_once_and_only_if_it_is_reached) {
    static const char save[] = "program p { write(\"w.npy\", [1, 2], split=true) }";
    assert_ok(tq_op_register(&(tq_user_op){"remove", 1, 1, .run = remove_weights}));
    assert_ok(run(save, true));
    assert_ok(run("program p(steps=50) { x = remove(load(\"w.npy\")) }", false));
    assert_ok(tq_op_unregister("remove"));
    assert_ok(run("program p { switch { case false { print(load(\"w.npy\")) } } }", false));
    assert_fails(run("program p { print(load(\"w.npy\")) }", false), TQ_NOT_FOUND, "w.npy");

    assert_ok(run(save, true));
    assert_fails(run("program p { write(\"w.npy\", load(\"w.npy\")) }", true), TQ_CONFLICT, "both");
    assert_ok(
        run("program p { var w = load(\"w.npy\"); write(\"w.npy\", w * 2, split=true) }", true));
    assert_ok(run("program p { write(\"out.npy\", load(\"w.npy\")) }", true));
    assert_rows("[2,4]\n");
}

static tq_status copy_in_batches(void *context) {
    (void)context;
    TQ_TRY(run("program p { write(\"raw\", read(\"in.npy\", batch=2) + load(\"in.npy\")[0], "
               "dtype=int16) }",
               true));
    return run("program p { x = read(\"raw\", dtype=int16, shape=2, batch=2) }", true);
}

TEST(any_allocation_may_fail) {
    blob array = npy_array("<i2", true, "3, 2", 12);
    save_blob("in.npy", array);
    free(array.data);
    fail_each_allocation(copy_in_batches, NULL);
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
        cmocka_unit_test(batches_and_a_whole_array_have_the_same_rows_as_single_reads),
        cmocka_unit_test(a_truncated_file_gives_a_short_batch_and_then_an_error),
        cmocka_unit_test(a_load_reads_its_file_once_and_only_if_it_is_reached),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(writes_to_one_file_keep_the_order_of_the_program),
        cmocka_unit_test(a_failure_keeps_the_rows_before_it),
        cmocka_unit_test(a_run_that_cannot_start_leaves_its_output_alone),
    };
    return run_with_and_without_uring(tests, enter_folder, leave_folder);
}
