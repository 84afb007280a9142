/* One mutex guards a scope. Old values and queues are released outside it: that may run user code.
 */
#include "graph/scope.h"

#include "core/array.h"
#include "core/item.h"
#include "core/names.h"
#include "core/suggest.h"
#include "graph/program.h"
#include "kernels/random.h"

#include <stdlib.h>
#include <sys/queue.h>

typedef struct named {
    char *name;
    tq_tensor *value;
    tq_queue *queue;
    size_t claims;
    bool claimed_to_write;
} named;

struct tq_scope {
    atomic_size_t references;
    pthread_mutex_t lock;
    TQ_ARRAY(named) entries;
    tq_names names;
    uint64_t seed, keys_given;
    LIST_ENTRY(tq_scope) link;
};

/* ---- Forks: the child gets every scope unlocked, and free of the runs that it does not have ----
 */

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, tq_scope) scopes;

static void lock_scopes(void) {
    pthread_mutex_lock(&list_lock);
    for (tq_scope *scope = LIST_FIRST(&scopes); scope; scope = LIST_NEXT(scope, link))
        pthread_mutex_lock(&scope->lock);
}

static void unlock_scopes(void) {
    for (tq_scope *scope = LIST_FIRST(&scopes); scope; scope = LIST_NEXT(scope, link))
        pthread_mutex_unlock(&scope->lock);
    pthread_mutex_unlock(&list_lock);
}

static void drop_claims_in_child(void) {
    for (tq_scope *scope = LIST_FIRST(&scopes); scope; scope = LIST_NEXT(scope, link))
        TQ_EACH (entry, scope->entries)
            entry->claims = 0;
    unlock_scopes();
}

/* Later than the pool's and the queues' handlers, so that a fork takes their locks after these. */
static void guard_forks(void) {
    pthread_atfork(lock_scopes, unlock_scopes, drop_claims_in_child);
}

/* ---- Scopes ---- */

