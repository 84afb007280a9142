"""Whether ops build a program or run at once. A guard holds for its own thread or task."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING

from ..device import PlaceLike, check_place

if TYPE_CHECKING:
    from .program import Program


class Mode:
    """The default programs are made when they are first asked for."""

    __slots__ = ("building", "main", "startup")

    def __init__(
        self, building: bool, main: "Program | None" = None, startup: "Program | None" = None
    ) -> None:
        self.building = building
        self.main = main
        self.startup = startup


_outside_guards = Mode(building=False)
context = ContextVar("tenq_mode", default=_outside_guards)
current = context.get


@contextlib.contextmanager
def guard(mode: Mode) -> Iterator[None]:
    outer = current()
    context.set(mode)
    try:
        yield
    finally:
        context.set(outer)


def enable_static() -> None:
    """From now on, ops build the default program."""
    current().building = _outside_guards.building = True


def disable_static(place: PlaceLike = None) -> None:
    """From now on, ops outside a `program_guard` run at once."""
    check_place(place)
    current().building = _outside_guards.building = False


def in_dynamic_mode() -> bool:
    """Whether ops run at once."""
    return not current().building
