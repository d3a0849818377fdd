"""The legal call that a caller would most readily accept in place of theirs."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest
from random import Random

from msgspec.structs import replace

from aclprobe.acl.call import Argument, Call, Scalar, Tensor, tensors_of
from aclprobe.acl.dtypes import DTYPES
from aclprobe.acl.storage import with_dtype
from aclprobe.contract.judge import Judge
from aclprobe.solver import Solver

_TRIES = 4
_LONGEST_SEARCHED = 16  # members of a list
_KEPT_MEMBERS = 8


def nearest_legal(call: Call, judge: Judge) -> Call | None:
    judgement = judge(call)
    failed = judgement.broken or judgement.doubts
    recasts = _recast(call) if all(rule.topic == "dtype" or rule.expression.is_conditional for rule in failed) else ()
    if recast := next((other for other in recasts if judge(other).verdict == "legal"), None):
        return recast
    # A search edits each member of a list in turn. So a long list is shortened if it is at fault, and else kept.
    given = dict(zip(judge.contract.names, call.args, strict=True))
    at_fault = {name for rule in failed for name in rule.expression.names}
    long = {name: arg for name, arg in given.items() if type(arg) is tuple and len(arg) > _LONGEST_SEARCHED}
    if any(type(arg[0]) is not int for arg in long.values()):
        return None
    kept = {name: arg for name, arg in long.items() if name not in at_fault}
    given |= {name: tuple(dict.fromkeys(arg))[:_KEPT_MEMBERS] for name, arg in long.items() if name in at_fault}
    start, solver = replace(call, args=tuple(given.values())), _solver(judge)
    candidates = [found for seed in range(_TRIES) if (found := solver.solve(Random(seed), pinned=kept, near=start))]
    return min(candidates, key=lambda other: sum(map(_distance, call.args, other.args)), default=None)


@lru_cache(maxsize=64)
def _solver(judge: Judge) -> Solver:
    solver = Solver(judge)
    solver.sizes = range(1 << 62)  # nothing is allocated, and a caller's tensors may be huge
    return solver


def _recast(call: Call) -> Iterator[Call]:
    """The call with one dtype replaced, in one argument or wherever it stands, the least lossy first."""
    changes = []
    for position, argument in enumerate(call.args):
        for old in {tensor.dtype for tensor in tensors_of(argument)}:
            changes += [(_loss(old, new), position, old, new) for new in DTYPES if new != old]
    for _, position, old, new in sorted(changes, key=lambda change: (change[0], -change[1])):
        yield call.with_argument(position, _with_dtype(call.args[position], old, new))
        yield _with_dtype_throughout(call, old, new)


def with_other_dtype(call: Call) -> Iterator[tuple[str, str, Call]]:
    """Each old and new dtype of one kind, with the call in which all tensors and dtype arguments are so changed."""
    used = dict.fromkeys(tensor.dtype for tensor in call.tensors())
    pairs = [(old, new) for old in used for new in DTYPES if new != old and DTYPES[new].kind == DTYPES[old].kind]
    for old, new in sorted(pairs, key=lambda pair: _loss(*pair)):
        recast = _with_dtype_throughout(call, old, new)
        yield old, new, replace(recast, args=tuple(new if argument == old else argument for argument in recast.args))


def _with_dtype_throughout(call: Call, old: str, new: str) -> Call:
    return replace(call, args=tuple(_with_dtype(argument, old, new) for argument in call.args))


def _with_dtype(argument: Argument, old: str, new: str) -> Argument:
    if type(argument) is tuple:
        return tuple(_with_dtype(member, old, new) for member in argument)
    return with_dtype(argument, new) if type(argument) is Tensor and argument.dtype == old else argument


def _loss(old: str, new: str) -> float:
    """Below 1. Another kind is worst, then fewer bits; among equals the commoner dtype comes first."""
    was, now = DTYPES[old], DTYPES[new]
    kind = 0 if was.kind == now.kind else 0.4 if now.kind == "float" else 0.6
    return kind + 0.2 * (now.bits < was.bits) + abs(now.bits - was.bits) / 1000 + list(DTYPES).index(new) / 1e5


def _distance(old: Argument, new: Argument) -> float:
    if old is new or old == new:
        return 0
    if type(old) is not type(new):
        return 3
    if type(old) is tuple:
        return sum(_distance(*pair) for pair in zip_longest(old, new))
    if type(old) is Tensor:
        layout = (old.format != new.format) + (old.contiguous != new.contiguous)
        recast = 0 if old.dtype == new.dtype else 1 + _loss(old.dtype, new.dtype)
        return float(_distance(old.shape, new.shape) + layout + recast)
    return 1 + (_loss(old.dtype, new.dtype) if type(old) is Scalar else 0)
