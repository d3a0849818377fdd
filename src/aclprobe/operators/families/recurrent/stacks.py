"""LSTM and GRU of any number of layers, and their gradients."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, Sample, data
from aclprobe.operators.families.common.layers import shaped
from aclprobe.operators.families.common.recurrence import GRU, LSTM, RecurrentCell, Stack
from aclprobe.operators.families.common.recurrent_calls import (
    DIRECTIONS,
    PASSES,
    UNIT_RANGE,
    falling_sizes,
    param_rules,
    recurrent_op,
    running,
    saved_rules,
    stack_call,
    weights,
)

_SAVED = {LSTM: "i g f o h c tanhC", GRU: "r z n product h"}


def _by_time(x: Any, call: NamedCall) -> Any:
    """With sizes, the steps lie one after another on the first axis, each with the whole batch."""
    if call.sizes is not None:
        return x.reshape(call.sizes.numel, -1, x.shape[-1])
    return x.swapaxes(0, 1) if call.batchFirst else x


def _as_given(x: Any, stack: Stack, call: NamedCall) -> Any:
    return _where_running(x, stack) if call.sizes is not None else _by_time(x, call)


def _where_running(values: Any, stack: Stack) -> Any:
    """The pages do not say what the steps after a sequence's end hold."""
    return values if stack.active is None else Loose(values * stack.active, ~stack.active)


def _stack(cell: RecurrentCell, arguments: dict[str, Any], call: NamedCall) -> tuple[Stack, Any]:
    """With its input."""
    x, params, directions = _by_time(arguments["x"], call), arguments["params"], 1 + call.bidirectional
    initial = arguments["initial"] if cell is LSTM else None if arguments["h0"] is None else [arguments["h0"]]
    if initial is None:
        initial = [np.zeros((call.layers * directions, x.shape[1], params[1].shape[1]), x.dtype)] * len(cell.states)
    return Stack(cell, params, initial, directions, running(arguments["sizes"], x.shape[1])), x


def _forward(cell: RecurrentCell, call: NamedCall, **arguments: Any) -> list[Any]:
    if not call.x.numel:
        return [None] * (1 + len(cell.states) + len(_SAVED[cell].split()))
    stack, x = _stack(cell, arguments, call)
    out, last, saved = stack.forward(x)
    lists = [[_where_running(each, stack) for each in passes] if call.train else None for passes in saved]
    return [_as_given(out, stack, call), *last, *lists]


def _backward(cell: RecurrentCell, call: NamedCall, **arguments: Any) -> list[Any]:
    if not call.x.numel or (call.grad and not call.grad.numel):
        return [None] * (2 + len(cell.states))
    stack, x = _stack(cell, arguments, call)
    # A gradient that is null is zero.
    state, grad = np.zeros(call.gradH0.shape, x.dtype), arguments["grad"]
    of_last = [state if arguments[name] is None else arguments[name] for name in ("gradH", "gradC")[: len(cell.states)]]
    width = (1 + call.bidirectional) * state.shape[-1]
    of_output = np.zeros((*x.shape[:2], width), x.dtype) if grad is None else _by_time(grad, call)
    saved = [arguments[name] for name in _SAVED[cell].split()]
    of_input, of_initial, of_params = stack.backward(x, of_output, of_last, saved)
    return [_as_given(of_input, stack, call), *of_initial, of_params]


