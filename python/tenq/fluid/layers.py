"""Paddle's `fluid.layers`: its older signatures and dtype lists. Any other op is as in `tenq`."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from ..programs import mode, ops
from ..programs.api import (
    Switch,
    Variable,
    While,
    case,
    cond,
    create_global_var,
    create_tensor,
    switch_case,
    while_loop,
)
from ..programs.dtypes import DTypeLike, dtype_name
from ..programs.operand import FUNCTIONS
from ..programs.slots import OLD_NAMES, check_last_axis
from ..programs.table import apply

__all__ = [
    "Switch", "While", "argmax", "argmin", "assign", "case", "cond", "create_global_var",
    "create_tensor", "data", "equal", "fill_constant", "greater_equal", "greater_than", "increment",
    "less_equal", "less_than", "not_equal", "ones", "ones_like", "split", "switch_case",
    "while_loop", "zeros", "zeros_like",
]  # fmt: skip

_NUMBERS = ("float32", "float64", "int32", "int64")
_FILLED = ("bool", "float16", "uint8", "int16", "complex64", "complex128", *_NUMBERS)


def _check_dtype(dtype: DTypeLike, allowed: Collection[str], op: str) -> None:
    if mode.current().building and dtype is not None and dtype_name(dtype) not in allowed:
        raise TypeError(f"fluid.layers.{op} does not take {dtype_name(dtype)}, but tenq.{op} does")


def _check_number(x: Any, op: str) -> None:
    if mode.current().building and not isinstance(x, Variable):
        raise TypeError(f"fluid.layers.{op} takes a Variable, not {type(x).__name__}")
    _check_dtype(getattr(x, "dtype", None), _NUMBERS, op)


def data(
    name: str,
    shape: Sequence[int | None],
    append_batch_size: bool = True,
    dtype: DTypeLike = "float32",
    lod_level: int = 0,
) -> Variable:
    """A fed variable. It gains a first axis of any size, unless its shape has such an axis."""
    has_batch = any(size is None or size < 0 for size in shape)
    return ops.data(
        name, [-1, *shape] if append_batch_size and not has_batch else shape, dtype, lod_level
    )


def fill_constant(
    shape: Any,
    dtype: DTypeLike,
    value: Any,
    force_cpu: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    _check_dtype(dtype, _FILLED, "fill_constant")
    return ops.fill_constant(shape, dtype, value, out=out)


def zeros(shape: Any, dtype: DTypeLike, force_cpu: bool = False, name: str | None = None) -> Any:
    _check_dtype(dtype, _FILLED, "zeros")
    return apply("zeros", (shape, dtype))


def ones(shape: Any, dtype: DTypeLike, force_cpu: bool = False) -> Any:
    _check_dtype(dtype, _FILLED, "ones")
    return apply("ones", (shape, dtype))


def zeros_like(x: Any, out: Any = None) -> Any:
    return apply("zeros_like", (x,), into=ops.optional(out))


def ones_like(x: Any, out: Any = None) -> Any:
    return apply("ones_like", (x,), into=ops.optional(out))


def assign(input: Any, output: Any = None) -> Any:
    return ops.assign(input, output)


def increment(x: Any, value: float = 1.0, in_place: bool = True) -> Any:
    _check_number(x, "increment")
    return ops.increment(x if in_place else ops.assign(x), value)


def split(input: Any, num_or_sections: Any, dim: int = -1, name: str | None = None) -> Any:
    return ops.split(input, num_or_sections, dim)


def argmax(x: Any, axis: int = 0) -> Any:
    return FUNCTIONS["argmax"](x, axis)


def argmin(x: Any, axis: int = 0) -> Any:
    return FUNCTIONS["argmin"](x, axis)


def _comparison(op: str) -> Callable[..., Any]:
    def compare(x: Any, y: Any, cond: Any = None, name: str | None = None) -> Any:
        _check_number(x, op)
        if isinstance(y, Variable):
            _check_number(y, op)
        return apply(op, (x, y), into=ops.optional(cond))

    compare.__name__ = compare.__qualname__ = op
    return compare


equal = _comparison("equal")
not_equal = _comparison("not_equal")
less_equal = _comparison("less_equal")
greater_than = _comparison("greater_than")
greater_equal = _comparison("greater_equal")


def less_than(
    x: Any, y: Any, force_cpu: bool | None = None, cond: Any = None, name: str | None = None
) -> Any:
    if not isinstance(force_cpu, bool | None):
        raise TypeError("the third argument of less_than is force_cpu; give `cond` by its name")
    return _comparison("less_than")(x, y, cond)


def _elementwise(op: str) -> Callable[..., Any]:
    def layer(x: Any, y: Any, axis: int = -1, act: str | None = None, name: Any = None) -> Any:
        check_last_axis(axis)
        result = FUNCTIONS[op](x, y)
        return FUNCTIONS[act](result) if act else result

    return layer


def _reduction(op: str) -> Callable[..., Any]:
    def layer(input: Any, dim: Any = None, keep_dim: bool = False, name: Any = None) -> Any:
        return FUNCTIONS[op](input, axis=None if dim in ([], ()) else dim, keepdim=keep_dim)

    return layer


def __getattr__(name: str) -> Callable[..., Any]:
    if name.startswith("elementwise_") and name in OLD_NAMES:
        return _elementwise(OLD_NAMES[name])
    if name.startswith("reduce_") and name in OLD_NAMES:
        return _reduction(OLD_NAMES[name])
    # Here Paddle's `sum` adds a list of tensors, and is no reduction.
    if name in FUNCTIONS and name != "sum":
        return FUNCTIONS[name]
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
