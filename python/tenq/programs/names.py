"""Names that no other variable has. Paddle calls this module `unique_name`."""

import collections
import contextlib
import itertools
from collections.abc import Iterator

_counters: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)
_prefix = ""


def generate(key: str) -> str:
    """`key_0`, then `key_1`, and so on."""
    return f"{_prefix}{key}_{next(_counters[key])}"


@contextlib.contextmanager
def guard(new_generator: str | None = None) -> Iterator[None]:
    """Inside, names count from 0 again, and start with `new_generator`."""
    global _counters, _prefix
    outer = _counters, _prefix
    _counters, _prefix = collections.defaultdict(itertools.count), new_generator or ""
    try:
        yield
    finally:
        _counters, _prefix = outer
