/*
 * A plug-in with one op, `reverse`, which turns a float32 vector around. Build it with
 * cc -shared -fPIC -Iinclude examples/plugin.c -o plugin.so, and see plugin.tq.
 */
#include <tenq.h>

static tq_status reverse(tq_call *call, void *context) {
    (void)context;
    const tq_tensor *input = tq_call_input(call, 0);
    if (tq_tensor_dtype(input) != TQ_FLOAT32 || tq_tensor_rank(input) != 1)
        return tq_fail(TQ_TYPE, "takes a float32 vector");

    /* In place, unless something else can still see the input. */
    tq_tensor *vector = tq_call_update(call, 0);
    if (!vector)
        return TQ_NO_MEMORY;
    float *elements = tq_tensor_data(vector);
    for (size_t left = 0, right = tq_tensor_count(vector); left + 1 < right; left++, right--) {
        float kept = elements[left];
        elements[left] = elements[right - 1];
        elements[right - 1] = kept;
    }
    return TQ_OK;
}

tq_status tq_plugin_init(void) {
    return tq_op_register(
        &(tq_user_op){.name = "reverse", .inputs = 1, .outputs = 1, .run = reverse});
}
