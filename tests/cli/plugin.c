/* The plug-in of these tests. */
#include "tenq.h"

#include <signal.h>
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

static bool has_thirteen(const tq_tensor *ids) {
    for (size_t i = 0; i < tq_tensor_count(ids); i++)
        if (((const int64_t *)tq_tensor_data(ids))[i] == 13)
            return true;
    return false;
}

static tq_status fail_at_13(tq_call *call, void *context) {
    (void)context;
    if (has_thirteen(tq_call_input(call, 0)))
        return tq_fail(TQ_FAILED, "unlucky");
    return tq_call_update(call, 0) ? TQ_OK : TQ_NO_MEMORY;
}

static tq_status die_at_13(tq_call *call, void *context) {
    if (has_thirteen(tq_call_input(call, 0)))
        raise(SIGKILL);
    return fail_at_13(call, context);
}

/* An effect: prints the line of the memory map that its input's bytes lie in. */
static tq_status print_mapping(tq_call *call, void *context) {
    (void)context;
    uintptr_t address = (uintptr_t)tq_tensor_data(tq_call_input(call, 0));
    FILE *map = fopen("/proc/self/maps", "re");
    if (!map)
        return tq_fail(TQ_IO, "there is no memory map");
    for (char line[4096], *rest; fgets(line, sizeof line, map);)
        if (strtoull(line, &rest, 16) <= address && address < strtoull(rest + 1, NULL, 16))
            fputs(line, stderr);
    fclose(map);
    return TQ_OK;
}

tq_status tq_plugin_init(void) {
    if (getenv("REFUSE"))
        return tq_fail(TQ_FAILED, "no licence");
    static const tq_user_op ops[] = {
        {.name = "hold", .inputs = 1, .outputs = 1, .run = hold, .blocking = true},
        {.name = "fail_at_13", .inputs = 1, .outputs = 1, .run = fail_at_13},
        {.name = "die_at_13", .inputs = 1, .outputs = 1, .run = die_at_13},
        {.name = "print_mapping", .inputs = 1, .run = print_mapping},
    };
    tq_status status = TQ_OK;
    for (size_t i = 0; status == TQ_OK && i < sizeof ops / sizeof *ops; i++)
        status = tq_op_register(&ops[i]);
    return status;
}
