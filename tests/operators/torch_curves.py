"""Activations, gates and their gradients as correct devices: torch's operators on 16-bit floats widened to float32."""

import torch
from torch.nn import functional

aten = torch.ops.aten
APPROXIMATIONS = ("none", "tanh")


def widened(function):
    def device(*arguments):
        return function(*(a.float() if isinstance(a, torch.Tensor) and a.dtype.itemsize < 4 else a for a in arguments))

    return device


def gradient(function, grad, x):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(function(x), x, grad)[0]


def fast_gelu(x):
    return x * torch.sigmoid(1.702 * x)


def swish(x, beta):
    return x * torch.sigmoid(x if beta is None else beta * x)


def swiglu(x, dim):
    first, second = x.chunk(2, dim)
    return functional.silu(first) * second


def geglu(x, dim, approximate, left=False):
    first, second = x.chunk(2, dim)
    opened = functional.gelu(first if left else second, approximate=APPROXIMATIONS[approximate])
    return opened * (second if left else first), opened


def geglu_backward(grad, x, _, *options):
    return gradient(lambda y: geglu(y, *options)[0], grad, x)


def prelu_backward(grad, x, weight):
    x, weight = x.clone().requires_grad_(), weight.reshape(-1).clone().requires_grad_()
    return torch.autograd.grad(functional.prelu(x, weight), (x, weight), grad.expand(x.shape))


CURVES = {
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
    "LogSigmoid": functional.logsigmoid,
    "Softplus": aten.softplus,
    "Gelu": aten.gelu,
    "GeluV2": lambda x, approximate: aten.gelu(x, approximate=APPROXIMATIONS[approximate]),
    "Prelu": lambda x, weight: functional.prelu(x, weight.reshape(-1)),
    "LogSoftmax": torch.log_softmax,
    "GeluBackward": aten.gelu_backward,
    "GeluBackwardV2": lambda grad, x, approximate: aten.gelu_backward(grad, x, approximate=approximate or "none"),
    "SigmoidBackward": aten.sigmoid_backward,
    "TanhBackward": aten.tanh_backward,
    "SiluBackward": aten.silu_backward,
    "FastGeluBackward": lambda grad, x: gradient(fast_gelu, grad, x),
    "MishBackward": aten.mish_backward,
    "HardsigmoidBackward": aten.hardsigmoid_backward,
    "HardswishBackward": aten.hardswish_backward,
    "HardswishBackwardV2": aten.hardswish_backward,
    "SeluBackward": lambda grad, y: aten.elu_backward(grad, 1.6732632423543772, 1.0507009873554805, 1, True, y),
    "SwishBackward": lambda grad, x, beta: gradient(lambda y: swish(y, beta), grad, x),
    "LogitGrad": lambda x, grad, eps: aten.logit_backward(grad, x, eps if eps >= 0 else None),
    "EluBackward": aten.elu_backward,
    "LeakyReluBackward": aten.leaky_relu_backward,
    "HardshrinkBackward": lambda grad, x, limit: aten.hardshrink_backward(grad, x, max(limit, 0)),
    "SoftshrinkBackward": aten.softshrink_backward,
    "HardtanhBackward": aten.hardtanh_backward,
    "ThresholdBackward": aten.threshold_backward,
    "SoftplusBackward": aten.softplus_backward,
    "LogSigmoidBackward": lambda grad, x, _: gradient(functional.logsigmoid, grad, x),
    "PreluBackward": prelu_backward,
    "SoftmaxBackward": lambda grad, y, dim: torch._softmax_backward_data(grad, y, dim, y.dtype),
    "LogSoftmaxBackward": lambda grad, y, dim: torch._log_softmax_backward_data(grad, y, dim, y.dtype),
    "Glu": aten.glu,
    "SwiGlu": swiglu,
    "GeGlu": geglu,
    "GeGluV3": geglu,
    "GeluMul": lambda x, approximate: geglu(x, -1, approximate == "tanh", True)[0],
    "GluBackward": aten.glu_backward,
    "SwiGluGrad": lambda grad, x, dim: gradient(lambda y: swiglu(y, dim), grad, x),
    "GeGluBackward": geglu_backward,
    "GeGluV3Backward": geglu_backward,
}
DEVICES = {name: widened(function) for name, function in CURVES.items()}
