/* Growable arrays. A zeroed one is empty; free(array.items) ends it. */
#pragma once

#include "core/error.h"

#define TQ_ARRAY(type)      \
    struct {                \
        type *items;        \
        size_t count, room; \
    }

/* Makes room for `extra` more, so that `array.items[array.count++] = ...` cannot fail. */
#define TQ_RESERVE(array, extra)                                                 \
    (TQ_LIKELY((array).room - (array).count >= (extra))                          \
         ? TQ_OK                                                                 \
         : tq_array_grow(&(array).items, &(array).room, (array).count + (extra), \
                         sizeof(__typeof__(*(array).items))))

#define TQ_PUSH(array, ...)                                                                \
    (TQ_RESERVE(array, 1) == TQ_OK ? ((array).items[(array).count++] = __VA_ARGS__, TQ_OK) \
                                   : TQ_NO_MEMORY)

#define TQ_EACH(pointer, array)                               \
    for (__typeof__(*(array).items) *pointer = (array).items; \
         pointer && pointer < (array).items + (array).count; pointer++)

tq_status tq_array_grow(void *items_pointer, size_t *room, size_t needed, size_t item_size);
