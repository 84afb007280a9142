/* Binding arguments to parameters. */
#include "kernels/reference.h"
#include "support/allocations.h"

#define X TQ_NAME("x")
#define Q TQ_NAME("q")
#define BIND(op, outputs, ...) bind_and_free(op, TQ_ARGS(__VA_ARGS__), outputs)

static tq_status bind_and_free(const char *op, const tq_arg *args, size_t count, size_t outputs) {
    tq_site *site = NULL;
    tq_status status = tq_site_new(op, args, count, outputs, &site);
    tq_site_free(site);
    return status;
}

TEST(keys_come_in_any_order_and_inputs_in_that_of_the_parameters) {
    tq_site *site;
    assert_ok(tq_site_new("fill_constant",
                          TQ_ARGS(TQ_NAME("v", .key = "value"), TQ_TEXT("int8", .key = "dtype"),
                                  {.key = "str_value"},
                                  {"shape", TQ_ARG_LIST, .as.list = {TQ_ARGS(TQ_INT(2), X)}}),
                          1, &site));
    assert_int_equal(site->input_count, 2);
    assert_string_equal(site->inputs[0]->as.text, "x");
    assert_string_equal(site->inputs[1]->as.text, "v");
    assert_int_equal(site->params[1]->as.integer, TQ_INT8);
    assert_null(site->params[3]);
    assert_int_equal(site->args[1].kind, TQ_ARG_TEXT);
    tq_site_free(site);
}

TEST(a_site_keeps_its_own_copy_of_the_arguments) {
    char key[] = "fields", field[] = "label";
    tq_arg fields[] = {TQ_TEXT(field)};
    tq_tensor *tensor = EVAL("assign", TQ_INT(4));
    tq_site *site;
    assert_ok(tq_site_new("enqueue",
                          TQ_ARGS(Q, TQ_TENSOR(tensor), {key, TQ_ARG_LIST, .as.list = {fields, 1}}),
                          0, &site));
    key[0] = field[0] = '!';
    fields[0].kind = TQ_ARG_NONE;
    tq_tensor_release(tensor);
    assert_string_equal(site->args[2].key, "fields");
    assert_string_equal(site->params[TQ_ENQUEUE_FIELDS]->as.list.items[0].as.text, "label");
    expect_filled(tq_tensor_retain(site->inputs[0]->as.tensor), "int64[]", 4);
    tq_site_free(site);
}

TEST(mistakes_are_named) {
    assert_fails(BIND("mutliply", 1, X, X), TQ_NOT_FOUND, "did you mean 'multiply'?");
    assert_fails(BIND("sum", 1, X, TQ_INT(0, .key = "axes")), TQ_TYPE, "did you mean 'axis'?");
    assert_fails(BIND("cast", 1, X, TQ_NAME("flaot32")), TQ_TYPE, "did you mean 'float32'?");
    assert_fails(BIND("add", 1, X), TQ_TYPE, "argument 'y' is missing");
    assert_fails(BIND("add", 1, X, X, X), TQ_TYPE, "takes at most 2 arguments, not 3");
    assert_fails(BIND("add", 1, X, TQ_INT(1, .key = "x")), TQ_TYPE, "'x' is given twice");
    assert_fails(BIND("add", 1, TQ_INT(1, .key = "x"), X), TQ_TYPE, "follows one with a key");
    assert_fails(BIND("add", 1, X, TQ_TEXT("1")), TQ_TYPE, "a tensor or a number, not text");
    assert_fails(BIND("sum", 1, X, TQ_REAL(1)), TQ_TYPE, "'axis' must be an integer or a list");
    assert_fails(BIND("zeros", 1, TQ_LIST(TQ_REAL(2))), TQ_TYPE, "made of integers, not a float");
    assert_fails(BIND("add", 2, X, X), TQ_INVALID, "gives 1 value, not 2");
    assert_fails(BIND("add", 0, X, X), TQ_INVALID, "must be assigned");
    assert_fails(BIND("enqueue", 1, Q, X), TQ_INVALID, "gives no value");
    assert_fails(BIND("neg", 1, TQ_TENSOR(NULL)), TQ_INVALID, "NULL");
    assert_fails(BIND("cast", 1, X, TQ_DTYPE(TQ_ANY_DTYPE)), TQ_TYPE, "not a dtype");
}

TEST(lists_of_numbers_become_tensors) {
    const tq_arg pair = TQ_LIST(TQ_FLAG(true), TQ_INT(1)), empty = {.kind = TQ_ARG_LIST};
    const tq_arg huge = {.kind = TQ_ARG_UINT, .as.natural = UINT64_MAX};
    expect_filled(EVAL("assign", TQ_LIST(pair, pair, pair)), "int64[3, 2]", 1);
    expect_filled(EVAL("assign", TQ_LIST(TQ_INT(2), TQ_REAL(2))), "float64[2]", 2);
    expect_filled(EVAL("assign", TQ_LIST(TQ_FLAG(7))), "bool[1]", 1);
    expect_filled(EVAL("assign", TQ_LIST(huge)), "uint64[1]", UINT64_MAX);
    expect_filled(EVAL("assign", TQ_LIST(empty, empty)), "float64[2, 0]", 0);
    assert_fails(BIND("assign", 1, TQ_LIST(pair, TQ_INT(1))), TQ_INVALID, "differ in length");
    assert_fails(BIND("assign", 1, TQ_LIST(empty, pair)), TQ_INVALID, "differ in length");
    assert_fails(BIND("assign", 1, TQ_LIST(X)), TQ_TYPE, "only numbers, not a variable");
}

