#include "kernels/cpu/loops.h"
#include "kernels/reference.h"
#include "support/allocations.h"

#include <stdio.h>

#define SHAPE(a, b) TQ_LIST(TQ_INT(a), TQ_INT(b))
#define SCALAR \
    { .kind = TQ_ARG_LIST }
#define WRITTEN(dtype, text) SCALAR, TQ_DTYPE(dtype), TQ_TEXT(text, .key = "str_value")

TEST(fill_constant_takes_a_tensor_then_text_then_a_number) {
    tq_tensor *value = EVAL("full", TQ_LIST(TQ_INT(1)), TQ_INT(-7), TQ_DTYPE(TQ_INT32));
    const tq_arg shape = SHAPE(10, 10), f32 = TQ_DTYPE(TQ_FLOAT32);
    expect_filled(EVAL("fill_constant", shape, f32), "float32[10, 10]", 0);
    expect_filled(EVAL("fill_constant", shape, f32, TQ_REAL(0.2273), TQ_TEXT("")),
                  "float32[10, 10]", 0.2273f);
    expect_filled(EVAL("fill_constant", shape, TQ_DTYPE(TQ_INT32), TQ_REAL(6992)), "int32[10, 10]",
                  6992);
    expect_filled(EVAL("fill_constant", shape, f32, TQ_INT(0), TQ_TEXT("0.123456")),
                  "float32[10, 10]", 0.123456f);
    expect_filled(EVAL("fill_constant", shape, f32, TQ_TENSOR(value), TQ_TEXT("1")),
                  "float32[10, 10]", -7);
    assert_fails(TRY_EVAL("fill_constant", shape, f32, SHAPE(1, 2)), TQ_INVALID,
                 "the value has one element, not shape [2]");
    assert_fails(TRY_EVAL("fill_constant", shape, TQ_DTYPE(TQ_UINT8), TQ_TENSOR(value)), TQ_INVALID,
                 "-7 does not fit in uint8");
    tq_tensor_release(value);
}

TEST(integers_are_exact_up_to_their_limits) {
    for (tq_dtype dtype = TQ_INT8; dtype <= TQ_UINT64; dtype++) {
        char type[16], text[32];
        snprintf(type, sizeof type, "%s[]", tq_dtype_name(dtype));
        long double lowest = lowest_of(dtype), highest = highest_of(dtype);
        tq_arg top = {.kind = TQ_ARG_UINT, .as.natural = (uint64_t)highest};
        expect_filled(EVAL("full", SCALAR, top, TQ_DTYPE(dtype)), type, highest);
        expect_filled(EVAL("full", SCALAR, TQ_INT((int64_t)lowest), TQ_DTYPE(dtype)), type, lowest);
        assert_fails(TRY_EVAL("full", SCALAR, TQ_REAL((double)(highest + 1)), TQ_DTYPE(dtype)),
                     TQ_INVALID, "does not fit");
        for (int beyond = -1; beyond <= 1; beyond++) {
            for (int side = 0; side < 2; side++) {
                long double value = side ? highest + beyond : lowest - beyond;
                snprintf(text, sizeof text, "%.0Lf", value);
                if (beyond > 0)
                    assert_fails(TRY_EVAL("fill_constant", WRITTEN(dtype, text)), TQ_INVALID, text);
                else
                    expect_filled(EVAL("fill_constant", WRITTEN(dtype, text)), type, value);
            }
        }
    }
}

