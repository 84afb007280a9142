"""Runs programs: a step at a time, as a stream, or in the background."""

import functools
import itertools
import math
import operator
import sys
from collections.abc import Callable, Generator, Iterable, Mapping
from typing import Any

import numpy as np

from .. import _native
from .._queue import Queue
from ..device import PlaceLike, check_place
from ..errors import Closed, Error, Failed
from . import runs
from .ports import check_feed, fed_value, fetch_names, warn_unknown
from .program import Compiled, Program, default_main_program
from .scope import Scope, global_scope
from .tensor import Tensor

Feeds = Iterable[Mapping[str, Any]]

_ENDLESS = 2**64 - 1


class EOFException(Closed, ValueError):
    """An input of the program has ended, so no step was run."""


def _count(value: int | None, what: str, most: int) -> int:
    if value is not None and not 1 <= operator.index(value) <= most:
        raise ValueError(f"{what} must be from 1 to {most}, not {value}")
    return value or 0


def _fed_values(feed: Any, compiled: Compiled, scope: Scope) -> dict[str, Any]:
    """The values that go into the step. One for a persistable variable goes into the scope."""
    if type(feed) is not dict:
        feed = check_feed(feed[0] if isinstance(feed, list | tuple) and len(feed) == 1 else feed)
    values = {}
    for name, value in feed.items():
        if declared := compiled.feeds.get(name):
            values[name] = value if type(value) is np.ndarray else fed_value(value, *declared)
        elif declared := compiled.persistent.get(name):
            scope._native.set(name, fed_value(value, *declared))
        else:
            warn_unknown(name, compiled)
    return values


class Executor:
    """Runs programs on a place."""

    def __init__(self, place: PlaceLike = None) -> None:
        self.place = check_place(place)
        self._is_closed = False

    def close(self) -> None:
        self._is_closed = True

    def _resolve(self, program: Program | None, scope: Scope | None) -> tuple[Program, Scope]:
        if self._is_closed:
            raise RuntimeError("the executor is closed")
        program = default_main_program() if program is None else program
        scope = global_scope() if scope is None else scope
        if not isinstance(program, Program):
            raise TypeError(f"an executor runs a Program, not {type(program).__name__}")
        if not isinstance(scope, Scope):
            raise TypeError(f"a program runs in a Scope, not {type(scope).__name__}")
        return program, scope

    def run(
        self,
        program: Program | None = None,
        feed: Any = None,
        fetch_list: Any = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: Scope | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        use_prune: bool = False,
        *,
        overwrite: bool = False,
    ) -> list[Any]:
        """Runs one step on this thread, and returns a value for each fetch, or None if it has none.

        `overwrite` lets `write` replace a file. EOFException says that an input has ended.
        """
        if use_prune:
            raise NotImplementedError("a step runs every op of its program")
        program, scope = self._resolve(program, scope)
        compiled = program._compiled or program._compile()
        scope = scope._for_run(compiled.persistent)
        fetches = fetch_names(fetch_list)
        if runs.abandoned:
            runs.reap(scope, compiled.persistent)
        fed = {} if feed is None else _fed_values(feed, compiled, scope)
        step = compiled.pipeline, scope._native, tuple(fed), tuple(fed.values()), fetches, overwrite
        try:
            if program._queues:
                with scope._lend(program._queues):
                    values = _native.step(*step)
            else:
                values = _native.step(*step)
        except Error as error:
            runs.end_thread_if_exiting()
            cause = compiled.failures.cause_of(error)
        else:
            if values is None:
                raise EOFException("an input of the program has ended")
            if return_numpy:
                return values
            return [Tensor(v) if isinstance(v, np.ndarray) else v for v in values]
        raise cause

    def start(
        self,
        program: Program | None = None,
        feed: Feeds | None = None,
        *,
        scope: Scope | None = None,
        steps: float | None = None,
        threads: int | None = None,
        overwrite: bool = False,
    ) -> runs.Run:
        """Runs steps in the background, until an input ends or `steps`, which may be `math.inf`.

        With neither it runs one. `feed` gives a dict for each step.
        """
        resolved = self._resolve(program, scope)
        run, start = _prepare(*resolved, feed, (), None, steps, threads, overwrite)
        try:
            start()
        except BaseException:
            run._abandon()
            raise
        return run

    def stream(
        self,
        program: Program | None = None,
        feed: Feeds | None = None,
        fetch_list: Any = None,
        *,
        scope: Scope | None = None,
        steps: float | None = None,
        threads: int | None = None,
        overwrite: bool = False,
    ) -> Generator[list[Any], None, None]:
        """As `start`, but yields each step's fetches in order. Leaving early abandons the run."""
        resolved, fetches = self._resolve(program, scope), fetch_names(fetch_list)
        if not fetches:
            raise ValueError("a stream needs a fetch_list; `start` runs a program without one")

        def results() -> Generator[list[Any], None, None]:
            fetched = Queue(capacity=runs.PORT_CAPACITY, shared=False)
            run, start = _prepare(*resolved, feed, fetches, fetched, steps, threads, overwrite)
            try:
                start()
                while True:
                    try:
                        item = fetched.get()
                    except (Closed, Failed):
                        break
                    yield [item] if len(fetches) == 1 else list(item)
                run.wait()
            finally:
                run._is_awaited = True
                run._abandon()
                # It refers to this frame, and the cycle would keep `feed` and what that holds.
                run._error = None
                # Unread results hold the items that they came from, which now go back.
                del fetched, start

        return results()


def _prepare(
    program: Program,
    scope: Scope,
    feed: Feeds | None,
    fetches: tuple[str, ...],
    fetched: Queue | None,
    steps: Any,
    threads: int | None,
    overwrite: bool,
) -> tuple[runs.Run, Callable[[], None]]:
    """A run and what starts it. They are apart so that Ctrl-C leaves no run that nobody has."""
    if isinstance(feed, Mapping):
        raise TypeError("`feed` gives a dict for each step, so put a lone dict in a list")
    step_count = _ENDLESS if steps == math.inf else _count(steps, "steps", sys.maxsize)
    thread_count = _count(threads, "threads", 1024)
    # Python functions leave their exceptions with the pipeline, so each run needs its own.
    compiled = program._compile_afresh() if program._has_calls() else program._compile()
    scope = scope._for_run(compiled.persistent)
    runs.reap(scope, compiled.persistent)
    feeder = None
    if feed is not None:
        limit = step_count if 0 < step_count < _ENDLESS else None
        feeder = runs.Feeder(itertools.islice(feed, limit), compiled)
    feeds, fed = (tuple(feeder.types), feeder.queue) if feeder else ((), None)
    options = feeds, fetches, fed, fetched, step_count, thread_count, overwrite
    run = runs.Run(compiled, scope, feeder)
    return run, functools.partial(run._start, program._queues, *options)
