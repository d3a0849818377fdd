"""Compressor: each group of `ratio` tokens becomes one, by a softmax over the group for each channel.

With `overlap` 2, the group before takes part too, with the first half of its channels. A cache keeps the values and the
scores of earlier tokens, side by side.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.common.attention import FLASH, softmax
from aclprobe.operators.tolerance import ROUNDING

_PAGED, _RING = 1, 2  # the values of cacheMode
_NO_BLOCK = 0  # in the table of a paged cache: do not keep this token
_WEIGHTS, _SCALES = ("w_values", "w_scores"), ("x_scale", "values_scale", "scores_scale")


def _places(call: NamedCall, blocks: Any, tokens: Any) -> tuple[Any, Any]:
    """The block and the row of each token of one sequence."""
    size = call.cache.shape[1]
    return blocks[tokens // size] if call.cache_mode == _PAGED else np.full_like(tokens, blocks), tokens % size


def _tokens(call: NamedCall, groups: Any) -> Any:
    """[groups, ratio, overlap]. Those before the first group are negative."""
    own_groups = groups[:, None, None] + np.arange(call.overlap) - call.overlap + 1
    return own_groups * call.ratio + np.arange(call.ratio)[:, None]


def _sequences(call: NamedCall, inputs: dict[str, Any]) -> Iterator[tuple[int, int, int, Any, slice]]:
    """For each: its first row of x, its first token, its length, the groups that it completes, and their rows."""
    shape, row = call.x.shape, 0
    offsets = inputs["offsets"] if len(shape) == 2 else np.arange(shape[0] + 1) * shape[1]
    lengths = np.diff(offsets) if inputs["used"] is None else inputs["used"]
    starts = np.zeros_like(lengths) if inputs["starts"] is None else inputs["starts"]
    for at, (start, length) in enumerate(zip(starts.tolist(), lengths.tolist(), strict=True)):
        groups = np.arange(start // call.ratio, (start + length) // call.ratio)
        row = row if len(shape) == 2 else at * -(-shape[1] // call.ratio)
        yield int(offsets[at]), start, length, groups, slice(row, row + len(groups))
        row += len(groups)


def _groups(call: NamedCall, states: Any, first: int, groups: Any) -> tuple[Any, Any]:
    """Values and scores as [groups, ratio * overlap, D], with the halves in turn. `states` start at token `first`."""
    halves, tokens, width = np.arange(call.overlap), _tokens(call, groups), call.out.shape[-1]
    states = states.reshape(len(states), 2, call.overlap, width)
    values, scores = (states[np.maximum(tokens - first, 0), part, halves] for part in range(2))
    shape, is_missing = (len(groups), call.ratio * call.overlap, width), tokens[..., None] < 0
    return np.where(is_missing, 0, values).reshape(shape), np.where(is_missing, -np.inf, scores).reshape(shape)


def _compress(*, call: NamedCall, x: Any, cache: Any, bias: Any, table: Any, **inputs: Any) -> tuple[Loose | None, ...]:
    not_saved = (None, None) if "for_gradient" in inputs else ()
    if not x.size:
        return None, None, *not_saved
    ratio, back, width = call.ratio, call.ratio * (call.overlap - 1), call.out.shape[-1]
    states = x.reshape(-1, x.shape[-1]) @ np.concatenate([inputs["w_values"], inputs["w_scores"]]).T
    if "x_scale" in inputs:
        states *= inputs["x_scale"] * np.concatenate([inputs["values_scale"], inputs["scores_scale"]])
    updated, is_free = cache.copy(), np.zeros(cache.shape, bool)
    values, shares = np.zeros((2, call.out.numel // width, ratio * call.overlap, width), x.dtype)
    is_unused = np.ones((len(values), 1, 1), bool)
    for at, (offset, start, length, groups, rows) in enumerate(_sequences(call, inputs)):
        tokens, new = np.arange(start, start + length), states[offset : offset + length]
        new[:, bias.shape[1] :] += bias[tokens % ratio]
        if groups.size:
            first = max(start // ratio * ratio - back, 0)
            earlier = cache[_places(call, table[at], np.arange(first, start))]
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
    return Loose(updated, is_free), results[0], *(results[1:] if inputs.get("for_gradient") else not_saved)


def _backward(*, call: NamedCall, x: Any, dy: Any, shares: Any, values: Any, **inputs: Any) -> tuple[Any, ...]:
    """A token that came from the cache gets no gradient, and gives none to the bias."""
    ratio, overlap, width = call.ratio, call.overlap, dy.shape[-1]
    x, dy = x.reshape(-1, x.shape[-1]), dy.reshape(-1, 1, 1, width)
    shares, values = (each.reshape(-1, ratio, overlap, width) for each in (shares, values))
    of_states, of_bias = np.zeros((len(x), 2, overlap, width), x.dtype), np.zeros(shares.shape[1:], x.dtype)
    for offset, start, _, groups, rows in _sequences(call, inputs):
        tokens, of_values = _tokens(call, groups), dy[rows] * shares[rows]
        of_scores = of_values * (values[rows] - (shares[rows] * values[rows]).sum((1, 2), keepdims=True))
        is_new = tokens >= start
        places, halves = offset + tokens[is_new] - start, is_new.nonzero()[-1]
        of_states[places, 0, halves], of_states[places, 1, halves] = of_values[is_new], of_scores[is_new]
        of_bias += np.where(is_new[..., None], of_scores, 0).sum(0)

    def product(gradients: Any, other: Any) -> Loose:
        """A kernel rounds the gradients to the dtype of x before it multiplies them."""
        return Loose(gradients @ other, lambda: ROUNDING[call.x.dtype] * np.abs(gradients) @ np.abs(other))

    dx = product(of_states.reshape(len(x), -1), np.concatenate([inputs["w_values"], inputs["w_scores"]]))
    return dx, *(product(of_states[:, part].reshape(len(x), -1).T, x) for part in range(2)), of_bias


def _spans(draw: data.Draw, call: NamedCall) -> Any:
    return np.diff(draw.inputs["offsets"]) if len(call.x.shape) == 2 else np.full(*call.x.shape[:2])


def _offsets(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return np.append(0, data.partition("x.shape[0]", cumulative=True)(draw, Tensor((tensor.numel - 1,), "", ""), call))


def _starts(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    is_paged = vars(call).get("cache_mode") == _PAGED
    room = call.table.shape[1] * call.cache.shape[1] - _spans(draw, call) if is_paged else 5 * call.ratio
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


def _quantized_call(sample: Sample) -> dict[str, Any]:
    arguments = _call(sample)
    return {
        **arguments,
        **{name: sample.tensor(arguments[name].shape, "HIFLOAT8") for name in ("x", *_WEIGHTS)},
        **dict.fromkeys(_SCALES[1:], sample.tensor(arguments["bias"].shape[1:], "FLOAT")),
        "x_scale": sample.tensor((1,), "FLOAT"),
        "out": sample.tensor(arguments["out"].shape, "BF16"),
        "quant_mode": 1,
    }


def _backward_call(sample: Sample) -> dict[str, Any]:
    arguments = _call(sample)
    return arguments | {f"d{name}": arguments[name] for name in ("x", *_WEIGHTS, "bias")} | {"dy": arguments["out"]}


def _shares(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
    parts = 0.05 + draw.fractions(tensor.shape)
    return parts / parts.sum(-2, keepdims=True)


_BATCH = "(offsets.shape[0] - 1 if x.rank == 2 else x.shape[0])"
_PACKED_GROUPS = f"min(x.shape[0], x.shape[0] // ratio + {_BATCH})"
_GROUPS = f"(({_PACKED_GROUPS},) if x.rank == 2 else (x.shape[0], ceil_div(x.shape[1], ratio)))"
_WIDTH = "w_values.shape[0] // overlap"

_SAVED, _BIAS = f"{_GROUPS} + (overlap * ratio, {_WIDTH})", "(ratio, w_values.shape[0])"
_RULES = [
    "x.rank in (2, 3)",
    "ratio >= 1",
    "overlap in (1, 2)",
    "(offsets is None) == (x.rank == 3)",
    "w_values.shape[1:] == x.shape[-1:]",
    "w_values.shape[0] % overlap == 0",
    "w_scores.shape == w_values.shape",
    *(f"{name}.shape == ({_BATCH},)" for name in ("used", "starts")),
]
_NUMBERS = data.OrNonFinite(data.between(-1, 1))
_DATA: dict[str, data.Maker] = {
    "x": _NUMBERS,
    **dict.fromkeys(_WEIGHTS, data.between(-0.125, 0.125)),
    "offsets": _offsets,
    "starts": _starts,
    "used": lambda draw, _, call: draw.rng.integers(_spans(draw, call) // 2, _spans(draw, call) + 1),
}


def _define(
    name: str,
    signature: str,
    samples: Callable[[Sample], dict[str, Any]],
    rules: list[str],
    usual: list[str],
    makers: dict[str, data.Maker],
) -> None:
    op(
        name,
        signature,
        _compress,
        by_name=True,
        rules=[
            *_RULES,
            "cache.shape[2:] == (2 * w_values.shape[0],)",
            f"bias.shape == {_BIAS}",
            f"table.rank == (2 if cache_mode == {_PAGED} else 1)",
            f"table.shape[0] == {_BATCH}",
            *rules,
        ],
        usual=[
            "table is not None",
            "cache.shape[0] > table.numel",
            f"cache.shape[1] * table.shape[1] >= x.shape[-2] if cache_mode == {_PAGED}"
            " else cache.shape[1] >= overlap * ratio + x.shape[-2] - 1",
            "block_stride == cache.strides[0]",
            *usual,
        ],
        shapes={"out": f"{_GROUPS} + ({_WIDTH},)"},
        samples=samples,
        data={**_DATA, "cache": _NUMBERS, "bias": _NUMBERS, "table": _table, **makers},
        styles=data.SMALL,
        tolerance=FLASH,
    )


_OPERANDS, _LENGTHS = "x w_values w_scores", "offsets? used? starts?"
_OPTIONS = "ratio:int overlap:int cache_mode:int block_stride:int"

_define(
    "Compressor",
    f"{_OPERANDS} !cache bias table {_LENGTHS} {_OPTIONS} for_gradient:bool >out >shares? >values?",
    _call,
    rules=[f"not for_gradient or {name}.shape == {_SAVED}" for name in ("shares", "values")],
    usual=[f"{name}.dtype == x.dtype" for name in (*_WEIGHTS, "out")],
    makers={},
)
_define(
    "QuantCompressor",
    f"{_OPERANDS} !cache bias {' '.join(_SCALES)} table {_LENGTHS} quant_mode:int {_OPTIONS} >out",
    _quantized_call,
    rules=["x_scale.shape == (1,)", *(f"{name}.shape == w_values.shape[:1]" for name in _SCALES[1:])],
    usual=[],
    makers=dict.fromkeys(_SCALES, data.between(0.5, 1.5)),
)
op(
    "CompressorGrad",
    f"{_OPERANDS} dy shares values {_LENGTHS} ratio:int overlap:int >dx >dw_values >dw_scores >dbias",
    _backward,
    by_name=True,
    rules=[*_RULES, f"dy.shape == {_GROUPS} + ({_WIDTH},)", *(f"{x}.shape == {_SAVED}" for x in ("shares", "values"))],
    usual=[f"{name}.dtype == x.dtype" for name in (*_WEIGHTS, "dy", "dx", "dw_values", "dw_scores")],
    shapes={"dx": "x.shape", "dw_values": "w_values.shape", "dw_scores": "w_values.shape", "dbias": _BIAS},
    samples=_backward_call,
    data={**_DATA, "dy": _NUMBERS, "values": _NUMBERS, "shares": _shares},
    styles=data.SMALL,
    tolerance=FLASH,
)
