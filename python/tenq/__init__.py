"""Tensors through pipelines."""

import importlib as _importlib
import typing as _typing
from queue import Empty as Empty
from queue import Full as Full

from ._native import __version__ as __version__
from ._queue import Queue as Queue
from .errors import Closed as Closed
from .errors import Conflict as Conflict
from .errors import Deadlock as Deadlock
from .errors import Error as Error
from .errors import Exists as Exists
from .errors import Failed as Failed
from .errors import NotFound as NotFound

if _typing.TYPE_CHECKING:
    from .programs.api import *  # noqa: F403

_MODULES = ("device", "fluid", "programs", "static")


def __getattr__(name: str) -> _typing.Any:
    """Ops and programs load on first use, so that a process with only queues starts quickly."""
    if name in _MODULES:
        return _importlib.import_module(f"{__name__}.{name}")
    if not name.startswith("_"):
        from .programs.api import NAMES

        if name in NAMES:
            globals()[name] = NAMES[name]
            return NAMES[name]
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")


def __dir__() -> list[str]:
    from .programs.api import NAMES

    return sorted({*globals(), *NAMES, *_MODULES})
