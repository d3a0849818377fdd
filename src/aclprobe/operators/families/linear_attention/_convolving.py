"""A convolution along the first axis, channel by channel, in which a token sees only those before it."""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import NamedCall, Sample, data
from aclprobe.operators.families.common.sequences import drawn_lengths

BATCH = "(x.shape[0] if x.rank == 3 else starts.numel - 1)"
STATE_RULES = [
    "x.rank in (2, 3)",
    "weight.shape[1:] == x.shape[-1:]",
    "weight.shape[0] >= 2",
    "states.shape[2:] == x.shape[-1:]",
    "states.shape[1] >= weight.shape[0] - 1",
    "x.rank != 2 or starts is not None",
    "starts.rank == 1",
]


def convolved(padded: Any, weight: Any) -> Any:
    """`padded` starts with the tokens before the first. The last weight is for the newest token."""
    length = len(padded) - len(weight) + 1
    return sum(tap * padded[at : at + length] for at, tap in enumerate(weight))


def lengths_of(shape: tuple[int, ...], starts: Any) -> Any:
    return np.diff(starts) if len(shape) == 2 else np.full(shape[0], shape[1])


def sequence_starts(most: str) -> data.Maker:
    """`most` is an expression for the length of the longest sequence."""

    def make(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
        if len(call.x.shape) == 3:
            return np.arange(tensor.numel) * call.x.shape[1]
        return np.cumsum([0, *drawn_lengths(draw, tensor.numel - 1, call.x.shape[0], call.evaluate(most))])

    return make


def state_call(sample: Sample, lead: tuple[int, ...], batch: int, taps: int, kept: int, lines: int) -> dict[str, Any]:
    """The arguments that every convolution with a state has."""
    dtype = sample.choice("FLOAT16", "BF16")
    width = sample.choice(2048, 4096, 8192) if sample.is_large else 16 * sample.integer(4, 9)
    return {
        **dict.fromkeys(("x", "out"), sample.tensor((*lead, width), dtype)),
        "weight": sample.tensor((taps, width), dtype),
        "states": sample.tensor((lines + sample.integer(0, 2), kept, width), dtype),
        "starts": sample.tensor((batch + 1,), "INT32") if len(lead) == 1 else None,
        "lines": None if sample.chance(0.3) else sample.tensor((batch,), "INT32"),
        "skipped": -1,
    }
