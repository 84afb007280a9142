/* Grows a valid pipeline that ends, from a seed. */
#include "graph/model.h"

#include "support/test.h"

enum { LONG_STRETCH = 40 };

typedef uint32_t variable_set;

typedef struct generator {
    model *pipeline;
    uint64_t seed;
    int program, depth;
    int budget;       /* statements still to make */
    variable_set set; /* the variables that have a value here */
    int stretch;      /* multiplies the lengths of inputs, and the odds against a failure */
    int tallies;
    bool has_source, owes_failure;
} generator;

static int below(generator *g, int limit) {
    return (int)(next_random(&g->seed) % (uint64_t)limit);
}

#define ONE_OF(g, ...) \
    ((const int[]){__VA_ARGS__})[below(g, sizeof((const int[]){__VA_ARGS__}) / sizeof(int))]

static model_node *node(generator *g, enum node_kind kind, int which, int64_t number,
                        model_node *left) {
    assert_true(g->pipeline->node_count < MAX_NODES);
    model_node *made = &g->pipeline->nodes[g->pipeline->node_count++];
    *made = (model_node){.kind = kind, .which = which, .number = number, .left = left};
    return made;
}

static model_node *variable(generator *g, int which) {
    return node(g, NODE_VARIABLE, which, 0, NULL);
}

static model_node *binary(generator *g, model_node *left, enum binary_op op, model_node *right) {
    model_node *made = node(g, NODE_BINARY, op, 0, left);
    made->right = right;
    return made;
}

static model_node *with_literal(generator *g, model_node *left, enum binary_op op, int number) {
    return binary(g, left, op, node(g, NODE_LITERAL, 0, number, NULL));
}

static model_node *user(generator *g, enum user_op op, model_node *input, int number) {
    if (g->stretch > 1 && strstr(model_user_op_names[op], "blocking"))
        op--;
    model_node *made = node(g, NODE_USER, op, number, input);
    if (op <= USER_TRIP && below(g, 5) == 0)
        made->workers = 1 + below(g, 4);
    return made;
}

static model_node *join(model_node *first, model_node *rest) {
    model_node **end = &first;
    while (*end)
        end = &(*end)->next;
    *end = rest;
    return first;
}

/* ---- Expressions ---- */

/* A variable from `first` up to `end` that has a value, or NULL. */
static model_node *readable(generator *g, int first, int end) {
    int start = below(g, end - first);
    for (int i = 0; i < end - first; i++) {
        int which = first + (start + i) % (end - first);
        if (g->set >> which & 1)
            return variable(g, which);
    }
    return NULL;
}

static model_node *ticket(generator *g) {
    g->has_source = true;
    return user(g, ONE_OF(g, USER_TICKET, USER_TICKET, USER_TICKET_BLOCKING), NULL, 0);
}

static model_node *mixed(generator *g, model_node *input) {
    enum user_op op = ONE_OF(g, USER_MIX, USER_MIX, USER_MIX_IN_PLACE, USER_MIX_IN_PLACE,
                             USER_MIX_IN_PLACE, USER_MIX_BLOCKING);
    return user(g, op, input, below(g, 9));
}

static model_node *leaf(generator *g) {
    model_node *found = NULL;
    switch (below(g, 12)) {
    case 0:
        return node(g, NODE_CONSTANT, 0, below(g, 20), NULL);
    case 1:
        found = readable(g, FIRST_COUNTER, VARIABLES);
        break;
    case 2:
    case 3:
        if ((found = readable(g, FIRST_VECTOR, FIRST_COUNTER)))
            return node(g, NODE_SUM, 0, 0, found);
        break;
    case 4:
    case 5:
    case 6:
        break;
    default:
        found = readable(g, FIRST_SCALAR, FIRST_KEPT);
    }
    return found ? found : readable(g, FIRST_SCALAR, FIRST_VECTOR);
}

