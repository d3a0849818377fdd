"""Kimi delta attention: the delta rule with a gate for each channel of the key, and what its backward pass needs."""

from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, Sample, Tolerance, data, op
from aclprobe.operators.families.common.curves import sigmoid, softplus
from aclprobe.operators.families.common.layers import given
from aclprobe.operators.families.linear_attention._delta import DELTA_DATA, of_chunks

_LAYOUTS = ("BSND", "BNSD", "TND", "NTD")
_HEADS_FIRST = ("BNSD", "NTD")


def _by_head(x: Any, layout: str) -> Any:
    """As (batch, head, token, size)."""
    x = x if len(layout) == 4 else x[None]
    return x if layout in _HEADS_FIRST else x.swapaxes(1, 2)


def _log_decay(gate: Any, args: Any) -> Any:
    if not args.activates:
        return gate
    rate = np.exp(args.logRate)[:, None, None]
    gate = gate if args.gateBias is None else gate + args.gateBias.reshape(len(rate), 1, -1)
    return args.bound * sigmoid(rate * gate) if args.isBounded else -rate * softplus(gate)


def _chunk(operands: list[Any], state: Any, args: Any) -> tuple[list[Any], Any]:
    """The results that have a row for each token, in the order of the outputs, and the next state."""
    query, key, value, gate, beta = operands
    sums, length = gate.cumsum(-2), key.shape[-2]
    # Above the diagonal the exponent would overflow.
    decayed = key[..., None, :, :] * np.exp(np.minimum(sums[..., None, :] - sums[..., None, :, :], 0))
    scores = np.tril((decayed @ query[..., None])[..., 0]) * args.scale
    overlaps = np.tril((decayed @ key[..., None])[..., 0], -1) * beta
    inverse = np.tril(np.linalg.inv(overlaps + np.eye(length, dtype=overlaps.dtype)))
    w, u = inverse @ (beta * key * np.exp(sums)), inverse @ (beta * value)
    queries, keys, values = query * np.exp(sums), decayed[..., -1, :, :], u - w @ state
    out = args.scale * queries @ state + scores @ values
    squares = [np.pad(x, [(0, 0)] * 3 + [(0, args.chunk - length)]) for x in (scores, inverse)]
    state = np.exp(sums[..., -1, :, None]) * state + keys.swapaxes(-1, -2) @ values
    return [out, sums / np.log(2), *squares, w, u, queries, keys, values], state


def _attend(call: NamedCall, **arguments: Any) -> list[Any]:
    args = SimpleNamespace(**arguments)
    query, key, value, gate, beta = (
        _by_head(x, args.layout) for x in (args.query, args.key, args.value, args.gate, args.beta[..., None])
    )
    (batch, heads, tokens, width), group = value.shape, value.shape[1] // key.shape[1]
    operands = (query.repeat(group, 1), key.repeat(group, 1), value, _log_decay(gate, args), beta)
    bounds = list(pairwise(given(args.starts, (0, tokens))))
    states = np.zeros((len(bounds), batch, heads, key.shape[-1], width), value.dtype)
    if args.states is not None:
        states[:] = (args.states.swapaxes(-1, -2) if args.valueFirst else args.states).reshape(states.shape)
    rows, before, filled = [], [], []
    for sequence, (start, stop) in enumerate(bounds):
        for first in range(start, stop, args.chunk):
            span = slice(first, min(first + args.chunk, stop))
            before.append(states[sequence].copy())
            results, states[sequence] = _chunk([x[:, :, span] for x in operands], before[-1], args)
            rows.append(results)
            filled += [span.stop - first] * (span.stop - first)
    dtype, (out, sums, *others) = call.query.dtype, (np.concatenate(parts, 2) for parts in zip(*rows, strict=True))
    finals, history = (
        of_chunks(x.swapaxes(-1, -2) if args.valueFirst else x, dtype, (-2, -1)) for x in (states, np.stack(before, 1))
    )
    is_spare = np.arange(args.chunk) >= np.array(filled)[:, None]
    squares = [_with_spare_columns(of_chunks(x, dtype), is_spare) for x in others[:2]]
    return [
        of_chunks(out.swapaxes(1, 2), dtype),
        finals,
        sums,
        *squares,
        *(of_chunks(x, dtype) for x in others[2:]),
        history,
    ]


def _with_spare_columns(square: Loose, is_spare: Any) -> Loose:
    """The page does not say what lies past the end of a short chunk."""
    return Loose(square.values, lambda: np.where(is_spare, np.inf, square.computed_slack()))


