/* A ring under a mutex, with a condition variable for each side. */
#include "queue/workload.h"

#include <condition_variable>
#include <mutex>

struct channel {
    std::mutex lock;
    std::condition_variable has_room, has_item;
    size_t head = 0, tail = 0;
    tq_item *slots[CAPACITY];

    explicit channel(char **) {
    }

    void push(tq_item *handle) {
        std::unique_lock held(lock);
        has_room.wait(held, [this] { return tail - head < CAPACITY; });
        slots[tail++ % CAPACITY] = handle;
        held.unlock();
        has_item.notify_one();
    }

    void pop(tq_item *&handle) {
        std::unique_lock held(lock);
        has_item.wait(held, [this] { return tail != head; });
        handle = slots[head++ % CAPACITY];
        held.unlock();
        has_room.notify_one();
    }
};

#include "queue/portless.h"
