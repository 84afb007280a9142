/* How runs end: by themselves, by a failure, by a stop or in a deadlock (laws 7, 8 and 9). */
#include "graph/rig.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void assert_message_has(const char *part) {
    if (!strstr(tq_last_error(), part))
        fail_msg("no \"%s\" in \"%s\"", part, tq_last_error());
}

/* ---- Ends travel ---- */

TEST(a_natural_end_finishes_only_the_declared_queues) {
    tq_queue *declared = rig_queue("declared", (tq_queue_options){0});
    tq_queue *opted_out = rig_queue("opted_out", (tq_queue_options){0});
    assert_ok(
        rig_run("queue declared()\n"
                "queue opted_out(close=false)\n"
                "program p { enqueue(declared, 1); enqueue(opted_out, 1); enqueue(output, 1) }"));
    assert_gets_range(declared, 1, 2);
    assert_status(end_of(declared), TQ_END);
    assert_false(stats_of(opted_out).closed);
    assert_false(stats_of(rig.output).closed);
}

TEST(a_queue_ends_with_the_last_program_that_feeds_it) {
    rig_start("queue joined(capacity=2)\n"
              "program early(steps=3) { enqueue(joined, 1) }\n"
              "program late(steps=50) { enqueue(joined, gate(next(), 0)) }\n"
              "program reader { swallow(dequeue(joined)) }");
    WAIT_UNTIL(rig.swallowed == 3);
    let_it_run();
    rig.gate_is_open = true;
    assert_ok(rig_wait());
    assert_int_equal(rig.swallowed, 53);
}

TEST(programs_that_share_a_queue_share_its_items_and_its_end) {
    assert_ok(rig_run("queue work(capacity=4)\n"
                      "program source(steps=500) { enqueue(work, next()) }\n"
                      "program a { swallow(dequeue(work)) }\n"
                      "program b { swallow(dequeue(work, batch=1)) }"));
    assert_int_equal(rig.swallowed, 500);
}

TEST(a_program_stops_early_when_its_last_reader_has_gone) {
    assert_ok(rig_run("queue first(capacity=2)\n"
                      "queue second(capacity=2)\n"
                      "program endless { enqueue(first, next()) }\n"
                      "program relay { enqueue(second, dequeue(first)) }\n"
                      "program brief(steps=3) { enqueue(output, dequeue(second)) }"));
    assert_gets_range(rig.output, 0, 3);
    assert_status(end_of(rig.output), TQ_TIMEOUT);
}

TEST(a_queue_with_no_reader_left_drops_while_another_output_is_read) {
    assert_ok(
        rig_run("queue sample(capacity=2)\n"
                "program p(steps=1000) { x = next(); enqueue(sample, x); enqueue(output, x) }\n"
                "program brief(steps=3) { swallow(dequeue(sample)) }"));
    assert_gets_range(rig.output, 0, 1000);
    assert_int_equal(rig.swallowed, 3);
}

TEST(a_queue_that_nobody_reads_holds_nothing_up) {
    assert_ok(rig_run("queue unread(capacity=1)\n"
                      "program counted(steps=100) { enqueue(unread, 1) }\n"
                      "program endless { enqueue(unread, next()) }"));
    assert_int_equal(tq_run_steps(rig.run, 0), 100);
}

TEST(items_that_a_brief_reader_never_reached_stay_on_the_input) {
    put_range(rig.input, 0, 500);
    assert_ok(rig_run("queue middle()\n"
                      "program relay { enqueue(middle, dequeue(input)) }\n"
                      "program brief(steps=3) { swallow(dequeue(middle)) }"));
    for (int number = 3; number < 500; number++)
        assert_takes(rig.input, number, 0);
}

TEST(the_fetch_queue_closes_when_the_feed_ends) {
    rig.options.ports = (tq_ports){TQ_NAMES("x"), TQ_NAMES("y")};
    rig.options.feed = rig.input;
    rig.options.fetch = rig.output;
    rig_start("program p { data x; y = x + 1 }");
    put_range(rig.input, 0, 10);
    assert_ok(tq_queue_close(rig.input));
    assert_gets_range(rig.output, 1, 11);
    assert_ok(rig_wait());
    assert_status(end_of(rig.output), TQ_END);
}

