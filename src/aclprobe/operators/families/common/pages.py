"""Reading and writing the slots of a cache that is cut into blocks.

Every layout is seen as (block, piece, slot, lane): a token's values are cut into pieces of `lane` elements, and the
same piece of all of a block's tokens lies together. The piece is a whole token, a head, or 32 bytes (NZ).
"""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.acl.dtypes import DTYPES
from aclprobe.operators import Loose, data
from aclprobe.operators.families.common.layers import given, rounding_of
from aclprobe.operators.families.common.quantizing import THROUGH_FLOAT16, quantized

_NZ_BITS = 256


class SlotLayout(NamedTuple):
    block_size: int
    lane: int

    def read(self, cache: Any, slots: Any) -> Any:
        return self._view(cache)[slots // self.block_size, :, slots % self.block_size]

    def written(self, cache: Any, slots: Any, rows: Any) -> Any:
        """A copy of the cache with one row in each slot. A negative slot drops its row."""
        pages, slots = self._view(cache.copy()), slots.reshape(-1)
        rows, is_kept = rows.reshape(len(slots), pages.shape[1], self.lane), slots >= 0
        pages[slots[is_kept] // self.block_size, :, slots[is_kept] % self.block_size] = rows[is_kept]
        return pages.reshape(cache.shape)

    def written_loosely(self, cache: Any, slots: Any, rows: Loose) -> Loose:
        def slack() -> Any:
            return self.written(np.zeros(cache.shape), slots, np.broadcast_to(rows.computed_slack(), rows.values.shape))

        return type(rows)(self.written(cache, slots, rows.values), slack)

    def _view(self, cache: Any) -> Any:
        return cache.reshape(len(cache), -1, self.block_size, self.lane)


def by_token(shape: tuple[int, ...]) -> SlotLayout:
    """For a cache of (block, slot, head, size)."""
    return SlotLayout(shape[1], prod(shape[2:]))


def by_piece(shape: tuple[int, ...]) -> SlotLayout:
    """For a cache whose last two axes are the slot and the lane."""
    return SlotLayout(shape[-2], shape[-1])


def nz_lane(dtype: str) -> int:
    return _NZ_BITS // DTYPES[dtype].bits


def distinct_slots(draw: data.Draw, tensor: Tensor, count: int, may_skip: bool = False) -> Any:
    """With `may_skip`, some are -1. So are those for which no slot is left."""
    slots = np.full(tensor.numel, -1)
    slots[:count] = draw.rng.choice(count, min(count, tensor.numel), replace=False)
    if may_skip:
        slots[1:][draw.rng.random(slots[1:].size) < 0.15] = -1
    return slots.reshape(tensor.shape)


def for_cache(rows: Loose, scale: Any, offset: Any, source: str, target: str) -> Loose:
    """Quantized to the dtype `target`, if there is a scale. A device may first round the rows to `source`."""
    if scale is None:
        return rows
    scaled, zero = rows.values * scale, given(offset, 0.0)
    error = (rows.computed_slack() + rounding_of(rows.values**2, source)) * np.abs(scale)
    error = error + THROUGH_FLOAT16 * (np.abs(scaled) + np.abs(zero))
    return quantized(scaled + zero, error, target, "hybrid" if target == "HIFLOAT8" else "rint")
