"""Attention over an image and a text: both are normalized, joined into one sequence and rotated. And the gradient."""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, data, op
from aclprobe.operators.families.common.layers import rounding_of, shaped
from aclprobe.operators.families.common.rotation import ANGLES, rearranged, rotated, rotated_back, spliced
from aclprobe.operators.samples import Sample

_LAYER_NORMS, _AFFINE = (1, 2), (2, 4)  # 3 and 4 are RMS norms
_ROTATIONS = {1: "interleave", 2: "half"}
_NORMED = ("q", "k", "textQ", "textK")
_TEXTS = {"q": "textQ", "k": "textK", "v": "textV"}


def _norm_type(name: str, call: NamedCall) -> int:
    return int(call.textNorm if name.startswith("text") else call.norm)


def _statistics(x: Any, norm: int, eps: float) -> tuple[Any, Any]:
    mean = x.mean(-1, keepdims=True) if norm in _LAYER_NORMS else 0
    return mean, 1 / np.sqrt(((x - mean) ** 2).mean(-1, keepdims=True) + eps)


def _start_rotated(rotate: Any, x: Any, cos: Any, sin: Any, call: NamedCall) -> Loose:
    """Of (batch, head, token, size), only as many tokens are rotated as there are angles."""
    if not call.rope:
        return Loose(x, 0)

    def swapped(values: Any) -> Any:
        return values.swapaxes(2, 3)

    start = rotate(x[:, :, : len(cos)], cos, sin, _ROTATIONS[call.rope], call.q.dtype)
    return rearranged(spliced(swapped(x), rearranged(start, swapped)), swapped)


def _forward(cos: Any, sin: Any, call: NamedCall, **inputs: Any) -> list[Any]:
    statistics: list[Any] = []
    for name in _NORMED:
        x, norm, saved = inputs[name], _norm_type(name, call), (None, None)
        if norm and x is not None:
            mean, rstd = _statistics(x, norm, call.eps)
            x = (x - mean) * rstd * (inputs[f"{name}Weight"] if norm in _AFFINE else 1)
            inputs[name] = x + inputs[f"{name}Bias"] if norm == 2 else x
            saved = (mean, rstd) if call.training and norm in _LAYER_NORMS else saved
        statistics += saved
    joined = []
    for name, text in _TEXTS.items():
        parts = [part for part in (inputs[name], inputs[text]) if part is not None]
        joined.append(np.concatenate(parts[::-1] if call.textFirst else parts, 1).swapaxes(1, 2))
    return [*(_start_rotated(rotated, x, cos, sin, call) for x in joined[:2]), joined[2], *statistics]


def _through_norm(grad: Any, name: str, call: NamedCall, inputs: dict[str, Any]) -> tuple[Any, Any, Any]:
    """The gradients of the input, the weight and the bias. A device may round `grad` to the dtype."""
    norm, dtype, tokens = _norm_type(name, call), call.q.dtype, (0, 1, 2)
    if grad is None:
        return None, None, None
    if not norm:
        return Loose(grad, lambda: rounding_of((grad**2).max(-1, keepdims=True), dtype)), None, None
    rstd = inputs[f"{name}Rstd"]
    normed = (inputs[name] - inputs[f"{name}Mean"]) * rstd
    scaled = grad * inputs[f"{name}Weight"] if norm == 2 else grad
    removed = scaled.mean(-1, keepdims=True) + normed * (scaled * normed).mean(-1, keepdims=True)
    of_input = Loose((scaled - removed) * rstd, lambda: rounding_of(scaled**2 + removed**2, dtype) * rstd)
    if norm != 2:
        return of_input, None, None

    def total(terms: Any) -> Loose:
        return Loose(terms.sum(tokens), lambda: rounding_of((terms**2).sum(tokens), dtype))

    return of_input, total(grad * normed), total(grad)


def _backward(cos: Any, sin: Any, call: NamedCall, **inputs: Any) -> list[Any]:
    grads: dict[str, Any] = {}
    for name, text in _TEXTS.items():
        grad, length = inputs[f"{name}Out"], getattr(call, f"{name}Grad").shape[1]
        grad = (grad if name == "v" else _start_rotated(rotated_back, grad, cos, sin, call).values).swapaxes(1, 2)
        own, rest = np.split(np.roll(grad, length, 1) if call.textFirst else grad, [length], 1)
        grads[name], grads[text] = own, rest if rest.size else None
    q, k, text_q, text_k = results = [_through_norm(grads[name], name, call, inputs) for name in _NORMED]
    return [
        q[0],
        k[0],
        grads["v"],
        text_q[0],
        text_k[0],
        grads["textV"],
        *(each for result in results for each in result[1:]),
    ]


