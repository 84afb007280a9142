/* Cache-line-aligned blocks, recycled so that a steady stream never calls the allocator. */
#pragma once

#include "core/base.h"

/* A block's size class: what tq_pool_free needs to know about it. */
typedef uint8_t tq_size_class;

/* NULL if there is no memory. */
void *tq_pool_alloc(size_t size, tq_size_class *size_class);

/* Any thread may free any block. */
void tq_pool_free(void *block, tq_size_class size_class);
