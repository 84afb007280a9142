/*
 * oneTBB: `pipeline` is parallel_pipeline, and otherwise it is a flow graph.
 * Settings: tokens=N items in flight; one-thread; lightweight nodes.
 */
#include "graph/heap.h"

#include <deque>
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>

namespace flow = tbb::flow;

constexpr auto in_order = tbb::filter_mode::serial_in_order;

/* The source, then `stages` filters that each call `work`, then the sink. */
template <typename Work> static void run_pipeline(size_t tokens, int stages, Work work) {
    auto filters = tbb::make_filter<void, float *>(in_order, [](tbb::flow_control &control) {
        return time_is_up() ? (control.stop(), nullptr) : make_item();
    });
    for (int stage = 0; stage < stages; stage++)
        filters = filters & tbb::make_filter<float *, float *>(in_order, [work](float *item) {
                      work(item);
                      return item;
                  });
    auto sink = tbb::make_filter<float *, void>(in_order, [](float *item) { finish_item(item); });
    tbb::parallel_pipeline(tokens, filters & sink);
}

struct message {
    float *item;
    size_t number;
};

/* A flow graph's two ends. The sink lets another item in for each that it finishes. */
template <typename Policy> struct bounded_graph {
    flow::graph graph;
    size_t made = 0;
    flow::input_node<message> source{graph, [this](tbb::flow_control &control) {
                                         if (!time_is_up())
                                             return message{make_item(), made++};
                                         control.stop();
                                         return message{};
                                     }};
    flow::limiter_node<message> limiter;
    /* Items can overtake each other even between serial nodes. */
    flow::sequencer_node<message> merge{graph, [](message done) { return done.number; }};
    /* Not lightweight: after a sequencer, that hangs. */
    flow::function_node<message, flow::continue_msg> sink{graph, flow::serial,
                                                          [](message done) noexcept {
                                                              finish_item(done.item);
                                                              return flow::continue_msg();
                                                          }};
    std::deque<flow::function_node<message, message, Policy>> stages;

    explicit bounded_graph(size_t tokens) : limiter(graph, tokens) {
        flow::make_edge(source, limiter);
        flow::make_edge(merge, sink);
        flow::make_edge(sink, limiter.decrementer());
    }

    /* oneTBB runs a lightweight node in its sender's task only if the body is noexcept. */
    template <typename Work> auto &add_stage(Work work) {
        return stages.emplace_back(graph, flow::serial, [work](message passing) noexcept {
            work(passing.item);
            return passing;
        });
    }

    void run() {
        source.activate();
        graph.wait_for_all();
    }
};

template <typename Policy> static void flow_chain(size_t tokens) {
    bounded_graph<Policy> ends(tokens);
    flow::sender<message> *last = &ends.limiter;
    for (int stage = 0; stage < CHAIN_STAGES; stage++) {
        auto &next = ends.add_stage([](float *item) { chain_stage(item); });
        flow::make_edge(*last, next);
        last = &next;
    }
    flow::make_edge(*last, ends.merge);
    ends.run();
}

template <typename Policy> static void flow_switch(size_t tokens) {
    bounded_graph<Policy> ends(tokens);
    for (int branch = 0; branch < BRANCHES; branch++)
        flow::make_edge(ends.add_stage([branch](float *item) { branch_stage(item, branch); }),
                        ends.merge);
    flow::function_node<message, flow::continue_msg, Policy> route(
        ends.graph, flow::serial, [&ends](message passing) noexcept {
            ends.stages[choose_branch(passing.item)].try_put(passing);
            return flow::continue_msg();
        });
    flow::make_edge(ends.limiter, route);
    ends.run();
}

using runner = void(size_t tokens);

static void run_chosen(char **argv, runner *pipeline, runner *queueing, runner *lightweight) {
    runner *chosen = has_argument(argv, "pipeline")      ? pipeline
                     : has_argument(argv, "lightweight") ? lightweight
                                                         : queueing;
    size_t tokens = number_argument(argv, "tokens");
    if (has_argument(argv, "one-thread"))
        tbb::task_arena(1).execute([=] { chosen(tokens); });
    else
        chosen(tokens);
}

static void pipeline_chain(size_t tokens) {
    run_pipeline(tokens, CHAIN_STAGES, [](float *item) { chain_stage(item); });
}

/* A pipeline has no branches, so one filter does the work of them all. */
static void pipeline_switch(size_t tokens) {
    run_pipeline(tokens, 1, [](float *item) { branch_stage(item, choose_branch(item)); });
}

void run_chain(char **argv) {
    run_chosen(argv, pipeline_chain, flow_chain<flow::queueing>,
               flow_chain<flow::queueing_lightweight>);
}

void run_switch(char **argv) {
    run_chosen(argv, pipeline_switch, flow_switch<flow::queueing>,
               flow_switch<flow::queueing_lightweight>);
}
