"""Which keys a query does not see: sequence lengths, masks and the sparse modes. True always means hidden."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from aclprobe.operators.families.common.attention_layouts import within

# The values of sparseMode. The SPLIT modes are for a causal sequence whose queries are divided among devices.
DEFAULT, WHOLE_MASK, LEFT_UP, RIGHT_DOWN, BAND, PREFIX, COMPRESSED_PREFIX = range(7)
SPLIT_RIGHT_DOWN, SPLIT_LEFT_UP, TREE = 7, 8, 9
# These take one fixed triangle as their mask, whatever the lengths are.
COMPRESSED_MODES = (LEFT_UP, RIGHT_DOWN, BAND, SPLIT_RIGHT_DOWN, SPLIT_LEFT_UP)
COMPRESSED_SIZE = 2048
UNLIMITED = 2**31 - 1  # the usual preTokens and nextTokens


def _by_sequence(values: Any) -> Any:
    return np.reshape(values, (-1, 1, 1, 1))


def past_the_ends(shape: tuple[int, int], query_lengths: Any, key_lengths: Any) -> Any:
    """[B, 1, S, KV_S] for a shape (S, KV_S): the padding of both."""
    return ~(within(query_lengths, shape[0])[:, None, :, None] & within(key_lengths, shape[1])[:, None, None, :])


def outside_band(shape: tuple[int, int], before: Any, after: Any, diagonal: Any = 0) -> Any:
    """[B or 1, 1, S, KV_S]: query i sees the keys from i + diagonal - before to i + diagonal + after.

    Each of the three is one number, or one for each sequence.
    """
    ahead = np.arange(shape[1]) - np.arange(shape[0])[:, None] - _by_sequence(diagonal)
    return (ahead > _by_sequence(after)) | (-ahead > _by_sequence(before))


def outside_pattern(
    mode: int,
    shape: tuple[int, int],
    query_lengths: Any,
    key_lengths: Any,
    before: int = UNLIMITED,
    after: int = UNLIMITED,
    prefix: Sequence[int] | None = None,
) -> Any:
    """What a sparse mode hides by itself, from plain lengths, preTokens and nextTokens. It suits a mask's data, too."""
    to_last_key = np.asarray(key_lengths) - query_lengths
    if mode in (DEFAULT, BAND):
        return outside_band(shape, before, after, to_last_key if mode == BAND else 0)
    if mode in (WHOLE_MASK, TREE):
        return np.zeros((1, 1, *shape), bool)
    hidden = outside_band(shape, UNLIMITED, 0, 0 if mode in (LEFT_UP, SPLIT_LEFT_UP) else to_last_key)
    if mode in (PREFIX, COMPRESSED_PREFIX) and prefix is not None:
        return hidden & (np.arange(shape[1]) >= _by_sequence(prefix))
    if mode in (SPLIT_RIGHT_DOWN, SPLIT_LEFT_UP):
        present = np.flatnonzero(query_lengths)
        divided = present[-1:] if mode == SPLIT_RIGHT_DOWN else present[:1]
        is_divided = _by_sequence(np.isin(np.arange(len(to_last_key)), divided))
        return np.where(is_divided, outside_band(shape, before, after, to_last_key), hidden)
    return hidden


def fitted(values: Any, shape: tuple[int, int]) -> Any:
    """A mask or a bias with four axes, cut to (S, KV_S). It has [S, KV_S], [B, S, KV_S] or [B, N, S, KV_S] or more."""
    values = values[:, None] if values.ndim == 3 else values[None, None] if values.ndim == 2 else values
    return values[:, :, : shape[0], : shape[1]]


def _outside_trees(mask: Any, shape: tuple[int, int], query_lengths: Any, key_lengths: Any) -> Any:
    """A tree mask is a square over the last keys of each sequence. With one axis, it holds one square after another."""
    hidden = np.zeros((len(query_lengths), 1, *shape), bool)
    start = 0
    for at, (side, end) in enumerate(zip(query_lengths, key_lengths, strict=True)):
        square = mask[start : start + side**2].reshape(side, side) if mask.ndim == 1 else mask[at, :side, :side]
        hidden[at, 0, :side, end - side : end] = square != 0
        start += side**2
    return hidden


def hidden_scores(
    mode: int,
    mask: Any,
    shape: tuple[int, int],
    query_lengths: Any,
    key_lengths: Any,
    before: int = UNLIMITED,
    after: int = UNLIMITED,
    prefix: Sequence[int] | None = None,
) -> Any:
    """[B, N or 1, S, KV_S]: all that is hidden. Without a mask that is only the padding, whatever the mode is.

    A compressed mask is taken to hold what it must, and is not read.
    """
    hidden = past_the_ends(shape, query_lengths, key_lengths)
    if mask is None:
        return hidden
    if mode == TREE:
        return hidden | _outside_trees(mask, shape, query_lengths, key_lengths)
    if mode in (DEFAULT, WHOLE_MASK, PREFIX):
        hidden = hidden | (fitted(mask, shape) != 0)
    if mode in (WHOLE_MASK, PREFIX):
        return hidden
    return hidden | outside_pattern(mode, shape, query_lengths, key_lengths, before, after, prefix)


@cache
def compressed_mask(rows: int = COMPRESSED_SIZE, columns: int = COMPRESSED_SIZE) -> Any:
    """A triangle, and for COMPRESSED_PREFIX further rows whose right half is hidden."""
    mask = ~np.tri(rows, columns, dtype=bool)
    mask[COMPRESSED_SIZE:, columns // 2 :] = True
    mask.flags.writeable = False
    return mask
