"""What a call's outputs must be, and the comparison with what they are."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from aclprobe.acl.arrays import Array
from aclprobe.acl.call import Tensor
from aclprobe.acl.storage import WIDENED_DTYPES, codes_of
from aclprobe.contract.call_json import plain
from aclprobe.messages import Message
from aclprobe.operators.operands import INEXACT, Values, cast_to
from aclprobe.operators.tolerance import distance, widened
from aclprobe.results.trial import Expectation, Mismatch

# Fills pure outputs before a launch. In every dtype it makes a large, finite and unlikely value.
SENTINEL = 0x7B
MAX_RUNS = 256


class Expected:
    """One output tensor, compared element by element. `values` may cover only its first elements."""

    def __init__(
        self,
        param: str,
        position: int,
        member: int | None,
        tensor: Tensor,
        values: Array,
        tolerance: Callable[[], Array] | Array,
        quick_tolerance: Callable[[], Array | None] | None = None,
        or_nonfinite: Sequence[int] = (),
    ) -> None:
        self.param = param
        self.position = position
        self.member = member
        self.tensor = tensor
        self.rounded = cast_to(values, tensor.dtype)
        self.values = values if self.rounded.dtype in INEXACT and values.dtype.kind not in "cb" else self.rounded
        self._tolerance = tolerance
        self._quick_tolerance = quick_tolerance  # no wider than the tolerance, and cheap
        self._or_nonfinite = list(or_nonfinite)

    @property
    def tolerance(self) -> Array:
        if callable(self._tolerance):
            with np.errstate(all="ignore"):
                self._tolerance = np.broadcast_to(self._tolerance(), self.values.shape)
        return self._tolerance

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_tolerance": self.tolerance, "_quick_tolerance": None}

    def output(self, outputs: Values) -> Array | None:
        actual: Array | None = outputs[self.position]
        if actual is None:
            return None
        if self.member is not None:
            actual = actual[self.member]
        if actual is None or actual.shape == self.values.shape:
            return actual
        return actual.reshape(-1)[: self.values.size].reshape(self.values.shape)

    def compare(self, actual: Array) -> Mismatch | None:
        if actual.tobytes() == self.rounded.tobytes():
            return None
        with np.errstate(all="ignore"):
            quick = self._quick_tolerance and self._quick_tolerance()
            if quick is not None:
                near = np.abs(widened(actual) - self.values) < quick
                if near.all() or (near | (distance(actual, self.rounded) == 0)).all():
                    return None
            return self.mismatch(self.wrong(actual), actual)

    def wrong(self, actual: Array) -> Array:
        wrong: Array = distance(actual, self.values) > self.tolerance
        if actual.dtype == bool:
            wrong |= (actual.view(np.uint8) == SENTINEL) & (self.tolerance < 1)
        if self._or_nonfinite:
            wrong &= np.isfinite(widened(actual)) | ~self.or_nonfinite()
        return wrong

    def mismatch(self, wrong: Array, actual: Array, reason: Message | None = None) -> Mismatch | None:
        places = np.flatnonzero(wrong)
        if not places.size:
            return None
        first = int(places[0])
        flat = np.ascontiguousarray(actual).reshape(-1)
        found = codes_of(flat[places], self.tensor.dtype) if self.tensor.dtype in WIDENED_DTYPES else flat[places]
        found = np.ascontiguousarray(found).view(np.uint8).reshape(places.size, -1)
        breaks = np.flatnonzero(np.diff(places) > 1)[:MAX_RUNS]
        starts, stops = places[np.append(0, breaks + 1)], places[np.append(breaks, -1)] + 1
        return Mismatch(
            self.param,
            wrong=places.size,
            shape=self.tensor.shape,
            first=first,
            expected=plain(self.values.reshape(-1)[first].item()),
            actual=plain((flat.view(np.uint8) if flat.dtype == bool and found[0, 0] > 1 else flat)[first].item()),
            member=self.member,
            unwritten=int((found == SENTINEL).all(axis=1).sum()),
            runs=tuple(zip(starts[:MAX_RUNS].tolist(), stops[:MAX_RUNS].tolist(), strict=True)),
            reason=reason,
        )

    def elementwise(self) -> tuple[Array, Array]:
        """Values and tolerances that hold for every right output, for a probe or a replay to compare with."""
        return self.values, self.tolerance

    def or_nonfinite(self) -> Array:
        """Where inf, -inf and NaN are right too."""
        mask = np.zeros(self.values.shape, bool)
        mask.flat[self._or_nonfinite] = True
        return mask

    def expectation(self) -> Expectation:
        with np.errstate(all="ignore"):
            values, tolerance = self.elementwise()
        spare = self.tensor.numel - values.size
        numbers = plain((widened(values) if values.dtype in INEXACT else values).reshape(-1).tolist() + [0] * spare)
        tolerances = tolerance.reshape(-1).tolist() + [np.inf] * spare if spare or tolerance.any() else []
        or_nonfinite = tuple(np.flatnonzero(self.or_nonfinite()).tolist())
        return Expectation(self.param, tuple(numbers), tuple(plain(tolerances)), self.member, or_nonfinite)


class Golden:
    """Can be pickled, and then needs neither the definition nor torch."""

    def __init__(self, outputs: Sequence[Expected]) -> None:
        self.outputs = outputs

    def compare(self, outputs: Values) -> Mismatch | None:
        """The first output that is wrong."""
        for expected in self.outputs:
            actual = expected.output(outputs)
            if actual is not None and (mismatch := expected.compare(actual)):
                return mismatch
        return None

    def expectations(self) -> tuple[Expectation, ...]:
        return tuple([expected.expectation() for expected in self.outputs])
