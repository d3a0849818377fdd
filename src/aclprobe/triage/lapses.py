"""A lapse is one rule that phase 1 does not enforce as promised. This module studies one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from math import prod
from random import Random
from typing import ClassVar

from msgspec.structs import replace

from aclprobe.contract.call import Argument, Call, Scalar, Tensor
from aclprobe.contract.judge import ALWAYS
from aclprobe.contract.kinds import INTEGER_KINDS
from aclprobe.contract.language import topic_of
from aclprobe.contract.model import Rule
from aclprobe.contract.trial import Case, Symptom, Trial
from aclprobe.triage import matrix
from aclprobe.triage.bench import Bench, Budget, loss
from aclprobe.triage.causes import explains, is_sufficient
from aclprobe.triage.edits import applied, dense
from aclprobe.triage.emptiness import emptiness_of, may_return_early
from aclprobe.triage.expressions import all_of, negated, tightened
from aclprobe.triage.harm import precedence
from aclprobe.triage.ordering import complexity
from aclprobe.triage.quarry import Quarry
from aclprobe.triage.shrink import mended, shrink
from aclprobe.triage.trigger import TriggerSearch

ACCEPTED = Symptom("illegal-accepted", "phase1", 0)
_MOST_LAUNCHES = 6
_LEAST_SPARED = 8  # passing calls outside a part
_USUAL_MISTAKES = (0, -1, -2)  # -1 often has a meaning of its own


def way_of(symptom: Symptom) -> Symptom:
    """What phase 1 did. All that follows an acceptance is one way to fail."""
    return ACCEPTED if symptom.phase != "phase1" or symptom.status == 0 else symptom


def rules_of(bench: Bench, trials: Sequence[Trial]) -> list[tuple[Rule, ...]]:
    """For each failure, the rules that it may be due to, the likeliest first."""
    zero_fails = {
        trial.case.aim for trial in trials if trial.case.line == "open-end" and 0 in _tried(bench, trial.case)
    }
    return [_rules_of(bench, trial, trial.case.aim in zero_fails) for trial in trials]


def _rules_of(bench: Bench, trial: Trial, zero_fails: bool) -> tuple[Rule, ...]:
    case = trial.case
    rules = case.judgement.broken or case.judgement.doubts
    if case.line != "open-end" or case.aim not in bench.contract.names:
        # Only a rule that promises a status can be given a wrong one.
        is_refused = bool(trial.observed.phase1)
        return tuple(sorted(rules, key=lambda rule: (is_refused and not rule.status, rule.holds != case.aim)))
    own = tuple(rule for rule in rules if bench.params_in(rule.holds) == (case.aim,))
    tried = _tried(bench, case)
    if own or not tried or case.judgement.broken or (rules and trial.observed.phase1):
        return own or rules
    # The page states no bound here, so the finding is about the one that it lacks.
    bound = ("> 0" if zero_fails else ">= 0") if min(tried) <= 0 else f"< {max(tried)!r}"
    argument = case.call.args[bench.contract.position(case.aim)]
    value = f"{case.aim}.value" if type(argument) is Scalar else case.aim
    holds = f"all(n {bound} for n in {value})" if type(argument) is tuple else f"{value} {bound}"
    return (Rule(holds, unspecified_if=ALWAYS, origin="implied"),)


def _tried(bench: Bench, case: Case) -> list[float]:
    argument = case.call.args[bench.contract.position(case.aim)] if case.aim in bench.contract.names else None
    members = argument if type(argument) is tuple else (argument.value if type(argument) is Scalar else argument,)
    return [member for member in members if type(member) in (int, float) and abs(member) < float("inf")]


@dataclass
class Breach(Quarry):
    """Calls that break one rule. Unless a later symptom is sought, they stop after phase 1."""

    rule: Rule = field(default_factory=lambda: Rule(ALWAYS))
    model: Case | None = None  # no call may break a rule that this one keeps
    is_legal: ClassVar[bool] = False

    def __post_init__(self) -> None:
        assert self.model is not None
        judgement = self.model.judgement
        if self.rule in self.bench.judge.rules:
            self.broken = tuple(dict.fromkeys([self.rule, *judgement.broken, *judgement.doubts]))

    def stands(self, call: Call) -> bool:
        assert self.model is not None
        judgement, model = self.bench.judge(call), self.model.judgement
        if not self.bench.holds(negated(self.rule.holds), call) or judgement.verdict != model.verdict:
            return False
        if self.is_idle(call) and not self.is_idle(self.model.call):
            return False
        doubts = {*judgement.doubts} - {*model.doubts}
        if self.model.line == "open-end":  # what is worked out from a senseless value cannot be right
            doubts = {rule for rule in doubts if self.model.aim not in self.bench.params_in(rule.holds)}
        return {*judgement.broken} <= {*model.broken} and not doubts

    def is_idle(self, call: Call) -> bool:
        return may_return_early(self.bench, self.rule, call)

    def solve(self, rng_name: str, count: int, also: list[str], near: Call | None = None) -> Iterator[Call]:
        return super().solve(rng_name, count, also if self.broken else [*also, negated(self.rule.holds)], near)

    def case(self, call: Call, attempt: int = 0) -> Case:
        assert self.model is not None
        return replace(self.model, call=call, judgement=self.bench.judge(call), control=None)

    def shows(self, trial: Trial) -> bool | None:
        if trial.observed.trouble or self._is_refused_anyway(trial):
            return None
        return trial.observed.phase1 == 0 if self.symptom == ACCEPTED else trial.symptom == self.symptom

    def _is_refused_anyway(self, trial: Trial) -> bool:
        """A refusal that legal calls get too does not show that the rule is enforced."""
        if self.symptom != ACCEPTED or not trial.observed.phase1:
            return False
        refusal = replace(trial, symptom=Symptom("doc-gap", "phase1", trial.observed.phase1))
        return any(is_sufficient(known) and explains(self.bench, known, refusal) for known in self.bench.findings)


@dataclass
class Lapse:
    breach: Breach
    failing: list[Trial]  # the first speaks for it, and the others show its other symptoms
    control: Trial | None
    trigger: str
    is_excused: bool = False  # it does no harm, and shows only where a tensor is empty


def study(bench: Bench, rule: Rule, trials: Sequence[Trial], base: Call | None) -> Lapse | None:
    """None where no failure recurs beside a passing control. `base` is the control of the API's last lapse."""
    trials = sorted(trials, key=lambda one: (may_return_early(bench, rule, one.case.call), complexity(one.case.call)))
    for trial in trials[:3]:
        assert trial.symptom is not None
        breach = _with_work(Breach(bench, way_of(trial.symptom), rule=rule, model=trial.case))
        assert breach.model is not None
        call = _minimal(breach, breach.model.call, base, Budget(30 if trial.symptom.severity == "note" else 200, 4))
        if call is None:
            continue
        control = _control(breach, call, [base, trial.case.control])
        if control is None and trial.case.judgement.verdict == "illegal" and not loss(trial.symptom):
            continue
        if lapse := _lapse(breach, call, control, trials):
            return lapse
    return None


