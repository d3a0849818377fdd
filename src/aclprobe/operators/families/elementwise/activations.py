"""Activations and their gradients."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.operators import CLOSE, EXACT, ROUNDED, Loose, NamedCall, Tolerance, data, elementwise, op
from aclprobe.operators.families.common.curves import (
    gelu,
    gelu_slope,
    log_softmax,
    sigmoid,
    softplus,
    swish,
    swish_slope,
)
from aclprobe.operators.families.common.layers import along, given, if_finite, rounding_of, shaped, summed_to
from aclprobe.operators.tolerance import FLOAT32_NOISE

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805
_FAST_GELU_BETA = 1.702

# The pages' formulas leave open what becomes of the largest numbers and of inf, such as whether -inf * 0 is taken.
_activation = partial(elementwise, styles=data.MODERATE)
_GRADIENT = "grad self >out"


def _any_rounding(call: NamedCall) -> Tolerance:
    """The pages do not say how a curve's value becomes an integer."""
    return Tolerance(atol=1) if "INT" in call.out.dtype else CLOSE


def _elu(x: Any, alpha: Any, scale: Any, input_scale: Any) -> Any:
    return if_finite(np.where(x > 0, scale * x, alpha * scale * np.expm1(x * input_scale)))


def _elu_backward(grad: Any, alpha: Any, scale: Any, input_scale: Any, is_result: bool, x: Any) -> Any:
    below = x + alpha * scale if is_result else alpha * scale * np.exp(x * input_scale)
    return if_finite(grad * np.where(x <= 0, input_scale * below, scale))


def _selu_backward(grad: Any, y: Any) -> Loose:
    return Loose(_elu_backward(grad, _SELU_ALPHA, _SELU_SCALE, 1, True, y).values, y == 0)


def _above(x: Any, threshold: Any, kept: Any, otherwise: Any, call: NamedCall) -> Any:
    result = np.where(x <= threshold, otherwise, kept)
    if "INT" not in call.self.dtype:
        return result
    # Fractional scalars may be cast to the integer dtype first.
    return Loose(result, lambda: np.where(x > np.trunc(threshold), kept, np.trunc(otherwise)) - result * 1.0)


def _shrink(x: Any, limit: Any, bias: Any) -> Any:
    return np.where(x > limit, x - bias, np.where(x < -limit, x + bias, np.where(x == x, 0, x)))


def _gelu_backward(grad: Any, x: Any, approximate: bool, either_curve: bool = False) -> Loose:
    """The pages' formulas add 1 to erf or tanh. Far below zero that cancels, and a large gradient shows the error."""
    slope = gelu_slope(x, approximate)

    def slack() -> Any:
        between_curves = np.abs(gelu_slope(x, not approximate) - slope) if either_curve else 0
        return grad * (between_curves + 2 * FLOAT32_NOISE)

    return Loose(grad * slope, slack)


def _mish_slope(x: Any) -> Any:
    squashed = np.tanh(softplus(x))
    return squashed + x * sigmoid(x) * (1 - squashed * squashed)


def _logit_backward(x: Any, grad: Any, eps: float) -> Any:
    low = max(eps, 0)
    result = np.where((x < low) | (x > 1 - low), np.nan if eps < 0 else 0, grad / (x * (1 - x)))
    return result if eps < 1 else Loose(result, True)  # the page's formula gives 0, and its constraints NaN


