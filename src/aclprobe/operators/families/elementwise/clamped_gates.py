"""Gated linear units that clamp their halves, sharply or softly, and their gradients."""

from functools import partial
from math import prod
from typing import Any

import numpy as np

from aclprobe.operators import ROUNDED, Leading, Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.common.gating import (
    gate_and_value,
    joined,
    limit_if_positive,
    situ,
    situ_gradients,
    swiglu,
    swiglu_clamped_last,
    swiglu_gradients,
)
from aclprobe.operators.families.common.quantizing_calls import HALVES, rows_shape, some_groups
from aclprobe.operators.families.common.row_groups import ROWS, as_rows, group_counts
from aclprobe.operators.tolerance import FLOAT32_NOISE

_HALF, _HALF_ROWS = "halved(x.shape, dim)", "halved(x.shape, -1)"
_EVEN = ["x.rank >= 1", "is_axis(dim, x.rank)", "x.shape[dim] % 2 == 0"]
_EVEN_ROWS = ["x.rank >= 1", "x.shape[-1] % 2 == 0", "groups.rank == 1", f"weight.numel == {ROWS}"]
_CLIPPING = "groups? dim:int alpha:float limit:float bias:float interleaved:bool"

_gate = partial(op, by_name=True, tolerance=ROUNDED)
_gradient = partial(_gate, styles=data.SMALL)


def _used(rows: Any, groups: Any) -> Any:
    return rows[: None if groups is None else int(groups.sum())]


def _zeros_after(rows: Any, groups: Any) -> Any:
    return rows if groups is None else np.where(np.arange(len(rows))[:, None] < groups.sum(), rows, 0)


def _clipped(x: Any, groups: Any, dim: int, call: NamedCall, clampsLast: int = 0, **_: Any) -> Leading:
    gate, value = gate_and_value(_used(x.reshape(prod(x.shape[:dim]), -1), groups), interleaved=call.interleaved)
    if clampsLast:
        return Leading(swiglu_clamped_last(gate, value, call.limit))
    return Leading(swiglu(gate, value, call.limit, call.alpha, call.bias))


def _clipped_gradient(grad: Any, x: Any, groups: Any, dim: int, call: NamedCall, **_: Any) -> Any:
    gate, value = gate_and_value(x.reshape(prod(x.shape[:dim]), -1), interleaved=call.interleaved)
    parts = swiglu_gradients(grad.reshape(gate.shape), gate, value, call.limit, call.alpha, call.bias)
    return _zeros_after(joined(*parts, interleaved=call.interleaved), groups)


_COUNTS = {"groups": group_counts("prod(x.shape[:dim])")}
_CLIPPING_RULES = [*_EVEN, "limit > 0"]
for _name, _parameter in (("ClippedSwiglu", ""), ("ClippedSwigluV2", "clampsLast:int")):
    _gate(
        _name,
        f"x {_CLIPPING} {_parameter} >out",
        _clipped,
        rules=_CLIPPING_RULES + ["clampsLast in (0, 1)"] * bool(_parameter),
        shapes=_HALF,
        data={"groups": data.partition("prod(x.shape[:dim])")},
    )
_gradient(
    "ClippedSwigluGrad",
    f"grad x {_CLIPPING} >out",
    _clipped_gradient,
    rules=[*_CLIPPING_RULES, f"grad.shape == {_HALF}", "groups.rank == 1", "groups.numel >= 1"],
    shapes="x.shape",
    data=_COUNTS,
    styles=data.TAME,  # the page rules out inf and NaN
)


def _weighted(x: Any, weight: Any, groups: Any, limit: float, **_: Any) -> Leading:
    gate, value = gate_and_value(as_rows(x))
    opened = swiglu(gate, value, limit_if_positive(limit))
    return Leading(_used(opened if weight is None else opened * weight.reshape(-1, 1), groups))


