"""The sequences of the Nsa* attention operators, whose lengths are arrays on the host."""

from itertools import accumulate
from typing import Any

import numpy as np

from aclprobe.operators import NamedCall, Sample
from aclprobe.operators.families.common.attention_layouts import shape_in
from aclprobe.operators.families.common.attention_rules import are_ends
from aclprobe.operators.families.sparse_attention._sequences import Sequences

STATISTICS_COPIES = 8

TRAINING_RULES = [
    "query.rank == 3",
    "key.rank == 3",
    "key.shape[2] == query.shape[2]",
    "value.shape[:-1] == key.shape[:2]",
    "query.shape[1] % key.shape[1] == 0",
    "q_ends is not None",
    "k_ends is not None",
    *are_ends("q_ends", "query.shape[0]"),
    *are_ends("k_ends", "key.shape[0]"),
    "len(k_ends) == len(q_ends)",
]
TRAINING_OUT = "query.shape[:2] + value.shape[2:]"
TRAINING_STATISTICS = f"query.shape[:2] + ({STATISTICS_COPIES},)"

_BATCH = "table.shape[0]"
_WIDTH = "(query.shape[-1] // heads if layout == 'BSH' else query.shape[-1])"
DECODING_RULES = [
    "table is not None",
    "k_lengths is not None",
    "heads >= 1",
    "key_heads >= 1",
    "heads % key_heads == 0",
    "query.rank == (3 if layout in ('TND', 'BSH') else 4)",
    "query.shape[-1] % heads == 0 if layout == 'BSH' else query.shape[-2] == heads",
    "key.rank in (3, 4)",
    "key.shape[1] == page",
    f"prod(key.shape[2:]) == key_heads * {_WIDTH}",
    "value.shape[:2] == key.shape[:2]",
    "prod(value.shape[2:]) % key_heads == 0",
    "table.rank == 2",
    f"len(k_lengths) == {_BATCH}",
    "all(0 <= n <= table.shape[1] * page for n in k_lengths)",
    f"len(q_lengths) == {_BATCH}",
    f"query.shape[0] == (sum(q_lengths) if layout == 'TND' and q_lengths is not None else {_BATCH})",
    "all(1 <= n <= query.shape[0 if layout == 'TND' else 1] for n in q_lengths)",
]
DECODING_OUT = "query.shape[:-1] + (prod(value.shape[2:]) // key_heads * (heads if layout == 'BSH' else 1),)"
DECODING_ROWS = "query.shape[:1 if layout == 'TND' else 2]"


def training_sequences(call: NamedCall) -> tuple[Sequences, Sequences]:
    return Sequences.packed(call.q_ends, call.query.shape[0]), Sequences.packed(call.k_ends, call.key.shape[0])


def decoding_sequences(call: NamedCall, table: Any) -> tuple[Sequences, Sequences]:
    """Without lengths, the queries of TND are one for each sequence."""
    batch, is_packed = len(call.k_lengths), call.layout == "TND"
    lengths = (
        np.full(batch, 1 if is_packed else call.query.shape[1]) if call.q_lengths is None else np.array(call.q_lengths)
    )
    queries = Sequences("TND", lengths, lengths, call.query.shape[0]) if is_packed else Sequences("BSND", lengths)
    return queries, Sequences("PA_BSND", np.array(call.k_lengths), table=table)


def decoding_operands(call: NamedCall, queries: Sequences, keys: Sequences, inputs: Any) -> tuple[Any, Any, Any]:
    """Query, key and value as BNSD."""
    query = inputs["query"].reshape(*call.evaluate(DECODING_ROWS), call.heads, -1)
    key, value = (inputs[name].reshape(*call.key.shape[:2], call.key_heads, -1) for name in ("key", "value"))
    return queries.gathered(query), keys.gathered(key), keys.gathered(value)


def training_work(call: NamedCall) -> int:
    queries, keys = training_sequences(call)
    return int(len(keys.lengths) * call.query.shape[1] * queries.lengths.max() * keys.lengths.max())


def decoding_work(call: NamedCall) -> int:
    return int(len(call.k_lengths) * max(call.k_lengths) * np.prod(call.key.shape[2:]))


def sampled_heads(sample: Sample) -> tuple[int, int]:
    """Of the queries and of the keys."""
    key_heads = sample.integer(1, 2)
    return key_heads * (16 if sample.is_large else sample.choice(2, 1, 4)), key_heads


def training_call(
    sample: Sample, query_lengths: list[int], key_lengths: list[int], widths: tuple[int, int]
) -> dict[str, Any]:
    (heads, key_heads), dtype = sampled_heads(sample), sample.choice("FLOAT16", "BF16")
    rows, columns = (sum(query_lengths), heads), (sum(key_lengths), key_heads)
    shapes = {
        "query dq": (*rows, widths[0]),
        "out dy": (*rows, widths[1]),
        "key dk": (*columns, widths[0]),
        "value dv": (*columns, widths[1]),
    }
    return {
        **{name: sample.tensor(shape, dtype) for names, shape in shapes.items() for name in names.split()},
        **dict.fromkeys(("row_max", "row_sum"), sample.tensor((*rows, STATISTICS_COPIES), "FLOAT")),
        "q_ends": tuple(accumulate(query_lengths)),
        "k_ends": tuple(accumulate(key_lengths)),
        "scale": widths[0] ** -0.5,
        "heads": heads,
        "layout": "TND",
    }


def decoding_call(
    sample: Sample, layout: str, key_lengths: list[int], widths: tuple[int, int], page: int, count: int
) -> dict[str, Any]:
    """`count` is the number of indices for each query and group."""
    (heads, key_heads), dtype, batch = sampled_heads(sample), sample.choice("FLOAT16", "BF16"), len(key_lengths)
    most = sample.choice(1, 2, 4)
    lengths = [sample.integer(1, most) if layout == "TND" else most for _ in key_lengths]
    tokens, pages = sum(lengths) if layout == "TND" else most, -(-max(key_lengths) // page)
    key_axes = [(key_heads, width) if layout == "BSND" else (key_heads * width,) for width in widths]
    return {
        "query": sample.tensor(shape_in(layout, batch, heads, tokens, widths[0]), dtype),
        "out": sample.tensor(shape_in(layout, batch, heads, tokens, widths[1]), dtype),
        "key": sample.tensor((batch * pages, page, *key_axes[0]), dtype),
        "value": sample.tensor((batch * pages, page, *key_axes[1]), dtype),
        "table": sample.tensor((batch, pages), "INT32"),
        "indices": sample.tensor(shape_in(layout.replace("H", "ND"), batch, key_heads, tokens, count), "INT32"),
        "q_lengths": tuple(lengths),
        "k_lengths": tuple(key_lengths),
        "layout": layout,
        "page": page,
        "mode": 0,
        "heads": heads,
        "key_heads": key_heads,
        "scale": widths[0] ** -0.5,
        "count": count,
    }
