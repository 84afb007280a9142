/* The types of expressions, and their values. Types flow down from casts and arguments. */
#include "server/sql/statement.h"

#define EACH_OPERAND(statement, id, term) \
    for (tq_term_id id = (term)->first; id; id = tq_term_at(statement, id)->next)

typedef struct binding {
    const tq_statement *statement;
    const tq_value *parameters;
} binding;

/* Here and below, `value` starts NULL and is the caller's to clear, even after a failure. */
static tq_status evaluate(const binding *bound, tq_term_id id, tq_value *value);

static tq_status evaluate_as(const binding *bound, tq_term_id id, tq_sql_type type,
                             tq_value *value) {
    TQ_TRY(evaluate(bound, id, value));
    return value->type == type ? TQ_OK : tq_value_cast(value, type);
}

static tq_status negate(tq_value *value) {
    tq_sql_type type = value->type;
    if (!value->present)
        return TQ_OK;
    if (tq_type_is_real(type)) {
        value->real = -value->real;
        return TQ_OK;
    }
    if (value->integer == INT64_MIN)
        return tq_sql_fail(TQ_SQL_OUT_OF_RANGE, NULL, "the negative is out of range for int8");
    *value = tq_integer_value(TQ_SQL_INT8, -value->integer);
    return tq_value_cast(value, type);
}

static tq_status join(tq_slice left, tq_slice right, tq_value *value) {
    /* Ample for a name or a setting, and stops a parameter from being multiplied. */
    char text[1024];
    if (left.length + right.length > sizeof text)
        return tq_sql_fail(TQ_SQL_LIMIT, NULL, "|| makes at most %zu bytes", sizeof text);
    memcpy(mempcpy(text, left.start, left.length), right.start, right.length);
    return tq_text_value((tq_slice){text, left.length + right.length}, value);
}

static tq_status concatenate(const binding *bound, const tq_term *term, tq_value *value) {
    tq_value parts[2] = {0};
    tq_status status = evaluate_as(bound, term->first, TQ_SQL_TEXT, &parts[0]);
    if (status == TQ_OK)
        status = evaluate_as(bound, tq_term_at(bound->statement, term->first)->next, TQ_SQL_TEXT,
                             &parts[1]);
    if (status == TQ_OK && parts[0].present && parts[1].present)
        status = join(tq_text_of(&parts[0]), tq_text_of(&parts[1]), value);
    tq_values_clear(parts, 2);
    return status;
}

/* An array of `length` of `first`, which is a number or an array. */
static tq_status new_array(const tq_term *term, const tq_value *first, tq_value *array) {
    int64_t shape[TQ_SQL_MAX_RANK] = {term->length};
    int rank = 1;
    if (first->type & TQ_SQL_ARRAY) {
        if (first->tensor->rank == TQ_SQL_MAX_RANK)
            return tq_fail_rank();
        if (tq_bytes_of(first->tensor) > TQ_MAX_MESSAGE / term->length)
            return tq_sql_fail(TQ_SQL_LIMIT, NULL, "ARRAY makes at most %d bytes", TQ_MAX_MESSAGE);
        memcpy(shape + 1, first->tensor->shape, first->tensor->rank * sizeof *shape);
        rank += first->tensor->rank;
    }
    tq_tensor *tensor;
    TQ_TRY(tq_tensor_new(tq_sql_types[tq_element_type(term->type)].dtype, rank, shape, &tensor));
    *array = tq_tensor_value(term->type, tensor);
    return TQ_OK;
}

static tq_status place(const tq_term *term, const tq_value *part, size_t index, tq_value *array) {
    if (!part->present)
        return tq_fail_null_element();
    if (index == 0)
        TQ_TRY(new_array(term, part, array));
    tq_tensor *whole = array->tensor;
    const tq_tensor *row = part->type & TQ_SQL_ARRAY ? part->tensor : NULL;
    if (whole->rank != 1 + (row ? row->rank : 0) ||
        (row && memcmp(whole->shape + 1, row->shape, row->rank * sizeof *row->shape) != 0))
        return tq_sql_fail("2202E", NULL, "the rows of an array must all have one shape");
    if (row)
        memcpy((char *)whole->data + index * tq_bytes_of(row), row->data, tq_bytes_of(row));
    else
        tq_store_element(part, whole->data, index);
    return TQ_OK;
}

static tq_status build_array(const binding *bound, const tq_term *term, tq_value *array) {
    if (term->length == 0)
        return new_array(term, &(tq_value){0}, array);
    size_t index = 0;
    EACH_OPERAND(bound->statement, id, term) {
        tq_sql_type nested = tq_term_at(bound->statement, id)->type & TQ_SQL_ARRAY;
        tq_value part = {0};
        tq_status status = evaluate_as(bound, id, tq_element_type(term->type) | nested, &part);
        if (status == TQ_OK)
            status = place(term, &part, index++, array);
        tq_value_clear(&part);
        TQ_TRY(status);
    }
    return TQ_OK;
}

