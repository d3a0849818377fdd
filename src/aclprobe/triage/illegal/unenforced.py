"""Studies one rule that phase 1 does not enforce as promised."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from math import prod
from random import Random
from typing import ClassVar

from msgspec.structs import replace

from aclprobe.acl.call import Argument, Call, Scalar, Tensor
from aclprobe.acl.kinds import INTEGER_KINDS, UNSIGNED_KINDS
from aclprobe.acl.storage import dense
from aclprobe.contract.model import ALWAYS, Rule
from aclprobe.results.complexity import complexity
from aclprobe.results.ranking import precedence
from aclprobe.results.trial import Case, Symptom, Trial
from aclprobe.rules.conditions import all_of, negated, tightened
from aclprobe.triage import matrix
from aclprobe.triage.causes import explains, is_sufficient
from aclprobe.triage.edits import applied
from aclprobe.triage.emptiness import emptiness_of, may_return_early
from aclprobe.triage.oracle import FailureOracle
from aclprobe.triage.session import Budget, TriageSession, loss
from aclprobe.triage.shrink import adjusted, shrink
from aclprobe.triage.trigger.search import TriggerSearch

ACCEPTED = Symptom("illegal-accepted", "phase1", 0)
_MOST_LAUNCHES = 6
_SOLVED_LAUNCHES = 4
_MOST_STARTS = 3  # failures from which a minimal call is sought
_MOST_EXAMPLES = 30  # of the campaign's own failures
_BUSY_SAMPLE = 12
_SAMPLE = 16
# Budgets, in calls.
_NOTE_SHRINK_CALLS = 30
_FAULT_SHRINK_CALLS = 200
_QUICK_CALLS = 50
_SEARCH_CALLS = 100
_TRIGGER_CALLS = 240
_SHRINK_LOSSES = 4
_SURVEY_LOSSES = 3
# Edits that shrinking may try.
_GUESS_EDITS = 30
_UNTESTED_EDITS = 200
_LEAST_SPARED = 8  # passing calls outside a part
_USUAL_MISTAKES = (0, -1, -2)  # -1 often has a meaning of its own


def way_of(symptom: Symptom) -> Symptom:
    """What phase 1 did. Whatever happens after an acceptance, the mistake of phase 1 is the same."""
    return ACCEPTED if symptom.phase != "phase1" or symptom.status == 0 else symptom


def rules_of(session: TriageSession, trials: Sequence[Trial]) -> list[tuple[Rule, ...]]:
    """For each failure, the rules that it may be due to, the likeliest first."""
    zero_fails = {
        trial.case.aim for trial in trials if trial.case.strategy == "open-end" and 0 in _tried(session, trial.case)
    }
    return [_rules_of(session, trial, trial.case.aim in zero_fails) for trial in trials]


def _rules_of(session: TriageSession, trial: Trial, zero_fails: bool) -> tuple[Rule, ...]:
    case = trial.case
    rules = case.judgement.broken or case.judgement.doubts
    if case.strategy != "open-end" or case.aim not in session.contract.names:
        # Only a rule that promises a status can be given a wrong one.
        is_refused = bool(trial.observed.phase1)
        return tuple(sorted(rules, key=lambda rule: (is_refused and not rule.status, rule.holds != case.aim)))
    own = tuple(rule for rule in rules if session.params_in(rule.holds) == (case.aim,))
    tried = _tried(session, case)
    if own or not tried or case.judgement.broken or (rules and trial.observed.phase1):
        return own or rules
    # The page states no bound here, so the finding is about the one that it lacks.
    bound = ("> 0" if zero_fails else ">= 0") if min(tried) <= 0 else f"< {max(tried)!r}"
    argument = case.call.args[session.contract.position(case.aim)]
    value = f"{case.aim}.value" if type(argument) is Scalar else case.aim
    holds = f"all(n {bound} for n in {value})" if type(argument) is tuple else f"{value} {bound}"
    return (Rule(holds, unspecified_if=ALWAYS, origin="implied"),)


def _tried(session: TriageSession, case: Case) -> list[float]:
    argument = case.call.args[session.contract.position(case.aim)] if case.aim in session.contract.names else None
    members = argument if type(argument) is tuple else (argument.value if type(argument) is Scalar else argument,)
    return [member for member in members if type(member) in (int, float) and abs(member) < float("inf")]


@dataclass
class RuleOracle(FailureOracle):
    """Calls that break one rule. Unless a later symptom is sought, they stop after phase 1."""

    rule: Rule = field(default_factory=lambda: Rule(ALWAYS))
    model: Case | None = None  # no call may break a rule that this one keeps
    is_legal: ClassVar[bool] = False

    def __post_init__(self) -> None:
        assert self.model is not None
        judgement = self.model.judgement
        if self.rule in self.session.judge.rules:
            self.broken = tuple(dict.fromkeys([self.rule, *judgement.broken, *judgement.doubts]))

    def fits(self, call: Call) -> bool:
        assert self.model is not None
        judgement, model = self.session.judge(call), self.model.judgement
        if not self.session.holds(negated(self.rule.holds), call) or judgement.verdict != model.verdict:
            return False
        if self.is_idle(call) and not self.is_idle(self.model.call):
            return False
        doubts = {*judgement.doubts} - {*model.doubts}
        if self.model.strategy == "open-end":  # sizes that are computed from a senseless value cannot be right
            doubts = {rule for rule in doubts if self.model.aim not in self.session.params_in(rule.holds)}
        return {*judgement.broken} <= {*model.broken} and not doubts

    def is_idle(self, call: Call) -> bool:
        return may_return_early(self.session, self.rule, call)

    def solve(self, rng_name: str, wanted: int, also: list[str], near: Call | None = None) -> Iterator[Call]:
        return super().solve(rng_name, wanted, also if self.broken else [*also, negated(self.rule.holds)], near)

    def case(self, call: Call, attempt: int = 0) -> Case:
        assert self.model is not None
        return replace(self.model, call=call, judgement=self.session.judge(call), control=None)

    def shows(self, trial: Trial) -> bool | None:
        if trial.observed.trouble or self._is_refused_anyway(trial):
            return None
        return trial.observed.phase1 == 0 if self.symptom == ACCEPTED else trial.symptom == self.symptom

    def _is_refused_anyway(self, trial: Trial) -> bool:
        """A refusal that legal calls get too does not show that the rule is enforced."""
        if self.symptom != ACCEPTED or not trial.observed.phase1:
            return False
        refusal = replace(trial, symptom=Symptom("doc-gap", "phase1", trial.observed.phase1))
        return any(is_sufficient(known) and explains(self.session, known, refusal) for known in self.session.findings)


@dataclass
class UnenforcedRule:
    oracle: RuleOracle
    failing: list[Trial]  # one for each symptom, the worst first
    control: Trial | None
    trigger: str
    needs_empty_tensor: bool = False  # it does no harm, and shows only where a tensor is empty


def study(session: TriageSession, rule: Rule, trials: Sequence[Trial], base: Call | None) -> UnenforcedRule | None:
    """None where no failure recurs beside a passing control. `base` is the control of the rule studied last."""
    trials = sorted(trials, key=lambda one: (may_return_early(session, rule, one.case.call), complexity(one.case.call)))
    for trial in trials[:_MOST_STARTS]:
        assert trial.symptom is not None
        oracle = _with_work(RuleOracle(session, way_of(trial.symptom), rule=rule, model=trial.case))
        assert oracle.model is not None
        calls = _NOTE_SHRINK_CALLS if trial.symptom.severity == "note" else _FAULT_SHRINK_CALLS
        call = _minimal(oracle, oracle.model.call, base, Budget(calls, _SHRINK_LOSSES))
        if call is None:
            continue
        control = _control(oracle, call, [base, trial.case.control])
        if control is None and trial.case.judgement.verdict == "illegal" and not loss(trial.symptom):
            continue
        if unenforced := _unenforced(oracle, call, control, trials):
            return unenforced
    return None


def _with_work(oracle: RuleOracle) -> RuleOracle:
    """Starts from a call with no empty tensor, if one fails too."""
    assert oracle.model is not None
    if not oracle.is_idle(oracle.model.call) or oracle.symptom.severity == "note":
        return oracle
    busy = filterfalse(oracle.is_idle, oracle.solve("busy", _BUSY_SAMPLE, []))
    failing = (trial.case for trial, failed in oracle.outcomes(busy, Budget(_QUICK_CALLS, losses=2)) if failed)
    return RuleOracle(oracle.session, oracle.symptom, rule=oracle.rule, model=next(failing, oracle.model))


def _unenforced(
    oracle: RuleOracle, call: Call, control: Trial | None, trials: Sequence[Trial]
) -> UnenforcedRule | None:
    session, broken = oracle.session, negated(oracle.rule.holds)
    if control is not None and not oracle.costly:
        call = _in_rank_alone(oracle, call, control.case.call)
    failing = [session.run_one(oracle.case(call), launch=False)]
    if oracle.symptom == ACCEPTED:
        failing = _launched(oracle, call, control, trials) or failing
    symptom, first = failing[0].symptom, failing[0].case.call
    if symptom is None:
        return None
    if first != call:
        control = _control(oracle, first, [control.case.call] if control else []) or control
    if symptom.kind in ("illegal-accepted", "wrong-status") and oracle.is_idle(first):
        return UnenforcedRule(
            oracle, failing, control, str(all_of([*emptiness_of(session, first), broken])), needs_empty_tensor=True
        )
    is_worth_refining = symptom.severity == "fault" and oracle.symptom.kind != "hang"
    return UnenforcedRule(oracle, failing, control, _trigger(oracle, call, trials) if is_worth_refining else broken)


def _minimal(oracle: RuleOracle, call: Call, base: Call | None, budget: Budget) -> Call | None:
    """Breaking the rule in the simplest legal call usually gives the answer at once, and costs one run."""
    session, fails = oracle.session, oracle.tester(budget)
    if base is not None and oracle.broken:
        guess = next(session.supply.solved(Random(0), 1, (), oracle.broken, base), None)
        if guess is not None and oracle.fits(guess) and complexity(guess) <= complexity(call) and fails(guess):
            return shrink(oracle, guess, fails, edits=_GUESS_EDITS)
    if oracle.costly:
        guess = shrink(oracle, call, lambda _: True, edits=_UNTESTED_EDITS)
        if fails(guess):
            return guess
    return shrink(oracle, call, fails, edits=int(2 * budget.calls)) if fails(call) else None


def _control(oracle: RuleOracle, call: Call, known: Sequence[Call | None]) -> Trial | None:
    session = oracle.session
    also = [] if oracle.broken else [oracle.rule.holds]
    solved = [session.solver.solve(Random(attempt), near=call, also=also) for attempt in range(2)]
    calls = matrix.nearest_first(session, call, dict.fromkeys(filter(None, [*solved, *known])))
    return matrix.first_passing(session, map(session.legal_case, calls), Budget(_SEARCH_CALLS, losses=2))


def _in_rank_alone(oracle: RuleOracle, call: Call, control: Call) -> Call:
    """For a rule on ranks, reshapes the control's tensors, so that the two calls differ in rank and not in size."""
    if oracle.rule.topic != "rank":
        return call
    closer = applied(call, {at: _regrouped(tensor, control.args[at]) for at, tensor in enumerate(call.args)})
    return (
        closer if closer != call and oracle.fits(closer) and oracle.tester(Budget(calls=2, losses=1))(closer) else call
    )


