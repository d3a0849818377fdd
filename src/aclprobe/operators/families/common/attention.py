"""Attention on tensors in the canonical layout BNSD: batch, heads, tokens, width of a head.

attention_layouts.py brings tensors to that layout and back, attention_masks.py says which scores are hidden, and
attention_rules.py writes rules about shapes. Keys and values may have fewer heads than the queries: each then serves
a group of neighbouring query heads.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from aclprobe.operators import ROUNDED, Tolerance, data
from aclprobe.operators.tolerance import FLOAT32_NOISE, noise_of

# Use this class with `Loose(values, slack)`. The slacks below are worked out, so the inputs need not be moved.
FLASH = Tolerance(noise=0)
# With a scale of 1 / sqrt(D), such queries and keys give a softmax that is neither flat nor all on one key.
ACTIVATIONS = data.OrNonFinite(data.between(-2, 2))
# Where the query is quantized, a kernel quantizes its probabilities too. These are the relative error of that, and
# the least error as a share of the row's largest probability.
_PROBABILITY_ERRORS = {
    "INT8": (0, 0.5 / 127),
    "FLOAT8_E4M3FN": (2.0**-4, 2.0**-10),
    "HIFLOAT8": (2.0**-3, 2.0**-9),
    "FLOAT4_E2M1": (2.0**-2, 2.0**-4),
}
_DEVIATIONS = 3  # times the root of the summed squares of the largest errors, which is over five standard deviations


def grouped_product(of_queries: Any, of_keys: Any) -> Any:
    """[B, N, S, X] @ [B, KV_N, X, Y] as [B, N, S, Y], without repeating the second for each head of a group."""
    batch, heads, tokens, inner = of_queries.shape
    groups = of_keys.shape[1]
    product = of_queries.reshape(batch, groups, heads // groups * tokens, inner) @ of_keys
    return product.reshape(batch, heads, tokens, of_keys.shape[-1])


def summed_over_groups(first: Any, second: Any, key_heads: int) -> Any:
    """[B, N, S, X] transposed @ [B, N, S, Y] as [B, KV_N, X, Y]: the gradient of `grouped_product` by its keys."""
    batch, heads, tokens, _ = first.shape
    rows = (batch, key_heads, heads // key_heads * tokens)
    return first.reshape(*rows, first.shape[-1]).swapaxes(-1, -2) @ second.reshape(*rows, second.shape[-1])


def with_rope(x: Any, rope: Any) -> Any:
    """MLA adds the product of the rope parts to the scores, which is the same as joining them to query and key."""
    return x if rope is None else np.concatenate([x, rope], -1)


@dataclass(frozen=True)
class Softmax:
    """`max` and `sum` keep the last axis as 1. A row that is all hidden has probabilities 0, max -inf and sum 0."""

    probabilities: Any
    max: Any
    sum: Any  # of exp(score - max)

    @property
    def is_empty(self) -> Any:
        return self.sum == 0

    def log_sum_exp(self, if_empty: float = np.inf) -> Any:
        return np.where(self.is_empty, if_empty, self.max + np.log(self.sum))


def softmax(scores: Any, hidden: Any = None, sink: Any = None) -> Softmax:
    """Along the last axis. A `sink` holds one more score for each head, which takes a share but has no value."""
    if hidden is not None:
        scores = np.where(hidden, -np.inf, scores)
    largest = scores.max(-1, keepdims=True, initial=-np.inf)
    if sink is not None:
        sink = sink.reshape(-1, 1, 1)
        largest = np.maximum(largest, sink)
    shift = np.where(largest == -np.inf, 0, largest)
    powers = np.exp(scores - shift)
    total = powers.sum(-1, keepdims=True)
    if sink is not None:
        total = total + np.exp(sink - shift)
    return Softmax(powers / np.where(total == 0, 1, total), largest, total)


@dataclass
class Attention:
    """softmax(scale * query @ key^T + bias) @ value. Each part is computed when it is first read."""

    query: Any  # [B, N, S, D]
    key: Any  # [B, KV_N, KV_S, D]
    value: Any  # [B, KV_N, KV_S, V_D]
    scale: float
    hidden: Any = None  # True where a query does not see a key; it broadcasts to [B, N, S, KV_S], as the next two do
    bias: Any = None  # added after the scaling; multiply it by the scale if it is added before
    dropout: Any = None  # the factor of each probability: 0, or 1 / keep_prob
    sink: Any = None  # [N]

    @cached_property
    def scores(self) -> Any:
        scores = grouped_product(self.query, self.key.swapaxes(-1, -2)) * self.scale
        return scores if self.bias is None else scores + self.bias

    @cached_property
    def softmax(self) -> Softmax:
        return softmax(self.scores, self.hidden, self.sink)

    @cached_property
    def weights(self) -> Any:
        probabilities = self.softmax.probabilities
        return probabilities if self.dropout is None else probabilities * self.dropout

    @cached_property
    def out(self) -> Any:
        """[B, N, S, V_D]; 0 in a row that sees no key."""
        return grouped_product(self.weights, self.value)

    def score_errors(self, narrow: str | None = None) -> Any:
        """How far each score may be off. `narrow` is the dtype, if not float32, in which a kernel may hold them.

        That includes a kernel that rounds its keys to that dtype after it has dequantized them.
        """
        terms = grouped_product(np.abs(self.query), np.abs(self.key).swapaxes(-1, -2))
        errors = FLOAT32_NOISE * abs(self.scale) * terms
        if narrow:
            squares = grouped_product(self.query**2, self.key.swapaxes(-1, -2) ** 2)
            sizes = np.abs(self.scores) + np.abs(self.softmax.max) + abs(self.scale) * np.sqrt(squares)
            errors = errors + noise_of(ROUNDED, narrow) * sizes
        return np.where(self.softmax.probabilities > 0, errors, 0)

    def log_sum_exp_slack(self, narrow: str | None = None) -> Any:
        """[B, N, S, 1]. It serves for the maximum too, and times the sum for the sum."""
        return self.score_errors(narrow).max(-1, keepdims=True, initial=0)

    def slack(self, dtype: str, narrow: str | None = None) -> Any:
        """How far `out` may be off in a kernel that rounds its probabilities to `dtype`, block by block."""
        moved = self.softmax.probabilities * self.score_errors(narrow)
        of_sum = moved.sum(-1, keepdims=True) * np.abs(self.out)
        moved = moved if self.dropout is None else moved * self.dropout
        return grouped_product(self.weights * noise_of(ROUNDED, dtype) + moved, np.abs(self.value)) + of_sum

    def quantized_slack(self, dtype: str, narrow: str | None = None, least: float | None = None) -> Any:
        """Likewise for a `dtype` of 8 bits or fewer. `least` is half a step, where the caller chose the scale."""
        relative, usual_least = _PROBABILITY_ERRORS[dtype]
        probabilities, sizes = self.softmax.probabilities, np.abs(self.value)
        step = (usual_least if least is None else least) * probabilities.max(-1, keepdims=True, initial=0)
        # Probabilities that round to 0 all err the same way. The errors of the others partly cancel.
        lost = grouped_product(np.where(probabilities < step, probabilities, 0), sizes)
        errors = np.where(probabilities < step, 0, np.maximum(step, relative * probabilities))
        likely = _DEVIATIONS * np.sqrt(grouped_product(errors**2, sizes**2))
        return self.slack("FLOAT16", narrow) + lost + np.minimum(grouped_product(errors, sizes), likely)
