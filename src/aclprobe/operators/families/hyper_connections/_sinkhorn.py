"""Sinkhorn's iteration, which divides rows and columns by their sums in turn."""

from typing import Any

import numpy as np


def _axis(step: int) -> int:
    return -2 if step % 2 else -1


def sinkhorn_steps(logits: Any, eps: float, iterations: int) -> tuple[list[Any], list[Any]]:
    """The sums and the matrix of every step. The first step is a softmax."""
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    total = powers.sum(-1, keepdims=True)
    sums, matrices = [total[..., 0] + eps], [powers / total + eps]
    for step in range(1, 2 * iterations):
        total = matrices[-1].sum(_axis(step), keepdims=True) + eps
        sums.append(total.squeeze(_axis(step)))
        matrices.append(matrices[-1] / total)
    return sums, matrices


def sinkhorn_gradient(grad: Any, sums: Any, matrices: Any) -> Any:
    for step in reversed(range(len(sums))):
        grad = grad - (grad * matrices[step]).sum(_axis(step), keepdims=True)
        grad = grad / np.expand_dims(sums[step], _axis(step)) if step else grad * matrices[0]
    return grad