static tq_status evaluate(const binding *bound, tq_term_id id, tq_value *value) {
    const tq_term *term = tq_term_at(bound->statement, id);
    value->type = term->type;
    switch (term->kind) {
    case TQ_TERM_CAST:
        return evaluate_as(bound, term->first, term->type, value);
    case TQ_TERM_NEGATION:
        TQ_TRY(evaluate(bound, term->first, value));
        return negate(value);
    case TQ_TERM_CONCATENATION:
        return concatenate(bound, term, value);
    case TQ_TERM_ARRAY:
        return build_array(bound, term, value);
    case TQ_TERM_PARAMETER:
        *value = tq_value_copy(&bound->parameters[term->parameter]);
        return TQ_OK;
    default:
        *value = tq_value_copy(&term->constant);
        return TQ_OK;
    }
}

static tq_status check_repeats(const tq_statement *statement, const tq_value *parameters) {
    size_t bytes = 0;
    for (size_t i = 0; parameters && i < statement->parameters.count; i++)
        if (TQ_UNLIKELY(statement->parameters.items[i].uses > 1))
            bytes += (statement->parameters.items[i].uses - 1) * tq_value_bytes(&parameters[i]);
    if (bytes <= TQ_MAX_REPEATED_BYTES)
        return TQ_OK;
    return tq_sql_fail(TQ_SQL_LIMIT, "Build the array in the client.",
                       "a statement repeats at most %d bytes of its parameters",
                       TQ_MAX_REPEATED_BYTES);
}

tq_status tq_statement_bind(const tq_statement *statement, const tq_value *parameters,
                            tq_value *inputs) {
    TQ_TRY(check_repeats(statement, parameters));
    for (size_t i = 0; i < statement->input_count; i++) {
        inputs[i] = (tq_value){0};
        tq_term_id id = statement->inputs[i];
        tq_status status = id ? evaluate(&(binding){statement, parameters}, id, &inputs[i]) : TQ_OK;
        if (status != TQ_OK) {
            tq_values_clear(inputs, i + 1);
            return status;
        }
    }
    return TQ_OK;
}

/* ---- Types ---- */

/* Types the term and all under it, and folds what is constant. `wanted` is only a wish. */
static tq_status resolve(tq_statement *statement, tq_term_id id, tq_sql_type wanted);

/* A float is read straight from its digits, so that it is rounded only once. */
static tq_status read_number(tq_slice token, tq_sql_type wanted, tq_value *value) {
    if (tq_type_is_real(wanted))
        return tq_decode_text(token, wanted, value);
    size_t digits = *token.start == '-';
    while (digits < token.length && tq_is_decimal(token.start[digits]))
        digits++;
    if (digits < token.length)
        return tq_decode_text(token, TQ_SQL_NUMERIC, value);
    TQ_TRY(tq_decode_text(token, TQ_SQL_INT8, value));
    value->type = value->integer == (int32_t)value->integer ? TQ_SQL_INT4 : TQ_SQL_INT8;
    return TQ_OK;
}

static tq_status resolve_operands(tq_statement *statement, tq_term *term, tq_sql_type type) {
    term->is_fixed = true;
    EACH_OPERAND(statement, id, term) {
        TQ_TRY(resolve(statement, id, type));
        TQ_TRY(tq_check_cast(tq_term_at(statement, id)->type, type));
        term->is_fixed &= tq_term_at(statement, id)->is_fixed;
    }
    return TQ_OK;
}

static tq_status resolve_negation(tq_statement *statement, tq_term *term, tq_sql_type wanted) {
    const tq_term *operand = tq_term_at(statement, term->first);
    TQ_TRY(resolve(statement, term->first, wanted));
    term->type = operand->type;
    term->is_fixed = operand->is_fixed;
    if (term->type >= TQ_SQL_INT2 && term->type <= TQ_SQL_FLOAT8)
        return TQ_OK;
    return tq_sql_fail(TQ_SQL_WRONG_TYPE, "Cast it to a number first.", "cannot negate %s%s",
                       TQ_TYPE_NAME(term->type));
}

/* What a term's elements are by themselves, before anything is wanted of them. */
static tq_sql_type own_element_type(const tq_statement *statement, const tq_term *term) {
    if (term->kind == TQ_TERM_PARAMETER)
        return tq_element_type(statement->parameters.items[term->parameter].type);
    if (term->kind == TQ_TERM_NUMBER) {
        tq_value number;
        return read_number(term->token, 0, &number) == TQ_OK ? number.type : TQ_SQL_NUMERIC;
    }
    if (term->kind != TQ_TERM_ARRAY && term->kind != TQ_TERM_NEGATION)
        return tq_element_type(term->type);
    tq_sql_type widest = TQ_SQL_UNKNOWN;
    EACH_OPERAND(statement, id, term) {
        tq_sql_type type = own_element_type(statement, tq_term_at(statement, id));
        widest = TQ_MAX(widest, type);
    }
    return widest;
}

