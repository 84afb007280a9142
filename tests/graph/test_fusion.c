/* Seeded programs of elementwise ops and reductions, against the same ops run one by one. */
#include "graph/lower/bundle.h"
#include "kernels/axes.h"
#include "kernels/cpu/routine.h"
#include "kernels/reference.h"
#include "kernels/types.h"

#include <stdio.h>
#include <stdlib.h>

enum { PROGRAMS = 400, FEEDS = 3, VARIABLES = 8, MOST_OPS = 40, MOST_ELEMENTS = 150000 };

static const char *const feed_names[FEEDS] = {"f0", "f1", "f2"};
static const char *const names[VARIABLES] = {"a", "b", "c", "d", "e", "f", "g", "h"};

typedef struct script {
    uint64_t seed;
    bool is_plain; /* mostly one float dtype, cheap ops and few NaNs, as links need */
    tq_pipeline *pipeline;
    tq_program *program;
    tq_tensor *fed[FEEDS], *values[VARIABLES];
    size_t latest;               /* the variable that was set last */
    char error[TQ_MESSAGE_SIZE]; /* of the op that ends it, if one fails */
} script;

static size_t pick(script *s, size_t count) {
    return next_random(&s->seed) % count;
}

#define PICK(s, array) (array)[pick(s, TQ_COUNT_OF(array))]

/* Gives a value that nobody else holds, so that it may be written over. */
static tq_status copy(tq_call *call, void *context) {
    (void)context;
    return tq_tensor_copy(call->inputs[0], &call->outputs[0]);
}

/* Any dtype, but mostly those that most ops take. */
static tq_dtype pick_dtype(script *s) {
    if (s->is_plain)
        return pick(s, 2) ? TQ_UINT8 : TQ_FLOAT32;
    static const tq_dtype common[] = {TQ_FLOAT32, TQ_FLOAT32, TQ_FLOAT64, TQ_INT32, TQ_UINT8};
    return pick(s, 3) ? PICK(s, common) : (tq_dtype)pick(s, TQ_DTYPE_COUNT);
}

static void add_feeds(script *s) {
    static const int64_t lengths[] = {1, 2, 3, 3, 5, 17, 64, 67, 300, 1031, 5000};
    int64_t whole[4], shape[4];
    int rank = (int)pick(s, 5);
    tq_dtype plain_dtype = pick(s, 2) ? TQ_FLOAT32 : TQ_FLOAT64;
    for (int64_t axis = 0, room = pick(s, 8) ? MOST_ELEMENTS / 16 : MOST_ELEMENTS; axis < rank;
         axis++) {
        int64_t length = PICK(s, lengths);
        whole[axis] = TQ_MIN(length, room);
        room /= whole[axis];
    }
    if (rank > 0 && pick(s, 40) == 0)
        whole[0] = 0;
    for (size_t i = 0; i < FEEDS; i++) {
        bool is_plain = s->is_plain && pick(s, 4) > 0;
        int missing = i > 0 && pick(s, 3) == 0 ? (int)pick(s, (size_t)rank + 1) : 0;
        for (int axis = missing; axis < rank; axis++)
            shape[axis - missing] = i > 0 && pick(s, 4) == 0 ? 1 : whole[axis];
        s->fed[i] = random_elements(&s->seed, is_plain ? plain_dtype : pick_dtype(s),
                                    rank - missing, shape);
        for (size_t k = 0; is_plain && k < s->fed[i]->count; k++)
            if (pick(s, 4096) > 0)
                set_element(s->fed[i], k,
                            (exact){((double)pick(s, 129) - 64) / (k % 2 ? 8 : -8), 0});
        s->values[i] = tq_keep(s->fed[i]);
        assert_ok(tq_program_data(s->program, feed_names[i], NULL));
        assert_ok(tq_program_op(s->program, &names[i], 1, pick(s, 4) ? "copy" : "assign",
                                TQ_ARGS(TQ_NAME(feed_names[i]))));
    }
}

/* Values that lost an axis to a reduction may meet as rows and columns. */
static bool would_be_huge(const tq_arg *args, size_t count) {
    tq_type all = {0};
    for (size_t i = 0; i < count; i++) {
        tq_type type = args[i].kind == TQ_ARG_TENSOR ? tq_type_of(args[i].as.tensor) : all;
        if (tq_broadcast(&all, &type) != TQ_OK)
            return false;
    }
    return tq_extent(all.shape, 0, all.rank) > MOST_ELEMENTS;
}

