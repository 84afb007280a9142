"""Paddle's `fluid.dygraph`."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ..device import PlaceLike, check_place
from ..programs import mode
from ..programs.api import to_tensor
from ..programs.dtypes import DTypeLike


@contextlib.contextmanager
def guard(place: PlaceLike = None) -> Iterator[None]:
    """Inside, ops run at once, and the default programs are new."""
    check_place(place)
    with mode.guard(mode.Mode(building=False)):
        yield


def to_variable(
    value: Any, name: str | None = None, zero_copy: bool | None = None, dtype: DTypeLike = None
) -> Any:
    return to_tensor(value, dtype)