TEST(other_values_convert_as_in_c) {
    const tq_arg i8 = TQ_DTYPE(TQ_INT8), pair = {.kind = TQ_ARG_COMPLEX, .as.parts = {1, -2}};
    expect_filled(EVAL("full", SCALAR, TQ_REAL(-128.9), i8), "int8[]", -128);
    expect_filled(EVAL("full", SCALAR, TQ_REAL(0.25), TQ_DTYPE(TQ_BOOL)), "bool[]", 1);
    expect_filled(EVAL("fill_constant", WRITTEN(TQ_FLOAT64, "0.1")), "float64[]", 0.1);
    expect_filled(EVAL("fill_constant", WRITTEN(TQ_FLOAT16, "-inf")), "float16[]", -INFINITY);
    expect_filled(EVAL("fill_constant", WRITTEN(TQ_FLOAT32, "nan")), "float32[]", NAN);
    expect_filled(EVAL("fill_constant", WRITTEN(TQ_FLOAT32, "-0.0")), "float32[]", -0.0);
    expect_filled(EVAL("fill_constant", WRITTEN(TQ_INT64, "9007199254740993.0")), "int64[]",
                  9007199254740993);
    assert_fails(TRY_EVAL("full", SCALAR, TQ_REAL(NAN), i8), TQ_INVALID,
                 "nan does not fit in int8");
    assert_fails(TRY_EVAL("full", SCALAR, TQ_REAL(INFINITY), i8), TQ_INVALID, "inf does not fit");
    assert_fails(TRY_EVAL("full", SCALAR, pair), TQ_TYPE, "imaginary part does not fit in float32");
    assert_fails(TRY_EVAL("fill_constant", WRITTEN(TQ_FLOAT32, "1,5")), TQ_INVALID,
                 "'1,5' is not a number");
}

static void check_every_dtype(void) {
    uint64_t seed = 1;
    for (int turn = 0; turn < 1500; turn++) {
        tq_dtype dtype = turn % TQ_DTYPE_COUNT;
        int64_t length = (int64_t)(next_random(&seed) % 200);
        tq_tensor *value = random_elements(&seed, dtype, 0, NULL);
        tq_tensor *result =
            EVAL("full", TQ_LIST(TQ_INT(length)), TQ_TENSOR(value), TQ_DTYPE(dtype));
        assert_int_equal(result->count, length);
        for (size_t i = 0; i < result->count; i++)
            assert_true(same_exact(element_at(result, i), element_at(value, 0)));
        tq_tensor_release(result);
        tq_tensor_release(value);
    }
}

TEST(every_value_of_every_dtype_is_kept) {
    under_each_instruction_set(check_every_dtype);
}

TEST(zeros_and_ones_have_paddles_defaults) {
    tq_tensor *x = EVAL("ones", SHAPE(2, 0), TQ_TEXT("int8")), *y = EVAL("ones", SHAPE(2, 3));
    expect_filled(EVAL("zeros", TQ_LIST(TQ_INT(10)), TQ_TEXT("float64")), "float64[10]", 0);
    expect_filled(EVAL("zeros", TQ_LIST(TQ_INT(10)), TQ_TEXT("int64")), "int64[10]", 0);
    expect_filled(EVAL("zeros_like", TQ_TENSOR(y)), "float32[2, 3]", 0);
    expect_filled(EVAL("ones_like", TQ_TENSOR(x)), "int8[2, 0]", 1);
    expect_filled(EVAL("ones_like", TQ_INT(5)), "int64[]", 1);
    expect_filled(EVAL("full_like", TQ_TENSOR(y), TQ_INT(9), TQ_TEXT("uint8")), "uint8[2, 3]", 9);
    assert_fails(TRY_EVAL("full_like", TQ_TENSOR(x), TQ_INT(128)), TQ_INVALID, "not fit in int8");
    expect_filled(y, "float32[2, 3]", 1);
    tq_tensor_release(x);
}