/* Decimals with no cast, like anything with no type, are tenq's usual float4. */
static tq_sql_type tensor_type_for(const tq_statement *statement, const tq_term *term) {
    tq_sql_type own = own_element_type(statement, term);
    tq_sql_type element = own == TQ_SQL_NUMERIC || !tq_type_is_tensor(own) ? TQ_SQL_FLOAT4 : own;
    tq_sql_type whole = term->kind == TQ_TERM_PARAMETER
                            ? statement->parameters.items[term->parameter].type
                            : term->type;
    bool is_scalar = term->kind == TQ_TERM_NUMBER || term->kind == TQ_TERM_NEGATION ||
                     (tq_type_is_tensor(whole) && !(whole & TQ_SQL_ARRAY));
    return is_scalar ? element : element | TQ_SQL_ARRAY;
}

static tq_status resolve_array(tq_statement *statement, tq_term *term, tq_sql_type wanted) {
    term->type =
        tq_type_is_tensor(wanted) ? wanted | TQ_SQL_ARRAY : tensor_type_for(statement, term);
    term->is_fixed = true;
    EACH_OPERAND(statement, id, term) {
        const tq_term *element = tq_term_at(statement, id);
        TQ_TRY(resolve(statement, id, tq_element_type(term->type)));
        TQ_TRY(tq_check_cast(element->type,
                             tq_element_type(term->type) | (element->type & TQ_SQL_ARRAY)));
        term->is_fixed &= element->is_fixed;
    }
    return TQ_OK;
}

static tq_status make_constant(tq_term *term, tq_status status, tq_value *value) {
    if (status == TQ_OK)
        *term = (tq_term){.kind = TQ_TERM_CONSTANT,
                          .type = value->type,
                          .is_fixed = true,
                          .next = term->next,
                          .constant = *value};
    else
        tq_value_clear(value);
    return status;
}

static tq_status fold(tq_statement *statement, tq_term_id id) {
    tq_term *term = tq_term_at(statement, id);
    tq_value value = {0};
    tq_status status = evaluate(&(binding){statement, NULL}, id, &value);
    EACH_OPERAND(statement, operand, term) {
        tq_value_clear(&tq_term_at(statement, operand)->constant);
    }
    return make_constant(term, status, &value);
}

static tq_status resolve(tq_statement *statement, tq_term_id id, tq_sql_type wanted) {
    tq_term *term = tq_term_at(statement, id);
    tq_sql_type guess = wanted ? wanted : TQ_SQL_TEXT, *declared;
    tq_value value = {0};
    switch (term->kind) {
    case TQ_TERM_CONSTANT:
        term->constant.type = term->type = term->type ? term->type : guess;
        term->is_fixed = true;
        return TQ_OK;
    case TQ_TERM_NUMBER:
        return make_constant(term, read_number(term->token, wanted, &value), &value);
    case TQ_TERM_STRING:
        return make_constant(term, tq_sql_decode_string(term->token, guess, &value), &value);
    case TQ_TERM_PARAMETER:
        declared = &statement->parameters.items[term->parameter].type;
        term->type = *declared = *declared ? *declared : guess;
        statement->parameters.items[term->parameter].uses++;
        return TQ_OK;
    case TQ_TERM_NEGATION:
        TQ_TRY(resolve_negation(statement, term, wanted));
        break;
    case TQ_TERM_ARRAY:
        TQ_TRY(resolve_array(statement, term, wanted));
        break;
    default:
        TQ_TRY(resolve_operands(statement, term, term->type));
    }
    return term->is_fixed ? fold(statement, id) : TQ_OK;
}

tq_status tq_add_input(tq_statement *statement, tq_term_id id, tq_sql_type wanted) {
    /* Both kinds of tensor are made now, and not at each attempt of a call that waits. */
    if (wanted == TQ_SQL_TENSOR || wanted == TQ_SQL_NPY) {
        tq_sql_type given = wanted == TQ_SQL_NPY
                                ? TQ_SQL_BYTEA
                                : tensor_type_for(statement, tq_term_at(statement, id));
        TQ_TRY(tq_add_term(statement, (tq_term){TQ_TERM_CAST, given, .first = id}, &id));
        wanted = TQ_SQL_NPY;
    }
    if (wanted)
        TQ_TRY(tq_add_term(statement, (tq_term){TQ_TERM_CAST, wanted, .first = id}, &id));
    TQ_TRY(resolve(statement, id, wanted));
    statement->inputs[statement->input_count++] = id;
    return TQ_OK;
}
