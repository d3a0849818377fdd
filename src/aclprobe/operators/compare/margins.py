"""How far the results of one call move under the roundings that a correct device may make."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from aclprobe.acl.arrays import NUMPY_DTYPES, Array
from aclprobe.acl.call import Call, tensors_of
from aclprobe.acl.dtypes import DTYPES
from aclprobe.acl.socs import SATURATING_SOCS
from aclprobe.operators.answers import Levels, Loose, OpenResult
from aclprobe.operators.evaluation import DefinitionError, Disturbance, Evaluator
from aclprobe.operators.magnified import FACTOR, degree_of, is_magnified, magnified_position
from aclprobe.operators.operands import INEXACT, Precision, Values, cast_to, to_array
from aclprobe.operators.pools import take, uniform_pool
from aclprobe.operators.tolerance import (
    FLOAT32_NOISE,
    STANDARD,
    distance,
    least_precise,
    noise_of,
    out_of_range,
    scaled_allowance,
    standard_allowance,
    widened,
)

_JITTERS = (0, 4001, 977, 2503, 5701, 7213)  # places in the pool of random steps
_WIDEST_INTEGERS = (NUMPY_DTYPES["INT64"], NUMPY_DTYPES["UINT64"])


def values_of(result: Any) -> Array:
    values: Array = result.values if isinstance(result, OpenResult) else result
    return values


class Margins:
    """The tolerances of a call's outputs. They cost several evaluations, so they are worked out only on demand."""

    def __init__(self, evaluator: Evaluator, call: Call, inputs: Values, results: list[Any]) -> None:
        self.evaluator = evaluator
        self.call = call
        self.inputs = inputs
        self.results = results

    @cached_property
    def working_dtype(self) -> str | None:
        """The least precise floating-point dtype in which a device may compute."""
        if self.evaluator.spec.promotes:
            dtypes = [self.evaluator.common_dtype(self.call)]
        else:
            args = self.call.args
            dtypes = [tensor.dtype for at in self.evaluator.taken for tensor in tensors_of(args[at])]
            dtypes += [args[at] for at in self.evaluator.taken if self.evaluator.spec.params[at].kind == "dtype"]
        return least_precise(dtype.replace("COMPLEX32", "FLOAT16") for dtype in dtypes if DTYPES[dtype].bits > 8)

    def standard(self, number: int, dtype: str) -> Array | None:
        """The precision standard's allowance for an output, or None where it must be exact."""
        tolerance = self.evaluator.tolerance(self.call)
        if tolerance.exact or NUMPY_DTYPES[dtype] not in INEXACT or isinstance(self.results[number], Levels):
            return None
        precision = least_precise((dtype, self.working_dtype or dtype)) or dtype
        values = widened(values_of(self.results[number]))
        # A function of single elements is small only on some data, and other data shows its faults.
        if self.evaluator.spec.pointwise or tolerance.atol:
            return standard_allowance(values, precision, tolerance.scale)
        return scaled_allowance(values, precision, tolerance.scale, tolerance.relative)

    def full(self, number: int, dtype: str) -> Array:
        """The tolerance of each element of an output: inf where any value will do."""
        result = self.results[number]
        values = values_of(result)
        margin = self._movements[number] + self.evaluator.tolerance(self.call).atol
        if self.magnified is not None:
            margin = margin + self._magnified_atol(number, dtype)
        if isinstance(result, Loose):
            slack = to_array(result.computed_slack())
            slack = np.where(slack, np.inf, 0) if slack.dtype == bool else np.abs(slack)
            margin = margin + (slack.reshape(values.shape) if slack.size == values.size else slack)
        margin = np.where(margin == margin, margin, np.inf)
        if isinstance(result, Levels):
            return margin
        if NUMPY_DTYPES[dtype] in INEXACT:
            standard = self.standard(number, dtype)
            if standard is None:
                rounded = distance(cast_to(values, dtype), values) > 0
                standard = np.where(rounded, standard_allowance(widened(values), dtype, 1), 0)
            unsure = out_of_range(values, margin, dtype) | self._overflows_on_the_way(values, margin)
            finite = np.isfinite(widened(values))
            margin = np.where(finite, margin + standard, np.where(np.isinf(margin), np.inf, 0))
            if self.call.soc in SATURATING_SOCS or (
                not finite.all() and self.has_nonfinite_number and not self._is_one_step
            ):
                unsure |= ~finite
        else:
            if values.dtype in INEXACT:
                margin = self._after_truncation(widened(values).real, margin, dtype)
            unsure = out_of_range(values, margin, dtype)
        return np.where(unsure, np.inf, margin)

    @cached_property
    def magnified(self) -> int | None:
        """The position of an input that is far larger than the definition's styles allow."""
        position = magnified_position(self.evaluator.spec)
        return position if position is not None and is_magnified(self.inputs, position) else None

    def _magnified_atol(self, number: int, dtype: str) -> float:
        tolerance, precision = self.evaluator.tolerance(self.call), least_precise((dtype, self.working_dtype or dtype))
        may_narrow = precision == "FLOAT16" or (tolerance.noise or 0) > FLOAT32_NOISE
        if may_narrow or self.call.soc in SATURATING_SOCS or precision is None or NUMPY_DTYPES[dtype] not in INEXACT:
            return np.inf
        pairs = [pairs[number] for pairs in self._at_tame_sizes]
        tame = [pair[1] for pair in pairs if pair]
        degree = degree_of(values_of(self.results[number]), *tame) if len(tame) == len(pairs) else None
        if degree is None:
            return np.inf
        return float(FACTOR**degree * (STANDARD[precision][1] * tolerance.scale + tolerance.atol))

    @cached_property
    def _at_tame_sizes(self) -> list[list[tuple[Array, Array] | None]]:
        assert self.magnified is not None
        operand = self.evaluator.taken.index(self.magnified)
        return [list(self._evaluated("golden", _scaling(operand, times / FACTOR))) for times in (1, 2, 3)]

    def _overflows_on_the_way(self, values: Array, margin: Array) -> Array:
        """Unless it is told another dtype, a device may compute in its inputs' and cast the result."""
        spec = self.evaluator.spec
        if (
            not self.working_dtype
            or self.evaluator.tolerance(self.call).exact
            or any(p.kind == "dtype" for p in spec.params)
        ):
            return np.zeros((), bool)
        # A function such as sinh has an intermediate twice as large as its result.
        return out_of_range(widened(values) * (2 if spec.floating else 1), margin, self.working_dtype)

    @property
    def _is_one_step(self) -> bool:
        return self.evaluator.tolerance(self.call).exact or self.evaluator.spec.promotes

    @cached_property
    def has_nonfinite_number(self) -> bool:
        """Whether a scalar is inf or NaN. An operator of several steps may then give either, or a number."""
        numbers = [getattr(argument, "value", argument) for argument in self.call.args]
        return not all(np.isfinite(number) for number in numbers if type(number) is float)

    def _after_truncation(self, values: Array, margin: Array, dtype: str) -> Any:
        """A fraction near a whole number may be cast to either side of it."""
        tolerance = self.evaluator.tolerance(self.call)
        whole = values == np.trunc(values)
        if not tolerance.exact:
            margin = margin + np.where(whole, 0, standard_allowance(values, self.working_dtype or "FLOAT", 1))
        if dtype == "BOOL":
            return np.where((margin > 0) & (np.abs(values) <= margin), np.inf, 0)
        return np.maximum(np.trunc(values + margin) - np.trunc(values), np.trunc(values) - np.trunc(values - margin))

    @cached_property
    def _movements(self) -> list[Array]:
        spec, tolerance = self.evaluator.spec, self.evaluator.tolerance(self.call)
        total = [np.zeros(() if result is None else values_of(result).shape) for result in self.results]
        if tolerance.moves and not spec.promotes:
            return total
        noise = noise_of(tolerance, self.working_dtype)
        movements = [self._moved("device", factor=2)]
        if spec.promotes and not self.working_dtype:  # the promoted integers overflowed
            movements = [[np.where(moved > 0, np.inf, 0) for moved in movements[0]]]
        if spec.promotes and self.working_dtype in ("FLOAT16", "BF16") and not spec.uses_torch:
            movements.append(self._moved("narrow", factor=2))
        if any(result is not None and values_of(result).dtype in _WIDEST_INTEGERS for result in self.results):
            movements.append(self._wrapped())
        if noise and tolerance.terms:
            movements.append(self._size_of_terms(noise))
        elif noise and self.working_dtype:
            movements += self._sensitivities(noise)
        for movement in movements:
            total = [so_far + more for so_far, more in zip(total, movement, strict=True)]
        return total

    def _evaluated(self, precision: Precision, disturb: Disturbance | None) -> Iterator[tuple[Array, Array] | None]:
        """Each golden result beside the same result computed another way."""
        try:
            others = self.evaluator(self.call, self.inputs, precision, disturb)
        except DefinitionError:  # the function does not run in that dtype, or so near the edge of its domain
            others = [None] * len(self.results)
        for result, other in zip(self.results, others, strict=True):
            comparable = result is not None and other is not None and values_of(result).shape == values_of(other).shape
            yield (values_of(result), values_of(other)) if comparable else None

    def _moved(self, precision: Precision, disturb: Disturbance | None = None, factor: int = 1) -> list[Any]:
        return [factor * distance(*pair) if pair else 0 for pair in self._evaluated(precision, disturb)]

    def _wrapped(self) -> list[Any]:
        """Golden integers have only 64 bits themselves, so it takes floats to see that they overflowed."""
        pairs = self._evaluated("golden", lambda _, values: widened(values) if values.dtype.kind in "iu" else values)
        return [np.where(distance(*pair) >= 2.0**62, np.inf, 0) if pair else 0 for pair in pairs]

    def _size_of_terms(self, noise: float) -> list[Any]:
        def absolute(_: int, values: Array) -> Array:
            if values.dtype.kind == "i":  # the least integer has no absolute value
                values = np.maximum(values, -np.iinfo(values.dtype).max, dtype=values.dtype)
            return np.abs(values).astype(values.dtype) if values.dtype.kind in "fci" else values

        largest = self.evaluator.tolerance(self.call).largest
        movements: list[Any] = []
        for pair in self._evaluated("golden", absolute):
            size = np.abs(widened(pair[1])) if pair and pair[0].dtype in INEXACT else np.zeros(())
            # A non-finite term decides the sum whatever the order; finite ones that overflow float32 do not.
            movements.append(np.where(np.isfinite(size), np.where(size > largest, np.inf, size * noise), 0))
        return movements

    def _sensitivities(self, noise: float) -> Iterator[list[Any]]:
        """Moves the inputs both ways: each operand by itself if they meet element by element, else all at random."""
        if self.evaluator.spec.promotes:
            moving = [at for at, promoted in enumerate(self.evaluator.promoted) if promoted]
            yield from (self._moved_either_way(_scaling(at, 1 + noise), _scaling(at, 1 - noise)) for at in moving)
            return
        # A few random moves may all cancel in some element. FLOAT32_NOISE is generous enough to allow for that.
        starts = _JITTERS if noise > FLOAT32_NOISE else _JITTERS[:2]
        samples = [self._moved_either_way(_jitter(start, noise), _jitter(start, -noise)) for start in starts]
        yield [2 * np.sqrt(sum(move**2 for move in moves) / len(starts)) for moves in zip(*samples, strict=True)]

    def _moved_either_way(self, up: Disturbance, down: Disturbance) -> list[Any]:
        return list(map(np.maximum, self._moved("golden", up), self._moved("golden", down)))


def _scaling(operand: int, factor: float) -> Disturbance:
    return lambda at, values: values * factor if at == operand and values.dtype in INEXACT else values


def _jitter(start: int, noise: float) -> Disturbance:
    def disturb(at: int, values: Array) -> Array:
        if values.dtype not in INEXACT:
            return values
        steps = take(uniform_pool(0.5, 1.5, "DOUBLE", True), start + 613 * at, values.shape, values.size)
        moved: Array = values * (1 + noise * steps)
        return moved

    return disturb
