"""One step of SGD, Adam and AdamW, on one tensor or on a list."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.operators import ROUNDED, Loose, Sample, data, op
from aclprobe.operators.families.common.layers import given, shaped

_step = partial(op, tolerance=ROUNDED, styles=data.SMALL)
_BLOCK = 256  # the quantized moments that share a peak
_DECAY = data.between(0.5, 0.9)
_SETTINGS = {
    "v": data.POSITIVE,
    "power1": _DECAY,
    "power2": _DECAY,
    "rate": data.between(0.1, 0.5),
    "beta1": _DECAY,
    "beta2": _DECAY,
    "eps": data.between(0.01, 0.1),
}


def _moments(m: Any, v: Any, grad: Any, beta1: Any, beta2: Any) -> tuple[Any, Any]:
    return beta1 * m + (1 - beta1) * grad, beta2 * v + (1 - beta2) * grad * grad


def _numbers(*tensors: Any) -> list[Any]:
    return [tensor.reshape(()) for tensor in tensors]


def _powers(beta1: float, beta2: float, step: float) -> tuple[float, float]:
    """Python's own power raises an error where a kernel's gives inf."""
    return float(np.power(beta1, step)), float(np.power(beta2, step))


def _adam(weight: Any, old_m: Any, old_v: Any, *arguments: Any) -> tuple[Any, Loose, Loose]:
    *settings, grad, _, nesterov = arguments
    power1, power2, rate, beta1, beta2, eps = _numbers(*settings)
    m, v = _moments(old_m, old_v, grad, beta1, beta2)
    direction = beta1 * m + (1 - beta1) * grad if nesterov else m
    weight = weight - rate * np.sqrt(1 - power2) / (1 - power1) * direction / (np.sqrt(v) + eps)
    # The page's formula updates the moments, and its table calls them inputs.
    return weight, Loose(m, m - old_m), Loose(v, v - old_v)


def _decayed(weight: Any, m: Any, v: Any, power1: Any, power2: Any, rate: Any, decay: Any, eps: Any) -> Any:
    return weight * (1 - rate * decay) - rate * m / (1 - power1) / (np.sqrt(v / (1 - power2)) + eps)


def _adamw(weight: Any, m: Any, v: Any, *arguments: Any) -> tuple[Any, Any, Any]:
    *settings, grad, peak, amsgrad, maximize = arguments
    power1, power2, rate, decay, beta1, beta2, eps = _numbers(*settings)
    m, v = _moments(m, v, -grad if maximize else grad, beta1, beta2)
    used = np.maximum(peak, v) if amsgrad else v  # the maximum is used, but not stored
    return _decayed(weight, m, used, power1 * beta1, power2 * beta2, rate, decay, eps), m, v


def _adamw_by_step(weight: Any, m: Any, v: Any, peak: Any, grad: Any, step: Any, *settings: Any) -> tuple[Any, ...]:
    """The kernels take `step` for the steps already made, where the pages take it for the number of this one."""
    rate, beta1, beta2, decay, eps, amsgrad, maximize = settings
    m, v = _moments(m, v, -grad if maximize else grad, beta1, beta2)
    peak = np.fmax(peak, v) if amsgrad else peak  # torch's fused step passes over NaN here
    number = step.item() + 1
    return _decayed(weight, m, peak if amsgrad else v, *_powers(beta1, beta2, number), rate, decay, eps), m, v, peak


def _early_step(draw: data.Draw, *_: Any) -> int:
    """Later, the correction of the bias is too small to show a step that is off by one."""
    return 1 + draw.seed % (50 if draw.style == "positive" else 4)


def _rules(settings: str) -> list[str]:
    return [*shaped("weight.shape", "m v grad"), *(f"{name}.numel == 1" for name in settings.split())]


_PEAK_RULES = ["not amsgrad or peak is not None", "not amsgrad or peak.shape == weight.shape"]
_USUAL = ["0 <= beta1 < 1", "0 <= beta2 < 1", "0 <= rate <= 1", "0 <= decay <= 1", "0 <= eps <= 1"]
_STATE = {"v": data.POSITIVE, "peak": data.POSITIVE, "step": _early_step}
_ADAM, _ADAMW = "power1 power2 rate beta1 beta2 eps", "power1 power2 rate decay beta1 beta2 eps"
_step("ApplyAdam", f"!weight !m !v {_ADAM} grad lock:bool nesterov:bool", _adam, rules=_rules(_ADAM), data=_SETTINGS)
_step(
    "ApplyAdamW",
    f"!weight !m !v {_ADAMW} grad peak? amsgrad:bool maximize:bool",
    _adamw,
    rules=[*_rules(_ADAMW), *_PEAK_RULES],
    data=_SETTINGS | {"decay": data.between(0, 0.5), "peak": data.POSITIVE},
)
_step(
    "ApplyAdamWV2",
    "!weight !m !v !peak? grad step rate:float beta1:float beta2:float decay:float eps:float"
    " amsgrad:bool maximize:bool",
    _adamw_by_step,
    rules=[*_rules("step"), *_PEAK_RULES],
    usual=_USUAL,
    data=_STATE,
)


def _ema_adam(grad: Any, weight: Any, m: Any, v: Any, average: Any, step: Any, *settings: Any) -> tuple[Any, ...]:
    rate, keep, beta1, beta2, eps, decoupled, corrected, decay = settings
    m, v = _moments(m, v, grad if decoupled else grad + decay * weight, beta1, beta2)
    powers = _powers(beta1, beta2, step.item()) if corrected else (0, 0)
    weight = _decayed(weight, m, v, powers[0], powers[1], rate, decay if decoupled else 0, eps)
    return weight, m, v, keep * average + (1 - keep) * weight


def _encoded(values: Any, table: Any) -> tuple[Loose, Any]:
    """For each value, the table's nearest entry that has its sign; and the peaks of the blocks."""
    peaks = np.maximum.reduceat(np.abs(values), np.arange(0, values.size, _BLOCK))
    scaled = values / np.repeat(np.where(peaks == 0, 1, peaks), _BLOCK)[: values.size]
    codes = np.searchsorted((table[1:] + table[:-1]) / 2, scaled)
    codes += np.where(scaled * table[codes] < 0, np.where(scaled > 0, 1, -1), 0)
    # Upstream's own test allows the next entry too.
    return Loose(codes.clip(0, len(table) - 1), np.where(np.isfinite(scaled), 1, np.inf)), peaks


