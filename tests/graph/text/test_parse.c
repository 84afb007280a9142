/* What correct texts mean. */
#include "graph/program.h"
#include "graph/text/texts.h"
#include "support/allocations.h"

static const char sample[] = "queue frames(capacity=64)\n"
                             "queue loud(capacity=1024, bytes=1073741824, shared=true)\n"
                             "\n"
                             "program load(steps=10) {\n"
                             "    enqueue(frames, rand([4]) * float32([1.0, 2.0, 0.1, -4.0]))\n"
                             "}\n"
                             "\n"
                             "program sort {\n"
                             "    var count = zeros([], int64)\n"
                             "    x = dequeue(frames)\n"
                             "    level = mean(abs(x))\n"
                             "    switch {\n"
                             "        case level < 0.1 {\n"
                             "            y = zeros_like(x)\n"
                             "        }\n"
                             "        default {\n"
                             "            y = x * 0.5\n"
                             "            increment(count)\n"
                             "            enqueue(loud, x, fields=[\"größe\"])\n"
                             "        }\n"
                             "    }\n"
                             "    while sum(y) > 1 {\n"
                             "        y = y / 2\n"
                             "    }\n"
                             "}\n";

static void assert_means_sample(char *text) {
    char *printed = reprint(text, NULL);
    assert_string_equal(printed, sample);
    free(printed);
    free(text);
}

static char *sample_with(const char *start, char old, const char *new) {
    char *text = malloc(sizeof sample * (strlen(new) + 1)), *end = stpcpy(text, start);
    for (const char *at = sample; *at; at++)
        end = stpcpy(end, *at == old ? new : (char[]){*at, '\0'});
    return text;
}

TEST(a_tidy_file_prints_as_it_was_written) {
    assert_means_sample(strdup(sample));
}

TEST(a_file_means_the_same_however_it_was_saved) {
    assert_means_sample(sample_with("", '\n', "\r\n"));
    assert_means_sample(sample_with("", '\n', "\r"));
    assert_means_sample(sample_with("\xef\xbb\xbf", '\n', " \t\n\n"));
    assert_means_sample(sample_with("#!/usr/bin/env tenq\n", '\n', " # größe 音 \xe9\xff \"(\n"));
    assert_means_sample(sample_with("", '\n', ";"));
    assert_means_sample(sample_with("", ' ', "\t"));
    assert_means_sample(sample_with("", ' ', "\xc2\xa0"));
    assert_means_sample(sample_with("", '"', "'"));
    assert_means_sample(sample_with("", '{', "\n{"));
    assert_means_sample(sample_with("", '(', "( # more\n"));
    assert_means_sample(strndup(sample, strlen(sample) - 1));
}

/* Lists each op as `output=op(inputs)`. */
static void assert_ops(const char *body, const char *expected) {
    tq_pipeline *pipeline;
    assert_ok(tq_pipeline_parse(in_program(body), NULL, &pipeline));
    const tq_program *program = pipeline->programs.items[0];
    char listing[1024], *end = listing;
    TQ_EACH (statement, program->statements) {
        const tq_site *site = statement->site;
        end += sprintf(end, " %s=%s(",
                       program->variables.items[statement->operands[site->input_count]].name,
                       site->op->name);
        for (size_t i = 0; i < site->input_count; i++)
            end += sprintf(end, "%s%s", i ? "," : "", site->inputs[i]->as.text);
        end = stpcpy(end, ")");
    }
    assert_string_equal(listing + 1, expected);
    tq_pipeline_free(pipeline);
}

TEST(operators_bind_as_in_python) {
    assert_ops("y = a + b", "y=add(a,b)");
    assert_ops("y = a - b - c", "%1=subtract(a,b) y=subtract(%1,c)");
    assert_ops("y = a * b + a / c", "%1=multiply(a,b) %2=divide(a,c) y=add(%1,%2)");
    assert_ops("y = -a * (b + c)", "%1=neg(a) %2=add(b,c) y=multiply(%1,%2)");
    assert_ops("y = a // b % c", "%1=floor_divide(a,b) y=remainder(%1,c)");
    assert_ops("y = a | b ^ c & ~a",
               "%1=bitwise_not(a) %2=bitwise_and(c,%1) %3=bitwise_xor(b,%2) y=bitwise_or(a,%3)");
    assert_ops("y = a or not b <= c and a",
               "%1=less_equal(b,c) %2=logical_not(%1) %3=logical_and(%2,a) y=logical_or(a,%3)");
    assert_ops("y = (a != b) == (a >= c)",
               "%1=not_equal(a,b) %2=greater_equal(a,c) y=equal(%1,%2)");
    assert_ops("a *= b + c", "%1=add(b,c) a=multiply(a,%1)");
    assert_ops("y = a; increment(y)", "y=assign(a) y=increment(y)");
}

