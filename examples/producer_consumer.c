/* A C function produces numbers, tenq squares them, and the main thread consumes the squares. */
#include <stdio.h>
#include <stdlib.h>
#include <tenq.h>

static void check(tq_status status) {
    if (status != TQ_OK) {
        fprintf(stderr, "%s\n", tq_last_error());
        exit(1);
    }
}

static tq_status produce(tq_call *call, void *last) {
    int64_t number = (int64_t)tq_call_step(call) + 1;
    if (number > *(int64_t *)last)
        return TQ_END;
    tq_tensor *tensor;
    tq_status status = tq_tensor_from(TQ_INT64, 0, NULL, &number, &tensor);
    if (status == TQ_OK)
        tq_call_set_output(call, 0, tensor);
    return status;
}

int main(void) {
    int64_t last = 1000, total = 0;
    check(tq_op_register(
        &(tq_user_op){.name = "produce", .outputs = 1, .run = produce, .context = &last}));
    tq_pipeline *pipeline;
    check(tq_pipeline_parse("program squares { x = produce(); y = x * x }", NULL, &pipeline));

    tq_run *run;
    tq_run_options options = {.ports.fetches = (const char *[]){"y"}, .ports.fetch_count = 1};
    check(tq_queue_new(NULL, &options.fetch));
    check(tq_run_start(pipeline, &options, &run));
    for (tq_item *item; tq_queue_get(options.fetch, &item, TQ_FOREVER) == TQ_OK;) {
        total += *(int64_t *)tq_tensor_data(tq_item_leaf(item, 0).tensor);
        tq_item_release(item);
    }
    check(tq_run_wait(run, TQ_FOREVER));
    printf("The squares of 1 to %lld add up to %lld.\n", (long long)last, (long long)total);

    tq_run_free(run);
    tq_queue_release(options.fetch);
    tq_pipeline_free(pipeline);
}
