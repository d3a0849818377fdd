"""Choosing the next token: top-k, top-p and min-p filters, and sampling with noise that the caller gives."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import EXACT, Loose, NamedCall, Sample, Tolerance, data, op
from aclprobe.operators.families.common.curves import log_softmax
from aclprobe.operators.families.common.layers import given, shaped

_SUM_ERROR = 2.0**-17  # of probabilities that are added up in float32, in any order
_RATIO_ERROR = 2.0**-14  # relative
_MOST_K = 1024


def _unsorted(values: Any, order: Any) -> Any:
    result = np.empty_like(values)
    np.put_along_axis(result, order, values, 1)
    return result


def _filtered(logits: Any, p: Any, k: Any) -> Loose:
    order = np.argsort(logits, 1, kind="stable")
    rising, width = np.take_along_axis(logits, order, 1), logits.shape[1]
    if k is not None:
        least = np.take_along_axis(rising, np.where((k > 0) & (k < width), width - k, 0)[:, None], 1)
        rising = np.where(rising < least, -np.inf, rising)
    if p is None:
        return Loose(_unsorted(rising, order), 0)
    excess = np.exp(log_softmax(rising, 1)).cumsum(1) - (1 - p[:, None])
    excess[:, -1] = 1  # the likeliest token always stays
    is_close = (np.abs(excess) < _SUM_ERROR) & np.isfinite(rising)
    return Loose(_unsorted(np.where(excess <= 0, -np.inf, rising), order), _unsorted(is_close, order))


def _kept(chances: Any, k: Any, p: Any, least: Any, error: int = 0) -> Any:
    """How many of each row's falling chances stay. An error of 1 or -1 moves each limit by a rounding."""
    by_p = (chances.cumsum(1) - chances < p + error * _SUM_ERROR) | (p >= 1)
    by_least = (chances >= chances[:, :1] * least * (1 - error * _RATIO_ERROR)) & (least < 1)
    return np.clip((by_p & by_least).sum(1, keepdims=True), 1, k)


def _sampled(
    logits: Any,
    k: Any,
    p: Any,
    noise: Any,
    eps: float,
    withLogits: bool,
    call: NamedCall,
    least: Any = None,
    mostK: int = _MOST_K,
    areLogits: bool = True,
    withCandidates: bool = False,
    **_: Any,
) -> list[Any]:
    width = logits.shape[1]
    k, p, least, places = k[:, None], p[:, None], given(least, 0 * p)[:, None], np.arange(width)
    uses_k = (k >= 1) & (k <= min(mostK + -mostK % 8, _MOST_K, width))
    k = np.where(uses_k, k, width)
    order = np.argsort(-logits, 1, kind="stable")
    falling = np.take_along_axis(logits, order, 1)
    chances = np.exp(log_softmax(np.where(places < k, falling, -np.inf), 1)) if areLogits else falling
    count, fewest, most = (_kept(chances, k, p, least, error) for error in (0, -1, 1))
    # The tokens that a rounding, or another order of equal values, may move across the cut.
    may_go = np.where(fewest < width, np.take_along_axis(falling, fewest % width, 1), -np.inf)
    is_open = (logits <= may_go) & (logits >= np.take_along_axis(falling, most - 1, 1))
    is_kept, open_rows = places < count, is_open.any(1, keepdims=True)
    kept_logits = _unsorted(np.where(is_kept, falling, -np.inf if areLogits else 0), order)
    # Without top-k and top-p nothing is sorted, so the noise meets the tokens in their own order.
    is_sorted = uses_k | (p < 1)
    equal_to_next = np.diff(falling, axis=1, append=-np.inf) == 0
    is_tied = (equal_to_next | np.roll(equal_to_next, 1, 1)) & is_sorted & is_kept
    moved = np.argsort(np.where(is_sorted | ~is_kept, width, order), 1, kind="stable")
    order, chances = (np.take_along_axis(each, moved, 1) for each in (order, np.where(is_kept, chances, 0)))

    results = [None, Loose(kept_logits, is_open) if withLogits else None, None, None]
    if withCandidates:
        chances = np.where((p <= 0) & areLogits, is_kept, chances)
        results[2:] = Loose(order * is_kept, open_rows | is_tied | ~is_kept), Loose(chances, open_rows)
    else:
        ratios = chances if noise is None else chances / (np.abs(noise) + eps)
        best = ratios.argmax(1)[:, None]
        has_rival = (ratios >= ratios.max(1, keepdims=True) * (1 - _RATIO_ERROR)).sum(1, keepdims=True) > 1
        is_free = has_rival | np.take_along_axis(is_tied, best, 1) | (open_rows & (noise is not None))
        results[0] = Loose(np.take_along_axis(order, best, 1), is_free)
    return results if hasattr(call, "candidates") else results[:2]


