"""Paddle's `static` namespace."""

from ..device import CPUPlace
from ..programs.api import (
    Executor,
    Program,
    Scope,
    Variable,
    create_global_var,
    data,
    default_main_program,
    default_startup_program,
    global_scope,
    program_guard,
    scope_guard,
)
from . import nn

__all__ = [
    "Executor", "Program", "Scope", "Variable", "cpu_places", "create_global_var", "data",
    "default_main_program", "default_startup_program", "global_scope", "nn", "program_guard",
    "scope_guard",
]  # fmt: skip


def cpu_places(device_count: int | None = None) -> list[CPUPlace]:
    return [CPUPlace()] * (device_count or 1)
