"""Single steps of attention: the split into queries, keys and values, and softmax with a mask."""

from typing import Any

import numpy as np

from aclprobe.operators import ROUNDED, data, op
from aclprobe.operators.families.common.attention import softmax
from aclprobe.operators.samples import Sample

_DTYPES = ("FLOAT", "FLOAT16", "BF16")
_MASKED_SCORE = -10000  # so a row that is all masked gets equal shares


def _split(qkv: Any, bias: Any, heads: int) -> tuple[Any, Any, Any]:
    query, key, value = (qkv + bias).reshape(*qkv.shape[:2], 3, heads, -1).transpose(2, 0, 3, 1, 4)
    return query * query.shape[-1] ** -0.5, key, value


def _split_call(sample: Sample) -> dict[str, Any]:
    heads, width = (
        sample.choice((12, 64), (16, 128)) if sample.is_large else (sample.integer(1, 4), sample.integer(1, 20))
    )
    batch, tokens, dtype = sample.integer(1, 3), sample.size(), sample.choice(*_DTYPES)
    return {
        "qkv": sample.tensor((batch, tokens, 3 * heads * width), dtype),
        "bias": sample.tensor((3 * heads * width,), dtype),
        "heads": heads,
        **dict.fromkeys(("query", "key", "value"), sample.tensor((batch, heads, tokens, width), dtype)),
    }


op(
    "TransformBiasRescaleQkv",
    "qkv bias heads:int >query >key >value",
    _split,
    shapes=dict.fromkeys(("query", "key", "value"), "(qkv.shape[0], heads, qkv.shape[1], qkv.shape[2] // (3 * heads))"),
    rules=["qkv.rank == 3", "heads > 0", "qkv.shape[2] % (3 * heads) == 0", "bias.shape == qkv.shape[2:]"],
    samples=_split_call,
    nonfinite="exact",
)


def _masked_call(sample: Sample) -> dict[str, Any]:
    batch, heads = sample.integer(1, 2), sample.integer(1, 3)
    scores = (16, sample.choice(1024, 2048, 4096)) if sample.is_large else (sample.size(), sample.size())
    x = sample.tensor((batch, heads, *scores), sample.choice(*_DTYPES))
    mask = sample.tensor((sample.choice(batch, 1), sample.choice(heads, 1), *scores), "BOOL")
    return {"x": x, "y": x, "out": x, "mask": mask, "scale": sample.choice(1.0, 0.125, 2.5), "is_triangular": False}


_MASK_RULES = ["x.rank == 4", "broadcasts_to(mask.shape, x.shape)"]

op(
    "ScaledMaskedSoftmax",
    "x mask scale:float is_triangular:bool >out",
    lambda x, mask, scale, _: softmax(np.where(mask, _MASKED_SCORE, x * scale)).probabilities,
    shapes={"out": "x.shape"},
    rules=_MASK_RULES,
    computes="not is_triangular",
    samples=_masked_call,
    styles=data.SMALL,
    tolerance=ROUNDED,
)
op(
    "ScaledMaskedSoftmaxBackward",
    "x y mask scale:float is_triangular:bool >out",
    lambda x, y, mask, scale, _: np.where(mask, 0, (x - (x * y).sum(-1, keepdims=True)) * y * scale),
    shapes={"out": "x.shape"},
    rules=[*_MASK_RULES, "y.shape == x.shape"],
    computes="not is_triangular",
    samples=_masked_call,
    data={"y": data.UNIT},
    styles=data.SMALL,
)


def _window_softmax(x: Any, mask: Any, bias: Any, scale: float, _: int) -> Any:
    scores = x * scale + bias
    if mask is not None:
        mask = mask.reshape(-1, 1, *x.shape[-2:])
        scores = scores.reshape(-1, len(mask), *x.shape[-3:]) + mask
    return softmax(scores).probabilities


def _window_call(sample: Sample) -> dict[str, Any]:
    batch, windows, heads = sample.integer(1, 2), sample.integer(1, 4), sample.integer(1, 4)
    scores = (sample.size(), sample.size(multiple=16 if sample.soc == "310P" else 1))
    if sample.is_large:
        windows, heads, scores = 16, sample.choice(3, 6), (64, 64) if sample.soc == "310P" else (49, 49)
    dtype = sample.choice(*_DTYPES[: 2 if sample.soc == "310P" else 3])
    x = sample.tensor((*sample.choice((batch * windows,), (batch, windows)), heads, *scores), dtype)
    mask = sample.tensor((*sample.choice((windows,), (windows, 1), (1, windows, 1)), *scores), dtype)
    return {
        "x": x,
        "mask": None if sample.chance(0.25) else mask,
        "bias": sample.tensor((*sample.choice((), (1,), (1, 1)), heads, *scores), dtype),
        "scale": sample.choice(1.0, 0.125, 32**-0.5),
        "inner_precise": 0,
        "out": x,
    }


_WINDOWS = "mask.shape[1 if mask.rank == 5 else 0]"

op(
    "MaskedSoftmaxWithRelPosBias",
    "x mask? bias scale:float inner_precise:int >out",
    _window_softmax,
    shapes={"out": "x.shape"},
    rules=[
        "x.rank in (4, 5)",
        "bias.shape in (x.shape[-3:], (1,) + x.shape[-3:], (1, 1) + x.shape[-3:])",
        "mask.shape[-2:] == x.shape[-2:]",
        f"mask.shape[:-2] in (({_WINDOWS},), ({_WINDOWS}, 1), (1, {_WINDOWS}, 1))",
        f"x.shape[1] == {_WINDOWS} if x.rank == 5 else {_WINDOWS} > 0 and x.shape[0] % {_WINDOWS} == 0",
    ],
    # A row must fit the unified buffer, whose size the page leaves to the chip.
    usual=[*(f"{name}.dtype == x.dtype" for name in ("mask", "bias", "out")), "x.shape[-1] <= 4096", "x.numel > 0"],
    samples=_window_call,
    styles=data.SMALL,
    tolerance=ROUNDED,
)
