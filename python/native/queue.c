#include "native.h"

tq_queue *tq_py_queue_handle(PyObject *queue) {
    PyErr_Format(PyExc_TypeError, "expected a tenq.Queue, not %s", Py_TYPE(queue)->tp_name);
    return NULL;
}

int tq_py_add_queues(PyObject *module) {
    (void)module;
    return 0;
}
