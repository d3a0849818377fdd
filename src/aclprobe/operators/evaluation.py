"""Running a definition's function on one call."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np

from aclprobe.acl.arrays import NUMPY_DTYPES, Array
from aclprobe.acl.call import Call, Scalar, Tensor
from aclprobe.acl.shapes import Shape
from aclprobe.errors import AclprobeError, InputError
from aclprobe.messages import Message
from aclprobe.operators.answers import Leading, OpenResult, Unordered
from aclprobe.operators.declare import Spec
from aclprobe.operators.operands import (
    WORKING_FLOATS,
    Precision,
    Values,
    cast,
    common_dtype,
    number,
    to_array,
    to_torch,
    working_dtype,
)
from aclprobe.operators.signature import NamedCall
from aclprobe.operators.tolerance import Tolerance

# Given an operand's number and its values, returns the values to use instead.
Disturbance = Callable[[int, Array], Array]
_NARROW_FLOATS = frozenset(dtype for dtype in WORKING_FLOATS["device"] if dtype.itemsize < 4)


class DefinitionError(InputError):
    """A definition's function failed, on contents outside its domain or through a mistake in it."""


def python_error(error: Exception) -> Message:
    """An exception from a definition's code, with the name of its type."""
    is_ours = len(error.args) == 1 and isinstance(error.args[0], Message)
    return Message("error.at", place=type(error).__name__, cause=error if is_ours else f"{error!s:.300}")