TEST(a_shape_may_come_from_tensors) {
    tq_tensor *three = EVAL("full", TQ_LIST(TQ_INT(1)), TQ_INT(3), TQ_TEXT("int32"));
    tq_tensor *shape = EVAL("assign", SHAPE(4, 2)), *bad = EVAL("assign", SHAPE(4, -2));
    tq_tensor *real = EVAL("assign", TQ_REAL(2)),
              *nine = EVAL("ones", TQ_LIST(TQ_INT(9)), TQ_TEXT("int8"));
    expect_filled(EVAL("ones", TQ_TENSOR(shape)), "float32[4, 2]", 1);
    expect_filled(
        EVAL("full", TQ_LIST(TQ_TENSOR(three), TQ_INT(5), TQ_TENSOR(three)), TQ_TENSOR(real)),
        "float32[3, 5, 3]", 2);
    assert_fails(TRY_EVAL("ones", TQ_TENSOR(bad)), TQ_INVALID, "-2, expected to be no less than 0");
    assert_fails(TRY_EVAL("ones", TQ_LIST(TQ_TENSOR(shape))), TQ_INVALID, "one element");
    assert_fails(TRY_EVAL("ones", TQ_LIST(TQ_TENSOR(real))), TQ_TYPE, "integers, not float64");
    assert_fails(TRY_EVAL("ones", TQ_TENSOR(nine)), TQ_LIMIT, "9 dimensions");
    tq_tensor *all[] = {three, shape, bad, real, nine};
    for (size_t i = 0; i < TQ_COUNT_OF(all); i++)
        tq_tensor_release(all[i]);
}

TEST(what_is_written_is_checked_when_the_site_is_built) {
    const tq_type any = {TQ_ANY_DTYPE, -1, {0}}, bytes = {TQ_UINT8, 1, {2}};
    tq_type type;
    assert_fails(infer_one("zeros", TQ_ARGS(SHAPE(-1, 5)), NULL, &type), TQ_INVALID,
                 "dimension 0 of shape [-1, 5] is -1, expected to be no less than 0");
    assert_fails(infer_one("zeros", TQ_ARGS(SHAPE(1LL << 40, 1LL << 40)), NULL, &type), TQ_INVALID,
                 "overflows");
    assert_fails(infer_one("zeros", TQ_ARGS(TQ_INT(10)), NULL, &type), TQ_TYPE, "a list");
    assert_fails(infer_one("full_like", TQ_ARGS(TQ_NAME("x"), TQ_INT(-1)), &bytes, &type),
                 TQ_INVALID, "does not fit");
    assert_fails(infer_one("full", TQ_ARGS(SCALAR, TQ_NAME("x")), &bytes, &type), TQ_INVALID,
                 "one element");
    assert_ok(infer_one("ones", TQ_ARGS(TQ_LIST(TQ_NAME("n"), TQ_INT(3))), &any, &type));
    assert_type(type, "float32[?, 3]");
    assert_ok(infer_one("rand", TQ_ARGS(TQ_NAME("shape")), &bytes, &type));
    assert_type(type, "float32[?, ?]");
    assert_ok(infer_one("zeros_like", TQ_ARGS(TQ_NAME("x"), TQ_TEXT("bool")), &any, &type));
    assert_type(type, "bool[...]");
}

TEST(full_in_place_spares_a_tensor_that_others_see) {
    const tq_dtype dtypes[] = {TQ_FLOAT16, TQ_FLOAT32, TQ_FLOAT64};
    const char *const types[] = {"float16[30, 20]", "float32[30, 20]", "float64[30, 20]"};
    tq_site *site;
    assert_ok(tq_site_new("full_", TQ_ARGS(TQ_NAME("x"), TQ_REAL(1.1)), 1, &site));
    for (size_t i = 0; i < TQ_COUNT_OF(dtypes); i++) {
        long double value = as_dtype((exact){1.1, 0}, dtypes[i], true).re;
        tq_tensor *x = EVAL("rand", SHAPE(30, 20), TQ_DTYPE(dtypes[i])), *input = x, *output = NULL;
        expect_filled(EVAL("full_", TQ_TENSOR(x), TQ_REAL(1.1)), types[i], value);
        expect_filled(EVAL("full_", TQ_TENSOR(x), TQ_INT(2), SHAPE(1, 2), TQ_TEXT("int8")),
                      "int8[1, 2]", 2);
        assert_true(element_at(x, 0).re < 1);
        assert_ok(site->op->run(
            &(tq_call){.site = site, .inputs = &input, .outputs = &output, .movable = 1}));
        assert_ptr_equal(output, x);
        expect_filled(output, types[i], value);
    }
    tq_site_free(site);
}

