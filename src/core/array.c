#include "core/array.h"

#include <stdlib.h>
#include <string.h>

tq_status tq_array_grow(void *items_pointer, size_t *room, size_t needed, size_t item_size) {
    size_t new_room = TQ_MAX(needed, *room * 2);
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    items = reallocarray(items, new_room, item_size);
    if (!items)
        return tq_no_memory();
    memcpy(items_pointer, &items, sizeof items);
    *room = new_room;
    return TQ_OK;
}
