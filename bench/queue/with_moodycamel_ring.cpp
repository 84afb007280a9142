/*
 * moodycamel's circular buffer, which is for one producer and one consumer. Its own spin can be
 * shorter than a round trip, hence the setting: spins=N tries before a get blocks.
 */
#include "queue/workload.h"

#include <readerwriterqueue/readerwritercircularbuffer.h>

struct channel {
    moodycamel::BlockingReaderWriterCircularBuffer<tq_item *> ring{CAPACITY};
    alignas(128) long spins;

    explicit channel(char **argv) : spins(number_argument(argv, "spins")) {
    }

    void push(tq_item *handle) {
        ring.wait_enqueue(handle);
    }

    void pop(tq_item *&handle) {
        for (long i = 0; i < spins; i++)
            if (ring.try_dequeue(handle))
                return;
        ring.wait_dequeue(handle);
    }
};

#include "queue/portless.h"