/* ---- Failures ---- */

TEST(a_reader_drains_and_then_gets_the_producers_cause) {
    put_range(rig.input, 0, 10);
    assert_fails(rig_run("queue middle()\n"
                         "program a {\n"
                         "    x = dequeue(input)\n"
                         "    enqueue(middle, reject(x, 2))\n"
                         "}\n"
                         "program b { enqueue(output, dequeue(middle)) }"),
                 TQ_FAILED, "cannot stand 2");
    assert_message_has("reject");
    assert_message_has("4:");
    assert_gets_range(rig.output, 0, 2);
    assert_fails(end_of(rig.output), TQ_FAILED, "cannot stand 2");
    assert_false(stats_of(rig.input).closed);
    assert_takes(rig.input, 2, 1);
}

TEST(a_failure_leaves_a_shared_output_open_for_the_restart) {
    tq_queue *shared;
    assert_ok(tq_queue_open(NULL, NULL, &shared));
    assert_ok(tq_scope_set_queue(rig.options.scope, "shared", shared));
    rig_parse("queue shared\nprogram p(steps=5) { enqueue(shared, reject(next(), 2)) }");
    assert_status(rig_run(NULL), TQ_FAILED);
    assert_gets_range(shared, 0, 2);
    assert_status(end_of(shared), TQ_TIMEOUT);
    rig.next_calls = 10;
    assert_ok(rig_run(NULL));
    assert_gets_range(shared, 10, 15);
    assert_status(end_of(shared), TQ_END);
    tq_queue_release(shared);
}

TEST(a_failure_stops_a_program_that_has_nothing_to_do_with_it) {
    assert_fails(rig_run("program idle { swallow(dequeue(input)) }\n"
                         "program busy(steps=inf) { swallow(1) }\n"
                         "program bad { swallow(reject(next(), 5)) }"),
                 TQ_FAILED, "cannot stand 5");
}

TEST(the_earliest_step_gives_the_cause) {
    rig_start("program p { x = next(); y = reject(x, 9); swallow(reject(gate(y, 4), 4)) }");
    WAIT_UNTIL(rig.at_gate > 0);
    let_it_run();
    rig.gate_is_open = true;
    assert_fails(rig_wait(), TQ_FAILED, "cannot stand 4");
}

TEST(a_failure_in_a_step_that_is_never_reached_is_no_failure) {
    put_range(rig.input, 0, 3);
    assert_ok(tq_queue_close(rig.input));
    assert_ok(rig_run("program p { x = dequeue(input); swallow(reject(next(), 3)) }"));
    assert_int_equal(rig.swallowed, 3);
}

TEST(a_failed_input_fails_the_run_after_its_items) {
    put_range(rig.input, 0, 3);
    assert_ok(tq_queue_fail(rig.input, "the camera fell off"));
    assert_fails(rig_run("program p { swallow(dequeue(input)) }"), TQ_FAILED,
                 "the camera fell off");
    assert_int_equal(rig.swallowed, 3);
}

TEST(an_enqueue_on_a_closed_queue_names_it_and_loses_nothing) {
    put_range(rig.input, 0, 3);
    assert_ok(tq_queue_close(rig.output));
    assert_fails(rig_run("program p { swallow(0); enqueue(output, dequeue(input)) }"), TQ_CLOSED,
                 "output");
    assert_gets_range(rig.input, 0, 3);
}

TEST(a_missing_queue_is_refused_before_anything_runs) {
    tq_program *program;
    rig_parse("program first { swallow(1) }");
    assert_ok(tq_pipeline_program(rig.pipeline, "second", &program));
    assert_ok(tq_program_op(program, NULL, 0, "enqueue", TQ_ARGS(TQ_NAME("outptu"), TQ_INT(1))));
    assert_fails(rig_run(NULL), TQ_NOT_FOUND, "outptu");
    assert_int_equal(rig.swallowed, 0);
}

