"""What the steps of a mixture of experts share: each token has a few places among the rows that the experts work on."""

from typing import Any

import numpy as np

from aclprobe.operators import Loose
from aclprobe.operators.samples import Sample
from aclprobe.operators.tolerance import FLOAT32_NOISE

DROPPED = -1
_FLOAT16_ROUNDING = 2.0**-11


def mixture_sizes(sample: Sample) -> tuple[int, int, int, int]:
    """The numbers of tokens, of experts and of each token's experts, and the hidden size."""
    if sample.is_large:
        return sample.integer(1, 8), *sample.choice((256, 8, 7168), (128, 8, 4096), (8, 2, 4096))
    per_token = sample.choice(2, 1, 3)
    return max(sample.size(), 1), per_token + sample.integer(1, 5), per_token, max(sample.size(), 1)


def float_dtype(sample: Sample) -> str:
    return sample.choice("FLOAT16", "BF16", "FLOAT")


def within(places: Any, start: int, stop: int) -> Any:
    """The places counted from `start`. Those outside are dropped."""
    return np.where((places >= start) & (places < stop), places - start, DROPPED)


def picked(rows: Any, places: Any) -> Any:
    return np.where(places[..., None] == DROPPED, 0, rows.reshape(-1, rows.shape[-1])[places])


def combined(rows: Any, places: Any, scales: Any, bias: Any, chosen: Any, skips: list[Any], dtype: str) -> Loose:
    """`places` has a row for each token. FLOAT16 may be added up in FLOAT16, with a rounding for each term."""
    terms = picked(rows, places)
    shifts = 0 if bias is None else bias[chosen]
    factors = 1 if scales is None else scales[..., None]
    skips = [skip for skip in skips if skip is not None]
    noise = (places.shape[1] + 3) * _FLOAT16_ROUNDING if dtype == "FLOAT16" else FLOAT32_NOISE

    def rounding() -> Any:
        return noise * (((np.abs(terms) + np.abs(shifts)) * np.abs(factors)).sum(1) + sum(map(np.abs, skips)))

    return Loose(((terms + shifts) * factors).sum(1) + sum(skips), rounding)


def combined_back(grad: Any, places: Any, scales: Any, rows: Any, count: int, shifts: Any = 0) -> tuple[Any, Any]:
    """The gradients of `count` rows and of the scales."""
    places = places.reshape(len(grad), -1)
    spread = np.zeros((count + 1, grad.shape[1]), grad.dtype)  # the last row takes what is dropped
    spread[places] = grad[:, None] * (1 if scales is None else scales[..., None])
    return spread[:-1], None if scales is None else ((picked(rows, places) + shifts) * grad[:, None]).sum(-1)
