#include "graph/run/bundles.h"

/* A copy this small costs less than a reference count that all workers write. */
enum { COPIED_BYTES = 256 };

static void end_slots(tq_frame *frame, const tq_bundle *bundle) {
    TQ_EACH (slot, bundle->ended)
        tq_set_slot(frame, *slot, NULL);
}

tq_status tq_fire_chain(const tq_flow *flow, tq_frame *frame, tq_bundle *chain, size_t *heaviest) {
    const tq_fusion *fusion = chain->fusion;
    tq_tensor *inputs[TQ_FUSED_INPUTS], *outputs[TQ_FUSED_VALUES];
    for (size_t i = 0; i < fusion->input_count; i++)
        inputs[i] = TQ_UNLIKELY(chain->remembered >> i & 1)
                        ? flow->memos[chain->inputs[i]]
                        : tq_value_of(flow, frame, chain->inputs[i]);
    tq_status status = tq_fused_run(fusion, &chain->routines, inputs, outputs);
    if (TQ_UNLIKELY(status == TQ_DECLINED))
        return status;
    for (uint32_t left = fusion->movable; left; left &= left - 1)
        frame->slots[chain->inputs[__builtin_ctz(left)]] = inputs[__builtin_ctz(left)];
    end_slots(frame, chain);
    for (size_t i = 0; i < fusion->output_count; i++) {
        if (TQ_LIKELY(outputs[i]))
            *heaviest = TQ_MAX(*heaviest, tq_bytes_of(outputs[i]));
        tq_set_slot(frame, chain->set.items[i], outputs[i]);
    }
    return status;
}

tq_status tq_recall_constants(const tq_flow *flow, tq_frame *frame, const tq_bundle *constants) {
    tq_memo *memos = flow->memos + constants->first_memo;
    /* They are kept in order. */
    if (TQ_UNLIKELY(!memos[constants->set.count - 1]))
        return TQ_DECLINED;
    end_slots(frame, constants);
    for (size_t i = 0; i < constants->set.count; i++) {
        tq_tensor *kept = memos[i], *value;
        if (kept->kind == TQ_KIND_RECORD || tq_bytes_of(kept) > COPIED_BYTES ||
            tq_tensor_copy(kept, &value) != TQ_OK)
            value = tq_keep(kept);
        tq_set_slot(frame, constants->set.items[i], value);
    }
    return TQ_OK;
}

void tq_keep_constants(const tq_flow *flow, const tq_frame *frame, const tq_bundle *constants) {
    for (size_t i = 0; i < constants->set.count; i++) {
        tq_tensor *none = NULL, *value = tq_keep(frame->slots[constants->set.items[i]]);
        if (!atomic_compare_exchange_strong(&flow->memos[constants->first_memo + i], &none, value))
            tq_drop(value);
    }
}
