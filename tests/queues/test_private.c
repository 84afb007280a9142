#include "queues/conformance.h"

static tq_status new_one_to_one(const tq_queue_options *options, tq_queue **queue) {
    tq_queue_options promise = *options;
    promise.one_to_one = true;
    return tq_queue_new(&promise, queue);
}

int main(void) {
    return run_conformance(tq_queue_new, true) + run_conformance(new_one_to_one, false);
}