def _quantized_adamw(weight: Any, grad: Any, m: Any, v: Any, *arguments: Any) -> tuple[Any, ...]:
    m_table, v_table, m_peaks, v_peaks, step, rate, beta1, beta2, decay, eps, scale, _, _ = arguments
    if not weight.size:
        return (None,) * 5
    block, number = np.arange(weight.size) // _BLOCK, step.item() + 1
    m, v = m_table[m.ravel()] * m_peaks[block], v_table[v.ravel()] * v_peaks[block]
    m, v = _moments(m, v, grad.ravel() * scale, beta1, beta2)
    # Against the page, the decay comes after the update.
    weight = _decayed(weight.ravel(), m, v, *_powers(beta1, beta2, number), rate, 0, eps) * (1 - rate * decay)
    (m, m_peaks), (v, v_peaks) = _encoded(m, m_table), _encoded(v, v_table)
    return weight, m, v, m_peaks, v_peaks


def _fused_adamw(weight: Any, grad: Any, m: Any, v: Any, peak: Any, step: Any, *arguments: Any) -> Any:
    scale, overflowed, *settings = arguments
    if overflowed is not None and overflowed.item() == 1:
        return weight, m, v, peak
    grad = [each / given(scale, np.ones(1)).item() for each in grad]
    members = zip(weight, m, v, peak or [None] * len(weight), grad, step, strict=False)
    *results, peaks = zip(*(_adamw_by_step(*member, *settings) for member in members), strict=True)
    return *results, [*peaks, *(peak or ())[len(peaks) :]]


def _sgd(weight: Any, grad: Any, velocity: Any, scale: Any, *settings: Any) -> tuple[Any, Any, Any]:
    decay, momentum, rate, dampening, nesterov, maximize, is_first = settings
    grad = grad / scale.item() if scale is not None and scale.size else grad
    direction = (-grad if maximize else grad) + decay * weight
    if velocity is not None:
        velocity = direction if is_first else momentum * velocity + (1 - dampening) * direction
        direction = direction + momentum * velocity if nesterov else velocity
    return weight - rate * direction, grad, velocity


def _fused_sgd(weight: Any, grad: Any, velocity: Any, *settings: Any) -> Any:
    members = zip(weight, grad, velocity or [None] * len(weight), strict=True)
    return list(zip(*(_sgd(*member, *settings) for member in members), strict=True))


