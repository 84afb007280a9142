/*
 * Ending a hold ends leases, whose items carry further holds. So holds whose last reference has
 * gone join a list of their thread, which only the outermost release works through, in order.
 */
#include "queues/front.h"

/* The queue of each lease, from the front, and the parents, from the back. */
typedef union link {
    tq_queue *queue;
    tq_hold *parent;
} link;

struct tq_hold {
    _Atomic size_t references;
    _Atomic bool abandoned, blamed, suspect;
    tq_size_class size_class;
    size_t room, lease_count, parent_count;
    tq_hold *next_to_end;
    tq_lease leases[]; /* `room` of them, and then as many links */
};

static _Thread_local tq_hold *last_to_end;

static link *links_of(tq_hold *hold) {
    return (link *)(hold->leases + hold->room);
}

tq_status tq_hold_new(size_t room, tq_hold **hold) {
    const size_t each = sizeof(tq_lease) + sizeof(link);
    tq_size_class size_class;
    tq_hold *fresh =
        room < PTRDIFF_MAX / each ? tq_pool_alloc(sizeof *fresh + room * each, &size_class) : NULL;
    if (!fresh)
        return tq_no_memory();
    *fresh = (tq_hold){.references = 1, .size_class = size_class, .room = room};
    *hold = fresh;
    return TQ_OK;
}

/* Neighbouring leases of one handle share a reference to it, and are ended by one call. */
void tq_hold_add_lease(tq_hold *hold, tq_queue *queue, const tq_lease *lease) {
    size_t index = hold->lease_count++;
    link *links = links_of(hold);
    if (index == 0 || links[index - 1].queue != queue)
        tq_queue_keep(queue);
    links[index].queue = queue;
    hold->leases[index] = *lease;
}

void tq_hold_add_parent(tq_hold *hold, tq_hold *parent) {
    links_of(hold)[hold->room - ++hold->parent_count].parent = tq_hold_retain(parent);
}

void tq_hold_mark_suspect(tq_hold *hold) {
    hold->suspect = true;
}

bool tq_hold_is_suspect(const tq_hold *hold) {
    return hold->suspect;
}

tq_hold *tq_hold_retain(tq_hold *hold) {
    atomic_fetch_add_explicit(&hold->references, 1, memory_order_relaxed);
    return hold;
}

static void end_hold(tq_hold *hold) {
    static const tq_verdict verdicts[] = {
        [TQ_SETTLED] = TQ_SETTLE, [TQ_ABANDONED] = TQ_GIVE_BACK, [TQ_BLAMED] = TQ_BLAME};
    tq_outcome outcome = hold->blamed ? TQ_BLAMED : hold->abandoned ? TQ_ABANDONED : TQ_SETTLED;
    link *links = links_of(hold);
    for (size_t start = 0, end = 0; start < hold->lease_count; start = end) {
        tq_queue *queue = links[start].queue;
        while (end < hold->lease_count && links[end].queue == queue)
            end++;
        tq_queue_end_leases(queue, hold->leases + start, end - start, verdicts[outcome]);
        tq_queue_drop(queue);
    }
    for (size_t i = 1; i <= hold->parent_count; i++)
        tq_hold_release(links[hold->room - i].parent, outcome);
}

void tq_hold_release(tq_hold *hold, tq_outcome outcome) {
    if (!hold)
        return;
    if (outcome != TQ_SETTLED)
        *(outcome == TQ_BLAMED ? &hold->blamed : &hold->abandoned) = true;
    /* Each release pairs with the last one's acquire, which so sees every lease and outcome. */
    if (atomic_load_explicit(&hold->references, memory_order_acquire) > 1 &&
        atomic_fetch_sub_explicit(&hold->references, 1, memory_order_acq_rel) > 1)
        return;
    tq_hold *before = last_to_end;
    last_to_end = hold;
    if (before) {
        before->next_to_end = hold;
        return;
    }
    while (hold) {
        end_hold(hold);
        tq_hold *next = hold->next_to_end;
        tq_pool_free(hold, hold->size_class);
        hold = next;
    }
    last_to_end = NULL;
}
