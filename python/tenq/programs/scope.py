"""Where persistable variables and queues live, by name."""

import contextlib
import itertools
import os
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..device import PlaceLike, check_place
from . import seeds
from .tensor import is_plain

_lending = threading.RLock()


def _unlock_in_child() -> None:
    global _lending
    _lending = threading.RLock()


os.register_at_fork(after_in_child=_unlock_in_child)


class ScopeVariable:
    """A name in a scope. It stands for Paddle's variable and for that variable's tensor."""

    def __init__(self, scope: "Scope", name: str) -> None:
        self._scope = scope
        self._name = name

    def get_tensor(self) -> "ScopeVariable":
        return self

    def set(self, array: Any, place: PlaceLike = None) -> None:
        """Stores a copy."""
        check_place(place)
        self._scope._native.set(self._name, np.asarray(array) if is_plain(array) else array)

    def is_initialized(self) -> bool:
        return self._scope._native.get(self._name) is not None

    _is_initialized = is_initialized

    def shape(self) -> list[int]:
        return list(np.shape(self))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        value = self._scope._native.get(self._name)
        if value is None:
            raise RuntimeError(f"'{self._name}' has no value")
        return np.array(value, dtype, copy=copy)


class Scope:
    """Persistable variables and queues, shared by all programs that run in it."""

    def __init__(self) -> None:
        self._native = _native.Scope()
        self._parent: Scope | None = None
        self._created: set[str] = set()
        self._origin: seeds.Origin | None = None
        self._borrowers: Counter[str] = Counter()

    def _holds(self, name: str) -> bool:
        native = self._native
        return name in self._created or native.get(name) is not None or native.has_queue(name)

    def _holder_of(self, name: str) -> "Scope | None":
        if self._holds(name):
            return self
        return self._parent._holder_of(name) if self._parent else None

    def var(self, name: str) -> ScopeVariable:
        """This scope's variable of that name, made if it is missing."""
        self._created.add(name)
        return ScopeVariable(self, name)

    def find_var(self, name: str) -> ScopeVariable | None:
        """The variable of this scope or its nearest ancestor, or None."""
        holder = self._holder_of(name)
        return ScopeVariable(holder, name) if holder else None

    def local_var_names(self) -> list[str]:
        used = itertools.takewhile(bool, map(self._native.name_at, itertools.count()))
        return sorted(self._created.union(name for name in used if name and self._holds(name)))

    def size(self) -> int:
        return len(self.local_var_names())

    def erase(self, names: Iterable[str]) -> None:
        for name in names:
            self._native.set(name, None)
            self._native.set_queue(name, None)
            self._created.discard(name)

    def new_scope(self) -> "Scope":
        """A child, which also sees this scope's variables."""
        child = Scope()
        child._parent = self
        return child

    def drop_kids(self) -> None:
        """Does nothing: a child lives only as long as something refers to it."""

    def set_queue(self, name: str, queue: _native.Queue | None) -> None:
        """Programs that name this queue now use `queue`."""
        self._native.set_queue(name, queue)

    def _for_run(self, variables: Collection[str]) -> "Scope":
        """A run has one scope: the one that holds its variables. That gets its seed here."""
        scope = self
        if self._parent:
            holders = {holder for name in variables if (holder := self._holder_of(name))}
            if len(holders) > 1:
                raise ValueError("the program's variables are spread over several nested scopes")
            scope = holders.pop() if holders else self
        if scope._origin is not seeds.origin:
            scope._origin = seeds.origin
            scope._native.seed(next(seeds.origin.seeds))
        return scope

    @contextlib.contextmanager
    def _lend(self, queues: Mapping[str, _native.Queue]) -> Iterator[None]:
        """Has the queues of a program for as long as some run may look for them."""
        with _lending:
            self._borrowers.update(queues.keys())
        try:
            for name, queue in queues.items():
                self._native.set_queue(name, queue)
            yield
        finally:
            with _lending:
                self._borrowers -= Counter(queues.keys())
                for name in queues.keys() - self._borrowers.keys():
                    self._native.set_queue(name, None)


_outside_guards = Scope()
_current = ContextVar("tenq_scope", default=_outside_guards)


def global_scope() -> Scope:
    """The scope of a run that is given none."""
    return _current.get()


@contextlib.contextmanager
def scope_guard(scope: Scope) -> Iterator[None]:
    """Inside, `scope` is the global scope."""
    if not isinstance(scope, Scope):
        raise TypeError(f"scope_guard takes a Scope, not {type(scope).__name__}")
    outer = global_scope()
    _current.set(scope)
    try:
        yield
    finally:
        _current.set(outer)
