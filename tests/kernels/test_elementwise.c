/* What elementwise ops do beyond their formulas: errors, type rules, and whose memory they write.
 */
#include "kernels/cpu/pass.h"
#include "kernels/reference.h"
#include "support/allocations.h"

#include <stdlib.h>

#define X TQ_NAME("x")
#define Y TQ_NAME("y")
#define TYPES(...)      \
    (const tq_type[]) { \
        __VA_ARGS__     \
    }

static tq_tensor *filled(int64_t length, tq_dtype dtype, int64_t value) {
    return EVAL("full", TQ_LIST(TQ_INT(length)), TQ_INT(value), TQ_DTYPE(dtype));
}

/* Returns the status, and leaves the output, if any, in `*output`. */
static tq_status fire(const char *op, const tq_arg *args, size_t count, tq_tensor **inputs,
                      uint64_t movable, tq_tensor **output) {
    tq_site *site;
    assert_ok(tq_site_new(op, args, count, 1, &site));
    *output = NULL;
    tq_call call = {.site = site, .inputs = inputs, .outputs = output, .movable = movable};
    tq_status status = site->op->run(&call);
    tq_site_free(site);
    return status;
}

/* This comes first: the variable is read until it has once been valid. */
TEST(the_environment_limits_the_instruction_set) {
    setenv("TENQ_ISA", "sse9", 1);
    assert_fails(TRY_EVAL("neg", TQ_INT(1)), TQ_INVALID, "TENQ_ISA is 'sse9', but must be");
    setenv("TENQ_ISA", "baseline", 1);
    const tq_loops *loops;
    assert_ok(tq_loops_current(&loops));
    assert_string_equal(loops->name, "baseline");
    assert_ok(tq_loops_up_to(NULL, &loops));
    tq_loops_use(loops);
}

TEST(errors_name_their_cause) {
    tq_tensor *two = filled(2, TQ_UINT8, 0), *three = filled(3, TQ_FLOAT32, 0);
    assert_fails(TRY_EVAL("add", TQ_TENSOR(two), TQ_TENSOR(three)), TQ_INVALID,
                 "add: shapes [2] and [3] do not broadcast");
    assert_fails(TRY_EVAL("add", TQ_TENSOR(two), TQ_INT(-1)), TQ_INVALID,
                 "-1 does not fit in uint8");
    assert_fails(TRY_EVAL("bitwise_not", TQ_TENSOR(three)), TQ_TYPE, "does not take float32");
    assert_fails(TRY_EVAL("bitwise_or", TQ_TENSOR(two), TQ_REAL(1)), TQ_TYPE,
                 "does not take float64, to which uint8 and the number promote");
    assert_fails(TRY_EVAL("remainder", TQ_TENSOR(two), TQ_INT(0)), TQ_INVALID, "division by zero");
    assert_fails(TRY_EVAL("floor_divide", TQ_INT(1), TQ_TENSOR(two)), TQ_INVALID, "by zero");
    expect_filled(EVAL("divide", TQ_INT(1), TQ_TENSOR(two)), "float64[2]", INFINITY);
    tq_tensor_release(two);
    tq_tensor_release(three);
}

TEST(a_failed_division_leaves_its_inputs_alone) {
    tq_tensor *inputs[] = {filled(9000, TQ_INT16, 7), filled(9000, TQ_INT16, 2)}, *output;
    set_element(inputs[1], 8999, (exact){0, 0});
    assert_fails(fire("floor_divide", TQ_ARGS(X, Y), inputs, 3, &output), TQ_INVALID, "by zero");
    assert_null(output);
    expect_filled(inputs[0], "int16[9000]", 7);
    tq_tensor_release(inputs[1]);
}

TEST(numbers_alone_have_their_own_dtypes) {
    expect_filled(EVAL("add", TQ_INT(1), TQ_INT(2)), "int64[]", 3);
    expect_filled(EVAL("subtract", TQ_REAL(0.5), TQ_INT(2)), "float64[]", -1.5);
    expect_filled(EVAL("less_than", TQ_INT(1), TQ_REAL(1.5)), "bool[]", 1);
    expect_filled(EVAL("neg", TQ_REAL(0)), "float64[]", -0.0);
    expect_filled(EVAL("multiply", TQ_LIST(TQ_INT(3), TQ_INT(3)), TQ_INT(2)), "int64[2]", 6);
}

TEST(increment_keeps_the_dtype) {
    tq_tensor *small = filled(1, TQ_INT8, 127), *half = filled(3, TQ_FLOAT16, 1);
    expect_filled(EVAL("increment", TQ_TENSOR(small)), "int8[1]", -128);
    expect_filled(EVAL("increment", TQ_TENSOR(small), TQ_REAL(-2)), "int8[1]", 125);
    expect_filled(EVAL("increment", TQ_TENSOR(half), TQ_REAL(0.5)), "float16[3]", 1.5);
    assert_fails(TRY_EVAL("increment", TQ_TENSOR(small), TQ_REAL(0.5)), TQ_INVALID, "fraction");
    assert_fails(TRY_EVAL("increment", TQ_TENSOR(small), TQ_INT(128)), TQ_INVALID, "not fit");
    assert_fails(TRY_EVAL("increment", TQ_TENSOR(small), TQ_TENSOR(small)), TQ_TYPE, "a number");
    assert_fails(TRY_EVAL("increment", TQ_FLAG(true)), TQ_TYPE, "does not take bool");
    expect_filled(small, "int8[1]", 127);
    tq_tensor_release(half);
}

