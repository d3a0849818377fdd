"""What a trace found: the contents of its findings.json."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from aclprobe.acl.call import Call
from aclprobe.contract.call_json import plain
from aclprobe.contract.model import Contract
from aclprobe.explain import Answer, Breach
from aclprobe.messages import Message
from aclprobe.reports.subject import CPU_REFERENCE
from aclprobe.results.finding import FORMAT, Environment
from aclprobe.results.result_json import converted, revived_call, stored_data, stored_json
from aclprobe.results.trial import Severity

# The most harmful first.
TraceKind = Literal["refused", "unsupported", "failed", "not-computed", "not-judged", "fallback", "page-only"]
REFUSALS = ("refused", "unsupported")  # these fail the run
GAPS = ("failed", "not-computed", "not-judged")  # with one of these, a run is no clean pass


class CallSite(Struct, frozen=True):
    where: str  # such as "train.py:12"
    calls: int


class TraceFinding(Struct, kw_only=True):
    """The calls of one API that fare alike on one chip."""

    id: str = ""
    api: str  # or the name of an operator that made no aclnn call
    kind: TraceKind
    severity: Severity = "note"
    soc: str | None = None  # None where no chip's rules were used
    params: tuple[str, ...] = ()
    calls: int | None = None  # with their repeats; torch_npu does not say how often an operator fell back
    sites: tuple[CallSite, ...] = ()  # the most frequent first
    observed: Message  # one line
    message: str | None = None  # the library's own
    call: Call | None = None  # the most frequent one
    rule: Breach | None = None  # that decides, of those in `answer`
    way_out: Message | None = None  # where another dtype is enough; else `answer` may have the nearest legal call
    accepted_on: tuple[str, ...] = ()  # other chips
    answer: Answer | None = None  # of `explain`, for that call


class TracedApi(Struct):
    api: str
    calls: int
    distinct: int | None  # None without a contract


class TraceResult(Struct, kw_only=True):
    format: int = FORMAT
    command: Literal["trace"] = "trace"
    version: str
    workload: str
    environment: Environment  # its `soc` is the chip that the program saw
    socs: tuple[str, ...]  # for which the calls were judged
    calls: int
    seconds: float
    findings: list[TraceFinding]
    apis: list[TracedApi]
    contracts: dict[str, Contract]  # of every API that a finding calls
    notices: list[Message]
    incomplete: list[Message]  # the command failed, was interrupted or made no call

    @property
    def on_cpu(self) -> bool:
        return self.environment.hardware == CPU_REFERENCE

    @property
    def exit_status(self) -> int:
        return 1 if self.of_kinds(*REFUSALS) else 2 if self.incomplete else 0

    def of_kinds(self, *kinds: str) -> list[TraceFinding]:
        return [finding for finding in self.findings if finding.kind in kinds]


def _with_calls(result: TraceResult, convert: Callable[[Call], Call]) -> TraceResult:
    def converted_finding(finding: TraceFinding) -> TraceFinding:
        answer = finding.answer
        answer = answer and replace(answer, nearest=answer.nearest and convert(answer.nearest))
        return replace(finding, call=finding.call and convert(finding.call), answer=answer)

    return replace(result, findings=list(map(converted_finding, result.findings)))


def trace_to_json(result: TraceResult) -> bytes:
    return stored_json(_with_calls(result, plain))


def is_trace(out: Path) -> bool:
    with stored_data(out) as data:
        return data.get("command") == "trace"


def read_trace(out: Path) -> TraceResult:
    with stored_data(out) as data:
        result = converted(data, TraceResult)
        return _with_calls(result, lambda call: revived_call(call, result.contracts))
