/* Sets up the flow of one program, and takes it down. */
#include "graph/run/run.h"

#include <stdlib.h>
#include <string.h>

/* Enough frames for several strides of tiny tensors, unless a run's frames are large or many. */
enum { FEWEST_FRAMES = 16, MOST_FRAMES = 4096, FRAMES_BYTES = 4 << 20 };

static unsigned lanes_for(const tq_stage *stage, const tq_run *run) {
    return stage->lanes ? stage->lanes : TQ_MAX(run->workers, 1);
}

static void size_up(tq_flow *flow) {
    const tq_plan *plan = flow->plan;
    size_t on_workers = 1, blocking = plan->has_blocking_effect;
    TQ_EACH (stage, plan->stages) {
        flow->lane_count += lanes_for(stage, flow->run);
        *(stage->blocking ? &blocking : &on_workers) += lanes_for(stage, flow->run);
    }
    /* Two steps for each lane that can run at once: one in work, and one waiting. */
    flow->overlap = 2 * (uint32_t)TQ_MAX(1, TQ_MIN(on_workers, flow->run->workers) + blocking);
    flow->frame_size = tq_round_up(sizeof(tq_frame) + ((size_t)plan->slot_count + plan->log_room) *
                                                          sizeof(tq_word),
                                   TQ_CACHE_LINE);
    size_t frames = 1, bytes = FRAMES_BYTES / flow->run->pipeline->programs.count;
    while (!plan->single_step && (frames < flow->overlap || frames < FEWEST_FRAMES ||
                                  (frames < MOST_FRAMES && frames * flow->frame_size < bytes)))
        frames *= 2;
    flow->frame_mask = frames - 1;
}

/* The flow's arrays share one block, which a single step must get cheaply. Returns its size. */
static size_t lay_out(tq_flow *flow, uintptr_t block) {
    const tq_plan *plan = flow->plan;
    uintptr_t at = block;
#define PLACE(array, count)                                   \
    at = tq_round_up(at, _Alignof(__typeof__(*flow->array))); \
    flow->array = (void *)at;                                 \
    at += (count) * sizeof *flow->array
    PLACE(actors, plan->stages.count);
    PLACE(lanes, flow->lane_count);
    PLACE(intakes, plan->ports.count);
    PLACE(frames, (flow->frame_mask + 1) * flow->frame_size);
    PLACE(variables, plan->cells.count);
    PLACE(outlets, plan->ports.count);
    PLACE(constants, plan->constants.count);
    PLACE(memos, plan->memos ? 0 : plan->memo_count);
    PLACE(op_states, plan->stateful.count + 1);
#undef PLACE
    return at - block;
}

tq_status tq_flow_build(tq_flow *flow, tq_run *run, const tq_plan *plan) {
    *flow = (tq_flow){.run = run,
                      .plan = plan,
                      .slot_count = plan->slot_count,
                      .log_room = plan->log_room,
                      .pace = 1,
                      .memo_lock = PTHREAD_MUTEX_INITIALIZER,
                      .cut = {UINT64_MAX, TQ_END}};
    size_up(flow);
    size_t size = lay_out(flow, 0) + TQ_APART;
    if (!(flow->block = tq_pool_alloc(size, &flow->block_class)))
        return tq_no_memory();
    lay_out(flow, tq_round_up((uintptr_t)memset(flow->block, 0, size), TQ_APART));
    for (size_t i = 0; i < plan->constants.count; i++)
        flow->constants[i] = plan->constants.items[i];
    flow->memos = plan->memos ? plan->memos : flow->memos;
    tq_lane *lanes = flow->lanes;
    for (size_t i = 0; i < plan->stages.count; i++) {
        tq_actor_init(&flow->actors[i], flow, i, lanes, lanes_for(&plan->stages.items[i], run));
        lanes += flow->actors[i].lane_count;
    }
    tq_retirer_init(flow);
    return TQ_OK;
}

static const tq_node *stateful_node(const tq_flow *flow, size_t index) {
    return &flow->plan->nodes.items[flow->plan->stateful.items[index]];
}

tq_status tq_flow_open_ops(tq_flow *flow) {
    tq_op_context *context = &flow->run->op_context;
    context->program = (size_t)(flow - flow->run->flows);
    for (; flow->opened_count < flow->plan->stateful.count; flow->opened_count++) {
        const tq_node *node = stateful_node(flow, flow->opened_count);
        tq_status status =
            node->site->op->open(node->site, context, &flow->op_states[node->target]);
        if (status != TQ_OK)
            return tq_fail_in_node(status, flow, node);
    }
    return TQ_OK;
}

tq_status tq_flow_begin_ops(tq_flow *flow) {
    for (size_t i = 0; i < flow->opened_count; i++) {
        const tq_node *node = stateful_node(flow, i);
        const tq_op *op = node->site->op;
        tq_status status = op->begin ? op->begin(flow->op_states[node->target]) : TQ_OK;
        if (status != TQ_OK)
            return tq_fail_in_node(status, flow, node);
    }
    return TQ_OK;
}

static void empty_frame(tq_flow *flow, tq_frame *frame, uint32_t log_done, tq_outcome outcome) {
    for (uint32_t slot = 0; slot < flow->plan->slot_count; slot++)
        tq_set_slot(frame, (tq_operand)slot, NULL);
    const tq_word *log = tq_log_of(flow, frame);
    while (log_done < frame->logged)
        for (size_t values = log[log_done++].node->input_count; values > 0; values--)
            tq_tensor_release(log[log_done++].value);
    tq_takings_end(tq_frame_takings(frame), outcome);
}

static void let_go_of_port(tq_flow *flow, size_t port) {
    tq_intake *intake = &flow->intakes[port];
    if (intake->taking) {
        intake->taking->count = intake->gathering.count;
        tq_takings_end(intake->taking, TQ_ABANDONED);
    }
    tq_timer_cancel(flow->run->op_context.reactor, &intake->timer);
    tq_queue_release(intake->queue);
    tq_queue_release(flow->outlets[port].queue);
}

void tq_flow_let_go(tq_flow *flow) {
    tq_retirer *retirer = &flow->retirer;
    tq_item_release(retirer->outgoing);
    for (uint64_t ahead = 0; ahead <= flow->frame_mask; ahead++)
        empty_frame(flow, tq_frame_of(flow, flow->retired + ahead), ahead ? 0 : retirer->log_done,
                    ahead == 0 && retirer->is_blamed ? TQ_BLAMED : TQ_ABANDONED);
    for (size_t port = 0; port < flow->plan->ports.count; port++)
        let_go_of_port(flow, port);
    tq_timer_cancel(flow->run->op_context.reactor, &retirer->flush_timer);
    for (size_t i = 0; i < flow->opened_count; i++)
        stateful_node(flow, i)->site->op->close(flow->op_states[i + 1]);
    for (size_t i = 0; !flow->plan->memos && i < flow->plan->memo_count; i++)
        tq_tensor_release(flow->memos[i]);
    for (size_t i = 0; i < flow->claimed_count; i++) {
        tq_tensor_release(flow->variables[i].ahead);
        tq_scope_unclaim(flow->run->scope, flow->variables[i].claim, flow->variables[i].committed);
    }
}

void tq_flow_free(tq_flow *flow) {
    free(flow->cut.message);
    tq_pool_free(flow->block, flow->block_class);
}
