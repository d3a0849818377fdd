"""Runs one oracle beside one definition."""

import warnings
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from msgspec.structs import replace

from aclprobe.acl.call import Call, Tensor
from aclprobe.cases import CaseSource
from aclprobe.contract.judge import Judge
from aclprobe.contract.model import Contract
from aclprobe.operators.compare.ties import ExpectedTopIndices, ExpectedUnordered
from aclprobe.operators.operands import cast_to
from tests.operators.oracles.oracle import DRAWN, EACH_DTYPE
from tests.operators.oracles.torch_tools import TorchWatch, torch

SEED = 1
WANTED_CALLS = 8
NONFINITE_CALLS = 1
MOST_DRAWS = 200
MOST_ELEMENTS = 5000
TORCH_REFUSALS = (RuntimeError, TypeError, IndexError, ValueError, OverflowError, KeyError)


@dataclass
class Comparison:
    """What really happened when an oracle was run."""

    calls: int = 0
    outputs: set[str] = field(default_factory=set)  # that had golden values
    checked: set[str] = field(default_factory=set)  # outputs for which the oracle's values passed and wrong ones failed
    oracle_called_torch: bool = False
    definition_called_torch: bool = False

    @property
    def is_independent(self):
        """Two callers of torch may end in the same kernel, which proves nothing about the formula."""
        return not (self.oracle_called_torch and self.definition_called_torch)


def compare(catalog, oracle):
    """Fails where the definition disagrees with the oracle, or where nothing could be compared."""
    run = _Run(catalog, oracle)
    with np.errstate(all="ignore"), warnings.catch_warnings(), torch.random.fork_rng(devices=[]):
        warnings.simplefilter("ignore")
        torch.default_generator.manual_seed(0)
        if oracle.arguments is DRAWN:
            run.drawn_calls()
        else:
            run.given_calls()
    assert run.comparison.checked, f"{run.api}: no call was compared in which wrong values fail"
    return run.comparison


def legal_calls(catalog, api, soc):
    """Small calls that have golden values, on this SoC if the API has it."""
    socs, definition = catalog.contract(api).socs, catalog.definition(api)
    source = CaseSource(catalog, api, soc if soc in socs else socs[0], SEED)
    for call in filter(None, map(source.legal, range(MOST_DRAWS))):
        is_small = all(tensor.numel < MOST_ELEMENTS for tensor in call.tensors())
        if is_small and definition.can_compute(call) and definition.is_affordable(call):
            yield call


def in_style(definition, call, style):
    """The call under each seed that picks this style, which is none if the definition does not use it."""
    seeds = range(call.seed, call.seed + 200)
    return (replace(call, seed=seed) for seed in seeds if definition.input_maker.style(seed, call.soc) == style)


def judged_outputs(golden, known=()):
    """The names of the outputs for which not just any value will do, other than those already known."""
    others = [expected for expected in golden.outputs if expected.param not in known]
    with np.errstate(all="ignore"):
        return {expected.param for expected in others if expected.compare(_changed(expected.rounded))}