def _call(sample: Sample, norms: int) -> dict[str, Any]:
    norm, dtype = sample.choice(2, *range(norms)), sample.choice("FLOAT16", "BF16", "FLOAT")
    batch, length, text_length = sample.integer(1, 2), sample.size(most=8), sample.choice(2, 1, 3, 0)
    heads, size = (24, 128) if sample.is_large else (sample.integer(1, 3), sample.choice(8, 16, 64))
    call: dict[str, Any] = {"norm": norm, "textNorm": sample.choice(norm, 2, *range(norms)) if text_length else 0}
    call |= {
        "rope": sample.choice(1, 2, 0),
        "textFirst": sample.choice(0, 1),
        "eps": 1e-5,
        "training": not sample.chance(0.3),
    }
    call["cos"] = call["sin"] = sample.tensor((sample.integer(1, length + text_length), size), dtype)
    for name in (*_TEXTS, *_TEXTS.values()):
        tokens = (batch, text_length if name.startswith("text") else length, heads)
        call[f"{name}Mean"] = call[f"{name}Rstd"] = (
            sample.tensor((*tokens, 1), "FLOAT") if tokens[1] or norms > 3 else None
        )
        if tokens[1]:
            call[name] = call[f"{name}Grad"] = sample.tensor((*tokens, size), dtype)
            call |= {
                name + part: sample.tensor((size,), dtype) for part in ("Weight", "Bias", "WeightGrad", "BiasGrad")
            }
        call[f"{name}Out"] = sample.tensor((batch, heads, length + text_length, size), dtype)
    return call


def _saved(name: str, at: int) -> data.Maker:
    def make(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
        x = draw.inputs[name]
        return np.zeros(tensor.shape) if x is None else _statistics(x.astype(float), 1, 0.01)[at]

    return make


def _rules(suffix: str, norms: int) -> list[str]:
    """`suffix` names the tensors that have the shapes of the forward inputs."""
    rules = [
        f"0 <= norm < {norms}",
        f"0 <= textNorm < {norms}",
        "0 <= rope <= 2",
        "textFirst in (0, 1)",
        "q.shape[3] % 2 == 0",
    ]
    for name, text in _TEXTS.items():
        own, other = name + suffix, text + suffix
        length = f"{own}.shape[1] + (0 if {other} is None else {other}.shape[1])"
        rules += [f"{each}.shape[:1] + {each}.shape[2:] == q.shape[:1] + q.shape[2:]" for each in (own, other)]
        rules += [f"{own}.rank == 4", f"{name}Out.shape == (q.shape[0], q.shape[2], {length}, q.shape[3])"]
    rules += [f"rope == 0 or {name} is not None" for name in ("cos", "sin")]
    rules += [f"rope == 0 or cos.shape[0] <= {name}Out.shape[2]" for name in "qk"]
    rules += ["rope == 0 or cos.shape[1:] == q.shape[3:]", "rope == 0 or sin.shape == cos.shape"]
    return [*rules, *shaped("q.shape[3:]", _names("Weight"))]


def _names(*parts: str, pattern: str = "{}") -> str:
    return " ".join(pattern.format(name + part) for name in _NORMED for part in parts)


def _for_each_norm(*rules: str) -> list[str]:
    return [rule.format(x=x, norm="textNorm" if x.startswith("text") else "norm") for x in _NORMED for rule in rules]


_OPTIONS = "sin? cos? norm:int textNorm:int rope:int textFirst:int"
op(
    "NormRopeConcat",
    f"q k v textQ? textK? textV? {_names('Weight', 'Bias', pattern='{}?')} {_OPTIONS} eps:float training:bool"
    f" >qOut >kOut >vOut {_names('Mean', 'Rstd', pattern='>{}')}",
    _forward,
    by_name=True,
    rules=[
        *_rules("", 5),
        *shaped("q.shape[3:]", _names("Bias")),
        *_for_each_norm(
            *(
                f"not training or {{norm}} not in (1, 2) or {{x}}{part}.numel == prod({{x}}.shape[:3])"
                for part in ("Mean", "Rstd")
            )
        ),
    ],
    usual=["q.numel > 0", "k.numel > 0", "v.numel > 0", "textQ.numel > 0", "textK.numel > 0", "0 < eps <= 1"],
    data=ANGLES,
    styles=data.SMALL,
    samples=lambda sample: _call(sample, norms=5),
)
op(
    "NormRopeConcatBackward",
    f"qOut? kOut? vOut? q k textQ? textK? {_names('Weight', 'Mean', 'Rstd', pattern='{}?')} {_OPTIONS}"
    f" >qGrad >kGrad >vGrad >textQGrad? >textKGrad? >textVGrad? {_names('WeightGrad', 'BiasGrad', pattern='>{}?')}",
    _backward,
    by_name=True,
    rules=[
        *_rules("Grad", 3),
        *(f"{name}Out is not None" for name in _TEXTS),
        *shaped("q.shape[3:]", _names("WeightGrad", "BiasGrad")),
        *_for_each_norm(
            "({x} is None) == ({x}Grad is None)",
            "{x}Grad.shape == {x}.shape",
            "{norm} == 0 or {x}Mean.shape == {x}.shape[:3] + (1,)",
            "{norm} == 0 or {x}Rstd.shape == {x}.shape[:3] + (1,)",
            "{x} is None or {norm} == 0 or {x}Mean is not None and {x}Rstd is not None",
            "{x} is None or {norm} != 2 or {x}Weight is not None",
        ),
    ],
    usual=["q.numel > 0", "k.numel > 0", "textQ.numel > 0", "textK.numel > 0"],
    data={**ANGLES, **{name + part: _saved(name, at) for name in _NORMED for at, part in enumerate(("Mean", "Rstd"))}},
    styles=data.SMALL,
    samples=lambda sample: _call(sample, norms=3),
)
