/* Values into a row, as text or binary. */
#include "io/npy_format.h"
#include "io/number_text.h"
#include "server/limits.h"
#include "server/sql/value.h"

static uint64_t bits_of(const tq_value *scalar) {
    tq_any_element element = {0};
    tq_store_element(scalar, &element, 0);
    return element.bits;
}

char *tq_put_scalar(char *out, const tq_value *value) {
    if (value->type == TQ_SQL_BOOL || value->type == TQ_SQL_CHAR) {
        *out = value->type == TQ_SQL_CHAR ? (char)value->integer : value->integer ? 't' : 'f';
        return out + 1;
    }
    if (!tq_type_is_real(value->type))
        return tq_put_signed(out, value->integer);
    /* A whole number that even a float4 holds exactly needs no search for its shortest digits. */
    if (fabs(value->real) < 0x1p24 && value->real == (int32_t)value->real && value->real != 0)
        return tq_put_signed(out, (int32_t)value->real);
    out = tq_put_float(out, tq_float_format_of(tq_sql_types[value->type].dtype), bits_of(value));
    return out[-1] == '0' && out[-2] == '.' ? out - 2 : out;
}

static char *put_list(char *out, const tq_value *array, int axis, size_t *next) {
    const tq_tensor *tensor = array->tensor;
    /* Every empty array is "{}", however many empty rows it claims. */
    int64_t length = tensor->count == 0 ? 0 : tensor->rank > 0 ? tensor->shape[axis] : 1;
    *out++ = '{';
    for (int64_t i = 0; i < length; i++) {
        if (axis + 1 < tensor->rank) {
            out = put_list(out, array, axis + 1, next);
        } else {
            tq_value element =
                tq_load_element(tq_element_type(array->type), tensor->data, ++*next - 1);
            out = tq_put_scalar(out, &element);
        }
        *out++ = ',';
    }
    out -= length > 0;
    *out++ = '}';
    return out;
}

/* Inlined once for each size. */
static inline char *put_swapped(char *out, const tq_tensor *tensor, size_t size) {
    const char *in = tensor->data;
    for (const char *end = in + tensor->count * size; in < end; in += size) {
        uint64_t element = 0;
        memcpy(&element, in, size);
        out = tq_store_big(tq_store_big(out, size, 4), element, size);
    }
    return out;
}

static char *put_binary_array(char *out, const tq_value *array) {
    const tq_tensor *tensor = array->tensor;
    int rank = tensor->count == 0 ? 0 : TQ_MAX(tensor->rank, 1);
    out = tq_store_big(out, (uint64_t)rank, 4);
    out = tq_store_big(out, 0, 4); /* it has no NULL */
    out = tq_store_big(out, tq_oid_of(tq_element_type(array->type)), 4);
    for (int axis = 0; axis < rank; axis++) {
        out = tq_store_big(out, tensor->rank > 0 ? (uint64_t)tensor->shape[axis] : 1, 4);
        out = tq_store_big(out, 1, 4); /* the lower bound */
    }
    size_t size = tq_dtypes[tensor->dtype].size;
    return size == 1   ? put_swapped(out, tensor, 1)
           : size == 2 ? put_swapped(out, tensor, 2)
           : size == 4 ? put_swapped(out, tensor, 4)
                       : put_swapped(out, tensor, 8);
}

static char *put_bytes(char *out, const uint8_t *bytes, size_t length, bool binary) {
    if (binary)
        return mempcpy(out, bytes, length);
    for (size_t i = 0; i < length; i++) {
        *out++ = "0123456789abcdef"[bytes[i] >> 4];
        *out++ = "0123456789abcdef"[bytes[i] & 15];
    }
    return out;
}

static tq_status put_bytea(char **out, const tq_value *value, bool binary) {
    char header[TQ_NPY_HEADER_BYTES];
    if (!binary)
        *out = mempcpy(*out, "\\x", 2);
    if (value->type == TQ_SQL_NPY) {
        TQ_TRY(tq_npy_encode_header(value->tensor, header));
        *out = put_bytes(*out, (const uint8_t *)header, sizeof header, binary);
    }
    *out = put_bytes(*out, value->tensor->data, tq_bytes_of(value->tensor), binary);
    return TQ_OK;
}

/* At least the length of the field. */
static size_t bound_of(const tq_value *value, bool binary) {
    enum { OVERHEAD = 2 * TQ_NPY_HEADER_BYTES + 8 }; /* the largest of any type */
    if (!tq_value_has_tensor(value))
        return OVERHEAD;
    const tq_tensor *tensor = value->tensor;
    if (!(value->type & TQ_SQL_ARRAY))
        return OVERHEAD + tq_bytes_of(tensor) * (binary ? 1 : 2);
    return OVERHEAD + tensor->count * (binary ? 4U + tq_dtypes[tensor->dtype].size
                                              : TQ_NUMBER_TEXT_BYTES + 1U + 2 * tensor->rank);
}

tq_status tq_encode_field(tq_buffer *out, const tq_value *value, bool binary) {
    if (!value->present) {
        tq_write_number(out, UINT32_MAX, 4);
        return TQ_OK;
    }
    size_t bound = bound_of(value, binary);
    if (bound > TQ_MAX_REPLY)
        return tq_sql_fail(TQ_SQL_LIMIT, "dequeue_npy, in binary, is the most compact.",
                           "the reply could pass the limit of %d bytes", TQ_MAX_REPLY);
    TQ_TRY(TQ_RESERVE(*out, bound));
    char *start = out->items + out->count + 4, *end = start;
    if (value->type & TQ_SQL_ARRAY)
        end = binary ? put_binary_array(start, value) : put_list(start, value, 0, &(size_t){0});
    else if (value->type == TQ_SQL_TEXT)
        end = mempcpy(start, tq_text_of(value).start, tq_text_of(value).length);
    else if (tq_value_has_tensor(value))
        TQ_TRY(put_bytea(&end, value, binary));
    else if (binary)
        end = tq_store_big(start, bits_of(value), (size_t)tq_sql_types[value->type].size);
    else
        end = tq_put_scalar(start, value);
    tq_store_big(start - 4, (uint64_t)(end - start), 4);
    out->count = (size_t)(end - out->items);
    return TQ_OK;
}
