"""The operators and methods that variables and tensors share."""

import functools
from collections.abc import Callable
from typing import Any

from .dtypes import DTypeLike

FUNCTIONS: dict[str, Callable[..., Any]] = {}
"""By op. The module `ops` fills it from the op table."""


def _operator(op: str) -> Callable[..., Any]:
    return lambda self, other: FUNCTIONS[op](self, other)


def _pair(op: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _operator(op), lambda self, other: FUNCTIONS[op](other, self)


def _equality(op: str) -> Callable[..., Any]:
    def compare(self: Any, other: Any) -> Any:
        if other is None or isinstance(other, str):
            return NotImplemented
        return FUNCTIONS[op](self, other)

    return compare


def _index_entry(entry: Any) -> Any:
    if isinstance(entry, slice):
        return [entry.start, entry.stop, entry.step]
    if isinstance(entry, list | tuple | str):
        raise TypeError(f"cannot index with {entry!r}; `gather` takes a list of positions")
    return "..." if entry is Ellipsis else entry


class Operand:
    """Operators follow NumPy 2, and each op is also a method: `x.sum(axis=0)`."""

    __slots__ = ()
    __array_priority__ = 100  # so that `array + x` comes here
    __hash__ = object.__hash__

    __add__, __radd__ = _pair("add")
    __sub__, __rsub__ = _pair("subtract")
    __mul__, __rmul__ = _pair("multiply")
    __truediv__, __rtruediv__ = _pair("divide")
    __floordiv__, __rfloordiv__ = _pair("floor_divide")
    __mod__, __rmod__ = _pair("remainder")
    __pow__, __rpow__ = _pair("pow")
    __matmul__, __rmatmul__ = _pair("matmul")
    __and__, __rand__ = _pair("bitwise_and")
    __or__, __ror__ = _pair("bitwise_or")
    __xor__, __rxor__ = _pair("bitwise_xor")
    __lt__ = _operator("less_than")
    __le__ = _operator("less_equal")
    __gt__ = _operator("greater_than")
    __ge__ = _operator("greater_equal")
    __eq__ = _equality("equal")
    __ne__ = _equality("not_equal")

    def __neg__(self) -> Any:
        return FUNCTIONS["neg"](self)

    def __abs__(self) -> Any:
        return FUNCTIONS["abs"](self)

    def __invert__(self) -> Any:
        return FUNCTIONS["bitwise_not"](self)

    def __getitem__(self, index: Any) -> Any:
        entries = index if isinstance(index, tuple) else (index,)
        return FUNCTIONS["getitem"](self, [_index_entry(entry) for entry in entries])

    def astype(self, dtype: DTypeLike) -> Any:
        """The elements as `dtype`."""
        return FUNCTIONS["cast"](self, dtype)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in FUNCTIONS:
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        return functools.partial(FUNCTIONS[name], self)
