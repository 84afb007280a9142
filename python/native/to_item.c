/* Flattens a nested Python value into an item. */
#include "native.h"

#include "core/array.h"
#include "core/item_path.h"

/* ---- Leaves ---- */

static tq_tensor *as_kind(tq_tensor *tensor, tq_kind kind) {
    if (tensor)
        tensor->kind = (uint8_t)kind;
    return tensor;
}

static tq_tensor *scalar(tq_dtype dtype, const void *element) {
    tq_tensor *tensor;
    return tq_py_check(tq_tensor_from(dtype, 0, NULL, element, &tensor))
               ? as_kind(tensor, TQ_KIND_SCALAR)
               : NULL;
}

static tq_tensor *integer(PyObject *value) {
    int overflow;
    int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (!overflow)
        return scalar(TQ_INT64, &number);
    uint64_t natural = PyLong_AsUnsignedLongLong(value);
    if (!PyErr_Occurred())
        return scalar(TQ_UINT64, &natural);
    PyErr_SetString(PyExc_OverflowError, "the integer does not fit in 64 bits");
    return NULL;
}

static tq_tensor *bytes_as(tq_kind kind, PyObject *bytes, tq_py_access access) {
    return as_kind(
        tq_py_bytes_tensor(bytes, PyBytes_AS_STRING(bytes), PyBytes_GET_SIZE(bytes), access), kind);
}

/* The same for a new reference, or NULL. */
static tq_tensor *new_bytes_as(tq_kind kind, PyObject *bytes, tq_py_access access) {
    tq_tensor *tensor = bytes ? bytes_as(kind, bytes, access) : NULL;
    Py_XDECREF(bytes);
    return tensor;
}

/* A file name that is not UTF-8 travels as the bytes that it has on the disk. */
static tq_tensor *text(PyObject *value, tq_py_access access) {
    if (PyUnicode_IS_COMPACT_ASCII(value))
        return as_kind(
            tq_py_bytes_tensor(value, PyUnicode_DATA(value), PyUnicode_GET_LENGTH(value), access),
            TQ_KIND_TEXT);
    return new_bytes_as(TQ_KIND_TEXT, PyUnicode_AsEncodedString(value, "utf-8", "surrogateescape"),
                        access);
}

static tq_tensor *nothing(tq_kind kind) {
    return as_kind(tq_py_bytes_tensor(NULL, NULL, 0, TQ_PY_OWN), kind);
}

/* A tensor whose `kind` is the leaf's. A container comes here only if it is empty. */
static tq_tensor *leaf_of(PyObject *value, tq_py_access access) {
    if (PyArray_CheckExact(value))
        return tq_py_to_tensor(value, access);
    if (PyBool_Check(value))
        return scalar(TQ_BOOL, &(bool){value == Py_True});
    if (PyLong_Check(value))
        return integer(value);
    if (PyUnicode_Check(value))
        return text(value, access);
    if (PyBytes_Check(value))
        return bytes_as(TQ_KIND_BYTES, value, access);
    if (value == Py_None)
        return nothing(TQ_KIND_NONE);
    if (PyDict_Check(value))
        return nothing(TQ_KIND_EMPTY_DICT);
    if (PyList_Check(value))
        return nothing(TQ_KIND_EMPTY_LIST);
    if (PyTuple_Check(value))
        return nothing(TQ_KIND_EMPTY_TUPLE);
    if (PyFloat_Check(value))
        return scalar(TQ_FLOAT64, &(double){PyFloat_AS_DOUBLE(value)});
    if (PyComplex_Check(value))
        return scalar(TQ_COMPLEX128, &((PyComplexObject *)value)->cval);
    if (PyByteArray_Check(value))
        return new_bytes_as(TQ_KIND_BYTES, PyBytes_FromObject(value), access);
    return as_kind(tq_py_to_tensor(value, access),
                   PyArray_IsScalar(value, Generic) ? TQ_KIND_SCALAR : TQ_KIND_TENSOR);
}

/* ---- Containers ---- */

typedef struct item_walk {
    tq_py_access access;
    TQ_ARRAY(tq_leaf) leaves;
    TQ_ARRAY(char) paths; /* of the leaves, one after another */
    /* Of the value at hand, or the one that failed. There is room for one step too many. */
    char path[3 * TQ_MAX_PATH + TQ_INDEX_STEP_BYTES];
} item_walk;

static bool visit(item_walk *walk, PyObject *value, char *end);

static bool has_members(PyObject *value) {
    if (PyDict_Check(value))
        return PyDict_GET_SIZE(value) > 0;
    return (PyList_Check(value) || PyTuple_Check(value)) && Py_SIZE(value) > 0;
}

static bool add_leaf(item_walk *walk, PyObject *value, size_t path_size) {
    if (walk->leaves.count == TQ_MAX_LEAVES)
        return PyErr_Format(PyExc_ValueError, "an item holds at most %d values: use an array",
                            TQ_MAX_LEAVES);
    if (!tq_py_check(TQ_RESERVE(walk->leaves, 1)) ||
        !tq_py_check(TQ_RESERVE(walk->paths, path_size)))
        return false;
    tq_tensor *tensor = leaf_of(value, walk->access);
    if (!tensor)
        return false;
    walk->leaves.items[walk->leaves.count++] = (tq_leaf){NULL, tensor->kind, tensor};
    tensor->kind = TQ_KIND_TENSOR;
    memcpy(walk->paths.items + walk->paths.count, walk->path, path_size);
    walk->paths.count += path_size;
    return true;
}