class _Run:
    def __init__(self, catalog, oracle):
        self.catalog, self.oracle = catalog, oracle
        self.api = f"aclnn{oracle.name}"
        self.contract, self.definition = catalog.contract(self.api), catalog.definition(self.api)
        self.written = [at for at, param in enumerate(self.contract.params) if param.direction != "in"]
        self.comparison = Comparison()

    def given_calls(self):
        """The shapes of the oracle's results must keep the definition's rules, too."""
        soc = self.oracle.soc
        judge = Judge(self.catalog.definitions.complete(Contract(self.api, self.contract.params)), soc)
        answered = set()
        for seed, dtype in enumerate(self.oracle.dtypes * 2):
            call = Call(self.api, soc, _in_dtype(tuple(self.oracle.arguments), dtype), seed)
            inputs = self.definition.make_inputs(call)
            results = self.results(call, inputs)
            for at, result in results.items():
                if isinstance(call.args[at], Tensor) and not call.args[at].shape:
                    call = call.with_argument(at, replace(call.args[at], shape=result.shape))
            broken = [rule.holds for rule in judge(call).doubts if rule.origin == "definition"]
            assert not broken, f"{self.api}: the call breaks {broken}"
            self.check(call, inputs, results)
            self.check_nonfinite(call)
            answered |= {self.contract.names[at] for at in results}
        unchecked = answered - self.comparison.checked
        assert not unchecked, f"{self.api}: wrong values of {unchecked} pass as well"

    def drawn_calls(self):
        comparison = self.comparison
        answered = set()
        for call in legal_calls(self.catalog, self.api, self.oracle.soc):
            if not self.suits_torch(call):
                continue
            inputs = self.definition.make_inputs(call)
            try:
                results = self.results(call, inputs)
            except TORCH_REFUSALS:
                continue  # aclnn takes many dtypes and shapes that torch does not
            if results:
                self.check(call, inputs, results)
                self.check_nonfinite(call)
                comparison.calls += 1
                answered |= {self.contract.names[at] for at in results}
            if comparison.calls >= WANTED_CALLS and comparison.checked >= answered:
                return

    def check_nonfinite(self, call):
        for other in islice(in_style(self.definition, call, "nonfinite"), NONFINITE_CALLS):
            inputs = self.definition.make_inputs(other)
            try:
                results = self.results(other, inputs)
            except TORCH_REFUSALS:
                continue  # torch demands numbers in some places
            self.check(other, inputs, results)

    def suits_torch(self, call):
        pairs = zip(self.contract.params, call.args, strict=True)
        tensors = [argument for param, argument in pairs if param.direction != "out" and isinstance(argument, Tensor)]
        # torch promotes a tensor of rank 0 as it does a scalar, and aclnn does not.
        return len({tensor.dtype for tensor in tensors}) <= 1 or all(tensor.shape for tensor in tensors)

    def results(self, call, inputs):
        """The oracle's results as arrays of the outputs' dtypes, by the position of the output."""
        operands = [
            self.oracle.operand(argument, values, param.kind)
            for param, argument, values in zip(self.contract.params, call.args, inputs, strict=True)
            if param.direction != "out"
        ]
        with TorchWatch() as watch:
            results = self.oracle.function(*operands)
        self.comparison.oracle_called_torch |= watch.called
        is_one_list = [self.contract.params[at].kind for at in self.written] == ["tensor_list"]
        if is_one_list or not isinstance(results, tuple | list):
            results = [results]
        return {
            at: _as_array(result, call.args[at])
            for at, result in zip(self.written, results, strict=False)
            if result is not None and call.args[at] is not None
        }

    def check(self, call, inputs, results):
        with TorchWatch() as watch:
            golden = self.definition.expect(call, inputs)
        self.comparison.definition_called_torch |= watch.called
        outputs = [_filled(results[at], tensor) if at in results else None for at, tensor in enumerate(call.args)]
        mismatch = golden.compare(outputs)
        assert mismatch is None, f"the oracle disagrees: {mismatch} in {call}"
        mismatch = golden.compare(self.definition.compute(call, inputs))
        assert mismatch is None, f"the reference disagrees: {mismatch} in {call}"
        self.comparison.outputs |= judged_outputs(golden, self.comparison.outputs)
        for expected in golden.outputs:
            if expected.position not in results:
                continue
            result = results[expected.position]
            result = result if expected.member is None else result[expected.member]
            assert result.size == expected.values.size, f"the oracle gives {result.size} values in {call}"
            if expected.param not in self.comparison.checked:
                has_no_order = self.definition.random or isinstance(expected, ExpectedTopIndices | ExpectedUnordered)
                wrong = _made_wrong(expected.output(outputs), has_no_order)
                if expected.compare(wrong):
                    self.comparison.checked.add(expected.param)


def _in_dtype(argument, dtype):
    if isinstance(argument, tuple):
        return tuple(_in_dtype(member, dtype) for member in argument)
    is_open = isinstance(argument, Tensor) and argument.dtype == EACH_DTYPE
    return replace(argument, dtype=dtype) if is_open else argument


def _as_array(result, output):
    if isinstance(output, tuple):
        return [_as_array(*pair) for pair in zip(result, output, strict=True)]
    if isinstance(result, torch.Tensor):
        result = result.detach().resolve_conj()
        result = result.double() if result.is_floating_point() else result.cdouble() if result.is_complex() else result
        result = result.numpy()
    return cast_to(np.asarray(result), output.dtype)


def _filled(result, output):
    """The output of a device that wrote the result at its start."""
    if isinstance(output, tuple):
        return [_filled(*pair) for pair in zip(result, output, strict=True)]
    values = np.zeros(output.numel, result.dtype)
    values[: result.size] = result.reshape(-1)
    return values.reshape(output.shape)


def _made_wrong(values, has_no_order):
    """The values moved by one place, or changed where a move cannot matter."""
    moved = np.roll(values, 1)
    return _changed(values) if has_no_order or moved.tobytes() == values.tobytes() else moved


def _changed(values):
    return ~values if values.dtype == bool else np.asarray(values * 2 + 1).astype(values.dtype)
