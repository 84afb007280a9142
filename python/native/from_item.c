/* Builds the nested Python value that an item stands for. */
#include "native.h"

#include "core/item_path.h"

/* A Python number where its dtype is one that those travel as, else a NumPy scalar. */
static PyObject *scalar_of(const tq_tensor *tensor) {
    const void *element = tensor->data;
    switch (tensor->dtype) {
    case TQ_BOOL:
        return PyBool_FromLong(*(const uint8_t *)element);
    case TQ_INT64:
        return PyLong_FromLongLong(*(const int64_t *)element);
    case TQ_UINT64:
        return PyLong_FromUnsignedLongLong(*(const uint64_t *)element);
    case TQ_FLOAT64:
        return PyFloat_FromDouble(*(const double *)element);
    case TQ_COMPLEX128:
        return PyComplex_FromCComplex(*(const Py_complex *)element);
    default:
        return PyArray_Return((PyArrayObject *)tq_py_from_tensor((tq_tensor *)tensor, TQ_PY_OWN));
    }
}

static PyObject *text_of(const void *bytes, size_t size) {
    return PyUnicode_DecodeUTF8(bytes, (Py_ssize_t)size, "surrogateescape");
}

static PyObject *value_of(tq_leaf leaf, tq_py_access access) {
    switch (leaf.kind) {
    case TQ_KIND_TENSOR:
        return tq_py_from_tensor(leaf.tensor, access);
    case TQ_KIND_SCALAR:
        return scalar_of(leaf.tensor);
    case TQ_KIND_TEXT:
        return text_of(leaf.tensor->data, leaf.tensor->count);
    case TQ_KIND_BYTES:
        return PyBytes_FromStringAndSize(leaf.tensor->data, (Py_ssize_t)leaf.tensor->count);
    case TQ_KIND_EMPTY_LIST:
        return PyList_New(0);
    case TQ_KIND_EMPTY_TUPLE:
        return PyTuple_New(0);
    case TQ_KIND_EMPTY_DICT:
        return PyDict_New();
    default:
        Py_RETURN_NONE;
    }
}

static PyObject *key_of(const tq_path_step *step) {
    char key[TQ_MAX_PATH + 1];
    size_t size = 0;
    for (const char *at = step->name; at < step->name + step->length; at++) {
        at += *at == '\\';
        key[size++] = *at;
    }
    key[size] = '\0';
    return step->numbered ? PyLong_FromString(key, NULL, 10) : text_of(key, size);
}

static bool add_member(PyObject *container, const tq_path_step *step, PyObject *member) {
    if (step->container != TQ_IN_DICT)
        return PyList_Append(container, member) == 0;
    PyObject *key = key_of(step);
    bool added = key && PyDict_SetItem(container, key, member) == 0;
    Py_XDECREF(key);
    return added;
}

typedef struct leaf_reader {
    const tq_leaf *next, *end;
    tq_py_access access;
    bool shared; /* others can reach the leaves through the record, whatever their own counts */
} leaf_reader;

static PyObject *read_leaf(leaf_reader *reader) {
    tq_leaf leaf = *reader->next++;
    if (reader->shared)
        tq_keep(leaf.tensor);
    PyObject *value = value_of(leaf, reader->access);
    if (reader->shared)
        tq_drop(leaf.tensor);
    return value;
}

/* Reads the leaves whose paths share their first `depth` bytes with the next one's. */
static PyObject *read_value(leaf_reader *reader, size_t depth) {
    const char *first = reader->next->path;
    if (!first[depth])
        return read_leaf(reader);
    tq_container kind = tq_path_step_at(first + depth).container;
    PyObject *container = kind == TQ_IN_DICT ? PyDict_New() : PyList_New(0);
    while (container && reader->next < reader->end &&
           (depth == 0 || tq_path_within(reader->next->path, first, depth))) {
        const char *path = reader->next->path;
        tq_path_step step = tq_path_step_at(path + depth);
        PyObject *member = read_value(reader, (size_t)(step.end - path));
        if (!member || !add_member(container, &step, member))
            Py_CLEAR(container);
        Py_XDECREF(member);
    }
    if (container && kind == TQ_IN_TUPLE)
        Py_SETREF(container, PyList_AsTuple(container));
    return container;
}

PyObject *tq_py_from_item(tq_item *item, tq_py_access access) {
    if (!tq_is_record(item))
        return value_of(tq_leaf_at(item, 0), access);
    const tq_tensor *record = tq_header_of(item);
    const tq_leaf *leaves = record->data;
    return read_value(
        &(leaf_reader){leaves, leaves + record->count, access, !tq_is_sole_reference(record)}, 0);
}
