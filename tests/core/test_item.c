#include "core/item.h"
#include "support/allocations.h"
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>

static tq_tensor *ints(int rank, const int64_t *shape, int32_t first) {
    tq_tensor *tensor;
    assert_ok(tq_tensor_new(TQ_INT32, rank, shape, &tensor));
    for (size_t i = 0; i < tensor->count; i++)
        ((int32_t *)tensor->data)[i] = first + (int32_t)i;
    return tensor;
}

static tq_tensor *text(const char *string) {
    tq_tensor *tensor;
    assert_ok(tq_tensor_from(TQ_UINT8, 1, (int64_t[]){(int64_t)strlen(string)}, string, &tensor));
    return tensor;
}

/* Takes the tensors. */
static tq_item *item_of(const tq_leaf *leaves, size_t count) {
    tq_item *item;
    assert_ok(tq_item_new(leaves, count, &item));
    for (size_t i = 0; i < count; i++)
        tq_tensor_release(leaves[i].tensor);
    return item;
}

#define ITEM(...) \
    item_of((tq_leaf[]){__VA_ARGS__}, sizeof((tq_leaf[]){__VA_ARGS__}) / sizeof(tq_leaf))

static tq_item *sample(int32_t label, const char *name) {
    return ITEM(
        {"image", TQ_KIND_TENSOR, ints(2, (int64_t[]){20, 30}, label)},
        {"meta.name", TQ_KIND_TEXT, text(name)}, {"meta.tags[0]", TQ_KIND_BYTES, text("ab")},
        {"meta.tags[1]", TQ_KIND_NONE, text("")}, {"label", TQ_KIND_SCALAR, ints(0, NULL, label)});
}

/* A scalar comes back from a batch as a tensor of rank 0. */
static void assert_same(const tq_item *item, const tq_item *expected) {
    assert_int_equal(tq_item_leaf_count(item), tq_item_leaf_count(expected));
    for (size_t i = 0; i < tq_item_leaf_count(item); i++) {
        tq_leaf a = tq_item_leaf(item, i), b = tq_item_leaf(expected, i);
        assert_string_equal(a.path, b.path);
        assert_int_equal(TQ_MAX(a.kind, TQ_KIND_SCALAR), TQ_MAX(b.kind, TQ_KIND_SCALAR));
        assert_string_equal(tq_shape_text(a.tensor->rank, a.tensor->shape, false).text,
                            tq_shape_text(b.tensor->rank, b.tensor->shape, false).text);
        assert_memory_equal(a.tensor->data, b.tensor->data, tq_bytes_of(b.tensor));
    }
}

static void release_all(tq_item **items, size_t count) {
    for (size_t i = 0; i < count; i++)
        tq_item_release(items[i]);
}

static tq_status try_paths(const char *const *paths, size_t count) {
    tq_leaf *leaves = calloc(count, sizeof *leaves);
    tq_tensor *tensor = ints(0, NULL, 0);
    for (size_t i = 0; i < count; i++)
        leaves[i] = (tq_leaf){paths[i], TQ_KIND_TENSOR, tensor};
    tq_item *item = NULL;
    tq_status status = tq_item_new(leaves, count, &item);
    tq_item_release(item);
    tq_tensor_release(tensor);
    free(leaves);
    return status;
}

#define PATHS(...) try_paths(TQ_NAMES(__VA_ARGS__))

TEST(paths_of_nested_values_are_accepted) {
    assert_ok(PATHS("b", "a.x", "a.y[0]", "a.y[1](0)", "a.y[1](1).z", "ab", "{7}", "{-7}.x", "7"));
    assert_ok(PATHS("..a", "...", "a.", "a\\.", "a\\\\.b", "\\[0]", "\\(\\{)}", "\xc3\xa9 t"));
    assert_ok(PATHS("[0].a", "[0].b", "[1].a", "[1].b", "[2]"));
    assert_ok(PATHS("(0)"));
}

TEST(malformed_paths_are_refused) {
    const char *wrong[] = {".a",   "a[",  "a[]",  "a[x]", "[01]", "[-1]", "(0]", "[0]a",
                           "{-0}", "{-}", "{01}", "a\\",  "a\\b", "[0]]", "{1"};
    for (size_t i = 0; i < TQ_COUNT_OF(wrong); i++)
        assert_fails(try_paths(&wrong[i], 1), TQ_INVALID, "is malformed");
}

