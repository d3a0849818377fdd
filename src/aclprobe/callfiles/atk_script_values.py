"""The value of an expression in an ATK script, where the case alone decides it. Nothing of the script is run."""

import ast
import operator
from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from typing import Any

from aclprobe.callfiles.atk_inputs import UNKNOWN, Input, TensorInput

_LARGEST = 2**64
_ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.FloorDiv: operator.floordiv}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.eq,
    ast.IsNot: operator.ne,
    ast.In: lambda member, whole: member in whole,
    ast.NotIn: lambda member, whole: member not in whole,
}
_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "len": len,
    "sum": sum,
    "int": int,
    "float": float,
    "bool": bool,
    "list": list,
    "tuple": list,
    "Size": list,
}
_SAME_VALUE = ("acl_tensor_to_torch", "torch_tensor_to_acl", "deepcopy", "cast")
_SAME_TENSOR = ("npu", "cpu", "contiguous", "clone", "detach", "round")
_MAKERS = dict.fromkeys(("arange", "randperm", "randint"), "int64")  # torch's functions, with their default dtypes
_MAKERS |= dict.fromkeys(("linspace", "zeros", "ones", "rand", "randn"), "fp32")
_TORCH_DTYPES = {"float": "fp32", "float32": "fp32", "half": "fp16", "float16": "fp16", "bfloat16": "bf16"}
_TORCH_DTYPES |= {name: name for name in ("int8", "uint8", "int16", "int32", "int64", "bool")} | {"long": "int64"}


class Holder(Enum):
    """The objects through which a script reaches the inputs."""

    DATA = auto()  # the `input_data` that ATK gives to each method
    KWARGS = auto()  # the inputs that have a name
    ARGS = auto()  # those that have none
    PASSED = auto()  # the list of arguments for the API