TEST(an_item_of_the_wrong_form_fails_its_step) {
    put_range(rig.input, 0, 2);
    assert_int_not_equal(rig_run("program p {\n a, b = dequeue(input)\n swallow(a + b)\n}"), TQ_OK);
    assert_message_has("dequeue");
    assert_message_has("2:");
    assert_takes(rig.input, 0, 1);
    assert_takes(rig.input, 1, 0);
}

/* ---- Waits and stops ---- */

static bool always(void *context __attribute__((unused))) {
    return true;
}

TEST(a_wait_can_time_out_or_be_interrupted_and_the_run_goes_on) {
    rig_start("program p { enqueue(output, dequeue(input)) }");
    assert_status(tq_run_wait(rig.run, 0), TQ_TIMEOUT);
    assert_status(tq_run_wait(rig.run, 0.005), TQ_TIMEOUT);
    tq_on_wait(always, NULL);
    tq_status waited = tq_run_wait(rig.run, TQ_FOREVER);
    tq_status stepped = tq_pipeline_step(rig.pipeline, &rig.options, NULL, NULL, TQ_FOREVER);
    tq_on_wait(NULL, NULL);
    assert_status(waited, TQ_INTERRUPTED);
    assert_status(stepped, TQ_INTERRUPTED);
    assert_false(tq_run_is_over(rig.run));
    put_range(rig.input, 0, 3);
    assert_gets_range(rig.output, 0, 3);
}

TEST(waiting_programs_hold_no_worker) {
    rig_queue("full", (tq_queue_options){.capacity = 1});
    rig.options.threads = 1;
    rig_start("program starved { swallow(dequeue(input)) }\n"
              "program stuffed(steps=inf) { enqueue(full, 1) }\n"
              "program asleep { swallow(gate(0, 0)) }\n"
              "program spinning(steps=inf) { var n = zeros([], int64); n = n + 1 }\n"
              "program working(steps=1000) { enqueue(output, next()) }");
    assert_gets_range(rig.output, 0, 1000);
}

TEST(a_stop_halts_the_inputs_and_drains_every_program) {
    tq_queue *declared = rig_queue("declared", (tq_queue_options){.capacity = 4096});
    put_range(rig.input, 0, 20);
    rig_start(
        "queue middle(capacity=2)\n"
        "queue declared()\n"
        "program a { enqueue(middle, dequeue(input)) }\n"
        "program b { x = gate(dequeue(middle), 5); enqueue(output, x); enqueue(declared, x) }");
    WAIT_UNTIL(rig.at_gate > 0);
    tq_run_stop(rig.run);
    rig.gate_is_open = true;
    assert_ok(rig_wait());
    int64_t done = (int64_t)tq_run_steps(rig.run, 0);
    assert_in_range(done, 6, 20);
    assert_int_equal(tq_run_steps(rig.run, 1), done);
    assert_gets_range(rig.output, 0, done);
    assert_status(end_of(rig.output), TQ_TIMEOUT);
    assert_gets_range(declared, 0, done);
    assert_status(end_of(declared), TQ_END);
    assert_gets_range(rig.input, done, 20);
    assert_status(end_of(rig.input), TQ_TIMEOUT);
}

TEST(a_stop_drops_nothing_that_a_source_has_made) {
    for (int round = 0; round < 20; round++) {
        rig.next_calls = rig.swallowed = 0;
        rig_start("queue middle()\n"
                  "program a { enqueue(middle, bump(next())) }\n"
                  "program b { swallow(dequeue(middle)) }");
        WAIT_UNTIL(rig.swallowed >= round);
        tq_run_stop(rig.run);
        assert_ok(rig_wait());
        assert_int_equal(rig.swallowed, rig.next_calls);
    }
}

