"""Root-mean-square norms whose result is quantized."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.dtypes import DTYPES
from aclprobe.operators import NamedCall, Sample
from aclprobe.operators.families.common.layers import if_finite, shaped
from aclprobe.operators.families.common.microscaling import MX_BLOCK, MxMode, mx_quantized, mx_scale_shape
from aclprobe.operators.families.common.norms import composed_norm, trailing
from aclprobe.operators.families.common.quantized_norms import (
    BYTE_LEVELS,
    SMALL_SCALES,
    STEPS,
    ZEROS,
    Normed,
    by_given_scale,
    by_own_scale,
    flat,
    norm_call,
)
from aclprobe.operators.families.common.quantizing import names_the_dtype, packed_shape, packing_rule, quantized
from aclprobe.operators.families.common.rms import RMS_GRADIENT_RULES, rms_gradients, rms_normed, saved_rstd

_SUM_RULE = "other.shape == x.shape"
_MX_LEVELS = ("FLOAT8_E4M3FN", "FLOAT8_E5M2", "FLOAT4_E2M1", "FLOAT4_E1M2")
_quantized_norm = partial(composed_norm, by_name=True)


def _normed(x: Any, gamma: Any, eps: float) -> tuple[Normed, Any]:
    y, rstd = rms_normed(x, gamma, eps)
    return Normed(y, np.abs(y)), if_finite(rstd) if x.size else None


def _static(x: Any, gamma: Any, beta: Any, scale: Any, zero: Any, eps: float, call: NamedCall, **options: Any) -> Any:
    y, rstd = _normed(x, gamma, eps)
    levels = by_given_scale(y.plus(flat(beta)), scale, zero, options.get("divide", True), call)
    return (levels, rstd if options["withRstd"] else None) if "withRstd" in options else levels


def _static_of_sum(x: Any, other: Any, gamma: Any, eps: float, divide: bool, call: NamedCall, **given: Any) -> Any:
    y = _normed(x + other, gamma, eps)[0]
    shifted = y.plus(flat(given.get("beta")))
    levels = [by_given_scale(shifted, given[f"scale{n}"], given[f"zero{n}"], divide, call) for n in ("", "2")]
    return *levels, x + other, *([if_finite(y.values)] if "beta" in given else [])


def _dynamic(x: Any, gamma: Any, smooth: Any, beta: Any, eps: float, call: NamedCall, **_: Any) -> Any:
    return by_own_scale(_normed(x, gamma, eps)[0].plus(beta), smooth, call.out.dtype, call)


def _dynamic_of_sum(
    x: Any, other: Any, gamma: Any, smooth: Any, smooth2: Any, eps: float, call: NamedCall, **given: Any
) -> Any:
    y = _normed(x + other, gamma, eps)[0].plus(given.get("beta"))
    wanted = given.get("outputMask") or (True, smooth2 is not None)
    first = by_own_scale(y, smooth, call.out.dtype, call) if wanted[0] else (None, None)
    second = by_own_scale(y, smooth2, call.out2.dtype, call) if wanted[1] else (None, None)
    return first[0], second[0], x + other, first[1], second[1]


def _microscaled(x: Any, gamma: Any, beta: Any, eps: float, call: NamedCall, other: Any = None, **_: Any) -> Any:
    total = x if other is None else x + other
    y, rstd = _normed(total, gamma, eps)
    y = y.plus(beta)
    levels, scales = mx_quantized(y.values, MxMode(call.out.dtype, call.rounding, call.algorithm), y.error(call))
    return levels, *([] if other is None else [total]), scales, rstd if call.withRstd else None


def _gradient(
    grad: Any, x: Any, rstd: Any, gamma: Any, scale: Any, zero: Any, divide: bool, call: NamedCall, **_: Any
) -> Any:
    of_input, of_gamma = rms_gradients(grad, x, rstd, gamma, call=call)
    if of_input is None:
        return None, of_gamma
    factor = 1 / scale if divide else scale
    y = Normed(of_input.values, np.abs(of_input.values)).times(factor).plus(zero)
    return quantized(y.values, y.error(call) + of_input.computed_slack() * np.abs(factor), call.out.dtype), of_gamma


def _static_call(sample: Sample) -> dict[str, Any]:
    arguments = norm_call(sample, (*BYTE_LEVELS, "INT4", "INT32"))
    shape, dtype = sample.choice(arguments["gamma"].shape, (1,)), arguments["x"].dtype
    scale, zero = sample.choice((dtype, dtype), (dtype, "INT8"), ("FLOAT", "FLOAT"), ("FLOAT", "INT32"))
    return arguments | {
        "scale": sample.tensor(shape, scale),
        "zero": sample.tensor(shape, zero) if sample.chance(0.7) else None,
    }


def _dynamic_call(sample: Sample) -> dict[str, Any]:
    arguments = norm_call(sample, (*BYTE_LEVELS, "INT4", "INT32") if sample.soc == "A5" else ("INT8", "INT4"))
    mask = sample.choice(None, (True, True), (True, False), (False, True))
    for n, is_wanted in zip(("", "2"), mask or (True, arguments["smooth"] and sample.chance()), strict=True):
        arguments[f"scale{n}"] = arguments["outScale"] if is_wanted else sample.tensor((1,), "FLOAT")
        if not is_wanted:
            arguments |= {f"smooth{n}": None, f"out{n}": sample.tensor((1,), arguments["out"].dtype)}
        elif n and (mask is None or sample.chance()):
            arguments["smooth2"] = arguments["gamma"]
    return arguments | {"outputMask": mask}


def _microscaled_call(sample: Sample) -> dict[str, Any]:
    arguments = norm_call(sample, _MX_LEVELS)
    *lead, width = arguments["x"].shape
    is_narrow = DTYPES[arguments["out"].dtype].bits == 4
    return arguments | {
        "scales": sample.tensor((*lead, -(-width // (2 * MX_BLOCK)), 2), "FLOAT8_E8M0"),
        "algorithm": 0 if is_narrow else sample.integer(0, 1),
        "rounding": sample.choice("rint", "floor", "round") if is_narrow else "rint",
    }


for _name, _beta, _plain in (("AddRmsNormQuant", "", ""), ("AddRmsNormQuantV2", "beta?", ">plain?")):
    _quantized_norm(
        _name,
        f"x other gamma scale scale2? zero? zero2? {_beta} axis:int eps:float divide:bool >out >out2? >total {_plain}",
        _static_of_sum,
        rules=[
            _SUM_RULE,
            *trailing("gamma"),
            *(f"{name}.numel in (1, gamma.numel)" for name in ("scale", "scale2", "zero", "zero2")),
            "scale2 is None or out2.shape == x.shape",
            "eps >= 0",
            *(["beta.numel == gamma.numel", "plain.shape == x.shape"] if _beta else []),
        ],
        usual=[*shaped("gamma.shape", "scale scale2 zero zero2"), "out2.shape == x.shape", "axis == -1"],
        shapes={"out": "x.shape", "total": "x.shape"},
        data={"scale": STEPS, "scale2": STEPS, "zero": ZEROS, "zero2": ZEROS},
    )

_ROW_RULES = [
    "x.rank >= 1",
    *(f"{name}.shape in (x.shape[-1:], (1,) + x.shape[-1:])" for name in ("gamma", "beta")),
    packing_rule("x.shape"),
    "eps >= 0",
]
_RSTD_RULES = ["not withRstd or rstd is not None", "not withRstd or rstd.shape == x.shape[:-1] + (1,)"]
_static_norm = partial(_quantized_norm, shapes={"out": packed_shape("x.shape")}, data={"scale": STEPS, "zero": ZEROS})
_static_norm(
    "RmsNormQuant",
    "x gamma beta scale zero eps:float >out",
    _static,
    rules=[*_ROW_RULES, "scale.numel == 1", "zero.numel == 1"],
)
_static_norm(
    "RmsNormQuantV3",
    "x gamma scale zero? beta? eps:float divide:bool withRstd:bool >out >rstd?",
    _static,
    rules=[*_ROW_RULES, "scale.numel in (1, x.shape[-1])", "zero.shape == scale.shape", *_RSTD_RULES],
    samples=_static_call,
)
_static_norm(
    "RmsNormGradQuant",
    "grad x rstd gamma scale zero? mode:str divide:bool >out >gradGamma",
    _gradient,
    rules=[*RMS_GRADIENT_RULES, *shaped("(1,)", "scale zero")],
    usual="rstd.shape == x.shape[:x.rank - gamma.rank]",
    shapes={"out": "x.shape", "gradGamma": "gamma.shape"},
    data={"rstd": saved_rstd, "scale": STEPS, "zero": ZEROS},
)

_DYNAMIC_RULES = ["x.rank >= 1", *shaped("x.shape[-1:]", "gamma smooth"), "eps >= 0"]
_ROWS = "prod(x.shape[:-1])"
_quantized_norm(
    "RmsNormDynamicQuant",
    "x gamma smooth? beta? eps:float code:int >out >outScale",
    _dynamic,
    rules=[*_DYNAMIC_RULES, "beta.shape == gamma.shape", f"code == {DTYPES['INT8'].code}"],
    usual="x.shape[-1] <= 8192",  # above it, the page promises no precision
    shapes={"out": "x.shape", "outScale": "x.shape[:-1]"},
    samples=norm_call,
    tolerance=SMALL_SCALES,
)
_quantized_norm(
    "AddRmsNormDynamicQuant",
    "x other gamma smooth? smooth2? eps:float >out >out2? >total >scale >scale2?",
    _dynamic_of_sum,
    rules=[
        _SUM_RULE,
        *_DYNAMIC_RULES,
        "smooth2.shape == x.shape[-1:]",
        "smooth2 is None or smooth is not None",
        "out.numel == x.numel",
        f"scale.numel == {_ROWS}",
        "smooth2 is None or out2.numel == x.numel",
        f"smooth2 is None or scale2.numel == {_ROWS}",
    ],
    usual=[
        "out.shape == x.shape",
        "out2.shape == ((1,) if smooth2 is None else x.shape)",
        *shaped("x.shape[:-1]", "scale scale2"),
    ],
    shapes={"total": "x.shape"},
)
_UNWANTED = {
    "": "(outputMask is not None and not outputMask[0])",
    "2": "(smooth2 is None if outputMask is None else not outputMask[1])",
}
_quantized_norm(
    "AddRmsNormDynamicQuantV2",
    "x other gamma smooth? smooth2? beta? eps:float outputMask?:bools >out >out2 >total >scale >scale2",
    _dynamic_of_sum,
    rules=[
        _SUM_RULE,
        *_DYNAMIC_RULES,
        *shaped("x.shape[-1:]", "smooth2 beta"),
        "len(outputMask) == 2",
        *(
            f"{unwanted} or ({rule})"
            for n, unwanted in _UNWANTED.items()
            for rule in (
                packing_rule("x.shape", f"out{n}"),
                f"out{n}.shape == {packed_shape('x.shape', f'out{n}')}",
                f"scale{n}.shape in (x.shape[:-1], ({_ROWS},))",
            )
        ),
    ],
    usual=[
        f"not {unwanted} or {name}{n}.shape == (1,)" for n, unwanted in _UNWANTED.items() for name in ("out", "scale")
    ],
    shapes={"total": "x.shape"},
    samples=_dynamic_call,
    tolerance=SMALL_SCALES,
)

for _name, _other, _total in (("RmsNormDynamicMxQuant", "", ""), ("AddRmsNormDynamicMxQuant", "other", ">total")):
    _quantized_norm(
        _name,
        f"x {_other} gamma beta? eps:float algorithm:int rounding:str code:int withRstd:bool"
        f" >out {_total} >scales >rstd?",
        _microscaled,
        rules=[
            "x.rank >= 1",
            *shaped("x.shape[-1:]", "gamma beta"),
            *shaped("x.shape", "other total" if _other else ""),
            "eps >= 0",
            "algorithm in (0, 1)",
            "rounding in ('rint', 'floor', 'round')",
            *names_the_dtype("code", *_MX_LEVELS),
            *_RSTD_RULES,
        ],
        shapes={"out": "x.shape", "scales": mx_scale_shape("x.shape")},
        samples=_microscaled_call,
    )
