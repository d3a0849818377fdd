"""A definition bound to one contract."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Argument, Call, Scalar, Tensor
from aclprobe.acl.formats import PRIVATE_FORMATS
from aclprobe.acl.kinds import POINTER_KINDS
from aclprobe.acl.shapes import Shape
from aclprobe.acl.storage import is_representable
from aclprobe.contract.model import Contract
from aclprobe.messages import Message
from aclprobe.operators.answers import Drawn, Indices, TopIndices, Unordered, Unsigned
from aclprobe.operators.compare.golden import Expected, Golden
from aclprobe.operators.compare.margins import Margins, values_of
from aclprobe.operators.compare.moments import ExpectedDraws
from aclprobe.operators.compare.nonfinite import ExpectedOfNonFinite, NonFiniteMargins, nonfinite_masks
from aclprobe.operators.compare.ties import ExpectedIndices, ExpectedTopIndices, ExpectedUnordered, ExpectedUnsigned
from aclprobe.operators.declare import Spec, api_named
from aclprobe.operators.evaluation import DefinitionError, Evaluator, python_error
from aclprobe.operators.inputs import InputMaker
from aclprobe.operators.operands import Precision, Values, cast_to
from aclprobe.operators.rules import renamed, rules_of
from aclprobe.operators.samples import Sample
from aclprobe.operators.tolerance import MOVED
from aclprobe.rules.expression import Expression, expression_of
from aclprobe.rules.language import NOT_APPLICABLE

_MOST_ELEMENTS = 1 << 22
_EXPECTED: dict[type, Callable[..., Expected]] = {
    Indices: ExpectedIndices,
    TopIndices: ExpectedTopIndices,
    Unordered: ExpectedUnordered,
    Drawn: ExpectedDraws,
}


class Definition:
    def __init__(self, spec: Spec, contract: Contract) -> None:
        self.needs_torch = spec.uses_torch
        self.random = spec.random
        self.pointwise = spec.pointwise and not spec.random and not spec.foreign
        self.place = spec.place
        self.names = contract.names
        self.evaluator = Evaluator(spec)
        self.input_maker = InputMaker(spec)
        self.sampler = self._sampled if spec.samples else None
        self.has_layouts = spec.layouts is not None
        self.works_in_phase1 = spec.works_in_phase1
        self.takes_views = spec.strided
        self.has_complete_rules = spec.complete_rules
        self.reads_transposed = spec.reads_transposed
        self._spec = spec
        self._contract = contract
        self.optional = frozenset(name for name, own in zip(self.names, spec.params, strict=True) if own.optional)
        self._required = [not param.optional for param in spec.params]
        self._single_step = (
            spec.promotes and not spec.foreign and (isinstance(spec.function, np.ufunc) or spec.tolerance == MOVED)
        )

    @cached_property
    def rules(self) -> list[str]:
        """Of its domain and its outputs' shapes."""
        return rules_of(self._spec, self.names)

    @cached_property
    def shaped_by_computes(self) -> frozenset[str]:
        """The arguments whose whole shape `computes` gives, whatever the page says of it."""
        if not isinstance(self._spec.computes, str):
            return frozenset()
        computes = expression_of(renamed(self._spec.computes, self._spec, self.names))
        return frozenset(name for name in self.names if list(computes.shape_sources(name)))

    def _sampled(self, sample: Sample) -> tuple[Argument, ...] | None:
        """The arguments of one call that the definition builds. None if it cannot build one with an empty tensor."""
        spec = self._spec
        assert spec.samples
        try:
            named = spec.samples(sample)
        except Exception as error:
            if sample.has_empty_axis and isinstance(error, NOT_APPLICABLE):
                return None
            cause = python_error(error)
            raise DefinitionError(
                Message("definition.no_sample", place=spec.place, api=spec.api, cause=cause)
            ) from error
        # Versions of an operator share one function, so it may name arguments that this version lacks.
        missing = [param.name for param in spec.params if param.kind not in POINTER_KINDS and param.name not in named]
        if missing:
            raise DefinitionError(Message("definition.sample_lacks", place=spec.place, api=spec.api, names=missing))
        return tuple([named.get(param.name) for param in spec.params])

    @cached_property
    def takes_blocks(self) -> bool:
        """Most operators do not look at a format, and would read the blocks as if they were rows."""
        rules = [*(rule.expression for rule in self._contract.rules), *map(expression_of, self.rules)]
        return self._spec.blocked or self.has_layouts or any(map(_allows_blocks, rules))

    def layouts(self, call: Call) -> dict[int, Tensor]:
        """By position: how the library reads or writes a tensor, where that is not as the caller described it."""
        if self._spec.layouts is None:
            return {}
        try:
            named = self._spec.layouts(self.evaluator.named(call))
        except NOT_APPLICABLE:
            return {}
        return {at: named[param.name] for at, param in enumerate(self._spec.params) if param.name in named}

    def can_compute(self, call: Call) -> bool:
        for argument, required in zip(call.args, self._required, strict=True):
            for member in argument if type(argument) is tuple else (argument,):
                if type(member) is Tensor or type(member) is Scalar:
                    if not is_representable(member):
                        return False
                    if type(member) is Tensor and member.format in PRIVATE_FORMATS and not self.takes_blocks:
                        return False
                elif member is None and required:
                    return False
        return self._spec.computes is None or bool(self.evaluator.named(call).evaluate(self._spec.computes))

    def is_affordable(self, call: Call) -> bool:
        """Whether golden values come in about a second. They take many times a tensor's own memory, too."""
        if any(tensor.numel > _MOST_ELEMENTS for tensor in call.tensors()):
            return False
        try:
            work = self._spec.work and self.evaluator.named(call).evaluate(self._spec.work)
        except NOT_APPLICABLE:  # as in an expression: there is no such array
            return True
        return (work or 0) <= _MOST_ELEMENTS

    def lacks_opaque_contents(self, call: Call) -> bool:
        """Whether it has a tensor that only the library can fill, and the call lists no values for it but zeros."""
        tensors = [call.args[at] for at, param in enumerate(self._spec.params) if param.name in self._spec.opaque]
        return any(tensor and not (type(tensor.data) is tuple and any(tensor.data)) for tensor in tensors)

    def make_inputs(self, call: Call, *, legal: bool = False) -> Values:
        """The contents of each input tensor. A dtype that NumPy cannot hold gets flat zero bytes.

        Where a maker fails the contents are zeros, unless the call is said to be `legal`: that raises DefinitionError.
        """
        return self.input_maker(call, legal)

    def compute(self, call: Call, inputs: Values, new_shapes: dict[int, Shape] | None = None) -> Values:
        """What the reference writes: None for an output that it leaves alone, and a flat array for a partial one.

        A result may be a view of an input. Raises DefinitionError on contents that have no meaning.
        `new_shapes` gains the shape of each output that the operator resizes, by position.
        """
        values: Values = [None] * len(call.args)
        with np.errstate(all="ignore"):
            results = self.evaluator(call, inputs, self._precision(call), new_shapes=new_shapes)
            for (position, member, tensor), result in zip(self.evaluator.outputs(call), results, strict=True):
                if result is not None:
                    array = cast_to(values_of(result), tensor.dtype)
                    result = array.reshape(tensor.shape) if array.size == tensor.numel else array
                if member is None:
                    values[position] = result
                else:
                    values[position] = values[position] or [None] * len(call.args[position])
                    values[position][member] = result
        return values

    def _precision(self, call: Call) -> Precision:
        """Copies need no conversion, and NumPy's own loops over 16-bit floats compute in float32."""
        if not self._single_step:
            return "device"
        operands = [
            call.args[at]
            for at, promoted in zip(self.evaluator.taken, self.evaluator.promoted, strict=True)
            if promoted
        ]
        if Scalar in map(type, operands):
            return "device"
        alike = call.args[self.evaluator.written[0]].dtype in (self.evaluator.common_dtype(call), "BOOL")
        return "narrow" if alike else "device"

    def store(self, call: Call, results: Values, arrays: Values) -> None:
        """Writes what `compute` returned into each argument's view."""
        for position, member, _ in self.evaluator.outputs(call):
            result, view = results[position], arrays[position]
            if result is not None and member is not None:
                result, view = result[member], view[member]
            if result is None:
                continue
            if result.shape == view.shape:
                view[...] = result
            elif view.flags.c_contiguous:
                view.reshape(-1)[: result.size] = result.reshape(-1)
            else:
                view.flat[: result.size] = result

    def expect(self, call: Call, inputs: Values) -> Golden:
        """The golden values. `inputs` must stay as they are until the Golden has been compared or pickled."""
        expected: list[Expected] = []
        with np.errstate(all="ignore"):
            results = self.evaluator(call, inputs, "golden")
            margins = Margins(self.evaluator, call, inputs, results)
            kernels_differ = self._spec.nonfinite != "exact" and next(nonfinite_masks(inputs), None) is not None
            nonfinite = NonFiniteMargins(margins) if kernels_differ else None
            for number, (position, member, tensor) in enumerate(self.evaluator.outputs(call)):
                result: Any = results[number]
                if result is None:
                    continue
                place = (self.names[position], position, member, tensor)
                full = partial(margins.full, number, tensor.dtype)
                quick = partial(margins.standard, number, tensor.dtype)
                if special := _EXPECTED.get(type(result)):
                    # Underflow may make ties that the golden values lack, and NaN has no order and no mean.
                    if margins.magnified is None and not nonfinite:
                        expected.append(special(result, *place))
                elif type(result) is Unsigned:
                    if not nonfinite:
                        expected.append(ExpectedUnsigned(*place, values_of(result), full, quick))
                elif nonfinite:
                    accepted = partial(nonfinite.accepted, number, tensor.dtype)
                    expected.append(ExpectedOfNonFinite(*place, values_of(result), full, quick, accepted=accepted))
                else:
                    expected.append(Expected(*place, values_of(result), full, quick))
        return Golden(expected)

    def siblings(self, call: Call, lookup: Callable[[str], Contract | None]) -> list[Call]:
        """Calls of other APIs that must give the same first outputs from the same inputs. They may be illegal."""
        found = []
        named = self.evaluator.named(call)
        for name, expression in self._spec.siblings.items():
            contract = lookup(api_named(name))
            args = named.evaluate(expression)
            if contract and call.soc in contract.socs and type(args) is tuple and len(args) == len(contract.params):
                found.append(Call(contract.api, call.soc, args, call.seed))
        return found


def _allows_blocks(rule: Expression) -> bool:
    """Whether it names a blocked format, and not only to forbid it."""
    forbids = all(part.comparison and part.comparison.operator in ("!=", "not in") for part in rule.conjuncts)
    return not forbids and any(constant in PRIVATE_FORMATS for constant in rule.constants)