static model_node *scalar(generator *g, int height) {
    if (height == 0 || below(g, 4) == 0)
        return leaf(g);
    model_node *left = scalar(g, height - 1);
    enum binary_op op = ONE_OF(g, ADD, ADD, SUBTRACT, SUBTRACT, MULTIPLY, MAXIMUM, MINIMUM);
    int choice = below(g, 32);
    if (choice == 0) /* large tensors, now and then */
        return node(g, NODE_THREES, 0, 0,
                    with_literal(g, user(g, USER_BELOW, left, 3), MULTIPLY, ONE_OF(g, 1, 1, 1500)));
    if (choice == 1 && g->program == 0 && !g->has_source)
        return binary(g, left, ADD, ticket(g));
    if (choice < 6 && g->tallies < MAX_TALLIES)
        return user(g, below(g, 5) ? USER_TALLY : USER_TALLY_BLOCKING, left, g->tallies++);
    if (choice < 14)
        return mixed(g, left);
    if (choice < 20)
        return with_literal(g, left, op, 1 + below(g, 9));
    return binary(g, left, op, scalar(g, height - 1));
}

static model_node *vector_from(generator *g, model_node *start) {
    if (below(g, 2))
        return start;
    return below(g, 2) ? mixed(g, start) : binary(g, start, ADD, scalar(g, 1));
}

static model_node *condition(generator *g) {
    model_node *value = scalar(g, 1);
    int percent = ONE_OF(g, 0, 1, 10, 30, 50, 50, 70, 99, 100);
    switch (below(g, 8)) {
    case 0:
    case 1:
        return binary(g, value, LESS, scalar(g, 1));
    case 2:
    case 3:
        return user(g, USER_CHANCE, value, percent);
    case 4:
        return with_literal(g, user(g, USER_BELOW, value, 3), EQUAL, 0);
    case 5:
        value = user(g, USER_CHANCE, value, 50);
        return binary(g, value, below(g, 2) ? AND : OR, user(g, USER_CHANCE, leaf(g), percent));
    default:
        return with_literal(g, user(g, USER_BELOW, value, 100), LESS, percent);
    }
}

/* ---- Statements ---- */

static model_node *assign(generator *g, int target, model_node *value) {
    g->set |= 1u << target;
    return node(g, NODE_ASSIGN, target, 0, value);
}

static model_node *assign_any(generator *g, model_node *value) {
    return assign(g, below(g, FED), value);
}

static model_node *note(generator *g, model_node *value) {
    enum user_op op = below(g, 6) ? USER_NOTE : USER_NOTE_BLOCKING;
    return node(g, NODE_EFFECT, 0, 0, user(g, op, value, g->program));
}

static model_node *dequeue(generator *g, int queue, bool may_batch) {
    enum item_form form = g->pipeline->queues[queue].form;
    int batch = may_batch && below(g, 4) == 0 ? 1 + below(g, MAX_ROWS) : 0;
    int first = batch ? FIRST_VECTOR : FIRST_SCALAR, count = batch ? 2 : FED;
    int offset = below(g, count);
    model_node *made = node(g, NODE_DEQUEUE, queue, batch, variable(g, first + offset));
    g->set |= 1u << made->left->which;
    made->swapped = form == FORM_FIELDS && below(g, 2);
    if (form == FORM_PAIR || (form == FORM_FIELDS && below(g, 3))) {
        made->right = variable(g, first + (offset + 1) % count);
        g->set |= 1u << made->right->which;
    }
    return made;
}

static model_node *enqueue(generator *g, int queue, bool may_be_vector) {
    model_node *rows = may_be_vector ? readable(g, FIRST_VECTOR, FIRST_COUNTER) : NULL;
    bool split = rows && (queue < FIRST_OUTPUT_A || below(g, 2));
    model_node *made =
        node(g, NODE_ENQUEUE, queue, split, rows ? vector_from(g, rows) : scalar(g, 2));
    if (g->pipeline->queues[queue].form != FORM_BARE)
        made->right = split ? vector_from(g, variable(g, rows->which)) : scalar(g, 1);
    return made;
}

