"""Short causal convolutions: with a state for prompts and for decoding, and with a mask for training."""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.acl.dtypes import integer_range
from aclprobe.operators import SUM, Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.common.curves import swish
from aclprobe.operators.families.common.layers import given
from aclprobe.operators.families.common.sequences import MOST_DRAFTS, drawn_up_to, spans
from aclprobe.operators.families.linear_attention._convolving import (
    BATCH,
    STATE_RULES,
    convolved,
    lengths_of,
    sequence_starts,
    state_call,
)


def _with_state(x: Any, weight: Any, states: Any, bias: Any, starts: Any, lines: Any, **more: Any) -> tuple[Any, Any]:
    """The library tells decoding from a prompt by the arguments, whichever of the two APIs was called."""
    accepted, resumes, kept = more.get("accepted"), more.get("resumes"), len(weight) - 1
    is_decoding = accepted is not None or (x.ndim == 3 and x.shape[1] == 1)
    tokens, states = x.reshape(-1, x.shape[-1]), states.copy()
    out, is_open = np.zeros_like(tokens), np.zeros(states.shape, bool)
    for sequence, span in enumerate(spans(lengths_of(x.shape, starts))):
        line = sequence if lines is None else lines[sequence]
        if span.start == span.stop or (lines is not None and line == more["skipped"]):
            continue
        first = 0 if accepted is None else max(accepted[sequence] - 1, 0)
        history = states[line, first : first + kept]
        has_history = is_decoding or (resumes is not None and resumes[sequence])
        padded = np.concatenate([history if has_history else np.zeros_like(history), tokens[span]])
        sums = convolved(padded, weight) + given(bias, 0)
        out[span] = sums if more["activation"] == "none" else swish(sums)
        if is_decoding:
            states[line, : len(padded) - 1] = padded[1:][: states.shape[1]]
        else:
            states[line, -len(padded) :] = padded[-states.shape[1] :]
            is_open[line, : -max(kept, span.stop - span.start)] = True  # no token is left for these rows
    return Loose(states, is_open), out


