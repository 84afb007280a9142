/* What a step means: order, values, state and batches (laws 1, 2 and 6). */
#include "graph/rig.h"

#include <unistd.h>

/* ---- Serial meaning ---- */

TEST(a_program_with_no_input_and_no_count_runs_one_step) {
    assert_ok(rig_run("program p { enqueue(output, 5) }"));
    assert_int_equal(tq_run_steps(rig.run, 0), 1);
    assert_gets_range(rig.output, 5, 6);
    assert_status(end_of(rig.output), TQ_TIMEOUT);
}

TEST(the_runs_count_replaces_only_those_of_programs_that_nothing_feeds) {
    rig.options.steps = 4;
    assert_ok(rig_run("queue rows()\n"
                      "program a(steps=100) { enqueue(rows, ones([3], int64), split=true) }\n"
                      "program b { swallow(dequeue(rows)) }"));
    assert_int_equal(tq_run_steps(rig.run, 0), 4);
    assert_int_equal(tq_run_steps(rig.run, 1), 12);
}

TEST(an_effect_waits_for_all_that_comes_before_it) {
    put_range(rig.input, 0, 50);
    rig_start("program p { x = dequeue(input); y = gate(x, 3); enqueue(output, x); swallow(x) }");
    assert_gets_range(rig.output, 0, 3);
    WAIT_UNTIL(rig.at_gate > 0);
    let_it_run();
    assert_int_equal(rig.swallowed, 3);
    assert_status(end_of(rig.output), TQ_TIMEOUT);
    rig.gate_is_open = true;
    assert_gets_range(rig.output, 3, 50);
}

TEST(a_variable_that_every_branch_sets_is_usable_whatever_a_condition_did_to_it) {
    assert_ok(rig_run("program p(steps=2) {\n"
                      "    x = next()\n"
                      "    switch {\n"
                      "        case x == 0 { y = x }\n"
                      "        switch { case x == 5 { y = x } }\n"
                      "        case x == 1 { y = x }\n"
                      "        default { y = x }\n"
                      "    }\n"
                      "    enqueue(output, y)\n"
                      "}"));
    assert_gets_range(rig.output, 0, 2);
}

static tq_status meet_three_others(tq_call *call, void *arrived) {
    ++*(atomic_int *)arrived;
    for (int naps = 0; *(atomic_int *)arrived < 4; naps++) {
        if (naps == PATIENCE * 1000)
            return tq_fail(TQ_FAILED, "the workers did not run together");
        usleep(1000);
    }
    /* The earliest step is the last to finish. */
    if (tq_call_step(call) % 10 == 0)
        usleep(2000);
    return set_number(call, number_in(tq_call_input(call, 0)));
}

TEST(blocking_workers_run_together_and_keep_the_order) {
    atomic_int arrived = 0;
    rig_op((tq_user_op){"meet", 1, 1, meet_three_others, &arrived, .blocking = true});
    assert_ok(rig_run("program p(steps=40) { enqueue(output, meet(next(), workers=4)) }"));
    assert_gets_range(rig.output, 0, 40);
}

TEST(a_loop_may_have_any_number_of_effects) {
    tq_queue *narrow = rig_queue("output", (tq_queue_options){.capacity = 3});
    rig_start("program p(steps=3) {\n"
              "    i = next() * 1500\n"
              "    end = i + 1500\n"
              "    while i < end { enqueue(output, i); swallow(i); i = bump(i) }\n"
              "}");
    assert_gets_range(narrow, 0, 4500);
    assert_ok(rig_wait());
    assert_int_equal(rig.swallowed, 4500);
}

static tq_status tell_step(tq_call *call, void *context __attribute__((unused))) {
    return set_number(call, (int64_t)tq_call_step(call));
}

TEST(a_user_op_knows_its_step_inside_cases_and_loops) {
    rig_op((tq_user_op){"tell_step", 1, 1, .run = tell_step});
    assert_ok(
        rig_run("program p(steps=100) {\n"
                "    x = next()\n"
                "    i = zeros([], int64)\n"
                "    while i < 2 {\n"
                "        switch { case i == 1 and x >= 60 { enqueue(output, tell_step(i)) } }\n"
                "        i = i + 1\n"
                "    }\n"
                "}"));
    assert_gets_range(rig.output, 60, 100);
}

