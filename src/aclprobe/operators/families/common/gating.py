"""SwiGLU with its clamped variants, and SiTU. Each multiplies a curve of the gate with the value."""

from typing import Any

import numpy as np

from aclprobe.operators.families.common.curves import sigmoid, swish, swish_slope


def gate_and_value(x: Any, axis: int = -1, gate_first: bool = True, interleaved: bool = False) -> list[Any]:
    """The two halves, or along the last axis the even and the odd places."""
    return [x[..., ::2], x[..., 1::2]] if interleaved else np.split(x, 2, axis)[:: 1 if gate_first else -1]


def joined(gate: Any, value: Any, axis: int = -1, gate_first: bool = True, interleaved: bool = False) -> Any:
    """Undoes `gate_and_value`."""
    if interleaved:
        return np.stack([gate, value], -1).reshape(*gate.shape[:-1], -1)
    return np.concatenate([gate, value][:: 1 if gate_first else -1], axis)


def swiglu(gate: Any, value: Any, limit: float = np.inf, alpha: float = 1, bias: float = 0) -> Any:
    return swish(np.minimum(gate, limit), alpha) * (np.clip(value, -limit, limit) + bias)


def swiglu_clamped_last(gate: Any, value: Any, limit: float) -> Any:
    return np.minimum(swish(gate), limit) * np.clip(value, -limit, limit)


def swiglu_gradients(
    grad: Any,
    gate: Any,
    value: Any,
    limit: float = np.inf,
    alpha: float = 1,
    bias: float = 0,
    within: Any = np.less_equal,
) -> tuple[Any, Any]:
    """`within` compares with the limit: operators differ on whether an element right at the limit has a gradient."""
    clamped = np.minimum(gate, limit)
    of_gate = grad * (np.clip(value, -limit, limit) + bias) * swish_slope(clamped, alpha)
    of_value = grad * swish(clamped, alpha)
    if limit == np.inf:
        return of_gate, of_value
    return np.where(within(gate, limit), of_gate, 0), np.where(within(np.abs(value), limit), of_value, 0)


def limit_if_positive(limit: float) -> float:
    return limit if limit > 0 else np.inf


def _softly_clamped(value: Any, limit: float) -> Any:
    return limit * np.tanh(value / limit)


def situ(gate: Any, value: Any, beta: float, value_beta: float) -> Any:
    value = _softly_clamped(value, value_beta) if value_beta > 0 else value
    return _softly_clamped(gate, beta) * sigmoid(gate) * value


def situ_gradients(grad: Any, gate: Any, value: Any, beta: float, value_beta: float) -> tuple[Any, Any]:
    clamped, opened = _softly_clamped(gate, beta), sigmoid(gate)
    slope = opened * (1 - (clamped / beta) ** 2 + clamped * sigmoid(-gate))
    if value_beta <= 0:
        return grad * value * slope, grad * clamped * opened
    value = _softly_clamped(value, value_beta)
    return grad * value * slope, grad * clamped * opened * (1 - (value / value_beta) ** 2)
