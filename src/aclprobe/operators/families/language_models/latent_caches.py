"""RMS norm, rotary embedding and the update of two caches in one step, as multi-head latent attention needs them."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, data, op
from aclprobe.operators.families.common.pages import (
    SlotLayout,
    by_piece,
    by_token,
    distinct_slots,
    for_cache,
    nz_lane,
)
from aclprobe.operators.families.common.rms import rms_normed
from aclprobe.operators.families.common.rotation import ANGLES, rearranged, rotated, spliced
from aclprobe.operators.samples import Sample

_BY_TOKEN, _BY_BLOCK = ("PA", "PA_BNSD", "PA_NZ"), ("PA_BLK_BNSD", "PA_BLK_NZ")


def _layout(call: NamedCall) -> str:
    return call.layout or "Norm"


def _token_slots(index: Any, call: NamedCall) -> Any:
    batch, _, length, _ = call.kv.shape
    if _layout(call) == "Norm":
        return np.where(index < 0, -1, index + np.arange(batch)[:, None] * call.keyCache.shape[2])
    if call.layout in _BY_TOKEN:
        return index
    size, tokens = call.keyCache.shape[1], np.arange(length)
    firsts = index.reshape(batch, -1)[:, tokens // size]
    return np.where(firsts < 0, -1, firsts // size * size + tokens % size)


def _update(kv: Any, gamma: Any, cos: Any, sin: Any, index: Any, eps: float, call: NamedCall, **more: Any) -> list[Any]:
    """Without `v`, the start of `kv` is the value and is normalized, and its end is the key and is rotated."""
    dtype, layout, v = call.kv.dtype, _layout(call), more.get("v")
    normed = rms_normed(kv[..., : gamma.size], gamma, eps)[0].reshape(*kv.shape[:-1], -1)
    if v is None:
        key, value = rotated(kv[..., gamma.size :], cos, sin, "interleave-half", dtype), Loose(normed, 0)
    else:
        key = spliced(normed, rotated(normed[..., : cos.shape[-1]], cos, sin, "interleave-half", dtype))
        value = Loose(v, 0)
    slots, caches = _token_slots(index, call), []
    for name, answer in (("key", key), ("value", value)):
        cache, target = more[f"{name}Cache"], getattr(call, f"{name}Cache").dtype
        rows = rearranged(answer, lambda x: x.swapaxes(1, 2))
        rows = for_cache(rows, more[f"{name}Scale"], more[f"{name}Offset"], dtype, target)
        pages = by_piece(cache.shape) if layout == "Norm" else by_token(cache.shape)
        if layout.endswith("NZ"):
            pages = SlotLayout(pages.block_size, nz_lane(target))
        caches.append(pages.written_loosely(cache, slots, rows))
    is_quantized = more["keyScale"] is not None or more["valueScale"] is not None
    # In a flat cache, other calls get no outputs: the second version's page says so, and the kernel of the A2 has none.
    writes_beside_flat = (call.soc == "A5" and "v" not in more) or (v is not None and is_quantized)
    has_outputs = call.outputs and (layout != "Norm" or writes_beside_flat)
    return [*caches, *((key, value) if has_outputs else (None, None))]


def _is_computed(call: NamedCall) -> bool:
    """By the pages, the A5 ignores `v`, and other chips ignore an offset unless there is a `v`."""
    has_v = getattr(call, "v", None) is not None
    return not has_v if call.soc == "A5" else has_v or (call.keyOffset is None and call.valueOffset is None)


def _index(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    blocks, size, length, _ = call.keyCache.shape
    if _layout(call) == "Norm":
        row = Tensor(tensor.shape[1:], tensor.dtype, tensor.format)
        return np.stack([distinct_slots(draw, row, length, may_skip=True) for _ in range(tensor.shape[0])])
    if call.layout in _BY_TOKEN:
        return distinct_slots(draw, tensor, blocks * size, may_skip=True)
    return np.maximum(distinct_slots(draw, tensor, blocks, may_skip=True) * size, -1)


def _call(sample: Sample, may_split: bool) -> dict[str, Any]:
    layout, dtype = sample.choice("Norm", *_BY_TOKEN, *_BY_BLOCK), sample.choice("FLOAT16", "BF16")
    is_a5 = sample.soc == "A5"
    is_split = may_split and not is_a5 and sample.chance()
    heads, widths = (sample.choice(1, 2), (192, 128)) if is_split else (1, (64, 512))
    if is_a5 and not sample.is_large:
        widths = (32, sample.choice(32, 64))
    is_quantized = (is_a5 or is_split or layout != "Norm") and sample.chance(0.4)
    size = 128 if sample.is_large else 32 if is_quantized else 16
    batch, length = (
        sample.integer(1, 2),
        sample.size(most=8) + (size if layout in _BY_BLOCK and sample.chance(0.2) else 0),
    )
    blocks, lead = batch * -(-length // size), (batch, heads, length)
    angles = sample.tensor((*lead, 64 if is_split else widths[0]), dtype)
    index = (batch, length) if layout == "Norm" else (batch * length if layout in _BY_TOKEN else blocks,)
    call = {
        "kv": sample.tensor((*lead, widths[0] if is_split else sum(widths)), dtype),
        "gamma": sample.tensor((widths[0 if is_split else 1],), dtype),
        "v": sample.tensor((*lead, widths[1]), dtype) if is_split else None,
        "cos": angles,
        "sin": angles,
        "index": sample.tensor(index, "INT64"),
        "eps": 1e-5,
        "layout": layout,
        "outputs": sample.chance(),
    }
    narrow = sample.choice("INT8", "FLOAT8_E4M3FN", "FLOAT8_E5M2", "HIFLOAT8") if is_a5 else "INT8"
    cache = (batch, heads, length + 2) if layout == "Norm" else (blocks + sample.integer(0, 1), size, heads)
    for name, width in zip(("key", "value"), widths, strict=True):
        scale = sample.tensor((heads, width), "FLOAT") if is_quantized and sample.chance(0.8) else None
        call[f"{name}Scale"], call[f"{name}Offset"] = scale, scale if (is_a5 or is_split) and sample.chance() else None
        call[f"{name}Cache"] = sample.tensor((*cache, width), narrow if scale else dtype)
        call[name] = sample.tensor((*lead, width), dtype)
    return call


def _rules(may_split: bool) -> list[str]:
    def width_of(joined: str, split: str) -> str:
        return f"({joined} if v is None else {split})" if may_split else joined

    is_flat = "layout is None or layout == 'Norm'"
    rules = [
        f"layout is None or layout in {('Norm', *_BY_TOKEN, *_BY_BLOCK)}",
        *(f"{name}.rank == 4" for name in ("kv", "cos", "keyCache", "valueCache")),
        "gamma.rank == 1",
        "sin is not None",
        "sin.shape == cos.shape",
        "broadcasts_to(cos.shape[:3], kv.shape[:3])",
        "cos.shape[3] % 2 == 0",
        f"kv.shape[3] == gamma.numel + {width_of('cos.shape[3]', '0')}",
        "cos.shape[3] <= kv.shape[3]",
        "valueCache.shape[:3] == keyCache.shape[:3]",
        f"not ({is_flat}) or index.shape == (kv.shape[0], kv.shape[2])",
        f"not ({is_flat}) or keyCache.shape[0] >= kv.shape[0]",
        f"keyCache.shape[1 if {is_flat} else 2] == kv.shape[1]",
        f"layout not in {_BY_TOKEN} or index.shape == (kv.shape[0] * kv.shape[2],)",
        f"layout not in {_BY_BLOCK} or index.shape == (kv.shape[0] * ceil_div(kv.shape[2], keyCache.shape[1]),)",
    ]
    widths = {"key": width_of("cos.shape[3]", "kv.shape[3]"), "value": width_of("gamma.numel", "v.shape[3]")}
    for x, width in widths.items():
        rules += [
            f"{x}Cache.shape[3] == {width}",
            f"not outputs or {x}.shape == kv.shape[:3] + ({width},)",
            f"layout not in ('PA_NZ', 'PA_BLK_NZ') or {width} * bits({x}Cache.dtype) % 256 == 0",
            f"({x}Scale is None) == (bits({x}Cache.dtype) > 8)",
            f"{x}Offset is None or {x}Scale is not None",
            *(f"{x}{part}.shape in ((kv.shape[1], {width}), ({width},), (1,))" for part in ("Scale", "Offset")),
        ]
    return rules


for _name, _v in (("KvRmsNormRopeCache", ""), ("KvRmsNormRopeCacheV2", "v?")):
    op(
        _name,
        f"kv gamma cos sin? index !keyCache !valueCache keyScale? valueScale? keyOffset? valueOffset? {_v}"
        " eps:float layout?:str outputs:bool >key >value",
        _update,
        by_name=True,
        rules=_rules(bool(_v)),
        usual=["0 < eps <= 1"],
        computes=_is_computed,
        data={**ANGLES, "index": _index, "keyScale": data.POSITIVE, "valueScale": data.POSITIVE},
        styles=data.TAME,  # the pages rule out inf and NaN
        samples=partial(_call, may_split=bool(_v)),
    )
