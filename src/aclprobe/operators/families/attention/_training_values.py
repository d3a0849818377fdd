"""What FlashAttentionScore and its gradient compute, and for which calls."""

from collections.abc import Callable
from typing import Any

import numpy as np

from aclprobe.operators import Loose
from aclprobe.operators.families.attention._training_scene import Scene
from aclprobe.operators.families.common.attention import Softmax
from aclprobe.operators.families.common.attention_gradients import Gradients, rearranged
from aclprobe.operators.families.common.attention_masks import RIGHT_DOWN
from aclprobe.operators.signature import NamedCall

_ZEROES_EMPTY_ROWS = 2  # a value of innerPrecise
_LARGEST = float(np.finfo(np.float32).max)
_OPTIONAL_INPUTS = ("pse", "drop_mask", "mask", "sink", "query_rope", "key_rope")
_QUANTIZATION_SCALES = ("query_scale", "key_scale", "value_scale", "dy_scale", "out_scale")


def is_computed(call: NamedCall) -> bool:
    given = vars(call).get
    if any(given(name) is not None for name in _QUANTIZATION_SCALES):
        return False
    if 0 in (call.query.numel, call.key.numel, call.value.numel):
        outputs = ("dq", "dk", "dv") if given("dy") else ("row_max", "row_sum", "out")
        return all(vars(call)[name].numel == 0 for name in outputs)
    if any(not tensor.shape or tensor.numel == 0 for tensor in map(given, _OPTIONAL_INPUTS) if tensor):
        return False
    return bool(call.keep_prob == 1 or call.drop_mask or "seed" in vars(call))


def saved_statistics(softmax: Softmax) -> tuple[Any, Any]:
    """The maximum and the sum. Those of a row that sees no key make its probabilities 0 in the backward pass."""
    return np.where(softmax.is_empty, -_LARGEST, softmax.max), np.where(softmax.is_empty, _LARGEST, softmax.sum)


def _laid_out(result: Loose, lay_out: Callable[..., Any]) -> Loose:
    """Tokens that belong to no sequence may hold anything."""
    return Loose(lay_out(result.values), lambda: lay_out(result.computed_slack(), np.inf))


def forward(*, call: NamedCall, **inputs: Any) -> tuple[Loose, Loose, None, Loose]:
    scene = Scene(call)
    attention = scene.attention(inputs)
    is_empty = attention.softmax.is_empty
    largest, total = saved_statistics(attention.softmax)
    # Elsewhere a kernel may treat a row that sees no key as one whose scores are all equal.
    zeroes_empty_rows = call.inner_precise == _ZEROES_EMPTY_ROWS or (call.mode == RIGHT_DOWN and not scene.is_packed)
    is_free = is_empty & (not zeroes_empty_rows) | (scene.key_lengths == 0).reshape(-1, 1, 1, 1)
    is_free |= scene.draws_dropout

    def max_slack() -> Any:
        return np.where(is_empty, np.inf, attention.log_sum_exp_slack())

    out = Loose(attention.out, lambda: np.where(is_free, np.inf, attention.slack(call.query.dtype)))
    return (
        _laid_out(Loose(largest, max_slack), scene.to_statistics),
        _laid_out(Loose(total, lambda: 2 * total * max_slack()), scene.to_statistics),
        None,
        _laid_out(out, scene.to_queries),
    )


def backward(*, call: NamedCall, **inputs: Any) -> list[Loose | None]:
    scene = Scene(call)
    saved = (
        scene.from_statistics(inputs["row_max"]),
        scene.from_statistics(inputs["row_sum"]),
        scene.from_queries(inputs["out"]),
    )
    gradients = Gradients(scene.attention(inputs), scene.from_queries(inputs["dy"]), *saved, call.query.dtype)
    results: dict[str, Loose | None] = {"dv": _laid_out(gradients.value(), scene.to_keys), "dpse": None}
    width = call.query.shape[-1] // (call.heads if "H" in call.layout else 1)
    has_rope = inputs.get("query_rope") is not None
    for name, joined, lay_out in (("dq", gradients.query(), scene.to_queries), ("dk", gradients.key(), scene.to_keys)):
        results[name] = _laid_out(rearranged(joined, lambda x: x[..., :width]), lay_out)
        results[f"{name}_rope"] = _laid_out(rearranged(joined, lambda x: x[..., width:]), lay_out) if has_rope else None
    results["dsink"] = None if inputs.get("sink") is None else gradients.sink()
    if scene.draws_dropout:
        results = {name: result and Loose(result.values, np.inf) for name, result in results.items()}
    return [results[name] for name in vars(call) if name in results]
