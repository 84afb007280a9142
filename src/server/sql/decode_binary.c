/* Values from their binary form. */
#include "server/sql/value.h"

static tq_status bad_binary(tq_sql_type type) {
    return tq_sql_fail(TQ_SQL_BAD_BINARY, NULL, "invalid binary input for %s%s",
                       TQ_TYPE_NAME(type));
}

/* Inlined once for each size. Each element follows its length. */
static inline bool swap_elements(const char *in, char *out, size_t count, size_t size) {
    bool lengths_agree = true;
    for (size_t i = 0; i < count; i++, in += 4 + size) {
        uint64_t element = tq_load_big(in + 4, size);
        element = size == 1 ? element != 0 : element;
        lengths_agree &= tq_load_big(in, 4) == size;
        memcpy(out + i * size, &element, size);
    }
    return lengths_agree;
}

static tq_status read_shape(tq_reader *reader, tq_sql_type type, tq_type *array) {
    uint32_t rank = tq_read_number(reader, 4), has_nulls = tq_read_number(reader, 4);
    uint32_t oid = tq_read_number(reader, 4);
    if (reader->overrun || has_nulls > 1)
        return bad_binary(type);
    if (rank > TQ_SQL_MAX_RANK)
        return tq_fail_rank();
    if (oid != tq_oid_of(tq_element_type(type)))
        return tq_sql_fail(TQ_SQL_WRONG_TYPE, NULL, "a %s%s has elements of the type with OID %u",
                           TQ_TYPE_NAME(type), oid);
    array->rank = (int)TQ_MAX(rank, 1);
    size_t bytes = rank > 0 ? 4 + tq_dtypes[array->dtype].size : 0;
    for (uint32_t axis = 0; axis < rank; axis++) {
        array->shape[axis] = tq_read_number(reader, 4);
        tq_read_number(reader, 4); /* the lower bound */
        reader->overrun |= __builtin_mul_overflow(bytes, (size_t)array->shape[axis], &bytes);
    }
    if (!reader->overrun && bytes == (size_t)(reader->end - reader->at))
        return TQ_OK;
    /* A NULL has no bytes, and not every driver sets the flag. */
    for (uint32_t length = 0; !reader->overrun; tq_read_bytes(reader, length))
        if ((length = tq_read_number(reader, 4)) == UINT32_MAX)
            return tq_fail_null_element();
    return bad_binary(type);
}

static tq_status decode_array(tq_slice bytes, tq_sql_type type, tq_value *value) {
    tq_reader reader = {bytes.start, bytes.start + bytes.length, false};
    tq_type array = {.dtype = tq_sql_types[tq_element_type(type)].dtype};
    TQ_TRY(read_shape(&reader, type, &array));
    tq_tensor *tensor;
    TQ_TRY(tq_tensor_new(array.dtype, array.rank, array.shape, &tensor));
    size_t size = tq_dtypes[array.dtype].size;
    if (size == 1   ? swap_elements(reader.at, tensor->data, tensor->count, 1)
        : size == 2 ? swap_elements(reader.at, tensor->data, tensor->count, 2)
        : size == 4 ? swap_elements(reader.at, tensor->data, tensor->count, 4)
                    : swap_elements(reader.at, tensor->data, tensor->count, 8)) {
        *value = tq_tensor_value(type, tensor);
        return TQ_OK;
    }
    tq_drop(tensor);
    return bad_binary(type);
}

tq_status tq_decode_binary(tq_slice bytes, tq_sql_type type, tq_value *value) {
    if (tq_element_type(type) == TQ_SQL_NUMERIC)
        return tq_sql_fail(TQ_SQL_UNSUPPORTED, "Send it as text, or as a float8.",
                           "tenq does not read a numeric in binary");
    if (type & TQ_SQL_ARRAY)
        return decode_array(bytes, type, value);
    if (type == TQ_SQL_TEXT)
        return tq_text_value(bytes, value);
    if (type == TQ_SQL_BYTEA) {
        tq_tensor *copy;
        TQ_TRY(tq_tensor_from(TQ_UINT8, 1, (int64_t[]){(int64_t)bytes.length}, bytes.start, &copy));
        *value = tq_tensor_value(type, copy);
        return TQ_OK;
    }
    if (bytes.length != (size_t)tq_sql_types[type].size)
        return bad_binary(type);
    tq_any_element element = {.bits = tq_load_big(bytes.start, bytes.length)};
    *value = tq_load_element(type, &element, 0);
    return TQ_OK;
}
