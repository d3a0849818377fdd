"""A baseline's entries, and the file that holds them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import msgspec

from aclprobe.errors import InputError, file_cause
from aclprobe.messages import Message
from aclprobe.results.finding import Finding, Known
from aclprobe.results.fixed_sample import FINGERPRINT
from aclprobe.results.ids import is_from_a_run
from aclprobe.results.result_json import read_result
from aclprobe.results.scope import FaultScope
from aclprobe.results.trial import Severity, Symptom
from aclprobe.rules.language import parse

BASELINE_NAME = "baseline.toml"
BASELINE_FORMAT = 2
MAX_FILE_BYTES = 4 << 20
_HEADING = (
    "# Faults that aclprobe knows. Pass this file to --baseline. An entry may be given a `link` and a `reason`.\n"
)
_RARELY = (1, 30)  # a failure that never came back in a series of runs, so that it has no trigger


class BaselineEntry(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """What was known of one finding. In format 1 it is a bare id, with at most a link and a reason."""

    id: str
    link: str | None = None
    reason: str | None = None
    api: str | None = None
    kind: str | None = None
    severity: Severity = "fault"
    socs: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    # Of a finding from calls that were run:
    symptoms: tuple[Symptom, ...] = ()
    trigger: str | None = None
    failed: tuple[int, int] | None = None  # failures and calls inside the trigger, unless all failed
    may_always_fail: tuple[str, ...] | None = None  # slices of an inexact trigger; calls passed in all the others
    style: str | None = None
    fingerprint: Annotated[str, msgspec.Meta(pattern=FINGERPRINT)] | None = None  # where values decide what fails
    # Of a finding from source or a header:
    extent: dict[str, tuple[str, ...]] = {}
    scopes: tuple[FaultScope, ...] = ()

    @property
    def is_bare(self) -> bool:
        return self.api is None

    @property
    def known(self) -> Known:
        return Known(self.id, self.link, self.reason)


Baseline = list[BaselineEntry]


class _File(msgspec.Struct, forbid_unknown_fields=True):
    format: int = 1
    known: Baseline = []


def read_baseline(path: Path) -> Baseline:
    """A TOML file of [[known]] tables; or an earlier findings.json, or its folder."""
    if path.is_dir() or path.suffix.lower() == ".json":
        return list(map(entry_of, read_result(path).findings))
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(Message("error.file_too_large", size=MAX_FILE_BYTES >> 20))
        data: Any = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
        if data.get("format", 1) not in (1, BASELINE_FORMAT):
            raise InputError(Message("error.other_format", found=repr(data["format"]), known=BASELINE_FORMAT))
        return [_validated(entry) for entry in msgspec.convert(data, _File).known]
    except (InputError, OSError, UnicodeDecodeError, RecursionError, msgspec.MsgspecError) as error:
        cause = file_cause(error)
        raise InputError(Message("results.bad_baseline", path=path, cause=cause)) from None


def _validated(entry: BaselineEntry) -> BaselineEntry:
    is_only_an_id = entry == BaselineEntry(entry.id, entry.link, entry.reason)
    if not is_only_an_id and not (entry.api and entry.kind and (entry.extent or (entry.symptoms and entry.socs))):
        raise InputError(Message("results.incomplete_entry", id=entry.id))
    if entry.failed and not 0 <= entry.failed[0] <= entry.failed[1]:
        raise InputError(Message("results.bad_counts", id=entry.id))
    for expression in filter(None, [entry.trigger, *entry.rules, *(entry.may_always_fail or ())]):
        parse(expression)
    return msgspec.structs.replace(entry, id=entry.id.strip())


def baseline_text(entries: Iterable[BaselineEntry]) -> str:
    """Sorted and with one line for each fact, so that a change is easy to review."""
    lines = [f"{_HEADING}format = {BASELINE_FORMAT}"]
    for entry in sorted(entries, key=lambda entry: (entry.id, entry.socs)):
        fields = msgspec.to_builtins(entry)
        extent, scopes = fields.pop("extent", {}), fields.pop("scopes", ())
        lines += ["", "[[known]]", *(f"{key} = {_inline(value)}" for key, value in fields.items())]
        lines += [f"extent.{_inline(what)} = {_inline(socs)}" for what, socs in sorted(extent.items())]
        for scope in scopes:
            lines += ["[[known.scopes]]", *(f"{key} = {_inline(scope[key])}" for key in ("about", "socs"))]
            lines += [f"only.{_inline(subject)} = {_inline(values)}" for subject, values in scope["only"].items()]
    return "\n".join([*lines, ""])


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_inline(member)}" for key, member in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return msgspec.toml.encode({"value": value}).decode().removeprefix("value = ").removesuffix("\n")


def entry_of(finding: Finding) -> BaselineEntry:
    known = finding.known or Known(finding.id)
    entry = BaselineEntry(finding.id, known.link, known.reason, finding.api, finding.kind, finding.severity)
    if not is_from_a_run(finding):
        extent = finding.extent or described_extent(finding)
        rules = (rule.holds for rule in finding.rules if rule.origin != "source" and rule.holds not in extent)
        scopes = tuple(FaultScope(scope.about, scope.socs, scope.only) for scope in finding.scopes)
        return msgspec.structs.replace(entry, rules=tuple(rules), extent=extent, scopes=scopes)
    test = finding.trigger_test
    failed = (test.failed_inside, test.inside) if test else None if finding.trigger else _RARELY
    return msgspec.structs.replace(
        entry,
        socs=(finding.soc,),
        symptoms=finding.symptoms,
        rules=tuple(rule.holds for rule in finding.rules),
        trigger=finding.trigger,
        failed=failed if failed and failed[0] < failed[1] else None,
        may_always_fail=None if finding.failed_in is None else tuple(finding.failed_in),
        style=finding.style,
        fingerprint=finding.sample.fingerprint if finding.sample and finding.sample.depends_on_values else None,
    )


def described_extent(finding: Finding) -> dict[str, tuple[str, ...]]:
    """For a finding with no `extent`, as 0.2.0 stored them. Only its sentence names its dtypes."""
    rules = [rule.holds for rule in finding.rules if rule.origin != "source"]
    return dict.fromkeys([*rules, str(finding.observed)], finding.socs or (finding.soc,))
