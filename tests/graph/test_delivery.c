/* Items are neither lost nor piled up (laws 3, 4 and 5). */
#include "graph/rig.h"

/* ---- Nothing is lost ---- */

TEST(a_run_of_n_steps_takes_exactly_their_items) {
    put_range(rig.input, 0, 100);
    assert_ok(rig_run("program p(steps=7) { swallow(dequeue(input, batch=3) + dequeue(input)) }"));
    assert_int_equal(stats_of(rig.input).settled, 28);
    assert_int_equal(stats_of(rig.input).held, 0);
    for (int number = 28; number < 100; number++)
        assert_takes(rig.input, number, 0);
}

TEST(an_item_is_held_until_its_steps_effects_are_done) {
    tq_queue *narrow = rig_queue("output", (tq_queue_options){.capacity = 1});
    put_range(rig.input, 0, 2);
    rig_start("program p { enqueue(output, dequeue(input)) }");
    WAIT_UNTIL(stats_of(narrow).put == 1 && stats_of(rig.input).waiting == 0);
    let_it_run();
    assert_true(stats_of(rig.input).held >= 1);
    assert_gets_range(narrow, 0, 2);
    WAIT_UNTIL(stats_of(rig.input).settled == 2);
}

TEST(an_item_is_held_until_all_that_came_of_it_is_settled) {
    put_range(rig.input, 0, 1);
    rig_start("queue halves()\n"
              "queue last()\n"
              "program a { x = dequeue(input); enqueue(halves, x); enqueue(halves, x + 1) }\n"
              "program b { enqueue(last, dequeue(halves)) }\n"
              "program c { swallow(gate(dequeue(last), 1)) }");
    WAIT_UNTIL(rig.at_gate == 1 && rig.swallowed == 1);
    let_it_run();
    assert_int_equal(stats_of(rig.input).held, 1);
    rig.gate_is_open = true;
    WAIT_UNTIL(stats_of(rig.input).settled == 1);
}

TEST(a_failure_further_down_gives_back_the_items_on_their_way) {
    put_range(rig.input, 0, 300);
    assert_fails(rig_run("queue middle(capacity=8)\n"
                         "program a { enqueue(middle, dequeue(input)) }\n"
                         "program b { swallow(reject(dequeue(middle), 20)) }"),
                 TQ_FAILED, "cannot stand 20");
    assert_int_equal(rig.swallowed, 20);
    assert_int_equal(stats_of(rig.input).held, 0);
    for (int number = 20; number < 300; number++)
        assert_takes(rig.input, number, number == 20);
}

TEST(an_input_that_ends_in_mid_step_returns_what_the_step_took) {
    put_range(rig.input, 0, 5);
    assert_ok(tq_queue_close(rig.input));
    assert_ok(rig_run("program p {\n"
                      "    var last = zeros([], int64)\n"
                      "    last = dequeue(input)\n"
                      "    enqueue(output, last)\n"
                      "    enqueue(output, dequeue(input))\n"
                      "    swallow(last)\n"
                      "}"));
    assert_gets_range(rig.output, 0, 5);
    assert_int_equal(rig.swallowed, 2);
    assert_int_equal(stored_number("last"), 2);
    assert_takes(rig.input, 4, 0);
}

TEST(freeing_a_run_gives_back_what_it_holds) {
    rig_queue("output", (tq_queue_options){.capacity = 1});
    put_range(rig.input, 0, 100);
    rig_start("program p { x = dequeue(input); swallow(x); enqueue(output, x); swallow(x) }");
    WAIT_UNTIL(rig.swallowed == 3);
    rig_parse(NULL);
    /* The first item is on the output, and still holds the one that it came from. */
    assert_true(stats_of(rig.input).held <= 1);
    for (int number = 1; number < 100; number++)
        assert_takes(rig.input, number, 0);
}

TEST(runs_that_share_an_input_get_each_item_once) {
    enum { ITEMS = 3000 };
    tq_queue *work = rig_queue("input", (tq_queue_options){.capacity = 16});
    rig_start("program p { enqueue(output, dequeue(input)) }");
    tq_run *other;
    assert_ok(tq_run_start(rig.pipeline, &rig.options, &other));
    put_range(work, 0, ITEMS);
    assert_ok(tq_queue_close(work));
    bool seen[ITEMS] = {0};
    for (int i = 0; i < ITEMS; i++) {
        int64_t number = get_number(rig.output);
        assert_false(seen[number]);
        seen[number] = true;
    }
    assert_ok(tq_run_wait(other, PATIENCE));
    assert_ok(rig_wait());
    assert_int_equal(tq_run_steps(other, 0) + tq_run_steps(rig.run, 0), ITEMS);
    tq_run_free(other);
}

