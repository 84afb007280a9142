/* Between NumPy arrays and tensors. */
#include "native.h"

static_assert(sizeof(npy_intp) == sizeof(int64_t), "the two kinds of shape are used as one");

/* Up to here a copy costs less than an object that keeps the original alive. */
#define SHORT_COPY 512

static PyArray_Descr *descrs[TQ_DTYPE_COUNT];
static PyArray_Descr *bfloat16_bits; /* stands in for ml_dtypes.bfloat16 where that is missing */
static PyObject *dlpack_name;

static PyArray_Descr *find_bfloat16(void) {
    PyObject *type = tq_py_import("ml_dtypes", "bfloat16");
    if (!type && PyErr_ExceptionMatches(PyExc_ImportError)) {
        PyErr_Clear();
        return bfloat16_bits;
    }
    PyArray_Descr *descr = NULL;
    if (type)
        PyArray_DescrConverter(type, &descr);
    Py_XDECREF(type);
    return descr;
}

PyArray_Descr *tq_py_descr_of(tq_dtype dtype) {
    if (TQ_UNLIKELY(!descrs[dtype]))
        descrs[dtype] = find_bfloat16();
    return descrs[dtype];
}

static tq_dtype by_size(tq_dtype first, tq_dtype last, npy_intp size) {
    for (tq_dtype dtype = first; dtype <= last; dtype++)
        if (tq_dtypes[dtype].size == size)
            return dtype;
    return TQ_ANY_DTYPE;
}

tq_dtype tq_py_dtype_of(PyArray_Descr *descr) {
    int type = descr->type_num;
    npy_intp size = PyDataType_ELSIZE(descr);
    if (PyTypeNum_ISFLOAT(type))
        return by_size(TQ_FLOAT16, TQ_FLOAT64, size);
    if (PyTypeNum_ISSIGNED(type))
        return by_size(TQ_INT8, TQ_INT64, size);
    if (PyTypeNum_ISUNSIGNED(type))
        return by_size(TQ_UINT8, TQ_UINT64, size);
    if (PyTypeNum_ISCOMPLEX(type))
        return by_size(TQ_COMPLEX64, TQ_COMPLEX128, size);
    if (type == NPY_BOOL)
        return TQ_BOOL;
    bool is_bfloat16 = type == NPY_VOID ? PyArray_EquivTypes(descr, bfloat16_bits)
                                        : !strcmp(descr->typeobj->tp_name, "ml_dtypes.bfloat16");
    return is_bfloat16 ? TQ_BFLOAT16 : TQ_ANY_DTYPE;
}

static bool supported_dtype(PyArray_Descr *descr, tq_dtype *dtype) {
    *dtype = tq_py_dtype_of(descr);
    return *dtype != TQ_ANY_DTYPE ||
           PyErr_Format(PyExc_TypeError, "the dtype %S is not supported", descr);
}

int tq_py_dtype(PyObject *value, void *dtype) {
    if (PyUnicode_Check(value) && PyUnicode_CompareWithASCIIString(value, "bfloat16") == 0) {
        *(tq_dtype *)dtype = TQ_BFLOAT16;
        return true;
    }
    PyArray_Descr *descr;
    if (!PyArray_DescrConverter(value, &descr))
        return false;
    bool supported = supported_dtype(descr, dtype);
    Py_DECREF(descr);
    return supported;
}

static void copy_bytes(void *to, const void *from, size_t size) {
    PyThreadState *thread = size >= TQ_PY_LONG_COPY ? PyEval_SaveThread() : NULL;
    if (size > 0)
        memcpy(to, from, size);
    if (thread)
        PyEval_RestoreThread(thread);
}

/* ---- To arrays ---- */

/* The base of an array over a tensor. It has no buffer, so NumPy keeps a read-only array so. */
typedef struct pin {
    PyObject ob_base;
    tq_tensor *tensor;
} pin;

static void free_pin(PyObject *self) {
    tq_drop(((pin *)self)->tensor);
    PyObject_Free(self);
}

static PyTypeObject pin_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL)},
    .tp_name = "tenq._native.Pin",
    .tp_basicsize = sizeof(pin),
    .tp_dealloc = free_pin,
};

/* With no `elements`, NumPy allocates them. */
static PyObject *array_like(const tq_tensor *tensor, void *elements, int flags) {
    PyArray_Descr *descr = tq_py_descr_of(tensor->dtype);
    if (!descr)
        return NULL;
    Py_INCREF(descr);
    return PyArray_NewFromDescr(&PyArray_Type, descr, tensor->rank, tensor->shape, NULL, elements,
                                flags, NULL);
}

static PyObject *pinning_array(tq_tensor *tensor, int flags) {
    pin *base = PyObject_New(pin, &pin_type);
    if (!base)
        return NULL;
    base->tensor = tq_keep(tensor);
    PyObject *array = array_like(tensor, tensor->data ? tensor->data : tensor, flags);
    if (!array)
        Py_DECREF(base);
    else if (PyArray_SetBaseObject((PyArrayObject *)array, &base->ob_base) < 0)
        Py_CLEAR(array);
    return array;
}

PyObject *tq_py_array_over(tq_tensor *tensor) {
    return pinning_array(tensor, NPY_ARRAY_WRITEABLE);
}

static PyObject *short_copy(const tq_tensor *tensor) {
    PyObject *array = array_like(tensor, NULL, 0);
    if (array)
        copy_bytes(PyArray_DATA((PyArrayObject *)array), tensor->data, tq_bytes_of(tensor));
    return array;
}

