"""The counts and the gaps of a whole result, for the terminal and the HTML page alike."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from aclprobe.messages import Words
from aclprobe.reports.subject import ReportContext, Subject
from aclprobe.results.completeness import PASSED, by_cause, is_checkable, is_mostly_unanalysed, why_skipped
from aclprobe.results.finding import ApiSummary

LEVELS = ("fault", "known", "note")
STATES = ("fault", "unchecked", "known", "partial", "note", "passed", "skipped")  # of an API, the worst first


class Gap(NamedTuple):
    """One reason for which some APIs were not fully checked."""

    label: str
    why: str
    amount: str
    apis: list[str]
    rules: dict[str, list[str]]  # by API, where it is rules that were left out


def unverified(summary: ApiSummary) -> int:
    return sum(tally.unverified for tally in (summary.lines or summary.rules).values())


def rules_covered(summary: ApiSummary) -> str:
    """Those that a case broke, or that an audit analysed, out of all."""
    covered = sum(tally.run > 0 for tally in summary.rules.values())
    total = max(len(summary.rules), covered + summary.not_analysed)  # 0.2.0 only counted those not analysed
    return f"{covered}/{total}" if total else "-"


def rules_left_out(summary: ApiSummary) -> list[str]:
    """Those that no case broke, or that an audit did not analyse."""
    return [holds for holds, tally in summary.rules.items() if not tally.run]


def coverage_state(summary: ApiSummary) -> str:
    """How far an API was checked, whatever was found."""
    if summary.unchecked and is_checkable(summary):
        return "unchecked"
    return "skipped" if summary.skipped else "partial" if is_mostly_unanalysed(summary) else "passed"


def api_state(context: ReportContext, api: str) -> str:
    """The worst of its findings' levels and its coverage."""
    states = [coverage_state(context.summary(api)), *(subject.level for subject in context.by_api[api])]
    return min(states, key=STATES.index)


def is_checked(summary: ApiSummary) -> bool:
    return not summary.skipped and not summary.unchecked


def counted(subjects: Iterable[Subject], say: Words) -> str:
    counts = Counter(subject.level for subject in subjects)
    return say.listed(say(f"count.{level}", n=counts[level]) for level in LEVELS if counts[level])


def api_result(context: ReportContext, api: str) -> str:
    say, state = context.say, coverage_state(context.summary(api))
    found = counted(context.by_api[api], say)
    return (
        found if found and state in ("passed", "skipped") else say.listed(filter(None, [found, say(f"state.{state}")]))
    )


def checked_nothing(context: ReportContext) -> bool:
    return not context.subjects and all(summary.skipped for summary in context.result.apis)


def had_nothing_to_check(context: ReportContext) -> bool:
    """A change that affects no API."""
    return checked_nothing(context) and "since" in context.result.settings and not context.result.incomplete


def has_failed(context: ReportContext) -> bool:
    return bool(context.result.new_faults or context.result.incomplete) or (
        checked_nothing(context) and not had_nothing_to_check(context)
    )


def why_incomplete(context: ReportContext) -> list[str]:
    """For files that may be shared."""
    return [context.scrub.log(context.say.text(reason)) for reason in context.result.incomplete]


def has_baseline(context: ReportContext) -> bool:
    return bool(context.result.gone) or any(finding.known for finding in context.result.findings)


def conclusion(context: ReportContext) -> str:
    """The result in one line."""
    result, say = context.result, context.say
    if checked_nothing(context):
        return say("count.nothing_changed" if had_nothing_to_check(context) else "count.nothing")
    faults, baseline = len(result.new_faults), has_baseline(context)
    some, none = ("count.new", "count.none_new") if baseline else ("count.fault", "count.none")
    rest = counted((subject for subject in context.subjects.values() if subject.level != "fault"), say)
    gone = say("count.gone", n=len(result.gone)) if result.gone else ""
    found = say(some, n=faults) if faults else "" if result.incomplete else say(none)
    counts = say.listed(filter(None, [found, rest, gone]))
    return say.clauses([say("count.incomplete") if result.incomplete else "", counts])


def totals(context: ReportContext) -> str:
    """How many APIs, calls and seconds."""
    result, say = context.result, context.say
    checked = sum(map(is_checked, result.apis))
    asked = sum(coverage_state(summary) != "skipped" for summary in result.apis)
    apis = say("count.apis", n=checked) if checked == asked else say("count.apis_of", checked=checked, n=asked)
    calls = say("count.calls", n=result.calls) if result.calls and not context.is_audit else ""
    return " · ".join(filter(None, [apis, calls, say("count.seconds", n=result.seconds)]))


def gaps_of(summary: ApiSummary, say: Words) -> Iterator[tuple[str, str, int]]:
    """The kind of each gap, its reason, and the number of cases or rules that it affects (0 if not counted)."""
    if summary.skipped:
        yield "skipped", say.text(why_skipped(summary)), 0
    elif summary.unchecked:
        yield "unchecked", say.text(summary.unchecked), 0
    elif is_mostly_unanalysed(summary):
        yield "partial", say("gap.partial_why"), 0
    if not summary.skipped and (cause := summary.phase1_only or summary.no_values):
        yield "no_values", say.named("no_values", cause), 0
    elif (summary.outcomes or {}).get(PASSED) and not summary.compared:
        yield "no_values", say("no_values.not-covered"), 0
    for cause, cases in summary.troubles.items():
        yield "trouble", say.named("trouble", cause), cases
    counts = {"unverified": unverified(summary), "steered": summary.steered, "not_analysed": summary.not_analysed}
    yield from ((kind, say(f"gap.{kind}_why"), count) for kind, count in counts.items() if count)


def gaps(context: ReportContext) -> list[Gap]:
    say = context.say
    grouped: dict[tuple[str, str], dict[str, int]] = {}
    causes = {api: say.text(cause) for cause, apis in by_cause(context.result.apis) for api in apis}
    for summary in context.result.apis:
        for kind, why, count in gaps_of(summary, say):
            grouped.setdefault((kind, causes[summary.api] if kind == "unchecked" else why), {})[summary.api] = count
    order = ("skipped", "unchecked", "partial", "no_values", "trouble", "unverified", "steered", "not_analysed")
    found = []
    for (kind, why), counts in sorted(grouped.items(), key=lambda item: (order.index(item[0][0]), -len(item[1]))):
        lost = sum(counts.values())
        unit = "gap.rules" if kind == "not_analysed" else "count.cases"
        amount = say.listed(filter(None, [say(unit, n=lost) if lost else "", say("count.apis", n=len(counts))]))
        rules = {api: rules_left_out(context.summary(api)) for api in counts} if kind == "not_analysed" else {}
        rules = {api: names for api, names in rules.items() if names}  # 0.2.0 only counted them
        found.append(Gap(say(f"gap.{kind}"), context.scrub.names(why), amount, list(counts), rules))
    return found
