#include "kernels/cpu/blas.h"
#include "support/test.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FORKS = 100, EXITS = 3, PATIENCE_SECONDS = 60 };

/* OpenBLAS has no shortcut for small complex matrices, so it takes its lock for a work buffer. */
static bool multiplies(void) {
    static const float a[] = {1, 0, 2, 0, 3, 0, 4, 0};
    float output[8];
    tq_matrix matrix = {(const char *)a, 2, 1};
    if (tq_blas_load() != TQ_OK)
        return false;
    tq_blas_enter();
    tq_multiply_matrices(&(tq_product){TQ_COMPLEX64, 2, 2, 2, matrix, matrix, (char *)output, 2});
    tq_blas_leave();
    return output[0] == 7 && output[6] == 22;
}

static void *keep_multiplying(void *stop) {
    while (!*(atomic_bool *)stop && multiplies())
        continue;
    return NULL;
}

TEST(a_child_forked_amid_loading_or_products_can_multiply) {
    static atomic_bool stop;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, keep_multiplying, &stop), 0);
    int status = 0;
    for (int i = 0; i < FORKS && status == 0; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(PATIENCE_SECONDS);
            _exit(!multiplies());
        }
        assert_int_equal(waitpid(child, &status, 0), child);
    }
    stop = true;
    pthread_join(thread, NULL);
    assert_int_equal(status, 0);
}

static void *keep_multiplying_large(void *has_started) {
    enum { SIDE = 400 };
    static float a[SIDE * SIDE], output[SIDE * SIDE];
    tq_matrix matrix = {(const char *)a, SIDE, 1};
    for (; tq_blas_load() == TQ_OK; *(atomic_bool *)has_started = true) {
        tq_blas_enter();
        tq_multiply_matrices(
            &(tq_product){TQ_FLOAT32, SIDE, SIDE, SIDE, matrix, matrix, (char *)output, SIDE});
        tq_blas_leave();
    }
    _exit(1);
}

TEST(a_process_may_exit_amid_products) {
    static atomic_bool has_started;
    for (int i = 0; i < EXITS; i++) {
        pid_t child = fork();
        if (child == 0) {
            pthread_t thread;
            if (pthread_create(&thread, NULL, keep_multiplying_large, &has_started) != 0)
                _exit(1);
            while (!has_started)
                usleep(1000);
            exit(0);
        }
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_forked_amid_loading_or_products_can_multiply),
        cmocka_unit_test(a_process_may_exit_amid_products),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