TEST(programs_that_share_an_input_end_before_anyone_reads_their_output) {
    put_range(rig.input, 0, 500);
    assert_ok(tq_queue_close(rig.input));
    assert_ok(rig_run("program a { enqueue(output, dequeue(input)) }\n"
                      "program b { enqueue(output, dequeue(input, batch=3), split=true) }"));
    assert_int_equal(stats_of(rig.output).waiting, 500);
}

TEST(an_item_that_goes_round_and_round_holds_no_more_each_time) {
    tq_queue *ring = rig_queue("ring", (tq_queue_options){.capacity = 1});
    put_range(ring, 0, 1);
    assert_ok(rig_run("program p(steps=2000) { enqueue(ring, dequeue(ring) + 1) }"));
    assert_in_range(stats_of(ring).held, 0, 1);
    assert_gets_range(ring, 2000, 2001);
    assert_int_equal(stats_of(ring).held, 0);
    assert_status(end_of(ring), TQ_TIMEOUT);
}

/* ---- One bad item stops nothing ---- */

static void fail_first_item(void) {
    tq_lease lease;
    assert_ok(tq_queue_take(rig.input, &lease, 0));
    tq_queue_give_back(rig.input, &lease, 1, true);
}

TEST(an_item_that_failed_before_runs_with_no_other_step_in_flight) {
    put_range(rig.input, 0, 50);
    fail_first_item();
    rig_start("program p { enqueue(output, gate(dequeue(input), 0)) }");
    WAIT_UNTIL(rig.at_gate == 1);
    let_it_run();
    assert_int_equal(stats_of(rig.input).held, 1);
    rig.gate_is_open = true;
    assert_gets_range(rig.output, 0, 50);
}

TEST(an_item_that_failed_before_is_a_batch_of_its_own) {
    put_range(rig.input, 0, 5);
    fail_first_item();
    rig_start("program p { enqueue(output, dequeue(input, batch=4)) }");
    assert_gets_rows(rig.output, 0, 1);
    assert_gets_rows(rig.output, 1, 5);
}

static void restart_until_the_bad_item_is_set_aside(const char *text) {
    tq_queue *work = rig_queue("input", (tq_queue_options){.max_deliveries = 3});
    put_range(work, 0, 40);
    assert_ok(tq_queue_close(work));
    rig_parse(text);
    for (int attempt = 0; attempt < 3; attempt++)
        assert_fails(rig_run(NULL), TQ_FAILED, "cannot stand 13");
    assert_fails(rig_run(NULL), TQ_FAILED, "set aside");
    assert_int_equal(rig.swallowed, 39);
    assert_int_equal(stats_of(work).failed, 1);
    assert_int_equal(stats_of(work).settled, 39);
}

TEST(restarts_set_aside_the_bad_item_and_no_other) {
    restart_until_the_bad_item_is_set_aside("program p { swallow(reject(dequeue(input), 13)) }");
}

TEST(restarts_set_aside_an_item_that_fails_in_a_later_program) {
    restart_until_the_bad_item_is_set_aside("queue middle()\n"
                                            "program a { enqueue(middle, dequeue(input)) }\n"
                                            "program b { swallow(reject(dequeue(middle), 13)) }");
}

TEST(restarts_spare_the_items_that_shared_a_batch_with_the_bad_one) {
    restart_until_the_bad_item_is_set_aside("queue middle; queue last\n"
                                            "program a { enqueue(middle, dequeue(input)) }\n"
                                            "program b {\n"
                                            "    rows = dequeue(middle, batch=4)\n"
                                            "    zero = reject(sum((rows == 13) * 13), 13)\n"
                                            "    enqueue(last, rows + zero, split=true)\n"
                                            "}\n"
                                            "program c { swallow(dequeue(last)) }");
}

/* ---- Bounded ---- */

/* How many steps a source may be ahead of a sink that has stalled: far fewer than a flood. */
#define MOST_AHEAD 5000

static void assert_source_stalls(const char *text, long most) {
    rig_start(text);
    WAIT_UNTIL(rig.next_calls > 0);
    for (long before = 0; before != rig.next_calls && before <= most; let_it_run())
        before = rig.next_calls;
    assert_in_range(rig.next_calls, 1, most);
}

TEST(an_endless_source_waits_for_a_slow_sink) {
    assert_source_stalls("queue middle()\n"
                         "program a { enqueue(middle, next()) }\n"
                         "program b { swallow(gate(dequeue(middle), 0)) }",
                         MOST_AHEAD);
}

TEST(an_endless_source_waits_for_a_silent_input_beside_it) {
    assert_source_stalls("program p { enqueue(output, next() + dequeue(input)) }", MOST_AHEAD);
}

TEST(an_endless_source_waits_for_a_stalled_case) {
    assert_source_stalls("program p {\n"
                         "    x = next()\n"
                         "    switch { case x == 0 { x = gate(x, 0) } }\n"
                         "    swallow(x)\n"
                         "}",
                         MOST_AHEAD);
}

