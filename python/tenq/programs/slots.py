"""`Block.append_op`: from Paddle's op types, slots and attributes to the op table's."""

from collections.abc import Mapping
from typing import Any

from .dtypes import VarType
from .program import Program
from .table import ROWS, Param, Row, apply
from .variable import Variable

OLD_NAMES = {
    "elementwise_add": "add",
    "elementwise_sub": "subtract",
    "elementwise_mul": "multiply",
    "elementwise_div": "divide",
    "elementwise_floordiv": "floor_divide",
    "elementwise_mod": "remainder",
    "elementwise_pow": "pow",
    "elementwise_max": "maximum",
    "elementwise_min": "minimum",
    "fill_any_like": "full_like",
    "fill_zeros_like": "zeros_like",
    "matmul_v2": "matmul",
    "arg_max": "argmax",
    "arg_min": "argmin",
    **{f"{op}2": op for op in ("reshape", "transpose", "squeeze", "unsqueeze")},
    **{f"reduce_{op}": op for op in ("sum", "mean", "max", "min", "any", "all")},
}

# Where a parameter may come from, in order of precedence, before the slot or attribute of its name.
_SLOTS = {
    "shape": ["ShapeTensor", "ShapeTensorList"],
    "value": ["ValueTensor"],
    "values": ["X"],
}
_ATTRIBUTES = {
    "queue": "queue_name",
    "dtype": "out_dtype",
    "value": "step",
    "fill_value": "value",
    "axis": "dim axes",
    "keepdim": "keep_dim keepdims",
    "transpose_x": "trans_x transpose_X",
    "transpose_y": "trans_y transpose_Y",
    "perm": "axis",
}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "fill_constant": {"shape": [], "dtype": VarType.FP32},
    "fill_any_like": {"fill_value": 0},
    "queue_generator": {"names": []},
}
# Attributes that change a result and have no place in the table, with the value that does not.
_NEUTRAL: dict[str, Any] = {"alpha": 1, "decrease_axis": []}


def _variables(program: Program, slot: Any) -> list[Variable]:
    listed = [] if slot is None else slot if isinstance(slot, list | tuple) else [slot]
    for member in listed:
        if not isinstance(member, Variable | str):
            raise TypeError(f"a slot takes variables or their names, not {type(member).__name__}")
        if isinstance(member, str) and member not in program._variables:
            raise ValueError(f"there is no variable '{member}' in this program")
    return [program._variables[v] if isinstance(v, str) else v for v in listed]


def _slots_of(param: Param) -> tuple[str, ...]:
    return (*_SLOTS.get(param.name, ()), param.name.capitalize(), param.name)


def _from_slot(program: Program, row: Row, param: Param, inputs: Mapping[str, Any]) -> Any:
    listed = "x" if row.name in ("concat", "stack") else None
    for slot in _slots_of(param):
        if variables := _variables(program, inputs.get(slot)):
            if param.variadic or slot.endswith("List") or param.name == listed:
                return variables
            if len(variables) > 1:
                raise ValueError(f"the slot {slot} takes one variable, not {len(variables)}")
            return variables[0]
    return None


def _from_attribute(param: Param, attrs: Mapping[str, Any]) -> Any:
    keys = [param.name, *_ATTRIBUTES.get(param.name, "").split()]
    value = next((attrs[key] for key in keys if key in attrs), None)
    if param.name == "dtype" and isinstance(value, int):
        return None if value < 0 else VarType(value)
    if param.name == "axis" and (attrs.get("reduce_all") or attrs.get("flatten") or value == []):
        return None
    return value


def check_last_axis(axis: int) -> None:
    if axis != -1:
        raise NotImplementedError("shapes broadcast by their last axes, so `axis` must be -1")


def _row_for(type: str, attrs: Mapping[str, Any]) -> Row:
    row = ROWS.get(OLD_NAMES.get(type, type))
    # Paddle's `sum` op adds a list of tensors, and is no reduction.
    if row is None or type == "sum":
        raise ValueError(f"there is no op '{type}'")
    if type.startswith("elementwise_"):
        check_last_axis(attrs.get("axis", -1))
    for name, neutral in _NEUTRAL.items():
        if attrs.get(name, neutral) != neutral:
            raise NotImplementedError(f"the op {type} takes only {neutral} for '{name}'")
    return row


def append_op(
    program: Program,
    type: str,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    attrs: Mapping[str, Any],
) -> None:
    row = _row_for(type, attrs)
    for slot in inputs.keys() - {slot for param in row.params for slot in _slots_of(param)}:
        if _variables(program, inputs[slot]):
            raise NotImplementedError(f"the op {type} has no slot {slot}")
    if type.startswith("reduce_") and "axis" not in attrs:
        attrs = {"dim": [0], **attrs}
    args: list[Any] = []
    keyed: dict[str, Any] = {}
    for param in row.params:
        value = _from_slot(program, row, param, inputs)
        value = _from_attribute(param, attrs) if value is None else value
        value = _DEFAULTS.get(type, {}).get(param.name) if value is None else value
        if value is None and not param.optional:
            kind = AssertionError if param.tensor else ValueError
            raise kind(f"the op {type} needs '{param.name}'")
        if param.optional and not param.variadic:
            keyed[param.name] = value
        else:
            args += (value or []) if param.variadic else [value]
    into = _variables(program, outputs.get("Out"))
    if row.outputs and not into:
        raise ValueError(f"the op {type} needs a variable in its slot Out")
    # Paddle's dequeue takes an item for each of its outputs.
    for targets in [[target] for target in into] if type == "dequeue" else [into]:
        apply(row.name, args, keyed, into=targets, program=program)
