"""A trace, from its options to its written result."""

import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from aclprobe import __version__
from aclprobe.acl.socs import soc_named
from aclprobe.campaign.options import target_spec
from aclprobe.catalog import Catalog, Sources
from aclprobe.catalog.bad_pages import page_notices
from aclprobe.catalog.stale_notices import stale_notices
from aclprobe.contract.call_usage import Usage, traced_call_json
from aclprobe.messages import Message
from aclprobe.recorder import RecordedCall, Recorder
from aclprobe.reports.privacy import Scrubber
from aclprobe.results.folder import choose_folder, claimed, write_whole
from aclprobe.targets.base import CPU_REFERENCE
from aclprobe.trace.fallbacks import Fallbacks, silencing_variable
from aclprobe.trace.judging import TracedCall, TraceJudge, findings_without_calls, in_order, is_aclnn_name
from aclprobe.trace.program import held_signals, require_command, run_command, workload_name
from aclprobe.trace.reporting import CALLS_FILE, write_trace
from aclprobe.trace.reporting.terminal import print_failure
from aclprobe.trace.result import REFUSALS, TracedApi, TraceResult
from aclprobe.trace.target import TraceTarget, opened_target

MOST_EXPLAINED_AT_ONCE = 10


class TraceOptions(Struct, frozen=True, kw_only=True):
    """The options of `aclprobe trace`."""

    command: Sequence[str]
    variables: Mapping[str, str]  # the user's environment
    target: str | None
    socs: Sequence[str]
    refuse: bool
    sources: Sources
    lang: str
    out: Path | None


class Traced(NamedTuple):
    result: TraceResult
    out: Path


def trace(options: TraceOptions) -> Traced:
    """All that can be wrong with the options is found before the command starts."""

    def tell(message: Message) -> None:
        print(f"aclprobe: {message.worded(options.lang)}", file=sys.stderr, flush=True)

    socs = tuple(dict.fromkeys(map(soc_named, options.socs)))
    spec = target_spec(options.target)
    require_command(options.command)
    choose_folder(options.out)
    catalog = Catalog(options.sources)
    catalog.definitions  # noqa: B018 (a mistake in the user's definitions shows here)
    with (
        opened_target(spec, socs, options.sources, tell, refuse=options.refuse) as target,
        tempfile.TemporaryDirectory(prefix="aclprobe-trace-", ignore_cleanup_errors=True) as folder,
    ):
        recorder = Recorder(target.root, catalog, target.environment.soc, Path(folder))
        with claimed(options.out) as out, held_signals() as signals:
            return Traced(_Run(options, socs, catalog, target, recorder).run(out, signals), out)


