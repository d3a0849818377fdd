"""The layouts of attention's tensors and caches, to and from the canonical BNSD.

A layout names the axes in order: B is the batch, N the heads, S the tokens of one sequence, D the width of a head,
H is N * D, and T the tokens of all sequences, one after another. Any order of these letters will do.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np


def input_layout(layout: str) -> str:
    """BNSD of BNSD_BSND."""
    return layout.partition("_")[0]


def output_layout(layout: str) -> str:
    """BSND of BNSD_BSND."""
    return layout.rpartition("_")[2]


def shape_in(layout: str, batch: int, heads: int, tokens: int, width: int) -> tuple[int, ...]:
    """In a layout with T, `tokens` is their total."""
    sizes = {"B": batch, "N": heads, "S": tokens, "T": tokens, "D": width, "H": heads * width}
    return tuple(sizes[letter] for letter in layout)


def lengths_of(given: Sequence[int] | None, batch: int, full: int) -> Any:
    """One length for each sequence. With none given they are full; a single one serves all; extra ones are ignored."""
    if given is None or len(given) == 0:
        return np.full(batch, full)
    return np.full(batch, given[0]) if len(given) == 1 else np.array(given[:batch], np.int64)


def lengths_from_ends(ends: Sequence[int]) -> Any:
    """From cumulative lengths, which layouts with T use."""
    return np.diff(np.asarray(ends, np.int64), prepend=0)


def within(lengths: Any, size: int) -> Any:
    """[B, size]: True for the tokens that each sequence has."""
    return np.arange(size) < np.asarray(lengths)[:, None]


def _permuted(x: Any, source: str, target: str) -> Any:
    return x.transpose([source.index(letter) for letter in target])


def to_canonical(x: Any, layout: str, heads: int = 0, lengths: Any = None) -> Any:
    """As BNSD, or None for None. H needs `heads`. T needs plain `lengths`, and shorter sequences are padded with 0."""
    if x is None:
        return None
    if "H" in layout:
        at = layout.index("H")
        x = x.reshape(*x.shape[:at], heads, x.shape[at] // heads, *x.shape[at + 1 :])
        layout = layout.replace("H", "ND")
    if "T" not in layout:
        return _permuted(x, layout, "BNSD")
    x = _permuted(x, layout, "TND")
    present = within(lengths, int(np.max(lengths, initial=0)))
    padded = np.zeros((*present.shape, *x.shape[1:]), x.dtype)
    padded[present] = x[: present.sum()]
    return _permuted(padded, "BSND", "BNSD")


def from_canonical(x: Any, layout: str, lengths: Any = None, total: int = 0, fill: float = 0) -> Any:
    """From BNSD. T needs plain `lengths`; if `total` is more than their sum, the other tokens get `fill`."""
    split = layout.replace("H", "ND")
    if "T" in layout:
        x = _permuted(x, "BNSD", "BSND")[within(lengths, x.shape[2])]
        if total > len(x):
            x = np.concatenate([x, np.full((total - len(x), *x.shape[1:]), fill, x.dtype)])
    x = _permuted(x, "TND" if "T" in layout else "BNSD", split)
    if "H" not in layout:
        return x
    at = layout.index("H")
    return x.reshape(*x.shape[:at], x.shape[at] * x.shape[at + 1], *x.shape[at + 2 :])


def cache_to_canonical(cache: Any, layout: str, heads: int = 0) -> Any:
    """A paged cache as [blocks, N, block size, D].

    Its layout is written with B for the blocks and S for the tokens of a block: BSH, BSND or BNSD. NZ stands for
    [blocks, N, D / D0, block size, D0].
    """
    if layout != "NZ":
        return to_canonical(cache, layout, heads)
    blocks, heads, parts, size, part = cache.shape
    return cache.swapaxes(2, 3).reshape(blocks, heads, size, parts * part)


def from_pages(cache: Any, table: Any, lengths: Any) -> Any:
    """The sequences of a canonical cache as BNSD, as long as the longest and padded with 0.

    `table` is [B, blocks of a sequence]. Its entries past a sequence's end may hold anything, such as -1.
    """
    _, heads, size, width = cache.shape
    longest = int(np.max(lengths, initial=0))
    count = -(-longest // size)
    used = within(-(-np.asarray(lengths) // size), count)
    blocks = np.where(used, table[: len(used), :count], 0)
    if (blocks < 0).any():
        raise IndexError(int(blocks.min()))
    joined = cache[blocks].swapaxes(1, 2).reshape(len(used), heads, count * size, width)[:, :, :longest]
    return np.where(within(lengths, longest)[:, None, :, None], joined, 0)
