"""The training of LightningIndexer: its gradient, and the KL loss that draws its softmax towards that of attention."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import ROUNDED, Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.common.attention import ACTIVATIONS, FLASH, Attention, Softmax, softmax, with_rope
from aclprobe.operators.families.common.attention_masks import DEFAULT, RIGHT_DOWN
from aclprobe.operators.families.common.attention_rules import are_ends
from aclprobe.operators.families.sparse_attention._index_scores import (
    INDEX_OPERANDS,
    INDEX_WEIGHTS,
    IndexScores,
    index_gradients,
    index_scores,
    score_error,
)
from aclprobe.operators.families.sparse_attention._results import (
    max_and_sum,
    rope_cut_from,
    widened_inputs,
)
from aclprobe.operators.families.sparse_attention._selection import beyond, drawn_indices, unchosen, visible_counts
from aclprobe.operators.families.sparse_attention._sequences import (
    NamedInputs,
    SequenceArguments,
    Sequences,
    dense_work,
    sampled_sizes,
)
from aclprobe.operators.tolerance import ROUNDING

_WIDTH, _ROPE_WIDTH, _COUNT = 128, 64, 2048
_LIMITS = {"before": 2**63 - 1, "after": 2**63 - 1, "deterministic": False}
_INDEX_DATA: dict[str, data.Maker] = {"q_index": INDEX_OPERANDS, "k_index": INDEX_OPERANDS, "weights": INDEX_WEIGHTS}


def _sequences(call: NamedCall) -> tuple[Sequences, Sequences]:
    if call.layout == "TND":
        return Sequences.packed(call.q_ends, call.q_index.shape[0]), Sequences.packed(
            call.k_ends, call.k_index.shape[0]
        )
    queries, keys = (Sequences("BSND", np.full(*tensor.shape[:2])) for tensor in (call.q_index, call.k_index))
    return queries, keys


def _hidden(call: NamedCall, inputs: NamedInputs) -> Any:
    queries, keys = _sequences(call)
    size = int(keys.lengths.max())
    hidden = beyond(visible_counts(queries, int(queries.lengths.max()), keys, is_causal=True), size)
    return hidden | unchosen(queries.gathered(inputs["indices"]), size) if "indices" in inputs else hidden


def _student(call: NamedCall, inputs: NamedInputs) -> tuple[IndexScores, Softmax]:
    index = index_scores(*_sequences(call), inputs["q_index"], inputs["k_index"], inputs["weights"])
    return index, softmax(index.scores, _hidden(call, inputs))


def _teacher(call: NamedCall, inputs: NamedInputs) -> Attention:
    queries, keys = _sequences(call)
    key = keys.gathered(with_rope(inputs["key"], inputs["k_rope"]))
    query = queries.gathered(with_rope(inputs["query"], inputs["q_rope"]))
    return Attention(query, key, key, call.scale, _hidden(call, inputs))


def _statistics(*, call: NamedCall, **inputs: Any) -> tuple[Loose, Loose]:
    (index, shares), queries = _student(call, inputs), _sequences(call)[0]
    error = partial(score_error, index, call.q_index.dtype)
    return (
        queries.result(np.where(shares.is_empty, 0, shares.max), error, shares.is_empty),
        queries.result(shares.sum, lambda: 2 * shares.sum * error(), shares.is_empty),
    )


def _from_saved(call: NamedCall, scores: Any, hidden: Any, largest: Any, total: Any) -> Any:
    """The probabilities. The statistics are [B, KV_N, S, G] or [KV_N, T, G]."""
    queries, rows = _sequences(call)[0], (*call.q_index.shape[:-2], -1, 1)
    largest, total = (queries.gathered(x.swapaxes(-3, -2).reshape(rows)) for x in (largest, total))
    return np.where(hidden, 0, np.exp(scores - largest) / total)


def _loss_and_gradients(*, call: NamedCall, **inputs: Any) -> tuple[Loose, ...]:
    teacher, (index, shares) = _teacher(call, inputs), _student(call, inputs)
    of_heads = _from_saved(call, teacher.scores, teacher.hidden, inputs["row_max"], inputs["row_sum"])
    target = of_heads.sum(1, keepdims=True)
    total = target.sum(-1, keepdims=True)
    target, own = target / np.where(total == 0, 1, total), shares.probabilities
    if "index_max" in inputs:
        own = _from_saved(
            call, index.scores, teacher.hidden, *(inputs[x][..., None] for x in ("index_max", "index_sum"))
        )
    log_ratios = np.where(target == 0, 0, np.log(target / own))
    target_error, own_error = ROUNDING[call.query.dtype], 2 * score_error(index, call.q_index.dtype)
    error = target * target_error + own * own_error
    loss = Loose((target * log_ratios).sum(), (target * (target_error * (1 + np.abs(log_ratios)) + own_error)).sum())
    return *index_gradients(index, *_sequences(call), own - target, error, call.query.dtype), loss


def _saved_by_teacher(which: int, draw: data.Draw, _: Tensor, call: NamedCall) -> Any:
    inputs = widened_inputs(draw)
    inputs |= {name: rope_cut_from(name, inputs, call) for name in ("q_rope", "k_rope")}
    values = max_and_sum(_teacher(call, inputs), _sequences(call)[0])[which].values
    return values.reshape(*call.query.shape[:-2], call.key.shape[-2], -1).swapaxes(-3, -2)


def _saved_by_student(which: int, draw: data.Draw, _: Tensor, call: NamedCall) -> Any:
    return _statistics(call=call, **widened_inputs(draw))[which].values


def _causal_indices(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    queries, keys = _sequences(call)
    visible = visible_counts(queries, int(queries.lengths.max()), keys, is_causal=True)
    return queries.scattered(drawn_indices(draw, visible, 1, tensor.shape[-1]))


def _loss_call(is_sparse: bool, sample: Sample) -> dict[str, Any]:
    layout, dtype = sample.choice("TND", "BSND"), sample.choice("BF16", "FLOAT16")
    batch, queries, keys = sampled_sizes(sample)
    keys = min(keys, 640)
    lengths = [(sample.integer(1, queries), sample.integer(queries, keys)) for _ in range(batch - 1)]
    lengths = [(queries, keys), *lengths] if layout == "TND" else [(queries, keys)] * batch
    ends = [tuple(accumulate(each) if layout == "TND" else each) for each in zip(*lengths, strict=True)]
    rows, columns = ((each[-1],) if layout == "TND" else (batch, each[-1]) for each in ends)
    heads, index_heads = (64, 32) if sample.is_large else (32, sample.choice(8, 16))
    key_heads, width = (1, 512) if is_sparse else (heads, _WIDTH)
    shapes = {
        "query": (*rows, heads, width),
        "key": (*columns, key_heads, width),
        "q_rope": (*rows, heads, _ROPE_WIDTH),
        "k_rope": (*columns, key_heads, _ROPE_WIDTH),
        "q_index dq": (*rows, index_heads, _WIDTH),
        "k_index dk": (*columns, 1, _WIDTH),
        "weights dweights": (*rows, index_heads),
    }
    statistics = sample.tensor((*rows[:-1], key_heads, rows[-1], heads // key_heads), "FLOAT")
    return {
        **{name: sample.tensor(shape, dtype) for names, shape in shapes.items() for name in names.split()},
        **dict.fromkeys(("row_max", "row_sum"), statistics),
        **dict.fromkeys(("index_max", "index_sum"), sample.tensor((*rows[:-1], 1, rows[-1]), "FLOAT")),
        "indices": sample.tensor((*rows, 1, sample.choice(1024, _COUNT)), "INT32"),
        "loss": sample.tensor((1,), "FLOAT"),
        "q_ends": ends[0],
        "k_ends": ends[1],
        "layout": layout,
        "mode": RIGHT_DOWN,
        **_LIMITS,
        "scale": (width + _ROPE_WIDTH) ** -0.5,
    }


def _work(call: NamedCall) -> int:
    queries, keys = _sequences(call)
    heads = vars(call).get("query", call.q_index).shape[-2]
    return int(len(keys.lengths) * heads * queries.lengths.max() * keys.lengths.max())


_INDEX_RULES = [
    "q_index.rank == (3 if layout == 'TND' else 4)",
    "k_index.rank == q_index.rank",
    "layout == 'TND' or k_index.shape[0] == q_index.shape[0]",
    "k_index.shape[-2:] == (1, q_index.shape[-1])",
    "weights.shape == q_index.shape[:-1]",
    f"mode == {RIGHT_DOWN}",
    "layout != 'TND' or (q_ends is not None and k_ends is not None)",
    "layout != 'TND' or len(k_ends) == len(q_ends)",
    *(f"layout != 'TND' or ({rule})" for x in "qk" for rule in are_ends(f"{x}_ends", f"{x}_index.shape[0]")[:-1]),
    *(f"layout != 'TND' or {x}_ends[-1] <= {x}_index.shape[0]" for x in "qk"),
]
# No page says whether BSND heeds the lengths.
_HAS_FULL_LENGTHS = " and ".join(
    f"(layout == 'TND' or {x}_ends is None or all(n == {x}_index.shape[1] for n in {x}_ends))" for x in "qk"
)
_INDEX_USUAL = [_HAS_FULL_LENGTHS, *(f"layout != 'TND' or {x}_ends[-1] == {x}_index.shape[0]" for x in "qk")]
_INDEX_STATISTICS = "q_index.shape[:-3] + (1, q_index.shape[-3])"
_STATISTICS = "query.shape[:-3] + (key.shape[-2], query.shape[-3], query.shape[-2] // key.shape[-2])"
_LENGTHS, _OPTIONS = "q_ends?:ints k_ends?:ints", "layout?:str mode:int before:int after:int"

op(
    "DenseLightningIndexerSoftmaxLse",
    f"q_index k_index weights {_LENGTHS} {_OPTIONS} >index_max >index_sum",
    _statistics,
    by_name=True,
    rules=_INDEX_RULES,
    usual=_INDEX_USUAL,
    computes=_HAS_FULL_LENGTHS,
    shapes=dict.fromkeys(("index_max", "index_sum"), _INDEX_STATISTICS),
    work=_work,
    samples=partial(_loss_call, False),
    data=_INDEX_DATA,
    styles=data.SMALL,
    tolerance=FLASH,
)


def _define_loss(
    name: str,
    inputs: str,
    last: str,
    samples: Callable[[Sample], dict[str, Any]],
    rules: list[str],
    makers: dict[str, data.Maker],
) -> None:
    op(
        name,
        f"query key q_index k_index weights {inputs} q_rope? k_rope? {_LENGTHS} scale:float {_OPTIONS} {last}"
        " >dq >dk >dweights >loss",
        _loss_and_gradients,
        by_name=True,
        rules=[
            *_INDEX_RULES,
            "query.shape[:-2] == q_index.shape[:-2]",
            "key.shape[:-2] == k_index.shape[:-2]",
            "key.shape[-1] == query.shape[-1]",
            "query.shape[-2] % key.shape[-2] == 0",
            "(q_rope is None) == (k_rope is None)",
            "q_rope.shape[:-1] == query.shape[:-1]",
            "k_rope.shape == key.shape[:-1] + q_rope.shape[-1:]",
            *(f"{each}.shape == {_STATISTICS}" for each in ("row_max", "row_sum")),
            *rules,
        ],
        usual=[*_INDEX_USUAL, "dq.dtype == query.dtype", "dk.dtype == query.dtype", "dweights.dtype == weights.dtype"],
        computes=_HAS_FULL_LENGTHS,
        shapes={"dq": "q_index.shape", "dk": "k_index.shape", "dweights": "weights.shape", "loss": "(1,)"},
        work=_work,
        samples=samples,
        data={
            **_INDEX_DATA,
            **dict.fromkeys(("query", "key"), ACTIVATIONS),
            "row_max": partial(_saved_by_teacher, 0),
            "row_sum": partial(_saved_by_teacher, 1),
            "q_rope": lambda draw, _, call: rope_cut_from("q_rope", draw.inputs, call),
            "k_rope": lambda draw, _, call: rope_cut_from("k_rope", draw.inputs, call),
            **makers,
        },
        styles=data.SMALL,
        tolerance=FLASH,
    )


_define_loss(
    "SparseLightningIndexerGradKLLoss",
    "indices row_max row_sum",
    "deterministic:bool",
    partial(_loss_call, True),
    ["key.shape[-2] == 1", "indices.shape[:-1] == query.shape[:-2] + (1,)"],
    {"indices": _causal_indices},
)
_define_loss(
    "DenseLightningIndexerGradKLLoss",
    "row_max row_sum index_max index_sum",
    "",
    partial(_loss_call, False),
    [f"{name}.shape == {_INDEX_STATISTICS}" for name in ("index_max", "index_sum")],
    {"index_max": partial(_saved_by_student, 0), "index_sum": partial(_saved_by_student, 1)},
)

_QUERIES = SequenceArguments("query", "layout", lengths="q_lengths")
_KEYS = SequenceArguments("key", "layout", lengths="k_lengths")


def _backward(*, call: NamedCall, dy: Any, indices: Any, **inputs: Any) -> list[Loose]:
    """`dy` has one value for each index."""
    queries, keys = _QUERIES.read(call, inputs), _KEYS.read(call, inputs)
    index = index_scores(queries, keys, inputs["query"], inputs["key"], inputs["weights"])
    dy, indices = (queries.gathered(x[..., None, :]) for x in (dy, indices))
    visible = visible_counts(queries, dy.shape[2], keys, call.mode == RIGHT_DOWN)
    is_used = (indices >= 0) & ~beyond(visible, indices.shape[-1])
    of_scores = np.zeros_like(index.scores)
    np.add.at(of_scores, (*is_used.nonzero()[:-1], indices[is_used]), dy[is_used])
    return index_gradients(index, queries, keys, of_scores, 0, call.query.dtype)


def _backward_indices(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    queries = _QUERIES.expected(call)
    visible = visible_counts(queries, _QUERIES.padded_size(call), _KEYS.expected(call), call.mode == RIGHT_DOWN)
    return queries.scattered(drawn_indices(draw, visible, 1, tensor.shape[-1]))


def _backward_call(sample: Sample) -> dict[str, Any]:
    layout, dtype, heads = (
        sample.choice("BSND", "TND"),
        sample.choice("BF16", "FLOAT16"),
        64 if sample.is_large else sample.integer(1, 4),
    )
    rows, of_queries = _QUERIES.sampled(sample, layout, 1, sample.integer(1, 3), may_pad=False)
    columns, of_keys = _KEYS.sampled(sample, layout, 1, _COUNT + sample.integer(0, 64), may_pad=False)
    shapes = {
        "query dq": (*rows, heads, _WIDTH),
        "key dk": (*columns, 1, _WIDTH),
        "weights dweights": (*rows, heads),
        "dy": (*rows, _COUNT),
    }
    return {
        **of_queries,
        **of_keys,
        **{name: sample.tensor(shape, dtype) for names, shape in shapes.items() for name in names.split()},
        "indices": sample.tensor((*rows, _COUNT), "INT32"),
        "heads": heads,
        "mode": sample.choice(RIGHT_DOWN, DEFAULT),
        **_LIMITS,
    }


op(
    "LightningIndexerGrad",
    "query key dy indices weights q_lengths? k_lengths? heads:int layout:str mode:int before:int after:int"
    " deterministic:bool >dq >dk >dweights",
    _backward,
    by_name=True,
    rules=[
        *_QUERIES.rules(_QUERIES.batch),
        *_KEYS.rules(_QUERIES.batch),
        "key.shape[-2:] == (1, query.shape[-1])",
        "weights.shape == query.shape[:-1]",
        "indices.shape[:-1] == query.shape[:-2]",
        "dy.shape == indices.shape",
    ],
    usual=["heads == query.shape[-2]", *(f"{name}.dtype == query.dtype" for name in ("key", "dy", "weights"))],
    shapes={"dq": "query.shape", "dk": "key.shape", "dweights": "weights.shape"},
    work=lambda call: dense_work(call, _QUERIES, _KEYS),
    samples=_backward_call,
    data={
        **_QUERIES.makers,
        **_KEYS.makers,
        **dict.fromkeys(("query", "key", "dy", "weights"), ACTIVATIONS),
        "indices": _backward_indices,
    },
    styles=data.SMALL,
    tolerance=FLASH,
)


def _divergence(target: Any, own: Any, eps: float, weighting: str) -> Any:
    shares = target / (target.sum(-1, keepdims=True) + eps)
    log_ratios = np.log(np.maximum(shares, eps)) - np.log(own + eps)
    return (log_ratios * (target if weighting == "logits" else shares)).sum()


op(
    "LightningIndexerKLLoss",
    "target own eps:float weighting:str >loss",
    _divergence,
    rules=["target.rank >= 1", "own.shape == target.shape"],
    usual=["own.dtype == target.dtype", "target.numel > 0", "1e-12 <= eps <= 0.01"],
    shapes="(1,)",
    data={"target": data.OrNonFinite(data.between(0, 1)), "own": data.UNIT},
    styles=data.SMALL,
    tolerance=ROUNDED,
)
