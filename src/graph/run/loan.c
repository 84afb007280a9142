/*
 * A step may wait for something that its own earlier effects bring about, or log more than fits.
 * Its lane then lends the log to the retirer, which carries it out once the step is the oldest.
 *
 *     KEPT --lane--> OFFERED --retirer--> TAKEN --retirer--> KEPT, and the lane is woken
 *                    OFFERED --lane--> KEPT, if it no longer needs to wait
 *
 * Each change is sequentially consistent, and so passes the log and the step's takings along. The
 * rest of the frame stays the lane's.
 */
#include "graph/run/run.h"

enum { KEPT, OFFERED, TAKEN };

void tq_lend_log(tq_lane *lane, tq_frame *frame) {
    frame->lender = lane;
    frame->loan = OFFERED;
    tq_task_wake(&lane->actor->flow->retirer.task);
}

bool tq_has_log_back(tq_lane *lane, const tq_frame *frame) {
    lane->has_lent = frame->loan != KEPT;
    return !lane->has_lent;
}

bool tq_reclaim_log(tq_lane *lane, tq_frame *frame) {
    atomic_compare_exchange_strong(&frame->loan, &(uint8_t){OFFERED}, KEPT);
    return tq_has_log_back(lane, frame);
}

tq_status tq_retire_lent_log(tq_flow *flow, uint64_t step) {
    tq_frame *frame = tq_frame_of(flow, step);
    uint8_t loan = frame->loan;
    if (loan == KEPT ||
        (loan == OFFERED && !atomic_compare_exchange_strong(&frame->loan, &loan, TAKEN)))
        return TQ_OK;
    TQ_TRY(tq_retire_log(flow, frame, step));
    tq_lane *lender = frame->lender;
    frame->loan = KEPT;
    tq_task_wake(&lender->task);
    return TQ_OK;
}
