"""The commands that work from saved findings: `replay`, `report` and `compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from aclprobe.cli import options
from aclprobe.cli.printing import end_with
from aclprobe.cli.trace import end_with_trace

Saved = Annotated[Path, Argument(metavar="OUT")]


def replay(
    out: Saved,
    ids: Annotated[list[str] | None, Argument(metavar="[ID]...")] = None,
    target: options.TargetOption = None,
    devices: options.DevicesOption = None,
    timeout: options.Timeout = 10,
    lang: options.Language = "en",
    definitions: options.DefinitionFiles = None,
) -> None:
    from aclprobe.commands.replaying import replay
    from aclprobe.engine.scheduling.devices import parse_devices
    from aclprobe.reports.terminal.short_answers import print_replay

    files = options.sources(None, None, definitions).definitions
    replayed = replay(
        out, ids or (), target=target, devices=parse_devices(devices), timeout=timeout, definitions=files, lang=lang
    )
    print_replay(replayed, lang)
    if any(one.state == "present" and one.finding.severity == "fault" for one in replayed):
        raise Exit(1)
    raise Exit(2 if any(one.state == "unknown" for one in replayed) else 0)


def report(
    out: Saved,
    lang: options.Language = "en",
    source: Annotated[Path | None, Option(metavar="CLONE")] = None,
) -> None:
    from aclprobe.commands.reporting import report, report_trace
    from aclprobe.reports.terminal.summary import print_summary
    from aclprobe.trace.result import is_trace

    folder = out if out.is_dir() else out.parent
    if is_trace(out):
        end_with_trace(report_trace(out, lang, source), folder, lang)
    result = report(out, lang, source)
    print_summary(result, folder, lang)
    end_with(result, lang)


def compare(
    old: Annotated[Path, Argument(metavar="OLD")],
    new: Annotated[Path, Argument(metavar="NEW")],
    lang: options.Language = "en",
) -> None:
    from aclprobe.reports.terminal.short_answers import print_comparison
    from aclprobe.results.comparison import compare as compare_results
    from aclprobe.results.result_json import read_result

    comparison = compare_results(read_result(old), read_result(new))
    print_comparison(comparison, lang)
    raise Exit(any(finding.severity == "fault" for finding in comparison.new))
