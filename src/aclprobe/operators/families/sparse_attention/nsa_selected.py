"""NsaSelectedAttention: each query names, for each group of heads, the blocks of keys that it looks at."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.common.attention import ACTIVATIONS, FLASH, Attention
from aclprobe.operators.families.common.attention_gradients import Gradients
from aclprobe.operators.families.common.attention_masks import DEFAULT, LEFT_UP
from aclprobe.operators.families.sparse_attention import _nsa_sequences as nsa
from aclprobe.operators.families.sparse_attention._results import gradient, max_and_sum, output, saved, saved_output
from aclprobe.operators.families.sparse_attention._selection import (
    beyond,
    drawn_indices,
    for_each_head,
    unchosen,
    visible_counts,
)
from aclprobe.operators.families.sparse_attention._sequences import NamedInputs, Sequences

_WIDTHS = (192, 128)


def _selected(call: NamedCall, operands: tuple[Any, Any, Any], indices: Any, visible: Any) -> Attention:
    query, key, value = operands
    hidden = beyond(visible, key.shape[2]) | unchosen(indices, key.shape[2], call.block)
    return Attention(query, key, value, call.scale, for_each_head(hidden, query.shape[1]))


def _training(call: NamedCall, inputs: NamedInputs) -> tuple[Attention, Sequences]:
    """With a mask, query i sees the keys up to i. The mask is taken to hold that triangle."""
    queries, keys = nsa.training_sequences(call)
    operands = queries.gathered(inputs["query"]), keys.gathered(inputs["key"]), keys.gathered(inputs["value"])
    size = operands[0].shape[2]
    visible = visible_counts(queries, size, keys, is_causal=False)
    if call.mask is not None:
        visible = np.minimum(visible, np.arange(1, size + 1)[:, None])
    return _selected(call, operands, queries.gathered(inputs["indices"]), visible), queries


def _statistics(attention: Attention, queries: Sequences) -> tuple[Loose, Loose]:
    return max_and_sum(attention, queries, nsa.STATISTICS_COPIES)


def _forward(*, call: NamedCall, **inputs: Any) -> tuple[Loose, ...]:
    attention, queries = _training(call, inputs)
    return *_statistics(attention, queries), output(attention, queries, partial(attention.slack, call.query.dtype))


def _backward(*, call: NamedCall, **inputs: Any) -> tuple[Loose, ...]:
    (attention, queries), keys = _training(call, inputs), nsa.training_sequences(call)[1]
    dy, out, largest, total = (queries.gathered(inputs[name]) for name in ("dy", "out", "row_max", "row_sum"))
    gradients = Gradients(attention, dy, largest[..., :1], total[..., :1], out, call.query.dtype)
    return gradient(queries, gradients.query()), gradient(keys, gradients.key()), gradient(keys, gradients.value())


def _decode(*, call: NamedCall, **inputs: Any) -> Loose:
    queries, keys = nsa.decoding_sequences(call, inputs["table"])
    operands = nsa.decoding_operands(call, queries, keys, inputs)
    indices = inputs["indices"].reshape(*call.evaluate(nsa.DECODING_ROWS), call.key_heads, -1)
    visible = visible_counts(queries, operands[0].shape[2], keys, is_causal=True)
    attention = _selected(call, operands, queries.gathered(indices), visible)
    return output(attention, queries, partial(attention.slack, call.query.dtype))


def _training_indices(call: NamedCall) -> Any:
    """The kernel reads every entry, so none is -1. They depend on the call alone: the saved results come first."""
    queries, keys = nsa.training_sequences(call)
    size, blocks = int(queries.lengths.max()), keys.lengths // call.block
    rng = np.random.default_rng(call.query.numel + call.key.numel)
    order = rng.random((len(blocks), call.key.shape[1], size, max(int(blocks.max()), call.count)))
    order = np.where(beyond(blocks[:, None, None, None], order.shape[-1]), 2, order)
    if call.mask is not None:  # with its own block, no query is left without keys
        own = np.minimum(np.arange(size) // call.block, blocks[:, None] - 1)
        order = np.where(np.arange(order.shape[-1]) == own[:, None, :, None], -1, order)
    return queries.scattered(order.argsort(-1)[..., : call.count])


def _generated_forward(call: NamedCall, inputs: NamedInputs) -> tuple[Attention, Sequences]:
    return _training(call, {**inputs, "indices": _training_indices(call)})


def _decoding_indices(draw: data.Draw, _: Tensor, call: NamedCall) -> Any:
    queries, keys = nsa.decoding_sequences(call, None)
    size = int(queries.lengths.max()) if call.layout == "TND" else call.query.shape[1]
    visible = visible_counts(queries, size, keys, is_causal=True)
    return queries.scattered(drawn_indices(draw, visible, call.key_heads, call.count, call.block))


def _training_call(sample: Sample) -> dict[str, Any]:
    block, count = (64, 16) if sample.is_large else (sample.choice(16, 32), sample.integer(1, 3))
    batch = 1 if sample.is_large else sample.integer(1, 2)
    key_lengths = [block * (count + sample.integer(1, 2)) for _ in range(batch)]
    arguments = nsa.training_call(sample, [sample.integer(2, 40) for _ in range(batch)], key_lengths, _WIDTHS)
    is_causal = sample.chance()
    return arguments | {
        "indices": sample.tensor((arguments["query"].shape[0], arguments["key"].shape[1], count), "INT32"),
        "mask": sample.tensor((block, block), "BOOL") if is_causal else None,
        "mode": LEFT_UP if is_causal else DEFAULT,
        "block": block,
        "count": count,
    }


def _decoding_call(sample: Sample) -> dict[str, Any]:
    layout = sample.choice("BSND", "TND", "BSH")
    block, count = (64, 16) if sample.is_large else (sample.choice(16, 32), sample.integer(1, 3))
    key_lengths = [block * count + sample.integer(4, 3 * block) for _ in range(sample.integer(1, 2))]
    return nsa.decoding_call(sample, layout, key_lengths, _WIDTHS, sample.choice(64, 128), count) | {"block": block}


_RULES = [*nsa.TRAINING_RULES, "block >= 1", "indices.shape == (query.shape[0], key.shape[1], count)"]
_USUAL = [f"(mask is None) == (mode == {DEFAULT})", "mask.shape == (block, block)", "heads == query.shape[1]"]
_OPERANDS: dict[str, data.Maker] = dict.fromkeys(("query", "key", "value"), ACTIVATIONS)
_DATA: dict[str, data.Maker] = {
    **_OPERANDS,
    "indices": lambda _, __, call: _training_indices(call),
    "mask": lambda _, tensor, __: np.triu(np.ones(tensor.shape), 1),
}
_IS_MASK_MEANT = f"mask is None or mode == {LEFT_UP}"

op(
    "NsaSelectedAttention",
    "query key value indices mask? q_ends:ints k_ends:ints scale:float heads:int layout:str mode:int block:int"
    " count:int >row_max >row_sum >out",
    _forward,
    by_name=True,
    rules=_RULES,
    usual=_USUAL,
    computes=_IS_MASK_MEANT,
    shapes={"row_max": nsa.TRAINING_STATISTICS, "row_sum": nsa.TRAINING_STATISTICS, "out": nsa.TRAINING_OUT},
    work=nsa.training_work,
    samples=_training_call,
    data=_DATA,
    styles=data.SMALL,
    tolerance=FLASH,
)
op(
    "NsaSelectedAttentionGrad",
    "query key value out dy row_max row_sum indices q_ends:ints k_ends:ints mask? scale:float block:int count:int"
    " heads:int layout:str mode:int >dq >dk >dv",
    _backward,
    by_name=True,
    rules=[
        *_RULES,
        *(f"{name}.shape == {nsa.TRAINING_OUT}" for name in ("out", "dy")),
        *(f"{name}.shape == {nsa.TRAINING_STATISTICS}" for name in ("row_max", "row_sum")),
    ],
    usual=[*_USUAL, *(f"{name}.dtype == query.dtype" for name in ("key", "value", "out", "dy", "dq", "dk", "dv"))],
    computes=_IS_MASK_MEANT,
    shapes={"dq": "query.shape", "dk": "key.shape", "dv": "value.shape"},
    work=nsa.training_work,
    samples=_training_call,
    data={
        **_DATA,
        "dy": ACTIVATIONS,
        "out": saved(_generated_forward, saved_output),
        "row_max": saved(_generated_forward, lambda *forward: _statistics(*forward)[0]),
        "row_sum": saved(_generated_forward, lambda *forward: _statistics(*forward)[1]),
    },
    styles=data.SMALL,
    tolerance=FLASH,
)
op(
    "NsaSelectedAttentionInfer",
    "query key value indices mask? table q_lengths?:ints k_lengths:ints layout?:str heads:int key_heads:int block:int"
    " count:int page:int scale:float mode:int >out",
    _decode,
    by_name=True,
    rules=[
        *nsa.DECODING_RULES,
        "block >= 1",
        "indices.shape[-2:] == (key_heads, count)",
        f"prod(indices.shape[:-2]) == prod({nsa.DECODING_ROWS})",
    ],
    usual=["key.numel > 0", "mask is None", "mode == 0", "out is not None", "out.dtype == query.dtype"],
    shapes={"out": nsa.DECODING_OUT},
    work=nsa.decoding_work,
    samples=_decoding_call,
    data={**_OPERANDS, "indices": _decoding_indices, "table": data.indices("key.shape[0]", unique=True)},
    styles=data.SMALL,
    tolerance=FLASH,
)
