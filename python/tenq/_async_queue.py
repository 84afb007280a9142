"""Waiting for a queue in asyncio.

A task tries the call that never waits, and returns its result with no `await` in between. So a
cancelled task has either done its whole call or nothing.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from queue import Empty, Full
from typing import TypeVar

from . import _native

T = TypeVar("T")


class Line:
    """The tasks of one loop that wait on one side of a queue. Only the first is woken."""

    def __init__(self, loop: asyncio.AbstractEventLoop, watch: _native.Watch) -> None:
        self.watch = watch
        self.turns: OrderedDict[asyncio.Event, None] = OrderedDict()
        loop.add_reader(watch.fileno(), self.wake_first)

    def is_first(self, turn: asyncio.Event) -> bool:
        return next(iter(self.turns)) is turn

    def wake_first(self) -> None:
        self.watch.clear()
        next(iter(self.turns)).set()


lines: dict[tuple[asyncio.AbstractEventLoop, _native.Queue, bool], Line] = {}


async def retry(
    queue: _native.Queue, for_room: bool, attempt: Callable[[], T], timeout: float | None
) -> T:
    """Repeats `attempt` at each change until it finds the queue neither full nor empty."""
    loop = asyncio.get_running_loop()
    key = loop, queue, for_room
    line = lines.get(key) or lines.setdefault(key, Line(loop, _native.Watch(queue, for_room)))
    turn = asyncio.Event()
    expired = False

    def expire() -> None:
        nonlocal expired
        expired = True
        turn.set()

    timer = None if timeout is None else loop.call_later(timeout, expire)
    line.turns[turn] = None
    try:
        while True:
            if line.is_first(turn) or expired:
                line.watch.arm()
                try:
                    return attempt()
                except (Empty, Full):
                    if expired:
                        raise
            turn.clear()
            await turn.wait()
    finally:
        if timer:
            timer.cancel()
        del line.turns[turn]
        if line.turns:
            line.wake_first()
        else:
            loop.remove_reader(lines.pop(key).watch.fileno())
