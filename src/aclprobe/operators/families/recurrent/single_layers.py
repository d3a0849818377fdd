"""One LSTM layer whose weights are separate arguments, and one step of a cell after its matrix products."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import ROUNDED, Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.common.layers import given, shaped
from aclprobe.operators.families.common.recurrence import LSTM, Stack
from aclprobe.operators.families.common.recurrent_calls import (
    DIRECTIONS,
    UNIT_RANGE,
    falling_sizes,
    recurrent_op,
    running,
    weights,
)

_FORWARD, _REVERSE = ["wI", "wH", "bI", "bH"], ["reverseWI", "reverseWH", "reverseBI", "reverseBH"]


def _layer(x: Any, h0: Any, c0: Any, call: NamedCall, sizes: Any = None, packed: bool = False, **arguments: Any) -> Any:
    if not x.size:
        return None, None, None
    directions, active = 1 + call.bidirectional, running(sizes, h0.shape[1])
    params = [
        arguments[name] for names in (_FORWARD, _REVERSE)[:directions] for name in names[: 4 if call.hasBias else 2]
    ]
    is_packed = packed and active is not None
    if is_packed:
        x, rows = np.zeros((*active.shape[:2], x.shape[1]), x.dtype), x
        x[active[..., 0]] = rows
    out, last, _ = Stack(LSTM, params, (h0, c0), directions, active).forward(x)
    return out if active is None else out[active[..., 0]] if is_packed else Loose(out * active, ~active), *last


def _sizes(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    batch = call.h0.shape[1]
    if not call.packed:
        return falling_sizes(str(batch))(draw, tensor, call)
    # After the whole batch, the rows that are left are spread evenly over the steps.
    rest, steps = call.x.shape[0] - batch, max(tensor.numel - 1, 1)
    return np.r_[batch, rest // steps + (np.arange(tensor.numel - 1) < rest % steps)]


def _layer_call(sample: Sample, may_vary: bool) -> dict[str, Any]:
    def tensor(*shape: int) -> Tensor:
        return sample.tensor(shape, "FLOAT16")

    steps, batch, width, hidden = sample.size(most=6), sample.size(), sample.size(), sample.size()
    directions, has_bias, varies = 1 + sample.chance(), sample.chance(0.7), may_vary and sample.chance(0.7)
    packed = varies and sample.chance()
    lead = (sample.integer(batch + steps - 1, batch * steps),) if packed else (steps, batch)
    params = [tensor(4 * hidden, width), tensor(4 * hidden, hidden), *[tensor(4 * hidden)] * (2 * has_bias)]
    return {
        **{
            name: param
            for names in (_FORWARD, _REVERSE)[:directions]
            for name, param in zip(names, params, strict=False)
        },
        **dict.fromkeys(("h0", "c0", "lastH", "lastC"), tensor(directions, batch, hidden)),
        "layers": 1,
        "hasBias": has_bias,
        "batchFirst": False,
        "bidirectional": directions == 2,
        "packed": packed,
        "x": tensor(*lead, width),
        "out": tensor(*lead, directions * hidden),
        "sizes": sample.tensor((steps,), "INT32") if varies else None,
    }


_HIDDEN = "wH.shape[-1]"
_NEEDED = {
    "bI bH": "hasBias",
    "reverseWI reverseWH": "bidirectional",
    "reverseBI reverseBH": "(hasBias and bidirectional)",
}
_RULES = [
    "layers == 1",
    "not batchFirst",
    "h0.rank == 3",
    *shaped(f"({DIRECTIONS}, h0.shape[1], {_HIDDEN})", "h0 c0 lastH lastC"),
    *shaped(f"(4 * {_HIDDEN}, x.shape[-1])", "wI reverseWI"),
    *shaped(f"(4 * {_HIDDEN}, {_HIDDEN})", "wH reverseWH"),
    *shaped(f"(4 * {_HIDDEN},)", "bI bH reverseBI reverseBH"),
    *(f"not {condition} or {name} is not None" for names, condition in _NEEDED.items() for name in names.split()),
]
_IS_PACKED = "(packed and sizes is not None)"
_TENSORS = "x h0 c0 wI wH bI? bH? reverseWI? reverseWH? reverseBI? reverseBH?"
_SETTINGS = "layers:int hasBias:bool batchFirst:bool bidirectional:bool"
_DATA = dict.fromkeys(("x", "h0", "c0"), UNIT_RANGE) | dict.fromkeys((*_FORWARD, *_REVERSE), weights)
_layer_op = partial(recurrent_op, shapes={"out": f"x.shape[:-1] + ({DIRECTIONS} * {_HIDDEN},)"})
_layer_op(
    "BidirectionLSTM",
    f"{_TENSORS} {_SETTINGS} >out >lastH >lastC",
    _layer,
    rules=[*_RULES, "x.rank == 3", "x.shape[1] == h0.shape[1]"],
    samples=partial(_layer_call, may_vary=False),
    data=_DATA,
)
_layer_op(
    "BidirectionLSTMV2",
    f"{_TENSORS} sizes? {_SETTINGS} packed:bool >out >lastH >lastC",
    _layer,
    rules=[
        *_RULES,
        f"x.rank == (2 if {_IS_PACKED} else 3)",
        f"{_IS_PACKED} or x.shape[1] == h0.shape[1]",
        "sizes.rank == 1",
        "packed or sizes.numel == x.shape[0]",
    ],
    usual="not packed or h0.shape[1] + sizes.numel - 1 <= x.shape[0] <= h0.shape[1] * sizes.numel",
    samples=partial(_layer_call, may_vary=True),
    data=_DATA | {"sizes": _sizes},
)


def _cell(of_input: Any, of_state: Any, old: Any, input_bias: Any, state_bias: Any) -> tuple[Any, ...]:
    """The gates lie in torch's order, as in the kernel. The page has the second and the third the other way round."""
    states, (i, g, f, o, *_) = LSTM.step(of_input + given(input_bias, 0), of_state + given(state_bias, 0), (None, old))
    return *states, np.concatenate([i, f, g, o], 1)


