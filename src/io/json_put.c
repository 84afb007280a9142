#include "io/json.h"

#include "core/item_path.h"
#include "io/number_text.h"

/* Past what a line could usefully hold, and so low that no sum of bounds overflows. */
#define MAX_LINE_BYTES ((size_t)1 << 36)

enum { ESCAPE_BYTES = sizeof "\\u0000" - 1 };

/* What stands for a leaf that has no elements. */
static const char *const empty_words[] = {[TQ_KIND_NONE] = "null",
                                          [TQ_KIND_EMPTY_LIST] = "[]",
                                          [TQ_KIND_EMPTY_TUPLE] = "[]",
                                          [TQ_KIND_EMPTY_DICT] = "{}"};

static size_t element_bound(tq_dtype dtype) {
    const tq_dtype_traits *traits = &tq_dtypes[dtype];
    if (traits->family == TQ_FAMILY_COMPLEX)
        return 2 * TQ_NUMBER_TEXT_BYTES + sizeof "[,]";
    /* Among bytes, the longest is a character of text. */
    return (traits->size == 1 ? ESCAPE_BYTES : TQ_NUMBER_TEXT_BYTES) + 1;
}

static size_t leaf_bound(tq_leaf leaf) {
    size_t bytes = ESCAPE_BYTES * strlen(leaf.path) + sizeof ",{\"\":null}", arrays = 1;
    for (int axis = 0; axis < leaf.tensor->rank; axis++) {
        bytes += arrays * sizeof "[]";
        arrays *= (size_t)leaf.tensor->shape[axis];
    }
    return bytes + leaf.tensor->count * element_bound(leaf.tensor->dtype);
}

tq_status tq_json_bound(const tq_item *item, size_t *bytes) {
    *bytes = 0;
    for (size_t i = 0; i < tq_leaves_in(item); i++)
        if ((*bytes += leaf_bound(tq_leaf_at(item, i))) > MAX_LINE_BYTES)
            return tq_fail(TQ_LIMIT, "the value is too large for a line of JSON");
    return TQ_OK;
}

static char *put_character(char *out, unsigned char c) {
    static const char special[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    if (c >= ' ' && c != '"' && c != '\\') {
        *out = (char)c;
        return out + 1;
    }
    const char *found = memchr(special, c, sizeof special - 1);
    *out++ = '\\';
    if (found) {
        *out = letters[found - special];
        return out + 1;
    }
    return mempcpy(out, (char[]){'u', '0', '0', "01"[c / 16], "0123456789abcdef"[c % 16]}, 5);
}

/* In a path's key, a backslash stands for the character after it. */
static char *put_string(char *out, const char *text, size_t length, bool is_key) {
    *out++ = '"';
    for (size_t i = 0; i < length; i++) {
        i += is_key && text[i] == '\\';
        out = put_character(out, (unsigned char)text[i]);
    }
    *out++ = '"';
    return out;
}

static uint64_t load(const char *element, size_t size) {
    uint64_t bits = 0;
    if (size == 1)
        memcpy(&bits, element, 1);
    else if (size == 2)
        memcpy(&bits, element, 2);
    else if (size == 4)
        memcpy(&bits, element, 4);
    else
        memcpy(&bits, element, 8);
    return bits;
}

static char *put_element(char *out, tq_dtype dtype, const char *element) {
    size_t size = tq_dtypes[dtype].size, unused_bits = 64 - 8 * size;
    tq_float_format format = tq_float_format_of(dtype);
    switch (tq_dtypes[dtype].family) {
    case TQ_FAMILY_BOOL:
        return *element ? mempcpy(out, "true", 4) : mempcpy(out, "false", 5);
    case TQ_FAMILY_SIGNED:
        return tq_put_signed(out, (int64_t)(load(element, size) << unused_bits) >> unused_bits);
    case TQ_FAMILY_UNSIGNED:
        return tq_put_unsigned(out, load(element, size));
    case TQ_FAMILY_FLOAT:
        return tq_put_float(out, format, load(element, size));
    default:
        for (size_t part = 0; part < 2; part++) {
            *out++ = "[,"[part];
            out = tq_put_float(out, format, load(element + part * size / 2, size / 2));
        }
        *out++ = ']';
        return out;
    }
}

static char *put_axis(char *out, const tq_tensor *tensor, int axis, const char **element) {
    size_t size = tq_dtypes[tensor->dtype].size;
    *out++ = '[';
    for (int64_t i = 0, length = tensor->shape[axis]; i < length; i++) {
        *out = ',';
        out += i > 0;
        if (axis + 1 < tensor->rank) {
            out = put_axis(out, tensor, axis + 1, element);
        } else {
            out = put_element(out, tensor->dtype, *element);
            *element += size;
        }
    }
    *out++ = ']';
    return out;
}

static char *put_leaf(char *out, tq_leaf leaf) {
    const char *element = leaf.tensor->data;
    if (leaf.kind >= TQ_KIND_NONE)
        return stpcpy(out, empty_words[leaf.kind]);
    if (leaf.kind == TQ_KIND_TEXT)
        return put_string(out, element, leaf.tensor->count, false);
    return leaf.tensor->rank == 0 ? put_element(out, leaf.tensor->dtype, element)
                                  : put_axis(out, leaf.tensor, 0, &element);
}

/* Writes the keys of the steps from `at` on, and opens each container; the first, if `opening`. */
static char *enter(char *out, const char *at, bool opening) {
    for (tq_path_step step; *at; at = step.end, opening = true) {
        step = tq_path_step_at(at);
        *out++ = !opening ? ',' : step.container == TQ_IN_DICT ? '{' : '[';
        if (step.container == TQ_IN_DICT) {
            out = put_string(out, step.name, step.length, true);
            *out++ = ':';
        }
    }
    return out;
}

/* Closes the containers of the steps from `at` on, the innermost first. */
static char *leave(char *out, const char *at) {
    if (!*at)
        return out;
    tq_path_step step = tq_path_step_at(at);
    out = leave(out, step.end);
    *out++ = step.container == TQ_IN_DICT ? '}' : ']';
    return out;
}

char *tq_json_put(char *out, const tq_item *item) {
    const char *before = NULL;
    for (size_t i = 0; i < tq_leaves_in(item); i++) {
        tq_leaf leaf = tq_leaf_at(item, i);
        size_t shared = before ? tq_paths_shared(before, leaf.path) : 0;
        if (before)
            out = leave(out, tq_path_step_at(before + shared).end);
        out = put_leaf(enter(out, leaf.path + shared, !before), leaf);
        before = leaf.path;
    }
    return before ? leave(out, before) : out;
}
