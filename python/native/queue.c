/* The class under tenq.Queue: opening, ending and counting. */
#include "queue.h"

#include "core/size.h"
#include "queues/queue.h"

static PyTypeObject queue_type;
static PyObject *empty_error, *full_error, *thread_local_type;

/* ---- What put.c and take.c share ---- */

bool tq_py_check_put(tq_status status) {
    return status == TQ_TIMEOUT ? (bool)tq_py_raise_as(full_error) : tq_py_check(status);
}

bool tq_py_check_take(tq_status status) {
    return status == TQ_TIMEOUT ? (bool)tq_py_raise_as(empty_error) : tq_py_check(status);
}

bool tq_py_patience(PyObject *block, PyObject *timeout, double *seconds) {
    int blocks = block ? PyObject_IsTrue(block) : true;
    *seconds = blocks ? TQ_FOREVER : 0;
    return blocks > 0 && timeout ? tq_py_timeout(timeout, seconds) : blocks >= 0;
}

/* CPython's public parser needs a tuple and a dict, which would cost more than a whole put. */
bool tq_py_parse_waiting(const char *method, PyObject *const *args, Py_ssize_t count,
                         PyObject *keywords, PyObject **item, double *seconds) {
    static const char *const names[] = {"item", "block", "timeout"};
    PyObject *values[TQ_COUNT_OF(names)] = {0};
    Py_ssize_t first = item ? 0 : 1, end = TQ_COUNT_OF(names);
    if (first + count > end)
        return PyErr_Format(PyExc_TypeError, "%s() got too many arguments", method);
    for (Py_ssize_t i = 0; i < count; i++)
        values[first + i] = args[i];
    for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); i++) {
        PyObject *keyword = PyTuple_GET_ITEM(keywords, i);
        Py_ssize_t at = end - 1;
        while (at >= first && PyUnicode_CompareWithASCIIString(keyword, names[at]) != 0)
            at--;
        if (at < first + count)
            return PyErr_Format(PyExc_TypeError, "%s() got an unexpected or repeated argument %R",
                                method, keyword);
        values[at] = args[count + i];
    }
    if (item && !(*item = values[0]))
        return PyErr_Format(PyExc_TypeError, "%s() needs an item", method);
    return tq_py_patience(values[1], values[2], seconds);
}

/* ---- Opening ---- */

