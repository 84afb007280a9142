/* The op table, and the tensors of ops that run at once. */
#include "programs.h"

/* An op on fewer bytes than this is over sooner than another thread could use the GIL. */
#define SHORT_OP ((size_t)16 << 10)

static tq_tensor *tensor_of(PyObject *self) {
    return ((tq_py_tensor *)self)->tensor;
}

/* Takes `tensor`. */
static PyObject *wrap(PyTypeObject *type, tq_tensor *tensor) {
    tq_py_tensor *self = (tq_py_tensor *)type->tp_alloc(type, 0);
    if (self)
        self->tensor = tensor;
    else
        tq_drop(tensor);
    return (PyObject *)self;
}

static PyObject *new_tensor(PyTypeObject *type, PyObject *args, PyObject *keyed) {
    PyObject *value;
    if (!PyArg_ParseTupleAndKeywords(args, keyed, "O:Tensor", (char *[]){"value", NULL}, &value))
        return NULL;
    tq_tensor *tensor = tq_py_to_tensor(value, TQ_PY_OWN);
    return tensor ? wrap(type, tensor) : NULL;
}

static void free_tensor(PyObject *self) {
    tq_tensor_release(tensor_of(self));
    Py_TYPE(self)->tp_free(self);
}

PyObject *tq_py_from_type(const tq_type *type) {
    PyObject *shape = type->rank < 0 ? Py_NewRef(Py_None) : PyTuple_New(type->rank);
    for (int axis = 0; shape && axis < type->rank; axis++) {
        PyObject *dimension = PyLong_FromLongLong(type->shape[axis]);
        if (dimension)
            PyTuple_SET_ITEM(shape, axis, dimension);
        else
            Py_CLEAR(shape);
    }
    return Py_BuildValue("zN", type->dtype == TQ_ANY_DTYPE ? NULL : tq_dtype_name(type->dtype),
                         shape);
}

static PyObject *type_of_tensor(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    const tq_tensor *tensor = tensor_of(self);
    tq_type type = {.dtype = tq_tensor_dtype(tensor), .rank = tq_tensor_rank(tensor)};
    memcpy(type.shape, tq_tensor_shape(tensor), (size_t)type.rank * sizeof *type.shape);
    return tq_py_from_type(&type);
}

static PyObject *view(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    return tq_py_from_tensor(tensor_of(self), TQ_PY_VIEW);
}

static PyObject *become(PyObject *self, PyObject *other) {
    if (!PyObject_TypeCheck(other, &tq_py_tensor_type))
        return PyErr_Format(PyExc_TypeError, "expected a Tensor, not %s", Py_TYPE(other)->tp_name);
    tq_tensor *old = tensor_of(self);
    ((tq_py_tensor *)self)->tensor = tq_keep(tensor_of(other));
    tq_drop(old);
    Py_RETURN_NONE;
}

/* Takes `output`. It may be an argument's own bytes, which their array can still change. */
static PyObject *wrap_output(PyTypeObject *type, tq_tensor *output) {
    tq_item *item = tq_item_of(output);
    if (tq_py_check(tq_item_detach(&item)))
        return wrap(type, tq_item_tensor(item));
    tq_item_release(item);
    return NULL;
}

static PyObject *wrap_outputs(PyTypeObject *type, tq_tensor **outputs, Py_ssize_t count) {
    PyObject *list = PyList_New(count);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *member = list ? wrap_output(type, outputs[i]) : (tq_drop(outputs[i]), NULL);
        if (member)
            PyList_SET_ITEM(list, i, member);
        else
            Py_CLEAR(list);
    }
    return list;
}

/* An op with no tensors may be a large fill. */
static tq_status run_op(const char *op, const tq_py_args *args, tq_tensor **outputs, size_t count) {
    if (args->tensor_bytes > 0 && args->tensor_bytes < SHORT_OP)
        return tq_eval(op, args->items, args->count, outputs, count);
    return TQ_PY_WAIT(tq_eval(op, args->items, args->count, outputs, count));
}

