"""A failed call while the command runs, and the table at its end."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from textwrap import wrap

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from aclprobe.catalog import Catalog
from aclprobe.reports.terminal.summary import STYLES, plain_text
from aclprobe.trace.reporting.wording import CALLS_FILE, STATES, Detail, FindingWording, TraceView
from aclprobe.trace.result import REFUSALS, TraceFinding, TraceResult

MOST_ROWS = 20  # beyond that, the APIs with no finding share a few lines
MOST_REFUSALS = 40
MOST_OTHERS = 8  # of each other kind
_MOST_SITES = 2
_LABEL_WIDTH = 15


def print_failure(finding: TraceFinding, catalog: Catalog, lang: str) -> None:
    wording, console = FindingWording(catalog, lang), Console(stderr=True)
    title = plain_text(f"aclprobe: {wording.title(finding)}", STYLES[STATES[finding.kind]])
    _print_finding(console, title, wording.details(finding))


def _print_finding(console: Console, title: Text, details: Sequence[Detail]) -> None:
    console.print(title, soft_wrap=True)
    for detail in details:  # unwrapped, so that a place can be clicked and a rule searched for
        label = f"  {detail.label}{' ' * (_LABEL_WIDTH - cell_len(detail.label))}"
        console.print(Text.assemble((label, "dim"), plain_text(detail.text)), soft_wrap=True)


def print_trace(result: TraceResult, out: Path, lang: str, *, console: Console | None = None) -> None:
    view, console = TraceView(result, lang), console or Console()
    say = view.say
    console.print()
    console.print(plain_text(f"aclprobe trace · {result.workload} · {view.target}", "bold"))
    if view.caveat and result.apis:
        console.print(plain_text(view.caveat, "yellow"), soft_wrap=True)
    _print_table(view, console)
    for kind, findings in view.sections:
        if kind != "fallback":  # the table says all that is known of these
            _print_section(view, console, say(f"trace_heading.{kind}"), findings)
    _print_list(console, say("summary.notices"), map(say.text, result.notices))
    _print_list(console, say("trace_summary.why_incomplete"), map(say.text, result.incomplete))
    console.print()
    console.print(plain_text(view.conclusion.text, STYLES[view.conclusion.state]), Text(f"· {view.totals}"))
    for name, path in ((say("summary.reports"), out / "report.html"), (say("trace_summary.calls"), out / CALLS_FILE)):
        console.print(plain_text(say("join.pair", name=name, value=path)), soft_wrap=True)


def _print_table(view: TraceView, console: Console) -> None:
    say, rows = view.say, view.rows
    shown = rows if len(rows) <= MOST_ROWS else [row for row in rows if row.findings]
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column(say("column.api"), overflow="fold", no_wrap=all(len(r.api) <= console.width // 2 for r in shown))
    for header in (say("column.calls"), say("trace_summary.distinct")):
        table.add_column(header, justify="right", no_wrap=True)
    for soc in view.socs:
        table.add_column(plain_text(soc), overflow="fold")
    for row in shown:
        cells = (plain_text(cell.text, STYLES[cell.state]) for cell in row.cells)
        table.add_row(plain_text(row.api), row.calls, row.distinct, *cells)
    if shown:
        console.print()
        console.print(table)
    if others := [f"{row.api}×{row.calls}" for row in rows[len(shown) :]]:
        console.print()
        console.print(plain_text(say("trace_summary.clean", n=len(others)), STYLES["passed"]))
        for line in wrap("  ".join(others), max(console.width - 2, 20), break_long_words=False):
            console.print(plain_text(f"  {line}"), soft_wrap=True)


def _print_section(view: TraceView, console: Console, heading: str, findings: Sequence[TraceFinding]) -> None:
    limit = MOST_REFUSALS if findings[0].kind in REFUSALS else MOST_OTHERS
    console.print()
    console.print(plain_text(heading, "bold"))
    for finding in findings[:limit]:
        title = plain_text(view.title(finding), STYLES[STATES[finding.kind]])
        title.append(f" · {view.say('count.calls', n=finding.calls)}", "not bold dim")
        _print_finding(console, title, view.details(finding, _MOST_SITES, with_call=False))
    if len(findings) > limit:
        console.print(plain_text(view.say("summary.more", n=len(findings) - limit), "dim"))


def _print_list(console: Console, heading: str, items: Iterable[str]) -> None:
    if lines := list(items):
        console.print()
        console.print(plain_text(heading, "bold"))
    for line in lines:
        console.print(plain_text(f"- {line}"), soft_wrap=True)
