#include "kernels/reference.h"
#include "support/allocations.h"

#include <float.h>
#include <stdlib.h>

typedef struct total {
    exact sum;
    unsigned __int128 bits;
    long double size; /* the sum of the magnitudes, which scales the rounding error */
} total;

static tq_dtype dtype_after(tq_dtype dtype, bool is_mean) {
    if (family_of(dtype) >= TQ_FAMILY_FLOAT)
        return dtype;
    return is_mean ? TQ_FLOAT64 : family_of(dtype) == TQ_FAMILY_UNSIGNED ? TQ_UINT64 : TQ_INT64;
}

static void add_up(const tq_tensor *x, unsigned axes, total *totals) {
    for (size_t i = 0; i < x->count; i++) {
        size_t rest = i, index = 0, stride = 1;
        for (int axis = x->rank - 1; axis >= 0; rest /= (size_t)x->shape[axis--]) {
            if (!(axes >> axis & 1)) {
                index += rest % (size_t)x->shape[axis] * stride;
                stride *= (size_t)x->shape[axis];
            }
        }
        exact value = element_at(x, i);
        totals[index].sum.re += value.re;
        totals[index].sum.im += value.im;
        totals[index].size += fabsl(value.re) + fabsl(value.im);
        if (family_of(x->dtype) < TQ_FAMILY_FLOAT)
            totals[index].bits += (unsigned __int128)(__int128)value.re;
    }
}

static long double unit_of(tq_dtype dtype) {
    if (dtype == TQ_FLOAT16 || dtype == TQ_BFLOAT16)
        return dtype == TQ_FLOAT16 ? 0x1p-10 : 0x1p-7;
    return dtype == TQ_FLOAT32 || dtype == TQ_COMPLEX64 ? 4 * FLT_EPSILON : 4 * DBL_EPSILON;
}

static void check_result(const tq_tensor *x, unsigned axes, bool is_mean, const tq_tensor *result) {
    assert_int_equal(result->dtype, dtype_after(x->dtype, is_mean));
    total *totals = calloc(result->count + 1, sizeof *totals);
    add_up(x, axes, totals);
    for (size_t i = 0; i < result->count; i++) {
        exact got = element_at(result, i), sum = totals[i].sum;
        long double count = is_mean ? (long double)x->count / result->count : 1;
        if (is_integer_dtype(result->dtype))
            assert_true(same_exact(got, wrapped(totals[i].bits, result->dtype)));
        else if (count == 0)
            assert_true(isnan(got.re));
        else if (!(fabsl(got.re - sum.re / count) + fabsl(got.im - sum.im / count) <=
                   unit_of(result->dtype) * totals[i].size / count +
                       0x1p-24 * (x->dtype == TQ_FLOAT16)))
            fail_msg("%s %s over axes %#x: %Lg, not %Lg", tq_dtype_name(x->dtype),
                     tq_shape_text(x->rank, x->shape, false).text, axes, got.re, sum.re / count);
    }
    free(totals);
}

/* Finite, and small enough that no float16 sum overflows. */
static tq_tensor *random_terms(uint64_t *seed) {
    static const int64_t lengths[] = {1, 1, 2, 3, 3, 5, 8, 16, 19, 65, 130, 600, 1025, 5000, 0};
    int rank = (int)(next_random(seed) % 6);
    int64_t shape[TQ_MAX_RANK], extent = 1;
    for (int axis = 0; axis < rank; axis++) {
        int64_t length = lengths[next_random(seed) % TQ_COUNT_OF(lengths)];
        shape[axis] = extent * length > 21000 ? 1 : length;
        extent *= TQ_MAX(shape[axis], 1);
    }
    tq_tensor *x = random_elements(seed, next_random(seed) % TQ_DTYPE_COUNT, rank, shape);
    for (size_t i = 0; i < x->count && family_of(x->dtype) >= TQ_FAMILY_FLOAT; i++) {
        uint64_t bits = next_random(seed);
        set_element(x, i, (exact){(uint32_t)bits * 0x1p-31 - 0.5, (bits >> 32) * 0x1p-31});
    }
    return x;
}

/* A digest of every result, which must not differ between instruction sets. */
static uint64_t first_digest;

