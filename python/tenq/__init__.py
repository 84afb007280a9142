"""Tensors through pipelines."""

from ._native import __version__ as __version__
from .errors import Closed as Closed
from .errors import Conflict as Conflict
from .errors import Deadlock as Deadlock
from .errors import Error as Error
from .errors import Failed as Failed
from .errors import NotFound as NotFound
