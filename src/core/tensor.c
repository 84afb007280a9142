#include "core/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* No machine has this much, and sums of a few such sizes cannot overflow. */
#define MAX_BYTES ((size_t)1 << 56)

tq_shape_string tq_shape_text(int rank, const int64_t *shape, bool unknowns) {
    tq_shape_string string = {"["};
    char *end = string.text + 1;
    for (int axis = 0; axis < rank; axis++) {
        if (axis > 0)
            end = stpcpy(end, ", ");
        if (unknowns && shape[axis] < 0)
            end = stpcpy(end, "?");
        else
            end += sprintf(end, "%" PRId64, shape[axis]);
    }
    stpcpy(end, "]");
    return string;
}

__attribute__((cold, noinline)) static void explain_shape(tq_dtype dtype, int rank,
                                                          const int64_t *shape) {
    tq_shape_string text = tq_shape_text(rank, shape, false);
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0) {
            tq_fail(TQ_INVALID,
                    "dimension %d of shape %s is %" PRId64 ", expected to be no less than 0", axis,
                    text.text, shape[axis]);
            return;
        }
    }
    tq_fail(TQ_INVALID, "the size of a %s tensor of shape %s overflows", tq_dtype_name(dtype),
            text.text);
}

static inline tq_status count_elements(tq_dtype dtype, int rank, const int64_t *shape,
                                       size_t *count) {
    *count = 0;
    if (TQ_UNLIKELY((unsigned)dtype >= TQ_DTYPE_COUNT))
        return tq_fail(TQ_TYPE, "%d is not a dtype", (int)dtype);
    if (TQ_UNLIKELY((unsigned)rank > TQ_MAX_RANK))
        return tq_fail(TQ_LIMIT, "rank %d is outside 0 to %d", rank, TQ_MAX_RANK);
    /* Empty dimensions count as 1 here, so that no stride of an empty tensor overflows. */
    size_t extent = 1;
    bool empty = false, wrong = false;
    for (int axis = 0; axis < rank; axis++) {
        empty |= shape[axis] == 0;
        wrong |= shape[axis] < 0;
        wrong |= __builtin_mul_overflow(extent, TQ_MAX(shape[axis], 1), &extent);
    }
    if (TQ_UNLIKELY(wrong || extent > MAX_BYTES)) {
        explain_shape(dtype, rank, shape);
        return TQ_INVALID;
    }
    *count = empty ? 0 : extent;
    return TQ_OK;
}

tq_status tq_shape_count(tq_dtype dtype, int rank, const int64_t *shape, size_t *count) {
    return count_elements(dtype, rank, shape, count);
}

static size_t header_bytes(int rank) {
    return sizeof(tq_tensor) + (size_t)rank * sizeof(int64_t);
}

static inline tq_tensor *new_block(size_t size, tq_dtype dtype, int rank, const int64_t *shape,
                                   size_t count) {
    tq_size_class size_class;
    tq_tensor *tensor = tq_pool_alloc(size, &size_class);
    if (TQ_UNLIKELY(!tensor))
        return NULL;
    tensor->count = count;
    tensor->owner = NULL;
    atomic_init(&tensor->references, 1);
    tensor->dtype = (uint8_t)dtype;
    tensor->rank = (uint8_t)rank;
    tensor->kind = TQ_KIND_TENSOR;
    tensor->size_class = size_class;
    /* The second bound keeps this from becoming a call to memcpy. */
    for (int axis = 0; axis < TQ_MAX_RANK && axis < rank; axis++)
        tensor->shape[axis] = shape[axis];
    return tensor;
}

tq_status tq_tensor_new(tq_dtype dtype, int rank, const int64_t *shape, tq_tensor **tensor) {
    size_t count;
    TQ_TRY(count_elements(dtype, rank, shape, &count));
    size_t bytes = count * tq_dtypes[dtype].size;
    /* A tiny tensor shares its header's cache line; others start on their own, for vector code. */
    size_t offset = header_bytes(rank);
    if (bytes >= TQ_CACHE_LINE)
        offset = tq_round_up(offset, TQ_CACHE_LINE);
    tq_tensor *fresh = new_block(offset + bytes, dtype, rank, shape, count);
    if (TQ_UNLIKELY(!fresh)) {
        tq_fail(TQ_NO_MEMORY, "out of memory for a tensor of %zu bytes", bytes);
        return TQ_NO_MEMORY;
    }
    fresh->data = (char *)fresh + offset;
    *tensor = fresh;
    return TQ_OK;
}

tq_status tq_tensor_from(tq_dtype dtype, int rank, const int64_t *shape, const void *elements,
                         tq_tensor **tensor) {
    TQ_TRY(tq_tensor_new(dtype, rank, shape, tensor));
    if ((*tensor)->count > 0)
        memcpy((*tensor)->data, elements, tq_bytes_of(*tensor));
    return TQ_OK;
}

