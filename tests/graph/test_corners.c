/* Where running ahead, stops and ends meet. */
#include "graph/rig.h"

#include <unistd.h>

enum { ITEMS = 1000 };

TEST(reading_ahead_to_the_end_does_not_send_other_readers_away) {
    put_range(rig.input, 0, 2);
    assert_ok(tq_queue_close(rig.input));
    rig_start("program p { swallow(reject(gate(dequeue(input), 0), 0)) }");
    WAIT_UNTIL(rig.at_gate > 0 && stats_of(rig.input).held == 2);
    let_it_run();
    assert_status(end_of(rig.input), TQ_TIMEOUT);
    rig.gate_is_open = true;
    assert_status(rig_wait(), TQ_FAILED);
    assert_takes(rig.input, 0, 1);
    assert_takes(rig.input, 1, 0);
}

TEST(what_one_reader_took_in_vain_goes_to_the_other) {
    rig_start("queue work()\n"
              "queue nothing()\n"
              "program source(steps=2) { enqueue(work, next()) }\n"
              "program closer { switch { case gate(0, 0) == 1 { enqueue(nothing, 1) } } }\n"
              "program quitter { x = dequeue(work); swallow(x + dequeue(nothing)) }\n"
              "program stayer { turn = dequeue(input); swallow(dequeue(work)) }");
    let_it_run();
    put_range(rig.input, 0, 3);
    let_it_run();
    rig.gate_is_open = true;
    assert_ok(rig_wait());
    assert_int_equal(rig.swallowed, 2);
}

static tq_status tick(tq_call *call, void *ticked) {
    ((bool *)ticked)[number_in(tq_call_input(call, 0))] = true;
    return TQ_OK;
}

TEST(runs_that_are_freed_at_any_moment_lose_nothing) {
    enum { RUNS = 100 };
    static bool ticked[ITEMS];
    memset(ticked, 0, sizeof ticked);
    rig_op((tq_user_op){"tick", 1, 0, .run = tick, .context = ticked});
    put_range(rig.input, 0, ITEMS);
    assert_ok(tq_queue_close(rig.input));
    rig.gate_is_open = true;
    rig_parse("queue request(capacity=1)\n"
              "queue reply(capacity=1)\n"
              "program client { enqueue(request, dequeue(input)); tick(dequeue(reply)) }\n"
              "program server { enqueue(reply, gate(dequeue(request), 0, workers=3)) }");
    uint64_t seed = 2;
    for (int run = 0; run < RUNS; run++) {
        rig_start(NULL);
        usleep(next_random(&seed) % 500);
    }
    assert_ok(rig_run(NULL));
    for (int number = 0; number < ITEMS; number++)
        assert_true(ticked[number]);
    assert_int_equal(stats_of(rig.input).settled, ITEMS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(reading_ahead_to_the_end_does_not_send_other_readers_away),
        RIG_TEST(what_one_reader_took_in_vain_goes_to_the_other),
        RIG_TEST(runs_that_are_freed_at_any_moment_lose_nothing),
    };
    return rig_run_tests(tests);
}
