#include "support/allocations.h"

#include "support/test.h"

#include <errno.h>
#include <stdatomic.h>

static atomic_size_t count;
static atomic_size_t doomed = SIZE_MAX;

#define WRAP(type, name, parameters, arguments)                           \
    type __real_##name parameters;                                        \
    type __wrap_##name parameters;                                        \
    type __wrap_##name parameters {                                       \
        if (atomic_fetch_add_explicit(&count, 1, memory_order_relaxed) != \
            atomic_load_explicit(&doomed, memory_order_relaxed))          \
            return __real_##name arguments;                               \
        errno = ENOMEM;                                                   \
        return NULL;                                                      \
    }

WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t items, size_t size), (items, size))
WRAP(void *, realloc, (void *old, size_t size), (old, size))
WRAP(void *, reallocarray, (void *old, size_t items, size_t size), (old, items, size))
WRAP(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP(char *, strdup, (const char *text), (text))
WRAP(char *, strndup, (const char *text, size_t length), (text, length))

size_t allocation_count(void) {
    return count;
}

void fail_each_allocation(tq_status (*scenario)(void *context), void *context) {
    for (size_t turn = 0;; turn++) {
        tq_trim();
        size_t target = count + turn;
        doomed = target;
        tq_status status = scenario(context);
        doomed = SIZE_MAX;
        if (count <= target) {
            assert_ok(status);
            assert_true(turn > 0);
            return;
        }
        if (status != TQ_OK && status != TQ_NO_MEMORY)
            fail_msg("allocation %zu gave status %d: %s", turn, status, tq_last_error());
    }
}
