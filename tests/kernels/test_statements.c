/* Errors, views, type rules and memory. tests/python compares the values with NumPy's. */
#include "graph/program.h"
#include "kernels/reference.h"
#include "support/allocations.h"

#include <stdio.h>
#include <stdlib.h>

/* Statements on `x`, of shape [4, 5, 6], and on `n`, which is 2. */
static const char *const statements[] = {
    "shape(x)",
    "reshape(x, [0, -1])",
    "reshape(x, [n, -1])",
    "squeeze(x[:1])",
    "unsqueeze(x, [0, -1])",
    "transpose(x)",
    "transpose(x, [2, 0, 1])",
    "concat([x, x != 0, x[:, :2]], 1)",
    "stack([x, x], -1)",
    "x[n, ::-1, none]",
    "x[..., n:]",
    "x[9:]",
    "slice(x, [1], [n], [4])",
    "strided_slice(x, [2], [5], [0], [-2])",
    "gather(x, int8([[-1, 2]]), 1)",
    "pad(x, [1, 9, 20, 0], 'reflect')",
    "pad(x, [1, 1], value=1)",
    "any(x, 1)",
    "all(x)",
    "std(x, [0, 2], true, true)",
    "x @ transpose(x[0])",
    "matmul(x, x[0, :, 0], true)",
    "where(x, x[0], 1)",
    "exp(x) ** n",
    "arange(n, 700, 0.5)",
    "arange(9)",
    "randn([n, 3], float16)",
    /* Those from here on need an order. */
    "max(x, -1)",
    "min(x)",
    "argmax(x)",
    "argmax(x, 0)",
    "argmin(x, -1, true)",
    "softmax(x, 1)",
    "clip(x, 1, n)",
};
enum { FOR_ORDERED = 7 };

typedef struct trial {
    tq_pipeline *pipeline;
    tq_tensor *fed[2], *result;
} trial;

static tq_status parse(trial *t, const char *declared, const char *statement) {
    char text[256];
    snprintf(text, sizeof text, "program p { data x%s; data n; y = %s }", declared, statement);
    return tq_pipeline_parse(text, NULL, &t->pipeline);
}

static tq_status step(void *context) {
    trial *t = context;
    tq_tensor_release(t->result);
    t->result = NULL;
    tq_run_options options = {.ports = {TQ_NAMES("x", "n"), TQ_NAMES("y")}};
    return tq_pipeline_step(t->pipeline, &options, t->fed, &t->result, TQ_FOREVER);
}

static trial start(tq_dtype dtype, int64_t a, int64_t b, int64_t c) {
    uint64_t seed = 1;
    return (trial){
        .fed = {random_elements(&seed, dtype, 3, (int64_t[]){a, b, c}), EVAL("assign", TQ_INT(2))}};
}

static void finish(trial *t) {
    tq_pipeline_free(t->pipeline);
    tq_tensor_release(t->fed[0]);
    tq_tensor_release(t->fed[1]);
    tq_tensor_release(t->result);
}

static void check_foresight(tq_dtype dtype, const char *declared, const char *statement) {
    trial t = start(dtype, 4, 5, 6);
    assert_ok(parse(&t, declared, statement));
    assert_ok(step(&t));
    tq_type foreseen;
    assert_ok(tq_program_type(t.pipeline->programs.items[0], "y", &foreseen));
    assert_true(foreseen.dtype == TQ_ANY_DTYPE || foreseen.dtype == t.result->dtype);
    assert_true(foreseen.rank < 0 || foreseen.rank == t.result->rank);
    for (int axis = 0; axis < foreseen.rank; axis++)
        assert_true(foreseen.shape[axis] == -1 || foreseen.shape[axis] == t.result->shape[axis]);
    finish(&t);
}

TEST(what_a_type_rule_foresees_comes_true) {
    static const char *const shapes[] = {"", "[4, 5, 6]", "[?, 5, ?]", "[4, ?, 6]"};
    for (tq_dtype dtype = 0; dtype < TQ_DTYPE_COUNT; dtype++) {
        size_t count = TQ_COUNT_OF(statements) - (dtype >= TQ_COMPLEX64) * FOR_ORDERED;
        for (size_t i = 0; i < count * TQ_COUNT_OF(shapes); i++) {
            char declared[64];
            snprintf(declared, sizeof declared, ": %s%s", i % 3 ? tq_dtype_name(dtype) : "any",
                     shapes[i / count]);
            check_foresight(dtype, declared, statements[i % count]);
        }
    }
}

