#include "kernels/cpu/maths.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#define DESCRIBE(formula, function, arity, ...) [TQ_FORMULA_##formula] = {#function, arity},
static const struct {
    const char *name;
    int arity;
} functions[TQ_FORMULA_COUNT] = {TQ_VECTOR_MATHS(DESCRIBE)};

void *tq_vector_functions[TQ_FORMULA_COUNT][3][2];
static char failure[256];

bool tq_needs_maths(tq_formula formula) {
    return functions[formula].name;
}

/* Names follow the x86-64 vector function ABI: _ZGVdN8v_expf takes 8 floats, with AVX2. */
static bool find_versions(void *library, tq_formula formula) {
    for (int width = 0; width < 3; width++) {
        for (int is_double = 0; is_double < 2; is_double++) {
            char symbol[32];
            snprintf(symbol, sizeof symbol, "_ZGV%cN%d%.*s_%s%s", "bde"[width],
                     4 << width >> is_double, functions[formula].arity, "vv",
                     functions[formula].name, is_double ? "" : "f");
            if (!(tq_vector_functions[formula][width][is_double] = dlsym(library, symbol)))
                return false;
        }
    }
    return true;
}

static void load(void) {
    void *library = dlopen("libmvec.so.1", RTLD_NOW | RTLD_LOCAL);
    bool is_whole = library;
    for (tq_formula formula = 0; is_whole && formula < TQ_FORMULA_COUNT; formula++)
        is_whole = !tq_needs_maths(formula) || find_versions(library, formula);
    if (!is_whole)
        snprintf(failure, sizeof failure, "%s", dlerror());
}

tq_status tq_maths_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (TQ_HAS_VECTOR_MATHS)
        pthread_once(&once, load);
    return *failure ? tq_fail(TQ_IO, "needs the libmvec of glibc 2.35 or later: %s", failure)
                    : TQ_OK;
}
