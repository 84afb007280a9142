#include "graph/trial.h"

#include "graph/rig.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

/* For threads on which cmocka cannot fail a test. */
#define REQUIRE(condition) \
    ((condition) ? (void)0 : (print_error("%s: %s\n", #condition, tq_last_error()), abort()))

/* A queue of the scope, and the thread that fills or empties it. */
typedef struct pump {
    tq_queue *queue, *own;
    enum item_form form;
    const model_queue *from;
    model_queue *to;
    pthread_t thread;
    bool running;
} pump;

/* The trial under way, which the user ops share. */
static struct {
    model_state state;
    pump pumps[QUEUES];
    trial *result;
} current;

/* ---- User ops ---- */

static uint64_t puts_on(int queue) {
    tq_queue_stats stats = {0};
    REQUIRE(tq_queue_get_stats(current.pumps[queue].queue, &stats) == TQ_OK);
    return stats.put;
}

static tq_status note(tq_call *call, int64_t program) {
    model_item item =
        model_note(number_in(tq_call_input(call, 0)), puts_on(FIRST_OUTPUT_A + program),
                   puts_on(FIRST_OUTPUT_B + program));
    model_append(&current.result->seen.queues[FIRST_NOTES + program], item, 0);
    return TQ_OK;
}

static tq_status ticket(tq_call *call) {
    int64_t number;
    if (!model_apply(USER_TICKET, 0, 0, &current.state, &number))
        return TQ_END;
    return set_number(call, number);
}

static tq_status run_user_op(tq_call *call, void *name) {
    enum user_op op = (const char *const *)name - model_user_op_names;
    if (op == USER_TICKET || op == USER_TICKET_BLOCKING)
        return ticket(call);
    int64_t number = number_in(tq_call_input(call, 1));
    if (op == USER_NOTE || op == USER_NOTE_BLOCKING)
        return note(call, number);

    tq_tensor *input = tq_call_input(call, 0), *output = NULL;
    /* So that steps overtake each other wherever they can. */
    if (op <= USER_MIX_BLOCKING && number_in(input) % 64 == 1)
        sched_yield();
    if (op == USER_MIX_IN_PLACE) {
        REQUIRE(input = output = tq_call_update(call, 0));
    } else if (op != USER_VETO) {
        REQUIRE(tq_tensor_new(op == USER_CHANCE ? TQ_BOOL : TQ_INT64, tq_tensor_rank(input),
                              tq_tensor_shape(input), &output) == TQ_OK);
        tq_call_set_output(call, 0, output);
    }
    for (size_t i = 0; i < tq_tensor_count(input); i++) {
        int64_t result;
        if (!model_apply(op, ((int64_t *)tq_tensor_data(input))[i], number, &current.state,
                         &result))
            return tq_fail(TQ_FAILED, "an unlucky number");
        if (op == USER_CHANCE)
            ((bool *)tq_tensor_data(output))[i] = result;
        else if (output)
            ((int64_t *)tq_tensor_data(output))[i] = result;
    }
    return TQ_OK;
}

int trial_register_ops(void **state __attribute__((unused))) {
    for (enum user_op op = 0; op < USER_OPS; op++) {
        const char *name = model_user_op_names[op];
        assert_ok(tq_op_register(&(tq_user_op){
            .name = name,
            .inputs = strstr(name, "ticket") ? 0 : 2,
            .outputs = op < USER_NOTE,
            .run = run_user_op,
            .context = (void *)&model_user_op_names[op],
            .blocking = strstr(name, "blocking"),
        }));
    }
    return 0;
}

int trial_unregister_ops(void **state __attribute__((unused))) {
    for (enum user_op op = 0; op < USER_OPS; op++)
        assert_ok(tq_op_unregister(model_user_op_names[op]));
    return 0;
}

/* ---- Items ---- */

static tq_item *item_from(const model_item *item, enum item_form form) {
    static const char *const paths[][2] = {{""}, {"(0)", "(1)"}, {"left", "right"}};
    tq_leaf leaves[2] = {{0}};
    for (int i = 0; i < item->leaf_count; i++) {
        leaves[i] = (tq_leaf){.path = paths[form][i]};
        REQUIRE(tq_tensor_from(TQ_INT64, 0, NULL, item->leaves[i].at, &leaves[i].tensor) == TQ_OK);
    }
    tq_item *made;
    REQUIRE(tq_item_new(leaves, item->leaf_count, &made) == TQ_OK);
    tq_tensor_release(leaves[0].tensor);
    tq_tensor_release(leaves[1].tensor);
    return made;
}

static model_value value_from(const tq_tensor *tensor) {
    REQUIRE(tensor && tq_tensor_dtype(tensor) == TQ_INT64);
    REQUIRE(tq_tensor_rank(tensor) <= 1 && tq_tensor_count(tensor) <= MAX_ROWS);
    model_value value = {.rows = tq_tensor_rank(tensor) ? tq_tensor_shape(tensor)[0] : -1};
    memcpy(value.at, tq_tensor_data(tensor), tq_tensor_bytes(tensor));
    return value;
}

/* ---- Pumps ---- */

static void *fill(void *argument) {
    pump *self = argument;
    for (size_t i = 0; i < self->from->count; i++) {
        tq_item *item = item_from(&self->from->entries[i].item, self->form);
        REQUIRE(tq_queue_put(self->own, item, TQ_FOREVER) == TQ_OK);
    }
    REQUIRE(tq_queue_close(self->own) == TQ_OK);
    return NULL;
}

static void drain(tq_queue *queue, model_queue *to, double timeout) {
    for (tq_lease lease; tq_queue_take(queue, &lease, timeout) == TQ_OK;) {
        model_item item = {.leaf_count = (int64_t)tq_item_leaf_count(lease.item)};
        REQUIRE(item.leaf_count <= 2);
        for (int i = 0; i < item.leaf_count; i++)
            item.leaves[i] = value_from(tq_item_leaf(lease.item, i).tensor);
        model_append(to, item, 0);
        to->entries[to->count - 1].taken_in = lease.failures;
        tq_queue_settle(queue, &lease, 1);
    }
}

static void *empty(void *argument) {
    pump *self = argument;
    drain(self->own, self->to, TQ_FOREVER);
    return NULL;
}

/* A queue with room for everything gets no thread, so the run finds it full and runs far ahead. */
static void start_pump(const model *shape, int which, const model_outcome *serial,
                       tq_scope *scope) {
    pump *self = &current.pumps[which];
    *self = (pump){.form = shape->queues[which].form,
                   .from = &serial->queues[which],
                   .to = &current.result->seen.queues[which]};
    size_t capacity = shape->queues[which].capacity;
    tq_queue_options options = {.capacity = capacity};
    assert_ok(shape->shares_queues ? tq_queue_open(NULL, &options, &self->queue)
                                   : tq_queue_new(&options, &self->queue));
    assert_ok(tq_queue_dup(self->queue, &self->own));
    if (which != FEED && which != FETCH)
        assert_ok(tq_scope_set_queue(scope, model_queue_name(which).text, self->queue));
    self->running = self->from->count > capacity;
    if (self->running)
        assert_int_equal(pthread_create(&self->thread, NULL, which <= FEED ? fill : empty, self),
                         0);
    else if (which <= FEED)
        fill(self);
}

static void stop_pump(int which) {
    pump *self = &current.pumps[which];
    if (which > FEED)
        tq_queue_close(self->own);
    if (which <= FEED || !self->running)
        drain(self->own, self->to, PATIENCE);
    if (self->running)
        pthread_join(self->thread, NULL);
    tq_queue_release(self->own);
    tq_queue_release(self->queue);
}

static bool has_pump(const model *shape, int which, unsigned threads) {
    if (which == FEED || which == FETCH)
        return shape->has_ports && threads > 0;
    return which < FEED || (which >= FIRST_OUTPUT_A && which < FETCH &&
                            (which - FIRST_OUTPUT_A) % MAX_PROGRAMS < shape->program_count);
}

/* ---- Runs ---- */

static void keep_status(trial *result, tq_status status) {
    result->status = status;
    snprintf(result->message, sizeof result->message, "%s", status ? tq_last_error() : "");
}

static void run_whole(const model *shape, tq_pipeline *pipeline, const tq_run_options *options,
                      int stops, uint64_t stop_step, trial *result) {
    tq_run *run = NULL;
    tq_status status = tq_run_start(pipeline, options, &run);
    for (int stop = 0; run && stop < stops; stop++) {
        while (tq_run_steps(run, 0) < stop_step && tq_run_wait(run, 20e-6) == TQ_TIMEOUT)
            continue;
        tq_run_stop(run);
    }
    keep_status(result, status == TQ_OK ? tq_run_wait(run, PATIENCE) : status);
    for (int program = 0; run && program < shape->program_count; program++)
        result->seen.steps[program] = (int64_t)tq_run_steps(run, program);
    tq_run_free(run);
}

static void run_step_by_step(const model *shape, tq_pipeline *pipeline,
                             const tq_run_options *options, const model_queue *feed,
                             trial *result) {
    for (int64_t *step = result->seen.steps; *step != shape->programs[0].steps; ++*step) {
        if (shape->has_ports && (size_t)*step == feed->count)
            return;
        tq_tensor *fed =
            shape->has_ports ? new_number(feed->entries[*step].item.leaves[0].at[0]) : NULL;
        tq_tensor *fetched[2] = {0};
        tq_status status = tq_pipeline_step(pipeline, options, &fed, fetched, PATIENCE);
        tq_tensor_release(fed);
        keep_status(result, status == TQ_END ? TQ_OK : status);
        if (status != TQ_OK)
            return;
        if (shape->has_ports)
            model_append(&result->seen.queues[FETCH],
                         (model_item){2, {value_from(fetched[0]), value_from(fetched[1])}}, 0);
        tq_tensor_release(fetched[0]);
        tq_tensor_release(fetched[1]);
    }
}

static void preset_kept(const model *shape, tq_scope *scope) {
    for (int program = 0; shape->presets_kept && program < shape->program_count; program++) {
        tq_tensor *value = new_number(PRESET_KEPT);
        assert_ok(tq_scope_set(scope, model_variable_name(program, FIRST_KEPT).text, value));
        tq_tensor_release(value);
    }
}

static void read_kept(const model *shape, tq_scope *scope, trial *result) {
    for (int program = 0; program < shape->program_count; program++) {
        for (int i = 0; i < FED - FIRST_KEPT; i++) {
            tq_tensor *value = NULL;
            model_name name = model_variable_name(program, FIRST_KEPT + i);
            result->stored[program][i] = tq_scope_get(scope, name.text, &value) == TQ_OK;
            result->seen.kept[program][i] = value ? number_in(value) : 0;
            tq_tensor_release(value);
        }
    }
}

void trial_run(const model *shape, tq_pipeline *pipeline, const model_outcome *serial,
               trial_way way, trial *result) {
    *result = (trial){0};
    memset(&current, 0, sizeof current);
    current.state.tickets_left = shape->tickets;
    current.result = result;
    tq_run_options options = {.threads = way.threads};
    assert_ok(tq_scope_new(&options.scope));
    preset_kept(shape, options.scope);
    for (int queue = 0; queue < QUEUES; queue++)
        if (has_pump(shape, queue, way.threads))
            start_pump(shape, queue, serial, options.scope);

    model_name names[] = {model_variable_name(0, FED), model_variable_name(0, shape->fetched[0]),
                          model_variable_name(0, shape->fetched[1])};
    const char *ports[] = {names[0].text, names[1].text, names[2].text};
    if (shape->has_ports)
        options.ports = (tq_ports){ports, 1, ports + 1, 2};
    options.feed = current.pumps[FEED].queue;
    options.fetch = current.pumps[FETCH].queue;
    if (way.threads > 0)
        run_whole(shape, pipeline, &options, way.stops, serial->steps[0] / 3, result);
    else
        run_step_by_step(shape, pipeline, &options, &serial->queues[FEED], result);

    read_kept(shape, options.scope, result);
    /* Outputs first: their items hold those of the inputs. */
    for (int queue = QUEUES; queue-- > 0;)
        if (current.pumps[queue].queue)
            stop_pump(queue);
    tq_scope_release(options.scope);
}
