#include "io/frames.h"

#include <string.h>

enum {
    READ_BYTES = 256 << 10, /* hides the system call, and still fits in the L2 cache */
    LARGE_BYTES = READ_BYTES / TQ_SLOTS_PER_READ,
};

static bool is_large(const tq_frames *frames) {
    return frames->bytes >= LARGE_BYTES;
}

static tq_tensor **slot_at(tq_frames *frames, size_t position) {
    return &frames->slots[position % TQ_COUNT_OF(frames->slots)];
}

static tq_status new_frame(const tq_frames *frames, tq_tensor **frame) {
    return tq_tensor_new(frames->type.dtype, frames->type.rank, frames->type.shape, frame);
}

tq_status tq_frames_init(tq_frames *frames, tq_input *input, const tq_type *type, uint64_t count) {
    size_t elements;
    TQ_TRY(tq_shape_count(type->dtype, type->rank, type->shape, &elements));
    *frames = (tq_frames){.type = *type,
                          .bytes = elements * tq_dtypes[type->dtype].size,
                          .unslotted = count,
                          .input = input};
    return TQ_OK;
}

void tq_frames_destroy(tq_frames *frames) {
    while (frames->first < frames->end)
        tq_drop(*slot_at(frames, frames->first++));
}

static tq_status add_slot(tq_frames *frames) {
    tq_tensor **slot = slot_at(frames, frames->end);
    uint64_t count = is_large(frames) ? 1 : TQ_MIN(READ_BYTES / frames->bytes, frames->unslotted);
    int64_t bytes = (int64_t)(count * frames->bytes);
    TQ_TRY(is_large(frames) ? new_frame(frames, slot) : tq_tensor_new(TQ_UINT8, 1, &bytes, slot));
    frames->unslotted -= count;
    frames->end++;
    return TQ_OK;
}

static tq_status request(tq_frames *frames) {
    size_t wanted = is_large(frames) ? TQ_MAX(READ_BYTES / frames->bytes, 1) : 1;
    while (frames->end - frames->filling < wanted && frames->unslotted > 0)
        TQ_TRY(add_slot(frames));
    int count = 0;
    for (size_t at = frames->filling, skip = frames->filled; at < frames->end; at++, skip = 0) {
        tq_tensor *slot = *slot_at(frames, at);
        frames->parts[count++] =
            (struct iovec){(char *)slot->data + skip, tq_bytes_of(slot) - skip};
    }
    return count > 0 ? tq_input_request(frames->input, frames->parts, count) : TQ_END;
}

/* Called only when no frame is ready, so an error never overtakes one. */
static tq_status receive(tq_frames *frames, tq_waker *waker) {
    if (!frames->input->requested)
        TQ_TRY(request(frames));
    size_t arrived;
    TQ_TRY(tq_input_collect(frames->input, waker, &arrived));
    frames->filled += arrived;
    for (; frames->filling < frames->end; frames->filling++) {
        size_t size = tq_bytes_of(*slot_at(frames, frames->filling));
        if (frames->filled < size)
            break;
        frames->filled -= size;
    }
    /* Reading ahead may fail: it is tried again when its bytes are needed. */
    if (frames->input->slow)
        request(frames);
    return TQ_OK;
}

/* Moves `limit` over the small frames that have arrived; false if there are none. */
static bool find_small_frames(tq_frames *frames) {
    while (frames->first < frames->end) {
        tq_tensor *slot = *slot_at(frames, frames->first);
        bool full = frames->first < frames->filling;
        if (!frames->cursor)
            frames->cursor = slot->data;
        frames->limit = (char *)slot->data +
                        (full ? slot->count : frames->filled - frames->filled % frames->bytes);
        if (!full || frames->cursor < frames->limit)
            break;
        tq_drop(slot);
        frames->first++;
        frames->cursor = frames->limit = NULL;
    }
    return frames->cursor != frames->limit;
}

static tq_status next_empty(tq_frames *frames, tq_tensor **frame) {
    return frames->delivered < frames->unslotted ? new_frame(frames, frame) : TQ_END;
}

static tq_status next_large(tq_frames *frames, tq_waker *waker, tq_tensor **frame) {
    while (frames->first == frames->filling)
        TQ_TRY(receive(frames, waker));
    *frame = *slot_at(frames, frames->first++);
    return TQ_OK;
}

static tq_status next_small(tq_frames *frames, tq_waker *waker, tq_tensor **frame) {
    while (TQ_UNLIKELY(frames->cursor == frames->limit) && !find_small_frames(frames))
        TQ_TRY(receive(frames, waker));
    TQ_TRY(new_frame(frames, frame));
    memcpy((*frame)->data, frames->cursor, frames->bytes);
    frames->cursor += frames->bytes;
    return TQ_OK;
}

tq_status tq_frames_next(tq_frames *frames, tq_waker *waker, tq_tensor **frame) {
    TQ_TRY(frames->bytes == 0 ? next_empty(frames, frame)
           : is_large(frames) ? next_large(frames, waker, frame)
                              : next_small(frames, waker, frame));
    frames->delivered++;
    return TQ_OK;
}

const void *tq_frames_rest(tq_frames *frames, size_t *bytes) {
    *bytes = frames->filled ? frames->filled % frames->bytes : 0;
    return *bytes ? (char *)(*slot_at(frames, frames->filling))->data + frames->filled - *bytes
                  : NULL;
}

tq_status tq_type_batch(tq_type *type, int64_t rows) {
    if (type->rank == TQ_MAX_RANK)
        return tq_fail(TQ_LIMIT, "a batch of its rows would have more than %d dimensions",
                       TQ_MAX_RANK);
    memmove(type->shape + 1, type->shape, (size_t)type->rank++ * sizeof *type->shape);
    type->shape[0] = rows;
    return TQ_OK;
}
