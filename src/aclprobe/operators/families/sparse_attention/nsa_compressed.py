"""NsaCompressAttention: attention to compressed keys, whose probabilities also choose blocks of the original keys."""

from functools import partial
from itertools import accumulate, product
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, Sample, TopIndices, data, op
from aclprobe.operators.families.common.attention import ACTIVATIONS, FLASH, Attention
from aclprobe.operators.families.common.attention_gradients import rearranged
from aclprobe.operators.families.common.attention_masks import fitted, past_the_ends
from aclprobe.operators.families.sparse_attention import _nsa_sequences as nsa
from aclprobe.operators.families.sparse_attention._results import max_and_sum, output
from aclprobe.operators.families.sparse_attention._selection import beyond, top_indices, visible_counts
from aclprobe.operators.families.sparse_attention._sequences import Sequences
from aclprobe.operators.tolerance import ROUNDING

_FORCED = 1e30  # the score of a block that is always chosen


def _importance(call: NamedCall, probabilities: Any, groups: int, count: int) -> Any:
    """[B, KV_N, S, count]. The page's formula gives the score of block j - 1, as the kernels compute it."""
    batch, _, rows, size = probabilities.shape
    per_block, per_window = call.block // call.stride, call.window // call.stride
    summed = probabilities.reshape(batch, groups, -1, rows, size).sum(2)
    padded = np.pad(summed, [(0, 0)] * 3 + [(per_window, max(per_block * count + 1 - size, 0))])
    ends = per_window + per_block * np.arange(1, count + 1)
    return sum(padded[..., ends - m - n] for m, n in product(range(per_block), range(per_window)))


def _chosen(call: NamedCall, attention: Attention, queries: Sequences, counts: Any, is_forced: Any) -> TopIndices:
    """`counts` are the blocks of each sequence."""
    importance = partial(_importance, call, groups=attention.key.shape[1], count=int(counts.max()))
    probabilities = attention.softmax.probabilities
    scores = np.where(is_forced, _FORCED, importance(probabilities))
    scores = np.where(beyond(counts[:, None, None, None], scores.shape[-1]), -np.inf, scores)

    def slack() -> Any:
        errors = probabilities * (2 * attention.log_sum_exp_slack() + ROUNDING[call.query.dtype])
        has_empty_row = attention.softmax.is_empty.any(1, keepdims=True)
        return np.where(has_empty_row, np.inf, importance(errors))

    return top_indices(queries, scores, slack, call.count)


def _heads_first(queries: Sequences, x: Any) -> Any:
    """From [T, N, 8] to one [N, S, 8] for each sequence in turn."""
    return np.concatenate([part.swapaxes(0, 1).ravel() for part in np.split(x, queries.lengths.cumsum()[:-1])])


