"""Paddle's `fluid.core`."""

from collections.abc import Sequence
from typing import Any

from .. import Closed, Queue
from ..programs import dtypes
from ..programs.api import CPUPlace, CUDAPlace, EOFException, Scope, is_compiled_with_cuda
from ..programs.scope import ScopeVariable

__all__ = [
    "CPUPlace", "CUDAPlace", "EOFException", "Scope", "VarDesc", "init_lod_tensor_blocking_queue",
    "is_compiled_with_cuda",
]  # fmt: skip


class VarDesc:
    VarType = dtypes.VarType


class LoDTensorBlockingQueue:
    """The writing end of a private queue in a scope."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._queue = Queue(capacity=capacity, shared=False)

    def push(self, tensors: Sequence[Any]) -> bool:
        """Waits for room, and puts the tensors as one item. False if the queue is closed."""
        try:
            self._queue.put(tensors[0] if len(tensors) == 1 else tuple(tensors))
        except Closed:
            return False
        return True

    def size(self) -> int:
        return self._queue.qsize()

    def capacity(self) -> int:
        return self._capacity

    def close(self) -> None:
        self._queue.close()


def init_lod_tensor_blocking_queue(
    var: ScopeVariable, capacity: int, is_ordered: bool
) -> LoDTensorBlockingQueue:
    """Makes a queue under the name of `scope.var(name)`, for `dequeue` ops to read."""
    if var.is_initialized():
        raise ValueError(f"'{var._name}' already holds a tensor")
    if var._scope._native.has_queue(var._name):
        raise RuntimeError(f"'{var._name}' already holds a queue")
    queue = LoDTensorBlockingQueue(capacity)
    var._scope.set_queue(var._name, queue._queue)
    return queue