def _regrouped(wrong: Argument, right: Argument) -> Argument:
    if type(wrong) is not Tensor or type(right) is not Tensor or len(wrong.shape) in (0, len(right.shape)):
        return wrong
    rank = len(wrong.shape)
    padded = (1,) * rank + right.shape
    cut = len(padded) - rank + 1
    return replace(dense(wrong, (prod(padded[:cut]), *padded[cut:])), data=None)


def _launched(oracle: RuleOracle, call: Call, control: Trial | None, trials: Sequence[Trial]) -> list[Trial]:
    """Launches a few, chosen without regard to the seed. Returns one trial for each symptom, the worst first."""
    session = oracle.session
    calls = [*_usual_mistakes(oracle, call), call]
    if oracle.broken and control is not None:
        calls += filter(
            oracle.fits, session.supply.solved(Random(0), _SOLVED_LAUNCHES, (), oracle.broken, control.case.call)
        )
    accepted = [
        trial.case for trial, failed in oracle.outcomes(dict.fromkeys(calls), Budget(_QUICK_CALLS, losses=2)) if failed
    ]
    launched = list(session.run(accepted[:_MOST_LAUNCHES], Budget(_QUICK_CALLS, losses=2), batch=1))
    launched += [trial for trial in trials if trial.observed.phase2 is not None or loss(trial.symptom)]
    worst: dict[Symptom, Trial] = {}
    for trial in sorted(launched, key=lambda trial: (trial.case.call != call, complexity(trial.case.call))):
        # What legal calls of the same kind suffer too is not due to the missing check.
        if trial.symptom and not any(explains(session, finding, trial) for finding in session.findings):
            worst.setdefault(trial.symptom, trial)
    return [worst[symptom] for symptom in sorted(worst, key=precedence)]


