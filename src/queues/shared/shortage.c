/* A heap with no room: whether room can come, and who should hear of it. */
#include "queues/shared/heap.h"

#include <errno.h>
#include <sys/stat.h>

/*
 * A search of a full heap takes a step per item. With many items it is repeated only once enough
 * have left to pay for it, so that a producer behind a slow consumer stays idle.
 */
enum { MANY_ITEMS = 256, STEPS_PER_ITEM = 64 };

/* What a heap with no room has in it. */
typedef struct survey {
    uint64_t widest_now;  /* run of free lines */
    uint64_t widest_ever; /* run between items set aside, which never leave by themselves */
    uint64_t last_run;    /* where the last of those starts */
    tq_place oldest;      /* of the items in the ring */
    bool in_use, has_writer;
} survey;

static tq_status take_survey(tq_segment *segment, uint32_t extent, survey *found) {
    *found = (survey){.last_run = TQ_FIRST_PLACE};
    uint64_t least_position = UINT64_MAX;
    tq_span span;
    for (tq_place place = TQ_FIRST_PLACE, free_from = place; place < extent;) {
        TQ_TRY(tq_span_at(segment, place, &span));
        place += span.lines;
        tq_phase phase = tq_state_of(span.block).phase;
        if (phase == TQ_ASIDE)
            found->last_run = place;
        if (phase == TQ_WAITING && TQ_LOAD(span.block->position) < least_position) {
            least_position = TQ_LOAD(span.block->position);
            found->oldest = span.place;
        }
        if (!tq_is_reusable(span.block)) {
            free_from = place;
            found->in_use |= phase != TQ_ASIDE;
        }
        found->has_writer |= phase == TQ_RESERVED || phase == TQ_COPYING;
        found->widest_now = TQ_MAX(found->widest_now, place - free_from);
        found->widest_ever = TQ_MAX(found->widest_ever, place - found->last_run);
    }
    return TQ_OK;
}

/* A growth that failed or was killed leaves memory behind the heap, which the next one uses. */
uint64_t tq_room_to_grow(const tq_segment *segment) {
    off_t end = TQ_HEAP_AT + (off_t)TQ_LOAD(segment->header->extent) * TQ_CACHE_LINE;
    struct stat file;
    off_t backed = fstat(segment->file, &file) == 0 && file.st_size > end ? file.st_size - end : 0;
    return tq_room_beside(segment->file) + backed;
}

/* TQ_PENDING if the blocks in use, once free, would make room for `lines`. */
static tq_status can_room_come(tq_segment *segment, uint32_t lines, const survey *found) {
    uint64_t extent = TQ_LOAD(segment->header->extent), needed = found->last_run + lines;
    if (found->widest_ever >= lines)
        return TQ_PENDING;
    if (needed > tq_heap_limit(segment->header))
        return tq_fail_static(TQ_LIMIT, "items that were set aside take up its bytes; "
                                        "`tenq get --failed` takes them out");
    uint64_t missing = (needed - extent) * TQ_CACHE_LINE;
    if (missing <= tq_room_to_grow(segment) && found->in_use)
        return TQ_PENDING;
    return tq_cannot_back(segment->file, ENOSPC, missing);
}

static uint32_t waiting_in_ring(const tq_header *header) {
    return TQ_LOAD(header->put.tail) - header->take.head;
}

/*
 * The oldest item's block is the next to be free, so the cursor waits there. The ring cannot say
 * where that is: the block at its head may be free already, and merged into another.
 */
static void note_fullness(tq_header *header, uint32_t lines, tq_place oldest) {
    uint32_t waiting = waiting_in_ring(header);
    if (waiting < MANY_ITEMS || !oldest)
        return;
    tq_move_cursor(header, oldest);
    TQ_STORE(header->put.full_at, waiting);
    TQ_STORE(header->put.full_for, lines);
}

bool tq_is_still_full(tq_header *header, uint32_t lines) {
    uint32_t full_at = TQ_LOAD(header->put.full_at);
    if (lines >= TQ_LOAD(header->put.full_for) &&
        waiting_in_ring(header) > full_at - full_at / STEPS_PER_ITEM)
        return true;
    TQ_STORE(header->put.full_at, 0);
    return false;
}

/* Both words are marked before the survey, so a block that it misses is freed in sight of them. */
tq_status tq_starve(tq_segment *segment, uint32_t lines) {
    tq_header *header = segment->header;
    uint64_t none = 0, marked = 1, number = TQ_LOAD(header->put.famines) % UINT32_MAX + 1;
    atomic_compare_exchange_strong(&header->famine, &none, marked);
    header->starved = true;
    survey found;
    TQ_TRY(take_survey(segment, TQ_LOAD(header->extent), &found));
    tq_status status = can_room_come(segment, lines, &found);
    if (found.widest_now >= lines)
        tq_notify(segment, TQ_WRITABLE);
    else if (status == TQ_PENDING)
        note_fullness(header, lines, found.oldest);
    if (status != TQ_PENDING || found.has_writer || found.widest_now >= lines) {
        tq_end_famine(header);
    } else if (atomic_compare_exchange_strong(&header->famine, &marked, number * TQ_FAMINE_UNIT)) {
        TQ_STORE(header->put.famines, number);
        tq_notify(segment, TQ_READABLE);
    }
    return status;
}
