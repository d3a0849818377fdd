"""Quantizing each token into its slot of a paged cache. The rest of a slot keeps its values."""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.acl.storage import codes_of, rounded
from aclprobe.operators import Levels, Loose, NamedCall, data, op
from aclprobe.operators.families.common.blocks import blocks_along
from aclprobe.operators.families.common.microscaling import MX_BLOCK, MxMode, mx_blocks
from aclprobe.operators.families.common.pages import by_token, distinct_slots
from aclprobe.operators.families.common.quantizing import quantized, value_range
from aclprobe.operators.families.common.rotation import spliced
from aclprobe.operators.samples import Sample
from aclprobe.operators.tolerance import FLOAT32_NOISE

_MXFP8, _PER_TOKEN, _HIFLOAT8, _MXFP4 = range(4)  # the modes of the indexer's cache
_BF16_SCALES, _E8M0_SCALES, _FLOAT4 = range(3)  # the modes of the cache of keys and values
_FLOAT8S, _FLOAT4S = ("FLOAT8_E4M3FN", "FLOAT8_E5M2"), ("FLOAT4_E2M1", "FLOAT4_E1M2")
_LEAST_PEAK = 1e-4
_ROTATED = 64  # the last elements of a token
_GROUP = 64
_TWO_BF16_ROUNDINGS = 2.0**-7


def _stored(cache: Any, slots: Any, start: Loose) -> Loose:
    pages = by_token(cache.shape)
    return pages.written_loosely(cache, slots, spliced(pages.read(cache, np.maximum(slots, 0))[:, 0], start))


def _by_peaks(x: Any, size: int, dtype: str, noise: float, least_peak: float = 0) -> tuple[Loose, Any]:
    """The levels, and a scale for each `size` elements. A group of zeros stays as it is."""
    scales = np.maximum(np.abs(x).reshape(len(x), -1, size).max(-1), least_peak) / value_range(dtype)[1]
    scaled = x / np.repeat(np.where(scales == 0, 1, scales), size, 1)
    return quantized(scaled, noise * np.abs(scaled), dtype), scales


def _by_powers_of_two(x: Any, size: int, dtype: str, least_peak: float = 0) -> tuple[Loose, Loose]:
    mode = MxMode(dtype, algorithm=int(dtype in _FLOAT8S), least_peak=least_peak)
    return mx_blocks(x, mode, 0, [blocks_along(x.shape, -1, size)])


