/*
 * An item is a tq_tensor header. With one leaf at the empty path it is that leaf's tensor, whose
 * `kind` is the leaf's. Otherwise its kind is TQ_KIND_RECORD and its owner releases the leaves.
 */
#pragma once

#include "core/tensor.h"

static inline tq_tensor *tq_header_of(const tq_item *item) {
    return (tq_tensor *)item;
}

static inline bool tq_is_record(const tq_item *item) {
    return tq_header_of(item)->kind == TQ_KIND_RECORD;
}

/* tq_item_leaf_count and tq_item_leaf for hot paths. */
static inline size_t tq_leaves_in(const tq_item *item) {
    return tq_is_record(item) ? tq_header_of(item)->count : 1;
}

static inline tq_leaf tq_leaf_at(const tq_item *item, size_t index) {
    tq_tensor *header = tq_header_of(item);
    return tq_is_record(item) ? ((const tq_leaf *)header->data)[index]
                              : (tq_leaf){"", header->kind, header};
}

/* The bytes of all its elements. */
size_t tq_item_bytes(const tq_item *item);

/* Swaps `*item` for a copy if any of its bytes are borrowed (see tq_owner_ops). */
tq_status tq_item_detach(tq_item **item);

/* Whether two items can be in one batch. */
bool tq_items_stack(const tq_item *first, const tq_item *other);

/* Stacks `count` > 0 items, which lie `stride` bytes apart, by law 6. */
tq_status tq_item_stack(tq_item *const *items, size_t count, size_t stride, tq_item **batch);

/* The reverse: how many rows a batch has (an error if its leaves disagree), and one of them. */
tq_status tq_item_row_count(const tq_item *batch, size_t *count);
tq_status tq_item_row(tq_item *batch, size_t index, tq_item **row);

/*
 * One item from `count` > 0 values: a dict if `fields` names them, else a tuple, or the value
 * itself if there is only one. A value may be a record, which is then nested. It retains them.
 */
tq_status tq_item_pack(tq_item *const *values, const char *const *fields, size_t count,
                       tq_item **item);

/*
 * The reverse: the members that `fields` names, else exactly `count` top-level members in order,
 * or the item itself if `count` is 1. A nested member comes as a record.
 */
tq_status tq_item_unpack(tq_item *item, const char *const *fields, size_t count, tq_item **values);
