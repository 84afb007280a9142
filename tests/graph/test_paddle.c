/* What Paddle's users expect of queues, switches and the ops that fill a tensor. */
#include "graph/rig.h"

#include <stdio.h>

/* One step of `text`, or of the same pipeline again, that fetches y and may be fed x. */
static tq_tensor *fetch_y(const char *text, tq_tensor *x) {
    rig_parse(text);
    rig.options.ports = (tq_ports){(const char *[]){"x"}, x != NULL, TQ_NAMES("y")};
    tq_tensor *y;
    assert_ok(tq_pipeline_step(rig.pipeline, &rig.options, &x, &y, PATIENCE));
    rig.options.ports = (tq_ports){0};
    tq_tensor_release(x);
    return y;
}

static tq_tensor *one_element(tq_dtype dtype, const void *element) {
    tq_tensor *tensor;
    assert_ok(tq_tensor_from(dtype, 1, (int64_t[]){1}, element, &tensor));
    return tensor;
}

#define SHAPE(...)                                                    \
    sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), (int64_t[]) { \
        __VA_ARGS__                                                   \
    }

/* Takes `tensor`. */
static void assert_filled(tq_tensor *tensor, tq_dtype dtype, size_t rank, const int64_t *shape,
                          const void *element) {
    assert_int_equal(tq_tensor_dtype(tensor), dtype);
    assert_int_equal(tq_tensor_rank(tensor), rank);
    assert_memory_equal(tq_tensor_shape(tensor), shape, rank * sizeof *shape);
    size_t size = tq_dtype_size(dtype);
    for (size_t i = 0; i < tq_tensor_count(tensor); i++)
        assert_memory_equal((char *)tq_tensor_data(tensor) + i * size, element, size);
    tq_tensor_release(tensor);
}

static tq_status build(const char *text) {
    tq_pipeline *pipeline = NULL;
    tq_status status = tq_pipeline_parse(text, NULL, &pipeline);
    tq_pipeline_free(pipeline);
    return status;
}

TEST(a_variable_passes_through_a_queue_that_a_startup_program_made) {
    assert_ok(rig_run("program startup {\n"
                      "    var sent = full([2, 3], 0.625, float32)\n"
                      "    var y = full([2, 3], -0.375, float32)\n"
                      "    queue_generator([\"pipe\"])\n"
                      "}"));
    tq_tensor *y =
        fetch_y("queue pipe(close=false)\n"
                "program main { var sent; var y; enqueue(pipe, sent); y = dequeue(pipe) }",
                NULL);
    assert_filled(y, TQ_FLOAT32, SHAPE(2, 3), &(float){0.625f});
    assert_ok(tq_scope_get(rig.options.scope, "y", &y));
    assert_filled(y, TQ_FLOAT32, SHAPE(2, 3), &(float){0.625f});
    assert_filled(fetch_y(NULL, NULL), TQ_FLOAT32, SHAPE(2, 3), &(float){0.625f});
}

TEST(the_first_true_case_wins) {
    rig_parse("program main {\n"
              "    data x: float32[1]\n"
              "    var y = full([1], -1, float32)\n"
              "    zero = fill_constant(shape=[1], dtype=float32, value=0)\n"
              "    one = fill_constant(shape=[1], dtype=float32, value=1)\n"
              "    two = fill_constant(shape=[1], dtype=float32, value=2)\n"
              "    switch {\n"
              "        case less_than(x, zero) { y = assign(zero) }\n"
              "        case less_than(x, one) { y = assign(one) }\n"
              "        case less_than(x, two) { y = assign(two) }\n"
              "        default { y = two + one }\n"
              "    }\n"
              "}");
    for (int arm = 0; arm < 4; arm++) {
        tq_tensor *x = one_element(TQ_FLOAT32, &(const float[]){-0.1f, 0.1f, 1.1f, 2.1f}[arm]);
        assert_filled(fetch_y(NULL, x), TQ_FLOAT32, SHAPE(1), &(float){(float)arm});
    }
}

TEST(a_condition_must_be_a_one_element_bool) {
    assert_fails(build("program p { switch { case 1 { swallow(1) } } }"), TQ_TYPE, "bool");
    assert_fails(build("program p { switch { case zeros([1], float32) { swallow(1) } } }"), TQ_TYPE,
                 "float32");
    assert_fails(build("program p { switch { case zeros([2], bool) { swallow(1) } } }"), TQ_INVALID,
                 "[2]");
    put_range(rig.input, 0, 1);
    assert_fails(rig_run("program p { switch { case dequeue(input) { swallow(1) } } }"), TQ_TYPE,
                 "bool");
    assert_int_equal(rig.swallowed, 0);
}

