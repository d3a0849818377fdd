"""The contents of the inputs of FlashAttentionScore and its gradient."""

from collections.abc import Callable
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import data
from aclprobe.operators.families.attention._training_scene import ALIBI_ROWS, ROOT_SLOPES, SLOPES, Scene
from aclprobe.operators.families.attention._training_values import is_computed, saved_statistics
from aclprobe.operators.families.common.attention import ACTIVATIONS, Attention
from aclprobe.operators.families.common.attention_masks import (
    COMPRESSED_MODES,
    COMPRESSED_PREFIX,
    PREFIX,
    compressed_mask,
    outside_pattern,
)
from aclprobe.operators.signature import NamedCall

_HIDDEN_SHARE = 0.3
# A gradient takes these after the saved results, whose makers see only earlier inputs. So they are made from those.
_MADE_FROM = {"sink": "dy", "query_rope": "value", "key_rope": "query"}


def _mask(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """The mode's pattern. Where the mask is free, more is hidden, but not the first key that a row sees."""
    if call.mode in (*COMPRESSED_MODES, COMPRESSED_PREFIX):
        return compressed_mask(*tensor.shape[-2:])
    if not is_computed(call) or not call.query.numel:
        return 0
    scene = Scene(call)
    lengths = scene.query_lengths, scene.key_lengths
    hidden = outside_pattern(call.mode, scene.shape, *lengths, call.before, call.after, call.prefix)
    hidden = hidden[0, 0] if len(tensor.shape) == 2 else hidden[: tensor.shape[0]]
    if call.mode == PREFIX:
        return hidden
    return hidden | ((draw.fractions(tensor.shape) < _HIDDEN_SHARE) & ((~hidden).cumsum(-1) > 1))


def _pse(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    if vars(call).get("pse_type") in (SLOPES, ROOT_SLOPES):
        return data.UNIT(draw, tensor, call)
    if not (is_computed(call) and Scene(call).has_compressed_pse):
        return ACTIVATIONS(draw, tensor, call)
    behind = np.arange(-ALIBI_ROWS, 0)[:, None] - np.arange(-tensor.shape[3], 0)
    return -draw.fractions((*tensor.shape[:2], 1, 1)) * np.abs(behind)


def _drop_mask(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return np.packbits(draw.fractions((8 * tensor.numel,)) < call.keep_prob)


def _made_from_earlier(name: str) -> data.Maker:
    return lambda draw, tensor, _: np.resize(draw.inputs[_MADE_FROM[name]].reshape(-1)[::-1], tensor.shape)


def _saved(pick: Callable[[Scene, Attention], Any]) -> data.Maker:
    """A result of the forward pass on the call's other inputs."""

    def make(draw: data.Draw, _: Tensor, call: NamedCall) -> Any:
        if not is_computed(call):
            return 1
        inputs = dict(draw.inputs)
        for name in _MADE_FROM.keys() - inputs.keys():
            if tensor := vars(call).get(name):
                inputs[name] = _made_from_earlier(name)(draw, tensor, call)
        for name, values in inputs.items():
            if values is not None and values.dtype.kind not in "bu":
                inputs[name] = values.astype(np.float64)
        scene = Scene(call)
        return pick(scene, scene.attention(inputs))

    return make


_FORWARD: dict[str, data.Maker] = {
    **dict.fromkeys(("query", "key", "value"), ACTIVATIONS),
    **dict.fromkeys(("query_rope", "key_rope", "sink"), data.between(-2, 2)),
    "mask": _mask,
    "pse": _pse,
    "drop_mask": _drop_mask,
}
_BACKWARD: dict[str, data.Maker] = {
    **_FORWARD,
    "dy": ACTIVATIONS,
    "row_max": _saved(lambda scene, attention: scene.to_statistics(saved_statistics(attention.softmax)[0])),
    "row_sum": _saved(lambda scene, attention: scene.to_statistics(saved_statistics(attention.softmax)[1], 1)),
    "out": _saved(lambda scene, attention: scene.to_queries(attention.out)),
}


def makers(names: list[str]) -> dict[str, data.Maker]:
    """For a version with these parameters."""
    if "dy" not in names:
        return {name: maker for name, maker in _FORWARD.items() if name in names}
    late = {name: _made_from_earlier(name) for name in names[names.index("row_max") :] if name in _MADE_FROM}
    return {name: maker for name, maker in _BACKWARD.items() if name in names} | late
