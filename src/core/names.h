/* A map from names to numbers. A zeroed one is empty. */
#pragma once

#include "core/error.h"

typedef struct tq_names {
    void *tree;
} tq_names;

/* `name` must be new to the map, and must outlive it. */
tq_status tq_names_add(tq_names *names, const char *name, uint32_t number);
bool tq_names_find(const tq_names *names, const char *name, uint32_t *number);
void tq_names_clear(tq_names *names);
