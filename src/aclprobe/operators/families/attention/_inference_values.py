"""What the inference forms of attention compute. Each version passes the arguments that it has."""

from typing import Any

import numpy as np

from aclprobe.acl.storage import unpack_int4
from aclprobe.operators import Loose, NamedCall
from aclprobe.operators.families.attention import _inference_scene as scenes
from aclprobe.operators.families.attention._inference_scene import InferenceScene, NamedArguments, members
from aclprobe.operators.families.common import attention_masks as masks
from aclprobe.operators.families.common.attention import Attention, with_rope
from aclprobe.operators.families.common.attention_layouts import (
    cache_to_canonical,
    from_canonical,
    from_pages,
    output_layout,
    to_canonical,
    within,
)
from aclprobe.operators.families.common.layers import given, rounding_of
from aclprobe.operators.families.common.quantizing import quantized
from aclprobe.operators.families.common.scales import scale_and_offset
from aclprobe.rules.language import NOT_APPLICABLE


def _floats(x: Any, like: Any) -> Any:
    return (unpack_int4(x) if x.dtype == np.int32 else x).astype(like.dtype, copy=False)


def _sequences(scene: InferenceScene, args: NamedArguments, tensors: Any, like: Any) -> Any:
    """Keys, values or their rope parts as BNSD, however they are stored. The shared prefix is not among them."""
    tensors = [_floats(tensor, like) for tensor in members(tensors)]
    if scene.is_paged:
        cache = cache_to_canonical(tensors[0], scenes.CACHE_LAYOUTS[tensors[0].ndim], scene.key_heads)
        return from_pages(cache, args.blockTable, scene.key_lengths)
    size = scene.shape[1] - scene.prefix_length
    parts = [to_canonical(tensor, scene.layout, scene.key_heads, scene.key_lengths)[:, :, :size] for tensor in tensors]
    if len(parts) == 1:
        return parts[0]
    return np.concatenate([np.pad(part, [(0, 0), (0, 0), (0, size - part.shape[2]), (0, 0)]) for part in parts])


def _spread(scene: InferenceScene, args: NamedArguments, factors: Any, mode: int) -> Any:
    """Scales or offsets in a shape that broadcasts to the keys."""
    heads, size = scene.key_heads, scene.shape[1]
    is_in_cache = mode == scenes.PER_TOKEN_AND_HEAD and scene.is_query_quantized
    if is_in_cache or mode in (scenes.PAGED_PER_TOKEN, scenes.PAGED_PER_TOKEN_AND_HEAD):
        return from_pages(factors.reshape(len(factors), -1, args.blockSize, 1), args.blockTable, scene.key_lengths)
    if mode == scenes.PER_GROUP:
        return factors[0, :, :, :size].repeat(scenes.GROUP_WIDTH, -1)
    if mode in scenes.BY_POSITION:
        return factors.reshape(scene.batch, -1, factors.shape[-1], 1)[:, :, :size]
    return factors.reshape(heads if factors.size > 1 else 1, 1, -1)


def _keys_or_values(scene: InferenceScene, args: NamedArguments, side: int, like: Any) -> Any:
    """Side 0 is the keys and 1 the values: with the shared prefix, and dequantized."""
    stored, prefix, scale, offset = (
        (args.key, args.keySharedPrefix, args.keyAntiquantScale, args.keyAntiquantOffset),
        (args.value, args.valueSharedPrefix, args.valueAntiquantScale, args.valueAntiquantOffset),
    )[side]
    # The page of A5 says that MLA decoding reads the keys as its values.
    x = _sequences(scene, args, args.key if scene.is_latent and scene.call.soc == "A5" else stored, like)
    if prefix is not None:
        prefix = to_canonical(_floats(prefix, like), scene.layout, scene.key_heads)[:, :, : scene.prefix_length]
        x = np.concatenate([prefix.repeat(scene.batch, 0), x], 2)
    if side == 0 and args.keyRope is not None:
        x = with_rope(x, _sequences(scene, args, args.keyRope, like))
    if scale is None and args.antiquantScale is not None:
        scale, offset = args.antiquantScale[side], None if args.antiquantOffset is None else args.antiquantOffset[side]
    if scale is None:
        return x
    mode = scene.antiquant_modes[side]
    return (x if offset is None else x + _spread(scene, args, offset, mode)) * _spread(scene, args, scale, mode)


