#include "io/json.h"

#include "io/number_text.h"

#include <errno.h>
#include <json-c/json.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* A complex tensor has one more level, for the two parts. */
enum { MAX_DEPTH = TQ_MAX_RANK + 1 };

typedef struct parser {
    int rank;
    int64_t shape[MAX_DEPTH];
    bool has_bool, has_float, has_integer, has_negative, has_huge, has_extreme;
    tq_dtype dtype;
    char *out;
} parser;

static const char *text_of(json_object *value) {
    const char *text = json_object_to_json_string_ext(value, JSON_C_TO_STRING_PLAIN);
    return text ? text : "a value";
}

/* The first element at each level gives the shape. `visit` holds the others to it. */
static tq_status find_shape(parser *state, json_object *value, int most) {
    while (json_object_is_type(value, json_type_array)) {
        if (state->rank == most)
            return tq_fail(TQ_LIMIT, "the arrays are nested more than %d deep", most);
        state->shape[state->rank++] = (int64_t)json_object_array_length(value);
        value = json_object_array_get_idx(value, 0);
    }
    return TQ_OK;
}

static tq_status visit(parser *state, json_object *value, int axis,
                       tq_status (*action)(parser *state, json_object *number)) {
    bool is_array = json_object_is_type(value, json_type_array);
    if (!is_array && axis == state->rank)
        return action(state, value);
    if (!is_array || axis == state->rank ||
        json_object_array_length(value) != (size_t)state->shape[axis])
        return tq_fail(TQ_INVALID, "the arrays are ragged: %.60s does not fit the shape %s",
                       text_of(value),
                       tq_shape_text(TQ_MIN(state->rank, TQ_MAX_RANK), state->shape, false).text);
    for (size_t i = 0; i < (size_t)state->shape[axis]; i++)
        TQ_TRY(visit(state, json_object_array_get_idx(value, i), axis + 1, action));
    return TQ_OK;
}

static tq_status survey(parser *state, json_object *number) {
    switch (json_object_get_type(number)) {
    case json_type_boolean:
        state->has_bool = true;
        return TQ_OK;
    case json_type_double:
        state->has_float = true;
        return TQ_OK;
    case json_type_int:
        state->has_integer = true;
        state->has_negative |= json_object_get_int64(number) < 0;
        state->has_huge |= json_object_get_uint64(number) > INT64_MAX;
        state->has_extreme |= json_object_get_int64(number) == INT64_MIN ||
                              json_object_get_uint64(number) == UINT64_MAX;
        return TQ_OK;
    default:
        return tq_fail(TQ_TYPE, "expected a number, a bool or an array of them, not %.60s",
                       text_of(number));
    }
}

/* json-c turns an integer past 64 bits into the nearest within them, and does not say so. */
static tq_status check_integers(const char *text) {
    while (*(text += strspn(text, "[], \t\r\n"))) {
        size_t length = strcspn(text, "[], \t\r\n");
        char *end;
        errno = 0;
        if (*text == '-')
            strtoll(text, &end, 10);
        else
            strtoull(text, &end, 10);
        if (errno == ERANGE && end == text + length)
            return tq_fail(TQ_RANGE, "%.*s does not fit in 64 bits; a float needs a '.0'",
                           (int)TQ_MIN(length, 60), text);
        text += length;
    }
    return TQ_OK;
}

static tq_dtype natural_dtype(const parser *state) {
    if (state->has_float || (state->has_huge && state->has_negative))
        return TQ_FLOAT64;
    if (state->has_integer)
        return state->has_huge ? TQ_UINT64 : TQ_INT64;
    return state->has_bool ? TQ_BOOL : TQ_FLOAT64;
}

static bool integer_bits(json_object *number, tq_dtype dtype, uint64_t *bits) {
    __int128 value = json_object_get_int64(number);
    if (json_object_is_type(number, json_type_double)) {
        /* From 2^53 on, a double may not be the integer that was written. */
        double real = json_object_get_double(number);
        if (!(fabs(real) < 0x1p53) || real != floor(real))
            return false;
    } else if (value == INT64_MAX) {
        value = json_object_get_uint64(number);
    }
    *bits = (uint64_t)value;
    __int128 span = dtype == TQ_BOOL ? 2 : (__int128)1 << 8 * tq_dtypes[dtype].size;
    __int128 lowest = tq_dtypes[dtype].family == TQ_FAMILY_SIGNED ? -span / 2 : 0;
    return value >= lowest && value < lowest + span;
}

