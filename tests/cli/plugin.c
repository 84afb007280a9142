/* The plug-in of these tests. */
#include "tenq.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Says that it is holding a step, and passes its input on once the file "go" exists. */
static tq_status hold(tq_call *call, void *context) {
    (void)context;
    fputs("holding\n", stderr);
    while (access("go", F_OK) != 0)
        usleep(2000);
    return tq_call_update(call, 0) ? TQ_OK : TQ_NO_MEMORY;
}

tq_status tq_plugin_init(void) {
    if (getenv("REFUSE"))
        return tq_fail(TQ_FAILED, "no licence");
    return tq_op_register(
        &(tq_user_op){.name = "hold", .inputs = 1, .outputs = 1, .run = hold, .blocking = true});
}
