"""Whether an API, and a whole run, were checked. This module alone decides, for `check` and `audit` alike.

Exit status 0 means that what was asked for was checked and showed no new fault.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from aclprobe.errors import AclprobeError
from aclprobe.messages import Message
from aclprobe.messages.phrasebook import phrases
from aclprobe.results.finding import ApiSummary, Finding, Result
from aclprobe.rules.expression import expression_of

# What became of a call, in `ApiSummary.outcomes`. Any other outcome is the name of a trouble.
PASSED, REFUSED, FAILED = "passed", "refused", "failed"
ANSWERED = "answered"  # a given call that is not legal: any answer shows that it ran

_NEVER_CHECKED = ("not-on-soc", "collective")  # a run that names no API does not ask for these
_RAN_ALL_THE_SAME = (ANSWERED, FAILED, "above-memory-cap", "golden-failed")  # the library has answered, or taken it
_BROKEN_INSTALLATION = "broken-installation"
_MOST_NAMED = 3


class IncompleteRunError(AclprobeError):
    """What was asked for was not checked, and no new fault was found. `out` holds the reports, if there are any."""

    def __init__(self, result: Result, out: Path | None = None) -> None:
        super().__init__(Message("unchecked.error", clauses=result.incomplete))
        self.result, self.out = result, out

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.result, self.out)


def exit_status(result: Result) -> int:
    return 1 if result.new_faults else 2 if result.incomplete else 0


def require_complete(result: Result, out: Path | None = None) -> None:
    if exit_status(result) == 2:
        raise IncompleteRunError(result, out)


def why_not_checked(summary: ApiSummary, findings: Iterable[Finding], *, given: bool) -> Message | None:
    """For an API of a check, with its own findings. `given` means that its calls came from the user."""
    faults = [finding for finding in findings if finding.severity == "fault"]
    if summary.skipped:
        return None if any(fault.kind == summary.skipped for fault in faults) else why_skipped(summary)
    if summary.outcomes is None:  # 0.2.0 ran all of its cases, and did not count these
        return None
    outcomes = Counter(summary.outcomes)
    total = outcomes.total()
    del outcomes[PASSED]
    explained = sum(fault.failures for fault in faults if fault.rows and fault.rows[0].verdict == "legal")
    for outcome in (FAILED, REFUSED):
        taken = min(explained, outcomes[outcome])
        outcomes[outcome] -= taken
        explained -= taken
    if given:
        for outcome in _RAN_ALL_THE_SAME:
            del outcomes[outcome]
        if not outcomes.total():
            return None
        return Message("unchecked.given_calls", lost=outcomes.total(), total=total, cause=_usual_cause(outcomes))
    if not total:
        return Message("unchecked.no_legal_call")
    if 2 * outcomes.total() >= total:
        return Message("unchecked.legal_calls", lost=outcomes.total(), total=total, cause=_usual_cause(outcomes))
    # Kernels are installed by dtype, so the calls that passed say nothing of those that found none.
    if lost := outcomes[_BROKEN_INSTALLATION]:
        return Message("unchecked.no_kernel", lost=lost, total=total, cause=_usual_cause(outcomes))
    return None


def _usual_cause(outcomes: Counter[str]) -> Message:
    """A broken installation comes first, since nothing else can be judged before it is mended."""
    outcome = _BROKEN_INSTALLATION if outcomes[_BROKEN_INSTALLATION] else outcomes.most_common(1)[0][0]
    if outcome in (REFUSED, FAILED):
        return Message("unchecked.refused" if outcome == REFUSED else "unchecked.failed")
    return Message(f"trouble.{outcome}") if f"trouble.{outcome}" in phrases() else Message.verbatim(outcome)


def why_not_audited(summary: ApiSummary, settled: Iterable[str], lost: Sequence[str] = ()) -> Message | None:
    """`settled` are the rules that were analysed on some SoC, and `lost` those that were so only before a change."""
    if summary.skipped:
        return why_skipped(summary)
    if lost:
        return Message("unchecked.rules_lost", n=len(lost), clauses=lost[:_MOST_NAMED])
    if any(expression_of(holds).topic != "null" for holds in settled):
        return None
    has_more = any(expression_of(holds).topic != "null" for holds in summary.rules)
    return Message("unchecked.only_nulls" if has_more else "unchecked.no_rules")


def why_skipped(summary: ApiSummary) -> Message:
    """A code that has no phrase is shown as it is. It comes from another version."""
    key = f"skipped.{summary.skipped}"
    return summary.skipped_detail or (Message(key) if key in phrases() else Message.verbatim(str(summary.skipped)))


def is_mostly_unanalysed(summary: ApiSummary) -> bool:
    """Such an API may count as checked, but is never shown as ok."""
    return summary.not_analysed > sum(tally.run > 0 for tally in summary.rules.values())


def with_verdict(
    result: Result,
    unchecked: Mapping[str, Message | None],
    required: Collection[str],
    other_reasons: Iterable[Message] = (),
) -> Result:
    """Records why each API was not checked, and whether that leaves the run incomplete.

    The `required` APIs were named or changed, so each must be checked. Of all that were asked for, most must be.
    """
    apis = [replace(summary, unchecked=unchecked.get(summary.api)) for summary in result.apis]
    asked = [each for each in apis if each.api in required or is_checkable(each)]
    if not asked and "since" not in result.settings:  # a change may well affect only other SoCs
        asked = apis
    missed = [each for each in asked if each.unchecked]
    is_most = 2 * len(missed) > len(asked)
    reasons = list(other_reasons)
    if is_most and not required:
        reasons.append(Message("unchecked.most", n=len(missed), total=len(asked)))
    causes = by_cause(each for each in missed if is_most or each.api in required)
    reasons += [Message("error.at", place=_some(names), cause=cause) for cause, names in causes[:_MOST_NAMED]]
    if others := sum(len(names) for _, names in causes[_MOST_NAMED:]):
        reasons.append(Message("unchecked.others", n=others))
    return replace(result, apis=apis, incomplete=reasons)


def by_cause(summaries: Iterable[ApiSummary]) -> list[tuple[Message, list[str]]]:
    """The APIs that were not checked, the commonest cause first. A cause that several share leaves out their counts."""
    groups: dict[Message, dict[str, Message]] = {}
    for summary in summaries:
        if why := summary.unchecked:
            groups.setdefault(_without_counts(why), {})[summary.api] = why
    causes = [(shared if len(own) > 1 else next(iter(own.values())), list(own)) for shared, own in groups.items()]
    return sorted(causes, key=lambda cause: -len(cause[1]))


def _without_counts(why: Message) -> Message:
    if why.key == "unchecked.legal_calls":
        return Message("unchecked.most_legal_calls", cause=why.values["cause"])
    if why.key == "unchecked.no_kernel":
        return Message("unchecked.some_legal_calls", cause=why.values["cause"])
    if why.key == "unchecked.given_calls":
        return Message("unchecked.some_given_calls", cause=why.values["cause"])
    return Message("unchecked.some_rules_lost") if why.key == "unchecked.rules_lost" else why


def is_checkable(summary: ApiSummary) -> bool:
    return summary.skipped not in _NEVER_CHECKED


def _some(apis: Sequence[str]) -> Message | Sequence[str]:
    if len(apis) <= _MOST_NAMED:
        return apis
    return Message("join.more", items=apis[:_MOST_NAMED], n=len(apis) - _MOST_NAMED, total=len(apis))
