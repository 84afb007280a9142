/*
 * Each thread keeps two chains of free blocks per size class, and uses them with no atomics. A
 * thread that frees more than it allocates hands whole chains to the depot, and one that allocates
 * more takes them, so blocks flow back from a consumer to its producer. The depot has one mutex,
 * which is all that orders a block's old use before its new one. It keeps at most DEPOT_BYTES, or
 * a few of the largest blocks, and frees the rest.
 */
#include "core/pool.h"

#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    LINEAR_CLASSES = 4, /* 64 to 256 bytes; above that, four classes per doubling */
    CLASSES = 96,       /* up to 2 GiB */
    UNPOOLED = CLASSES,
    CHAIN_BLOCKS = 128,     /* shares one lock among many small blocks */
    CHAIN_BYTES = 64 << 10, /* bounds what an idle thread keeps */
    LOCAL_BYTES = 2 << 20,  /* larger blocks go straight to the depot */
    DEPOT_BYTES = 256 << 20,
    DEPOT_CHAINS = 4,         /* kept whatever their size, so that huge tensors recycle too */
    HUGE_PAGE_BYTES = 4 << 20 /* from here on, huge pages save most of the page faults */
};

typedef struct block {
    struct block *next;
    struct block *next_chain; /* in the depot, on a chain's first block */
    uint32_t length;          /* likewise */
} block;

typedef struct shelf {
    block *open, *full;
    uint32_t open_length, chain_length; /* chain_length is 0 until the shelf's first use */
} shelf;

static _Thread_local shelf shelves[CLASSES + 1];

static struct {
    pthread_mutex_t lock;
    block *chains[CLASSES];
    size_t bytes, chain_count;
    pthread_key_t thread_exit;
} depot = {.lock = PTHREAD_MUTEX_INITIALIZER};

static unsigned class_of(size_t size) {
    size_t lines = size ? (size - 1) / TQ_CACHE_LINE : 0;
    if (lines < LINEAR_CLASSES)
        return (unsigned)lines;
    unsigned shift = 61 - (unsigned)__builtin_clzl(lines);
    return TQ_MIN(shift * 4 + (unsigned)(lines >> shift), (unsigned)UNPOOLED);
}

static size_t size_of(unsigned size_class) {
    if (size_class < LINEAR_CLASSES)
        return (size_t)(size_class + 1) * TQ_CACHE_LINE;
    return ((size_t)(size_class % 4 + 5) << (size_class / 4 - 1)) * TQ_CACHE_LINE;
}

static void free_chain(block *chain) {
    while (chain) {
        block *next = chain->next;
        free(chain);
        chain = next;
    }
}

static block *pop_chain_locked(unsigned size_class) {
    block *chain = depot.chains[size_class];
    if (chain) {
        depot.chains[size_class] = chain->next_chain;
        depot.bytes -= chain->length * size_of(size_class);
        depot.chain_count--;
    }
    return chain;
}

/* Other sizes make way first: the size being freed is the one in use. */
static block *evict_locked(unsigned in_use) {
    if (depot.bytes <= DEPOT_BYTES || depot.chain_count <= DEPOT_CHAINS)
        return NULL;
    for (unsigned size_class = CLASSES; size_class-- > 0;)
        if (size_class != in_use && depot.chains[size_class])
            return pop_chain_locked(size_class);
    return pop_chain_locked(in_use);
}

static void deposit(block *chain, uint32_t length, unsigned size_class) {
    if (!chain)
        return;
    chain->length = length;
    pthread_mutex_lock(&depot.lock);
    chain->next_chain = depot.chains[size_class];
    depot.chains[size_class] = chain;
    depot.bytes += length * size_of(size_class);
    depot.chain_count++;
    for (block *evicted; (evicted = evict_locked(size_class));) {
        pthread_mutex_unlock(&depot.lock);
        free_chain(evicted);
        pthread_mutex_lock(&depot.lock);
    }
    pthread_mutex_unlock(&depot.lock);
}