/* Adds the op to the program and runs it alone. One that fails is mostly left out. */
static void add_op(script *s, const char *op, const tq_arg *args, size_t count) {
    tq_arg given[3];
    for (size_t i = 0; i < count; i++)
        given[i] = args[i].kind == TQ_ARG_NAME
                       ? (tq_arg)TQ_TENSOR(s->values[*args[i].as.text - 'a'])
                       : args[i];
    if (would_be_huge(given, count))
        return;
    tq_tensor *result = NULL;
    size_t target = pick(s, VARIABLES);
    if (tq_eval(op, given, count, &result, 1) != TQ_OK) {
        if (pick(s, 16) > 0)
            return;
        strcpy(s->error, tq_last_error());
    }
    if (tq_program_op(s->program, &names[target], 1, op, args, count) != TQ_OK) {
        assert_null(result);
        *s->error = '\0';
    } else if (result) {
        tq_tensor_release(s->values[target]);
        s->values[s->latest = target] = result;
    }
}

static tq_arg pick_variable(script *s) {
    size_t variable = pick(s, 2) ? s->latest : pick(s, VARIABLES);
    return (tq_arg)TQ_NAME(names[s->values[variable] ? variable : pick(s, FEEDS)]);
}

static void add_elementwise(script *s) {
#define ENTRY(name, arity, ...) {#name, arity},
    static const struct {
        const char *name;
        size_t arity;
    } ops[] = {TQ_FORMULAS(ENTRY, TQ_SKIP)};
    static const tq_arg numbers[] = {TQ_INT(0),  TQ_INT(2),    TQ_INT(3),
                                     TQ_INT(-1), TQ_REAL(0.5), TQ_REAL(-7.25)};
#define FORMULA_OF(link, formula, ...) TQ_FORMULA_##formula,
    static const size_t cheap[] = {TQ_LINKS(FORMULA_OF)};
    size_t op = pick(s, s->is_plain ? 16 : 2) ? PICK(s, cheap) : pick(s, TQ_COUNT_OF(ops));
    tq_arg args[3];
    for (size_t i = 0; i < ops[op].arity; i++)
        args[i] = pick(s, i ? 3 : 12) ? pick_variable(s) : PICK(s, numbers);
    add_op(s, ops[op].name, args, ops[op].arity);
}

static void add_statement(script *s) {
    static const char *const reductions[] = {"sum", "mean", "max", "min", "any", "all"};
    switch (pick(s, s->is_plain ? 32 : 16)) {
    case 0:
    case 1:
        add_op(s, "cast", TQ_ARGS(pick_variable(s), TQ_DTYPE(pick_dtype(s))));
        break;
    case 2:
        add_op(s, "full", TQ_ARGS(TQ_LIST(TQ_INT(1)), TQ_INT(3), TQ_DTYPE(pick_dtype(s))));
        break;
    case 3:
        add_op(s, PICK(s, reductions),
               (tq_arg[]){pick_variable(s), TQ_INT((int64_t)pick(s, 5) - 2), TQ_FLAG(true)},
               1 + pick(s, 3));
        break;
    default:
        add_elementwise(s);
    }
}

static void assert_same_bits(const tq_tensor *got, const tq_tensor *expected, uint64_t seed) {
    if (got->dtype != expected->dtype || got->rank != expected->rank ||
        memcmp(got->shape, expected->shape, got->rank * sizeof(int64_t)) != 0)
        fail_msg("seed %d gives another type", (int)seed);
    size_t size = tq_dtypes[got->dtype].size;
    for (size_t i = 0; i < got->count; i++)
        if (memcmp((char *)got->data + i * size, (char *)expected->data + i * size, size) != 0)
            fail_msg("seed %d differs at %zu: %Lg, not %Lg", (int)seed, i, element_at(got, i).re,
                     element_at(expected, i).re);
}

/* The second step finds the constants and the routines that the first has made. */
static void check_steps(script *s, uint64_t seed) {
    const char *wanted[VARIABLES];
    size_t count = 0;
    for (size_t i = 0; i < VARIABLES; i++)
        if (s->values[i] && (i == s->latest || pick(s, 4) == 0))
            wanted[count++] = names[i];
    tq_run_options options = {.ports = {feed_names, FEEDS, wanted, count}};
    for (int step = 0; step < 2; step++) {
        tq_tensor *fetched[VARIABLES];
        tq_status status = tq_pipeline_step(s->pipeline, &options, s->fed, fetched, TQ_FOREVER);
        if (*s->error) {
            assert_int_not_equal(status, TQ_OK);
            assert_string_equal(tq_last_error() + strlen("program p: "), s->error);
            continue;
        }
        assert_ok(status);
        for (size_t i = 0; i < count; i++) {
            assert_same_bits(fetched[i], s->values[*wanted[i] - 'a'], seed);
            tq_tensor_release(fetched[i]);
        }
    }
}

static struct { size_t fused, streaming, in_passes, in_place, with_constants; } seen;

