"""What the calls of recurrent layers share: shapes, contents and tolerance."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.acl.socs import SATURATING_SOCS
from aclprobe.operators import ROUNDED, NamedCall, Sample, Tolerance, data, op

DIRECTIONS = "(2 if bidirectional else 1)"
PASSES = f"layers * {DIRECTIONS}"
UNIT_RANGE = data.OrNonFinite(data.between(-1, 1))


def _tolerance(call: NamedCall) -> Tolerance:
    """The states may be held in the tensors' dtype, and a chip that saturates multiplies matrices in FLOAT16."""
    return Tolerance(noise=2.0**-9, atol=2.0**-9) if call.soc in SATURATING_SOCS else ROUNDED


recurrent_op = partial(op, by_name=True, tolerance=_tolerance, styles=("plain", "nonfinite"))


def weights(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
    """Larger ones would drive the gates to 0 or 1, and let a rounding grow from step to step."""
    return (2 * draw.fractions(tensor.shape) - 1) / np.sqrt(tensor.shape[-1] if len(tensor.shape) > 1 else 4)


def falling_sizes(batch: str) -> data.Maker:
    """How many sequences are still running at each step: all at the first, and at least one at the last."""

    def make(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
        sizes = 1 + np.sort(data.indices(batch)(draw, tensor, call))[::-1]
        return np.r_[call.evaluate(batch), sizes[1:]]

    return make


def running(sizes: Any, batch: int) -> Any:
    """Which sequences are running, as [steps, batch, 1]; None for None."""
    return None if sizes is None else (np.arange(batch) < sizes[:, None])[..., None]


def stack_call(sample: Sample, gates: int, saved: str, may_vary: bool) -> dict[str, Any]:
    """With `may_vary`, the sequences may have different lengths. `saved` names the lists that training keeps."""
    dtype, layers, directions = sample.choice("FLOAT", "FLOAT16"), sample.choice(1, 1, 2), 1 + sample.chance()
    steps, batch = sample.size(most=5), sample.size(most=16)
    width, hidden = (sample.choice(128, 80, 256) if sample.is_large else sample.size() for _ in range(2))
    has_bias, varies = sample.chance(0.7), may_vary and sample.chance(0.3)
    batch_first, train = not varies and sample.chance(0.3), sample.chance(0.4)

    def tensor(*shape: int) -> Tensor:
        return sample.tensor(shape, dtype)

    params: list[Tensor] = []
    for number in range(layers * directions):
        params += [
            tensor(gates * hidden, size) for size in (width if number < directions else directions * hidden, hidden)
        ]
        params += [tensor(gates * hidden)] * (2 * has_bias)
    lead = (batch, steps) if batch_first else (steps, batch)
    rows = (steps * batch,) if varies else lead
    return {
        **dict.fromkeys(("x", "gradInput"), tensor(*rows, width)),
        **dict.fromkeys(("params", "gradParams"), tuple(params)),
        **dict.fromkeys(
            ("h0", "lastH", "lastC", "gradH", "gradC", "gradH0", "gradC0"), tensor(layers * directions, batch, hidden)
        ),
        **dict.fromkeys(saved.split(), (tensor(steps, batch, hidden),) * (layers * directions)),
        "hasBias": has_bias,
        "layers": layers,
        "bidirectional": directions == 2,
        "batchFirst": batch_first,
        "out": tensor(*lead, directions * hidden),
        "grad": tensor(*rows, directions * hidden),
        "sizes": sample.tensor((steps,), "INT64") if varies else None,
        "dropout": 0.0,
        "train": train,
        "outputMask": (True,) * 4,
    }


def param_rules(gates: int, hidden: str) -> list[str]:
    count = "(4 if hasBias else 2)"
    width = f"x.shape[-1] if n < {count} * {DIRECTIONS} else {DIRECTIONS} * {hidden}"
    members = "for t, n in zip(params, range(len(params)))"
    return [
        "layers >= 1",
        f"len(params) == {count} * {PASSES}",
        f"all(t.shape == ({gates} * {hidden}, {width}) {members} if n % {count} == 0)",
        f"all(t.shape == ({gates} * {hidden}, {hidden}) {members} if n % {count} == 1)",
        f"all(t.shape == ({gates} * {hidden},) {members} if n % {count} >= 2)",
    ]


def saved_rules(names: str, shape: str, unless: str = "") -> list[str]:
    rules = []
    for name in names.split():
        rules += [f"len({name}) == {PASSES}", f"all(t.shape == {shape} for t in {name})"]
    return [f"{unless} or {rule}" if unless else rule for rule in rules]