def _gate(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return (data.between(-4, 0) if call.activates else DELTA_DATA["gate"])(draw, tensor, call)


def _call(sample: Sample) -> dict[str, Any]:
    layout, dtype, chunk = sample.choice(*_LAYOUTS), sample.choice("BF16", "FLOAT16"), sample.choice(64, 128)
    heads, group, depth, width = sample.integer(1, 2), sample.choice(1, 2), sample.choice(16, 32), sample.choice(16, 32)
    lengths = [sample.integer(1, 9) for _ in range(sample.integer(1, 3))]
    if sample.is_large:
        heads, group, depth, width = 4, 1, 128, 128
    elif sample.chance(0.2):
        heads, lengths[0] = 1, lengths[0] + chunk
    is_ragged = sample.chance()
    lengths = lengths if is_ragged else lengths[:1]
    batch = () if len(layout) == 3 else (1 if is_ragged else sample.integer(1, 2),)
    tokens, wide, value_first = sum(lengths), heads * group, sample.chance()
    chunks = [(sequence, at) for sequence, length in enumerate(lengths) for at in range(-(-length // chunk))]
    state = (wide, width, depth) if value_first else (wide, depth, width)
    states = sample.tensor((len(lengths) * (batch or (1,))[0], *state), "FLOAT")

    def given_as(count: int, *size: int, dtype: str = dtype) -> Tensor:
        return sample.tensor((*batch, *((count, tokens) if layout in _HEADS_FIRST else (tokens, count)), *size), dtype)

    def saved(size: int, dtype: str = dtype) -> Tensor:
        return sample.tensor((*batch, wide, tokens, size), dtype)

    call = {
        **dict.fromkeys(("query", "key"), given_as(heads, depth)),
        "value": given_as(wide, width),
        "gate": given_as(wide, depth, dtype=sample.choice("FLOAT", "BF16")),
        "beta": given_as(wide, dtype=sample.choice("FLOAT", "BF16")),
        "states": states if sample.chance() else None,
        "starts": (0, *np.cumsum(lengths).tolist()) if is_ragged else None,
        "chunks": sum(chunks, ()) if is_ragged and sample.chance() else None,
        "out": sample.tensor((*batch, tokens, wide, width), dtype),
        **dict.fromkeys(("scores", "inverse"), saved(chunk)),
        "layout": layout,
        "scale": depth**-0.5,
        "chunk": chunk,
        "valueFirst": value_first,
        "bound": -5.0,
        "activates": sample.chance(),
        "isBounded": sample.chance(),
    }
    if call["activates"]:
        call["logRate"] = sample.tensor((wide,), "FLOAT")
        call["gateBias"] = sample.tensor((wide * depth,), "FLOAT") if sample.chance() else None
    optional = {"finals": states, "sums": saved(depth, "FLOAT"), "u": saved(width), "values": saved(width)}
    optional |= dict.fromkeys(("w", "queries", "keys"), saved(depth))
    optional["history"] = sample.tensor((*batch, len(chunks), *state), dtype)
    return call | {name: tensor for name, tensor in optional.items() if not sample.chance(0.3)}


_HEAD_AXIS, _TOKEN_AXIS = f"-3 if layout in {_HEADS_FIRST} else -2", f"-2 if layout in {_HEADS_FIRST} else -3"
_HEADS, _TOKENS, _BATCH = f"value.shape[{_HEAD_AXIS}]", f"query.shape[{_TOKEN_AXIS}]", "query.shape[:-3]"
_DEPTH, _WIDTH = "query.shape[-1]", "value.shape[-1]"
_STATE = f"(({_HEADS}, {_WIDTH}, {_DEPTH}) if valueFirst else ({_HEADS}, {_DEPTH}, {_WIDTH}))"
_STATES = f"(prod({_BATCH}) if starts is None else len(starts) - 1,) + {_STATE}"
_CHUNKS = "sum(ceil_div(b - a, chunk) for a, b in zip(starts, starts[1:]))"
_SAVED = {"sums w queries keys": _DEPTH, "u values": _WIDTH, "scores inverse": "chunk"}

op(
    "ChunkKdaFwd",
    "query key value gate beta logRate? gateBias? states? starts?:ints chunks?:ints layout:str scale:float chunk:int"
    " isBounded:bool bound:float activates:bool valueFirst:bool"
    " >out >finals? >sums? >scores >inverse >w? >u? >queries? >keys? >values? >history?",
    _attend,
    by_name=True,
    shapes={
        "out": f"{_BATCH} + ({_TOKENS}, {_HEADS}, {_WIDTH})",
        "finals": _STATES,
        "history": f"{_BATCH} + (ceil_div({_TOKENS}, chunk) if starts is None else {_CHUNKS},) + {_STATE}",
        **{x: f"{_BATCH} + ({_HEADS}, {_TOKENS}, {size})" for names, size in _SAVED.items() for x in names.split()},
    },
    rules=[
        f"layout in {_LAYOUTS}",
        "chunk > 0",
        "query.numel > 0",
        "query.rank == (4 if layout in ('BSND', 'BNSD') else 3)",
        "key.shape == query.shape",
        f"value.shape[:-3] == {_BATCH}",
        f"value.shape[{_TOKEN_AXIS}] == {_TOKENS}",
        f"{_HEADS} % query.shape[{_HEAD_AXIS}] == 0",
        f"gate.shape == value.shape[:-1] + ({_DEPTH},)",
        "beta.shape == value.shape[:-1]",
        f"states.shape == {_STATES}",
        "not activates or logRate is not None",
        f"not activates or logRate.shape == ({_HEADS},)",
        f"not activates or gateBias.shape == ({_HEADS} * {_DEPTH},)",
        f"starts is None or prod({_BATCH}) == 1",
        f"starts is None or (len(starts) >= 2 and starts[0] == 0 and starts[-1] == {_TOKENS})",
        "starts is None or all(a <= b for a, b in zip(starts, starts[1:]))",
        f"chunks is None or len(chunks) == 2 * {_CHUNKS}",
    ],
    usual=["abs(scale) <= 1"],
    work=f"gate.numel * min({_TOKENS}, chunk) // 4",
    data={**DELTA_DATA, "gate": _gate, "logRate": data.between(-1, 0), "gateBias": data.between(-2, 0)},
    styles=data.SMALL,
    nonfinite="spreading",
    tolerance=Tolerance(noise=0),
    samples=_call,
)
