"""What SparseFlashMla and its gradient share: the two sides of keys, and which of them a query sees."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import NamedCall, data
from aclprobe.operators.families.common.attention import ACTIVATIONS, Attention
from aclprobe.operators.families.common.attention_masks import BAND, DEFAULT, RIGHT_DOWN, UNLIMITED, outside_band
from aclprobe.operators.families.sparse_attention._packed_cache import unpacked
from aclprobe.operators.families.sparse_attention._selection import (
    beyond,
    counts_of,
    drawn_indices,
    planned_residuals,
    unchosen,
    visible_counts,
)
from aclprobe.operators.families.sparse_attention._sequences import (
    PAGED,
    NamedInputs,
    SequenceArguments,
    Sequences,
)

WIDTH = 512
QUERIES = SequenceArguments("query", "layout", offsets="q_offsets", used="q_used")
# "ori" are the original keys, and "cmp" the compressed ones.
KEYS = {
    side: SequenceArguments(side, "layout_k", offsets=f"{side}_offsets", used=f"{side}_used", table=f"{side}_table")
    for side in ("ori", "cmp")
}


def _visible(call: NamedCall, side: str, queries: Sequences, size: int, keys: Sequences, residuals: Any) -> Any:
    if side == "ori":
        return visible_counts(queries, size, keys, call.ori_mode == RIGHT_DOWN)
    return visible_counts(queries, size, keys, call.cmp_mode == RIGHT_DOWN, call.ratio, residuals)


def _keys(call: NamedCall, inputs: NamedInputs, side: str, queries: Sequences, size: int) -> tuple[Any, Any]:
    """The keys of one side, and which of them are hidden."""
    keys, key = KEYS[side].read(call, inputs), inputs[side]
    if "rope_width" in inputs:
        key = unpacked(key, call.quant_mode)
    key = keys.gathered(key) * inputs.get(f"{side}_scale", 1)
    hidden = beyond(_visible(call, side, queries, size, keys, inputs["residuals"]), key.shape[2])
    if side == "ori" and call.ori_mode == BAND:
        before, after = (UNLIMITED if reach < 0 else reach for reach in (call.before, call.after))
        hidden = hidden | outside_band((size, key.shape[2]), before, after, keys.lengths - queries.lengths)
    indices, counts = inputs[f"{side}_indices"], inputs[f"{side}_counts"]
    if indices is not None:
        counts = None if counts is None or not counts.size else queries.gathered(counts[..., None])
        hidden = hidden | unchosen(queries.gathered(indices), key.shape[2], counts=counts)
    return key, hidden


def attention_of(call: NamedCall, inputs: NamedInputs) -> tuple[Attention, Sequences, dict[str, slice]]:
    """Also the sequences of the queries, and where each side lies among the joined keys."""
    queries = QUERIES.read(call, inputs)
    query = queries.gathered(inputs["query"]) * inputs.get("q_scale", 1)
    sides = {side: _keys(call, inputs, side, queries, query.shape[2]) for side in KEYS if inputs[side] is not None}
    keys, hidden = zip(*sides.values(), strict=True)
    key, border = np.concatenate(keys, 2), keys[0].shape[2]
    attention = Attention(query, key, key, call.scale, np.concatenate(hidden, 3), sink=inputs["sinks"])
    return attention, queries, dict(zip(sides, (slice(border), slice(border, None)), strict=False))


def _indices(side: str, described: SequenceArguments, draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    queries, keys = QUERIES.expected(call), described.expected(call)
    visible = _visible(call, side, queries, QUERIES.padded_size(call), keys, planned_residuals(call))
    return queries.scattered(drawn_indices(draw, visible, 1, tensor.shape[-1]))


def makers_of(keys: Mapping[str, SequenceArguments], contents: data.Maker) -> dict[str, data.Maker]:
    """Each comes after those whose contents it reads."""
    makers: dict[str, data.Maker] = {
        **QUERIES.makers,
        "query": ACTIVATIONS,
        "sinks": data.between(-2, 4),
        "residuals": lambda _, __, call: planned_residuals(call),
    }
    for side, described in keys.items():
        makers |= {
            side: contents,
            f"{side}_indices": partial(_indices, side, described),
            f"{side}_counts": counts_of(f"{side}_indices"),
        }
        makers |= described.makers
    return makers


def rules_of(keys: Mapping[str, SequenceArguments], key_width: str) -> list[str]:
    batch = QUERIES.batch
    rules = [
        *QUERIES.rules(batch),
        f"layout_k in {PAGED} or (layout == 'TND') == (layout_k == 'TND')",
        f"ori_mode in {(DEFAULT, RIGHT_DOWN, BAND)}",
        f"cmp is None or (cmp_mode in {(DEFAULT, RIGHT_DOWN)} and ratio >= 1)",
        "cmp_indices is None or cmp is not None",
        f"residuals.shape == ({batch},)",
        "sinks.shape == (query.shape[-2],)",
    ]
    for side, described in keys.items():
        rules += [
            *described.rules(batch),
            f"{side}.shape[-2:] == (1, {key_width})",
            f"{side}_indices.shape[:-1] == query.shape[:-2] + (1,)",
            f"{side}_counts.numel == 0 or {side}_counts.shape == query.shape[:-2] + (1,)",
        ]
    return rules
