#include "core/suggest.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST = 64 };

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, changes and swaps of neighbours, ignoring case. */
static size_t edits_between(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t rows[3][LONGEST + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            size_t best = above[j - 1] + !same_letter(a[i - 1], b[j - 1]);
            best = TQ_MIN(best, TQ_MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = TQ_MIN(best, two_above[j - 2] + 1);
            row[j] = best;
        }
    }
    return rows[a_length % 3][b_length];
}

void tq_suggest(tq_suggestion *suggestion, const char *candidate) {
    size_t typed_length = strlen(suggestion->typed), length = strlen(candidate);
    if (typed_length > LONGEST || length > LONGEST)
        return;
    size_t distance = edits_between(suggestion->typed, typed_length, candidate, length);
    bool near = distance <= (TQ_MAX(typed_length, length) + 1) / 3;
    if (near && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

tq_status tq_fail_unknown(tq_status status, const char *what, const tq_suggestion *suggestion) {
    if (!suggestion->best)
        return tq_fail(status, "unknown %s '%s'", what, suggestion->typed);
    return tq_fail(status, "unknown %s '%s'; did you mean '%s'?", what, suggestion->typed,
                   suggestion->best);
}