TEST(paths_that_no_value_has_are_refused) {
    assert_fails(PATHS("a", "a"), TQ_INVALID, "'a' is repeated");
    assert_fails(PATHS("a", "b", "a"), TQ_INVALID, "'a' is repeated");
    assert_fails(PATHS("x.a.p", "x.b", "x.a.q"), TQ_INVALID, "'x.a' is repeated, or its leaves");
    assert_fails(PATHS("c", "{1}", "b", "{1}[0]"), TQ_INVALID, "'{1}' is repeated");
    assert_fails(PATHS("a", "a.b"), TQ_INVALID, "one leaf inside another");
    assert_fails(PATHS("a", ""), TQ_INVALID, "one leaf inside another");
    assert_fails(PATHS("[0]", "(1)"), TQ_INVALID, "disagree on their container");
    assert_fails(PATHS("a[0]", "a.b"), TQ_INVALID, "disagree on their container");
    assert_fails(PATHS("[0]", "[2]"), TQ_INVALID, "members come in order");
    assert_fails(PATHS("a[1]"), TQ_INVALID, "no member 0");
    assert_fails(PATHS("a", "b(0)[1]"), TQ_INVALID, "no member 0");
}

TEST(the_limits_can_be_reached_and_not_passed) {
    static char names[TQ_MAX_LEAVES + 1][8], long_path[TQ_MAX_PATH + 2];
    static const char *paths[TQ_MAX_LEAVES + 1];
    for (int i = 0; i <= TQ_MAX_LEAVES; i++) {
        sprintf(names[i], "%x", i);
        paths[i] = names[i];
    }
    assert_ok(try_paths(paths, TQ_MAX_LEAVES));
    assert_fails(try_paths(paths, TQ_MAX_LEAVES + 1), TQ_LIMIT, "65537 leaves");
    paths[TQ_MAX_LEAVES - 1] = "abc";
    assert_fails(try_paths(paths, TQ_MAX_LEAVES), TQ_INVALID, "'abc' is repeated");

    memset(long_path, 'k', TQ_MAX_PATH);
    tq_item *inner = ITEM({long_path, TQ_KIND_TEXT, text("")}), *outer;
    assert_fails(tq_item_pack(&inner, TQ_NAMES("a"), &outer), TQ_LIMIT, "longer than 1024");
    tq_item_release(inner);
    long_path[TQ_MAX_PATH] = 'k';
    assert_fails(PATHS(long_path), TQ_LIMIT, "longer than 1024");
}

TEST(a_leaf_must_suit_its_kind) {
    tq_tensor *tensor = ints(1, (int64_t[]){0}, 0);
    tq_item *item;
    assert_fails(tq_item_new(&(tq_leaf){"n", TQ_KIND_SCALAR, tensor}, 1, &item), TQ_TYPE, "rank 0");
    assert_fails(tq_item_new(&(tq_leaf){"", TQ_KIND_TEXT, tensor}, 1, &item), TQ_TYPE, "uint8");
    assert_fails(tq_item_new(&(tq_leaf){"", TQ_KIND_NONE, tensor}, 1, &item), TQ_TYPE, "uint8 [0]");
    assert_fails(tq_item_new(&(tq_leaf){"", 99, tensor}, 1, &item), TQ_TYPE, "unknown kind");
    assert_fails(tq_item_new(&(tq_leaf){"a", 0, NULL}, 1, &item), TQ_TYPE, "no tensor");
    assert_fails(tq_item_new(NULL, 0, &item), TQ_INVALID, "at least one leaf");
    tq_tensor_release(tensor);
}

TEST(a_value_on_its_own_is_its_tensor_or_a_view_of_it) {
    tq_tensor *bytes = text("hello");
    tq_item *same = ITEM({"", TQ_KIND_TENSOR, tq_tensor_retain(bytes)});
    tq_item *view = ITEM({"", TQ_KIND_TEXT, tq_tensor_retain(bytes)});
    assert_ptr_equal(tq_item_tensor(same), bytes);
    assert_ptr_equal(tq_item_tensor(view)->data, bytes->data);
    assert_int_equal(tq_item_leaf(view, 0).kind, TQ_KIND_TEXT);
    assert_int_equal(bytes->kind, TQ_KIND_TENSOR);
    assert_null(tq_item_leaf(view, 1).tensor);
    release_all((tq_item *[]){same, view, tq_item_of(bytes)}, 3);
}

