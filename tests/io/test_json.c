#include "io/json.h"
#include "io/number_text.h"
#include "support/allocations.h"
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>

/* In a block of just the promised size, so that ASan checks the bound. */
static char *json_of(const tq_item *item) {
    size_t bound;
    assert_ok(tq_json_bound(item, &bound));
    char *text = malloc(bound + 1);
    *tq_json_put(text, item) = '\0';
    return text;
}

static tq_status parse(const char *text, tq_dtype dtype, tq_tensor **tensor) {
    return tq_json_parse(text, strlen(text), dtype, tensor);
}

static void assert_becomes(const char *text, tq_dtype asked, tq_dtype dtype, const char *printed) {
    tq_tensor *tensor;
    assert_ok(parse(text, asked, &tensor));
    assert_int_equal(tensor->dtype, dtype);
    char *json = json_of(tq_item_of(tensor));
    assert_string_equal(json, printed);
    free(json);
    tq_drop(tensor);
}

static void assert_round_trip(tq_dtype dtype, const char *text) {
    assert_becomes(text, dtype, dtype, text);
}

TEST(every_dtype_prints_and_parses_at_its_extremes) {
    assert_round_trip(TQ_BOOL, "[[true,false],[false,false]]");
    assert_round_trip(TQ_INT8, "[-128,-1,0,127]");
    assert_round_trip(TQ_INT16, "[-32768,9,10,99,100,32767]");
    assert_round_trip(TQ_INT32, "-2147483648");
    assert_round_trip(TQ_INT64, "[-9223372036854775808,9223372036854775807]");
    assert_round_trip(TQ_UINT8, "[[[255]]]");
    assert_round_trip(TQ_UINT16, "[[],[]]");
    assert_round_trip(TQ_UINT32, "4294967295");
    assert_round_trip(TQ_UINT64, "[9999999999999999999,10000000000000000000,18446744073709551615]");
    assert_round_trip(TQ_FLOAT16, "[0.1,65500.0,6e-08,-Infinity]");
    assert_round_trip(TQ_BFLOAT16, "[0.1,3.14,3.39e+38,NaN]");
    assert_round_trip(TQ_FLOAT32, "[0.1,16777216.0,3.4028235e+38,1e-45,-0.0]");
    assert_round_trip(TQ_FLOAT64,
                      "[0.0001,1e-05,1000000000000000.0,1e+16,0.30000000000000004,1e+23,"
                      "5e-324,-2.2250738585072014e-308,1.7976931348623157e+308]");
    assert_round_trip(TQ_COMPLEX64, "[[0.1,-2.0],[NaN,Infinity]]");
    assert_round_trip(TQ_COMPLEX128, "[0.1,1e+300]");
}

TEST(the_dtype_is_the_first_that_holds_every_value) {
    assert_becomes("true", TQ_ANY_DTYPE, TQ_BOOL, "true");
    assert_becomes("\xef\xbb\xbf [ 1, true ]\r\n", TQ_ANY_DTYPE, TQ_INT64, "[1,1]");
    assert_becomes("[1,9223372036854775808]", TQ_ANY_DTYPE, TQ_UINT64, "[1,9223372036854775808]");
    assert_becomes("[1, 2.5E0]", TQ_ANY_DTYPE, TQ_FLOAT64, "[1.0,2.5]");
    assert_becomes("[]", TQ_ANY_DTYPE, TQ_FLOAT64, "[]");
    assert_becomes("[2.0, 1e2]", TQ_UINT8, TQ_UINT8, "[2,100]");
    assert_becomes("[2049, 2051]", TQ_FLOAT16, TQ_FLOAT16, "[2048.0,2052.0]");
}

