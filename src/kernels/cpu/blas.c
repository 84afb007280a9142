/*
 * OpenBLAS is loaded on first use into a linker namespace of its own, with its own C library and so
 * its own environment. That is the only way to tell it to start no threads before it has done so,
 * and it shares no symbol or setting with another BLAS in the process, such as NumPy's.
 *
 * That C library never hears of a fork, so a child would inherit OpenBLAS's locks as other threads
 * held them. Whoever loads or calls it therefore holds `gate`, and a fork takes that for itself.
 * So does an exit, for good, since OpenBLAS's destructor unmaps the buffers of products under way.
 */
#include "kernels/cpu/blas.h"

#include "kernels/cpu/loops.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The Fortran interface, which is alike for all dtypes. Its matrices lie column by column. */
typedef void gemm(const char *flip_a, const char *flip_b, const int *m, const int *n, const int *k,
                  const void *alpha, const void *a, const int *lda, const void *b, const int *ldb,
                  const void *beta, void *c, const int *ldc);
typedef void gemv(const char *flip, const int *m, const int *n, const void *alpha, const void *a,
                  const int *lda, const void *x, const int *incx, const void *beta, void *y,
                  const int *incy);

static struct {
    gemm *matrices[TQ_DTYPE_COUNT];
    gemv *vectors[TQ_DTYPE_COUNT];
    bool is_serial; /* a build for one thread, which has no locks of its own */
    char failure[256];
    atomic_bool is_tried; /* set last: whoever sees it may read the rest */
} blas;

#define OPEN_GATE PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP

static pthread_rwlock_t gate = OPEN_GATE;

static void enter_alone(void) {
    pthread_rwlock_wrlock(&gate);
}

void tq_blas_enter(void) {
    (blas.is_serial ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&gate);
}

void tq_blas_leave(void) {
    pthread_rwlock_unlock(&gate);
}

/* Unlocking is not enough: the lock still counts the parent's waiters. */
static void reset_gate(void) {
    tq_blas_leave();
    gate = (pthread_rwlock_t)OPEN_GATE;
}

/* The wait has a limit, since a signal's handler may exit from inside a product. */
static void shut_gate(void) {
    enum { PATIENCE_SECONDS = 5 };
    pthread_rwlock_timedwrlock(&gate, &(struct timespec){.tv_sec = time(NULL) + PATIENCE_SECONDS});
}

/* Early, so that the program's own exit handlers, which may wait for a run, come before ours. */
__attribute__((constructor(101))) static void watch_forks_and_exit(void) {
    pthread_atfork(enter_alone, tq_blas_leave, reset_gate);
    atexit(shut_gate);
}

/*
 * The AVX-512 kernels for small matrices call malloc, and a second C library never learns that a
 * thread has ended, so it would lose that thread's cache. glibc's hooks send those calls to ours.
 */
static void *open_hooked_libc(void) {
    static const struct {
        const char *name;
        void *ours;
    } hooks[] = {{"__malloc_hook", malloc},
                 {"__realloc_hook", realloc},
                 {"__memalign_hook", aligned_alloc},
                 {"__free_hook", free}};
    void *library = dlmopen(LM_ID_NEWLM, "libc_malloc_debug.so.0", RTLD_NOW);
    for (size_t i = 0; library && i < TQ_COUNT_OF(hooks); i++) {
        void **hook = dlvsym(library, hooks[i].name, "GLIBC_2.2.5");
        if (hook)
            *hook = hooks[i].ours;
    }
    return library;
}

static void *open_alone(void) {
    static char *settings[4] = {"OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1"};
    const tq_loops *loops;
    if (tq_loops_current(&loops) != TQ_OK)
        loops = &tq_baseline_loops;
    /* OpenBLAS goes by model numbers, and gives a processor newer than itself slower kernels. */
    bool is_avx512 = strcmp(loops->name, "avx512") == 0;
    if (loops != &tq_baseline_loops)
        settings[2] = is_avx512 ? "OPENBLAS_CORETYPE=SkylakeX" : "OPENBLAS_CORETYPE=Haswell";
    void *libc = TQ_HAS_AVX_LOOPS ? open_hooked_libc() : NULL;
    libc = libc ? libc : dlmopen(LM_ID_NEWLM, LIBC_SO, RTLD_NOW);
    char ***environment = libc ? dlsym(libc, "environ") : NULL;
    Lmid_t namespace;
    if (!environment || dlinfo(libc, RTLD_DI_LMID, &namespace) != 0)
        return NULL;
    *environment = settings;
    return dlmopen(namespace, "libopenblas.so.0", RTLD_LAZY);
}