class Evaluator:
    """What is the same for every call of one definition."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.taken = [at for at, param in enumerate(spec.params) if param.direction != "out"]
        self.written = [at for at, param in enumerate(spec.params) if param.direction != "in"]
        self.resized = [at for at in self.written if spec.params[at].name in spec.resizes]
        self.promoted = [spec.promotes and spec.params[at].name not in spec.raw for at in self.taken]
        code = getattr(spec.function, "__code__", None)
        keywords = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount] if code else ()
        self.wants_call = "call" in keywords or spec.by_name

    def named(self, call: Call) -> NamedCall:
        return NamedCall(self.spec.params, call, self.spec.aliases)

    def tolerance(self, call: Call) -> Tolerance:
        tolerance = self.spec.tolerance
        return tolerance if isinstance(tolerance, Tolerance) else tolerance(self.named(call))

    def outputs(self, call: Call) -> list[tuple[int, int | None, Tensor]]:
        """The position, the place in its list, and the description of each tensor that the call writes."""
        found: list[tuple[int, int | None, Tensor]] = []
        for position in self.written:
            argument = call.args[position]
            if type(argument) is Tensor:
                found.append((position, None, argument))
            elif argument:
                found += [(position, member, tensor) for member, tensor in enumerate(argument) if tensor]
        return found

    def common_dtype(self, call: Call) -> str:
        tensors, scalars = [], []
        for position, promoted in zip(self.taken, self.promoted, strict=True):
            if promoted:
                argument = call.args[position]
                for member in argument if type(argument) is tuple else (argument,):
                    if type(member) is Tensor:
                        tensors.append(member.dtype)
                    elif type(member) is Scalar:
                        scalars.append(member.dtype)
        return common_dtype(tuple(tensors), tuple(scalars), self.spec.floating)

    def __call__(
        self,
        call: Call,
        inputs: Values,
        precision: Precision,
        disturb: Disturbance | None = None,
        new_shapes: dict[int, Shape] | None = None,
    ) -> list[Any]:
        """One result for each of `outputs`: an array of the output's shape, an OpenResult that holds one, or None.

        `new_shapes` gains the shape of each output that the operator resizes, by position.
        """
        outputs = self.outputs(call)
        resized = self.resized if new_shapes is not None else ()
        for _, _, tensor in outputs:
            if resized or 0 not in tensor.shape:
                break
        else:
            return [None] * len(outputs)
        try:
            common = self.common_dtype(call) if self.spec.promotes else None
            operands = self._operands(call, inputs, precision, common)
            if disturb:
                operands = [_disturbed(operand, at, disturb) for at, operand in enumerate(operands)]
            results = self._apply(call, operands)
            if new_shapes is not None and resized:
                new_shapes.update({at: _shape(results[at]) for at in resized if results[at] is not None})
            return [
                _conformed(
                    results[at] if member is None or results[at] is None else results[at][member], tensor, common
                )
                for at, member, tensor in outputs
            ]
        except (AclprobeError, MemoryError):
            raise
        except Exception as error:
            spec, cause = self.spec, python_error(error)
            raise DefinitionError(
                Message("definition.not_computed", place=spec.place, api=spec.api, cause=cause)
            ) from error

    def _operands(self, call: Call, inputs: Values, precision: Precision, common: str | None) -> list[Any]:
        floats = WORKING_FLOATS[precision]
        if not common and not self.spec.uses_torch and self.tolerance(call).moves and _one_float_dtype(inputs):
            floats = {}
        working = working_dtype(common, precision) if common else None
        operands = []
        for position, promoted in zip(self.taken, self.promoted, strict=True):
            argument, values = call.args[position], inputs[position]
            dtype = working if promoted else None
            if type(values) is list:
                operands.append([_operand(None, member, dtype, floats) for member in values])
            elif type(argument) is tuple and argument and type(argument[0]) is Scalar:
                operands.append([_operand(member, None, dtype, floats) for member in argument])
            else:
                operands.append(_operand(argument, values, dtype, floats))
        return operands

    def _apply(self, call: Call, operands: list[Any]) -> dict[int, Any]:
        """The results by the position of their arguments."""
        function = self.spec.function
        keywords: dict[str, Any] = {"call": self.named(call)} if self.wants_call else {}
        if self.spec.uses_torch:
            operands = to_torch(operands)
        elif self.spec.foreign:
            operands = deepcopy(operands)  # they may be the very arrays that are checked for changes
        if self.spec.by_name:
            keywords |= {self.spec.params[at].name: operand for at, operand in zip(self.taken, operands, strict=True)}
        result = function(*(() if self.spec.by_name else operands), **keywords)
        if len(self.written) == 1:
            return {self.written[0]: result}
        if not isinstance(result, tuple | list) or len(result) != len(self.written):
            raise ValueError(Message("definition.result_count", count=len(self.written)))
        return dict(zip(self.written, result, strict=True))


def _operand(argument: Any, values: Any, dtype: "np.dtype[Any] | None", floats: dict[Any, Any]) -> Any:
    if values is not None:
        return cast(values, floats.get(values.dtype, values.dtype) if dtype is None else dtype)
    if type(argument) is Scalar:
        return number(argument) if dtype is None else cast(np.array(number(argument)), dtype)
    return argument


def _one_float_dtype(inputs: Values) -> bool:
    """Whether NumPy can move these values as they are: it cannot mix its narrow floats with other dtypes."""
    dtypes = {member.dtype for values in inputs if type(values) is list for member in values if member is not None}
    if len(dtypes) > 1 and dtypes & _NARROW_FLOATS:
        return False
    dtypes.update([values.dtype for values in inputs if type(values) is np.ndarray and values.dtype.kind not in "iub"])
    return len(dtypes) <= 1 or not dtypes & _NARROW_FLOATS


def _disturbed(operand: Any, at: int, disturb: Disturbance) -> Any:
    if type(operand) is list:
        return [_disturbed(member, at, disturb) for member in operand]
    return np.asarray(disturb(at, operand)) if type(operand) is np.ndarray else operand


def _shape(result: Any) -> Shape:
    return tuple(np.shape(result.values if isinstance(result, OpenResult) else result))


def _conformed(result: Any, tensor: Tensor, common: str | None) -> Any:
    if result is None or 0 in tensor.shape:
        return None
    if isinstance(result, Unordered) and result.axis is None:
        result.values, result.axis = to_array(result.values).reshape(-1), 0
    if isinstance(result, Leading) or (isinstance(result, Unordered) and result.values.size != tensor.numel):
        result.values = to_array(result.values).reshape(-1)[: tensor.numel]
    elif isinstance(result, OpenResult):
        result.values = to_array(result.values)
        if result.values.size != tensor.numel:
            result.values = np.broadcast_to(result.values, tensor.shape)
    else:
        result = to_array(result)
        if common == "BOOL" and result.dtype.kind == "i":
            result = cast(result, NUMPY_DTYPES["BOOL"])
        if result.shape != tensor.shape:
            result = (
                result.reshape(tensor.shape) if result.size == tensor.numel else np.broadcast_to(result, tensor.shape)
            )
    return result
