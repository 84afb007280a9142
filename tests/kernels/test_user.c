#include "kernels/reference.h"
#include "support/allocations.h"

#include <pthread.h>

#define X TQ_NAME("x")

/* Returns what its context holds, and sets nothing. */
static tq_status idle(tq_call *call, void *status) {
    (void)call;
    return *(tq_status *)status;
}

static tq_status add_step(tq_call *call, void *context) {
    (void)context;
    tq_tensor *x = tq_call_update(call, 0);
    if (!x)
        return TQ_NO_MEMORY;
    assert_ptr_equal(tq_call_update(call, 0), x);
    assert_non_null(tq_call_input(call, 0));
    assert_null(tq_call_input(call, 1));
    assert_null(tq_call_update(call, 1));
    *(int64_t *)x->data += (int64_t)tq_call_step(call);
    return TQ_OK;
}

static void count_release(void *count) {
    atomic_fetch_add((atomic_int *)count, 1);
}

/* A site that is all that is left of the op. */
static tq_status site_of(tq_user_op op, tq_site **site) {
    op.name = "mine";
    TQ_TRY(tq_op_register(&op));
    tq_status status = tq_site_new("mine", (tq_arg[]){X}, op.inputs, op.outputs, site);
    assert_ok(tq_op_unregister("mine"));
    return status;
}

TEST(names_are_checked_and_suggested) {
    tq_user_op op = {.name = "denoise", .inputs = 1, .outputs = 1, .run = idle};
    const tq_op *found;
    assert_ok(tq_op_register(&op));
    assert_fails(tq_op_register(&op), TQ_EXISTS, "already registered");
    assert_fails(tq_op_find("denoize", &found), TQ_NOT_FOUND, "did you mean 'denoise'?");
    assert_ok(tq_op_unregister("denoise"));
    assert_fails(tq_op_unregister("denoise"), TQ_NOT_FOUND, "unknown op 'denoise'");
    assert_fails(tq_op_unregister("add"), TQ_INVALID, "only a user op");
    assert_fails(tq_op_register(&(tq_user_op){.name = "add", .run = idle}), TQ_EXISTS, "built in");
    assert_fails(tq_op_register(&(tq_user_op){.name = "f"}), TQ_INVALID, "a function");
    assert_fails(tq_op_register(&(tq_user_op){.name = "f", .inputs = 65, .run = idle}), TQ_LIMIT,
                 "64");
    const char *const bad[] = {"", "9lives", "a-b", "caf\xc3\xa9"};
    for (size_t i = 0; i < TQ_COUNT_OF(bad); i++)
        assert_fails(tq_op_register(&(tq_user_op){.name = bad[i], .run = idle}), TQ_INVALID,
                     "cannot name an op");
}

TEST(a_site_has_its_inputs_and_workers) {
    assert_ok(tq_op_register(&(tq_user_op){.name = "f", .inputs = 2, .outputs = 1, .run = idle}));
    tq_site *site;
    assert_fails(tq_site_new("f", TQ_ARGS(X), 1, &site), TQ_TYPE, "takes 2 inputs, not 1");
    assert_fails(tq_site_new("f", TQ_ARGS(X, X, TQ_INT(0, .key = "workers")), 1, &site), TQ_INVALID,
                 "'workers' must be from 1 to 1024");
    assert_ok(tq_site_new("f", TQ_ARGS(X, TQ_REAL(0.5), TQ_INT(4, .key = "workers")), 1, &site));
    assert_int_equal(site->workers, 4);
    assert_int_equal(site->op->role, TQ_ROLE_ORDERED);
    expect_filled(tq_tensor_retain(site->inputs[1]->as.tensor), "float64[]", 0.5);
    tq_site_free(site);
    assert_ok(tq_op_unregister("f"));
}

