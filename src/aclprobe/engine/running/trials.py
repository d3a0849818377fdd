"""Takes a case through a target: decides how far it may go, and checks the values that come back."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from aclprobe.acl.call import Call, Tensor
from aclprobe.acl.kinds import TENSOR_KINDS
from aclprobe.catalog import Catalog
from aclprobe.contract.model import Contract
from aclprobe.engine.protocol import Batch, BatchResult
from aclprobe.engine.running.execution import Execution, Run
from aclprobe.engine.running.goldens import GoldenClient, GoldenOrReason, golden_of
from aclprobe.engine.running.saved_values import saved_golden, saved_inputs, with_values
from aclprobe.messages import Message
from aclprobe.operators import Values, compare_twins, load_torch, torch_available
from aclprobe.results.trial import Case, Trial
from aclprobe.targets.arena import ample_room

_MOST_PENDING_BYTES = 64 << 20
_MOST_UNLAUNCHED_ELEMENTS = 1 << 22


class Trials:
    """The trials of one batch. Their values are all checked only after `settle`."""

    def __init__(self, execution: Execution, catalog: Catalog, client: GoldenClient, batch: Batch, result: BatchResult):
        self._execution = execution
        self._catalog = catalog
        self._client = client
        self._batch = batch
        self._summary = result.summary
        self._contract = catalog.contract(batch.api)
        self._definition = definition = catalog.definition(batch.api)
        self._pending: list[tuple[Trial, Values]] = []
        self._pending_elements = 0
        execution.works_in_phase1 = definition is not None and definition.works_in_phase1
        needs_torch, on_cpu = bool(definition and definition.needs_torch), execution.target.computes_on_cpu
        self._has_golden = definition is not None and (not needs_torch or torch_available())
        self._golden_elsewhere = needs_torch and not on_cpu
        self._launches = batch.launch and (self._has_golden or not on_cpu)
        if needs_torch and on_cpu and self._launches:
            load_torch()  # the reference is about to, and the watchdog must not take that for a hang
            result.used_torch = True

    def phase1(self, case: Case) -> Trial:
        self._summary.calls += 1
        return Trial(case, self._execution.run(self._contract, case.call).observed)

    def whole(self, case: Case) -> Trial:
        make_inputs = self._inputs_for(case)
        if make_inputs is None:
            return self.phase1(case)
        is_sound = case.judgement.verdict != "illegal" and not case.judgement.meaningless
        run = self._run(self._contract, case.call, make_inputs, 0 if is_sound else ample_room(case.call, case.control))
        trial = Trial(case, run.observed)
        if case.judgement.verdict == "legal" and run.outputs is not None:
            self._check_values(trial, run)
        if self._batch.keep_values and run.observed.trouble is None:
            self._keep_values(trial, run, make_inputs)
        return trial

    def _keep_values(self, trial: Trial, run: Run, make_inputs: Callable[[Call], Values]) -> None:
        case, inputs = trial.case, run.inputs
        if inputs is None:
            if case.call.elements > _MOST_UNLAUNCHED_ELEMENTS:  # a call that stopped early may be of any size
                return
            try:
                inputs = make_inputs(case.call)
            except Exception:  # what became of the call does not depend on them
                return
        if case.judgement.verdict == "legal" and run.outputs is None and self._has_golden:
            self._pending.append((trial, []))  # a probe checks these values once the call gets that far
        trial.case = _with_call(case, with_values(case.call, inputs))

    def _inputs_for(self, case: Case) -> Callable[[Call], Values] | None:
        """None where the call must stop after phase 1."""
        verdict, definition = case.judgement.verdict, self._definition
        if not self._launches or (verdict == "illegal" and not self._batch.for_triage):
            return None
        if (verdict == "unspecified" and case.strategy != "open-end") or (
            case.strategy == "given" and _overlaps(case.call)
        ):
            return None
        if definition is None:
            inputs = saved_inputs(self._contract, case.call)
            return None if inputs is None else lambda call: inputs
        is_reference = self._execution.target.is_reference(case.call.api)
        if definition.lacks_opaque_contents(case.call) and not is_reference:
            return None  # a kernel would follow whatever the tensor holds
        # The reference computes a call that has a meaning as slowly as golden values, and that would look like a hang.
        is_computed = verdict == "legal" or (is_reference and verdict != "illegal" and not case.judgement.meaningless)
        is_wanted = case.strategy == "given" or self._batch.any_size
        if is_computed and not is_wanted and not definition.is_affordable(case.call):
            return None
        if verdict != "legal":  # with `layouts`, the library may write more than the tensor's description covers
            return None if definition.has_layouts else definition.make_inputs
        return partial(definition.make_inputs, legal=True) if definition.can_compute(case.call) else None

    def _run(self, contract: Contract, call: Call, make_inputs: Callable[[Call], Values], room: int = 0) -> Run:
        run = self._execution.run(contract, call, make_inputs, room)
        self._summary.calls += 1
        self._summary.launched += run.observed.phase2 is not None
        return run

    def _check_values(self, trial: Trial, run: Run) -> None:
        case, outputs = trial.case, run.outputs
        assert outputs is not None
        if case.expectations:
            self._compare(trial, saved_golden(self._contract, case.call, case.expectations), outputs)
        elif self._has_golden and self._golden_elsewhere:
            self._pending.append((trial, outputs))
            self._pending_elements += case.call.elements
        elif self._has_golden:
            self._compare(trial, golden_of(self._catalog, case.call, run.inputs), outputs)
        # A repeated call is compared only if the page promises determinism. Any other twin is needed only where
        # there are no golden values, since two calls that match those also match each other.
        tells_more = self._contract.deterministic if case.twin == case.call else not self._has_golden
        if case.twin and tells_more and trial.observed.mismatch is None:
            self._compare_with_twin(trial, case.twin, run)
        if self._pending_elements * 8 > _MOST_PENDING_BYTES:
            self.settle()

    def _compare(self, trial: Trial, golden: GoldenOrReason, outputs: Values) -> None:
        observed = trial.observed
        if isinstance(golden, Message):
            if outputs and not (observed.overrun or observed.modified):
                observed.trouble, observed.message = "golden-failed", golden
            return
        if outputs:
            observed.compared = True
            self._summary.compared += 1
            if mismatch := golden.compare(outputs):
                observed.mismatch, observed.twin_differs = mismatch, False
        if self._batch.keep_values:
            trial.expectations = golden.expectations()

    def _compare_with_twin(self, trial: Trial, twin: Call, run: Run) -> None:
        if self._definition is None or self._catalog.judge(twin).verdict != "legal":
            return
        if twin.api != self._contract.api and not self._execution.can_call(self._catalog.contract(twin.api)):
            return
        assert run.inputs is not None and run.outputs is not None
        ours, theirs = self._contract, self._catalog.contract(twin.api)
        inputs = _carried_over(run.inputs, ours, theirs, but="out")
        twin_outputs = self._run(theirs, twin, lambda call: inputs).outputs
        if twin_outputs is None:
            return  # the twin's failure is left for its own API's cases to find
        exact = twin == trial.case.call
        twin_outputs = _carried_over(twin_outputs, theirs, ours, but="in")
        if mismatch := compare_twins(self._definition, trial.case.call, run.outputs, twin_outputs, exact):
            trial.observed.mismatch, trial.observed.twin_differs = mismatch, True

    def settle(self) -> None:
        calls = [trial.case.call for trial, _ in self._pending]
        if calls and self._golden_elsewhere:
            goldens = self._client.goldens(calls)
        else:
            goldens = [golden_of(self._catalog, call) for call in calls]
        for (trial, outputs), golden in zip(self._pending, goldens, strict=True):
            self._compare(trial, golden, outputs)
        self._pending, self._pending_elements = [], 0


def _with_call(case: Case, call: Call) -> Case:
    return replace(case, call=call, twin=call if case.twin == case.call else case.twin)


def _carried_over(values: Values, source: Contract, destination: Contract, *, but: str) -> Values:
    """One API's tensors in the places of another's, in order, leaving out those of one direction."""

    def places(contract: Contract) -> list[int]:
        return [at for at, param in enumerate(contract.params) if param.kind in TENSOR_KINDS and param.direction != but]

    moved: Values = [None] * len(destination.params)
    for origin, place in zip(places(source), places(destination), strict=False):
        moved[place] = values[origin]
    return moved


def _overlaps(call: Call) -> bool:
    """Whether some view may reach one element by two indexes, so that it cannot hold any values that we choose."""

    def overlaps(tensor: Tensor) -> bool:
        reach = 0
        for stride, size in sorted(
            (abs(s), n) for s, n in zip(tensor.view_strides, tensor.shape, strict=True) if n > 1
        ):
            if stride <= reach:
                return True
            reach += stride * (size - 1)
        return False

    return any(overlaps(tensor) for tensor in call.tensors())