TEST(nesting_and_operands_have_limits) {
    tq_arg nest[TQ_MAX_LIST_DEPTH + 2] = {TQ_INT(1)}, many[TQ_MAX_OPERANDS + 2];
    for (size_t depth = 1; depth < TQ_COUNT_OF(nest); depth++)
        nest[depth] = (tq_arg){.kind = TQ_ARG_LIST, .as.list = {&nest[depth - 1], 1}};
    expect_filled(EVAL("assign", nest[TQ_MAX_LIST_DEPTH]), "int64[1, 1, 1, 1, 1, 1, 1, 1]", 1);
    assert_fails(BIND("assign", 1, nest[TQ_MAX_LIST_DEPTH + 1]), TQ_LIMIT, "nest at most 8 deep");
    for (size_t i = 0; i < TQ_COUNT_OF(many); i++)
        many[i] = i == 0 ? (tq_arg)Q : (tq_arg)TQ_INT(1);
    assert_ok(bind_and_free("enqueue", many, TQ_MAX_OPERANDS + 1, 0));
    assert_fails(bind_and_free("enqueue", many, TQ_MAX_OPERANDS + 2, 0), TQ_LIMIT, "at most 64");
    assert_fails(BIND("dequeue", TQ_MAX_OPERANDS + 1, Q), TQ_LIMIT, "at most 64");
}

TEST(queue_ops_check_their_settings) {
    const tq_arg names[] = {TQ_TEXT("a"), TQ_TEXT("b"), TQ_TEXT("a")};
    const tq_arg two = {"fields", TQ_ARG_LIST, .as.list = {names, 2}};
    const tq_arg repeating = {"fields", TQ_ARG_LIST, .as.list = {names, 3}};
    assert_ok(BIND("dequeue", 2, Q, TQ_INT(32), TQ_INT(0), two));
    assert_fails(BIND("dequeue", 1, Q, TQ_INT(0)), TQ_INVALID, "'batch' must be from 1 to");
    assert_fails(BIND("dequeue", 1, Q, TQ_INT(TQ_MAX_BATCH + 1)), TQ_LIMIT, "'batch'");
    assert_fails(BIND("dequeue", 1, Q, TQ_INT(0, .key = "prefetch")), TQ_INVALID, "'prefetch'");
    assert_fails(BIND("dequeue", 1, Q, TQ_INT(2), TQ_REAL(-1)), TQ_INVALID, "'linger'");
    assert_fails(BIND("dequeue", 1, Q, TQ_INT(2), TQ_REAL(NAN)), TQ_INVALID, "'linger'");
    assert_fails(BIND("dequeue", 1, Q, two), TQ_INVALID, "2 names for 1 value");
    assert_fails(BIND("enqueue", 0, Q, X, X, X, repeating), TQ_INVALID, "'a' is named twice");
    assert_fails(BIND("enqueue", 0, Q), TQ_TYPE, "'values' is missing");
    assert_ok(BIND("queue_generator", 0, TQ_LIST(names[0], names[1]), TQ_INT(1)));
    assert_fails(BIND("queue_generator", 0, {.kind = TQ_ARG_LIST}), TQ_INVALID, "from 1 to");
    assert_fails(BIND("queue_generator", 0, TQ_LIST(names[0]), TQ_INT(0)), TQ_INVALID, "capacity");
}

TEST(a_split_needs_rows) {
    tq_site *site;
    assert_ok(tq_site_new("enqueue", TQ_ARGS(Q, X, X, TQ_FLAG(true, .key = "split")), 0, &site));
    const tq_type types[] = {{TQ_INT8, 1, {-1}}, {TQ_INT8, 1, {2}}, {TQ_INT8, 2, {3, 2}}, {0}};
    assert_ok(tq_site_infer(site, types, NULL));
    assert_fails(tq_site_infer(site, types + 1, NULL), TQ_INVALID, "[2] and [3, 2]");
    assert_fails(tq_site_infer(site, types + 2, NULL), TQ_INVALID, "rank 0");
    tq_site_free(site);
}

TEST(eval_runs_only_pure_ops_on_values) {
    assert_fails(TRY_EVAL("dequeue", Q), TQ_INVALID, "dequeue: runs only in a program");
    assert_fails(TRY_EVAL("neg", X), TQ_INVALID, "no variable 'x' outside a program");
    tq_tensor *tensor = EVAL("assign", TQ_INT(1));
    tq_item *record;
    assert_ok(tq_item_new(&(tq_leaf){"a", TQ_KIND_TENSOR, tensor}, 1, &record));
    assert_fails(TRY_EVAL("neg", TQ_TENSOR(tq_header_of(record))), TQ_TYPE, "not an item");
    tq_tensor *same = EVAL("assign", TQ_TENSOR(tq_header_of(record)));
    assert_ptr_equal(same, record);
    tq_tensor_release(same);
    tq_item_release(record);
    tq_tensor_release(tensor);
}

static tq_status bind_literals(void *context) {
    (void)context;
    return BIND("enqueue", 0, Q, TQ_INT(1), TQ_TEXT("text"), TQ_LIST(TQ_REAL(1)));
}

TEST(any_allocation_may_fail) {
    fail_each_allocation(bind_literals, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_come_in_any_order_and_inputs_in_that_of_the_parameters),
        cmocka_unit_test(a_site_keeps_its_own_copy_of_the_arguments),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(lists_of_numbers_become_tensors),
        cmocka_unit_test(nesting_and_operands_have_limits),
        cmocka_unit_test(queue_ops_check_their_settings),
        cmocka_unit_test(a_split_needs_rows),
        cmocka_unit_test(eval_runs_only_pure_ops_on_values),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