static PyObject *pooled_copy(const tq_tensor *tensor) {
    tq_tensor *copy;
    if (!tq_py_check(tq_tensor_new(tensor->dtype, tensor->rank, tensor->shape, &copy)))
        return NULL;
    copy_bytes(copy->data, tensor->data, tq_bytes_of(tensor));
    PyObject *array = tq_py_array_over(copy);
    tq_drop(copy);
    return array;
}

PyObject *tq_py_from_tensor(tq_tensor *tensor, tq_py_access access) {
    if (access == TQ_PY_VIEW)
        return pinning_array(tensor, 0);
    if (tq_is_writable(tensor))
        return tq_py_array_over(tensor);
    return tq_bytes_of(tensor) <= SHORT_COPY ? short_copy(tensor) : pooled_copy(tensor);
}

/* ---- To tensors ---- */

static void release_keeper(void *keeper) {
    PyGILState_STATE gil = PyGILState_Ensure();
    Py_DECREF(keeper);
    PyGILState_Release(gil);
}

static const tq_owner_ops keeper_ops = {.release = release_keeper, .borrowed = true};

static tq_tensor *dense_tensor(PyObject *keeper, tq_dtype dtype, int rank, const int64_t *shape,
                               const void *elements, size_t size, tq_py_access access) {
    tq_tensor *tensor;
    if (access == TQ_PY_VIEW && size > SHORT_COPY) {
        tq_owner owner = {&keeper_ops, keeper};
        if (!tq_py_check(tq_tensor_over(owner, dtype, rank, shape, elements, &tensor)))
            return NULL;
        Py_INCREF(keeper);
    } else {
        if (!tq_py_check(tq_tensor_new(dtype, rank, shape, &tensor)))
            return NULL;
        copy_bytes(tensor->data, elements, size);
    }
    return tensor;
}

tq_tensor *tq_py_bytes_tensor(PyObject *keeper, const void *bytes, Py_ssize_t size,
                              tq_py_access access) {
    return dense_tensor(keeper, TQ_UINT8, 1, &size, bytes, (size_t)size, access);
}

/* NumPy puts the elements in C order and this machine's byte order. */
static tq_tensor *gathered_tensor(PyArrayObject *array, tq_dtype dtype) {
    tq_tensor *tensor;
    if (!tq_py_check(tq_tensor_new(dtype, PyArray_NDIM(array), PyArray_DIMS(array), &tensor)))
        return NULL;
    PyArray_Descr *native = PyArray_DescrNewByteorder(PyArray_DESCR(array), NPY_NATIVE);
    PyObject *target =
        native ? PyArray_NewFromDescr(&PyArray_Type, native, tensor->rank, tensor->shape, NULL,
                                      tensor->data, NPY_ARRAY_WRITEABLE, NULL)
               : NULL;
    if (!target || PyArray_CopyInto((PyArrayObject *)target, array) < 0) {
        tq_drop(tensor);
        tensor = NULL;
    }
    Py_XDECREF(target);
    return tensor;
}

static tq_tensor *tensor_of_array(PyArrayObject *array, tq_py_access access) {
    tq_dtype dtype;
    if (!supported_dtype(PyArray_DESCR(array), &dtype))
        return NULL;
    if (!PyArray_ISCARRAY_RO(array))
        return gathered_tensor(array, dtype);
    size_t size = tq_dtypes[dtype].size;
    for (int axis = 0; axis < PyArray_NDIM(array); axis++)
        size *= (size_t)PyArray_DIM(array, axis);
    return dense_tensor((PyObject *)array, dtype, PyArray_NDIM(array), PyArray_DIMS(array),
                        PyArray_DATA(array), size, access);
}

static PyObject *as_array(PyObject *value) {
    if (PyArray_Check(value))
        return PyObject_HasAttrString(value, "_mask")
                   ? PyErr_Format(PyExc_TypeError, "a masked array would lose its mask")
                   : Py_NewRef(value);
    if (PyArray_IsScalar(value, Generic))
        return PyArray_FromScalar(value, NULL);
    if (PyObject_HasAttr(value, dlpack_name) && !PyType_Check(value))
        return tq_py_from_dlpack(value);
    return PyErr_Format(PyExc_TypeError, "a value of type %s is not supported",
                        Py_TYPE(value)->tp_name);
}

tq_tensor *tq_py_to_tensor(PyObject *value, tq_py_access access) {
    PyObject *array = PyArray_CheckExact(value) ? Py_NewRef(value) : as_array(value);
    tq_tensor *tensor = array ? tensor_of_array((PyArrayObject *)array, access) : NULL;
    Py_XDECREF(array);
    return tensor;
}

static bool convert_descr(PyObject *description, PyArray_Descr **descr) {
    bool converted = description && PyArray_DescrConverter(description, descr);
    Py_XDECREF(description);
    return converted;
}

int tq_py_add_arrays(PyObject *module) {
    (void)module;
    for (tq_dtype dtype = 0; dtype < TQ_DTYPE_COUNT; dtype++)
        if (dtype != TQ_BFLOAT16 &&
            !convert_descr(PyUnicode_FromString(tq_dtype_name(dtype)), &descrs[dtype]))
            return -1;
    if (!convert_descr(Py_BuildValue("[(ss)]", "bfloat16", "uint16"), &bfloat16_bits))
        return -1;
    dlpack_name = PyUnicode_InternFromString("__dlpack__");
    return dlpack_name ? PyType_Ready(&pin_type) : -1;
}
