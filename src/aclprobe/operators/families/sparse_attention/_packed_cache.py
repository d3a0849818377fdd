"""The keys of MixedQuantSparseFlashMla, whose bytes hold FLOAT8 levels, their scales and a BF16 rope part."""

from typing import Any

import numpy as np

from aclprobe.acl.arrays import NUMPY_DTYPES
from aclprobe.acl.call import Tensor
from aclprobe.operators import NamedCall, data

BF16_SCALES, E8M0_SCALES = 1, 2  # the values of quantMode
TOKEN_BYTES = {BF16_SCALES: 608, E8M0_SCALES: 584}
_LEVELS, _ROPE_BYTES, _GROUP = 448, 128, 64
_GROUPS = _LEVELS // _GROUP
_FLOAT8, _BF16, _E8M0 = (NUMPY_DTYPES[name] for name in ("FLOAT8_E4M3FN", "BF16", "FLOAT8_E8M0"))


def _fields(raw: Any, mode: int) -> tuple[Any, Any, Any]:
    """Views of the bytes of the levels, the rope part and the scales."""
    end = _LEVELS + _ROPE_BYTES
    if mode == BF16_SCALES:
        return raw[..., _ROPE_BYTES:end], raw[..., :_ROPE_BYTES], raw[..., end : end + 2 * _GROUPS]
    # A block holds the levels and the rope part of each token, and only then their scales.
    blocks, size = raw.shape[:2]
    parts = np.split(raw.reshape(blocks, -1), [size * end], 1)
    features, scales = (part.reshape(blocks, size, 1, -1) for part in parts)
    return features[..., :_LEVELS], features[..., _LEVELS:], scales[..., :_GROUPS]


def unpacked(cache: Any, mode: int) -> Any:
    """With 512 numbers for each token. The cache arrives as floats; those that are NaN keep the sign of their byte."""
    fields = _fields(np.ascontiguousarray(cache.astype(_FLOAT8)).view(np.uint8), mode)
    dtypes = (_FLOAT8, _BF16, _BF16 if mode == BF16_SCALES else _E8M0)
    levels, rope, scales = (x.copy().view(dtype).astype(cache.dtype) for x, dtype in zip(fields, dtypes, strict=True))
    return np.concatenate([levels * scales.repeat(_GROUP, -1), rope], -1)


def packed_cache(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    raw = np.zeros(tensor.shape, np.uint8)
    levels, rope, scales = _fields(raw, call.quant_mode)
    rows = levels.shape[:-1]
    levels[...] = (draw.fractions(levels.shape) * 16 - 8).astype(_FLOAT8).view(np.uint8)
    rope[...] = draw.rng.uniform(-2, 2, (*rows, _ROPE_BYTES // 2)).astype(_BF16).view(np.uint8)
    factors = draw.rng.uniform(0.1, 0.4, (*rows, _GROUPS))
    scales[...] = factors.astype(_BF16 if call.quant_mode == BF16_SCALES else _E8M0).view(np.uint8)
    # A byte that reads as NaN in FLOAT8 would make the comparison lenient.
    return (raw - (raw & 0x7F == 0x7F)).view(_FLOAT8)
