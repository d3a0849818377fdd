"""Which keys a query sees, where it names them or their blocks by index. All arrays are canonical."""

from collections.abc import Callable
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import NamedCall, TopIndices, data
from aclprobe.operators.families.sparse_attention._sequences import Sequences

UNUSED = -1  # it fills the end of a row of indices


def visible_counts(
    queries: Sequences, size: int, keys: Sequences, is_causal: bool, ratio: int = 1, residuals: Any = None
) -> Any:
    """[B, 1, size, 1]: how many of the first keys each query may see.

    Each key stands for `ratio` tokens, and `residuals` more tokens have no key yet. The last query is the last token.
    """
    counts = lengths = keys.lengths[:, None]
    if is_causal:
        tokens = keys.lengths * ratio + (0 if residuals is None else residuals)
        counts = np.clip(((tokens - queries.lengths)[:, None] + np.arange(1, size + 1)) // ratio, 0, lengths)
    return np.where(queries.is_present(size), counts[:, None, :, None], 0)


def beyond(counts: Any, size: int) -> Any:
    """True for the keys after the first `counts`."""
    return np.arange(size) >= counts


def unchosen(indices: Any, size: int, block: int = 1, counts: Any = None) -> Any:
    """[B, KV_N, S, size]: True for the keys whose block is not named before the first -1, and in the first `counts`."""
    blocks = -(-size // block)
    is_valid = np.logical_and.accumulate(indices >= 0, -1) & (indices < blocks)
    if counts is not None:
        is_valid &= ~beyond(counts, indices.shape[-1])
    hidden = np.ones((*indices.shape[:-1], blocks + 1), bool)
    np.put_along_axis(hidden, np.where(is_valid, indices, blocks), False, -1)
    return hidden[..., np.arange(size) // block]


def for_each_head(of_groups: Any, heads: int) -> Any:
    """[B, KV_N, ...] as [B, N, ...]."""
    return of_groups.repeat(heads // of_groups.shape[1], 1)


def highest(scores: Any, count: int) -> tuple[Any, Any]:
    """The places and the values of the `count` highest scores. The rest of a short row is -1 and -inf."""
    places = np.argsort(-scores, -1, kind="stable")[..., :count]
    values = np.take_along_axis(scores, places, -1)
    padding = [(0, 0)] * (scores.ndim - 1) + [(0, count - places.shape[-1])]
    places = np.pad(np.where(values == -np.inf, UNUSED, places), padding, constant_values=UNUSED)
    return places, np.pad(values, padding, constant_values=-np.inf)


def top_indices(queries: Sequences, scores: Any, slack: Callable[[], Any], count: int, offset: Any = 0) -> TopIndices:
    """In the layout of the queries, as `offset` is."""
    scores = queries.scattered(scores, -np.inf)
    places, _ = highest(scores, count)
    places = np.where(places == UNUSED, UNUSED, places + offset)
    return TopIndices(places, scores, lambda: queries.scattered(slack()), offset)


def drawn_indices(draw: data.Draw, visible: Any, groups: int, count: int, block: int = 1) -> Any:
    """[B, KV_N, S, count]: distinct visible blocks, and then -1. Kernels expect the last visible one at the end."""
    blocks = -(-visible // block)
    size = max(int(blocks.max(initial=0)), 1)
    scores = draw.rng.random((len(visible), groups, visible.shape[2], size))
    places, _ = highest(np.where(beyond(blocks - 1, size), -np.inf, scores), count)
    return np.where(np.arange(count) == np.minimum(blocks, count) - 1, blocks - 1, places)


def planned_residuals(call: NamedCall) -> Any:
    """They depend on the call alone, because the maker of the indices comes first and needs them."""
    if call.residuals is None:
        return None
    if type(call.residuals.data) is tuple:
        return np.resize(call.residuals.data, call.residuals.shape)
    return (np.arange(call.residuals.numel) * 3 + sum(call.query.shape[:-1])) % call.ratio


def counts_of(name: str) -> data.Maker:
    """A maker of how many places of each row of these indices are used."""

    def make(draw: data.Draw, _tensor: Tensor, _call: NamedCall) -> Any:
        indices = draw.inputs[name]
        return 0 if indices is None else (indices >= 0).sum(-1)

    return make
