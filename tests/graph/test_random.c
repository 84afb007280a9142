/*
 * Random pipelines give what the serial evaluator gives. SEED=N tries that seed alone, and SEEDS=N
 * tries N of them.
 */
#include "graph/trial.h"

#include "support/test.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __SANITIZE_THREAD__
#define DEFAULT_SEEDS 8
#else
#define DEFAULT_SEEDS 32
#endif
#define STEP_BY_STEP 0 /* in place of a thread count */

static char difference[1024];

/* Says what differs, and gives true. */
__attribute__((format(printf, 1, 2))) static bool differs(const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(difference, sizeof difference, format, args);
    va_end(args);
    return true;
}

static bool same_item(const model_entry *left, const model_entry *right) {
    return memcmp(&left->item, &right->item, sizeof left->item) == 0;
}

static bool result_differs(const model_outcome *serial, const trial *real) {
    const model_node *op = serial->failed;
    if (!op)
        return real->status != TQ_OK && differs("status %d: %s", real->status, real->message);
    bool built_in = op->kind == NODE_THREES;
    const char *name = built_in ? "full" : model_user_op_names[op->which];
    if (real->status != (built_in ? TQ_INVALID : TQ_FAILED) || !strstr(real->message, name) ||
        !strstr(real->message, built_in ? "no less than 0" : "an unlucky number"))
        return differs("%s should fail, but status %d: %s", name, real->status, real->message);
    return false;
}

static bool line_differs(const model_outcome *serial, const trial *real) {
    if (!serial->failed)
        return false;
    char line[16];
    snprintf(line, sizeof line, "%d:", serial->failed->line);
    return !strstr(real->message, line) && differs("no line %s in: %s", line, real->message);
}

/* `seen` has at least `least` of `all`'s items, from its start, and nothing else. */
static bool output_differs(int which, const model_queue *seen, const model_queue *all,
                           size_t least) {
    model_name name = which >= FIRST_NOTES ? (model_name){"notes"} : model_queue_name(which);
    for (size_t i = 0; i < seen->count && i < all->count; i++)
        if (!same_item(&seen->entries[i], &all->entries[i]))
            return differs("item %zu of %s, from step %" PRId64 ", starts %" PRId64
                           " and should start %" PRId64,
                           i, name.text, all->entries[i].put_in,
                           seen->entries[i].item.leaves[0].at[0],
                           all->entries[i].item.leaves[0].at[0]);
    return (seen->count < least || seen->count > all->count) &&
           differs("%s got %zu items, not %zu to %zu", name.text, seen->count, least, all->count);
}

/* A program has done what `least` has, and may have gone on part of the way to `most`. */
static bool program_differs(int program, const model_outcome *least, const model_outcome *most,
                            const trial *real) {
    const int outputs[] = {FIRST_OUTPUT_A + program, FIRST_OUTPUT_B + program,
                           FIRST_NOTES + program, FETCH};
    for (const int *which = outputs; which < outputs + 4; which++)
        if (output_differs(*which, &real->seen.queues[*which], &most->queues[*which],
                           least->queues[*which].count))
            return true;
    if (real->seen.steps[program] != least->steps[program])
        return differs("p%d completed %" PRId64 " steps, not %" PRId64, program,
                       real->seen.steps[program], least->steps[program]);
    for (int i = 0; i < FED - FIRST_KEPT; i++)
        if (real->stored[program][i] ? real->seen.kept[program][i] != least->kept[program][i]
                                     : least->steps[program] > 0)
            return differs("%s is %" PRId64 ", not %" PRId64,
                           model_variable_name(program, FIRST_KEPT + i).text,
                           real->seen.kept[program][i], least->kept[program][i]);
    return false;
}

