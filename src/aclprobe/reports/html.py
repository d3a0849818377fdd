"""report.html: one page that needs no other file and no network."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple, get_args
from urllib.parse import quote

from markdown_it import MarkdownIt
from markupsafe import Markup

from aclprobe.contract.finding import ApiSummary, Tally
from aclprobe.contract.trial import Line
from aclprobe.reports import overview
from aclprobe.reports.environment import environment_facts, target_name
from aclprobe.reports.issue import issue_body
from aclprobe.reports.jinja import fill
from aclprobe.reports.outcomes import title
from aclprobe.reports.picture import Picture, picture_of
from aclprobe.reports.probe import Probe
from aclprobe.reports.subject import Context, Subject


class Cell(NamedTuple):
    text: str
    state: str = ""


class Card(NamedTuple):
    subject: Subject
    title: str
    body: Markup
    files: dict[str, str]  # links by name
    picture: Picture | None


class GridRow(NamedTuple):
    summary: ApiSummary
    state: str
    result: str
    cells: list[Cell]
    gaps: list[str]


def html_page(context: Context, probes: Mapping[str, Probe]) -> str:
    result, say = context.result, context.say
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["image", "link", "autolink"])
    subjects = sorted(context.subjects.values(), key=lambda subject: overview.STANDINGS.index(subject.standing))
    kinds = Counter(finding.kind for finding in result.findings)
    if context.is_audit:
        columns = {kind: say.named("kind", kind) for kind in kinds}
        headers = [*columns.values(), say("column.not_analysed")]
    else:
        columns = {line: say(f"line.{line}") for line in get_args(Line) if any(line in s.lines for s in result.apis)}
        headers = [*columns.values(), *(say(f"column.{name}") for name in ("compared", "rules", "unverified"))]
    states = (*overview.STANDINGS, "passed", "skipped")
    rows = sorted(
        (_grid_row(context, api, list(columns)) for api in context.by_api), key=lambda r: states.index(r.state)
    )
    return fill(
        "report.html.j2",
        say=say,
        context=context,
        result=result,
        target=target_name(context),
        verdict=overview.verdict(context),
        failed=bool(result.new_faults) or overview.checked_nothing(context),
        effort=overview.effort(context),
        facts=environment_facts(context),
        cards=[_card(subject, probes.get(subject.finding.id), markdown) for subject in subjects],
        standings=Counter(subject.standing for subject in subjects),
        kinds=kinds,
        headers=headers,
        rows=rows,
        states=Counter(row.state for row in rows),
        gaps=overview.gaps(context),
    )


def _card(subject: Subject, probe: Probe | None, markdown: MarkdownIt) -> Card:
    present = {"issue.md": subject.is_fault, "probe.cpp": probe is not None, "combined.md": subject.leads_group}
    body = markdown.render(issue_body(subject, probe, with_program=False))
    return Card(
        subject,
        subject.context.scrub.paths(title(subject)),
        Markup(body.replace("<h2>", "<h3>").replace("</h2>", "</h3>")),  # the renderer has escaped all text
        {name: quote(subject.path(name)) for name, written in present.items() if written},
        picture_of(subject.mismatch, subject.say),
    )


def _tally_cell(tally: Tally | None, state: str) -> Cell:
    if tally is None or not tally.run:
        return Cell("–")
    if not tally.failed:
        return Cell(f"{tally.run:,}", "passed")
    return Cell(f"{tally.failed:,} / {tally.run:,}", state if state in overview.STANDINGS else "note")


def _count_cell(count: int, state: str) -> Cell:
    return Cell(f"{count:,}", state) if count else Cell("–")


def _grid_row(context: Context, api: str, columns: list[str]) -> GridRow:
    say, summary, state = context.say, context.summary(api), overview.api_state(context, api)
    if context.is_audit:
        cells = []
        for kind in columns:
            standings = [subject.standing for subject in context.by_api[api] if subject.finding.kind == kind]
            cells.append(_count_cell(len(standings), min(standings, key=overview.STANDINGS.index, default="")))
        cells.append(_count_cell(summary.not_analysed, "skipped"))
    else:
        cells = [_tally_cell(summary.lines.get(line), state) for line in columns]
        cells += [_count_cell(summary.compared, ""), Cell(overview.rules_exercised(summary).replace("-", "–"))]
        cells.append(_count_cell(overview.unverified(summary), "known"))
    gaps = [
        say("join.pair", name=say(f"gap.{kind}") + (f" ({count:,})" if count else ""), value=context.scrub.names(why))
        for kind, why, count in overview.gaps_of(summary, say)
    ]
    return GridRow(summary, state, overview.api_result(context, api), cells, gaps)
