/* What wrong texts are told. */
#include "graph/text/source.h"
#include "graph/text/texts.h"

#include <ctype.h>

/* A » marks where the caret must go, on the first line of `marked`. */
static void assert_mistake(const char *marked, const char *part, bool whole_file) {
    const char *mark = strstr(marked, "»");
    char body[256], place[32];
    snprintf(body, sizeof body, "%.*s%s", (int)(mark - marked), marked, mark + strlen("»"));
    snprintf(place, sizeof place, "<text>:%d:%d: ", whole_file ? 1 : 2, (int)(mark - marked) + 1);
    const char *message = refusal(whole_file ? body : in_program(body), NULL);
    assert_contains(message, place);
    assert_contains(message, part);
}

TEST(a_misspelt_name_gets_a_suggestion_at_its_own_column) {
    static const char *const cases[][2] = {
        {"y = a + »maen(b)", "did you mean 'mean'?"},
        {"level = a; y = b + »levle * 2", "did you mean 'level'?"},
        {"y = zeros([1], »flaot32)", "did you mean 'float32'?"},
        {"data x: »itn8", "did you mean 'int8'?"},
        {"»swich { }", "did you mean 'switch'?"},
        {"switch { »csae a { } }", "did you mean 'case'?"},
        {"y = dequeue(q, »bacth=2)", "did you mean 'batch'?"},
        {"enqueue(q, a, split=»ture)", "did you mean 'true'?"},
        {"} queue frames; program s { enqueue(»frmes, 1)", "did you mean 'frames'?"},
        {"} queue r(»capasity=2) {", "did you mean 'capacity'?"},
        {"} »progam s {", "did you mean 'program'?"},
        {"} program s(»step=1) {", "did you mean 'steps'?"},
        {"} param gain = 1; program s { y = »$gian", "but 'gain' has"},
    };
    for (size_t i = 0; i < TQ_COUNT_OF(cases); i++)
        assert_mistake(cases[i][0], cases[i][1], false);
}

TEST(a_wrong_statement_is_told_the_cause) {
    static const char *const cases[][2] = {
        {"y = a +»", "expected a value, found the end of the line"},
        {"y = a »b", "expected the end of the line, found 'b'"},
        {"y = abs»(a\nz = b", "')' to close the '(' at 2:8"},
        {"y = a < b »< c", "write a < b and b < c"},
        {"y = a + »not b", "expected a value, found 'not'"},
        {"y = zeros((2», 3))", "square brackets"},
        {"»a", "not used"},
        {"y = »flase", "did you mean 'false'?"},
        {"y = dequeue(q, batch=»a)", "a constant is needed"},
        {"y = a &»& b", "&& is 'and'"},
        {"y = read(»/data/in.npy)", "a path goes in quotes"},
        {"a »+ b", "must be assigned"},
        {"y = »enqueue(q, a)", "gives no value"},
        {"x, y = a »+ b", "gives 1 value, not 2"},
        {"»true = 1", "reserved word"},
        {"»if a { }", "write switch"},
        {"»enqueue q", "enqueue(...)"},
        {"»program s {", "is a '}' missing"},
        {"»// note", "a comment starts with #"},
        {"while a »= b { }", "'=='"},
        {"while »1.5 { }", "bool"},
        {"switch { case »zeros([2]) > 0 { } }", "[2]"},
        {"switch { case a { y = 1 } }; z = »y", "may have no value"},
        {"»default { }", "inside a switch"},
        {"y = »zeros([2, -3])", "-3, expected to be no less than 0"},
        {"data x: int8[»-1]", "no less than 0"},
        {"y = zeros([2]) »+ zeros([3])", "[2] and [3]"},
        {"enqueue(»elsewhere, a)", "undeclared queue 'elsewhere'"},
        {"y = »q + 1", "is a queue"},
        {"y = »$gain", "give gain=VALUE"},
        {"y = »1.2.3", "is not a number"},
        {"y = »18446744073709551616", "overflows"},
        {"y = »1e999", "overflows"},
        {"y = a[»]", "expected a value"},
        {"y = a[1:2:3»:4]", "expected ']'"},
        {"y = a[»[0, 1, 2]]", "use gather"},
        {"y = a»[0.5]", "made of integers"},
        {"y = a»[..., ...]", "at most one"},
        {"y = zeros([2])»[2]", "index 2 is out of range for axis 0 of shape [2]"},
        {"a»[0] = 1", "cannot be set"},
        {"y = 2 »** 64", "overflows"},
        {"y = -(2 ** 63) »- 1", "overflows"},
        {"y = 1 »% 0", "division by zero"},
        {"y = »int8([1, 128])", "int8 cannot hold"},
        {"y = »uint8(-1)", "uint8 cannot hold"},
        {"y = »int32(1.5)", "int32 cannot hold a float"},
        {"y = »float32(a)", "cast(x, float32)"},
        {"y = »int8([[[[[[[[[1]]]]]]]]])", "nest at most 8"},
        {"y = »\"open", "not closed"},
        {"y = »\"C:\\data\"", "write a backslash as"},
        {"y = »\"\\x00\"", "NUL"},
        {"y = »“text”", "curly quote"},
        {"y = a »– b", "dash"},
        {"y = »\xe9", "not UTF-8"},
        {"y = a»\x1a", "control character U+001A"},
        {"y = dequeue(q, fields=[in».npy])", "quotes"},
    };
    for (size_t i = 0; i < TQ_COUNT_OF(cases); i++)
        assert_mistake(cases[i][0], cases[i][1], false);
}

