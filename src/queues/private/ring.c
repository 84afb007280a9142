#include "queues/private/ring.h"

#include "sched/wait.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A stamp follows its claim within a few instructions, unless the producer has lost its core. */
enum { TURNS_TO_SPIN = 64, TURNS_TO_YIELD = 128, NAP_MICROSECONDS = 50 };

tq_status tq_ring_init(tq_ring *ring, size_t capacity) {
    size_t size = 1;
    while (size < capacity)
        size *= 2;
    /* Not aligned_alloc: calloc leaves a large ring's pages untouched until they are used. */
    char *memory = calloc(2 * size * sizeof(uintptr_t) + TQ_CACHE_LINE, 1);
    if (!memory)
        return tq_no_memory();
    _Atomic uintptr_t *slots = (void *)(memory + -(uintptr_t)memory % TQ_CACHE_LINE);
    *ring = (tq_ring){.memory = memory, .slots = slots, .extras = slots + size, .mask = size - 1};
    return TQ_OK;
}

void tq_ring_deinit(tq_ring *ring) {
    free(ring->memory);
}

/* Napping at last lets a thread of lower real-time priority run too. */
void tq_ring_yield(unsigned *turns) {
    if (++*turns < TURNS_TO_SPIN)
        tq_relax();
    else if (*turns < TURNS_TO_YIELD)
        sched_yield();
    else
        usleep(NAP_MICROSECONDS);
}

/* Acts as a full fence at the present instruction of every thread of this process. */
static void fence_all_threads(void) {
    syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
}

void tq_ring_bias(tq_ring *ring) {
    ring->biased = syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

/* Each side either sees that the bias is gone, or is seen advancing. */
void tq_ring_unbias(tq_ring *ring) {
    if (!ring->biased)
        return;
    ring->biased = false;
    fence_all_threads();
    for (unsigned turns = 0; ring->tail.advancing;)
        tq_ring_yield(&turns);
    for (unsigned turns = 0; ring->head.advancing;)
        tq_ring_yield(&turns);
}

uint64_t tq_ring_set_barred(tq_ring *ring, bool barred) {
    if (barred)
        tq_ring_unbias(ring);
    uint64_t step = tq_is_barred(ring->tail.at) == barred ? 0 : TQ_GATE_STEP;
    return tq_position_of(atomic_fetch_add(&ring->tail.at, step));
}

void tq_ring_fence(const tq_ring *ring) {
    if (ring->biased)
        fence_all_threads();
}
