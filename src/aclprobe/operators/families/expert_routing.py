"""Choosing each token's experts, sorting tokens by expert, and the gradients of both."""

from typing import Any

import numpy as np

from aclprobe.acl.arrays import Array
from aclprobe.operators import MOVED, SUM, Leading, Loose, NamedCall, data, op
from aclprobe.operators.tolerance import FLOAT32_NOISE

NEAR_TIE = 2.0**-10  # between scores, which are at most of order one


def _scores(x: Array, norm_type: int) -> Array:
    if norm_type == 0:
        weights = np.exp(x - x.max(-1, keepdims=True))
        scores: Array = weights / weights.sum(-1, keepdims=True)
        return scores
    return 1 / (1 + np.exp(-x)) if norm_type == 1 else np.sqrt(np.logaddexp(x, 0))


def _best(ranks: Array, k: int) -> tuple[Array, Array]:
    """The places of each row's k greatest, and whether a near tie leaves them or their order open."""
    order = np.argsort(-ranks, -1, kind="stable")
    top = np.take_along_axis(ranks, order[:, : k + 1], -1)
    return order[:, :k], (top[:, :-1] - top[:, 1:] <= NEAR_TIE * np.abs(top[:, :-1])).any(-1, keepdims=True)


def gating(x: Array, bias: Array | None, k: int, *options: Any) -> tuple[Any, ...]:
    kept_groups, groups, by_top_two, renorm, norm_type, keep_scores, factor, eps = options
    scores = _scores(x.reshape(-1, x.shape[-1]), norm_type)
    ranks = (scores if bias is None else scores + bias).reshape(len(scores), groups, -1)
    chosen_groups, groups_open = _best(np.sort(ranks)[..., -2 if by_top_two else -1 :].sum(-1), kept_groups)
    eligible = np.zeros((len(scores), groups, 1), bool)
    np.put_along_axis(eligible, chosen_groups[..., None], True, 1)
    experts, experts_open = _best(np.where(eligible, ranks, -np.inf).reshape(scores.shape), k)
    weights = np.take_along_axis(scores, experts, -1)
    if norm_type or renorm:
        weights = weights / (weights.sum(-1, keepdims=True) + eps)
    either_way = experts_open | (groups_open & (kept_groups < groups))
    return Loose(weights * factor, either_way), Loose(experts, either_way), scores if keep_scores else None


op(
    "MoeGatingTopK",
    "x bias? k:int kGroup:int groups:int byTopTwo:int renorm:int normType:int keepScores:bool factor:float eps:float"
    " >y >experts >scores",
    gating,
    shapes={"y": "with_size(x.shape, -1, k)", "experts": "with_size(x.shape, -1, k)"},
    rules=[
        "x.rank >= 1",
        "bias.shape == (x.shape[-1],)",
        "1 <= kGroup <= groups",
        "x.shape[-1] % groups == 0",
        "1 <= k <= kGroup * (x.shape[-1] // groups)",
        "byTopTwo in (0, 1)",
        "normType in (0, 1, 2)",
        "not keepScores or scores.shape == x.shape",
    ],
    usual=["x.rank == 2", "scores.shape == x.shape"],
    styles=["plain", "positive"],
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


op(
    "MoeTokenPermute",
    "tokens experts kept:int padded:bool >out >places",
    permute,
    shapes={
        "out": "with_size(tokens.shape, 0, max(experts.numel + kept, 0) if kept <= 0 else min(kept, experts.numel))",
        "places": "(experts.numel,)",
    },
    rules=["tokens.rank >= 2", "experts.rank in (1, 2)", "experts.shape[0] == tokens.shape[0]", "not padded"],
    # No page says that the sort is stable, so no expert is named twice.
    data={"experts": data.indices("experts.numel", unique=True)},
    tolerance=MOVED,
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