static void check_uniform(void) {
    enum { COUNT = 20011, BINS = 8 };
    static exact first_seen[TQ_DTYPE_COUNT];
    for (tq_dtype dtype = TQ_FLOAT16; dtype <= TQ_FLOAT64; dtype++) {
        tq_eval_seed(7);
        tq_tensor *x = EVAL("rand", TQ_LIST(TQ_INT(COUNT)), TQ_DTYPE(dtype));
        int pairs[BINS][BINS] = {{0}}, last = 0;
        long double weighted = 0;
        for (size_t i = 0; i < COUNT; i++) {
            long double value = element_at(x, i).re;
            assert_true(value >= 0 && value < 1);
            pairs[last][(int)(value * BINS)]++;
            last = (int)(value * BINS);
            weighted += value * i;
        }
        for (int cell = 0; cell < BINS * BINS; cell++)
            assert_in_range(pairs[cell / BINS][cell % BINS], 235, 390);
        if (first_seen[dtype].re == 0)
            first_seen[dtype].re = weighted;
        assert_true(first_seen[dtype].re == weighted);
        tq_tensor_release(x);
    }
}

TEST(rand_is_uniform_below_one_and_the_same_on_every_instruction_set) {
    under_each_instruction_set(check_uniform);
    assert_fails(TRY_EVAL("rand", SCALAR, TQ_TEXT("int32")), TQ_TYPE, "only floats, not int32");
}

static long double draw(void) {
    tq_tensor *x = EVAL("rand", SCALAR, TQ_DTYPE(TQ_FLOAT64));
    long double value = element_at(x, 0).re;
    tq_tensor_release(x);
    return value;
}

TEST(a_seed_restarts_the_draws) {
    tq_eval_seed(1);
    long double first = draw(), second = draw();
    tq_eval_seed(2);
    long double other = draw();
    assert_true(first != second && other != first && other != second);
    tq_eval_seed(1);
    assert_true(draw() == first);
}

TEST(a_random_number_depends_on_its_position_alone) {
    const tq_loops *loops;
    assert_ok(tq_loops_current(&loops));
    float whole[100], part[63];
    loops->uniforms[TQ_FLOAT32](whole, 5, 0, 100);
    loops->uniforms[TQ_FLOAT32](part, 5, 37, 63);
    assert_memory_equal(whole + 37, part, sizeof part);
}

static tq_status fill_twice(void *context) {
    (void)context;
    TQ_TRY(TRY_EVAL("fill_constant", WRITTEN(TQ_INT64, "12")));
    return TRY_EVAL("rand", SHAPE(30, 30));
}

TEST(any_allocation_may_fail) {
    fail_each_allocation(fill_twice, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fill_constant_takes_a_tensor_then_text_then_a_number),
        cmocka_unit_test(integers_are_exact_up_to_their_limits),
        cmocka_unit_test(other_values_convert_as_in_c),
        cmocka_unit_test(every_value_of_every_dtype_is_kept),
        cmocka_unit_test(zeros_and_ones_have_paddles_defaults),
        cmocka_unit_test(a_shape_may_come_from_tensors),
        cmocka_unit_test(what_is_written_is_checked_when_the_site_is_built),
        cmocka_unit_test(full_in_place_spares_a_tensor_that_others_see),
        cmocka_unit_test(rand_is_uniform_below_one_and_the_same_on_every_instruction_set),
        cmocka_unit_test(a_seed_restarts_the_draws),
        cmocka_unit_test(a_random_number_depends_on_its_position_alone),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
