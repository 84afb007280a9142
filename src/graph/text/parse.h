/* Parsing, for a caller that needs more than tq_pipeline_load offers. */
#pragma once

#include "tenq.h"

/* As tq_pipeline_load, but a missing parameter that stands for text, such as a path, is let by. */
tq_status tq_pipeline_load_to_check(const char *path, const char *const *params,
                                    tq_pipeline **pipeline);
