"""Products that first quantize their left factor to INT8."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.operators import Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.common.layers import given
from aclprobe.operators.families.common.quantizing import THROUGH_FLOAT16, quantized
from aclprobe.operators.families.common.scales import scale_and_offset
from aclprobe.operators.families.products._expert_products import carried_error, scaled_product
from aclprobe.operators.families.products._groups import ENDS, by_rows, group_list, spans_of
from aclprobe.operators.families.products._weights import block_view, expert_sizes, matrices_of, weight_scales

_GREATEST_LEVEL = 127


def _quantized_product(scaled: Any, error: Any, weight: Any, scale: Any, per_row: Any, bias: Any = None) -> Loose:
    levels = quantized(scaled, error, "INT8")
    result = scaled_product(levels.values, weight, scale, per_row, bias)

    def slack() -> Any:
        factors = scale_and_offset(scale)[0] * (1 if per_row is None else per_row[:, None])
        return result.computed_slack() + carried_error(levels.computed_slack(), weight) * np.abs(factors)

    return Loose(result.values, slack)


def _grouped(
    *, x: Any, weight: Any, scale: Any, groups: Any, perRow: Any, smooth: Any, call: NamedCall, **_: Any
) -> Any:
    weight = matrices_of(weight, call.weight).swapaxes(1, 2)[:, : x.shape[1]]
    x = x * given(smooth, 1)
    steps = np.abs(x).max(1) / _GREATEST_LEVEL if perRow is None else np.broadcast_to(perRow, len(x))
    scaled = np.where(x == 0, 0, x / steps[:, None])

    def product(expert: int, rows: slice) -> Loose:
        per_row = steps[rows] if scale.dtype.kind == "f" else None  # a word holds the product of both scales
        error = 2 * THROUGH_FLOAT16 * np.abs(scaled[rows])
        return _quantized_product(scaled[rows], error, weight[expert], scale[expert], per_row)

    return by_rows(spans_of(groups, ENDS), len(x), product)


def _grouped_sample(sample: Sample, is_nz: bool) -> dict[str, Any]:
    mode = sample.choice("dynamic", "pertoken", "pertensor", "words")
    (count, depth, width), rows = expert_sizes(sample, 16, 16), sample.size()
    shape = (count, width, depth)
    steps = sample.tensor((rows if mode == "pertoken" else 1,), "FLOAT16" if mode == "words" else "FLOAT")
    return {
        "x": sample.tensor((rows, depth), "FLOAT16"),
        "weight": block_view(shape, "INT8") if is_nz or sample.chance() else sample.tensor(shape, "INT8"),
        "scale": sample.tensor((count, width), "INT64" if mode == "words" else "FLOAT"),
        "groups": sample.tensor((count,), "INT64"),
        "perRow": None if mode == "dynamic" else steps,
        "smooth": sample.tensor((depth,), "FLOAT16") if sample.chance() else None,
        "mode": "pertensor" if mode in ("pertensor", "words") else "pertoken",
        "flipWeight": True,
        "out": sample.tensor((rows, width), "FLOAT16"),
    }


for _name, _is_nz in (("QuantGroupedMatmulDequant", False), ("QuantGroupedMatmulDequantWeightNZ", True)):
    op(
        _name,
        "x weight scale groups bias? perRow? offset? smooth? mode:str flipWeight:bool >out",
        _grouped,
        by_name=True,
        rules=[
            "x.rank == 2",
            "flipWeight",
            "len(matrices(weight)) == 3",
            "matrices(weight)[2] == align(x.shape[1], 32 if weight.rank > 3 else 1)",
            "weight.rank == 3 or weight.shape[3:] == (16, 32)",
            "scale.shape == matrices(weight)[:2]",
            "groups.shape == weight.shape[:1]",
            "perRow is not None or mode == 'pertoken'",
            "perRow is not None or scale.dtype == FLOAT",
            "perRow.shape == (x.shape[:1] if mode == 'pertoken' else (1,))",
            "smooth.shape == x.shape[1:]",
        ],
        shapes="(x.shape[0], matrices(weight)[1])",
        usual="weight.rank == (5 if private(weight) else 3)",
        computes="bias is None and offset is None",
        samples=partial(_grouped_sample, is_nz=_is_nz),
        data={
            "scale": weight_scales,
            "groups": group_list("x.shape[0]"),
            "perRow": data.between(0.1, 0.4),
            "smooth": data.between(0.5, 2),
        },
        styles=data.TAME,
    )


def _window_qkv(*, x: Any, gamma: Any, beta: Any, weight: Any, call: NamedCall, **others: Any) -> tuple[Loose, ...]:
    rows = x.reshape(-1, x.shape[-1])
    normal = (rows - rows.mean(1, keepdims=True)) / np.sqrt(rows.var(1, keepdims=True) + call.epsilon)
    scaled = (normal * gamma + beta) * others["inScale"]
    error = 2 * THROUGH_FLOAT16 * (np.abs(scaled) + np.abs(others["inOffset"]))
    result = _quantized_product(scaled + others["inOffset"], error, weight.T, others["scale"], None, others["bias"])
    grid = (len(x), call.height // call.windowHeight, call.windowHeight, -1, call.windowWidth, 3, call.heads, call.size)

    def by_window(values: Any, part: int) -> Any:
        return values.reshape(grid)[..., part, :, :].transpose(0, 1, 3, 5, 2, 4, 6)

    def slack(part: int) -> Any:
        return by_window(result.computed_slack(), part)

    return tuple(Loose(by_window(result.values, part), partial(slack, part)) for part in range(3))


def _window_sample(sample: Sample) -> dict[str, Any]:
    heads, size = (sample.choice(3, 4, 6), 32) if sample.is_large else (sample.integer(1, 2), sample.choice(32, 64))
    batch, down, across = (sample.integer(1, 2) for _ in range(3))
    window_height, window_width = sample.choice(7, 8, 12), sample.choice(7, 8)
    hidden, area = heads * size, window_height * window_width
    out = sample.tensor((batch * down * across, heads, area, size), "FLOAT16")
    return {
        "x": sample.tensor((batch, down * across * area, hidden), "FLOAT16"),
        **dict.fromkeys(("gamma", "beta", "inScale", "inOffset"), sample.tensor((hidden,), "FLOAT16")),
        "weight": sample.tensor((3 * hidden, hidden), "INT8"),
        "bias": sample.tensor((3 * hidden,), "INT32"),
        "scale": sample.tensor((3 * hidden,), "UINT64"),
        "heads": heads,
        "size": size,
        "epsilon": sample.choice(1e-5, 1e-4),
        "height": down * window_height,
        "width": across * window_width,
        "windowHeight": window_height,
        "windowWidth": window_width,
        "flipWeight": True,
        **dict.fromkeys(("out", "key", "value"), out),
    }


_AREA = "(windowHeight * windowWidth)"
op(
    "SwinTransformerLnQkvQuant",
    "x gamma beta weight bias inScale inOffset scale heads:int size:int epsilon:float height:int width:int"
    " windowHeight:int windowWidth:int flipWeight:bool >out >key >value",
    _window_qkv,
    by_name=True,
    rules=[
        "x.rank == 3",
        "flipWeight",
        *(f"{name} >= 1" for name in ("heads", "height", "windowHeight", "windowWidth")),
        "x.shape[1] == height * width",
        "x.shape[2] == heads * size",
        "height % windowHeight == 0",
        "width % windowWidth == 0",
        *(f"{name}.shape == x.shape[2:]" for name in ("gamma", "beta", "inScale", "inOffset")),
        "weight.shape == (3 * x.shape[2], x.shape[2])",
        *(f"{name}.shape == (3 * x.shape[2],)" for name in ("bias", "scale")),
    ],
    shapes=f"(x.shape[0] * x.shape[1] // {_AREA}, heads, {_AREA}, size)",
    usual="0 < epsilon <= 0.0001",
    samples=_window_sample,
    data={
        "gamma": data.between(0.5, 2),
        "beta": data.between(-1, 1),
        "inScale": data.between(4, 12),
        "inOffset": data.between(-8, 8),
        "scale": weight_scales,
    },
    styles=data.TAME,
)
