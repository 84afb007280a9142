#include "core/tensor.h"
#include "support/allocations.h"
#include "support/test.h"

#include <pthread.h>

static tq_tensor *floats(int64_t count) {
    tq_tensor *tensor;
    assert_ok(tq_tensor_new(TQ_FLOAT32, 1, &count, &tensor));
    for (int64_t i = 0; i < count; i++)
        ((float *)tensor->data)[i] = (float)i;
    return tensor;
}

TEST(bad_shapes_are_named) {
    tq_tensor *tensor;
    assert_fails(tq_tensor_new(TQ_INT8, 2, (int64_t[]){5, -1}, &tensor), TQ_INVALID,
                 "dimension 1 of shape [5, -1] is -1, expected to be no less than 0");
    assert_fails(tq_tensor_new(TQ_INT8, 3, (int64_t[]){1LL << 40, 0, 1LL << 40}, &tensor),
                 TQ_INVALID, "overflows");
    assert_fails(tq_tensor_new(TQ_INT8, 9, (int64_t[9]){0}, &tensor), TQ_LIMIT, "rank 9");
    assert_fails(tq_tensor_new(TQ_ANY_DTYPE, 0, NULL, &tensor), TQ_TYPE, "not a dtype");
}

TEST(a_misspelt_dtype_gets_a_suggestion) {
    tq_dtype dtype;
    assert_fails(tq_dtype_parse("flaot32", &dtype), TQ_TYPE, "did you mean 'float32'?");
    assert_ok(tq_dtype_parse("bfloat16", &dtype));
    assert_int_equal(dtype, TQ_BFLOAT16);
}

TEST(tensors_of_every_size_keep_their_elements_apart) {
    for (int64_t count = 0; count < 3000000; count += 1 + count / 7) {
        tq_tensor *first = floats(count), *second = floats(count);
        memset(second->data, 0xff, tq_tensor_bytes(second));
        if (count >= 16)
            assert_int_equal((uintptr_t)first->data % 64, 0);
        if (count > 0)
            assert_true(((float *)first->data)[count - 1] == (float)(count - 1));
        tq_tensor_release(first);
        tq_tensor_release(second);
    }
}

TEST(unshare_copies_only_what_others_can_see) {
    tq_tensor *original = floats(4), *mine = original;
    assert_ok(tq_tensor_unshare(&mine));
    assert_ptr_equal(mine, original);
    tq_tensor_retain(original);
    assert_ok(tq_tensor_unshare(&mine));
    assert_ptr_not_equal(mine, original);
    assert_memory_equal(mine->data, original->data, 16);
    tq_tensor_release(mine);
    tq_tensor_release(original);
}

static void count_release(void *releases) {
    ++*(int *)releases;
}

TEST(a_view_of_a_view_pins_wrapped_bytes) {
    const float elements[] = {1, 2, 3, 4};
    int releases = 0;
    tq_tensor *whole, *tail, *last;
    assert_ok(
        tq_tensor_wrap(TQ_FLOAT32, 1, (int64_t[]){4}, elements, count_release, &releases, &whole));
    assert_false(tq_is_writable(whole));
    assert_ok(tq_tensor_view(whole, 8, TQ_FLOAT32, 1, (int64_t[]){2}, &tail));
    assert_ok(tq_tensor_view(tail, 4, TQ_FLOAT32, 0, NULL, &last));
    tq_tensor_release(whole);
    tq_tensor_release(tail);
    assert_true(*(float *)last->data == 4);
    assert_int_equal(releases, 0);
    tq_tensor_release(last);
    assert_int_equal(releases, 1);
}

enum { ROUND = 1000 };

static void *release_round(void *tensors) {
    for (int i = 0; i < ROUND; i++)
        tq_tensor_release(((tq_tensor **)tensors)[i]);
    return NULL;
}

TEST(buffers_freed_on_another_thread_come_back) {
    size_t after_first_round = 0;
    for (int round = 0; round < 5; round++) {
        tq_tensor *tensors[ROUND];
        for (int i = 0; i < ROUND; i++)
            tensors[i] = floats(i % 2 ? 6 : 4096);
        pthread_t consumer;
        assert_int_equal(pthread_create(&consumer, NULL, release_round, tensors), 0);
        pthread_join(consumer, NULL);
        if (round == 0)
            after_first_round = allocation_count();
    }
    /* Each new thread allocates its shelves for the two sizes, and that is all. */
    assert_int_equal(allocation_count(), after_first_round + 4 * 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_shapes_are_named),
        cmocka_unit_test(a_misspelt_dtype_gets_a_suggestion),
        cmocka_unit_test(tensors_of_every_size_keep_their_elements_apart),
        cmocka_unit_test(unshare_copies_only_what_others_can_see),
        cmocka_unit_test(a_view_of_a_view_pins_wrapped_bytes),
        cmocka_unit_test(buffers_freed_on_another_thread_come_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
