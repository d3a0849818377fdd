"""Hyper-connections against torch. The gradients come from autograd."""

from functools import partial

from tests.operators.calls import tensor
from tests.operators.oracles.oracle import DRAWN, HALVES, OUT, Oracle, floats
from tests.operators.oracles.tables.training_attention import demand_finite
from tests.operators.oracles.torch_tools import gradients, torch


def post(x, mixing, layer, gates):
    mixed = x if mixing is None else torch.einsum("...ij,...id->...jd", mixing.double(), x.double())
    return mixed + torch.einsum("...j,...d->...jd", gates.double(), layer.double())


def post_backward(grad, *operands):
    return gradients(post, grad.double(), *(x.double() for x in operands))


def pre(x, phi, alpha, bias, gamma, norm_eps, eps, *_):
    x, streams = x.double(), x.shape[-2]
    rstd = (x.square().mean((-2, -1)) + norm_eps).rsqrt()
    products = (x if gamma is None else x * gamma).flatten(-2) @ phi.double().T
    sizes = [streams, streams, streams**2][: len(alpha)]
    parts = zip((products * rstd[..., None]).split(sizes, -1), alpha, bias.split(sizes), strict=True)
    shares, gates, *mixing = (part * factor + shift for part, factor, shift in parts)
    shares, gates = shares.sigmoid() + eps, 2 * gates.sigmoid() + (0 if mixing else eps)
    mixing = mixing[0].unflatten(-1, (streams, streams)) if mixing else None
    return (shares[..., None] * x).sum(-2), gates, mixing, rstd, products, shares


def sinkhorn(x, eps, iterations):
    """The matrix and the sums of each step."""
    matrices, sums = [x.double().softmax(-1) + eps], [x[..., 0].double()]
    for axis in ([-2, -1] * iterations)[:-1]:
        sums.append(matrices[-1].sum(axis) + eps)
        matrices.append(matrices[-1] / sums[-1].unsqueeze(axis))
    return torch.stack(matrices), torch.stack(sums)


def pre_sinkhorn(x, phi, alpha, bias, _, iterations, eps, norm_eps, _saves):
    layer, gates, logits, rstd, products, shares = pre(x, phi, alpha, bias, None, norm_eps, eps)
    matrices, sums = sinkhorn(logits, eps, iterations)
    return layer, gates, matrices[-1], shares, products, rstd, sums, matrices


def weighted_gradients(forward, grads, *leaves):
    demand_finite(*grads, *leaves)

    def total(*operands):
        return sum((out.flatten() * grad.flatten()).sum() for out, grad in zip(forward(*operands), grads, strict=False))

    return gradients(total, torch.tensor(1.0).double(), *(leaf.double() for leaf in leaves))


def pre_backward(x, phi, alpha, *others):
    grads, (gamma, addend, eps) = others[:3], others[-3:]
    demand_finite(addend)
    forward = partial(pre, norm_eps=1e-6, eps=eps)
    of_x, *rest = weighted_gradients(forward, grads, x, phi, alpha, torch.zeros(len(phi)), gamma)
    return of_x + addend, *rest


def pre_sinkhorn_backward(*arguments):
    def forward(*leaves):
        return pre_sinkhorn(*leaves, 4, 20, arguments[-1], 1e-6, True)

    return weighted_gradients(forward, arguments[:3], *arguments[3:7])


X, ROW, GATES, SQUARE = floats(2, 3, 4, 16), floats(2, 3, 16), tensor(2, 3, 4), tensor(2, 3, 4, 4)
PARAMETERS, PRODUCTS = [tensor(24, 64), tensor(3), tensor(24)], tensor(2, 3, 24)
SAVED = [GATES, PRODUCTS, tensor(2, 3, 1), tensor(40, 2, 3, 4), tensor(40, 2, 3, 4, 4)]
PRE_OUTPUTS = [ROW, GATES, SQUARE, tensor(2, 3), PRODUCTS, GATES]
GAMMA, FLAT = tensor(4, 16), tensor(2, 3, 16)
WITHOUT_MIXING = [X, tensor(8, 64), tensor(2), tensor(8), None, 1e-6, 0.1, 1, ROW, GATES, *[None] * 4]
ORACLES = [
    Oracle("MhcPost", [X, SQUARE, ROW, GATES, OUT], post, HALVES),
    Oracle("MhcPost", [X, None, ROW, GATES, OUT], post, HALVES, "A5"),
    Oracle("MhcPostBackward", [X, X, SQUARE, ROW, GATES, X, SQUARE, ROW, GATES], post_backward, HALVES),
    Oracle("MhcPre", [X, *PARAMETERS, GAMMA, 0.5, 0.1, *PRE_OUTPUTS], pre, HALVES, "A5"),
    Oracle("MhcPreV2", [X, *PARAMETERS, None, 0.5, 0.1, 0, *PRE_OUTPUTS], pre, HALVES, "A5"),
    Oracle("MhcPreV2", WITHOUT_MIXING, pre, HALVES, "A5"),
    Oracle("MhcPreSinkhorn", [X, *PARAMETERS, 4, 20, 0.01, 0.5, True, ROW, GATES, FLAT, *SAVED], pre_sinkhorn, HALVES),
    Oracle("MhcSinkhorn", DRAWN, lambda *arguments: sinkhorn(*arguments)[0][-1]),
    Oracle(
        "MhcPreBackward",
        [X, *PARAMETERS[:2], *PRE_OUTPUTS, GATES, GAMMA, X, 0.01, X, *PARAMETERS, GAMMA],
        pre_backward,
        ["FLOAT16"],
        "A5",
    ),
    Oracle(
        "MhcPreSinkhornBackward",
        [ROW, GATES, FLAT, X, *PARAMETERS, *SAVED, 1e-6, X, *PARAMETERS],
        pre_sinkhorn_backward,
        ["BF16"],
    ),
]
