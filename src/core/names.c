#include "core/names.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct binding {
    const char *name;
    uint32_t number;
} binding;

static int by_name(const void *a, const void *b) {
    return strcmp(((const binding *)a)->name, ((const binding *)b)->name);
}

tq_status tq_names_add(tq_names *names, const char *name, uint32_t number) {
    binding *added = malloc(sizeof *added);
    if (!added)
        return tq_no_memory();
    *added = (binding){name, number};
    if (tsearch(added, &names->tree, by_name))
        return TQ_OK;
    free(added);
    return tq_no_memory();
}

bool tq_names_find(const tq_names *names, const char *name, uint32_t *number) {
    binding *const *found = tfind(&(binding){.name = name}, &names->tree, by_name);
    if (found)
        *number = (*found)->number;
    return found;
}

void tq_names_clear(tq_names *names) {
    tdestroy(names->tree, free);
    names->tree = NULL;
}