def _sizes(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """They follow from the shapes alone, as the saved values that depend on them are made first."""
    batch = call.x.shape[0] // tensor.numel
    return falling_sizes(str(batch))(data.Draw(batch + tensor.numel, draw.style, {}), tensor, call)


def _saved(cell: RecurrentCell, name: str, draw: data.Draw, _: Tensor, call: NamedCall) -> Any:
    """The next member of a list that the forward pass saved. That pass is run once, and kept among the inputs."""
    made = draw.inputs
    if "forward pass" not in made:
        wide: dict[str, Any] = {"sizes": call.sizes and _sizes(draw, call.sizes, call)}
        for key in ("x", "params", "initial" if cell is LSTM else "h0"):
            wide[key] = (
                [each.astype(np.float32) for each in made[key]]
                if type(made[key]) is list
                else made[key].astype(np.float32)
            )
        stack, x = _stack(cell, wide, call)
        made["forward pass"] = stack.forward(x)[2]
    return made["forward pass"][_SAVED[cell].split().index(name)][len(made[name])]


def _call(cell: RecurrentCell, sample: Sample, forward: bool) -> dict[str, Any]:
    arguments = stack_call(sample, cell.gates, _SAVED[cell], may_vary=cell is LSTM)
    if forward and sample.chance(0.3):
        arguments["h0"] = None
    if forward and not arguments["train"]:
        arguments |= dict.fromkeys(_SAVED[cell].split())
    return arguments | {
        "initial": arguments["h0"] and (arguments["h0"],) * 2,
        "train": arguments["train"] or not forward,
    }


def _lists(names: str, form: str) -> str:
    return " ".join(form.format(name) for name in names.split())


_STEPS = "(sizes.shape[0] if sizes is not None else x.shape[1 if batchFirst else 0])"
_BATCH = "(x.shape[0] // sizes.shape[0] if sizes is not None else x.shape[0 if batchFirst else 1])"
_HIDDEN = "params[1].shape[-1]"
_STATE, _SEQUENCE = f"({PASSES}, {_BATCH}, {_HIDDEN})", f"({_STEPS}, {_BATCH}, {_HIDDEN})"
_OUTPUT = f"(x.shape[:2] if sizes is None else ({_STEPS}, {_BATCH})) + ({DIRECTIONS} * {_HIDDEN},)"
_INPUT_RULES = [
    "x.rank == (3 if sizes is None else 2)",
    "sizes.rank == 1",
    "sizes.numel >= 1",
    "x.shape[0] % sizes.numel == 0",
]
_GRADIENT_RULES = [
    f"grad.shape == x.shape[:-1] + ({DIRECTIONS} * {_HIDDEN},)",
    "len(gradParams) == len(params)",
    "all(t.shape == u.shape for t, u in zip(gradParams, params))",
]
_LSTM_RULES = [
    *_INPUT_RULES,
    *param_rules(4, _HIDDEN),
    "len(initial) == 2",
    f"all(t.shape == {_STATE} for t in initial)",
]
_GRU_RULES = [*_INPUT_RULES, *param_rules(3, _HIDDEN), f"h0.shape == {_STATE}"]
_LSTM_USUAL = ["dropout == 0", "sizes is None or not batchFirst"]
_SETTINGS = "hasBias:bool layers:int dropout:float train:bool bidirectional:bool batchFirst:bool"
_SAVED_INPUT = data.between(-1, 1)  # with inf or NaN, the saved values would not be those of the inputs

recurrent_op(
    "LSTM",
    f"x params:tensors initial?:tensors sizes? {_SETTINGS} >out >lastH >lastC {_lists(_SAVED[LSTM], '>{}?:tensors')}",
    partial(_forward, LSTM),
    rules=[*_LSTM_RULES, *saved_rules(_SAVED[LSTM], _SEQUENCE, "not train")],
    usual=_LSTM_USUAL,
    computes="dropout == 0 or not train",
    shapes={"out": _OUTPUT, "lastH": _STATE, "lastC": _STATE},
    samples=partial(_call, LSTM, forward=True),
    data={"x": UNIT_RANGE, "params": weights, "initial": UNIT_RANGE, "sizes": _sizes},
)
recurrent_op(
    "GRU",
    f"x params:tensors h0? sizes? {_SETTINGS} >out >lastH {_lists(_SAVED[GRU], '>{}?:tensors')}",
    partial(_forward, GRU),
    rules=[*_GRU_RULES, *saved_rules(_SAVED[GRU], _SEQUENCE, "not train")],
    computes="sizes is None",
    shapes={"out": _OUTPUT, "lastH": _STATE},
    samples=partial(_call, GRU, forward=True),
    data={"x": UNIT_RANGE, "params": weights, "h0": UNIT_RANGE},
)
recurrent_op(
    "LstmBackward",
    f"x initial:tensors params:tensors grad? gradH? gradC? {_lists(_SAVED[LSTM], '{}:tensors')} sizes? {_SETTINGS}"
    " outputMask?:bools >gradInput >gradH0 >gradC0 >gradParams:tensors",
    partial(_backward, LSTM),
    rules=[*_LSTM_RULES, *_GRADIENT_RULES, *shaped(_STATE, "gradH gradC"), *saved_rules(_SAVED[LSTM], _SEQUENCE)],
    usual=[*_LSTM_USUAL, "all(outputMask)"],
    computes="dropout == 0 or not train",
    shapes={"gradInput": "x.shape", "gradH0": _STATE, "gradC0": _STATE},
    samples=partial(_call, LSTM, forward=False),
    data={"x": _SAVED_INPUT, "params": weights, "initial": _SAVED_INPUT, "sizes": _sizes}
    | {name: partial(_saved, LSTM, name) for name in _SAVED[LSTM].split()},
)
recurrent_op(
    "GRUBackward",
    f"x params:tensors h0 grad gradH {_lists(_SAVED[GRU], '{}:tensors')} sizes? hasBias:bool layers:int"
    " bidirectional:bool batchFirst:bool >gradInput >gradH0 >gradParams:tensors",
    partial(_backward, GRU),
    rules=[*_GRU_RULES, *_GRADIENT_RULES, f"gradH.shape == {_STATE}", *saved_rules(_SAVED[GRU], _SEQUENCE)],
    usual="sizes is None",
    computes="sizes is None",
    shapes={"gradInput": "x.shape", "gradH0": _STATE},
    samples=partial(_call, GRU, forward=False),
    data={"x": _SAVED_INPUT, "params": weights, "h0": _SAVED_INPUT}
    | {name: partial(_saved, GRU, name) for name in _SAVED[GRU].split()},
)
