"""Python functions as the nodes of a run, and how their exceptions reach its caller."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from . import mode

_numbers = itertools.count(1)
_LONGEST_MESSAGE = 200  # of an exception's own text, so that the run's message has room for it


class Callback:
    """Calls `function` with `args`, in which the inputs of a step take the given positions."""

    def __init__(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        positions: Sequence[int],
        outputs: int | None,
    ) -> None:
        self._function = function
        self._args = args
        self._positions = positions
        self._outputs = outputs
        self.is_source = not positions and outputs != 0

    def __call__(self, *inputs: Any) -> tuple[Any, ...]:
        args: Sequence[Any] = inputs
        if len(inputs) < len(self._args):
            args = list(self._args)
            for position, value in zip(self._positions, inputs, strict=True):
                args[position] = value
        token = mode.context.set(mode.Mode(building=False))
        try:
            result = self._function(*args)
        finally:
            mode.context.reset(token)
        if not self._outputs:
            return (result,)
        if not isinstance(result, tuple | list) or len(result) != self._outputs:
            raise ValueError(f"{self._function!r} must return a tuple of {self._outputs} values")
        return tuple(result)


class Failures:
    """Keeps exceptions until the run says which one counts: a function may fail ahead of its turn.

    Only a message passes through the run, so each exception's has a number.
    """

    def __init__(self) -> None:
        self._raised: dict[str, BaseException] = {}

    def reporter(self, callback: Callback) -> Callable[[BaseException], str | None]:
        return functools.partial(self._report, callback.is_source)

    def _report(self, is_source: bool, error: BaseException) -> str | None:
        if is_source and isinstance(error, StopIteration):
            return None
        label = f"exception {next(_numbers)}, "
        self._raised[label] = error
        message = label + type(error).__name__
        with contextlib.suppress(Exception):
            message += ": " + str(error)[:_LONGEST_MESSAGE]
        return message.encode(errors="backslashreplace").decode()

    def cause_of(self, error: BaseException) -> BaseException:
        """The function's own exception if that is what `error` reports, and otherwise `error`."""
        for label in list(self._raised):
            if label in str(error):
                return self._raised.pop(label)
        return error

    def clear(self) -> None:
        self._raised.clear()
