/* Law 7: how the end of one program, or a stop, reaches the others. */
#include "graph/run/run.h"

#include <stdlib.h>

/* ---- Downstream: a producer is done ---- */

static bool finishes(const tq_channel *channel) {
    return !channel->name || (channel->declaration && !channel->declaration->stays_open);
}

static tq_status leave_output(const tq_flow *flow, const tq_outlet *outlet, tq_status result) {
    const tq_channel *channel = outlet->channel;
    /* More steps may follow a single one, so it ends only the queues that end with it. */
    bool ends = finishes(channel) && (!flow->plan->single_step || channel->is_inner);
    /* A reader outside the run must not take a stream that was cut short for a whole one. */
    bool is_cut_short = result != TQ_OK && !channel->is_inner &&
                        (ends || (result != TQ_INTERRUPTED && result != TQ_TIMEOUT));
    /* A single step that was interrupted in a user op can be run again. */
    bool has_failed =
        flow->retirer.has_failed && !(flow->plan->single_step && result == TQ_INTERRUPTED);
    if (has_failed || is_cut_short)
        return channel->is_private ? tq_queue_fail(outlet->queue, flow->run->message) : TQ_OK;
    bool natural = !flow->run->is_stopping && !flow->is_abandoned;
    return ends && (natural || channel->is_private) ? tq_queue_finish(outlet->queue) : TQ_OK;
}

tq_status tq_flow_leave_outputs(tq_flow *flow) {
    /* Once there is a failure, its message never changes. */
    pthread_mutex_lock(&flow->run->lock);
    tq_status result = flow->run->status, outcome = TQ_OK;
    pthread_mutex_unlock(&flow->run->lock);
    for (size_t port = 0; port < flow->plan->ports.count; port++) {
        tq_status status =
            flow->outlets[port].channel ? leave_output(flow, &flow->outlets[port], result) : TQ_OK;
        outcome = status == TQ_OK ? outcome : status;
    }
    return outcome;
}

/* ---- Upstream: a queue has lost its readers. All under the run's lock. ---- */

/* A queue that only its feeder reads is that program's own state, and no output. */
static bool is_output_of(const tq_channel *channel, const tq_flow *feeder) {
    return !(channel->is_inner && channel->readers.count == 1 &&
             channel->readers.items[0] == feeder);
}

/*
 * What waits on this queue will be dropped, and so settled. The same must hold for the queues that
 * its readers fed, or items from before those would go back as if they had never been processed.
 */
static void discard(tq_channel *first) {
    first->discards = true;
    first->next_to_discard = NULL;
    for (tq_channel *channel = first, *last = first; channel; channel = channel->next_to_discard) {
        tq_queue_discard(channel->queue);
        TQ_EACH (reader, channel->readers) {
            for (size_t port = 0; port < (*reader)->plan->ports.count; port++) {
                tq_channel *fed = (*reader)->outlets[port].channel;
                if (fed && fed->is_inner && fed->readers_left == 0 && !fed->discards) {
                    fed->discards = true;
                    fed->next_to_discard = NULL;
                    last = last->next_to_discard = fed;
                }
            }
        }
    }
}

/* After a failure or a stop, dropping would lose items that can still go back. */
static void desert(tq_channel *channel) {
    channel->is_deserted = true;
    if (channel->is_inner)
        tq_queue_close(channel->queue);
    TQ_EACH (feeder, channel->feeders)
        tq_task_wake(&(*feeder)->retirer.task);
}

static void lose_output(tq_channel *channel) {
    TQ_EACH (feeder, channel->feeders)
        if (is_output_of(channel, *feeder) && --(*feeder)->outputs_left == 0 &&
            !(*feeder)->is_closing)
            tq_flow_abandon(*feeder);
}

static bool has_feeder_with_readers(const tq_channel *channel) {
    TQ_EACH (feeder, channel->feeders)
        if (is_output_of(channel, *feeder) && (*feeder)->outputs_left > 0)
            return true;
    return false;
}

