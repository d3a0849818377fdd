"""Works out the outputs that a call leaves out."""

from collections.abc import Collection
from functools import lru_cache, partial
from random import Random

from msgspec.structs import replace

from aclprobe.acl.call import Call
from aclprobe.contract.judge import Judge
from aclprobe.contract.model import Rule
from aclprobe.contract.prediction import Predictor
from aclprobe.errors import InputError
from aclprobe.messages import Message
from aclprobe.solver.accepted import accepted_too
from aclprobe.solver.likely_outputs import with_likely_outputs
from aclprobe.solver.solver import Solver


def with_outputs(call: Call, outputs: Collection[str], predict: Predictor) -> Call:
    """The call with these outputs as the page and the library want them, whether or not its inputs are legal.

    Where the rules leave a choice of dtype or format, an output keeps the likeliest one.
    Where the page and the library disagree on an output, the library decides.
    """
    if not outputs:
        return call
    if not _shaped_by_rules(predict.judge).issuperset(outputs):
        raise InputError(Message("solver_error.no_output_shapes", api=call.api, names=list(outputs)))
    solve = partial(_solved, with_likely_outputs(call, outputs, predict), outputs)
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


def _solved(start: Call, outputs: Collection[str], judge: Judge) -> Call | None:
    pairs = zip(judge.contract.params, start.args, strict=True)
    failed = [judge.rules[number] for number in judge.failed(start.args)]
    on_inputs = [rule for rule in failed if rule.expression.names.isdisjoint(outputs)]
    ignored = on_inputs
    if any(map(_is_usual_format, on_inputs)):  # torch_npu passes NCHW where a page has ND, for the outputs too
        ignored = [rule for rule in failed if rule in on_inputs or _is_usual_format(rule)]
    if len(ignored) == len(failed):
        return start
    pinned = {param.name: argument for param, argument in pairs if param.name not in outputs}
    found = _solver(judge).solve(Random(0), pinned=pinned, near=start, ignoring=ignored)
    # No output may fit an illegal input. The guess then lets the answer name that input.
    return found or (start if any(rule.unspecified_if is None for rule in on_inputs) else None)


def _is_usual_format(rule: Rule) -> bool:
    return rule.topic == "format" and rule.unspecified_if is not None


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
