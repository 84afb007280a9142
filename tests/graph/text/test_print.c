/* Whatever the building calls make prints, and parses back to the same statements. */
#include "graph/program.h"
#include "graph/text/texts.h"

static const char *name_of(const tq_program *program, uint32_t variable) {
    return program->variables.items[variable].name;
}

/* Temporaries may be renamed, so each is known by the statement that last set it. */
typedef struct side {
    const tq_program *program;
    size_t set_by[4096];
} side;

static void assert_same_variable(side *a, uint32_t in_a, side *b, uint32_t in_b) {
    if (name_of(a->program, in_a)[0] != '%')
        assert_string_equal(name_of(a->program, in_a), name_of(b->program, in_b));
    assert_int_equal(a->set_by[in_a], b->set_by[in_b]);
    const tq_variable *x = &a->program->variables.items[in_a];
    const tq_variable *y = &b->program->variables.items[in_b];
    assert_int_equal(x->storage, y->storage);
    assert_memory_equal(&x->declared, &y->declared, sizeof x->declared);
}

static void assert_same_args(const tq_arg *a, const tq_arg *b, size_t count) {
    for (; count > 0; count--, a++, b++) {
        assert_int_equal(a->kind, b->kind);
        assert_string_equal(a->key ? a->key : "", b->key ? b->key : "");
        if (a->kind == TQ_ARG_LIST) {
            assert_int_equal(a->as.list.count, b->as.list.count);
            assert_same_args(a->as.list.items, b->as.list.items, a->as.list.count);
        } else if (a->kind == TQ_ARG_TENSOR) {
            tq_type x = tq_type_of(a->as.tensor), y = tq_type_of(b->as.tensor);
            assert_memory_equal(&x, &y, sizeof x);
            assert_memory_equal(a->as.tensor->data, b->as.tensor->data, tq_bytes_of(a->as.tensor));
        } else if (a->kind == TQ_ARG_TEXT) {
            assert_string_equal(a->as.text, b->as.text);
        } else if (a->kind != TQ_ARG_NAME && a->kind != TQ_ARG_NONE) {
            assert_memory_equal(&a->as, &b->as, a->kind == TQ_ARG_COMPLEX ? 16 : 8);
        }
    }
}

static void assert_same_statements(const tq_program *built, const tq_program *parsed) {
    side a = {.program = built}, b = {.program = parsed};
    assert_int_equal(built->statements.count, parsed->statements.count);
    for (size_t i = 0; i < built->statements.count; i++) {
        const tq_statement *x = &built->statements.items[i], *y = &parsed->statements.items[i];
        assert_int_equal(x->kind, y->kind);
        if (x->kind == TQ_STATEMENT_CASE || x->kind == TQ_STATEMENT_WHILE)
            assert_same_variable(&a, x->variable, &b, y->variable);
        if (x->kind != TQ_STATEMENT_OP)
            continue;
        assert_ptr_equal(x->site->op, y->site->op);
        assert_int_equal(x->site->arg_count, y->site->arg_count);
        assert_same_args(x->site->args, y->site->args, x->site->arg_count);
        for (size_t n = 0; n < x->site->input_count + x->site->output_count; n++) {
            if (n >= x->site->input_count)
                a.set_by[x->operands[n]] = b.set_by[y->operands[n]] = i + 1;
            if (x->operands[n] != TQ_NO_VARIABLE)
                assert_same_variable(&a, x->operands[n], &b, y->operands[n]);
        }
    }
}

static tq_program *new_program(void) {
    tq_pipeline *pipeline;
    tq_program *program;
    assert_ok(tq_pipeline_new(&pipeline));
    assert_ok(tq_pipeline_program(pipeline, "main.0", &program));
    return program;
}

/* Frees the program. Its text must contain `part`. */
static void assert_round_trip(tq_program *program, const char *part) {
    char *text, *again;
    tq_pipeline *parsed;
    assert_ok(tq_pipeline_print(program->pipeline, &text));
    assert_contains(text, part);
    assert_ok(tq_pipeline_parse(text, NULL, &parsed));
    assert_ok(tq_pipeline_print(parsed, &again));
    assert_string_equal(text, again);
    assert_same_statements(program, parsed->programs.items[0]);
    free(text);
    free(again);
    tq_pipeline_free(parsed);
    tq_pipeline_free(program->pipeline);
}

