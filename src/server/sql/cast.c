/* From one type to another: the casts that a client writes, and those that a dequeue needs. */
#include "io/npy_format.h"
#include "io/number_text.h"
#include "kernels/number.h"
#include "server/sql/value.h"

tq_status tq_check_cast(tq_sql_type from, tq_sql_type to) {
    bool same_rank = !((from ^ to) & TQ_SQL_ARRAY);
    if (from == to || to == TQ_SQL_NPY || from == TQ_SQL_UNKNOWN || from == TQ_SQL_TEXT ||
        (tq_type_is_tensor(from) && same_rank && (tq_type_is_tensor(to) || to == TQ_SQL_TEXT)))
        return TQ_OK;
    return tq_sql_fail(TQ_SQL_WRONG_TYPE, NULL, "cannot use %s%s as %s%s", TQ_TYPE_NAME(from),
                       TQ_TYPE_NAME(to));
}

static tq_status out_of_range(const tq_value *number, tq_sql_type type) {
    char text[TQ_NUMBER_TEXT_BYTES];
    int length = (int)(tq_put_scalar(text, number) - text);
    return tq_sql_fail(TQ_SQL_OUT_OF_RANGE, NULL, "%.*s is out of range for %s%s", length, text,
                       TQ_TYPE_NAME(type));
}

static tq_status cast_to_real(tq_value *number, tq_sql_type type) {
    bool was_real = tq_type_is_real(number->type);
    double real = was_real ? number->real : (double)number->integer;
    if (type == TQ_SQL_FLOAT4) {
        float narrow = was_real ? (float)real : (float)number->integer;
        if (isinf(narrow) && !isinf(real))
            return out_of_range(number, type);
        real = narrow;
    }
    *number = (tq_value){.type = type, .present = true, .real = real};
    return TQ_OK;
}

static tq_status cast_number(tq_value *number, tq_sql_type type) {
    if (tq_type_is_real(type))
        return cast_to_real(number, type);
    int64_t integer = number->integer;
    if (tq_type_is_real(number->type)) {
        double whole = number->type == TQ_SQL_NUMERIC ? round(number->real) : rint(number->real);
        if (!(whole >= -0x1p63 && whole < 0x1p63))
            return out_of_range(number, type);
        if (number->type == TQ_SQL_NUMERIC && type == TQ_SQL_INT8 && fabs(whole) >= 0x1p53)
            return tq_sql_fail(TQ_SQL_OUT_OF_RANGE, "Write or send it as an integer.",
                               "a numeric of 2^53 or more would lose digits as an int8");
        integer = type == TQ_SQL_BOOL ? number->real != 0 : (int64_t)whole;
    }
    if ((type == TQ_SQL_INT2 && integer != (int16_t)integer) ||
        (type == TQ_SQL_INT4 && integer != (int32_t)integer))
        return out_of_range(number, type);
    *number = tq_integer_value(type, type == TQ_SQL_BOOL ? integer != 0 : integer);
    return TQ_OK;
}

static tq_status cast_array(const tq_value *array, tq_sql_type type, tq_value *result) {
    const tq_tensor *from = array->tensor;
    tq_tensor *to;
    TQ_TRY(tq_tensor_new(tq_sql_types[tq_element_type(type)].dtype, from->rank, from->shape, &to));
    *result = tq_tensor_value(type, to);
    for (size_t i = 0; i < from->count; i++) {
        tq_value element = tq_load_element(tq_element_type(array->type), from->data, i);
        TQ_TRY(cast_number(&element, tq_element_type(type)));
        tq_store_element(&element, to->data, i);
    }
    return TQ_OK;
}

static tq_status cast_to_tensor(const tq_value *value, tq_value *result) {
    tq_tensor *tensor;
    if (value->type == TQ_SQL_BYTEA) {
        tq_status status = tq_npy_decode(value->tensor->data, value->tensor->count, &tensor);
        if (status != TQ_OK)
            return tq_fail_within(status == TQ_CORRUPT ? TQ_INVALID : status, "the .npy bytes");
    } else if (value->type & TQ_SQL_ARRAY) {
        tensor = tq_keep(value->tensor);
    } else {
        TQ_TRY(tq_tensor_new(tq_sql_types[value->type].dtype, 0, NULL, &tensor));
        tq_store_element(value, tensor->data, 0);
    }
    *result = tq_tensor_value(TQ_SQL_NPY, tensor);
    return TQ_OK;
}