static int input_queue(generator *g) {
    return g->program > 0 ? FIRST_LINK + g->program : ONE_OF(g, INPUT_A, INPUT_A, INPUT_B);
}

static int output_queue(generator *g) {
    int child = below(g, MAX_PROGRAMS);
    if (child > 0 && child < g->pipeline->program_count &&
        g->pipeline->programs[child].parent == g->program)
        return FIRST_LINK + child;
    return g->program + ONE_OF(g, FIRST_OUTPUT_A, FIRST_OUTPUT_B);
}

static model_node *failure(generator *g) {
    g->owes_failure = false;
    int odds = g->stretch * ONE_OF(g, 5, 15, 15, 40);
    model_node *input = scalar(g, 1);
    switch (below(g, 4)) {
    case 0:
        return node(g, NODE_EFFECT, 0, 0, user(g, USER_VETO, input, odds));
    case 1:
        input = with_literal(g, user(g, USER_BELOW, input, odds), SUBTRACT, 1);
        return note(g, node(g, NODE_THREES, 0, 0, input));
    default:
        return assign_any(g, user(g, USER_TRIP, input, odds));
    }
}

static model_node *statement(generator *g);

static model_node *block(generator *g, int most) {
    model_node *list = NULL;
    for (int count = below(g, most + 1); count > 0 && g->budget > 0; count--)
        list = join(list, statement(g));
    return list;
}

static model_node *switch_statement(generator *g) {
    model_node *made = node(g, NODE_SWITCH, 0, 0, NULL);
    int cases = 1 + below(g, 3), everywhere = below(g, 2) ? below(g, FED) : -1;
    bool has_default = below(g, 3);
    variable_set at_start = g->set, in_all = ~0u;
    g->depth++;
    for (int i = 0; i < cases + has_default; i++) {
        model_node *arm = node(g, NODE_CASE, 0, 0, NULL);
        if (i < cases) {
            arm->before = i > 0 && below(g, 3) == 0 ? block(g, 2) : NULL;
            arm->left = condition(g);
        }
        variable_set outside = g->set;
        arm->body = block(g, 3);
        if (everywhere >= 0)
            arm->body = join(arm->body, assign(g, everywhere, scalar(g, 1)));
        /* What a later condition was the first to set stays inside the switch. */
        in_all &= g->set & (at_start | ~outside);
        g->set = outside;
        made->body = join(made->body, arm);
    }
    g->depth--;
    g->set = has_default ? in_all : at_start;
    return made;
}

static model_node *loop_statement(generator *g) {
    int counter = FIRST_COUNTER + 2 * g->depth, limit = counter + 1;
    model_node *start = assign(g, limit, user(g, USER_BELOW, scalar(g, 1), 4));
    start->next = assign(g, counter, node(g, NODE_CONSTANT, 0, 0, NULL));
    model_node *made = node(g, NODE_LOOP, 0, 0, NULL);
    g->depth++;
    made->before = below(g, 4) == 0 ? block(g, 2) : NULL;
    made->left = binary(g, variable(g, counter), LESS, variable(g, limit));
    variable_set outside = g->set;
    made->body = block(g, 4);
    made->body =
        join(made->body, assign(g, counter, with_literal(g, variable(g, counter), ADD, 1)));
    g->set = outside;
    g->depth--;
    return join(start, made);
}

static model_node *statement(generator *g) {
    if (g->owes_failure && below(g, g->budget) == 0)
        return failure(g);
    g->budget--;
    int choice = below(g, g->depth < MAX_DEPTH ? 40 : 28);
    if (choice >= 36)
        return loop_statement(g);
    if (choice >= 28)
        return switch_statement(g);
    if (choice >= 22)
        return enqueue(g, output_queue(g), below(g, 2));
    if (choice >= 18)
        return dequeue(g, input_queue(g), true);
    if (choice >= 14)
        return note(g, scalar(g, 2));
    if (choice == 0) {
        model_node *put = enqueue(g, FIRST_LOOPBACK + g->program, false);
        return join(put, dequeue(g, put->which, false));
    }
    model_node *rows = choice < 3 ? readable(g, FIRST_VECTOR, FIRST_COUNTER) : NULL;
    if (rows) {
        rows = vector_from(g, rows);
        return assign(g, FIRST_VECTOR + below(g, 2), rows);
    }
    return assign_any(g, scalar(g, 2));
}