/* _evaluate(op, args, keyed[, outputs]): a Tensor, or a list if `outputs` is given. */
static PyObject *evaluate(PyObject *type, PyObject *const *given, Py_ssize_t given_count) {
    if (given_count < 3 || !PyTuple_Check(given[1]) || !PyDict_Check(given[2]))
        return PyErr_Format(PyExc_TypeError, "expected an op, a tuple and a dict");
    const char *op = tq_py_text(given[0]);
    bool listed = given_count > 3;
    size_t count = op && listed ? PyLong_AsSize_t(given[3]) : 1;
    if (!op || (listed && PyErr_Occurred()))
        return NULL;
    tq_py_args args;
    tq_tensor *outputs[TQ_MAX_OPERANDS];
    PyObject *result = NULL;
    if (!tq_py_args_read(given[1], given[2], TQ_PY_VIEW, &args))
        result = PyErr_Occurred() ? NULL : Py_NewRef(Py_NotImplemented);
    else if (tq_py_check(run_op(op, &args, outputs, count)))
        result = listed ? wrap_outputs((PyTypeObject *)type, outputs, (Py_ssize_t)count)
                        : wrap_output((PyTypeObject *)type, outputs[0]);
    tq_py_args_release(&args);
    return result;
}

PyTypeObject tq_py_tensor_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL)},
    .tp_name = "tenq._native.Tensor",
    .tp_basicsize = sizeof(tq_py_tensor),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = new_tensor,
    .tp_dealloc = free_tensor,
    .tp_methods =
        (PyMethodDef[]){
            {"_evaluate", TQ_PY_METHOD(evaluate), METH_FASTCALL | METH_CLASS, NULL},
            {"_type", type_of_tensor, METH_NOARGS, NULL},
            {"_view", view, METH_NOARGS, NULL},
            {"_become", become, METH_O, NULL},
            {0},
        },
};

static PyObject *describe_op(PyObject *Py_UNUSED(module), PyObject *index) {
    tq_op_info op;
    if (!tq_op_describe(PyLong_AsSize_t(index), &op))
        return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
    PyObject *params = PyTuple_New((Py_ssize_t)op.param_count);
    for (size_t i = 0; params && i < op.param_count; i++) {
        PyObject *param = Py_BuildValue("siii", op.params[i].name, op.params[i].optional,
                                        op.params[i].tensor, op.params[i].variadic);
        if (param)
            PyTuple_SET_ITEM(params, i, param);
        else
            Py_CLEAR(params);
    }
    return Py_BuildValue("ssiiiN", op.name, op.summary, op.outputs, op.pure, op.in_place, params);
}

static PyObject *seed(PyObject *Py_UNUSED(module), PyObject *value) {
    uint64_t bits = PyLong_AsUnsignedLongLongMask(value);
    if (PyErr_Occurred())
        return NULL;
    tq_eval_seed(bits);
    Py_RETURN_NONE;
}

static PyObject *name_dtype(PyObject *Py_UNUSED(module), PyObject *value) {
    tq_dtype dtype;
    return tq_py_dtype(value, &dtype) ? PyUnicode_FromString(tq_dtype_name(dtype)) : NULL;
}

static PyObject *numpy_dtype(PyObject *Py_UNUSED(module), PyObject *value) {
    tq_dtype dtype;
    return tq_py_dtype(value, &dtype) ? Py_XNewRef(tq_py_descr_of(dtype)) : NULL;
}

int tq_py_add_eager(PyObject *module) {
    static PyMethodDef functions[] = {
        {"describe_op", describe_op, METH_O, NULL},
        {"seed", seed, METH_O, NULL},
        {"name_dtype", name_dtype, METH_O, NULL},
        {"numpy_dtype", numpy_dtype, METH_O, NULL},
        {0},
    };
    if (PyModule_AddType(module, &tq_py_tensor_type) < 0 ||
        PyModule_AddIntConstant(module, "MAX_OPERANDS", TQ_MAX_OPERANDS) < 0)
        return -1;
    return PyModule_AddFunctions(module, functions);
}
