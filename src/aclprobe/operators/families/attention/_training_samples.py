"""Whole calls of FlashAttentionScore and its gradient."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from aclprobe.operators.families.attention._training_rules import PREFIX_MASK_SHAPE
from aclprobe.operators.families.attention._training_scene import (
    AFTER_SCALE,
    ALIBI_ROWS,
    BEFORE_SCALE,
    COPIES,
    ROOT_SLOPES,
    SAME_AS_INPUT,
    SLOPES,
)
from aclprobe.operators.families.common import attention_masks as masks
from aclprobe.operators.families.common.attention_layouts import shape_in
from aclprobe.operators.samples import Sample

# Query heads, key heads, and the widths of a key and of a value.
_MODELS = ((32, 8, 128, 128), (28, 4, 128, 128), (12, 12, 64, 64), (16, 16, 192, 128), (8, 1, 256, 256))
_COMPRESSED_SHARE = 0.15  # such a mask has 4 MiB


@dataclass(frozen=True)
class Version:
    names: Sequence[str]
    layouts: Sequence[str]
    dtypes: Sequence[str]
    needs_rope: bool

    def __call__(self, sample: Sample) -> dict[str, Any]:
        return _Call(self, sample).arguments()


class _Call:
    def __init__(self, version: Version, sample: Sample) -> None:
        self.sample, self.names = sample, version.names
        self.layout = sample.choice(*version.layouts)
        self.is_packed = self.layout == "TND"
        self.is_for_950 = "seed" in self.names
        self.has_new_features = self.is_for_950 or sample.soc != "A5"
        self.has_rope = version.needs_rope or ("query_rope" in self.names and sample.chance(0.25))
        self.dtype = "BF16" if self.has_rope else sample.choice(*version.dtypes)
        self.has_mask = self.has_rope or sample.chance(0.6)
        self.mode = self._mode()
        self.has_pse = not self.has_rope and self.mode < masks.SPLIT_RIGHT_DOWN and sample.chance(0.35)
        self.pse_type = BEFORE_SCALE
        if self.has_pse and "pse_type" in self.names:
            self.pse_type = sample.choice(BEFORE_SCALE, AFTER_SCALE, SLOPES, ROOT_SLOPES)
        self.has_compressed_pse = (
            self.has_pse
            and self.is_packed
            and self.pse_type < SLOPES
            and self.mode in (masks.LEFT_UP, masks.RIGHT_DOWN)
        )
        self._draw_heads()
        self._draw_lengths()

    def _mode(self) -> int:
        sample = self.sample
        if not self.has_mask:
            return masks.DEFAULT
        if not sample.chance(_COMPRESSED_SHARE):
            return sample.choice(masks.DEFAULT, masks.WHOLE_MASK, masks.DEFAULT if self.is_packed else masks.PREFIX)
        modes = [masks.LEFT_UP, masks.RIGHT_DOWN, masks.BAND] * 2 + [masks.COMPRESSED_PREFIX] * (not self.has_rope)
        has_split_modes = self.is_packed and not self.is_for_950
        return sample.choice(*modes, *[masks.SPLIT_RIGHT_DOWN, masks.SPLIT_LEFT_UP] * has_split_modes)

    def _draw_heads(self) -> None:
        sample = self.sample
        if sample.is_large:
            self.heads, self.key_heads, self.width, self.value_width = sample.choice(*_MODELS)
        else:
            self.key_heads = sample.choice(2, 1, 3)
            self.heads = self.key_heads * sample.choice(1, 2, 1, 3)
            self.width = (
                sample.choice(16, 8, 32, 24, 64) if self.has_rope or sample.chance(0.8) else sample.integer(1, 20)
            )
            self.value_width = sample.integer(1, self.width) if sample.chance(0.15) else self.width
        if self.has_rope and (self.is_for_950 or sample.is_large):
            self.width, self.value_width, self.rope_width = 128, 128, 64
        elif self.has_rope:
            self.value_width, self.rope_width = self.width, 8

    def _draw_lengths(self) -> None:
        sample = self.sample
        most = 48 if sample.is_large else 20
        self.batch = sample.integer(1, 4 if self.is_packed else 2)
        pairs = [(sample.size(most=most), max(1, sample.size(most=most)))]
        for _ in range(1, self.batch):
            pairs.append((sample.integer(1, pairs[0][0]), sample.integer(1, most)) if self.is_packed else pairs[0])
        if self.pse_type >= SLOPES or self.has_compressed_pse:
            pairs = [(keys, keys) for _, keys in pairs]
        elif self.is_packed and self.mode in (masks.RIGHT_DOWN, masks.BAND, masks.SPLIT_RIGHT_DOWN):
            pairs = [(min(pair), max(pair)) for pair in pairs]
        if self.is_packed and self.batch > 2 and not self.has_pse and sample.chance(0.3):
            pairs[1] = (0, 0)
        self.pairs = pairs
        self.rows, self.columns = map(max, zip(*pairs, strict=True))

    def _band(self) -> tuple[int, int]:
        sample, gaps = self.sample, [queries - keys for queries, keys in self.pairs]
        if self.mode == masks.SPLIT_RIGHT_DOWN:
            return self.columns, sample.integer(gaps[-1], 0)
        if self.mode == masks.SPLIT_LEFT_UP:
            return self.columns, gaps[0] + sample.integer(0, 2)
        if self.mode == masks.BAND or (self.mode == masks.DEFAULT and self.has_mask and sample.chance(0.6)):
            before = sample.integer(max(0, *gaps) if self.is_packed else 0, max(self.rows, self.columns))
            least = 0 if self.is_packed else -min(before, self.rows - 1, self.columns - 1, 2)
            return before, sample.choice(0, sample.integer(least, 4))
        return (sample.choice(masks.UNLIMITED, 65536),) * 2

    def _mask(self) -> dict[str, Any]:
        sample, arguments = self.sample, dict[str, Any](zip(("before", "after"), self._band(), strict=True))
        if not self.has_mask:
            return arguments
        if self.mode in (masks.PREFIX, masks.COMPRESSED_PREFIX):
            arguments["prefix"] = tuple(
                sample.integer(max(keys - queries, min(keys, 1)), keys) for queries, keys in self.pairs
            )
        shape: tuple[int, ...] = (masks.COMPRESSED_SIZE,) * 2
        if self.mode == masks.COMPRESSED_PREFIX:
            shape = PREFIX_MASK_SHAPE
        elif self.mode not in masks.COMPRESSED_MODES:
            shared = [] if self.mode == masks.PREFIX else [(), (1, 1)]
            separate = [] if self.is_packed else [(self.batch, 1), (self.batch, self.heads)]
            shape = (*sample.choice(*shared, *separate), self.rows, self.columns)
        return arguments | {"mask": sample.tensor(shape, sample.choice("BOOL", "UINT8"))}

    @property
    def _score_count(self) -> int:
        return self.heads * sum(queries * keys for queries, keys in self.pairs)

    def _pse(self) -> dict[str, Any]:
        sample, shape = self.sample, tuple[int, ...]()
        if self.pse_type >= SLOPES:
            arguments: dict[str, Any] = {
                "pse": sample.tensor(sample.choice((self.heads,), (self.batch, self.heads)), "FLOAT")
            }
            if not self.is_packed and sample.chance():
                arguments |= {"query_start": (sample.integer(0, 9),), "key_start": (sample.integer(0, 9),)}
            return arguments
        if self.has_compressed_pse:
            shape = (sample.choice(1, self.batch), self.heads, ALIBI_ROWS, self.columns)
        elif self.is_packed:
            shape = (self._score_count,)
        else:
            batch, rows = sample.choice((self.batch, self.rows), (self.batch, 1), (1, self.rows))
            shape = (batch, self.heads, rows, self.columns)
        return {"pse": sample.tensor(shape, self.dtype)}

    def _tensors(self) -> dict[str, Any]:
        sample = self.sample
        totals = map(sum, zip(*self.pairs, strict=True)) if self.is_packed else (self.rows, self.columns)
        queries, keys = totals
        sizes = {
            "query dq": (self.heads, queries, self.width),
            "key dk": (self.key_heads, keys, self.width),
            "value dv": (self.key_heads, keys, self.value_width),
            "out dy": (self.heads, queries, self.value_width),
        }
        if self.has_rope:
            sizes["query_rope dq_rope"] = (self.heads, queries, self.rope_width)
            sizes["key_rope dk_rope"] = (self.key_heads, keys, self.rope_width)
        tensors = {
            name: sample.tensor(shape_in(self.layout, self.batch, *size), self.dtype)
            for names, size in sizes.items()
            for name in names.split()
        }
        rows = (queries, self.heads) if self.is_packed else (self.batch, self.heads, queries)
        tensors["row_max"] = tensors["row_sum"] = sample.tensor((*rows, COPIES), "FLOAT")
        if self.has_new_features and self.dtype != "FLOAT" and sample.chance(0.4):
            tensors["sink"] = tensors["dsink"] = sample.tensor((self.heads,), "FLOAT")
        return tensors

    def arguments(self) -> dict[str, Any]:
        sample = self.sample
        arguments = self._tensors() | self._mask() | (self._pse() if self.has_pse else {})
        arguments |= {"layout": self.layout, "heads": self.heads, "mode": self.mode, "pse_type": self.pse_type}
        arguments |= {"scale": sample.choice(self.width**-0.5, self.width**-0.5, 0.25), "keep_prob": 1.0}
        arguments |= {"inner_precise": sample.choice(0, 0, 2), "statistics_layout": ""}
        arguments |= dict.fromkeys(("seed", "offset", "out_dtype"), 0)
        if not self.has_rope and self.rows and sample.chance(0.25):
            arguments["keep_prob"] = sample.choice(0.9, 0.5)
            arguments["drop_mask"] = sample.tensor((-(-self._score_count // 128) * 16,), "UINT8")
        if self.is_packed:
            for name, lengths in zip(("query_ends", "key_ends"), zip(*self.pairs, strict=True), strict=True):
                arguments[name] = tuple(accumulate(lengths))
            if self.has_new_features and sample.chance():
                arguments["statistics_layout"] = SAME_AS_INPUT
        return arguments