TEST(a_stop_loses_nothing_of_a_batch_that_is_filling) {
    put_range(rig.input, 0, 3);
    rig_start("program p { enqueue(output, dequeue(input, batch=10), split=true) }");
    WAIT_UNTIL(stats_of(rig.input).waiting == 0);
    tq_run_stop(rig.run);
    assert_ok(rig_wait());
    assert_gets_range(tq_run_steps(rig.run, 0) ? rig.output : rig.input, 0, 3);
    assert_status(end_of(rig.input), TQ_TIMEOUT);
}

TEST(a_second_stop_abandons_a_step_that_waits_for_room) {
    tq_queue *narrow = rig_queue("output", (tq_queue_options){.capacity = 2});
    put_range(rig.input, 0, 100);
    rig_start("program p { var x = full([], -1, int64); x = dequeue(input); swallow(x); "
              "enqueue(output, x) }");
    assert_int_equal(get_number(narrow), 0);
    WAIT_UNTIL(rig.swallowed == 4);
    tq_run_stop(rig.run);
    assert_status(tq_run_wait(rig.run, 0.02), TQ_TIMEOUT);
    tq_run_stop(rig.run);
    assert_status(rig_wait(), TQ_INTERRUPTED);
    assert_int_equal(stored_number("x"), 2);
    assert_gets_range(narrow, 1, 3);
    for (int number = 3; number < 100; number++)
        assert_takes(rig.input, number, 0);
}

#define ENDLESS_LOOP "program p { i = next(); swallow(i); while i >= 0 { i = i + 1 } }"

TEST(a_second_stop_abandons_an_endless_loop) {
    rig_start(ENDLESS_LOOP);
    WAIT_UNTIL(rig.swallowed > 0);
    tq_run_stop(rig.run);
    tq_run_stop(rig.run);
    assert_status(rig_wait(), TQ_INTERRUPTED);
}

TEST(a_steps_timeout_ends_an_endless_loop) {
    rig_parse(ENDLESS_LOOP);
    assert_status(tq_pipeline_step(rig.pipeline, &rig.options, NULL, NULL, 0.01), TQ_TIMEOUT);
}

TEST(an_endless_loop_in_a_step_that_is_never_reached_holds_nothing_up) {
    assert_fails(rig_run("program p {\n"
                         "    x = next()\n"
                         "    i = x\n"
                         "    while i >= 3 { i = i + 1 }\n"
                         "    swallow(reject(x, 2))\n"
                         "}"),
                 TQ_FAILED, "cannot stand 2");
}

