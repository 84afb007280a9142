/* SQL's types and values, and their text and binary forms. */
#pragma once

#include "core/tensor.h"
#include "server/wire.h"

/* One of these, and TQ_SQL_ARRAY for an array of it. */
typedef uint8_t tq_sql_type;
enum {
    TQ_SQL_UNKNOWN, /* a quoted constant or a parameter, until its place gives it a type */
    TQ_SQL_BOOL,
    TQ_SQL_INT2, /* from here to TQ_SQL_FLOAT8, a mix of types has the latest of them */
    TQ_SQL_INT4,
    TQ_SQL_INT8,
    TQ_SQL_NUMERIC, /* kept as a double */
    TQ_SQL_FLOAT4,
    TQ_SQL_FLOAT8,
    TQ_SQL_TEXT,
    TQ_SQL_BYTEA,
    TQ_SQL_NPY, /* any tensor; to a client, a bytea that holds its .npy file */
    TQ_SQL_OID,
    TQ_SQL_CHAR,
    TQ_SQL_TYPE_COUNT,
    TQ_SQL_ARRAY = 0x80,
};

/* PostgreSQL's limit, which its drivers share. */
#define TQ_SQL_MAX_RANK 6

typedef struct tq_sql_traits {
    const char *name;
    uint16_t oid, array_oid;
    int8_t size;    /* -1 if it varies */
    tq_dtype dtype; /* of a tensor of them; TQ_ANY_DTYPE if there is none */
} tq_sql_traits;

extern const tq_sql_traits tq_sql_types[TQ_SQL_TYPE_COUNT];

static inline tq_sql_type tq_element_type(tq_sql_type type) {
    return type & ~TQ_SQL_ARRAY;
}

static inline bool tq_type_is_real(tq_sql_type type) {
    return type >= TQ_SQL_NUMERIC && type <= TQ_SQL_FLOAT8;
}

/* Whether it is a number, a bool, or an array of them. */
static inline bool tq_type_is_tensor(tq_sql_type type) {
    return tq_element_type(type) >= TQ_SQL_BOOL && tq_element_type(type) <= TQ_SQL_FLOAT8;
}

static inline uint32_t tq_oid_of(tq_sql_type type) {
    const tq_sql_traits *traits = &tq_sql_types[tq_element_type(type)];
    return type & TQ_SQL_ARRAY ? traits->array_oid : traits->oid;
}

tq_status tq_type_of_oid(uint32_t oid, tq_sql_type *type);
/* For "%s%s" in a message. */
#define TQ_TYPE_NAME(type) tq_sql_types[tq_element_type(type)].name, (type)&TQ_SQL_ARRAY ? "[]" : ""

/* A zeroed one is NULL. */
typedef struct tq_value {
    tq_sql_type type;
    bool present;
    union {
        int64_t integer;
        double real;
        tq_tensor *tensor; /* owned: an array's elements, a bytea, or a text and its NUL */
    };
} tq_value;

static inline bool tq_value_has_tensor(const tq_value *value) {
    return value->present && (value->type & TQ_SQL_ARRAY ||
                              (value->type >= TQ_SQL_TEXT && value->type <= TQ_SQL_NPY));
}

static inline size_t tq_value_bytes(const tq_value *value) {
    return tq_value_has_tensor(value) ? tq_bytes_of(value->tensor) : 0;
}

static inline void tq_value_clear(tq_value *value) {
    if (tq_value_has_tensor(value))
        tq_drop(value->tensor);
    value->present = false;
}

static inline void tq_values_clear(tq_value *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        tq_value_clear(&values[i]);
}

static inline tq_value tq_value_copy(const tq_value *value) {
    if (tq_value_has_tensor(value))
        tq_keep(value->tensor);
    return *value;
}

static inline tq_value tq_integer_value(tq_sql_type type, int64_t integer) {
    return (tq_value){.type = type, .present = true, .integer = integer};
}

/* Takes `tensor`. */
static inline tq_value tq_tensor_value(tq_sql_type type, tq_tensor *tensor) {
    return (tq_value){.type = type, .present = true, .tensor = tensor};
}

tq_status tq_text_value(tq_slice text, tq_value *value);

static inline tq_slice tq_text_of(const tq_value *value) {
    return (tq_slice){value->tensor->data, value->tensor->count - 1};
}

/* Room for one element, whose bytes are the low ones of `bits`. */
typedef union tq_any_element {
    uint64_t bits;
    int16_t int2;
    int32_t int4;
    float float4;
} tq_any_element;

/* One element of an array. `type` is that of the element. */
tq_value tq_load_element(tq_sql_type type, const void *elements, size_t index);
void tq_store_element(const tq_value *element, void *elements, size_t index);

/* What no array may have, however it is written. */
tq_status tq_fail_null_element(void);
tq_status tq_fail_rank(void);

/* ---- cast.c ---- */

tq_status tq_check_cast(tq_sql_type from, tq_sql_type to);
/* Casts in place, rounding as PostgreSQL does. The value is the caller's to clear either way. */
tq_status tq_value_cast(tq_value *value, tq_sql_type type);
/* A tensor as an array of `type`, unless that would change an element or its shape. */
tq_status tq_array_from_tensor(tq_tensor *tensor, tq_sql_type type, tq_value *array);

/* ---- decode_text.c, decode_binary.c and encode.c ---- */

tq_status tq_decode_text(tq_slice text, tq_sql_type type, tq_value *value);
tq_status tq_decode_binary(tq_slice bytes, tq_sql_type type, tq_value *value);
/* A field of a row: its length, and then its bytes. */
tq_status tq_encode_field(tq_buffer *out, const tq_value *value, bool binary);
/* The text of a number or a bool, in at most TQ_NUMBER_TEXT_BYTES. Returns its end. */
char *tq_put_scalar(char *out, const tq_value *value);
