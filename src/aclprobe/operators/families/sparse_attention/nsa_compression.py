"""NsaCompress: each window of a sequence's tokens becomes one token, by a sum with a weight for each place and head."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from aclprobe.operators import SUM, Sample, data, op
from aclprobe.operators.families.common.attention_rules import are_ends


def _windows(ends: Any, size: int, stride: int) -> Any:
    """[windows, size]: the tokens of each."""
    starts = [np.arange(start, end - size + 1, stride) for start, end in pairwise((0, *ends))]
    return np.concatenate(starts)[:, None] + np.arange(size)


def _compressed(windows: Any, weight: Any) -> Any:
    return np.einsum("wlnd,ln->wnd", windows, weight)


def _compress(*, x: Any, weight: Any, ends: Any, size: int, stride: int, **_: Any) -> Any:
    return _compressed(x[_windows(ends, size, stride)], weight)


def _backward(*, dy: Any, x: Any, weight: Any, ends: Any, size: int, stride: int, **_: Any) -> tuple[Any, Any]:
    windows, dx = _windows(ends, size, stride), np.zeros_like(x)
    for place in range(size):
        dx[windows[:, place]] += dy * weight[place, :, None]
    return dx, np.einsum("wlnd,wnd->ln", x[windows], dy)


def _into_cache(
    *, x: Any, weight: Any, slots: Any, lengths: Any, table: Any, size: int, stride: int, cache: Any, **_: Any
) -> Any:
    """Only a sequence whose last token ends a window writes to the cache."""
    lengths, cache = np.array(lengths), cache.copy()
    ready = np.flatnonzero((lengths >= size) & ((lengths - size) % stride == 0))
    tokens = (lengths[ready] - size)[:, None] + np.arange(size)
    blocks = table[ready[:, None], tokens // x.shape[1]]
    cache[slots[ready]] = _compressed(x[blocks, tokens % x.shape[1]], weight)
    return cache


def _sizes(sample: Sample) -> tuple[int, int, str]:
    heads, width = (4, sample.choice(192, 128)) if sample.is_large else (sample.integer(1, 3), sample.size(16, 48))
    return heads, width, sample.choice("FLOAT16", "BF16")


def _training_call(sample: Sample, least_overlap: int) -> dict[str, Any]:
    (heads, width, dtype), stride = _sizes(sample), sample.choice(16, 32)
    size = stride + least_overlap + sample.choice(0, 16)
    lengths = [size + sample.integer(0, 1000 if sample.is_large else 40) for _ in range(sample.integer(1, 3))]
    ends = tuple(accumulate(lengths))
    return {
        **dict.fromkeys(("x", "dx"), sample.tensor((ends[-1], heads, width), dtype)),
        **dict.fromkeys(("weight", "dweight"), sample.tensor((size, heads), dtype)),
        **dict.fromkeys(("out", "dy"), sample.tensor((len(_windows(ends, size, stride)), heads, width), dtype)),
        "ends": ends,
        "layout": "TND",
        "size": size,
        "stride": stride,
        "length_type": 0,
    }


def _cache_call(sample: Sample) -> dict[str, Any]:
    (heads, width, dtype), stride, page = _sizes(sample), sample.choice(16, 32), sample.choice(64, 128)
    size, batch = stride + sample.choice(0, 16, 32), sample.integer(1, 3)
    steps = 60 if sample.is_large else 4
    lengths = [size + stride * sample.integer(0, steps) - (at > 0 and sample.chance(0.3)) for at in range(batch)]
    count = -(-max(lengths) // page)
    return {
        "x": sample.tensor((batch * count, page, heads, width), dtype),
        "weight": sample.tensor((size, heads), dtype),
        "slots": sample.tensor((batch,), "INT32"),
        "table": sample.tensor((batch, count), "INT32"),
        "cache": sample.tensor((batch * count * page // stride + 1, heads, width), dtype),
        "lengths": tuple(lengths),
        "layout": "TND",
        "size": size,
        "stride": stride,
        "length_type": 1,
        "page": page,
    }


_WINDOW_RULES = ["size >= 1", "stride >= 1", "weight.shape == (size, x.shape[-2])"]
_TRAINING_RULES = ["x.rank == 3", *_WINDOW_RULES, "ends is not None", *are_ends("ends", "x.shape[0]")]
_COUNT = "sum(max((b - a - size) // stride + 1, 0) for a, b in zip((0,) + ends[:-1], ends))"
_NUMBERS = "size:int stride:int length_type:int"
_WORK = "x.numel * size // stride"

op(
    "NsaCompress",
    f"x weight ends:ints layout?:str {_NUMBERS} >out",
    _compress,
    by_name=True,
    rules=_TRAINING_RULES,
    shapes=f"({_COUNT},) + x.shape[1:]",
    work=_WORK,
    samples=lambda sample: _training_call(sample, 0),
    styles=data.SMALL,
    tolerance=SUM,
)
op(
    "NsaCompressGrad",
    f"dy x weight ends:ints {_NUMBERS} layout?:str >dx >dweight",
    _backward,
    by_name=True,
    rules=[*_TRAINING_RULES, f"dy.shape == ({_COUNT},) + x.shape[1:]"],
    usual=["dy.dtype == x.dtype", "dy.numel > 0"],
    shapes={"dx": "x.shape", "dweight": "weight.shape"},
    work=_WORK,
    samples=lambda sample: _training_call(sample, 16),
    styles=data.SMALL,
    tolerance=SUM,
)
op(
    "NsaCompressWithCache",
    f"x weight slots lengths:ints table layout?:str {_NUMBERS} page:int !cache",
    _into_cache,
    by_name=True,
    rules=[
        *_WINDOW_RULES,
        "cache.shape[1:] == x.shape[-2:]",
        "slots.shape == (len(lengths),)",
        "table is None or (x.rank == 4 and x.shape[1] == page)",
        "table.rank == 2",
        "table.shape[0] == len(lengths)",
        "table is None or all(0 <= n <= table.shape[1] * page for n in lengths)",
    ],
    usual=["table is not None", "lengths is not None", "len(lengths) <= cache.shape[0]"],
    samples=_cache_call,
    data={"slots": data.indices("cache.shape[0]", unique=True), "table": data.indices("x.shape[0]", unique=True)},
    styles=data.SMALL,
    tolerance=SUM,
)
