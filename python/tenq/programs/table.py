"""A function for each row of the C op table."""

import inspect
import itertools
import operator
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from . import mode
from .dtypes import VarType, dtype_name
from .program import Program, program_for
from .recording import Op
from .tensor import Tensor
from .variable import Variable

ANY_OUTPUTS = -1


class Param(NamedTuple):
    name: str
    optional: int
    tensor: int
    variadic: int


class Row(NamedTuple):
    name: str
    summary: str
    outputs: int
    pure: int
    in_place: int
    params: tuple[Param, ...]

    def takes_tensor(self, place: int | str) -> bool:
        """For an argument at this position, or with this key."""
        for position, param in enumerate(self.params):
            if place in (position, param.name) or (param.variadic and isinstance(place, int)):
                return bool(param.tensor)
        return False


ROWS = {
    row[0]: Row(*row[:5], tuple(itertools.starmap(Param, row[5])))
    for row in itertools.takewhile(bool, map(_native.describe_op, itertools.count()))
    if row
}


def _plain(value: Any, program: Program | None, is_tensor: bool) -> Any:
    """The argument as the extension takes it. A program keeps it, so there it is a copy."""
    if value is None or type(value) in (bool, int, float, complex) or isinstance(value, str):
        return value
    if isinstance(value, list | tuple | range):
        return [_plain(member, program, False) for member in value]
    if isinstance(value, Variable) and program:
        return program._read(value)
    if isinstance(value, _native.Queue) and program:
        return program._name_queue(value)
    if isinstance(value, VarType | np.dtype | type):
        return dtype_name(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, np.generic):
        return Tensor(value) if is_tensor else value.item()
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    return Tensor(value._view() if isinstance(value, Tensor) else value)


def apply(
    op: str,
    args: Sequence[Any],
    keyed: dict[str, Any] | None = None,
    *,
    outputs: int | None = None,
    into: Sequence[Any] = (),
    program: Program | None = None,
) -> Any:
    """Adds the op to a program, or runs it.

    Its results go `into` the given variables or tensors, or else new ones. They come as a list if
    there are several, or if `outputs` is given.
    """
    row, keyed = ROWS[op], keyed or {}
    program = program or program_for(*into, *args, *keyed.values())
    if not program and not row.pure:
        raise ValueError(f"{op} runs only in a program: call it inside program_guard")
    count = len(into) or (abs(row.outputs) if outputs is None else operator.index(outputs))
    if not 0 <= count <= _native.MAX_OPERANDS:
        raise ValueError(f"{op} cannot give {count} values")
    for target in into:
        if not isinstance(target, Variable if program else Tensor):
            raise TypeError(f"{op} cannot put its result in a {type(target).__name__}")
    args = tuple(_plain(arg, program, row.takes_tensor(i)) for i, arg in enumerate(args))
    keyed = {k: _plain(v, program, row.takes_tensor(k)) for k, v in keyed.items() if v is not None}
    while args and args[-1] is None:
        args = args[:-1]
    results: Sequence[Any]
    if program:
        names = [program._own(target).name for target in into]
        names = names or [program._new_name(op.rstrip("_")) for _ in range(count)]
        results = program._add(Op(tuple(names), op, args, keyed))
    else:
        results = Tensor._evaluate(op, args, keyed, count)
        for target, result in zip(into, results, strict=False):
            target._become(result)
    results = into or results
    if outputs is not None or count > 1:
        return list(results)
    return results[0] if results else None


def _signature(row: Row) -> inspect.Signature:
    parameter = inspect.Parameter
    kind: Any = parameter.POSITIONAL_OR_KEYWORD
    listed = []
    for param in row.params:
        if param.variadic:
            listed.append(parameter(param.name, parameter.VAR_POSITIONAL))
            kind = parameter.KEYWORD_ONLY
        else:
            default = None if param.optional else parameter.empty
            listed.append(parameter(param.name, kind, default=default))
    listed.append(parameter("name", kind, default=None))
    if row.outputs == ANY_OUTPUTS:
        listed.append(parameter("outputs", parameter.KEYWORD_ONLY, default=None))
    return inspect.Signature(listed)


def make_function(row: Row) -> Callable[..., Any]:
    op, current, evaluate = row.name, mode.current, Tensor._evaluate
    is_simple = row.pure and row.outputs == 1 and not row.in_place
    # Paddle's ops end with a `name`, which labels nothing here.
    name_position = -1 if any(param.variadic for param in row.params) else len(row.params)

    def function(*args: Any, name: str | None = None, **keyed: Any) -> Any:
        if len(args) - 1 == name_position and isinstance(args[-1], str | None):
            args = args[:-1]
        if is_simple and not current().building:
            result = evaluate(op, args, keyed)
            if result is not NotImplemented:
                return result
        first = args[0] if args else keyed.get(row.params[0].name)
        into = [first] if row.in_place else []
        outputs = keyed.pop("outputs", None) if row.outputs == ANY_OUTPUTS else None
        return apply(op, args, keyed, outputs=outputs, into=into)

    function.__name__ = function.__qualname__ = op
    function.__module__ = "tenq"
    function.__doc__ = row.summary
    vars(function)["__signature__"] = _signature(row)
    return function
