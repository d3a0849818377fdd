"""Choosing each token's experts, sorting tokens by expert, and the gradients of both."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.arrays import Array
from aclprobe.operators import CLOSE, MOVED, SUM, Leading, Loose, NamedCall, data, op
from aclprobe.operators.families.common.layers import numbered_by_column
from aclprobe.operators.families.language_models._expert_quantizing import (
    MODE_DTYPES,
    MXFP4,
    UNQUANTIZED,
    by_blocks_of_rows,
    row_scales_shape,
)
from aclprobe.operators.families.language_models._expert_rows import float_dtype, mixture_sizes
from aclprobe.operators.samples import Sample
from aclprobe.operators.tolerance import FLOAT32_NOISE, ROUNDING

NEAR_TIE = 2.0**-10  # between scores, which are at most of order one
_FLOAT16_LEAST_NORMAL = 2.0**-14
_CHOICES = "with_size(x.shape, -1, k)"


def _scores(x: Array, norm_type: int) -> Array:
    if norm_type == 0:
        weights = np.exp(x - x.max(-1, keepdims=True))
        scores: Array = weights / weights.sum(-1, keepdims=True)
        return scores
    return 1 / (1 + np.exp(-x)) if norm_type == 1 else np.sqrt(np.logaddexp(x, 0))


def _best(ranks: Array, k: int, noise: float = NEAR_TIE, floor: float = 0) -> tuple[Array, Array]:
    """The places of each row's k greatest, and for each whether a near tie with a neighbour leaves it open."""
    order = np.argsort(-ranks, -1, kind="stable")
    top = np.take_along_axis(ranks, order[:, : k + 1], -1)
    is_near = np.zeros((len(ranks), k + 1), bool)
    is_near[:, 1 : top.shape[1]] = top[:, :-1] - top[:, 1:] <= noise * np.abs(top[:, :-1]) + floor
    return order[:, :k], is_near[:, :-1] | is_near[:, 1:]


def _best_of_groups(ranks: Array, k: int, groups: int, kept: int, summed: int, floor: float, outside: float) -> Any:
    """Groups are ranked by the sum of their `summed` best. An expert outside the `kept` best ranks as `outside`."""
    grouped = ranks.reshape(len(ranks), groups, -1)
    chosen_groups, groups_open = _best(np.sort(grouped)[..., -summed:].sum(-1), kept, floor=floor)
    eligible = np.zeros((len(ranks), groups, 1), bool)
    np.put_along_axis(eligible, chosen_groups[..., None], True, 1)
    experts, experts_open = _best(np.where(eligible, grouped, outside).reshape(ranks.shape), k, floor=floor)
    return experts, experts_open.any(-1, keepdims=True) | (groups_open.any(-1, keepdims=True) & (kept < groups))


def gating(x: Array, bias: Array | None, k: int, *options: Any, looked_up: Array | None = None) -> tuple[Any, ...]:
    kept_groups, groups, by_top_two, renorm, norm_type, keep_scores, factor, eps = options
    scores = _scores(x.reshape(-1, x.shape[-1]), norm_type)
    ranks, floor = (scores, 0) if bias is None else (scores + bias, FLOAT32_NOISE)  # a bias may cancel a score
    experts, either_way = _best_of_groups(ranks, k, groups, kept_groups, 1 + by_top_two, floor, -np.inf)
    if looked_up is not None:
        experts, either_way = looked_up, np.zeros_like(either_way)
    weights = np.take_along_axis(scores, experts, -1)
    if norm_type or renorm:
        weights = weights / (weights.sum(-1, keepdims=True) + eps)
    return Loose(weights * factor, either_way), Loose(experts, either_way), scores if keep_scores else None


def _gating_by_table(x: Array, bias: Array | None, keys: Any, table: Any, *options: Any) -> tuple[Any, ...]:
    return gating(x, bias, *options, looked_up=None if keys is None or table is None else table[keys])


def _gating_call(sample: Sample) -> dict[str, Any]:
    is_looked_up, dtype, tokens = sample.choice(False, True), float_dtype(sample), max(sample.size(), 1)
    groups, size, k = (
        (8, 32, 8) if sample.is_large else (sample.choice(1, 2, 4), sample.choice(4, 8), sample.integer(1, 4))
    )
    call: dict[str, Any] = {"k": k, "groups": groups, "kGroup": groups if is_looked_up else sample.integer(1, groups)}
    if is_looked_up:
        call["keys"] = sample.tensor((tokens,), sample.choice("INT32", "INT64"))
        call["table"] = sample.tensor((sample.integer(2, 20), k), sample.choice("INT32", "INT64"))
    return {
        **call,
        "x": sample.tensor((tokens, groups * size), dtype),
        "bias": sample.tensor((groups * size,), dtype) if sample.chance() else None,
        "byTopTwo": sample.choice(0, 1),
        "renorm": sample.choice(0, 1),
        "keepScores": sample.chance(),
        "normType": sample.integer(0, 2 if sample.soc == "A5" else 1),
        "factor": sample.choice(1.0, 2.5),
        "eps": 1e-20,
        "y": sample.tensor((tokens, k), dtype),
        "experts": sample.tensor((tokens, k), "INT32"),
        "scores": sample.tensor((tokens, groups * size), "FLOAT"),
    }


