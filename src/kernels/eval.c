/* Runs one op outside any program. */
#include "kernels/op.h"
#include "kernels/random.h"

/* Moves on by one at each draw. Seeding scatters it, so that near seeds share no draws. */
static _Atomic uint64_t draws;

void tq_eval_seed(uint64_t seed) {
    uint64_t start = tq_random_bits(seed, 0) - tq_random_bits(0, 0);
    atomic_store_explicit(&draws, start, memory_order_relaxed);
}

static uint64_t next_key(void) {
    return tq_random_bits(0, atomic_fetch_add_explicit(&draws, 1, memory_order_relaxed));
}

static tq_status fire(const tq_site *site, tq_tensor **outputs) {
    if (site->op->role == TQ_ROLE_SEED) {
        tq_eval_seed(tq_seed_of(site));
        return TQ_OK;
    }
    if (site->op->role != TQ_ROLE_PURE)
        return tq_fail(TQ_INVALID, "runs only in a program, since it is not a pure op");
    tq_tensor *inputs[TQ_MAX_OPERANDS], *results[TQ_MAX_OPERANDS];
    for (size_t i = 0; i < site->input_count; i++) {
        if (site->inputs[i]->kind == TQ_ARG_NAME)
            return tq_fail(TQ_INVALID, "there is no variable '%s' outside a program",
                           site->inputs[i]->as.text);
        inputs[i] = site->inputs[i]->as.tensor;
    }
    for (size_t i = 0; i < site->output_count; i++)
        results[i] = NULL;
    tq_call call = {.site = site, .inputs = inputs, .outputs = results};
    if (site->op->random)
        call.random_key = next_key();
    tq_status status = site->op->run(&call);
    for (size_t i = 0; i < site->output_count; i++) {
        if (status == TQ_OK)
            outputs[i] = results[i];
        else
            tq_tensor_release(results[i]);
    }
    return status;
}

tq_status tq_eval(const char *op, const tq_arg *args, size_t arg_count, tq_tensor **outputs,
                  size_t output_count) {
    tq_site *site = NULL;
    tq_status status = tq_site_new(op, args, arg_count, output_count, &site);
    if (status == TQ_OK)
        status = fire(site, outputs);
    tq_site_free(site);
    if (status == TQ_OK || status == TQ_NOT_FOUND || !op)
        return status;
    return tq_fail_within(status, "%s", op);
}