/* A hash of the bits of the next items on the output, none of which may repeat the one before. */
static uint64_t digest_of_output(void) {
    uint64_t digest = 0, previous = 0;
    for (tq_item *item; tq_queue_get(rig.output, &item, 0) == TQ_OK; tq_item_release(item)) {
        const uint32_t *words = tq_tensor_data(tq_item_tensor(item));
        uint64_t own = 0;
        for (size_t i = 0; i < tq_tensor_count(tq_item_tensor(item)); i++)
            own = own * 1000003 + words[i];
        assert_int_not_equal(own, previous);
        digest = digest * 31 + (previous = own);
    }
    return digest;
}

TEST(random_numbers_and_sums_have_the_same_bits_on_any_number_of_threads) {
    rig_parse("program p(steps=30) {\n"
              "    enqueue(output, rand([7]))\n"
              "    i = zeros([], int64)\n"
              "    while i < 2 { enqueue(output, rand([7])); i = i + 1 }\n"
              "    switch { case rand([]) < 0.5 { enqueue(output, sum(rand([50000]) * 3 + 1)) } }\n"
              "}");
    uint64_t digests[5];
    for (int i = 0; i < 5; i++) {
        rig.options.threads = (const unsigned[]){1, 2, 8, 2, 2}[i];
        if (i != 3)
            tq_scope_seed(rig.options.scope, i < 3 ? 11 : 12);
        assert_ok(rig_run(NULL));
        digests[i] = digest_of_output();
    }
    assert_int_equal(digests[1], digests[0]);
    assert_int_equal(digests[2], digests[0]);
    assert_int_not_equal(digests[3], digests[0]);
    assert_int_not_equal(digests[4], digests[0]);
}

/* ---- Values ---- */

TEST(a_write_in_place_leaves_what_was_enqueued_or_copied) {
    assert_ok(rig_run("program p(steps=50) {\n"
                      "    x = next() * 3\n"
                      "    enqueue(output, x)\n"
                      "    x = bump(x)\n"
                      "    copy = x\n"
                      "    x = bump(x)\n"
                      "    enqueue(output, copy)\n"
                      "    enqueue(output, x)\n"
                      "    full_(x, value=-1)\n"
                      "    swallow(x)\n"
                      "}"));
    assert_gets_range(rig.output, 0, 150);
}

TEST(a_write_in_place_leaves_constants_alone) {
    assert_ok(
        rig_run("program p(steps=100) { enqueue(output, bump(zeros([], int64)) + bump(0)) }"));
    for (int step = 0; step < 100; step++)
        assert_int_equal(get_number(rig.output), 2);
}

TEST(a_write_in_place_leaves_what_was_fed_fetched_or_stored) {
    tq_tensor *preset = new_number(10), *fed = new_number(20), *fetched[2][2];
    assert_ok(tq_scope_set(rig.options.scope, "n", preset));
    rig_parse("program p { data x; var n; n = bump(n); y = bump(x) }");
    rig.options.ports = (tq_ports){TQ_NAMES("x"), TQ_NAMES("n", "y")};
    for (int step = 0; step < 2; step++)
        assert_ok(tq_pipeline_step(rig.pipeline, &rig.options, &fed, fetched[step], PATIENCE));
    assert_int_equal(number_in(preset), 10);
    assert_int_equal(number_in(fed), 20);
    for (int step = 0; step < 2; step++) {
        assert_int_equal(number_in(fetched[step][0]), 11 + step);
        assert_int_equal(number_in(fetched[step][1]), 21);
        tq_tensor_release(fetched[step][0]);
        tq_tensor_release(fetched[step][1]);
    }
    tq_tensor_release(preset);
    tq_tensor_release(fed);
}

TEST(a_failed_step_gives_back_its_item_and_its_variable_as_they_were) {
    put_range(rig.input, 0, 10);
    assert_status(rig_run("program p {\n"
                          "    var n = zeros([], int64)\n"
                          "    n = bump(n)\n"
                          "    swallow(reject(bump(dequeue(input)), 4))\n"
                          "}"),
                  TQ_FAILED);
    assert_int_equal(stored_number("n"), 3);
    assert_gets_range(rig.input, 3, 10);
}

