#include "graph/rig.h"

#include <stdio.h>
#include <unistd.h>

TEST(a_stop_halts_a_program_that_seldom_reads_what_feeds_it) {
    rig_start("queue settings()\n"
              "program setup { enqueue(settings, 7) }\n"
              "program work { x = next(); switch { case x == 0 { swallow(dequeue(settings)) } } }");
    WAIT_UNTIL(rig.next_calls > 100);
    tq_run_stop(rig.run);
    assert_ok(tq_run_wait(rig.run, 1));
}

TEST(a_failure_ends_a_run_whose_programs_meet_at_a_queue_of_the_scope) {
    rig_queue("middle", (tq_queue_options){.capacity = 2});
    rig_start("program feeder { enqueue(middle, next()) }\n"
              "program reader { swallow(reject(gate(dequeue(middle), 5), 5)) }");
    WAIT_UNTIL(rig.at_gate > 0);
    let_it_run();
    rig.gate_is_open = true;
    assert_fails(tq_run_wait(rig.run, 1), TQ_FAILED, "cannot stand 5");
}

TEST(a_stop_ends_a_run_whose_programs_meet_at_a_queue_of_the_scope) {
    rig_queue("middle", (tq_queue_options){.capacity = 2});
    rig_start("program feeder { enqueue(middle, next()) }\n"
              "program reader { swallow(gate(dequeue(middle), 5)) }");
    WAIT_UNTIL(rig.at_gate > 0);
    let_it_run();
    tq_run_stop(rig.run);
    rig.gate_is_open = true;
    assert_ok(tq_run_wait(rig.run, 1));
}

TEST(a_brief_reader_of_two_queues_leaves_the_rest_of_both_on_the_input) {
    put_range(rig.input, 0, 40);
    rig_start("queue low()\nqueue high()\n"
              "program router { x = dequeue(input)\n"
              "  switch { case x < 20 { enqueue(low, x) } default { enqueue(high, x) } } }\n"
              "program brief(steps=3) { swallow(dequeue(low)); swallow(dequeue(high)) }");
    assert_ok(rig_wait());
    assert_int_equal(stats_of(rig.input).waiting, 34);
}

TEST(state_kept_on_a_queue_does_not_bring_the_input_back) {
    put_range(rig.input, 0, 100);
    assert_ok(tq_queue_close(rig.input));
    assert_ok(rig_run("queue state()\n"
                      "program seed { enqueue(state, 0) }\n"
                      "program sum { total = dequeue(input) + dequeue(state)\n"
                      "  enqueue(state, total); swallow(total) }"));
    assert_int_equal(rig.swallowed, 100);
    assert_int_equal(stats_of(rig.input).waiting, 0);
}

TEST(state_kept_on_a_queue_does_not_hold_all_the_input) {
    put_range(rig.input, 0, 4000);
    rig_start("queue state()\n"
              "program seed { enqueue(state, 0) }\n"
              "program sum { total = dequeue(input) + dequeue(state)\n"
              "  enqueue(state, total); swallow(total) }");
    WAIT_UNTIL(rig.swallowed == 4000);
    let_it_run();
    assert_in_range(stats_of(rig.input).held, 0, 100);
}

TEST(a_stream_cut_short_by_another_programs_failure_does_not_end_cleanly) {
    tq_queue *results = rig_queue("results", (tq_queue_options){0});
    put_range(rig.input, 0, 3);
    rig_start("queue results()\n"
              "program good { enqueue(results, dequeue(input)) }\n"
              "program bad { swallow(reject(gate(1, 0), 1)) }");
    assert_gets_range(results, 0, 3);
    rig.gate_is_open = true;
    assert_status(rig_wait(), TQ_FAILED);
    assert_int_not_equal(end_of(results), TQ_END);
}

TEST(a_queue_made_in_the_runs_own_scope_can_deadlock) {
    tq_pipeline *pipeline;
    tq_run *run;
    assert_ok(tq_pipeline_parse("program p { queue_generator([\"q\"]); swallow(dequeue(q)) }", NULL,
                                &pipeline));
    assert_ok(tq_run_start(pipeline, NULL, &run));
    tq_status status = tq_run_wait(run, 1);
    tq_run_free(run);
    tq_pipeline_free(pipeline);
    assert_status(status, TQ_DEADLOCK);
}

TEST(a_self_fed_batch_is_as_large_as_in_a_serial_run) {
    rig.gate_is_open = true;
    assert_ok(rig_run("queue work()\n"
                      "program p(steps=200) { var started = 0\n"
                      "  switch { case started == 0 { enqueue(work, 1); enqueue(work, 1); "
                      "enqueue(work, 1); started = 1 } }\n"
                      "  n = sum(dequeue(work, batch=2, linger=0)); enqueue(output, gate(n, 0))\n"
                      "  enqueue(work, 1); enqueue(work, 1) }"));
    for (int i = 0; i < 200; i++)
        assert_int_equal(get_number(rig.output), 2);
}

