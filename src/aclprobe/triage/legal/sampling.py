"""Runs calls that do not depend on the seed. They show that two runs met one fault, however each has described it."""

from hashlib import sha256

from msgspec.structs import replace

from aclprobe.acl.call import Call
from aclprobe.results.finding import Finding
from aclprobe.results.fixed_sample import LEAST_FAILURES, FixedSample, fingerprint_of
from aclprobe.rules.conditions import terms_of
from aclprobe.triage.causes import is_of_legal_calls
from aclprobe.triage.oracle import FailureOracle
from aclprobe.triage.session import Budget, TriageSession, is_flaky

_SEED = 0
_CALLS = 384
_MOST_ELEMENTS = 1 << 16
_MOST_LOSSES = 2
_DIGEST_DIGITS = 8


def with_fixed_sample(session: TriageSession) -> list[Finding]:
    """The session's findings. A failure outside every trigger is counted for those whose bounds are uncertain."""
    sampled = list(filter(_is_steady_wrong_result, session.findings))
    if all(finding.sample for finding in sampled):
        return session.findings
    fixed = TriageSession(session.catalog, session.runner, session.contract.api, session.soc, _SEED)
    oracle = FailureOracle(fixed, sampled[0].symptoms[0])
    digest, failures = _run(session, oracle)
    repeats = _all_fail_again(oracle, list(failures.values()))
    inside = {at for at, call in failures.items() if any(session.holds(each.trigger, call) for each in sampled)}

    def sample_of(finding: Finding) -> FixedSample:
        by_term = {
            term: [at for at, call in failures.items() if session.holds(term, call)]
            for term in (terms_of(finding.trigger) if finding.trigger else [None])
        }
        strays = failures.keys() - inside if _depends_on_values(finding) else set()
        return FixedSample(
            fingerprint_of(digest, strays.union(*by_term.values())),
            tuple(term for term, failed in by_term.items() if len(failed) >= LEAST_FAILURES),
            any(map(_depends_on_values, sampled)),
            repeats,
        )

    return [replace(each, sample=sample_of(each)) if each in sampled else each for each in session.findings]


def _is_steady_wrong_result(finding: Finding) -> bool:
    is_wrong = finding.severity == "fault" and finding.kind == "wrong-result"
    return is_wrong and is_of_legal_calls(finding) and not is_flaky(finding)


def _depends_on_values(finding: Finding) -> bool:
    return finding.style is not None or finding.trigger_test is None or not finding.trigger_test.exact


def _all_fail_again(oracle: FailureOracle, calls: list[Call]) -> bool:
    return bool(calls) and all(map(oracle.shows, oracle.session.runner.run(list(map(oracle.case, calls)))))


def _run(session: TriageSession, oracle: FailureOracle) -> tuple[str, dict[int, Call]]:
    """The digest of the calls, and those that failed, by position. A sample that crashes cut short shows none."""
    calls = [call for call in oracle.solve("fixed sample", _CALLS, []) if call.elements <= _MOST_ELEMENTS]
    safe = (call for call in calls if not session.is_avoided(call))
    budget = Budget(float("inf"), _MOST_LOSSES)
    failing = {trial.case.call for trial, failed in oracle.outcomes(safe, budget) if failed}
    digest = sha256(repr(calls).encode()).hexdigest()[:_DIGEST_DIGITS]
    return digest, {at: call for at, call in enumerate(calls) if call in failing and not budget.spent}
