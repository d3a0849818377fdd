"""Mixtures of experts where a map of tokens by experts says who gets what.

The rows are sorted by expert. Without padding, `places` gives each token's rows, and -1 for a place that is not used.
With padding every expert has the same number of rows, and `places` gives each row's token.
"""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import MOVED, SUM, Leading, NamedCall, data, op
from aclprobe.operators.families.common.layers import SCATTERED, shaped
from aclprobe.operators.families.language_models._expert_rows import DROPPED, float_dtype, mixture_sizes, picked
from aclprobe.operators.samples import Sample


def _by_expert(routes: Any, count: int, padded: bool) -> tuple[Any, Any]:
    """Each row's expert and token. An expert's spare rows are filled with the first tokens that it did not get."""
    if not padded:
        experts, tokens = np.nonzero(routes.T)
        return experts, tokens
    tokens = np.argsort(routes.T == 0, 1, kind="stable")[:, : count // routes.shape[1]]
    return _padded_experts(tokens.size, len(tokens)), tokens.reshape(-1)


def _by_token(routes: Any, values: Any, count: int, filler: int) -> Any:
    """A value for each route, in the order of the tokens, as one row of `count` places for each token."""
    tokens, experts = np.nonzero(routes)
    result = np.full((len(routes), count), filler, values.dtype)
    result[tokens, np.cumsum(routes != 0, 1)[tokens, experts] - 1] = values
    return result


def _places(routes: Any, count: int, padded: bool) -> Any:
    tokens = _by_expert(routes, count, padded)[1]
    return tokens if padded else _by_token(routes, np.argsort(tokens, kind="stable"), count // len(routes), DROPPED)


def _permute(x: Any, routes: Any, scales: Any, _: int, padded: bool, *, call: NamedCall) -> tuple[Any, ...]:
    experts, tokens = _by_expert(routes, call.places.numel, padded)
    row_scales = None if scales is None else Leading(scales.reshape(routes.shape)[tokens, experts])
    return Leading(x[tokens]), row_scales, _places(routes, call.places.numel, padded)


def _summed(rows: Any, places: Any, call: NamedCall, weights: Any = 1) -> Any:
    if not call.padded:
        return (picked(rows, places.reshape(call.x.shape[0], -1)) * weights).sum(1)
    total = np.zeros(call.x.shape, rows.dtype)
    np.add.at(total, places, rows * weights)
    return total


def _padded_experts(count: int, experts: int) -> Any:
    return np.arange(count) // (count // experts)


def _on_map(values: Any, tokens: Any, experts: Any, shape: tuple[int, ...]) -> Any:
    result = np.zeros(shape, values.dtype)
    result[tokens, experts] = values[: len(tokens)]
    return result


def _permute_backward(rows: Any, rowScales: Any, places: Any, routes: Any, *_: Any, call: NamedCall) -> tuple[Any, Any]:
    if rowScales is None:
        return _summed(rows, places, call), None
    experts, tokens = (_padded_experts(len(rows), call.experts), places) if call.padded else np.nonzero(routes.T)
    return _summed(rows, places, call), _on_map(rowScales, tokens, experts, call.scalesGrad.shape)


def _unpermute(rows: Any, places: Any, routes: Any, scales: Any, padded: bool, _: Any, *, call: NamedCall) -> Any:
    """Without padding no indices are written, and the scales come in the order of the tokens."""
    if not padded:
        if scales is None:
            return _summed(rows, places, call), None, None, None
        used = scales[routes != 0]
        weights = _by_token(routes, used, len(places) // len(routes), 0)[..., None]
        return _summed(rows, places, call, weights), None, None, Leading(used)
    order = np.argsort(places, kind="stable")
    if scales is None:
        return _summed(rows, places, call), order, places[order], None
    row_scales = scales[places, _padded_experts(len(rows), scales.shape[1])]
    return _summed(rows, places, call, row_scales[:, None]), order, places[order], row_scales


def _unpermute_backward(
    x: Any, order: Any, owners: Any, routes: Any, rows: Any, scales: Any, padded: bool, _: Any
) -> Any:
    spread = np.zeros((len(order), x.shape[1]), x.dtype)
    spread[order] = x[owners]
    if scales is None:
        return spread, None
    experts, tokens = np.nonzero(routes.T)
    if padded:
        experts, tokens = _padded_experts(len(order), scales.shape[1]), owners[np.argsort(order)]
    of_rows = spread[: len(tokens)] * scales[tokens, experts][:, None]
    return Leading(of_rows), _on_map((spread * rows).sum(1), tokens, experts, scales.shape)


def _routes(call: NamedCall) -> Any:
    """The map follows from the sizes, since tensors that are made before it must agree with it."""
    tokens, count = call.x.shape[0], call.rows.shape[0] if call.rows else call.rowsGrad.shape[0]
    per_token = -(-count // max(tokens, 1))
    experts = call.routes.shape[1] if call.routes else getattr(call, "experts", count if call.padded else per_token + 1)
    ranks = np.random.default_rng([tokens, count, experts]).random((tokens, experts))
    if call.padded:
        return np.argsort(ranks, 0) < count // max(experts, 1)
    return np.argsort(ranks, 1) < per_token


def _sorted_places(_: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return _places(_routes(call), tensor.numel, call.padded)


def _row_tokens(tensor: Tensor, call: NamedCall) -> Any:
    return _by_expert(_routes(call), tensor.numel, call.padded)[1]


def _call(sample: Sample, needs_map: bool = False) -> dict[str, Any]:
    padded, dtype, is_weighted = sample.choice(False, True), float_dtype(sample), sample.chance(0.7)
    tokens, experts, per_token, width = mixture_sizes(sample)
    count = experts * sample.integer(1, 1 if sample.is_large else tokens) if padded else tokens * per_token
    scale_dtype = sample.choice(dtype, "FLOAT") if dtype == "BF16" else dtype
    scales, row_scales = sample.tensor((tokens, experts), scale_dtype), sample.tensor((count,), scale_dtype)
    rows, places = sample.tensor((count, width), dtype), sample.tensor((count,), "INT32")
    return {
        "x": sample.tensor((tokens, width), dtype),
        "rows": rows,
        "rowsGrad": rows,
        "usedScales": row_scales if is_weighted else sample.tensor((0,), dtype),
        **dict.fromkeys(("places", "order", "owners"), places),
        **({"scales": scales, "scalesGrad": scales, "rowScales": row_scales} if is_weighted else {}),
        "routes": sample.tensor(scales.shape, sample.choice("BOOL", "INT8")) if is_weighted or needs_map else None,
        "kept": count,
        "padded": padded,
        "experts": experts,
        "tokens": tokens,
        "restored": (tokens, width),
    }


def _backward_call(sample: Sample) -> dict[str, Any]:
    call = _call(sample)
    return call if "scales" in call else {**call, "rows": None}


def _count_rules(count: str, experts: str) -> list[str]:
    return [
        "x.rank == 2",
        "routes.shape[0] == x.shape[0]",
        f"{count} % ({experts} if padded else x.shape[0]) == 0",
        f"{count} <= x.shape[0] * {experts}",
    ]


_ROWS = ["places.shape == rows.shape[:1]", "rows.shape[1:] == x.shape[1:]"]
_WEIGHTED = ["scales is None or routes is not None", "scales.shape == routes.shape"]
_USUAL = ["x.numel > 0", "routes.numel > 0", "rows.numel > 0", "rows.dtype == x.dtype"]
_ROUTES: dict[str, data.Maker] = {"routes": lambda _, __, call: _routes(call)}
_SHARE = "(routes.shape[1] if padded else x.shape[0])"
op(
    "MoeTokenPermuteWithRoutingMap",
    "x routes scales? kept:int padded:bool >rows >rowScales? >places",
    _permute,
    rules=[*_count_rules("places.numel", "routes.shape[1]"), *_ROWS, f"places.numel == kept // {_SHARE} * {_SHARE}"],
    usual=[*_USUAL, "scales.shape == routes.shape"],
    data=_ROUTES,
    tolerance=MOVED,
    samples=partial(_call, needs_map=True),
)
_summing = partial(op, data={**_ROUTES, "places": _sorted_places}, tolerance=SCATTERED, styles=data.SMALL)
_summing(
    "MoeTokenPermuteWithRoutingMapGrad",
    "rows rowScales? places routes? experts:int tokens:int padded:bool >x >scalesGrad?",
    _permute_backward,
    rules=[
        *_count_rules("places.numel", "experts"),
        *_ROWS,
        "rowScales.shape == places.shape",
        "rowScales is None or scalesGrad is not None",
        "rowScales is None or padded or routes is not None",
    ],
    usual=[*_USUAL, "experts <= 1024"],
    samples=partial(_call, needs_map=True),
)
_summing(
    "MoeTokenUnpermuteWithRoutingMap",
    "rows places routes? scales? padded:bool restored?:ints >x >order >owners >usedScales",
    _unpermute,
    rules=[
        *_count_rules("places.numel", "routes.shape[1]"),
        *_ROWS,
        *_WEIGHTED,
        "restored == x.shape",
        *(f"not padded or {name}.shape == places.shape" for name in ("order", "owners")),
        "scales is None or usedScales.shape == places.shape",
    ],
    usual=[*_USUAL, "usedScales.dtype == scales.dtype", *shaped("places.shape", "order owners")],
    samples=_call,
)
op(
    "MoeTokenUnpermuteWithRoutingMapGrad",
    "x order owners routes? rows? scales? padded:bool restored?:ints >rowsGrad >scalesGrad?",
    _unpermute_backward,
    rules=[
        *_count_rules("order.numel", "routes.shape[1]"),
        *_WEIGHTED,
        "owners.shape == order.shape",
        "scales is None or rows is not None",
        "rows.shape == rowsGrad.shape",
        "scalesGrad.shape == scales.shape",
    ],
    usual=[*_USUAL, "order.numel > 0"],
    shapes={"rowsGrad": "(order.numel, x.shape[1])"},
    data={
        **_ROUTES,
        "order": lambda _, tensor, call: np.argsort(_row_tokens(tensor, call), kind="stable"),
        "owners": lambda _, tensor, call: np.sort(_row_tokens(tensor, call)),
    },
    tolerance=SUM,
    styles=data.SMALL,
    samples=_backward_call,
)
