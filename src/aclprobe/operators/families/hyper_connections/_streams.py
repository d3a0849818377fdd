"""The tensors of hyper-connections. `x` has the axes (tokens..., stream, channel)."""

from typing import Any

from aclprobe.acl.call import Tensor
from aclprobe.operators import Sample

LEAD, STREAMS, WIDTH = "x.shape[:-2]", "x.shape[-2]", "x.shape[-1]"
MIXES = f"{STREAMS} * ({STREAMS} + 2)"
# Expressions for the shapes of what has one row, one number for each stream, or one for each pair of streams.
ROW, GATES, SQUARE = (f"{LEAD} + ({sizes},)" for sizes in (WIDTH, STREAMS, f"{STREAMS}, {STREAMS}"))


def streams_of(sample: Sample, streams: int, step: int, may_be_flat: bool = True) -> Tensor:
    """The width is a multiple of `step`."""
    dtype, tokens = sample.choice("BF16", "FLOAT16"), sample.size(most=4)
    width = sample.choice(4096, 7168) if sample.is_large else step * sample.integer(1, 3)
    lead = (tokens,) if may_be_flat and sample.chance() else (sample.integer(1, 2), tokens)
    return sample.tensor((*lead, streams, width), dtype)


def by_token(sample: Sample, x: Tensor, **sizes: tuple[int, ...]) -> dict[str, Any]:
    """FLOAT tensors with these sizes for each token."""
    return {name: sample.tensor((*x.shape[:-2], *size), "FLOAT") for name, size in sizes.items()}


def row_of(sample: Sample, x: Tensor) -> Tensor:
    return sample.tensor((*x.shape[:-2], x.shape[-1]), x.dtype)