TEST(lingering_batches_keep_every_item_in_order) {
    enum { ITEMS = 1000 };
    rig_start("program p { enqueue(output, dequeue(input, batch=4, linger=0.0001), split=true) }");
    uint64_t seed = 1;
    for (int number = 0; number < ITEMS; number++) {
        put_range(rig.input, number, number + 1);
        if (next_random(&seed) % 2)
            usleep(next_random(&seed) % 100);
    }
    assert_gets_range(rig.output, 0, ITEMS);
}

static void fail_at_the_gate(void) {
    WAIT_UNTIL(rig.at_gate > 0);
    let_it_run();
    rig.gate_is_open = true;
    assert_fails(rig_wait(), TQ_FAILED, "cannot stand 5");
    assert_int_equal(rig.swallowed, 5);
    assert_int_equal(stats_of(rig.input).waiting, 15);
}

TEST(items_sent_against_credits_come_back_from_a_failure) {
    put_range(rig.input, 0, 20);
    rig_start("queue work()\nqueue credits()\n"
              "program grant(steps=8) { enqueue(credits, 1) }\n"
              "program sender { credit = dequeue(credits); enqueue(work, dequeue(input)) }\n"
              "program worker { swallow(reject(gate(dequeue(work), 5), 5)); enqueue(credits, 1) }");
    fail_at_the_gate();
}

TEST(items_between_two_programs_with_state_come_back_from_a_failure) {
    put_range(rig.input, 0, 20);
    rig_start("queue a()\nqueue b()\nqueue link()\n"
              "program seed { enqueue(a, 0); enqueue(b, 0) }\n"
              "program first { enqueue(a, dequeue(a) + 1); enqueue(link, dequeue(input)) }\n"
              "program second { enqueue(b, dequeue(b) + 1)\n"
              "  swallow(reject(gate(dequeue(link), 5), 5)) }");
    fail_at_the_gate();
}

TEST(a_reader_with_its_dequeue_in_a_loop_drains_what_came_before_a_failure) {
    rig_start(
        "queue rows()\n"
        "program load { enqueue(rows, reject(next(), 40)) }\n"
        "program pairs { i = 0; while i < 2 { swallow(gate(dequeue(rows), 0)); i = i + 1 } }");
    WAIT_UNTIL(tq_run_steps(rig.run, 0) == 40);
    let_it_run();
    rig.gate_is_open = true;
    assert_status(rig_wait(), TQ_FAILED);
    assert_int_equal(rig.swallowed, 40);
}

TEST(a_freed_run_gives_its_readers_a_true_cause) {
    tq_queue *results = rig_queue("results", (tq_queue_options){0});
    rig_start("queue results()\nprogram p { enqueue(results, dequeue(input)) }");
    tq_fail(TQ_IO, "something unrelated");
    rig_parse(NULL);
    assert_fails(end_of(results), TQ_FAILED, "abandoned");
}

static void note_release(void *released) {
    *(bool *)released = true;
}

TEST(a_run_of_no_programs_lets_go_of_its_scope) {
    tq_pipeline *pipeline;
    tq_scope *scope;
    tq_tensor *value;
    bool released = false;
    assert_ok(tq_pipeline_new(&pipeline));
    assert_ok(tq_scope_new(&scope));
    assert_ok(tq_tensor_wrap(TQ_UINT8, 0, NULL, "x", note_release, &released, &value));
    assert_ok(tq_scope_set(scope, "v", value));
    assert_ok(tq_pipeline_run(pipeline, &(tq_run_options){.scope = scope}));
    tq_tensor_release(value);
    tq_scope_release(scope);
    tq_pipeline_free(pipeline);
    assert_true(released);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_stop_halts_a_program_that_seldom_reads_what_feeds_it),
        RIG_TEST(a_failure_ends_a_run_whose_programs_meet_at_a_queue_of_the_scope),
        RIG_TEST(a_stop_ends_a_run_whose_programs_meet_at_a_queue_of_the_scope),
        RIG_TEST(a_brief_reader_of_two_queues_leaves_the_rest_of_both_on_the_input),
        RIG_TEST(state_kept_on_a_queue_does_not_bring_the_input_back),
        RIG_TEST(state_kept_on_a_queue_does_not_hold_all_the_input),
        RIG_TEST(lingering_batches_keep_every_item_in_order),
        RIG_TEST(a_stream_cut_short_by_another_programs_failure_does_not_end_cleanly),
        RIG_TEST(a_queue_made_in_the_runs_own_scope_can_deadlock),
        RIG_TEST(a_self_fed_batch_is_as_large_as_in_a_serial_run),
        RIG_TEST(items_sent_against_credits_come_back_from_a_failure),
        RIG_TEST(items_between_two_programs_with_state_come_back_from_a_failure),
        RIG_TEST(a_reader_with_its_dequeue_in_a_loop_drains_what_came_before_a_failure),
        RIG_TEST(a_freed_run_gives_its_readers_a_true_cause),
        RIG_TEST(a_run_of_no_programs_lets_go_of_its_scope),
    };
    return rig_run_tests(tests);
}