def _with_work(breach: Breach) -> Breach:
    """Starts from a call with no empty tensor, if one fails too."""
    assert breach.model is not None
    if not breach.is_idle(breach.model.call) or breach.symptom.severity == "note":
        return breach
    busy = filterfalse(breach.is_idle, breach.solve("busy", 12, []))
    failing = (trial.case for trial, failed in breach.outcomes(busy, Budget(50, 2)) if failed)
    return Breach(breach.bench, breach.symptom, rule=breach.rule, model=next(failing, breach.model))


def _lapse(breach: Breach, call: Call, control: Trial | None, trials: Sequence[Trial]) -> Lapse | None:
    bench, broken = breach.bench, negated(breach.rule.holds)
    if control is not None and not breach.costly:
        call = _in_rank_alone(breach, call, control.case.call)
    failing = [bench.run_one(breach.case(call), launch=False)]
    if breach.symptom == ACCEPTED:
        failing = _launched(breach, call, control, trials) or failing
    symptom, first = failing[0].symptom, failing[0].case.call
    if symptom is None:
        return None
    if first != call:
        control = _control(breach, first, [control.case.call] if control else []) or control
    if symptom.kind in ("illegal-accepted", "wrong-status") and breach.is_idle(first):
        return Lapse(breach, failing, control, str(all_of([*emptiness_of(bench, first), broken])), is_excused=True)
    is_worth_refining = symptom.severity == "fault" and not breach.costly
    return Lapse(breach, failing, control, _trigger(breach, call, trials) if is_worth_refining else broken)


