/*
 * What the files of the extension share. Unless it says otherwise, a function here needs the GIL,
 * and returns NULL or false with an exception set.
 */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL tq_py_numpy_api
#ifndef TQ_PY_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "core/item.h"

/* For a PyMethodDef whose function is not a plain PyCFunction. */
#define TQ_PY_METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* ---- module.c: errors, waits and forks ---- */

/* Raises the class that stands for `status`, with tq_last_error(), unless an exception is set. */
PyObject *tq_py_raise(tq_status status);
PyObject *tq_py_raise_as(PyObject *type);

static inline bool tq_py_check(tq_status status) {
    return TQ_LIKELY(status == TQ_OK) || tq_py_raise(status);
}

/* A new reference to `module.name`. */
PyObject *tq_py_import(const char *module, const char *name);

/*
 * Between these two the GIL is released, and the main thread's waits run signal handlers. One that
 * raises ends the wait with TQ_INTERRUPTED, and its exception stays set. Pairs may nest.
 */
PyThreadState *tq_py_begin_wait(void);
void tq_py_end_wait(PyThreadState *thread);

/* The status of `call`, made between the two. */
#define TQ_PY_WAIT(call)                            \
    ({                                              \
        PyThreadState *waiter = tq_py_begin_wait(); \
        tq_status waited = (call);                  \
        tq_py_end_wait(waiter);                     \
        waited;                                     \
    })

/* A number of seconds that is not negative, or None for TQ_FOREVER. An "O&" converter. */
int tq_py_timeout(PyObject *value, void *seconds);

/*
 * One more in a forked child than in its parent. An object notes it when made: if it has changed,
 * the object's threads are gone and its locks may be held, so it must not be used, nor freed.
 */
extern unsigned tq_py_forks;

/* ---- arrays.c ---- */

/* From here on a copy releases the GIL: it takes far longer than handing that to another thread. */
#define TQ_PY_LONG_COPY ((size_t)256 << 10)

/* Borrowed. */
PyArray_Descr *tq_py_descr_of(tq_dtype dtype);
/* Whatever the byte order. TQ_ANY_DTYPE, with no exception, if tenq has no such dtype. */
tq_dtype tq_py_dtype_of(PyArray_Descr *descr);
/* The tq_dtype for "bfloat16" or anything that numpy.dtype takes. An "O&" converter. */
int tq_py_dtype(PyObject *value, void *dtype);

typedef enum tq_py_access {
    TQ_PY_OWN, /* the result shares no bytes with anything that can still be used */
    /*
     * No copy where none is needed. An array is then read-only, and pins its tensor. A tensor sees
     * later writes to the value and takes the GIL to be freed, so it suits only a call that keeps
     * no reference.
     */
    TQ_PY_VIEW,
} tq_py_access;

/* From a NumPy array or scalar, or a DLPack tensor. Anything else is a TypeError. */
tq_tensor *tq_py_to_tensor(PyObject *value, tq_py_access access);
/* Borrows `tensor`. With TQ_PY_OWN the array may take over its bytes, if the caller's reference is
 * the only one: so release that next. */
PyObject *tq_py_from_tensor(tq_tensor *tensor, tq_py_access access);
/* A writable array over the tensor's bytes, which it pins. */
PyObject *tq_py_array_over(tq_tensor *tensor);
/* A uint8 tensor for `size` bytes that `keeper` keeps alive. */
tq_tensor *tq_py_bytes_tensor(PyObject *keeper, const void *bytes, Py_ssize_t size,
                              tq_py_access access);

/* ---- dlpack.c ---- */

/* A NumPy array over the memory of an object that has __dlpack__. */
PyObject *tq_py_from_dlpack(PyObject *value);

/* ---- to_item.c and from_item.c: nested values, as docs/python.md lists them ---- */

tq_item *tq_py_to_item(PyObject *value, tq_py_access access);
/* Borrows `item`, as tq_py_from_tensor does. */
PyObject *tq_py_from_item(tq_item *item, tq_py_access access);

/* ---- The parts of the module. Each returns 0, or -1 with an exception set. ---- */

int tq_py_add_arrays(PyObject *module);
int tq_py_add_queues(PyObject *module);
int tq_py_add_programs(PyObject *module);

/* The handle of a tenq.Queue, borrowed from it. A TypeError for anything else. */
tq_queue *tq_py_queue_handle(PyObject *queue);
