/* A header is "\x93NUMPY", a version, a length, and a Python dict padded to end with a newline. */
#include "io/npy_format.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MAGIC "\x93NUMPY"

enum {
    MAGIC_BYTES = sizeof MAGIC - 1,
    VERSION_1_PREFIX = 10,
    MAX_HEADER_BYTES = 1 << 20, /* a plain array's needs a few hundred */
};

static const char family_letters[] = {[TQ_FAMILY_BOOL] = 'b',
                                      [TQ_FAMILY_SIGNED] = 'i',
                                      [TQ_FAMILY_UNSIGNED] = 'u',
                                      [TQ_FAMILY_FLOAT] = 'f',
                                      [TQ_FAMILY_COMPLEX] = 'c'};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "'<' is taken for the native order");

static tq_status fail_short_header(void) {
    return tq_fail(TQ_CORRUPT, "truncated: it ends inside its .npy header");
}

static size_t prefix_bytes(const uint8_t *start) {
    return start[MAGIC_BYTES] == 1 ? VERSION_1_PREFIX : TQ_NPY_PREFIX_BYTES;
}

tq_status tq_npy_header_measure(const void *start, size_t have, size_t *bytes) {
    const uint8_t *prefix = start;
    if (have == 0)
        return tq_fail(TQ_CORRUPT, "not a .npy file: it is empty");
    if (have >= 4 && (memcmp(prefix, "PK\3\4", 4) == 0 || memcmp(prefix, "PK\5\6", 4) == 0))
        return tq_fail(TQ_CORRUPT, "not a .npy file but a zip archive, as .npz files are: unzip "
                                   "it, or save one array with numpy.save");
    if (memcmp(prefix, MAGIC, TQ_MIN(have, MAGIC_BYTES)) != 0)
        return tq_fail(TQ_CORRUPT, "not a .npy file: it does not start with \\x93NUMPY");
    if (have < TQ_NPY_PREFIX_BYTES)
        return fail_short_header();
    unsigned major = prefix[MAGIC_BYTES], minor = prefix[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor != 0)
        return tq_fail(TQ_CORRUPT, ".npy format %u.%u is unknown; tenq reads 1.0 to 3.0", major,
                       minor);
    uint32_t length = 0;
    memcpy(&length, prefix + MAGIC_BYTES + 2, major == 1 ? 2 : 4);
    if (length > MAX_HEADER_BYTES)
        return tq_fail(TQ_LIMIT, "a .npy header of %" PRIu32 " bytes is past the limit of %d",
                       length, MAX_HEADER_BYTES);
    *bytes = TQ_MAX(prefix_bytes(prefix) + length, TQ_NPY_PREFIX_BYTES);
    return TQ_OK;
}

typedef struct scanner {
    const char *at, *end;
} scanner;

static tq_status fail_malformed(const char *expected) {
    return tq_fail(TQ_CORRUPT, "damaged .npy header: expected %s", expected);
}

static void skip_space(scanner *text) {
    while (text->at < text->end && *text->at && strchr(" \t\r\n", *text->at))
        text->at++;
}

static bool accept(scanner *text, const char *word) {
    skip_space(text);
    size_t length = strlen(word);
    bool found = (size_t)(text->end - text->at) >= length && memcmp(text->at, word, length) == 0;
    text->at += found ? length : 0;
    return found;
}

static bool accept_string(scanner *text, char *out, size_t room) {
    if (!accept(text, "'") && !accept(text, "\""))
        return false;
    char quote = text->at[-1], *last = out + room - 1;
    while (text->at < text->end && *text->at != quote && *text->at >= ' ' && out < last)
        *out++ = *text->at++;
    *out = '\0';
    return text->at < text->end && *text->at++ == quote;
}

static tq_status fail_dtype(const char *descr, char letter) {
    const char *what = letter == 'O'                    ? "Python objects"
                       : letter == 'U' || letter == 'S' ? "strings"
                       : letter == 'M' || letter == 'm' ? "datetimes or timedeltas"
                       : letter == 'V' ? "raw bytes, which is how NumPy saves bfloat16"
                       : letter == 'f' || letter == 'c' ? "numbers of extended precision"
                                                        : "elements of an unknown kind";
    return tq_fail(TQ_TYPE, "the array holds %s (dtype '%s'); save it with a plain numeric dtype",
                   what, descr);
}

static tq_status parse_descr(scanner *text, tq_npy_header *header) {
    if (accept(text, "["))
        return tq_fail(TQ_TYPE, "the array has a structured dtype; save each field on its own");
    char descr[32], known[8];
    if (!accept_string(text, descr, sizeof descr))
        return fail_malformed("a dtype");
    const char *code = descr + (*descr && strchr("<>|=", *descr));
    for (tq_dtype dtype = 0; dtype < TQ_DTYPE_COUNT; dtype++) {
        const tq_dtype_traits *traits = &tq_dtypes[dtype];
        snprintf(known, sizeof known, "%c%d", family_letters[traits->family], traits->size);
        if (dtype != TQ_BFLOAT16 && strcmp(code, known) == 0) {
            header->dtype = dtype;
            header->swapped = *descr == '>' && traits->size > 1;
            return TQ_OK;
        }
    }
    return fail_dtype(descr, *code);
}

static tq_status parse_order(scanner *text, tq_npy_header *header) {
    header->fortran = accept(text, "True");
    return header->fortran || accept(text, "False") ? TQ_OK : fail_malformed("True or False");
}