TEST(any_allocation_may_fail) {
    for (size_t i = 0; i < TQ_COUNT_OF(statements); i++) {
        trial t = start(TQ_FLOAT16, 4, 5, 6);
        assert_ok(parse(&t, "", statements[i]));
        fail_each_allocation(step, &t);
        finish(&t);
    }
}

/* For the sanitizers: these are long enough for the vector loops, and to be shared among workers.
 */
TEST(large_tensors_stay_within_their_bounds) {
    static const tq_dtype dtypes[] = {TQ_BOOL, TQ_INT16, TQ_FLOAT32, TQ_UINT64};
    for (size_t i = 0; i < TQ_COUNT_OF(dtypes); i++) {
        trial t = start(dtypes[i], 131, 67, 17);
        for (size_t each = 0; each < TQ_COUNT_OF(statements); each++) {
            if (strstr(statements[each], "reshape(x, [n"))
                continue;
            tq_pipeline_free(t.pipeline);
            assert_ok(parse(&t, "", statements[each]));
            assert_ok(step(&t));
        }
        finish(&t);
    }
}

TEST(a_mistake_is_named_as_the_program_is_built_or_else_as_it_runs) {
    static const struct {
        const char *statement;
        tq_status status;
        const char *message;
    } cases[] = {
        {"reshape(x, [7, -1])", TQ_INVALID,
         "reshape: the 120 elements of shape [4, 5, 6] do not make shape [7, -1]"},
        {"reshape(x, [-1, -1])", TQ_INVALID, "one -1"},
        {"reshape(x, [2 ** 62, 4, 30])", TQ_INVALID, "do not make"},
        {"squeeze(x, 1)", TQ_INVALID, "axis 1 of shape [4, 5, 6] is not of length 1"},
        {"unsqueeze(x, [0, 1, 2, 3, 4, 5])", TQ_LIMIT, "9 dimensions"},
        {"transpose(x, [0, 1])", TQ_INVALID, "'perm' has 2 axes"},
        {"transpose(x, [0, 1, -2])", TQ_INVALID, "named twice"},
        {"concat([x, x[:, 1:]])", TQ_INVALID, "concat: shapes [4, 5, 6] and [4, 4, 6]"},
        {"stack([x, x[0]])", TQ_INVALID, "stack: shapes [4, 5, 6] and [5, 6]"},
        {"concat([])", TQ_INVALID, "empty list"},
        {"concat(x, 1)", TQ_TYPE, "must be a list"},
        {"split(x, 2)", TQ_INVALID, "gives 2 values, not 1"},
        {"split(x, [3])", TQ_INVALID, "axis 0 of shape [4, 5, 6] does not split"},
        {"x[0, -6]", TQ_RANGE, "index -6 is out of range for axis 1 of shape [4, 5, 6]"},
        {"x[n * 2]", TQ_RANGE, "index 4 is out of range"},
        {"x[0, 0, 0, 0]", TQ_RANGE, "too many"},
        {"x[::n - 2]", TQ_INVALID, "cannot be 0"},
        {"x[n / 2]", TQ_TYPE, "not float64"},
        {"x[shape(x)]", TQ_INVALID, "use gather"},
        {"slice(x, [0, 1], [0], [1, 2])", TQ_INVALID, "'starts' has 1"},
        {"gather(x, [0, 4])", TQ_RANGE, "index 4 is out of range for axis 0"},
        {"gather(x, [0xffffffffffffffff])", TQ_RANGE, "out of range"},
        {"gather(x, [0.0])", TQ_TYPE, "must hold integers"},
        {"pad(x, [1])", TQ_INVALID, "pairs"},
        {"pad(x, [1, -1])", TQ_INVALID, "negative"},
        {"pad(x, [1, 1], 'edge')", TQ_INVALID, "replicate"},
        {"pad(x, [1, 1], value=128)", TQ_INVALID, "128 does not fit in int8"},
        {"pad(x, [2 ** 63 - 1, 2 ** 63 - 1])", TQ_INVALID, "overflows"},
        {"pad(x[..., :0], [1, 1], 'circular')", TQ_INVALID, "no elements"},
        {"max(x[:0], 0)", TQ_INVALID, "axis 0 of shape [0, 5, 6] has no elements"},
        {"argmax(x * 1j)", TQ_TYPE, "does not take complex128"},
        {"softmax(x, 3)", TQ_RANGE, "axis 3 is out of range"},
        {"x @ x", TQ_INVALID, "matmul: shapes [4, 5, 6] and [4, 5, 6] do not multiply"},
        {"x @ 2", TQ_INVALID, "use multiply"},
        {"x ** -1", TQ_INVALID, "negative integer"},
        {"x ** -n", TQ_INVALID, "negative integer"},
        {"clip(x)", TQ_TYPE, "'min' or 'max'"},
        {"clip(x, 200, 300)", TQ_INVALID, "200 does not fit in int8"},
        {"where(x, x[:2], 0)", TQ_INVALID, "where: shapes [4, 5, 6] and [2, 5, 6]"},
        {"arange(0, 5, 0)", TQ_INVALID, "cannot be 0"},
        {"arange(inf)", TQ_INVALID, "not finite"},
        {"arange(300, dtype=uint8)", TQ_INVALID, "299 does not fit in uint8"},
        {"arange(x)", TQ_TYPE, "one real number"},
    };
    for (size_t i = 0; i < 2 * TQ_COUNT_OF(cases); i++) {
        trial t = start(TQ_INT8, 4, 5, 6);
        tq_status status = parse(&t, i % 2 ? ": int8[4, 5, 6]" : "", cases[i / 2].statement);
        assert_fails(status == TQ_OK ? step(&t) : status, cases[i / 2].status,
                     cases[i / 2].message);
        finish(&t);
    }
}

