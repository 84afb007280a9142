"""The named values of a program."""

import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, NoReturn

from .dtypes import DTYPES, VarType
from .operand import Operand

if TYPE_CHECKING:
    from .program import Block

Shape = tuple[int, ...]


def declared_shape(shape: Iterable[int | None] | None) -> Shape | None:
    """With -1 for each dimension that is not known."""
    if shape is None:
        return None
    if not isinstance(shape, list | tuple):
        raise TypeError(f"a shape is a list or a tuple, not {type(shape).__name__}")
    dimensions = tuple(-1 if size is None else operator.index(size) for size in shape)
    if any(size < -1 for size in dimensions):
        raise ValueError(f"a dimension is None, -1 or a size, but the shape is {shape}")
    return dimensions


class Variable(Operand):
    """A name in a program. It has a value only while the program runs."""

    stop_gradient = True

    def __init__(
        self, block: "Block", name: str, dtype: str | None, shape: Shape | None, type: VarType
    ) -> None:
        self.block = block
        self.name = name
        self.type = type
        self._dtype = dtype
        self._shape = shape
        self._last_type = dtype, shape
        self._is_written = False

    def _known_type(self) -> tuple[str | None, Shape | None]:
        """What the program knows, or last knew where it had a value; else what was declared."""
        dtype, shape = self.block.program._type_of(self.name) or self._last_type
        return dtype or self._dtype, self._shape if shape is None else shape

    @property
    def dtype(self) -> VarType | None:
        """None if only the run will tell."""
        name = self._known_type()[0]
        return DTYPES[name] if name else None

    @property
    def shape(self) -> Shape | None:
        """With -1 for a dimension that only the run will tell, and None for such a rank."""
        return self._known_type()[1]

    @property
    def ndim(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    @property
    def persistable(self) -> bool:
        """Whether it lives in the scope, from one step and run to the next."""
        return self.type is VarType.RAW or self.block.program._is_persistent(self.name)

    @persistable.setter
    def persistable(self, persistable: bool) -> None:
        if self.persistable and not persistable:
            raise ValueError(f"'{self.name}' is already kept in the scope")
        if persistable and not self.persistable:
            self.block.program._declare(self, persistent=True)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f"'{self.name}' has no value until the program runs: use cond, Switch or while_loop"
        )

    def __iter__(self) -> NoReturn:
        raise TypeError(f"cannot iterate over '{self.name}', which has no value yet")

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise TypeError(f"'{self.name}' has no value until the program runs: fetch it")

    def __repr__(self) -> str:
        dtype, shape = self._known_type()
        return f"Variable({self.name!r}, shape={shape}, dtype={dtype})"
