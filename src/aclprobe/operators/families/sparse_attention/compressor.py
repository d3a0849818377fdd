"""Compressor: each group of `ratio` tokens becomes one, by a softmax over the group for each channel.

With `overlap` 2, the group before takes part too, with the first half of its channels. A cache keeps the values and the
scores of earlier tokens, side by side.
"""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.common.attention import FLASH, softmax

_PAGED, _RING = 1, 2  # the values of cacheMode
_NO_BLOCK = 0  # in the table of a paged cache: do not keep this token


def _places(call: NamedCall, blocks: Any, tokens: Any) -> tuple[Any, Any]:
    """The block and the row of each token of one sequence."""
    size = call.cache.shape[1]
    return blocks[tokens // size] if call.cache_mode == _PAGED else np.full_like(tokens, blocks), tokens % size


def _groups(call: NamedCall, states: Any, first: int, groups: Any) -> tuple[Any, Any]:
    """Values and scores as [groups, ratio * overlap, D], with the halves in turn. `states` start at token `first`."""
    halves = np.arange(call.overlap)
    tokens = ((groups[:, None, None] + halves - call.overlap + 1) * call.ratio) + np.arange(call.ratio)[:, None]
    width = call.out.shape[-1]
    states = states.reshape(len(states), 2, call.overlap, width)
    values, scores = (states[np.maximum(tokens - first, 0), part, halves] for part in range(2))
    shape, is_missing = (len(groups), call.ratio * call.overlap, width), tokens[..., None] < 0
    return np.where(is_missing, 0, values).reshape(shape), np.where(is_missing, -np.inf, scores).reshape(shape)


def _compress(*, call: NamedCall, x: Any, cache: Any, bias: Any, table: Any, **inputs: Any) -> tuple[Loose | None, ...]:
    if not x.size:
        return None, None, None, None
    ratio, back, width = call.ratio, call.ratio * (call.overlap - 1), call.out.shape[-1]
    offsets = inputs["offsets"] if x.ndim == 2 else np.arange(len(x) + 1) * x.shape[1]
    lengths = np.diff(offsets) if inputs["used"] is None else inputs["used"]
    starts = np.zeros_like(lengths) if inputs["starts"] is None else inputs["starts"]
    states = x.reshape(-1, x.shape[-1]) @ np.concatenate([inputs["w_values"], inputs["w_scores"]]).T
    updated, is_free = cache.copy(), np.zeros(cache.shape, bool)
    values, shares = np.zeros((2, call.out.numel // width, ratio * call.overlap, width), x.dtype)
    is_unused, row = np.ones((len(values), 1, 1), bool), 0
    for at, (start, length) in enumerate(zip(starts.tolist(), lengths.tolist(), strict=True)):
        tokens, new = np.arange(start, start + length), states[offsets[at] : offsets[at] + length]
        new[:, bias.shape[1] :] += bias[tokens % ratio]
        first, groups = max(start // ratio * ratio - back, 0), np.arange(start // ratio, (start + length) // ratio)
        if groups.size:
            earlier = cache[_places(call, table[at], np.arange(first, start))]
            row = row if x.ndim == 2 else at * call.out.shape[1]
            rows, row = slice(row, row + len(groups)), row + len(groups)
            values[rows], scores = _groups(call, np.concatenate([earlier, new]), first, groups)
            shares[rows], is_unused[rows] = softmax(scores.swapaxes(1, 2)).probabilities.swapaxes(1, 2), False
        blocks, places = _places(call, table[at], tokens)
        is_kept = blocks != _NO_BLOCK
        if call.cache_mode == _RING:  # it need not keep what no later group reads
            is_kept = tokens >= (start + length) // ratio * ratio - back
            is_free[blocks[~is_kept], places[~is_kept]] = True
        updated[blocks[is_kept], places[is_kept]] = new[is_kept]
    out = (values * shares).sum(1, keepdims=True)
    results = [Loose(each, np.broadcast_to(is_unused, each.shape)) for each in (out, shares, values)]
    return Loose(updated, is_free), results[0], *(results[1:] if call.for_gradient else (None, None))


def _spans(draw: data.Draw, call: NamedCall) -> Any:
    return np.diff(draw.inputs["offsets"]) if len(call.x.shape) == 2 else np.full(*call.x.shape[:2])


def _offsets(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return np.append(0, data.partition("x.shape[0]", cumulative=True)(draw, Tensor((tensor.numel - 1,), "", ""), call))


def _starts(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    room = (
        call.table.shape[1] * call.cache.shape[1] - _spans(draw, call) if call.cache_mode == _PAGED else 5 * call.ratio
    )
    return draw.rng.integers(0, np.maximum(room, 0) + 1, tensor.shape)


def _table(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return np.resize(1 + draw.rng.permutation(call.cache.shape[0] - 1), tensor.shape)


def _call(sample: Sample) -> dict[str, Any]:
    is_packed, is_a5, batch = sample.choice(False, True), sample.soc == "A5", sample.integer(1, 2)
    width, overlap, ratio, hidden = 128, sample.choice(2, 1), sample.choice(4, 2, 8), 1024
    if sample.is_large:
        (width, overlap, ratio), hidden = sample.choice((512, 2, 4), (128, 2, 4), (512, 1, 128)), 4096
    tokens, mode = sample.integer(ratio, 3 * ratio), sample.choice(_PAGED, _RING) if is_a5 else _PAGED
    rows, dtype = (batch * tokens,) if is_packed else (batch, tokens), sample.choice("BF16", "FLOAT16")
    block = sample.choice(8, 16, 3) if mode == _PAGED else overlap * ratio + rows[-1]
    table = sample.tensor((batch, -(-(rows[-1] + 3 * ratio) // block)) if mode == _PAGED else (batch,), "INT32")
    groups = (min(rows[0], rows[0] // ratio + batch),) if is_packed else (batch, -(-tokens // ratio))
    each = sample.tensor((batch,), "INT32")
    return {
        "x": sample.tensor((*rows, hidden), dtype),
        **dict.fromkeys(("w_values", "w_scores"), sample.tensor((overlap * width, hidden), dtype)),
        "cache": sample.tensor((table.numel + 1, block, 2 * overlap * width), "FLOAT"),
        "bias": sample.tensor((ratio, overlap * width), "FLOAT"),
        "offsets": sample.tensor((batch + 1,), "INT32") if is_packed else None,
        "table": table,
        "used": each if sample.chance(0.3) else None,
        "starts": each if sample.chance(0.8) else None,
        "out": sample.tensor((*groups, width), dtype),
        **dict.fromkeys(("shares", "values"), sample.tensor((*groups, overlap * ratio, width), "FLOAT")),
        "ratio": ratio,
        "overlap": overlap,
        "cache_mode": mode,
        "block_stride": block * 2 * overlap * width,
        "for_gradient": is_a5 and sample.chance(),
    }


_BATCH = "(offsets.shape[0] - 1 if x.rank == 2 else x.shape[0])"
_PACKED_GROUPS = f"min(x.shape[0], x.shape[0] // ratio + {_BATCH})"
_GROUPS = f"(({_PACKED_GROUPS},) if x.rank == 2 else (x.shape[0], ceil_div(x.shape[1], ratio)))"
_WIDTH = "w_values.shape[0] // overlap"

op(
    "Compressor",
    "x w_values w_scores !cache bias table offsets? used? starts? ratio:int overlap:int cache_mode:int"
    " block_stride:int for_gradient:bool >out >shares? >values?",
    _compress,
    by_name=True,
    rules=[
        "x.rank in (2, 3)",
        "ratio >= 1",
        "overlap in (1, 2)",
        "(offsets is None) == (x.rank == 3)",
        "w_values.shape[1:] == x.shape[-1:]",
        "w_values.shape[0] % overlap == 0",
        "w_scores.shape == w_values.shape",
        "cache.shape[2:] == (2 * w_values.shape[0],)",
        "bias.shape == (ratio, w_values.shape[0])",
        f"table.rank == (2 if cache_mode == {_PAGED} else 1)",
        f"table.shape[0] == {_BATCH}",
        *(f"{name}.shape == ({_BATCH},)" for name in ("used", "starts")),
        *(f"not for_gradient or {x}.shape == {_GROUPS} + (overlap * ratio, {_WIDTH})" for x in ("shares", "values")),
    ],
    usual=[
        "table is not None",
        "cache.shape[0] > table.numel",
        f"cache.shape[1] * table.shape[1] >= x.shape[-2] if cache_mode == {_PAGED}"
        " else cache.shape[1] >= overlap * ratio + x.shape[-2] - 1",
        "block_stride == cache.strides[0]",
        *(f"{name}.dtype == x.dtype" for name in ("w_values", "w_scores", "out")),
    ],
    shapes={"out": f"{_GROUPS} + ({_WIDTH},)"},
    samples=_call,
    data={
        **dict.fromkeys(("x", "cache", "bias"), data.OrNonFinite(data.between(-1, 1))),
        **dict.fromkeys(("w_values", "w_scores"), data.between(-0.125, 0.125)),
        "table": _table,
        "offsets": _offsets,
        "starts": _starts,
        "used": lambda draw, _, call: draw.rng.integers(_spans(draw, call) // 2, _spans(draw, call) + 1),
    },
    styles=data.SMALL,
    tolerance=FLASH,
)
