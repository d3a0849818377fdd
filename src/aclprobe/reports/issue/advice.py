"""Why the finding matters, what to do about it, and how to file it."""

import re

from aclprobe.acl.statuses import INNER_TILING_ERROR, PARAM_INVALID, TIMED_OUT, describe_status, is_internal
from aclprobe.contract.call_usage import Usage
from aclprobe.messages import Words
from aclprobe.reports import markdown as md
from aclprobe.reports.subject import Subject
from aclprobe.results.finding import Row

_KERNEL_NAME = re.compile(r"\bop\[(\w+)\]|kernel_name=([A-Za-z0-9]+)|\[FUNC:(\w+)\]")
_DEVICE_STATUSES = range(507_000, 508_000)


def _statuses(subject: Subject) -> list[int]:
    return list(dict.fromkeys(symptom.status for symptom in subject.symptoms if symptom.status))


def impact(subject: Subject) -> str:
    say = subject.say
    kinds = dict.fromkeys([subject.finding.kind, *(s.kind for s in subject.symptoms if s.severity == "fault")])
    points = [say(f"impact.{kind}") for kind in kinds if say.knows(f"impact.{kind}")]
    for status in _statuses(subject):
        if is_internal(status):
            points.append(say("impact.internal", status=status))
        elif status in _DEVICE_STATUSES and status not in TIMED_OUT:
            points.append(say("impact.device", status=status))
    return md.blocks(md.bullets(points), _traced_impact(subject))


def _traced_impact(subject: Subject) -> str:
    finding, say, hit = subject.finding, subject.say, subject.finding.impact
    if hit is None:
        return ""
    api = md.code(finding.api)
    if not hit.calls:
        return say("traced.none", api=api, traced=hit.traced)
    is_sure = not finding.rows or (finding.trigger_test is not None and finding.trigger_test.exact)
    sentences = [
        say(
            "traced.hits" if is_sure else "traced.may_hit", api=api, calls=hit.calls, traced=hit.traced, n=hit.distinct
        ),
        say("traced.workloads", names=say.some(map(md.code, hit.workloads), 8)) if hit.workloads else "",
    ]
    rows = [
        (f"{each.usage.count:,}", _traced_place(each.usage), _traced_status(each.usage, say), md.code(each.call))
        for each in hit.examples
    ]
    header = [say(f"traced.{column}") for column in ("count", "where", "status", "call")]
    return md.blocks(say.sentences(sentences), md.table(header, rows))


def _traced_place(usage: Usage) -> str:
    place = usage.where or usage.workload
    return md.code(place) if place else "—"


def _traced_status(usage: Usage, say: Words) -> str:
    if usage.library_status is not None:
        return say("traced.returned", status=usage.library_status)
    return "—" if usage.predicted is None else say("traced.predicted", status=usage.predicted)


def fix(subject: Subject) -> str:
    finding, say = subject.finding, subject.say
    if subject.first and not subject.context.is_audit:
        points = _measured_fixes(subject, subject.first)
    else:
        points = [say(f"remedy.{finding.kind}")] if say.knows(f"remedy.{finding.kind}") else []
    return md.blocks(say(f"fix.{finding.change}") if finding.change else "", md.numbered(points))


def _measured_fixes(subject: Subject, first: Row) -> list[str]:
    finding, say = subject.finding, subject.say
    phase1, invalid = md.code(f"{finding.api}GetWorkspaceSize"), describe_status(PARAM_INVALID)
    if finding.kind == "doc-gap":
        return [say("fix.doc-gap")]
    if first.verdict != "legal":
        by_status: dict[int, list[str]] = {}
        for rule in finding.rules:
            status = rule.status if rule.status and not is_internal(rule.status) else PARAM_INVALID
            by_status.setdefault(status, []).append(md.code(rule.holds))
        points = [
            say("fix.check", phase1=phase1, rules=say.some(rules, 8), status=describe_status(status))
            for status, rules in by_status.items()
        ] or [say("fix.guard", phase1=phase1, status=invalid)]
        if first.verdict == "unspecified" and by_status:
            points.append(say("fix.state_limit"))
        if internal := list(filter(is_internal, first.promised)):
            points.append(say("fix.move_row", status=internal[0]))
        if INNER_TILING_ERROR in _statuses(subject):
            points.append(say("fix.tiling"))
        if finding.kind in ("illegal-accepted", "wrong-status"):
            points.append(say("fix.or_page"))
    elif say.knows(f"fix.{finding.kind}"):
        points = [say(f"fix.{finding.kind}")]
    else:
        sibling = subject.passing_sibling
        support = say("fix.follow", api=md.code(sibling.call.api)) if sibling else say("fix.support")
        points = [support, say("fix.guard", phase1=phase1, status=invalid)]
    return [*points, say("fix.test")]


def _search_terms(subject: Subject) -> list[str]:
    finding = subject.finding
    observed = [row.observed for row in subject.failing]
    said = " ".join(text for seen in observed for text in (seen.message or "", *seen.log))
    kernels = list(dict.fromkeys("".join(groups) for groups in _KERNEL_NAME.findall(said)))[:3]
    signals = [seen.signal for seen in observed if seen.signal]
    terms = [finding.api, finding.api.removeprefix("aclnn"), *finding.params[:4], *map(str, _statuses(subject))]
    return list(dict.fromkeys([*terms, *signals, *kernels]))


def remarks(subject: Subject) -> str:
    finding, say, scrub = subject.finding, subject.say, subject.context.scrub
    points = [md.escaped(subject.note_reason)]
    if finding.known:
        known = (md.escaped(scrub.paths(text)) for text in (finding.known.reason, finding.known.link) if text)
        points.append(" ".join([say("remarks.known"), *known]))
    if finding.unverified:
        rules = say.some(map(md.code, finding.unverified), 8)
        points.append(say("remarks.unverified", n=len(finding.unverified), rules=rules))
    if subject.related:
        apis = say.some(map(md.code, dict.fromkeys(other.finding.api for other in subject.related)), 12)
        combinable = subject.is_fault and len(subject.group) > 1
        combined = say("remarks.combined", path=md.code(subject.group[0].path("combined.md"))) if combinable else ""
        points.append(say.sentences([say("remarks.related", apis=apis), combined]))
    points.append(say("remarks.search", terms=say.listed(map(md.code, _search_terms(subject)))))
    return md.bullets([*points, say("remarks.id", id=md.code(finding.id))])