TEST(a_wrong_definition_is_told_the_cause) {
    static const char *const cases[][2] = {
        {"»x = 1", "statements go inside program"},
        {"program »{ }", "expected a name"},
        {"program p »{", "never closed"},
        {"program p { } »}", "found '}'"},
        {"program p(»steps=-1) { }", "whole number"},
        {"program p {} program »p {}", "already"},
        {"queue q(close=true, »capacity=0)", "capacity is 0"},
        {"queue q; queue »q", "twice"},
        {"queue q(bytes=»1G)", "\"1G\""},
        {"param n = »zeros([])", "only constants"},
        {"param n = 1; param »n = 2", "already declared"},
        {"param n = 1; program p { y = »n }", "write $n"},
        {"program a { var n = 0; n += 1 } program b { var »n = 0 }", "would race"},
    };
    for (size_t i = 0; i < TQ_COUNT_OF(cases); i++) {
        assert_mistake(cases[i][0], cases[i][1], true);
        assert_contains(tq_last_error(), "^");
    }
}

TEST(wrong_parameters_are_named) {
    const char *text = "param gain = 1; program p { y = $gain }";
    assert_contains(refusal(text, PARAMS("gian=2")), "did you mean 'gain'?");
    assert_contains(refusal(text, PARAMS("other=2")), "use $other in the file");
    assert_contains(refusal(text, PARAMS("gain=2", "gain=3")), "given twice");
    assert_contains(refusal(text, PARAMS("gain")), "name=value");
}

TEST(the_caret_lies_under_the_mistake) {
    assert_string_equal(refusal("\xef\xbb\xbfprogram p {\r\n\t`é音` = 1;\ty = oops\r\n}", NULL),
                        "<text>:2:16: unknown variable 'oops'\n"
                        "\t`é音` = 1;\ty = oops\n"
                        "\t          \t    ^");
}

TEST(a_long_line_is_clipped_around_the_caret) {
    char *start = repeated("program p { ", "x = 1; ", 1000, "y = oops; ");
    char *text = repeated(start, "x = 2; ", 1000, "}");
    const char *line = strchr(refusal(text, NULL), '\n') + 1, *margin = strchr(line, '\n') + 1;
    assert_in_range(margin - line, 40, 100);
    assert_memory_equal(line + (strchr(margin, '^') - margin), "oops", 4);
    free(start);
    free(text);
}

static void assert_harmless(const char *message) {
    int lines = 1;
    for (; *message; message++) {
        lines += *message == '\n';
        assert_true(!iscntrl((unsigned char)*message) || *message == '\n' || *message == '\t');
    }
    assert_true(lines <= 3);
}

TEST(control_characters_are_not_echoed) {
    assert_harmless(refusal("program p { y = `\x1b[2J\\n` } # \a\x7f", NULL));
}

TEST(nesting_and_size_have_limits) {
    static const char *const openers[] = {"(", "[", "-", "abs(", "not ", "a ** "};
    for (size_t i = 0; i < TQ_COUNT_OF(openers); i++) {
        char *text = repeated("program p { data a; y = ", openers[i], 100000, "");
        assert_contains(refusal(text, NULL), "nest at most 256");
        free(text);
    }
    char *blocks = repeated("program p { data a\n", "switch { case a {", 100000, "");
    assert_contains(refusal(blocks, NULL), "nest at most 256");
    free(blocks);

    char *first = repeated("param a = [", "1,", 1000, "]; param b = [");
    char *second = repeated(first, "$a,", 1000, "]; param c = [");
    char *third = repeated(second, "$b,", 1000, "]");
    assert_contains(refusal(third, NULL), "uses of parameters");
    free(first);
    free(second);
    free(third);

    char *large = calloc(TQ_MAX_SOURCE_BYTES + 2, 1);
    assert_contains(refusal(memset(large, ' ', TQ_MAX_SOURCE_BYTES + 1), NULL), "at most 64 MiB");
    free(large);
}

/* A damaged text is refused with a position, or else means something that prints. */
TEST(damaged_texts_never_crash) {
    static const char original[] =
        "param n = 2\nqueue q(capacity=$n)\nprogram p(steps=3) {\n var s: int64[] = 0\n"
        " data `x.0`; a, b = dequeue(q, fields=['a', \"b\\n\"])\n switch { case a < -1.5e3 {"
        " s += 1 } default { } }\n do { a = a // 2 } while not a == 0x1 { increment(s) }\n"
        " enqueue(q, int8([[1], [2]]), 2j * (b + 1))\n}\n";
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        char text[sizeof original];
        memcpy(text, original, sizeof text);
        for (int edits = 1 + round % 3; edits > 0; edits--) {
            uint64_t random = next_random(&seed);
            text[random % (sizeof text - 1)] =
                random >> 60 ? original[(random >> 16) % sizeof text] : (char)(random >> 40);
        }
        tq_pipeline *pipeline;
        if (tq_pipeline_parse(text, NULL, &pipeline) == TQ_OK) {
            tq_pipeline_free(pipeline);
            free(reprint(text, NULL));
        } else {
            assert_memory_equal(tq_last_error(), "<text>:", 7);
            assert_harmless(tq_last_error());
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_misspelt_name_gets_a_suggestion_at_its_own_column),
        cmocka_unit_test(a_wrong_statement_is_told_the_cause),
        cmocka_unit_test(a_wrong_definition_is_told_the_cause),
        cmocka_unit_test(wrong_parameters_are_named),
        cmocka_unit_test(the_caret_lies_under_the_mistake),
        cmocka_unit_test(a_long_line_is_clipped_around_the_caret),
        cmocka_unit_test(control_characters_are_not_echoed),
        cmocka_unit_test(nesting_and_size_have_limits),
        cmocka_unit_test(damaged_texts_never_crash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
