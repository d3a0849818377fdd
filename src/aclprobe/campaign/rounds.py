"""One API's rounds of cases and triage. It adapts only between rounds, so its findings never depend on timing."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from msgspec.structs import replace

from aclprobe import triage
from aclprobe.campaign.checkpoints import AcceptedCall, ApiState
from aclprobe.catalog import Catalog
from aclprobe.engine.protocol import Batch, BatchResult, add_counts
from aclprobe.engine.scheduling.pool import Pool
from aclprobe.engine.scheduling.pool_runner import PoolRunner
from aclprobe.messages import Message
from aclprobe.results.baseline import BaselineEntry
from aclprobe.results.finding import ApiSummary
from aclprobe.results.matching import not_met
from aclprobe.results.trial import Case, Observation, Symptom, Trial

_BATCH = 256
_ACCEPTED_PER_RULE = 24
_SHARE_OF_OPEN_ENDS = 4  # one passed open end is kept for so many other calls
_ILLEGAL_ACCEPTED = Symptom("illegal-accepted", "phase1", 0)


class Rounds:
    """`template` names the API, its seed and any given cases. `limit` is None where only time limits them."""

    def __init__(
        self,
        state: ApiState,
        template: Batch,
        limit: int | None,
        catalog: Catalog,
        pool: Pool,
        known: Sequence[BaselineEntry] = (),
    ) -> None:
        self._known = known
        self.state = state
        self.limit = len(template.cases) or limit
        self._template = template
        self._catalog = catalog
        self._pool = pool
        state.open_ends_done |= bool(template.cases)

    @property
    def has_cases(self) -> bool:
        state = self.state
        return not state.summary.skipped and bool(state.left or self.limit is None or state.next_index < self.limit)

    @property
    def awaits_first_turn(self) -> bool:
        return self.has_cases and not self.state.next_index

    @property
    def has_risky_calls(self) -> bool:
        state = self.state
        return not state.summary.skipped and state.next_index > 0 and bool(state.accepted or not state.open_ends_done)

    def run_cases(self, least: int, most: int) -> None:
        """One round, three times as large as all before it."""
        state = self.state
        start = state.next_index
        stop = start + min(max(least, 3 * start), most)
        stop = min(stop, self.limit or stop)
        batch = self._batch()
        again, new = (_split(batch, indexes) for indexes in (state.left, range(start, stop)))
        results = self._pool.run_all(again + new)
        state.summary.steered += sum(len(result.left) for result in results[: len(again)])
        state.left = [index for result in results[len(again) :] for index in result.left]
        state.next_index = stop
        failures = self._failures(results)
        del state.summary.passed[self._template.keep_passed :]
        self._defer([trial for trial in failures if trial.symptom == _ILLEGAL_ACCEPTED])
        self._triage([trial for trial in failures if trial.symptom != _ILLEGAL_ACCEPTED])
        if not start and not state.summary.calls:
            state.summary.skipped = "no-legal-call"

    def run_risky_calls(self) -> None:
        """The open ends, and the illegal calls that phase 1 took, which triage now launches."""
        state, template = self.state, self._template
        failures = [self._as_trial(accepted) for accepted in state.accepted]
        cases = [] if state.open_ends_done else self._pool.open_ends(template.api, template.soc, template.seed)
        indexes: Sequence[int] = range(len(cases))
        if indexes:
            most_passed = template.keep_passed // _SHARE_OF_OPEN_ENDS
            result = self._pool.run(replace(self._batch(), cases=cases, indexes=indexes, keep_passed=most_passed))
            failures += self._failures([result])
            indexes = result.left
        self._triage(failures)
        if indexes:  # again, now leaving out the cases that would crash or hang as the first try did
            result = self._pool.run(replace(self._batch(), cases=cases, indexes=indexes))
            state.summary.steered += len(result.left)
            self._triage(self._failures([result]))
        self._retry_known_faults()
        state.accepted, state.open_ends_done = [], True

    def _retry_known_faults(self) -> None:
        """Chance alone may send no call inside the trigger of a baseline's entry."""
        template, catalog = self._template, self._catalog
        entries = [entry for entry in self._known if entry.symptoms and template.soc in entry.socs]
        if template.cases or not entries:
            return
        entries = not_met(entries, self.state.findings, catalog.contract(template.api))
        session = triage.TriageSession(
            catalog, PoolRunner(self._pool, catalog), template.api, template.soc, template.seed
        )
        cases, self.state.summary.ruled_out = triage.cases_aimed_at(session, entries)
        if cases:
            batch = replace(self._batch(), cases=cases, indexes=range(len(cases)), keep_passed=len(cases))
            self._triage(self._failures([self._pool.run(batch)]))

    def give_up(self, error: Exception) -> None:
        self.state.summary.skipped = "failed"
        self.state.notices.append(Message("campaign.given_up", api=self._template.api, cause=error))

    def _batch(self) -> Batch:
        room = max(self._template.keep_passed - len(self.state.summary.passed), 0)
        return replace(self._template, avoid=triage.steering(self.state.findings), patient=False, keep_passed=room)

    def _failures(self, results: Sequence[BatchResult]) -> list[Trial]:
        state = self.state
        for result in results:
            if not result.summary.troubles.keys() <= state.summary.troubles.keys():
                state.notices += result.notices
            add_counts(state.summary, result.summary)
        return list(chain.from_iterable(result.trials for result in results))

    def _defer(self, trials: Sequence[Trial]) -> None:
        kept = (
            Counter(self._catalog.judge(accepted.call).broken for accepted in self.state.accepted)
            if trials
            else Counter()
        )
        for case in (trial.case for trial in trials):
            kept[case.judgement.broken] += 1
            if kept[case.judgement.broken] <= _ACCEPTED_PER_RULE:
                self.state.accepted.append(AcceptedCall(case.call, case.strategy, case.aim, case.control))

    def _as_trial(self, accepted: AcceptedCall) -> Trial:
        case = Case(
            accepted.call, self._catalog.judge(accepted.call), accepted.strategy, accepted.aim, accepted.control
        )
        return Trial(case, Observation(phase1=0), _ILLEGAL_ACCEPTED)

    def _triage(self, failures: list[Trial]) -> None:
        if failures:
            state, runner = self.state, PoolRunner(self._pool, self._catalog, any_size=bool(self._template.cases))
            state.findings = triage.absorb(
                state.findings, failures, catalog=self._catalog, runner=runner, seed=self._template.seed
            )
            add_counts(state.summary, ApiSummary(state.summary.api, calls=runner.calls))


def _split(batch: Batch, indexes: Sequence[int]) -> list[Batch]:
    return [batch.part(indexes[start : start + _BATCH]) for start in range(0, len(indexes), _BATCH)]
