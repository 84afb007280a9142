/* moodycamel's circular buffer, which is for one producer and one consumer. */
#include "queue/workload.h"

#include <readerwriterqueue/readerwritercircularbuffer.h>

struct channel {
    moodycamel::BlockingReaderWriterCircularBuffer<tq_item *> ring{CAPACITY};

    void push(tq_item *handle) {
        ring.wait_enqueue(handle);
    }

    void pop(tq_item *&handle) {
        ring.wait_dequeue(handle);
    }
};

#include "queue/portless.h"
