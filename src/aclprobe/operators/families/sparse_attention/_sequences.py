"""Where the sequences of a batch lie in a tensor, and the arguments that say so."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, Sample, data
from aclprobe.operators.families.common.attention_layouts import (
    from_canonical,
    from_pages,
    lengths_from_ends,
    to_canonical,
    within,
)

PAGED = ("PA_BSND", "PA_BBND")  # two names for [blocks, block size, N, D]
METADATA_SIZE = 1024  # of the tensor in which a Metadata API divides the work among the cores
SHORT_METADATA_SIZE = 64  # likewise, for the steps of the indexer's loss
NamedInputs = Mapping[str, Any]


@dataclass(frozen=True)
class Sequences:
    layout: str
    lengths: Any  # [B]: the tokens that take part
    spans: Any = None  # for TND: the tokens that each sequence takes up, with its padding
    total: int = 0  # for TND: the size of T
    table: Any = None  # for a paged cache

    @classmethod
    def packed(cls, ends: Any, total: int) -> "Sequences":
        lengths = lengths_from_ends(ends)
        return cls("TND", lengths, lengths, total)

    def gathered(self, x: Any) -> Any:
        """As BNSD, with 0 in the padding; None for None."""
        if x is None:
            return None
        if self.table is not None:
            return from_pages(to_canonical(x, "BSND"), self.table, self.lengths)
        x = to_canonical(x, self.layout, lengths=self.spans)
        return np.where(self.is_present(x.shape[2]), x, 0)

    def is_present(self, size: int) -> Any:
        """[B, 1, size, 1]."""
        return within(self.lengths, size)[:, None, :, None]

    def scattered(self, x: Any, fill: float = 0) -> Any:
        """From BNSD. A token that belongs to no sequence gets `fill`."""
        return from_canonical(x, self.layout, self.spans, self.total, fill)

    def result(self, values: Any, slack: Callable[[], Any], is_open: Any = False) -> Loose:
        """From BNSD. Any value will do in the padding, and where `is_open`."""

        def full_slack() -> Any:
            is_free = is_open | ~self.is_present(values.shape[2])
            return self.scattered(np.broadcast_to(np.where(is_free, np.inf, slack()), values.shape), np.inf)

        return Loose(self.scattered(values), full_slack)


@dataclass(frozen=True)
class SequenceArguments:
    """The names of the parameters that describe one tensor's sequences. Each of the last four is an INT32 tensor."""

    tensor: str
    layout: str  # null means BSND
    lengths: str = ""  # [B]: the ends for TND, and plain lengths otherwise
    offsets: str = ""  # [B + 1]: for TND, a 0 and then the ends
    used: str = ""  # [B]: plain lengths in any layout
    table: str = ""

    def read(self, call: NamedCall, inputs: NamedInputs) -> Sequences:
        layout, shape = getattr(call, self.layout) or "BSND", getattr(call, self.tensor).shape
        lengths, used = inputs.get(self.lengths), inputs.get(self.used)
        if layout == "TND":
            spans = lengths_from_ends(inputs[self.lengths] if self.lengths else inputs[self.offsets][1:])
            return Sequences(layout, spans if used is None else used.astype(np.int64), spans, shape[0])
        table = inputs[self.table] if layout in PAGED else None
        batch, size = shape[:2] if table is None else (len(table), table.shape[1] * shape[1])
        given = lengths if used is None else used
        return Sequences(layout, np.full(batch, size) if given is None else given.astype(np.int64), table=table)

    def planned(self, call: NamedCall) -> dict[str, Any]:
        """Contents for the parameters that the call has. They depend on shapes alone, so any maker can know them."""
        names = [name for name in (self.lengths, self.offsets, self.used, self.table) if name and getattr(call, name)]
        layout, shape = getattr(call, self.layout), getattr(call, self.tensor).shape
        rng = np.random.default_rng(zlib.crc32(repr((shape, call.query.shape)).encode()))
        planned = {}
        if layout == "TND":
            batch = getattr(call, self.lengths or self.offsets).shape[0] - bool(self.offsets)
            least = shape[0] // batch // 2
            spans = least + rng.multinomial(shape[0] - least * batch, np.full(batch, 1 / batch))
            planned = {self.lengths: spans.cumsum(), self.offsets: np.append(0, spans.cumsum())}
        elif layout in PAGED:
            table = np.resize(rng.permutation(shape[0]), getattr(call, self.table).shape)
            planned, spans = {self.table: table}, np.full(len(table), table.shape[1] * shape[1])
        else:
            spans = np.full(shape[0], shape[1])
        used = spans - rng.integers(0, spans // 2 + 1)
        listed = {name: getattr(call, name) for name in names if type(getattr(call, name).data) is tuple}
        planned = {self.table: 0, self.offsets: 0, self.lengths: used, self.used: used} | planned
        return {name: planned[name] for name in names} | {
            name: np.resize(tensor.data, tensor.shape) for name, tensor in listed.items()
        }

    def expected(self, call: NamedCall) -> Sequences:
        """What `read` will give for generated contents."""
        return self.read(call, self.planned(call))

    @property
    def makers(self) -> dict[str, data.Maker]:
        def make(name: str, _draw: data.Draw, _tensor: Tensor, call: NamedCall) -> Any:
            return self.planned(call)[name]

        return {name: partial(make, name) for name in (self.lengths, self.offsets, self.used, self.table) if name}

    def padded_size(self, call: NamedCall) -> int:
        """An upper bound for the length of one sequence."""
        layout, tensor = getattr(call, self.layout), getattr(call, self.tensor)
        if tensor is None:
            return 0
        blocks = getattr(call, self.table).shape[1] if layout in PAGED else 1
        return int(tensor.shape[layout != "TND"] * blocks)

    @property
    def batch(self) -> str:
        """An expression, for a tensor that is not paged."""
        of_packed = f"{self.lengths}.shape[0]" if self.lengths else f"{self.offsets}.shape[0] - 1"
        return f"({of_packed} if {self.layout} == 'TND' else {self.tensor}.shape[0])"

    def rules(self, batch: str) -> list[str]:
        tensor, layout = self.tensor, self.layout
        rules = [
            f"{tensor}.rank == (3 if {layout} == 'TND' else 4)",
            f"{layout} != 'TND' or {tensor} is None or {self.lengths or self.offsets} is not None",
            *(f"{name}.shape == ({batch},)" for name in (self.lengths, self.used) if name),
        ]
        if self.offsets:
            rules += [f"{self.offsets}.shape == ({batch} + 1,)", f"{self.offsets}.shape[0] >= 2"]
        if batch != self.batch:
            rules.append(f"{layout} in {('TND', *PAGED)} or {tensor}.shape[0] == {batch}")
        if self.table:
            rules += [
                f"{layout} not in {PAGED} or {tensor} is None or {self.table} is not None",
                f"{self.table}.rank == 2",
                f"{layout} not in {PAGED} or {self.table}.shape[0] == {batch}",
            ]
        return rules

    @property
    def usual(self) -> list[str]:
        """No page says what a table or offsets mean in another layout, and most tilings refuse them."""
        table = [f"{self.table} is None or {self.layout} in {PAGED}"] if self.table else []
        return table + ([f"{self.offsets} is None or {self.layout} == 'TND'"] if self.offsets else [])

    def sampled(
        self, sample: Sample, layout: str, batch: int, tokens: int, may_pad: bool = True, block_multiple: int = 16
    ) -> tuple[tuple[int, ...], dict[str, Any]]:
        """The tensor's axes before N, and the other arguments, for sequences of about `tokens`."""
        arguments: dict[str, Any] = {self.layout: layout}
        each = sample.tensor((batch,), "INT32")
        if layout in PAGED or (may_pad and sample.chance()):
            arguments[self.lengths or self.used] = each
        if layout == "TND":
            arguments[self.lengths or self.offsets] = sample.tensor((batch + bool(self.offsets),), "INT32")
            return (batch * tokens,), arguments
        if layout not in PAGED:
            return (batch, tokens), arguments
        block = 128 if sample.is_large else block_multiple * sample.integer(1, 3)
        count = -(-tokens // block)
        arguments[self.table] = sample.tensor((batch, count), "INT32")
        return (batch * count + sample.integer(0, 2), block), arguments


def sampled_sizes(sample: Sample) -> tuple[int, int, int]:
    """The batch, and the tokens of a sequence of queries and of keys."""
    if sample.is_large:
        return sample.integer(1, 2), sample.integer(1, 4), sample.choice(256, 640, 2304)
    queries = sample.integer(1, 4)
    return sample.integer(1, 3), queries, queries + sample.size()


def sampled_layouts(sample: Sample, paged: str) -> tuple[str, str]:
    """Of the queries and of the keys."""
    return sample.choice(("BSND", "BSND"), ("TND", paged), ("TND", "TND"), ("BSND", paged))


def dense_work(call: NamedCall, queries: SequenceArguments, *keys: SequenceArguments) -> int:
    """The elements of the scores or of the keys, when all sequences are padded to one length."""
    heads, width = call.query.shape[-2:]
    rows = max(heads * queries.padded_size(call), width)
    return int(call.evaluate(queries.batch) * rows * sum(each.padded_size(call) for each in keys))
