"""Root-mean-square norms, alone and fused with a sum before them."""

from functools import partial
from typing import Any

from aclprobe.operators import NamedCall, op
from aclprobe.operators.families.common.layers import each_if_finite, shaped
from aclprobe.operators.families.common.norms import composed_norm, one_per_row, saves_statistics, trailing
from aclprobe.operators.families.common.rms import RMS_GRADIENT_RULES, rms_gradients, rms_normed, saved_rstd

_RULES = [*trailing("gamma"), *one_per_row("rstd"), "eps >= 0"]
_PER_ROW = shaped("per_row(x.shape, gamma.rank)", "rstd")
_SUM_RULE = "other.shape == x.shape"
_fused = partial(composed_norm, rules=[_SUM_RULE, *_RULES])


def _rms_norm(x: Any, gamma: Any, eps: float) -> list[Any]:
    return each_if_finite(*rms_normed(x, gamma, eps)) if x.size else [None, None]


def _add_rms_norm(x: Any, other: Any, gamma: Any, eps: float) -> list[Any]:
    return [*_rms_norm(x + other, gamma, eps), x + other]


def _add_rms_norm_by_chip(*arguments: Any, call: NamedCall) -> list[Any]:
    out, rstd, total = _add_rms_norm(*arguments)
    return [out, rstd if saves_statistics(call) else None, total]


_plain = partial(op, nonfinite="contained", rules=_RULES, usual=_PER_ROW, shapes={"out": "x.shape"})
_plain("RmsNorm", "x gamma eps:float >out >rstd?", _rms_norm)
_plain("GemmaRmsNorm", "x gamma eps:float >out >rstd?", lambda x, gamma, eps: _rms_norm(x, gamma + 1, eps))
_fused(
    "RmsNormGrad",
    "grad x rstd gamma >gradInput >gradGamma",
    rms_gradients,
    rules=RMS_GRADIENT_RULES,
    usual="rstd.shape in (x.shape[:x.rank - gamma.rank], per_row(x.shape, gamma.rank))",
    shapes={"gradInput": "x.shape", "gradGamma": "gamma.shape"},
    data={"rstd": saved_rstd},
)
_fused(
    "AddRmsNorm",
    "x other gamma eps:float >out >rstd? >total?",
    _add_rms_norm_by_chip,
    rules=[
        _SUM_RULE,
        # Without rstd, the page gives gamma as a matrix of one row.
        *(f"rstd is None or {rule}" for rule in trailing("gamma")),
        "rstd is not None or gamma.shape in (x.shape[-1:], (1,) + x.shape[-1:])",
        *one_per_row("rstd"),
        "eps >= 0",
    ],
    usual=_PER_ROW,
    shapes={"out": "x.shape", "total": "x.shape"},
)
_fused(
    "InplaceAddRmsNorm",
    "!x !other gamma eps:float >rstd",
    lambda *arguments, call: [_add_rms_norm_by_chip(*arguments, call=call)[at] for at in (0, 2, 1)],
    # Its page lists the dtypes one by one, where that of the form with outputs makes them agree.
    usual=[*_PER_ROW, "other.dtype == x.dtype", "gamma.dtype == x.dtype"],
)
_fused(
    "AddRmsNormCast",
    "x other gamma eps:float >wide >out >rstd >total",
    lambda *arguments: [_add_rms_norm(*arguments)[at] for at in (0, 0, 1, 2)],
    usual=_PER_ROW,
    shapes={"wide": "x.shape", "out": "x.shape", "total": "x.shape"},
)