TEST(any_name_survives) {
    static const char *const names[] = {
        "fill_constant_0.tmp_0", "while", "int8", "nan", "complex", "1st", "a b",
        "`\\\n\x1b\xff",         "größe", "%1",   "%%1", "var"};
    tq_program *program = new_program();
    for (size_t i = 0; i < TQ_COUNT_OF(names); i++) {
        assert_ok(tq_program_op(program, &names[i], 1, "dequeue", TQ_ARGS(TQ_NAME(names[i]))));
        assert_ok(tq_program_op(program, NULL, 0, "enqueue",
                                TQ_ARGS(TQ_NAME(names[i]), TQ_NAME(names[i]), TQ_TEXT(names[i]))));
    }
    assert_round_trip(program, "queue `fill_constant_0.tmp_0`(close=false)\n");
}

static bool has_nan(tq_tensor *tensor) {
    tq_tensor *unequal;
    assert_ok(tq_eval("not_equal", TQ_ARGS(TQ_TENSOR(tensor), TQ_TENSOR(tensor)), &unequal, 1));
    bool found = memchr(unequal->data, 1, unequal->count);
    tq_drop(unequal);
    return found;
}

TEST(constants_keep_their_dtype_shape_and_bits) {
    uint64_t seed = 2;
    tq_program *program = new_program();
    for (int round = 0; round < 1500; round++) {
        int64_t shape[] = {next_random(&seed) % 4, next_random(&seed) % 4, 2};
        tq_tensor *tensor;
        assert_ok(tq_tensor_new(round % TQ_DTYPE_COUNT, round % 4, shape, &tensor));
        for (size_t i = 0; i < tq_bytes_of(tensor); i++)
            ((uint8_t *)tensor->data)[i] =
                next_random(&seed) % (tensor->dtype == TQ_BOOL ? 2 : 256);
        if (!has_nan(tensor))
            assert_ok(tq_program_op(program, TQ_NAMES("x"), "assign", TQ_ARGS(TQ_TENSOR(tensor))));
        tq_drop(tensor);
    }
    assert_round_trip(program, "([], shape=[0, ");
}

TEST(unusual_numbers_survive) {
    static const double reals[] = {INFINITY, -INFINITY, NAN, -NAN, 0, -0.0, 5e-324, 1e22, 1.0 / 3};
    tq_program *program = new_program();
    for (size_t i = 0; i < TQ_COUNT_OF(reals) * TQ_COUNT_OF(reals); i++) {
        double re = reals[i / TQ_COUNT_OF(reals)], im = reals[i % TQ_COUNT_OF(reals)];
        assert_ok(
            tq_program_op(program, TQ_NAMES("x"), "add",
                          TQ_ARGS(TQ_REAL(re), {.kind = TQ_ARG_COMPLEX, .as.parts = {re, im}})));
    }
    assert_round_trip(program, "x = add(-0.0, complex(-0.0, inf))");
}

/* The shortest text of this float32, once read as a float64, rounds to the float32 beside it. */
TEST(a_constant_survives_being_rounded_twice) {
    tq_program *program = new_program();
    tq_tensor *tensor;
    assert_ok(tq_tensor_from(TQ_FLOAT32, 0, NULL, &(float){7.038531e-26F}, &tensor));
    assert_ok(tq_program_op(program, TQ_NAMES("x"), "assign", TQ_ARGS(TQ_TENSOR(tensor))));
    tq_drop(tensor);
    assert_round_trip(program, "float32(7.0385306");
}

TEST(a_program_prints_while_a_block_is_open) {
    char *text;
    tq_program *program = new_program();
    assert_ok(tq_program_loop(program));
    assert_ok(tq_pipeline_print(program->pipeline, &text));
    assert_contains(text, "do {");
    free(text);
    tq_pipeline_free(program->pipeline);
}

/* ---- Random programs. The builder refuses many of their calls, and those change nothing. ---- */