static bool find_functions(void *library) {
    for (tq_dtype dtype = TQ_FLOAT32; dtype <= TQ_COMPLEX128; dtype++) {
        char letter = "sdcz"[dtype - TQ_FLOAT32];
        if (!(blas.matrices[dtype] =
                  dlsym(library, (char[]){letter, 'g', 'e', 'm', 'm', '_', 0})) ||
            !(blas.vectors[dtype] = dlsym(library, (char[]){letter, 'g', 'e', 'm', 'v', '_', 0})))
            return false;
    }
    int (*has_threads)(void) = dlsym(library, "openblas_get_parallel");
    blas.is_serial = has_threads && !has_threads();
    return has_threads;
}

static void load(void) {
    void *library = open_alone();
    if (!library || !find_functions(library))
        snprintf(blas.failure, sizeof blas.failure, "%s", dlerror());
    blas.is_tried = true;
}

tq_status tq_blas_load(void) {
    if (!blas.is_tried) {
        enter_alone();
        if (!blas.is_tried)
            load();
        tq_blas_leave();
    }
    return *blas.failure ? tq_fail(TQ_IO, "needs OpenBLAS: %s", blas.failure) : TQ_OK;
}

/* ---- Products ---- */

/* A matrix of ours, as Fortran sees it: its transpose, or else itself with a flag to flip it. */
typedef struct operand {
    const char *flip;
    int stride;
} operand;

static operand operand_of(tq_matrix matrix, size_t rows, size_t columns) {
    bool by_rows = matrix.column_step == 1 && matrix.row_step >= columns;
    return by_rows ? (operand){"N", (int)matrix.row_step}
                   : (operand){"T", (int)TQ_MAX(matrix.column_step, rows)};
}

static const void *one_of(tq_dtype dtype) {
    static const float single[2] = {1};
    static const double twice[2] = {1};
    return dtype == TQ_FLOAT32 || dtype == TQ_COMPLEX64 ? (const void *)single : twice;
}

static const double zero[2];

/* A row of `depth` elements times `matrix`, which has `columns`. */
static void multiply_vector(const tq_product *job, const char *vector, size_t step,
                            tq_matrix matrix, size_t columns, size_t output_step) {
    operand seen = operand_of(matrix, job->depth, columns);
    if (columns == 1 && matrix.row_step == 1)
        seen = (operand){"T", (int)job->depth};
    int sizes[] = {(int)columns, (int)job->depth}, flips = *seen.flip == 'T';
    blas.vectors[job->dtype](seen.flip, &sizes[flips], &sizes[!flips], one_of(job->dtype),
                             matrix.data, &seen.stride, vector, &(int){(int)step}, zero,
                             job->output, &(int){(int)output_step});
}

static void call_blas(const tq_product *job) {
    if (job->rows == 1) {
        multiply_vector(job, job->a.data, job->a.column_step, job->b, job->columns, 1);
    } else if (job->columns == 1) {
        tq_matrix flipped = {job->a.data, job->a.column_step, job->a.row_step};
        multiply_vector(job, job->b.data, job->b.row_step, flipped, job->rows,
                        job->output_row_step);
    } else {
        operand a = operand_of(job->a, job->rows, job->depth),
                b = operand_of(job->b, job->depth, job->columns);
        int m = (int)job->columns, n = (int)job->rows, k = (int)job->depth;
        blas.matrices[job->dtype](b.flip, a.flip, &m, &n, &k, one_of(job->dtype), job->b.data,
                                  &b.stride, job->a.data, &a.stride, zero, job->output,
                                  &(int){(int)job->output_row_step});
    }
}

/* `width` neighbouring elements of one row of the result. It is inlined for each width. */
__attribute__((always_inline)) static inline void
multiply_integers(const tq_product *job, size_t row, size_t column, size_t width) {
    const uint64_t *a = (const uint64_t *)job->a.data + row * job->a.row_step;
    const uint64_t *b = (const uint64_t *)job->b.data + column * job->b.column_step;
    uint64_t sums[8] = {0};
    for (size_t k = 0; k < job->depth; k++)
#pragma GCC unroll 8
        for (size_t i = 0; i < width; i++)
            sums[i] += a[k * job->a.column_step] * b[k * job->b.row_step + i * job->b.column_step];
    memcpy((uint64_t *)job->output + row * job->output_row_step + column, sums,
           width * sizeof *sums);
}

void tq_multiply_matrices(const tq_product *product) {
    if (product->dtype == TQ_INT64) {
        size_t whole = product->columns - product->columns % 8;
        for (size_t column = 0; column < whole; column += 8)
            for (size_t row = 0; row < product->rows; row++)
                multiply_integers(product, row, column, 8);
        for (size_t row = 0; row < product->rows; row++)
            for (size_t column = whole; column < product->columns; column++)
                multiply_integers(product, row, column, 1);
        return;
    }
    call_blas(product);
}
