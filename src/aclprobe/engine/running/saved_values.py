"""Values that travel inside a finding, so that it replays without the generator or the operator's definition."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from aclprobe.acl.arrays import Array
from aclprobe.acl.call import Argument, Call, Tensor
from aclprobe.acl.kinds import TENSOR_KINDS
from aclprobe.acl.storage import is_representable, numpy_dtype, rounded
from aclprobe.contract.call_json import read_number
from aclprobe.contract.model import Contract
from aclprobe.operators import Golden, Values
from aclprobe.operators.compare.golden import Expected
from aclprobe.results.trial import Expectation


def with_values(call: Call, inputs: Values) -> Call:
    """The call with the contents of its input tensors written into it."""

    def filled(argument: Argument, values: Any) -> Argument:
        if values is None:
            return argument
        if type(argument) is tuple:
            return tuple(map(filled, argument, values))
        if not is_representable(argument) or values.size != argument.numel:
            return argument
        return replace(argument, data=tuple(values.reshape(-1).tolist()))

    return replace(call, args=tuple(map(filled, call.args, inputs)))


def saved_inputs(contract: Contract, call: Call) -> Values | None:
    """The contents written into a call, if every input tensor has them."""

    def contents(argument: Argument) -> Any:
        if type(argument) is not Tensor:
            return argument and [contents(member) for member in argument]
        if not isinstance(argument.data, tuple) or not is_representable(argument):
            raise LookupError
        return rounded(_array(argument.data, numpy_dtype(argument.dtype), argument), argument.dtype)

    arguments = zip(contract.params, call.args, strict=True)
    try:
        inputs = [contents(a) if p.kind in TENSOR_KINDS and p.direction != "out" else None for p, a in arguments]
    except LookupError:
        return None
    return inputs if any(values is not None for values in inputs) else None


def saved_golden(contract: Contract, call: Call, expectations: Sequence[Expectation]) -> Golden:
    outputs = []
    for saved in expectations:
        position = contract.position(saved.param)
        tensor = call.args[position] if saved.member is None else call.args[position][saved.member]
        dtype = numpy_dtype(tensor.dtype)
        precise = dtype if dtype.kind in "biu" else np.dtype(complex if dtype.kind == "c" else float)
        tolerance = _array(saved.tolerances, np.dtype(float), tensor) if saved.tolerances else np.zeros(tensor.shape)
        values = _array(saved.values, precise, tensor)
        outputs.append(
            Expected(saved.param, position, saved.member, tensor, values, tolerance, None, saved.or_nonfinite)
        )
    return Golden(outputs)


def _array(values: Sequence[Any], dtype: np.dtype[Any], tensor: Tensor) -> Array:
    numbers = np.array([read_number(value) for value in values], dtype if dtype.kind in "iu" else None)
    return numbers.astype(dtype).reshape(tensor.shape)
