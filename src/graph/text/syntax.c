#include "graph/text/syntax.h"

#include <string.h>

static const tq_operator operators[] = {
    {"or", "logical_or", TQ_LEVEL_OR, 2},
    {"and", "logical_and", TQ_LEVEL_AND, 2},
    {"not", "logical_not", TQ_LEVEL_NOT, 1},
    {"==", "equal", TQ_LEVEL_COMPARE, 2},
    {"!=", "not_equal", TQ_LEVEL_COMPARE, 2},
    {"<", "less_than", TQ_LEVEL_COMPARE, 2},
    {"<=", "less_equal", TQ_LEVEL_COMPARE, 2},
    {">", "greater_than", TQ_LEVEL_COMPARE, 2},
    {">=", "greater_equal", TQ_LEVEL_COMPARE, 2},
    {"|", "bitwise_or", TQ_LEVEL_BIT_OR, 2},
    {"^", "bitwise_xor", TQ_LEVEL_BIT_XOR, 2},
    {"&", "bitwise_and", TQ_LEVEL_BIT_AND, 2},
    {"+", "add", TQ_LEVEL_SUM, 2},
    {"-", "subtract", TQ_LEVEL_SUM, 2},
    {"*", "multiply", TQ_LEVEL_PRODUCT, 2},
    {"/", "divide", TQ_LEVEL_PRODUCT, 2},
    {"//", "floor_divide", TQ_LEVEL_PRODUCT, 2},
    {"%", "remainder", TQ_LEVEL_PRODUCT, 2},
    {"@", "matmul", TQ_LEVEL_PRODUCT, 2},
    {"-", "neg", TQ_LEVEL_SIGN, 1},
    {"~", "bitwise_not", TQ_LEVEL_SIGN, 1},
    {"**", "pow", TQ_LEVEL_POWER, 2},
};

const tq_operator *tq_operator_spelt(const char *symbol, size_t length, size_t operands) {
    for (const tq_operator *each = operators; each < operators + TQ_COUNT_OF(operators); each++) {
        if (each->symbol[0] == symbol[0] && each->operands == operands &&
            strlen(each->symbol) == length && memcmp(each->symbol, symbol, length) == 0)
            return each;
    }
    return NULL;
}

const tq_operator *tq_operator_for(const char *op) {
    for (const tq_operator *each = operators; each < operators + TQ_COUNT_OF(operators); each++) {
        if (strcmp(each->op, op) == 0)
            return each;
    }
    return NULL;
}

bool tq_word_value(const char *word, tq_arg *value) {
    static const tq_arg constants[] = {
        TQ_FLAG(true, .key = "true"),         TQ_FLAG(true, .key = "True"),
        TQ_FLAG(false, .key = "false"),       TQ_FLAG(false, .key = "False"),
        {.kind = TQ_ARG_NONE, .key = "none"}, {.kind = TQ_ARG_NONE, .key = "None"},
        TQ_REAL(INFINITY, .key = "inf"),      TQ_REAL(NAN, .key = "nan"),
    };
    for (size_t i = 0; i < TQ_COUNT_OF(constants); i++) {
        if (strcmp(word, constants[i].key) == 0) {
            *value = (tq_arg){.kind = constants[i].kind, .as = constants[i].as};
            return true;
        }
    }
    for (tq_dtype dtype = 0; dtype < TQ_DTYPE_COUNT; dtype++) {
        if (strcmp(word, tq_dtypes[dtype].name) == 0) {
            *value = (tq_arg)TQ_DTYPE(dtype);
            return true;
        }
    }
    return false;
}

bool tq_is_plain_name(const char *name) {
    /* The other keywords are told from names by what follows them. */
    static const char *const reserved[] = {"and", "or", "not", "case", "while", "complex"};
    tq_arg value;
    if (!*name || tq_is_digit(*name) || tq_word_value(name, &value))
        return false;
    for (size_t i = 0; i < TQ_COUNT_OF(reserved); i++) {
        if (strcmp(name, reserved[i]) == 0)
            return false;
    }
    while (tq_is_word_character(*name))
        name++;
    return !*name;
}

tq_param_kind tq_kind_taken(const tq_op *op, const char *key, size_t index) {
    for (size_t i = 0; i < TQ_MAX_PARAMS && op->params[i].name; i++) {
        const tq_param *param = &op->params[i];
        if (key ? strcmp(key, param->name) == 0 : i == index || param->kind == TQ_PARAM_TENSORS)
            return param->kind;
    }
    return TQ_PARAM_TENSOR;
}
