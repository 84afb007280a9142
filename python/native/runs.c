/* Single steps, and runs in the background. */
#include "programs.h"

/* ---- Ports ---- */

static bool read_ports(PyObject *feeds, PyObject *fetches, tq_ports *ports) {
    *ports = (tq_ports){.feed_count = (size_t)PyTuple_GET_SIZE(feeds),
                        .fetch_count = (size_t)PyTuple_GET_SIZE(fetches)};
    return (ports->feeds = tq_py_texts(feeds)) && (ports->fetches = tq_py_texts(fetches));
}

static void release_ports(const tq_ports *ports) {
    PyMem_Free((void *)ports->feeds);
    PyMem_Free((void *)ports->fetches);
}

/* ---- A single step ---- */

/* Views will do: whatever outlives the step gets a copy of borrowed bytes (law 2). */
static bool read_feeds(PyObject *values, tq_tensor **fed) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(values); i++)
        if (!(fed[i] = tq_header_of(tq_py_to_item(PyTuple_GET_ITEM(values, i), TQ_PY_VIEW))))
            return false;
    return true;
}

static PyObject *list_fetches(tq_tensor *const *fetched, size_t count) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *value =
            fetched[i] ? tq_py_from_item(tq_item_of(fetched[i]), TQ_PY_OWN) : Py_NewRef(Py_None);
        if (value)
            PyList_SET_ITEM(list, i, value);
        else
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *run_step(tq_pipeline *pipeline, const tq_run_options *options, PyObject *values) {
    size_t count = options->ports.feed_count + options->ports.fetch_count;
    tq_tensor **fed = PyMem_Calloc(count, sizeof(tq_tensor *));
    if (!fed)
        return PyErr_NoMemory();
    tq_tensor **fetched = fed + options->ports.feed_count;
    PyObject *result = NULL;
    if (read_feeds(values, fed)) {
        tq_status status =
            TQ_PY_WAIT(tq_pipeline_step(pipeline, options, fed, fetched, TQ_FOREVER));
        /* A signal handler may have raised just as the step completed. */
        if (!PyErr_Occurred() && (status == TQ_END || tq_py_check(status)))
            result = status == TQ_END ? Py_NewRef(Py_None)
                                      : list_fetches(fetched, options->ports.fetch_count);
    }
    for (size_t i = 0; i < count; i++)
        tq_tensor_release(fed[i]);
    PyMem_Free(fed);
    return result;
}

/* step(pipeline, scope, feeds, values, fetches, overwrite): a list, or None if an input ended. */
static PyObject *step(PyObject *Py_UNUSED(module), PyObject *given) {
    tq_py_pipeline *pipeline;
    tq_py_scope *scope;
    PyObject *feeds, *values, *fetches;
    int overwrite;
    if (!PyArg_ParseTuple(given, "O!O!O!O!O!p", &tq_py_pipeline_type, &pipeline, &tq_py_scope_type,
                          &scope, &PyTuple_Type, &feeds, &PyTuple_Type, &values, &PyTuple_Type,
                          &fetches, &overwrite))
        return NULL;
    if (PyTuple_GET_SIZE(feeds) != PyTuple_GET_SIZE(values))
        return PyErr_Format(PyExc_ValueError, "each feed needs one value");
    tq_run_options options = {.scope = scope->scope, .overwrite = overwrite};
    PyObject *result = read_ports(feeds, fetches, &options.ports)
                           ? run_step(pipeline->pipeline, &options, values)
                           : NULL;
    release_ports(&options.ports);
    return result;
}

/* ---- Runs ---- */

typedef struct run_object {
    PyObject ob_base;
    tq_run *run;
    PyObject *pipeline;
    unsigned forks;
} run_object;

static int optional_queue(PyObject *value, void *handle) {
    return value == Py_None || (*(tq_queue **)handle = tq_py_queue_handle(value));
}

static bool start(run_object *self, const tq_run_options *options) {
    tq_pipeline *pipeline = ((tq_py_pipeline *)self->pipeline)->pipeline;
    return tq_py_check(TQ_PY_WAIT(tq_run_start(pipeline, options, &self->run)));
}

