"""How often calls fail in each slice of an inexact trigger. A new fault inside a known one fills some slice."""

from collections.abc import Iterator

from msgspec.structs import replace

from aclprobe.acl.call import Argument, Call
from aclprobe.results.finding import SLICE_CALLS, Finding
from aclprobe.rules.conditions import needs_only_work, negated, parts_of
from aclprobe.triage.causes import is_of_legal_calls, is_sufficient
from aclprobe.triage.oracle import PLAIN, FailureOracle
from aclprobe.triage.session import Budget, TriageSession, loss
from aclprobe.triage.trigger.features import features_of

# Between so many passes and none, chance hardly moves a slice from one seed to the next.
_ENOUGH_PASSES = 10
_MOST_DRAWS = 8
_MOST_COST = 0.1  # of a flag that is worth two slices
_RANKS = range(9)
_SIZES = ("== 1", "> 32", "> 1024", "% 32 == 0")


def with_slices(session: TriageSession, finding: Finding) -> Finding:
    """Left out where each failure costs a process, or needs special values or a twin."""
    if finding.severity == "note" or finding.failed_in is not None or not is_of_legal_calls(finding):
        return finding
    symptom, has_twin = finding.symptoms[0], any(row.role == "twin" for row in finding.rows)
    if not finding.trigger_test or is_sufficient(finding) or finding.style or has_twin or loss(symptom):
        return finding
    oracle = FailureOracle(session, symptom, style=PLAIN if symptom.phase == "result" else None)
    parts = [part for part in parts_of(finding.trigger) if not needs_only_work(part)]
    counts = {name: _tried(oracle, [*parts, name]) for name in _slices(session)}
    mostly = {name: (failed, calls) for name, (failed, calls) in counts.items() if 0 < failed > calls - _ENOUGH_PASSES}
    return replace(finding, failed_in=mostly)


def _slices(session: TriageSession) -> Iterator[str]:
    """They depend on the contract alone, so that every run has the same."""
    for feature in features_of(session.contract):
        if feature.sort == "flag" and feature.cost <= _MOST_COST:
            yield from (feature.text, negated(feature.text))
    first = next((param for param in session.contract.params if param.kind in ("tensor", "tensor_list")), None)
    if first is not None:
        tensor = first.name if first.kind == "tensor" else f"{first.name}[0]"
        rules = (rule.expression for rule in session.judge.rules if first.name in rule.expression.names)
        yield from (f"{tensor}.dtype == {dtype}" for dtype in sorted({each for rule in rules for each in rule.dtypes}))
        yield from (f"{tensor}.rank == {rank}" for rank in _RANKS)
        yield from (f"{tensor}.{size} {test}" for size in ("numel", "shape[0]", "shape[-1]") for test in _SIZES)


def _tried(oracle: FailureOracle, parts: list[str]) -> tuple[int, int]:
    """Failures and calls, until enough have passed or been run. An empty tensor would pass whatever the fault."""
    seen: set[tuple[Argument, ...]] = set()
    outcomes: list[bool] = []
    for draw in range(_MOST_DRAWS):
        drawn = oracle.solve(f"slice {parts} {draw}", SLICE_CALLS // 3, parts)
        calls = {call.args: call for call in drawn if call.args not in seen and _has_work(call)}
        seen.update(calls)
        outcomes += [failed for _, failed in oracle.outcomes(calls.values(), Budget(float("inf"), 1))]
        if not calls or len(outcomes) >= SLICE_CALLS or outcomes.count(False) >= _ENOUGH_PASSES:
            break
    return sum(outcomes), len(outcomes)


def _has_work(call: Call) -> bool:
    return all(tensor.numel for tensor in call.tensors())
