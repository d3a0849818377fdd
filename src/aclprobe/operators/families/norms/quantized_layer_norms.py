"""Layer norms whose result is quantized."""

from functools import partial
from typing import Any

from aclprobe.operators import Loose, NamedCall, Sample
from aclprobe.operators.families.common.layers import rounding_of, shaped
from aclprobe.operators.families.common.norms import composed_norm
from aclprobe.operators.families.common.quantized_norms import (
    SMALL_SCALES,
    STEPS,
    ZEROS,
    by_given_scale,
    by_own_scale,
    layer_normed,
    norm_call,
)

_SOCS_WITHOUT_PLAIN = ("A5",)  # against the page, their host code does not write the norm before its quantization


def _static(x: Any, gamma: Any, beta: Any, scale: Any, zero: Any, _: int, eps: float, *, call: NamedCall) -> Any:
    return by_given_scale(layer_normed([x], gamma.size, gamma, beta, eps), scale, zero, True, call), None


def _of_sum(x: Any, other: Any, gamma: Any, beta: Any, bias: Any, eps: float, call: NamedCall, **tensors: Any) -> Any:
    terms = [x, other, 0 if bias is None else bias.reshape(bias.shape[-x.ndim :])]
    y = layer_normed(terms, gamma.size, gamma, beta, eps)
    levels, scales = [None, None], [None, None]
    for at, n in enumerate(("", "2")[: 1 + (tensors["scale2"] is not None)]):
        if call.mode == "static":
            levels[at] = by_given_scale(y, tensors[f"scale{n}"], tensors[f"zero{n}"], call.divide, call)
        else:
            levels[at], scales[at] = by_own_scale(y, tensors[f"scale{n}"], call.out.dtype, call)
    total = Loose(sum(terms), lambda: rounding_of(sum(term * term for term in terms), call.x.dtype))
    plain = None if call.soc in _SOCS_WITHOUT_PLAIN else Loose(y.values, y.error(call))
    return *levels, total if call.keepSum else None, *([plain] if hasattr(call, "plain") else []), *scales


def _one_scale_call(sample: Sample) -> dict[str, Any]:
    arguments = norm_call(sample, multiple=16 if sample.soc == "310P" else 1)
    x = arguments["x"]
    row, one = sample.tensor((1, x.shape[-1]), x.dtype), sample.tensor((1,), x.dtype)
    zero = sample.tensor((1,), "INT8") if sample.chance(0.7) else None
    return arguments | {"gamma": row, "beta": row, "scale": one, "zero": zero, "mode": 0}


def _sum_call(sample: Sample, is_second_version: bool) -> dict[str, Any]:
    is_old_chip = sample.soc != "A5"
    if is_second_version and (is_old_chip or sample.chance(0.3)):
        arguments = _one_scale_call(sample) | {"mode": "static"}
        arguments |= {"zero": arguments["zero"] and arguments["scale"], "bias": sample.choice(arguments["x"], None)}
    else:
        arguments, mode = norm_call(sample), sample.choice("static", "dynamic")
        row = arguments["gamma"]
        if is_second_version and mode == "dynamic":
            row = sample.tensor((1, *row.shape), row.dtype)
        scales = ("scale", "scale2")[: sample.integer(mode == "static", 2)]
        zeros = ("zero", "zero2")[: len(scales)] if mode == "static" and sample.chance() else ()
        arguments |= dict.fromkeys(("gamma", "beta", *scales, *zeros), row)
        arguments |= {"mode": mode, "bias": sample.choice(None, row, arguments["x"])}
    return (
        arguments
        | {name: not is_old_chip and sample.chance() for name in ("keepSum", "divide")}
        | {"plain": arguments["x"]}
    )


composed_norm(
    "LayerNormQuant",
    "x gamma beta scale zero? mode:int eps:float >out >outScale",
    _static,
    rules=[
        "x.rank >= 1",
        "gamma.numel == x.shape[-1]",
        "beta.shape == gamma.shape",
        *shaped("(1,)", "scale zero"),
        "eps >= 0",
    ],
    computes="mode == 0",
    samples=_one_scale_call,
    shapes={"out": "x.shape"},
    data={"scale": STEPS, "zero": ZEROS},
)

for _name, _plain in (("AddLayerNormQuant", ""), ("AddLayerNormQuantV2", ">plain")):
    composed_norm(
        _name,
        "x other gamma beta bias? scale? scale2? zero? zero2? mode:str eps:float keepSum:bool divide:bool"
        f" >out >out2 >total {_plain} >outScale >outScale2",
        _of_sum,
        by_name=True,
        tolerance=SMALL_SCALES,
        samples=partial(_sum_call, is_second_version=bool(_plain)),
        rules=[
            "x.rank >= 1",
            *shaped("x.shape", "other out total plain" if _plain else "other out total"),
            "gamma.shape in (x.shape[-gamma.rank:], (1,) + x.shape[-1:])",
            "beta.shape == gamma.shape",
            "bias.shape in (gamma.shape, x.shape)",
            *(f"{name}.shape in (gamma.shape, (1,))" for name in ("scale", "scale2", "zero", "zero2")),
            "scale2 is None or out2.shape == x.shape",
            "mode in ('static', 'dynamic')",
            "mode != 'static' or scale is not None",
            "mode != 'dynamic' or gamma.numel == x.shape[-1]",
            "mode != 'dynamic' or outScale.shape == x.shape[:-1]",
            "mode != 'dynamic' or scale2 is None or outScale2.shape == x.shape[:-1]",
            "eps >= 0",
        ],
        # With one scale for the whole tensor, the page wants one row of gamma and a whole bias.
        usual=[
            "scale.shape == gamma.shape or (mode == 'static' and gamma.shape == (1,) + x.shape[-1:])",
            "scale.shape == gamma.shape or bias.shape == x.shape",
        ],
        data={"scale": STEPS, "scale2": STEPS, "zero": ZEROS, "zero2": ZEROS},
    )