TEST(a_site_keeps_its_op_alive) {
    atomic_int released = 0;
    tq_site *site;
    assert_ok(
        site_of((tq_user_op){.run = idle, .context = &released, .release = count_release}, &site));
    assert_string_equal(site->op->name, "mine");
    assert_int_equal(site->op->role, TQ_ROLE_EFFECT);
    assert_int_equal(released, 0);
    tq_site_free(site);
    assert_int_equal(released, 1);
}

TEST(an_update_copies_only_what_others_see) {
    tq_site *site;
    assert_ok(site_of((tq_user_op){.inputs = 1, .outputs = 1, .run = add_step}, &site));
    for (int turn = 0; turn < 3; turn++) {
        tq_tensor *x = EVAL("assign", TQ_INT(10)), *input = x, *output = NULL;
        tq_tensor *other = turn == 1 ? tq_tensor_retain(x) : NULL;
        tq_call call = {site, .inputs = &input, .outputs = &output, .movable = turn > 0, .step = 5};
        assert_ok(site->op->run(&call));
        assert_true((output == x) == (turn == 2));
        expect_filled(output, "int64[]", 15);
        if (turn < 2)
            expect_filled(input, "int64[]", 10);
        else
            assert_null(input);
        tq_tensor_release(other);
    }
    tq_site_free(site);
}

static tq_status result_of(size_t inputs, tq_status returned) {
    tq_site *site;
    tq_user_op op = {.inputs = inputs, .outputs = 1, .run = idle, .context = &returned};
    assert_ok(site_of(op, &site));
    tq_tensor *output = NULL;
    tq_status status = site->op->run(&(tq_call){.site = site, .outputs = &output});
    tq_site_free(site);
    return status;
}

TEST(a_function_that_breaks_the_rules_fails) {
    assert_status(result_of(0, TQ_END), TQ_END);
    assert_fails(result_of(1, TQ_END), TQ_FAILED, "only an op with no inputs");
    assert_fails(result_of(1, TQ_OK), TQ_FAILED, "without setting output 0");
    assert_fails(result_of(1, TQ_PENDING), TQ_FAILED, "not a tq_status");
    assert_fails(result_of(1, tq_fail(TQ_IO, "its own words")), TQ_IO, "its own words");
}

enum { THREADS = 4, TURNS = 2000 };
static atomic_int registrations, releases;

static void *register_use_and_unregister(void *unused) {
    tq_user_op op = {.name = "shared", .run = idle, .context = &releases, .release = count_release};
    for (int turn = 0; turn < TURNS; turn++) {
        registrations += tq_op_register(&op) == TQ_OK;
        tq_site *site = NULL;
        tq_site_new("shared", NULL, 0, 0, &site);
        tq_op_unregister("shared");
        tq_site_free(site);
    }
    return unused;
}

TEST(each_op_is_released_once_whatever_threads_do) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, register_use_and_unregister, NULL), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_true(registrations > 0);
    assert_int_equal(releases, registrations);
}

static tq_status register_and_update(void *x) {
    tq_site *site;
    TQ_TRY(site_of((tq_user_op){.inputs = 1, .outputs = 1, .run = add_step}, &site));
    tq_tensor *input = x, *output = NULL;
    tq_status status = site->op->run(&(tq_call){site, .inputs = &input, .outputs = &output});
    tq_tensor_release(output);
    tq_site_free(site);
    return status;
}

TEST(any_allocation_may_fail) {
    tq_tensor *x = EVAL("assign", TQ_INT(1));
    fail_each_allocation(register_and_update, x);
    tq_tensor_release(x);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_checked_and_suggested),
        cmocka_unit_test(a_site_has_its_inputs_and_workers),
        cmocka_unit_test(a_site_keeps_its_op_alive),
        cmocka_unit_test(an_update_copies_only_what_others_see),
        cmocka_unit_test(a_function_that_breaks_the_rules_fails),
        cmocka_unit_test(each_op_is_released_once_whatever_threads_do),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
