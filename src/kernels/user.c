/*
 * One mutex guards the list of registered ops. The list holds a reference to each, as does every
 * site, and the last one to let go calls the user's `release`, outside the lock.
 */
#include "kernels/user.h"

#include "kernels/table.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 255 };

typedef struct user_op {
    tq_user_op given;
    tq_op op;
    atomic_size_t references;
    struct user_op *next;
    char name[];
} user_op;

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static user_op *registered;

static void lock_registry(void) {
    pthread_mutex_lock(&registry_lock);
}

static void unlock_registry(void) {
    pthread_mutex_unlock(&registry_lock);
}

__attribute__((constructor)) static void guard_forks(void) {
    pthread_atfork(lock_registry, unlock_registry, unlock_registry);
}

static user_op *user_of(const tq_op *op) {
    return TQ_CONTAINER_OF(op, user_op, op);
}

/* ---- Calls ---- */

tq_tensor *tq_call_input(const tq_call *call, size_t index) {
    if (TQ_UNLIKELY(index >= call->site->input_count))
        return NULL;
    /* An input that tq_call_update has moved is now the output. */
    return TQ_LIKELY(call->inputs[index]) ? call->inputs[index] : call->outputs[index];
}

void tq_call_set_output(tq_call *call, size_t index, tq_tensor *tensor) {
    tq_tensor *unwanted = tensor;
    if (TQ_LIKELY(index < call->site->output_count)) {
        unwanted = call->outputs[index];
        call->outputs[index] = tensor;
    }
    if (TQ_UNLIKELY(unwanted))
        tq_drop(unwanted);
}

__attribute__((noinline)) static tq_tensor *update_a_copy(tq_call *call, size_t index) {
    if (index >= call->site->input_count || index >= call->site->output_count) {
        tq_fail(TQ_RANGE, "there is no input and output %zu to update", index);
        return NULL;
    }
    if (!call->outputs[index])
        call->outputs[index] = tq_tensor_retain(call->inputs[index]);
    if (!call->outputs[index] || tq_tensor_unshare(&call->outputs[index]) != TQ_OK) {
        tq_call_set_output(call, index, NULL);
        return NULL;
    }
    return call->outputs[index];
}

tq_tensor *tq_call_update(tq_call *call, size_t index) {
    const tq_site *site = call->site;
    if (TQ_LIKELY(index < site->output_count && index < site->input_count)) {
        tq_tensor *input = call->inputs[index];
        if (TQ_LIKELY((call->movable >> index & 1) && input && !call->outputs[index] &&
                      tq_is_writable(input))) {
            call->inputs[index] = NULL;
            return call->outputs[index] = input;
        }
    }
    return update_a_copy(call, index);
}

uint64_t tq_call_step(const tq_call *call) {
    return call->step;
}

tq_status tq_user_result(const tq_call *call, tq_status status) {
    for (size_t index = 0; status == TQ_OK && index < call->site->output_count; index++)
        if (!call->outputs[index])
            return tq_fail(TQ_FAILED, "it returned without setting output %zu", index);
    if (status == TQ_OK)
        return TQ_OK;
    if (status == TQ_END && call->site->op->role == TQ_ROLE_SOURCE)
        return TQ_END;
    if (status == TQ_END)
        return tq_fail(TQ_FAILED, "it returned TQ_END, which only an op with no inputs may do");
    if ((unsigned)status > TQ_CORRUPT)
        return tq_fail(TQ_FAILED, "it returned %d, which is not a tq_status", (int)status);
    if (!*tq_last_error())
        return tq_fail(status, "it failed with status %d and no message", (int)status);
    return status;
}

static tq_status run_user(tq_call *call) {
    const tq_user_op *given = &user_of(call->site->op)->given;
    return tq_user_result(call, given->run(call, given->context));
}

const tq_user_op *tq_user_op_of(const tq_op *op) {
    return op->run == run_user ? &user_of(op)->given : NULL;
}

static tq_status prepare_user(tq_site *site) {
    const tq_user_op *given = &user_of(site->op)->given;
    if (site->input_count != given->inputs)
        return tq_fail(TQ_TYPE, "takes %zu input%s, not %zu", given->inputs,
                       given->inputs == 1 ? "" : "s", site->input_count);
    const tq_arg *workers = site->params[1];
    if (!workers)
        return TQ_OK;
    TQ_TRY(tq_check_count(site, 1, TQ_MAX_WORKERS));
    site->workers = (unsigned)workers->as.integer;
    return TQ_OK;
}

/* ---- The registry ---- */

