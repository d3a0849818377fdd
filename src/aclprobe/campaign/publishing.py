"""Writes a result, and its reports, into OUT."""

from importlib.metadata import version
from pathlib import Path

from msgspec.structs import replace

from aclprobe import reports, triage
from aclprobe.campaign.folder import locked, write_whole
from aclprobe.contract.finding import Result
from aclprobe.contract.result_json import FILE_NAME, read_result, result_to_json


def publish(result: Result, out: Path, baseline: Path | None = None, lang: str | None = None) -> Result:
    """Ranks the findings, applies the baseline and writes everything. `out` comes from `claimed`."""
    return write_result(triage.finalize(replace(result, version=version("aclprobe")), baseline), out, lang)


def report(out: Path, lang: str | None = None, source: Path | None = None) -> Result:
    """Writes the reports again from OUT alone. `source` is a clone in which to find the root causes."""
    result = read_result(out)
    with locked(out if out.is_dir() else out.parent) as folder:
        if source is None:
            reports.write_reports(result, folder, lang or reports.default_language())
            return result
        from aclprobe.audit import add_root_causes

        return write_result(add_root_causes(result, source), folder, lang)


def write_result(result: Result, out: Path, lang: str | None) -> Result:
    write_whole(out / FILE_NAME, result_to_json(result))
    reports.write_reports(result, out, lang or reports.default_language())
    return result
