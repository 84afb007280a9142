"""The parts of `Queue` that are not on a hot path. The extension has the rest."""

from __future__ import annotations

import os
import weakref
from functools import cached_property
from queue import Empty, Full
from typing import Any

from . import _native


class Queue(_native.Queue):
    """A bounded FIFO of arrays and of nested values that hold them.

    A shared queue joins the processes of this machine, and keeps working when any is killed. With a
    name it stays until it is unlinked; with none it vanishes with its last process. A private one
    (`shared=False`) joins the threads and programs of this process.

    A setting that is None keeps its default, or what another process has stated.
    """

    name: str | None
    shared: bool
    _reads_set_aside = False

    def __init__(
        self,
        name: str | None = None,
        capacity: int | None = None,
        *,
        shared: bool = True,
        bytes: int | str | None = None,
        producers: int | None = None,
        max_deliveries: int | None = None,
        drop_oldest: bool = False,
        create: bool = True,
    ) -> None:
        if not isinstance(name, str | None):
            raise TypeError(f"a queue's name is a string, not {name!r}; for a bound, say capacity=")
        self._open(name, shared, create, capacity, bytes, producers, max_deliveries, drop_oldest)
        self.name, self.shared = name, shared

    def __repr__(self) -> str:
        return f"<tenq.Queue {self.name!r}, {'shared' if self.shared else 'private'}>"

    def qsize(self) -> int:
        """How many items wait. Those that are held do not count."""
        return self.stats()["waiting"]

    def empty(self) -> bool:
        return self.qsize() == 0

    def full(self) -> bool:
        return self.qsize() >= self.capacity

    @property
    def capacity(self) -> int:
        return self.stats()["capacity"]

    maxsize = capacity

    @property
    def closed(self) -> bool:
        """Whether this object's stream has been closed. Items may still wait."""
        stats = self.stats()
        return bool(stats["closed"]) or stats["stream"] > self.stream

    def fail(self, cause: str | BaseException) -> None:
        """Closes the queue. Readers drain it and then get `tenq.Failed` with the cause."""
        text = cause if isinstance(cause, str) else f"{type(cause).__name__}: {cause}"
        self._fail(text.replace("\0", " ").encode(errors="backslashreplace"))

    def unlink(self, *, force: bool = True) -> None:
        """Deletes a named queue with its items or, without `force`, only if it has none."""
        if self.shared and self.name is not None:
            self._remove(self.name, force)

    async def aput(self, item: Any, timeout: float | None = None) -> None:
        """`put` for asyncio. If it is cancelled, the item has not been put."""
        try:
            return self.put_nowait(item)
        except Full:
            if not _may_wait(timeout):
                raise
        from ._async_queue import retry  # asyncio is slow to import

        await retry(self, True, lambda: self.put_nowait(item), timeout)

    async def aget(self, timeout: float | None = None) -> Any:
        """`get` for asyncio. If it is cancelled, no item has left the queue."""
        try:
            return self.get_nowait()
        except Empty:
            if not _may_wait(timeout):
                raise
        from ._async_queue import retry

        return await retry(self, False, self.get_nowait, timeout)

    def dup(self) -> Queue:
        """Another object for the same queue, which finishes and reopens on its own."""
        return self._beside(set_aside=False)

    def set_aside(self) -> Queue:
        """A reader of the items that a shared queue has set aside. Getting one deletes it."""
        return self._beside(set_aside=True)

    def _beside(self, set_aside: bool) -> Queue:
        other = _unopened(type(self), self.name, self.shared)
        other._open_beside(self, set_aside)
        other._reads_set_aside = set_aside or self._reads_set_aside
        return other

    def __copy__(self) -> Queue:
        return self.dup()

    def __deepcopy__(self, memo: object) -> Queue:
        return self.dup()

    def __reduce__(self) -> tuple[Any, ...]:
        from multiprocessing import context, reduction

        if not self.shared:
            raise TypeError("a private queue cannot leave its process: make it with shared=True")
        if self._reads_set_aside:
            raise TypeError("pass the queue itself, and call set_aside() in the other process")
        # A descriptor is surer than a name, but it can be unpickled only once.
        by_name = self.name is not None and context.get_spawning_popen() is None
        file = None if by_name else reduction.DupFd(self._descriptor_to_pass)
        return _unpickle, (type(self), self.name, file, self.stream)

    @cached_property
    def _descriptor_to_pass(self) -> int:
        """One for each object, as a child closes each one that it is sent."""
        descriptor = os.dup(self._descriptor)
        weakref.finalize(self, os.close, descriptor)
        return descriptor


def _may_wait(timeout: float | None) -> bool:
    if timeout is not None and not timeout >= 0:
        raise ValueError(f"a time in seconds must be 0 or more, not {timeout!r}")
    return timeout != 0


def _unopened(cls: type[Queue], name: str | None, shared: bool) -> Queue:
    queue = cls.__new__(cls)
    queue.name, queue.shared = name, shared
    return queue


def _unpickle(cls: type[Queue], name: str | None, file: Any, stream: int) -> Queue:
    queue = _unopened(cls, name, shared=True)
    descriptor = -1 if file is None else file.detach()
    try:
        queue._open_passed(name, descriptor, stream)
    finally:
        if file is not None:
            os.close(descriptor)
    return queue
