"""Every op as a function. Those below replace the table's, since Paddle's signature differs."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from .. import _native
from ..device import PlaceLike, check_place
from . import mode, names
from .callback import Callback
from .dtypes import DTypeLike, dtype_name
from .operand import FUNCTIONS
from .program import default_main_program, default_startup_program, program_for
from .recording import Op
from .table import ROWS, apply, make_function
from .tensor import Tensor, constant, constant_for, is_plain
from .variable import Variable

FUNCTIONS.update((name, make_function(row)) for name, row in ROWS.items())
_table_fill, _table_sum = FUNCTIONS["fill_constant"], FUNCTIONS["sum"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _replaces(function: _Function) -> _Function:
    FUNCTIONS[function.__name__] = function
    return function


def _stand_in(op: str, function: Callable[..., Any]) -> None:
    function.__name__ = function.__qualname__ = op
    function.__doc__ = ROWS[op].summary
    _replaces(function)


def optional(target: Any) -> list[Any]:
    return [] if target is None else [target]


def _fill_value(value: Any) -> dict[str, Any]:
    if value is None:
        raise TypeError("a fill needs a value")
    return {"str_value" if isinstance(value, str) else "value": value}


@_replaces
def fill_constant(
    shape: Any,
    dtype: DTypeLike,
    value: Any,
    force_cpu: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """A tensor of one value, which may be a number, its text, or a tensor of one element."""
    dtype = dtype_name(dtype)
    if getattr(out, "dtype", None) is not None and dtype_name(out.dtype) != dtype:
        raise TypeError(f"fill_constant makes {dtype}, but `out` is {out.dtype}")
    if isinstance(value, float) and "int" in dtype:
        value = int(value)
    elif isinstance(value, int) and "int" not in dtype:
        value = float(value)
    keyed = _fill_value(value)
    if out is None:
        return _table_fill(shape, dtype, **keyed)
    return apply("fill_constant", (shape, dtype), keyed, into=[out])


@_replaces
def full(shape: Any, fill_value: Any, dtype: DTypeLike = None, name: str | None = None) -> Any:
    """A tensor of `fill_value`, float32 by default."""
    return fill_constant(shape, "float32" if dtype is None else dtype, fill_value)


@_replaces
def full_(x: Any, shape: Any, value: Any, dtype: DTypeLike = None, place: PlaceLike = None) -> Any:
    """Fills `x` in place, and gives it this shape and dtype."""
    check_place(place)
    dtype = x.dtype if dtype is None else dtype
    return apply("fill_constant", (shape, dtype), _fill_value(value), into=[x])


@_replaces
def assign(x: Any, output: Any = None) -> Any:
    """The value of `x`, in `output` if there is one. A number gets the shape [1]."""
    if is_plain(x):
        is_scalar = not isinstance(x, list | tuple)
        x = [x] if is_scalar and getattr(output, "ndim", None) != 0 else x
        x = constant_for(output, x)
    return apply("assign", (x,), into=optional(output))


def check_single(x: Any, op: str) -> None:
    shape = getattr(x, "shape", None)
    if shape is not None and -1 not in shape and math.prod(shape) != 1:
        raise ValueError(f"{op} takes one element, not shape {list(shape)}")


@_replaces
def increment(x: Any, value: float = 1.0, name: str | None = None) -> Any:
    """Adds `value` to the one element of `x`, in place."""
    check_single(x, "increment")
    return apply("increment", (x, value), into=[x])


@_replaces
def sum(
    x: Any,
    axis: int | Sequence[int] | None = None,
    dtype: DTypeLike = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Any:
    """The sum along one axis, a list of them, or all. The elements are first cast to `dtype`."""
    if dtype is None:
        return _table_sum(x, axis, keepdim or None)
    cast = FUNCTIONS["cast"]
    return cast(_table_sum(cast(x, dtype), axis, keepdim), dtype)


@_replaces
def split(x: Any, num_or_sections: Any, axis: int = 0, name: str | None = None) -> Any:
    """A list of that many equal parts, or of parts with those lengths. One may be -1: the rest."""
    count = len(num_or_sections) if isinstance(num_or_sections, list | tuple) else num_or_sections
    return apply("split", (x, num_or_sections, axis), outputs=count)


def _with_index_dtype(op: str) -> None:
    def function(
        x: Any,
        axis: int | None = None,
        keepdim: bool = False,
        dtype: DTypeLike = "int64",
        name: str | None = None,
    ) -> Any:
        indices = plain(x, axis, keepdim or None)
        return indices if dtype_name(dtype) == "int64" else indices.astype(dtype)

    plain = FUNCTIONS[op]
    _stand_in(op, function)


def _with_out(op: str) -> None:
    def binary(x: Any, y: Any, out: Any = None, name: str | None = None) -> Any:
        return plain(x, y) if out is None else apply(op, (x, y), into=[out])

    def unary(x: Any, out: Any = None, name: str | None = None) -> Any:
        return plain(x) if out is None else apply(op, (x,), into=[out])

    plain = FUNCTIONS[op]
    _stand_in(op, binary if len(ROWS[op].params) == 2 else unary)


_with_index_dtype("argmax")
_with_index_dtype("argmin")
for _op in ROWS:
    if _op.startswith(("logical_", "bitwise_")):
        _with_out(_op)


@_replaces
def dequeue(
    queue: Any,
    batch: int | None = None,
    linger: float | None = None,
    fields: Sequence[str] | None = None,
    prefetch: int | None = None,
    *,
    outputs: int | None = None,
) -> Any:
    """Takes the next item from a Queue, or from the scope's queue of that name.

    Up to `batch` items are stacked, within `linger` seconds of the first. The result is the whole
    item, or a list of its members: those named in `fields`, or all `outputs` of them in order.
    """
    keyed = {"batch": batch, "linger": linger, "fields": fields, "prefetch": prefetch}
    count = len(fields) if outputs is None and fields is not None else outputs
    return apply("dequeue", (queue,), keyed, outputs=count)


# ---- What is not in the table ----


def to_tensor(
    data: Any, dtype: DTypeLike = None, place: PlaceLike = None, stop_gradient: bool = True
) -> Any:
    """A copy of an array, a number or nested lists. Python's floats are float32 by default."""
    check_place(place)
    if isinstance(data, Variable):
        return assign(data) if dtype is None else data.astype(dtype)
    tensor = constant(data, dtype)
    return apply("assign", (tensor,)) if mode.current().building else tensor


