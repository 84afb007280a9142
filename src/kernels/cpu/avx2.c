#include "kernels/cpu/loops.h"

#if TQ_HAS_AVX_LOOPS
#define LOOPS tq_avx2_loops
#define SET "avx2"
#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2,f16c")))
#include "kernels/cpu/template.h"
#endif
