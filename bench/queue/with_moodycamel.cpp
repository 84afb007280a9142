/*
 * moodycamel's blocking queue. It has no bound, so its own kind of semaphore counts the room.
 * Settings: tokens=0 or 1, and spins=N before a wait for room sleeps.
 */
#include "queue/workload.h"

#include <concurrentqueue/blockingconcurrentqueue.h>

struct channel {
    moodycamel::BlockingConcurrentQueue<tq_item *> queue{CAPACITY};
    alignas(128) moodycamel::LightweightSemaphore room;
    alignas(128) bool uses_tokens;

    explicit channel(char **argv)
        : room(CAPACITY, number_argument(argv, "spins")),
          uses_tokens(number_argument(argv, "tokens")) {
    }
};

struct alignas(128) port {
    channel &owner;
    moodycamel::ProducerToken producer{owner.queue};
    moodycamel::ConsumerToken consumer{owner.queue};
};

static channel *channel_new(char **argv) {
    return new channel(argv);
}

static void channel_free(channel *queue) {
    delete queue;
}

static port *port_open(channel *queue) {
    return new port{*queue};
}

static void port_close(port *end) {
    delete end;
}

static inline void put(port *end, tq_item *handle) {
    channel &owner = end->owner;
    owner.room.wait();
    REQUIRE(owner.uses_tokens ? owner.queue.enqueue(end->producer, handle)
                              : owner.queue.enqueue(handle));
}

static inline tq_item *get(port *end) {
    channel &owner = end->owner;
    tq_item *handle;
    if (owner.uses_tokens)
        owner.queue.wait_dequeue(end->consumer, handle);
    else
        owner.queue.wait_dequeue(handle);
    owner.room.signal();
    return handle;
}
