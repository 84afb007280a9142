"""Paddle's `fluid.framework`."""

from ..programs.api import (
    Block,
    Program,
    Variable,
    default_main_program,
    default_startup_program,
    program_guard,
)
from ..programs.api import in_dynamic_mode as in_dygraph_mode
from ..programs.dtypes import DTYPES, DTypeLike, VarType, dtype_name

__all__ = [
    "Block", "Program", "Variable", "convert_np_dtype_to_dtype_", "default_main_program",
    "default_startup_program", "in_dygraph_mode", "program_guard",
]  # fmt: skip


def convert_np_dtype_to_dtype_(np_dtype: DTypeLike) -> VarType:
    return DTYPES[dtype_name(np_dtype)]