TEST(rows_reverse_stacking) {
    tq_item *items[12], *batch, *row;
    for (int32_t i = 0; i < 12; i++)
        items[i] = sample(i, i % 2 ? "odd" : "even");
    assert_ok(tq_item_stack(items, 12, sizeof *items, &batch));
    assert_int_equal(tq_item_leaf_count(batch), 1 + 3 * 12 + 1);
    assert_int_equal(tq_item_leaf(batch, 0).tensor->rank, 3);
    assert_string_equal(tq_item_leaf(batch, 12).path, "meta.name[11]");
    assert_string_equal(tq_item_leaf(batch, 14).path, "meta.tags[0][1]");
    assert_int_equal(tq_item_leaf(batch, 37).kind, TQ_KIND_TENSOR);
    size_t count;
    assert_ok(tq_item_row_count(batch, &count));
    assert_int_equal(count, 12);
    for (size_t i = 0; i < count; i++) {
        assert_ok(tq_item_row(batch, i, &row));
        assert_same(row, items[i]);
        tq_item_release(row);
    }
    assert_fails(tq_item_row(batch, 12, &row), TQ_RANGE, "no row 12");
    release_all(items, 12);
    tq_item_release(batch);
}

TEST(text_and_none_stack_into_a_list) {
    tq_item *items[] = {ITEM({"", TQ_KIND_TEXT, text("a")}), ITEM({"", TQ_KIND_NONE, text("")})};
    tq_item *batch, *row;
    assert_ok(tq_item_stack(items, 2, sizeof *items, &batch));
    assert_string_equal(tq_item_leaf(batch, 1).path, "[1]");
    assert_ok(tq_item_row(batch, 1, &row));
    assert_same(row, items[1]);
    release_all((tq_item *[]){items[0], items[1], batch, row}, 4);
}

TEST(unlike_items_do_not_stack) {
    tq_item *batch,
        *items[] = {
            tq_item_of(ints(1, (int64_t[]){2}, 0)),    tq_item_of(ints(1, (int64_t[]){3}, 0)),
            tq_item_of(ints(2, (int64_t[]){2, 1}, 0)), tq_item_of(text("ab")),
            ITEM({"", TQ_KIND_TEXT, text("ab")}),      ITEM({"a", TQ_KIND_TENSOR, text("ab")}),
            ITEM({"b", TQ_KIND_TENSOR, text("ab")}),   sample(0, ""),
        };
    for (size_t i = 0; i < TQ_COUNT_OF(items); i++)
        for (size_t j = 0; j < TQ_COUNT_OF(items); j++)
            assert_int_equal(tq_items_stack(items[i], items[j]), i == j);
    assert_fails(tq_item_stack(items, 2, sizeof *items, &batch), TQ_INVALID, "item 1 does not");
    release_all(items, TQ_COUNT_OF(items));
}

static void assert_no_rows(tq_item *item, const char *message) {
    size_t count;
    assert_fails(tq_item_row_count(item, &count), TQ_INVALID, message);
    tq_item_release(item);
}

TEST(what_is_not_a_batch_has_no_rows) {
    assert_no_rows(tq_item_of(ints(0, NULL, 0)), "cannot split the item");
    assert_no_rows(ITEM({"", TQ_KIND_TEXT, text("ab")}), "cannot split the item");
    assert_no_rows(ITEM({"a\\[0]", TQ_KIND_TEXT, text("ab")}), "cannot split 'a\\[0]'");
    assert_no_rows(ITEM({"a", TQ_KIND_TENSOR, text("ab")}, {"b[0]", TQ_KIND_TEXT, text("ab")}),
                   "'b' has 1 rows, those before it 2");
    assert_no_rows(ITEM({"[0]", TQ_KIND_TEXT, text("")}, {"[1].a", TQ_KIND_TEXT, text("")}),
                   "cannot split '[1].a'");
}

TEST(a_large_row_is_a_view_until_it_is_detached) {
    tq_item *batch = ITEM({"x", TQ_KIND_TENSOR, ints(2, (int64_t[]){2, 1000}, 0)}), *row;
    const int32_t *second = (int32_t *)tq_item_leaf(batch, 0).tensor->data + 1000;
    assert_ok(tq_item_row(batch, 1, &row));
    assert_ptr_equal(tq_item_leaf(row, 0).tensor->data, second);
    assert_ok(tq_item_detach(&row));
    assert_ptr_not_equal(tq_item_leaf(row, 0).tensor->data, second);
    assert_memory_equal(tq_item_leaf(row, 0).tensor->data, second, 4000);
    assert_int_equal(tq_item_bytes(row), 4000);
    const tq_item *own = row;
    assert_ok(tq_item_detach(&row));
    assert_ptr_equal(row, own);
    release_all((tq_item *[]){batch, row}, 2);
}

