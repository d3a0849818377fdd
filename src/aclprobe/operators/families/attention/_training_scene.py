"""What the descriptions of a call of FlashAttentionScore, or of its gradient, say about its attention."""

from functools import cached_property
from typing import Any

import numpy as np

from aclprobe.operators.families.common.attention import Attention, with_rope
from aclprobe.operators.families.common.attention_layouts import (
    from_canonical,
    lengths_from_ends,
    to_canonical,
    within,
)
from aclprobe.operators.families.common.attention_masks import SPLIT_LEFT_UP, hidden_scores, past_the_ends
from aclprobe.operators.signature import NamedCall

# The values of pseType. In the last two the pse holds ALiBi slopes, and the kernel makes the bias from them.
AFTER_SCALE, BEFORE_SCALE, SLOPES, ROOT_SLOPES = range(4)
ALIBI_ROWS = 1024  # a compressed pse keeps only this many of its last rows
COPIES = 8  # softmaxMax and softmaxSum hold each number this many times
SAME_AS_INPUT = "same_as_input"


def unpacked(flat: Any, present: Any, heads: int) -> Any:
    """Values that lie sequence after sequence, each as [N, ...], put where `present` [B, 1, ...] is true."""
    present = np.broadcast_to(present, (len(present), heads, *present.shape[2:]))
    padded = np.zeros(present.shape, flat.dtype)
    padded[present] = flat[: present.sum()]
    return padded


