"""A cache row that holds a token's levels, its rotated key as BF16, and a FLOAT scale for each tile of levels."""

from typing import Any

import numpy as np

from aclprobe.acl.storage import codes_of, values_of_codes
from aclprobe.operators import Levels, Loose
from aclprobe.operators.families.common.quantizing import quantized, value_range
from aclprobe.operators.families.common.rotation import rearranged
from aclprobe.operators.families.latent_attention._steps import LATENT, ROTARY, joined

TILE = 128
TILED_ROW = LATENT + 2 * ROTARY + 4 * (LATENT // TILE)
_LEAST_FLOAT_PEAK = 1e-4


def tiled_rows(latent: Loose, key: Loose, clip: Any, dtype: str) -> Loose:
    """An INT8 tile is first clipped to `clip` times its peak."""
    tokens, largest = len(latent.values), value_range(dtype)[1]
    tiles = rearranged(latent, lambda x: x.reshape(tokens, -1, TILE))
    error = tiles.computed_slack()
    peaks, peak_error = np.abs(tiles.values).max(-1, keepdims=True), error.max(-1, keepdims=True)
    scales = (peaks * clip if dtype == "INT8" else np.maximum(peaks, _LEAST_FLOAT_PEAK)) / largest
    wanted, drift = np.clip(tiles.values / scales, -largest, largest), peak_error / peaks
    levels = quantized(wanted, error / scales + drift * np.abs(wanted), dtype)
    return joined(
        rearranged(levels, lambda x: x.reshape(tokens, -1)),
        _in_bytes(key, "BF16", dtype),
        _in_bytes(Loose(scales[..., 0], (scales * drift)[..., 0]), "FLOAT", dtype),
    )


def _in_bytes(x: Loose, source: str, target: str) -> Levels:
    """The bytes of `x`, read as the cache's dtype. One is free if the error can change it or a higher byte."""

    def bytes_of(values: Any) -> Any:
        return np.ascontiguousarray(codes_of(values, source)[..., None]).view(np.uint8)

    error = x.computed_slack()
    differs = bytes_of(x.values - error) != bytes_of(x.values + error)
    is_free = np.logical_or.accumulate(differs[..., ::-1], -1)[..., ::-1] | ~np.isfinite(error)[..., None]
    values = values_of_codes(bytes_of(x.values), target)
    values = values.astype(np.int64 if target == "INT8" else x.values.dtype)
    return Levels(values.reshape(len(values), -1), np.where(is_free, np.inf, 0).reshape(len(values), -1))
