"""One step of Adam and of AdamW."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.operators import ROUNDED, Loose, data, op
from aclprobe.operators.families.common.layers import shaped

_step = partial(op, tolerance=ROUNDED, styles=data.SMALL)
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
    return _decayed(weight, m, peak if amsgrad else v, beta1**number, beta2**number, rate, decay, eps), m, v, peak


def _early_step(draw: data.Draw, *_: Any) -> int:
    """Later, the correction of the bias is too small to show a step that is off by one."""
    return 1 + draw.seed % (50 if draw.style == "positive" else 4)


def _rules(settings: str) -> list[str]:
    return [*shaped("weight.shape", "m v grad"), *(f"{name}.numel == 1" for name in settings.split())]


_PEAK_RULES = ["not amsgrad or peak is not None", "not amsgrad or peak.shape == weight.shape"]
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
    usual=["0 <= beta1 < 1", "0 <= beta2 < 1", "0 <= rate <= 1", "0 <= decay <= 1", "0 <= eps <= 1"],
    data={"v": data.POSITIVE, "peak": data.POSITIVE, "step": _early_step},
)
