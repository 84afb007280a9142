"""Runs in the background, from their start to the end of the process."""

import atexit
import itertools
import os
import threading
import time
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from .. import _native
from .._queue import Queue
from ..errors import Closed
from .ports import check_feed, fed_value, warn_unknown
from .program import Compiled
from .scope import Scope

# Steps that wait on each side of a stream: enough to cover a thread's turn, and little memory.
PORT_CAPACITY = 16
# Seconds for an abandoned run to wind down. A Python function in flight may take any time, and
# neither Ctrl-C nor the exit waits for that.
_GRACE = 0.1

_active: set["Run"] = set()
abandoned: set["Run"] = set()
"""The active runs that only wind down."""
_is_exiting = False


def end_thread_if_exiting() -> None:
    """A daemon thread whose run or step the exit has cut short ends with no traceback."""
    if _is_exiting and threading.current_thread().daemon:
        raise SystemExit


class Feeder:
    """Iterates over the feeds on a thread, so that a slow one holds back no finished result."""

    def __init__(self, feeds: Iterable[Mapping[str, Any]], compiled: Compiled) -> None:
        rest = iter(feeds)
        first = [check_feed(feed) for feed in itertools.islice(rest, 1)]
        self._feeds = itertools.chain(first, rest)
        self._keys = set(first[0] if first else compiled.feeds)
        for name in self._keys - compiled.feeds.keys():
            warn_unknown(name, compiled)
        self.types = {name: type for name, type in compiled.feeds.items() if name in self._keys}
        if not self.types:
            raise ValueError("the feeds have nothing that the program takes")
        self.queue = Queue(capacity=PORT_CAPACITY, shared=False)
        self.count = 0
        self.error: BaseException | None = None

    def start(self) -> None:
        threading.Thread(target=self._put_all, name="tenq-feed", daemon=True).start()

    def _item(self, feed: Mapping[str, Any]) -> Any:
        if check_feed(feed).keys() != self._keys:
            raise ValueError(f"a feed has {list(feed)}, but the first had {list(self._keys)}")
        values = tuple(fed_value(feed[name], *type) for name, type in self.types.items())
        return values[0] if len(values) == 1 else values

    def _put_all(self) -> None:
        try:
            for item in map(self._item, self._feeds):
                try:
                    self.queue.put(item)
                except Closed:
                    return
                self.count += 1
        except BaseException as error:
            self.error = error
        finally:
            self.queue.close()


class Run:
    """A program that is running in the background. It goes on if this object is dropped."""

    _error: BaseException | None = None  # here, as `__del__` also follows an interrupted `__init__`

    def __init__(self, compiled: Compiled, scope: Scope, feeder: Feeder | None) -> None:
        self._native: _native.Run | None = None  # from its start until it is over
        self._compiled = compiled
        self._scope = scope
        self._feeder = feeder
        self._process = os.getpid()
        self._finishing = threading.RLock()
        self._stops = 0
        self._steps: list[int] = []
        self._is_awaited = False

    def _start(self, queues: Mapping[str, _native.Queue], *options: Any) -> None:
        """Whoever calls this must `_abandon` the run after any exception: it may have started."""
        try:
            with self._scope._lend(queues):
                _native.Run(self, self._compiled.pipeline, self._scope._native, *options)
        finally:
            if self._native:
                _active.add(self)
        if feeder := self._feeder:
            feeder.start()

    def wait(self, timeout: float | None = None) -> None:
        """Returns at the end of the run, or raises its failure. After TimeoutError it goes on."""
        if not self._is_over(timeout):
            raise TimeoutError("the run is still going")
        self._is_awaited = True
        if self._error:
            end_thread_if_exiting()
            raise self._error

    def done(self) -> bool:
        """Whether it is over, so that `wait` will not block."""
        return self._is_over(0)

    def stop(self) -> None:
        """Halts the inputs, and lets the steps under way finish. A second stop abandons them."""
        self._stops += 1
        if native := self._native:
            native.stop()
            if self._stops > 1:
                abandoned.add(self)

    def stats(self) -> dict[str, Any]:
        """`steps` lists the steps that each program has completed."""
        native = self._native
        return {"steps": self._count_steps(native) if native else list(self._steps)}

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        """Stops the run and waits for it, or after an exception abandons it."""
        if error is not None:
            self._abandon()
        elif self._process == os.getpid():
            if not self._stops:
                self.stop()
            self.wait()

    def __del__(self) -> None:
        # Python prints this as an exception that it ignored, so no failure passes in silence.
        if self._error and not self._is_awaited and self._process == os.getpid():
            raise self._error

    def _count_steps(self, native: _native.Run) -> list[int]:
        return [native.steps(index) for index in range(self._compiled.program_count)]

    def _is_over(self, timeout: float | None) -> bool:
        native = self._native
        if native and native.wait(timeout):
            with self._finishing:
                if self._native:
                    self._finish(native)
        return self._native is None

    def _finish(self, native: _native.Run) -> None:
        self._steps = self._count_steps(native)
        try:
            native.check()
        except Exception as error:
            self._error = self._compiled.failures.cause_of(error.with_traceback(None))
        self._compiled.failures.clear()
        if feeder := self._feeder:
            feeder.queue.close()
            # A feed may also fail ahead of a step that was never to come.
            if not self._error and not self._stops and self._steps[0] == feeder.count:
                self._error = feeder.error
        self._is_awaited |= self._stops > 1
        self._native = self._feeder = None
        _active.discard(self)
        abandoned.discard(self)

    def _abandon(self, grace: float = _GRACE) -> None:
        if self._process != os.getpid() or self.done():
            return
        self.stop()
        self.stop()
        if feeder := self._feeder:
            feeder.queue.close()
        self._is_over(grace)


def reap(scope: Scope, variables: Collection[str]) -> None:
    """Frees the runs that are over, and waits for abandoned ones that still have `variables`."""
    for run in list(_active):
        is_in_the_way = run._scope is scope and run._compiled.persistent.keys() & variables
        run._is_over(None if run in abandoned and is_in_the_way else 0)


@atexit.register
def _abandon_all() -> None:
    global _is_exiting
    _is_exiting = True
    for run in list(_active):
        run._abandon(grace=0)
    deadline = time.monotonic() + _GRACE
    for run in list(_active):
        run._is_over(max(0, deadline - time.monotonic()))
    _native.shut_gate()


os.register_at_fork(after_in_child=_active.clear)
os.register_at_fork(after_in_child=abandoned.clear)
