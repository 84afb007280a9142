/* tenq close */
#include "cli/named_queue.h"

static tq_status close_queue(tq_queue *queue, const char *name) {
    if (tq_is_closed(queue))
        tq_say_ended(name);
    return tq_queue_close(queue);
}

tq_exit tq_command_close(int argc, char **argv) {
    return tq_act_on_queue(argc, argv,
                           "End a queue's stream for everyone. Puts fail from now on, and readers "
                           "get what waits and then the end.\v"
                           "Example:\n  tenq close frames",
                           close_queue);
}
