"""Whole calls of MlaProlog, and the contents of their tensors."""

from math import prod
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import NamedCall, Sample, data
from aclprobe.operators.families.common.microscaling import MX_BLOCK
from aclprobe.operators.families.common.pages import distinct_slots
from aclprobe.operators.families.common.rotation import ANGLES
from aclprobe.operators.families.common.scales import mx_scales
from aclprobe.operators.families.common.sequences import drawn_lengths
from aclprobe.operators.families.latent_attention._contents import weight_values
from aclprobe.operators.families.latent_attention._steps import LATENT, ROTARY
from aclprobe.operators.families.latent_attention._tiles import TILE, TILED_ROW

BY_TOKEN, BY_BLOCK, UNPAGED = ("PA_BSND", "PA_NZ"), ("PA_BLK_BSND", "PA_BLK_NZ"), ("TND", "BSND")
_UP_ONLY, _MX = 1, 3  # of weightQuantMode
_PER_TENSOR, _PER_CHANNEL, _PER_TILE = 1, 2, 3  # of kvCacheQuantMode
_WEIGHT_DTYPES = ("BF16", "INT8", "INT8", "FLOAT8_E4M3FN", "FLOAT8_E4M3FN", "HIFLOAT8")
# The pairs of both modes. A later version or chip has more of them.
_MODES = [(0, 0), (1, 0), (1, 2), (2, 0), (2, 1), (1, 3), (2, 3), *((w, kv) for w in (3, 4, 5) for kv in (0, 1, 3))]


