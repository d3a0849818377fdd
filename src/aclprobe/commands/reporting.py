"""Writes the reports of a saved result again."""

from pathlib import Path

from aclprobe.errors import InputError
from aclprobe.messages import Message
from aclprobe.reports import write_reports
from aclprobe.reports.publishing import write_result
from aclprobe.results.finding import Result
from aclprobe.results.folder import locked
from aclprobe.results.result_json import read_result
from aclprobe.trace.reporting import write_trace_reports
from aclprobe.trace.result import TraceResult, read_trace


def report(out: Path, lang: str | None = None, source: Path | None = None) -> Result:
    """Writes the reports again from OUT alone. `source` is a clone in which to find the root causes."""
    result = read_result(out)
    with locked(out if out.is_dir() else out.parent) as folder:
        if source is None:
            write_reports(result, folder, lang)
            return result
        from aclprobe.audit import add_root_causes

        return write_result(add_root_causes(result, source), folder, lang)


def report_trace(out: Path, lang: str, source: Path | None) -> TraceResult:
    if source:
        raise InputError(Message("trace_error.no_source"))
    result = read_trace(out)
    with locked(out if out.is_dir() else out.parent) as folder:
        write_trace_reports(result, folder, lang)
    return result
