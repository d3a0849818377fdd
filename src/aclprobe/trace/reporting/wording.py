"""What every report of a trace says, in one language."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple, get_args

from aclprobe.catalog import Catalog, Sources
from aclprobe.contract.call_text import call_text
from aclprobe.messages import Message, Words
from aclprobe.reports.terminal.explanation import Display, shortened
from aclprobe.trace.result import GAPS, REFUSALS, TraceFinding, TraceKind, TraceResult

CALLS_FILE = "calls.jsonl"
_MOST_SITES = 20
# The states are the colours of the other reports.
STATES = dict.fromkeys(REFUSALS, "fault") | dict.fromkeys((*GAPS, "fallback"), "partial") | {"page-only": "note"}


class Detail(NamedTuple):
    name: str
    label: str  # empty on the further lines of one name
    text: str


class TraceCell(NamedTuple):
    text: str
    state: str


class TraceRow(NamedTuple):
    api: str
    calls: str
    distinct: str
    cells: list[TraceCell]  # one for each chip
    findings: list[TraceFinding]


class FindingWording:
    def __init__(self, catalog: Catalog, lang: str) -> None:
        self.say = Words(lang)
        self._catalog, self._display = catalog, Display(catalog, lang)

    def title(self, finding: TraceFinding) -> str:
        say = self.say
        subject = say("answer_verdict.on", api=finding.api, soc=finding.soc) if finding.soc else finding.api
        return say("join.pair", name=subject, value=finding.observed)

    def details(self, finding: TraceFinding, most_sites: int = _MOST_SITES, *, with_call: bool = True) -> list[Detail]:
        """The place, the rule and the way out. The call is always there if no rule shows its arguments."""
        return self._labelled(self._rows(finding, most_sites, with_call=with_call))

    def explanation(self, finding: TraceFinding) -> list[Detail]:
        """All that `explain` says."""
        return self._labelled(self._display.rows(finding.answer)) if finding.answer else []

    def _labelled(self, rows: Iterable[tuple[str, str]]) -> list[Detail]:
        return [Detail(name, name and self.say(f"answer_label.{name}"), text) for name, text in rows]

    def _rows(self, finding: TraceFinding, most_sites: int, *, with_call: bool) -> Iterator[tuple[str, str]]:
        say, rule, answer = self.say, finding.rule, finding.answer
        if finding.sites:
            yield "where", say.some((site.where for site in finding.sites), most_sites)
        if finding.call and (with_call or not (rule or finding.kind in ("unsupported", "page-only"))):
            yield "call", call_text(finding.call, self._catalog.contract(finding.call.api))
        if finding.message:
            yield "log", " ".join(finding.message.split())
        if rule:
            yield "breaks", shortened(rule.rule)
            yield from [("given", ", ".join(rule.given))] if rule.given else []
        if finding.way_out:
            yield "way_out", say.text(finding.way_out)
        wanted = set() if rule else {"params", "source", "gap"}
        wanted |= {"nearest"} if finding.kind in REFUSALS and not finding.way_out else set()
        wanted |= {"blame"} if answer and answer.returned else set()
        yield from (row for row in (self._display.rows(answer) if answer else ()) if row[0] in wanted)
        if finding.accepted_on:
            yield "accepted_on", ", ".join(finding.accepted_on)


class TraceView(FindingWording):
    def __init__(self, result: TraceResult, lang: str) -> None:
        super().__init__(Catalog(Sources(saved=tuple(result.contracts.values()))), lang)
        self.result = result
        self.socs = list(dict.fromkeys([*result.socs, *(each.soc for each in result.findings if each.soc)]))

    @property
    def target(self) -> str:
        environment = self.result.environment
        if self.result.on_cpu:
            return self.say("target.reference", soc=self.say.listed(self.result.socs))
        version = environment.toolkit_version and f"CANN {environment.toolkit_version}"
        return ", ".join(filter(None, [environment.hardware or environment.soc, version]))

    @property
    def caveat(self) -> str:
        return self.say("trace_summary.predictions") if self.result.on_cpu else ""

    @property
    def conclusion(self) -> TraceCell:
        say, result = self.say, self.result
        if refusals := result.of_kinds(*REFUSALS):
            measured = None if result.on_cpu else result.environment.soc
            counts = (
                say("trace_summary.refused" if soc == measured else "trace_summary.would_be_refused", n=n, soc=soc)
                for soc, n in _calls_by(refusals, "soc").items()
            )
            return TraceCell(say.clauses(counts), "fault")
        if result.incomplete:
            return TraceCell(say("trace_summary.incomplete"), "fault")
        if gap := gap_warning(result):
            return TraceCell(say.text(gap), "partial")
        if fallbacks := result.of_kinds("fallback"):
            return TraceCell(say("trace_summary.fallbacks", n=len(fallbacks)), "partial")
        return TraceCell(say("trace_summary.none", socs=say.listed(result.socs)), "passed")

    @property
    def totals(self) -> str:
        say, result = self.say, self.result
        counts = [say("count.apis", n=len(result.apis)), say("count.calls", n=result.calls)]
        return " · ".join([*counts, say("count.seconds", n=result.seconds)])

    @property
    def sections(self) -> list[tuple[TraceKind, list[TraceFinding]]]:
        return [(kind, list(group)) for kind, group in groupby(self.result.findings, lambda finding: finding.kind)]

    @property
    def rows(self) -> list[TraceRow]:
        """Every API and operator, those with the most harmful findings first."""
        apis = {api.api: api for api in self.result.apis}
        by_name: dict[str, list[TraceFinding]] = {}
        for finding in self.result.findings:
            by_name.setdefault(finding.api, []).append(finding)
        rows = []
        for name in dict.fromkeys([*by_name, *apis]):
            findings, api = by_name.get(name, []), apis.get(name)
            counts = (api.calls, api.distinct) if api else (findings[0].calls, None)
            calls, distinct = (f"{count:,}" if count else "-" for count in counts)
            rows.append(TraceRow(name, calls, distinct, [self._cell(findings, soc) for soc in self.socs], findings))
        return rows

    def _cell(self, findings: list[TraceFinding], soc: str) -> TraceCell:
        counts = _calls_by((finding for finding in findings if finding.soc in (soc, None)), "kind")
        kinds = [kind for kind in get_args(TraceKind) if kind in counts]
        if not kinds:
            return (
                TraceCell(self.say("state.passed"), "passed") if soc in self.result.socs else TraceCell("-", "skipped")
            )
        return TraceCell(
            self.say.listed(self.say(f"trace_cell.{kind}", n=counts[kind]) for kind in kinds), STATES[kinds[0]]
        )


def _calls_by(findings: Iterable[TraceFinding], field: str) -> Counter[str]:
    counts = Counter[str]()
    for finding in findings:
        counts[getattr(finding, field)] += finding.calls or 0
    return counts


def gap_warning(result: TraceResult) -> Message | None:
    calls = sum(finding.calls or 0 for finding in result.of_kinds(*GAPS))
    return Message("trace_summary.gaps", n=calls) if calls else None
