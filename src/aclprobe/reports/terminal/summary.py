"""The summary at the end of a run. Its length hardly depends on how many APIs were checked."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from aclprobe.messages import default_language
from aclprobe.reports import overview
from aclprobe.reports.environment import target_name
from aclprobe.reports.outcomes import title
from aclprobe.reports.privacy import printable
from aclprobe.reports.subject import ReportContext, Subject
from aclprobe.results.finding import Result

MAX_APIS = 20
MAX_FAULTY_APIS = 8  # shown when there are more than MAX_APIS
MAX_FINDINGS = 10
MAX_NOTES = 3
MAX_LINES = 5  # of notices, and of findings that are gone
MAX_GAPS = 16
MAX_RULES = 8  # that were not analysed
STYLES = {"fault": "bold red", "known": "yellow", "note": "cyan", "skipped": "dim", "passed": "green"}
STYLES |= {"unchecked": "bold red", "partial": "yellow"}


def print_summary(result: Result, out: Path | None, lang: str | None = None, *, console: Console | None = None) -> None:
    summary = _Summary(ReportContext(result, lang or default_language()), console or Console())
    summary.headline()
    summary.apis()
    summary.findings()
    summary.gaps()
    summary.incomplete()
    summary.closing(out)


def plain_text(text: str, style: str = "") -> Text:
    """Text from a page or a log must not be read as Rich markup."""
    return Text(printable(text), style)


class _Summary:
    def __init__(self, context: ReportContext, console: Console) -> None:
        self.context, self.result, self.say, self.console = context, context.result, context.say, console

    def headline(self) -> None:
        self.console.print(plain_text(f"aclprobe {self.result.command} · {target_name(self.context)}", "bold"))
        if self.context.caveat:
            self.console.print(plain_text(self.context.caveat, "yellow"))

    def apis(self) -> None:
        """Every API if they are few; otherwise those with new faults, the worst first."""
        context, say = self.context, self.say
        apis = list(context.by_api)
        few = len(apis) <= MAX_APIS
        shown = apis if few else list(dict.fromkeys(finding.api for finding in self.result.new_faults))
        columns = ["analysed"] if context.is_audit else ["calls", "compared", "rules", "unverified"]
        table = Table(box=None, pad_edge=False, header_style="dim")
        limit = MAX_APIS if few else MAX_FAULTY_APIS
        has_room = context.is_audit and all(len(api) <= self.console.width // 2 for api in shown[:limit])
        table.add_column(say("column.api"), overflow="fold", no_wrap=has_room)
        for column in columns:
            table.add_column(say(f"column.{column}"), justify="right", no_wrap=True)
        table.add_column(say("column.result"), overflow="fold")
        for api in shown[:limit]:
            result = plain_text(overview.api_result(context, api), STYLES[overview.api_state(context, api)])
            table.add_row(plain_text(api), *self._cells(api), result)
        if not shown:
            return
        self.console.print()
        self.console.print(table)
        self._more(len(shown) - limit)
        clean = sum(overview.is_checked(context.summary(api)) for api in set(apis) - set(shown))
        if clean:
            self.console.print(plain_text(say("summary.clean", n=clean)))

    def _cells(self, api: str) -> list[str]:
        summary = self.context.summary(api)
        if self.context.is_audit:
            return [overview.rules_covered(summary)]
        calls, compared, unverified = (
            f"{count:,}" if count else "-" for count in (summary.calls, summary.compared, overview.unverified(summary))
        )
        return [calls, compared, overview.rules_covered(summary), unverified]

    def findings(self) -> None:
        subjects = self.context.subjects.values()
        faults = sorted((s for s in subjects if s.is_fault), key=lambda subject: subject.level == "known")
        notes = [subject for subject in subjects if not subject.is_fault]
        shown = (faults + notes[:MAX_NOTES])[:MAX_FINDINGS]
        self._section("findings", [self._finding(subject) for subject in shown], len(subjects))
        if len(faults) > MAX_FINDINGS:
            kinds = Counter(subject.finding.kind for subject in faults)
            counts = [
                (plain_text(f"{n:5,}"), plain_text(self.say.named("kind", kind))) for kind, n in kinds.most_common()
            ]
            self._section("kinds", counts, len(counts))
        gone = [(Text("-"), plain_text(" ".join(filter(None, [known.id, known.link])))) for known in self.result.gone]
        self._section("gone", gone[:MAX_LINES], len(gone))

    def _finding(self, subject: Subject) -> tuple[Text, Text]:
        finding, say = subject.finding, self.say
        new = subject.level == "fault" and overview.has_baseline(self.context)
        label = say("summary.new" if new else f"level.{subject.level}")
        place = finding.source[0] if finding.source else finding.page
        details = [
            finding.id if subject.is_fault else subject.note_reason,
            f"{place.file}:{place.line}" if place else None,
            finding.known.link if finding.known else None,
        ]
        lines = [plain_text(title(subject)), *(plain_text(detail, "dim") for detail in details if detail)]
        return plain_text(label, STYLES[subject.level]), Text("\n").join(lines)

    def gaps(self) -> None:
        say, gaps = self.say, overview.gaps(self.context)
        said = [say.text(reason) for reason in self.result.incomplete]  # these get a section of their own
        gaps = [gap for gap in gaps if len(gap.apis) > 3 or not any(gap.why in reason for reason in said)]
        rows = []
        for gap in gaps[:MAX_GAPS]:
            head = say("join.pair", name=say("join.aside", text=gap.label, aside=gap.amount), value=gap.why)
            details = self._rules(gap) or [say.some(gap.apis, 3)]
            rows.append(
                (Text("-"), Text("\n").join([plain_text(head), *(plain_text(line, "dim") for line in details)]))
            )
        self._section("gaps", rows, len(gaps))
        notices = self.result.notices
        rows = [(Text("-"), plain_text(say.text(notice))) for notice in notices[:MAX_LINES]]
        self._section("notices", rows, len(notices))

    def _rules(self, gap: overview.Gap) -> list[str]:
        """The first few by name, from the APIs that have the most."""
        most_first = sorted(gap.rules.items(), key=lambda item: -len(item[1]))
        each = max(1, MAX_RULES // max(1, len(most_first)))
        named = [(api, holds) for api, rules in most_first for holds in rules[:each]][:MAX_RULES]
        lines = [self.say("join.pair", name=api, value=holds) for api, holds in named]
        more = sum(map(len, gap.rules.values())) - len(lines)
        return [*lines, self.say("summary.more", n=more)] if more else lines

    def incomplete(self) -> None:
        rows = [(Text("-"), plain_text(self.say.text(reason))) for reason in self.result.incomplete]
        self._section("incomplete", rows, len(rows))

    def closing(self, out: Path | None) -> None:
        context, say = self.context, self.say
        state = "fault" if overview.has_failed(context) else "passed"
        self.console.print()
        self.console.print(
            plain_text(overview.conclusion(context), STYLES[state]), Text(f"· {overview.totals(context)}")
        )
        if out is None:
            return
        places = {"reports": out / "report.html"}
        if any(subject.is_fault for subject in context.subjects.values()):
            places["issues"] = out / "findings" / "<id>" / "issue.md"
        for name, path in places.items():  # unwrapped, so that a path can be copied
            self.console.print(plain_text(say("join.pair", name=say(f"summary.{name}"), value=path)), soft_wrap=True)

    def _section(self, name: str, rows: Sequence[tuple[Text, Text]], total: int) -> None:
        if not rows:
            return
        self.console.print()
        self.console.print(plain_text(self.say(f"summary.{name}"), "bold"))
        indent = max(label.cell_len for label, _ in rows) + 1
        for label, text in rows:
            label.truncate(indent, pad=True)
            for number, line in enumerate(self._wrapped(text, max(self.console.width - indent, 20))):
                line.rstrip()
                self.console.print(Text.assemble(" " * indent if number else label, line), soft_wrap=True)
        self._more(total - len(rows))

    def _wrapped(self, text: Text, width: int) -> Iterator[Text]:
        """An id or a path stays in one piece, to be copied or clicked."""
        for line in text.split():
            yield from [line] if line.plain.isascii() and " " not in line.plain else line.wrap(self.console, width)

    def _more(self, count: int) -> None:
        if count > 0:
            self.console.print(plain_text(self.say("summary.more", n=count), "dim"))
