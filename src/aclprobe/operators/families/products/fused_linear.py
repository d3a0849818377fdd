"""Linear layers that are fused with what follows them: a cross entropy over a part of the vocabulary, and LoRA."""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import ROUNDED, Loose, NamedCall, data, op
from aclprobe.operators.families.common.weights import product_sizes
from aclprobe.operators.samples import Sample
from aclprobe.operators.tolerance import noise_of

_LEAST_VOCABULARY = 128
_LAYER = ["x.rank == 2", "weight.rank == 2", "weight.shape[1] == x.shape[1]", "weight.shape[0] >= 1"]
_PER_TOKEN = "x.shape[:1]"


def _small_weights(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
    """They keep the sums near 1, so that more than one logit counts."""
    return (draw.fractions(tensor.shape) - 0.5) / np.sqrt(max(tensor.shape[-1], 1))


def _logits(x: Any, weight: Any, call: NamedCall) -> tuple[Any, Any]:
    """And how far they move if they are rounded to the dtype of the inputs."""
    logits = x @ weight.T
    return logits, noise_of(ROUNDED, call.x.dtype) * np.abs(logits)


def _max_and_sum(x: Any, weight: Any, target: Any, start: int, end: int, *, call: NamedCall) -> tuple[Any, ...]:
    """`end` is outside the range, and the first token has the lowest bit of the mask."""
    logits, error = _logits(x, weight, call)
    peaks, moved = logits.max(1), error.max(1)
    is_outside = (target < start) | (target >= end)
    places = np.where(is_outside, 0, target.astype(np.int64) - start)
    sums = np.exp(logits - peaks[:, None]).sum(1)
    predicted = np.where(is_outside, 0, logits[np.arange(len(x)), places] - peaks)
    mask = ~np.packbits(~is_outside, bitorder="little")
    has_spare_bits = np.arange(mask.size) >= len(x) // 8
    return (
        Loose(peaks, moved),
        Loose(sums, sums * np.expm1(2 * moved)),
        Loose(predicted, np.where(is_outside, 0, 2 * moved)),
        Loose(mask, has_spare_bits),
        places,
        logits,
    )


def _targets(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """Most are in the range, and some are on its edges or outside."""
    span = call.end - call.start
    steps = np.floor(draw.fractions(tensor.shape) * (1.5 * span + 3) - span / 4 - 1).astype(np.int64)
    return np.maximum(call.start + np.where(steps > 1.2 * span, span, steps), 0)


def _layer_call(sample: Sample, least_vocabulary: int) -> dict[str, Any]:
    tokens, hidden, vocabulary = product_sizes(sample)
    tokens, vocabulary = tokens * sample.choice(8, 1), vocabulary + least_vocabulary
    dtype, index_dtype = sample.choice("FLOAT16", "BF16"), sample.choice("INT32", "INT64")
    return {
        **dict.fromkeys(("x", "gradX"), sample.tensor((tokens, hidden), dtype)),
        **dict.fromkeys(("weight", "gradWeight"), sample.tensor((vocabulary, hidden), dtype)),
        **dict.fromkeys(("target", "places"), sample.tensor((tokens,), index_dtype)),
        **dict.fromkeys(("grad", "peaks", "sums", "predicted"), sample.tensor((tokens,), "FLOAT")),
        "mask": sample.tensor((-(-tokens // 8),), "UINT8"),
    }


def _forward_call(sample: Sample) -> dict[str, Any]:
    call = _layer_call(sample, 0)
    x, vocabulary = call["x"], call["weight"].shape[0]
    start = vocabulary * sample.integer(0, 3)
    logits = sample.tensor((x.shape[0], vocabulary), x.dtype) if sample.chance() else None
    return call | {"start": start, "end": start + vocabulary - 1, "logits": logits}


op(
    "FusedLinearOnlineMaxSum",
    "x weight target start:int end:int >peaks >sums >predicted >mask >places >logits?",
    _max_and_sum,
    rules=[*_LAYER, f"target.shape == {_PER_TOKEN}"],
    shapes={
        **dict.fromkeys(("peaks", "sums", "predicted", "places"), _PER_TOKEN),
        "mask": "(ceil_div(x.shape[0], 8),)",
        "logits": "(x.shape[0], weight.shape[0])",
    },
    # The kernel compares the targets as floats.
    usual=["end - start <= weight.shape[0]", f"end < {1 << 23}"],
    computes="end - start <= weight.shape[0]",
    work="x.shape[0] * weight.shape[0]",
    samples=_forward_call,
    data={"weight": _small_weights, "target": _targets},
    styles=data.SMALL,
)


def _loss_gradients(
    grad: Any, x: Any, weight: Any, mask: Any, places: Any, _: float, *saved: Any, call: NamedCall
) -> Any:
    """The gradient of the logits is rounded to the dtype of the inputs."""
    peaks, sums, softmax = saved
    moved = 0
    if softmax is None:
        logits, error = _logits(x, weight, call)
        softmax = np.exp(logits - peaks[:, None]) / sums[:, None]
        moved = softmax * np.expm1(error)
    is_inside = np.unpackbits(mask, count=len(x), bitorder="little") == 0
    slopes = (softmax - (is_inside[:, None] & (places[:, None] == np.arange(len(weight))))) * grad[:, None]
    error = noise_of(ROUNDED, call.x.dtype) * np.abs(slopes) + moved * np.abs(grad[:, None])
    return Loose(slopes @ weight, lambda: error @ np.abs(weight)), Loose(slopes.T @ x, lambda: error.T @ np.abs(x))


def _backward_call(sample: Sample) -> dict[str, Any]:
    call = _layer_call(sample, _LEAST_VOCABULARY)
    call["smoothing"] = 0.0
    if sample.chance():
        return call
    softmax = sample.tensor((call["x"].shape[0], call["weight"].shape[0]), "FLOAT")
    return call | {"softmax": softmax, "peaks": None, "sums": None}


op(
    "FusedLinearCrossEntropyLossGrad",
    "grad x weight mask places smoothing:float peaks? sums? softmax? >gradX >gradWeight",
    _loss_gradients,
    rules=[
        *_LAYER,
        *(f"{name}.shape == {_PER_TOKEN}" for name in ("grad", "places")),
        *(f"softmax is not None or {name}.shape == {_PER_TOKEN}" for name in ("peaks", "sums")),
        "mask.numel * 8 >= x.shape[0]",
        "softmax.shape == (x.shape[0], weight.shape[0])",
    ],
    shapes={"gradX": "x.shape", "gradWeight": "weight.shape"},
    work="x.shape[0] * weight.shape[0]",
    samples=_backward_call,
    data={
        "grad": data.OrNonFinite(data.between(-2, 2)),
        "x": data.between(-3, 3),
        "weight": _small_weights,
        "mask": data.between(0, 255),
        "places": data.indices("weight.shape[0]"),
        "peaks": data.between(1, 3),
        "sums": data.between(4, 16),
        "softmax": data.between(0, 0.1),
    },
    styles=data.SMALL,
)


def _add_lora(y: Any, x: Any, up: Any, adapters: Any, down: Any, layer: int, *rest: Any) -> tuple[Loose, None]:
    """The kernel adds to `y` in place, and never writes `out`. A token whose adapter is -1 has none."""
    scale, start, _ = rest
    update, terms = np.zeros_like(y), np.zeros_like(y)
    columns = np.arange(start, start + up.shape[2])
    for adapter in np.unique(adapters[adapters >= 0]):
        rows = np.flatnonzero(adapters == adapter)
        narrow = x[rows] if down is None else x[rows] @ down[adapter, layer].T
        update[np.ix_(rows, columns)] = narrow @ up[adapter, layer].T * scale
        terms[np.ix_(rows, columns)] = np.abs(narrow) @ np.abs(up[adapter, layer]).T * abs(scale)
    return Loose(y + update, 2 * noise_of(ROUNDED, "FLOAT16") * terms), None


def _lora_call(sample: Sample) -> dict[str, Any]:
    tokens, hidden, width = product_sizes(sample, 16, 16)
    stack = sample.integer(1, 2 if sample.is_large else 4), sample.integer(1, 2)
    rank, has_down, start = sample.choice(16, 32, 64), not sample.chance(0.3), sample.choice(0, 16)
    return {
        **dict.fromkeys(("y", "out"), sample.tensor((tokens, start + width + sample.choice(0, 16)), "FLOAT16")),
        "x": sample.tensor((tokens, hidden if has_down else rank), "FLOAT16"),
        "up": sample.tensor((*stack, width, rank), "FLOAT16"),
        "adapters": sample.tensor((tokens,), "INT32"),
        "down": sample.tensor((*stack, rank, hidden), "FLOAT16") if has_down else None,
        "layer": sample.integer(0, stack[1] - 1),
        "scale": sample.choice(1.0, 2.0, 0.25),
        "start": start,
        "width": width,
    }


# The page does not say which columns a narrower slice takes. The order of the blocks of a weight is not settled either.
_IS_SETTLED = "width in (-1, up.shape[2]) and not private(up) and (down is None or not private(down))"
op(
    "AddLora",
    "!y x up adapters down? layer:int scale:float start:int width:int >out",
    _add_lora,
    rules=[
        "y.rank == 2",
        "up.rank == 4",
        "x.shape == (y.shape[0], up.shape[3] if down is None else down.shape[3])",
        "adapters.shape == y.shape[:1]",
        "down.shape[:3] == up.shape[:2] + up.shape[3:]",
        "down.rank == 4",
        "0 <= layer < up.shape[1]",
        "0 <= start <= y.shape[1] - up.shape[2]",
    ],
    shapes={"out": "y.shape"},
    usual=[_IS_SETTLED, "y.contiguous", "abs(scale) <= 256"],
    computes=_IS_SETTLED,
    samples=_lora_call,
    data={"up": _small_weights, "down": _small_weights, "adapters": data.indices("up.shape[0]")},
    styles=data.SMALL,
)