_GATING = (
    "k:int kGroup:int groups:int byTopTwo:int renorm:int normType:int keepScores:bool factor:float eps:float"
    " >y >experts >scores"
)
_GATING_RULES = [
    "x.rank >= 1",
    "bias.shape == (x.shape[-1],)",
    "1 <= kGroup <= groups",
    "x.shape[-1] % groups == 0",
    "1 <= k <= kGroup * (x.shape[-1] // groups)",
    "byTopTwo in (0, 1)",
    "normType in (0, 1, 2)",
    "not keepScores or scores.shape == x.shape",
]
_gating = partial(
    op,
    shapes={"y": _CHOICES, "experts": _CHOICES},
    usual=["x.rank == 2", "scores.shape == x.shape", "bias.dtype == x.dtype", "renorm in (0, 1)"],
    styles=["plain", "positive"],
)
_gating("MoeGatingTopK", f"x bias? {_GATING}", gating, rules=_GATING_RULES)
_gating(
    "MoeGatingTopKV2",
    f"x bias? keys? table? {_GATING}",
    _gating_by_table,
    rules=[*_GATING_RULES, "keys.shape == x.shape[:1]", "table.shape[1:] == (k,)", "table.shape[0] >= 1"],
    data={
        "keys": data.indices("1 if table is None else table.shape[0]"),
        "table": data.indices("x.shape[-1]", unique=True, axis=1),
    },
    samples=_gating_call,
)


def _fused_gating(x: Array, bias: Array, copies: Any, table: Any, *options: Any) -> tuple[Loose, Loose]:
    """An expert may have several copies, which the tokens use in turn."""
    groups, kept_groups, summed, k, _, renorm, factor, is_mapped = options
    scores = _scores(x, 1)
    experts, either_way = _best_of_groups(scores + bias, k, groups, kept_groups, summed, FLOAT32_NOISE, 0)
    weights = np.take_along_axis(scores, experts, -1)
    if renorm:
        weights = weights / weights.sum(-1, keepdims=True) * factor
    if is_mapped:
        experts = table[experts, np.arange(len(x))[:, None] % np.maximum(copies[experts], 1)]
    return Loose(weights, either_way), Loose(experts, either_way)


def _fused_gating_call(sample: Sample) -> dict[str, Any]:
    call, is_mapped = _gating_call(sample), sample.chance()
    count = call["x"].shape[1]
    if is_mapped:
        call["copies"] = sample.tensor((count,), "INT32")
        call["copyTable"] = sample.tensor((count, sample.integer(1, 4)), "INT32")
    call["bias"], call["y"] = sample.tensor((count,), call["x"].dtype), sample.tensor(call["y"].shape, "FLOAT")
    return {**call, "summed": sample.integer(1, 3), "activation": 0, "renorm": sample.chance(), "isMapped": is_mapped}


op(
    "MoeFusedTopk",
    "x bias copies? copyTable? groups:int kGroup:int summed:int k:int activation:int renorm:bool factor:float"
    " isMapped:bool >y >experts",
    _fused_gating,
    rules=[
        "x.rank == 2",
        "bias.shape == x.shape[1:]",
        "1 <= kGroup <= groups",
        "x.shape[1] % groups == 0",
        "1 <= summed <= x.shape[1] // groups",
        "1 <= k <= x.shape[1]",
        "activation == 0",
        *(f"not isMapped or {name} is not None" for name in ("copies", "copyTable")),
        "not isMapped or copies.shape == x.shape[1:]",
        "not isMapped or copyTable.shape[0] == x.shape[1] and copyTable.shape[1] >= 1",
    ],
    usual=["x.numel > 0", "abs(factor) <= 1000"],
    shapes=_CHOICES,
    data={
        "bias": data.between(-0.25, 1),
        "copies": data.indices("1 if copyTable is None else copyTable.shape[-1] + 1"),
        "copyTable": data.indices("copyTable.numel"),
    },
    styles=["plain", "positive"],
    samples=_fused_gating_call,
)