tq_status tq_value_cast(tq_value *value, tq_sql_type type) {
    if (value->type == type || !value->present) {
        value->type = type;
        return TQ_OK;
    }
    if (type == TQ_SQL_TEXT) {
        char text[TQ_NUMBER_TEXT_BYTES];
        return tq_text_value((tq_slice){text, (size_t)(tq_put_scalar(text, value) - text)}, value);
    }
    if (!tq_value_has_tensor(value) && type != TQ_SQL_NPY)
        return cast_number(value, type);
    tq_value result = {0};
    tq_status status = type == TQ_SQL_NPY ? cast_to_tensor(value, &result)
                       : value->type == TQ_SQL_TEXT
                           ? tq_decode_text(tq_text_of(value), type, &result)
                           : cast_array(value, type, &result);
    tq_value_clear(value);
    *value = result;
    return status;
}

/* ---- Exact conversion ---- */

/* A long double holds every int64, uint64 and double. */
static long double widen(const tq_arg *number) {
    return number->kind == TQ_ARG_FLOAT  ? number->as.real
           : number->kind == TQ_ARG_UINT ? (long double)number->as.natural
                                         : (long double)number->as.integer;
}

static bool is_exact(const tq_loops *loops, const tq_tensor *from, const tq_tensor *to) {
    if (tq_dtypes[from->dtype].family == TQ_FAMILY_COMPLEX)
        return false;
    size_t from_size = tq_dtypes[from->dtype].size, to_size = tq_dtypes[to->dtype].size;
    /* NumPy counts int64 to float64 as safe; a promotion to a wider dtype really is. */
    if (tq_promote(from->dtype, to->dtype) == to->dtype && to_size > from_size)
        return true;
    for (size_t i = 0; i < from->count; i++) {
        tq_arg before = tq_number_load(loops, from->dtype, (char *)from->data + i * from_size);
        tq_arg after = tq_number_load(loops, to->dtype, (char *)to->data + i * to_size);
        if (widen(&before) != widen(&after) && !(isnan(widen(&before)) && isnan(widen(&after))))
            return false;
    }
    return true;
}

static const char *hint_for(tq_dtype dtype) {
    if (dtype == TQ_FLOAT64)
        return "dequeue_float8 returns it. It stays in the queue.";
    if (dtype == TQ_FLOAT32 || dtype == TQ_FLOAT16 || dtype == TQ_BFLOAT16)
        return "dequeue returns it. It stays in the queue.";
    if (tq_is_integer(dtype) && dtype != TQ_UINT64)
        return "dequeue_int8 returns it. It stays in the queue.";
    return "dequeue_npy returns it. It stays in the queue.";
}

tq_status tq_array_from_tensor(tq_tensor *tensor, tq_sql_type type, tq_value *array) {
    tq_dtype dtype = tq_sql_types[tq_element_type(type)].dtype;
    if (tensor->rank > TQ_SQL_MAX_RANK || (tensor->count == 0 && tensor->rank > 1))
        return tq_sql_fail(TQ_SQL_WRONG_TYPE, hint_for(TQ_COMPLEX64),
                           "the next item has shape %s, which no SQL array has",
                           tq_shape_text(tensor->rank, tensor->shape, false).text);
    if (tensor->dtype == dtype) {
        *array = tq_tensor_value(type, tq_keep(tensor));
        return TQ_OK;
    }
    const tq_loops *loops;
    tq_tensor *converted;
    TQ_TRY(tq_loops_current(&loops));
    TQ_TRY(tq_tensor_new(dtype, tensor->rank, tensor->shape, &converted));
    tq_cast(loops, tensor->dtype, tensor->data, dtype, converted->data, tensor->count);
    if (is_exact(loops, tensor, converted)) {
        *array = tq_tensor_value(type, converted);
        return TQ_OK;
    }
    tq_drop(converted);
    return tq_sql_fail(TQ_SQL_WRONG_TYPE, hint_for(tensor->dtype),
                       "the next item is %s, and would lose values as %s%s",
                       tq_dtype_name(tensor->dtype), TQ_TYPE_NAME(type));
}
