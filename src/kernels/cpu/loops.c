/* Chooses an instruction set. */
#include "kernels/cpu/loops.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { BASELINE, AVX2, AVX512, SETS };

/* Relaxed throughout: it only ever points at constants. */
static const tq_loops *_Atomic current;

static const tq_loops *best_up_to(int ceiling) {
#if TQ_HAS_AVX_LOOPS
    __builtin_cpu_init();
    if (ceiling >= AVX512 && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return &tq_avx512_loops;
    if (ceiling >= AVX2 && __builtin_cpu_supports("avx2"))
        return &tq_avx2_loops;
#endif
    (void)ceiling;
    return &tq_baseline_loops;
}

tq_status tq_loops_up_to(const char *ceiling, const tq_loops **loops) {
    static const char *const names[SETS] = {"baseline", "avx2", "avx512"};
    for (int set = SETS - 1; set >= BASELINE; set--) {
        if (!ceiling || !*ceiling || strcmp(ceiling, names[set]) == 0) {
            *loops = best_up_to(set);
            return TQ_OK;
        }
    }
    return tq_fail(TQ_INVALID, "TENQ_ISA is '%s', but must be baseline, avx2 or avx512", ceiling);
}

tq_status tq_loops_current(const tq_loops **loops) {
    if ((*loops = atomic_load_explicit(&current, memory_order_relaxed)))
        return TQ_OK;
    TQ_TRY(tq_loops_up_to(getenv("TENQ_ISA"), loops));
    tq_loops_use(*loops);
    return TQ_OK;
}

void tq_loops_use(const tq_loops *loops) {
    atomic_store_explicit(&current, loops, memory_order_relaxed);
}
