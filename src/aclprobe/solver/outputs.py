"""Works out the outputs that a call leaves out."""

from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache, partial
from random import Random

from msgspec.structs import replace

from aclprobe.acl.call import Argument, Call, Tensor
from aclprobe.contract.judge import Judge
from aclprobe.contract.model import Param
from aclprobe.contract.prediction import Predictor
from aclprobe.errors import InputError
from aclprobe.messages import Message
from aclprobe.rules.functions.dtypes import promote
from aclprobe.rules.language import NOT_APPLICABLE
from aclprobe.solver.accepted import accepted_too
from aclprobe.solver.solver import Solver


def with_outputs(call: Call, outputs: Collection[str], predict: Predictor) -> Call:
    """The call with these outputs as the page and the library want them, whether or not its inputs are legal.

    Where the rules leave a choice of dtype or format, an output is like the first input, or has the promoted dtype.
    Where the page and the library disagree on an output, the library decides.
    """
    if not outputs:
        return call
    if not _shaped_by_rules(predict.judge).issuperset(outputs):
        raise InputError(Message("solver_error.no_output_shapes", api=call.api, names=list(outputs)))
    solve = partial(_solved, call, outputs)
    found = solve(predict.judge)
    # A page often leaves an output's dtype open where the library does not.
    if accepted := accepted_too(found, solve, predict):
        return accepted
    # A page may also want a dtype, a format or a rank that the library refuses, or that these inputs make impossible.
    lenient = _with_sizes_only(predict.judge, frozenset(outputs))
    other = accepted_too(solve(lenient), solve, predict, lenient)
    if other and (found is None or predict(other, predict.judge(other)).status == 0):
        return other
    if found and not _may_be_bad_guess(found, outputs, predict):
        return found
    raise InputError(Message("solver_error.no_outputs", api=call.api, names=list(outputs)))


def _may_be_bad_guess(call: Call, outputs: Collection[str], predict: Predictor) -> bool:
    """Whether a check that is too long to solve for refuses the outputs that were chosen here."""
    prediction = predict(call, predict.judge(call))
    check = prediction.check if prediction.basis == "source" else None
    return check is not None and check.holds is None and not set(check.params).isdisjoint(outputs)


@lru_cache(maxsize=64)
def _with_sizes_only(judge: Judge, outputs: frozenset[str]) -> Judge:
    """Without what the page says of the outputs' dtypes, formats and ranks. Ranks that it does not state are kept."""
    kept = (
        rule
        for rule in judge.contract.rules
        if outputs.isdisjoint(rule.expression.names)
        or rule.topic not in (("dtype", "format") if rule.origin != "page" else ("dtype", "format", "rank"))
    )
    return Judge(replace(judge.contract, rules=tuple(kept)), judge.soc)


def _solved(call: Call, outputs: Collection[str], judge: Judge) -> Call | None:
    pairs = list(zip(judge.contract.params, call.args, strict=True))
    start = replace(
        call, args=tuple(_guess(param, call, judge) if param.name in outputs else arg for param, arg in pairs)
    )
    failed = [judge.rules[number] for number in judge.failed(start.args)]
    on_inputs = [rule for rule in failed if rule.expression.names.isdisjoint(outputs)]
    if len(on_inputs) == len(failed):
        return start
    pinned = {param.name: argument for param, argument in pairs if param.name not in outputs}
    found = _solver(judge).solve(Random(0), pinned=pinned, near=start, ignoring=on_inputs)
    # No output may fit an illegal input. The guess then lets the answer name that input.
    return found or (start if any(rule.unspecified_if is None for rule in on_inputs) else None)


@lru_cache(maxsize=64)
def _solver(judge: Judge) -> Solver:
    """It requires nothing of the inputs alone. They are as given, such as a bias of one axis in NCL."""
    solver = Solver(judge)
    outputs = {at for at, param in enumerate(solver.params) if param.direction == "out"}
    solver.plan.requirements = [clause for clause in solver.plan.requirements if clause.term.slots & outputs]
    return solver


@lru_cache(maxsize=64)
def _shaped_by_rules(judge: Judge) -> frozenset[str]:
    """The parameters whose shapes stand in an equation. Any other shape would be a guess."""
    equations = (
        rule.expression
        for rule in judge.rules
        if rule.topic == "shape"
        if "same" in rule.expression.functions or any(test.operator == "==" for test in rule.expression.comparisons)
    )
    return frozenset().union(*(equation.names for equation in equations))


def _guess(param: Param, call: Call, judge: Judge) -> Argument:
    def like(tensor: Tensor) -> Tensor:
        return Tensor(tensor.shape, tensor.dtype, tensor.format)

    first = like(next(call.tensors(), Tensor((1,), "FLOAT", "ND")))
    if any(param.name in rule.expression.names and "promote" in rule.expression.functions for rule in judge.rules):
        with suppress(*NOT_APPLICABLE):  # the inputs may have no common dtype
            first = replace(first, dtype=promote(*call.tensors()))
    if param.kind != "tensor_list":
        return first if param.kind == "tensor" else None
    lists = (arg for arg in call.args if type(arg) is tuple and arg and all(type(each) is Tensor for each in arg))
    return tuple(map(like, next(lists, (first,))))
