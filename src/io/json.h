/* Items as JSON, and JSON as tensors. docs/files.md has the mapping. */
#pragma once

#include "core/item.h"

/* At least the length of the item's JSON; TQ_LIMIT if that is beyond all use. */
tq_status tq_json_bound(const tq_item *item, size_t *bytes);
/* Writes it on one line, with no newline, and returns its end. */
char *tq_json_put(char *out, const tq_item *item);

/*
 * One number or bool, or nested arrays of them. With TQ_ANY_DTYPE it is bool, int64, uint64 or
 * float64, whichever comes first that holds them all. A value that the dtype cannot hold is an
 * error. `text` has `length` bytes and then a NUL.
 */
tq_status tq_json_parse(const char *text, size_t length, tq_dtype dtype, tq_tensor **tensor);
