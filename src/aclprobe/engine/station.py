"""One worker on one device, with the watchdog that outlives it."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from aclprobe.acl.statuses import TIMED_OUT
from aclprobe.contract.finding import ApiSummary
from aclprobe.contract.trial import Case, Observation
from aclprobe.engine.host import Host, WorkerProcess
from aclprobe.engine.marks import INDEX, OWN_CODE, PHASES, SET_DEVICE, STAGE, STEP, SYNC
from aclprobe.engine.messages import Batch, BatchResult, Inspect, ListOpenEnds, Open, RunKey, Spoiled
from aclprobe.errors import TargetError
from aclprobe.targets.base import Inventory

_POLL = 0.05
_OWN_CODE_SECONDS = 300  # loading libraries, importing torch, a large golden value
_SYNC_GRACE = 0.25  # lets the runtime report its own timeout first
_SHORTEST_WAIT = 0.4
_CLOSING_SECONDS = 5
# A campaign's batch stops early once deaths have cost this much, so that triage can steer the rest around them.
_DEATH_BUDGET, _COST_OF_A_HANG = 8, 4
_SICK_CALLS = 3
_MOST_STRAY_DEATHS = 3


class StationLost(Exception):
    """The device cannot be used. `known` holds the calls that must not be tried on another."""

    def __init__(self, reason: str, known: dict[RunKey, Observation]) -> None:
        super().__init__(reason, known)
        self.reason = reason
        self.known = known


class _Death(NamedTuple):
    key: RunKey
    observed: Observation


class Station:
    def __init__(self, host: Host, device: int) -> None:
        self._host = host
        self._device = device
        self._worker: WorkerProcess | None = None
        self._is_used = False
        self._slowest = 0.0  # of the target's answers

    def inspect(self) -> Inventory:
        """In a process of its own, which opens no device."""
        self._worker = WorkerProcess(self._host)
        answer = self._ask(Inspect(), self._host.setup.timeout)
        self.close()
        if isinstance(answer, _Death):
            raise TargetError(f"the toolkit does not load: {_told(answer.observed)}")
        inventory: Inventory = answer
        return inventory

    def open(self) -> None:
        if self._worker:
            return
        self._worker, self._is_used = WorkerProcess(self._host), False
        seconds = 2 * self._host.setup.timeout
        try:
            answer = self._ask(Open(self._device), seconds)
        except TargetError as error:
            raise StationLost(str(error), {}) from None
        if isinstance(answer, _Death):
            never = f"aclrtSetDevice did not return within {seconds:g} s"
            raise StationLost(never if answer.observed.hung else _told(answer.observed), {})

    def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.end(_CLOSING_SECONDS)

    def open_ends(self, request: ListOpenEnds) -> list[Case]:
        self.open()
        answer = self._ask(request, self._host.setup.timeout)
        if isinstance(answer, _Death):
            raise StationLost(_told(answer.observed), {})
        cases: list[Case] = answer
        return cases

    def run(self, batch: Batch) -> BatchResult:
        """A call that ends its worker costs that call alone: the cases around it run again, with its fate on record."""
        result, known = BatchResult(ApiSummary(batch.api)), dict(batch.known)
        pieces: list[Sequence[int]] = [[index] for index in reversed(batch.indexes)] if batch.fresh else [batch.indexes]
        cost = sick = strays = 0
        while pieces:
            piece = pieces.pop()
            if cost >= _DEATH_BUDGET and not batch.inquiry and not any(index == piece[-1] for index, _ in known):
                result.left += piece
                continue
            if batch.fresh and self._is_used:
                self.close()
            self._open_after(known)
            seconds = self._wait(patient=batch.patient and (batch.inquiry or not result.hung))
            self._is_used = True
            answer = self._ask(replace(batch, indexes=piece, known=known, seconds=seconds), seconds)
            if isinstance(answer, BatchResult):
                result.add(answer)
                self._host.preloads_torch |= answer.used_torch and self._host.setup.target.toolkit is None
                continue
            key, observed = answer
            if key in known or key[1] < 0 or (observed.trouble == "out-of-memory" and not strays):
                # No call is to blame, as far as we know: the worker was between two, or was killed from outside.
                strays += 1
                if strays == _MOST_STRAY_DEATHS:
                    raise TargetError(f"{batch.api}: workers keep ending outside the library: {_told(observed)}")
                pieces.append(piece)
                continue
            known[key] = observed
            hung = observed.hung or observed.sync in TIMED_OUT
            result.hung |= hung
            cost += _COST_OF_A_HANG if hung else 1
            sick += observed.trouble == "sick-device"
            if sick >= _SICK_CALLS:
                raise StationLost(f"it keeps failing: {observed.message or observed.sync}", known)
            self._open_after(known, blaming=observed)
            at = piece.index(key[0])
            pieces.extend(filter(None, (piece[at + 1 :], piece[: at + 1])))
        return result

    def _open_after(self, known: dict[RunKey, Observation], blaming: Observation | None = None) -> None:
        """A new worker checks the device's health as it opens it."""
        try:
            self.open()
        except StationLost as lost:
            if blaming:
                blaming.trouble, blaming.message = "sick-device", f"device {self._device} was lost during a call"
            raise StationLost(lost.reason, known) from None

    def _wait(self, *, patient: bool) -> float:
        timeout = self._host.setup.timeout
        return timeout if patient else min(timeout, max(_SHORTEST_WAIT, 8 * self._slowest))

    def _ask(self, request: object, seconds: float) -> Any:
        """The worker's answer, or a _Death once it is gone."""
        worker = self._worker
        assert worker is not None
        marks = worker.marks
        marks[INDEX], marks[STEP], marks[STAGE] = -1, -1, OWN_CODE
        try:
            worker.connection.send(request)
            is_hung = not self._watch(worker, seconds)
            answer: Any = None if is_hung else worker.connection.recv()
        except (EOFError, OSError):
            answer, is_hung = EOFError(), False
        if not is_hung and not isinstance(answer, Spoiled | Exception):
            return answer
        self._worker = None
        remains = worker.end(0 if is_hung else _CLOSING_SECONDS)
        key, stage = (marks[INDEX], marks[STEP]), marks[STAGE]
        if isinstance(answer, Spoiled):
            return _Death(key, answer.observed)
        if not is_hung and not isinstance(answer, EOFError):
            raise answer
        observed = Observation(stopped_in=PHASES.get(stage), message=remains.output, log=remains.log)
        observed.phase1 = 0 if observed.stopped_in in ("phase2", "sync") else None
        observed.phase2 = 0 if stage == SYNC else None
        if is_hung and stage == OWN_CODE and key[1] >= 0:
            observed.trouble = "slow"
        elif is_hung:
            observed.hung = True
        elif remains.cause == "SIGKILL":  # the kernel's answer to too little memory; no library sends it
            observed.trouble = "out-of-memory"
        else:
            observed.signal = remains.cause
        return _Death(key, observed)

    def _watch(self, worker: WorkerProcess, seconds: float) -> bool:
        """Waits for an answer for as long as the worker moves on. False if it stood still too long."""
        seen, waited = None, 0.0
        while True:
            started = time.monotonic()
            is_answered = worker.connection.poll(_POLL)
            now = worker.marks.tolist()
            if seen and seen[STAGE] in PHASES and (is_answered or now != seen):
                self._slowest = max(self._slowest, waited if waited < seconds * 0.9 else 0)
            if is_answered:
                return True
            # Time for which the whole machine was suspended is not held against the target.
            waited = waited + min(time.monotonic() - started, 1) if now == seen else 0.0
            seen = now
            limits = {OWN_CODE: _OWN_CODE_SECONDS, SET_DEVICE: seconds, SYNC: seconds + _SYNC_GRACE}
            if waited > limits.get(now[STAGE], seconds):
                return False


def _told(observed: Observation) -> str:
    what = "no answer" if observed.hung else f"the process ended with {observed.signal or observed.trouble}"
    return f"{what}: {observed.message}" if observed.message else what