TEST(fill_constant_takes_a_number_or_its_text) {
    assert_filled(fetch_y("program p { y = fill_constant(shape=[10, 10], dtype=float32, "
                          "value=0.2273, str_value=\"\") }",
                          NULL),
                  TQ_FLOAT32, SHAPE(10, 10), &(float){0.2273f});
    assert_filled(
        fetch_y("program p { y = fill_constant(shape=[10, 10], dtype=int32, value=6992.0) }", NULL),
        TQ_INT32, SHAPE(10, 10), &(int32_t){6992});
    assert_filled(fetch_y("program p { y = fill_constant(shape=[10, 10], dtype=float32, value=0, "
                          "str_value=\"0.123456\") }",
                          NULL),
                  TQ_FLOAT32, SHAPE(10, 10), &(float){0.123456f});
}

TEST(fill_constant_takes_its_value_or_its_shape_from_a_tensor) {
    rig_parse("program p { data x; y = fill_constant(shape=[10, 10], dtype=float32, value=x) }");
    assert_filled(fetch_y(NULL, one_element(TQ_FLOAT32, &(float){0.75f})), TQ_FLOAT32,
                  SHAPE(10, 10), &(float){0.75f});
    assert_filled(fetch_y(NULL, one_element(TQ_INT32, &(int32_t){-7})), TQ_FLOAT32, SHAPE(10, 10),
                  &(float){-7});
    assert_filled(fetch_y("program p { data x; y = fill_constant(shape=x, dtype=int8, value=2) }",
                          one_element(TQ_INT32, &(int32_t){5})),
                  TQ_INT8, SHAPE(5), &(int8_t){2});
}

TEST(an_integer_fill_is_exact) {
    assert_filled(fetch_y("program p { y = full([3], 20000263, int64) }", NULL), TQ_INT64, SHAPE(3),
                  &(int64_t){20000263});
}

TEST(full_fills_in_place_at_each_precision) {
    const struct {
        tq_dtype dtype;
        const void *element;
    } fills[] = {{TQ_FLOAT16, &(uint16_t){0x3c66}},
                 {TQ_FLOAT32, &(float){1.1f}},
                 {TQ_FLOAT64, &(double){1.1}}};
    for (int i = 0; i < 3; i++) {
        char text[128];
        snprintf(text, sizeof text, "program p { y = rand([30, 10, 2], %s); full_(y, value=1.1) }",
                 tq_dtype_name(fills[i].dtype));
        assert_filled(fetch_y(text, NULL), fills[i].dtype, SHAPE(30, 10, 2), fills[i].element);
    }
}

TEST(zeros_has_the_shape_and_dtype_asked_for) {
    const int64_t zero = 0;
    assert_filled(fetch_y("program p { y = zeros([10], float64) }", NULL), TQ_FLOAT64, SHAPE(10),
                  &zero);
    assert_filled(fetch_y("program p { y = zeros([10], int64) }", NULL), TQ_INT64, SHAPE(10),
                  &zero);
    assert_filled(fetch_y("program p { y = zeros([1]) }", NULL), TQ_FLOAT32, SHAPE(1), &zero);
}

TEST(zeros_refuses_a_wrong_shape) {
    assert_fails(build("program p { y = zeros(10, int64) }"), TQ_TYPE, "shape");
    assert_fails(build("program p { y = zeros([-1, 5]) }"), TQ_INVALID,
                 "expected to be no less than 0");
    put_range(rig.input, -1, 0);
    assert_fails(rig_run("program p { swallow(zeros([dequeue(input), 5])) }"), TQ_INVALID,
                 "expected to be no less than 0");
}

TEST(a_variable_of_one_case_cannot_be_used_after_the_switch) {
    assert_fails(build("program p {\n"
                       "    switch { case next() < 1 { inner = next() } }\n"
                       "    swallow(inner)\n"
                       "}"),
                 TQ_INVALID, "inner");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_variable_passes_through_a_queue_that_a_startup_program_made),
        RIG_TEST(the_first_true_case_wins),
        RIG_TEST(a_condition_must_be_a_one_element_bool),
        RIG_TEST(fill_constant_takes_a_number_or_its_text),
        RIG_TEST(fill_constant_takes_its_value_or_its_shape_from_a_tensor),
        RIG_TEST(an_integer_fill_is_exact),
        RIG_TEST(full_fills_in_place_at_each_precision),
        RIG_TEST(zeros_has_the_shape_and_dtype_asked_for),
        RIG_TEST(zeros_refuses_a_wrong_shape),
        RIG_TEST(a_variable_of_one_case_cannot_be_used_after_the_switch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