static tq_status large_value(tq_call *call, void *context __attribute__((unused))) {
    tq_tensor *value;
    tq_status status = tq_tensor_new(TQ_UINT8, 1, (int64_t[]){4 << 20}, &value);
    if (status == TQ_OK)
        tq_call_set_output(call, 0, value);
    rig.next_calls++;
    return status;
}

TEST(few_large_values_are_in_flight) {
    rig_op((tq_user_op){"large_value", 0, 1, .run = large_value});
    rig_queue("output", (tq_queue_options){.capacity = 1});
    assert_source_stalls("program p { enqueue(output, large_value()) }", 32);
}

TEST(a_stalled_tap_holds_nothing_up) {
    tq_queue *tap = rig_queue("tap", (tq_queue_options){.capacity = 2, .drop_oldest = true});
    assert_ok(rig_run("program p(steps=1000) { x = next(); enqueue(tap, x); enqueue(output, x) }"));
    assert_gets_range(rig.output, 0, 1000);
    assert_gets_range(tap, 998, 1000);
    assert_int_equal(stats_of(tap).dropped, 998);
}

TEST(a_tap_is_never_read_ahead) {
    tq_queue *tap = rig_queue("tap", (tq_queue_options){.capacity = 1, .drop_oldest = true});
    put_range(tap, 0, 1);
    rig_start("program p { enqueue(output, gate(dequeue(tap), 0)) }");
    WAIT_UNTIL(rig.at_gate == 1);
    put_range(tap, 1, 2);
    let_it_run();
    put_range(tap, 2, 10);
    rig.gate_is_open = true;
    assert_int_equal(get_number(rig.output), 0);
    assert_int_equal(get_number(rig.output), 9);
}

TEST(prefetch_limits_the_items_held) {
    put_range(rig.input, 0, 100);
    rig_start("program p { swallow(gate(dequeue(input, prefetch=2), 0)) }");
    WAIT_UNTIL(rig.at_gate == 1);
    let_it_run();
    assert_in_range(stats_of(rig.input).held, 1, 3);
}

TEST(a_skewed_switch_with_an_unused_case_flows_at_capacity_one) {
    tq_queue *narrow = rig_queue("output", (tq_queue_options){.capacity = 1});
    rig_start("queue middle(capacity=1)\n"
              "program a(steps=2000) { enqueue(middle, next()) }\n"
              "program b {\n"
              "    x = dequeue(middle)\n"
              "    switch {\n"
              "        case x < 0 { y = reject(x, x) }\n"
              "        case x % 100 == 0 {\n"
              "            switch { case x == 0 { y = x + 1 }; default { y = bump(x) } }\n"
              "        }\n"
              "        default { y = bump(x) }\n"
              "    }\n"
              "    enqueue(output, y)\n"
              "}");
    assert_gets_range(narrow, 1, 2001);
    assert_ok(rig_wait());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_run_of_n_steps_takes_exactly_their_items),
        RIG_TEST(an_item_is_held_until_its_steps_effects_are_done),
        RIG_TEST(an_item_is_held_until_all_that_came_of_it_is_settled),
        RIG_TEST(a_failure_further_down_gives_back_the_items_on_their_way),
        RIG_TEST(an_input_that_ends_in_mid_step_returns_what_the_step_took),
        RIG_TEST(freeing_a_run_gives_back_what_it_holds),
        RIG_TEST(runs_that_share_an_input_get_each_item_once),
        RIG_TEST(programs_that_share_an_input_end_before_anyone_reads_their_output),
        RIG_TEST(an_item_that_goes_round_and_round_holds_no_more_each_time),
        RIG_TEST(an_item_that_failed_before_runs_with_no_other_step_in_flight),
        RIG_TEST(an_item_that_failed_before_is_a_batch_of_its_own),
        RIG_TEST(restarts_set_aside_the_bad_item_and_no_other),
        RIG_TEST(restarts_set_aside_an_item_that_fails_in_a_later_program),
        RIG_TEST(restarts_spare_the_items_that_shared_a_batch_with_the_bad_one),
        RIG_TEST(an_endless_source_waits_for_a_slow_sink),
        RIG_TEST(an_endless_source_waits_for_a_silent_input_beside_it),
        RIG_TEST(an_endless_source_waits_for_a_stalled_case),
        RIG_TEST(few_large_values_are_in_flight),
        RIG_TEST(a_stalled_tap_holds_nothing_up),
        RIG_TEST(a_tap_is_never_read_ahead),
        RIG_TEST(prefetch_limits_the_items_held),
        RIG_TEST(a_skewed_switch_with_an_unused_case_flows_at_capacity_one),
    };
    return rig_run_tests(tests);
}
