"""From one step of decoding to the next: each sequence's new tokens, positions, length and slots in a paged cache."""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import MOVED, Loose, NamedCall, data, op
from aclprobe.operators.samples import Sample

_REJECTED = -1
_FEWEST_CORES = 40  # the kernel of the first version advances only one sequence for each core
_TOKEN_IDS = data.between(1, 150_000)


def _advance(tokens: Any, sampled: Any, positions: Any, lengths: Any, slots: Any, table: Any, *options: int) -> Any:
    """Only the first row of the table is read. Each later sequence lies a row's number of blocks further on."""
    _, count, block_size = options
    before = lengths[:count]
    blocks = table.reshape(-1)[before // block_size] + np.arange(count) * table.shape[1]
    # The first idle sequence is cleared. Which of the others are depends on the number of cores.
    is_open = np.arange(len(lengths)) > count

    def updated(old: Any, new: Any, cleared: int) -> Loose:
        return Loose(np.concatenate([new, [cleared], old.reshape(-1)[count + 1 :]]), is_open)

    return (
        updated(tokens, sampled[:, 0], 0),
        updated(positions, before, 0),
        np.concatenate([before + 1, lengths[count:]]),
        updated(slots, blocks * block_size + before % block_size, -1),
    )


def _advance_with_drafts(sampled: Any, positions: Any, table: Any, drafts: Any, accepted: Any, **more: Any) -> Any:
    """A sequence goes on from its last token before a rejected one, and the new drafts follow that."""
    last = np.pad(sampled, ((0, 0), (0, 1)), constant_values=_REJECTED).argmin(1, keepdims=True) - 1
    positions = positions.reshape(sampled.shape) + accepted[:, None] + 1
    columns, offsets = np.divmod(positions, more["blockSize"])
    slots = np.take_along_axis(table, columns, 1) * more["blockSize"] + offsets
    return np.hstack([np.take_along_axis(sampled, last, 1), drafts]), positions, positions + 1, slots


def _sampled(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    kept = draw.rng.integers(1, tensor.shape[1] + 1, (tensor.shape[0], 1))
    return np.where(np.arange(tensor.shape[1]) < kept, _TOKEN_IDS(draw, tensor, call), _REJECTED)


def _from_one_to(most: str) -> data.Maker:
    """The pages ask for positive numbers everywhere."""
    return lambda draw, tensor, call: 1 + data.indices(most)(draw, tensor, call)


def _call(sample: Sample, has_drafts: bool) -> dict[str, Any]:
    count, drafts = (
        sample.integer(1, _FEWEST_CORES if sample.is_large else 6),
        sample.integer(1, 4) if has_drafts else 0,
    )
    sequences = count if has_drafts else count + sample.integer(1, 3)
    columns, block_size = (256, 128) if sample.is_large else (sample.integer(1, 5), sample.choice(8, 16))
    return {
        **dict.fromkeys(
            ("tokens", "positions", "lengths", "slots"), sample.tensor((sequences * (1 + drafts),), "INT64")
        ),
        "sampled": sample.tensor((count, 1 + drafts), "INT64"),
        "table": sample.tensor((sequences, columns), "INT64"),
        "drafts": sample.tensor((sequences, drafts), "INT64"),
        "accepted": sample.tensor((sequences,), "INT64"),
        "sequences": sequences,
        "count": count,
        "blockSize": block_size,
    }


_STATE = "!tokens sampled !positions !lengths !slots table"
_SIZES = "sequences:int count:int blockSize:int"
_ROOM = "table.shape[1] * blockSize"
_RULES = ["table.rank == 2", "table.shape[0] == sequences", "blockSize >= 1"]
_USUAL = ["blockSize <= 4096", "table.shape[1] <= 4096"]  # a slot must fit in 32 bits
_DATA = {"tokens": _TOKEN_IDS, "sampled": _sampled, "table": _from_one_to("4096"), "slots": _from_one_to("4096")}
op(
    "AdvanceStep",
    f"{_STATE} {_SIZES}",
    _advance,
    rules=[
        *_RULES,
        "1 <= count < sequences",
        "sampled.shape == (count, 1)",
        *(f"{name}.numel == sequences" for name in ("tokens", "positions", "slots")),
        "lengths.shape == (sequences,)",
    ],
    usual=[*_USUAL, f"count <= {_FEWEST_CORES}", f"{_ROOM} >= 2", "positions.rank == 1"],
    data={**_DATA, **dict.fromkeys(("positions", "lengths"), _from_one_to(f"{_ROOM} - 1"))},
    tolerance=MOVED,
    samples=lambda sample: _call(sample, has_drafts=False),
)
op(
    "AdvanceStepV2",
    f"{_STATE} drafts accepted {_SIZES}",
    _advance_with_drafts,
    by_name=True,
    rules=[
        *_RULES,
        "drafts.rank == 2",
        "sampled.shape == (sequences, 1 + drafts.shape[1])",
        "drafts.shape[0] == sequences",
        "accepted.shape == (sequences,)",
        *(f"{name}.numel == sampled.numel" for name in ("tokens", "positions", "lengths", "slots")),
    ],
    usual=[*_USUAL, f"{_ROOM} >= drafts.shape[1] + 3", "tokens.rank == 1"],
    data={
        **_DATA,
        **dict.fromkeys(("positions", "lengths"), _from_one_to(f"{_ROOM} - drafts.shape[1] - 2")),
        "drafts": _TOKEN_IDS,
        "accepted": _from_one_to("drafts.shape[1]"),
    },
    tolerance=MOVED,
    samples=lambda sample: _call(sample, has_drafts=True),
)