def _weighted_gradient(
    grad: Any, x: Any, weight: Any, saved: Any, groups: Any, limit: float, masks_weight: bool
) -> Any:
    grad, (gate, value) = as_rows(grad), gate_and_value(as_rows(x))
    weighted = grad if weight is None else grad * weight.reshape(-1, 1)
    parts = swiglu_gradients(weighted, gate, value, limit_if_positive(limit), within=np.less)
    of_x = _zeros_after(joined(*parts), groups)
    if weight is None or saved is None:
        return of_x, None
    terms = _zeros_after(grad * as_rows(saved), groups if masks_weight else None)
    return of_x, Loose(terms.sum(1), FLOAT32_NOISE * np.abs(terms).sum(1))


def _weighted_calls(sample: Sample, no_limit: float = -1.0, widths: tuple[int, ...] = ()) -> dict[str, Any]:
    *rows, half = rows_shape(sample)
    if widths and half not in widths:
        rows, half = [sample.integer(1, 4)], sample.choice(*widths)
    x = sample.tensor((*rows, 2 * half), sample.choice("FLOAT", *HALVES))
    halved, weight = sample.tensor((*rows, half), x.dtype), sample.tensor((*rows, 1), "FLOAT")
    groups = some_groups(sample, prod(rows)) if sample.chance() else None
    call = {
        "x": x,
        "grad": halved,
        "groups": groups,
        "limit": sample.choice(no_limit, 7.0, 1.5),
        "out": halved,
        "ofX": x,
    }
    return call | {"weight": weight, "saved": halved, "ofWeight": weight} if sample.chance(0.6) else call


_WEIGHTED_DATA = {"groups": group_counts(ROWS), "weight": data.between(0.05, 1)}
_gate(
    "SwigluGroup",
    "x weight? groups? limit:float >out",
    _weighted,
    rules=[*_EVEN_ROWS, "groups.numel >= 1"],
    shapes=_HALF_ROWS,
    data=_WEIGHTED_DATA,
    samples=_weighted_calls,
)
for _name, _masks_weight, _calls in (
    ("SwigluGroupGrad", False, partial(_weighted_calls, no_limit=0.0)),
    ("SwigluGroupQuantGrad", True, partial(_weighted_calls, widths=(512, 768, 1536))),
):
    _gradient(
        _name,
        "grad x weight? saved? groups? limit:float >ofX >ofWeight?",
        partial(_weighted_gradient, masks_weight=_masks_weight),
        by_name=False,
        rules=[*_EVEN_ROWS, "groups.numel >= 1", f"grad.shape == {_HALF_ROWS}", "saved.shape == grad.shape"],
        shapes={"ofX": "x.shape", "ofWeight": "weight.shape"},
        data=_WEIGHTED_DATA,
        samples=_calls,
    )


def _situ(x: Any, dim: int, beta: float, valueBeta: float, gateFirst: bool, grad: Any = None, **_: Any) -> Any:
    gate, value = gate_and_value(x, dim, gateFirst)
    if grad is None:
        return situ(gate, value, beta, valueBeta)
    return joined(*situ_gradients(grad, gate, value, beta, valueBeta), dim, gateFirst)


_SITU = "x dim:int beta:float valueBeta:float gateFirst:bool >out"
_SITU_RULES = [*_EVEN, "beta != 0"]
# A kernel may take tanh from exp, which leaves few digits of a quotient near 0.
_MODERATE_BETAS = ["0.01 <= abs(beta) <= 100", "valueBeta <= 0 or 0.01 <= valueBeta <= 100"]
_gate("SituGlu", _SITU, _situ, rules=_SITU_RULES, usual=_MODERATE_BETAS, shapes=_HALF)
_gradient(
    "SituGluGrad",
    f"grad {_SITU}",
    _situ,
    rules=[*_SITU_RULES, f"grad.shape == {_HALF}"],
    usual=_MODERATE_BETAS,
    shapes="x.shape",
)