TEST(unpacking_reverses_packing) {
    tq_item *values[] = {sample(1, "x"), ITEM({"", TQ_KIND_TEXT, text("t")}),
                         ITEM({"..a", TQ_KIND_NONE, text("")}, {"\\.", TQ_KIND_NONE, text("")}),
                         ITEM({"[0]", TQ_KIND_NONE, text("")})};
    const char *const names[] = {"a.b", "a", "", "[0]"};
    for (int named = 0; named < 2; named++) {
        tq_item *item, *back[4];
        assert_ok(tq_item_pack(values, named ? names : NULL, 4, &item));
        assert_string_equal(tq_item_leaf(item, 1).path,
                            named ? "a\\.b.meta.name" : "(0).meta.name");
        const char *paths[9];
        for (size_t i = 0; i < 9; i++)
            paths[i] = tq_item_leaf(item, i).path;
        assert_ok(try_paths(paths, 9));
        for (int by_name = 0; by_name <= named; by_name++) {
            assert_ok(tq_item_unpack(item, by_name ? names : NULL, 4, back));
            for (size_t i = 0; i < 4; i++)
                assert_same(back[i], values[i]);
            release_all(back, 4);
        }
        tq_item_release(item);
    }
    release_all(values, 4);
}

TEST(unpacking_says_what_is_missing) {
    tq_item *item = sample(1, "x"), *bare = tq_item_of(text("")), *values[4];
    assert_fails(tq_item_unpack(item, TQ_NAMES("image", "lable"), values), TQ_INVALID,
                 "unknown field 'lable'; did you mean 'label'?");
    assert_fails(tq_item_unpack(item, NULL, 2, values), TQ_INVALID, "of 2 members, got 3");
    assert_fails(tq_item_unpack(item, NULL, 4, values), TQ_INVALID, "of 4 members, got 3");
    assert_fails(tq_item_unpack(bare, NULL, 2, values), TQ_INVALID, "got a single value");
    assert_fails(tq_item_unpack(bare, TQ_NAMES("a"), values), TQ_INVALID, "no named fields");
    assert_fails(tq_item_pack((tq_item *[]){bare, bare}, TQ_NAMES("a", "a"), values), TQ_INVALID,
                 "named twice");
    release_all((tq_item *[]){item, bare}, 2);
}

static tq_status use_every_call(void *context) {
    tq_item *original = context, *made[6] = {0};
    tq_leaf leaves[] = {tq_item_leaf(original, 0), tq_item_leaf(original, 1)};
    tq_status status = tq_item_new(leaves, 2, &made[0]);
    if (status == TQ_OK)
        status = tq_item_stack((tq_item *[]){original, original}, 2, sizeof original, &made[1]);
    if (status == TQ_OK)
        status = tq_item_row(made[1], 1, &made[2]);
    if (status == TQ_OK)
        status = tq_item_detach(&made[2]);
    if (status == TQ_OK)
        status = tq_item_pack(&made[1], NULL, 2, &made[3]);
    if (status == TQ_OK)
        status = tq_item_unpack(made[3], NULL, 2, &made[4]);
    release_all(made, 6);
    return status;
}

TEST(any_allocation_may_fail_and_a_steady_stream_makes_none) {
    tq_item *item = sample(1, "x");
    fail_each_allocation(use_every_call, item);
    size_t before = allocation_count();
    assert_ok(use_every_call(item));
    assert_int_equal(allocation_count(), before);
    tq_item_release(item);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_of_nested_values_are_accepted),
        cmocka_unit_test(malformed_paths_are_refused),
        cmocka_unit_test(paths_that_no_value_has_are_refused),
        cmocka_unit_test(the_limits_can_be_reached_and_not_passed),
        cmocka_unit_test(a_leaf_must_suit_its_kind),
        cmocka_unit_test(a_value_on_its_own_is_its_tensor_or_a_view_of_it),
        cmocka_unit_test(rows_reverse_stacking),
        cmocka_unit_test(text_and_none_stack_into_a_list),
        cmocka_unit_test(unlike_items_do_not_stack),
        cmocka_unit_test(what_is_not_a_batch_has_no_rows),
        cmocka_unit_test(a_large_row_is_a_view_until_it_is_detached),
        cmocka_unit_test(unpacking_reverses_packing),
        cmocka_unit_test(unpacking_says_what_is_missing),
        cmocka_unit_test(any_allocation_may_fail_and_a_steady_stream_makes_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
