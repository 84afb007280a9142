/* Any allocation may fail, and a steady stream needs none. */
#include "graph/rig.h"

#include "support/allocations.h"

#include <stdlib.h>

enum { ITEMS = 6 };

/* Each item that it completes is swallowed once and counted in `done`. */
#define WORK(source)                                     \
    "    var done = zeros([], int64)\n"                  \
    "    x, y = dequeue(" source ")\n"                   \
    "    i = zeros([], int64)\n"                         \
    "    while i < 2 { x = bump(x); i = i + 1 }\n"       \
    "    switch {\n"                                     \
    "        case x < 4 { z = gate(x, 100) }\n"          \
    "        default { z = reject(y, -1, workers=2) }\n" \
    "    }\n"                                            \
    "    done = done + 1\n"                              \
    "    swallow(z)\n"

static const char two_programs[] = "queue input\n"
                                   "queue pairs(capacity=2)\n"
                                   "program a {\n"
                                   "    rows = dequeue(input, batch=2)\n"
                                   "    enqueue(pairs, rows, rows * 2, split=true)\n"
                                   "}\n"
                                   "program b {\n" WORK("pairs") "}";

static const char one_program[] = "queue input\n"
                                  "queue pairs()\n"
                                  "program p {\n"
                                  "    enqueue(pairs, dequeue(input), 1)\n" WORK("pairs") "}";

static tq_status parse_and_print(void *context __attribute__((unused))) {
    tq_pipeline *pipeline = NULL;
    char *text = NULL;
    tq_status status = tq_pipeline_parse(two_programs, NULL, &pipeline);
    if (status == TQ_OK)
        status = tq_pipeline_print(pipeline, &text);
    free(text);
    tq_pipeline_free(pipeline);
    return status;
}

TEST(building_survives_each_allocation_failing) {
    fail_each_allocation(parse_and_print, NULL);
}

typedef struct attempt {
    const char *text;
    tq_status (*drive)(tq_pipeline *pipeline, const tq_run_options *options);
} attempt;

static tq_status fill_and_close(tq_queue *queue) {
    for (int64_t number = 0; number < ITEMS; number++) {
        tq_tensor *tensor = NULL;
        tq_status status = tq_tensor_from(TQ_INT64, 0, NULL, &number, &tensor);
        if (status != TQ_OK || (status = tq_queue_put(queue, tq_item_of(tensor), 0)) != TQ_OK) {
            tq_tensor_release(tensor);
            return status;
        }
    }
    return tq_queue_close(queue);
}

static void check_nothing_is_lost(tq_queue *input, tq_scope *scope, tq_status status) {
    tq_queue_stats stats = stats_of(input);
    assert_int_equal(stats.held, 0);
    assert_int_equal(stats.waiting + stats.settled, ITEMS);
    assert_in_range(rig.swallowed, stats.settled, ITEMS);
    if (status != TQ_OK)
        return;
    tq_tensor *done;
    assert_int_equal(stats.settled, ITEMS);
    assert_ok(tq_scope_get(scope, "done", &done));
    assert_int_equal(number_in(done), ITEMS);
    tq_tensor_release(done);
}

static tq_status try_attempt(void *context) {
    const attempt *chosen = context;
    tq_run_options options = {.threads = rig.options.threads};
    tq_queue *input = NULL;
    tq_pipeline *pipeline = NULL;
    rig.swallowed = 0;
    tq_status status;
    if ((status = tq_scope_new(&options.scope)) == TQ_OK &&
        (status = tq_queue_new(NULL, &input)) == TQ_OK &&
        (status = tq_scope_set_queue(options.scope, "input", input)) == TQ_OK &&
        (status = fill_and_close(input)) == TQ_OK &&
        (status = tq_pipeline_parse(chosen->text, NULL, &pipeline)) == TQ_OK) {
        status = chosen->drive(pipeline, &options);
        check_nothing_is_lost(input, options.scope, status);
    }
    tq_pipeline_free(pipeline);
    tq_queue_release(input);
    tq_scope_release(options.scope);
    return status;
}

static tq_status step_to_the_end(tq_pipeline *pipeline, const tq_run_options *options) {
    tq_status status;
    do
        status = tq_pipeline_step(pipeline, options, NULL, NULL, PATIENCE);
    while (status == TQ_OK);
    return status == TQ_END ? TQ_OK : status;
}

TEST(a_run_loses_nothing_when_an_allocation_fails) {
    fail_each_allocation(try_attempt, &(attempt){two_programs, tq_pipeline_run});
}

TEST(a_step_loses_nothing_when_an_allocation_fails) {
    fail_each_allocation(try_attempt, &(attempt){one_program, step_to_the_end});
}

/* Pools grow until they cover the most that is ever in flight, so it waits for a quiet spell. */
static void assert_steady(const char *text) {
    enum { SPELL = 1000, MOST_SPELLS = 1000 };
    rig_start(text);
    for (int spell = 0; spell < MOST_SPELLS; spell++) {
        size_t before = allocation_count();
        long start = rig.swallowed;
        WAIT_UNTIL(rig.swallowed >= start + SPELL);
        if (allocation_count() == before)
            return;
    }
    fail_msg("it kept allocating");
}

TEST(a_steady_stream_allocates_nothing_per_item) {
    assert_steady("queue rows()\n"
                  "queue pairs()\n"
                  "program a { enqueue(rows, next() + 200) }\n"
                  "program b { v = dequeue(rows, batch=4); enqueue(pairs, v, v, split=true) }\n"
                  "program c {\n" WORK("pairs") "}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(building_survives_each_allocation_failing),
        RIG_TEST(a_run_loses_nothing_when_an_allocation_fails),
        RIG_TEST(a_step_loses_nothing_when_an_allocation_fails),
        RIG_TEST(a_steady_stream_allocates_nothing_per_item),
    };
    return rig_run_tests(tests);
}