def data(
    name: str,
    shape: Iterable[int | None] | None = None,
    dtype: DTypeLike = None,
    lod_level: int = 0,
) -> Variable:
    """A variable that is fed to each step. With no shape or dtype it takes any item."""
    if not mode.current().building:
        raise AssertionError("data needs a program: call it inside program_guard")
    if not isinstance(name, str):
        raise TypeError(f"a variable's name is a str, not {name!r}")
    program = default_main_program()
    dtype = "float32" if dtype is None and shape is not None else dtype
    variable = program.global_block().create_var(name, shape, dtype, lod_level=lod_level)
    if variable._is_written or variable.persistable:
        raise ValueError(f"'{name}' is already a variable of this program")
    program._read(variable)
    return variable


def create_tensor(dtype: DTypeLike, name: str | None = None, persistable: bool = False) -> Variable:
    """A variable with no value yet."""
    block = default_main_program().current_block()
    return block.create_var(name, dtype=dtype_name(dtype), persistable=persistable)


def create_global_var(
    shape: Sequence[int],
    value: Any,
    dtype: DTypeLike,
    persistable: bool = False,
    force_cpu: bool = False,
    name: str | None = None,
) -> Any:
    """A variable in the scope, which the startup program fills with `value`."""
    shape = shape.tolist() if isinstance(shape, np.ndarray) else shape
    value = np.asarray(value).item() if isinstance(value, np.ndarray | Tensor) else value
    if not mode.current().building:
        return fill_constant(shape, dtype, value)
    main, startup = default_main_program(), default_startup_program()
    dtype, name = dtype_name(dtype), names.generate("global_var") if name is None else name
    first = startup.global_block().create_var(name, shape, dtype, persistable=True)
    with mode.guard(mode.Mode(True, startup, startup)):
        fill_constant(shape, dtype, value, out=first)
    variable = main.global_block().create_var(name, shape, dtype, persistable=True)
    main._first_values[name] = startup.current_block().ops[-1]
    return variable


def call(
    function: Callable[..., Any], *args: Any, outputs: int | None = None, workers: int | None = None
) -> Any:
    """`function(*args)` as a node of the program, on a thread of its own.

    A variable arrives as an array or an item, and any other argument as it is. The function returns
    an item, or a tuple of `outputs` items. With `outputs=0` it is an effect. With no variables it
    is a source, and ends the run by raising StopIteration. `workers=N` calls it for N steps at
    once, and keeps their order.
    """
    if not callable(function):
        raise TypeError(f"call takes a function, not {type(function).__name__}")
    count = 1 if outputs is None else outputs
    if not 0 <= count <= _native.MAX_OPERANDS:
        raise ValueError(f"a call cannot give {count} values")
    positions = [i for i, arg in enumerate(args) if isinstance(arg, Variable)]
    values = [arg.numpy() if isinstance(arg, Tensor) else arg for arg in args]
    callback = Callback(function, values, positions, outputs)
    results: Sequence[Any]
    if program := program_for(*args):
        op = "python_" + re.sub(r"\W", "", getattr(function, "__name__", ""), flags=re.ASCII)[:64]
        inputs = tuple(program._read(args[position]) for position in positions)
        keyed = {} if workers is None else {"workers": workers}
        targets = tuple(program._new_name("call") for _ in range(count))
        results = program._add(Op(targets, op, inputs, keyed, callback))
    else:
        results = [Tensor(v) if isinstance(v, np.ndarray | np.generic) else v for v in callback()]
    return results[0] if outputs is None else list(results) if outputs else None