static void check_random_reductions(void) {
    uint64_t seed = 1, digest = 0;
    for (int turn = 0; turn < 500; turn++) {
        tq_tensor *x = random_terms(&seed);
        uint64_t choice = next_random(&seed);
        bool is_mean = choice & 1, keeps = choice & 2, has_axis = choice & 12;
        tq_arg listed[TQ_MAX_RANK], axis = {.kind = TQ_ARG_LIST, .as.list.items = listed};
        unsigned axes = has_axis ? (unsigned)(choice >> 8) : ~0u;
        bool lists_none = axes % (1u << x->rank) == 0;
        axes = lists_none ? ~0u : axes;
        tq_type expected = {.dtype = dtype_after(x->dtype, is_mean)};
        for (int each = 0; each < x->rank; each++) {
            if (axes >> each & 1 && !lists_none)
                listed[axis.as.list.count++] = (tq_arg)TQ_INT(choice & 16 ? each : each - x->rank);
            if (keeps || !(axes >> each & 1))
                expected.shape[expected.rank++] = axes >> each & 1 ? 1 : x->shape[each];
        }
        axis = !has_axis ? (tq_arg){0} : axis.as.list.count == 1 ? listed[0] : axis;
        tq_tensor *result = EVAL(is_mean ? "mean" : "sum", TQ_TENSOR(x), axis, TQ_FLAG(keeps));
        assert_int_equal(result->rank, expected.rank);
        assert_memory_equal(result->shape, expected.shape, expected.rank * sizeof(int64_t));
        check_result(x, axes, is_mean, result);
        for (size_t i = 0; i < tq_bytes_of(result); i++)
            digest = digest * 1000003 + ((uint8_t *)result->data)[i];
        tq_tensor_release(result);
        tq_tensor_release(x);
    }
    first_digest = first_digest ? first_digest : digest;
    assert_int_equal(digest, first_digest);
}

TEST(sums_and_means_match_along_any_axes) {
    under_each_instruction_set(check_random_reductions);
}

TEST(long_float32_sums_do_not_drift_along_any_axis) {
    enum { LONG = 1000003 };
    const int64_t shapes[][2] = {{LONG, 1}, {LONG, 3}, {3000, 1100}};
    for (size_t i = 0; i < TQ_COUNT_OF(shapes); i++) {
        tq_tensor *x =
            EVAL("full", TQ_LIST(TQ_INT(shapes[i][0]), TQ_INT(shapes[i][1])), TQ_REAL(0.1));
        tq_tensor *sum = EVAL("sum", TQ_TENSOR(x), TQ_INT(0));
        long double expected = shapes[i][0] * (long double)0.1f;
        assert_true(fabsl(element_at(sum, 0).re - expected) <= 2 * FLT_EPSILON * expected);
        tq_tensor_release(sum);
        tq_tensor_release(x);
    }
}

TEST(halves_add_up_in_float32) {
    tq_tensor *x = EVAL("full", TQ_LIST(TQ_INT(100000)), TQ_INT(3), TQ_DTYPE(TQ_FLOAT16));
    expect_filled(EVAL("mean", TQ_TENSOR(x)), "float16[]", 3);
    expect_filled(EVAL("sum", TQ_TENSOR(x)), "float16[]", INFINITY);
    tq_tensor_release(x);
}

TEST(a_nan_anywhere_reaches_the_sum) {
    tq_tensor *x = EVAL("ones", TQ_LIST(TQ_INT(1111)));
    for (size_t i = 0; i < x->count; i++) {
        set_element(x, i, (exact){NAN, 0});
        expect_filled(EVAL("sum", TQ_TENSOR(x)), "float32[]", NAN);
        set_element(x, i, (exact){1, 0});
    }
    tq_tensor_release(x);
}

TEST(the_type_rule_checks_the_axes) {
    const tq_type any = {TQ_ANY_DTYPE, -1, {0}}, image = {TQ_UINT8, 3, {-1, 4, 3}};
    const tq_arg x = TQ_NAME("x");
    tq_type type;
    assert_ok(infer_one("mean", TQ_ARGS(x), &any, &type));
    assert_type(type, "any[]");
    assert_ok(infer_one("mean", TQ_ARGS(x, TQ_INT(5)), &any, &type));
    assert_type(type, "any[...]");
    assert_ok(infer_one("sum", TQ_ARGS(x, TQ_INT(-2), TQ_FLAG(true)), &image, &type));
    assert_type(type, "uint64[?, 1, 3]");
    assert_fails(infer_one("sum", TQ_ARGS(x, TQ_INT(3)), &image, &type), TQ_RANGE,
                 "axis 3 is out of range for shape [?, 4, 3]");
    assert_fails(infer_one("sum", TQ_ARGS(x, TQ_LIST(TQ_INT(2), TQ_INT(-1))), &image, &type),
                 TQ_INVALID, "axis 2 is named twice");
}

static tq_status reduce_in_stages(void *x) {
    return TRY_EVAL("mean", TQ_TENSOR(x), TQ_LIST(TQ_INT(0), TQ_INT(2), TQ_INT(4)));
}

TEST(any_allocation_may_fail) {
    uint64_t seed = 1;
    tq_tensor *x = random_elements(&seed, TQ_FLOAT16, 5, (int64_t[]){3, 9, 4, 9, 2});
    fail_each_allocation(reduce_in_stages, x);
    tq_tensor_release(x);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_and_means_match_along_any_axes),
        cmocka_unit_test(long_float32_sums_do_not_drift_along_any_axis),
        cmocka_unit_test(halves_add_up_in_float32),
        cmocka_unit_test(a_nan_anywhere_reaches_the_sum),
        cmocka_unit_test(the_type_rule_checks_the_axes),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
