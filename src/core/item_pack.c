/* Several values as one item, and back. */
#include "core/item_path.h"
#include "core/item_record.h"
#include "core/suggest.h"

static tq_status check_field(const char *const *fields, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (fields[i][0] == fields[index][0] && strcmp(fields[i], fields[index]) == 0)
            return tq_fail(TQ_INVALID, "the field '%s' is named twice", fields[i]);
    return TQ_OK;
}

static void add_member(tq_record_builder *builder, const tq_item *value, const char *field,
                       size_t index) {
    for (size_t i = 0; i < tq_leaves_in(value); i++) {
        tq_leaf leaf = tq_leaf_at(value, i);
        char *end = field ? tq_path_put_key(builder->path, field)
                          : tq_path_put_index(builder->path, TQ_IN_TUPLE, index);
        if (!tq_path_is_boundary(*leaf.path))
            *end++ = '.';
        if (*leaf.path)
            end = stpcpy(end, leaf.path);
        tq_record_add(builder, end, leaf.kind, tq_keep(leaf.tensor));
    }
}

tq_status tq_item_pack(tq_item *const *values, const char *const *fields, size_t count,
                       tq_item **item) {
    if (count == 1 && !fields) {
        *item = tq_item_retain(values[0]);
        return TQ_OK;
    }
    size_t leaves = 0, path_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        if (fields)
            TQ_TRY(check_field(fields, i));
        size_t step_bytes = fields ? 2 * strlen(fields[i]) + 1 : TQ_INDEX_STEP_BYTES;
        leaves += tq_leaves_in(values[i]);
        path_bytes += tq_leaves_in(values[i]) * step_bytes;
        for (size_t j = 0; tq_is_record(values[i]) && j < tq_leaves_in(values[i]); j++)
            path_bytes += 1 + strlen(tq_leaf_at(values[i], j).path);
    }
    tq_record_builder builder;
    TQ_TRY(tq_record_begin(&builder, leaves, path_bytes));
    for (size_t i = 0; i < count; i++)
        add_member(&builder, values[i], fields ? fields[i] : NULL, i);
    return tq_record_end(&builder, TQ_OK, item);
}

/* The leaves of one top-level member, whose paths all start with a step of `step_length` bytes. */
typedef struct member {
    size_t first, end, step_length;
} member;

static member member_at(const tq_item *record, size_t first) {
    const char *path = tq_leaf_at(record, first).path;
    member found = {first, first + 1, (size_t)(tq_path_step_at(path).end - path)};
    while (path[found.step_length] && found.end < tq_leaves_in(record) &&
           tq_path_within(tq_leaf_at(record, found.end).path, path, found.step_length))
        found.end++;
    return found;
}

static tq_status extract(const tq_item *record, member part, tq_item **value) {
    tq_leaf leaf = tq_leaf_at(record, part.first);
    if (!leaf.path[part.step_length])
        return tq_item_alone(leaf.tensor, leaf.kind, value);
    size_t path_bytes = 0;
    for (size_t i = part.first; i < part.end; i++)
        path_bytes += strlen(tq_leaf_at(record, i).path + part.step_length);
    tq_record_builder builder;
    TQ_TRY(tq_record_begin(&builder, part.end - part.first, path_bytes));
    for (size_t i = part.first; i < part.end; i++) {
        leaf = tq_leaf_at(record, i);
        const char *rest = leaf.path + part.step_length;
        rest += *rest == '.' && !tq_path_is_boundary(rest[1]);
        tq_record_add(&builder, stpcpy(builder.path, rest), leaf.kind, tq_keep(leaf.tensor));
    }
    return tq_record_end(&builder, TQ_OK, value);
}

static bool starts_with_key(const char *path, const char *key) {
    if (!*key)
        return *path == '.';
    for (; *key; key++, path++) {
        if (tq_path_is_boundary(*path))
            return false;
        path += *path == '\\';
        if (*path != *key)
            return false;
    }
    return tq_path_is_boundary(*path);
}

static tq_status fail_missing(const tq_item *record, const char *field) {
    /* The best name so far stays in one buffer while the next is tried in the other. */
    char names[2][TQ_MAX_PATH + 1];
    tq_suggestion suggestion = {.typed = field};
    bool has_names = false;
    for (size_t i = 0; tq_is_record(record) && i < tq_leaves_in(record); i++) {
        tq_path_step step = tq_path_step_at(tq_leaf_at(record, i).path);
        if (step.numbered)
            continue;
        char *name = names[suggestion.best == names[0]];
        *(char *)mempcpy(name, step.name, step.length) = '\0';
        tq_suggest(&suggestion, name);
        has_names = true;
    }
    if (!has_names)
        return tq_fail(TQ_INVALID, "the item has no named fields, so none is '%s'", field);
    return tq_fail_unknown(TQ_INVALID, "field", &suggestion);
}

static tq_status extract_field(const tq_item *item, const char *field, tq_item **value) {
    for (size_t i = 0; i < tq_leaves_in(item); i++)
        if (starts_with_key(tq_leaf_at(item, i).path, field))
            return extract(item, member_at(item, i), value);
    return fail_missing(item, field);
}

static tq_status fail_member_count(const tq_item *item, size_t wanted) {
    if (!tq_is_record(item))
        return tq_fail(TQ_INVALID, "expected an item of %zu members, got a single value", wanted);
    size_t members = 0;
    for (size_t i = 0; i < tq_leaves_in(item); i = member_at(item, i).end)
        members++;
    return tq_fail(TQ_INVALID, "expected an item of %zu members, got %zu", wanted, members);
}

/* Extracts the member at leaf `*next`, which is number `index` of the `count` wanted. */
static tq_status extract_next(const tq_item *item, size_t *next, size_t index, size_t count,
                              tq_item **value) {
    if (!tq_is_record(item))
        return fail_member_count(item, count);
    member part = member_at(item, *next);
    if ((part.end == tq_leaves_in(item)) != (index + 1 == count))
        return fail_member_count(item, count);
    *next = part.end;
    return extract(item, part, value);
}

tq_status tq_item_unpack(tq_item *item, const char *const *fields, size_t count, tq_item **values) {
    if (count == 1 && !fields) {
        values[0] = tq_item_retain(item);
        return TQ_OK;
    }
    for (size_t i = 0, next = 0; i < count; i++) {
        tq_status status = fields ? extract_field(item, fields[i], &values[i])
                                  : extract_next(item, &next, i, count, &values[i]);
        if (TQ_UNLIKELY(status != TQ_OK)) {
            while (i-- > 0) {
                tq_item_release(values[i]);
                values[i] = NULL;
            }
            return status;
        }
    }
    return TQ_OK;
}
