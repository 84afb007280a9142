#include "kernels/table.h"

#include <string.h>

#define ADDRESS(name, ...) &tq_op_##name,
const tq_op *const tq_built_in_ops[] = {TQ_BUILT_IN_OPS(ADDRESS) NULL};

const tq_op *tq_built_in_find(const char *name) {
    for (const tq_op *const *op = tq_built_in_ops; *op; op++)
        if ((*op)->name[0] == name[0] && strcmp((*op)->name, name) == 0)
            return *op;
    return NULL;
}

void tq_built_in_suggest(tq_suggestion *suggestion) {
    for (const tq_op *const *op = tq_built_in_ops; *op; op++)
        tq_suggest(suggestion, (*op)->name);
}
