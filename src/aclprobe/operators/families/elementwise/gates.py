"""Gated linear units: one half of a tensor, through a curve, multiplies the other half."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.operators import ROUNDED, Loose, NamedCall, Tolerance, data, op
from aclprobe.operators.families.common.curves import gelu, gelu_slope, sigmoid
from aclprobe.operators.families.common.gating import gate_and_value, joined, swiglu, swiglu_gradients
from aclprobe.operators.families.common.layers import shaped
from aclprobe.operators.tolerance import noise_of

_HALF = "halved(self.shape, dim)"
_EVEN = ["self.rank >= 1", "is_axis(dim, self.rank)", "self.shape[dim] % 2 == 0"]
_APPROXIMATE = "approximate in (0, 1)"

# A product of two large values leaves FLOAT16 in either order of the steps.
_gate = partial(op, rules=_EVEN, shapes=_HALF, tolerance=ROUNDED)
_gate_on_last_axis = partial(_gate, shapes="halved(self.shape, -1)")
_gradient = partial(_gate, rules=[*_EVEN, *shaped(_HALF, "grad")], shapes="self.shape", styles=data.SMALL)


def _halves(x: Any, dim: int, swapped: bool = False) -> list[Any]:
    return gate_and_value(x, dim, not swapped)


def _glu(x: Any, dim: int) -> Any:
    value, gate = _halves(x, dim)
    return value * sigmoid(gate)


def _glu_backward(grad: Any, x: Any, dim: int, *, call: NamedCall) -> Loose:
    value, gate = _halves(x, dim)
    of_value = grad * sigmoid(gate)
    # The page takes value - value * sigmoid(gate), of which little is left where the gate is open.
    terms = np.concatenate([of_value, of_value * value], dim)
    result = np.concatenate([of_value, of_value * value * sigmoid(-gate)], dim)
    return Loose(result, terms * noise_of(ROUNDED, call.self.dtype))


def _swiglu(x: Any, dim: int) -> Any:
    return swiglu(*_halves(x, dim))


def _swiglu_backward(grad: Any, x: Any, dim: int) -> Any:
    return joined(*swiglu_gradients(grad, *_halves(x, dim)), dim)


def _geglu(x: Any, dim: int, approximate: bool, gate_first: bool = False) -> tuple[Any, Any]:
    value, gate = _halves(x, dim, gate_first)
    opened = gelu(gate, approximate)
    return value * opened, opened


def _geglu_backward(grad: Any, x: Any, opened: Any, dim: int, approximate: bool, gate_first: bool = False) -> Any:
    value, gate = _halves(x, dim, gate_first)
    parts = [grad * opened, grad * value * gelu_slope(gate, approximate)]
    return np.concatenate(parts[:: -1 if gate_first else 1], dim)


def _saved_gelu(draw: data.Draw, _: Any, call: NamedCall) -> Any:
    gate_first = getattr(call, "gateFirst", False)
    return _geglu(draw.inputs["self"].astype(np.float64), call.dim, call.approximate, gate_first)[1]


def _fatrelu(x: Any, threshold: Any) -> Any:
    gate, value = _halves(x, -1)
    return np.where(gate <= threshold.reshape(()), 0, gate) * value  # the page keeps a gate that equals it


_gate("Glu", "self dim:int >out", _glu)
_gate("SwiGlu", "self dim:int >out", _swiglu)
_gate(
    "GeGlu",
    "self dim:int approximate:int >out >gelu",
    _geglu,
    rules=[*_EVEN, _APPROXIMATE],
    siblings={"GeGluV3": "self, dim, approximate, False, out, gelu"},
)
_gate("GeGluV3", "self dim:int approximate:int gateFirst:bool >out >gelu", _geglu, rules=[*_EVEN, _APPROXIMATE])
_gate_on_last_axis(
    "GeluMul",
    "self approximate?:str >out",
    lambda x, approximate: _geglu(x, -1, approximate == "tanh", True)[0],
    rules=["self.rank >= 1", "self.shape[-1] % 2 == 0", "approximate is None or approximate in ('none', 'tanh')"],
)
_gate_on_last_axis(
    "FatreluMul",
    "self threshold >out",
    _fatrelu,
    rules=["self.rank >= 1", "self.shape[-1] % 2 == 0", "threshold.numel == 1"],
    data={"threshold": data.finite},
    tolerance=Tolerance(noise=0),  # the comparison is exact, and one product follows it
)

_gradient("GluBackward", "grad self dim:int >out", _glu_backward)
_gradient("SwiGluGrad", "grad self dim:int >out", _swiglu_backward)
for _name, _side in (("GeGluBackward", ""), ("GeGluV3Backward", "gateFirst:bool")):
    _gradient(
        _name,
        f"grad self gelu dim:int approximate:int {_side} >out",
        _geglu_backward,
        rules=[*_EVEN, _APPROXIMATE, *shaped(_HALF, "grad gelu")],
        data={"gelu": _saved_gelu},
    )