def _lines(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    lines = data.indices("states.shape[0]", unique=True)(draw, tensor, call)
    least, greatest = integer_range(tensor.dtype)
    if least <= call.skipped <= greatest:
        lines[1:][draw.rng.random(lines.size - 1) < 0.2] = call.skipped
    return lines


def _accepted(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return drawn_up_to(draw, np.full(tensor.shape, call.states.shape[1] - call.weight.shape[0] + 1))


def _completed(sample: Sample, call: dict[str, Any]) -> dict[str, Any]:
    bias = sample.tensor(call["x"].shape[-1:], call["x"].dtype) if sample.chance() else None
    return call | {"bias": bias, "activation": sample.choice("silu", "none"), "alignment": 0, "longest": -1}


def _prompt_call(sample: Sample) -> dict[str, Any]:
    taps, batch, length = sample.choice(4, 3, 2), sample.integer(1, 3), 1 + sample.size(most=12)
    lead = (batch * length - 1,) if sample.chance() and length > 1 else (batch, length)
    call = _completed(sample, state_call(sample, lead, batch, taps, taps - 1 + sample.chance(0.2), batch))
    return call | {"resumes": sample.tensor((batch,), "INT32") if sample.chance(0.7) else None}


def _decoding_call(sample: Sample) -> dict[str, Any]:
    taps, batch = sample.choice(4, 3, 2), sample.integer(1, 4)
    if taps != 4 or not sample.chance(0.7):
        return _completed(sample, state_call(sample, (batch, 1), batch, taps, taps - 1 + sample.chance(0.2), batch))
    drafts = sample.integer(2, MOST_DRAFTS)
    lead = (batch, 1) if sample.chance(0.2) else (sample.integer(batch, batch * drafts),)
    call = _completed(sample, state_call(sample, lead, batch, taps, taps - 2 + drafts, batch))
    return call | {"accepted": sample.tensor((batch,), "INT32")}


_RULES = [*STATE_RULES, "bias.shape == x.shape[-1:]", f"lines.shape == ({BATCH},)", f"states.shape[0] >= {BATCH}"]
_USUAL = [f"1 <= {BATCH} <= x.shape[0]", "x.rank != 3 or starts.numel == x.shape[0] + 1"]
_LONGEST_DRAFT = f"min({MOST_DRAFTS}, states.shape[1] - weight.shape[0] + 2)"

# The library does not pass the arguments of prefix caching on to its kernel, and the pages give no formula for them.
op(
    "CausalConv1dFn",
    "x weight !states bias? starts? lines? resumes? firstBlock? lastBlock? stateBlock? done? activation:str"
    " skipped:int alignment:int >out",
    _with_state,
    by_name=True,
    shapes={"out": "x.shape"},
    rules=[*_RULES, f"resumes.shape == ({BATCH},)"],
    usual=_USUAL,
    computes="firstBlock is None and lastBlock is None and stateBlock is None and done is None",
    data={"starts": sequence_starts("x.shape[0]"), "lines": _lines, "resumes": data.between(0, 1)},
    styles=data.SMALL,
    samples=_prompt_call,
)
op(
    "CausalConv1dUpdate",
    "x weight !states bias? starts? lines? accepted? lastBlock? stateBlock? activation:str skipped:int"
    " longest:int >out",
    _with_state,
    by_name=True,
    shapes={"out": "x.shape"},
    rules=[*_RULES, f"accepted.shape == ({BATCH},)", "x.rank != 2 or accepted is not None"],
    usual=[
        *_USUAL,
        f"x.rank != 2 or x.shape[0] <= {BATCH} * {_LONGEST_DRAFT}",
        "accepted is None or states.shape[1] >= weight.shape[0]",
    ],
    computes="lastBlock is None and stateBlock is None and (accepted is not None or x.shape[1] == 1)",
    data={"starts": sequence_starts(_LONGEST_DRAFT), "lines": _lines, "accepted": _accepted},
    styles=data.SMALL,
    samples=_decoding_call,
)


def _after_zeros(x: Any, weight: Any) -> Any:
    return np.pad(x, ((len(weight) - 1, 0), (0, 0), (0, 0)))


def _masked(x: Any, mask: Any) -> Any:
    return x if mask is None else np.where(mask.T[..., None], x, 0)


def _masked_gradients(grad: Any, x: Any, weight: Any, mask: Any) -> tuple[Any, Any]:
    grad, padded = _masked(grad, mask), _after_zeros(x, weight)
    of_weight = np.stack([(grad * padded[at : at + len(x)]).sum((0, 1)) for at in range(len(weight))])
    return convolved(_after_zeros(grad[::-1], weight), weight)[::-1], of_weight


def _masked_call(sample: Sample) -> dict[str, Any]:
    dtype, length, batch = sample.choice("FLOAT16", "BF16"), sample.size(most=16), sample.integer(1, 3)
    width = sample.choice(2048, 7168) if sample.is_large else 64 * sample.integer(6, 8)
    return {
        **dict.fromkeys(("x", "grad", "out"), sample.tensor((length, batch, width), dtype)),
        **dict.fromkeys(("weight", "weightGrad"), sample.tensor((3, width), dtype)),
        "mask": None if sample.chance(0.3) else sample.tensor((batch, length), "BOOL"),
    }


_MASKED_RULES = ["x.rank == 3", "weight.shape == (3, x.shape[2])", "mask.shape == (x.shape[1], x.shape[0])"]

op(
    "MaskedCausalConv1d",
    "x weight mask? >out",
    lambda x, weight, mask: _masked(convolved(_after_zeros(x, weight), weight), mask),
    shapes="x.shape",
    rules=_MASKED_RULES,
    styles=data.TAME,  # the pages rule out inf and NaN
    tolerance=SUM,
    samples=_masked_call,
)
op(
    "MaskedCausalConv1dBackward",
    "grad x weight mask? >out >weightGrad",
    _masked_gradients,
    shapes={"out": "x.shape", "weightGrad": "weight.shape"},
    rules=[*_MASKED_RULES, "grad.shape == x.shape"],
    styles=data.TAME,
    tolerance=SUM,
    samples=_masked_call,
)
