"""Times a statement as an op of a .tq program, through fire.c."""

import ctypes
import os
import time
from ctypes import byref, c_int64, c_size_t, c_void_p

library = ctypes.CDLL(os.path.join(os.environ.get("BUILT", "build/bench/sweep"), "fire.so"))
library.tq_last_error.restype = ctypes.c_char_p


def check(status):
    if status:
        raise RuntimeError(library.tq_last_error().decode())


def scope_of(arrays):
    scope, tensor, dtype = c_void_p(), c_void_p(), ctypes.c_int()
    check(library.tq_scope_new(byref(scope)))
    for name, array in arrays.items():
        check(library.tq_dtype_parse(array.dtype.name.encode(), byref(dtype)))
        shape, elements = (c_int64 * array.ndim)(*array.shape), c_void_p(array.ctypes.data)
        check(library.tq_tensor_from(dtype, array.ndim, shape, elements, byref(tensor)))
        check(library.tq_scope_set(scope, name.encode(), tensor))
        library.tq_tensor_release(tensor)
    return scope


class Timer:
    """Like timeit's."""

    def __init__(self, statement, names, scope):
        results = "a, b" if statement.startswith("split") else "a"
        declarations = "".join(f"data {name}; " for name in names)
        text = f"program p {{ {declarations}{results} = {statement} }}"
        self.pipeline, self.scope = c_void_p(), scope
        check(library.tq_pipeline_parse(text.encode(), None, byref(self.pipeline)))

    def timeit(self, number):
        start = time.perf_counter()
        check(library.sweep_fire(self.pipeline, self.scope, c_size_t(number)))
        return time.perf_counter() - start