def _softmax_gating(x: Array, finished: Array | None, k: int, renorm: int, dtype: str) -> tuple[Loose, Loose, Array]:
    """A device may rank the scores after it has rounded them to the dtype. A finished row names no real expert."""
    scores = _scores(x.reshape(-1, x.shape[-1]), 0)
    noise = 4 * ROUNDING.get(dtype, FLOAT32_NOISE)
    experts, either_way = _best(scores, k, noise, _FLOAT16_LEAST_NORMAL if dtype == "FLOAT16" else 0)
    weights = np.take_along_axis(scores, experts, -1)
    if renorm:
        weights = weights / weights.sum(-1, keepdims=True)
    done = np.broadcast_to(False if finished is None else finished.reshape(-1, 1), experts.shape)
    return Loose(weights, done), Loose(np.where(done, x.shape[-1], experts), either_way & ~done), scores


def _gating_with_rows(x: Array, finished: Array | None, k: int, *, call: NamedCall) -> tuple[Any, ...]:
    return *_softmax_gating(x, finished, k, 0, call.x.dtype)[:2], numbered_by_column(call.y.shape)


def _gating_with_scores(x: Array, finished: Array | None, k: int, renorm: int, keep: bool, *, call: NamedCall) -> Any:
    weights, experts, scores = _softmax_gating(x, finished, k, renorm, call.x.dtype)
    return weights, experts, scores if keep and not renorm else None


_SOFTMAX_RULES = ["x.rank in (2, 3)", "finished.shape == x.shape[:-1]", "1 <= k <= x.shape[-1]"]
op(
    "MoeGatingTopKSoftmax",
    "x finished? k:int >y >experts >rows",
    _gating_with_rows,
    shapes=_CHOICES,
    rules=_SOFTMAX_RULES,
    usual="x.numel > 0",
    styles=["ties", "plain", "positive"],
)
op(
    "MoeGatingTopKSoftmaxV2",
    "x finished? k:int renorm:int keepScores:bool >y >experts >scores?",
    _gating_with_scores,
    shapes={"y": _CHOICES, "experts": _CHOICES},
    rules=[
        *_SOFTMAX_RULES,
        "renorm in (0, 1)",
        "renorm == 1 or not keepScores or scores is not None",
        "renorm == 1 or not keepScores or scores.shape == x.shape",
    ],
    usual=["x.numel > 0", "scores.shape == x.shape"],
    styles=["ties", "plain", "positive"],
)


def gating_backward(scores: Array, grad: Array, experts: Array, _: int, __: int, factor: float, eps: float) -> Loose:
    if experts.size and experts.min() < 0:
        raise IndexError("an expert's index is negative")
    rows = np.arange(len(scores))[:, None]
    chosen, scaled = scores[rows, experts], grad * factor
    total = chosen.sum(1, keepdims=True) + eps

    def through_sigmoid(per_choice: Array) -> Any:
        spread = np.zeros_like(scores)
        np.add.at(spread, (rows, experts), per_choice)
        return scores * (1 - scores) * spread

    def rounding() -> Any:
        terms = np.abs(scaled) + np.abs(chosen * scaled / total).sum(1, keepdims=True)
        return through_sigmoid(terms / np.abs(total)) * FLOAT32_NOISE

    return Loose(through_sigmoid((scaled - (chosen * scaled).sum(1, keepdims=True) / total) / total), rounding)


op(
    "MoeGatingTopKBackward",
    "scores grad experts renorm:int normType:int factor:float eps:float >out",
    gating_backward,
    shapes="scores.shape",
    rules=[
        "scores.rank == 2",
        "grad.rank == 2",
        "experts.shape == grad.shape",
        "grad.shape[0] == scores.shape[0]",
        "grad.shape[1] <= scores.shape[1]",
        "normType == 1",
    ],
    data={"scores": data.UNIT, "experts": data.indices("scores.shape[1]", unique=True, axis=1)},
)


