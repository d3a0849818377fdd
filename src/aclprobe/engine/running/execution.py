"""Runs one call on a target, in a worker."""

from collections.abc import Callable

from msgspec.structs import replace

from aclprobe.acl.call import Call
from aclprobe.contract.model import Contract
from aclprobe.engine.output import forget_output
from aclprobe.engine.progress import INDEX, OWN_CODE, PHASE1, PHASE2, STAGE, STEP, SYNC, SharedProgress
from aclprobe.engine.protocol import RunKey
from aclprobe.engine.running.goldens import reason_of
from aclprobe.engine.running.verdict import trouble_of
from aclprobe.messages import Message
from aclprobe.operators import SENTINEL, Values
from aclprobe.results.trial import Observation
from aclprobe.targets.arena import Arena, NotLaunchable, ample_room
from aclprobe.targets.base import ArgumentNotMade, StepFailed, Target
from aclprobe.targets.native.plog import Plog

MEMORY_CAP = 512 << 20  # per call, workspace included


class WorkerMustEnd(Exception):
    """The device failed a call, so this process cannot be trusted with another."""

    def __init__(self, observed: Observation) -> None:
        self.observed = observed


class Run:
    """What became of one call. `outputs` is there only if it ran to its end."""

    __slots__ = ("inputs", "observed", "outputs")

    def __init__(self, observed: Observation) -> None:
        self.observed = observed
        self.inputs: Values | None = None
        self.outputs: Values | None = None


class Execution:
    def __init__(self, target: Target, progress: SharedProgress, plog: Plog, output: int) -> None:
        self.target = target
        self._progress = progress
        self._plog = plog
        self._output = output  # the descriptor of the file that takes stdout and stderr
        self._callable: dict[str, bool] = {}
        self.seconds = 0.0
        self.known: dict[RunKey, Observation] = {}
        self.reads_log = False
        self.works_in_phase1 = False  # the API reads and writes its tensors there, so they must be ready by then

    def can_call(self, contract: Contract) -> bool:
        if contract.api not in self._callable:
            self._callable[contract.api] = self.target.inventory([contract.api]).can_call(contract)
        return self._callable[contract.api]

    def begin_case(self, index: int) -> None:
        self._progress[INDEX], self._progress[STEP] = index, -1

    def run(
        self, contract: Contract, call: Call, make_inputs: Callable[[Call], Values] | None = None, room: int = 0
    ) -> Run:
        """Phase 1; and the rest, if there is a way to make inputs and phase 1 accepts."""
        progress = self._progress
        progress[STEP] += 1
        if self.known and (known := self.known.get((progress[INDEX], progress[STEP]))):
            return Run(replace(known))
        forget_output(self._output)
        if self.reads_log:
            self._new_log()
        run = Run(observed := Observation())
        try:
            self._attempt(run, contract, call, make_inputs, room)
        except StepFailed as failure:
            observed.trouble = trouble_of(failure.status) or "sick-device"
            observed.message = failure.args[0]
        except ArgumentNotMade as failure:
            observed.trouble, observed.message = "argument-not-made", failure.args[0]
        finally:
            self.target.release()
            progress[STAGE] = OWN_CODE
        self._keep_message(observed)
        if status := observed.phase1 or observed.phase2 or observed.sync:
            observed.trouble = observed.trouble or trouble_of(status, observed.message)
            observed.log = self._new_log() if self.reads_log else ()
        if observed.sync or observed.trouble == "sick-device":
            raise WorkerMustEnd(observed)
        return run

    def _keep_message(self, observed: Observation) -> None:
        if text := self.target.message():
            observed.message = Message.verbatim(text)

    def _new_log(self) -> tuple[str, ...]:
        self.target.flush_log()
        return self._plog.new_errors()

    def _attempt(
        self, run: Run, contract: Contract, call: Call, make_inputs: Callable[[Call], Values] | None, room: int
    ) -> None:
        target, progress, observed = self.target, self._progress, run.observed
        is_early, image = self.works_in_phase1, None
        if is_early and not make_inputs:
            room = ample_room(call)
        try:
            arena = Arena(contract, call, room) if make_inputs or is_early else None
        except NotLaunchable:
            arena = None
        size = arena.size if arena else 0
        if is_early and size > MEMORY_CAP:
            observed.trouble = "above-memory-cap"
            return
        if is_early and arena and make_inputs and not (image := self._image(run, call, arena, make_inputs)):
            return
        progress[STAGE] = PHASE1
        observed.phase1, workspace = target.phase1(contract, call, arena if size <= MEMORY_CAP else None, image)
        if observed.phase1:
            return
        if arena is None or make_inputs is None or size + workspace > MEMORY_CAP:
            if arena and not room:
                observed.trouble = "above-memory-cap"
            target.discard()
            return
        progress[STAGE] = OWN_CODE
        if not (image := image or self._image(run, call, arena, make_inputs)):
            target.discard()
            return
        progress[STAGE] = PHASE2
        observed.phase2 = target.phase2(image)
        progress[STAGE] = SYNC
        if observed.phase2:
            self._after_failed_launch(observed)
            return
        observed.sync = target.synchronize(self.seconds)
        if observed.sync:
            return
        after = target.download()
        progress[STAGE] = OWN_CODE
        overrun, modified = arena.damage(image, after)
        if overrun or modified:
            observed.overrun = tuple(contract.params[position].name for position in overrun)
            observed.modified = tuple(contract.params[position].name for position in modified)
        run.outputs = arena.views(after, outputs_only=True)

    def _image(self, run: Run, call: Call, arena: Arena, make_inputs: Callable[[Call], Values]) -> bytearray | None:
        try:
            run.inputs = make_inputs(call)
            return arena.image(run.inputs, SENTINEL)
        except Exception as error:  # a definition may be the user's own
            run.observed.trouble, run.observed.message = "golden-failed", reason_of(error)
            return None

    def _after_failed_launch(self, observed: Observation) -> None:
        self._keep_message(observed)
        if self.target.computes_on_cpu and trouble_of(observed.phase2) == "broken-installation":
            observed.phase2 = None  # the reference has no kernel for this call, so phase 1 stands alone
        else:
            # Part of the work may be queued, and its failure must not be blamed on the next case.
            observed.sync = self.target.synchronize(self.seconds)