elementwise("Relu", "self >out", lambda x: np.maximum(x, 0), tolerance=EXACT, inplace=True)
elementwise("Sigmoid", "self >out", sigmoid, floating=True, inplace=True)
_activation("SquaredRelu", "self >out", lambda x: np.square(np.maximum(x, 0)))
_activation("AddRelu", "self other alpha:scalar >out", lambda x, y, alpha: np.maximum(x + alpha * y, 0), inplace=True)
_activation("LeakyRelu", "self slope:scalar >out", lambda x, slope: np.where(x > 0, x, slope * x), inplace=True)
_activation("Elu", "self alpha:scalar scale:scalar inputScale:scalar >out", _elu, floating=True, inplace=True)
_activation(
    "Celu",
    "self alpha:scalar >out",
    lambda x, alpha: _elu(x, alpha, 1, 1 / alpha),
    rules="alpha.value != 0",
    floating=True,
    inplace=True,
)
_activation(
    "Selu",
    "self >out",
    lambda x: _elu(x, _SELU_ALPHA, _SELU_SCALE, 1),
    floating=True,
    tolerance=_any_rounding,
    inplace=True,
)
_activation("Hardsigmoid", "self >out", lambda x: np.clip(x / 6 + 0.5, 0, 1), floating=True, inplace=True)
_activation("Hardswish", "self >out", lambda x: x * np.clip(x / 6 + 0.5, 0, 1), inplace=True)
_activation(
    "Hardtanh",
    "self low:scalar high:scalar >out",
    lambda x, low, high: Loose(np.minimum(np.maximum(x, low), high), low > high),
    usual="low.value <= high.value",
    tolerance=EXACT,
    inplace=True,
)
_activation(
    "Threshold",
    "self threshold:scalar value:scalar >out",
    lambda x, threshold, value, *, call: _above(x, threshold, x, value, call),
    data={"self": data.small_integers},  # as its page demands
    tolerance=EXACT,
    inplace=True,
)
_activation("Hardshrink", "self limit:scalar >out", lambda x, limit: _shrink(x, limit, 0), tolerance=EXACT)
_activation("Softshrink", "self limit:scalar >out", lambda x, limit: _shrink(x, limit, limit), rules="limit.value >= 0")
_activation("Shrink", "self limit:scalar bias:scalar >out", _shrink, rules="limit.value >= 0")
_activation("Silu", "self >out", swish, siblings={"Swish": "self, None, out"})
_activation("Swish", "self beta?:scalar >out", lambda x, beta: swish(x, given(beta, 1)))
_activation("FastGelu", "self >out", lambda x: swish(x, _FAST_GELU_BETA))
_activation("Mish", "self >out", lambda x: x * np.tanh(softplus(x)), inplace=True)
_activation("LogSigmoid", "self >out", lambda x: -softplus(-x))
_activation("LogSigmoidForward", "self >out >buffer?", lambda x: (-softplus(-x), None), shapes={"out": "self.shape"})
_activation(
    "Softplus",
    "self beta:scalar threshold:scalar >out",
    lambda x, beta, threshold: np.where(beta * x > threshold, x, softplus(beta * x) / beta),
    rules="beta.value != 0",
    floating=True,
)
# The pages of these two equate the exact curve with its approximation, so either will do.
# Upstream's golden values use the approximation in both.
_activation("Gelu", "self >out", lambda x: Loose(gelu(x, True), lambda: gelu(x, True) - gelu(x, False)))
_activation("GeluBackward", _GRADIENT, lambda grad, x: _gelu_backward(grad, x, True, either_curve=True))
_activation("GeluV2", "self approximate:int >out", gelu, rules="approximate in (0, 1)")
_activation(
    "GeluBackwardV2",
    "grad self approximate?:str >out",
    lambda grad, x, approximate: _gelu_backward(grad, x, approximate == "tanh"),
    rules="approximate is None or approximate in ('none', 'tanh')",
)

