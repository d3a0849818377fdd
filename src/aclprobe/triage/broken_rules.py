"""From failures of illegal and unspecified calls to findings. Rules that fail in the same way make one finding."""

from collections.abc import Sequence

from msgspec.structs import replace

from aclprobe.acl.statuses import PARAM_INVALID
from aclprobe.contract.call import Call
from aclprobe.contract.finding import Finding, Row
from aclprobe.contract.language import params_in, topic_of
from aclprobe.contract.model import Rule
from aclprobe.contract.trial import Case, Symptom, Trial
from aclprobe.triage import matrix
from aclprobe.triage.bench import Bench, Budget, loss, passed
from aclprobe.triage.confirm import outlasts_timeout, recurrence
from aclprobe.triage.drafts import draft
from aclprobe.triage.emptiness import may_return_early
from aclprobe.triage.expressions import any_of, negated, terms_of
from aclprobe.triage.lapses import ACCEPTED, Breach, Lapse, rules_of, study, way_of
from aclprobe.triage.quarry import Quarry
from aclprobe.triage.trigger import Trigger

_MOST_FAILING_ROWS = 8
_SAMPLE = 32
_TOPICS = ("null", "dtype", "format", "rank", "value", "shape")


def absorb_broken_rules(bench: Bench, failures: Sequence[Trial]) -> None:
    groups: dict[tuple[tuple[Rule, ...], Symptom], list[Trial]] = {}
    for rules, trial in zip(rules_of(bench, failures), failures, strict=True):
        if rules and trial.symptom and not _is_off_a_list(bench, rules[0], trial):
            groups.setdefault((rules, way_of(trial.symptom)), []).append(trial)
    base: Call | None = None
    breaches: list[Breach] = []
    for (rules, way), trials in sorted(groups.items(), key=lambda group: _order(*group[0])):
        holder = _holder(bench, rules, way)
        has_work = not all(may_return_early(bench, rules[0], trial.case.call) for trial in trials)
        if holder is None or (has_work and _is_excused(holder)):
            lapse = study(bench, rules[0], trials, base)
            if lapse is None or not _add(bench, lapse):
                continue
            base = lapse.control.case.call if lapse.control else base
            breaches.append(lapse.breach)
        if holder := _holder(bench, rules, way):
            holder.failures += len(trials)
    for finding in bench.findings:
        grown = [breach for breach in breaches if breach.rule in finding.rules and breach.symptom == _way(finding)]
        if grown:
            finding.trigger = _condensed(bench, finding, grown)
        if grown and finding.severity == "fault":
            finding.trigger_test = _tested(bench, finding, grown).test


def _is_off_a_list(bench: Bench, rule: Rule, trial: Trial) -> bool:
    """Many a library takes a dtype or format that the page does not list. One that refuses it agrees with the page."""
    is_list = topic_of(rule.holds) in ("dtype", "format") and len(bench.params_in(rule.holds)) == 1
    is_refused = trial.case.judgement.verdict == "unspecified" and trial.observed.phase1 == PARAM_INVALID
    return is_list and is_refused and rule.origin == "page" and not bench.contract.contradictions


