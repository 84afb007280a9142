"""The building calls of a program, kept so that they can be made again.

Each call is first made on a draft, which checks it and gives its types. A run gets a pipeline of
its own from the record, so a program may grow while it runs.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .. import _native
from .callback import Callback, Failures


class Declaration(NamedTuple):
    name: str
    persistent: bool  # otherwise it is fed
    dtype: str | None
    shape: tuple[int, ...] | None


class Op(NamedTuple):
    outputs: tuple[str, ...]
    type: str
    args: tuple[Any, ...]
    keyed: dict[str, Any]
    callback: Callback | None = None


class Mark(NamedTuple):
    """Opens or ends a block."""

    word: str
    variable: str = ""


class Placeholder(NamedTuple):
    """Sets a variable that has no value yet, to one that is sure to be replaced unread."""

    variable: str


Statement = Op | Mark | Placeholder
END = Mark("end")


def set_flag(name: str, value: bool) -> Op:
    return Op((name,), "assign", (value,), {})


def play(statements: Iterable[Statement], pipeline: _native.Pipeline, failures: Failures) -> None:
    for statement in statements:
        if isinstance(statement, Mark):
            pipeline.mark(*statement)
        elif isinstance(statement, Placeholder):
            if not pipeline.type_of(statement.variable):
                pipeline.op(*set_flag(statement.variable, False)[:4])
        elif statement.callback:
            pipeline.op(*statement[:4], (statement.callback, failures.reporter(statement.callback)))
        else:
            pipeline.op(*statement[:4])


class Recording:
    def __init__(self) -> None:
        self.declarations: dict[str, Declaration] = {}
        self.shared_queues: dict[str, str] = {}
        self.statements: list[Statement] = []
        self._draft: _native.Pipeline | None = None

    @property
    def draft(self) -> _native.Pipeline:
        if self._draft is None:
            self._draft = self.build(Failures())
        return self._draft

    def rehearse(self, statements: Iterable[Statement]) -> None:
        """Makes calls on the draft alone."""
        play(statements, self.draft, Failures())

    def add(self, statement: Statement) -> None:
        self.rehearse([statement])
        self.statements.append(statement)

    def declare(self, declaration: Declaration) -> None:
        try:
            self.draft.declare(*declaration)
        except (ValueError, RuntimeError):
            # Declarations go first, so one that comes after a use needs a new draft.
            _native.Pipeline().declare(*declaration)
            self._draft = None
        self.declarations[declaration.name] = declaration

    def copy(self) -> "Recording":
        other = Recording()
        other.declarations = dict(self.declarations)
        other.shared_queues = dict(self.shared_queues)
        other.statements = list(self.statements)
        return other

    def build(
        self,
        failures: Failures,
        declarations: Sequence[Declaration] = (),
        prelude: Sequence[Statement] = (),
    ) -> _native.Pipeline:
        pipeline = _native.Pipeline()
        for name, url in self.shared_queues.items():
            pipeline.declare_shared_queue(name, url)
        for declaration in (*self.declarations.values(), *declarations):
            pipeline.declare(*declaration)
        play((*prelude, *self.statements), pipeline, failures)
        return pipeline
