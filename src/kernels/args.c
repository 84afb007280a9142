#include "kernels/args.h"

#include <stdalign.h>
#include <string.h>

static size_t text_bytes(const char *text) {
    return text ? tq_round_up(strlen(text) + 1, alignof(tq_arg)) : 0;
}

static bool has_text(const tq_arg *arg) {
    return arg->kind == TQ_ARG_TEXT || arg->kind == TQ_ARG_NAME;
}

static tq_status measure(const tq_arg *args, size_t count, int depth, size_t *bytes) {
    if (depth > TQ_MAX_LIST_DEPTH)
        return tq_fail(TQ_LIMIT, "lists nest at most %d deep", TQ_MAX_LIST_DEPTH);
    if (count > 0 && !args)
        return tq_fail(TQ_INVALID, "a list of %zu arguments is NULL", count);
    for (size_t i = 0; i < count; i++) {
        const tq_arg *arg = &args[i];
        if ((unsigned)arg->kind > TQ_ARG_TENSOR)
            return tq_fail(TQ_TYPE, "%d is not a kind of argument", (int)arg->kind);
        if ((has_text(arg) && !arg->as.text) || (arg->kind == TQ_ARG_TENSOR && !arg->as.tensor))
            return tq_fail(TQ_INVALID, "an argument is NULL");
        if (arg->kind == TQ_ARG_DTYPE && arg->as.natural >= TQ_DTYPE_COUNT)
            return tq_fail(TQ_TYPE, "%lld is not a dtype", (long long)arg->as.integer);
        if (arg->key && depth > 0)
            return tq_fail(TQ_INVALID, "the key '%s' is inside a list", arg->key);
        *bytes += sizeof *arg + text_bytes(arg->key);
        if (has_text(arg))
            *bytes += text_bytes(arg->as.text);
        else if (arg->kind == TQ_ARG_LIST)
            TQ_TRY(measure(arg->as.list.items, arg->as.list.count, depth + 1, bytes));
    }
    return TQ_OK;
}

tq_status tq_args_measure(const tq_arg *args, size_t count, size_t *bytes) {
    return measure(args, count, 0, bytes);
}

static const char *copy_text(const char *text, char **spare) {
    if (!text)
        return NULL;
    char *copy = memcpy(*spare, text, strlen(text) + 1);
    *spare += text_bytes(text);
    return copy;
}

static tq_arg *copy_list(const tq_arg *args, size_t count, char **spare) {
    tq_arg *copies = (tq_arg *)*spare;
    *spare += count * sizeof *copies;
    for (size_t i = 0; i < count; i++) {
        tq_arg *copy = &copies[i];
        *copy = args[i];
        copy->key = copy_text(copy->key, spare);
        if (has_text(copy))
            copy->as.text = copy_text(copy->as.text, spare);
        else if (copy->kind == TQ_ARG_LIST)
            copy->as.list.items = copy_list(copy->as.list.items, copy->as.list.count, spare);
        else if (copy->kind == TQ_ARG_TENSOR)
            tq_keep(copy->as.tensor);
        else if (copy->kind == TQ_ARG_BOOL)
            copy->as.integer = copy->as.integer != 0;
        else if (copy->kind == TQ_ARG_UINT && copy->as.natural <= INT64_MAX)
            copy->kind = TQ_ARG_INT;
    }
    return copies;
}

tq_arg *tq_args_copy(const tq_arg *args, size_t count, void *memory) {
    char *spare = memory;
    return copy_list(args, count, &spare);
}

void tq_args_release(const tq_arg *args, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (args[i].kind == TQ_ARG_LIST)
            tq_args_release(args[i].as.list.items, args[i].as.list.count);
        else if (args[i].kind == TQ_ARG_TENSOR)
            tq_drop(args[i].as.tensor);
    }
}
