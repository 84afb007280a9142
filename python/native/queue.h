/*
 * A tenq.Queue has several handles, as one of tenq.h is one producer and one consumer:
 * - `own` neither puts nor takes. Its stream is the object's, and the others are made from it.
 * - `producer` makes every thread's puts, until the next finish.
 * - Each thread takes through a consumer of its own. So it sees the end only once other threads can
 *   give nothing back, and never waits for the items that it holds itself.
 * A handle is a Python object. A call, a lease or a reservation keeps it with a reference.
 *
 * Each call first tries with the GIL held: to release that lets another thread run for its whole
 * time slice.
 */
#pragma once

#include "native.h"

/* ---- handle.c ---- */

typedef struct tq_py_handle {
    PyObject ob_base;
    tq_queue *queue;
    unsigned forks; /* tq_py_forks when it was made */
    bool shared;
    bool finishing; /* as a producer, once its last user has let go */
} tq_py_handle;

extern PyTypeObject tq_py_handle_type;

/* Takes `queue`, even if it fails. */
tq_py_handle *tq_py_handle_new(tq_queue *queue, bool shared);
tq_py_handle *tq_py_handle_dup(const tq_py_handle *handle);

/* A private queue in a forked child. Its locks may be held, so nothing touches it again. */
static inline bool tq_py_is_stranded(const tq_py_handle *handle) {
    return !handle->shared && handle->forks != tq_py_forks;
}

/* Raises if it is stranded. */
bool tq_py_is_usable(const tq_py_handle *handle);

typedef struct tq_py_queue {
    PyObject ob_base;
    tq_py_handle *own;      /* NULL until __init__ */
    tq_py_handle *producer; /* NULL until a put */
    PyObject *finishers;    /* the threads that have finished this stream */
    PyObject *consumers;    /* a threading.local */
    tq_py_handle *latest_consumer;
    uint64_t latest_thread; /* whose that is */
} tq_py_queue;

/* New references to the handles for the calling thread. */
tq_py_handle *tq_py_producer_of(tq_py_queue *self);
tq_py_handle *tq_py_consumer_of(tq_py_queue *self);

/* ---- queue.c ---- */

/* Borrowed, and usable. A TypeError for anything but a queue. */
tq_py_handle *tq_py_own_handle(PyObject *queue);

/* As tq_py_check, but a timeout is queue.Full or queue.Empty. */
bool tq_py_check_put(tq_status status);
bool tq_py_check_take(tq_status status);

/* The timeout that `block` and `timeout` stand for in queue.Queue. Either may be NULL. */
bool tq_py_patience(PyObject *block, PyObject *timeout, double *seconds);

/* The same from the arguments (..., block, timeout) of a METH_FASTCALL method. */
bool tq_py_parse_waiting(const char *method, PyObject *const *args, Py_ssize_t count,
                         PyObject *keywords, PyObject **item, double *seconds);

/* The status of `call(..., timeout)`, which releases the GIL only if it must wait. */
#define TQ_PY_TRY_FIRST(timeout, call, ...)                                                    \
    ({                                                                                         \
        tq_status tried = call(__VA_ARGS__, 0);                                                \
        tried == TQ_TIMEOUT && (timeout) > 0 ? TQ_PY_WAIT(call(__VA_ARGS__, timeout)) : tried; \
    })

/* ---- The methods in handle.c, put.c and take.c ---- */

PyObject *tq_py_finish(tq_py_queue *self, PyObject *unused);
PyObject *tq_py_reopen(tq_py_queue *self, PyObject *unused);
PyObject *tq_py_put(tq_py_queue *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords);
PyObject *tq_py_put_nowait(tq_py_queue *self, PyObject *value);
PyObject *tq_py_reserve(tq_py_queue *self, PyObject *args, PyObject *keywords);
PyObject *tq_py_get(tq_py_queue *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords);
PyObject *tq_py_get_nowait(tq_py_queue *self, PyObject *unused);
PyObject *tq_py_get_batch(tq_py_queue *self, PyObject *args, PyObject *keywords);
PyObject *tq_py_take(tq_py_queue *self, PyObject *args, PyObject *keywords);
PyObject *tq_py_batches(tq_py_queue *self, PyObject *args, PyObject *keywords);
PyObject *tq_py_iterate(PyObject *self);

extern PyTypeObject tq_py_reservation_type, tq_py_lease_type, tq_py_iterator_type, tq_py_watch_type;
