/* Arithmetic on literals alone. It follows Python, so that the result is still a weak scalar. */
#pragma once

#include "graph/text/syntax.h"

/* Sets `*folded`, and if it is true replaces `operands[0]` with the result. */
tq_status tq_fold(const tq_operator *rule, tq_arg *operands, bool *folded);