def _usual_mistakes(oracle: RuleOracle, call: Call) -> Iterator[Call]:
    contract = oracle.session.contract
    for name in oracle.session.params_in(oracle.rule.holds)[:1]:
        position = contract.position(name)
        if contract.params[position].kind in INTEGER_KINDS - UNSIGNED_KINDS:
            yield from filter(None, (adjusted(oracle, call, {position: value}) for value in _USUAL_MISTAKES))


def _trigger(oracle: RuleOracle, call: Call, trials: Sequence[Trial]) -> str:
    """The negated rule, and more where phase 1 enforces it in part."""
    broken = negated(oracle.rule.holds)
    survey = [*oracle.in_each_region("survey", broken), *oracle.solve("survey", _SAMPLE, [])]
    list(oracle.outcomes(survey, Budget(_SEARCH_CALLS, _SURVEY_LOSSES)))
    if all(failed for _, failed in oracle.history.values()):
        return broken
    search = TriggerSearch(
        oracle, call, (trial.case.call for trial in trials[:_MOST_EXAMPLES] if oracle.fits(trial.case.call))
    )
    found = search.refute(Budget(_TRIGGER_CALLS, losses=2), _SAMPLE)
    # All failures of one rule have one cause, so a part that leaves one of them out is wrong.
    parts = [part for part in found if not search.examples.failing & ~part.mask]
    if parts != found:  # the fit was wrong, so each remaining part needs evidence of its own
        parts = [part for part in parts if (search.examples.everything & ~part.mask).bit_count() >= _LEAST_SPARED]
    return str(all_of(tightened(broken, [part.text for part in parts])))
