"""Dividing rows by their root mean square, and its gradient."""

from typing import Any

import numpy as np

from aclprobe.operators import Loose, NamedCall
from aclprobe.operators.families.common.layers import mean_over, of_nothing, rounding_of
from aclprobe.operators.families.common.norms import ROW, rows, trailing

RMS_GRADIENT_RULES = ["grad.shape == x.shape", *trailing("gamma"), "rstd.numel == prod(x.shape[:x.rank - gamma.rank])"]


def _rstd(x: Any, eps: float) -> Any:
    return 1 / np.sqrt(mean_over(x * x, ROW) + eps)


def saved_rstd(draw: Any, _: Any, call: Any) -> Any:
    x = draw.inputs["x"]
    return _rstd(rows(x.astype(float), call.gamma.numel), 0.01) if x.size else 1


def rms_normed(x: Any, gamma: Any, eps: float) -> tuple[Any, Any]:
    """The result as rows, and the reciprocal of each row's root mean square."""
    x = rows(x, gamma.size)
    rstd = _rstd(x, eps)
    return x * rstd * gamma.reshape(-1), rstd


def rms_gradients(grad: Any, x: Any, rstd: Any, gamma: Any, *, call: NamedCall) -> tuple[Any, Any]:
    """A device may round the normalized input and the scaled gradient to the dtype."""
    if not x.size:
        return None, of_nothing()
    grad, rstd = rows(grad, gamma.size), rows(rstd, 1)
    normed, scaled = rows(x, gamma.size) * rstd, grad * gamma.reshape(-1)
    removed, terms = normed * mean_over(scaled * normed, ROW), grad * normed
    return (
        Loose((scaled - removed) * rstd, lambda: rounding_of(scaled**2 + removed**2, call.x.dtype) * rstd),
        Loose(terms.sum(0), lambda: rounding_of((terms**2).sum(0), call.x.dtype)),
    )
