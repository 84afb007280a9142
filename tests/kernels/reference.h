/* Elements as plain numbers, and random tensors. None of this uses the kernels' own code. */
#pragma once

#include "kernels/op.h"
#include "support/test.h"

/* It holds every element of every dtype exactly. */
typedef struct exact {
    long double re, im;
} exact;

tq_family family_of(tq_dtype dtype);
bool is_integer_dtype(tq_dtype dtype);
long double lowest_of(tq_dtype integer);
long double highest_of(tq_dtype integer);

exact element_at(const tq_tensor *tensor, size_t index);
/* The element that a cast of `value` gives. `from_float` saturates where an integer would wrap. */
exact as_dtype(exact value, tq_dtype dtype, bool from_float);
exact wrapped(unsigned __int128 bits, tq_dtype integer);
/* Equal, with all NaNs alike and the two zeros not. */
bool same_exact(exact a, exact b);

/* Ordinary values, extremes, infinities and NaN. The data may be aligned to no more than a part. */
tq_tensor *random_elements(uint64_t *seed, tq_dtype dtype, int rank, const int64_t *shape);
/* Sets an element to a value that its dtype holds. */
void set_element(tq_tensor *tensor, size_t index, exact value);

/* Runs `check` with each instruction set that this machine and build have. */
void under_each_instruction_set(void (*check)(void));

/* tq_eval for one output. EVAL must succeed. */
tq_tensor *eval_or_fail(const char *op, const tq_arg *args, size_t count);
tq_status eval_and_discard(const char *op, const tq_arg *args, size_t count);
#define EVAL(op, ...) eval_or_fail(op, TQ_ARGS(__VA_ARGS__))
#define TRY_EVAL(op, ...) eval_and_discard(op, TQ_ARGS(__VA_ARGS__))

/* The type rule's verdict on the first output of a site with one. */
tq_status infer_one(const char *op, const tq_arg *args, size_t count, const tq_type *inputs,
                    tq_type *output);

/* The type as "float32[2, ?]" or "any[...]". */
void assert_type(tq_type type, const char *expected);
/* Checks the tensor's type and that each element is `value`, and releases it. */
void expect_filled(tq_tensor *tensor, const char *type, long double value);
