/* A pipeline: one that was loaded, or one program that the package builds call by call. */
#include "programs.h"

static tq_pipeline *pipeline_of(PyObject *self) {
    return ((tq_py_pipeline *)self)->pipeline;
}

static tq_program *program_of(PyObject *self) {
    return tq_pipeline_program_at(pipeline_of(self), 0);
}

static PyObject *none_or_raise(tq_status status) {
    return tq_py_check(status) ? Py_NewRef(Py_None) : NULL;
}

static bool start_empty(tq_pipeline **pipeline) {
    tq_program *program;
    return tq_py_check(tq_pipeline_new(pipeline)) &&
           tq_py_check(tq_pipeline_program(*pipeline, "main", &program));
}

static bool load(const char *path, PyObject *settings, tq_pipeline **pipeline) {
    const char **params = tq_py_texts(settings);
    bool loaded = params && tq_py_check(TQ_PY_WAIT(tq_pipeline_load(path, params, pipeline)));
    PyMem_Free(params);
    return loaded;
}

/* Pipeline() to build, or Pipeline(path, ("name=value", ...)) to load. */
static PyObject *new_pipeline(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keyed)) {
    const char *path = NULL;
    PyObject *params = NULL;
    if (!PyArg_ParseTuple(args, "|yO!", &path, &PyTuple_Type, &params))
        return NULL;
    tq_py_pipeline *self = (tq_py_pipeline *)type->tp_alloc(type, 0);
    if (self && !((self->callbacks = PyList_New(0)) &&
                  (params ? load(path, params, &self->pipeline) : start_empty(&self->pipeline))))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static int visit_pipeline(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((tq_py_pipeline *)self)->callbacks);
    return 0;
}

static void free_pipeline(PyObject *self) {
    PyObject_GC_UnTrack(self);
    tq_pipeline_free(pipeline_of(self));
    Py_XDECREF(((tq_py_pipeline *)self)->callbacks);
    Py_TYPE(self)->tp_free(self);
}

/* ---- Building ---- */

static bool read_args(PyObject *positional, PyObject *keyed, tq_py_args *args) {
    return tq_py_args_read(positional, keyed, TQ_PY_OWN, args) ||
           (!PyErr_Occurred() &&
            PyErr_Format(PyExc_TypeError, "an argument has no place in an op"));
}

/* With a `callback`, the op is registered for just this statement, and under the GIL. */
static tq_status append_op(PyObject *self, const char **outputs, size_t count, const char *op,
                           const tq_py_args *args, size_t inputs, PyObject *callback) {
    if (callback)
        TQ_TRY(tq_py_register_call(op, inputs, count, callback));
    tq_status status =
        tq_program_op(program_of(self), outputs, count, op, args->items, args->count);
    if (callback)
        tq_op_unregister(op);
    return status;
}

static PyObject *add_op(PyObject *self, PyObject *given) {
    PyObject *names, *positional, *keyed, *callback = NULL;
    const char *op;
    if (!PyArg_ParseTuple(given, "O!sO!O!|O!", &PyTuple_Type, &names, &op, &PyTuple_Type,
                          &positional, &PyDict_Type, &keyed, &PyTuple_Type, &callback) ||
        (callback && PyList_Append(((tq_py_pipeline *)self)->callbacks, callback) < 0))
        return NULL;
    const char **outputs = tq_py_texts(names);
    if (!outputs)
        return NULL;
    tq_py_args args;
    PyObject *result = NULL;
    if (read_args(positional, keyed, &args))
        result = none_or_raise(append_op(self, outputs, (size_t)PyTuple_GET_SIZE(names), op, &args,
                                         (size_t)PyTuple_GET_SIZE(positional), callback));
    tq_py_args_release(&args);
    PyMem_Free(outputs);
    return result;
}

static bool read_shape(PyObject *shape, tq_type *type) {
    if (shape == Py_None)
        return true;
    if (!PyTuple_Check(shape) || PyTuple_GET_SIZE(shape) > TQ_MAX_RANK)
        return PyErr_Format(PyExc_ValueError, "a shape has at most %d dimensions", TQ_MAX_RANK);
    type->rank = (int)PyTuple_GET_SIZE(shape);
    for (int axis = 0; axis < type->rank && !PyErr_Occurred(); axis++)
        type->shape[axis] = PyLong_AsLongLong(PyTuple_GET_ITEM(shape, axis));
    return !PyErr_Occurred();
}

