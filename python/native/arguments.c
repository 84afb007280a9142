/* From the arguments of a Python call to those of an op. */
#include "programs.h"

/* A str that stands for a variable or a queue, and not for text. */
static PyTypeObject name_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL)},
    .tp_name = "tenq._native.Name",
};

/* From the objects that commonly stand for a dtype to its name. The package fills it. */
static PyObject *dtype_names;

const char *tq_py_text(PyObject *text) {
    if (!PyUnicode_Check(text)) {
        PyErr_Format(PyExc_TypeError, "expected a str, not %s", Py_TYPE(text)->tp_name);
        return NULL;
    }
    Py_ssize_t size;
    const char *bytes = PyUnicode_AsUTF8AndSize(text, &size);
    if (!bytes || strlen(bytes) == (size_t)size)
        return bytes;
    PyErr_Format(PyExc_ValueError, "%R has a NUL character", text);
    return NULL;
}

const char **tq_py_texts(PyObject *tuple) {
    Py_ssize_t count = PyTuple_GET_SIZE(tuple);
    const char **texts = PyMem_Calloc((size_t)count + 1, sizeof *texts);
    if (!texts)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; texts && i < count; i++) {
        if (!(texts[i] = tq_py_text(PyTuple_GET_ITEM(tuple, i)))) {
            PyMem_Free(texts);
            return NULL;
        }
    }
    return texts;
}

static bool read_integer(PyObject *value, tq_arg *arg) {
    int overflow;
    *arg = (tq_arg)TQ_INT(PyLong_AsLongLongAndOverflow(value, &overflow));
    if (overflow == 0)
        return true;
    *arg = (tq_arg){.kind = TQ_ARG_UINT, .as.natural = PyLong_AsUnsignedLongLong(value)};
    return !PyErr_Occurred() || PyErr_Format(PyExc_OverflowError, "an integer needs over 64 bits");
}

/* A copy, since another thread may take the str out of its list while the op runs. */
static bool read_text(PyObject *value, tq_arg_kind kind, tq_arg *arg) {
    const char *text = tq_py_text(value);
    if (!text)
        return false;
    *arg = (tq_arg){.kind = kind, .as.text = strdup(text)};
    return arg->as.text || PyErr_NoMemory();
}

static bool read_dtype(PyObject *value, tq_arg *arg) {
    PyObject *name = PyDict_GetItem(dtype_names, value);
    return name && read_text(name, TQ_ARG_TEXT, arg);
}

static bool read_tensor(PyObject *value, tq_py_access access, tq_py_args *all, tq_arg *arg) {
    *arg = (tq_arg)TQ_TENSOR(PyArray_CheckExact(value) ? tq_py_to_tensor(value, access)
                                                       : tq_keep(((tq_py_tensor *)value)->tensor));
    all->tensor_bytes += arg->as.tensor ? tq_bytes_of(arg->as.tensor) : 0;
    return arg->as.tensor;
}

static bool read_value(PyObject *value, tq_py_access access, int depth, tq_py_args *all,
                       tq_arg *arg);

static bool read_list(PyObject *value, tq_py_access access, int depth, tq_py_args *all,
                      tq_arg *arg) {
    if (depth == TQ_MAX_RANK)
        return PyErr_Format(PyExc_ValueError, "lists nest at most %d deep", TQ_MAX_RANK);
    PyObject *members = PySequence_Tuple(value);
    if (!members)
        return false;
    size_t count = (size_t)PyTuple_GET_SIZE(members);
    tq_arg *items = PyMem_Calloc(count, sizeof *items);
    *arg = (tq_arg){.kind = TQ_ARG_LIST, .as.list = {items, items ? count : 0}};
    bool good = items || PyErr_NoMemory();
    for (size_t i = 0; good && i < arg->as.list.count; i++)
        good = read_value(PyTuple_GET_ITEM(members, i), access, depth + 1, all, &items[i]);
    Py_DECREF(members);
    return good;
}

/* Exact types only: NumPy's float64 is a kind of float, and yet no weak scalar. */
static bool read_value(PyObject *value, tq_py_access access, int depth, tq_py_args *all,
                       tq_arg *arg) {
    if (PyFloat_CheckExact(value))
        *arg = (tq_arg)TQ_REAL(PyFloat_AS_DOUBLE(value));
    else if (PyLong_CheckExact(value))
        return read_integer(value, arg);
    else if (PyArray_CheckExact(value) || PyObject_TypeCheck(value, &tq_py_tensor_type))
        return read_tensor(value, access, all, arg);
    else if (PyList_CheckExact(value) || PyTuple_CheckExact(value))
        return read_list(value, access, depth, all, arg);
    else if (PyUnicode_Check(value))
        return read_text(value, Py_IS_TYPE(value, &name_type) ? TQ_ARG_NAME : TQ_ARG_TEXT, arg);
    else if (PyBool_Check(value))
        *arg = (tq_arg)TQ_FLAG(value == Py_True);
    else if (PyComplex_CheckExact(value))
        *arg = (tq_arg){.kind = TQ_ARG_COMPLEX,
                        .as.parts = {PyComplex_RealAsDouble(value), PyComplex_ImagAsDouble(value)}};
    else if (value != Py_None)
        return read_dtype(value, arg);
    return true;
}

bool tq_py_args_read(PyObject *positional, PyObject *keyed, tq_py_access access, tq_py_args *args) {
    size_t unkeyed = (size_t)PyTuple_GET_SIZE(positional);
    size_t count = unkeyed + (keyed ? (size_t)PyDict_GET_SIZE(keyed) : 0);
    *args = (tq_py_args){.items = PyMem_Calloc(count, sizeof(tq_arg))};
    if (!args->items)
        return PyErr_NoMemory();
    for (Py_ssize_t next = 0; args->count < count;) {
        PyObject *key = NULL, *value;
        if (args->count < unkeyed)
            value = PyTuple_GET_ITEM(positional, args->count);
        else if (!PyDict_Next(keyed, &next, &key, &value))
            break;
        tq_arg *arg = &args->items[args->count++];
        if (!read_value(value, access, 0, args, arg) || (key && !(arg->key = tq_py_text(key))))
            return false;
    }
    return true;
}

static void release_list(const tq_arg *items, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (items[i].kind == TQ_ARG_TENSOR)
            tq_tensor_release(items[i].as.tensor);
        else if (items[i].kind == TQ_ARG_TEXT || items[i].kind == TQ_ARG_NAME)
            free((void *)items[i].as.text);
        else if (items[i].kind == TQ_ARG_LIST)
            release_list(items[i].as.list.items, items[i].as.list.count);
    }
    PyMem_Free((void *)items);
}

void tq_py_args_release(tq_py_args *args) {
    release_list(args->items, args->count);
}

int tq_py_add_arguments(PyObject *module) {
    name_type.tp_base = &PyUnicode_Type;
    dtype_names = PyDict_New();
    if (PyModule_AddObjectRef(module, "dtype_names", dtype_names) < 0)
        return -1;
    return PyModule_AddType(module, &name_type);
}
