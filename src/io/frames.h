/*
 * Cuts an input into tensors of one dtype and shape. Bytes arrive in a ring of slots. A large
 * frame is a slot of its own, so it is read straight into its tensor; small ones share a slot and
 * are copied out of it.
 */
#pragma once

#include "core/tensor.h"
#include "io/input.h"

#define TQ_SLOTS_PER_READ 64

typedef struct tq_frames {
    const char *cursor, *limit; /* the small frames that are ready in the first slot */
    tq_type type;
    size_t bytes;       /* of one frame */
    uint64_t delivered; /* frames */
    uint64_t unslotted; /* frames still to be given a slot */
    tq_input *input;

    size_t first, filling, end; /* free-running positions in `slots` */
    size_t filled;              /* bytes of the slot at `filling` */
    tq_tensor *slots[2 * TQ_SLOTS_PER_READ];
    struct iovec parts[TQ_SLOTS_PER_READ];
} tq_frames;

/* It reads at most `count` frames, and no byte after them. */
tq_status tq_frames_init(tq_frames *frames, tq_input *input, const tq_type *type, uint64_t count);
/* Close the input first. A zeroed struct is fine. */
void tq_frames_destroy(tq_frames *frames);

/* TQ_END after the last whole frame, whatever the reason. */
tq_status tq_frames_next(tq_frames *frames, tq_waker *waker, tq_tensor **frame);

/* After TQ_END: the bytes that came behind the last whole frame, and how many. */
const void *tq_frames_rest(tq_frames *frames, size_t *bytes);

/* Makes `type` that of `rows` such tensors, stacked. */
tq_status tq_type_batch(tq_type *type, int64_t rows);