def prolog_call(sample: Sample, version: int) -> dict[str, Any]:
    weights, caches = sample.choice(*_MODES[: {1: 3, 2: 5}.get(version, None if sample.soc == "A5" else 7)])
    layouts = (*BY_TOKEN, *BY_BLOCK, *UNPAGED) if version >= 3 else BY_TOKEN
    layout = sample.choice(*((BY_TOKEN[0], *UNPAGED) if caches == _PER_TILE else layouts))
    lead, pages, places = _places(sample, layout)
    hidden, rank, heads, depth = 1024, 1536, sample.choice(1, 2), 128
    if version >= 3 and sample.chance(0.2):
        rank, depth = sample.choice((2048, 128), (1536, 192))
    if sample.is_large:
        hidden, heads = sample.choice((2048, 8), (7168, 128), (1024, 8))
    narrow, tokens = _WEIGHT_DTYPES[weights], prod(lead)
    dtype, is_tiled = narrow if weights > _UP_ONLY else "BF16", caches == _PER_TILE
    key_dtype = narrow if caches == _PER_CHANNEL else "BF16"
    shapes = {"queryDown": (hidden, rank), "queryUp": (rank, heads * (depth + ROTARY))}
    shapes["keyDown"] = (hidden, LATENT + ROTARY)
    call: dict[str, Any] = {
        **places,
        "x": sample.tensor((*lead, hidden), dtype),
        **{x: sample.tensor(shape, narrow if x == "queryUp" else dtype, "FRACTAL_NZ") for x, shape in shapes.items()},
        "keyUp": sample.tensor((heads, depth, LATENT), "BF16"),
        "queryGamma": sample.tensor((rank,), "BF16"),
        "keyGamma": sample.tensor((LATENT,), "BF16"),
        "latentCache": sample.tensor((*pages, 1, TILED_ROW if is_tiled else LATENT), narrow if caches else "BF16"),
        "keyCache": sample.tensor((0,) if is_tiled else (*pages, 1, ROTARY), key_dtype),
        "query": sample.tensor((*lead, heads, LATENT), narrow if caches == _PER_TENSOR else "BF16"),
        "rotaryQuery": sample.tensor((*lead, heads, ROTARY), "BF16"),
        **dict.fromkeys(("queryEps", "keyEps"), sample.choice(1e-5, 1e-6)),
        "layout": layout,
        "weightMode": weights,
        "cacheMode": caches,
        "queryMode": int(caches == _PER_TENSOR),
        **dict.fromkeys(("joinsKeys", "joinsScales"), int(is_tiled)),
        "tile": TILE,
        "queryFactor": sample.choice(1.0, 2.0),
        "keyFactor": sample.choice(1.0, 0.5),
        "rotates": version < 4 or not sample.chance(0.3),
    }
    call["rotates"] &= version < 4 or tokens > 0  # V4 takes empty angles for none
    if call["rotates"]:
        call |= dict.fromkeys(ANGLES, sample.tensor((*lead, ROTARY), "BF16"))

    def scales(rows: int, width: int, of_weight: bool = False) -> Tensor:
        if weights == _MX:
            return sample.tensor((rows, width // MX_BLOCK), "FLOAT8_E8M0")
        return sample.tensor((1, rows) if of_weight else (rows, 1), "FLOAT")

    if weights > _UP_ONLY:
        call["xScale"] = scales(tokens, hidden)
    call |= {f"{x}Scale": scales(*shape[::-1], True) for x, shape in shapes.items() if call[x].dtype != "BF16"}
    if sample.chance():
        call["compressed"] = sample.tensor((*lead, rank), narrow)
        call["compressedScale"] = scales(tokens, rank) if weights else None
    floats = {
        "smooth": (1, rank) if weights not in (0, _MX) and sample.chance() else None,
        "latentScale": {_PER_CHANNEL: (1, LATENT), _PER_TENSOR: (1,) if version >= 3 else (1, LATENT)}.get(caches),
        "keyScale": (1, ROTARY) if caches == _PER_CHANNEL else None,
        "clip": (1,) if is_tiled and narrow == "INT8" else None,
        "queryScale": (tokens, heads, 1) if caches == _PER_TENSOR else None,
    }
    return call | {name: sample.tensor(shape, "FLOAT") for name, shape in floats.items() if shape}


def _places(sample: Sample, layout: str) -> tuple[tuple[int, ...], tuple[int, ...], dict[str, Tensor]]:
    """The leading axes of the tokens and of the caches, and the arguments that say where a token goes."""
    size = 128 if sample.is_large else sample.choice(16, 32)
    batch, length = sample.integer(1, 2), sample.size(most=4)
    if layout in BY_BLOCK and length and not sample.is_large and sample.chance():
        length += size
    is_flat = layout == "TND" or (layout != "BSND" and sample.chance())
    lead = (batch * length,) if is_flat else (batch, length)
    if layout in UNPAGED:
        return lead, lead, {}
    blocks = -(-length // size)
    index = lead if layout in BY_TOKEN else (batch * blocks,) if is_flat else (batch, blocks)
    places = {"index": sample.tensor(index, "INT64")}
    if layout in BY_BLOCK and is_flat:
        places["ends"] = sample.tensor((batch,), "INT32")
    return lead, (batch * blocks + sample.integer(0, 1), size), places


def _index(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    blocks, size = call.latentCache.shape[:2]
    return distinct_slots(draw, tensor, blocks if call.layout in BY_BLOCK else blocks * size)


def _ends(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """The sequences fill as many blocks as `index` names."""
    count, size, tokens = tensor.numel, call.latentCache.shape[1], call.x.shape[0]
    if not tokens:
        return np.zeros(tensor.shape)
    whole = size * (drawn_lengths(draw, count, call.index.numel, call.index.numel) - 1)
    return np.cumsum(whole + drawn_lengths(draw, count, tokens - whole.sum(), size))


def _dequantizing(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return (mx_scales if tensor.dtype == "FLOAT8_E8M0" else data.between(0.005, 0.02))(draw, tensor, call)


def _latent_scale(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """With quantized queries it is one number, even where the tensor has one for each channel."""
    scales = data.between(10, 40)(draw, tensor, call)
    return scales if call.query.dtype == "BF16" else np.full(tensor.shape, scales.flat[0])


PROLOG_DATA: dict[str, data.Maker] = {
    **ANGLES,
    **dict.fromkeys(("queryDown", "queryUp", "keyUp", "keyDown"), weight_values),
    **dict.fromkeys(("xScale", "queryDownScale", "queryUpScale", "keyDownScale"), _dequantizing),
    **dict.fromkeys(("queryGamma", "keyGamma", "smooth"), data.between(0.5, 1.5)),
    "latentScale": _latent_scale,
    "keyScale": data.between(4, 16),
    "clip": data.between(0.6, 1),
    "index": _index,
    "ends": _ends,
}