class ScriptValues:
    def __init__(self, inputs: list[Input]) -> None:
        self.inputs = inputs
        self.variables: dict[str, Any] = {"self.device": "pyaclnn"}  # ATK's name for a run of the aclnn API

    def input_at(self, holder: Holder, key: Any) -> Input | None:
        if holder is Holder.KWARGS:
            return next((each for each in self.inputs if each.name == key), None)
        held = [each for each in self.inputs if (not each.name if holder is Holder.ARGS else each.is_passed)]
        return held[key] if type(key) is int and 0 <= key < len(held) else None

    def of(self, node: ast.expr) -> Any:
        try:
            return self._known(node)
        except (LookupError, TypeError, ValueError, ArithmeticError):
            return UNKNOWN

    def _known(self, node: ast.expr) -> Any:
        if (value := self._value(node)) is UNKNOWN:
            raise LookupError
        return value

    def _value(self, node: ast.expr) -> Any:
        known = self._known
        match node:
            case ast.Constant(value):
                return value
            case ast.Name() | ast.Attribute(ast.Name("self")):
                return self.variables[variable_name(node)]
            case ast.Attribute(ast.Name("AclFormat"), name):
                return name.removeprefix("ACL_FORMAT_")
            case ast.Attribute(ast.Name("torch"), name):
                return _TORCH_DTYPES[name]
            case ast.Attribute(ast.Call(ast.Name("type"), [subject]), "__name__"):
                return "c_void_p" if known(subject) is None else ""  # how scripts test for an absent tensor
            case ast.Attribute(owner, name):
                return _attribute(known(owner), name)
            case ast.Subscript(owner, key):
                return self._item(known(owner), known(key))
            case ast.List(members) | ast.Tuple(members):
                return list(map(known, members))
            case ast.Dict(keys, values):
                return {key and known(key): known(value) for key, value in zip(keys, values, strict=True)}
            case ast.UnaryOp(ast.Not() | ast.USub() as sign, operand):
                return not known(operand) if isinstance(sign, ast.Not) else -known(operand)
            case ast.BinOp(left, sign, right):
                return _arithmetic(sign, known(left), known(right))
            case ast.BoolOp(sign, [*firsts, last]):
                deciding = (value for value in map(known, firsts) if bool(value) == isinstance(sign, ast.Or))
                return value if (value := next(deciding, UNKNOWN)) is not UNKNOWN else known(last)
            case ast.Compare(left, [sign], [right]):
                return _COMPARISONS[type(sign)](known(left), self._plain(known(right)))
            case ast.IfExp(test, then, otherwise):
                return known(then if known(test) else otherwise)
            case ast.Call():
                return self._result(node)
        return UNKNOWN

    def _plain(self, value: Any) -> Any:
        return [each.name for each in self.inputs] if value is Holder.KWARGS else value

    def _item(self, owner: Any, key: Any) -> Any:
        if not isinstance(owner, Holder):
            return owner[key]
        found = self.input_at(owner, key)
        return found.value if found else UNKNOWN

    def _result(self, call: ast.Call) -> Any:
        known = self._known
        match called_name(call), call.func, call.args:
            case ("TensorPtr", _, []) | (_, ast.Call(ast.Attribute(_, "POINTER")), []):
                return None
            case "c_void_p", _, [address]:
                return UNKNOWN if known(address) else None
            case name, _, [value, *_] if name in _SAME_VALUE or name.startswith("c_"):
                return known(value)
            case "dict", _, [inputs] if known(inputs) is Holder.KWARGS:
                return Holder.KWARGS
            case name, ast.Name() | ast.Attribute(ast.Name("torch")), [value] if name in _FUNCTIONS:
                return _FUNCTIONS[name](known(value))
            case "unique", ast.Attribute(ast.Name("np" | "numpy")), [numbers] if not call.keywords:
                return sorted(set(known(numbers)))
            case "tolist", ast.Attribute(numbers), [] if isinstance(known(numbers), list):
                return known(numbers)
            case "sort", ast.Attribute(ast.Name("torch")), [tensor, *_]:
                return [known(tensor), replace(known(tensor), dtype="int64")]
            case name, ast.Attribute(ast.Name("torch")), _ if name in _MAKERS:
                return self._made(name, call)
            case "uniform", ast.Attribute(ast.Name("random")), [_, top]:
                return known(top)  # as for a range in the case itself
            case "get", ast.Attribute(owner), [key, *_] if known(owner) is Holder.KWARGS:
                return self._item(Holder.KWARGS, known(key))
            case name, ast.Attribute(owner), _ if isinstance(tensor := known(owner), TensorInput):
                return self._of_tensor(tensor, name, call)
        return UNKNOWN

    def _made(self, maker: str, call: ast.Call) -> Any:
        options = {
            each.arg: self._known(each.value) for each in call.keywords if each.arg in ("dtype", "size", "steps")
        }
        match maker, call.args:
            case "arange" | "randperm", [length]:
                shape = [self._known(length)]
            case "linspace", [_, _]:
                shape = [options["steps"]]
            case ("randint", [*_, sizes]) | ("zeros" | "ones" | "rand" | "randn", [sizes]):
                shape = options.get("size") or self._known(sizes)
            case _:
                return UNKNOWN
        return TensorInput(_shape([shape]), options.get("dtype", _MAKERS[maker]))

    def _of_tensor(self, tensor: TensorInput, method: str, call: ast.Call) -> Any:
        if method in ("to", "type"):
            for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
                if not any(word in ast.unparse(argument) for word in ("device", "npu'", "cpu'")):
                    tensor = replace(tensor, dtype=self._known(argument))
            return tensor
        if method == "size":
            return tensor.shape[self._known(call.args[0])] if call.args else tensor.shape
        if method in ("reshape", "view", "expand"):
            return replace(tensor, shape=_shape(list(map(self._known, call.args))))
        if method in _TORCH_DTYPES:
            return replace(tensor, dtype=_TORCH_DTYPES[method])
        return tensor if method in _SAME_TENSOR else len(tensor.shape) if method == "dim" else UNKNOWN


def variable_name(node: ast.expr) -> str:
    """Of `x` or `self.x`; empty for anything else."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(ast.Name("self"), name):
            return f"self.{name}"
    return ""


def called_name(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else variable_name(call.func)


def _attribute(owner: Any, name: str) -> Any:
    if owner is Holder.DATA:
        return {"kwargs": Holder.KWARGS, "args": Holder.ARGS}[name]
    if name in ("value", "pytensor"):  # what a C argument holds
        return owner
    if isinstance(owner, TensorInput):
        return len(owner.shape) if name == "ndim" else {"shape": owner.shape, "dtype": owner.dtype}[name]
    return UNKNOWN


def _shape(arguments: list[Any]) -> list[int]:
    """From sizes that are given one by one, or as one list."""
    sizes = arguments[0] if isinstance(arguments[0], list) else arguments
    if not all(type(size) is int and size >= 0 for size in sizes):
        raise ValueError
    return sizes


def _arithmetic(sign: ast.operator, *operands: Any) -> Any:
    are_small = all(isinstance(each, int | float) and abs(each) < _LARGEST for each in operands)
    return _ARITHMETIC[type(sign)](*operands) if are_small else UNKNOWN
