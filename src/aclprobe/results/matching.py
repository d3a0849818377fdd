"""Whether a baseline's entry covers a finding. It covers only what was known: anything wider or different is new."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

from aclprobe.acl.call import Call
from aclprobe.contract.model import Contract
from aclprobe.errors import InputError
from aclprobe.results.baseline import Baseline, BaselineEntry, described_extent, entry_of
from aclprobe.results.finding import SLICE_CALLS, Finding, Result
from aclprobe.results.fixed_sample import LEAST_FAILURES, added_failures, are_of_the_same_calls
from aclprobe.results.ids import is_from_a_run, long_id, short_id
from aclprobe.results.scope import is_within
from aclprobe.rules.conditions import all_of, needs_only_work, parts_of, terms_of
from aclprobe.rules.expression import expression_of
from aclprobe.rules.language import compile_expression

_MOST_DEVIATIONS = 3  # standard deviations, by which chance alone may raise the share of calls that fail


class BaselineMatch(NamedTuple):
    finding: Finding
    entries: Baseline  # that may be about this finding or a part of it, the nearest first
    is_known: bool  # together they cover all of it


def matches(baseline: Baseline, result: Result) -> list[BaselineMatch]:
    """One for each finding. Seeds split and join causes differently, so several entries may cover one finding."""
    by_api: dict[str | None, Baseline] = {}
    by_bare_id: dict[str, BaselineEntry] = {}
    for entry in baseline:
        if entry.is_bare:
            by_bare_id[entry.id.lower()] = entry
        else:
            by_api.setdefault(entry.api, []).append(entry)
    found = []
    for finding in result.findings:
        # What was only a note has never been accepted as a fault.
        entries = [entry for entry in by_api.get(finding.api, ()) if entry.severity in ("fault", finding.severity)]
        entries.sort(key=lambda entry: entry.id != finding.id)
        if is_from_a_run(finding):
            match = _of_calls(finding, entries, result.contracts.get(finding.api))
        else:
            match = _of_source(finding, entries)
        names = dict.fromkeys(name.lower() for name in (finding.id, long_id(finding), short_id(finding)))
        bare = [by_bare_id[name] for name in names if name in by_bare_id]
        is_named = bool(bare) and bare[0].id.lower() == finding.id.lower() and _is_told_by_its_id(finding)
        found.append(BaselineMatch(finding, match.entries + bare, match.is_known or (is_named and not match.entries)))
    return found


def not_met(entries: Baseline, findings: Sequence[Finding], contract: Contract) -> Baseline:
    """Those of one API's entries that none of its findings may be about."""
    met = [
        entry
        for each in findings
        if each.severity == "fault" and is_from_a_run(each)
        for entry in _of_calls(each, entries, contract).entries
    ]
    return [entry for entry in entries if entry.severity == "fault" and entry not in met]


def _is_told_by_its_id(finding: Finding) -> bool:
    """An id does not say how far a fault reaches. So it covers only what is as small as such a finding can be."""
    if finding.severity == "note":
        return True
    if is_from_a_run(finding):
        return len(finding.rules) == 1
    return len(finding.extent) <= 1


def _of_source(finding: Finding, entries: Baseline) -> BaselineMatch:
    named = [entry for entry in entries if entry.extent and entry.id == finding.id]

    def is_covered(extent: dict[str, tuple[str, ...]]) -> bool:
        pairs = [(what, soc) for what, socs in extent.items() for soc in socs]
        return bool(pairs) and all(any(_covers(entry, finding, what, soc) for entry in named) for what, soc in pairs)

    return BaselineMatch(finding, named, is_covered(finding.extent) or is_covered(described_extent(finding)))


def _covers(entry: BaselineEntry, finding: Finding, what: str, soc: str) -> bool:
    """Where there is no scope, the fault shows for every call."""
    known, found = (
        [scope for scope in scopes if what in scope.about and soc in scope.socs]
        for scopes in (entry.scopes, finding.scopes)
    )
    is_no_wider = bool(found) and all(any(is_within(scope, each) for each in known) for scope in found)
    return soc in entry.extent.get(what, ()) and (not known or is_no_wider)


def _of_calls(finding: Finding, entries: Baseline, contract: Contract | None) -> BaselineMatch:
    alike = [entry for entry in entries if _fails_alike(entry, finding)]
    about = [
        entry for entry in alike if entry.trigger == finding.trigger or _has_a_call_in(finding, _reach(entry), contract)
    ]
    if finding.severity == "note":  # its trigger rests on few calls, and it fails no run
        return BaselineMatch(finding, about or alike, bool(alike))
    able = [entry for entry in alike if entry.style in (None, finding.style) and not _fails_more_often(finding, entry)]
    is_known = all(
        _is_within(term, finding, able, contract) or _fails_as_before(term, finding, alike, contract)
        for term in _terms(finding.trigger)
    )
    if is_known and not _fails_more_fixed_calls(finding, alike):
        return BaselineMatch(finding, about or able or alike, True)
    # The few calls of a wide fault may miss the corner that it grew from, so no entry with its symptom is gone.
    return BaselineMatch(finding, about + [entry for entry in alike if entry not in about], False)