/* ---- State ---- */

TEST(an_initialiser_runs_only_if_the_scope_lacks_the_variable) {
    rig_parse("program p(steps=5) { var n = full([], 100, int64); n = n + 1 }");
    assert_ok(rig_run(NULL));
    assert_ok(rig_run(NULL));
    assert_int_equal(stored_number("n"), 110);
    assert_ok(tq_scope_set(rig.options.scope, "n", NULL));
    assert_ok(rig_run(NULL));
    assert_int_equal(stored_number("n"), 105);
}

TEST(an_initialiser_may_use_an_earlier_variable) {
    assert_ok(rig_run("program p { var a = ones([], int64) * 4; var b = a + a; a = a + b }"));
    assert_int_equal(stored_number("a"), 12);
    assert_int_equal(stored_number("b"), 8);
}

TEST(a_variable_with_no_value_is_an_error_that_names_it) {
    assert_fails(rig_run("program p { var absent; swallow(absent) }"), TQ_NOT_FOUND, "absent");
}

TEST(a_variable_is_not_shared_with_a_running_program) {
    rig_start("program p { var total = zeros([], int64); total = total + dequeue(input) }");
    assert_fails(tq_pipeline_run(rig.pipeline, &rig.options), TQ_CONFLICT, "total");
    assert_fails(tq_scope_set(rig.options.scope, "total", NULL), TQ_CONFLICT, "total");
    put_range(rig.input, 0, 5);
    assert_ok(tq_queue_close(rig.input));
    assert_ok(rig_wait());
    assert_int_equal(stored_number("total"), 10);
    assert_ok(tq_scope_set(rig.options.scope, "total", NULL));
}

TEST(a_step_that_times_out_changes_nothing) {
    rig_parse(
        "program p { var n = zeros([], int64); n = n + dequeue(input); n = n + dequeue(input) }");
    put_range(rig.input, 1, 4);
    assert_ok(tq_pipeline_step(rig.pipeline, &rig.options, NULL, NULL, PATIENCE));
    assert_status(tq_pipeline_step(rig.pipeline, &rig.options, NULL, NULL, 0.01), TQ_TIMEOUT);
    assert_int_equal(stored_number("n"), 3);
    assert_takes(rig.input, 3, 0);
}

/* ---- Mistakes ---- */

TEST(a_feed_must_be_there_and_have_its_declared_type) {
    rig_parse("program p { data x: float32; swallow(x) }");
    tq_tensor *fed = NULL;
    assert_fails(tq_pipeline_step(rig.pipeline, NULL, NULL, NULL, PATIENCE), TQ_INVALID, "'x'");
    rig.options.ports = (tq_ports){TQ_NAMES("x"), NULL, 0};
    assert_fails(tq_pipeline_step(rig.pipeline, &rig.options, &fed, NULL, 0), TQ_INVALID, "'x'");
    fed = new_number(1);
    assert_fails(tq_pipeline_step(rig.pipeline, &rig.options, &fed, NULL, PATIENCE), TQ_INVALID,
                 "int64");
    tq_tensor_release(fed);
    assert_fails(rig_run(NULL), TQ_INVALID, "feed queue");
    assert_fails(rig_run("program a { data x }\nprogram b { }"), TQ_INVALID, "one program");
    assert_int_equal(rig.swallowed, 0);
}

TEST(a_whole_item_may_be_passed_on_but_not_computed_with) {
    assert_fails(rig_run("queue first; queue second\n"
                         "program a { enqueue(first, 1, 2) }\n"
                         "program b { enqueue(second, dequeue(first)) }\n"
                         "program c { pair = dequeue(second); swallow(pair + 1) }"),
                 TQ_TYPE, "'pair' is an item of 2 leaves");
}

TEST(a_program_may_not_read_one_queue_under_two_names) {
    assert_ok(tq_scope_set_queue(rig.options.scope, "alias", rig.input));
    assert_fails(rig_run("queue alias\nprogram p { swallow(dequeue(input) - dequeue(alias)) }"),
                 TQ_CONFLICT, "alias");
}

/* ---- Batches ---- */