static bool accept_dimension(scanner *text, int64_t *dimension) {
    skip_space(text);
    const char *first = text->at;
    for (*dimension = 0; text->at < text->end && *text->at >= '0' && *text->at <= '9'; text->at++)
        if (__builtin_mul_overflow(*dimension, 10, dimension) ||
            __builtin_add_overflow(*dimension, *text->at - '0', dimension))
            return false;
    bool found = text->at > first;
    accept(text, "L"); /* Python 2 wrote it */
    return found;
}

static tq_status parse_shape(scanner *text, tq_npy_header *header) {
    if (!accept(text, "("))
        return fail_malformed("a shape");
    header->rank = 0;
    for (bool more = true; !accept(text, ")"); more = accept(text, ",")) {
        if (header->rank > TQ_MAX_RANK)
            return tq_fail(TQ_LIMIT, "the array's rows have more than %d dimensions", TQ_MAX_RANK);
        if (!more || !accept_dimension(text, &header->shape[header->rank++]))
            return fail_malformed("a dimension from 0 to 2^63 - 1");
    }
    return TQ_OK;
}

static tq_status parse_dict(scanner *text, tq_npy_header *header) {
    static const struct {
        const char *key;
        tq_status (*parse)(scanner *text, tq_npy_header *header);
    } entries[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};
    static const char *const all_keys = "the keys descr, fortran_order and shape";
    if (!accept(text, "{"))
        return fail_malformed("a dict");
    unsigned seen = 0;
    for (bool more = true; !accept(text, "}"); more = accept(text, ",")) {
        char key[16];
        if (!more || !accept_string(text, key, sizeof key) || !accept(text, ":"))
            return fail_malformed(all_keys);
        size_t i = 0;
        while (strcmp(key, entries[i].key) != 0)
            if (++i == TQ_COUNT_OF(entries))
                return fail_malformed(all_keys);
        TQ_TRY(entries[i].parse(text, header));
        seen |= 1U << i;
    }
    if (seen + 1 != 1U << TQ_COUNT_OF(entries))
        return fail_malformed(all_keys);
    skip_space(text);
    return text->at == text->end ? TQ_OK : fail_malformed("only padding after the dict");
}

tq_status tq_npy_header_parse(const void *start, size_t have, tq_npy_header *header) {
    *header = (tq_npy_header){0};
    TQ_TRY(tq_npy_header_measure(start, have, &header->bytes));
    if (have < header->bytes)
        return fail_short_header();
    scanner text = {(const char *)start + prefix_bytes(start), (const char *)start + header->bytes};
    TQ_TRY(parse_dict(&text, header));
    size_t count;
    TQ_TRY(tq_shape_count(header->dtype, tq_npy_row_rank(header), header->shape + 1, &count));
    header->rows = header->rank > 0 ? (uint64_t)header->shape[0] : 1;
    header->row_bytes = count * tq_dtypes[header->dtype].size;
    int64_t total;
    if (__builtin_mul_overflow(header->rows, header->row_bytes, &total) || total > INT64_MAX / 2)
        return tq_fail(TQ_CORRUPT, "damaged .npy header: the size of the array overflows");
    header->fortran &= count > 1 && header->rows > 0;
    return TQ_OK;
}

tq_status tq_npy_check_dtype(tq_dtype dtype) {
    if (dtype == TQ_BFLOAT16)
        return tq_fail(TQ_TYPE, "the .npy format has no bfloat16; cast to float32 first");
    return TQ_OK;
}

/* As NumPy spells it or, if `tight`, with nothing to spare. */
static size_t format_dict(const tq_npy_header *header, bool tight, char *out) {
    const tq_dtype_traits *traits = &tq_dtypes[header->dtype];
    const char *gap = tight ? "" : " ";
    const char *order = traits->size == 1 ? "|" : header->swapped ? ">" : "<";
    char *end =
        out + sprintf(out, "{'descr':%s'%s%c%d',%s'fortran_order':%sFalse,%s'shape':%s(", gap,
                      order, family_letters[traits->family], traits->size, gap, gap, gap, gap);
    if (header->rank > 0)
        end += sprintf(end, "%" PRIu64 "%s", header->rows, header->rank == 1 ? "," : "");
    for (int axis = 1; axis < header->rank; axis++)
        end += sprintf(end, ",%s%" PRId64, gap, header->shape[axis]);
    return (size_t)(stpcpy(end, tight ? ")}" : "), }") - out);
}

bool tq_npy_header_format(const tq_npy_header *header, char *out) {
    char dict[TQ_NPY_HEADER_BYTES + sizeof(tq_shape_string)];
    uint16_t room = (uint16_t)(header->bytes - VERSION_1_PREFIX);
    size_t length = format_dict(header, false, dict);
    if (length >= room)
        length = format_dict(header, true, dict);
    if (length < room && out) {
        memset(out, ' ', header->bytes);
        memcpy(mempcpy(mempcpy(out, MAGIC "\1\0", MAGIC_BYTES + 2), &room, 2), dict, length);
        out[header->bytes - 1] = '\n';
    }
    return length < room;
}

tq_status tq_npy_encode_header(const tq_tensor *tensor, char out[TQ_NPY_HEADER_BYTES]) {
    TQ_TRY(tq_npy_check_dtype(tensor->dtype));
    tq_npy_header header = {
        .dtype = tensor->dtype, .rank = tensor->rank, .bytes = TQ_NPY_HEADER_BYTES};
    memcpy(header.shape, tensor->shape, tensor->rank * sizeof *header.shape);
    header.rows = (uint64_t)header.shape[0];
    tq_npy_header_format(&header, out);
    return TQ_OK;
}
