/*
 * A lock-free ring of words, with an exact capacity. Positions count up for ever.
 *
 * A producer claims positions by advancing the tail, and fills each slot with a word stamped with
 * the parity of its lap. A consumer reads stamped slots first and then advances the head, which
 * fails if what it read was stale. So consumers never write to a slot, and a slot is free once the
 * head has passed. Advancing is sequentially consistent, which makes it the "write" of bell.h; the
 * last look must then be at the head and the tail, not at a stamp.
 *
 * The top bits of the tail are a gate, which is odd while puts are barred. Each move of the gate
 * makes the claims of those who checked before it fail.
 *
 * A ring with one thread per side can be biased: those advance with plain stores and no fence. Any
 * other party pays instead, with a membarrier: to sleep, or to end the bias before it intervenes.
 */
#pragma once

#include "core/error.h"

#include <stdatomic.h>

#define TQ_GATE_STEP ((uint64_t)1 << 60)

/* The bit of a word that the ring keeps for its stamp. A word is never 0 apart from it. */
#define TQ_ODD_LAP ((uintptr_t)4)

#define TQ_SLOTS_PER_LINE (TQ_CACHE_LINE / sizeof(uintptr_t))

typedef struct tq_cursor {
    _Alignas(TQ_APART) _Atomic uint64_t at;
    _Atomic bool advancing;     /* while biased */
    _Atomic uint64_t head_seen; /* the tail's: producers read the real head only when near full */
} tq_cursor;

typedef struct tq_ring {
    void *memory;
    _Atomic uintptr_t *slots;
    _Atomic uintptr_t *extras; /* a second word per slot, apart so that it is free when unused */
    uint64_t mask;
    _Atomic bool biased;
    tq_cursor tail, head;
} tq_ring;

tq_status tq_ring_init(tq_ring *ring, size_t capacity);
void tq_ring_deinit(tq_ring *ring);

/* Calls of these three must not overlap. A bias is not granted if the kernel cannot support it. */
void tq_ring_bias(tq_ring *ring);
void tq_ring_unbias(tq_ring *ring);
/* Returns the position of the tail. Barring ends the bias. */
uint64_t tq_ring_set_barred(tq_ring *ring, bool barred);

/* Between arming a bell and the last look. */
void tq_ring_fence(const tq_ring *ring);

/* One turn of waiting for a claimed slot's stamp. Start `*turns` at 0. */
void tq_ring_yield(unsigned *turns);

static inline uint64_t tq_position_of(uint64_t tail) {
    return tail % TQ_GATE_STEP;
}

static inline bool tq_is_barred(uint64_t tail) {
    return tail & TQ_GATE_STEP;
}

/* Moves a cursor on by `count`, if it is still at `from`. */
static inline bool tq_ring_advance(tq_ring *ring, tq_cursor *cursor, uint64_t from, size_t count) {
    if (atomic_load_explicit(&ring->biased, memory_order_relaxed)) {
        /* Both signal fences pair with the membarriers of ring.c. */
        atomic_store_explicit(&cursor->advancing, true, memory_order_relaxed);
        atomic_signal_fence(memory_order_seq_cst);
        bool alone = ring->biased && cursor->at == from;
        if (alone)
            atomic_store_explicit(&cursor->at, from + count, memory_order_release);
        atomic_store_explicit(&cursor->advancing, false, memory_order_release);
        atomic_signal_fence(memory_order_seq_cst);
        if (alone)
            return true;
    }
    return atomic_compare_exchange_strong(&cursor->at, &from, from + count);
}

/* How many of `wanted` fit at `position`, if no more than `limit` may wait. */
static inline size_t tq_ring_room(tq_ring *ring, uint64_t position, size_t wanted, size_t limit) {
    /* Acquire, through the release below, from the head's advance: the old words have been read. */
    uint64_t head = atomic_load_explicit(&ring->tail.head_seen, memory_order_acquire);
    if (TQ_LIKELY(position + wanted <= head + limit))
        return wanted;
    head = ring->head.at;
    atomic_store_explicit(&ring->tail.head_seen, head, memory_order_release);
    return position < head + limit ? TQ_MIN(head + limit - position, wanted) : 0;
}

/* Call it before tq_ring_fill. */
static inline void tq_ring_set_extra(tq_ring *ring, uint64_t position, uintptr_t extra) {
    atomic_store_explicit(&ring->extras[position & ring->mask], extra, memory_order_relaxed);
}

static inline uintptr_t tq_stamp_of(const tq_ring *ring, uint64_t position) {
    return position & (ring->mask + 1) ? TQ_ODD_LAP : 0;
}

static inline void tq_ring_fill(tq_ring *ring, uint64_t position, uintptr_t word) {
    /* Release, for tq_ring_peek: the extra word, and what both point to, come first. */
    atomic_store_explicit(&ring->slots[position & ring->mask], word | tq_stamp_of(ring, position),
                          memory_order_release);
}

/* The word at `position`, or 0 if it is not there. It may be stale until the head is advanced. */
static inline uintptr_t tq_ring_peek(const tq_ring *ring, uint64_t position) {
    uintptr_t word =
        atomic_load_explicit(&ring->slots[position & ring->mask], memory_order_acquire);
    return (word & TQ_ODD_LAP) == tq_stamp_of(ring, position) ? word & ~TQ_ODD_LAP : 0;
}

static inline uintptr_t tq_ring_extra(const tq_ring *ring, uint64_t position) {
    return atomic_load_explicit(&ring->extras[position & ring->mask], memory_order_relaxed);
}

/*
 * A claim waits for all earlier stores, so without this a producer would fetch its lines one after
 * another. Four lines ahead covers the trip to a distant core; lines still being read are left.
 */
static inline void tq_ring_prefetch_room(const tq_ring *ring, uint64_t position, size_t limit) {
    uint64_t ahead = position + 4 * TQ_SLOTS_PER_LINE;
    uint64_t head = atomic_load_explicit(&ring->tail.head_seen, memory_order_relaxed);
    if (ahead + TQ_SLOTS_PER_LINE > head + limit)
        return;
    const void *slot = &ring->slots[ahead & ring->mask];
    tq_fetch_to_write(slot);
}

/* One line ahead only: more would take lines from the producer. */
static inline void tq_ring_prefetch_words(const tq_ring *ring, uint64_t position) {
    if (position % TQ_SLOTS_PER_LINE == 0)
        __builtin_prefetch(&ring->slots[(position + TQ_SLOTS_PER_LINE) & ring->mask]);
}
