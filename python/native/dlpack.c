/* Reads DLPack tensors. numpy.from_dlpack would do, but that it refuses bfloat16. */
#include "native.h"

/* The layouts and numbers are DLPack's ABI, version 1. */
typedef struct dl_tensor {
    char *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides; /* strides count elements, and NULL means C order */
    uint64_t byte_offset;
} dl_tensor;

typedef struct dl_versioned {
    uint32_t major, minor;
    void *context, (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

enum { DL_CPU = 1, DL_CUDA_HOST = 3 };
enum { DL_INT, DL_UINT, DL_FLOAT, DL_BFLOAT = 4, DL_COMPLEX, DL_BOOL };

static const uint8_t code_of_family[] = {
    [TQ_FAMILY_BOOL] = DL_BOOL,   [TQ_FAMILY_SIGNED] = DL_INT,      [TQ_FAMILY_UNSIGNED] = DL_UINT,
    [TQ_FAMILY_FLOAT] = DL_FLOAT, [TQ_FAMILY_COMPLEX] = DL_COMPLEX,
};

static PyArray_Descr *descr_of(const dl_tensor *tensor) {
    for (tq_dtype dtype = 0; dtype < TQ_DTYPE_COUNT && tensor->lanes == 1; dtype++) {
        int code = dtype == TQ_BFLOAT16 ? DL_BFLOAT : code_of_family[tq_dtypes[dtype].family];
        if (code == tensor->code && tq_dtypes[dtype].size * 8 == tensor->bits)
            return tq_py_descr_of(dtype);
    }
    PyErr_Format(PyExc_TypeError, "the DLPack dtype of code %d and %d bits is not supported",
                 tensor->code, tensor->bits * tensor->lanes);
    return NULL;
}

/* PyTorch negates some tensors lazily, and would export those with the wrong sign. */
static PyObject *find_export(PyObject *value) {
    PyObject *resolved = PyObject_HasAttrString(value, "resolve_neg")
                             ? PyObject_CallMethod(value, "resolve_neg", NULL)
                             : Py_NewRef(value);
    PyObject *export = resolved ? PyObject_GetAttrString(resolved, "__dlpack__") : NULL;
    Py_XDECREF(resolved);
    return export;
}

static PyObject *export_capsule(PyObject *value) {
    PyObject *export = find_export(value);
    PyObject *keywords = export ? Py_BuildValue("{s(ii)}", "max_version", 1, 0) : NULL;
    PyObject *capsule = keywords ? PyObject_VectorcallDict(export, NULL, 0, keywords) : NULL;
    /* A library from before version 1 does not know the keyword. */
    if (keywords && !capsule && PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear();
        capsule = PyObject_CallNoArgs(export);
    }
    Py_XDECREF(keywords);
    Py_XDECREF(export);
    return capsule;
}

static const dl_tensor *tensor_in(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor"))
        return PyCapsule_GetPointer(capsule, "dltensor");
    if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
        const dl_versioned *versioned = PyCapsule_GetPointer(capsule, "dltensor_versioned");
        if (versioned->major == 1)
            return &versioned->tensor;
    }
    PyErr_SetString(PyExc_TypeError, "__dlpack__ gave no tensor of a known version");
    return NULL;
}

static PyObject *array_over(const dl_tensor *tensor) {
    if (tensor->device_type != DL_CPU && tensor->device_type != DL_CUDA_HOST)
        return PyErr_Format(PyExc_TypeError, "the tensor is not in host memory: copy it there");
    size_t count;
    PyArray_Descr *descr = descr_of(tensor);
    if (!descr || !tq_py_check(tq_shape_count(TQ_UINT8, tensor->rank, tensor->shape, &count)))
        return NULL;
    npy_intp strides[TQ_MAX_RANK];
    for (int axis = 0; axis < tensor->rank && tensor->strides; axis++)
        strides[axis] = tensor->strides[axis] * PyDataType_ELSIZE(descr);
    if (count > 0 && !tensor->data)
        return PyErr_Format(PyExc_TypeError, "the tensor has no memory");
    Py_INCREF(descr);
    return PyArray_NewFromDescr(&PyArray_Type, descr, tensor->rank, tensor->shape,
                                tensor->strides && count > 0 ? strides : NULL,
                                count > 0 ? tensor->data + tensor->byte_offset : NULL, 0, NULL);
}

/* The capsule is never marked as used, so it frees the tensor when the array lets go of it. */
PyObject *tq_py_from_dlpack(PyObject *value) {
    PyObject *capsule = export_capsule(value);
    const dl_tensor *tensor = capsule ? tensor_in(capsule) : NULL;
    PyObject *array = tensor ? array_over(tensor) : NULL;
    if (!array)
        Py_XDECREF(capsule);
    else if (PyArray_SetBaseObject((PyArrayObject *)array, capsule) < 0)
        Py_CLEAR(array);
    return array;
}
