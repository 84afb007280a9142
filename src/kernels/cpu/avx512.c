#include "kernels/cpu/loops.h"

#if TQ_HAS_AVX_LOOPS
#define LOOPS tq_avx512_loops
#define SET "avx512"
#define VECTOR_BYTES 64
#define TARGET __attribute__((target("avx512bw,avx512dq,avx512vl,f16c")))
#include "kernels/cpu/template.h"
#endif
