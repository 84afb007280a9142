/*
 * Follows a program as it is built, and knows at its end which variables are surely set and what is
 * known of their types. A run never relies on this: it only finds errors early.
 */
#pragma once

#include "graph/program.h"

typedef struct tq_checker tq_checker;

typedef enum tq_presence { TQ_UNSET, TQ_SET_ON_SOME_PATHS, TQ_SET } tq_presence;

typedef struct tq_fact {
    tq_presence presence;
    uint32_t set_by; /* the statement */
    tq_type type;
} tq_fact;

#define TQ_UNKNOWN_TYPE ((tq_type){.dtype = TQ_ANY_DTYPE, .rank = -1})

tq_status tq_checker_new(tq_checker **checker);
void tq_checker_free(tq_checker *checker);

/* Makes room for one more statement, so that the calls below cannot fail. */
tq_status tq_checker_reserve(tq_checker *checker, size_t variable_count);

const tq_fact *tq_checker_fact(const tq_checker *checker, uint32_t variable);
void tq_checker_set(tq_checker *checker, uint32_t variable, tq_fact fact);
/* The variable has had a value since the step began, whichever blocks are open. */
void tq_checker_declare(tq_checker *checker, uint32_t variable, tq_type type);

/* A choice is a switch or a loop, and its arms are the bodies that may or may not run. */
void tq_checker_open_choice(tq_checker *checker);
void tq_checker_open_arm(tq_checker *checker);
void tq_checker_close_arm(tq_checker *checker);

typedef enum tq_choice_kind {
    TQ_CHOICE_OF_ONE,   /* one arm always runs */
    TQ_CHOICE_OR_NONE,  /* perhaps none does */
    TQ_CHOICE_REPEATED, /* a loop */
    TQ_CHOICE_APART,    /* an initialiser, which leaves no trace in a step */
} tq_choice_kind;

void tq_checker_close_choice(tq_checker *checker, tq_choice_kind kind);

/* Fails unless a value of this type may be a one-element bool. */
tq_status tq_check_condition(const tq_type *type);

/* Fails unless `value` has the type that the variable `name` was declared with. */
tq_status tq_check_fed(const char *name, const tq_type *declared, const tq_tensor *value);
