"""The scores by which LightningIndexer ranks keys, and their gradients."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from aclprobe.operators import Loose, data
from aclprobe.operators.families.common.attention import grouped_product, summed_over_groups
from aclprobe.operators.families.sparse_attention._results import gradient
from aclprobe.operators.families.sparse_attention._sequences import Sequences
from aclprobe.operators.tolerance import FLOAT32_NOISE, ROUNDING

# Small weights keep each probability far above the least that a kernel takes the logarithm of.
INDEX_WEIGHTS = data.between(-0.125, 0.125)
INDEX_OPERANDS = data.OrNonFinite(data.between(-1, 1))


@dataclass
class IndexScores:
    query: Any  # [B, N, S, D]
    key: Any  # [B, 1, KV_S, D]
    weights: Any  # [B, N, S, 1]

    @cached_property
    def products(self) -> Any:
        """[B, N, S, KV_S]."""
        return grouped_product(self.query, self.key.swapaxes(-1, -2))

    @cached_property
    def activations(self) -> Any:
        return np.maximum(self.products, 0)

    @cached_property
    def scores(self) -> Any:
        """[B, 1, S, KV_S]."""
        return (self.weights * self.activations).sum(1, keepdims=True)

    @cached_property
    def product_errors(self) -> Any:
        return FLOAT32_NOISE * grouped_product(np.abs(self.query), np.abs(self.key).swapaxes(-1, -2))

    def slack(self, noise: float = FLOAT32_NOISE) -> Any:
        """How far a score may be off, if each head's term has this relative error."""
        return (np.abs(self.weights) * (noise * self.activations + self.product_errors)).sum(1, keepdims=True)

    def gradients(self, of_scores: Any, errors: Any, noise: float) -> tuple[Loose, Loose, Loose]:
        """Of query, key and weights. `errors` are those of `of_scores`, and `noise` is that of a kernel's roundings."""
        is_active = self.products > 0
        of_products = of_scores * self.weights * is_active
        errors = errors + noise * np.abs(of_scores)

        @cache
        def slack() -> Any:
            may_switch = np.abs(self.products) <= self.product_errors
            return np.abs(self.weights) * (errors * is_active + np.abs(of_scores) * may_switch)

        return (
            Loose(grouped_product(of_products, self.key), lambda: grouped_product(slack(), np.abs(self.key))),
            Loose(
                summed_over_groups(of_products, self.query, 1),
                lambda: summed_over_groups(slack(), np.abs(self.query), 1),
            ),
            Loose(
                (of_scores * self.activations).sum(-1, keepdims=True),
                lambda: (errors * self.activations).sum(-1, keepdims=True),
            ),
        )


def index_scores(queries: Sequences, keys: Sequences, query: Any, key: Any, weights: Any) -> IndexScores:
    return IndexScores(queries.gathered(query), keys.gathered(key), queries.gathered(weights[..., None]))


def score_error(index: IndexScores, dtype: str) -> Any:
    """The largest of each row. A kernel may round each head's term to the inputs' dtype."""
    return index.slack(ROUNDING[dtype]).max(-1, keepdims=True, initial=0)


def index_gradients(
    index: IndexScores, queries: Sequences, keys: Sequences, of_scores: Any, error: Any, dtype: str
) -> list[Loose]:
    dq, dk, dweights = index.gradients(of_scores, error, ROUNDING[dtype])
    return [gradient(queries, dq), gradient(keys, dk), gradient(queries, dweights)]
