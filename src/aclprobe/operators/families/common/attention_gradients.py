"""The backward pass of attention, in the canonical layout BNSD."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from aclprobe.operators import ROUNDED, Loose
from aclprobe.operators.families.common.attention import Attention, grouped_product, summed_over_groups
from aclprobe.operators.tolerance import FLOAT32_NOISE, noise_of


@dataclass
class Gradients:
    """Like a kernel, it trusts what the forward pass saved. So a part of the keys gives that part's gradients.

    Each gradient is a `Loose`, for a kernel that rounds the operands of its matrix products to `dtype`.
    """

    forward: Attention
    dy: Any  # [B, N, S, V_D]
    saved_max: Any  # [B, N, S, 1]
    saved_sum: Any  # [B, N, S, 1]
    saved_out: Any  # [B, N, S, V_D]
    dtype: str

    def _share(self, scores: Any) -> Any:
        return np.where(self.saved_sum == 0, 0, np.exp(scores - self.saved_max) / self.saved_sum)

    def _dropped(self, values: Any) -> Any:
        return values if self.forward.dropout is None else values * self.forward.dropout

    @cached_property
    def probabilities(self) -> Any:
        shares = self._share(self.forward.scores)
        return shares if self.forward.hidden is None else np.where(self.forward.hidden, 0, shares)

    @cached_property
    def _row_sums(self) -> Any:
        return (self.dy * self.saved_out).sum(-1, keepdims=True)

    @cached_property
    def of_scores(self) -> Any:
        """[B, N, S, KV_S], a plain array."""
        of_weights = self._dropped(grouped_product(self.dy, self.forward.value.swapaxes(-1, -2)))
        return self.probabilities * (of_weights - self._row_sums)

    @cached_property
    def _relative_errors(self) -> Any:
        return noise_of(ROUNDED, self.dtype) + self.forward.score_errors()

    @cached_property
    def _row_sum_errors(self) -> Any:
        """The saved output was rounded. Its errors are independent, so they add up as squares."""
        return 2 * noise_of(ROUNDED, self.dtype) * np.sqrt(((self.dy * self.saved_out) ** 2).sum(-1, keepdims=True))

    @cached_property
    def score_slack(self) -> Any:
        """How far `of_scores` may be off."""
        terms = self._dropped(grouped_product(np.abs(self.dy), np.abs(self.forward.value).swapaxes(-1, -2)))
        of_difference = self.probabilities * (FLOAT32_NOISE * terms + self._row_sum_errors)
        return of_difference + np.abs(self.of_scores) * self._relative_errors

    @cached_property
    def weight_slack(self) -> Any:
        """How far the probabilities may be off after dropout."""
        return self._dropped(self.probabilities) * self._relative_errors

    def query(self) -> Loose:
        key, scale = self.forward.key, self.forward.scale
        return Loose(
            grouped_product(self.of_scores, key) * scale,
            lambda: grouped_product(self.score_slack, np.abs(key)) * abs(scale),
        )

    def key(self) -> Loose:
        query, scale, heads = self.forward.query, self.forward.scale, self.forward.key.shape[1]
        return Loose(
            summed_over_groups(self.of_scores, query, heads) * scale,
            lambda: summed_over_groups(self.score_slack, np.abs(query), heads) * abs(scale),
        )

    def value(self) -> Loose:
        heads = self.forward.value.shape[1]
        return Loose(
            summed_over_groups(self._dropped(self.probabilities), self.dy, heads),
            lambda: summed_over_groups(self.weight_slack, np.abs(self.dy), heads),
        )

    def sink(self) -> Loose:
        """[N]. A kernel may take each row's sum from the saved output, or add up its probabilities' gradients."""
        shares = self._share(self.forward.sink.reshape(-1, 1, 1))
        return Loose(
            -(shares * self._row_sums).sum((0, 2, 3)),
            lambda: (shares * (self._row_sum_errors + self.score_slack.sum(-1, keepdims=True))).sum((0, 2, 3)),
        )


def rearranged(result: Loose, rearrange: Callable[[Any], Any]) -> Loose:
    """The same result after a function that only moves or picks elements, such as a change of layout."""
    return Loose(rearrange(result.values), lambda: rearrange(result.computed_slack()))
