"""The results of ops that run at once."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..device import CPUPlace
from .dtypes import DTYPES, DTypeLike, VarType, dtype_name
from .operand import Operand


class Tensor(_native.Tensor, Operand):
    """A value. An in-place op gives it new elements, and leaves earlier views as they were."""

    __slots__ = ("stop_gradient",)

    @property
    def shape(self) -> list[int]:
        return list(self._type()[1])

    @property
    def dtype(self) -> VarType:
        return DTYPES[self._type()[0]]

    @property
    def ndim(self) -> int:
        return len(self._type()[1])

    @property
    def size(self) -> int:
        return self._view().size

    @property
    def place(self) -> CPUPlace:
        return CPUPlace()

    def numpy(self) -> NDArray[Any]:
        """A copy. `numpy.asarray(tensor)` is a read-only view."""
        return self._view().copy()

    def item(self, *index: int) -> Any:
        return self._view().item(*index)

    def tolist(self) -> Any:
        return self._view().tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._view(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        # A consumer may ignore the read-only flag, so it gets bytes of its own unless it objects.
        return (self._view() if options.get("copy") is False else self.numpy()).__dlpack__(
            **options
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._view().__dlpack_device__()

    def __len__(self) -> int:
        return len(self._view())

    def __iter__(self) -> Iterator["Tensor"]:
        return map(Tensor, self._view())

    def __bool__(self) -> bool:
        return bool(self._view())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor, (self.numpy(),)

    def __repr__(self) -> str:
        elements = np.array2string(self._view(), separator=", ", prefix="Tensor(")
        return f"Tensor({elements}, dtype={self._type()[0]})"


def is_plain(data: Any) -> bool:
    """Whether it is a Python number or list, and so has no dtype of its own."""
    return isinstance(data, int | float | complex | list | tuple) and not isinstance(
        data, np.generic
    )


def as_array(data: Any, dtype: DTypeLike) -> NDArray[Any]:
    """Numbers go straight to `dtype`, so that none is rounded twice."""
    return np.asarray(data, _native.numpy_dtype(dtype_name(dtype)))


def constant(data: Any, dtype: DTypeLike = None) -> Tensor:
    """A copy of `data`. As in Paddle, Python's floats are float32 unless `dtype` says otherwise."""
    if not is_plain(data):
        tensor = Tensor(data._view() if isinstance(data, Tensor) else data)
        return (
            tensor if dtype is None else Tensor._evaluate("cast", (tensor, dtype_name(dtype)), {})
        )
    if dtype is None:
        found = np.asarray(data).dtype.name
        dtype = {"float64": "float32", "complex128": "complex64"}.get(found, found)
    return Tensor(as_array(data, dtype))


def constant_for(target: Any, data: Any) -> Tensor:
    """Python numbers in the dtype of `target`, unless that would drop a fraction or the like."""
    dtype = getattr(target, "dtype", None)
    holds = {"b": "b", "i": "biu", "u": "biu", "c": "biufc"}
    fits = dtype is not None and np.asarray(data).dtype.kind in holds.get(dtype.dtype.kind, "biuf")
    return constant(data, dtype if fits else None)
