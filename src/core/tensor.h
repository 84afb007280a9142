/*
 * A tensor is one pooled block: the header, the shape, and then either its elements or the owner of
 * elements that lie elsewhere. An item with paths is the same header over an array of leaves, so
 * queues and variables move both alike.
 */
#pragma once

#include "core/dtype.h"
#include "core/error.h"
#include "core/pool.h"

#include <stdatomic.h>

/* In `kind`, beyond the public ones: `data` holds `count` tq_leaf. See item.h. */
#define TQ_KIND_RECORD 0xff

/* How a tensor reaches bytes that are not in its own block. */
typedef struct tq_owner_ops {
    void (*release)(void *context);
    /* NULL if the bytes are always ready. Otherwise TQ_PENDING until they are. */
    tq_status (*ready)(void *context, tq_waker *waker);
    /* NULL if `data` is host memory. */
    tq_status (*copy_to_host)(const tq_tensor *tensor, void *destination);
    /* The bytes take up a queue's room or a larger buffer, so whoever keeps them makes a copy. */
    bool borrowed;
} tq_owner_ops;

typedef struct tq_owner {
    const tq_owner_ops *ops;
    void *context;
} tq_owner;

struct tq_tensor {
    void *data;
    size_t count;
    const tq_owner *owner; /* NULL if the elements are in this block */
    _Atomic uint32_t references;
    uint8_t dtype, rank, kind;
    tq_size_class size_class;
    int64_t shape[];
};

/* Checks a dtype and a shape, and counts the elements. */
tq_status tq_shape_count(tq_dtype dtype, int rank, const int64_t *shape, size_t *count);

/* "[2, 3]", with "?" for a negative dimension if `unknowns`. Use as tq_shape_text(...).text. */
typedef struct tq_shape_string {
    char text[TQ_MAX_RANK * 22 + 3];
} tq_shape_string;
tq_shape_string tq_shape_text(int rank, const int64_t *shape, bool unknowns);

/* A read-only tensor over bytes that `owner` keeps alive. On failure the owner is not released. */
tq_status tq_tensor_over(tq_owner owner, tq_dtype dtype, int rank, const int64_t *shape,
                         const void *elements, tq_tensor **tensor);

/* A read-only tensor over part of `base`, from `offset` bytes in. It retains `base`. */
tq_status tq_tensor_view(tq_tensor *base, size_t offset, tq_dtype dtype, int rank,
                         const int64_t *shape, tq_tensor **view);

/* A host tensor with elements of its own, and the same kind. */
tq_status tq_tensor_copy(const tq_tensor *tensor, tq_tensor **copy);

void tq_tensor_destroy(tq_tensor *tensor);

static inline size_t tq_bytes_of(const tq_tensor *tensor) {
    return tensor->count * tq_dtypes[tensor->dtype].size;
}

/* Acquire, paired with the release in tq_drop: earlier owners have finished reading. */
static inline bool tq_is_sole_reference(const tq_tensor *tensor) {
    return atomic_load_explicit(&tensor->references, memory_order_acquire) == 1;
}

/* Law 2: whether the holder of a reference may write in place. */
static inline bool tq_is_writable(const tq_tensor *tensor) {
    return TQ_LIKELY(!tensor->owner) && TQ_LIKELY(tensor->kind == TQ_KIND_TENSOR) &&
           TQ_LIKELY(tq_is_sole_reference(tensor));
}

/* tq_tensor_retain and tq_tensor_release for hot paths; neither takes NULL. */
static inline tq_tensor *tq_keep(tq_tensor *tensor) {
    atomic_fetch_add_explicit(&tensor->references, 1, memory_order_relaxed);
    return tensor;
}

static inline void tq_drop(tq_tensor *tensor) {
    /* Release for the next sole owner's tq_is_sole_reference; acquire in case this one is last. */
    if (tq_is_sole_reference(tensor) ||
        atomic_fetch_sub_explicit(&tensor->references, 1, memory_order_acq_rel) == 1)
        tq_tensor_destroy(tensor);
}
