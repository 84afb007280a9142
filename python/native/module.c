/* The module tenq._native, and how its calls fail and wait. */
#define TQ_PY_IMPORTS_NUMPY
#include "native.h"

#include <pthread.h>

unsigned tq_py_forks;

PyObject *tq_py_import(const char *module, const char *name) {
    PyObject *imported = PyImport_ImportModule(module);
    PyObject *member = imported ? PyObject_GetAttrString(imported, name) : NULL;
    Py_XDECREF(imported);
    return member;
}

static struct {
    const char *module, *name;
    PyObject *type;
} exceptions[] = {
    [TQ_OK] = {"tenq.errors", "Error"}, /* for a status that is not listed */
    [TQ_END] = {"tenq.errors", "Closed"},
    [TQ_TIMEOUT] = {"builtins", "TimeoutError"},
    [TQ_INTERRUPTED] = {"tenq.errors", "Error"},
    [TQ_CLOSED] = {"tenq.errors", "Closed"},
    [TQ_FAILED] = {"tenq.errors", "Failed"},
    [TQ_INVALID] = {"builtins", "ValueError"},
    [TQ_TYPE] = {"builtins", "TypeError"},
    [TQ_RANGE] = {"builtins", "IndexError"},
    [TQ_NOT_FOUND] = {"tenq.errors", "NotFound"},
    [TQ_EXISTS] = {"tenq.errors", "Exists"},
    [TQ_CONFLICT] = {"tenq.errors", "Conflict"},
    [TQ_DEADLOCK] = {"tenq.errors", "Deadlock"},
    [TQ_LIMIT] = {"builtins", "ValueError"},
    [TQ_NO_MEMORY] = {"builtins", "MemoryError"},
    [TQ_IO] = {"builtins", "OSError"},
    [TQ_CORRUPT] = {"builtins", "OSError"},
};

static int import_exceptions(void) {
    for (size_t i = 0; i < TQ_COUNT_OF(exceptions); i++) {
        exceptions[i].type = tq_py_import(exceptions[i].module, exceptions[i].name);
        if (!exceptions[i].type)
            return -1;
    }
    return 0;
}

PyObject *tq_py_raise_as(PyObject *type) {
    return PyErr_Occurred() ? NULL : PyErr_Format(type, "%s", tq_last_error());
}

PyObject *tq_py_raise(tq_status status) {
    return tq_py_raise_as(exceptions[status < TQ_COUNT_OF(exceptions) ? status : TQ_OK].type);
}

/* Only the main thread runs signal handlers, so the others never take the GIL as they wait. */
static unsigned long main_thread;
static _Thread_local unsigned nested_waits;

static int find_main_thread(void) {
    PyObject *find = tq_py_import("threading", "main_thread");
    PyObject *thread = find ? PyObject_CallNoArgs(find) : NULL;
    PyObject *ident = thread ? PyObject_GetAttrString(thread, "ident") : NULL;
    if (ident)
        main_thread = PyLong_AsUnsignedLong(ident);
    Py_XDECREF(ident);
    Py_XDECREF(thread);
    Py_XDECREF(find);
    return PyErr_Occurred() ? -1 : 0;
}

static void note_fork(void) {
    tq_py_forks++;
    main_thread = PyThread_get_thread_ident();
}

static bool handler_raised(void *context) {
    (void)context;
    PyGILState_STATE gil = PyGILState_Ensure();
    bool raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    PyGILState_Release(gil);
    return raised;
}

PyThreadState *tq_py_begin_wait(void) {
    if (nested_waits++ == 0 && PyThread_get_thread_ident() == main_thread)
        tq_on_wait(handler_raised, NULL);
    return PyEval_SaveThread();
}

void tq_py_end_wait(PyThreadState *thread) {
    if (--nested_waits == 0)
        tq_on_wait(NULL, NULL);
    PyEval_RestoreThread(thread);
}

int tq_py_timeout(PyObject *value, void *seconds) {
    double timeout = value == Py_None ? TQ_FOREVER : PyFloat_AsDouble(value);
    *(double *)seconds = timeout;
    if (!(timeout >= 0) && !PyErr_Occurred())
        PyErr_Format(PyExc_ValueError, "a time in seconds must be 0 or more, not %R", value);
    return timeout >= 0;
}

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tenq._native", .m_size = -1};

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void) {
    if (PyArray_ImportNumPyAPI() < 0 || import_exceptions() < 0 || find_main_thread() < 0)
        return NULL;
    if (pthread_atfork(NULL, NULL, note_fork) != 0)
        return PyErr_NoMemory();
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddStringConstant(module, "__version__", TQ_VERSION) < 0 ||
                   tq_py_add_arrays(module) < 0 || tq_py_add_queues(module) < 0 ||
                   tq_py_add_programs(module) < 0))
        Py_CLEAR(module);
    return module;
}