def permute(tokens: Array, experts: Array, _: int, __: bool, *, call: NamedCall) -> tuple[Array, Array]:
    order = np.argsort(experts, None, kind="stable")
    return tokens[order[: call.out.shape[0]] // max(experts.size // max(len(tokens), 1), 1)], np.argsort(order)


def _is_quantized(call: NamedCall) -> bool:
    """Only the A5 looks at the mode."""
    return bool(call.soc == "A5" and call.quantMode != UNQUANTIZED)


def _permute_quantized(tokens: Array, experts: Array, *_: Any, call: NamedCall) -> tuple[Any, ...]:
    rows, places = permute(tokens, experts, 0, False, call=call)
    out, scales = by_blocks_of_rows(rows, call.quantMode, call.tokens.dtype) if _is_quantized(call) else (rows, None)
    return out, places, scales


def _permuting_call(sample: Sample, may_quantize: bool = False) -> dict[str, Any]:
    mode = sample.choice(UNQUANTIZED, 2, 3, MXFP4) if may_quantize and sample.soc == "A5" else UNQUANTIZED
    (tokens, _, per_token, width), index = mixture_sizes(sample), sample.choice("INT32", "INT64")
    width += width % 2 if mode == MXFP4 else 0
    dtype = float_dtype(sample) if mode == UNQUANTIZED else sample.choice("BF16", "FLOAT16")
    count, scales = (
        sample.choice(tokens * per_token, sample.integer(1, tokens * per_token)),
        sample.tensor((0,), "FLOAT"),
    )
    kept = sample.choice(count - tokens * per_token, count)  # up to 0, it counts from the end
    if mode != UNQUANTIZED:
        scales = sample.tensor((count, *row_scales_shape(mode, width)), "FLOAT8_E8M0")
    return {
        "tokens": sample.tensor((tokens, width), dtype),
        "experts": sample.tensor((tokens, per_token)[: 1 if per_token == 1 and sample.chance() else 2], index),
        "kept": kept,
        "padded": False,
        "quantMode": mode,
        "scales": scales,
        "out": sample.tensor((count, width), MODE_DTYPES.get(mode, dtype)),
        "places": sample.tensor((tokens * per_token,), "INT32"),
    }


_PERMUTED = "with_size(tokens.shape, 0, max(experts.numel + kept, 0) if kept <= 0 else min(kept, experts.numel))"
_PERMUTE_RULES = ["tokens.rank >= 2", "experts.rank in (1, 2)", "experts.shape[0] == tokens.shape[0]", "not padded"]
_USUAL_PERMUTING = ["experts.rank == 1 or experts.shape[1] <= 512", "tokens.numel > 0", "experts.numel > 0"]
_permuting = partial(
    op,
    usual=_USUAL_PERMUTING,
    samples=_permuting_call,
    data={"experts": data.indices("min(experts.numel, 64)")},
)
_permuting(
    "MoeTokenPermute",
    "tokens experts kept:int padded:bool >out >places",
    permute,
    shapes={"out": _PERMUTED, "places": "(experts.numel,)"},
    rules=_PERMUTE_RULES,
    tolerance=MOVED,
)
_permuting(
    "MoeTokenPermuteV2",
    "tokens experts kept:int padded:bool quantMode:int >out >places >scales",
    _permute_quantized,
    shapes={"places": "(experts.numel,)"},
    rules=[*_PERMUTE_RULES, f"out.dtype == FLOAT4_E2M1 or out.shape == {_PERMUTED}"],
    # The page gives FLOAT4 rows their width in bytes, but the tiling wants it in elements.
    usual=[*_USUAL_PERMUTING, f"out.shape == {_PERMUTED}"],
    computes=f"out.shape == {_PERMUTED}",
    tolerance=lambda call: CLOSE if _is_quantized(call) else MOVED,
    styles=data.TAME,
    samples=partial(_permuting_call, may_quantize=True),
)


def permute_backward(grad: Array, places: Array, per_token: int, _: bool, *, call: NamedCall) -> Any:
    places = places[: len(places) // per_token * per_token]
    if places.size and places.min() < 0:
        raise IndexError("an index is negative")
    if places.size and places.max() >= len(grad):  # a dropped token adds nothing
        grad, places = np.vstack([grad, np.zeros((1, grad.shape[1]), grad.dtype)]), np.minimum(places, len(grad))
    sums = grad[places].reshape(-1, per_token, grad.shape[1]).sum(1)
    return sums if len(sums) == call.out.shape[0] else Leading(sums)


op(
    "MoeTokenPermuteGrad",
    "grad places perToken:int padded:bool >out",
    permute_backward,
    rules=[
        "perToken >= 1",
        "grad.rank == 2",
        "places.rank == 1",
        "out.rank == 2",
        "out.shape[1] == grad.shape[1]",
        "out.shape[0] >= places.shape[0] // perToken",
    ],
    usual=[
        "not padded",
        "out.dtype == grad.dtype",
        "places.shape[0] == grad.shape[0]",
        "grad.shape[0] % perToken == 0",
        "out.shape == (grad.shape[0] // perToken, grad.shape[1])",
    ],
    data={"places": data.indices("grad.shape[0]", unique=True)},
    tolerance=SUM,
)
