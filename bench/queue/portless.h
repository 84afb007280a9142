/* For a C++ `struct channel` with push and pop that all threads call directly. */
#pragma once

static channel *channel_new(char **argv) {
    return new channel(argv);
}

static void channel_free(channel *queue) {
    delete queue;
}

static port *port_open(channel *queue) {
    return reinterpret_cast<port *>(queue);
}

static void port_close(port *) {
}

static inline void put(port *end, tq_item *handle) {
    reinterpret_cast<channel *>(end)->push(handle);
}

static inline tq_item *get(port *end) {
    tq_item *handle = nullptr;
    reinterpret_cast<channel *>(end)->pop(handle);
    return handle;
}
