"""Outputs in which equal values, or the order of the values, leave a choice."""

from typing import Any

import numpy as np

from aclprobe.acl.arrays import Array
from aclprobe.operators.answers import Indices, TopIndices, Unordered
from aclprobe.operators.compare.golden import Expected
from aclprobe.operators.operands import INEXACT, to_array
from aclprobe.operators.tolerance import distance, widened


def _sorted(values: Array, axis: int) -> Array:
    return np.sort(widened(values) if values.dtype in INEXACT else values, axis)


class ExpectedIndices(Expected):
    def __init__(self, answer: Indices, *place: Any) -> None:
        self.source = np.atleast_1d(to_array(answer.source))
        self.axis = answer.axis % self.source.ndim
        self.ordered = answer.ordered
        lanes = (*self.source.shape[: self.axis], -1, *self.source.shape[self.axis + 1 :])
        param, position, member, tensor = place
        values = answer.values.reshape(lanes)
        super().__init__(param, position, member, tensor, values, np.zeros(values.shape))

    def _picked(self, indices: Array) -> Array:
        inside = np.clip(indices.astype(np.int64), 0, self.source.shape[self.axis] - 1)
        picked = np.take_along_axis(self.source, inside, self.axis)
        return picked if self.ordered else _sorted(picked, self.axis)

    def wrong(self, actual: Array) -> Any:
        wrong: Array = (actual < 0) | (actual >= self.source.shape[self.axis])
        wrong |= distance(self._picked(actual), self._picked(self.values)) > 0
        in_order = np.sort(actual, self.axis)
        repeats = (np.diff(in_order, axis=self.axis) == 0).any(self.axis, keepdims=True)
        return wrong | (repeats & (actual != self.values))

    def elementwise(self) -> tuple[Array, Array]:
        if not self.ordered and self.values.shape[self.axis] > 1:
            return self.values, np.full(self.values.shape, np.inf)
        order = np.argsort(widened(self.source) if self.source.dtype in INEXACT else self.source, self.axis)
        in_order = np.moveaxis(np.take_along_axis(self.source, order, self.axis), self.axis, 0)
        equal = distance(in_order[1:], in_order[:-1]) == 0
        edge = np.zeros((1, *equal.shape[1:]), bool)
        tied = np.empty(self.source.shape, bool)
        beside_an_equal = np.concatenate([edge, equal]) | np.concatenate([equal, edge])
        np.put_along_axis(tied, order, np.moveaxis(beside_an_equal, 0, self.axis), self.axis)
        return self.values, np.where(np.take_along_axis(tied, self.values.astype(np.int64), self.axis), np.inf, 0)


class ExpectedTopIndices(Expected):
    def __init__(self, answer: TopIndices, *place: Any) -> None:
        self.offset = answer.offset
        self.can_pick = answer.scores > -np.inf
        slack = answer.slack()
        self.least = np.where(self.can_pick, answer.scores - slack, -np.inf)
        self.most = np.where(self.can_pick, answer.scores + slack, -np.inf)
        param, position, member, tensor = place
        super().__init__(param, position, member, tensor, answer.values, np.zeros(answer.values.shape))

    def wrong(self, actual: Array) -> Any:
        is_used, size = self.values != -1, self.most.shape[-1]
        if not size:
            return actual != -1
        places = actual.astype(np.int64) - self.offset
        is_inside = (places >= 0) & (places < size)
        places = np.where(is_used & is_inside, places, size)
        is_picked = np.zeros((*places.shape[:-1], size + 1), bool)
        np.put_along_axis(is_picked, places, True, -1)
        best_left = np.where(is_picked[..., :size], -np.inf, self.least).max(-1, keepdims=True)
        most = np.take_along_axis(self.most, np.minimum(places, size - 1), -1)
        too_few = is_picked[..., :size].sum(-1, keepdims=True) < is_used.sum(-1, keepdims=True)
        wrong = ~is_inside | (most == -np.inf) | (most < best_left) | (too_few & (actual != self.values))
        return np.where(is_used, wrong, actual != -1)

    def elementwise(self) -> tuple[Array, Array]:
        has_choice = (self.values != -1) & (self.can_pick.sum(-1, keepdims=True) > 1)
        return self.values, np.where(has_choice, np.inf, 0)


class ExpectedUnordered(Expected):
    def __init__(self, answer: Unordered, *place: Any) -> None:
        self.axis = answer.axis
        param, position, member, tensor = place
        values = np.atleast_1d(answer.values)
        slack = np.zeros(values.shape) + (answer.slack() if answer.slack else 0)
        super().__init__(param, position, member, tensor, values, slack)

    def wrong(self, actual: Array) -> Array:
        return distance(_sorted(actual, self.axis), _sorted(self.rounded, self.axis)) > self.tolerance

    def elementwise(self) -> tuple[Array, Array]:
        values = widened(self.values)
        spread = np.ptp(values, self.axis, keepdims=True)
        return self.values, np.where(spread == spread, spread, np.inf) + self.tolerance


class ExpectedUnsigned(Expected):
    def wrong(self, actual: Array) -> Array:
        wrong: Array = distance(np.abs(widened(actual)), np.abs(widened(self.values))) > self.tolerance
        return wrong

    def elementwise(self) -> tuple[Array, Array]:
        return self.values, self.tolerance + 2 * np.abs(widened(self.values))
