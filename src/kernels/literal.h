/* Values written in a program: numbers, text and nested lists. */
#pragma once

#include "core/tensor.h"

static inline bool tq_is_number(const tq_arg *arg) {
    return arg->kind >= TQ_ARG_BOOL && arg->kind <= TQ_ARG_COMPLEX;
}

/* "an integer", "a list" and so on, for messages. */
const char *tq_arg_kind_text(tq_arg_kind kind);

/* The dtype of a number on its own: bool, int64, uint64, float64 or complex128. */
tq_dtype tq_number_dtype(const tq_arg *number);

/* A number's real part, rounded if need be. */
double tq_number_real(const tq_arg *number);

/* Text, a number, or nested lists of numbers, which take the widest of their dtypes. */
tq_status tq_literal_tensor(const tq_arg *literal, tq_tensor **tensor);
