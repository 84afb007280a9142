"""The exceptions that Python has no class for. The extension raises them."""


class Error(RuntimeError):
    """The base of tenq's own exceptions."""


class Closed(Error):
    """The stream is over: nothing more can be put, or nothing is left to get."""


class Failed(Error):
    """A producer or a user op failed, or items were set aside."""


class NotFound(Error, LookupError):
    """There is no queue, variable or file of that name."""


class Exists(Error, FileExistsError):
    """There is already a queue, variable or file of that name."""


class Conflict(Error, ValueError):
    """Two settings disagree, or two programs would race."""


class Deadlock(Error):
    """Programs wait for each other."""
