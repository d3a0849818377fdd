"""From one failing legal call to a finding."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from aclprobe.contract.call import Call
from aclprobe.contract.finding import Finding, Row
from aclprobe.contract.trial import Trial
from aclprobe.operators import STYLES
from aclprobe.triage import matrix
from aclprobe.triage.bench import Bench, Budget
from aclprobe.triage.causes import as_seen
from aclprobe.triage.confirm import outlasts_timeout, rate_in_a_series, recurrence
from aclprobe.triage.drafts import draft
from aclprobe.triage.expressions import is_guard, negated, parts_of
from aclprobe.triage.legal_rows import rows_of
from aclprobe.triage.ordering import complexity
from aclprobe.triage.promotion import promoted
from aclprobe.triage.quarry import PLAIN, Quarry
from aclprobe.triage.shrink import neighbours, shrink
from aclprobe.triage.trigger import Trigger, TriggerSearch

_MOST_EXAMPLES = 60  # of the campaign's own failures
_MOST_TRIES = 16


class Effort(NamedTuple):
    calls: int  # for the trigger; shrinking gets half as many
    losses: int
    sample: int  # fresh calls on each side of a trigger


_FAULT, _NOTE = Effort(2400, 44, 48), Effort(160, 4, 12)


def investigate(
    bench: Bench, trial: Trial, alike: Sequence[Trial], excluded: tuple[str, ...]
) -> tuple[Finding | None, list[Trial]]:
    """The finding, if the failure is real; and the failures outside its trigger that testing it met."""
    symptom, case = trial.symptom, trial.case
    assert symptom is not None
    if symptom.kind == "hang" and not outlasts_timeout(bench, case, symptom):
        return None, []
    quarry = Quarry(bench, symptom, case if case.twin else None, excluded=excluded)
    rate = 1.0 if symptom.kind == "hang" else rate_in_a_series(bench, case, quarry.shows, symptom)
    if rate == 0:
        return _unrepeated(quarry, trial), []
    effort = _NOTE if symptom.severity == "note" else _FAULT
    if rate == 1:
        _choose_values(quarry, case.call)
    else:
        quarry.tries = min(round(4 / rate), _MOST_TRIES)
    is_special = quarry.style not in (None, PLAIN)

    budget = Budget(effort.calls / 2, effort.losses / 2)
    call = shrink(quarry, case.call, quarry.tester(budget), edits=effort.calls // 4)
    search = TriggerSearch(quarry, call, (other.case.call for other in alike[:_MOST_EXAMPLES]))
    budget = Budget(effort.calls, effort.losses)
    if not quarry.costly:
        search.learn([*neighbours(quarry, call), *quarry.solve("survey", effort.sample, [])], budget)
    parts = search.refute(budget, effort.sample)
    # A fault that needs special values is tested on the campaign's mix of them, so that the counts say so.
    style, quarry.style = quarry.style, None if is_special else quarry.style
    trigger = search.test(parts, effort.sample, effort.losses / 4)
    if not trigger.test.exact and not is_special and not quarry.costly and rate == 1:
        trigger = search.test(search.refute(budget, effort.sample), effort.sample, effort.losses / 4)
    quarry.style = style

    failing = _simplest(quarry, trigger, call, trial)
    rows = rows_of(quarry, trigger, failing)
    is_steady = rate == 1 and symptom.kind != "nondeterministic" and (trigger.test.exact or not quarry.costly)
    recurred = (
        (1, 1) if symptom.kind == "hang" else recurrence(bench, failing.case, quarry.shows, symptom, steady=is_steady)
    )
    finding = draft(rows, _params(bench, trigger, rows[0]), recurred)
    finding = replace(finding, trigger=trigger.text, trigger_test=trigger.test, style=style if is_special else None)
    finding = promoted(bench, finding)
    return (finding if finding.trigger_test else retested(bench, finding)), trigger.strays


def retested(bench: Bench, finding: Finding) -> Finding:
    """For a trigger that was widened to take in another view of the same cause."""
    symptoms = tuple(map(as_seen, finding.symptoms))
    style = PLAIN if symptoms[0].phase == "result" and finding.style is None else None
    quarry = Quarry(bench, finding.symptoms[0], style=style)
    effort = _NOTE if finding.severity == "note" else _FAULT
    trigger = Trigger(parts_of(finding.trigger))
    for also in (trigger.parts, *([negated(text)] for text in filter(None, [trigger.text]))):
        cases = map(quarry.case, quarry.solve("retest", effort.sample, also))
        for trial in bench.run(cases, Budget(4 * effort.sample, effort.losses / 4), launch=quarry.launch, batch=1):
            failed = trial.symptom is not None and as_seen(trial.symptom) in symptoms
            if failed or quarry.shows(trial) is not None:
                trigger.count(trial, inside=also is trigger.parts, failed=failed)
    return replace(finding, trigger_test=trigger.test)


def _unrepeated(quarry: Quarry, trial: Trial) -> Finding:
    """One that never comes back may be the doing of an earlier call, so it is only a note."""
    bench, case, symptom = quarry.bench, trial.case, quarry.symptom
    recurred = recurrence(bench, case, quarry.shows, symptom)
    kept = matrix.with_values(bench, case, needs_values=symptom.phase == "result")
    failing = Trial(kept.case, trial.observed, symptom, kept.expectations)
    rows = rows_of(quarry, Trigger([]), failing)
    finding = draft(rows, _params(bench, Trigger([]), rows[0]), recurred)
    return replace(finding, severity=finding.severity if recurred[0] else "note")


def _choose_values(quarry: Quarry, call: Call) -> None:
    """Settles on one style that shows the fault, so that values do not blur what shapes and dtypes do."""
    if quarry.symptom.phase != "result":
        return
    quarry.tries = 3
    for style in dict.fromkeys([PLAIN, *STYLES, None]):
        quarry.style = style
        if quarry.tester(Budget(200, 2))(call):
            break
    # Two runs of a small call often agree by chance.
    quarry.tries = 2 if quarry.style == PLAIN and quarry.symptom.kind != "nondeterministic" else 6
    quarry.history = {seen: outcome for seen, outcome in quarry.history.items() if outcome[1]}


def _simplest(quarry: Quarry, trigger: Trigger, call: Call, original: Trial) -> Trial:
    """Shrinks on from the simplest failure met. Where failures are costly, the trigger stands in for running."""
    bench = quarry.bench
    known = [call, *(other for other, (_, failed) in quarry.history.items() if failed)]
    inside = [other for other in known if bench.holds(trigger.text, other)]
    call = min(inside, key=complexity, default=call)
    fails = quarry.tester(Budget(200, 2))
    smaller = shrink(
        quarry, call, lambda other: bench.holds(trigger.text, other) and (quarry.costly or fails(other)), edits=150
    )
    cases = [quarry.case(smaller)] if quarry.costly and smaller != call else []
    call = call if quarry.costly else smaller
    proven = quarry.history[call][0].case if call in quarry.history else quarry.case(call)
    if quarry.style == PLAIN:
        cases.append(Quarry(bench, quarry.symptom, quarry.relation, STYLES[0]).case(call))
    for case in [*cases, *[proven] * (_MOST_TRIES if quarry.tries > 1 else 1), original.case]:
        trial = matrix.with_values(bench, case, needs_values=quarry.symptom.phase == "result" or quarry.costly)
        if trial.symptom == quarry.symptom:
            return trial
    return Trial(trial.case, original.observed, quarry.symptom, trial.expectations)


def _params(bench: Bench, trigger: Trigger, row: Row) -> tuple[str, ...]:
    seen = row.observed
    if damaged := seen.overrun or seen.modified:
        return damaged
    named = bench.params_in(*(part for part in trigger.parts if not is_guard(part)))
    return named or ((seen.mismatch.param,) if seen.mismatch else bench.params_in(*trigger.parts))
