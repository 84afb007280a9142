/* "Did you mean": the known name nearest to a misspelt one. */
#pragma once

#include "core/base.h"

/* Start with only `typed` set. */
typedef struct tq_suggestion {
    const char *typed;
    const char *best;
    size_t distance;
} tq_suggestion;

void tq_suggest(tq_suggestion *suggestion, const char *candidate);

/* Fails with "unknown WHAT 'typed'", and the best candidate if one was near. */
tq_status tq_fail_unknown(tq_status status, const char *what, const tq_suggestion *suggestion);
