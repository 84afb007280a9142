"""Paddle's `fluid.executor`."""

from ..programs.api import Executor, global_scope, scope_guard

__all__ = ["Executor", "global_scope", "scope_guard"]