def _minimal(breach: Breach, call: Call, base: Call | None, budget: Budget) -> Call | None:
    """Breaking the rule in the simplest legal call usually gives the answer at once, and costs one run."""
    bench, fails = breach.bench, breach.tester(budget)
    if base is not None and breach.broken:
        guess = next(bench.supply.solved(Random(0), 1, (), breach.broken, base), None)
        if guess is not None and breach.stands(guess) and complexity(guess) <= complexity(call) and fails(guess):
            return shrink(breach, guess, fails, edits=30)
    if breach.costly:
        guess = shrink(breach, call, lambda _: True, edits=200)
        if fails(guess):
            return guess
    return shrink(breach, call, fails, edits=int(2 * budget.calls)) if fails(call) else None


def _control(breach: Breach, call: Call, known: Sequence[Call | None]) -> Trial | None:
    bench = breach.bench
    also = [] if breach.broken else [breach.rule.holds]
    solved = [bench.solver.solve(Random(attempt), near=call, also=also) for attempt in range(2)]
    calls = matrix.nearest_first(bench, call, dict.fromkeys(filter(None, [*solved, *known])))
    return matrix.first_passing(bench, map(bench.legal_case, calls), Budget(100, 2))


def _in_rank_alone(breach: Breach, call: Call, control: Call) -> Call:
    """Where a rank is the mistake, the control's own elements in that rank show that their number is not."""
    if topic_of(breach.rule.holds) != "rank":
        return call
    closer = applied(call, {at: _regrouped(tensor, control.args[at]) for at, tensor in enumerate(call.args)})
    return closer if closer != call and breach.stands(closer) and breach.tester(Budget(2, 1))(closer) else call


def _regrouped(wrong: Argument, right: Argument) -> Argument:
    if type(wrong) is not Tensor or type(right) is not Tensor or len(wrong.shape) in (0, len(right.shape)):
        return wrong
    rank = len(wrong.shape)
    padded = (1,) * rank + right.shape
    cut = len(padded) - rank + 1
    return replace(dense(wrong), shape=(prod(padded[:cut]), *padded[cut:]), data=None)


def _launched(breach: Breach, call: Call, control: Trial | None, trials: Sequence[Trial]) -> list[Trial]:
    """Launches a few, chosen without regard to the seed. Returns one trial for each symptom, the worst first."""
    bench = breach.bench
    calls = [*_usual_mistakes(breach, call), call]
    if breach.broken and control is not None:
        calls += filter(breach.stands, bench.supply.solved(Random(0), 4, (), breach.broken, control.case.call))
    accepted = [trial.case for trial, failed in breach.outcomes(dict.fromkeys(calls), Budget(50, 2)) if failed]
    launched = list(bench.run(accepted[:_MOST_LAUNCHES], Budget(50, 2), batch=1))
    launched += [trial for trial in trials if trial.observed.phase2 is not None or loss(trial.symptom)]
    worst: dict[Symptom, Trial] = {}
    for trial in sorted(launched, key=lambda trial: (trial.case.call != call, complexity(trial.case.call))):
        # What legal calls of the same kind suffer too is not due to the missing check.
        if trial.symptom and not any(explains(bench, finding, trial) for finding in bench.findings):
            worst.setdefault(trial.symptom, trial)
    return [worst[symptom] for symptom in sorted(worst, key=precedence)]


def _usual_mistakes(breach: Breach, call: Call) -> Iterator[Call]:
    contract = breach.bench.contract
    for name in breach.bench.params_in(breach.rule.holds)[:1]:
        position = contract.position(name)
        if contract.params[position].kind in INTEGER_KINDS - {"uint64"}:
            yield from filter(None, (mended(breach, call, {position: value}) for value in _USUAL_MISTAKES))


def _trigger(breach: Breach, call: Call, trials: Sequence[Trial]) -> str:
    """The negated rule, and more where phase 1 enforces it in part."""
    broken = negated(breach.rule.holds)
    list(breach.outcomes(breach.solve("survey", 16, []), Budget(100, 2)))
    if all(failed for _, failed in breach.history.values()):
        return broken
    search = TriggerSearch(breach, call, (trial.case.call for trial in trials[:30] if breach.stands(trial.case.call)))
    found = search.refute(Budget(240, 2), 16)
    # Every failure of one rule is the same lapse, so a part that leaves one out is wrong.
    parts = [part for part in found if not search.examples.failing & ~part.mask]
    if parts != found:  # what is left of a wrong fit must stand on its own evidence
        parts = [part for part in parts if (search.examples.everything & ~part.mask).bit_count() >= _LEAST_SPARED]
    return str(all_of(tightened(broken, [part.text for part in parts])))
