"""Valid contents for the inputs of the inference forms of attention."""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import NamedCall, data
from aclprobe.operators.families.attention import _inference_scene as scenes
from aclprobe.operators.families.attention._inference_scene import InferenceScene, members
from aclprobe.operators.families.common import attention_masks as masks
from aclprobe.operators.families.common.attention import ACTIVATIONS
from aclprobe.operators.families.common.quantizing import any_nibbles
from aclprobe.operators.families.common.scales import scale_words

_LARGEST_VALUE = 2  # of queries, keys and values, once they are dequantized
_LARGEST_LEVELS = {"INT8": 127, "INT4": 7, "INT32": 7, "FLOAT4_E2M1": 6, "FLOAT8_E4M3FN": 16, "HIFLOAT8": 16}
_PROBABILITY_SCALE = 127


def _step(tensors: Any) -> float:
    """The scale that brings a tensor's levels to the usual values."""
    return _LARGEST_VALUE / _LARGEST_LEVELS.get(members(tensors)[0].dtype, _LARGEST_VALUE)


def _signed(draw: data.Draw, tensor: Tensor) -> Any:
    return 2 * draw.fractions(tensor.shape) - 1


def _near_one(draw: data.Draw, tensor: Tensor) -> Any:
    return 0.5 + draw.fractions(tensor.shape)


def _activations(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    if tensor.dtype not in _LARGEST_LEVELS:
        return ACTIVATIONS(draw, tensor, call)
    if tensor.dtype == "INT32":
        return any_nibbles(draw, tensor, call)
    levels = _signed(draw, tensor) * _LARGEST_LEVELS[tensor.dtype]
    return np.rint(levels) if "INT" in tensor.dtype else levels


def _values(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """In MLA decoding the keys are the values too, and a kernel may read either."""
    keys = members(draw.inputs["key"])
    if InferenceScene(call).is_latent and len(keys) == 1 and keys[0].shape == tensor.shape:
        return keys[0]
    return _activations(draw, tensor, call)


def _rope(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """As large as the levels of a quantized query, whose scales it shares."""
    return _signed(draw, tensor) * _LARGEST_VALUE / _step(call.query)


def _mask(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    scene = InferenceScene(call)
    if scene.has_compressed_mask:
        return masks.compressed_mask()
    chances = draw.fractions(tensor.shape)
    if scene.mode == masks.TREE:
        sides = scene.query_lengths if len(tensor.shape) == 1 else [tensor.shape[-1]] * tensor.shape[0]
        ahead = np.concatenate([(np.arange(side) - np.arange(side)[:, None]).ravel() for side in sides])
        return (ahead > 0) | (ahead < 0) & (chances.ravel() < 0.4)
    hidden = (chances < 0.3).reshape(scene.whole_mask_shape(tensor.shape))
    if scene.call.innerPrecise & scenes.MENDS_HIDDEN_ROWS and hidden.shape[2] > 1:
        hidden[:, :, draw.seed % hidden.shape[2]] = True
    if scene.mode == masks.DEFAULT:  # a kernel skips only whole blocks outside the band, so the mask must agree with it
        hidden |= masks.outside_band((hidden.shape[2], hidden.shape[3]), scene.call.preTokens, scene.call.nextTokens)
    return hidden


def _block_table(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """The blocks that are in use all differ, if the cache has enough."""
    scene = InferenceScene(call)
    is_unused = np.arange(tensor.shape[1]) * call.blockSize >= scene.key_lengths[:, None]
    blocks = np.resize(np.argsort(draw.fractions(scene.keys[0].shape[:1])), tensor.numel)
    return blocks[np.argsort(np.argsort(is_unused.ravel(), kind="stable"))]


def _query_padding(draw: data.Draw, _: Tensor, call: NamedCall) -> int:
    scene = InferenceScene(call)
    return int(draw.seed % (scene.query_tokens - scene.query_lengths.max() + 1))


def _key_padding(draw: data.Draw, _: Tensor, call: NamedCall) -> int:
    scene = InferenceScene(call)
    return int(draw.seed % (scene.shape[1] - scene.key_lengths.max() + 1))


def _antiquant_scale(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    scales = _near_one(draw, tensor) * _step(call.key)
    return 2 ** np.rint(np.log2(scales)) if tensor.dtype == "FLOAT8_E8M0" else scales


def _antiquant_offset(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return np.rint(_signed(draw, tensor) / _step(call.key) / 2)


def _product_scale(typical: float) -> data.Maker:
    def make(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
        words = scale_words(_near_one(draw, tensor) * typical, None) & 0xFFFFFFFF
        return words if "INT" in tensor.dtype else words.astype(np.uint32).view(np.float32)

    return make


_INT8_STEP = _LARGEST_VALUE / _LARGEST_LEVELS["INT8"]
MAKERS: dict[str, data.Maker] = {
    "query": data.OrNonFinite(_activations),
    "key": data.OrNonFinite(_activations),
    "value": _values,
    "keySharedPrefix": _activations,
    "valueSharedPrefix": _activations,
    "queryRope": _rope,
    "keyRope": _rope,
    "pseShift": data.between(-2, 2),
    "learnableSink": data.between(0, 4),
    "attenMask": _mask,
    "blockTable": _block_table,
    "queryPaddingSize": _query_padding,
    "kvPaddingSize": _key_padding,
    "deqScale1": _product_scale(_INT8_STEP**2),
    "quantScale1": lambda _, __, call: _PROBABILITY_SCALE if call.query.dtype == "INT8" else 256,
    "deqScale2": _product_scale(_INT8_STEP / _PROBABILITY_SCALE),
    "quantScale2": data.between(20, 60),
    "quantOffset2": data.between(-20, 20),
    **dict.fromkeys(
        ("antiquantScale", "keyAntiquantScale", "valueAntiquantScale", "dequantScaleQuery"), _antiquant_scale
    ),
    **dict.fromkeys(("antiquantOffset", "keyAntiquantOffset", "valueAntiquantOffset"), _antiquant_offset),
}