tq_status tq_scope_new(tq_scope **scope) {
    *scope = malloc(sizeof **scope);
    if (!*scope)
        return tq_no_memory();
    **scope = (tq_scope){.references = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    static pthread_once_t guarded = PTHREAD_ONCE_INIT;
    pthread_once(&guarded, guard_forks);
    pthread_mutex_lock(&list_lock);
    LIST_INSERT_HEAD(&scopes, *scope, link);
    pthread_mutex_unlock(&list_lock);
    return TQ_OK;
}

tq_scope *tq_scope_retain(tq_scope *scope) {
    scope->references++;
    return scope;
}

void tq_scope_release(tq_scope *scope) {
    if (!scope || --scope->references > 0)
        return;
    pthread_mutex_lock(&list_lock);
    LIST_REMOVE(scope, link);
    pthread_mutex_unlock(&list_lock);
    tq_names_clear(&scope->names);
    TQ_EACH (entry, scope->entries) {
        tq_tensor_release(entry->value);
        tq_queue_release(entry->queue);
        free(entry->name);
    }
    free(scope->entries.items);
    free(scope);
}

static named *find(tq_scope *scope, const char *name) {
    uint32_t index;
    return name && tq_names_find(&scope->names, name, &index) ? &scope->entries.items[index] : NULL;
}

static tq_status find_or_add(tq_scope *scope, const char *name, named **entry) {
    if ((*entry = find(scope, name)))
        return TQ_OK;
    TQ_TRY(TQ_RESERVE(scope->entries, 1));
    *entry = &scope->entries.items[scope->entries.count];
    **entry = (named){0};
    TQ_TRY(tq_copy_name("variable or queue", name, &(*entry)->name));
    tq_status status = tq_names_add(&scope->names, (*entry)->name, (uint32_t)scope->entries.count);
    if (status == TQ_OK)
        scope->entries.count++;
    else
        free((*entry)->name);
    return status;
}

static tq_status find_unclaimed(tq_scope *scope, const char *name, bool writes, named **entry) {
    TQ_TRY(find_or_add(scope, name, entry));
    if ((*entry)->claims > 0 && (writes || (*entry)->claimed_to_write))
        return tq_fail(TQ_CONFLICT,
                       "var '%s' is in use by a running program, and the two would race", name);
    return TQ_OK;
}

static tq_status fail_unknown(tq_scope *scope, const char *name, bool queue) {
    tq_suggestion suggestion = {.typed = name ? name : ""};
    pthread_mutex_lock(&scope->lock);
    TQ_EACH (entry, scope->entries)
        if (queue ? entry->queue != NULL : entry->value != NULL)
            tq_suggest(&suggestion, entry->name);
    pthread_mutex_unlock(&scope->lock);
    return tq_fail_unknown(TQ_NOT_FOUND, queue ? "queue" : "variable", &suggestion);
}

const char *tq_scope_name(tq_scope *scope, size_t index) {
    pthread_mutex_lock(&scope->lock);
    const char *name = index < scope->entries.count ? scope->entries.items[index].name : NULL;
    pthread_mutex_unlock(&scope->lock);
    return name;
}

/* ---- Variables ---- */

static void swap_values(tq_tensor **a, tq_tensor **b) {
    tq_tensor *was_a = *a;
    *a = *b;
    *b = was_a;
}

tq_status tq_scope_set(tq_scope *scope, const char *name, tq_tensor *value) {
    tq_item *kept = tq_item_of(tq_tensor_retain(value));
    tq_status status = kept ? tq_item_detach(&kept) : TQ_OK;
    value = tq_header_of(kept);
    named *entry;
    pthread_mutex_lock(&scope->lock);
    if (status == TQ_OK && (status = find_unclaimed(scope, name, true, &entry)) == TQ_OK)
        swap_values(&entry->value, &value);
    pthread_mutex_unlock(&scope->lock);
    tq_tensor_release(value);
    return status;
}

tq_status tq_scope_get(tq_scope *scope, const char *name, tq_tensor **value) {
    pthread_mutex_lock(&scope->lock);
    named *entry = find(scope, name);
    *value = entry ? tq_tensor_retain(entry->value) : NULL;
    pthread_mutex_unlock(&scope->lock);
    return *value ? TQ_OK : fail_unknown(scope, name, false);
}

tq_status tq_scope_claim(tq_scope *scope, const char *name, bool writes, tq_claim *claim,
                         tq_tensor **value) {
    named *entry;
    pthread_mutex_lock(&scope->lock);
    tq_status status = find_unclaimed(scope, name, writes, &entry);
    if (status == TQ_OK) {
        entry->claims++;
        entry->claimed_to_write = writes;
        *claim = (tq_claim){(uint32_t)(entry - scope->entries.items), writes};
        *value = tq_tensor_retain(entry->value);
    }
    pthread_mutex_unlock(&scope->lock);
    return status;
}

void tq_scope_initialise(tq_scope *scope, tq_claim claim, tq_tensor **value) {
    tq_tensor *offered = *value;
    pthread_mutex_lock(&scope->lock);
    named *entry = &scope->entries.items[claim.entry];
    if (!entry->value)
        entry->value = tq_keep(offered);
    *value = tq_keep(entry->value);
    pthread_mutex_unlock(&scope->lock);
    tq_drop(offered);
}

void tq_scope_unclaim(tq_scope *scope, tq_claim claim, tq_tensor *value) {
    pthread_mutex_lock(&scope->lock);
    named *entry = &scope->entries.items[claim.entry];
    entry->claims -= entry->claims > 0; /* 0 if this step's own user op has forked */
    if (claim.writes)
        swap_values(&entry->value, &value);
    pthread_mutex_unlock(&scope->lock);
    tq_tensor_release(value);
}

/* ---- Queues ---- */

/* Takes `handle`, even on failure. */
static tq_status put_queue(tq_scope *scope, const char *name, tq_queue *handle, bool replace) {
    named *entry;
    pthread_mutex_lock(&scope->lock);
    tq_status status = find_or_add(scope, name, &entry);
    if (status == TQ_OK && !replace && (entry->queue || entry->value))
        status = tq_fail(TQ_EXISTS, "the scope already has a %s '%s'",
                         entry->queue ? "queue" : "variable", name);
    if (status == TQ_OK) {
        tq_queue *old = entry->queue;
        entry->queue = handle;
        handle = old;
    }
    pthread_mutex_unlock(&scope->lock);
    tq_queue_release(handle);
    return status;
}

tq_status tq_scope_set_queue(tq_scope *scope, const char *name, tq_queue *queue) {
    tq_queue *handle = NULL;
    if (queue)
        TQ_TRY(tq_queue_dup(queue, &handle));
    return put_queue(scope, name, handle, true);
}

tq_status tq_scope_make_queue(tq_scope *scope, const char *name, size_t capacity) {
    tq_queue *queue;
    TQ_TRY(tq_queue_new(&(tq_queue_options){.capacity = capacity}, &queue));
    return put_queue(scope, name, queue, false);
}

tq_status tq_scope_find_queue(tq_scope *scope, const char *name, tq_queue **queue) {
    *queue = NULL;
    pthread_mutex_lock(&scope->lock);
    named *entry = find(scope, name);
    tq_status status = entry && entry->queue ? tq_queue_dup(entry->queue, queue) : TQ_OK;
    pthread_mutex_unlock(&scope->lock);
    return status;
}

tq_status tq_scope_get_queue(tq_scope *scope, const char *name, tq_queue **queue) {
    TQ_TRY(tq_scope_find_queue(scope, name, queue));
    return *queue ? TQ_OK : fail_unknown(scope, name, true);
}

/* ---- Random numbers ---- */

void tq_scope_seed(tq_scope *scope, uint64_t seed) {
    pthread_mutex_lock(&scope->lock);
    scope->seed = seed;
    scope->keys_given = 0;
    pthread_mutex_unlock(&scope->lock);
}

uint64_t tq_scope_next_random_key(tq_scope *scope) {
    pthread_mutex_lock(&scope->lock);
    uint64_t key = tq_random_bits(tq_random_bits(scope->seed, 0), scope->keys_given++);
    pthread_mutex_unlock(&scope->lock);
    return key;
}
