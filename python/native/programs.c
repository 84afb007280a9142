#include "native.h"

int tq_py_add_programs(PyObject *module) {
    (void)module;
    return 0;
}