static PyObject *new_queue(PyTypeObject *type, PyObject *Py_UNUSED(args),
                           PyObject *Py_UNUSED(keywords)) {
    tq_py_queue *self = (tq_py_queue *)type->tp_alloc(type, 0);
    if (self && !((self->finishers = PySet_New(NULL)) &&
                  (self->consumers = PyObject_CallNoArgs(thread_local_type))))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void free_queue(PyObject *object) {
    tq_py_queue *self = (tq_py_queue *)object;
    Py_XDECREF(self->latest_consumer);
    Py_XDECREF(self->consumers);
    Py_XDECREF(self->finishers);
    Py_XDECREF(self->producer);
    Py_XDECREF(self->own);
    Py_TYPE(object)->tp_free(object);
}

/* Makes `*queue`, which a call that returned `status` has opened, the object's own handle. */
static PyObject *adopt(tq_py_queue *self, tq_status status, tq_queue **queue, const char *label,
                       bool shared) {
    if (status == TQ_OK && self->own)
        status = tq_fail_static(TQ_INVALID, "the queue is already open");
    if (status == TQ_OK && label)
        status = tq_queue_set_label(*queue, label);
    if (status != TQ_OK) {
        tq_py_raise(status);
        tq_queue_release(*queue);
        return NULL;
    }
    self->own = tq_py_handle_new(*queue, shared);
    return self->own ? Py_NewRef(Py_None) : NULL;
}

/* None leaves it unstated, which is what 0 means to C. To queue.Queue it means no bound. */
static bool read_setting(const char *name, PyObject *value, size_t most, size_t *setting) {
    *setting = 0;
    if (value == Py_None)
        return true;
    if (!PyIndex_Check(value))
        return PyErr_Format(PyExc_TypeError, "%s must be an integer, not %R", name, value);
    Py_ssize_t number = PyNumber_AsSsize_t(value, NULL);
    *setting = (size_t)number;
    if ((number < 1 || *setting > most) && !PyErr_Occurred())
        PyErr_Format(PyExc_ValueError, "%s must be from 1 to %zu, not %R", name, most, value);
    return !PyErr_Occurred();
}

static bool read_bytes(PyObject *value, size_t *bytes) {
    if (!PyUnicode_Check(value))
        return read_setting("bytes", value, TQ_MAX_QUEUE_BYTES, bytes);
    const char *text = PyUnicode_AsUTF8(value);
    return text && tq_py_check(tq_size_parse(text, bytes));
}

static PyObject *open_queue(tq_py_queue *self, PyObject *args) {
    const char *name;
    int shared, create, drop_oldest;
    PyObject *capacity, *bytes, *producers, *deliveries;
    tq_queue_options options = {0};
    size_t producer_count, delivery_count;
    if (!PyArg_ParseTuple(args, "zppOOOOp:Queue", &name, &shared, &create, &capacity, &bytes,
                          &producers, &deliveries, &drop_oldest) ||
        !read_setting("capacity", capacity, TQ_MAX_CAPACITY, &options.capacity) ||
        !read_bytes(bytes, &options.bytes) ||
        !read_setting("producers", producers, UINT_MAX, &producer_count) ||
        !read_setting("max_deliveries", deliveries, UINT_MAX, &delivery_count))
        return NULL;
    options.producers = (unsigned)producer_count;
    options.max_deliveries = (unsigned)delivery_count;
    options.drop_oldest = drop_oldest;
    tq_queue *queue = NULL;
    tq_status status = !shared  ? tq_queue_new(&options, &queue)
                       : create ? TQ_PY_WAIT(tq_queue_open(name, &options, &queue))
                                : TQ_PY_WAIT(tq_queue_open_existing(name, &options, &queue));
    return adopt(self, status, &queue, name, shared);
}

static PyObject *open_passed(tq_py_queue *self, PyObject *args) {
    const char *name;
    int descriptor;
    unsigned long long stream;
    if (!PyArg_ParseTuple(args, "ziK", &name, &descriptor, &stream))
        return NULL;
    tq_queue *newest = NULL, *queue = NULL;
    tq_status status = TQ_PY_WAIT(descriptor < 0 ? tq_queue_open_existing(name, NULL, &newest)
                                                 : tq_queue_open_descriptor(descriptor, &newest));
    if (status == TQ_OK)
        status = tq_queue_open_stream(newest, stream, &queue);
    tq_queue_release(newest);
    return adopt(self, status, &queue, name, true);
}

static PyObject *open_beside(tq_py_queue *self, PyObject *args) {
    PyObject *other;
    int set_aside;
    tq_queue *original, *queue = NULL;
    if (!PyArg_ParseTuple(args, "Op", &other, &set_aside) ||
        !(original = tq_py_queue_handle(other)))
        return NULL;
    tq_status status = (set_aside ? tq_queue_open_set_aside : tq_queue_dup)(original, &queue);
    return adopt(self, status, &queue, NULL, ((tq_py_queue *)other)->own->shared);
}

tq_py_handle *tq_py_own_handle(PyObject *queue) {
    if (!PyObject_TypeCheck(queue, &queue_type)) {
        PyErr_Format(PyExc_TypeError, "expected a tenq.Queue, not %s", Py_TYPE(queue)->tp_name);
        return NULL;
    }
    tq_py_handle *own = ((tq_py_queue *)queue)->own;
    return tq_py_is_usable(own) ? own : NULL;
}

tq_queue *tq_py_queue_handle(PyObject *queue) {
    tq_py_handle *own = tq_py_own_handle(queue);
    return own ? own->queue : NULL;
}

/* ---- Ending and counting ---- */

static PyObject *none_if_ok(tq_status status) {
    return tq_py_check(status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *close_queue(PyObject *self, PyObject *Py_UNUSED(args)) {
    tq_queue *queue = tq_py_queue_handle(self);
    return queue ? none_if_ok(TQ_PY_WAIT(tq_queue_close(queue))) : NULL;
}

static PyObject *fail_queue(PyObject *self, PyObject *args) {
    const char *cause;
    tq_queue *queue = PyArg_ParseTuple(args, "y", &cause) ? tq_py_queue_handle(self) : NULL;
    return queue ? none_if_ok(TQ_PY_WAIT(tq_queue_fail(queue, cause))) : NULL;
}

static PyObject *remove_queue(PyObject *Py_UNUSED(type), PyObject *args) {
    const char *name;
    int force;
    return PyArg_ParseTuple(args, "sp", &name, &force)
               ? none_if_ok(TQ_PY_WAIT(tq_queue_remove(name, force)))
               : NULL;
}

static PyObject *stats_of(PyObject *self, PyObject *Py_UNUSED(args)) {
    tq_queue *queue = tq_py_queue_handle(self);
    tq_queue_stats stats;
    if (!queue || !tq_py_check(tq_queue_get_stats(queue, &stats)))
        return NULL;
    return Py_BuildValue("{sK sK sK sK sK sK sK sK sK sO}", "capacity", stats.capacity, "waiting",
                         stats.waiting, "held", stats.held, "put", stats.put, "settled",
                         stats.settled, "redelivered", stats.redelivered, "failed", stats.failed,
                         "dropped", stats.dropped, "stream", stats.stream, "closed",
                         stats.closed ? Py_True : Py_False);
}

static PyObject *stream_of(PyObject *self, void *Py_UNUSED(context)) {
    tq_queue *queue = tq_py_queue_handle(self);
    return queue ? PyLong_FromUnsignedLongLong(tq_queue_stream(queue)) : NULL;
}

static PyObject *descriptor_of(PyObject *self, void *Py_UNUSED(context)) {
    tq_queue *queue = tq_py_queue_handle(self);
    return queue ? PyLong_FromLong(tq_queue_descriptor(queue)) : NULL;
}

/* ---- The class ---- */

/* The text before "--" is the signature that help() and inspect show. */
#define METHOD(name, function, flags, parameters, doc) \
    { name, TQ_PY_METHOD(function), flags, name "($self" parameters ")\n--\n\n" doc }
#define FAST (METH_FASTCALL | METH_KEYWORDS)
#define KEYED (METH_VARARGS | METH_KEYWORDS)

static PyMethodDef methods[] = {
    METHOD("put", tq_py_put, FAST, ", item, block=True, timeout=None",
           "Copies the item into the queue. Raises queue.Full or tenq.Closed."),
    METHOD("put_nowait", tq_py_put_nowait, METH_O, ", item, /", "put(item, block=False)"),
    METHOD("reserve", tq_py_reserve, KEYED, ", shape, dtype, *, block=True, timeout=None",
           "An array to fill in a `with` block, which is put when that ends with no exception."),
    METHOD("get", tq_py_get, FAST, ", block=True, timeout=None",
           "The next item, as the caller's own copy. Raises queue.Empty or tenq.Closed."),
    METHOD("get_nowait", tq_py_get_nowait, METH_NOARGS, "", "get(block=False)"),
    METHOD("get_batch", tq_py_get_batch, KEYED, ", size, linger=None, *, block=True, timeout=None",
           "Up to `size` items, stacked. `linger` limits the wait after the first."),
    METHOD("take", tq_py_take, KEYED, ", *, batch=None, linger=None, block=True, timeout=None",
           "The next item, read-only, for a `with` block. An exception there gives it back."),
    METHOD("batches", tq_py_batches, KEYED, ", size, linger=None, *, block=True, timeout=None",
           "Iterates over batches. Each is held until the loop moves on or is left."),
    METHOD("finish", tq_py_finish, METH_NOARGS, "",
           "Says that this producer is done. The last one to finish closes the queue."),
    METHOD("close", close_queue, METH_NOARGS, "",
           "Ends the stream for everyone: puts fail, and readers drain it and then see the end."),
    METHOD("reopen", tq_py_reopen, METH_NOARGS, "",
           "If its stream is closed, moves this object to the next, and starts that if need be."),
    METHOD("stats", stats_of, METH_NOARGS, "", "The queue's counters, as a dict."),
    {"_open", TQ_PY_METHOD(open_queue), METH_VARARGS, NULL},
    {"_open_passed", TQ_PY_METHOD(open_passed), METH_VARARGS, NULL},
    {"_open_beside", TQ_PY_METHOD(open_beside), METH_VARARGS, NULL},
    {"_fail", fail_queue, METH_VARARGS, NULL},
    {"_remove", remove_queue, METH_VARARGS | METH_STATIC, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {"stream", stream_of, .doc = "The number of the stream that this object is on."},
    {"_descriptor", descriptor_of, .doc = NULL},
    {0},
};

static PyTypeObject queue_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL)},
    .tp_name = "tenq._native.Queue",
    .tp_basicsize = sizeof(tq_py_queue),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_new = new_queue,
    .tp_dealloc = free_queue,
    .tp_iter = tq_py_iterate,
    .tp_methods = methods,
    .tp_getset = properties,
};

int tq_py_add_queues(PyObject *module) {
    if (!(empty_error = tq_py_import("queue", "Empty")) ||
        !(full_error = tq_py_import("queue", "Full")) ||
        !(thread_local_type = tq_py_import("threading", "local")))
        return -1;
    PyTypeObject *const types[] = {&queue_type,       &tq_py_handle_type,   &tq_py_reservation_type,
                                   &tq_py_lease_type, &tq_py_iterator_type, &tq_py_watch_type};
    for (size_t i = 0; i < TQ_COUNT_OF(types); i++)
        if (PyModule_AddType(module, types[i]) < 0)
            return -1;
    return 0;
}
