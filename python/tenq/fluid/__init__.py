"""Paddle's `fluid` namespace, which later versions call `base`."""

from ..programs import names as unique_name
from ..programs.api import (
    CPUPlace,
    CUDAPlace,
    Executor,
    Program,
    Scope,
    Variable,
    data,
    default_main_program,
    default_startup_program,
    global_scope,
    is_compiled_with_cuda,
    program_guard,
    scope_guard,
)
from . import core, dygraph, executor, framework, layers

__all__ = [
    "CPUPlace", "CUDAPlace", "Executor", "Program", "Scope", "Variable", "core", "data",
    "default_main_program", "default_startup_program", "dygraph", "executor", "framework",
    "global_scope", "is_compiled_with_cuda", "layers", "program_guard", "scope_guard",
    "unique_name",
]  # fmt: skip