TEST(an_input_is_written_over_only_if_nobody_else_sees_it) {
    tq_tensor *x = filled(100, TQ_FLOAT32, 2), *input = x, *output;
    assert_ok(fire("neg", TQ_ARGS(X), &input, 0, &output));
    expect_filled(output, "float32[100]", -2);

    tq_tensor_retain(x);
    assert_ok(fire("neg", TQ_ARGS(X), &input, 1, &output));
    assert_ptr_equal(input, x);
    expect_filled(output, "float32[100]", -2);
    expect_filled(x, "float32[100]", 2);

    assert_ok(tq_tensor_view(x, 0, TQ_FLOAT32, 1, x->shape, &input));
    assert_ok(fire("neg", TQ_ARGS(X), &input, 1, &output));
    expect_filled(output, "float32[100]", -2);
    expect_filled(input, "float32[100]", 2);

    tq_tensor *twice[] = {x, x};
    assert_ok(fire("multiply", TQ_ARGS(X, X), twice, 2, &output));
    assert_ptr_equal(output, x);
    assert_null(twice[1]);
    input = output;
    assert_ok(fire("cast", TQ_ARGS(X, TQ_DTYPE(TQ_INT32)), &input, 1, &output));
    assert_ptr_equal(output, x);
    expect_filled(output, "int32[100]", 4);
}

TEST(type_rules_use_what_is_known) {
    const tq_type any = {TQ_ANY_DTYPE, -1, {0}}, rows = {TQ_FLOAT32, 3, {-1, -1, 3}};
    tq_type type;
    assert_ok(infer_one("add", TQ_ARGS(X, Y), TYPES(rows, {TQ_INT32, 3, {1, 5, -1}}), &type));
    assert_type(type, "float64[?, 5, 3]");
    assert_ok(infer_one("less_than", TQ_ARGS(X, Y), TYPES(rows, any), &type));
    assert_type(type, "bool[...]");
    assert_ok(infer_one("add", TQ_ARGS(TQ_INT(1), X), TYPES({TQ_ANY_DTYPE, 1, {4}}), &type));
    assert_type(type, "any[4]");
    assert_ok(infer_one("cast", TQ_ARGS(X, TQ_TEXT("int8")), &any, &type));
    assert_type(type, "int8[...]");
    assert_fails(infer_one("add", TQ_ARGS(X, Y), TYPES(rows, {TQ_ANY_DTYPE, 1, {2}}), &type),
                 TQ_INVALID, "shapes [?, ?, 3] and [2] do not broadcast");
    assert_fails(infer_one("remainder", TQ_ARGS(X, TQ_INT(0)), TYPES({TQ_INT8, -1, {0}}), &type),
                 TQ_INVALID, "division by zero");
}

static void check_shares(const int64_t *shape, const int64_t *other_shape) {
    uint64_t seed = 1;
    tq_tensor *x = random_elements(&seed, TQ_UINT32, 2, shape);
    tq_tensor *y = random_elements(&seed, TQ_UINT16, 2, other_shape);
    tq_tensor *sum = EVAL("add", TQ_TENSOR(x), TQ_TENSOR(y));
    const uint32_t *left = x->data, *got = sum->data;
    for (int64_t row = 0; row < shape[0]; row++) {
        const uint16_t *right = (uint16_t *)y->data + row % other_shape[0] * other_shape[1];
        for (int64_t column = 0; column < shape[1]; column++)
            assert_int_equal(*got++, *left++ + right[column % other_shape[1]]);
    }
    tq_tensor *all[] = {x, y, sum};
    for (size_t i = 0; i < TQ_COUNT_OF(all); i++)
        tq_tensor_release(all[i]);
}

TEST(a_large_pass_is_right_across_its_shares) {
    check_shares((int64_t[]){5, 30001}, (int64_t[]){5, 30001});
    check_shares((int64_t[]){5, 30001}, (int64_t[]){5, 1});
    check_shares((int64_t[]){30001, 5}, (int64_t[]){1, 5});
    check_shares((int64_t[]){30001, 5}, (int64_t[]){30001, 1});
}

static tq_status evaluate_a_mixture(void *context) {
    (void)context;
    TQ_TRY(TRY_EVAL("add", TQ_LIST(TQ_LIST(TQ_INT(1)), TQ_LIST(TQ_INT(2))), TQ_LIST(TQ_REAL(1))));
    tq_trim();
    TQ_TRY(TRY_EVAL("cast", TQ_INT(1), TQ_DTYPE(TQ_FLOAT16)));
    tq_trim();
    return TRY_EVAL("increment", TQ_INT(1));
}

TEST(any_allocation_may_fail) {
    fail_each_allocation(evaluate_a_mixture, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_environment_limits_the_instruction_set),
        cmocka_unit_test(errors_name_their_cause),
        cmocka_unit_test(a_failed_division_leaves_its_inputs_alone),
        cmocka_unit_test(numbers_alone_have_their_own_dtypes),
        cmocka_unit_test(increment_keeps_the_dtype),
        cmocka_unit_test(an_input_is_written_over_only_if_nobody_else_sees_it),
        cmocka_unit_test(type_rules_use_what_is_known),
        cmocka_unit_test(a_large_pass_is_right_across_its_shares),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