/* A lone program leaves exactly what its complete steps did not take, in order. */
static bool remainder_differs(int which, const model_outcome *serial, const model_queue *left) {
    const model_queue *input = &serial->queues[which];
    model_queue expected = {input->entries + input->settled,
                            .count = input->count - input->settled};
    if (output_differs(which, left, &expected, expected.count))
        return true;
    /* By the time that an effect fails, its step has also taken what comes after the effect. */
    bool may_blame_more = serial->failed && serial->failed->which == USER_VETO;
    for (size_t i = 0; i < left->count; i++) {
        int64_t failures = left->entries[i].taken_in;
        bool blamed = serial->failed && input->settled + i < input->taken;
        may_blame_more &= failures == 1;
        if (failures != blamed && !may_blame_more)
            return differs("item %zu left in %s has %" PRId64 " failures", i,
                           model_queue_name(which).text, failures);
    }
    return false;
}

/* Whether the step did not complete, or passed on an item whose journey did not. */
static bool is_unfinished(const model *shape, const model_outcome *serial, const trial *real,
                          int program, int64_t step) {
    bool unfinished = step >= real->seen.steps[program];
    for (int child = program + 1; child < shape->program_count; child++) {
        const model_queue *link = &serial->queues[FIRST_LINK + child];
        for (size_t i = 0; shape->programs[child].parent == program && i < link->count; i++)
            if (link->entries[i].put_in == step)
                unfinished |= i >= link->taken ||
                              is_unfinished(shape, serial, real, child, link->entries[i].taken_in);
    }
    return unfinished;
}

/*
 * With several programs, an input keeps each item whose journey did not finish, and has none twice
 * or from before the first of those. With `may_drop`, the stream came to its natural end, and a
 * queue whose reader found that in mid-step may have dropped the rest. A later program's step may
 * also have used what a step cut short had sent, which only the `whole` run shows.
 */
static bool loses_items(const model *shape, int which, const model_outcome *serial,
                        const model_outcome *whole, const trial *real, bool may_drop) {
    const model_queue *input = &serial->queues[which], *left = &real->seen.queues[which];
    bool past_finished = false;
    for (size_t i = 0; i < input->count; i++) {
        size_t copies = 0;
        for (size_t j = 0; j < left->count; j++)
            copies += same_item(&left->entries[j], &input->entries[i]);
        bool untaken = i >= input->settled;
        bool unfinished =
            untaken || is_unfinished(shape, serial, real, 0, input->entries[i].taken_in);
        past_finished |=
            unfinished || is_unfinished(shape, whole, real, 0, input->entries[i].taken_in);
        if (copies > past_finished || copies < (may_drop ? untaken : unfinished))
            return differs("%s has its item %zu %zu times", model_queue_name(which).text, i,
                           copies);
    }
    return false;
}

static bool outcome_differs(const model *shape, const model_outcome *serial, const trial *real,
                            trial_way way) {
    bool abandoned = way.stops == 2 && real->status == TQ_INTERRUPTED;
    if (!abandoned && result_differs(serial, real))
        return true;
    /* A failure further down stops the first program too, after any number of steps. */
    bool stopped = way.stops > 0 || (serial->failed && shape->failing_program > 0);
    model_outcome partial;
    model_evaluate(shape, stopped ? real->seen.steps[0] : -1, &partial);
    bool found = program_differs(0, &partial, serial, real);
    /* After a stop, what the others were sent depends on where in a step it came. */
    for (int program = 1; !way.stops && program < shape->program_count; program++)
        found = found || program_differs(program, serial, serial, real);
    bool may_drop = !serial->failed && real->seen.steps[0] == serial->steps[0];
    for (int input = 0; input < FEED + (shape->has_ports && way.threads != STEP_BY_STEP); input++) {
        const model_queue *left = &real->seen.queues[input];
        found = found || (shape->program_count == 1
                              ? remainder_differs(input, &partial, left)
                              : loses_items(shape, input, &partial, serial, real, may_drop));
    }
    model_outcome_free(&partial);
    return found;
}

static tq_pipeline *parse(const char *text) {
    tq_pipeline *pipeline;
    if (tq_pipeline_parse(text, NULL, &pipeline) != TQ_OK) {
        fputs(text, stderr);
        fail_msg("%s", tq_last_error());
    }
    return pipeline;
}

