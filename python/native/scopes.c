/* A scope's variables and queues. */
#include "programs.h"

static tq_scope *scope_of(PyObject *self) {
    return ((tq_py_scope *)self)->scope;
}

static PyObject *new_scope(PyTypeObject *type, PyObject *Py_UNUSED(args),
                           PyObject *Py_UNUSED(keyed)) {
    tq_py_scope *self = (tq_py_scope *)type->tp_alloc(type, 0);
    if (self && !tq_py_check(tq_scope_new(&self->scope)))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void free_scope(PyObject *self) {
    tq_scope_release(scope_of(self));
    Py_TYPE(self)->tp_free(self);
}

static PyObject *set(PyObject *self, PyObject *given) {
    const char *name;
    PyObject *value;
    if (!PyArg_ParseTuple(given, "sO", &name, &value))
        return NULL;
    tq_tensor *tensor = NULL;
    if (value != Py_None && !(tensor = tq_py_to_tensor(value, TQ_PY_OWN)))
        return NULL;
    bool stored = tq_py_check(tq_scope_set(scope_of(self), name, tensor));
    tq_tensor_release(tensor);
    return stored ? Py_NewRef(Py_None) : NULL;
}

/* A read-only view, or None. */
static PyObject *get(PyObject *self, PyObject *key) {
    const char *name = tq_py_text(key);
    tq_tensor *tensor;
    if (!name)
        return NULL;
    if (tq_scope_get(scope_of(self), name, &tensor) != TQ_OK)
        Py_RETURN_NONE;
    PyObject *value = tq_py_from_item(tq_item_of(tensor), TQ_PY_VIEW);
    tq_drop(tensor);
    return value;
}

static PyObject *set_queue(PyObject *self, PyObject *given) {
    const char *name;
    PyObject *queue;
    if (!PyArg_ParseTuple(given, "sO", &name, &queue))
        return NULL;
    tq_queue *handle = NULL;
    if (queue != Py_None && !(handle = tq_py_queue_handle(queue)))
        return NULL;
    return tq_py_check(tq_scope_set_queue(scope_of(self), name, handle)) ? Py_NewRef(Py_None)
                                                                         : NULL;
}

static PyObject *has_queue(PyObject *self, PyObject *key) {
    const char *name = tq_py_text(key);
    tq_queue *queue;
    if (!name)
        return NULL;
    if (tq_scope_get_queue(scope_of(self), name, &queue) != TQ_OK)
        Py_RETURN_FALSE;
    tq_queue_release(queue);
    Py_RETURN_TRUE;
}

static PyObject *name_at(PyObject *self, PyObject *index) {
    const char *name = tq_scope_name(scope_of(self), PyLong_AsSize_t(index));
    return PyErr_Occurred() ? NULL : Py_BuildValue("z", name);
}

static PyObject *seed(PyObject *self, PyObject *value) {
    uint64_t bits = PyLong_AsUnsignedLongLongMask(value);
    if (PyErr_Occurred())
        return NULL;
    tq_scope_seed(scope_of(self), bits);
    Py_RETURN_NONE;
}

PyTypeObject tq_py_scope_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL)},
    .tp_name = "tenq._native.Scope",
    .tp_basicsize = sizeof(tq_py_scope),
    .tp_new = new_scope,
    .tp_dealloc = free_scope,
    .tp_methods =
        (PyMethodDef[]){
            {"set", set, METH_VARARGS, NULL},
            {"get", get, METH_O, NULL},
            {"set_queue", set_queue, METH_VARARGS, NULL},
            {"has_queue", has_queue, METH_O, NULL},
            {"name_at", name_at, METH_O, NULL},
            {"seed", seed, METH_O, NULL},
            {0},
        },
};

int tq_py_add_scopes(PyObject *module) {
    return PyModule_AddType(module, &tq_py_scope_type);
}
