#include "kernels/table.h"

#include <string.h>

#define ADDRESS(name, ...) &tq_op_##name,
const tq_op *const tq_built_in_ops[] = {TQ_BUILT_IN_OPS(ADDRESS) NULL};

const tq_op *tq_built_in_find(const char *name) {
    /* By a hash of the name. Relaxed, since it only ever points at constants. */
    static const tq_op *_Atomic recent[256];
    uint8_t hash = 0;
    for (const char *letter = name; *letter; letter++)
        hash = (uint8_t)(hash * 33 + *letter);
    const tq_op *known = atomic_load_explicit(&recent[hash], memory_order_relaxed);
    if (known && strcmp(known->name, name) == 0)
        return known;
    for (const tq_op *const *op = tq_built_in_ops; *op; op++) {
        if (strcmp((*op)->name, name) == 0) {
            atomic_store_explicit(&recent[hash], *op, memory_order_relaxed);
            return *op;
        }
    }
    return NULL;
}

void tq_built_in_suggest(tq_suggestion *suggestion) {
    for (const tq_op *const *op = tq_built_in_ops; *op; op++)
        tq_suggest(suggestion, (*op)->name);
}

bool tq_op_describe(size_t index, tq_op_info *info) {
    if (index >= TQ_COUNT_OF(tq_built_in_ops) - 1)
        return false;
    const tq_op *op = tq_built_in_ops[index];
    *info = (tq_op_info){.name = op->name,
                         .summary = op->summary,
                         .outputs = op->outputs,
                         .pure = op->role == TQ_ROLE_PURE,
                         .in_place = op->in_place};
    for (size_t i = 0; i < TQ_MAX_PARAMS && op->params[i].name; i = ++info->param_count) {
        tq_param_kind kind = op->params[i].kind;
        info->params[i].name = op->params[i].name;
        info->params[i].optional = op->params[i].optional;
        info->params[i].tensor = kind == TQ_PARAM_TENSOR || kind == TQ_PARAM_TENSORS;
        info->params[i].variadic = kind == TQ_PARAM_TENSORS;
    }
    return true;
}
