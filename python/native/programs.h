/* What the files that bind programs share. The rules of native.h hold here too. */
#pragma once

#include "native.h"

/* ---- arguments.c ---- */

typedef struct tq_py_args {
    tq_arg *items;
    size_t count;
    size_t tensor_bytes;
} tq_py_args;

/*
 * From a tuple, and a dict or NULL. False with no exception if one is not plain: None, a number, a
 * str, a Name, a dtype, a Tensor, an array, or a list or tuple of those. Release them whatever the
 * result.
 */
bool tq_py_args_read(PyObject *positional, PyObject *keyed, tq_py_access access, tq_py_args *args);
void tq_py_args_release(tq_py_args *args);

/* The UTF-8 of a str that has no NUL, borrowed from it. */
const char *tq_py_text(PyObject *text);
/* The texts of a tuple, borrowed from it, and then NULL. Free the array with PyMem_Free. */
const char **tq_py_texts(PyObject *tuple);

/* ---- eager.c ---- */

typedef struct tq_py_tensor {
    PyObject ob_base;
    tq_tensor *tensor;
} tq_py_tensor;

extern PyTypeObject tq_py_tensor_type;

/* (dtype name, shape tuple), with None for either if it is unknown. */
PyObject *tq_py_from_type(const tq_type *type);

/* ---- programs.c ---- */

typedef struct tq_py_pipeline {
    PyObject ob_base;
    tq_pipeline *pipeline;
    PyObject *callbacks; /* a list that keeps alive what its user ops call */
} tq_py_pipeline;

extern PyTypeObject tq_py_pipeline_type;

/* ---- calls.c ---- */

/*
 * Registers a user op that borrows `callback`, a pair. Its first member takes the inputs and
 * returns a tuple of outputs. The second takes an exception and returns a message, or None to end
 * the input.
 */
tq_status tq_py_register_call(const char *name, size_t inputs, size_t outputs, PyObject *callback);

int tq_py_add_arguments(PyObject *module);
int tq_py_add_eager(PyObject *module);
int tq_py_add_calls(PyObject *module);
int tq_py_add_scopes(PyObject *module);
int tq_py_add_runs(PyObject *module);

/* ---- scopes.c ---- */

typedef struct tq_py_scope {
    PyObject ob_base;
    tq_scope *scope;
} tq_py_scope;

extern PyTypeObject tq_py_scope_type;