def _queries(scene: InferenceScene, args: NamedArguments, like: Any) -> Any:
    """The kernels multiply the rope part's scores by the scales of a quantized query and key, too."""

    def canonical(x: Any, layout: str = scene.layout) -> Any:
        return to_canonical(x, layout, scene.heads, scene.query_lengths)

    query = with_rope(canonical(_floats(args.query, like)), canonical(args.queryRope))
    if args.dequantScaleQuery is None:
        return query
    return query * canonical(args.dequantScaleQuery[..., None], scene.layout.replace("H", "ND"))


def _spans(lengths: Any, size: int, padding: Any) -> tuple[Any, Any]:
    """Where each sequence starts and ends. With padding on the left, all end that many tokens before the last."""
    ends = lengths if padding is None else np.full(len(lengths), size - max(int(padding.flat[0]), 0))
    return ends - lengths, ends


def _hidden(scene: InferenceScene, args: NamedArguments, queries: tuple[Any, Any], keys: tuple[Any, Any]) -> Any:
    (query_starts, query_ends), (key_starts, key_ends) = queries, keys
    mode, mask, before, after = scene.mode, args.attenMask, args.preTokens, args.nextTokens
    if mask is not None and mode in (masks.DEFAULT, masks.WHOLE_MASK):
        mask = mask.reshape(scene.whole_mask_shape(mask.shape))
    if mode == masks.LEFT_UP:  # its corner moves with the padding
        mode, before, after = masks.BAND, masks.UNLIMITED, (key_starts - query_starts) - (key_ends - query_ends)
    hidden = masks.hidden_scores(mode, mask, scene.shape, query_ends, key_ends, before, after)
    if scene.pads_queries or scene.pads_keys:
        hidden = hidden | within(query_starts, scene.shape[0])[:, None, :, None]
        # Where the padding leaves no room for a sequence, a decoding kernel writes zeros.
        hidden = hidden | within(key_starts, scene.shape[1])[:, None, None, :] | (key_starts.min() < 0)
    return hidden


def _open_rows(
    scene: InferenceScene, args: NamedArguments, hidden: Any, queries: tuple[Any, Any], keys: tuple[Any, Any]
) -> Any:
    """[B, N or 1, S, 1]: rows of which the pages promise nothing."""
    size = scene.shape[0]
    is_query = within(queries[1], size) & ~within(queries[0], size) & (min(queries[0].min(), keys[0].min()) >= 0)
    is_mended = args.innerPrecise & scenes.MENDS_HIDDEN_ROWS or scene.has_compressed_mask
    if is_mended and args.quantOffset2 is None and args.learnableSink is None and not scene.is_plain_decoding:
        return ~is_query[:, None, :, None]
    return ~is_query[:, None, :, None] | hidden.all(-1, keepdims=True)


def _narrow_dtype(scene: InferenceScene) -> str | None:
    """The 16-bit dtype in which a kernel may hold its scores or its dequantized keys."""
    args = scene.call
    if scene.is_antiquantized:
        return str(args.query.dtype)
    is_fast = args.query.dtype == "FLOAT16" and (args.innerPrecise & scenes.HIGH_PERFORMANCE or args.soc == "310P")
    return "FLOAT16" if is_fast or scene.is_query_quantized else None


def _slack(scene: InferenceScene, args: NamedArguments, attention: Attention) -> Any:
    dtype, narrow = scene.call.query.dtype, _narrow_dtype(scene)
    if not scene.is_query_quantized:
        return attention.slack(dtype, narrow)
    least = None if args.deqScale1 is None else 0.5 / args.quantScale1.flat[0]
    return attention.quantized_slack(dtype, narrow, least)


def _attention(scene: InferenceScene, args: NamedArguments, hidden: Any) -> Attention:
    floats = (args.query, args.quantScale1, args.dequantScaleQuery)
    like = next(each for each in floats if each is not None and each.dtype.kind == "f")
    key, value, scale = _keys_or_values(scene, args, 0, like), _keys_or_values(scene, args, 1, like), args.scaleValue
    if args.deqScale1 is not None:
        scale = scale * float(scale_and_offset(args.deqScale1)[0].flat[0])
        value = value * args.quantScale1.flat[0] * scale_and_offset(args.deqScale2)[0].flat[0]
    bias = None if args.pseShift is None else masks.fitted(args.pseShift, scene.shape)
    return Attention(_queries(scene, args, like), key, value, scale, hidden, bias, sink=args.learnableSink)


def attend(*, call: NamedCall, **named: Any) -> Any:
    """attentionOut, and softmaxLse in the versions that have it."""
    scene, args = InferenceScene(call), NamedArguments(named)
    has_keys = any(key.numel for key in scene.keys)
    out, lse = _outputs(scene, args) if has_keys else (Loose(0.0, args.quantOffset2 is not None), np.inf)
    return out if args.softmaxLseFlag is None else (out, lse if args.softmaxLseFlag else None)