/* Printing is stable from the first time on. */
static tq_pipeline *print_and_parse(const tq_pipeline *original) {
    char *text, *again;
    assert_ok(tq_pipeline_print(original, &text));
    tq_pipeline *copy = parse(text);
    assert_ok(tq_pipeline_print(copy, &again));
    assert_string_equal(text, again);
    free(text);
    free(again);
    return copy;
}

/* True if an op failed. */
static bool try_seed(uint64_t seed, model_recipe recipe, int stops) {
    static model shape;
    model_generate(&shape, seed * 8 + recipe.programs * 2 + recipe.may_fail, recipe);
    char *text = model_write(&shape);
    model_outcome serial;
    model_evaluate(&shape, -1, &serial);
    tq_pipeline *original = parse(text), *copy = print_and_parse(original);

    const unsigned threads[] = {1, 2, 8, STEP_BY_STEP};
    for (int i = 0; i < (recipe.programs == 1 && !recipe.is_long && !stops ? 4 : 3); i++) {
        trial_way way = {threads[i], stops};
        bool printed = (seed + i) % 4 == 0;
        trial real;
        trial_run(&shape, printed ? copy : original, &serial, way, &real);
        if (outcome_differs(&shape, &serial, &real, way) ||
            (!printed && line_differs(&serial, &real))) {
            fputs(text, stderr);
            fail_msg("SEED=%" PRIu64 ", %u threads%s: %s", seed, way.threads,
                     printed ? ", printed and parsed" : "", difference);
        }
        model_outcome_free(&real.seen);
    }
    tq_pipeline_free(copy);
    tq_pipeline_free(original);
    model_outcome_free(&serial);
    free(text);
    return serial.failed;
}

static uint64_t setting(const char *name, uint64_t fallback) {
    return getenv(name) ? strtoull(getenv(name), NULL, 10) : fallback;
}

static void try_seeds(model_recipe recipe, int stops) {
    uint64_t first = setting("SEED", 0), failures = 0;
    uint64_t count = setting("SEEDS", getenv("SEED") ? 1 : DEFAULT_SEEDS);
    count = recipe.is_long ? (count + 7) / 8 : count;
    for (uint64_t seed = first; seed < first + count; seed++)
        failures += try_seed(seed, recipe, stops);
    if (recipe.may_fail && count >= 32)
        assert_true(failures >= count / 8);
}

TEST(one_program_has_its_serial_meaning) {
    try_seeds((model_recipe){.programs = 1}, 0);
}

TEST(one_program_fails_where_a_serial_run_would) {
    try_seeds((model_recipe){.programs = 1, .may_fail = true}, 0);
}

TEST(linked_programs_have_their_serial_meaning) {
    try_seeds((model_recipe){.programs = 2}, 0);
    try_seeds((model_recipe){.programs = 3}, 0);
}

TEST(linked_programs_lose_nothing_in_a_failure) {
    try_seeds((model_recipe){.programs = 2, .may_fail = true}, 0);
    try_seeds((model_recipe){.programs = 3, .may_fail = true}, 0);
}

TEST(a_stop_ends_a_run_between_steps_and_loses_nothing) {
    for (int stops = 1; stops <= 2; stops++) {
        try_seeds((model_recipe){.programs = 1}, stops);
        try_seeds((model_recipe){.programs = 3}, stops);
    }
}

TEST(a_long_run_keeps_its_meaning_while_it_tunes_itself) {
    try_seeds((model_recipe){.programs = 1, .is_long = true}, 0);
    try_seeds((model_recipe){.programs = 1, .is_long = true}, 1);
    try_seeds((model_recipe){.programs = 1, .is_long = true, .may_fail = true}, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_program_has_its_serial_meaning),
        cmocka_unit_test(one_program_fails_where_a_serial_run_would),
        cmocka_unit_test(linked_programs_have_their_serial_meaning),
        cmocka_unit_test(linked_programs_lose_nothing_in_a_failure),
        cmocka_unit_test(a_stop_ends_a_run_between_steps_and_loses_nothing),
        cmocka_unit_test(a_long_run_keeps_its_meaning_while_it_tunes_itself),
    };
    return cmocka_run_group_tests(tests, trial_register_ops, trial_unregister_ops);
}