typedef struct maker {
    tq_program *program;
    uint64_t seed;
    char temporaries[64][8];
    size_t made, unread[64], unread_count;
} maker;

static const char *const variables[] = {"a", "b", "kept", "x", "y.0"};

static size_t pick(maker *m, size_t count) {
    return next_random(&m->seed) % count;
}

static const char *random_name(maker *m) {
    if (m->unread_count > 0 && pick(m, 4) > 0)
        return m->temporaries[m->unread[--m->unread_count]];
    if (m->made > 0 && pick(m, 10) == 0)
        return m->temporaries[pick(m, m->made)];
    return variables[pick(m, TQ_COUNT_OF(variables))];
}

static tq_arg random_operand(maker *m) {
    const tq_arg literals[] = {TQ_INT(-2), TQ_INT(3), TQ_REAL(-0.5), TQ_FLAG(true)};
    return pick(m, 5) ? (tq_arg)TQ_NAME(random_name(m)) : literals[pick(m, TQ_COUNT_OF(literals))];
}

static void add_random_op(maker *m) {
    static const char *const ops[] = {
        "neg",        "logical_not", "bitwise_not", "assign",      "increment", "abs",
        "add",        "subtract",    "multiply",    "pow",         "less_than", "equal",
        "logical_or", "logical_and", "bitwise_or",  "bitwise_and", "maximum",   "remainder"};
    enum { UNARY_OPS = 6 };
    size_t op = pick(m, TQ_COUNT_OF(ops)), count = op < UNARY_OPS ? 1 : 2;
    tq_arg args[2];
    for (size_t i = count; i-- > 0;)
        args[i] = random_operand(m);
    bool temporary = m->made < TQ_COUNT_OF(m->temporaries) && pick(m, 4) > 0;
    const char *output = variables[pick(m, TQ_COUNT_OF(variables))];
    if (temporary) {
        snprintf(m->temporaries[m->made], sizeof m->temporaries[0], "%%%d", (int)m->made);
        output = m->temporaries[m->made];
    }
    if (tq_program_op(m->program, &output, 1, ops[op], args, count) == TQ_OK && temporary)
        m->unread[m->unread_count++] = m->made++;
}

static void add_random_call(maker *m) {
    switch (pick(m, 24)) {
    case 0:
        tq_program_switch(m->program);
        break;
    case 1:
    case 2:
        tq_program_case(m->program, random_name(m));
        break;
    case 3:
        tq_program_default(m->program);
        break;
    case 4:
        tq_program_loop(m->program);
        break;
    case 5:
        tq_program_while(m->program, random_name(m));
        break;
    case 6:
        tq_program_init(m->program, "kept");
        break;
    case 7:
    case 8:
    case 9:
        tq_program_end(m->program);
        break;
    default:
        add_random_op(m);
    }
}

TEST(random_programs_survive) {
    for (uint64_t seed = 0; seed < 400; seed++) {
        maker m = {.program = new_program(), .seed = seed};
        assert_ok(tq_program_data(m.program, "a", NULL));
        assert_ok(tq_program_var(m.program, "kept", NULL));
        assert_ok(tq_program_data(m.program, "b", &(tq_type){TQ_INT32, 1, {-1}}));
        assert_ok(tq_program_data(m.program, "go", NULL));
        for (int calls = 0; calls < 80; calls++)
            add_random_call(&m);
        while (m.program->open_blocks.count > 0) {
            if (tq_program_end(m.program) != TQ_OK && tq_program_while(m.program, "go") != TQ_OK)
                assert_ok(tq_program_op(m.program, TQ_NAMES("kept"), "assign", TQ_ARGS(TQ_INT(1))));
        }
        assert_round_trip(m.program, "data b: int32[?]");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_name_survives),
        cmocka_unit_test(constants_keep_their_dtype_shape_and_bits),
        cmocka_unit_test(unusual_numbers_survive),
        cmocka_unit_test(a_constant_survives_being_rounded_twice),
        cmocka_unit_test(a_program_prints_while_a_block_is_open),
        cmocka_unit_test(random_programs_survive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