/* A feeder may lose several outputs here, so whether it goes on is known only after all of them. */
void tq_flow_leave_inputs(tq_flow *flow) {
    bool stopping = flow->run->is_stopping;
    for (size_t port = 0; port < flow->plan->ports.count; port++) {
        tq_channel *channel = flow->intakes[port].channel;
        if (!channel || --channel->readers_left > 0)
            continue;
        if (stopping)
            desert(channel);
        else if (channel->is_inner)
            lose_output(channel);
    }
    for (size_t port = 0; !stopping && port < flow->plan->ports.count; port++) {
        tq_channel *channel = flow->intakes[port].channel;
        if (channel && channel->is_inner && channel->readers_left == 0 &&
            has_feeder_with_readers(channel))
            discard(channel);
    }
}

void tq_channels_plan_ends(tq_run *run) {
    for (size_t i = 0; i < run->flow_count; i++)
        run->flows[i].outputs_left = run->flows[i].plan->has_effect_op;
    for (tq_channel *channel = run->channels;
         channel && channel < run->channels + run->channel_count; channel++)
        TQ_EACH (feeder, channel->feeders)
            (*feeder)->outputs_left += is_output_of(channel, *feeder);
    /* Nobody will ever read these. A program that feeds nothing else still runs as it was told to.
     */
    for (tq_channel *channel = run->channels;
         channel && channel < run->channels + run->channel_count; channel++) {
        channel->drains = channel->is_inner && finishes(channel) && channel->feeders.count > 0;
        if (!channel->is_inner || channel->readers.count > 0)
            continue;
        discard(channel);
        TQ_EACH (feeder, channel->feeders)
            if (--(*feeder)->outputs_left == 0 && (*feeder)->end == TQ_ENDLESS)
                (*feeder)->end = 0;
    }
}

/* ---- A stop: which programs halt, and which drain what those have sent ---- */

/* The channel by which other programs of the run feed this port, if any do. */
static const tq_channel *feeding(const tq_flow *flow, size_t port) {
    const tq_channel *channel = flow->intakes[port].channel;
    if (!channel || channel->feeders.count == 0 ||
        (channel->feeders.count == 1 && channel->feeders.items[0] == flow))
        return NULL;
    return channel;
}

bool tq_flow_is_fed(const tq_flow *flow) {
    for (size_t port = 0; port < flow->plan->ports.count; port++)
        if (feeding(flow, port))
            return true;
    return false;
}

/* Marks `start` and all that it feeds, however indirectly, as sure to come to an end. */
static void mark_ending(tq_flow *start) {
    start->will_end = true;
    start->next_to_visit = NULL;
    for (tq_flow *flow = start, *last = start; flow; flow = flow->next_to_visit) {
        for (size_t port = 0; port < flow->plan->ports.count; port++) {
            tq_channel *channel = flow->outlets[port].channel;
            if (!channel || !channel->drains || ++channel->ending_feeders < channel->feeders.count)
                continue;
            TQ_EACH (reader, channel->readers) {
                if (!(*reader)->will_end) {
                    (*reader)->will_end = true;
                    (*reader)->next_to_visit = NULL;
                    last = last->next_to_visit = *reader;
                }
            }
        }
    }
}

/* How good a place the flow is to halt: 0 if nothing drains into it, 1 if it has an input of its
 * own. */
static int rank_as_origin(const tq_flow *flow) {
    bool drains = false, has_own_input = flow->plan->has_source;
    for (size_t port = 0; port < flow->plan->ports.count; port++) {
        const tq_channel *channel = flow->intakes[port].channel;
        drains |= feeding(flow, port) && channel->drains;
        has_own_input |= channel && !channel->drains;
    }
    return !drains ? 0 : has_own_input ? 1 : 2;
}

/* Programs that feed each other in a cycle would never end, so one of them halts too. */
void tq_halt_inputs(tq_run *run) {
    for (size_t i = 0; i < run->channel_count; i++) {
        tq_channel *channel = &run->channels[i];
        if (!channel->is_inner && channel->readers.count > 0 && channel->readers_left == 0)
            desert(channel);
    }
    for (int rank = 0; rank <= 2; rank++) {
        for (tq_flow *flow = run->flows; flow < run->flows + run->flow_count; flow++) {
            if (!flow->will_end && rank_as_origin(flow) == rank) {
                flow->is_halted = true;
                mark_ending(flow);
            }
        }
    }
}
