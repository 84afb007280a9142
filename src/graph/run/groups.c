/*
 * Groups: actors that cost little are fired as one, which saves their hand-overs and takes each
 * step through all of them while it is in the first-level cache. What a user function costs is
 * known only by running it, so each period every actor runs once on its own, timed, and the retirer
 * then forms just enough groups to keep the workers busy. It is all advice: actor.c checks that it
 * is safe.
 */
#include "graph/run/run.h"

/* A group's stride should take at least this long, beside the cost of moving it between cores. */
#define SHORTEST_RUN (4 * TQ_MICROSECOND)

/* Costs are in sixteenths of a nanosecond a step. */
enum { COST_UNIT = 16 };

void tq_actor_note_cost(tq_actor *actor, uint64_t steps, tq_time elapsed) {
    uint64_t cost = (uint64_t)elapsed * COST_UNIT / steps + 1,
             before = TQ_LOAD_RELAXED(actor->cost);
    /* It may only double at a time, since the thread may have been preempted. */
    TQ_STORE_RELAXED(actor->cost, before ? TQ_MIN(cost, 2 * before) : cost);
}

static uint64_t budget_of(const tq_flow *flow) {
    if (flow->run->workers == 1)
        return UINT64_MAX;
    uint64_t total = 0;
    for (size_t i = 0; i < flow->plan->stages.count; i++)
        total += TQ_LOAD_RELAXED(flow->actors[i].cost);
    /* A little under a worker's share: with no slack, the slowest group would leave one idle. */
    uint64_t share = total * 3 / (4 * flow->run->workers);
    return TQ_MAX(share, SHORTEST_RUN * COST_UNIT / tq_flow_stride(flow, tq_flow_window(flow)));
}

void tq_flow_regroup(tq_flow *flow) {
    uint64_t budget = budget_of(flow);
    for (tq_actor *leader = flow->actors, *last; leader; leader = last->after) {
        uint64_t cost = TQ_LOAD_RELAXED(leader->cost);
        bool leads = leader->lane_count == 1 && cost > 0;
        for (last = leader; leads && last->after && last->after->stage.may_follow;
             last = last->after) {
            uint64_t more = TQ_LOAD_RELAXED(last->after->cost);
            if (more == 0 || (cost += more) > budget)
                break;
            TQ_STORE_RELAXED(last->after->followers, 0);
        }
        TQ_STORE_RELAXED(leader->followers, (uint32_t)(last - leader));
    }
    TQ_STORE_RELAXED(flow->period, TQ_LOAD_RELAXED(flow->period) + 1);
}