def _call(sample: Sample, listed: bool = False, coded: bool = False) -> dict[str, Any]:
    dtype, count = sample.choice("FLOAT", "FLOAT16", "BF16"), sample.integer(1, 4) if listed else 1
    shapes = [tuple(sample.size() for _ in range(sample.integer(1, 3))) for _ in range(count)]
    tensors = tuple(sample.tensor(shape, dtype) for shape in shapes)
    one, step = (
        sample.tensor((1,), "FLOAT"),
        sample.tensor((1,), sample.choice("FLOAT", "INT64") if listed else "INT64"),
    )
    amsgrad, momentum = sample.chance(), sample.choice(0.9, 0.5, 0.0)
    nesterov = momentum > 0 and sample.chance()
    arguments: dict[str, Any] = dict.fromkeys(
        ("weight", "grad", "m", "v", "average"), tensors if listed else tensors[0]
    )
    if coded:
        arguments |= dict.fromkeys(("m", "v"), sample.tensor(shapes[0], "UINT8"))
        arguments |= dict.fromkeys(("mTable", "vTable"), sample.tensor((256,), "FLOAT"))
        arguments |= dict.fromkeys(("mPeaks", "vPeaks"), sample.tensor((-(-tensors[0].numel // _BLOCK),), "FLOAT"))
    return arguments | {
        "step": (step,) * count if listed else step,
        "peak": tensors if amsgrad else None,
        "velocity": tensors if momentum else None,
        "scale": one if sample.chance() else None,
        "overflowed": one if sample.chance(0.3) else None,
        "rate": sample.choice(0.5, 0.1, 0.001),
        "decay": sample.choice(0.25, 0.0, 0.01),
        "eps": sample.choice(1e-8, 0.1),
        "beta1": sample.choice(0.9, 0.5),
        "beta2": sample.choice(0.999, 0.75),
        "keep": sample.choice(0.75, 0.999),
        "momentum": momentum,
        "nesterov": nesterov,
        "dampening": 0.0 if nesterov else sample.choice(0.0, 0.25),
        "amsgrad": amsgrad,
        "maximize": sample.chance(),
        "isFirst": sample.chance(),
        "corrected": sample.chance(),
        "decoupled": sample.integer(0, 1),
        "gradScale": sample.choice(1.0, 0.5),
        "block": _BLOCK,
    }


def _alike(name: str, unless: str = "") -> list[str]:
    """The rules of a list with one tensor for each weight."""
    rules = f"len({name}) == len(weight)", f"all(t.shape == u.shape for t, u in zip({name}, weight))"
    return [f"{unless} or {rule}" if unless else rule for rule in rules]


def _table(least: float) -> data.Maker:
    """Rising to 1, and denser near 0."""
    steps = np.linspace(least, 1, 256)
    return lambda *_: steps * np.abs(steps)


_step(
    "ApplyFusedEmaAdam",
    "grad !weight !m !v !average step rate:float keep:float beta1:float beta2:float eps:float decoupled:int"
    " corrected:bool decay:float",
    _ema_adam,
    rules=[*_rules("step"), "average.shape == weight.shape", "decoupled in (0, 1)"],
    usual=[*_USUAL, "0 <= keep <= 1"],
    samples=_call,
    data={"v": data.POSITIVE, "step": _early_step},
)
_step(
    "ApplyAdamWQuant",
    "!weight grad !m !v mTable vTable !mPeaks !vPeaks step rate:float beta1:float beta2:float decay:float eps:float"
    " gradScale:float mode?:str block:int",
    _quantized_adamw,
    rules=[
        *_rules("step"),
        *shaped("(256,)", "mTable vTable"),
        *shaped(f"(ceil_div(weight.numel, {_BLOCK}),)", "mPeaks vPeaks"),
        f"block == {_BLOCK}",
    ],
    usual=_USUAL,
    samples=partial(_call, coded=True),
    data={
        "m": data.indices(256),
        "v": data.indices(256),
        "mTable": _table(-1),
        "vTable": _table(1 / 256),
        "mPeaks": data.POSITIVE,
        "vPeaks": data.POSITIVE,
        "step": _early_step,
    },
)
_step(
    "FusedAdamw",
    "!weight:tensors grad:tensors !m:tensors !v:tensors !peak?:tensors step:tensors scale? overflowed? rate:float"
    " beta1:float beta2:float decay:float eps:float amsgrad:bool maximize:bool",
    _fused_adamw,
    rules=[
        *(rule for name in ("grad", "m", "v") for rule in _alike(name)),
        "not amsgrad or peak is not None",
        *_alike("peak", "not amsgrad"),
        "len(weight) >= 1",
        "len(step) == len(weight)",
        "all(t.numel == 1 for t in step)",
        "scale.numel == 1",
        "overflowed.numel == 1",
    ],
    usual=[*_USUAL, "all(t.dtype == weight[0].dtype for t in weight)"],
    samples=partial(_call, listed=True),
    data=_STATE | {"scale": data.between(0.5, 4), "overflowed": lambda draw, *_: draw.seed % 3 == 0},
)
_step(
    "FusedSgd",
    "!weight:tensors !grad:tensors !velocity?:tensors scale? decay:float momentum:float rate:float dampening:float"
    " nesterov:bool maximize:bool isFirst:bool",
    _fused_sgd,
    rules=["len(weight) >= 1", *_alike("grad"), *_alike("velocity", "len(velocity) == 0"), "scale.numel <= 1"],
    # The library refuses the other combinations, as torch does.
    usual=[
        "(velocity is not None and len(velocity) > 0) == (momentum >= 0.001)",
        "momentum == 0 or 0.001 <= momentum <= 1",
        "not nesterov or (momentum > 0 and dampening == 0)",
        *(f"{name} <= 1" for name in ("rate", "decay", "dampening")),
    ],
    samples=partial(_call, listed=True),
    data={"scale": data.between(0.5, 4)},
)
