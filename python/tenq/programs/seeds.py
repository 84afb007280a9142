"""Where random numbers start. Until `seed` is called they differ in each process."""

import itertools
import operator
import os

from .. import _native


class Origin:
    """One seeding. Each scope takes a seed from it when it next runs a program."""

    def __init__(self, value: int | None) -> None:
        self.is_stated = value is not None
        start = int.from_bytes(os.urandom(8), "little") if value is None else value
        _native.seed(start)
        # The first scope gets the seed itself. Far strides keep near seeds from sharing any.
        self.seeds = itertools.count(start, 0x9E3779B97F4A7C15)


origin = Origin(None)


def seed(seed: int) -> None:
    """Restarts the random numbers of all ops, in programs and outside them."""
    global origin
    origin = Origin(operator.index(seed))


def _part_from_parent() -> None:
    global origin
    if not origin.is_stated:
        origin = Origin(None)


os.register_at_fork(after_in_child=_part_from_parent)
