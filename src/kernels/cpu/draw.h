/* Fills a tensor of floats with random numbers. */
#pragma once

#include "core/tensor.h"
#include "kernels/cpu/loops.h"

typedef enum tq_distribution { TQ_UNIFORM, TQ_NORMAL } tq_distribution;

/* Normal numbers need tq_maths_load. */
void tq_draw(const tq_loops *loops, tq_distribution distribution, uint64_t key, tq_tensor *tensor);