static void expect_view(tq_tensor *view, const tq_tensor *base, size_t offset) {
    assert_ptr_equal(view->data, (const char *)base->data + offset);
    tq_tensor_release(view);
}

TEST(one_run_of_elements_is_not_copied) {
    tq_tensor *x = EVAL("ones", TQ_LIST(TQ_INT(4), TQ_INT(1), TQ_INT(6)), TQ_DTYPE(TQ_UINT8));
    const tq_arg in = TQ_TENSOR(x), from_one = TQ_LIST(TQ_INT(1), {0}, {0});
    expect_view(EVAL("reshape", in, TQ_LIST(TQ_INT(-1))), x, 0);
    expect_view(EVAL("squeeze", in), x, 0);
    expect_view(EVAL("transpose", in, TQ_LIST(TQ_INT(1), TQ_INT(0), TQ_INT(2))), x, 0);
    expect_view(EVAL("getitem", in, TQ_LIST(from_one)), x, 6);
    expect_view(EVAL("getitem", in, TQ_LIST(TQ_INT(2), TQ_TEXT("..."), from_one)), x, 13);
    tq_tensor *parts[2];
    assert_ok(tq_eval("split", TQ_ARGS(in, TQ_INT(2)), parts, 2));
    expect_view(parts[0], x, 0);
    expect_view(parts[1], x, 12);
    tq_tensor_release(x);
}

TEST(a_write_in_place_does_not_reach_a_view) {
    trial t = start(TQ_INT8, 4, 5, 6);
    assert_ok(parse(
        &t, "",
        "ones([n, 40]); v = y[1]; w = reshape(y, [-1]); y += 1; w += 2; y = v + w[0] * y[1]"));
    assert_ok(step(&t));
    expect_filled(tq_keep(t.result), "float32[40]", 7);
    finish(&t);
}

static long double first_draw(const char *seeding) {
    trial t = start(TQ_INT8, 1, 1, 1);
    char statement[128];
    snprintf(statement, sizeof statement,
             "0; %s; var v = rand([], float64); y = v + randn([], float64)", seeding);
    assert_ok(parse(&t, "", statement));
    assert_ok(step(&t));
    long double drawn = element_at(t.result, 0).re;
    finish(&t);
    return drawn;
}

TEST(a_seed_makes_a_program_repeat_or_differ) {
    assert_true(first_draw("seed(5)") == first_draw("seed(5)"));
    assert_true(first_draw("seed(5)") != first_draw("seed(6)"));
    assert_true(first_draw("seed()") != first_draw("seed()"));
    trial t = {0};
    assert_fails(parse(&t, "", "rand([]); seed(1)"), TQ_INVALID, "above its first random op");
    assert_fails(parse(&t, "", "0; seed(1); seed(2)"), TQ_INVALID, "a program has one");
    assert_fails(parse(&t, "", "0; while x { seed(1) }"), TQ_INVALID, "not in a switch or loop");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_a_type_rule_foresees_comes_true),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(large_tensors_stay_within_their_bounds),
        cmocka_unit_test(a_mistake_is_named_as_the_program_is_built_or_else_as_it_runs),
        cmocka_unit_test(one_run_of_elements_is_not_copied),
        cmocka_unit_test(a_write_in_place_does_not_reach_a_view),
        cmocka_unit_test(a_seed_makes_a_program_repeat_or_differ),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
