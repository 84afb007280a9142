/* What every processor of the architecture has: SSE2 on x86-64, and NEON on arm64. */
#define LOOPS tq_baseline_loops
#define SET "baseline"
#define VECTOR_BYTES 16
#define TARGET
#include "kernels/cpu/template.h"
