"""Branches and loops whose bodies are functions. Outside a program they are plain Python."""

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from . import mode
from .dtypes import VarType
from .program import Program, default_startup_program, program_for
from .recording import Mark, set_flag
from .switch import DEFAULT, SWITCH, check_condition, check_loop_condition
from .table import apply
from .tensor import Tensor, constant_for, is_plain
from .variable import Variable

Branch = Callable[[], Any]


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, list | tuple):
        for member in value:
            yield from _leaves(member)
    elif value is not None:
        yield value


def _rebuild(value: Any, leaves: Iterator[Any]) -> Any:
    """The structure of `value` around other leaves."""
    if isinstance(value, Mapping):
        rebuilt = {key: _rebuild(value[key], leaves) for key in sorted(value)}
        return {key: rebuilt[key] for key in value}
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(_rebuild(member, leaves) for member in value)
    return None if value is None else next(leaves)


def _outline(value: Any) -> Any:
    """Equal for two values of one structure. A list is as good as a tuple."""
    if isinstance(value, Mapping):
        return {key: _outline(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_outline(member) for member in value]
    return None if value is None else "a value"


def _check_structure(value: Any, model: Any, what: str) -> None:
    if _outline(value) != _outline(model):
        raise ValueError(
            f"{what} must have one structure: {_outline(model)}, not {_outline(value)}"
        )


def _check_callable(function: Any, what: str) -> None:
    if not callable(function):
        raise TypeError(f"{what} must be callable, not {type(function).__name__}")


def _building(program: Program) -> contextlib.AbstractContextManager[None]:
    return mode.guard(mode.Mode(True, program, default_startup_program()))


def _set(variable: Variable, value: Any) -> None:
    if is_plain(value):
        value = constant_for(variable, value)
    apply("assign", (value,), into=[variable])


def _choose(cases: Sequence[tuple[Callable[[], Any], Branch]], default: Branch, on: Any) -> Any:
    """Runs the first branch whose test is true. The tests depend on the values `on`."""
    program = program_for(on)
    if not program:
        return next((branch for test, branch in cases if test()), default)()
    block, result, is_first = program.current_block(), None, True
    with _building(program), program._enclose(SWITCH):
        for test, branch in [*cases, (None, default)]:
            opener = DEFAULT
            if test:
                opener = Mark("case", program._read(check_condition(test(), "a branch")))
            with program._body(opener):
                value = branch()
                if is_first:
                    result, is_first = (
                        _rebuild(value, (block.create_var() for _ in _leaves(value))),
                        False,
                    )
                _check_structure(value, result, "the results of all branches")
                for variable, leaf in zip(_leaves(result), _leaves(value), strict=True):
                    _set(variable, leaf)
    return result


def cond(
    pred: Any,
    true_fn: Branch | None = None,
    false_fn: Branch | None = None,
    name: str | None = None,
    return_names: Any = None,
) -> Any:
    """`true_fn()` if `pred` is true, and otherwise `false_fn()`."""
    true_fn, false_fn = (_nothing if fn is None else fn for fn in (true_fn, false_fn))
    return case([(pred, true_fn)], false_fn)


def _nothing() -> None:
    pass


def case(
    pred_fn_pairs: Sequence[tuple[Any, Branch]],
    default: Branch | None = None,
    name: str | None = None,
) -> Any:
    """Calls the function of the first true predicate. With no `default`, the last stands in."""
    if not isinstance(pred_fn_pairs, list | tuple):
        raise TypeError(f"the cases must be a list or tuple, not {type(pred_fn_pairs).__name__}")
    for pair in pred_fn_pairs:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise TypeError(f"a case must be a tuple of a predicate and a function, not {pair!r}")
        if mode.current().building:
            check_condition(pair[0], "a branch")
        _check_callable(pair[1], "a branch")
    pairs, predicates = list(pred_fn_pairs), [pair[0] for pair in pred_fn_pairs]
    if default is None:
        if not pairs:
            raise ValueError("there must be a case or a default")
        default = pairs.pop()[1]
    _check_callable(default, "a branch")
    return _choose([(iter([pred]).__next__, fn) for pred, fn in pairs], default, predicates)


def _by_index(branch_fns: Any) -> dict[int, Branch]:
    if not isinstance(branch_fns, list | tuple | dict):
        raise TypeError(f"the branches are a list, tuple or dict, not {type(branch_fns).__name__}")
    pairs = list(branch_fns.items() if isinstance(branch_fns, dict) else branch_fns)
    branches: dict[int, Branch] = {}
    for pair in enumerate(pairs) if all(map(callable, pairs)) else pairs:
        if not isinstance(pair, tuple) or len(pair) != 2 or not isinstance(pair[0], int):
            raise TypeError(f"a branch must be a tuple of an int and a function, not {pair!r}")
        if pair[0] in branches:
            raise ValueError(f"there are two branches for index {pair[0]}")
        _check_callable(pair[1], "a branch")
        branches[pair[0]] = pair[1]
    return branches


def switch_case(
    branch_index: Any, branch_fns: Any, default: Branch | None = None, name: str | None = None
) -> Any:
    """Calls the function for `branch_index`. With no `default`, the highest stands in."""
    if not isinstance(branch_index, Variable | Tensor):
        raise TypeError(f"the index must be a tensor, not {type(branch_index).__name__}")
    if branch_index.dtype not in (VarType.UINT8, VarType.INT32, VarType.INT64, None):
        raise TypeError(f"the index must be uint8, int32 or int64, not {branch_index.dtype}")
    branches = _by_index(branch_fns)
    if default is None:
        if not branches:
            raise ValueError("there must be a branch or a default")
        default = branches.pop(max(branches))
    _check_callable(default, "the default")
    cases = [
        (functools.partial(operator.eq, branch_index, key), fn) for key, fn in branches.items()
    ]
    return _choose(cases, default, branch_index)


def _turn(body: Callable[..., Any], values: Sequence[Any]) -> list[Any]:
    results = body(*values)
    results = results if isinstance(results, list | tuple) else [results]
    _check_structure(results, values, "the loop's variables and its body's results")
    return list(results)


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    is_test: bool = False,
    name: str | None = None,
) -> list[Any]:
    """`while cond(*loop_vars): loop_vars = body(*loop_vars)`, and then those values."""
    _check_callable(cond, "cond")
    _check_callable(body, "body")
    if not isinstance(loop_vars, list | tuple):
        raise TypeError(f"loop_vars must be a list or tuple, not {type(loop_vars).__name__}")
    if not loop_vars:
        raise ValueError("loop_vars is empty")
    values, given = list(loop_vars), list(_leaves(loop_vars))
    if program := program_for(given):
        with _building(program):
            return _build_loop(program, cond, body, values)
    while cond(*values):
        values = _turn(body, values)
    return values


def _build_loop(
    program: Program, cond: Callable[..., Any], body: Callable[..., Any], initial: list[Any]
) -> list[Any]:
    carried = [program.current_block().create_var() for _ in _leaves(initial)]
    for variable, value in zip(carried, _leaves(initial), strict=True):
        _set(variable, value)
    with program._body(Mark("loop")):
        try:
            condition = check_loop_condition(cond(*_rebuild(initial, iter(carried))), "while_loop")
            program._edit().add(Mark("while", program._read(condition)))
        except BaseException:
            # A loop cannot end before its test.
            never = program._new_name("never")
            program._edit().add(set_flag(never, False))
            program._edit().add(Mark("while", never))
            raise
        results = _turn(body, _rebuild(initial, iter(carried)))
        # All are read before any is set, so that the body may swap them.
        updates = [
            apply("assign", (leaf,)) if isinstance(leaf, Variable) else leaf
            for leaf in _leaves(results)
        ]
        for variable, value in zip(carried, updates, strict=True):
            _set(variable, value)
    # As in Paddle, the caller's own variables end with the loop's values.
    for original, variable in zip(_leaves(initial), carried, strict=True):
        if isinstance(original, Variable):
            _set(original, variable)
    return list(_rebuild(initial, iter(carried)))
