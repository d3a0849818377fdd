"""Activations and gates against torch, and their gradients against autograd."""

from tests.operators.calls import scalar
from tests.operators.oracles.oracle import OUT, Oracle, floats, on_drawn_calls
from tests.operators.oracles.torch_tools import F, aten, gradients, in_float32, torch

X = floats(5, 26)
HALF = floats(5, 13)


def fast_gelu(x):
    return x * torch.sigmoid(1.702 * x)


def swiglu(x, dim):
    gate, value = x.chunk(2, dim)
    return F.silu(gate) * value


def geglu(x, dim, approximate, gate_first=False):
    value, gate = x.chunk(2, dim)[:: -1 if gate_first else 1]
    opened = F.gelu(gate, approximate="tanh" if approximate else "none")
    return value * opened, opened


def clipped(x, _groups, _dim, alpha, limit, bias, _interleaved):
    gate, value = x[:, ::2].clamp(max=limit), x[:, 1::2].clamp(-limit, limit)
    return gate * torch.sigmoid(alpha * gate) * (value + bias)


def slope_of(forward):
    return lambda grad, x, *options: gradients(lambda leaf: forward(leaf, *options), grad, x)


CURVES = {
    "Relu": F.relu,
    "Sigmoid": torch.sigmoid,
    "Selu": F.selu,
    "Hardsigmoid": F.hardsigmoid,
    "Hardswish": F.hardswish,
    "Silu": F.silu,
    "Mish": F.mish,
    "Gelu": F.gelu,
    "FastGelu": fast_gelu,
    "LogSigmoid": F.logsigmoid,
    "SquaredRelu": lambda x: F.relu(x) ** 2,
}
SLOPES = {f"{name}Backward": CURVES[name] for name in ("Silu", "Mish", "Gelu", "FastGelu", "Hardsigmoid", "Hardswish")}
WITH_SCALARS = [
    ("LeakyRelu", [scalar(0.25)], F.leaky_relu),
    ("Elu", [scalar(1.5), scalar(2.0), scalar(0.5)], aten.elu),
    ("Celu", [scalar(2.0)], F.celu),
    ("Hardtanh", [scalar(-1.0), scalar(2.0)], F.hardtanh),
    ("Threshold", [scalar(0.5), scalar(-3.0)], F.threshold),
    ("Hardshrink", [scalar(1.0)], F.hardshrink),
    ("Softshrink", [scalar(1.0)], F.softshrink),
    ("Softplus", [scalar(2.0), scalar(1.0)], F.softplus),
    ("Swish", [scalar(0.5)], lambda x, beta: x * torch.sigmoid(beta * x)),
]

FORWARD = [
    *(Oracle(name, [X, OUT], curve) for name, curve in CURVES.items()),
    *(Oracle(name, [X, *scalars, OUT], curve) for name, scalars, curve in WITH_SCALARS),
    Oracle("InplaceElu", [X, scalar(1.5), scalar(2.0), scalar(0.5)], aten.elu),
    Oracle("AddRelu", [X, floats(26), scalar(2.0), OUT], lambda x, y, alpha: F.relu(x + alpha * y)),
    Oracle(
        "Shrink", [X, scalar(1.0), scalar(0.5), OUT], lambda x, limit, bias: (x.abs() > limit) * (x - bias * x.sign())
    ),
    Oracle("GeluV2", [X, 1, OUT], lambda x, _: F.gelu(x, approximate="tanh")),
    Oracle("Prelu", [floats(2, 3, 7), floats(3), OUT], F.prelu),
    Oracle("LogSoftmax", [X, 0, OUT], F.log_softmax),
]

BACKWARD = [
    *(Oracle(name, [X, X, OUT], slope_of(curve)) for name, curve in SLOPES.items()),
    *(Oracle(f"{name}Backward", [X, X, *scalars, OUT], slope_of(curve)) for name, scalars, curve in WITH_SCALARS[5:]),
    Oracle("HardswishBackwardV2", [X, X, OUT], slope_of(F.hardswish)),
    Oracle("HardtanhBackward", [X, X, scalar(-1.0), scalar(2.0), OUT], slope_of(F.hardtanh)),
    Oracle("ThresholdBackward", [X, X, scalar(0.5), OUT], aten.threshold_backward),
    Oracle("LeakyReluBackward", [X, X, scalar(0.25), False, OUT], aten.leaky_relu_backward),
    Oracle("EluBackward", [X, scalar(1.5), scalar(2.0), scalar(0.5), False, X, OUT], aten.elu_backward),
    Oracle("EluBackward", [X, scalar(1.5), scalar(2.0), scalar(0.5), True, X, OUT], aten.elu_backward),
    Oracle("SeluBackward", [X, X, OUT], lambda grad, y: aten.elu_backward(grad, 1.67326324, 1.05070099, 1, True, y)),
    Oracle("GeluBackwardV2", [X, X, "tanh", OUT], slope_of(lambda x, mode: F.gelu(x, approximate=mode))),
    Oracle("SigmoidBackward", [X, X, OUT], aten.sigmoid_backward),
    Oracle("TanhBackward", [X, X, OUT], aten.tanh_backward),
    Oracle("LogSigmoidBackward", [X, X, X, OUT], slope_of(lambda x, _: F.logsigmoid(x))),
    Oracle("LogitGrad", [X, X, 0.25, OUT], lambda x, grad, eps: aten.logit_backward(grad, x, eps)),
    Oracle(
        "PreluBackward", [floats(2, 3, 7), floats(2, 3, 7), floats(3), OUT, OUT], lambda *all: gradients(F.prelu, *all)
    ),
    Oracle("SoftmaxBackward", [X, X, 1, OUT], lambda grad, y, dim: aten._softmax_backward_data(grad, y, dim, y.dtype)),
    Oracle("LogSoftmaxBackward", [X, X, 0, OUT], lambda g, y, dim: aten._log_softmax_backward_data(g, y, dim, y.dtype)),
]