/*
 * Run(owner, pipeline, scope, feeds, fetches, feed_queue, fetch_queue, steps, threads, overwrite).
 * It stores itself in `owner._native`, since Ctrl-C can strike before Python has stored a result.
 */
static PyObject *new_run(PyTypeObject *type, PyObject *given, PyObject *Py_UNUSED(keyed)) {
    PyObject *owner, *pipeline, *feeds, *fetches;
    tq_py_scope *scope;
    unsigned long long steps;
    int threads, overwrite;
    tq_run_options options = {0};
    if (!PyArg_ParseTuple(given, "OO!O!O!O!O&O&Kip", &owner, &tq_py_pipeline_type, &pipeline,
                          &tq_py_scope_type, &scope, &PyTuple_Type, &feeds, &PyTuple_Type, &fetches,
                          optional_queue, &options.feed, optional_queue, &options.fetch, &steps,
                          &threads, &overwrite))
        return NULL;
    options.scope = scope->scope;
    options.steps = steps;
    options.threads = (unsigned)threads;
    options.overwrite = overwrite;
    run_object *self = (run_object *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    self->pipeline = Py_NewRef(pipeline);
    self->forks = tq_py_forks;
    if (!read_ports(feeds, fetches, &options.ports) || !start(self, &options) ||
        PyObject_SetAttrString(owner, "_native", &self->ob_base) < 0)
        Py_CLEAR(self);
    release_ports(&options.ports);
    return (PyObject *)self;
}

/*
 * The package keeps a run until it is over, so only a forked child or an exiting interpreter drops
 * one sooner. Its threads are then gone or stuck, and it is left alone with its pipeline.
 */
static void free_run(PyObject *object) {
    run_object *self = (run_object *)object;
    if (!self->run || (self->forks == tq_py_forks && tq_run_is_over(self->run))) {
        PyThreadState *thread = PyEval_SaveThread();
        tq_run_free(self->run);
        PyEval_RestoreThread(thread);
        Py_DECREF(self->pipeline);
    }
    Py_TYPE(object)->tp_free(object);
}

static tq_run *run_of(PyObject *object) {
    const run_object *self = (run_object *)object;
    if (self->forks == tq_py_forks)
        return self->run;
    PyErr_SetString(PyExc_RuntimeError, "the run belongs to the process that started it");
    return NULL;
}

/* Whether it is over. Its failure is left to `check`. */
static PyObject *wait_for(PyObject *self, PyObject *seconds) {
    tq_run *run = run_of(self);
    double timeout;
    if (!run || !tq_py_timeout(seconds, &timeout))
        return NULL;
    if (timeout > 0)
        TQ_PY_WAIT(tq_run_wait(run, timeout));
    return PyErr_Occurred() ? NULL : PyBool_FromLong(tq_run_is_over(run));
}

static PyObject *check(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    tq_run *run = run_of(self);
    return run && tq_py_check(tq_run_wait(run, 0)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *stop(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    tq_run *run = run_of(self);
    if (!run)
        return NULL;
    tq_run_stop(run);
    Py_RETURN_NONE;
}

static PyObject *count_steps(PyObject *self, PyObject *index) {
    tq_run *run = run_of(self);
    size_t program = run ? PyLong_AsSize_t(index) : 0;
    return PyErr_Occurred() ? NULL : PyLong_FromUnsignedLongLong(tq_run_steps(run, program));
}

static PyTypeObject run_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL)},
    .tp_name = "tenq._native.Run",
    .tp_basicsize = sizeof(run_object),
    .tp_new = new_run,
    .tp_dealloc = free_run,
    .tp_methods =
        (PyMethodDef[]){
            {"wait", wait_for, METH_O, NULL},
            {"check", check, METH_NOARGS, NULL},
            {"stop", stop, METH_NOARGS, NULL},
            {"steps", count_steps, METH_O, NULL},
            {0},
        },
};

int tq_py_add_runs(PyObject *module) {
    static PyMethodDef functions[] = {{"step", step, METH_VARARGS, NULL}, {0}};
    return PyModule_AddType(module, &run_type) < 0 ? -1 : PyModule_AddFunctions(module, functions);
}
