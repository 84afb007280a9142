/* Runs a model's pipeline in tenq, and gathers what a model_outcome holds. */
#pragma once

#include "graph/model.h"
#include "tenq.h"

typedef struct trial {
    /* An input's entries are what it still had afterwards, with the failures as `taken_in`. */
    model_outcome seen;
    bool stored[MAX_PROGRAMS][FED - FIRST_KEPT];
    tq_status status;
    char message[512];
} trial;

typedef struct trial_way {
    unsigned threads; /* with none, it calls tq_pipeline_step until that stops */
    int stops;        /* calls of tq_run_stop, once the first program is a third of the way */
} trial_way;

/* A cmocka group's setup and teardown. */
int trial_register_ops(void **state);
int trial_unregister_ops(void **state);

/* The inputs come from `serial`. A run that hangs gives TQ_TIMEOUT. */
void trial_run(const model *shape, tq_pipeline *pipeline, const model_outcome *serial,
               trial_way way, trial *result);
