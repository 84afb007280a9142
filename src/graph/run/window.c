/*
 * Running ahead is bounded three ways: by the ring of frames; by bytes, so that memory stays flat
 * and tensors stay in the cache; and by time, so that a stop drains quickly and a slow program
 * hoards no items. The figures are hints, read and written with no ordering.
 */
#include "graph/run/run.h"

enum {
    /* A stride fits the second-level cache; or the first, if it never has to change cores. */
    STRIDE_BYTES = 256 << 10,
    LONE_STRIDE_BYTES = 32 << 10,
    /* Past this, steps overlap less rather than use more memory. */
    OVERLAP_BYTES = 1 << 30,
    /* By here, the cost of a hand-over is lost in the work. */
    LONGEST_STRIDE = 1024,
};

/* Long beside a hand-over, and short beside any latency that a user would notice. */
#define TIME_SLICE (50 * TQ_MICROSECOND)
/* The window holds about this much work, within a factor of two. */
#define PERIOD (20 * TQ_MILLISECOND)

static uint64_t steps_within(size_t bytes, const tq_flow *flow) {
    size_t weight = TQ_LOAD_RELAXED(flow->weight);
    return bytes / TQ_MAX(weight, 1);
}

uint64_t tq_flow_window(const tq_flow *flow) {
    uint64_t window = TQ_MIN(TQ_LOAD_RELAXED(flow->pace),
                             steps_within((size_t)STRIDE_BYTES * flow->overlap, flow));
    if (window < flow->overlap)
        window = TQ_MIN(flow->overlap, TQ_MAX(2, steps_within(OVERLAP_BYTES, flow)));
    return TQ_MIN(window, flow->frame_mask + 1);
}

uint64_t tq_flow_stride(const tq_flow *flow, uint64_t window) {
    uint64_t stride = steps_within(flow->run->workers > 1 ? STRIDE_BYTES : LONE_STRIDE_BYTES, flow);
    /* One lane must leave enough of the window for the others. */
    return TQ_MAX(TQ_MIN(TQ_MIN(stride, LONGEST_STRIDE), window / flow->overlap), 1);
}

void tq_lane_note_time(tq_lane *lane, uint64_t steps, tq_time elapsed) {
    if (elapsed > TIME_SLICE)
        lane->quota = (uint32_t)TQ_MAX(1, (tq_time)steps * TIME_SLICE / elapsed);
    else if (steps >= lane->quota && elapsed < TIME_SLICE / 2)
        lane->quota = TQ_MIN(2 * lane->quota, LONGEST_STRIDE);
}

void tq_lane_note_weight(tq_lane *lane, size_t heaviest) {
    tq_flow *flow = lane->actor->flow;
    if (heaviest > TQ_LOAD_RELAXED(lane->weight))
        TQ_STORE_RELAXED(lane->weight, heaviest);
    if (heaviest > TQ_LOAD_RELAXED(flow->weight))
        TQ_STORE_RELAXED(flow->weight, heaviest);
}

/* Weights only rise between these calls, so a rare large result is remembered for a period. */
static void reweigh(tq_flow *flow) {
    size_t weight = 0;
    for (size_t i = 0; i < flow->lane_count; i++) {
        weight = TQ_MAX(weight, TQ_LOAD_RELAXED(flow->lanes[i].weight));
        TQ_STORE_RELAXED(flow->lanes[i].weight, 0);
    }
    if (weight != TQ_LOAD_RELAXED(flow->weight))
        TQ_STORE_RELAXED(flow->weight, weight);
}

static void set_pace(tq_flow *flow, uint64_t retired) {
    tq_retirer *retirer = &flow->retirer;
    uint64_t pace = TQ_LOAD_RELAXED(flow->pace), steps = retired - retirer->period_start_step;
    tq_time now = tq_now(), elapsed = now - retirer->period_start;
    if (steps < pace && elapsed <= 2 * PERIOD)
        return;
    if (elapsed > 2 * PERIOD)
        TQ_STORE_RELAXED(
            flow->pace,
            (uint32_t)TQ_MAX(1, TQ_MIN((tq_time)pace, (tq_time)steps * PERIOD / elapsed)));
    else if (elapsed < PERIOD / 2 && pace <= flow->frame_mask)
        TQ_STORE_RELAXED(flow->pace, (uint32_t)(2 * pace));
    if (now >= retirer->review_due) {
        reweigh(flow);
        tq_flow_regroup(flow);
        /* Often at first, while the figures settle. */
        retirer->review_interval = TQ_MIN(2 * retirer->review_interval + TIME_SLICE, PERIOD);
        retirer->review_due = now + retirer->review_interval;
    }
    retirer->period_start = now;
    retirer->period_start_step = retired;
}

/*
 * A bystander joins the list and then reads `retired`; the retirer stores `retired` and then reads
 * the list. All four are sequentially consistent, so one of the two sees the other.
 */
void tq_flow_note_retired(tq_flow *flow, uint64_t retired) {
    if (flow->frame_mask > 0)
        set_pace(flow, retired);
    flow->retired = retired;
    tq_bystander *bystander = flow->bystanders ? atomic_exchange(&flow->bystanders, NULL) : NULL;
    while (bystander) {
        tq_bystander *next = bystander->next;
        bystander->is_listed = false;
        tq_wake(bystander->waker);
        bystander = next;
    }
}

void tq_await_retirement(tq_flow *flow, tq_bystander *bystander, uint64_t retired) {
    if (!atomic_exchange(&bystander->is_listed, true)) {
        bystander->next = flow->bystanders;
        while (!atomic_compare_exchange_weak(&flow->bystanders, &bystander->next, bystander))
            continue;
    }
    if (flow->retired != retired)
        tq_wake(bystander->waker);
}