def _condensed(bench: Bench, finding: Finding, breaches: Sequence[Breach]) -> str | None:
    """Leaves out each term that only ever holds together with another, as rules that overlap do."""
    terms, rng = terms_of(finding.trigger), bench.rng("condense")
    if len(terms) < 2:
        return finding.trigger
    stated = [rule for rule in finding.rules if rule in bench.judge.rules]
    calls = [call for breach in breaches for call in breach.history]
    calls += [call for rule in stated for call in bench.supply.spoiled(rng, _SAMPLE // 4, [rule], lambda _: True)]
    for term in terms[::-1]:
        rest = [other for other in terms if other != term]
        inside = [call for call in calls if bench.holds(term, call)]
        if not rest or not inside or not all(bench.holds(any_of(rest), call) for call in inside):
            continue
        alone = [term, *map(negated, rest)]
        if not any(bench.solver.solve(rng, near=near, also=alone, ignoring=stated) for near in (inside[-1], None)):
            terms = rest
    return any_of(terms)


def _order(rules: tuple[Rule, ...], way: Symptom) -> tuple[object, ...]:
    return len(rules), _TOPICS.index(topic_of(rules[0].holds)), [rule.holds for rule in rules], repr(way)


def _fragility(term: str) -> tuple[bool, bool]:
    """A term that cannot be evaluated ends a trigger, so those that need an argument or an axis come last."""
    return not term.endswith(" is None"), "[" in term


def _way(finding: Finding) -> Symptom:
    return way_of(finding.symptoms[0])


def _holder(bench: Bench, rules: tuple[Rule, ...], way: Symptom) -> Finding | None:
    # Once a call is let through, any of its mistakes may be to blame. A refusal is owed to the rule that it aims at.
    names = {rule.holds for rule in (rules if way == ACCEPTED else rules[:1])}
    holders = (f for f in bench.findings if f.rules and _way(f) == way and names & {rule.holds for rule in f.rules})
    return min(holders, key=_is_excused, default=None)


def _is_excused(finding: Finding) -> bool:
    return finding.kind != finding.symptoms[0].kind


def _add(bench: Bench, lapse: Lapse) -> bool:
    lead, rule = lapse.failing[0], lapse.breach.rule
    assert lead.symptom is not None
    alike = (f for f in bench.findings if f.rules and f.symptoms[0] == lead.symptom)
    finding = next((f for f in alike if _is_excused(f) == lapse.is_excused), None)
    if finding is None:
        finding = _started(bench, lapse, lead.symptom)
        if finding is None:
            return False
        bench.findings.append(finding)
    else:
        room = _MOST_FAILING_ROWS - sum(row.role == "failing" for row in finding.rows)
        finding.rows += tuple(matrix.row(bench, "failing", t, finding.call) for t in lapse.failing[: max(room, 0)])
    finding.rules = tuple(dict.fromkeys([*finding.rules, rule]))
    finding.symptoms = tuple(dict.fromkeys([*finding.symptoms, *filter(None, (t.symptom for t in lapse.failing))]))
    finding.trigger = any_of(sorted([*terms_of(finding.trigger), lapse.trigger], key=_fragility))
    at_fault = {*finding.params, *_at_fault(bench, lapse)}
    finding.params = tuple(name for name in bench.contract.names if name in at_fault)
    return True


def _at_fault(bench: Bench, lapse: Lapse) -> tuple[str, ...]:
    """The arguments of the rule in which the failing call differs from its control."""
    named = bench.params_in(lapse.breach.rule.holds)
    differing = matrix.changed(bench, lapse.failing[0].case.call, lapse.control.case.call) if lapse.control else ()
    subject = params_in(lapse.breach.rule.holds, bench.contract.params)[:1]
    return (*subject, *(name for name in named if name in differing))


def _started(bench: Bench, lapse: Lapse, symptom: Symptom) -> Finding | None:
    case = lapse.failing[0].case
    if symptom.kind == "hang":
        if not outlasts_timeout(bench, case, symptom):
            return None
        recurred = (1, 1)
    elif symptom.severity == "fault":
        recurred = recurrence(bench, case, lambda trial: trial.symptom == symptom, symptom)
    else:
        recurred = None
    kept = matrix.with_values(bench, case, launch=lapse.failing[0].observed.phase2 is not None)
    failing = kept if kept.symptom == symptom else replace(lapse.failing[0], case=kept.case)
    first = failing.case.call
    rows: list[Row] = [matrix.row(bench, "failing", failing)]
    if lapse.control and passed(control := matrix.with_values(bench, lapse.control.case)):
        rows.append(matrix.row(bench, "control", control, first))
    rows += [matrix.row(bench, "failing", trial, first) for trial in lapse.failing[1:]]
    # Where the same rule is enforced, a maintainer sees where the check stops short.
    enforced = [trial for trial, failed in lapse.breach.history.values() if not failed and trial.symptom is None]
    nearest = matrix.nearest_first(bench, first, (trial.case.call for trial in enforced))[:1]
    rows += [matrix.row(bench, "variant", trial, first) for trial in enforced if trial.case.call in nearest][:1]
    finding = draft(rows, (), recurred)
    if lapse.is_excused:
        return replace(finding, kind="doc-gap", severity="note")
    return replace(finding, severity="note") if recurred and not recurred[0] else finding


def _tested(bench: Bench, finding: Finding, breaches: Sequence[Breach]) -> Trigger:
    """Fresh calls that break its rules, and others that break none or another. All stop after phase 1."""
    trigger = Trigger([str(finding.trigger)])
    inside = [call for breach in breaches for call in breach.solve("test", _SAMPLE // len(breaches) + 1, [])]
    legal = list(Quarry(bench, _way(finding)).solve("test", _SAMPLE, []))
    known = {rule for other in bench.findings for rule in other.rules}
    rng = bench.rng("other rules")
    others = [
        rule for rule in bench.judge.rules if rule not in known and rule.status and topic_of(rule.holds) != "null"
    ]

    def is_illegal_otherwise(call: Call) -> bool:
        judgement = bench.judge(call)
        return judgement.verdict == "illegal" and known.isdisjoint(judgement.broken)

    illegal = [call for rule in others[:_SAMPLE] for call in bench.supply.spoiled(rng, 1, [rule], is_illegal_otherwise)]
    for calls in (inside, [*legal, *illegal]):
        cases = [Case(call, bench.judge(call), "violation") for call in calls]
        budget = Budget(4 * _SAMPLE, 4)
        for trial in bench.run(cases, budget, launch=False, batch=1 if loss(_way(finding)) else _SAMPLE):
            is_inside = bench.holds(trigger.text, trial.case.call)
            failed = breaches[0].shows(trial)
            is_clear = is_inside or trial.case.judgement.verdict == "illegal"
            if failed is not None and (is_clear or not trial.case.judgement.doubts):
                trigger.count(trial, inside=is_inside, failed=failed and (is_clear or trial.symptom is not None))
    return trigger
