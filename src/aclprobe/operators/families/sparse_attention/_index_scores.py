"""The scores by which LightningIndexer ranks keys."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from aclprobe.operators.families.common.attention import grouped_product
from aclprobe.operators.tolerance import FLOAT32_NOISE


@dataclass
class IndexScores:
    query: Any  # [B, N, S, D]
    key: Any  # [B, 1, KV_S, D]
    weights: Any  # [B, N, S, 1]

    @cached_property
    def activations(self) -> Any:
        """[B, N, S, KV_S]."""
        return np.maximum(grouped_product(self.query, self.key.swapaxes(-1, -2)), 0)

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
