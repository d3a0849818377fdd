"""Sequences that lie one after another along the first axis."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from aclprobe.operators import data

MOST_DRAFTS = 8  # the tokens of one sequence in a step of speculative decoding


def spans(lengths: Any) -> Iterator[slice]:
    return (slice(start, stop) for start, stop in pairwise([0, *np.cumsum(lengths).tolist()]))


def drawn_lengths(draw: data.Draw, count: int, total: int, most: int) -> Any:
    """Lengths from 1 to `most` that add up to `total`."""
    owners = np.repeat(np.arange(count), min(most - 1, total - count))
    return 1 + np.bincount(draw.rng.permutation(owners)[: total - count], minlength=count)


def drawn_up_to(draw: data.Draw, bounds: Any) -> Any:
    """A whole number from 1 to each bound."""
    return 1 + (draw.fractions(bounds.shape) * bounds).astype(np.int64)
