"""The steps that every form shares. Each result carries how far a device's may be from it.

A device rounds after every step. These errors are independent, so their squares add up.
"""

from typing import Any

import numpy as np

from aclprobe.operators import Loose
from aclprobe.operators.families.common.layers import rounding_of
from aclprobe.operators.families.common.quantizing import THROUGH_FLOAT16, quantized, value_range
from aclprobe.operators.families.common.rms import rms_normed
from aclprobe.operators.families.common.rotation import lane_order, rearranged, rotated, turned
from aclprobe.operators.tolerance import FLOAT32_NOISE

LATENT, ROTARY = 512, 64  # the widths of a token's latent vector and of its rotated key
_LEVEL_MARGIN = 2  # a level is off by a whole step or not at all, so a few of them add up faster than their squares


def scaled(x: Loose, factor: Any) -> Loose:
    return Loose(x.values * factor, x.computed_slack() * np.abs(factor))


def shifted(x: Loose, term: Any) -> Loose:
    return Loose(x.values + term, x.slack)


def split(x: Loose, at: int) -> tuple[Loose, Loose]:
    slack = x.computed_slack()
    return Loose(x.values[..., :at], slack[..., :at]), Loose(x.values[..., at:], slack[..., at:])


def joined(*parts: Loose) -> Loose:
    slacks = [np.broadcast_to(part.computed_slack(), part.values.shape) for part in parts]
    return type(parts[0])(np.concatenate([part.values for part in parts], -1), np.concatenate(slacks, -1))


def held_in(x: Loose, dtype: str) -> Loose:
    """A sum near 0 keeps the float32 errors of its larger terms."""
    floor = FLOAT32_NOISE * np.abs(x.values).max(-1, keepdims=True)
    return Loose(x.values, np.hypot(x.computed_slack(), rounding_of(x.values**2, dtype) + floor))


def product(x: Loose, weight: Any) -> Loose:
    weight, slack = weight.astype(x.values.dtype, copy=False), x.computed_slack()
    return Loose(x.values @ weight, np.sqrt(slack**2 @ weight**2) if np.any(slack) else 0)


def normed(x: Loose, gamma: Any, eps: float) -> Loose:
    values, rstd = rms_normed(x.values, gamma, eps)
    return Loose(values, x.computed_slack() * rstd * np.abs(gamma))


def as_levels(x: Loose, dtype: str) -> Loose:
    """Rounded and saturated, as the factor of another product."""
    values = np.clip(x.values, *value_range(dtype))
    levels = quantized(values, x.computed_slack() + THROUGH_FLOAT16 * np.abs(values), dtype)
    return Loose(levels.values.astype(values.dtype), _LEVEL_MARGIN * levels.computed_slack().astype(values.dtype))


def through_levels(x: Loose, scales: Any, dtype: str) -> Loose:
    """What is left of `x` after quantizing with scales that were found from it, and so have its errors."""
    restored = scaled(as_levels(scaled(x, 1 / scales), dtype), scales)
    return Loose(restored.values, np.hypot(restored.computed_slack(), x.computed_slack()))


def with_positions(x: Loose, cos: Any, sin: Any, mode: str, dtype: str) -> Loose:
    """`x` has a token on its first axis. Without angles it stays as it is."""
    if cos is None or not cos.size:
        return x
    cos, sin = (angles.reshape(len(x.values), *[1] * (x.values.ndim - 2), -1) for angles in (cos, sin))
    result, slack = rotated(x.values, cos, sin, mode, dtype), x.computed_slack()[..., lane_order(cos.shape[-1], mode)]
    return Loose(result.values, np.hypot(result.computed_slack(), np.hypot(slack * cos, turned(slack, mode) * sin)))


def absorbed_queries(heads: Loose, key_weight: Any, dtype: str) -> tuple[Loose, Loose]:
    """Each head's query in the latent space, and the part of it that is to be rotated."""
    count, depth, _ = key_weight.shape
    plain, rotary = split(rearranged(heads, lambda x: x.reshape(len(x), count, -1)), depth)
    latent = product(rearranged(plain, _swapped), key_weight)
    return held_in(rearranged(latent, _swapped), dtype), rotary


def _swapped(x: Any) -> Any:
    """Tokens and heads change places."""
    return x.swapaxes(0, 1)