static void note_routines(const tq_plan *plan) {
    TQ_EACH (node, plan->nodes) {
        const tq_routine *routine = node->bundle ? node->bundle->routines.first : NULL;
        if (!routine || routine->is_declined)
            continue;
        seen.fused++;
        seen.streaming += routine->may_stream;
        seen.in_passes += routine->pass_count > 1;
        seen.in_place += routine->stores[0].donors != 0;
        seen.with_constants += node->bundle->remembered != 0;
    }
}

static void check_programs(void) {
    static uint64_t seed;
    for (int done = 0; done < PROGRAMS; done++, seed++) {
        script s = {.seed = seed, .is_plain = seed % 2};
        assert_ok(tq_pipeline_new(&s.pipeline));
        assert_ok(tq_pipeline_program(s.pipeline, "p", &s.program));
        add_feeds(&s);
        for (size_t left = 2 + pick(&s, pick(&s, 4) ? 8 : MOST_OPS); left > 0 && !*s.error; left--)
            add_statement(&s);
        if (!*s.error && pick(&s, 3) == 0)
            add_op(&s, "sum", (tq_arg[]){TQ_NAME(names[s.latest]), TQ_INT(0)}, 1 + pick(&s, 2));
        check_steps(&s, seed);
        note_routines(s.program->plans);
        tq_pipeline_free(s.pipeline);
        for (size_t i = 0; i < VARIABLES; i++) {
            tq_tensor_release(s.values[i]);
            tq_tensor_release(i < FEEDS ? s.fed[i] : NULL);
        }
    }
}

TEST(a_fused_program_gives_the_bits_and_errors_of_its_ops) {
    assert_ok(tq_op_register(&(tq_user_op){"copy", 1, 1, .run = copy}));
    under_each_instruction_set(check_programs);
    assert_ok(tq_op_unregister("copy"));
    assert_true(seen.fused > PROGRAMS / 2);
    assert_true(seen.streaming > 20 && seen.in_passes > 20);
    assert_true(seen.in_place > 20 && seen.with_constants > 20);
}

/* From this size on, results bypass the cache. */
TEST(so_does_a_huge_one) {
    tq_pipeline *pipeline;
    tq_program *program;
    assert_ok(tq_pipeline_new(&pipeline));
    assert_ok(tq_pipeline_program(pipeline, "p", &program));
    tq_tensor *x = EVAL("rand", TQ_LIST(TQ_INT((2 << 20) + 77)), TQ_DTYPE(TQ_FLOAT64));
    tq_tensor *doubled = EVAL("multiply", TQ_TENSOR(x), TQ_INT(2));
    tq_tensor *expected = EVAL("add", TQ_TENSOR(doubled), TQ_TENSOR(x)), *got;
    assert_ok(tq_program_data(program, "x", NULL));
    assert_ok(tq_program_op(program, TQ_NAMES("y"), "multiply", TQ_ARGS(TQ_NAME("x"), TQ_INT(2))));
    assert_ok(tq_program_op(program, TQ_NAMES("y"), "add", TQ_ARGS(TQ_NAME("y"), TQ_NAME("x"))));
    tq_run_options options = {.ports = {TQ_NAMES("x"), TQ_NAMES("y")}};
    assert_ok(tq_pipeline_step(pipeline, &options, &x, &got, TQ_FOREVER));
    assert_same_bits(got, expected, 0);
    tq_pipeline_free(pipeline);
    tq_tensor *all[] = {x, doubled, expected, got};
    for (size_t i = 0; i < TQ_COUNT_OF(all); i++)
        tq_tensor_release(all[i]);
}

static void check_two_nans(void) {
    static const char *const ops[] = {"add", "subtract", "multiply", "divide", "maximum"};
    for (tq_dtype dtype = TQ_FLOAT32; dtype <= TQ_FLOAT64; dtype++) {
        tq_tensor *x = EVAL("full", TQ_LIST(TQ_INT(67)), TQ_REAL(NAN), TQ_DTYPE(dtype));
        tq_tensor *y = EVAL("neg", TQ_TENSOR(x));
        for (size_t i = 0; i < TQ_COUNT_OF(ops); i++) {
            tq_tensor *result = EVAL(ops[i], TQ_TENSOR(x), TQ_TENSOR(y));
            assert_same_bits(result, x, 0);
            tq_tensor_release(result);
        }
        tq_tensor_release(x);
        tq_tensor_release(y);
    }
}

TEST(the_first_of_two_nans_is_kept_wherever_they_stand) {
    under_each_instruction_set(check_two_nans);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fused_program_gives_the_bits_and_errors_of_its_ops),
        cmocka_unit_test(so_does_a_huge_one),
        cmocka_unit_test(the_first_of_two_nans_is_kept_wherever_they_stand),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