/* Rounds to the nearest, ties to even. False if a finite value would become infinite. */
static bool float_bits(double value, tq_float_format format, uint64_t *bits) {
    int bias = (1 << (format.exponent_bits - 1)) - 1;
    uint64_t infinity = (uint64_t)(2 * bias + 1) << format.fraction_bits;
    uint64_t magnitude = isnan(value) ? infinity | infinity >> 1 : infinity;
    if (isfinite(value)) {
        int exponent = TQ_MAX(ilogb(value), 1 - bias);
        /* The hidden bit, and any carry from rounding, add themselves to the exponent. */
        magnitude = ((uint64_t)(exponent + bias - 1) << format.fraction_bits) +
                    (uint64_t)rint(ldexp(fabs(value), format.fraction_bits - exponent));
    }
    *bits = (uint64_t)(signbit(value) != 0) << (format.fraction_bits + format.exponent_bits) |
            magnitude;
    return magnitude < infinity || !isfinite(value);
}

static tq_status store(parser *state, json_object *number) {
    const tq_dtype_traits *traits = &tq_dtypes[state->dtype];
    uint64_t bits;
    bool fits;
    if (traits->family < TQ_FAMILY_FLOAT) {
        fits = integer_bits(number, state->dtype, &bits);
    } else {
        double value = json_object_get_double(number);
        fits = float_bits(value, tq_float_format_of(state->dtype), &bits) &&
               !(isinf(value) && strpbrk(text_of(number), "123456789"));
    }
    if (!fits)
        return tq_fail(TQ_RANGE, "%.60s cannot be held in %s", text_of(number), traits->name);
    size_t size = traits->family == TQ_FAMILY_COMPLEX ? traits->size / 2 : traits->size;
    state->out = mempcpy(state->out, &bits, size);
    return TQ_OK;
}

static tq_status convert(const char *text, json_object *root, tq_dtype dtype, tq_tensor **tensor) {
    parser state = {0};
    bool is_complex = dtype == TQ_COMPLEX64 || dtype == TQ_COMPLEX128;
    TQ_TRY(find_shape(&state, root, TQ_MAX_RANK + is_complex));
    TQ_TRY(visit(&state, root, 0, survey));
    if (state.has_extreme)
        TQ_TRY(check_integers(text));
    state.dtype = dtype == TQ_ANY_DTYPE ? natural_dtype(&state) : dtype;
    int64_t innermost = state.rank > 0 ? state.shape[state.rank - 1] : 1;
    bool pairs = is_complex && innermost != 0;
    if (pairs && innermost != 2)
        return tq_fail(TQ_INVALID, "a complex number is written as [real, imaginary]");
    tq_tensor *fresh;
    TQ_TRY(tq_tensor_new(state.dtype, state.rank - pairs, state.shape, &fresh));
    state.out = fresh->data;
    tq_status status = visit(&state, root, 0, store);
    if (status == TQ_OK)
        *tensor = fresh;
    else
        tq_drop(fresh);
    return status;
}

tq_status tq_json_parse(const char *text, size_t length, tq_dtype dtype, tq_tensor **tensor) {
    if (length >= INT_MAX)
        return tq_fail(TQ_LIMIT, "a line of JSON must be shorter than 2 GiB");
    size_t mark = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_tokener *tokener = json_tokener_new();
    if (!tokener)
        return tq_no_memory();
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    /* With the NUL, which ends a number that stands alone. */
    json_object *root = json_tokener_parse_ex(tokener, text + mark, (int)(length - mark) + 1);
    enum json_tokener_error error = json_tokener_get_error(tokener);
    size_t end = mark + json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);
    if (error == json_tokener_success && end < length)
        error = json_tokener_error_parse_unexpected;
    tq_status status = error == json_tokener_success
                           ? convert(text + mark, root, dtype, tensor)
                           : tq_fail(TQ_INVALID, "not JSON: %s at column %zu",
                                     json_tokener_error_desc(error), TQ_MIN(end, length) + 1);
    json_object_put(root);
    return status;
}