TEST(subscripts_bind_tightest_and_print_as_written) {
    assert_ops("y = -a[0] ** b[c]", "%1=getitem(a) %2=getitem(b,c) %3=pow(%1,%2) y=neg(%3)");
    static const char *const lines[] = {
        "y = a[0]",
        "y = a[:, ::-1, 1:, :2, 1:9:2]",
        "y = a[..., none, -1][b]",
        "y = (a + b)[c - 1:c + 1]",
        "y = (-a)[shape(b)[0]:]",
        "y = abs(a)[0] ** 2",
        "y = int8([1, 2])[a]",
        "y = concat([a[1:], b * 2], axis=0)",
        "y = getitem([1, 2], [a])",
    };
    for (size_t i = 0; i < TQ_COUNT_OF(lines); i++)
        assert_prints(lines[i], NULL, lines[i]);
    assert_prints("y = a[::, 1::,]", NULL, "y = a[:, 1:]");
    assert_prints("y = a[$n:]", PARAMS("n=3"), "y = a[3:]");
}

TEST(literals_fold_as_in_python) {
    static const char *const cases[][2] = {
        {"1 + 2 * 3", "7"},
        {"7 / 2", "3.5"},
        {"4 / 2", "2.0"},
        {"-7 // 2", "-4"},
        {"-7 % 3", "2"},
        {"7 % -3", "-2"},
        {"-7.5 // 2", "-4.0"},
        {"-7.5 % 2", "0.5"},
        {"1 // 0.1", "9.0"},
        {"-2 ** 2", "-4"},
        {"2 ** 3 ** 2", "512"},
        {"2 ** -1", "0.5"},
        {"(-1) ** 1000000000001", "-1"},
        {"2 ** 63 - 1 + 2 ** 63", "18446744073709551615"},
        {"-9223372036854775808", "-9223372036854775808"},
        {"0xff & ~0x0f | 1_000 ^ 1_001", "241"},
        {"9007199254740993 > 9007199254740992.0", "true"},
        {"nan != nan", "true"},
        {"True and not False", "true"},
        {"false or 1 >= 2", "false"},
        {"true + true", "2"},
        {"true ^ true", "false"},
        {"1j ** 2", "complex(-1.0, 0.0)"},
        {"(1 + 2j) * 2", "complex(2.0, 4.0)"},
        {"0.1 + .2", "0.30000000000000004"},
        {"+1E3", "1000.0"},
        {"-0.0", "-0.0"},
        {"-inf", "-inf"},
        {"5e-324 * 0", "0.0"},
    };
    for (size_t i = 0; i < TQ_COUNT_OF(cases); i++) {
        char body[128], line[128];
        snprintf(body, sizeof body, "y = a * (%s)", cases[i][0]);
        snprintf(line, sizeof line, "y = a * %s", cases[i][1]);
        assert_prints(body, NULL, line);
    }
}

TEST(keywords_are_names_where_they_can_be) {
    assert_prints("data = a; var, init = dequeue(q); default = data + var; switch = default", NULL,
                  "switch = default");
    assert_prints("`while` = a; `a.b` = `while`", NULL, "`a.b` = `while`");
}

TEST(declarations_and_blocks_have_long_forms) {
    assert_prints("data x: float32[?, 2 * 2]", NULL, "data x: float32[?, 4]");
    assert_prints("var x: any[]", NULL, "var x: any[]");
    assert_prints("var x: int64 = 3", NULL, "var x: int64 = 3");
    assert_prints("var x; init x { y = 1; x = y + y }", NULL,
                  "init x {\n        y = 1\n        x = y + y\n    }");
    assert_prints("do { a -= 1 } while a > 0\nb = a", NULL,
                  "do {\n        a = a - 1\n    } while a > 0 {\n    }\n    b = a");
    assert_prints("while false {}", NULL, "while false {");
}

TEST(a_queue_may_be_declared_below_or_generated) {
    free(reprint("program p { enqueue(q, 1); enqueue(r, 1) }\nqueue q\n"
                 "program s { queue_generator([\"r\"]) }",
                 NULL));
}