class Scene:
    def __init__(self, call: NamedCall) -> None:
        self.call = call
        self.layout, self.heads = call.layout, call.heads
        self.is_packed = self.layout == "TND"
        # The reference's generator is not a device's, but both passes draw the same mask from one seed.
        self.draws_dropout = call.keep_prob < 1 and call.drop_mask is None
        self.pse_type = vars(call).get("pse_type", BEFORE_SCALE)
        query, key = (dict(zip(self.layout, x.shape, strict=True)) for x in (call.query, call.key))
        self.key_heads = key["N"] if "N" in key else self.heads * key["H"] // query["H"]
        if self.is_packed:
            # Ends of 0 after the others stand for sequences that are left out.
            self.query_lengths = np.maximum(lengths_from_ends(call.query_ends), 0)
            self.key_lengths = np.maximum(lengths_from_ends(call.key_ends), 0)
        else:
            self.query_lengths, self.key_lengths = np.full(query["B"], query["S"]), np.full(key["B"], key["S"])
        self.shape = int(self.query_lengths.max(initial=0)), int(self.key_lengths.max(initial=0))

    def from_queries(self, x: Any) -> Any:
        """A tensor that is laid out like the query, as BNSD."""
        return to_canonical(x, self.layout, self.heads, self.query_lengths)

    def from_keys(self, x: Any) -> Any:
        return to_canonical(x, self.layout, self.key_heads, self.key_lengths)

    def to_queries(self, x: Any, fill: float = 0) -> Any:
        """`fill` is for the tokens that belong to no sequence."""
        return from_canonical(x, self.layout, self.query_lengths, self.call.query.shape[0], fill)

    def to_keys(self, x: Any, fill: float = 0) -> Any:
        return from_canonical(x, self.layout, self.key_lengths, self.call.key.shape[0], fill)

    @property
    def _has_statistics_by_token(self) -> bool:
        """Otherwise each sequence of TND has its own [N, S, 8], although the shape is [T, N, 8]."""
        return self.is_packed and vars(self.call).get("statistics_layout") == SAME_AS_INPUT

    @cached_property
    def _rows(self) -> Any:
        return within(self.query_lengths, self.shape[0])[:, None, :, None]

    def from_statistics(self, x: Any) -> Any:
        """softmaxMax or softmaxSum as [B, N, S, 1]."""
        if self._has_statistics_by_token:
            return self.from_queries(x[..., :1])
        return unpacked(x[..., 0].reshape(-1), self._rows, self.heads)

    def to_statistics(self, x: Any, fill: float = 0) -> Any:
        """From [B, N, S, 1], as rows of copies in the order of memory."""
        if self._has_statistics_by_token:
            flat = self.to_queries(x, fill).reshape(-1)
        else:
            flat = x[np.broadcast_to(self._rows, x.shape)]
            flat = np.concatenate([flat, np.full(self.call.row_max.numel // COPIES - flat.size, fill, flat.dtype)])
        return np.repeat(flat[:, None], COPIES, 1)

    @cached_property
    def _pairs(self) -> Any:
        return ~past_the_ends(self.shape, self.query_lengths, self.key_lengths)

    @property
    def _start_offsets(self) -> Any:
        """[B, 1, 1, 1]: how far the first key lies after the first query, where a sequence is divided among devices."""
        query_start, key_start = (vars(self.call).get(name) or (0,) for name in ("query_start", "key_start"))
        is_divided = (np.arange(len(self.query_lengths)) == 0) | (self.call.mode != SPLIT_LEFT_UP)
        return is_divided.reshape(-1, 1, 1, 1) * float(key_start[0] - query_start[0])

    @property
    def has_compressed_pse(self) -> bool:
        pse = self.call.pse
        return len(pse.shape) == 4 and pse.shape[2] == ALIBI_ROWS and (self.is_packed or self.shape[0] > ALIBI_ROWS)

    def _expanded(self, pse: Any) -> Any:
        """Each sequence takes the lower right corner. ALiBi is constant along diagonals, which gives earlier rows."""
        rows = np.arange(self.shape[0])[:, None] + (ALIBI_ROWS - self.query_lengths)[:, None, None]
        columns = np.arange(self.shape[1]) + (self.shape[1] - self.key_lengths)[:, None, None] - np.minimum(rows, 0)
        sequences = np.arange(len(rows))[:, None, None] % len(pse)
        picked = pse[sequences, :, rows.clip(0, ALIBI_ROWS - 1), np.minimum(columns, self.shape[1] - 1)]
        return np.moveaxis(picked, -1, 1)

    def _bias(self, pse: Any) -> Any:
        if self.pse_type in (SLOPES, ROOT_SLOPES):
            ahead = np.arange(self.shape[1]) - np.arange(self.shape[0])[:, None] + self._start_offsets
            distances = np.abs(ahead).astype(pse.dtype)
            return -pse[..., None, None] * (distances if self.pse_type == SLOPES else np.sqrt(distances))
        if pse.ndim == 1:
            is_one_row = pse.size == self.heads * self.key_lengths.sum()
            present = within(self.key_lengths, self.shape[1])[:, None, None] if is_one_row else self._pairs
            pse = unpacked(pse, present, self.heads)
        elif self.has_compressed_pse:
            pse = self._expanded(pse)
        return pse * self.call.scale if self.pse_type == BEFORE_SCALE else pse

    def attention(self, inputs: dict[str, Any]) -> Attention:
        call, given = self.call, inputs.get
        query = with_rope(self.from_queries(inputs["query"]), self.from_queries(given("query_rope")))
        key = with_rope(self.from_keys(inputs["key"]), self.from_keys(given("key_rope")))
        lengths = self.query_lengths, self.key_lengths
        hidden = hidden_scores(call.mode, given("mask"), self.shape, *lengths, call.before, call.after, call.prefix)
        bias = None if call.pse is None else self._bias(inputs["pse"])
        dropout = None
        if call.drop_mask is not None:
            kept = unpacked(np.unpackbits(inputs["drop_mask"], bitorder="little"), self._pairs, self.heads)
            dropout = kept.astype(query.dtype) / call.keep_prob
        elif self.draws_dropout:
            rng = np.random.default_rng([call.seed % 2**64, call.offset % 2**64])
            kept = rng.random((len(self.query_lengths), self.heads, *self.shape)) < call.keep_prob
            dropout = kept.astype(query.dtype) / call.keep_prob
        return Attention(query, key, self.from_keys(inputs["value"]), call.scale, hidden, bias, dropout, given("sink"))
