/* Constants and fused chains inside runs: what is computed when, and what an error leaves. */
#include "core/error.h"
#include "graph/rig.h"
#include "support/allocations.h"

static struct {
    tq_tensor *first;
    long same, others;
} shown;

/* Counts how many of its inputs are the very tensor that it was shown first. */
static tq_status show(tq_call *call, void *context) {
    (void)context;
    tq_tensor *input = tq_call_input(call, 0);
    shown.first = shown.first ? shown.first : tq_tensor_retain(input);
    ++*(input == shown.first ? &shown.same : &shown.others);
    return TQ_OK;
}

static long count_same(const char *text) {
    shown = (__typeof__(shown)){0};
    assert_ok(rig_run(text));
    tq_tensor_release(shown.first);
    assert_int_equal(shown.same + shown.others, 20);
    return shown.same;
}

TEST(a_constant_is_computed_once_and_a_random_value_each_time) {
    rig_op((tq_user_op){"show", 1, 0, .run = show});
    assert_int_equal(count_same("program p(steps=20) { show(exp(ones([500]) * 2)) }"), 20);
    assert_int_equal(count_same("program p(steps=20) { var w = rand([9, 9]); show(transpose(w)) }"),
                     20);
    assert_int_equal(count_same("program p { i = 0; while i < 20 { show(ones([500])); i += 1 } }"),
                     20);
    assert_int_equal(count_same("program p(steps=20) { show(rand([500]) * 2) }"), 1);
}

TEST(a_step_that_writes_over_a_constant_leaves_it_for_the_next) {
    assert_ok(rig_run("program p(steps=50) {\n"
                      "    x = zeros([500], int64)\n"
                      "    x = (x + next()) * 1\n"
                      "    enqueue(output, max(x + bump(zeros([], int64)) - 1))\n"
                      "}"));
    assert_gets_range(rig.output, 0, 50);
}

TEST(what_depends_on_a_branch_or_a_turn_is_no_constant) {
    assert_ok(rig_run("program p(steps=2) {\n"
                      "    k = 0\n"
                      "    switch { case next() == 1 { k = 3 } }\n"
                      "    i = 0\n"
                      "    while i < 3 { enqueue(output, k * 1 + i * 1); i = i + 1 }\n"
                      "}"));
    assert_gets_range(rig.output, 0, 6);
}

TEST(single_steps_see_a_variable_that_changed_between_them) {
    rig_parse("program p { var w; enqueue(output, w * 2 - w) }");
    for (int64_t w = 0; w < 3; w++) {
        tq_tensor *value = new_number(w);
        assert_ok(tq_scope_set(rig.options.scope, "w", value));
        tq_tensor_release(value);
        assert_ok(tq_pipeline_step(rig.pipeline, &rig.options, NULL, NULL, PATIENCE));
    }
    assert_gets_range(rig.output, 0, 3);
}

TEST(a_constant_fails_only_where_and_when_it_is_reached) {
    assert_fails(rig_run("program p(steps=9) {\n"
                         "    n = next()\n"
                         "    enqueue(output, n)\n"
                         "    switch {\n"
                         "        case n < 0 { swallow(ones([1000000, 1000000, 1000])) }\n"
                         "        case n == 5 {\n"
                         "            a = zeros([], int64) + 0\n"
                         "            swallow(7 // a)\n"
                         "        }\n"
                         "    }\n"
                         "}"),
                 TQ_INVALID, ":8:23: floor_divide: integer division by zero");
    assert_gets_range(rig.output, 0, 6);
    assert_int_not_equal(end_of(rig.output), TQ_OK);
}

/* Keeps the type of a value from the checks of building. */
static tq_status hide(tq_call *call, void *context) {
    (void)context;
    tq_call_set_output(call, 0, tq_tensor_retain(tq_call_input(call, 0)));
    return TQ_OK;
}

TEST(an_error_in_a_chain_names_its_own_op_and_line) {
    rig_op((tq_user_op){"hide", 1, 1, .run = hide});
    static const char *const cases[][2] = {
        {"y = x * 2\n z = y + ones([3], int64)\n", ":5:8: add: shapes [2] and [3]"},
        {"y = x * 2\n z = sum(y + 1, axis=1)\n", ":5:6: sum: axis 1"},
        {"y = x * 0.5\n z = (y + 1) & 1\n", ":5:14: bitwise_and: does not take float64"},
    };
    for (size_t i = 0; i < 3; i++) {
        rig.output = rig_queue("output", (tq_queue_options){0});
        char text[256] = "program p {\n x = hide(ones([2], int64))\n enqueue(output, 0)\n ";
        strcat(strcat(strcat(text, cases[i][0]), " enqueue(output, z)"), "}");
        assert_int_not_equal(rig_run(text), TQ_OK);
        assert_string_equal(strstr(tq_last_error(), cases[i][1]) ? "" : tq_last_error(), "");
        assert_gets_range(rig.output, 0, 1);
        assert_int_not_equal(end_of(rig.output), TQ_OK);
    }
}

static tq_status run_chains(void *context) {
    (void)context;
    tq_pipeline *pipeline;
    TQ_TRY(tq_pipeline_parse("program p(steps=3) {\n"
                             "    x = rand([5000, 2])\n"
                             "    y = x * 2 + ones([2]) * x\n"
                             "    z = sum(abs(y - 1), axis=1)\n"
                             "    swallow(x < y)\n"
                             "}",
                             NULL, &pipeline));
    tq_status status = tq_pipeline_run(pipeline, &rig.options);
    tq_pipeline_free(pipeline);
    return status;
}

TEST(any_allocation_may_fail) {
    fail_each_allocation(run_chains, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_constant_is_computed_once_and_a_random_value_each_time),
        RIG_TEST(a_step_that_writes_over_a_constant_leaves_it_for_the_next),
        RIG_TEST(what_depends_on_a_branch_or_a_turn_is_no_constant),
        RIG_TEST(single_steps_see_a_variable_that_changed_between_them),
        RIG_TEST(a_constant_fails_only_where_and_when_it_is_reached),
        RIG_TEST(an_error_in_a_chain_names_its_own_op_and_line),
        RIG_TEST(any_allocation_may_fail),
    };
    return rig_run_tests(tests);
}
