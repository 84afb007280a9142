#include "server/sql/value.h"

const tq_sql_traits tq_sql_types[TQ_SQL_TYPE_COUNT] = {
    [TQ_SQL_UNKNOWN] = {"unknown", 705, 0, -1, TQ_ANY_DTYPE},
    [TQ_SQL_BOOL] = {"bool", 16, 1000, 1, TQ_BOOL},
    [TQ_SQL_INT2] = {"int2", 21, 1005, 2, TQ_INT16},
    [TQ_SQL_INT4] = {"int4", 23, 1007, 4, TQ_INT32},
    [TQ_SQL_INT8] = {"int8", 20, 1016, 8, TQ_INT64},
    [TQ_SQL_NUMERIC] = {"numeric", 1700, 1231, -1, TQ_FLOAT64},
    [TQ_SQL_FLOAT4] = {"float4", 700, 1021, 4, TQ_FLOAT32},
    [TQ_SQL_FLOAT8] = {"float8", 701, 1022, 8, TQ_FLOAT64},
    [TQ_SQL_TEXT] = {"text", 25, 1009, -1, TQ_ANY_DTYPE},
    [TQ_SQL_BYTEA] = {"bytea", 17, 1001, -1, TQ_ANY_DTYPE},
    [TQ_SQL_NPY] = {"bytea", 17, 1001, -1, TQ_ANY_DTYPE},
    [TQ_SQL_OID] = {"oid", 26, 1028, 4, TQ_UINT32},
    [TQ_SQL_CHAR] = {"char", 18, 1002, 1, TQ_ANY_DTYPE},
};

enum { OID_NAME = 19, OID_BPCHAR = 1042, OID_VARCHAR = 1043 };

tq_status tq_type_of_oid(uint32_t oid, tq_sql_type *type) {
    if (oid == OID_NAME || oid == OID_BPCHAR || oid == OID_VARCHAR)
        oid = tq_oid_of(TQ_SQL_TEXT);
    *type = TQ_SQL_UNKNOWN;
    if (oid == 0)
        return TQ_OK;
    for (; *type <= TQ_SQL_BYTEA; ++*type) {
        if (oid == tq_oid_of(*type))
            return TQ_OK;
        if (tq_type_is_tensor(*type) && oid == tq_oid_of(*type | TQ_SQL_ARRAY)) {
            *type |= TQ_SQL_ARRAY;
            return TQ_OK;
        }
    }
    return tq_sql_fail(TQ_SQL_WRONG_TYPE, "Send numbers, bools, arrays of them, text or bytea.",
                       "a parameter has the type with OID %u, which tenq lacks", oid);
}

tq_status tq_text_value(tq_slice text, tq_value *value) {
    if (memchr(text.start, 0, text.length))
        return tq_sql_fail(TQ_SQL_BAD_ENCODING, NULL, "a text cannot hold a zero byte");
    tq_tensor *bytes;
    TQ_TRY(tq_tensor_new(TQ_UINT8, 1, (int64_t[]){(int64_t)text.length + 1}, &bytes));
    *(char *)mempcpy(bytes->data, text.start, text.length) = 0;
    *value = tq_tensor_value(TQ_SQL_TEXT, bytes);
    return TQ_OK;
}

tq_value tq_load_element(tq_sql_type type, const void *elements, size_t index) {
    tq_value element = {.type = type, .present = true};
    switch (tq_sql_types[type].dtype) {
    case TQ_BOOL:
        element.integer = ((const uint8_t *)elements)[index] != 0;
        break;
    case TQ_INT16:
        element.integer = ((const int16_t *)elements)[index];
        break;
    case TQ_FLOAT32:
        element.real = ((const float *)elements)[index];
        break;
    case TQ_INT32:
        element.integer = ((const int32_t *)elements)[index];
        break;
    default: /* int64 or float64: the same bits */
        memcpy(&element.integer, (const int64_t *)elements + index, sizeof(int64_t));
    }
    return element;
}

void tq_store_element(const tq_value *element, void *elements, size_t index) {
    switch (tq_sql_types[element->type].dtype) {
    case TQ_BOOL:
        ((uint8_t *)elements)[index] = (uint8_t)element->integer;
        break;
    case TQ_INT16:
        ((int16_t *)elements)[index] = (int16_t)element->integer;
        break;
    case TQ_FLOAT32:
        ((float *)elements)[index] = (float)element->real;
        break;
    case TQ_INT32:
    case TQ_UINT32:
        ((int32_t *)elements)[index] = (int32_t)element->integer;
        break;
    default:
        memcpy((int64_t *)elements + index, &element->integer, sizeof(int64_t));
    }
}

tq_status tq_fail_null_element(void) {
    return tq_sql_fail(TQ_SQL_NULL_NOT_ALLOWED, "A float can be 'NaN'.",
                       "an element of a tensor cannot be NULL");
}

tq_status tq_fail_rank(void) {
    return tq_sql_fail(TQ_SQL_LIMIT, "enqueue_npy takes more.",
                       "an array has at most %d dimensions", TQ_SQL_MAX_RANK);
}
