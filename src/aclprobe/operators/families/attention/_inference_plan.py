"""A call of an inference form of attention in a few numbers, and the arguments that follow from them."""

from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from aclprobe.acl.storage import INT4_PER_INT32, dense_tensor
from aclprobe.operators.families.attention import _inference_scene as scenes
from aclprobe.operators.families.common import attention_masks as masks
from aclprobe.operators.families.common.attention_layouts import input_layout, output_layout, shape_in

_NZ_BYTES = 32  # in the last axis of an NZ cache
# The plain values of a call that uses no feature.
_PLAIN = {
    **dict.fromkeys(("preTokens", "nextTokens"), masks.UNLIMITED),
    **dict.fromkeys(("sparseMode", "innerPrecise", "blockSize", "queryQuantMode", "pseType"), 0),
    **dict.fromkeys(("antiquantMode", "keyAntiquantMode", "valueAntiquantMode"), 0),
    "softmaxLseFlag": False,
}


@dataclass
class InferencePlan:
    layout: str = "BNSD"
    dtype: str = "FLOAT16"
    batch: int = 1
    heads: int = 2
    key_heads: int = 2
    queries: int = 1  # S, or in a layout with T the longest sequence
    keys: int = 16
    width: int = 128
    value_width: int = 0  # 0 and "" stand for those of the query
    key_dtype: str = ""
    out_dtype: str = ""
    query_lengths: tuple[int, ...] | None = None  # plain in every layout
    key_lengths: tuple[int, ...] | None = None
    list_sizes: tuple[int, ...] = ()  # of the keys in a tensor list
    cache: str = ""  # the layout of a paged cache
    block_size: int = 128
    prefix: int = 0
    rope_dtype: str = ""
    has_lse: bool = False
    others: dict[str, Any] = field(default_factory=dict)  # further arguments by name

    @property
    def is_packed(self) -> bool:
        return "T" in self.layout

    @property
    def blocks(self) -> int:
        """One more than the sequences need."""
        return 1 + sum(-(-length // self.block_size) for length in self.key_lengths or ())

    @property
    def table_width(self) -> int:
        return -(-self.keys // self.block_size)

    @property
    def reach(self) -> int:
        """How many keys a mask, a bias or a scale must cover."""
        return self.table_width * self.block_size if self.cache else self.keys + self.prefix

    def give(self, name: str, shape: tuple[int, ...], dtype: str) -> None:
        self.others[name] = dense_tensor(shape, dtype, "ND")

    def _like_query(self, layout: str, width: int, dtype: str) -> Any:
        tokens = sum(self.query_lengths or ()) if self.is_packed else self.queries
        return dense_tensor(shape_in(layout, self.batch, self.heads, tokens, width), dtype, "ND")

    def _like_key(self, width: int, dtype: str, batch: int = 0, tokens: int = 0) -> Any:
        width //= INT4_PER_INT32 if dtype == "INT32" else 1
        if self.cache == "NZ":
            part = _NZ_BYTES // (2 if dtype in scenes.HALVES else 1)
            return dense_tensor((self.blocks, self.key_heads, width // part, self.block_size, part), dtype, "ND")
        if self.cache:
            return dense_tensor(shape_in(self.cache, self.blocks, self.key_heads, self.block_size, width), dtype, "ND")
        tokens = sum(self.key_lengths or ()) if self.is_packed else tokens or self.keys
        shape = shape_in(input_layout(self.layout), batch or self.batch, self.key_heads, tokens, width)
        return dense_tensor(shape, dtype, "ND")

    def _keys_and_values(self, has_lists: bool) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, width in (("key", self.width), ("value", self.value_width or self.width)):
            dtype = self.key_dtype or self.dtype
            tensors = [self._like_key(width, dtype, 1, size) for size in self.list_sizes] or [
                self._like_key(width, dtype)
            ]
            found[name] = tuple(tensors) if has_lists else tensors[0]
            if self.prefix:
                found[f"{name}SharedPrefix"] = self._like_key(width, dtype, 1, self.prefix)
        return found

    def arguments(self, has_lists: bool = True) -> dict[str, Any]:
        """Under the names of the newest version."""
        layout, out_width = input_layout(self.layout), self.value_width or self.width
        found = _PLAIN | self._keys_and_values(has_lists)
        found |= {
            "query": self._like_query(layout, self.width, self.dtype),
            "attentionOut": self._like_query(output_layout(self.layout), out_width, self.out_dtype or self.dtype),
            "actualSeqLengths": _lengths(self.query_lengths, self.is_packed),
            "actualSeqLengthsKv": _lengths(self.key_lengths, self.is_packed and not self.cache),
            "numHeads": self.heads,
            "numKeyValueHeads": self.key_heads,
            "inputLayout": self.layout,
            "scaleValue": (self.width + (scenes.ROPE_WIDTH if self.rope_dtype else 0)) ** -0.5,
        }
        if self.cache:
            found["blockTable"] = dense_tensor((self.batch, self.table_width), "INT32", "ND")
            found["blockSize"] = self.block_size
        if self.rope_dtype:
            found["queryRope"] = self._like_query(layout, scenes.ROPE_WIDTH, self.rope_dtype)
            found["keyRope"] = self._like_key(scenes.ROPE_WIDTH, self.rope_dtype)
        if self.has_lse:
            found["softmaxLse"] = self._like_query("TND" if self.is_packed else "BNSD", 1, "FLOAT")
            found["softmaxLseFlag"] = True
        return found | self.others


def _lengths(lengths: tuple[int, ...] | None, cumulative: bool) -> tuple[int, ...] | None:
    return tuple(accumulate(lengths)) if lengths and cumulative else lengths
