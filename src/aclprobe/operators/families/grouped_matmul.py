"""Grouped matrix products: one weight for each expert. The bundled pages lack them, so they need the user's."""

from typing import Any

import numpy as np

from aclprobe.contract.call import Tensor
from aclprobe.operators import ROUNDED, Loose, NamedCall, data, op
from aclprobe.operators.families._layers import given
from aclprobe.operators.families._scales import dequantized, product_scales
from aclprobe.operators.tolerance import FLOAT32_NOISE, noise_of

_UNSPLIT, _BY_ROWS, _BY_DEPTH = -1, 0, 2
_GROUPS = "(weight[0].shape[0] if weight[0].rank == 3 else len(weight))"


def _product(x: Any, weight: Any, bias: Any, *scales: Any, call: NamedCall) -> Loose:
    scale, weight_scale, weight_zero, per_row = scales
    if x.dtype.kind == "i":
        sums = x.astype(np.float64) @ weight.astype(np.float64)
        return dequantized(sums, given(scale, np.ones(1)), None, per_row, bias, call.out[0].dtype)
    noise = FLOAT32_NOISE
    if weight_scale is not None:
        weight = (weight + given(weight_zero, 0)) * weight_scale
        noise = noise_of(ROUNDED, call.x[0].dtype)  # the weight is restored in the dtype of x
    return Loose(x @ weight + given(bias, 0), lambda: noise * (np.abs(x) @ np.abs(weight)))


def _joined(parts: list[Loose], shape: tuple[int, ...]) -> Loose:
    """Rows after the last group may hold anything."""
    values = np.concatenate([part.values.reshape(-1) for part in parts])
    spare = (0, int(np.prod(shape)) - values.size)

    def slack() -> Any:
        each = [np.broadcast_to(p.slack() if callable(p.slack) else p.slack, p.values.shape) for p in parts]
        return np.pad(np.concatenate([part.reshape(-1) for part in each]) * 1.0, spare, constant_values=np.inf)

    return Loose(np.pad(values, spare), slack)


def _grouped(xs: Any, weights: Any, *arguments: Any, call: NamedCall) -> tuple[list[Loose], None, None]:
    biases, scales, _, weight_scales, weight_zeros, per_row, groups = arguments[:7]
    stacked = weights[0].ndim == 3
    if call.groupType != _UNSPLIT and len(xs) == 1:
        ends = np.cumsum(groups) if call.areSizes else groups
        xs = np.split(xs[0], ends, 1 if call.groupType == _BY_DEPTH else 0)[:-1]
        per_row = per_row and np.split(per_row[0], ends)[:-1]
        if call.groupType == _BY_DEPTH:
            weights = np.split(weights[0], ends)[:-1]
    columns = [
        [None] * len(xs) if not tensors else tensors[0] if stacked else tensors
        for tensors in (weights, biases, scales, weight_scales, weight_zeros)
    ]
    rows = zip(xs, *columns, per_row or [None] * len(xs), strict=True)
    parts = [_product(*operands, call=call) for operands in rows]
    return parts if len(call.out) > 1 else [_joined(parts, call.out[0].shape)], None, None


def _group_list(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    total = call.x[0].shape[1 if call.groupType == _BY_DEPTH else 0]
    return data.partition(total, cumulative=not call.areSizes)(draw, tensor, call)


def _when(group_type: int, *rules: str) -> list[str]:
    return [f"groupType != {group_type} or {rule}" for rule in rules]


_PER_COLUMN = "(w.shape[:-2] + w.shape[-1:] for w in weight)"
for _name, _tuning in (("GroupedMatmulV4", ""), ("GroupedMatmulV5", "tuning?:ints")):
    op(
        _name,
        "x:tensors weight:tensors bias?:tensors scale?:tensors offset?:tensors weightScale?:tensors"
        " weightZero?:tensors perRow?:tensors groups? unused1?:tensors unused2?:tensors unused3?:tensors"
        f" split:int groupType:int areSizes:int activation:int {_tuning} >out:tensors >unused4?:tensors"
        " >unused5?:tensors",
        _grouped,
        rules=[
            "len(x) >= 1",
            "len(weight) >= 1",
            f"groupType in ({_UNSPLIT}, {_BY_ROWS}, {_BY_DEPTH})",
            f"groupType == {_UNSPLIT} or len(x) > 1 or groups is not None",
            *(f"not {name} or len({name}) == len(weight)" for name in ("bias", "scale", "weightScale", "weightZero")),
            *_when(
                _UNSPLIT,
                "len(weight) == len(x)",
                "all(w.rank == 2 and w.shape[0] == a.shape[-1] for a, w in zip(x, weight))",
                "(y.shape for y in out) == (a.shape[:-1] + w.shape[1:] for a, w in zip(x, weight))",
            ),
            *_when(
                _BY_ROWS,
                "all(a.rank == 2 for a in x)",
                "len(x) > 1 or all(w.shape[-2] == x[0].shape[1] for w in weight)",
                f"groups.shape[0] == {_GROUPS}",
                "len(out) > 1 or out[0].shape == (sum(a.shape[0] for a in x), weight[0].shape[-1])",
            ),
            *_when(
                _BY_DEPTH,
                "len(x) > 1 or weight[0].shape[0] == x[0].shape[1]",
                "len(out) > 1 or out[0].shape == (groups.shape[0], x[0].shape[0], weight[0].shape[1])",
            ),
        ],
        usual=[
            "activation == 0",
            "areSizes in (0, 1)",
            "offset is None",
            "len(out) == 1 or groupType == -1",
            *(
                f"not {name} or (t.shape for t in {name}) == {_PER_COLUMN}"
                for name in ("bias", "scale", "weightScale", "weightZero")
            ),
        ],
        computes="activation == 0 and areSizes in (0, 1) and not offset and weight[0].dtype != INT32"
        " and (len(out) == 1 or groupType == -1)",
        data={"groups": _group_list, "scale": product_scales, "weightScale": data.UNIT, "perRow": data.between(0.5, 2)},
        styles=data.TAME,
    )
