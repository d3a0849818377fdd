"""A trace's result as people and tools read it."""

from pathlib import Path

from aclprobe.reports.folder import replace_reports
from aclprobe.reports.public_copy import public_copy
from aclprobe.results.folder import write_whole
from aclprobe.results.result_json import FILE_NAME
from aclprobe.trace.reporting.files import html_page, junit_xml
from aclprobe.trace.reporting.wording import CALLS_FILE, TraceView
from aclprobe.trace.result import TraceResult, trace_to_json

__all__ = ["CALLS_FILE", "write_trace", "write_trace_reports"]


def write_trace(result: TraceResult, out: Path, lang: str) -> None:
    public = public_copy(result, result.environment.toolkit)
    write_whole(out / FILE_NAME, trace_to_json(public))
    write_trace_reports(public, out, lang)


def write_trace_reports(result: TraceResult, out: Path, lang: str) -> None:
    view = TraceView(result, lang)
    replace_reports(out, {"report.html": html_page(view), "junit.xml": junit_xml(view)})
