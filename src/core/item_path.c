#include "core/item_path.h"

#include "core/pool.h"

#include <stdlib.h>

static bool needs_escape(char c) {
    return c == '\\' || (c != '\0' && tq_path_is_boundary(c));
}

static char closer_of(char opener) {
    return opener == '[' ? ']' : opener == '(' ? ')' : opener == '{' ? '}' : '\0';
}

/* Safe on any text: it stops at the first fault, which is_well_formed then sees. */
tq_path_step tq_path_step_at(const char *at) {
    char closer = closer_of(*at);
    if (closer) {
        const char *end = at + 1 + (closer == '}' && at[1] == '-');
        while (*end >= '0' && *end <= '9')
            end++;
        tq_container container = *at == '[' ? TQ_IN_LIST : *at == '(' ? TQ_IN_TUPLE : TQ_IN_DICT;
        return (tq_path_step){container, true, at + 1, (size_t)(end - at - 1),
                              end + (*end == closer)};
    }
    const char *name = at + (*at == '.'), *end = name;
    while (!tq_path_is_boundary(*end) && (*end != '\\' || needs_escape(end[1])))
        end += *end == '\\' ? 2 : 1;
    return (tq_path_step){TQ_IN_DICT, false, name, (size_t)(end - name), end};
}

/* Each step has one spelling, so that equal paths are equal strings. */
static bool is_well_formed(const tq_path_step *step) {
    if (!tq_path_is_boundary(*step->end))
        return false;
    if (!step->numbered)
        return true;
    const char *digits = step->name + (*step->name == '-'), *end = step->name + step->length;
    return step->end == end + 1 && end > digits && (*digits != '0' || step->length == 1);
}

size_t tq_paths_shared(const char *first, const char *second) {
    size_t shared = 0;
    while (first[shared]) {
        size_t length = (size_t)(tq_path_step_at(first + shared).end - first) - shared;
        if (!tq_path_within(second + shared, first + shared, length))
            break;
        shared += length;
    }
    return shared;
}

tq_status tq_path_too_long(const char *path) {
    return tq_fail(TQ_LIMIT, "the path '%.40s...' is longer than %d bytes", path, TQ_MAX_PATH);
}

static tq_status check_spelling(const char *path) {
    if (!path)
        return tq_fail(TQ_INVALID, "a leaf has no path");
    if (strnlen(path, TQ_MAX_PATH + 1) > TQ_MAX_PATH)
        return tq_path_too_long(path);
    for (const char *at = path; *at;) {
        tq_path_step step = tq_path_step_at(at);
        if (!is_well_formed(&step) || (at == path && *at == '.' && step.length > 0))
            return tq_fail(TQ_INVALID, "the path '%s' is malformed at byte %td", path, at - path);
        at = step.end;
    }
    return TQ_OK;
}

/* The steps from `at` on enter containers for the first time. */
static tq_status check_first_members(const char *path, const char *at) {
    while (*at) {
        tq_path_step step = tq_path_step_at(at);
        if (step.container != TQ_IN_DICT && *step.name != '0')
            return tq_fail(TQ_INVALID, "the path '%s' has no member 0 before it", path);
        at = step.end;
    }
    return TQ_OK;
}

/* Where one member of a dict ends and the next starts, each is noted by its path. */
typedef struct member {
    const char *path;
    uint32_t length;
    uint32_t order; /* even for an end, odd for a start */
} member;

static int compare_paths(const member *a, const member *b) {
    return a->length != b->length ? (int)a->length - (int)b->length
                                  : memcmp(a->path, b->path, a->length);
}

static int compare_members(const void *first, const void *second) {
    const member *a = first, *b = second;
    int by_path = compare_paths(a, b);
    return by_path ? by_path : (int)a->order - (int)b->order;
}

static tq_status check_no_member_restarts(member *members, size_t count) {
    qsort(members, count, sizeof *members, compare_members);
    for (size_t i = 1; i < count; i++)
        if (members[i].order % 2 && compare_paths(&members[i - 1], &members[i]) == 0)
            return tq_fail(TQ_INVALID, "the path '%.*s' is repeated, or its leaves lie apart",
                           (int)members[i].length, members[i].path);
    return TQ_OK;
}

static tq_status check_successor(const char *before, const char *path, member *members,
                                 uint32_t *count) {
    size_t shared = tq_paths_shared(before, path);
    if (!before[shared] && !path[shared])
        return tq_fail(TQ_INVALID, "the path '%s' is repeated", path);
    if (!before[shared] || !path[shared])
        return tq_fail(TQ_INVALID, "the paths '%s' and '%s' put one leaf inside another", before,
                       path);
    tq_path_step old = tq_path_step_at(before + shared), step = tq_path_step_at(path + shared);
    if (old.container != step.container)
        return tq_fail(TQ_INVALID, "the paths '%s' and '%s' disagree on their container", before,
                       path);
    if (step.container == TQ_IN_DICT) {
        members[*count] = (member){before, (uint32_t)(old.end - before), *count};
        members[*count + 1] = (member){path, (uint32_t)(step.end - path), *count + 1};
        *count += 2;
    } else if (strtoul(step.name, NULL, 10) != strtoul(old.name, NULL, 10) + 1) {
        return tq_fail(TQ_INVALID, "the path '%s' cannot follow '%s': members come in order", path,
                       before);
    }
    return check_first_members(path, step.end);
}

static tq_status check_with(const tq_leaf *leaves, size_t count, member *members) {
    uint32_t noted = 0;
    for (size_t i = 0; i < count; i++) {
        const char *path = leaves[i].path;
        TQ_TRY(check_spelling(path));
        TQ_TRY(i == 0 ? check_first_members(path, path)
                      : check_successor(leaves[i - 1].path, path, members, &noted));
    }
    return noted > 2 ? check_no_member_restarts(members, noted) : TQ_OK;
}

tq_status tq_paths_check(const tq_leaf *leaves, size_t count) {
    tq_size_class size_class;
    member *members = tq_pool_alloc(2 * count * sizeof *members, &size_class);
    if (!members)
        return tq_no_memory();
    tq_status status = check_with(leaves, count, members);
    tq_pool_free(members, size_class);
    return status;
}

char *tq_path_put_key(char *out, const char *key) {
    if (!*key)
        *out++ = '.';
    for (; *key; key++) {
        if (needs_escape(*key))
            *out++ = '\\';
        *out++ = *key;
    }
    return out;
}

char *tq_path_put_index(char *out, tq_container container, size_t index) {
    char *end = out + 2;
    for (size_t rest = index; rest >= 10; rest /= 10)
        end++;
    for (char *digit = end - 1; digit > out; digit--, index /= 10)
        *digit = (char)('0' + index % 10);
    *out = container == TQ_IN_LIST ? '[' : '(';
    *end = closer_of(*out);
    return end + 1;
}
