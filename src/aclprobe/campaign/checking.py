"""A campaign from its options to its written result."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from aclprobe.campaign.checkpoints import ApiState, Checkpoints
from aclprobe.campaign.manifest import manifest_of
from aclprobe.campaign.options import Options, target_spec
from aclprobe.campaign.preflight import installation_trouble
from aclprobe.campaign.releases import allow_for_release
from aclprobe.campaign.rounds import Rounds
from aclprobe.campaign.schedule import Progress, Schedule
from aclprobe.campaign.selection import GivenCalls, first_state, given_cases, soc_of_target, with_every_rule
from aclprobe.campaign.time_left import time_notices
from aclprobe.catalog import Catalog, Sources
from aclprobe.catalog.bad_pages import page_notices, readable
from aclprobe.catalog.stale_notices import stale_notices
from aclprobe.engine.protocol import Batch, Setup
from aclprobe.engine.scheduling.pool import Pool
from aclprobe.engine.scheduling.providers import DeviceProvider, LocalProvider
from aclprobe.errors import InputError, TargetError
from aclprobe.messages import Message
from aclprobe.reports.publishing import publish
from aclprobe.results.baseline import Baseline, read_baseline
from aclprobe.results.completeness import why_not_checked, with_verdict
from aclprobe.results.finding import ApiSummary, Environment, Finding, Result
from aclprobe.results.folder import choose_folder, claimed
from aclprobe.results.impact import with_impact

# How many calls that passed are kept, so that `compare` can tell a fixed fault from one that was not met.
_PASSED_PER_API, _PASSED_PER_RUN = 1000, 10_000


class Checked(NamedTuple):
    result: Result
    out: Path


class Campaign:
    def __init__(self, apis: Sequence[str], options: Options, command: Literal["check", "demo"] = "check") -> None:
        self._started = time.monotonic()
        self._options = options
        self._command = command
        self._spec = target_spec(options.target)
        self._catalog = Catalog(options.sources)
        self._named = self._catalog.select(apis) if apis else ()
        self._notices = list[Message]()
        self._given = GivenCalls({}, [], {})
        self._left_out: list[ApiSummary] = []  # the APIs that were asked for, and have no contract or no call
        self.out: Path | None = None  # once there is something in it to resume
        choose_folder(options.out, resume=options.resume)
        self._known: dict[str | None, Baseline] = {}  # by API
        for entry in read_baseline(options.baseline) if options.baseline else ():
            self._known.setdefault(entry.api, []).append(entry)

    def run(self, on_progress: Callable[[Progress], None] | None = None) -> Checked:
        """Writes and returns the result, even an incomplete one."""
        options = self._options
        with Pool(self._provider()) as pool:
            soc = soc_of_target(pool.inventory, options.soc, self._notices)
            if options.calls:
                self._read_calls(options.calls, soc)
            given = self._given.cases
            states = self._first_states(list(given) or self._named, pool, soc)
            kept = 0 if given else min(_PASSED_PER_API, _PASSED_PER_RUN // len(states))
            templates = {api: Batch(api, soc, options.seed, (), given.get(api, ()), keep_passed=kept) for api in states}
            runnable = [templates[api] for api, state in states.items() if not state.summary.skipped]
            if runnable:
                pool.start()
            trouble = None if given else installation_trouble(runnable, pool, self._notices)
            manifest = manifest_of(options, list(templates.values()), self._catalog, pool.inventory.digest)
            with claimed(options.out, resume=options.resume) as out:
                self.out = out
                checkpoints = Checkpoints(out, manifest, self._catalog, self._spec.toolkit)
                self._notices += checkpoints.notices
                apis = [
                    Rounds(
                        checkpoints.load(api) or state,
                        templates[api],
                        options.case_limit,
                        self._catalog,
                        pool,
                        self._known.get(api, ()),
                    )
                    for api, state in states.items()
                ]
                if trouble:  # no state is saved, so --resume runs them once the installation is mended
                    for summary in (rounds.state.summary for rounds in apis if not rounds.state.summary.skipped):
                        summary.skipped, summary.skipped_detail = "broken-installation", trouble
                elif runnable:
                    seconds = options.minutes and options.minutes * 60
                    Schedule(apis, pool, checkpoints, on_progress).run(self._started, seconds)
                pool.close()
                result = allow_for_release(self._result(apis, pool, soc), self._catalog)
                result = _with_root_causes(result, options.sources.source)
                return Checked(publish(self._with_verdict(result), out, options.baseline, options.lang), out)

    def _read_calls(self, path: Path, soc: str) -> None:
        self._given = given_cases(path, self._catalog, soc, self._named, self._notices)
        for api in self._named:
            if api not in self._given.cases:
                detail = Message("campaign.no_call_of", path=path, api=api)
                self._left_out.append(ApiSummary(api, skipped="no-given-call", skipped_detail=detail))

    def _with_verdict(self, result: Result) -> Result:
        given = self._given
        findings: dict[str, list[Finding]] = {}
        for finding in result.findings:
            findings.setdefault(finding.api, []).append(finding)
        unchecked = {
            summary.api: why_not_checked(summary, findings.get(summary.api, ()), given=bool(given.cases))
            for summary in result.apis
        }
        return with_verdict(result, unchecked, {*self._named, *given.cases}, given.unread)

    def _provider(self) -> DeviceProvider:
        options = self._options
        setup = Setup(self._spec, options.sources, options.timeout, options.phase1_only)
        if options.ray is None:
            return LocalProvider(setup, options.devices, options.jobs)
        from aclprobe.engine.scheduling.cluster import RayProvider

        # Other hosts get the contracts themselves, and so need neither the pages nor the TOML files.
        sources, catalog = options.sources, self._catalog
        changed = readable(catalog.apis, catalog, []) if sources.docs or sources.contracts else []
        sent = Sources(definitions=sources.definitions, saved=tuple(map(catalog.contract, changed)))
        return RayProvider(options.ray, replace(setup, sources=sent), options.devices, options.jobs)

    def _first_states(self, named: Sequence[str], pool: Pool, soc: str) -> dict[str, ApiState]:
        inventory, catalog = pool.inventory, self._catalog
        asked = named or [api for api in catalog.apis if api in inventory.libraries]
        apis = readable(asked, catalog, self._notices)
        if not apis:
            no_api = Message("campaign.no_known_api", toolkit=self._spec.toolkit)
            raise TargetError(next(iter(inventory.unloaded.values()), no_api))
        self._notices += page_notices(catalog, apis)
        states = {api: first_state(api, catalog, inventory, soc, phase1_only=self._options.phase1_only) for api in apis}
        self._left_out += [ApiSummary(api, skipped="bad-page") for api in asked if api not in states]
        self._notices += stale_notices(catalog, [a for a in apis if not states[a].summary.skipped])
        return states

    def _result(self, apis: Sequence[Rounds], pool: Pool, soc: str) -> Result:
        options, inventory, states = self._options, pool.inventory, [rounds.state for rounds in apis]
        for state in states:
            if not state.next_index and not state.summary.skipped:
                state.summary.skipped = "out-of-time"
        summaries = [with_every_rule(s.summary, self._catalog.contract(s.summary.api), soc) for s in states]
        findings = [
            with_impact(finding, self._given.traced.get(finding.api, ()), self._catalog.contract(finding.api))
            for state in states
            for finding in state.findings
        ]
        named = {finding.api for finding in findings} | {row.call.api for finding in findings for row in finding.rows}
        named |= {summary.api for summary in summaries if summary.api in self._known}
        environment = Environment(
            "native" if self._spec.toolkit else "reference",
            soc,
            hardware=inventory.hardware,
            toolkit=str(self._spec.toolkit) if self._spec.toolkit else None,
            toolkit_version=inventory.toolkit_version,
            driver_version=inventory.driver_version,
            system=inventory.system,
            devices=tuple(sorted(set(pool.devices))) if self._spec.toolkit else (),
            seeded_faults=inventory.seeded_faults,
            split_libraries=inventory.split_libraries,
        )
        notices = [*self._notices, *time_notices(apis), *pool.notices, *(n for state in states for n in state.notices)]
        return Result(
            calls=sum(state.summary.calls for state in states),
            findings=findings,
            command=self._command,
            environment=environment,
            settings={name: getattr(options, name) for name in ("seed", "timeout", "phase1_only", "minutes")}
            | {"cases": options.case_limit},
            seconds=round(time.monotonic() - self._started, 2),
            apis=summaries + self._left_out,
            contracts={api: self._catalog.contract(api) for api in sorted(named)},
            notices=list(dict.fromkeys(notices)),
        )


def _with_root_causes(result: Result, clones: Sequence[Path]) -> Result:
    for clone in clones if result.findings else ():
        from aclprobe.audit import add_root_causes  # reading C++ is slow to import

        try:
            result = add_root_causes(result, clone)
        except InputError as error:  # the run's findings must not be lost
            result = replace(result, notices=[*result.notices, error.reason])
    return result