def _train(*, call: NamedCall, query: Any, key: Any, value: Any, mask: Any, forced: Any, **_: Any) -> tuple[Any, ...]:
    queries, keys = nsa.training_sequences(call)
    query, key = queries.gathered(query), keys.gathered(key)
    shape = query.shape[2], key.shape[2]
    hidden = past_the_ends(shape, queries.lengths, keys.lengths) | (False if mask is None else fitted(mask, shape) != 0)
    attention = Attention(query, key, keys.gathered(value), call.scale, hidden)
    statistics = max_and_sum(attention, queries, nsa.STATISTICS_COPIES)
    counts = -(-keys.lengths // (call.block // call.stride))
    is_forced = False if forced is None else fitted(forced, (shape[0], counts.max())) != 0
    return (
        *(rearranged(each, partial(_heads_first, queries)) for each in statistics),
        output(attention, queries, partial(attention.slack, call.query.dtype)),
        _chosen(call, attention, queries, counts, is_forced),
    )


def _decode(*, call: NamedCall, **inputs: Any) -> tuple[Loose, TopIndices]:
    queries, keys = nsa.decoding_sequences(call, inputs["table"])
    query, key, value = nsa.decoding_operands(call, queries, keys, inputs)
    covered = (keys.lengths - 1) * call.stride + call.window
    # With a mask, whatever it holds, a query does not see a window that ends after it.
    tails = 0 if call.original_lengths is None else np.array(call.original_lengths) - covered
    visible = visible_counts(queries, query.shape[2], keys, call.mask is not None, call.stride, tails)
    attention = Attention(query, key, value, call.scale, beyond(visible, key.shape[2]))
    counts = -(-covered // call.block)
    blocks = np.arange(counts.max())
    is_forced = (blocks == 0) | (blocks >= counts[:, None, None, None] - 2)
    out = output(attention, queries, partial(attention.slack, call.query.dtype))
    return out, _chosen(call, attention, queries, counts, is_forced)


def _windows(sample: Sample) -> dict[str, int]:
    window, stride, block = sample.choice((32, 16, 64), (32, 16, 32), (32, 32, 64), (48, 16, 48))
    return {"window": window, "stride": stride, "block": block}


def _widths(sample: Sample) -> tuple[int, int]:
    return (192, 128) if sample.is_large else sample.choice((32, 16), (64, 64), (192, 128))


def _training_call(sample: Sample) -> dict[str, Any]:
    windows, count, batch = _windows(sample), 16 if sample.is_large else sample.integer(2, 4), sample.integer(1, 2)
    per_block = windows["block"] // windows["stride"]
    key_lengths = [per_block * count + sample.integer(1, 12) for _ in range(batch)]
    query_lengths = [256 if sample.is_large else sample.integer(2, 12) for _ in range(batch)]
    arguments, counts = (
        nsa.training_call(sample, query_lengths, key_lengths, _widths(sample)),
        [-(-n // per_block) for n in key_lengths],
    )
    has_mask = sample.chance()
    return {
        **arguments,
        **windows,
        "mask": sample.tensor((max(query_lengths), max(key_lengths)), "BOOL") if has_mask else None,
        "forced": sample.tensor((max(query_lengths), max(counts)), "BOOL") if sample.chance() else None,
        "indices": sample.tensor((sum(query_lengths), arguments["key"].shape[1], count), "INT32"),
        "block_ends": tuple(accumulate(counts)),
        "mode": int(has_mask),
        "count": count,
    }


def _decoding_call(sample: Sample) -> dict[str, Any]:
    layout, windows = sample.choice("TND", "BSND"), _windows(sample)
    count, stride = 16 if sample.is_large else sample.integer(3, 5), windows["stride"]
    key_lengths = [
        windows["block"] // stride * (count + 1) + sample.integer(1, 12) for _ in range(sample.integer(1, 2))
    ]
    arguments = nsa.decoding_call(sample, layout, key_lengths, _widths(sample), sample.choice(16, 64, 128), count)
    for name in ("key", "value"):
        blocks, page = arguments[name].shape[:2]
        arguments[name] = sample.tensor((blocks, page, arguments[name].numel // (blocks * page)), arguments[name].dtype)
    original = tuple((n - 1) * stride + windows["window"] + sample.integer(0, 4) for n in key_lengths)
    mask = sample.tensor((128, 128), "BOOL") if max(arguments["q_lengths"]) > 1 and sample.chance(0.7) else None
    return arguments | windows | {"original_lengths": original, "mask": mask}


def _mask(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
    """Causal, as in the paper, but each query sees a key."""
    rows, columns = tensor.shape
    return np.arange(columns) > (np.arange(1, rows + 1) * columns // rows)[:, None]


_WINDOW_RULES = ["stride >= 1", "window >= stride", "block >= stride", "count >= 1"]
_OPERANDS: dict[str, data.Maker] = dict.fromkeys(("query", "key", "value"), ACTIVATIONS)
_LONGEST = "max(b - a for a, b in zip((0,) + {0}[:-1], {0}))"
_ROWS, _COLUMNS = _LONGEST.format("q_ends"), _LONGEST.format("k_ends")

op(
    "NsaCompressAttention",
    "query key value mask? forced? q_ends:ints k_ends:ints block_ends?:ints scale:float heads:int layout:str mode:int"
    " window:int stride:int block:int count:int >row_max >row_sum >out >indices",
    _train,
    by_name=True,
    rules=[
        *nsa.TRAINING_RULES,
        *_WINDOW_RULES,
        f"mask.shape == ({_ROWS}, {_COLUMNS})",
        f"forced.shape == ({_ROWS}, ceil_div({_COLUMNS}, block // stride))",
    ],
    usual=["(mask is None) == (mode == 0)", "heads == query.shape[1]", "key.numel > 0"],
    shapes={
        **dict.fromkeys(("row_max", "row_sum"), nsa.TRAINING_STATISTICS),
        "out": nsa.TRAINING_OUT,
        "indices": "(query.shape[0], key.shape[1], count)",
    },
    work=nsa.training_work,
    samples=_training_call,
    data={**_OPERANDS, "mask": _mask, "forced": lambda _, tensor, __: np.arange(tensor.shape[1]) == 0},
    styles=data.SMALL,
    tolerance=FLASH,
)
op(
    "NsaCompressAttentionInfer",
    "query key value mask? table q_lengths?:ints k_lengths:ints original_lengths?:ints forced? heads:int key_heads:int"
    " block:int count:int window:int stride:int scale:float layout?:str page:int mode:int >out >indices",
    _decode,
    by_name=True,
    rules=[*nsa.DECODING_RULES, *_WINDOW_RULES, "len(original_lengths) == len(k_lengths)"],
    usual=[
        "key.numel > 0",
        "forced is None",
        "mode == 0",
        "layout is not None",
        "count >= 3",
        "out.dtype == query.dtype",
        "all(n == (whole - window) // stride + 1 for n, whole in zip(k_lengths, original_lengths))",
        "original_lengths is not None or prod(query.shape[:-2]) == len(k_lengths)",
    ],
    shapes={"out": nsa.DECODING_OUT, "indices": f"{nsa.DECODING_ROWS} + (key_heads, count)"},
    work=nsa.decoding_work,
    samples=_decoding_call,
    data={**_OPERANDS, "table": data.indices("key.shape[0]", unique=True)},
    styles=data.SMALL,
    tolerance=FLASH,
)
