"""Chooses among functions of one name, by the number of arguments and the few types that values show."""

from collections.abc import Sequence

from aclprobe.source.cpp.modules import Function
from aclprobe.source.symbolic.checks import Fallible
from aclprobe.source.symbolic.terms import SymbolicTerm, Value, is_op

_TYPE_NAMES = {
    "tensor": "aclTensor",
    "scalar": "aclScalar",
    "tensor_list": "aclTensorList",
    "int_array": "aclIntArray",
    "shape": "Shape",
    "dtype": "DataType",
    "format": "Format",
}


def best_overload(functions: Sequence[Function], values: Sequence[Value]) -> Function | None:
    variadic = [each for each in functions if each.is_variadic]
    fixed = [each for each in functions if not each.is_variadic]
    fitting = (
        [each for each in fixed if len(values) == len(each.params)]
        or [each for each in variadic if len(values) >= len(each.params) - 1]
        or [each for each in fixed if len(values) < len(each.params)]
    )
    if len(fitting) < 2:
        return fitting[0] if fitting else None
    types = list(map(_type_name, values))
    return max(fitting, key=lambda each: sum(p.type.name == name for p, name in zip(each.params, types, strict=False)))


def _type_name(value: Value) -> str | None:
    value = value.otherwise if type(value) is Fallible else value
    while is_op(value, "if"):
        value = value.args[1] or value.args[2]
    if type(value) is not SymbolicTerm:
        return None
    return _TYPE_NAMES.get(value.args[2] if value.op == "param" else value.op)
