/* The serial meaning: one program after another, a step at a time, over queues with no bound. */
#include "graph/model.h"

#include "support/test.h"

#include <stdlib.h>

typedef struct machine {
    const model *pipeline;
    model_outcome *outcome;
    model_state state;
    int program;
    int64_t step;
    model_value variables[VARIABLES];
} machine;

static uint64_t hash(int64_t value, int64_t salt) {
    return next_random(&(uint64_t){(uint64_t)value * 31 + (uint64_t)salt});
}

static model_value scalar(int64_t number) {
    return (model_value){.rows = -1, .at = {number}};
}

bool model_apply(enum user_op op, int64_t input, int64_t number, model_state *state,
                 int64_t *result) {
    switch (op) {
    case USER_BELOW:
        *result = (int64_t)(hash(input, 1) % (uint64_t)number);
        return true;
    case USER_CHANCE:
        *result = (int64_t)(hash(input, 2) % 100) < number;
        return true;
    case USER_TRIP:
    case USER_VETO:
        *result = input;
        return hash(input, 3) % (uint64_t)number != 0;
    case USER_TALLY:
    case USER_TALLY_BLOCKING:
        *result = state->tallies[number] = (int64_t)hash(state->tallies[number], input);
        return true;
    case USER_TICKET:
    case USER_TICKET_BLOCKING:
        *result = state->tickets_left;
        return state->tickets_left-- > 0;
    default:
        *result = (int64_t)hash(input, number);
        return true;
    }
}

model_item model_note(int64_t value, uint64_t put_on_a, uint64_t put_on_b) {
    return (model_item){2, {scalar(value), {2, {(int64_t)put_on_a, (int64_t)put_on_b}}}};
}

void model_append(model_queue *queue, model_item item, int64_t step) {
    if (queue->count == queue->room) {
        queue->room = 2 * queue->room + 64;
        queue->entries = reallocarray(queue->entries, queue->room, sizeof *queue->entries);
        if (!queue->entries)
            abort();
    }
    queue->entries[queue->count++] = (model_entry){.item = item, .put_in = step};
}

/* ---- Expressions. Here and below, false means that the step broke off. ---- */

static int64_t combine(int64_t left, enum binary_op op, int64_t right) {
    switch (op) {
    case ADD:
        return (int64_t)((uint64_t)left + (uint64_t)right);
    case SUBTRACT:
        return (int64_t)((uint64_t)left - (uint64_t)right);
    case MULTIPLY:
        return (int64_t)((uint64_t)left * (uint64_t)right);
    case MAXIMUM:
    case OR:
        return left > right ? left : right;
    case MINIMUM:
    case AND:
        return left < right ? left : right;
    case LESS:
        return left < right;
    default:
        return left == right;
    }
}

static int64_t length(const model_value *value) {
    return value->rows < 0 ? 1 : value->rows;
}

static bool fail_at(machine *m, const model_node *op) {
    m->outcome->failed = op;
    return false;
}

static bool call_user(machine *m, const model_node *op, model_value *value) {
    if (op->which == USER_NOTE || op->which == USER_NOTE_BLOCKING) {
        model_queue *own = m->outcome->queues + m->program;
        model_append(&own[FIRST_NOTES],
                     model_note(value->at[0], own[FIRST_OUTPUT_A].count, own[FIRST_OUTPUT_B].count),
                     m->step);
        return true;
    }
    for (int64_t i = 0; i < length(value); i++)
        if (!model_apply(op->which, value->at[i], op->number, &m->state, &value->at[i]))
            return op->left && fail_at(m, op);
    return true;
}

static bool compute(machine *m, const model_node *op, model_value *value) {
    model_value right = {0};
    *value = scalar(op->number);
    if ((op->left && !compute(m, op->left, value)) || (op->right && !compute(m, op->right, &right)))
        return false;
    switch (op->kind) {
    case NODE_VARIABLE:
        *value = m->variables[op->which];
        return true;
    case NODE_BINARY:
        for (int64_t i = 0; i < length(value); i++)
            value->at[i] = combine(value->at[i], op->which, right.at[0]);
        return true;
    case NODE_USER:
        return call_user(m, op, value);
    case NODE_SUM:
        for (int64_t i = 1; i < value->rows; i++)
            value->at[0] = combine(value->at[0], ADD, value->at[i]);
        *value = scalar(value->at[0]);
        return true;
    case NODE_THREES:
        value->at[0] *= 3;
        return value->at[0] >= 0 || fail_at(m, op);
    default:
        return true;
    }
}

/* ---- Statements ---- */

static bool enqueue(machine *m, const model_node *op) {
    model_item whole = {.leaf_count = op->right ? 2 : 1};
    if (!compute(m, op->left, &whole.leaves[0]) ||
        (op->right && !compute(m, op->right, &whole.leaves[1])))
        return false;
    bool split = op->number;
    for (int64_t row = 0; row < (split ? whole.leaves[0].rows : 1); row++) {
        model_item item = whole;
        for (int leaf = 0; split && leaf < item.leaf_count; leaf++)
            item.leaves[leaf] = scalar(whole.leaves[leaf].at[row]);
        model_append(&m->outcome->queues[op->which], item, m->step);
    }
    return true;
}

