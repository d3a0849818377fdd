"""Which failures of legal calls have one cause."""

from collections.abc import Sequence

from msgspec.structs import replace

from aclprobe.results.complexity import complexity
from aclprobe.results.finding import Finding
from aclprobe.results.ranking import precedence
from aclprobe.results.trial import Symptom, Trial
from aclprobe.rules.conditions import (
    all_of,
    any_of,
    is_point,
    needs_only_work,
    parts_of,
    pins_a_number,
    subject_of,
    terms_of,
)
from aclprobe.rules.expression import Expression
from aclprobe.triage.matrix import changed
from aclprobe.triage.session import TriageSession

MOST_CAUSES = 4  # of one symptom in one API
_NEARLY_ALL = 0.9
_MOST_FAILING_ROWS = 3
_DAMAGE = frozenset({"out-of-bounds-write", "input-modified", "wrong-result", "nondeterministic"})


def as_seen(symptom: Symptom) -> Symptom:
    """The engine names a refusal `doc-gap` even where triage has since shown it to be a fault."""
    return replace(symptom, kind="doc-gap") if symptom.kind == "legal-refused" else symptom


def is_of_legal_calls(finding: Finding) -> bool:
    return bool(finding.rows) and not finding.rules


def has_symptom(finding: Finding, symptom: Symptom) -> bool:
    return is_of_legal_calls(finding) and as_seen(symptom) in map(as_seen, finding.symptoms)


def explains(session: TriageSession, finding: Finding, trial: Trial) -> bool:
    assert trial.symptom is not None
    if finding.severity == "note" and trial.symptom.severity == "fault":
        return False  # a failure that never recurred must not hide one that does
    return has_symptom(finding, trial.symptom) and (
        finding.trigger is None or any(session.holds(term, trial.case.call) for term in terms_of(finding.trigger))
    )


def is_sufficient(finding: Finding) -> bool:
    """Whether all, or all but the odd lucky one, of the calls inside its trigger failed."""
    test = finding.trigger_test
    return test is not None and test.failed_inside >= _NEARLY_ALL * test.inside


def with_finding(session: TriageSession, findings: Sequence[Finding], new: Finding) -> list[Finding]:
    """Adds a finding, or merges it into the one that has the same cause."""
    rivals = [old for old in findings if has_symptom(old, new.symptoms[0]) and old.severity == new.severity]
    same = next((old for old in findings if is_of_legal_calls(old) and _same_cause(session, old, new)), None)
    if same is None and len(rivals) >= MOST_CAUSES:
        same = next((old for old in rivals if not is_sufficient(old)), rivals[-1])
    if same is None:
        return [*findings, new]
    return [_folded(session, old, new) if old is same else old for old in findings]


def _subjects(finding: Finding) -> set[Expression]:
    parts = [part for term in terms_of(finding.trigger) for part in parts_of(term)]
    return {subject_of(part) for part in parts if not needs_only_work(part)}


def _same_cause(session: TriageSession, old: Finding, new: Finding) -> bool:
    if old.severity != new.severity:
        return False
    ours, theirs = _subjects(old), _subjects(new)
    shared = len(ours & theirs)
    if old.style != new.style:
        # Where the fault depends on values, chance decides which style a small call seems to need.
        is_vague = not is_sufficient(old) and not is_sufficient(new)
        return is_vague and shared > 0 and has_symptom(old, new.symptoms[0])
    if has_symptom(old, new.symptoms[0]):
        if not is_sufficient(old) and not is_sufficient(new):
            return True
        if any(is_point(parts_of(term)) for one in (old, new) for term in terms_of(one.trigger)):
            return {*old.params} <= {*new.params} or {*new.params} <= {*old.params}
        if is_sufficient(old) and is_sufficient(new):
            return ours == theirs or shared >= 2
        return shared > 0 or _is_slice_of(session, old, new) or _is_slice_of(session, new, old)
    # An overrun spoils values or an input here and faults the device there, under much the same condition.
    kinds = {old.kind, new.kind}
    related = kinds <= _DAMAGE or kinds <= {"crash"} or kinds == {"out-of-bounds-write", "late-error"}
    overlap = session.holds(old.trigger, new.rows[0].call) or session.holds(new.trigger, old.rows[0].call)
    return related and overlap and (ours == theirs or (shared > 0 and _shows_both(old, new)))


def _is_slice_of(session: TriageSession, narrow: Finding, wide: Finding) -> bool:
    """An exact trigger that holds for one arbitrary number, inside a trigger that no conjunction fits."""
    parts = [part for term in terms_of(narrow.trigger) for part in parts_of(term)]
    return is_sufficient(narrow) and any(map(pins_a_number, parts)) and session.holds(wide.trigger, narrow.rows[0].call)


def _shows_both(old: Finding, new: Finding) -> bool:
    worse = min(old, new, key=lambda finding: precedence(finding.symptoms[0]))
    seen = worse.rows[0].observed
    dtypes_only = all(
        "dtype" in each.attributes or "bits" in each.functions for each in _subjects(old) & _subjects(new)
    )
    return seen.mismatch is not None and not dtypes_only


def _folded(session: TriageSession, old: Finding, new: Finding) -> Finding:
    lead, other = sorted((old, new), key=lambda one: (precedence(one.symptoms[0]), complexity(one.rows[0].call)))
    triggers = [old.trigger, new.trigger]
    if None in triggers:
        trigger = None
    elif is_sufficient(old) or is_sufficient(new):
        trigger = any_of(_without_narrower([term for each in triggers for term in terms_of(each)]))
    else:
        trigger = _needed_by_both(session, old, new)
    extra = replace(other.rows[0], changed=changed(session, lead.rows[0].call, other.rows[0].call))
    return replace(
        lead,
        trigger=trigger,
        style=lead.style if lead.style == other.style else None,
        trigger_test=lead.trigger_test if trigger == lead.trigger else None,
        failed_in=lead.failed_in if trigger == lead.trigger else None,
        sample=None,
        params=tuple(name for name in session.contract.names if name in {*old.params, *new.params}),
        symptoms=tuple(dict.fromkeys([*lead.symptoms, *other.symptoms])),
        rows=(*lead.rows, extra) if sum(row.role == "failing" for row in lead.rows) < _MOST_FAILING_ROWS else lead.rows,
        failing=old.failing + new.failing,
        failures=old.failures + new.failures,
        unverified=tuple(dict.fromkeys([*old.unverified, *new.unverified])),
    )


def _needed_by_both(session: TriageSession, old: Finding, new: Finding) -> str | None:
    """For a cause with no exact trigger: the subjects of the later trigger, with parts that every failing row meets."""
    earlier, later = ([part for term in terms_of(one.trigger) for part in parts_of(term)] for one in (old, new))
    calls = [row.call for row in (*old.rows, *new.rows) if row.role == "failing"]
    unrefuted = {subject_of(part): part for part in (*earlier, *later) if all(session.holds(part, c) for c in calls)}
    return all_of(unrefuted[subject] for subject in map(subject_of, later) if subject in unrefuted)


def _without_narrower(terms: list[str]) -> list[str]:
    parts = {term: set(parts_of(term)) for term in terms}
    return [term for term in parts if not any(other < parts[term] for other in parts.values())]