def _as_bytes(answer: Loose, dtype: str) -> Loose:
    """A byte may be anything if a value in it is in doubt. So may a zero, which has two codes."""
    rows, codes = len(answer.values), codes_of(rounded(answer.values, dtype), dtype)
    is_open = (answer.computed_slack() != 0) | (answer.values == 0)
    if dtype in _FLOAT4S:
        codes, is_open = codes[:, ::2] | codes[:, 1::2] << 4, is_open[:, ::2] | is_open[:, 1::2]
    codes = np.ascontiguousarray(codes).view(np.uint8).reshape(rows, -1)
    return Loose(codes, np.repeat(np.where(is_open, np.inf, 0), codes.size // is_open.size, 1))


def _hifloat8_bytes(x: Any, factor: float) -> Loose:
    return _as_bytes(quantized(x * factor, FLOAT32_NOISE * np.abs(x * factor), "HIFLOAT8", "round"), "HIFLOAT8")


def _for_indexer(
    cache: Any, scales: Any, x: Any, slots: Any, mode: int, to_powers: bool, factor: float, *, call: NamedCall
) -> list[Loose]:
    dtype, width = call.cache.dtype, x.shape[1]
    if mode == _HIFLOAT8:  # the kernel writes a scale, but computes none
        rows = _hifloat8_bytes(x, factor), Loose(np.zeros((len(x), 1)), np.full((len(x), 1), np.inf))
    elif mode != _PER_TOKEN:
        rows = _by_powers_of_two(x, MX_BLOCK, dtype, _LEAST_PEAK)
    else:
        if to_powers:
            levels, steps = _by_powers_of_two(x, width, dtype)
        else:
            levels, exact = _by_peaks(x, width, dtype, FLOAT32_NOISE)
            steps = Loose(exact, 0)
        rows = levels, Loose(steps.values, np.where(x.any(1, keepdims=True), steps.computed_slack(), np.inf))
    return [_stored(cache, slots, rows[0]), _stored(scales, slots, rows[1])]


def _slots(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return distinct_slots(draw, tensor, call.cache.shape[0] * call.cache.shape[1], may_skip=True)


def _pages(sample: Sample, tokens: int) -> tuple[int, int, int]:
    size = 128 if sample.is_large else sample.choice(4, 2)
    return tokens // size + sample.integer(1, 2), size, 1


def _indexer_call(sample: Sample) -> dict[str, Any]:
    mode, tokens = sample.choice(_PER_TOKEN, _MXFP8, _HIFLOAT8, _MXFP4), sample.size(most=8)
    width, pages = 128 if sample.is_large else sample.choice(64, 32, 128, 160), _pages(sample, tokens)
    dtype = "UINT8" if mode == _HIFLOAT8 else sample.choice(*(_FLOAT4S if mode == _MXFP4 else _FLOAT8S))
    count, scale_dtype = (width // MX_BLOCK, "FLOAT8_E8M0") if mode in (_MXFP8, _MXFP4) else (1, "FLOAT")
    return {
        "cache": sample.tensor((*pages, width + sample.choice(0, 32)), dtype),
        "scales": sample.tensor((*pages, count + sample.choice(0, 2)), scale_dtype),
        "x": sample.tensor((tokens, width), sample.choice("BF16", "FLOAT16")),
        "slots": sample.tensor((tokens,), "INT32"),
        "mode": mode,
        "toPowers": sample.chance(),
        "factor": sample.choice(1.0, 0.5, 3.0),
    }


_RULES = ["cache.rank == 4", "cache.shape[2] == 1", "x.rank == 2", "slots.shape == x.shape[:1]"]
_USUAL = ["x.numel > 0", "slots.numel <= cache.shape[0] * cache.shape[1]", "abs(factor) <= 1000"]
_PAIRED_AS_IN_KERNEL = f"(cache.dtype == UINT8) == (mode == {_HIFLOAT8})"
op(
    "IndexerQuantCache",
    "!cache !scales x slots mode:int toPowers:bool factor:float",
    _for_indexer,
    rules=[*_RULES, "0 <= mode <= 3", "scales.shape[:3] == cache.shape[:3]", f"x.shape[1] % {MX_BLOCK} == 0"],
    usual=[*_USUAL, _PAIRED_AS_IN_KERNEL],
    computes=_PAIRED_AS_IN_KERNEL,
    data={"slots": _slots},
    styles=data.TAME,
    samples=_indexer_call,
)


def _bf16_bytes(scales: Any) -> Loose:
    low, high = (rounded(scales * (1 + noise), "BF16") for noise in (-FLOAT32_NOISE, FLOAT32_NOISE))
    return _as_bytes(Levels(scales, low != high), "BF16")


def _compress(cache: Any, x: Any, slots: Any, group: int, mode: int, to_powers: bool, factor: float) -> Loose:
    """A slot holds the rotated elements, the levels of the others and their scales. Zeros follow BF16 scales."""
    plain, rotated = np.split(x, [-_ROTATED], 1)
    if mode == _FLOAT4:
        levels, exact = _by_peaks(plain, group, "FLOAT4_E2M1", _TWO_BF16_ROUNDINGS)
        parts = [_hifloat8_bytes(rotated, factor), _as_bytes(levels, "FLOAT4_E2M1"), _bf16_bytes(exact)]
    else:
        if to_powers:
            levels, powers = _by_powers_of_two(plain, _GROUP, "FLOAT8_E4M3FN", _LEAST_PEAK)
            scales = _as_bytes(powers, "BF16" if mode == _BF16_SCALES else "FLOAT8_E8M0")
        else:
            levels, exact = _by_peaks(plain, _GROUP, "FLOAT8_E4M3FN", FLOAT32_NOISE, _LEAST_PEAK)
            scales = _bf16_bytes(exact)
        parts = [_as_bytes(Loose(rotated, 0), "BF16"), _as_bytes(levels, "FLOAT8_E4M3FN"), scales]
    values, slack = np.hstack([part.values for part in parts]), np.hstack([part.computed_slack() for part in parts])
    padding = ((0, 0), (0, 0 if mode == _E8M0_SCALES else -values.shape[1] % 32))
    return _stored(cache, slots, Loose(np.pad(values, padding), np.pad(slack, padding)))


def _compressing_call(sample: Sample) -> dict[str, Any]:
    mode, tokens = sample.choice(_E8M0_SCALES, _BF16_SCALES, _FLOAT4), sample.size(most=8)
    width = 512 if sample.is_large else sample.choice(128, 256)
    return {
        "cache": sample.tensor((*_pages(sample, tokens), width + sample.choice(96, 128)), "UINT8"),
        "x": sample.tensor((tokens, width), "BF16"),
        "slots": sample.tensor((tokens,), sample.choice("INT32", "INT64")),
        "group": sample.choice(64, 32, 16) if mode == _FLOAT4 else _GROUP,
        "mode": mode,
        "toPowers": mode == _E8M0_SCALES or sample.chance(),
        "factor": sample.choice(1.0, 0.5, 3.0),
    }


op(
    "KvCompressEpilog",
    "!cache x slots group:int mode:int toPowers:bool factor:float",
    _compress,
    rules=[*_RULES, "0 <= mode <= 2", f"x.shape[1] > {_ROTATED}", f"mode != {_FLOAT4} or group in (16, 32, 64)"],
    usual=_USUAL,
    # FLOAT8_E8M0 cannot hold the scale that the kernel divides by, unless that is a power of two.
    computes=f"toPowers or mode != {_E8M0_SCALES}",
    data={"slots": _slots},
    styles=data.TAME,
    samples=_compressing_call,
)
