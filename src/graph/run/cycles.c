/*
 * Finds the private queues that lie on a cycle of programs, by Tarjan's search. Programs and queues
 * are both vertices, so a queue is on a cycle if its component has any other member.
 */
#include "graph/run/run.h"

#define PLACED UINT32_MAX

typedef struct search {
    uint32_t visited;
    tq_vertex *stack;
} search;

static void enter(search *state, tq_vertex *vertex) {
    state->visited++;
    *vertex = (tq_vertex){.order = state->visited, .lowest = state->visited, .below = state->stack};
    state->stack = vertex;
}

static void leave(search *state, tq_vertex *root) {
    if (root->lowest != root->order)
        return;
    bool has_company = state->stack != root;
    for (tq_vertex *member = NULL; member != root;) {
        member = state->stack;
        state->stack = member->below;
        member->lowest = PLACED;
        member->is_on_cycle = has_company;
        member->component = root;
    }
}

static void visit_flow(search *state, tq_flow *flow);

static void visit_channel(search *state, tq_channel *channel) {
    enter(state, &channel->vertex);
    TQ_EACH (reader, channel->readers) {
        if (!(*reader)->vertex.order)
            visit_flow(state, *reader);
        channel->vertex.lowest = TQ_MIN(channel->vertex.lowest, (*reader)->vertex.lowest);
    }
    leave(state, &channel->vertex);
}

static void visit_flow(search *state, tq_flow *flow) {
    enter(state, &flow->vertex);
    for (size_t port = 0; port < flow->plan->ports.count; port++) {
        tq_channel *channel = flow->outlets[port].channel;
        if (!channel || !channel->is_private)
            continue;
        if (!channel->vertex.order)
            visit_channel(state, channel);
        flow->vertex.lowest = TQ_MIN(flow->vertex.lowest, channel->vertex.lowest);
    }
    leave(state, &flow->vertex);
}

/*
 * A value that goes round a cycle and meets new items on each turn is state, as a var is: a running
 * total, a credit, a reply. If it carried their holds, none of them would ever be settled.
 */
static void mark_state(const tq_flow *flow) {
    const tq_port *ports = flow->plan->ports.items;
    bool takes_new = false, always_takes_new = false;
    for (size_t port = 0; port < flow->plan->ports.count; port++) {
        const tq_channel *channel = flow->intakes[port].channel;
        bool is_new = channel && channel->vertex.component != flow->vertex.component;
        takes_new |= is_new;
        always_takes_new |= is_new && ports[port].is_used_each_step;
    }
    for (size_t port = 0; takes_new && port < flow->plan->ports.count; port++) {
        tq_channel *channel = flow->intakes[port].channel;
        if (!channel || channel->vertex.component != flow->vertex.component)
            continue;
        bool is_own = channel->feeders.count == 1 && channel->feeders.items[0] == flow;
        channel->is_state |= always_takes_new || (is_own && ports[port].is_used_each_step);
    }
}

void tq_channels_find_cycles(tq_run *run) {
    search state = {0};
    for (tq_flow *flow = run->flows; flow < run->flows + run->flow_count; flow++)
        if (!flow->vertex.order)
            visit_flow(&state, flow);
    for (size_t i = 0; i < run->flow_count; i++)
        mark_state(&run->flows[i]);
}