static user_op **link_to(const char *name) {
    user_op **link = &registered;
    while (*link && strcmp((*link)->name, name) != 0)
        link = &(*link)->next;
    return link;
}

static tq_status fail_unknown_locked(const char *name) {
    tq_suggestion suggestion = {.typed = name};
    tq_built_in_suggest(&suggestion);
    for (const user_op *user = registered; user; user = user->next)
        tq_suggest(&suggestion, user->name);
    return tq_fail_unknown(TQ_NOT_FOUND, "op", &suggestion);
}

static tq_status look_up(const char *name, bool keep, const tq_op **op) {
    if (!name)
        return tq_fail(TQ_INVALID, "an op's name cannot be NULL");
    if ((*op = tq_built_in_find(name)))
        return TQ_OK;
    lock_registry();
    user_op *user = *link_to(name);
    tq_status status = user ? TQ_OK : fail_unknown_locked(name);
    if (user) {
        atomic_fetch_add_explicit(&user->references, keep, memory_order_relaxed);
        *op = &user->op;
    }
    unlock_registry();
    return status;
}

tq_status tq_op_find(const char *name, const tq_op **op) {
    return look_up(name, false, op);
}

tq_status tq_op_acquire(const char *name, const tq_op **op) {
    return look_up(name, true, op);
}

void tq_op_release(const tq_op *op) {
    if (op->run != run_user)
        return;
    user_op *user = user_of(op);
    /* Each holder's release pairs with the last one's acquire, so no use outlasts the context. */
    if (atomic_fetch_sub_explicit(&user->references, 1, memory_order_acq_rel) > 1)
        return;
    if (user->given.release)
        user->given.release(user->given.context);
    free(user);
}

static bool is_identifier(const char *name) {
    static const char allowed[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    return name[0] > '9' && name[strspn(name, allowed)] == '\0';
}

static tq_status check_definition(const tq_user_op *op) {
    if (!op || !op->name || !op->run)
        return tq_fail(TQ_INVALID, "a user op needs a name and a function");
    if (strlen(op->name) > LONGEST_NAME)
        return tq_fail(TQ_LIMIT, "an op's name has at most %d characters", LONGEST_NAME);
    if (!is_identifier(op->name))
        return tq_fail(TQ_INVALID,
                       "'%s' cannot name an op: use letters, digits and '_', and no digit first",
                       op->name);
    if (op->inputs > TQ_MAX_OPERANDS || op->outputs > TQ_MAX_OPERANDS)
        return tq_fail(TQ_LIMIT, "op '%s' has more than %d inputs or outputs", op->name,
                       TQ_MAX_OPERANDS);
    if (tq_built_in_find(op->name))
        return tq_fail(TQ_EXISTS, "op '%s' is built in", op->name);
    return TQ_OK;
}

static tq_role role_of(const tq_user_op *op) {
    if (op->outputs == 0)
        return TQ_ROLE_EFFECT;
    return op->inputs == 0 ? TQ_ROLE_SOURCE : TQ_ROLE_ORDERED;
}

tq_status tq_op_register(const tq_user_op *op) {
    TQ_TRY(check_definition(op));
    size_t name_size = strlen(op->name) + 1;
    user_op *user = calloc(1, sizeof *user + name_size);
    if (!user)
        return tq_no_memory();
    user->given = *op;
    user->given.name = memcpy(user->name, op->name, name_size);
    user->op = (tq_op){
        .name = user->name,
        .summary = "A user op.",
        .params = {{"inputs", TQ_PARAM_TENSORS, true}, {"workers", TQ_PARAM_INT, true}},
        .outputs = (int)op->outputs,
        .role = role_of(op),
        .blocking = op->blocking,
        .items = op->items,
        .prepare = prepare_user,
        .run = run_user,
    };
    atomic_init(&user->references, 1);

    lock_registry();
    user_op **link = link_to(op->name);
    bool taken = *link;
    if (!taken)
        *link = user;
    unlock_registry();
    if (!taken)
        return TQ_OK;
    free(user);
    return tq_fail(TQ_EXISTS, "op '%s' is already registered", op->name);
}

tq_status tq_op_unregister(const char *name) {
    if (!name || tq_built_in_find(name))
        return tq_fail(TQ_INVALID, "only a user op can be unregistered");
    lock_registry();
    user_op **link = link_to(name), *user = *link;
    tq_status status = user ? TQ_OK : fail_unknown_locked(name);
    if (user)
        *link = user->next;
    unlock_registry();
    if (user)
        tq_op_release(&user->op);
    return status;
}
