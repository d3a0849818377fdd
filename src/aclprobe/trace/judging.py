"""From recorded calls to findings. What a real library returned wins over what it was predicted to return."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, get_args

from msgspec.structs import replace

from aclprobe.acl.installation import tells_of_missing_kernels
from aclprobe.acl.statuses import (
    INNER,
    INNER_FIND_KERNEL_ERROR,
    PARAM_INVALID,
    PARAM_NULLPTR,
    describe_status,
    is_internal,
)
from aclprobe.catalog import Catalog
from aclprobe.explain.answer import Answer, blame_of_status
from aclprobe.explain.calls import CallExplainer
from aclprobe.messages import Message
from aclprobe.recorder import RecordedCall
from aclprobe.trace.result import REFUSALS, CallSite, TraceFinding, TraceKind
from aclprobe.trace.way_out import accepting_socs, deciding_rule, other_dtype


class TracedCall(NamedTuple):
    recorded: RecordedCall  # its call names the chip that it was judged for
    kind: TraceKind | None
    answer: Answer
    predicted: int | None

    @property
    def cause(self) -> Hashable:
        """Equal for the calls of one finding."""
        answer, recorded = self.answer, self.recorded
        reason: Hashable = tuple(answer.rules)
        if self.kind in ("failed", "not-computed"):
            reason = recorded.returned, re.sub(r"0x\w+|\[[\d, ]*\]|\d+", "", recorded.message or "")
        elif self.kind == "unsupported":
            reason = None
        elif self.kind == "refused" and answer.check and answer.basis == "source":
            reason = answer.check.source, answer.check.rule
        return answer.api, answer.soc, self.kind, answer.returned, reason


class TraceJudge:
    def __init__(self, catalog: Catalog, *, on_cpu: bool) -> None:
        self._catalog = catalog
        self._explainer = CallExplainer(catalog)
        self._on_cpu = on_cpu

    def as_it_ran(self, recorded: RecordedCall) -> TracedCall:
        status, answer = recorded.returned, self._explainer.verdict(recorded.call)
        predicted, kind = answer.predicted, _predicted_kind(answer)
        if status is None:
            kind = kind if kind in REFUSALS and (self._on_cpu or answer.crashes) else "failed"
        elif status and not (self._on_cpu and kind in REFUSALS):
            kind = self._kind_of_failure(status, recorded.message or "", is_predicted=kind in REFUSALS)
            answer = self._explainer.verdict(recorded.call, status)
            if kind == "failed":
                answer.blame = blame_of_status(status) or "installation"
        elif not self._on_cpu and kind in REFUSALS:
            answer = replace(answer, predicted=0, basis=None, check=None, crashes=False, blame=None)
            kind = _predicted_kind(answer)
        return TracedCall(recorded, kind, answer, predicted)

    def _kind_of_failure(self, status: int, message: str, *, is_predicted: bool) -> TraceKind:
        if self._on_cpu:  # an SDK may be strict, or have faults planted
            is_refusal = status in (PARAM_NULLPTR, PARAM_INVALID) or is_internal(status)
            is_own_trouble = status in (INNER, INNER_FIND_KERNEL_ERROR)  # INNER: its server failed or died
            return "refused" if is_refusal and not is_own_trouble else "not-computed"
        is_trouble = blame_of_status(status) or tells_of_missing_kernels(message)
        return "failed" if is_trouble and not is_predicted else "refused"

    def on_other_chip(self, recorded: RecordedCall, soc: str) -> TracedCall:
        call = replace(recorded.call, soc=soc)
        answer = self._explainer.verdict(call)
        moved = replace(recorded, call=call, returned=0, message=None)
        return TracedCall(moved, _predicted_kind(answer), answer, answer.predicted)

    def findings(self, judged: Iterable[TracedCall]) -> list[TraceFinding]:
        groups: dict[Hashable, list[TracedCall]] = {}
        for each in judged:
            if each.kind:
                groups.setdefault(each.cause, []).append(each)
        return [self._finding(group) for group in groups.values()]

    def _finding(self, group: Sequence[TracedCall]) -> TraceFinding:
        recorded, kind, answer, _ = max(group, key=lambda each: each.recorded.count)
        assert kind is not None
        sites = Counter[str]()
        for each in group:
            if each.recorded.where:
                sites[each.recorded.where] += each.recorded.count
        is_explained = kind in (*REFUSALS, "page-only")
        finding = TraceFinding(
            api=recorded.call.api,
            kind=kind,
            severity="fault" if kind in REFUSALS else "note",
            soc=recorded.call.soc,
            params=tuple(answer.params) if is_explained else (),
            calls=sum(each.recorded.count for each in group),
            sites=tuple(CallSite(*site) for site in sites.most_common()),
            observed=_observed(kind, answer, recorded.returned),
            # The reference's message for a predicted refusal only repeats the rule.
            message=recorded.message if answer.returned else None,
            call=recorded.call,
        )
        if is_explained:
            finding.answer = replace(answer)
            self._explainer.in_full(finding.answer, recorded.call)
            # A harmless rule of the page must not be blamed for a failure that was not predicted.
            is_surprise = answer.returned and answer.predicted == 0 and answer.verdict != "illegal"
            finding.rule = None if is_surprise or kind == "unsupported" else deciding_rule(finding.answer)
        if kind in REFUSALS and answer.predicted != 0:
            finding.way_out = other_dtype(recorded.call, self._catalog)
            finding.accepted_on = accepting_socs(recorded.call, self._catalog)
        return finding


def _predicted_kind(answer: Answer) -> TraceKind | None:
    if answer.predicted == 0:
        return "page-only" if answer.verdict == "illegal" or "not-on-soc" in answer.gaps else None
    return "refused" if answer.predicted or answer.check else "unsupported"


def _observed(kind: TraceKind, answer: Answer, returned: int | None) -> Message:
    status = describe_status(answer.returned or answer.predicted or 0)
    if kind == "failed" and returned is None:
        return Message("trace_observed.ended_inside")
    if kind == "failed":
        return Message("trace_observed.failed", status=status, blame=Message(f"answer_blame.{answer.blame}"))
    if kind != "refused":
        return Message(f"trace_observed.{kind}", status=status, soc=answer.soc)
    if answer.returned:
        is_refusal = answer.returned in (PARAM_NULLPTR, PARAM_INVALID)
        return Message("trace_observed.was_refused" if is_refusal else "trace_observed.library_failed", status=status)
    if answer.predicted is None:
        return Message("trace_observed.may_crash" if answer.crashes else "trace_observed.refused_somehow")
    return Message(
        "trace_observed.probably_refused" if answer.basis == "page" else "trace_observed.refused", status=status
    )


def is_aclnn_name(name: str) -> bool:
    """The recorder's other names are operators on the aclop path."""
    return name.startswith("aclnn")


def findings_without_calls(
    unknown: Mapping[str, int], fallbacks: Iterable[str], catalog: Catalog
) -> Iterator[TraceFinding]:
    for name, count in unknown.items():
        reason = "unread" if name in catalog else "no_contract" if is_aclnn_name(name) else "aclop"
        yield TraceFinding(api=name, kind="not-judged", calls=count, observed=Message(f"trace_observed.{reason}"))
    for name in fallbacks:
        yield TraceFinding(api=name, kind="fallback", observed=Message("trace_observed.fallback"))


def in_order(findings: Iterable[TraceFinding]) -> list[TraceFinding]:
    """The most harmful first, each with its id."""
    kinds, seen = get_args(TraceKind), Counter[str]()
    ordered = sorted(findings, key=lambda each: (kinds.index(each.kind), each.soc or "", each.api, each.params))
    for finding in ordered:
        name = "-".join(filter(None, [finding.api, finding.kind, finding.soc, *finding.params[:2]]))
        seen[name] += 1
        finding.id = name if seen[name] == 1 else f"{name}-{seen[name]}"
    return ordered
