"""Paddle's `Switch` and `While`, whose bodies set the variables around them."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from .dtypes import VarType
from .program import Program, default_main_program, program_for
from .recording import END, Mark, Op, Placeholder, Statement, set_flag
from .variable import Variable

SWITCH, DEFAULT = Mark("switch"), Mark("default")


def check_condition(condition: Any, what: str) -> Variable:
    if not isinstance(condition, Variable):
        raise TypeError(f"the condition of {what} is a Variable, not {type(condition).__name__}")
    if condition.dtype not in (VarType.BOOL, None):
        raise TypeError(f"the condition of {what} is a bool, not {condition.dtype}")
    return condition


def check_loop_condition(condition: Any, what: str) -> Variable:
    variable = check_condition(condition, what)
    if any(size not in (1, -1) for size in variable.shape or ()):
        raise TypeError(f"the condition of {what} has one element, not shape {variable.shape}")
    return variable


class _Arm(NamedTuple):
    before: list[Statement]  # the ops since the last arm
    block: list[Statement]  # from its opener to its end


class Switch:
    """Runs the first case whose condition is true.

    with Switch() as switch:
        with switch.case(x < 0): ...
        with switch.default(): ...
    """

    def __init__(self, name: str | None = None) -> None:
        self._is_inside = False

    def __enter__(self) -> "Switch":
        self._is_inside = True
        self._program: Program | None = None
        self._arms: list[_Arm] = []
        self._is_closed = False
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_inside = False
        self._close()

    def case(self, condition: Variable) -> contextlib.AbstractContextManager[None]:
        self._check_place("case")
        check_condition(condition, "a case")
        program = self._program or program_for(condition) or default_main_program()
        return self._arm(program, Mark("case", program._read(condition)))

    def default(self) -> contextlib.AbstractContextManager[None]:
        self._check_place("default")
        if not self._program:
            raise ValueError("a default needs a case before it")
        return self._arm(self._program, DEFAULT)

    def _check_place(self, what: str) -> None:
        if not self._is_inside:
            raise ValueError(f"a {what} belongs inside `with Switch()`")
        if self._is_closed:
            raise ValueError(f"a {what} cannot follow the default")
        if self._program and self._program.current_block() is not self._block:
            raise ValueError(f"a {what} must be directly inside its Switch")

    @contextlib.contextmanager
    def _arm(self, program: Program, opener: Mark) -> Iterator[None]:
        statements = program._edit().statements
        if not self._program:
            self._program, self._block, self._start = program, program._current, len(statements)
            program._edit().add(SWITCH)
            self._last_end = len(statements)
        start = len(statements)
        try:
            with program._body(opener):
                yield
        finally:
            if len(statements) > start:
                self._arms.append(_Arm(statements[self._last_end : start], statements[start:]))
                self._last_end = len(statements)
            if opener is DEFAULT:
                self._close()

    def _close(self) -> None:
        if not self._program or self._is_closed:
            return
        self._is_closed = True
        recording = self._program._edit()
        after = recording.statements[self._last_end :]
        recording.add(END)
        between = [statement for arm in self._arms for statement in arm.before] + after
        if between:
            recording.rehearse(between)
            recording.statements[self._start :] = self._in_parts(self._program) + after

    def _in_parts(self, program: Program) -> list[Statement]:
        """A C switch skips the ops between its cases once one is taken, and Paddle's runs them.

        So those go between several switches, and a flag tells each whether a case has been taken.
        The draft has seen the switch whole, and knows what every path through it sets.
        """
        taken = program._new_name("case_taken")
        ops = [op for arm in self._arms for op in arm.block if isinstance(op, Op)]
        written = dict.fromkeys(name for op in ops for name in op.outputs)
        parts: list[Statement] = [Placeholder(name) for name in written if program._type_of(name)]
        parts += [set_flag(taken, False), SWITCH]
        for before, (opener, *body) in self._arms:
            if before:
                parts += [END, *before, SWITCH, Mark("case", taken), END]
            parts += [opener, set_flag(taken, True), *body]
        return [*parts, END]


class While:
    """Repeats a block while `cond` is true. The block must set that same variable.

    with While(cond).block(): ...
    """

    def __init__(self, cond: Variable, is_test: bool = False, name: str | None = None) -> None:
        self.cond_var = check_loop_condition(cond, "While")

    @contextlib.contextmanager
    def block(self) -> Iterator[None]:
        program = program_for(self.cond_var) or default_main_program()
        condition = program._read(self.cond_var)
        if not program._type_of(condition):
            raise ValueError(f"the condition '{condition}' may have no value here")
        with program._body(Mark("loop")):
            program._edit().add(Mark("while", condition))
            yield