TEST(step_counts_may_be_floats_or_endless) {
    char *printed = reprint("program a(steps=1e6) {} program b(steps=inf) {}", NULL);
    assert_string_equal(printed, "program a(steps=1000000) {\n}\n\nprogram b(steps=inf) {\n}\n");
    free(printed);
}

TEST(its_use_decides_how_a_parameter_is_read) {
    assert_prints("enqueue(q, $v, fields=[$v])", PARAMS("v=123"),
                  "enqueue(q, 123, fields=[\"123\"])");
    assert_prints("y = zeros($s, $t) + $k * 2", PARAMS("s=[2, 3]", "t=int8", "k=-4"),
                  "y = zeros([2, 3], \"int8\") + -8");
    assert_prints("enqueue($to, a, split=$s, fields=$f)", PARAMS("to=q", "s=True", "f=['x']"),
                  "enqueue(\"q\", a, split=true, fields=[\"x\"])");
    char *printed = reprint("queue q(url=$u, bytes=$b, capacity=$c)", PARAMS("u=7", "b=1M", "c=2"));
    assert_string_equal(printed, "queue q(capacity=2, bytes=1048576, url=\"7\")\n");
    free(printed);
}

TEST(a_default_yields_to_a_given_value) {
    const char *text = "param n = 2; param m = $n * 3; param t = 'x'; queue q\n"
                       "program p { enqueue(q, $m, $t) }";
    char *plain = reprint(text, NULL), *given = reprint(text, PARAMS("n=5", "t=12"));
    assert_contains(plain, "enqueue(q, 6, \"x\")");
    assert_contains(given, "enqueue(q, 15, \"12\")");
    free(plain);
    free(given);
}

TEST(a_parameter_is_never_program_text) {
    assert_prints("enqueue(q, a, fields=[$f])", PARAMS("f=x\"]) } # $f\n\\"),
                  "enqueue(q, a, fields=[\"x\\\"]) } # $f\\n\\\\\"])");
    static const char *const givens[] = {"v=a",    "v=rand([])",  "v=1); print(1", "v=$v",
                                         "v=",     "v=1 #",       "v=0,5",         "v=[a]",
                                         "v=1\n2", "v=2024-01-02"};
    for (size_t i = 0; i < TQ_COUNT_OF(givens); i++)
        assert_contains(refusal(in_program("y = a * $v"), PARAMS(givens[i])),
                        "$v must be a number");
}

TEST(long_programs_and_long_lines_parse) {
    char *chain = repeated("program p { data a\ny = a", " + a", 10000, "}");
    char *lines = repeated("program p { data a\n", "a = a + 1\n", 10000, "}");
    free(reprint(chain, NULL));
    free(reprint(lines, NULL));
    free(chain);
    free(lines);
}

static tq_status parse_and_print(void *text) {
    tq_pipeline *pipeline;
    char *printed = NULL;
    TQ_TRY(tq_pipeline_parse(text, PARAMS("n=[1]"), &pipeline));
    tq_status status = tq_pipeline_print(pipeline, &printed);
    tq_pipeline_free(pipeline);
    if (status == TQ_OK)
        assert_memory_equal(printed, sample, strlen(sample));
    free(printed);
    return status;
}

TEST(every_allocation_may_fail) {
    char *text = repeated(sample, "param m = 1; program z { x = zeros($n) }", 1, "");
    fail_each_allocation(parse_and_print, text);
    free(text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tidy_file_prints_as_it_was_written),
        cmocka_unit_test(a_file_means_the_same_however_it_was_saved),
        cmocka_unit_test(operators_bind_as_in_python),
        cmocka_unit_test(subscripts_bind_tightest_and_print_as_written),
        cmocka_unit_test(literals_fold_as_in_python),
        cmocka_unit_test(keywords_are_names_where_they_can_be),
        cmocka_unit_test(declarations_and_blocks_have_long_forms),
        cmocka_unit_test(a_queue_may_be_declared_below_or_generated),
        cmocka_unit_test(step_counts_may_be_floats_or_endless),
        cmocka_unit_test(its_use_decides_how_a_parameter_is_read),
        cmocka_unit_test(a_default_yields_to_a_given_value),
        cmocka_unit_test(a_parameter_is_never_program_text),
        cmocka_unit_test(long_programs_and_long_lines_parse),
        cmocka_unit_test(every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
