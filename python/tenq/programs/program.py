"""Programs and their blocks."""

import contextlib
import copy
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from .. import _native
from . import mode, names, seeds
from .callback import Failures
from .dtypes import DTypeLike, VarType, dtype_name
from .recording import END, Declaration, Mark, Op, Recording, Statement
from .variable import Shape, Variable, declared_shape

# Apart from the names that a guard restarts, since programs meet in a scope.
_queue_numbers = itertools.count()


class Block:
    """The top level of a program, or the body of a case or a loop."""

    def __init__(self, program: "Program", idx: int, parent_idx: int) -> None:
        self.program = program
        self.idx = idx
        self.parent_idx = parent_idx
        self.vars: dict[str, Variable] = {}
        self.ops: list[Op] = []

    def create_var(
        self,
        name: str | None = None,
        shape: Iterable[int | None] | None = None,
        dtype: DTypeLike = None,
        type: VarType = VarType.LOD_TENSOR,
        persistable: bool | None = None,
        stop_gradient: bool = False,
        lod_level: int | None = None,
    ) -> Variable:
        """A new variable, or the one of that name if all that is stated agrees with it."""
        if lod_level:
            raise NotImplementedError("tenq has no LoD")
        stated = dtype if dtype is None else dtype_name(dtype), declared_shape(shape)
        name = self.program._new_name("tmp") if name is None else name
        if not isinstance(name, str):
            raise TypeError(f"a variable's name is a str, not {name!r}")
        variable = self.program._variables.get(name)
        if variable is None:
            variable = Variable(self, name, *stated, type)
            variable.persistable = variable.persistable or bool(persistable)
            self.vars[name] = self.program._variables[name] = variable
            return variable
        known = (*variable._known_type(), variable.type, variable.persistable)
        for new, old in zip((*stated, type, persistable), known, strict=True):
            if new is not None and old is not None and new != old:
                raise ValueError(f"'{name}' was made with {old}, and now is given {new}")
        return variable

    def has_var(self, name: str) -> bool:
        return name in self.vars

    def var(self, name: str) -> Variable:
        """The variable of this very block."""
        if not isinstance(name, str):
            raise TypeError(f"a variable's name is a str, not {name!r}")
        if name not in self.vars:
            raise ValueError(f"there is no variable '{name}' in this block")
        return self.vars[name]

    def append_op(
        self,
        type: str,
        inputs: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Any] | None = None,
        attrs: Mapping[str, Any] | None = None,
        stop_gradient: bool = False,
    ) -> Op:
        """Adds an op by Paddle's names for its slots and attributes."""
        from .slots import append_op

        if self is not self.program.current_block():
            raise ValueError("ops go at the end of the program, in its current block")
        append_op(self.program, type, inputs or {}, outputs or {}, attrs or {})
        return self.ops[-1]


class Compiled:
    """A pipeline that no longer changes, and what a run needs to know of it."""

    def __init__(self, pipeline: _native.Pipeline, failures: Failures) -> None:
        self.pipeline = pipeline
        self.failures = failures
        programs: list[list[tuple[str, int, int, Any]]] = []
        while (variables := pipeline.variables(len(programs))) is not None:
            programs.append(variables)
        self.program_count = len(programs)
        listed = list(itertools.chain(*programs))
        self.feeds = {name: type for name, fed, _, type in listed if fed}
        self.persistent = {name: type for name, _, persistent, type in listed if persistent}


