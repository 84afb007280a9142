/* Finds or makes the queues of a run, and gives each program its handles. */
#include "graph/run/run.h"

#include <stdlib.h>
#include <string.h>

static tq_status find_channel(tq_run *run, tq_names *names, const char *name,
                              tq_channel **channel) {
    uint32_t index = (uint32_t)run->channel_count;
    if (!name || !tq_names_find(names, name, &index)) {
        run->channels[run->channel_count++] = (tq_channel){
            .name = name, .declaration = name ? tq_pipeline_find_queue(run->pipeline, name) : NULL};
        if (name)
            TQ_TRY(tq_names_add(names, name, index));
    }
    *channel = &run->channels[index];
    return TQ_OK;
}

static tq_status wire_flow(tq_flow *flow, tq_names *names) {
    for (size_t i = 0; i < flow->plan->ports.count; i++) {
        const tq_port *port = &flow->plan->ports.items[i];
        tq_channel *channel;
        TQ_TRY(find_channel(flow->run, names, port->queue, &channel));
        if (port->is_output) {
            flow->outlets[i].channel = channel;
            TQ_TRY(TQ_PUSH(channel->feeders, flow));
        } else {
            flow->intakes[i].channel = channel;
            TQ_TRY(TQ_PUSH(channel->readers, flow));
            channel->readers_left++;
        }
    }
    return TQ_OK;
}

static tq_status open_named(tq_run *run, tq_channel *channel) {
    const tq_queue_declaration *declared = channel->declaration;
    TQ_TRY(declared ? tq_scope_find_queue(run->scope, channel->name, &channel->queue)
                    : tq_scope_get_queue(run->scope, channel->name, &channel->queue));
    if (channel->queue) {
        channel->is_inner = run->owns_scope;
        return TQ_OK;
    }
    if (declared->shared_name)
        return tq_queue_open(declared->shared_name, &declared->options, &channel->queue);

    channel->is_inner = true;
    return tq_queue_new(&declared->options, &channel->queue);
}

static tq_status open_channel(tq_run *run, tq_channel *channel, const tq_run_options *options) {
    tq_queue *given = channel->feeders.count ? options->fetch : options->feed;
    if (!channel->name && !given)
        return tq_fail(TQ_INVALID,
                       "a run with feeds needs a feed queue, and one with fetches a fetch queue");
    TQ_TRY(channel->name ? open_named(run, channel) : tq_queue_dup(given, &channel->queue));
    tq_queue_traits traits = tq_queue_traits_of(channel->queue);
    channel->is_private = traits.identity;
    channel->is_tap = traits.is_tap;
    return channel->name && channel->is_private ? tq_queue_set_label(channel->queue, channel->name)
                                                : TQ_OK;
}

static bool are_one_queue(const tq_channel *a, const tq_channel *b) {
    if (a->is_private || b->is_private)
        return tq_queue_traits_of(a->queue).identity == tq_queue_traits_of(b->queue).identity;
    return a->declaration && b->declaration && a->declaration->shared_name &&
           b->declaration->shared_name &&
           strcmp(a->declaration->shared_name, b->declaration->shared_name) == 0;
}

/* Takes under two names would run in different actors, and so out of program order. */
static tq_status refuse_aliases(const tq_flow *flow, size_t port) {
    const tq_channel *channel = flow->intakes[port].channel;
    for (size_t i = 0; !channel->is_inner && i < port; i++)
        if (flow->intakes[i].channel && are_one_queue(flow->intakes[i].channel, channel))
            return tq_fail(TQ_CONFLICT, "the program reads queue '%s' under another name too",
                           channel->name);
    return TQ_OK;
}

static tq_status open_port(tq_flow *flow, size_t port, const tq_run_options *options) {
    tq_intake *intake = &flow->intakes[port];
    tq_outlet *outlet = &flow->outlets[port];
    tq_channel *channel = intake->channel ? intake->channel : outlet->channel;
    if (!channel->queue)
        TQ_TRY(open_channel(flow->run, channel, options));
    if (intake->channel) {
        intake->is_sole_reader = channel->is_inner && channel->readers.count == 1;
        TQ_TRY(refuse_aliases(flow, port));
        return tq_queue_dup(channel->queue, &intake->queue);
    }
    flow->passes_holds |= channel->is_private && !channel->is_tap;
    TQ_TRY(tq_queue_dup(channel->queue, &outlet->queue));
    /* Now, or a quick producer could finish and close the queue before this one's first put. */
    return tq_queue_join(outlet->queue);
}

static tq_status open_ports(tq_flow *flow, const tq_run_options *options) {
    for (size_t i = 0; i < flow->plan->ports.count; i++) {
        const tq_statement *use = flow->plan->ports.items[i].first_use;
        tq_status status = open_port(flow, i, options);
        if (status != TQ_OK)
            return use ? tq_fail_at(status, flow->plan->program, use->position) : status;
    }
    return TQ_OK;
}

tq_status tq_channels_open(tq_run *run, const tq_run_options *options) {
    size_t ports = 0;
    for (size_t i = 0; i < run->flow_count; i++)
        ports += run->flows[i].plan->ports.count;
    if (ports > 0 && !(run->channels = calloc(ports, sizeof *run->channels)))
        return tq_no_memory();
    tq_names names = {0};
    tq_status status = TQ_OK;
    for (size_t i = 0; status == TQ_OK && i < run->flow_count; i++)
        status = wire_flow(&run->flows[i], &names);
    tq_names_clear(&names);
    for (size_t i = 0; status == TQ_OK && i < run->flow_count; i++)
        status = open_ports(&run->flows[i], options);
    if (status == TQ_OK && ports > 0)
        tq_channels_find_cycles(run);
    return status;
}

/* Later queues hold older items, and those should go back first. */
void tq_channels_close(tq_run *run) {
    for (size_t i = run->channel_count; i-- > 0;) {
        tq_queue_release(run->channels[i].queue);
        run->channels[i].queue = NULL;
    }
    /* It may have the last handles on queues that the run made. */
    tq_scope_release(run->scope);
}

void tq_channels_free(tq_run *run) {
    for (size_t i = 0; i < run->channel_count; i++) {
        free(run->channels[i].readers.items);
        free(run->channels[i].feeders.items);
    }
    free(run->channels);
}