def _outputs(scene: InferenceScene, args: NamedArguments) -> tuple[Loose, Loose | None]:
    queries = _spans(scene.query_lengths, scene.shape[0], args.queryPaddingSize if scene.pads_queries else None)
    key_padding = args.kvPaddingSize if scene.pads_keys else None
    keys = _spans(scene.key_lengths + scene.prefix_length, scene.shape[1], key_padding)
    hidden = _hidden(scene, args, queries, keys)
    attention = _attention(scene, args, hidden)

    def laid_out(values: Any, layout: str = output_layout(args.inputLayout), fill: float = 0) -> Any:
        return from_canonical(values, layout, scene.query_lengths, scene.query_tokens, fill)

    def loosened(slack: Any, layout: str = output_layout(args.inputLayout)) -> Any:
        return laid_out(np.where(_open_rows(scene, args, hidden, queries, keys), np.inf, slack), layout, np.inf)

    if args.quantScale2 is None:
        out = Loose(laid_out(attention.out), lambda: loosened(_slack(scene, args, attention)))
    else:
        levels = _quantized_output(scene, args, attention)
        out = Loose(laid_out(levels.values), lambda: loosened(levels.computed_slack()))
    if not args.softmaxLseFlag:
        return out, None
    layout = "TND" if scene.is_packed else "BNSD"
    lse = laid_out(attention.softmax.log_sum_exp(), layout, np.inf)
    return out, Loose(lse, lambda: loosened(attention.log_sum_exp_slack(_narrow_dtype(scene)), layout))


def _quantized_output(scene: InferenceScene, args: NamedArguments, attention: Attention) -> Loose:
    scale = args.quantScale2.reshape(scene.heads if args.quantScale2.size > 1 else 1, 1, -1)
    scaled, offset = attention.out * scale, np.reshape(given(args.quantOffset2, 0 * scale), scale.shape)
    dtype = "BF16" if scene.call.query.dtype == "BF16" else "FLOAT16"
    error = _slack(scene, args, attention) * np.abs(scale) + rounding_of(scaled**2 + offset**2, dtype)
    return quantized(scaled + offset, error, scene.call.attentionOut.dtype)


def is_computed(call: NamedCall) -> bool:
    """False for the calls whose meaning the pages leave open. docs/attention.md lists them."""
    try:
        scene = InferenceScene(call)
        return _has_settled_masks(scene) and _has_settled_scales(scene)
    except NOT_APPLICABLE:  # the call breaks a rule
        return False


def _has_settled_masks(scene: InferenceScene) -> bool:
    args, (queries, keys) = scene.call, scene.shape
    if scene.is_plain_decoding and scene.has_compressed_mask and args.sparseMode != masks.RIGHT_DOWN:
        return False
    if (scene.pads_queries or scene.pads_keys) and (scene.is_packed or scene.prefix_length or scene.mode == masks.TREE):
        return False
    if scene.mode == masks.TREE and (scene.query_lengths > scene.key_lengths).any():
        return False
    shapes = [] if args.pseShift is None else [args.pseShift.shape]
    if args.attenMask is not None and scene.mode in (masks.DEFAULT, masks.WHOLE_MASK):
        shapes.append(scene.whole_mask_shape(args.attenMask.shape))
    return all(shape[0] in (1, scene.batch) and shape[2] >= queries and shape[3] >= keys for shape in shapes)


def _has_settled_scales(scene: InferenceScene) -> bool:
    args = scene.call
    scale = args.keyAntiquantScale or args.antiquantScale
    if not scene.is_query_quantized:
        if args.deqScale1 is not None or args.dequantScaleQuery is not None:
            return False
        if scale is None or not scene.is_antiquantized:
            return scale is None and not scene.is_antiquantized
        is_by_token = any(mode not in (scenes.PER_CHANNEL, scenes.PER_HEAD) for mode in scene.antiquant_modes)
        return args.queryRope is None and not (is_by_token and args.keySharedPrefix)
    if args.dequantScaleQuery is None:
        has_scales = None not in (args.deqScale1, args.quantScale1, args.deqScale2)
        return has_scales and scale is None and args.query.dtype == "INT8"
    modes = (scenes.PER_CHANNEL,) * 2 if scene.is_latent else (scenes.PER_TOKEN_AND_HEAD, scenes.PER_HEAD)
    has_its_parts = scene.is_latent or (scene.is_paged and args.queryRope is None)
    return (
        args.deqScale1 is None
        and args.keyAntiquantScale is not None
        and scene.antiquant_modes == modes
        and has_its_parts
    )
