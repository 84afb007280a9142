/* What a run needs of a scope. Any thread may call. */
#pragma once

#include "core/tensor.h"

tq_scope *tq_scope_retain(tq_scope *scope);

/* A running program's use of a variable. It excludes writers, and if it writes, readers too. */
typedef struct tq_claim {
    uint32_t entry;
    bool writes;
} tq_claim;

/* `*value` gets a reference to the variable's value, or NULL if it has none. */
tq_status tq_scope_claim(tq_scope *scope, const char *name, bool writes, tq_claim *claim,
                         tq_tensor **value);
/* Stores `*value`, unless someone has meanwhile set the variable: then `*value` becomes that. */
void tq_scope_initialise(tq_scope *scope, tq_claim claim, tq_tensor **value);
/* Takes `value`, and stores it if the claim writes. */
void tq_scope_unclaim(tq_scope *scope, tq_claim claim, tq_tensor *value);

/* A new handle on the scope's queue of that name, or NULL if it has none. */
tq_status tq_scope_find_queue(tq_scope *scope, const char *name, tq_queue **queue);
/* TQ_EXISTS if the name is in use. */
tq_status tq_scope_make_queue(tq_scope *scope, const char *name, size_t capacity);

/* A key that no other run since the last seeding has had. */
uint64_t tq_scope_next_random_key(tq_scope *scope);
