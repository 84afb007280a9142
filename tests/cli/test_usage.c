/* Options, parameters and exit statuses. */
#include "cli/shell.h"

static void assert_prints_part(const char *line, const char *part) {
    assert_non_null(strstr(assert_exits(line, 0, "").out, part));
}

TEST(help_has_an_example) {
    assert_prints_part("tenq --help", "Find the errors");
    assert_prints_part("tenq run --help", "tenq run sort.tq");
    assert_prints_part("tenq check --help", "tenq check sort.tq");
    assert_outputs("tenq --version", "tenq " TQ_VERSION "\n");
}

TEST(wrong_usage_exits_with_2) {
    assert_exits("tenq", 2, "Commands:");
    assert_exits("tenq rnu a.tq", 2, "did you mean 'run'?");
    assert_exits("tenq a.tq", 2, "tenq run a.tq");
    assert_exits("tenq run", 2, "a .tq file is needed");
    assert_exits("tenq run a.tq --fast", 2, "--fast");
    assert_exits("tenq run a.tq in.npy", 2, "'in.npy' is not name=value");
    assert_exits("tenq run a.tq --threads 0", 2, "--threads takes a whole number");
    assert_exits("tenq run a.tq --steps -1", 2, "--steps takes a whole number");
    assert_exits("tenq run a.tq --steps 1x", 2, "not '1x'");
}

TEST(options_and_parameters_go_in_any_order) {
    save_text("count.tq", "param by = 1\nprogram p { var n = 0; n += $by; print(n) }");
    assert_outputs("tenq run count.tq", "1\n");
    assert_outputs("tenq run --steps 3 count.tq --threads=1 by=10", "10\n20\n30\n");
    assert_outputs("cat count.tq | tenq run /dev/stdin by=2", "2\n");
    assert_exits("tenq run count.tq bye=10", 1, "did you mean 'by'?");
}

TEST(check_runs_nothing_and_needs_no_paths) {
    save_text("copy.tq", "program p { write($output, read($input) * $gain) }");
    assert_outputs("tenq check copy.tq gain=2", "copy.tq: ok\n");
    assert_outputs("tenq check copy.tq gain=2 input=a output=b && test ! -e b", "copy.tq: ok\n");
    assert_exits("tenq check copy.tq", 1, "give gain=VALUE");
    assert_exits("tenq run copy.tq gain=2 output=b", 1, "give input=VALUE");
}

TEST(a_file_is_replaced_only_with_overwrite) {
    save_text("ones.tq", "program p { write($output, ones([2])) }");
    save_text("123", "precious");
    assert_exits("tenq run ones.tq output=123", 1, "--overwrite");
    assert_outputs("cat 123", "precious");
    assert_outputs("tenq run ones.tq output=123 --overwrite && head -c 6 123", "\x93NUMPY");
}

TEST(a_plugin_adds_its_ops) {
    save_text("p.tq", "program p { print(hold(7)) }");
    assert_outputs("touch go; cp \"$TENQ_BUILD/tests/cli/plugin.so\" .", "");
    assert_exits("tenq check p.tq", 1, "unknown op 'hold'");
    assert_outputs("tenq check p.tq --plugin plugin.so", "p.tq: ok\n");
    assert_string_equal(assert_exits("tenq run p.tq --plugin plugin.so", 0, "holding").out, "7\n");
    assert_exits("REFUSE=1 tenq run p.tq --plugin plugin.so", 1, "plugin.so: no licence");
    assert_exits("tenq run p.tq --plugin absent.so", 1, "absent.so");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(help_has_an_example),
        IN_SCRATCH(wrong_usage_exits_with_2),
        IN_SCRATCH(options_and_parameters_go_in_any_order),
        IN_SCRATCH(check_runs_nothing_and_needs_no_paths),
        IN_SCRATCH(a_file_is_replaced_only_with_overwrite),
        IN_SCRATCH(a_plugin_adds_its_ops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