GATES = [
    Oracle("Glu", [floats(4, 6, 5), 1, OUT], F.glu),
    Oracle("GluBackward", [HALF, X, -1, OUT], slope_of(F.glu)),
    Oracle("SwiGlu", [X, -1, OUT], swiglu),
    Oracle("SwiGluGrad", [HALF, X, 1, OUT], slope_of(swiglu)),
    Oracle("GeGlu", [X, -1, 0, OUT, OUT], geglu),
    Oracle("GeGluV3", [X, -1, 1, True, OUT, OUT], geglu),
    Oracle("GeGluBackward", [HALF, X, HALF, -1, 0, OUT], slope_of(lambda x, _, *options: geglu(x, *options)[0])),
    Oracle("GeGluV3Backward", [HALF, X, HALF, -1, 1, True, OUT], slope_of(lambda x, _, *rest: geglu(x, *rest)[0])),
    Oracle("GeluMul", [X, "none", OUT], lambda x, _: geglu(x, -1, 0, True)[0]),
    Oracle("FatreluMul", [X, floats(1), OUT], lambda x, least: (x[:, :13] > least) * x[:, :13] * x[:, 13:]),
    Oracle("ClippedSwiglu", [X, None, -1, 1.702, 3.0, 1.0, True, OUT], clipped),
]


APPROXIMATIONS = ("none", "tanh")


def swish(x, beta):
    return x * torch.sigmoid(x if beta is None else beta * x)


def prelu_backward(grad, x, weight):
    return gradients(F.prelu, grad, x, weight.reshape(-1))


DRAWN_CURVES = {
    "Relu": torch.relu,
    "Sigmoid": torch.sigmoid,
    "SquaredRelu": lambda x: torch.relu(x) ** 2,
    "AddRelu": lambda x, y, alpha: torch.relu(torch.add(x, y, alpha=alpha)),
    "LeakyRelu": aten.leaky_relu,
    "Elu": aten.elu,
    "Celu": torch.celu,
    "Selu": torch.selu,
    "Hardsigmoid": aten.hardsigmoid,
    "Hardswish": aten.hardswish,
    "Hardtanh": aten.hardtanh,
    "Threshold": torch.threshold,
    "Hardshrink": torch.hardshrink,
    "Softshrink": aten.softshrink,
    "Silu": aten.silu,
    "Swish": swish,
    "FastGelu": fast_gelu,
    "Mish": aten.mish,
    "LogSigmoid LogSigmoidForward": F.logsigmoid,
    "Softplus": aten.softplus,
    "Gelu": aten.gelu,
    "GeluV2": lambda x, approximate: aten.gelu(x, approximate=APPROXIMATIONS[approximate]),
    "Prelu": lambda x, weight: F.prelu(x, weight.reshape(-1)),
    "LogSoftmax": torch.log_softmax,
    "GeluBackward": aten.gelu_backward,
    "GeluBackwardV2": lambda grad, x, approximate: aten.gelu_backward(grad, x, approximate=approximate or "none"),
    "SigmoidBackward": aten.sigmoid_backward,
    "TanhBackward": aten.tanh_backward,
    "SiluBackward": aten.silu_backward,
    "FastGeluBackward": lambda grad, x: gradients(fast_gelu, grad, x),
    "MishBackward": aten.mish_backward,
    "HardsigmoidBackward": aten.hardsigmoid_backward,
    "HardswishBackward": aten.hardswish_backward,
    "HardswishBackwardV2": aten.hardswish_backward,
    "SeluBackward": lambda grad, y: aten.elu_backward(grad, 1.6732632423543772, 1.0507009873554805, 1, True, y),
    "SwishBackward": lambda grad, x, beta: gradients(lambda y: swish(y, beta), grad, x),
    "LogitGrad": lambda x, grad, eps: aten.logit_backward(grad, x, eps if eps >= 0 else None),
    "EluBackward": aten.elu_backward,
    "LeakyReluBackward": aten.leaky_relu_backward,
    "HardshrinkBackward": lambda grad, x, limit: aten.hardshrink_backward(grad, x, max(limit, 0)),
    "SoftshrinkBackward": aten.softshrink_backward,
    "HardtanhBackward": aten.hardtanh_backward,
    "ThresholdBackward": aten.threshold_backward,
    "SoftplusBackward": aten.softplus_backward,
    "LogSigmoidBackward": lambda grad, x, _: gradients(F.logsigmoid, grad, x),
    "PreluBackward": prelu_backward,
    "SoftmaxBackward": lambda grad, y, dim: torch._softmax_backward_data(grad, y, dim, y.dtype),
    "LogSoftmaxBackward": lambda grad, y, dim: torch._log_softmax_backward_data(grad, y, dim, y.dtype),
    "Glu": aten.glu,
    "SwiGlu": swiglu,
    "GeGlu": geglu,
    "GeGluV3": geglu,
    "GeluMul": lambda x, approximate: geglu(x, -1, approximate == "tanh", True)[0],
    "GluBackward": aten.glu_backward,
    "SwiGluGrad": lambda grad, x, dim: gradients(lambda y: swiglu(y, dim), grad, x),
    "GeGluBackward": slope_of(lambda x, _, *options: geglu(x, *options)[0]),
    "GeGluV3Backward": slope_of(lambda x, _, *options: geglu(x, *options)[0]),
}
ORACLES = [*FORWARD, *BACKWARD, *GATES]
ORACLES += on_drawn_calls({names: in_float32(curve) for names, curve in DRAWN_CURVES.items()})