/* `tail_bytes` follow the shape, and start with the tq_owner. */
static tq_status new_over(size_t tail_bytes, tq_owner owner, tq_dtype dtype, int rank,
                          const int64_t *shape, const void *elements, tq_tensor **tensor) {
    size_t count;
    TQ_TRY(count_elements(dtype, rank, shape, &count));
    tq_tensor *fresh = new_block(header_bytes(rank) + tail_bytes, dtype, rank, shape, count);
    if (TQ_UNLIKELY(!fresh))
        return tq_no_memory();
    fresh->owner = memcpy(fresh->shape + rank, &owner, sizeof owner);
    fresh->data = (void *)elements;
    *tensor = fresh;
    return TQ_OK;
}

tq_status tq_tensor_over(tq_owner owner, tq_dtype dtype, int rank, const int64_t *shape,
                         const void *elements, tq_tensor **tensor) {
    return new_over(sizeof owner, owner, dtype, rank, shape, elements, tensor);
}

tq_status tq_tensor_wrap(tq_dtype dtype, int rank, const int64_t *shape, const void *elements,
                         void (*release)(void *context), void *context, tq_tensor **tensor) {
    struct wrapper {
        tq_owner owner;
        tq_owner_ops ops;
    };
    TQ_TRY(new_over(sizeof(struct wrapper), (tq_owner){0}, dtype, rank, shape, elements, tensor));
    struct wrapper *wrapper = (struct wrapper *)(*tensor)->owner;
    *wrapper = (struct wrapper){{&wrapper->ops, context}, {.release = release}};
    return TQ_OK;
}

static void release_base(void *base) {
    tq_drop(base);
}

static const tq_owner_ops whole_view = {.release = release_base};
static const tq_owner_ops borrowed_view = {.release = release_base, .borrowed = true};

tq_status tq_tensor_view(tq_tensor *base, size_t offset, tq_dtype dtype, int rank,
                         const int64_t *shape, tq_tensor **view) {
    const char *elements = (char *)base->data + offset;
    /* Views of views would otherwise make a chain as long as a loop has turns. */
    if (base->owner && base->owner->ops->release == release_base)
        base = base->owner->context;
    TQ_TRY(tq_tensor_over((tq_owner){&borrowed_view, base}, dtype, rank, shape, elements, view));
    if (tq_bytes_of(*view) == tq_bytes_of(base) && !(base->owner && base->owner->ops->borrowed))
        ((tq_owner *)(*view)->owner)->ops = &whole_view;
    tq_keep(base);
    return TQ_OK;
}

tq_status tq_tensor_copy(const tq_tensor *tensor, tq_tensor **copy) {
    tq_tensor *fresh;
    TQ_TRY(tq_tensor_new(tensor->dtype, tensor->rank, tensor->shape, &fresh));
    fresh->kind = tensor->kind;
    if (tensor->owner && tensor->owner->ops->copy_to_host) {
        tq_status status = tensor->owner->ops->copy_to_host(tensor, fresh->data);
        if (status != TQ_OK) {
            tq_drop(fresh);
            return status;
        }
    } else if (tensor->count > 0) {
        memcpy(fresh->data, tensor->data, tq_bytes_of(tensor));
    }
    *copy = fresh;
    return TQ_OK;
}

tq_status tq_tensor_unshare(tq_tensor **tensor) {
    tq_tensor *shared = *tensor;
    if (shared->kind == TQ_KIND_RECORD)
        return tq_fail(TQ_TYPE, "an item of several leaves cannot be written in place");
    if (shared->owner || !tq_is_sole_reference(shared)) {
        TQ_TRY(tq_tensor_copy(shared, tensor));
        tq_drop(shared);
    }
    return TQ_OK;
}

void tq_tensor_destroy(tq_tensor *tensor) {
    if (tensor->owner && tensor->owner->ops->release)
        tensor->owner->ops->release(tensor->owner->context);
    tq_pool_free(tensor, tensor->size_class);
}

tq_tensor *tq_tensor_retain(tq_tensor *tensor) {
    return tensor ? tq_keep(tensor) : NULL;
}

void tq_tensor_release(tq_tensor *tensor) {
    if (tensor)
        tq_drop(tensor);
}

tq_dtype tq_tensor_dtype(const tq_tensor *tensor) {
    return tensor->dtype;
}

int tq_tensor_rank(const tq_tensor *tensor) {
    return tensor->rank;
}

const int64_t *tq_tensor_shape(const tq_tensor *tensor) {
    return tensor->shape;
}

size_t tq_tensor_count(const tq_tensor *tensor) {
    return tensor->count;
}

size_t tq_tensor_bytes(const tq_tensor *tensor) {
    return tq_bytes_of(tensor);
}

void *tq_tensor_data(const tq_tensor *tensor) {
    return tensor->data;
}
