"""MhcPre and MhcSinkhorn: from the streams to the layer's input, and to the weights with which MhcPost mixes them."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import CLOSE, Loose, NamedCall, Sample, Tolerance, data, op
from aclprobe.operators.families.common.curves import sigmoid
from aclprobe.operators.families.common.layers import given
from aclprobe.operators.families.common.rms import rms_normed
from aclprobe.operators.families.hyper_connections._sinkhorn import sinkhorn_gradient, sinkhorn_steps
from aclprobe.operators.families.hyper_connections._streams import (
    GATES,
    LEAD,
    MIXES,
    ROW,
    SQUARE,
    STREAMS,
    WIDTH,
    by_token,
    row_of,
    streams_of,
)

_ITERATIONS = 20
_IN_HF32 = Tolerance(noise=2.0**-10)
_EPS = 1e-6


class _PreResults(NamedTuple):
    layer: Any
    gates: Any
    mixing: Any
    rstd: Any
    products: Any
    shares: Any  # of each stream in the layer's input


def _factors(alpha: Any, streams: int) -> Any:
    return alpha.repeat([streams, streams, streams**2][: len(alpha)])


def _logits(products: Any, rstd: Any, alpha: Any, bias: Any, streams: int) -> list[Any]:
    """Those of the shares, of the gates and of the mixing, with a row for each token."""
    return np.split(products * rstd * _factors(alpha, streams) + bias, [streams, 2 * streams], -1)


def _pre(x: Any, phi: Any, alpha: Any, bias: Any, norm_eps: float, eps: float, **more: Any) -> _PreResults:
    x = x.reshape(-1, *x.shape[-2:])
    rows, has_mixing = x.reshape(len(x), -1), len(alpha) == 3
    rstd = rms_normed(rows, np.ones_like(rows[0]), norm_eps)[1]
    products = (x * given(more.get("gamma"), 1)).reshape(rows.shape) @ phi.T
    shares, gates, mixing = _logits(products, rstd, alpha, bias, x.shape[1])
    shares, gates = sigmoid(shares) + eps, 2 * sigmoid(gates) + (0 if has_mixing else eps)
    return _PreResults(shares[:, None] @ x, gates, mixing if has_mixing else None, rstd, products, shares)


def _pre_and_sinkhorn(iterations: int, saves: bool, **arguments: Any) -> list[Any]:
    pre, streams = _pre(**arguments), arguments["x"].shape[-2]
    sums, matrices = sinkhorn_steps(pre.mixing.reshape(-1, streams, streams), arguments["eps"], iterations)
    # The page's formulas have no sum for the softmax.
    is_first = np.broadcast_to(np.arange(len(sums))[:, None, None] == 0, np.shape(sums))
    saved = [pre.shares, pre.products, pre.rstd, Loose(np.stack(sums), is_first), np.stack(matrices)]
    return [pre.layer, pre.gates, matrices[-1], *(saved if saves else [None] * len(saved))]


def _pre_gradients(x: Any, phi: Any, alpha: Any, eps: float, **operands: Any) -> list[Any]:
    """Those of `x`, `phi`, `alpha`, the bias and `gamma`."""
    x, gamma, streams = x.reshape(-1, *x.shape[-2:]), given(operands.get("gamma"), 1), x.shape[-2]
    layer_grad, gates_grad, mixing_grad, rstd, products, shares, gates = (
        operands[name].reshape(len(x), -1) for name in ("layer", "gatesGrad", "mixingGrad", *_SAVED, "gates")
    )
    of_shares = (x @ layer_grad[..., None])[..., 0] * (shares - eps) * (1 - shares + eps)
    of_logits = np.concatenate([of_shares, gates_grad * gates * (1 - gates / 2), mixing_grad], -1)
    of_alpha = np.add.reduceat((of_logits * products * rstd).sum(0), [0, streams, 2 * streams])
    of_products = of_logits * _factors(alpha, streams) * rstd
    of_scaled = (of_products @ phi).reshape(x.shape)
    through_rstd = (of_products * products).sum(-1, keepdims=True) * rstd**2 / x[0].size
    of_x = shares[..., None] * layer_grad[:, None] + of_scaled * gamma - through_rstd[..., None] * x
    if operands.get("addend") is not None:
        of_x = of_x + operands["addend"].reshape(x.shape)
    of_gamma = None if operands.get("gamma") is None else (x * of_scaled).sum(0)
    return [of_x, of_products.T @ (x * gamma).reshape(len(x), -1), of_alpha, of_logits.sum(0), of_gamma]


def _pre_and_sinkhorn_gradients(bias: Any, sums: Any, matrices: Any, **others: Any) -> list[Any]:
    gates = _logits(others["products"], others["rstd"], others["alpha"], bias, others["x"].shape[-2])[1]
    mixing_grad = sinkhorn_gradient(others["mixingGrad"].reshape(matrices.shape[1:]), sums, matrices)
    return _pre_gradients(**others | {"gates": 2 * sigmoid(gates), "mixingGrad": mixing_grad})[:-1]


def _phi(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
    """Small enough for the sigmoids not to saturate."""
    return (2 * draw.fractions(tensor.shape) - 1) / np.sqrt(tensor.shape[1])


def _gamma(call: NamedCall) -> Any:
    """Not drawn, because the saved inputs come before it and need it too."""
    gamma = getattr(call, "gamma", None)
    return gamma and (0.5 + np.arange(gamma.numel) * 7 % 17 / 16).reshape(gamma.shape)


def _saved(name: str) -> data.Maker:
    """What the forward pass gives for the inputs that are drawn already."""

    def make(draw: data.Draw, _: Tensor, call: NamedCall) -> Any:
        x, phi, alpha = (draw.inputs[each].astype(float) for each in ("x", "phi", "alpha"))
        pre = _pre(x, phi, alpha, draw.inputs.get("bias", 0), _EPS, call.eps, gamma=_gamma(call))
        if name in pre._fields:
            return getattr(pre, name)
        steps = sinkhorn_steps(pre.mixing.reshape(-1, *[x.shape[-2]] * 2), call.eps, call.sums.shape[0] // 2)
        return np.stack(steps[name == "matrices"])

    return make


def _call(sample: Sample, x: Tensor, kinds: int = 3) -> dict[str, Any]:
    """`kinds` is the length of `alpha`: without a mixing it is 2."""
    *_, streams, width = x.shape
    mixes, each = streams * (2 + streams * (kinds == 3)), (streams,)
    shapes = {"phi": (mixes, streams * width), "alpha": (kinds,), "bias": (mixes,), "gamma": (streams, width)}
    call = {f"{name}{end}": sample.tensor(shape, "FLOAT") for name, shape in shapes.items() for end in ("", "Grad")}
    call |= by_token(sample, x, gates=each, gatesGrad=each, shares=each, products=(mixes,), rstd=())
    call |= by_token(sample, x, mixing=each * 2, mixingGrad=each * 2)
    return call | {"x": x, "xGrad": x, "layer": row_of(sample, x), "norm_eps": _EPS, "eps": sample.choice(_EPS, 0.01)}


def _pre_call(sample: Sample) -> dict[str, Any]:
    call = _call(sample, streams_of(sample, sample.choice(4, 6, 8), 16), 2 if sample.chance(0.3) else 3)
    left_out = ["gamma"] * sample.chance() + [*_SAVED] * sample.chance(0.3)
    return call | dict.fromkeys(left_out) | {"precision": sample.choice(0, 0, 1)}


def _pre_backward_call(sample: Sample) -> dict[str, Any]:
    call = _call(sample, streams_of(sample, sample.choice(4, 6, 8), 64))
    left_out = ["gamma", "gammaGrad"] * sample.chance()
    return call | dict.fromkeys(left_out) | {"addend": call["x"] if sample.chance() else None}


def _with_sinkhorn_call(sample: Sample, is_backward: bool) -> dict[str, Any]:
    streams = sample.choice(4, 2, 8) if is_backward and sample.soc == "A5" else 4
    x = streams_of(sample, streams, 128, may_be_flat=is_backward)
    if sample.soc == "A5" and not is_backward and not sample.is_large:
        x = sample.tensor((*x.shape[:-1], 4096), x.dtype)
    steps = (2 * _ITERATIONS, *x.shape[:-1])
    call = _call(sample, x) | by_token(sample, x, rstd=(1,), mixing=(streams**2,), mixingGrad=(streams**2,))
    call |= {"sums": sample.tensor(steps, "FLOAT"), "matrices": sample.tensor((*steps, streams), "FLOAT")}
    call["eps"] = _EPS if is_backward else call["eps"]
    return call | {"streams": streams, "iterations": _ITERATIONS, "saves": not sample.chance(0.3)}


def _sinkhorn(x: Any, eps: float, iterations: int) -> tuple[Any, ...]:
    """The order of the saved steps in memory depends on how the kernel splits the tokens among its cores."""
    return sinkhorn_steps(x, eps, iterations)[1][-1], Loose(0.0, True), Loose(0.0, True)


def _sinkhorn_call(sample: Sample) -> dict[str, Any]:
    streams, iterations = sample.choice(4, 6, 8), sample.choice(_ITERATIONS, 1, 3)
    lead = (sample.size(),) if sample.chance() else (sample.integer(1, 3), sample.size())
    x, count = sample.tensor((*lead, streams, streams), "FLOAT"), 2 * iterations * int(np.prod(lead)) * 8
    saved = {"matrices": sample.tensor((count * streams,), "FLOAT"), "sums": sample.tensor((count,), "FLOAT")}
    return {"x": x, "out": x, "eps": _EPS, "iterations": iterations} | (saved if sample.chance() else {})


_SAVED = ("rstd", "products", "shares")
_DATA: dict[str, data.Maker] = {"phi": _phi, "alpha": data.between(0.2, 1)}
_PARAMETERS = [
    "x.rank in (3, 4)",
    "x.shape[-1] > 0",
    f"phi.shape == ({MIXES}, {STREAMS} * {WIDTH})",
    "alpha.shape == (3,)",
]
_FOR_BACKWARD = {"shares": GATES, "products": f"{LEAD} + ({MIXES},)"}
_FLAT_SQUARE = f"{LEAD} + ({STREAMS} * {STREAMS},)"
_GRADIENTS = {"xGrad": "x.shape", "phiGrad": "phi.shape", "alphaGrad": "(3,)", "biasGrad": f"({MIXES},)"}
_USUAL = ["0 < eps <= 0.1"]


def _equations(shapes: dict[str, str], condition: str = "") -> list[str]:
    return [f"{condition}{name}.shape == {shape}" for name, shape in shapes.items()]


def _with_sinkhorn_shapes(steps: str) -> dict[str, str]:
    saved = {"sums": f"({steps},) + {GATES}", "matrices": f"({steps},) + {SQUARE}"}
    return {**_FOR_BACKWARD, "rstd": f"{LEAD} + (1,)", **saved}


for _name, _precision in (("MhcPre", ""), ("MhcPreV2", "precision:int")):
    op(
        _name,
        f"x phi alpha bias gamma? norm_eps:float eps:float {_precision}"
        " >layer >gates >mixing? >rstd? >products? >shares?",
        _pre,
        by_name=True,
        shapes={"layer": ROW, "gates": GATES, "rstd": LEAD, "products": f"{LEAD} + bias.shape", "shares": GATES},
        rules=[
            "x.rank in (3, 4)",
            "x.numel > 0",
            "alpha.shape in ((2,), (3,))",
            f"bias.shape == ({MIXES} if alpha.numel == 3 else 2 * {STREAMS},)",
            f"phi.shape == (bias.numel, {STREAMS} * {WIDTH})",
            "gamma.shape == x.shape[-2:]",
            "alpha.numel != 3 or mixing is not None",
            f"alpha.numel != 3 or mixing.shape == {SQUARE}",
        ],
        usual=[*_USUAL, "0 < norm_eps <= 1"],
        data={**_DATA, "gamma": data.between(0.5, 1.5), "bias": data.between(-1, 1)},
        styles=data.SMALL,
        tolerance=lambda call: _IN_HF32 if getattr(call, "precision", 0) else CLOSE,
        samples=_pre_call,
    )
op(
    "MhcPreSinkhorn",
    "x phi alpha bias streams:int iterations:int eps:float norm_eps:float saves:bool"
    " >layer >gates >mixing >shares >products >rstd >sums >matrices",
    _pre_and_sinkhorn,
    by_name=True,
    shapes={"layer": ROW, "gates": GATES, "mixing": _FLAT_SQUARE},
    rules=[
        *_PARAMETERS,
        f"bias.shape == ({MIXES},)",
        "1 <= iterations <= 100",
        *_equations(_with_sinkhorn_shapes("2 * iterations"), "not saves or "),
    ],
    usual=[*_USUAL, "0 < norm_eps <= 1"],
    computes="x.numel > 0",
    data={**_DATA, "bias": data.between(-1, 1)},
    styles=data.SMALL,
    tolerance=_IN_HF32,
    samples=partial(_with_sinkhorn_call, is_backward=False),
)
op(
    "MhcPreBackward",
    "x phi alpha layer gatesGrad mixingGrad rstd products shares gates gamma? addend? eps:float"
    " >xGrad >phiGrad >alphaGrad >biasGrad >gammaGrad?",
    _pre_gradients,
    by_name=True,
    shapes=_GRADIENTS,
    rules=[
        *_PARAMETERS,
        *_equations({"layer": ROW, "gatesGrad": GATES, "mixingGrad": SQUARE, "rstd": LEAD, "gates": GATES}),
        *_equations({**_FOR_BACKWARD, "gamma": "x.shape[-2:]", "addend": "x.shape"}),
        "gamma is None or gammaGrad.shape == gamma.shape",
    ],
    usual=_USUAL,
    computes="x.numel > 0",
    data={**_DATA, **{name: _saved(name) for name in (*_SAVED, "gates")}, "gamma": lambda _, __, call: _gamma(call)},
    styles=data.SMALL,
    samples=_pre_backward_call,
)
op(
    "MhcPreSinkhornBackward",
    "layer gatesGrad mixingGrad x phi alpha bias shares products rstd sums matrices eps:float"
    " >xGrad >phiGrad >alphaGrad >biasGrad",
    _pre_and_sinkhorn_gradients,
    by_name=True,
    shapes=_GRADIENTS,
    rules=[
        *_PARAMETERS,
        *_equations({"layer": ROW, "gatesGrad": GATES, "mixingGrad": _FLAT_SQUARE, "bias": f"({MIXES},)"}),
        *_equations(_with_sinkhorn_shapes(str(2 * _ITERATIONS))),
    ],
    usual=["0 < eps <= 1e-5"],  # the page, the golden script and the kernels add it in different places
    computes="x.numel > 0",
    data={**_DATA, **{name: _saved(name) for name in (*_SAVED, "sums", "matrices")}, "bias": data.between(-1, 1)},
    styles=data.SMALL,
    tolerance=_IN_HF32,
    samples=partial(_with_sinkhorn_call, is_backward=True),
)
op(
    "MhcSinkhorn",
    "x eps:float iterations:int >out >matrices? >sums?",
    _sinkhorn,
    shapes={"out": "x.shape"},
    rules=["x.rank in (3, 4)", "x.shape[-1] == x.shape[-2]", "1 <= iterations <= 100"],
    usual=_USUAL,
    styles=data.SMALL,
    samples=_sinkhorn_call,
)