TEST(what_is_not_a_tensor_is_named) {
    const struct {
        const char *text;
        tq_dtype dtype;
        tq_status status;
        const char *message;
    } cases[] = {
        {"", TQ_ANY_DTYPE, TQ_INVALID, "not JSON"},
        {"[1, 2", TQ_ANY_DTYPE, TQ_INVALID, "column 6"},
        {"1 2", TQ_ANY_DTYPE, TQ_INVALID, "column 3"},
        {"1,5", TQ_ANY_DTYPE, TQ_INVALID, "column 2"},
        {"null", TQ_ANY_DTYPE, TQ_TYPE, "not null"},
        {"[1, \"2\"]", TQ_ANY_DTYPE, TQ_TYPE, "not \"2\""},
        {"{\"a\": 1}", TQ_ANY_DTYPE, TQ_TYPE, "expected a number"},
        {"[[1, 2], [3]]", TQ_ANY_DTYPE, TQ_INVALID, "ragged: [3] does not fit the shape [2, 2]"},
        {"[1, [2]]", TQ_ANY_DTYPE, TQ_INVALID, "ragged"},
        {"[[[[[[[[[1]]]]]]]]]", TQ_ANY_DTYPE, TQ_LIMIT, "more than 8 deep"},
        {"[18446744073709551616]", TQ_ANY_DTYPE, TQ_RANGE, "does not fit in 64 bits"},
        {"-9223372036854775809", TQ_FLOAT64, TQ_RANGE, "does not fit in 64 bits"},
        {"1e999", TQ_ANY_DTYPE, TQ_RANGE, "1e999 cannot be held in float64"},
        {"65520", TQ_FLOAT16, TQ_RANGE, "65520 cannot be held in float16"},
        {"128", TQ_INT8, TQ_RANGE, "cannot be held"},
        {"-1", TQ_UINT64, TQ_RANGE, "cannot be held"},
        {"1.5", TQ_INT32, TQ_RANGE, "cannot be held"},
        {"NaN", TQ_INT32, TQ_RANGE, "cannot be held"},
        {"2", TQ_BOOL, TQ_RANGE, "cannot be held"},
        {"[1, 2, 3]", TQ_COMPLEX64, TQ_INVALID, "[real, imaginary]"},
    };
    tq_tensor *tensor;
    for (size_t i = 0; i < TQ_COUNT_OF(cases); i++)
        assert_fails(parse(cases[i].text, cases[i].dtype, &tensor), cases[i].status,
                     cases[i].message);
    assert_fails(tq_json_parse("1\0002", 3, TQ_ANY_DTYPE, &tensor), TQ_INVALID, "column 2");
}

static int significant_digits(const char *text) {
    int count = 0, zeros = 0;
    for (text += strspn(text, "-0."); *text && *text != 'e'; text++) {
        if (*text == '0') {
            zeros++;
        } else if (*text != '.') {
            count += zeros + 1;
            zeros = 0;
        }
    }
    return count;
}

static double read_as(tq_dtype dtype, const char *text) {
    return dtype == TQ_FLOAT32 ? strtof(text, NULL) : strtod(text, NULL);
}

/* Against glibc: the text reads back, and with a digit fewer it would not. */
static void check_shortest(tq_dtype dtype, uint64_t bits, double value) {
    char text[TQ_NUMBER_TEXT_BYTES + 1], other[40];
    *tq_put_float(text, tq_float_format_of(dtype), bits) = '\0';
    if (!isfinite(value) || value == 0)
        return;
    assert_true(read_as(dtype, text) == value);
    int digits = significant_digits(text);
    snprintf(other, sizeof other, "%.*e", digits - 1, value);
    assert_true(read_as(dtype, other) != value || strtod(other, NULL) == strtod(text, NULL));
    snprintf(other, sizeof other, "%.*e", digits - 2, value);
    assert_true(digits == 1 || read_as(dtype, other) != value);
}

TEST(floats_get_the_fewest_digits_that_read_back) {
    uint64_t seed = 5;
    for (uint64_t i = 0; i < 30000; i++) {
        /* First every power of two and its neighbours. */
        union {
            uint64_t bits;
            double value;
        } wide = {i < 3 * 2048 ? (i / 3 << 52) + i % 3 - 1 : next_random(&seed)};
        union {
            uint32_t bits;
            float value;
        } narrow = {(uint32_t)(i < 3 * 256 ? (i / 3 << 23) + i % 3 - 1 : next_random(&seed))};
        check_shortest(TQ_FLOAT64, wide.bits, wide.value);
        check_shortest(TQ_FLOAT32, narrow.bits, narrow.value);
    }
}

