"""Layer norms that each sequence scales and shifts in its own way, as in diffusion transformers."""

from typing import Any

from aclprobe.operators import Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.common.layers import rounding_of, shaped
from aclprobe.operators.families.common.norms import (
    affine,
    composed_norm,
    conditioned,
    norm_gradient,
    rows,
    saved_statistics,
    standardized,
    through_standardizing,
)
from aclprobe.operators.families.common.quantized_norms import (
    BYTE_LEVELS,
    SMALL_SCALES,
    Normed,
    by_own_scale,
    layer_normed,
    norm_call,
)


def _per_sequence(values: Any, x: Any) -> Any:
    """A scale or a shift lacks the axis before the last, or has it as a one."""
    return 0 if values is None else values.reshape(*x.shape[:-2], 1, x.shape[-1])


def _modulated(x: Any, scale: Any, shift: Any) -> Any:
    return x * (1 + _per_sequence(scale, x)) + _per_sequence(shift, x)


def _modulate(x: Any, scale: Any, shift: Any, *, call: NamedCall) -> Loose:
    def rounding() -> Any:
        return rounding_of(_modulated(x * x, *(None if y is None else y * y for y in (scale, shift))), call.x.dtype)

    return Loose(_modulated(x, scale, shift), rounding)


def _ada_layer_norm(x: Any, scale: Any, shift: Any, weight: Any, bias: Any, eps: float) -> Any:
    def formula(error: float) -> list[Any]:
        normed, mean, rstd = standardized(x, (-1,), eps, error)
        return [_modulated(affine(normed, weight, bias), scale, shift), mean, rstd]

    return conditioned(formula)


def _backward(grad: Any, x: Any, _: Any, rstd: Any, mean: Any, scale: Any, _shift: Any, weight: Any, bias: Any) -> Any:
    normed, of_affine = (x - mean) * rstd, _modulated(grad, scale, None)
    of_input = through_standardizing(affine(of_affine, weight, None), normed, rstd, (-1,))
    of_weight, of_bias = (rows(each, x.shape[-1]).sum(0) for each in (of_affine * normed, of_affine))
    return of_input, (grad * affine(normed, weight, bias)).sum(-2), grad.sum(-2), of_weight, of_bias


def _quantized(
    x: Any, scale: Any, shift: Any, weight: Any, bias: Any, smooth: Any, eps: float, _: str, *, call: NamedCall
) -> Any:
    y = Normed(*(each.reshape(x.shape) for each in layer_normed([x], x.shape[-1], weight, bias, eps)))
    y = y.times(1 + _per_sequence(scale, x)).plus(_per_sequence(shift, x))
    return *by_own_scale(y, smooth, call.out.dtype, call), None


def _quantized_call(sample: Sample) -> dict[str, Any]:
    arguments = norm_call(sample, BYTE_LEVELS if sample.soc == "A5" else ("INT8",))
    x, row = arguments["x"], arguments["gamma"]
    per_sequence = sample.tensor((*x.shape[:-2], *sample.choice((), (1,)), x.shape[-1]), x.dtype)
    affine_rows = {name: row if sample.chance() else None for name in ("weight", "bias")}
    return arguments | affine_rows | {"scale": per_sequence, "shift": per_sequence, "mode": "dynamic"}


_PER_SEQUENCE = [
    "x.rank >= 2",
    *(
        f"{name}.shape in (x.shape[:-2] + x.shape[-1:], x.shape[:-2] + (1,) + x.shape[-1:])"
        for name in ("scale", "shift")
    ),
]
op("Modulate", "x scale? shift? >out", _modulate, rules=_PER_SEQUENCE, shapes="x.shape", styles=data.SMALL)

_RULES = [*_PER_SEQUENCE, *shaped("x.shape[-1:]", "weight bias")]
_SIGNATURE = "x scale shift weight? bias?"
_PER_ROW = "x.shape[:-1] + (1,)"
composed_norm(
    "AdaLayerNorm",
    f"{_SIGNATURE} eps:float >out",
    lambda *arguments: _ada_layer_norm(*arguments)[0],
    rules=[*_RULES, "eps >= 0"],
    shapes="x.shape",
)
composed_norm(
    "AdaLayerNormV2",
    f"{_SIGNATURE} eps:float >out >mean? >rstd?",
    _ada_layer_norm,
    rules=[*_RULES, "eps >= 0"],
    shapes={"out": "x.shape", "mean": _PER_ROW, "rstd": _PER_ROW},
)
composed_norm(
    "AdaLayerNormQuant",
    f"{_SIGNATURE} smooth? eps:float mode:str >out >outScale >outOffset?",
    _quantized,
    rules=[*_RULES, "smooth.shape == x.shape[-1:]", "eps >= 0"],
    shapes={"out": "x.shape", "outScale": "x.shape[:-1]"},
    samples=_quantized_call,
    tolerance=SMALL_SCALES,
)
norm_gradient(
    "AdaLayerNormBackward",
    "grad x normalized:ints rstd mean scale shift weight? bias?"
    " >gradInput? >gradScale? >gradShift? >gradWeight? >gradBias?",
    _backward,
    rules=[*_RULES, "grad.shape == x.shape", "normalized == x.shape[-1:]", *shaped(_PER_ROW, "mean rstd")],
    usual=["weight is not None or gradWeight is None", "bias is not None or gradBias is None"],
    shapes={"gradInput": "x.shape", "gradScale": "scale.shape", "gradShift": "shift.shape"}
    | dict.fromkeys(("gradWeight", "gradBias"), "x.shape[-1:]"),
    data=saved_statistics(lambda made, _: (made["x"], (-1,))),
)
