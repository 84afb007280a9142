"""The names that `tenq` offers for ops and programs, besides one for each op and dtype."""

from typing import Any

from ..device import (
    CPUPlace,
    CUDAPlace,
    get_device,
    is_compiled_with_cuda,
    set_device,
)
from .control import case, cond, switch_case, while_loop
from .dtypes import DTYPES, VarType
from .executor import EOFException, Executor
from .mode import disable_static, enable_static, in_dynamic_mode
from .operand import FUNCTIONS
from .ops import call, create_global_var, create_tensor, data, to_tensor
from .program import (
    Block,
    Program,
    default_main_program,
    default_startup_program,
    load,
    program_guard,
)
from .runs import Run
from .scope import Scope, global_scope, scope_guard
from .seeds import seed
from .switch import Switch, While
from .tensor import Tensor
from .variable import Variable

__all__ = [
    "Block", "CPUPlace", "CUDAPlace", "EOFException", "Executor", "Program", "Run", "Scope",
    "Switch", "Tensor", "Variable", "While", "call", "case", "cond", "create_global_var",
    "create_tensor", "data", "default_main_program", "default_startup_program", "disable_static",
    "enable_static", "get_device", "global_scope", "in_dynamic_mode", "is_compiled_with_cuda",
    "load", "program_guard", "scope_guard", "seed", "set_device", "switch_case", "to_tensor",
    "while_loop",
]  # fmt: skip

NAMES: dict[str, Any] = {
    **FUNCTIONS,
    **DTYPES,
    "dtype": VarType,
    **{name: globals()[name] for name in __all__},
}