static PyObject *declare(PyObject *self, PyObject *given) {
    const char *name, *dtype;
    int persistent;
    PyObject *shape;
    tq_type type = {.dtype = TQ_ANY_DTYPE, .rank = -1};
    if (!PyArg_ParseTuple(given, "spzO", &name, &persistent, &dtype, &shape) ||
        !read_shape(shape, &type) || (dtype && !tq_py_check(tq_dtype_parse(dtype, &type.dtype))))
        return NULL;
    return none_or_raise(
        (persistent ? tq_program_var : tq_program_data)(program_of(self), name, &type));
}

static PyObject *declare_shared_queue(PyObject *self, PyObject *given) {
    const char *name, *url;
    if (!PyArg_ParseTuple(given, "ss", &name, &url))
        return NULL;
    return none_or_raise(
        tq_pipeline_queue(pipeline_of(self), name,
                          TQ_ARGS(TQ_TEXT(url, .key = "url"), TQ_FLAG(false, .key = "close"))));
}

static const struct {
    const char *word;
    tq_status (*plain)(tq_program *program);
    tq_status (*with_variable)(tq_program *program, const char *variable);
} markers[] = {
    {"init", NULL, tq_program_init}, {"switch", tq_program_switch, NULL},
    {"case", NULL, tq_program_case}, {"default", tq_program_default, NULL},
    {"loop", tq_program_loop, NULL}, {"while", NULL, tq_program_while},
    {"end", tq_program_end, NULL},
};

static PyObject *mark(PyObject *self, PyObject *given) {
    const char *word, *variable = "";
    if (!PyArg_ParseTuple(given, "s|s", &word, &variable))
        return NULL;
    for (size_t i = 0; i < TQ_COUNT_OF(markers); i++)
        if (strcmp(word, markers[i].word) == 0)
            return none_or_raise(markers[i].plain
                                     ? markers[i].plain(program_of(self))
                                     : markers[i].with_variable(program_of(self), variable));
    return PyErr_Format(PyExc_ValueError, "no block starts with '%s'", word);
}

/* ---- Reading ---- */

static PyObject *type_of(PyObject *self, PyObject *name) {
    const char *text = tq_py_text(name);
    tq_type type;
    if (!text)
        return NULL;
    if (!program_of(self) || tq_program_type(program_of(self), text, &type) != TQ_OK)
        Py_RETURN_NONE;
    return tq_py_from_type(&type);
}

/* The (name, fed, persistent, declared type) of each variable of one program; None past the last.
 */
static PyObject *list_variables(PyObject *self, PyObject *index) {
    const tq_program *program = tq_pipeline_program_at(pipeline_of(self), PyLong_AsSize_t(index));
    if (!program)
        return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
    PyObject *list = PyList_New(0);
    tq_variable_info info;
    for (size_t i = 0; list && tq_program_describe(program, i, &info); i++) {
        PyObject *entry = Py_BuildValue("siiN", info.name, info.fed, info.persistent,
                                        tq_py_from_type(&info.declared));
        if (!entry || PyList_Append(list, entry) < 0)
            Py_CLEAR(list);
        Py_XDECREF(entry);
    }
    return list;
}

static PyObject *print(PyObject *self) {
    char *text;
    if (!tq_py_check(tq_pipeline_print(pipeline_of(self), &text)))
        return NULL;
    PyObject *result = PyUnicode_FromString(text);
    free(text);
    return result;
}

PyTypeObject tq_py_pipeline_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL)},
    .tp_name = "tenq._native.Pipeline",
    .tp_basicsize = sizeof(tq_py_pipeline),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = new_pipeline,
    .tp_traverse = visit_pipeline,
    .tp_dealloc = free_pipeline,
    .tp_str = print,
    .tp_methods =
        (PyMethodDef[]){
            {"op", add_op, METH_VARARGS, NULL},
            {"declare", declare, METH_VARARGS, NULL},
            {"declare_shared_queue", declare_shared_queue, METH_VARARGS, NULL},
            {"mark", mark, METH_VARARGS, NULL},
            {"type_of", type_of, METH_O, NULL},
            {"variables", list_variables, METH_O, NULL},
            {0},
        },
};

int tq_py_add_programs(PyObject *module) {
    if (tq_py_add_arguments(module) < 0 || tq_py_add_eager(module) < 0 ||
        tq_py_add_calls(module) < 0 || tq_py_add_scopes(module) < 0 || tq_py_add_runs(module) < 0)
        return -1;
    return PyModule_AddType(module, &tq_py_pipeline_type);
}