static const model_item *take(machine *m, int which) {
    model_queue *queue = &m->outcome->queues[which];
    if (queue->taken == queue->count)
        return NULL;
    queue->entries[queue->taken].taken_in = m->step;
    return &queue->entries[queue->taken++].item;
}

static bool dequeue(machine *m, const model_node *op) {
    model_value leaves[2] = {{0}};
    int64_t batch = op->number, rows = 0;
    for (const model_item *item; rows < (batch ? batch : 1) && (item = take(m, op->which)); rows++)
        for (int leaf = 0; leaf < 2; leaf++)
            leaves[leaf].at[rows] = item->leaves[leaf].at[0];
    if (rows == 0)
        return false;
    leaves[0].rows = leaves[1].rows = batch ? rows : -1;
    m->variables[op->left->which] = leaves[op->swapped];
    if (op->right)
        m->variables[op->right->which] = leaves[!op->swapped];
    return true;
}

static bool execute_all(machine *m, const model_node *list);

/* Of a case or a loop. */
static bool decide(machine *m, const model_node *op, bool *taken) {
    model_value condition = scalar(true);
    bool went_on = execute_all(m, op->before) && (!op->left || compute(m, op->left, &condition));
    *taken = condition.at[0];
    return went_on;
}

static bool execute(machine *m, const model_node *op) {
    model_value value;
    bool taken = false;
    switch (op->kind) {
    case NODE_ASSIGN:
        if (!compute(m, op->left, &value))
            return false;
        m->variables[op->which] = value;
        return true;
    case NODE_ENQUEUE:
        return enqueue(m, op);
    case NODE_DEQUEUE:
        return dequeue(m, op);
    case NODE_SWITCH:
        for (const model_node *arm = op->body; arm && !taken; arm = arm->next)
            if (!decide(m, arm, &taken) || (taken && !execute_all(m, arm->body)))
                return false;
        return true;
    case NODE_LOOP:
        do {
            if (!decide(m, op, &taken) || (taken && !execute_all(m, op->body)))
                return false;
        } while (taken);
        return true;
    default:
        return compute(m, op->left, &value);
    }
}

static bool execute_all(machine *m, const model_node *list) {
    while (list && execute(m, list))
        list = list->next;
    return !list;
}

/* ---- Runs ---- */

static bool run_step(machine *m) {
    const model *pipeline = m->pipeline;
    if (pipeline->has_ports) {
        const model_item *fed = take(m, FEED);
        if (!fed)
            return false;
        m->variables[FED] = fed->leaves[0];
    }
    if (!execute_all(m, pipeline->programs[m->program].body))
        return false;
    model_item fetched = {2,
                          {m->variables[pipeline->fetched[0]], m->variables[pipeline->fetched[1]]}};
    if (pipeline->has_ports)
        model_append(&m->outcome->queues[FETCH], fetched, m->step);
    return true;
}

static void commit(machine *m) {
    model_queue *queues = m->outcome->queues;
    for (int i = FIRST_KEPT; i < FED; i++)
        m->outcome->kept[m->program][i - FIRST_KEPT] = m->variables[i].at[0];
    for (int i = 0; i <= FEED && m->program == 0; i++)
        queues[i].settled = queues[i].taken;
    queues[FIRST_LINK + m->program].settled = queues[FIRST_LINK + m->program].taken;
    m->outcome->steps[m->program] = m->step;
}

static void run_program(machine *m, int64_t steps) {
    m->variables[FIRST_KEPT] = scalar(m->pipeline->presets_kept ? PRESET_KEPT : INITIAL_KEPT);
    m->variables[FIRST_KEPT + 1] = scalar(INITIAL_KEPT);
    for (m->step = 0, commit(m); m->step != steps && run_step(m); commit(m))
        m->step++;
}

void model_evaluate(const model *pipeline, int64_t first_steps, model_outcome *outcome) {
    *outcome = (model_outcome){0};
    for (int queue = 0; queue <= FEED; queue++) {
        for (int i = 0; i < pipeline->queues[queue].length; i++) {
            model_item item = {.leaf_count = pipeline->queues[queue].form == FORM_BARE ? 1 : 2};
            for (int leaf = 0; leaf < item.leaf_count; leaf++)
                item.leaves[leaf] = scalar((int64_t)hash(i, 2 * queue + leaf));
            model_append(&outcome->queues[queue], item, 0);
        }
    }
    machine m = {.pipeline = pipeline, .outcome = outcome, .state.tickets_left = pipeline->tickets};
    for (; m.program < pipeline->program_count; m.program++)
        run_program(&m, m.program == 0 && first_steps >= 0 ? first_steps
                                                           : pipeline->programs[m.program].steps);
}

void model_outcome_free(model_outcome *outcome) {
    for (int queue = 0; queue < QUEUES; queue++)
        free(outcome->queues[queue].entries);
}
