"""From one projection of query, key and value to a rotated query and updated caches, in one step."""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, data, op
from aclprobe.operators.families.common.layers import given, rounding_of, shaped
from aclprobe.operators.families.common.pages import by_piece, by_token, distinct_slots, for_cache, nz_lane
from aclprobe.operators.families.common.rotation import ANGLES, angles_from_table, normed_and_rotated, rotated
from aclprobe.operators.samples import Sample

_HEAD_SIZE = 128
_SCALES = {"kScale": data.POSITIVE, "vScale": data.POSITIVE}


def _split(x: Any, heads: Any, size: int) -> list[Any]:
    """Query, key and value, each as (token, head, size)."""
    return np.split(x.reshape(-1, sum(heads), size), np.cumsum(heads)[:2], 1)


def _into_nz_caches(x: Any, cos: Any, sin: Any, slots: Any, eps: float, call: NamedCall, **more: Any) -> list[Any]:
    q, k, v = _split(x, call.heads, cos.shape[1])
    query, key = (
        normed_and_rotated(each, more[name], cos, sin, eps, call.x.dtype)
        for each, name in ((q, "qGamma"), (k, "kGamma"))
    )
    caches = []
    for name, rows in (("k", key), ("v", Loose(v, 0))):
        cache, scale = more[f"{name}Cache"], more[f"{name}Scale"]
        stored = for_cache(rows, None if scale is None else 1 / scale, more[f"{name}Offset"], call.x.dtype, "INT8")
        caches.append(by_piece(cache.shape).written_loosely(cache, slots, stored))
    return [query, *caches, query, key, v]


