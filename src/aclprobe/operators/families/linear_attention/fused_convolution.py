"""FusedCausalConv1d: a causal convolution with a residual, and with a state for each block of a cached prefix."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.common.layers import rounding_of
from aclprobe.operators.families.common.sequences import MOST_DRAFTS, drawn_up_to, spans
from aclprobe.operators.families.linear_attention._convolving import (
    BATCH,
    STATE_RULES,
    convolved,
    lengths_of,
    sequence_starts,
    state_call,
)

_TAPS = 3
_BLOCK_ARGUMENTS = ("firstBlock", "lastBlock", "stateBlock")


def _fused(call: NamedCall, **arguments: Any) -> tuple[Any, Any]:
    args = SimpleNamespace(**arguments)
    tokens, states, kept = args.x.reshape(-1, args.x.shape[-1]), args.states.copy(), len(args.weight) - 1
    sums, is_skipped = np.zeros_like(tokens), np.zeros(tokens.shape, bool)
    for sequence, span in enumerate(spans(lengths_of(args.x.shape, args.starts))):
        read, written = _state_lines(args, sequence)
        if read == args.skipped:
            is_skipped[span] = True
            continue
        padded = np.concatenate([_history(args, sequence, read), tokens[span]])
        states[written, -len(padded) :] = padded[-states.shape[1] :]
        padded = padded[-(span.stop - span.start) - kept :]
        if args.stateBlock is not None:
            # Each block that the new tokens complete keeps the state at its end.
            first, filled = int(args.firstBlock[sequence]), int(args.done[sequence]) % args.blockSize
            for block in range(first, args.lastBlock[sequence]):
                end = (block - first + 1) * args.blockSize - filled
                states[args.lines[sequence, block], -kept:] = padded[end : end + kept]
        sums[span] = convolved(padded, args.weight)
        if args.clearsStart and args.done is not None:
            sums[span][: max(kept - args.done[sequence], 0)] = 0

    def slack() -> Any:
        return np.where(is_skipped, np.inf, rounding_of(sums**2, call.x.dtype) * args.addsInput)

    return Loose(sums + tokens if args.addsInput else sums, slack), states


def _state_lines(args: Any, sequence: int) -> tuple[int, int]:
    """Where a sequence's state is read, and where it is written."""
    if args.stateBlock is not None:
        return args.lines[sequence, args.stateBlock[sequence]], args.lines[sequence, args.lastBlock[sequence]]
    line = sequence if args.lines is None else args.lines[sequence]
    return line, line


def _history(args: Any, sequence: int, line: int) -> Any:
    state, kept = args.states[line], len(args.weight) - 1
    if args.done is not None and args.done[sequence] == 0:
        return np.zeros_like(state[:kept])
    return state if args.accepted is None else state[: max(args.accepted[sequence] - 1, 0) + kept]


def _call(sample: Sample) -> dict[str, Any]:
    scene, batch = sample.choice("prompt", "ragged decoding", "decoding"), sample.integer(1, 3)
    longest = sample.integer(MOST_DRAFTS + 1, 20) if scene == "prompt" else sample.integer(1, MOST_DRAFTS)
    lead = (batch, longest) if scene == "decoding" else (sample.integer(longest + batch - 1, batch * longest),)
    block_size = 128 if sample.is_large else sample.choice(2, 4, 16)
    blocks = 2 + -(-longest // block_size) if sample.chance(0.4) else 0
    kept = _TAPS - 1 + (0 if scene == "prompt" else longest - 1)
    call, each = state_call(sample, lead, batch, _TAPS, kept, batch * max(blocks, 1)), sample.tensor((batch,), "INT32")
    call |= {"addsInput": sample.integer(0, 1), "clearsStart": sample.integer(0, 1), "blockSize": block_size}
    call["lines"] = sample.tensor((batch, blocks), "INT32") if blocks else each
    call["done"] = each if blocks or call["clearsStart"] or sample.chance() else None
    call["accepted"] = each if scene != "prompt" and sample.chance(0.7) else None
    call |= dict.fromkeys(_BLOCK_ARGUMENTS, each if blocks else None)
    return call | {"longest": longest, "activation": 0, "runMode": 0}


def _lengths(draw: data.Draw, call: NamedCall) -> Any:
    return lengths_of(call.x.shape, draw.inputs["starts"])


def _accepted(draw: data.Draw, _: Tensor, call: NamedCall) -> Any:
    return drawn_up_to(draw, np.minimum(_lengths(draw, call), call.states.shape[1] - call.weight.shape[0] + 2))


def _done(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """Often none or one, where the convolution reaches before the first token."""
    return (draw.fractions(tensor.shape) ** 2 * 2 * min(max(call.blockSize, 2), 1024)).astype(np.int64)


def _done_so_far(draw: data.Draw) -> Any:
    """In 64 bits, as the block size is."""
    return draw.inputs["done"].astype(np.int64)


_DATA: dict[str, data.Maker] = {
    "starts": sequence_starts("min(longest, x.shape[0])"),
    "lines": data.indices("states.shape[0]", unique=True),
    "accepted": _accepted,
    "done": _done,
    "firstBlock": lambda draw, _, call: _done_so_far(draw) // call.blockSize,
    "lastBlock": lambda draw, _, call: (_done_so_far(draw) + _lengths(draw, call) - 1) // call.blockSize,
    "stateBlock": lambda draw, _, call: np.maximum(_done_so_far(draw) - 1, 0) // call.blockSize,
}
_RULES = [
    *STATE_RULES,
    f"lines.shape[0] == {BATCH}",
    "lines.rank == (1 if stateBlock is None else 2)",
    *(f"{name}.shape == ({BATCH},)" for name in ("accepted", "done", *_BLOCK_ARGUMENTS)),
    *(f"stateBlock is None or {name} is not None" for name in ("lines", "done", "firstBlock", "lastBlock")),
    "stateBlock is None or blockSize >= 2",
]
_USUAL = [
    f"1 <= {BATCH} <= min(x.shape[0], states.shape[0])",
    "lines.numel <= states.shape[0]",
    "x.rank != 3 or starts.numel == x.shape[0] + 1",
    f"x.rank != 2 or x.shape[0] <= {BATCH} * longest",
    "stateBlock is None or lines.shape[1] >= 2 + ceil_div(x.shape[1] if x.rank == 3 else longest, blockSize)",
    "skipped < 0",
    "bias is None and resumes is None and activation == 0",
]
_SIGNATURE = (
    "x weight !states starts? lines? resumes? bias? accepted? done? firstBlock? lastBlock? stateBlock? activation:int"
    " skipped:int runMode:int longest:int addsInput:int blockSize:int clearsStart:int"
)
_OPTIONS: dict[str, Any] = {"by_name": True, "usual": _USUAL, "data": _DATA, "styles": data.TAME, "samples": _call}

op(
    "FusedCausalConv1d",
    f"{_SIGNATURE} >out",
    lambda **arguments: _fused(**arguments)[::-1],
    shapes={"out": "x.shape"},
    rules=_RULES,
    **_OPTIONS,
)
op("InplaceFusedCausalConv1d", f"!{_SIGNATURE}", _fused, rules=_RULES, **_OPTIONS)
