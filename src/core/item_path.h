/* The paths of leaves, step by step. docs/items.md has the grammar. */
#pragma once

#include "core/error.h"

#include <string.h>

typedef enum tq_container { TQ_IN_DICT, TQ_IN_LIST, TQ_IN_TUPLE } tq_container;

typedef struct tq_path_step {
    tq_container container;
    bool numbered;    /* false only for a dict's text key */
    const char *name; /* the digits, or the key with its escapes still in it */
    size_t length;
    const char *end; /* where the next step starts */
} tq_path_step;

/* The step at `at`, in a path that has been checked and does not end there. */
tq_path_step tq_path_step_at(const char *at);

/* The bytes of the whole steps that two checked paths both start with. */
size_t tq_paths_shared(const char *first, const char *second);

/* Whether the paths are well formed, and those of one nested value in depth-first order. */
tq_status tq_paths_check(const tq_leaf *leaves, size_t count);

tq_status tq_path_too_long(const char *path);

/* Writes the first step of a path for a text key, in at most 2 * strlen(key) + 1 bytes. */
char *tq_path_put_key(char *out, const char *key);

/* Writes "[index]" or "(index)". */
#define TQ_INDEX_STEP_BYTES 22
char *tq_path_put_index(char *out, tq_container container, size_t index);

/* Whether a step, or the end of the path, starts with this character. */
static inline bool tq_path_is_boundary(char c) {
    return c == '\0' || c == '.' || c == '[' || c == '(' || c == '{';
}

/* Whether `path` is that of the member at `prefix`, or of something inside it. */
static inline bool tq_path_within(const char *path, const char *prefix, size_t length) {
    return strncmp(path, prefix, length) == 0 && tq_path_is_boundary(path[length]);
}