_activation("SigmoidBackward", _GRADIENT, lambda grad, y: grad * y * (1 - y), data={"self": data.UNIT})
_activation("TanhBackward", _GRADIENT, lambda grad, y: grad * (1 - y * y), data={"self": data.between(-1, 1)})
_activation("SiluBackward", _GRADIENT, lambda grad, x: grad * swish_slope(x))
_activation("FastGeluBackward", _GRADIENT, lambda grad, x: grad * swish_slope(x, _FAST_GELU_BETA))
_activation("MishBackward", _GRADIENT, lambda grad, x: grad * _mish_slope(x))
_activation("HardsigmoidBackward", _GRADIENT, lambda grad, x: np.where(np.abs(x) < 3, grad / 6, 0))
_activation("HardswishBackward", _GRADIENT, lambda grad, x: grad * np.where(np.abs(x) <= 3, x / 3 + 0.5, x > 0))
_activation("HardswishBackwardV2", _GRADIENT, lambda grad, x: grad * np.where(np.abs(x) < 3, x / 3 + 0.5, x > 0))
_activation(
    "SeluBackward",
    _GRADIENT,
    _selu_backward,
    floating=True,
    tolerance=_any_rounding,
    data={"self": data.between(-1.75, 5)},
)
_activation("SwishBackward", "grad self beta?:scalar >out", lambda grad, x, beta: grad * swish_slope(x, given(beta, 1)))
_activation("LogitGrad", "self grad eps:float >out", _logit_backward, data={"self": data.UNIT}, tolerance=ROUNDED)
_activation("EluBackward", "grad alpha:scalar scale:scalar inputScale:scalar isResult:bool self >out", _elu_backward)
_activation(
    "LeakyReluBackward",
    "grad self slope:scalar isResult:bool >out",
    lambda grad, x, slope, _: np.where(x > 0, grad, grad * slope),
)
_activation(
    ("HardshrinkBackward", "SoftshrinkBackward"),
    "grad self limit:scalar >out",
    lambda grad, x, limit: np.where(np.abs(x) <= np.maximum(limit, 0), 0, grad),
    tolerance=EXACT,
)
_activation(
    "HardtanhBackward",
    "grad self low:scalar high:scalar >out",
    # On a bound the page passes the gradient on, and torch does not.
    lambda grad, x, low, high: Loose(np.where((x < low) | (x > high), 0, grad), grad * ((x == low) | (x == high))),
    usual="low.value <= high.value",
)
_activation(
    "ThresholdBackward",
    "grad self threshold:scalar >out",
    lambda grad, x, threshold, *, call: _above(x, threshold, grad, 0, call),
    data={"grad": data.small_integers},  # it may pass through float32, as in the forward operator
    tolerance=EXACT,
)
_activation(
    "SoftplusBackward",
    "grad self beta:scalar threshold:scalar >out",
    lambda grad, x, beta, threshold: np.where(beta * x > threshold, grad, grad * sigmoid(beta * x)),
)
op(
    "LogSigmoidBackward",
    "grad self buffer? >out",
    lambda grad, x, _: grad * sigmoid(-x),
    rules=shaped("self.shape", "grad"),
    shapes="self.shape",
    complete_rules=True,  # the library does not read the buffer, and torch_npu passes an empty one
)


def _per_channel(weight: Any, x: Any) -> Any:
    return weight.reshape(()) if weight.size == 1 else along(weight, 1, x.ndim)


def _prelu_backward(grad: Any, x: Any, weight: Any, *, call: NamedCall) -> tuple[Any, Loose]:
    slope, terms = _per_channel(weight, x), np.where(x > 0, 0, grad * x)

    def rounded_terms() -> Any:
        """A device may store the terms in the tensor's dtype before it adds them. Their errors add up at random."""
        return rounding_of(summed_to(terms * terms, slope.shape), call.self.dtype)

    return np.where(x > 0, grad, grad * slope), Loose(summed_to(terms, slope.shape), rounded_terms)


_ONE_SLOPE_PER_CHANNEL = "weight.numel == 1 or weight.numel == (self.shape[1] if self.rank > 1 else 1)"
op(
    "Prelu",
    "self weight >out",
    lambda x, weight: np.where(x > 0, x, x * _per_channel(weight, x)),
    rules=_ONE_SLOPE_PER_CHANNEL,
    shapes="self.shape",
)
op(
    "PreluBackward",
    "grad self weight >gradInput >gradWeight",
    _prelu_backward,
    rules=["broadcasts_to(grad.shape, self.shape)", _ONE_SLOPE_PER_CHANNEL],
    shapes={"gradInput": "self.shape", "gradWeight": "weight.shape"},
    tolerance=ROUNDED,
    styles=data.SMALL,
)


def _softmax_backward(grad: Any, y: Any, dim: int) -> Any:
    weighted = np.atleast_1d(grad * y)
    return weighted - weighted.sum(dim, keepdims=True) * y


def _log_probabilities(draw: data.Draw, tensor: Any, call: NamedCall) -> Any:
    return log_softmax(np.atleast_1d(draw.values(tensor).astype(np.float64)), call.dim)


_along_an_axis = partial(op, nonfinite="contained", rules="is_axis(dim, self.rank)", shapes="self.shape")
_softmax_gradient = partial(
    _along_an_axis, rules=["is_axis(dim, self.rank)", "grad.shape == self.shape"], tolerance=ROUNDED, styles=data.SMALL
)
_along_an_axis("LogSoftmax", "self dim:int >out", lambda x, dim: log_softmax(np.atleast_1d(x), dim))
_softmax_gradient(
    "SoftmaxBackward",
    "grad self dim:int >out",
    _softmax_backward,
    data={"self": lambda *given: np.exp(_log_probabilities(*given))},
)
_softmax_gradient(
    "LogSoftmaxBackward",
    "grad self dim:int >out",
    lambda grad, y, dim: grad - np.atleast_1d(grad).sum(dim, keepdims=True) * np.exp(y),
    data={"self": _log_probabilities},
)
