from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from numpy.typing import DTypeLike, NDArray

__version__: str

# Queues

class Queue:
    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None: ...
    def put_nowait(self, item: Any, /) -> None: ...
    def reserve(
        self,
        shape: int | Sequence[int],
        dtype: DTypeLike,
        *,
        block: bool = True,
        timeout: float | None = None,
    ) -> AbstractContextManager[NDArray[Any], None]: ...
    def get(self, block: bool = True, timeout: float | None = None) -> Any: ...
    def get_nowait(self) -> Any: ...
    def get_batch(
        self,
        size: int,
        linger: float | None = None,
        *,
        block: bool = True,
        timeout: float | None = None,
    ) -> Any: ...
    def take(
        self,
        *,
        batch: int | None = None,
        linger: float | None = None,
        block: bool = True,
        timeout: float | None = None,
    ) -> AbstractContextManager[Any, None]: ...
    def batches(
        self,
        size: int,
        linger: float | None = None,
        *,
        block: bool = True,
        timeout: float | None = None,
    ) -> Iterator[Any]: ...
    def __iter__(self) -> Iterator[Any]: ...
    def finish(self) -> None: ...
    def close(self) -> None: ...
    def reopen(self) -> None: ...
    def stats(self) -> dict[str, int]: ...
    @property
    def stream(self) -> int: ...
    @property
    def _descriptor(self) -> int: ...
    def _open(
        self,
        name: str | None,
        shared: bool,
        create: bool,
        capacity: int | None,
        bytes: int | str | None,
        producers: int | None,
        max_deliveries: int | None,
        drop_oldest: bool,
        /,
    ) -> None: ...
    def _open_passed(self, name: str | None, descriptor: int, stream: int, /) -> None: ...
    def _open_beside(self, other: Queue, set_aside: bool, /) -> None: ...
    def _fail(self, cause: bytes, /) -> None: ...
    @staticmethod
    def _remove(name: str, force: bool, /) -> None: ...

class Watch:
    def __init__(self, queue: Queue, for_room: bool, /) -> None: ...
    def arm(self) -> None: ...
    def clear(self) -> None: ...
    def fileno(self) -> int: ...

# Programs