/* Each of these writes a step at `end`, and returns the new end. */
static char *put_text_key(item_walk *walk, char *end, PyObject *key) {
    Py_ssize_t size;
    const char *utf8 = PyUnicode_AsUTF8AndSize(key, &size);
    if (!utf8)
        return NULL;
    if (size > TQ_MAX_PATH || strlen(utf8) != (size_t)size) {
        PyErr_Format(PyExc_ValueError, "the key %.40R holds a NUL or is longer than %d bytes", key,
                     TQ_MAX_PATH);
        return NULL;
    }
    if (end > walk->path && size > 0)
        *end++ = '.';
    return tq_path_put_key(end, utf8);
}

static char *put_key(item_walk *walk, char *end, PyObject *key) {
    if (PyUnicode_Check(key))
        return put_text_key(walk, end, key);
    if (PyBool_Check(key) || !(PyLong_Check(key) || PyArray_IsScalar(key, Integer))) {
        PyErr_Format(PyExc_TypeError, "the key %.40R is neither a string nor an integer", key);
        return NULL;
    }
    long long number = PyLong_AsLongLong(key);
    return number == -1 && PyErr_Occurred() ? NULL : end + sprintf(end, "{%lld}", number);
}

/* A long copy lets other threads change a container, so each member is held while it is read. */
static bool visit_member(item_walk *walk, PyObject *member, char *end) {
    Py_INCREF(member);
    bool visited = end && visit(walk, member, end);
    Py_DECREF(member);
    return visited;
}

static bool visit_dict(item_walk *walk, PyObject *value, char *end) {
    /* A subclass may have an order of its own. */
    PyObject *dict = PyDict_CheckExact(value)
                         ? Py_NewRef(value)
                         : PyObject_CallOneArg((PyObject *)&PyDict_Type, value);
    bool visited = dict;
    PyObject *key, *member;
    for (Py_ssize_t at = 0; visited && PyDict_Next(dict, &at, &key, &member);) {
        *end = '\0';
        visited = visit_member(walk, member, put_key(walk, end, key));
    }
    Py_XDECREF(dict);
    return visited;
}

static bool visit_sequence(item_walk *walk, PyObject *value, char *end) {
    tq_container container = PyList_Check(value) ? TQ_IN_LIST : TQ_IN_TUPLE;
    if (container == TQ_IN_TUPLE && !PyTuple_CheckExact(value) &&
        PyObject_HasAttrString(value, "_asdict"))
        return PyErr_Format(PyExc_TypeError, "a %s would lose its field names: put its _asdict()",
                            Py_TYPE(value)->tp_name);
    for (Py_ssize_t i = 0; i < Py_SIZE(value); i++)
        if (!visit_member(walk, PySequence_Fast_GET_ITEM(value, i),
                          tq_path_put_index(end, container, (size_t)i)))
            return false;
    return true;
}

/* The limit on a path also stops a value that holds itself. */
static bool visit(item_walk *walk, PyObject *value, char *end) {
    size_t length = (size_t)(end - walk->path);
    *end = '\0';
    if (length > TQ_MAX_PATH) {
        tq_py_raise(tq_path_too_long(walk->path));
        *walk->path = '\0';
        return false;
    }
    if (!has_members(value))
        return add_leaf(walk, value, length + 1);
    return PyDict_Check(value) ? visit_dict(walk, value, end) : visit_sequence(walk, value, end);
}

/* Raises the same again, with the field in its message. */
static void name_field(const char *path) {
    PyObject *const classes[] = {PyExc_TypeError, PyExc_ValueError, PyExc_OverflowError,
                                 PyExc_BufferError};
    for (size_t i = 0; i < TQ_COUNT_OF(classes) && *path; i++) {
        if (!PyErr_ExceptionMatches(classes[i]))
            continue;
        PyObject *type, *error, *traceback;
        PyErr_Fetch(&type, &error, &traceback);
        PyErr_NormalizeException(&type, &error, &traceback);
        PyErr_Format(classes[i], "field '%s': %S", path, error);
        Py_DECREF(type);
        Py_DECREF(error);
        Py_XDECREF(traceback);
        return;
    }
}

static tq_item *record_of(PyObject *value, tq_py_access access) {
    item_walk walk;
    memset(&walk, 0, offsetof(item_walk, path));
    walk.access = access;
    tq_item *item = NULL;
    if (visit(&walk, value, walk.path)) {
        const char *path = walk.paths.items;
        TQ_EACH (leaf, walk.leaves) {
            leaf->path = path;
            path += strlen(path) + 1;
        }
        tq_py_check(tq_item_new(walk.leaves.items, walk.leaves.count, &item));
    } else {
        name_field(walk.path);
    }
    TQ_EACH (leaf, walk.leaves)
        tq_drop(leaf->tensor);
    free(walk.leaves.items);
    free(walk.paths.items);
    return item;
}

tq_item *tq_py_to_item(PyObject *value, tq_py_access access) {
    return has_members(value) ? record_of(value, access) : tq_item_of(leaf_of(value, access));
}
