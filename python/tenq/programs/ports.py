"""What goes into a step, and what is asked of it."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from .program import Compiled
from .tensor import Tensor, as_array, is_plain
from .variable import Shape, Variable


def fetch_names(fetch_list: Any) -> tuple[str, ...]:
    """From a variable, a name, or nested lists of them."""
    if not isinstance(fetch_list, list | tuple):
        fetch_list = () if fetch_list is None else (fetch_list,)
    names: list[str] = []
    for wanted in fetch_list:
        if isinstance(wanted, Variable):
            names.append(wanted.name)
        elif isinstance(wanted, str):
            names.append(wanted)
        elif isinstance(wanted, list | tuple):
            names += fetch_names(wanted)
        else:
            raise TypeError(f"can fetch a Variable or a name, not {type(wanted).__name__}")
    return tuple(names)


def check_feed(feed: Any) -> Mapping[str, Any]:
    if not isinstance(feed, Mapping):
        raise TypeError(f"a feed is a dict from names to values, not {type(feed).__name__}")
    return feed


def warn_unknown(name: Any, compiled: Compiled) -> None:
    known = ", ".join(compiled.feeds) or "none"
    warnings.warn(f"the program has no feed {name!r}; it has: {known}", stacklevel=4)


def fed_value(value: Any, dtype: str | None, shape: Shape | None) -> Any:
    """Numbers and lists take the variable's dtype. Arrays keep theirs, which the run checks."""
    if isinstance(value, Tensor):
        return value._view()
    if dtype is None and shape is None:
        return value
    if not is_plain(value) and not isinstance(value, np.generic):
        return value
    array = np.asarray(value) if dtype is None else as_array(value, dtype)
    return array.reshape(1) if array.ndim == 0 and shape is not None and len(shape) == 1 else array