TEST(a_fork_in_mid_run_leaves_the_run_alone) {
    rig_start("program p { enqueue(output, bump(dequeue(input))) }");
    put_range(rig.input, 0, 1000);
    pid_t child = fork();
    if (child == 0) {
        execlp("true", "true", NULL);
        _Exit(1);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    put_range(rig.input, 1000, 2000);
    assert_gets_range(rig.output, 1, 2001);
}

/* ---- Deadlocks ---- */

TEST(programs_that_wait_for_each_other_say_so) {
    assert_status(rig_run("queue asks()\n"
                          "queue answers()\n"
                          "program bystander { swallow(1) }\n"
                          "program client { enqueue(asks, dequeue(answers)) }\n"
                          "program server { enqueue(answers, dequeue(asks)) }"),
                  TQ_DEADLOCK);
    const char *parts[] = {"client", "server", "asks", "answers"};
    for (int i = 0; i < 4; i++)
        assert_message_has(parts[i]);
}

TEST(a_join_with_a_starved_side_names_it_and_loses_nothing) {
    put_range(rig.input, 0, 100);
    assert_fails(rig_run("queue plenty(capacity=2)\n"
                         "queue scarce()\n"
                         "program fork {\n"
                         "    x = dequeue(input)\n"
                         "    enqueue(plenty, x)\n"
                         "    switch { case x < 0 { enqueue(scarce, x) } }\n"
                         "}\n"
                         "program join { swallow(dequeue(scarce) + dequeue(plenty)) }"),
                 TQ_DEADLOCK, "scarce");
    assert_gets_range(rig.input, 0, 100);
}

TEST(a_cycle_that_flows_is_no_deadlock) {
    assert_ok(rig_run("queue asks(capacity=1)\n"
                      "queue answers(capacity=1)\n"
                      "program client(steps=300) {\n"
                      "    enqueue(asks, next())\n"
                      "    enqueue(output, dequeue(answers))\n"
                      "}\n"
                      "program server { enqueue(answers, dequeue(asks) + 1) }"));
    assert_gets_range(rig.output, 1, 301);
}

TEST(waiting_for_a_user_op_a_linger_or_the_scopes_queue_is_no_deadlock) {
    rig_start(
        "queue first()\n"
        "queue second()\n"
        "program a(steps=1) { enqueue(first, gate(dequeue(input), 0)); swallow(dequeue(second)) }\n"
        "program b { enqueue(second, dequeue(first, batch=2, linger=0.03)) }");
    let_it_run();
    put_range(rig.input, 0, 1);
    let_it_run();
    rig.gate_is_open = true;
    assert_ok(rig_wait());
    assert_int_equal(rig.swallowed, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_natural_end_finishes_only_the_declared_queues),
        RIG_TEST(a_queue_ends_with_the_last_program_that_feeds_it),
        RIG_TEST(programs_that_share_a_queue_share_its_items_and_its_end),
        RIG_TEST(a_program_stops_early_when_its_last_reader_has_gone),
        RIG_TEST(a_queue_with_no_reader_left_drops_while_another_output_is_read),
        RIG_TEST(a_queue_that_nobody_reads_holds_nothing_up),
        RIG_TEST(items_that_a_brief_reader_never_reached_stay_on_the_input),
        RIG_TEST(the_fetch_queue_closes_when_the_feed_ends),
        RIG_TEST(a_reader_drains_and_then_gets_the_producers_cause),
        RIG_TEST(a_failure_leaves_a_shared_output_open_for_the_restart),
        RIG_TEST(a_failure_stops_a_program_that_has_nothing_to_do_with_it),
        RIG_TEST(the_earliest_step_gives_the_cause),
        RIG_TEST(a_failure_in_a_step_that_is_never_reached_is_no_failure),
        RIG_TEST(a_failed_input_fails_the_run_after_its_items),
        RIG_TEST(an_enqueue_on_a_closed_queue_names_it_and_loses_nothing),
        RIG_TEST(a_missing_queue_is_refused_before_anything_runs),
        RIG_TEST(an_item_of_the_wrong_form_fails_its_step),
        RIG_TEST(a_wait_can_time_out_or_be_interrupted_and_the_run_goes_on),
        RIG_TEST(waiting_programs_hold_no_worker),
        RIG_TEST(a_stop_halts_the_inputs_and_drains_every_program),
        RIG_TEST(a_stop_drops_nothing_that_a_source_has_made),
        RIG_TEST(a_stop_loses_nothing_of_a_batch_that_is_filling),
        RIG_TEST(a_second_stop_abandons_a_step_that_waits_for_room),
        RIG_TEST(a_second_stop_abandons_an_endless_loop),
        RIG_TEST(a_steps_timeout_ends_an_endless_loop),
        RIG_TEST(an_endless_loop_in_a_step_that_is_never_reached_holds_nothing_up),
        RIG_TEST(a_fork_in_mid_run_leaves_the_run_alone),
        RIG_TEST(programs_that_wait_for_each_other_say_so),
        RIG_TEST(a_join_with_a_starved_side_names_it_and_loses_nothing),
        RIG_TEST(a_cycle_that_flows_is_no_deadlock),
        RIG_TEST(waiting_for_a_user_op_a_linger_or_the_scopes_queue_is_no_deadlock),
        RIG_TEST(items_that_a_brief_reader_never_reached_stay_on_the_input),
        RIG_TEST(a_failure_stops_a_program_that_has_nothing_to_do_with_it),
    };
    return rig_run_tests(tests);
}
