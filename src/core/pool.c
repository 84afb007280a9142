/*
 * Each thread keeps a shelf of free blocks per size class, and uses it with no atomics. A thread
 * that frees more than it allocates moves half a shelf to the depot, and one that allocates more
 * takes as much, so blocks flow back from a consumer to its producer. The depot has one mutex,
 * which is all that orders a block's old use before its new one. It keeps at most DEPOT_BYTES, or a
 * few of the largest blocks, and frees the rest.
 *
 * Shelves are arrays and not lists: a block last used on another core can then be fetched ahead.
 */
#include "core/pool.h"

#include "core/array.h"

#include <pthread.h>

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

enum {
    LINEAR_CLASSES = 4, /* 64 to 256 bytes; above that, four classes per doubling */
    CLASSES = 96,       /* up to 2 GiB */
    UNPOOLED = CLASSES,
    SHELF_BLOCKS = 2048,     /* holds a stride of tiny tensors, and shares one lock among many */
    SHELF_BYTES = 512 << 10, /* bounds what an idle thread keeps */
    LOCAL_BYTES = 2 << 20,   /* larger blocks go straight to the depot */
    DEPOT_BYTES = 256 << 20,
    DEPOT_BLOCKS = 4,         /* kept whatever their size, so that huge tensors recycle too */
    BLOCKS_AHEAD = 8,         /* covers a miss to another core */
    HUGE_PAGE_BYTES = 4 << 20 /* from here on, huge pages save most of the page faults */
};

typedef TQ_ARRAY(void *) shelf;

static _Thread_local shelf shelves[CLASSES + 1];

static struct {
    pthread_mutex_t lock;
    shelf shelves[CLASSES];
    size_t bytes, blocks;
    pthread_key_t thread_exit;
} depot = {.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};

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

static void lock_depot(void) {
    pthread_mutex_lock(&depot.lock);
}

static void unlock_depot(void) {
    pthread_mutex_unlock(&depot.lock);
}

static size_t withdraw_locked(unsigned size_class, void **blocks, size_t most) {
    shelf *stock = &depot.shelves[size_class];
    size_t count = TQ_MIN(most, stock->count);
    stock->count -= count;
    if (count > 0)
        memcpy(blocks, stock->items + stock->count, count * sizeof *blocks);
    depot.bytes -= count * size_of(size_class);
    depot.blocks -= count;
    return count;
}

/* Other sizes make way first: the size being freed is the one in use. */
static bool evict_locked(unsigned in_use, void **block) {
    if (depot.bytes <= DEPOT_BYTES || depot.blocks <= DEPOT_BLOCKS)
        return false;
    for (unsigned size_class = CLASSES; size_class-- > 0;)
        if (size_class != in_use && depot.shelves[size_class].count > 0)
            return withdraw_locked(size_class, block, 1);
    return withdraw_locked(in_use, block, 1);
}

/* A free cannot fail, so this leaves the thread's message alone. */
static bool make_room(shelf *any, size_t room) {
    void **items = room > any->room ? reallocarray(any->items, room, sizeof *items) : any->items;
    if (items)
        *any = (shelf){items, any->count, TQ_MAX(room, any->room)};
    return items;
}

static void deposit(unsigned size_class, void *const *blocks, size_t count) {
    shelf *stock = &depot.shelves[size_class];
    lock_depot();
    bool kept = stock->count + count <= stock->room || make_room(stock, 2 * (stock->count + count));
    if (kept) {
        memcpy(stock->items + stock->count, blocks, count * sizeof *blocks);
        stock->count += count;
        depot.bytes += count * size_of(size_class);
        depot.blocks += count;
    }
    for (void *evicted; evict_locked(size_class, &evicted); lock_depot()) {
        unlock_depot();
        free(evicted);
    }
    unlock_depot();
    for (size_t i = 0; !kept && i < count; i++)
        free(blocks[i]);
}

static void clear_shelves(void *unused) {
    (void)unused;
    for (unsigned size_class = 0; size_class < CLASSES; size_class++) {
        shelf *own = &shelves[size_class];
        if (own->count > 0)
            deposit(size_class, own->items, own->count);
        free(own->items);
        *own = (shelf){0};
    }
}

__attribute__((constructor)) static void set_up_depot(void) {
    pthread_key_create(&depot.thread_exit, clear_shelves);
    pthread_atfork(lock_depot, unlock_depot, unlock_depot);
}

/* False for the sizes that a thread does not keep. */
static bool has_shelf(unsigned size_class) {
    shelf *own = &shelves[size_class];
    if (own->room > 0 || size_of(size_class) > LOCAL_BYTES)
        return own->room > 0;
    pthread_setspecific(depot.thread_exit, shelves);
    return make_room(own, TQ_MIN(TQ_MAX(SHELF_BYTES / size_of(size_class), 2), SHELF_BLOCKS));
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

__attribute__((noinline)) static void *alloc_slowly(size_t size, unsigned size_class) {
    if (size_class == UNPOOLED)
        return size <= PTRDIFF_MAX ? allocate(size) : NULL;
    shelf *own = &shelves[size_class];
    void *block = NULL;
    bool refills = has_shelf(size_class);
    lock_depot();
    if (withdraw_locked(size_class, &block, 1) && refills)
        own->count = withdraw_locked(size_class, own->items, own->room / 2 - 1);
    unlock_depot();
    for (size_t ahead = 1; ahead <= BLOCKS_AHEAD && ahead <= own->count; ahead++)
        tq_fetch_to_write(own->items[own->count - ahead]);
    return block ? block : allocate(size_of(size_class));
}

void *tq_pool_alloc(size_t size, tq_size_class *size_class) {
    unsigned found = class_of(size);
    shelf *own = &shelves[found];
    if (own->count > BLOCKS_AHEAD)
        tq_fetch_to_write(own->items[own->count - 1 - BLOCKS_AHEAD]);
    void *block = TQ_LIKELY(own->count > 0) ? own->items[--own->count] : alloc_slowly(size, found);
    if (block)
        ASAN_UNPOISON_MEMORY_REGION(block, size);
    *size_class = (tq_size_class)found;
    return block;
}

__attribute__((noinline)) static void free_slowly(void *block, unsigned size_class) {
    shelf *own = &shelves[size_class];
    if (size_class == UNPOOLED) {
        free(block);
    } else if (!has_shelf(size_class)) {
        deposit(size_class, &block, 1);
    } else {
        if (own->count == own->room) {
            own->count -= own->room / 2;
            deposit(size_class, own->items + own->count, own->room / 2);
        }
        own->items[own->count++] = block;
    }
}

void tq_pool_free(void *block, tq_size_class size_class) {
    if (size_class != UNPOOLED)
        ASAN_POISON_MEMORY_REGION(block, size_of(size_class));
    shelf *own = &shelves[size_class];
    if (TQ_LIKELY(own->count < own->room))
        own->items[own->count++] = block;
    else
        free_slowly(block, size_class);
}

void tq_trim(void) {
    clear_shelves(NULL);
    lock_depot();
    for (unsigned size_class = 0; size_class < CLASSES; size_class++) {
        for (void *block; withdraw_locked(size_class, &block, 1);)
            free(block);
        free(depot.shelves[size_class].items);
        depot.shelves[size_class] = (shelf){0};
    }
    unlock_depot();
}