TEST(every_16_bit_float_reads_back) {
    for (tq_dtype dtype = TQ_FLOAT16; dtype <= TQ_BFLOAT16; dtype++) {
        int64_t count = dtype == TQ_FLOAT16 ? 0x7c01 : 0x7f81;
        tq_tensor *all, *back;
        assert_ok(tq_tensor_new(dtype, 1, &count, &all));
        for (int64_t i = 0; i < count; i++)
            ((uint16_t *)all->data)[i] = (uint16_t)(i | i << 15);
        char *json = json_of(tq_item_of(all));
        assert_ok(parse(json, dtype, &back));
        assert_memory_equal(back->data, all->data, tq_bytes_of(all));
        free(json);
        tq_drop(all);
        tq_drop(back);
    }
}

TEST(records_print_as_objects_and_arrays_with_their_text_escaped) {
    static const char raw[] = "a\"\\\n\0\x1f\xc3\xa9";
    tq_tensor *text, *nothing, *seven;
    assert_ok(tq_tensor_from(TQ_UINT8, 1, (int64_t[]){sizeof raw - 1}, raw, &text));
    assert_ok(tq_tensor_new(TQ_UINT8, 1, (int64_t[]){0}, &nothing));
    assert_ok(parse("7", TQ_ANY_DTYPE, &seven));
    const tq_leaf leaves[] = {
        {"..", TQ_KIND_TEXT, text},
        {"a\\.\"\n[0](0)", TQ_KIND_NONE, nothing},
        {"a\\.\"\n[0](1).b", TQ_KIND_EMPTY_DICT, nothing},
        {"a\\.\"\n[1]", TQ_KIND_EMPTY_TUPLE, nothing},
        {"{-3}", TQ_KIND_BYTES, text},
        {"z[0]", TQ_KIND_SCALAR, seven},
    };
    tq_item *item;
    assert_ok(tq_item_new(leaves, TQ_COUNT_OF(leaves), &item));
    char *json = json_of(item);
    assert_string_equal(json, "{\"\":{\"\":\"a\\\"\\\\\\n\\u0000\\u001f\xc3\xa9\"},"
                              "\"a.\\\"\\n\":[[null,{\"b\":{}}],[]],"
                              "\"-3\":[97,34,92,10,0,31,195,169],\"z\":[7]}");
    free(json);
    tq_item_release(item);
    tq_drop(text);
    tq_drop(nothing);
    tq_drop(seven);
}

TEST(an_endless_line_of_empty_arrays_is_refused) {
    tq_tensor *tensor;
    size_t bound;
    assert_ok(tq_tensor_new(TQ_INT8, 2, (int64_t[]){1LL << 50, 0}, &tensor));
    assert_fails(tq_json_bound(tq_item_of(tensor), &bound), TQ_LIMIT, "too large");
    tq_drop(tensor);
}

static tq_status parse_and_drop(void *text) {
    tq_tensor *tensor;
    TQ_TRY(parse(text, TQ_ANY_DTYPE, &tensor));
    tq_drop(tensor);
    return TQ_OK;
}

TEST(any_allocation_may_fail) {
    fail_each_allocation(parse_and_drop, "[[1, 2], [3, 4.5]]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_dtype_prints_and_parses_at_its_extremes),
        cmocka_unit_test(the_dtype_is_the_first_that_holds_every_value),
        cmocka_unit_test(what_is_not_a_tensor_is_named),
        cmocka_unit_test(floats_get_the_fewest_digits_that_read_back),
        cmocka_unit_test(every_16_bit_float_reads_back),
        cmocka_unit_test(records_print_as_objects_and_arrays_with_their_text_escaped),
        cmocka_unit_test(an_endless_line_of_empty_arrays_is_refused),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
