/* tenq reopen */
#include "cli/named_queue.h"

static tq_status reopen_queue(tq_queue *queue, const char *name) {
    (void)name;
    return tq_queue_reopen(queue);
}

tq_exit tq_command_reopen(int argc, char **argv) {
    return tq_act_on_queue(argc, argv,
                           "Start another stream on a queue that is closed. Items that still wait "
                           "are kept. An open queue is left as it is.\v"
                           "Example:\n  tenq reopen frames",
                           reopen_queue);
}
