/* oneTBB's bounded queue. */
#include "queue/workload.h"

#include <oneapi/tbb/concurrent_queue.h>

struct channel : tbb::concurrent_bounded_queue<tq_item *> {
    explicit channel(char **) {
        set_capacity(CAPACITY);
    }
};

#include "queue/portless.h"