def _cell_backward(of_h: Any, of_c: Any, old: Any, new: Any, gates: Any, has_bias: bool) -> tuple[Any, ...]:
    i, f, g, o = np.split(gates, 4, 1)
    saved = i, g, f, o, None, None, np.tanh(new)
    of_gates, _, of_states = LSTM.gradient((given(of_h, 0), given(of_c, 0)), saved, (None, old))
    return of_gates, of_states[1], of_gates.sum(0) if has_bias else None


_GATES, _BIAS = "(old.shape[0], 4 * old.shape[1])", "(4 * old.shape[1],)"
_cell_op = partial(op, tolerance=ROUNDED, styles=("plain", "ties", "nonfinite"))
_cell_op(
    "ThnnFusedLstmCell",
    "ofInput ofState old inputBias? stateBias? >h >c >gates",
    _cell,
    rules=["old.rank == 2", *shaped(_GATES, "ofInput ofState"), *shaped(_BIAS, "inputBias stateBias")],
    shapes={"h": "old.shape", "c": "old.shape", "gates": _GATES},
)
_cell_op(
    "ThnnFusedLstmCellBackward",
    "gradH? gradC? old new gates hasBias:bool >gradGates >gradOld >gradBias",
    _cell_backward,
    rules=[
        "old.rank == 2",
        *shaped("old.shape", "gradH gradC new"),
        f"gates.shape == {_GATES}",
        f"not hasBias or gradBias.shape == {_BIAS}",
    ],
    usual="gradH is not None or gradC is not None",
    shapes={"gradGates": _GATES, "gradOld": "old.shape"},
    data={"gates": data.UNIT},
)
