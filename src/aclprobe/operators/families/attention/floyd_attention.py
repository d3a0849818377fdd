"""Attention between pairs: the pair (n, m) looks at the pairs (n, k) and (k, m) for each k, and adds them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import ROUNDED, Loose, data, op
from aclprobe.operators.families.attention._training_scene import COPIES
from aclprobe.operators.families.common.attention import ACTIVATIONS, FLASH, Attention
from aclprobe.operators.families.common.attention_gradients import Gradients
from aclprobe.operators.samples import Sample
from aclprobe.operators.signature import NamedCall
from aclprobe.operators.tolerance import noise_of

_OPERANDS = ("query", "key1", "value1", "key2", "value2")


def _joined(x: Any) -> Any:
    """B and H as one axis. N then takes the place of the heads."""
    return x.reshape(-1, *x.shape[2:])


def _times_columns(x: Any, second: Any) -> Any:
    """[N, M, D] by [K, M, D] gives [N, M, K]."""
    return (x.swapaxes(1, 2) @ second.transpose(0, 2, 3, 1)).swapaxes(1, 2)


def _summed_over_k(weights: Any, second: Any) -> Any:
    """[N, M, K] by [K, M, D] gives [N, M, D]."""
    return (weights.swapaxes(1, 2) @ second.swapaxes(1, 2)).swapaxes(1, 2)


def _summed_over_n(weights: Any, x: Any) -> Any:
    """[N, M, K] by [N, M, D] gives [K, M, D]."""
    return (weights.transpose(0, 2, 3, 1) @ x.swapaxes(1, 2)).swapaxes(1, 2)


def _attention(query: Any, key1: Any, value1: Any, key2: Any, mask: Any, scale: float) -> Attention:
    """The scores of the second keys are its bias. Its output lacks the second values."""
    hidden = None if mask is None else _joined(np.repeat(mask != 0, query.shape[1], 1))
    bias = _times_columns(_joined(query), _joined(key2)) * scale
    return Attention(_joined(query), _joined(key1), _joined(value1), scale, hidden, bias)


def _out(attention: Attention, value2: Any) -> Any:
    return attention.out + _summed_over_k(attention.weights, _joined(value2))


def _forward(
    query: Any, key1: Any, value1: Any, key2: Any, value2: Any, mask: Any, scale: float, *, call: NamedCall
) -> tuple[Loose, Loose, Loose]:
    attention, dtype = _attention(query, key1, value1, key2, mask, scale), call.query.dtype
    softmax = attention.softmax

    def max_slack() -> Any:
        return np.where(softmax.is_empty, np.inf, 2 * attention.log_sum_exp_slack()).repeat(COPIES, -1)

    def slack() -> Any:
        of_second = _summed_over_k(attention.weights, np.abs(_joined(value2))) * noise_of(ROUNDED, dtype)
        return np.where(softmax.is_empty, np.inf, attention.slack(dtype) + of_second)

    return (
        Loose(softmax.max.repeat(COPIES, -1), max_slack),
        Loose(softmax.sum.repeat(COPIES, -1), lambda: 2 * softmax.sum * max_slack()),
        Loose(_out(attention, value2), slack),
    )


@dataclass
class _Gradients(Gradients):
    value2: Any

    @cached_property
    def of_scores(self) -> Any:
        return super().of_scores + self.probabilities * _times_columns(self.dy, self.value2)


def _backward(*, call: NamedCall, mask: Any, scale: float, **inputs: Any) -> tuple[Loose, ...]:
    attention = _attention(inputs["query"], inputs["key1"], inputs["value1"], inputs["key2"], mask, scale)
    key2, value2, dy, out = (_joined(inputs[name]) for name in ("key2", "value2", "dy", "out"))
    largest, total = (_joined(inputs[name])[..., :1] for name in ("row_max", "row_sum"))
    gradients = _Gradients(attention, dy, largest, total, out, call.query.dtype, value2)

    def from_scores(product: Callable[[Any, Any], Any], x: Any) -> Loose:
        return Loose(
            product(gradients.of_scores, x) * scale, lambda: product(gradients.score_slack, np.abs(x)) * abs(scale)
        )

    first, second = gradients.query(), from_scores(_summed_over_k, key2)
    return (
        Loose(first.values + second.values, lambda: first.computed_slack() + second.computed_slack()),
        gradients.key(),
        gradients.value(),
        from_scores(_summed_over_n, attention.query),
        Loose(_summed_over_n(gradients.probabilities, dy), lambda: _summed_over_n(gradients.weight_slack, np.abs(dy))),
    )


def _mask(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
    return (draw.fractions(tensor.shape) < 0.3) & (np.arange(tensor.shape[-1]) > 0)


def _saved(pick: Callable[[Attention, Any], Any]) -> data.Maker:
    def make(draw: data.Draw, _: Tensor, call: NamedCall) -> Any:
        query, key1, value1, key2, value2 = (draw.inputs[name].astype(np.float32) for name in _OPERANDS)
        return pick(_attention(query, key1, value1, key2, draw.inputs["mask"], call.scale), value2)

    return make


def _call(sample: Sample) -> dict[str, Any]:
    # Even the least call has half a million elements in a tensor. Most take a model's sizes, and stop after phase 1.
    batch, heads, n, m, k, width = 1, 1, 16, 128, 128, 32
    if sample.chance(0.95):
        batch, heads, width = sample.integer(1, 2), sample.choice(6, 8), sample.choice(64, 128)
        n, m, k = 16 * sample.integer(1, 16), sample.choice(128, 256), sample.choice(128, 256)
    dtype = sample.choice("FLOAT16", "BF16")
    sizes = {"query dy out dq": (n, m), "key1 value1 dk1 dv1": (n, k), "key2 value2 dk2 dv2": (k, m)}
    arguments: dict[str, Any] = {
        name: sample.tensor((batch, heads, *size, width), dtype)
        for names, size in sizes.items()
        for name in names.split()
    }
    arguments["row_max"] = arguments["row_sum"] = sample.tensor((batch, heads, n, m, COPIES), "FLOAT")
    if sample.chance():
        arguments["mask"] = sample.tensor((batch, 1, n, 1, k), sample.choice("BOOL", "UINT8"))
    return arguments | {"scale": width**-0.5}


_STATISTICS = f"query.shape[:4] + ({COPIES},)"
_RULES = [
    "query.rank == 5",
    "key1.shape == query.shape[:3] + (key1.shape[3], query.shape[4])",
    "key2.shape == query.shape[:2] + (key1.shape[3],) + query.shape[3:]",
    "value1.shape == key1.shape",
    "value2.shape == key2.shape",
    "mask.shape == (query.shape[0], 1, query.shape[2], 1, key1.shape[3])",
]
_DATA: dict[str, data.Maker] = {**dict.fromkeys(_OPERANDS, ACTIVATIONS), "mask": _mask}
_WORK = "prod(query.shape[:4]) * key1.shape[3]"

op(
    "FusedFloydAttention",
    "query key1 value1 key2 value2 mask? scale:float >row_max >row_sum >out",
    _forward,
    shapes={"row_max": _STATISTICS, "row_sum": _STATISTICS, "out": "query.shape"},
    rules=_RULES,
    work=_WORK,
    samples=_call,
    data=_DATA,
    styles=data.SMALL,
    tolerance=FLASH,
)
op(
    "FusedFloydAttentionGrad",
    "query key1 value1 key2 value2 dy mask? row_max row_sum out scale:float >dq >dk1 >dv1 >dk2 >dv2",
    _backward,
    by_name=True,
    shapes={name: f"{of}.shape" for name, of in zip(("dq", "dk1", "dv1", "dk2", "dv2"), _OPERANDS, strict=True)},
    rules=[
        *_RULES,
        "dy.shape == query.shape",
        "out.shape == query.shape",
        f"row_max.shape == {_STATISTICS}",
        "row_sum.shape == row_max.shape",
    ],
    usual=[f"{name}.dtype == query.dtype" for name in ("dy", "dq", "dk1", "dv1", "dk2", "dv2")],
    work=_WORK,
    samples=_call,
    data={
        **_DATA,
        "dy": ACTIVATIONS,
        "row_max": _saved(lambda attention, _: attention.softmax.max.repeat(COPIES, -1)),
        "row_sum": _saved(lambda attention, _: attention.softmax.sum.repeat(COPIES, -1)),
        "out": _saved(_out),
    },
    styles=data.SMALL,
    tolerance=FLASH,
)
