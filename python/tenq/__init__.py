"""Tensors through pipelines."""

from queue import Empty as Empty
from queue import Full as Full

from ._native import __version__ as __version__
from ._queue import Queue as Queue
from .errors import Closed as Closed
from .errors import Conflict as Conflict
from .errors import Deadlock as Deadlock
from .errors import Error as Error
from .errors import Failed as Failed
from .errors import NotFound as NotFound