def _logits(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """The pages rule out logits whose exponential underflows."""
    logits = draw.values(tensor, "ties" if draw.style == "ties" else "plain").astype(np.float64)
    return logits if getattr(call, "areLogits", True) else np.exp(log_softmax(logits, 1))


def _counts(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """Mostly a few, and now and then more than there are, which turns top-k off."""
    fractions = draw.fractions(tensor.shape)
    return 1 + (fractions**2 * 1.5 * min(call.logits.shape[1], _MOST_K)).astype(np.int64)


def _shares(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
    """Now and then 1, which turns top-p off."""
    return np.minimum(0.05 + 1.2 * draw.fractions(tensor.shape), 1)


def _call(sample: Sample, dtypes: tuple[str, ...] = ("FLOAT16", "BF16", "FLOAT")) -> dict[str, Any]:
    dtype = sample.choice(*dtypes)
    shape = sample.size(), sample.size() * sample.size()
    if sample.is_large:  # sorting a whole vocabulary costs much, so the largest are rare
        shape = 1, sample.choice(129280, 151936) if sample.chance(0.05) else sample.choice(2048, 4097, 8193, 32000)
    logits, wide, per_row = sample.tensor(shape, dtype), sample.tensor(shape, "FLOAT"), sample.tensor(shape[:1], dtype)
    with_candidates = sample.chance(0.3)
    return {
        "logits": logits,
        "out": logits,
        "kept": wide,
        "chances": wide,
        "candidates": sample.tensor(shape, "INT64"),
        "k": sample.tensor(shape[:1], "INT32"),
        "p": per_row,
        "least": per_row if sample.chance() else None,
        "noise": wide if not with_candidates and sample.chance(0.7) else None,
        "chosen": sample.tensor(shape[:1], "INT64"),
        "eps": 1e-8,
        "guess": sample.choice(32, 1, 100),
        "mostK": sample.choice(_MOST_K, 8, 64),
        "withLogits": sample.chance(),
        "areLogits": not sample.chance(0.3),
        "withCandidates": with_candidates,
    }


def _filter_call(sample: Sample) -> dict[str, Any]:
    return _call(sample) | sample.choice({}, {}, {"k": None}, {"p": None})


_RULES = ["logits.rank == 2", *shaped("logits.shape[:1]", "k p")]
op(
    "ApplyTopKTopP",
    "logits p? k? >out",
    _filtered,
    rules=[*_RULES, "p is not None or k is not None"],
    shapes="logits.shape",
    samples=_filter_call,
    data={"logits": data.only_nonfinite(-np.inf), "k": _counts, "p": _shares},
    tolerance=EXACT,
    styles=data.SMALL,
    nonfinite="exact",
)

_SAMPLER_RULES = [*_RULES, "logits.numel > 0", "noise.shape == logits.shape"]
_SAMPLER_DATA = {"logits": _logits, "k": _counts, "p": _shares, "noise": data.between(0.01, 4)}
_SORTING = "logits.numel * 8"  # it takes several sorts, each with wide indices
_SAMPLER_USUAL = ["0 <= eps <= 0.001", "guess >= 1"]
_sampler = partial(
    op, work=_SORTING, by_name=True, samples=_call, tolerance=Tolerance(noise=0), styles=("plain", "ties")
)
_sampler(
    "TopKTopPSample",
    "logits k p noise? eps:float withLogits:bool guess:int >chosen >kept",
    _sampled,
    rules=[*_SAMPLER_RULES, "chosen.shape == logits.shape[:1]", "not withLogits or kept.shape == logits.shape"],
    usual=_SAMPLER_USUAL,
    samples=partial(_call, dtypes=("FLOAT16", "BF16")),
    data=_SAMPLER_DATA,
)
_sampler(
    "TopKTopPSampleV2",
    "logits k p noise? least? eps:float withLogits:bool guess:int mostK:int areLogits:bool withCandidates:bool"
    " >chosen >kept >candidates >chances",
    _sampled,
    rules=[
        *_SAMPLER_RULES,
        "least.shape == logits.shape[:1]",
        "withCandidates or chosen.shape == logits.shape[:1]",
        "not withLogits or kept.shape == logits.shape",
        *(f"not withCandidates or {name}.shape == logits.shape" for name in ("candidates", "chances")),
    ],
    # The page rounds `mostK` up to a multiple of 8, and upstream's golden does not.
    usual=[*_SAMPLER_USUAL, "mostK % 8 == 0", "not withCandidates or noise is None"],
    data=_SAMPLER_DATA | {"least": data.between(-0.1, 0.6)},
)