class _Run:
    def __init__(
        self, options: TraceOptions, socs: tuple[str, ...], catalog: Catalog, target: TraceTarget, recorder: Recorder
    ) -> None:
        self._options, self._catalog, self._target, self._recorder = options, catalog, target, recorder
        self._soc = target.environment.soc
        self._socs = socs or (self._soc,)
        self._on_cpu = target.environment.hardware == CPU_REFERENCE
        self._judge = TraceJudge(catalog, on_cpu=self._on_cpu)
        self._workload = workload_name(options.command)
        self._explained: set[Hashable] = set()

    def run(self, out: Path, signals: Sequence[int]) -> TraceResult:
        options, recorder, fallbacks, started = self._options, self._recorder, Fallbacks(), time.monotonic()
        variables = self._target.variables(recorder.environment(options.variables))
        status = run_command(options.command, variables, signals, fallbacks.read, self._explain_failures)
        seconds, was_stopped = round(time.monotonic() - started, 2), bool(signals)
        self._explain_failures()

        recorded, unknown = recorder.calls(), recorder.unknown_apis()
        ran = list(map(self._judge.as_it_ran, recorded))
        write_whole(out / CALLS_FILE, b"".join(self._call_lines(ran)))
        findings = self._judge.findings(self._on_each_chip(ran))
        apis = _apis(recorded, unknown)
        result = TraceResult(
            version=__version__,
            workload=self._workload,
            environment=self._target.environment,
            socs=self._socs,
            calls=sum(api.calls for api in apis),
            seconds=seconds,
            findings=in_order([*findings, *findings_without_calls(unknown, fallbacks.operators, self._catalog)]),
            apis=apis,
            contracts={finding.api: self._catalog.contract(finding.api) for finding in findings},
            notices=list(self._notices(ran)),
            incomplete=list(self._why_incomplete(status, was_stopped=was_stopped, made_calls=bool(apis))),
        )
        write_trace(result, out, options.lang)
        return result

    def _explain_failures(self) -> None:
        """While the command runs. An error here must not end it, and comes again when all calls are judged."""
        with suppress(Exception):
            self._explain_new_causes()

    def _explain_new_causes(self) -> None:
        """A loop may repeat one cause with other shapes."""
        for recorded in self._recorder.new_failures():
            if len(self._explained) == MOST_EXPLAINED_AT_ONCE:
                return
            judged = self._judge.as_it_ran(recorded)
            if judged.cause not in self._explained:
                self._explained.add(judged.cause)
                for finding in self._judge.findings([judged]):
                    print_failure(finding, self._catalog, self._options.lang)

    def _on_each_chip(self, ran: Sequence[TracedCall]) -> Iterator[TracedCall]:
        """A call that really failed counts, even if its chip was not asked about."""
        yield from (each for each in ran if self._soc in self._socs or each.recorded.returned != 0)
        for soc in self._socs:
            if soc != self._soc:
                yield from (self._judge.on_other_chip(each.recorded, soc) for each in ran)

    def _call_lines(self, ran: Sequence[TracedCall]) -> Iterator[bytes]:
        scrub = Scrubber(self._target.environment.toolkit)
        workload = scrub.paths(self._workload)
        for recorded, _, _, predicted in ran:
            where = recorded.where and scrub.paths(recorded.where)
            usage = Usage(
                recorded.count, recorded.returned, predicted, where, workload, "reference" if self._on_cpu else "native"
            )
            yield traced_call_json(recorded.call, usage) + b"\n"

    def _notices(self, ran: Sequence[TracedCall]) -> Iterator[Message]:
        if ran and (others := [soc for soc in self._socs if soc != self._soc]):
            yield Message("trace_notice.other_chips", soc=self._soc, others=others)
        accepted = [each for each in ran if each.predicted != 0 and each.recorded.returned == 0]
        if apis := sorted({each.recorded.call.api for each in accepted if each.kind not in REFUSALS}):
            yield Message("trace_notice.accepted_after_all", apis=apis)
        goes_on = self._target.environment.target == "reference" and not self._options.refuse
        stopped = sorted({each.recorded.call.api for each in ran if each.recorded.returned and each.kind in REFUSALS})
        if goes_on and stopped:
            yield Message("trace_notice.not_gone_on", apis=stopped)
        if name := silencing_variable(self._options.variables):
            yield Message("trace_notice.silenced", name=name)
        called = list(dict.fromkeys(each.recorded.call.api for each in ran))
        yield from page_notices(self._catalog, called)
        yield from stale_notices(self._catalog, called)

    def _why_incomplete(self, status: int, *, was_stopped: bool, made_calls: bool) -> Iterator[Message]:
        if was_stopped:
            yield Message("trace_incomplete.interrupted")
        elif status < 0:
            name = next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
            yield Message("trace_incomplete.killed", signal=name)
        elif status:
            yield Message("trace_incomplete.failed", status=status)
        if not self._recorder.is_complete:
            yield Message("trace_incomplete.records_lost", folder=tempfile.gettempdir())
        elif not made_calls:
            yield Message("trace_incomplete.no_call" if status or was_stopped else "trace_incomplete.not_on_npu")


def _apis(recorded: Sequence[RecordedCall], unknown: Mapping[str, int]) -> list[TracedApi]:
    calls, distinct = Counter({name: count for name, count in unknown.items() if is_aclnn_name(name)}), Counter[str]()
    for each in recorded:
        calls[each.call.api] += each.count
        distinct[each.call.api] += 1
    return [TracedApi(api, calls[api], distinct.get(api)) for api in sorted(calls)]