def still_fails(old: Finding, match: BaselineMatch, contract: Contract | None) -> bool:
    """Whether the later finding is the earlier one, or holds a part of it."""
    if entry_of(old) not in match.entries:
        return False
    return match.is_known or not is_from_a_run(old) or _has_a_call_in(old, match.finding.trigger, contract)


def _has_a_call_in(finding: Finding, condition: str | None, contract: Contract | None) -> bool:
    calls = (*finding.failing, *(row.call for row in finding.rows if row.role == "failing"))
    return any(holds_for(condition, call, contract) for call in calls)


def _fails_alike(entry: BaselineEntry, finding: Finding) -> bool:
    """A finding's first symptom is its worst. Which of the others show depends on the seed."""
    is_same_verdict = bool(entry.rules) == bool(finding.rules)
    return finding.soc in entry.socs and is_same_verdict and finding.symptoms[0] in entry.symptoms


def _fails_as_before(term: str | None, finding: Finding, entries: Baseline, contract: Contract | None) -> bool:
    """Where values decide, the seed moves a trigger's bounds, its style and its share of failures. Fixed calls stay."""
    sample, earlier = finding.sample, [entry.fingerprint for entry in entries if entry.fingerprint]
    if sample is None or term not in sample.terms or added_failures(sample.fingerprint, earlier) != 0:
        return False
    # The bounds of an exact trigger are no accident, and may reach a corner that the fixed calls miss.
    is_exact = finding.trigger_test is not None and finding.trigger_test.exact
    return not is_exact or _is_within(term, finding, entries, contract)


def _fails_more_fixed_calls(finding: Finding, entries: Baseline) -> bool:
    """Only where every entry says which of these calls failed, and where chance has no part in it."""
    sample, earlier = finding.sample, [entry.fingerprint or "" for entry in entries]
    if sample is None or not sample.repeats or not are_of_the_same_calls([sample.fingerprint, *earlier]):
        return False
    return (added_failures(sample.fingerprint, earlier) or 0) >= LEAST_FAILURES


def _fails_more_often(finding: Finding, entry: BaselineEntry) -> bool:
    """An inexact trigger holds passing calls too. A new fault among those shows only in the share that fails."""
    if entry.failed is None:
        return False
    if _fills_a_new_slice(finding, entry):
        return True
    test = finding.trigger_test
    then, tried_then = entry.failed
    now, tried_now = (test.failed_inside, test.inside) if test else entry_of(finding).failed or (1, 1)
    if not tried_then or not tried_now:
        return False
    share = (then + now) / (tried_then + tried_now)
    deviation = sqrt(share * (1 - share) * (1 / tried_then + 1 / tried_now))
    return now / tried_now - then / tried_then > _MOST_DEVIATIONS * deviation


def _fills_a_new_slice(finding: Finding, entry: BaselineEntry) -> bool:
    """Whether all calls now fail where many passed. Slices of two different triggers cannot be compared."""
    then, now = ({*map(expression_of, parts_of(_reach(each)))} for each in (entry, entry_of(finding)))
    if entry.may_always_fail is None or then != now:
        return False
    always = {name for name, (failed, calls) in (finding.failed_in or {}).items() if failed == calls >= SLICE_CALLS}
    return not always.issubset(entry.may_always_fail)


def _is_within(term: str | None, finding: Finding, entries: Sequence[BaselineEntry], contract: Contract | None) -> bool:
    """Two seeds may word one condition differently. Then the calls that really failed decide."""
    parts = set(map(expression_of, parts_of(term)))
    known_terms = [known for entry in entries for known in _terms(entry.trigger)]
    if any(set(map(expression_of, parts_of(known))) <= parts for known in known_terms):
        return True
    calls = [call for call in finding.failing if holds_for(term, call, contract)]
    return bool(calls) and all(any(holds_for(_reach(entry), call, contract) for entry in entries) for call in calls)


def _terms(trigger: str | None) -> Sequence[str | None]:
    return terms_of(trigger) if trigger else [None]


def _reach(entry: BaselineEntry) -> str | None:
    """In an inexact trigger, chance decides whether a size must be above 0 or above 1."""
    if entry.failed is None or len(terms_of(entry.trigger)) != 1:
        return entry.trigger
    return all_of(part for part in parts_of(entry.trigger) if not needs_only_work(part))


def holds_for(condition: str | None, call: Call, contract: Contract | None) -> bool:
    if condition is None:
        return True
    if contract is None or len(call.args) != len(contract.params):
        return False
    try:
        return any(compile_expression(term, contract.params)(*call.args) for term in terms_of(condition))
    except InputError:  # it names a parameter that the API no longer has
        return False
