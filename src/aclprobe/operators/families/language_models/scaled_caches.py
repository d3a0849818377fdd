"""Norm, rotary embedding and a shared matrix for query and key, then a scale for each of their heads."""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, data, op
from aclprobe.operators.families.common.layers import rounding_of, shaped
from aclprobe.operators.families.common.pages import by_piece, distinct_slots
from aclprobe.operators.families.common.quantizing import quantized, value_range
from aclprobe.operators.families.common.rotation import (
    ANGLES,
    angles_from_table,
    normed_and_rotated,
    rearranged,
)
from aclprobe.operators.samples import Sample
from aclprobe.operators.tolerance import FLOAT32_NOISE

_HEAD_SIZE = 128
_FLOAT8 = "FLOAT8_E4M3FN"


def _by_head(rows: Loose, dtype: str) -> tuple[Loose, Loose]:
    """The levels and the scales. The error of a head's peak moves all its levels."""
    error, largest = rows.computed_slack(), value_range(dtype)[1]
    scale, scale_error = (each.max(-1, keepdims=True) / largest for each in (np.abs(rows.values), error))
    scaled = rows.values / scale
    levels = quantized(scaled, (error + np.abs(scaled) * scale_error) / scale, dtype)
    return levels, Loose(scale, np.where(scale == 0, np.inf, scale_error))


def _update(x: Any, table: Any, starts: Any, lengths: Any, positions: Any, call: NamedCall, **more: Any) -> list[Any]:
    q, k, v = np.split(x.swapaxes(0, 1) if call.layout == "NTD" else x, np.cumsum(call.heads)[:2], 1)
    if positions is None:
        positions = (np.arange(len(q)) + np.repeat(lengths - starts[1:], np.diff(starts)))[:, None]
    angles = angles_from_table(table, positions.T, call.sections)

    def projected(heads: Any, gamma: Any) -> Loose:
        """The product's input is rounded to BF16."""
        rows, matrix = normed_and_rotated(heads, gamma, *angles, call.eps, "FLOAT").values, more["matrix"]
        return Loose(rows @ matrix, rounding_of(rows**2 @ matrix**2, "BF16"))

    key, key_scale = _by_head(projected(k, more["kGamma"]), call.kCache.dtype)
    v = v * more["vScale"].reshape(v.shape[1], -1)
    stored = {"kCache": key, "vCache": quantized(v, FLOAT32_NOISE * np.abs(v), _FLOAT8), "scaleCache": key_scale}
    caches = [
        by_piece(more[name].shape).written_loosely(more[name], more["slots"], rows) for name, rows in stored.items()
    ]
    query = projected(q, more["qGamma"])
    if call.outLayout != "TND":
        query = rearranged(query, lambda each: each.swapaxes(0, 1))
    return [*caches, *((query, None) if call.query.dtype == "BF16" else _by_head(query, _FLOAT8))]


def _call(sample: Sample) -> dict[str, Any]:
    has_axes, tokens, heads = sample.choice(False, True), sample.integer(1, 3), 2 if sample.is_large else 1
    layouts = ("TND", "TND") if has_axes else sample.choice(("TND", "NTD"), ("TND", "TND"), ("NTD", "NTD"))
    x, query = (
        (tokens, count * heads) if layout == "TND" else (count * heads, tokens)
        for layout, count in zip(layouts, (10, 8), strict=True)
    )
    pages, batch = (sample.integer(1, 2), heads, 128 if sample.is_large else 16), sample.integer(1, tokens)
    call: dict[str, Any] = {
        "quantMode": "NoQuant",
        "positions": sample.tensor((tokens, 3), "INT32"),
        "sections": (24, 20, 20),
    }
    if not has_axes:
        call = {"quantMode": "PerTokenPerHead", "queryScale": sample.tensor(query, "FLOAT")}
        call |= {"starts": sample.tensor((batch + 1,), "INT32"), "lengths": sample.tensor((batch,), "INT32")}
    return {
        **call,
        **dict.fromkeys(("qGamma", "kGamma"), sample.tensor((_HEAD_SIZE,), "FLOAT")),
        "heads": (8 * heads, heads, heads),
        "layout": layouts[0],
        "outLayout": layouts[1],
        "eps": 1e-6,
        "x": sample.tensor((*x, _HEAD_SIZE), "BF16"),
        "table": sample.tensor((tokens + 8, _HEAD_SIZE), "FLOAT"),
        "slots": sample.tensor((tokens,), "INT32"),
        "kCache": sample.tensor((*pages, _HEAD_SIZE), "INT8" if has_axes else _FLOAT8),
        "vCache": sample.tensor((*pages, _HEAD_SIZE), _FLOAT8),
        "scaleCache": sample.tensor((*pages, 1), "FLOAT"),
        "matrix": sample.tensor((_HEAD_SIZE, _HEAD_SIZE), "BF16"),
        "vScale": sample.tensor((heads, _HEAD_SIZE) if has_axes else (heads,), "FLOAT"),
        "query": sample.tensor((*query, _HEAD_SIZE), "BF16" if has_axes else _FLOAT8),
    }


def _lengths(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """They include this call's tokens."""
    new = np.diff(draw.inputs["starts"])
    return new + np.floor(draw.fractions(tensor.shape) * (call.table.shape[0] - new))


op(
    "QkvRmsNormRopeCacheWithKScale",
    "x qGamma kGamma table slots !kCache !vCache !scaleCache starts? lengths? matrix? vScale? positions? heads:ints"
    " layout?:str outLayout?:str eps:float sections?:ints quantMode?:str >query >queryScale?",
    _update,
    by_name=True,
    rules=[
        "len(heads) == 3",
        "x.shape[:2] == ((sum(heads), slots.numel) if layout == 'NTD' else (slots.numel, sum(heads)))",
        "query.shape[:2] == ((slots.numel, heads[0]) if outLayout == 'TND' else (heads[0], slots.numel))",
        "query.shape[2:] == x.shape[2:]",
        "queryScale.shape == query.shape[:2]",
        "kCache.shape[1] == heads[1]",
        "vCache.shape == kCache.shape",
        "scaleCache.shape == kCache.shape[:3] + (1,)",
        *shaped("(slots.numel, 3)", "positions"),
        "starts.numel == lengths.numel + 1",
    ],
    usual=["0 < eps <= 1", "slots.numel <= min(table.shape[0], kCache.shape[0] * kCache.shape[2])"],
    computes="matrix is not None and vScale is not None and (positions is not None or lengths is not None)",
    data={
        "table": ANGLES["cos"],
        "slots": lambda draw, tensor, call: distinct_slots(draw, tensor, call.kCache.shape[0] * call.kCache.shape[2]),
        "starts": lambda _, tensor, call: np.arange(tensor.numel) * call.slots.numel // max(tensor.numel - 1, 1),
        "lengths": _lengths,
        "matrix": data.between(-0.125, 0.125),
        "vScale": data.POSITIVE,
        "positions": data.indices("table.shape[0]"),
    },
    styles=data.TAME,
    samples=_call,
)
