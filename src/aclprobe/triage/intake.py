"""Sorts a round's failures into the findings that explain them, and has the rest investigated."""

from collections.abc import Sequence

from msgspec.structs import replace

from aclprobe.catalog import Catalog
from aclprobe.engine.runner import Runner
from aclprobe.results.complexity import complexity
from aclprobe.results.finding import Finding
from aclprobe.results.ids import named
from aclprobe.results.ranking import precedence
from aclprobe.results.trial import Case, Symptom, Trial
from aclprobe.triage.causes import MOST_CAUSES, explains, has_symptom, is_of_legal_calls, is_sufficient, with_finding
from aclprobe.triage.illegal.grouping import absorb_broken_rules
from aclprobe.triage.legal.investigation import investigate, retested
from aclprobe.triage.legal.sampling import with_fixed_sample
from aclprobe.triage.legal.slices import with_slices
from aclprobe.triage.matrix import without_values
from aclprobe.triage.oracle import PLAIN, with_style
from aclprobe.triage.session import Budget, TriageSession, loss

_MOST_RESTYLED = 40
_MOST_DISMISSED = 2  # each slow call that proves no hang has cost a long wait


def absorb(
    findings: Sequence[Finding], failures: Sequence[Trial], *, catalog: Catalog, runner: Runner, seed: int
) -> list[Finding]:
    """One API's findings after these failures too. Nothing given is changed; ids may be."""
    done: list[Finding] = [replace(finding) for finding in findings]
    failures = [trial for trial in failures if trial.symptom is not None]
    for api, soc in dict.fromkeys((trial.case.call.api, trial.case.call.soc) for trial in failures):
        session = TriageSession(catalog, runner, api, soc, seed)
        session.findings = [finding for finding in done if (finding.api, finding.soc) == (api, soc)]
        done = [finding for finding in done if (finding.api, finding.soc) != (api, soc)]
        _absorb(session, [trial for trial in failures if (trial.case.call.api, trial.case.call.soc) == (api, soc)])
        done += session.findings
    return named(done)


def _absorb(session: TriageSession, failures: list[Trial]) -> None:
    legal = [alone for trial in failures if _is_legal(trial) and (alone := _without_twin(session, trial))]
    # Crashes and hangs come first, so that the search for the others can steer around them.
    for symptom in sorted({trial.symptom for trial in legal if trial.symptom}, key=precedence):
        _absorb_alike(session, symptom, [trial for trial in legal if trial.symptom == symptom])
    session.findings = [with_slices(session, finding) for finding in session.findings]
    session.findings = with_fixed_sample(session)
    others = [trial for trial in failures if not _is_legal(trial)]
    absorb_broken_rules(session, [trial for trial in others if not _is_incidental(session, trial)])


def _is_legal(trial: Trial) -> bool:
    """An open end that fails after phase 1 shows a missing bound, so it is not treated as a legal call."""
    assert trial.symptom is not None
    lacks_bound = trial.case.strategy == "open-end" and trial.symptom.kind in ("late-error", "crash", "hang")
    return trial.case.judgement.verdict == "legal" and not lacks_bound


def _is_incidental(session: TriageSession, trial: Trial) -> bool:
    """Whether it fails as it would if it were legal."""
    assert trial.symptom is not None
    if trial.symptom.kind == "wrong-status":
        trial = replace(trial, symptom=replace(trial.symptom, kind="doc-gap"))
    return any(
        finding.trigger and is_sufficient(finding) and explains(session, finding, trial) for finding in session.findings
    )


def _without_twin(session: TriageSession, trial: Trial) -> Trial | None:
    """A relation matters only if neither of its calls fails alone. A sibling's own failure is that API's."""
    case = trial.case
    if case.twin is None:
        return trial
    alone = replace(case, twin=None)
    if not trial.observed.twin_differs:
        is_known = any(explains(session, finding, trial) for finding in session.findings)
        if is_known or not loss(trial.symptom) or case.twin == case.call or case.twin.api == case.call.api:
            return replace(trial, case=alone)
        return replace(trial, case=alone) if session.run_one(alone).symptom else None
    return trial


def _absorb_alike(session: TriageSession, symptom: Symptom, failures: list[Trial]) -> None:
    waiting = _unexplained(session, sorted(failures, key=lambda trial: complexity(trial.case.call)), count=True)
    outliers: list[tuple[Trial, str | None]] = []  # each with the trigger whose test met it
    dismissed = 0
    for _ in range(MOST_CAUSES + 1):
        if dismissed == _MOST_DISMISSED or not (waiting or outliers):
            break
        trial = waiting[0] if waiting else outliers[0][0]
        rivals = [f for f in session.findings if has_symptom(f, symptom) and is_sufficient(f) and f.style is None]
        finding, met = investigate(session, trial, waiting[1:], tuple(f.trigger for f in rivals if f.trigger))
        if finding is None:
            dismissed += 1
        else:
            merged = with_finding(session, session.findings, finding)
            session.findings = [retested(session, f) if _is_untested(f) else f for f in merged]
            if finding.severity == "fault" and is_sufficient(finding):
                outliers += [(outlier, finding.trigger) for outlier in met if outlier.symptom == symptom]
        waiting = [other for other in _unexplained(session, waiting, count=True) if other.case != trial.case]
        outliers = [pair for pair in outliers if not _has_other_cause(session, *pair) and pair[0] is not trial]
    for finding in session.findings:
        finding.failures = max(finding.failures, 1)


def _is_untested(finding: Finding) -> bool:
    """A failure that never came back has neither a trigger nor failing calls, so there is nothing to test."""
    return is_of_legal_calls(finding) and finding.trigger_test is None and bool(finding.trigger or finding.failing)


def _has_other_cause(session: TriageSession, outlier: Trial, trigger: str | None) -> bool:
    """Whether another finding explains a failure outside a trigger. If so, takes it off that trigger's test."""
    if _unexplained(session, [outlier], count=False):
        return False
    for finding in session.findings:
        test = finding.trigger_test
        if finding.trigger == trigger and test and test.failed_outside:
            finding.trigger_test = replace(test, outside=test.outside - 1, failed_outside=test.failed_outside - 1)
    return True


def _unexplained(session: TriageSession, failures: Sequence[Trial], *, count: bool) -> list[Trial]:
    left = []
    findings = sorted(session.findings, key=lambda finding: (not is_sufficient(finding), finding.style is not None))
    budget = Budget(_MOST_RESTYLED, 1)
    for trial in failures:
        cause = next((finding for finding in findings if explains(session, finding, trial)), None)
        if cause is not None and cause.style is not None:
            # A fault that needs special values does not explain a call that fails on plain ones.
            case = Case(with_style(session, without_values(trial.case.call), PLAIN), trial.case.judgement, "legal")
            if plain := next((run for run in session.run([case], budget) if run.symptom == trial.symptom), None):
                trial, cause = replace(plain, case=replace(case, aim=trial.case.aim)), None
        if cause is None:
            left.append(trial)
        elif count:
            cause.failures += 1
            if trial.case.strategy == "legal" and trial.case.aim and trial.case.aim not in cause.unverified:
                cause.unverified += (trial.case.aim,)
    return left