/* ---- Programs ---- */

/* What makes sure that the program ends: a count, or an input that every step reads. */
static model_node *opening(generator *g, model_program *program) {
    bool first = g->program == 0;
    program->steps =
        first && below(g, 3) == 0 ? g->stretch * ONE_OF(g, 0, 1, 9, 40, 40, 70, 150, 300) : -1;
    if ((program->steps >= 0 || g->pipeline->has_ports) && below(g, 2))
        return NULL;
    if (first && below(g, 4) == 0)
        return assign_any(g, ticket(g));
    return dequeue(g, input_queue(g), true);
}

static void generate_program(generator *g, model_program *program) {
    model *pipeline = g->pipeline;
    g->set = 3u << FIRST_KEPT | (variable_set)pipeline->has_ports << FED;
    g->budget = ONE_OF(g, 2, 4, 8, 16, 30);
    g->owes_failure = pipeline->failing_program == g->program;
    program->body = opening(g, program);
    while (g->budget > 0)
        program->body = join(program->body, statement(g));
    if (g->owes_failure)
        program->body = join(program->body, failure(g));
    for (int child = 1; child < pipeline->program_count; child++)
        if (pipeline->programs[child].parent == g->program)
            program->body = join(program->body, enqueue(g, FIRST_LINK + child, below(g, 2)));
    if (below(g, 2))
        program->body = join(program->body, note(g, scalar(g, 3)));
    for (int i = 0; i < 2 && pipeline->has_ports; i++) {
        pipeline->fetched[i] = readable(g, FIRST_SCALAR, FIRST_COUNTER)->which;
        g->set &= ~(1u << pipeline->fetched[i]);
    }
}

void model_generate(model *pipeline, uint64_t seed, model_recipe recipe) {
    int program_count = recipe.programs;
    generator *g = &(generator){
        .pipeline = pipeline, .seed = seed, .stretch = recipe.is_long ? LONG_STRETCH : 1};
    memset(pipeline, 0, sizeof *pipeline);
    pipeline->program_count = program_count;
    pipeline->programs[2].parent = below(g, 2);
    /* What a stopped program passed on depends on timing, so only the failing one may read it. */
    bool second_may_fail =
        program_count == 2 || (program_count == 3 && pipeline->programs[2].parent);
    pipeline->failing_program = !recipe.may_fail ? -1 : second_may_fail && below(g, 2);
    pipeline->has_ports = program_count == 1 && below(g, 4) == 0;
    pipeline->presets_kept = below(g, 3) == 0;
    pipeline->tickets = g->stretch * ONE_OF(g, 3, 60, 200, 400);
    int widest = recipe.is_long ? 4096 : ONE_OF(g, 1, 3, 8, 300);
    for (int queue = 0; queue < QUEUES; queue++) {
        pipeline->queues[queue].form =
            queue == FEED ? FORM_BARE : ONE_OF(g, FORM_BARE, FORM_BARE, FORM_PAIR, FORM_FIELDS);
        pipeline->queues[queue].capacity = below(g, 3) ? widest : 1 + below(g, widest);
        pipeline->queues[queue].length =
            below(g, 16) ? 30 + below(g, ONE_OF(g, 100, 400)) : below(g, 4);
        pipeline->queues[queue].length *= g->stretch;
    }
    for (; g->program < program_count; g->program++)
        generate_program(g, &pipeline->programs[g->program]);
    pipeline->shares_queues = below(g, 6) == 0;
}
