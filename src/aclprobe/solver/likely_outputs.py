"""The outputs that a framework would most likely pass. The solver starts from them, and mends their shapes."""

from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache

from msgspec.structs import replace

from aclprobe.acl.call import Argument, Call, Tensor
from aclprobe.contract.judge import Judge
from aclprobe.contract.model import Param
from aclprobe.contract.prediction import Predictor
from aclprobe.rules.expression import expression_of
from aclprobe.rules.functions.dtypes import promote
from aclprobe.rules.language import NOT_APPLICABLE

_USUAL_DTYPES = ("FLOAT", "INT64")  # of values and of indices, where the inputs' dtype is not allowed


def with_likely_outputs(call: Call, outputs: Collection[str], predict: Predictor) -> Call:
    first = _like_the_operands(call, predict.judge)
    args = list(call.args)
    for at, param in enumerate(predict.judge.contract.params):
        if param.name not in outputs:
            continue
        args[at] = _guess(param, call, first)
        if param.kind == "tensor":
            stated = ("BOOL",) if _is_truth_value(predict, param.name) else ()
            choices = [replace(first, dtype=dtype) for dtype in (*stated, first.dtype, *_USUAL_DTYPES)]
            allowed = (each for each in choices if _has_allowed_dtype(each, at, call, predict.judge))
            args[at] = next(allowed, first)
    return replace(call, args=tuple(args))


def _like_the_operands(call: Call, judge: Judge) -> Tensor:
    """The first operand, with the dtype that all are promoted to. A condition or a mask is no operand."""
    operands = replace(call, args=tuple(call.args[at] for at in _promoted_positions(judge)))
    tensors = [*operands.tensors(), *call.tensors(), Tensor((1,), "FLOAT", "ND")]
    first = next(tensor for tensor in tensors if tensor.shape != (0,))  # torch passes such a vector for "none"
    dtype = first.dtype
    if operands.args:
        with suppress(*NOT_APPLICABLE):  # they may have no common dtype
            dtype = promote(*(each for each in operands.args if each is not None))
    return Tensor(first.shape, dtype, first.format)


@lru_cache(maxsize=64)
def _promoted_positions(judge: Judge) -> tuple[int, ...]:
    promoting = (rule.expression for rule in judge.rules if "promotable" in rule.expression.functions)
    names = frozenset().union(*(each.names for each in promoting))
    params = enumerate(judge.contract.params)
    return tuple(at for at, param in params if param.name in names and param.direction != "out")


@lru_cache(maxsize=64)
def _is_truth_value(predict: Predictor, output: str) -> bool:
    """A comparison may write any dtype. Only its check `can_cast(BOOL, out.dtype)` tells what it computes."""
    checks = (check.holds for check in predict.checks if check.holds and check.params == (output,))
    return any(each.function == "can_cast" and each.dtypes == ("BOOL",) for each in map(expression_of, checks))


def _has_allowed_dtype(output: Tensor, at: int, call: Call, judge: Judge) -> bool:
    failed = (judge.rules[number] for number in judge.failed((*call.args[:at], output, *call.args[at + 1 :])))
    name = judge.contract.names[at]
    return not any(rule.topic == "dtype" and name in rule.expression.names for rule in failed)


def _guess(param: Param, call: Call, first: Tensor) -> Argument:
    if param.kind != "tensor_list":
        return first if param.kind == "tensor" else None
    lists = (arg for arg in call.args if type(arg) is tuple and arg and all(type(each) is Tensor for each in arg))
    return tuple(Tensor(each.shape, each.dtype, each.format) for each in next(lists, (first,)))