class Program:
    """Ops over named variables. Those called inside `program_guard(program)` are added to it."""

    def __init__(self) -> None:
        self.blocks = [Block(self, 0, -1)]
        self._current = self.blocks[0]
        self._variables: dict[str, Variable] = {}
        self._queues: dict[str, _native.Queue] = {}
        self._first_values: dict[str, Op] = {}  # as the startup program sets them
        self._recording = Recording()
        self._compiled: Compiled | None = None
        self._is_loaded = False
        self._random_seed = 0

    @property
    def num_blocks(self) -> int:
        return len(self.blocks)

    def block(self, index: int) -> Block:
        return self.blocks[index]

    def global_block(self) -> Block:
        return self.blocks[0]

    def current_block(self) -> Block:
        return self._current

    def list_vars(self) -> Iterator[Variable]:
        return iter(list(self._variables.values()))

    @property
    def random_seed(self) -> int:
        """Setting it to anything but 0 calls `seed`."""
        return self._random_seed

    @random_seed.setter
    def random_seed(self, seed: int) -> None:
        if seed:
            seeds.seed(seed)
        self._random_seed = seed

    def clone(self, for_test: bool = False) -> "Program":
        """A copy that can grow apart from this one."""
        other = copy.copy(self)
        other._recording = self._recording.copy()
        other._queues, other._first_values = dict(self._queues), dict(self._first_values)
        other._variables = {name: copy.copy(known) for name, known in self._variables.items()}
        other.blocks = [Block(other, block.idx, block.parent_idx) for block in self.blocks]
        other._current = other.blocks[self._current.idx]
        for block, original in zip(other.blocks, self.blocks, strict=True):
            block.ops = list(original.ops)
        for variable in other._variables.values():
            variable.block = other.blocks[variable.block.idx]
            variable.block.vars[variable.name] = variable
        return other

    def __str__(self) -> str:
        """The .tq text. Global variables have their first values, so it runs with no startup."""
        if self._is_loaded:
            return str(self._compile().pipeline)
        prelude: list[Statement] = []
        for name, op in self._first_values.items():
            prelude += [Mark("init", name), op, END]
        return str(self._recording.build(Failures(), prelude=prelude))

    def to_string(self, throw_on_error: bool = False, with_details: bool = False) -> str:
        return str(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .tq file, for `tenq.load` or the `tenq` command."""
        if self._has_calls():
            raise ValueError("cannot save a program that uses tenq.call: a file never loads code")
        if self._current.idx != 0:
            raise ValueError("cannot save a program from inside one of its blocks")
        text = str(self)
        with open(path, "w", encoding="utf-8") as file:
            file.write(text)

    # ---- Running ----

    def _has_calls(self) -> bool:
        return any(op.callback for block in self.blocks for op in block.ops)

    def _compile_afresh(self) -> Compiled:
        # A variable that no op uses can still be fed, and fetched.
        unused = [
            Declaration(name, False, variable._dtype, variable._shape)
            for name, variable in self._variables.items()
            if not self._has_value(variable) and variable.type is not VarType.RAW
        ]
        failures = Failures()
        return Compiled(self._recording.build(failures, unused), failures)

    def _compile(self) -> Compiled:
        if self._compiled is None:
            self._compiled = self._compile_afresh()
        return self._compiled

    # ---- Building ----

    def _edit(self) -> Recording:
        if self._is_loaded:
            raise ValueError("a program that was loaded from a file cannot be changed")
        self._compiled = None
        return self._recording

    def _new_name(self, key: str) -> str:
        self._edit()
        while (name := names.generate(key)) in self._variables:
            pass
        return name

    def _type_of(self, name: str) -> tuple[str | None, Shape | None] | None:
        return (self._compile().pipeline if self._is_loaded else self._recording.draft).type_of(
            name
        )

    def _is_persistent(self, name: str) -> bool:
        if self._is_loaded:
            return name in self._compile().persistent
        declared = self._recording.declarations.get(name)
        return declared is not None and declared.persistent

    def _has_value(self, variable: Variable) -> bool:
        return variable._is_written or variable.name in self._recording.declarations

    def _declare(self, variable: Variable, persistent: bool) -> None:
        self._edit().declare(
            Declaration(variable.name, persistent, variable._dtype, variable._shape)
        )

    def _own(self, variable: Variable) -> Variable:
        """This program's variable of that name. All programs share the persistable ones."""
        if variable.name in self._variables:
            return self._variables[variable.name]
        if not variable.persistable:
            raise ValueError(f"'{variable.name}' is a variable of another program")
        return self.global_block().create_var(
            variable.name, variable.shape, variable.dtype, variable.type, persistable=True
        )

    def _read(self, variable: Variable) -> _native.Name:
        """A variable that is read before anything has set it must be fed."""
        variable = self._own(variable)
        if not self._has_value(variable) and variable.type is not VarType.RAW:
            self._declare(variable, persistent=False)
        return _native.Name(variable.name)

    def _name_queue(self, queue: _native.Queue) -> _native.Name:
        recording = self._edit()
        name = next((name for name, known in self._queues.items() if known is queue), None)
        if name is None:
            name = f"queue_{next(_queue_numbers)}"
            self._queues[name] = queue
            if shared_name := getattr(queue, "name", None):
                recording.shared_queues[name] = shared_name
        return _native.Name(name)

    def _add(self, op: Op) -> Sequence[Variable]:
        """Adds the op, and a variable for each of its outputs that is new."""
        self._edit().add(op)
        self._current.ops.append(op)
        outputs = [self._variables.get(name, name) for name in op.outputs]
        variables = [self._current.create_var(o) if isinstance(o, str) else o for o in outputs]
        for variable in variables:
            variable._last_type = variable._known_type()
            variable._is_written = True
        return variables

    @contextlib.contextmanager
    def _enclose(self, opener: Mark) -> Iterator[None]:
        """A block of the C program, which ends even after an exception."""
        self._edit().add(opener)
        try:
            yield
        finally:
            self._edit().add(END)

    @contextlib.contextmanager
    def _body(self, opener: Mark) -> Iterator[None]:
        with self._enclose(opener):
            outer = self._current
            self._current = Block(self, len(self.blocks), outer.idx)
            self.blocks.append(self._current)
            try:
                yield
            finally:
                self._current = outer


def load(path: str | os.PathLike[str], /, **params: Any) -> Program:
    """Reads a .tq file. Each keyword gives a `$name` of the file."""
    settings = tuple(f"{name}={_parameter_text(value)}" for name, value in params.items())
    os.stat(path)  # for Python's own exceptions
    pipeline = _native.Pipeline(os.fsencode(path), settings)
    program = Program()
    block = program.global_block()
    for name, *_ in pipeline.variables(0) or []:
        block.vars[name] = Variable(block, name, None, None, VarType.LOD_TENSOR)
    program._variables = dict(block.vars)
    program._compiled, program._is_loaded = Compiled(pipeline, Failures()), True
    return program


def _parameter_text(value: Any) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_parameter_text, value))}]"
    if isinstance(value, VarType | type):
        return dtype_name(value)
    return str(value.tolist() if hasattr(value, "tolist") else value)


def default_main_program() -> Program:
    """The program that ops are added to, and that an executor runs if it is given none."""
    current = mode.current()
    if current.main is None:
        current.main = Program()
    return current.main


def default_startup_program() -> Program:
    """The program that gives global variables their first values."""
    current = mode.current()
    if current.startup is None:
        current.startup = Program()
    return current.startup


@contextlib.contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Inside, ops build `main_program`."""
    startup_program = default_startup_program() if startup_program is None else startup_program
    for program in main_program, startup_program:
        if not isinstance(program, Program):
            raise TypeError(f"program_guard takes a Program, not {type(program).__name__}")
    with mode.guard(mode.Mode(True, main_program, startup_program)):
        yield


def program_for(*values: Any) -> Program | None:
    """The program that an op on these values belongs to, or None if it runs at once."""
    if mode.current().building:
        return default_main_program()
    for value in values:
        if isinstance(value, Variable):
            return value.block.program
        if isinstance(value, list | tuple) and (program := program_for(*value)):
            return program
    return None