static void clear_shelves(void *unused) {
    (void)unused;
    for (unsigned size_class = 0; size_class < CLASSES; size_class++) {
        shelf *own = &shelves[size_class];
        deposit(own->open, own->open_length, size_class);
        deposit(own->full, own->chain_length, size_class);
        *own = (shelf){0};
    }
}

static void lock_depot(void) {
    pthread_mutex_lock(&depot.lock);
}

static void unlock_depot(void) {
    pthread_mutex_unlock(&depot.lock);
}

__attribute__((constructor)) static void set_up_depot(void) {
    pthread_key_create(&depot.thread_exit, clear_shelves);
    pthread_atfork(lock_depot, unlock_depot, unlock_depot);
}

static void start_shelf(shelf *own, unsigned size_class) {
    size_t fit = CHAIN_BYTES / size_of(size_class);
    own->chain_length = (uint32_t)TQ_MIN(TQ_MAX(fit, 1), CHAIN_BLOCKS);
    pthread_setspecific(depot.thread_exit, shelves);
}

static void *allocate(size_t size) {
    size = tq_round_up(size, TQ_CACHE_LINE);
    char *fresh = aligned_alloc(TQ_CACHE_LINE, size);
    if (!fresh) {
        tq_trim();
        return NULL;
    }
    if (size >= HUGE_PAGE_BYTES) {
        size_t to_page = -(uintptr_t)fresh % 4096;
        madvise(fresh + to_page, size - to_page, MADV_HUGEPAGE);
    }
    return fresh;
}

static block *pop_open(shelf *own) {
    block *first = own->open;
    own->open = first->next;
    own->open_length--;
    return first;
}

__attribute__((noinline)) static void *alloc_slowly(size_t size, unsigned size_class) {
    if (size_class == UNPOOLED)
        return size <= PTRDIFF_MAX ? allocate(size) : NULL;
    shelf *own = &shelves[size_class];
    if (own->full) {
        own->open = own->full;
        own->open_length = own->chain_length;
        own->full = NULL;
        return pop_open(own);
    }
    lock_depot();
    block *chain = pop_chain_locked(size_class);
    unlock_depot();
    if (!chain)
        return allocate(size_of(size_class));
    if (!chain->next)
        return chain;
    start_shelf(own, size_class);
    own->open = chain;
    own->open_length = chain->length;
    return pop_open(own);
}

void *tq_pool_alloc(size_t size, tq_size_class *size_class) {
    unsigned found = class_of(size);
    *size_class = (tq_size_class)found;
    shelf *own = &shelves[found];
    void *memory = TQ_LIKELY(own->open) ? pop_open(own) : alloc_slowly(size, found);
    if (memory)
        ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

static void push_open(shelf *own, block *freed) {
    freed->next = own->open;
    own->open = freed;
    own->open_length++;
}

__attribute__((noinline)) static void free_slowly(block *freed, unsigned size_class) {
    if (size_class == UNPOOLED) {
        free(freed);
        return;
    }
    if (size_of(size_class) > LOCAL_BYTES) {
        freed->next = NULL;
        deposit(freed, 1, size_class);
        return;
    }
    shelf *own = &shelves[size_class];
    if (own->chain_length == 0) {
        start_shelf(own, size_class);
    } else {
        deposit(own->full, own->chain_length, size_class);
        own->full = own->open;
        own->open = NULL;
        own->open_length = 0;
    }
    push_open(own, freed);
}

void tq_pool_free(void *memory, tq_size_class size_class) {
    ASAN_UNPOISON_MEMORY_REGION(memory, sizeof(block));
    if (size_class != UNPOOLED)
        ASAN_POISON_MEMORY_REGION((block *)memory + 1, size_of(size_class) - sizeof(block));
    shelf *own = &shelves[size_class];
    if (TQ_LIKELY(own->open_length < own->chain_length))
        push_open(own, memory);
    else
        free_slowly(memory, size_class);
}

void tq_trim(void) {
    clear_shelves(NULL);
    lock_depot();
    for (unsigned size_class = 0; size_class < CLASSES; size_class++)
        while (depot.chains[size_class])
            free_chain(pop_chain_locked(size_class));
    unlock_depot();
}
