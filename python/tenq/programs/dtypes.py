"""Paddle's type codes, and the ways to spell a dtype."""

import enum
from typing import Any

import numpy as np

from .. import _native

DTypeLike = Any
"""A name, a VarType, or anything that numpy.dtype takes."""


class VarType(enum.Enum):
    """The dtype of a tensor, or the kind of a variable."""

    BOOL = 0
    INT16 = 1
    INT32 = 2
    INT64 = 3
    FP16 = 4
    FP32 = 5
    FP64 = 6
    LOD_TENSOR = 7
    RAW = 17
    UINT8 = 20
    INT8 = 21
    BF16 = 22
    COMPLEX64 = 23
    COMPLEX128 = 24
    UINT16 = 36
    UINT32 = 37
    UINT64 = 38

    __hash__ = object.__hash__  # Enum's own is written in Python, and takes longer than a small op

    def __int__(self) -> int:
        return self.value

    def __repr__(self) -> str:
        return f"tenq.{_NAMES[self]}" if self in _NAMES else f"VarType.{self.name}"

    __str__ = __repr__

    @property
    def dtype(self) -> np.dtype[Any]:
        """With this, NumPy takes a VarType wherever it takes a dtype."""
        return _native.numpy_dtype(dtype_name(self))


_NAMES = {
    code: code.name.replace("FP", "float").replace("BF", "bfloat").lower()
    for code in VarType
    if code not in (VarType.LOD_TENSOR, VarType.RAW)
}
DTYPES = {name: code for code, name in _NAMES.items()}

_native.dtype_names.update(_NAMES)
for _name in DTYPES.keys() - {"bfloat16"}:
    _native.dtype_names[np.dtype(_name)] = _native.dtype_names[np.dtype(_name).type] = _name


def dtype_name(dtype: DTypeLike) -> str:
    """The name that the op table knows a dtype by."""
    if isinstance(dtype, str) and dtype in DTYPES:
        return dtype
    if isinstance(dtype, VarType) and dtype in _NAMES:
        return _NAMES[dtype]
    if dtype is None or isinstance(dtype, VarType):
        raise TypeError(f"{dtype} is not a dtype")
    return _native.name_dtype(dtype)