def _nz_call(sample: Sample) -> dict[str, Any]:
    dtype, batch, length = sample.choice("FLOAT16", "BF16"), sample.integer(1, 2), sample.size(most=4)
    heads = (16, 2, 2) if sample.is_large else (sample.integer(1, 2), 1, 1)
    tokens, is_quantized = batch * length, sample.chance()
    block_size = 128 if sample.is_large else 32
    gamma, angles = sample.tensor((_HEAD_SIZE,), dtype), sample.tensor((tokens, _HEAD_SIZE), dtype)
    query, key = (sample.tensor((tokens, count * _HEAD_SIZE), dtype) for count in heads[:2])
    call = {
        "x": sample.tensor((tokens, sum(heads) * _HEAD_SIZE), dtype),
        "slots": sample.tensor((tokens,), "INT64"),
        "qGamma": gamma,
        "kGamma": gamma,
        "cos": angles,
        "sin": angles,
        "eps": 1e-6,
        "layout": "PA_NZ",
        "sizes": (batch, length, sum(heads), _HEAD_SIZE),
        "heads": heads,
        "query": query,
        "q": query,
        "k": key,
        "v": key,
    }
    for name in "kv":
        scale = sample.tensor((heads[1], _HEAD_SIZE), "FLOAT") if is_quantized and sample.chance(0.8) else None
        held = "INT8" if scale else dtype
        call[f"{name}Scale"], call[f"{name}Offset"] = scale, scale if sample.chance() else None
        call[f"{name}Cache"] = sample.tensor(
            (batch, heads[1] * _HEAD_SIZE // nz_lane(held), block_size, nz_lane(held)), held
        )
    return call


def _nz_rules(x: str) -> list[str]:
    return [
        f"{x}Cache.shape[3] * bits({x}Cache.dtype) == 256",
        f"{x}Cache.shape[1] * {x}Cache.shape[3] == heads[1] * sizes[3]",
        f"({x}Scale is None) == ({x}Cache.dtype != INT8)",
        f"{x}Offset is None or {x}Scale is not None",
        *shaped("(heads[1], sizes[3])", f"{x}Scale {x}Offset"),
    ]


op(
    "QkvRmsNormRopeCache",
    "x qGamma kGamma cos sin slots !query !kCache !vCache kScale? vScale? kOffset? vOffset? sizes:ints heads:ints"
    " eps:float layout?:str >q? >k? >v?",
    _into_nz_caches,
    by_name=True,
    rules=[
        "len(heads) == 3",
        "min(heads) >= 1",
        "heads[1] == heads[2]",
        "sizes[2] == sum(heads)",
        "x.shape == (sizes[0] * sizes[1], sizes[2] * sizes[3])",
        "query.shape == (x.shape[0], heads[0] * sizes[3])",
        *shaped("(sizes[3],)", "qGamma kGamma"),
        *shaped("(x.shape[0], sizes[3])", "cos sin"),
        "q.shape == query.shape",
        *shaped("(x.shape[0], heads[1] * sizes[3])", "k v"),
        *_nz_rules("k"),
        *_nz_rules("v"),
    ],
    usual=["0 < eps <= 1", "kCache.shape[2] % 32 == 0"],  # the page allows 16 slots, which the tiling refuses
    computes="layout is None or layout == 'PA_NZ'",
    data={
        **ANGLES,
        **_SCALES,
        "slots": lambda draw, tensor, call: distinct_slots(
            draw, tensor, call.kCache.shape[0] * call.kCache.shape[2], True
        ),
    },
    styles=data.TAME,
    samples=_nz_call,
)


def _from_two_sources(
    x: Any, other: Any, order: Any, table: Any, positions: Any, call: NamedCall, **more: Any
) -> list[Any]:
    """Each source of tokens has its own weights for the norm."""
    size, is_first = x.shape[-1], (order < len(x))[:, None, None]
    q, k, v = _split(np.concatenate([x, other])[order], (call.qHeads, call.kHeads, call.vHeads), size)
    angles = angles_from_table(table, positions, call.sections)
    query, key = (
        normed_and_rotated(each, np.where(is_first, more[name], more[f"{name}2"]), *angles, call.eps, "FLOAT")
        for each, name in ((q, "qGamma"), (k, "kGamma"))
    )
    pairs = ((more["kCache"], key), (more["vCache"], Loose(v, 0)))
    return [*(by_token(cache.shape).written_loosely(cache, more["slots"], each) for cache, each in pairs), query]


def _two_source_call(sample: Sample) -> dict[str, Any]:
    heads, lengths = (16, 2, 2) if sample.is_large else (8, 1, 1), (sample.size(most=2), sample.integer(1, 2))
    tokens, block_size = sum(lengths), 128 if sample.is_large else 16
    x, other = (sample.tensor((length, sum(heads), _HEAD_SIZE), "BF16") for length in lengths)
    return {
        **dict.fromkeys(("qGamma", "kGamma", "qGamma2", "kGamma2"), sample.tensor((_HEAD_SIZE,), "BF16")),
        **dict.fromkeys(
            ("kCache", "vCache"), sample.tensor((sample.integer(1, 2), block_size, heads[1], _HEAD_SIZE), "BF16")
        ),
        **dict.fromkeys(("slots", "order"), sample.tensor((tokens,), "INT64")),
        **dict(zip(("qHeads", "kHeads", "vHeads"), heads, strict=True)),
        "x": x,
        "other": other,
        "eps": 1e-6,
        "sections": sample.choice((24, 20, 20), None, (16, 16, 16)),
        "table": sample.tensor((16, _HEAD_SIZE), "FLOAT"),
        "positions": sample.tensor((3, tokens), "INT64"),
        "query": sample.tensor((tokens, heads[0], _HEAD_SIZE), "BF16"),
    }


def _any_slots(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return distinct_slots(draw, tensor, call.kCache.shape[0] * call.kCache.shape[1])


op(
    "UndGenQkvRmsNormRopeCache",
    "x qGamma kGamma table !kCache !vCache slots positions other? qGamma2? kGamma2? order?"
    " qHeads:int kHeads:int vHeads:int eps:float sections?:ints >query",
    _from_two_sources,
    by_name=True,
    rules=[
        "x.shape[1] == qHeads + kHeads + vHeads",
        "slots.numel == x.shape[0] + other.shape[0]",
        "len(sections) in (0, 3)",
    ],
    usual=["eps <= 1"],
    shapes={"query": "(slots.numel, qHeads, x.shape[2])"},
    computes="other is not None and order is not None",
    data={
        "table": ANGLES["cos"],
        "slots": _any_slots,
        "positions": data.indices("table.shape[0]"),
        "order": data.indices("order.numel", unique=True),
    },
    styles=data.SMALL,
    samples=_two_source_call,
)


def _dequantized(x: Any, weightScale: Any, tokenScale: Any, bias: Any, call: NamedCall, **_: Any) -> Any:
    """An integer bias is added before the scales, and any other after them."""
    if call.x.dtype != "INT32":
        return x
    is_early = bias is not None and call.bias.dtype == "INT32"
    x = (x.astype(weightScale.dtype) + (bias if is_early else 0)) * weightScale
    return x * (1 if tokenScale is None else tokenScale.reshape(*x.shape[:-1], 1)) + (0 if is_early else given(bias, 0))


def _into_int8_caches(cos: Any, sin: Any, slots: Any, **more: Any) -> list[Any]:
    call = more["call"]
    (_, length, _, size), dtype = call.kCache.shape, call.cos.dtype
    q, k, v = _split(_dequantized(**more), [width // size for width in call.widths], size)
    query, key = (rotated(x, cos.reshape(-1, 1, size), sin.reshape(-1, 1, size), "half", dtype) for x in (q, k))
    if call.cacheMode != "page":
        slots = (slots + np.arange(len(slots)) * length)[:, None] + np.arange(len(q) // len(slots))
    caches, value = [], Loose(v, lambda: rounding_of(v**2, dtype))
    for name, rows in (("k", key), ("v", value)):
        cache, scale, offset = (more[name + part] for part in ("Cache", "Scale", "Offset"))
        scale, offset = scale.reshape(-1, size), None if offset is None else offset.reshape(-1, size)
        caches.append(
            by_token(cache.shape).written_loosely(cache, slots, for_cache(rows, 1 / scale, offset, dtype, "INT8"))
        )
    return [*caches, query, *((key, value) if call.outputs else (None, None))]


def _int8_call(sample: Sample) -> dict[str, Any]:
    mode, dtype, is_integer = sample.choice("contiguous", "page"), sample.choice("FLOAT16", "BF16"), sample.chance()
    heads, size = ((8, 2, 2), 128) if sample.is_large else ((sample.integer(1, 2), 1, 1), 64)
    batch, length = sample.integer(1, 3), sample.integer(1, 3)
    lead, width = (batch,) if length == 1 and sample.chance() else (batch, length), sum(heads) * size
    scale = sample.tensor((heads[1], size), "FLOAT")
    call = {
        **dict.fromkeys(("cos", "sin"), sample.tensor((*lead, 1, size) if lead[1:] else (batch, size), dtype)),
        **dict.fromkeys(("kCache", "vCache"), sample.tensor((batch + 1, length + 3, heads[1], size), "INT8")),
        **dict.fromkeys(("kOffset", "vOffset"), scale if sample.chance() else None),
        **{name: sample.tensor((*lead, count, size), dtype) for name, count in zip("qkv", heads, strict=True)},
        "x": sample.tensor((*lead, width), "INT32" if is_integer else dtype),
        "kScale": scale,
        "vScale": scale,
        "widths": tuple(count * size for count in heads),
        "quantMode": "static",
        "layout": "BSND",
        "outputs": True,
        "cacheMode": mode,
        "slots": sample.tensor((batch * length if mode == "page" else batch,), "INT32"),
    }
    if is_integer:
        call["weightScale"] = sample.tensor((width,), "FLOAT")
        call["tokenScale"] = sample.tensor((batch * length,), "FLOAT") if sample.chance() else None
        call["bias"] = sample.tensor((width,), sample.choice("FLOAT", "INT32")) if sample.chance() else None
    return call


def _slots_or_starts(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    if call.cacheMode == "page":
        return _any_slots(draw, tensor, call)
    return data.indices("kCache.shape[1] - prod(x.shape[1:-1]) + 1")(draw, tensor, call)


_TOKENS = "prod(x.shape[:-1])"
op(
    "DequantRopeQuantKvcache",
    "x cos sin !kCache !vCache slots kScale vScale kOffset? vOffset? weightScale? tokenScale? bias? widths:ints"
    " quantMode?:str layout?:str outputs:bool cacheMode?:str >q >k >v",
    _into_int8_caches,
    by_name=True,
    rules=[
        "sum(widths) == x.shape[-1]",
        "widths[1:] == full(2, prod(kCache.shape[2:]))",
        "widths[0] > 0",
        "widths[0] % kCache.shape[3] == 0",
        "kCache.shape[3] % 2 == 0",
        f"cos.numel == {_TOKENS} * kCache.shape[3]",
        "sin.shape == cos.shape",
        "kScale.numel == widths[1]",
        f"slots.shape == ({_TOKENS} if cacheMode == 'page' else x.shape[0],)",
        f"kCache.shape[0] * kCache.shape[1] >= {_TOKENS}",
        "cacheMode == 'page' or kCache.shape[0] >= x.shape[0] and kCache.shape[1] >= prod(x.shape[1:-1])",
        "x.dtype != INT32 or weightScale is not None",
        f"tokenScale.numel == {_TOKENS}",
        *(f"not outputs or {rule}" for rule in shaped("x.shape[:-1] + kCache.shape[2:]", "k v")),
    ],
    usual=["x.numel > 0", "kCache.numel > 0"],
    shapes={"q": "x.shape[:-1] + (widths[0] // kCache.shape[3], kCache.shape[3])"},
    data={**ANGLES, **_SCALES, "slots": _slots_or_starts, "weightScale": data.UNIT, "tokenScale": data.UNIT},
    styles=data.TAME,
    samples=_int8_call,
)