TEST(the_last_batch_comes_short_when_the_last_producer_finishes) {
    tq_queue *first = rig_queue("input", (tq_queue_options){.producers = 2}), *second;
    assert_ok(tq_queue_dup(first, &second));
    rig_start("program p { enqueue(output, dequeue(input, batch=4, prefetch=16)) }");
    put_range(first, 0, 5);
    assert_ok(tq_queue_finish(first));
    assert_gets_rows(rig.output, 0, 4);
    put_range(second, 5, 10);
    assert_gets_rows(rig.output, 4, 8);
    assert_ok(tq_queue_finish(second));
    tq_queue_release(second);
    assert_gets_rows(rig.output, 8, 10);
    assert_ok(rig_wait());
}

TEST(a_batch_comes_short_after_its_linger) {
    put_range(rig.input, 0, 2);
    rig_start("program p { enqueue(output, dequeue(input, batch=100, linger=0.005)) }");
    assert_gets_rows(rig.output, 0, 2);
    put_range(rig.input, 2, 3);
    assert_gets_rows(rig.output, 2, 3);
}

TEST(a_batch_comes_short_before_an_item_that_does_not_stack) {
    assert_ok(rig_run("queue mixed()\n"
                      "program a { enqueue(mixed, 0); enqueue(mixed, 1); enqueue(mixed, [2, 3]) }\n"
                      "program b { enqueue(output, sum(dequeue(mixed, batch=3))) }"));
    assert_int_equal(get_number(rig.output), 1);
    assert_int_equal(get_number(rig.output), 5);
}

TEST(a_lone_item_is_never_held_back) {
    rig_start("queue middle()\n"
              "program a { enqueue(middle, bump(dequeue(input), workers=2)) }\n"
              "program b { x = dequeue(middle); switch { case x > 0 { enqueue(output, x) } } }");
    for (int burst = 0, number = 0; burst < 100; burst++) {
        int size = burst % 10 == 5 ? 500 : 1;
        put_range(rig.input, number, number + size);
        assert_gets_range(rig.output, number + 1, number + size + 1);
        number += size;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_program_with_no_input_and_no_count_runs_one_step),
        RIG_TEST(the_runs_count_replaces_only_those_of_programs_that_nothing_feeds),
        RIG_TEST(an_effect_waits_for_all_that_comes_before_it),
        RIG_TEST(a_variable_that_every_branch_sets_is_usable_whatever_a_condition_did_to_it),
        RIG_TEST(blocking_workers_run_together_and_keep_the_order),
        RIG_TEST(a_loop_may_have_any_number_of_effects),
        RIG_TEST(a_user_op_knows_its_step_inside_cases_and_loops),
        RIG_TEST(random_numbers_and_sums_have_the_same_bits_on_any_number_of_threads),
        RIG_TEST(a_write_in_place_leaves_what_was_enqueued_or_copied),
        RIG_TEST(a_write_in_place_leaves_constants_alone),
        RIG_TEST(a_write_in_place_leaves_what_was_fed_fetched_or_stored),
        RIG_TEST(a_failed_step_gives_back_its_item_and_its_variable_as_they_were),
        RIG_TEST(an_initialiser_runs_only_if_the_scope_lacks_the_variable),
        RIG_TEST(an_initialiser_may_use_an_earlier_variable),
        RIG_TEST(a_variable_with_no_value_is_an_error_that_names_it),
        RIG_TEST(a_variable_is_not_shared_with_a_running_program),
        RIG_TEST(a_step_that_times_out_changes_nothing),
        RIG_TEST(a_feed_must_be_there_and_have_its_declared_type),
        RIG_TEST(a_whole_item_may_be_passed_on_but_not_computed_with),
        RIG_TEST(a_program_may_not_read_one_queue_under_two_names),
        RIG_TEST(the_last_batch_comes_short_when_the_last_producer_finishes),
        RIG_TEST(a_batch_comes_short_after_its_linger),
        RIG_TEST(a_batch_comes_short_before_an_item_that_does_not_stack),
        RIG_TEST(a_lone_item_is_never_held_back),
        RIG_TEST(a_variable_with_no_value_is_an_error_that_names_it),
    };
    return rig_run_tests(tests);
}
