/*
 * Python functions as user ops.
 *
 * No thread may first enter an interpreter that is being torn down, so they pass a gate. A thread
 * adds to `entering`, reads `is_shut`, takes the GIL and then subtracts. At exit `shut_gate` sets
 * `is_shut` and waits for `entering` to be 0. All four are sequentially consistent, so either the
 * thread sees the gate shut or the exit sees the thread. One that is inside by then is a daemon
 * thread like any other.
 */
#include "programs.h"

#include "kernels/op.h"

#include <pthread.h>
#include <unistd.h>

static atomic_bool is_shut;
static atomic_uint entering;
static _Thread_local bool has_shut_it; /* later exit handlers may still run steps */
static _Thread_local unsigned calls_under_way;

/* glibc runs these before it clears thread-specific data, where Python finds a thread's state. */
int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *library); // NOLINT

static bool enter(PyGILState_STATE *gil, bool *is_first) {
    entering++;
    bool is_open = !is_shut || has_shut_it;
    if (is_open) {
        *is_first = !PyGILState_GetThisThreadState();
        *gil = PyGILState_Ensure();
    }
    entering--;
    return is_open;
}

static void forget_thread(void *Py_UNUSED(nothing)) {
    /*
     * An exiting Python has ended this thread in mid-call, so its run will never join it. It stays
     * until the process ends: to detach an exiting thread would give away its stack while in use.
     */
    while (calls_under_way > 0 && is_shut)
        pause();
    PyGILState_STATE gil;
    /* With the gate open, a call is under way only if its function has called C's exit. */
    if (calls_under_way > 0 || !enter(&gil, &(bool){false}))
        return;
    PyGILState_Release(PyGILState_LOCKED);
    PyGILState_Release(gil);
}

/* A worker keeps its state until it ends: making one is slow, and threading.local lives there. */
static void remember_thread(void) {
    if (__cxa_thread_atexit_impl(forget_thread, NULL, &entering) == 0)
        PyGILState_Ensure();
}

static PyObject *read_inputs(tq_call *call) {
    PyObject *inputs = PyTuple_New((Py_ssize_t)call->site->input_count);
    for (size_t i = 0; inputs && i < call->site->input_count; i++) {
        tq_tensor *input = tq_call_take(call, i);
        PyObject *value = tq_py_from_item(tq_item_of(input), TQ_PY_OWN);
        tq_drop(input);
        if (value)
            PyTuple_SET_ITEM(inputs, i, value);
        else
            Py_CLEAR(inputs);
    }
    return inputs;
}

static bool set_outputs(tq_call *call, PyObject *outputs) {
    for (size_t i = 0; i < call->site->output_count; i++) {
        PyObject *value = PyTuple_GetItem(outputs, (Py_ssize_t)i);
        tq_item *item = value ? tq_py_to_item(value, TQ_PY_OWN) : NULL;
        if (!item)
            return false;
        tq_call_set_output(call, i, tq_header_of(item));
    }
    return true;
}

static tq_status report_exception(PyObject *reporter) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback)
        PyException_SetTraceback(error, traceback);
    /* Ctrl-C or an exit says nothing against the step's items. */
    tq_status kind =
        PyErr_GivenExceptionMatches(type, PyExc_Exception) ? TQ_FAILED : TQ_INTERRUPTED;
    PyObject *message = PyObject_CallOneArg(reporter, error);
    const char *text = message && message != Py_None ? PyUnicode_AsUTF8(message) : NULL;
    PyErr_Clear();
    /* These may run finalizers, which may fail in tenq and so replace this thread's message. */
    Py_XDECREF(type);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
    tq_status status = message == Py_None ? TQ_END : tq_fail(kind, "%s", text ? text : "it raised");
    Py_XDECREF(message);
    return status;
}

static tq_status call_function(tq_call *call, PyObject *callback) {
    PyObject *inputs = read_inputs(call);
    PyObject *outputs = inputs ? PyObject_Call(PyTuple_GET_ITEM(callback, 0), inputs, NULL) : NULL;
    bool done = outputs && set_outputs(call, outputs);
    Py_XDECREF(inputs);
    Py_XDECREF(outputs);
    return done ? TQ_OK : report_exception(PyTuple_GET_ITEM(callback, 1));
}

static tq_status run_call(tq_call *call, void *callback) {
    PyGILState_STATE gil;
    bool is_first;
    if (!enter(&gil, &is_first))
        return tq_fail(TQ_INTERRUPTED, "Python is exiting");
    if (is_first)
        remember_thread();
    calls_under_way++;
    /* In a single step, a signal handler may have left an exception on this very thread. */
    tq_status status =
        PyErr_Occurred() ? tq_fail(TQ_INTERRUPTED, "interrupted") : call_function(call, callback);
    calls_under_way--;
    PyGILState_Release(gil);
    return status;
}

tq_status tq_py_register_call(const char *name, size_t inputs, size_t outputs, PyObject *callback) {
    return tq_op_register(
        &(tq_user_op){name, inputs, outputs, run_call, callback, .blocking = true, .items = true});
}

static PyObject *shut_gate(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    is_shut = has_shut_it = true;
    PyThreadState *thread = PyEval_SaveThread();
    while (entering > 0)
        usleep(100);
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

static void empty_gate_in_child(void) {
    entering = 0;
}

int tq_py_add_calls(PyObject *module) {
    static PyMethodDef functions[] = {{"shut_gate", shut_gate, METH_NOARGS, NULL}, {0}};
    if (pthread_atfork(NULL, NULL, empty_gate_in_child) == 0)
        return PyModule_AddFunctions(module, functions);
    PyErr_NoMemory();
    return -1;
}
