/*
 * Finds the private queues that lie on a cycle of programs. Programs that nothing feeds are peeled
 * off until none is left, and then those that feed nothing. What stays is on a cycle, or between
 * two.
 */
#include "graph/run/run.h"

#define PEELED SIZE_MAX

/* The private channel by which this port leads onward, or back. */
static tq_channel *link_at(const tq_flow *flow, size_t port, bool onward) {
    tq_channel *channel = onward ? flow->outlets[port].channel : flow->intakes[port].channel;
    return channel && channel->is_private ? channel : NULL;
}

/* Adds `change` to the links of each neighbour, and stacks those that have none left. */
static tq_flow *tell_neighbours(const tq_flow *flow, bool onward, int change, tq_flow *loose) {
    for (size_t port = 0; port < flow->plan->ports.count; port++) {
        const tq_channel *channel = link_at(flow, port, onward);
        size_t count = !channel ? 0 : onward ? channel->readers.count : channel->feeders.count;
        for (size_t i = 0; i < count; i++) {
            tq_flow *neighbour = onward ? channel->readers.items[i] : channel->feeders.items[i];
            if (neighbour->links != PEELED && (neighbour->links += (size_t)change) == 0) {
                neighbour->next_to_visit = loose;
                loose = neighbour;
            }
        }
    }
    return loose;
}

static void peel(tq_run *run, bool onward) {
    tq_flow *const end = run->flows + run->flow_count, *loose = NULL;
    for (tq_flow *flow = run->flows; flow < end; flow++)
        if (flow->links != PEELED)
            tell_neighbours(flow, onward, 1, NULL);
    for (tq_flow *flow = run->flows; flow < end; flow++) {
        if (flow->links == 0) {
            flow->next_to_visit = loose;
            loose = flow;
        }
    }
    while (loose) {
        loose->links = PEELED;
        loose = tell_neighbours(loose, onward, -1, loose->next_to_visit);
    }
    for (tq_flow *flow = run->flows; flow < end; flow++)
        flow->links = flow->links == PEELED ? PEELED : 0;
}

void tq_channels_find_cycles(tq_run *run) {
    peel(run, true);
    peel(run, false);
    for (size_t i = 0; i < run->channel_count; i++) {
        tq_channel *channel = &run->channels[i];
        bool fed = false, read = false;
        TQ_EACH (feeder, channel->feeders)
            fed |= (*feeder)->links != PEELED;
        TQ_EACH (reader, channel->readers)
            read |= (*reader)->links != PEELED;
        channel->is_feedback = channel->is_private && fed && read;
    }
}
